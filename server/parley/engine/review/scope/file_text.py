"""Reads a file's text for a review, and refuses files that are binary, too large or not UTF-8."""

import codecs
import os
import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from parley.core.paths import inside
from parley.engine.files.git import BlobReader, TreeEntry
from parley.engine.project import MAX_FILE_BYTES, Project, repository
from parley.engine.review.scope.notebooks import is_notebook

ANOTHER_REPOSITORY = "a submodule, or another repository"
BINARY = "binary"
MAX_BYTES = 1_000_000
MAX_LINES = 50_000  # comparing two texts takes memory in the square of this

# A suffix decides whether a file is code or data only when its content is ambiguous.
_SOURCE_SUFFIXES = re.compile(
    r"\.(py[iw]?|ipynb|[cm]?[jt]sx?|vue|svelte|go|rs|java|kts?|scala|swift|rb|php|pl|lua|r|dart"
    r"|[ch](pp|xx)?|cc|cs|(ba|z)?sh|ps1|bat|cmd|sql|html?|css|ya?ml|toml|tf)",
    re.IGNORECASE,
)
_BINARY_SUFFIXES = re.compile(
    r"\.(png|jpe?g|gif|webp|avif|heic|bmp|tiff?|ico|icns|psd|pdf|(doc|xls|ppt)x?|od[tsp]"
    r"|woff2?|[ot]tf|eot|mp[34]|m4a|wav|ogg|flac|mov|avi|webm|zip|t?gz|bz2|xz|zst|7z|tar|jar|whl"
    r"|exe|dll|so|dylib|[oa]|class|pyc|wasm|mo|bin|dat|db|sqlite3?|parquet|np[yz]|pkl|h5|onnx"
    r"|pth?|safetensors)",
    re.IGNORECASE,
)
_SNIFFED_BYTES = 8_000  # as in git
_NOT_TEXT = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f\ufffd]")
_UTF_16 = re.compile(rb"\0?(?:[\t\n\r -~]\0){8}")  # without a byte-order mark
_LFS_POINTER = "version https://git-lfs.github.com/spec/"


class SkippedFileError(Exception):
    """A file is not reviewed. If `failed` is true, that makes the review incomplete."""

    def __init__(self, reason: str, *, failed: bool = False) -> None:
        self.reason = reason
        self.failed = failed


class WorkingFiles:
    """Reads the user's files, with their unsaved edits. Paths are from the project's root."""

    def __init__(self, project: Project, buffers: Mapping[str, str]) -> None:
        self._root = project.root
        self._buffers = buffers

    def exists(self, path: str) -> bool:
        return os.path.lexists(file := self._root / path) or str(file) in self._buffers

    def is_own_file(self, path: str) -> bool:
        """Return whether the path is in this project and no other, with no link on the way."""
        file = self._root / path
        return inside(self._root, path) == file and repository(file) in (None, self._root)

    def is_in_project(self, path: str) -> bool:
        """Like `is_own_file`, but the last step may be a link or another repository."""
        name = PurePosixPath(path)
        return name.name not in ("", "..") and self.is_own_file(str(name.parent))

    def unsaved(self) -> list[str]:
        """Return the paths of the project's files that have unsaved edits."""
        files = [Path(key) for key in self._buffers if Path(key).is_relative_to(self._root)]
        paths = [file.relative_to(self._root).as_posix() for file in files]
        return [path for path in paths if self.is_own_file(path) and not path.startswith(".git/")]

    def has_text(self, path: str, text: str) -> bool:
        """Return whether the user's file has this text, ignoring line ends."""
        try:
            return self.read_text(path).splitlines() == text.splitlines()
        except SkippedFileError:
            return False

    def read_text(self, path: str) -> str:
        """Return the file's text, or raise `SkippedFileError`."""
        file = self._root / path
        try:
            if inside(self._root, path) != file:
                raise SkippedFileError("a symbolic link")
            if file.is_dir() or repository(file.parent) not in (None, self._root):
                raise SkippedFileError(ANOTHER_REPOSITORY)
            if str(file) in self._buffers:
                return _as_text(path, self._buffers[str(file)].encode(errors="replace"))
            if not file.is_file():
                raise SkippedFileError("not a regular file")
            with file.open("rb") as stream:
                return _as_text(path, stream.read(_byte_limit(path) + 1))
        except OSError as cause:
            raise SkippedFileError(f"cannot be read: {cause.strerror}", failed=True) from cause


async def read_blob_text(
    blobs: BlobReader, entry: TreeEntry, path: str, errors: str = "strict"
) -> str:
    """Return the text of a file in git, or raise `SkippedFileError`."""
    return _as_text(path, await blobs.read(entry, _byte_limit(path) + 1), errors)


def is_source(path: str) -> bool:
    """Return whether the file's suffix is that of source code."""
    return bool(_SOURCE_SUFFIXES.fullmatch(PurePosixPath(path).suffix))


def has_binary_name(path: str) -> bool:
    return bool(_BINARY_SUFFIXES.fullmatch(PurePosixPath(path).suffix))


def looks_binary(data: bytes) -> bool:
    """Return whether the data starts with a NUL and many control bytes. Code can hold one NUL."""
    start = data[:_SNIFFED_BYTES].decode(errors="replace")
    return "\0" in start and len(_NOT_TEXT.findall(start)) > len(start) / 5


def check_size(size: int, lines: int, limit: int = MAX_BYTES) -> None:
    if size > limit or lines > MAX_LINES:
        reason = f"over the limit of {limit // 10**6} MB or {MAX_LINES:,} lines"
        raise SkippedFileError(reason, failed=True)


def check_not_lfs_pointer(path: str, text: str) -> None:
    if text.startswith(_LFS_POINTER):
        raise SkippedFileError("only its Git LFS pointer is here", failed=not has_binary_name(path))


def _byte_limit(path: str) -> int:
    """Return the size limit. A notebook's is higher, since its outputs are not sent."""
    return MAX_FILE_BYTES if is_notebook(path) else MAX_BYTES


def _as_text(path: str, data: bytes, errors: str = "strict") -> str:
    """Decode a file, or raise `SkippedFileError`. `data` may stop one byte past the size limit."""
    if has_binary_name(path) and _NOT_TEXT.search(data.decode(errors="replace")):
        raise SkippedFileError(BINARY)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or _UTF_16.match(data):
        raise SkippedFileError("not UTF-8 text", failed=True)
    if looks_binary(data) and not is_source(path):
        raise SkippedFileError(BINARY)
    check_size(len(data), max(data.count(b"\n"), data.count(b"\r")), _byte_limit(path))
    try:
        text = data.decode("utf-8-sig", errors)
    except UnicodeDecodeError as cause:
        raise SkippedFileError("not UTF-8 text", failed=True) from cause
    check_not_lfs_pointer(path, text)
    return text
