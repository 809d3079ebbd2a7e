"""Brings a copy of a project up to date, by writing only the files that differ.

Copies are never hard links, since an agent that wrote to one would change the user's file.
"""

# A project can have 100,000 files, and pathlib would take most of the time.
# ruff: noqa: PTH101, PTH108, PTH114, PTH115, PTH123, PTH208

import os
import re
import shutil
import stat
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from itertools import accumulate
from pathlib import Path

import anyio

from parley.core.errors import ParleyError, UsageError, reason
from parley.core.files import is_edited
from parley.core.paths import has_no_linked_parent, inside, is_safe_path
from parley.core.secrets import is_credential_file
from parley.engine.files.copy_cache import CopySource, Records
from parley.engine.files.git import LINK, SUBMODULE, Git, Tree
from parley.engine.files.tree import CLOCK_STEP_NS, walk
from parley.engine.project import MAX_FILE_BYTES

MAX_COPIED_BYTES = 5 * 10**9
BLOCK_BYTES = 4096  # about what a file takes on disk besides its content

# By name, a text that changes when the original does. None means that it is always rewritten.
Versions = Mapping[str, str | None]

_USUAL_NAME = re.compile(r"\w[\w.-]*")  # certainly safe, and far quicker to test


class Copy:
    """A folder, with a record of each file that was written there.

    The `match_` methods leave nothing else in it. All methods block, except `match_revision`.
    """

    def __init__(self, folder: Path, kind: CopySource, records: Records | None = None) -> None:
        self.folder = folder
        self.kind: CopySource = kind
        self.records = records or {}
        folder.mkdir(parents=True, exist_ok=True)
        self._identity = os.lstat(folder)

    def match_disk(self, root: Path, names: Iterable[str], buffers: Mapping[str, str]) -> None:
        """Copy these files, except links that lead out. `buffers`, by real path, replace them."""
        versions = _on_disk(root, names)
        named = (Path(file) for file in buffers if Path(file).is_relative_to(root))
        edited = {
            name: buffers[str(file)]
            for file in named
            if (name := file.relative_to(root).as_posix()) in versions
            and not file.is_symlink()
            and is_edited(file, buffers)
        }
        versions |= dict.fromkeys(edited)
        self._keep_only(versions)
        self._add(root, versions)
        for name, text in edited.items():
            self._write(name, text.encode(), None)

    def match_copy(self, source: "Copy", names: Iterable[str] | None = None) -> None:
        """Copy what was written to `source`, or just the files in `names`."""
        records = source.records
        wanted = records if names is None else filter(records.__contains__, names)
        versions = {name: records[name][0] for name in wanted}
        self._keep_only(versions)
        for name in self._add(source.folder, versions):
            if name in self.records and _stamp_at(f"{source.folder}/{name}") != records[name][1]:
                self._record(name, None)  # it is no longer what its version stands for

    async def match_revision(self, git: Git, tree: Tree) -> None:
        """Write a revision's files, without submodules, huge files, or links that lead out."""
        absent = await git.sparse()  # often most of a huge repository, and never fetched
        versions = {
            name: None if entry.mode == LINK else entry.id
            for name, entry in tree.items()
            if entry.mode != SUBMODULE and name not in absent
        }
        await anyio.to_thread.run_sync(self._keep_only, versions)
        names = [name for name in versions if name not in self.records and is_safe_path(name)]
        ids = [tree[name].id for name in names]
        sizes = await git.run("cat-file", "--batch-check=%(objectsize)", stdin=ids, end="\n")
        names = [
            name
            for name, size in zip(names, sizes.splitlines(), strict=True)
            if not (size.isdigit() and int(size) > MAX_FILE_BYTES)
        ]
        self._make_folders(names)
        links = {}
        async with git.blobs() as blobs:
            for name in names:
                data = await blobs.read(tree[name], MAX_FILE_BYTES)
                if tree[name].mode == LINK:
                    links[name] = os.fsdecode(data)
                else:
                    self._write(name, data, versions[name])
        self._link(links)

    def add(self, root: Path, names: Iterable[str]) -> None:
        """Copy these files too, except links that lead out."""
        self._add(root, _on_disk(root, names))

    def untouched(self) -> dict[str, int]:
        """The sizes of the files that are as they were written."""
        with suppress(OSError):  # something is still removing files there
            return self._scan()[0]
        return {}

    def note_changes(self) -> None:
        """Record what has been changed here by other means, so that copies of this have it too."""
        untouched = self.untouched()
        self.records = {
            name: self.records[name] if name in untouched else (None, _stamp_at(self.folder / name))
            for name in walk(self.folder, everything=True)
        }

    def prune_unusable(self) -> int:
        """Delete all that a later run could not use, and return the size of what is left."""
        sizes = self._keep_only({name: version for name, (version, _) in self.records.items()})
        return sum(sizes.values()) + BLOCK_BYTES * len(sizes)

    def _keep_only(self, versions: Versions) -> dict[str, int]:
        """Delete all but the untouched files that have these versions, and return their sizes."""
        self.records = {
            name: record
            for name, record in self.records.items()
            if record[0] and record[0] == versions.get(name)
        }
        with _os_errors("write", self.folder):
            # An agent may have put a link to the user's own files in its place.
            if not os.path.samestat(os.lstat(self.folder), self._identity):
                raise ParleyError(f"The copy {self.folder} has been replaced.")
            os.chmod(self.folder, 0o700)
            sizes, others = self._scan()
            for path in others:
                if _is_folder(os.lstat(path)):
                    remove_folder(Path(path))
                if os.path.lexists(path):
                    _unlink(path)
        if len(sizes) < len(self.records):
            self.records = {name: self.records[name] for name in sizes}
        return sizes

    def _scan(self) -> tuple[dict[str, int], list[str]]:
        """The sizes of the untouched files by name, and the paths of all else."""
        records = self.records
        folders = _folders_of(self.records)
        sizes = {}
        others = []
        pending = [""]
        while pending:
            prefix = pending.pop()
            parent = f"{self.folder}/{prefix}"
            for entry in os.listdir(parent):
                name = prefix + entry
                facts = os.lstat(parent + entry)
                if name in records and records[name][1] == _stamp(facts):
                    sizes[name] = facts.st_size
                elif name in folders and _is_folder(facts) and facts.st_mode & 0o700 == 0o700:
                    pending.append(f"{name}/")
                else:
                    others.append(parent + entry)
        return sizes, others

    def _add(self, root: Path, versions: Versions) -> list[str]:
        """Copy those that are missing, and return their names."""
        names = [name for name in versions if name not in self.records]
        self._make_folders(names)
        links = {}
        for name in names:
            original = f"{root}/{name}"
            with _os_errors("copy", original):
                if os.path.islink(original):
                    links[name] = os.readlink(original)
                else:
                    shutil.copy(original, f"{self.folder}/{name}")
                    self._record(name, versions[name])
        self._link(links)
        return names

    def _make_folders(self, names: Iterable[str]) -> None:
        for folder in sorted(_folders_of(names)):
            path = self.folder / folder
            with _os_errors("write", path):
                path.mkdir(exist_ok=True)

    def _write(self, name: str, data: bytes, version: str | None) -> None:
        path = f"{self.folder}/{name}"
        with _os_errors("write", path):
            with open(path, "wb") as file:
                file.write(data)
            self._record(name, version)

    def _record(self, name: str, version: str | None) -> None:
        path = f"{self.folder}/{name}"
        earlier = time.time_ns() - CLOCK_STEP_NS  # so that even a change at once gives another time
        os.utime(path, ns=(earlier, earlier))
        # With no version, a key is not kept for a later run.
        self.records[name] = None if is_credential_file(name) else version, _stamp_at(path)

    def _link(self, links: Mapping[str, str]) -> None:
        """Make the links.

        They come last and are never cached, so nothing is written through one.
        """
        made = []
        for name, target in links.items():
            with suppress(OSError, ValueError):  # Windows lets few users make them
                (self.folder / name).symlink_to(target)
                made.append(name)
        leading_out = {name for name in made if not inside(self.folder, name)}
        for name in made:
            if name in leading_out:
                (self.folder / name).unlink()
            else:
                self.records[name] = None, _stamp_at(f"{self.folder}/{name}")


def too_large(root: Path, limit: str) -> UsageError:
    """Build the error for a project that is over a limit on copying."""
    return UsageError(
        f"{root} is too large to copy: the limit is {limit}.",
        "Run in a project's own folder, and have git ignore what is generated.",
    )


def remove_folder(folder: Path) -> None:
    """Delete a folder, even if it holds read-only files."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists() and not folder.is_symlink():
        # Go, and git on Windows, make what they write read-only.
        with suppress(OSError):
            folder.chmod(0o700)
        for parent, folders, files in os.walk(folder):
            names = folders + files if os.name == "nt" else folders
            for path in (Path(parent, name) for name in names):
                with suppress(OSError):
                    if not path.is_symlink():
                        path.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)


def _unlink(path: str) -> None:
    if os.name == "nt" and not os.path.islink(path):  # which deletes no read-only file
        os.chmod(path, 0o600)
    os.unlink(path)


def _on_disk(root: Path, names: Iterable[str]) -> dict[str, str | None]:
    """The versions of those of `names` that are files or links, and may be copied."""
    is_reached = cache(
        lambda parent: is_safe_path(parent) and has_no_linked_parent(root, f"{parent or '.'}/_")
    )
    settled = _settled_before()
    versions: dict[str, str | None] = {}
    size = 0
    for name in names:
        parent, _, last = name.rpartition("/")
        if not (is_reached(parent) and (_USUAL_NAME.fullmatch(last) or is_safe_path(name))):
            continue
        try:
            facts = os.lstat(f"{root}/{name}")
        except OSError:
            continue
        if stat.S_ISREG(facts.st_mode):
            is_settled = facts.st_mtime_ns < settled and facts.st_ctime_ns < settled
            versions[name] = _stamp(facts) if is_settled else None
            size += facts.st_size
        elif stat.S_ISLNK(facts.st_mode):
            versions[name] = None
    if size > MAX_COPIED_BYTES:
        raise too_large(root, f"{MAX_COPIED_BYTES // 10**9} GB")
    return versions


def _settled_before() -> int:
    """The time after which a changed file could change again without its stamp changing."""
    return time.time_ns() - CLOCK_STEP_NS


def _stamp(facts: os.stat_result) -> str:
    """A text that changes when a file does. It has the ctime, which no program can set back."""
    return f"{facts.st_ino} {facts.st_mode} {facts.st_size} {facts.st_mtime_ns} {facts.st_ctime_ns}"


def _stamp_at(path: str | Path) -> str:
    return _stamp(os.lstat(path))


def _is_folder(facts: os.stat_result) -> bool:
    """Whether it is a real folder. Windows reports a junction as one, though it is a link."""
    return stat.S_ISDIR(facts.st_mode) and not getattr(facts, "st_reparse_tag", 0)


def _folders_of(names: Iterable[str]) -> set[str]:
    parents = {name.rpartition("/")[0] for name in names} - {""}
    return {up for parent in parents for up in accumulate(parent.split("/"), "{}/{}".format)}


@contextmanager
def _os_errors(verb: str, path: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as cause:
        raise ParleyError(f"Cannot {verb} {path}: {reason(cause)}.") from cause
