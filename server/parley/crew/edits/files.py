"""Reads file contents for the edit records, and finds the files that change during a command."""

import hashlib
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import anyio

from parley.core.text import with_lf
from parley.engine.compare.patches import FileContent, read_content
from parley.engine.files.git import SUBMODULE, Git
from parley.engine.turns import snapshots

MAX_FILE_BYTES = 10_000_000
MAX_SNAPSHOT_BYTES = 100_000_000
MAX_FILES = 1000  # of one command


def read(path: Path) -> FileContent | None:
    """Return the content of a file or link, or None.

    A file that is too large gives only its start and a stamp.
    """
    with suppress(OSError, ValueError):
        file = read_content(path.parent, path.name, MAX_FILE_BYTES + 1)
        if file and is_too_large(file):
            return FileContent(
                file.mode, file.data + snapshots.stamp_of(path.parent, path.name).encode()
            )
        return file
    return None


def is_too_large(file: FileContent | None) -> bool:
    return file is not None and len(file.data) > MAX_FILE_BYTES


def digest(file: FileContent | None) -> str:
    return hashlib.sha256(file.data).hexdigest() if file else ""


def text_of(file: FileContent | None) -> str:
    return with_lf(file.data.decode(errors="replace")) if file else ""


def with_text(file: FileContent | None, text: str) -> FileContent:
    """Return the file's content with `text` in its place, keeping its mode and line ends."""
    if file and b"\r\n" in file.data:
        text = with_lf(text).replace("\n", "\r\n")
    return FileContent(file.mode if file else stat.S_IFREG | 0o644, text.encode(errors="replace"))


def is_same_but_for_whitespace(one: FileContent | None, other: FileContent | None) -> bool:
    """Whether two contents differ only in line ends, trailing whitespace or a byte order mark.

    Agents' tools change these as they write.
    """

    def lines(file: FileContent) -> list[str]:
        return [line.rstrip() for line in text_of(file).lstrip("\ufeff").rstrip().split("\n")]

    return lines(one) == lines(other) if one and other else one == other


class CheckoutSnapshot(NamedTuple):
    """The state of a git checkout at one moment, with copies of its uncommitted files."""

    root: Path
    snapshot: snapshots.Snapshot
    copies: dict[str, FileContent | None]  # of the files that differ from its commit, by stamp

    @classmethod
    def take(cls, root: Path, earlier: "CheckoutSnapshot | None") -> "CheckoutSnapshot":
        """Take a snapshot of `root`. Copies from `earlier` are reused for unchanged files."""
        snapshot = snapshots.take_snapshot(root)
        known = earlier.copies if earlier else {}
        copies: dict[str, FileContent | None] = {snapshots.MISSING: None}
        bytes_left = MAX_SNAPSHOT_BYTES
        for name, stamp in snapshot.files.items():
            if bytes_left > 0 and (file := known.get(stamp) or read(root / name)):
                copies[stamp] = file
                bytes_left -= len(file.data)
        return cls(root, snapshot, copies)

    async def changed_since(self) -> tuple[dict[Path, FileContent | None], list[Path]]:
        """Return the old content of each changed file, and the changed files with no copy."""
        git = Git(self.root)
        old = self.snapshot
        new = await anyio.to_thread.run_sync(snapshots.take_snapshot, self.root)
        were_committed = set(new.files)
        if old.head and new.head and old.head != new.head:
            moved = ("diff-tree", "-r", "-z", "--name-only", old.head, new.head, "--")
            were_committed.update(await git.fields(*moved))
        were_committed -= old.files.keys()
        before: dict[Path, FileContent | None] = {}
        unknown = []
        for name, stamp in old.files.items():
            if stamp == snapshots.stamp_of(self.root, name):
                continue
            if stamp in self.copies and len(before) < MAX_FILES:
                before[self.root / name] = self.copies[stamp]
            else:
                unknown.append(self.root / name)
        names = sorted(were_committed)
        unknown += (self.root / name for name in names[MAX_FILES:])
        return before | await self._read_committed(names[:MAX_FILES]), unknown

    async def _read_committed(self, names: list[str]) -> dict[Path, FileContent | None]:
        files: dict[Path, FileContent | None] = dict.fromkeys(self.root / name for name in names)
        if not (names and self.snapshot.head):
            return files
        git = Git(self.root)
        tree = await git.tree(self.snapshot.head)
        async with git.blobs() as blobs:
            for name in names:
                if (entry := tree.get(name)) and entry.mode != SUBMODULE:
                    data = await blobs.read(entry, MAX_FILE_BYTES + 1)
                    files[self.root / name] = FileContent(int(entry.mode, 8), data)
        return files
