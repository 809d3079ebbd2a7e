"""The texts of the files that Parley picks for a review, or why there is none to send."""

import codecs
import os
from collections.abc import Mapping
from pathlib import Path

from parley.core.paths import inside
from parley.engine.git import LINK, SUBMODULE, Blobs, Entry
from parley.engine.project import Project, repository

ANOTHER_REPOSITORY = "a submodule, or another repository"
MAX_BYTES = 1_000_000
MAX_LINES = 50_000  # comparing two texts takes memory in the square of this


class LeftOutError(Exception):
    """A file is not reviewed: by rule, or else because that `failed`."""

    def __init__(self, reason: str, *, failed: bool = False) -> None:
        self.reason, self.failed = reason, failed


class Texts:
    """The files as the user sees them, by their paths from the root."""

    def __init__(self, project: Project, buffers: Mapping[str, str]) -> None:
        self._root, self._buffers = project.root, buffers

    def exists(self, path: str) -> bool:
        return os.path.lexists(file := self._root / path) or str(file) in self._buffers

    def is_ours(self, path: str) -> bool:
        """Whether it is in this project and no other, with no link on the way."""
        file = self._root / path
        return inside(self._root, path) == file and repository(file) in (None, self._root)

    def unsaved(self) -> list[str]:
        files = [Path(key) for key in self._buffers if Path(key).is_relative_to(self._root)]
        paths = [file.relative_to(self._root).as_posix() for file in files]
        return [path for path in paths if self.is_ours(path) and not path.startswith(".git/")]

    def holds(self, path: str, text: str) -> bool:
        """Whether the user's file is this text, which git may have stored with other line ends."""
        try:
            return self.working(path).splitlines() == text.splitlines()
        except LeftOutError:
            return False

    def working(self, path: str) -> str:
        file = self._root / path
        try:
            if inside(self._root, path) != file:
                raise LeftOutError("a symbolic link")
            if file.is_dir() or repository(file.parent) not in (None, self._root):
                raise LeftOutError(ANOTHER_REPOSITORY)
            if str(file) in self._buffers:
                return _as_text(self._buffers[str(file)].encode(errors="replace"))
            if not file.is_file():
                raise LeftOutError("not a regular file")
            with file.open("rb") as stream:
                return _as_text(stream.read(MAX_BYTES + 1))
        except OSError as cause:
            raise LeftOutError(f"cannot be read: {cause.strerror}", failed=True) from cause


async def stored_text(blobs: Blobs, entry: Entry, errors: str = "strict") -> str:
    if entry.mode in (LINK, SUBMODULE):
        raise LeftOutError("a symbolic link" if entry.mode == LINK else ANOTHER_REPOSITORY)
    return _as_text(await blobs.read(entry, MAX_BYTES + 1), errors)


async def replaced_text(blobs: Blobs, entry: Entry | None) -> str:
    """The old side of a change. With none to compare, all of the new text is reviewed."""
    try:
        return await stored_text(blobs, entry, errors="replace") if entry else ""
    except LeftOutError:
        return ""


def _as_text(data: bytes, errors: str = "strict") -> str:
    """`data` is a whole file, or more than `MAX_BYTES` of its start."""
    if b"\0" in data and not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise LeftOutError("binary")
    check_size(len(data), max(data.count(b"\n"), data.count(b"\r")))
    try:
        return data.decode("utf-8-sig", errors)
    except UnicodeDecodeError as cause:
        raise LeftOutError("not UTF-8 text", failed=True) from cause


def check_size(size: int, lines: int) -> None:
    if size > MAX_BYTES or lines > MAX_LINES:
        limit = f"{MAX_BYTES // 10**6} MB or {MAX_LINES:,} lines"
        raise LeftOutError(f"over the limit of {limit}", failed=True)
