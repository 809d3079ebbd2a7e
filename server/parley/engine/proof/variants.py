"""Makes altered copies of the code, to tell a test of behaviour from a test of source text."""

import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from parley.engine.compare.patches import read_content
from parley.engine.files.copy_sync import Copy
from parley.engine.proof.replies import is_test_path

_COMMENTS = {
    b"# ": "py pyi rb sh bash zsh pl pm r ex exs",
    b"// ": "js jsx mjs cjs ts tsx mts cts c h cc cpp cxx hpp cs go rs java kt scala swift dart",
    b"-- ": "lua hs",
}
_COMMENT_BY_SUFFIX = {
    f".{s}": mark for mark, suffixes in _COMMENTS.items() for s in suffixes.split()
}
# A byte order mark, the line that names an interpreter, and the one that names an encoding.
_MUST_COME_FIRST = re.compile(rb"(\xef\xbb\xbf)?(#! ?/.*\n)?(#.*coding[:=].*\n)?")


def differing_files(one: Copy, other: Copy) -> list[str]:
    """Return the names of the files that differ between two copies."""
    ours, theirs = ({(n, v) for n, (v, _) in copy.records.items() if v} for copy in (one, other))
    names = {*one.records, *other.records}.difference(name for name, _ in ours & theirs)
    return sorted(
        name for name in names if _read_bytes(one.folder, name) != _read_bytes(other.folder, name)
    )


def with_comments(folder: Path, other: Path, names: Iterable[str]) -> dict[str, bytes]:
    """Return the files of `folder`, each with its text in `other` added as comments at both ends.

    They behave as before, but a search of their text finds the other version first.
    """
    files = {}
    for name in names:
        own = _read_unless_link(folder, name)
        others = _read_unless_link(other, name)
        if (mark := _comment_mark(name)) and own and others:
            comments = b"".join(mark + line + b"\n" for line in others.splitlines()) + b"\n"
            files[name] = _starting_with(comments, own) + b"\n" + comments
    return files


def with_broken_start(folder: Path, names: Iterable[str], path: str) -> dict[str, bytes]:
    """Return the files of `folder`, each with a first line that stops it from running.

    A test that still passes has not run them. `path` is the finding's own file.
    """
    files = {}
    for name in {path, *(name for name in names if not is_test_path(name))}:
        text = _read_unless_link(folder, name)
        if text is None or (_comment_mark(path) and not _comment_mark(name)):
            continue  # a broken build file would fail any test
        # Python's line is valid, so that a test which only parses the file still passes.
        line = b"raise SystemExit(3)\n" if name.endswith(".py") else b") this does not parse (\n"
        files[name] = _starting_with(line, text)
    return files


def _starting_with(lines: bytes, text: bytes) -> bytes:
    """Insert `lines` at the top of `text`, after any lines that must come first."""
    start = found.end() if (found := _MUST_COME_FIRST.match(text)) else 0
    return text[:start] + lines + text[start:]


def _comment_mark(name: str) -> bytes | None:
    return _COMMENT_BY_SUFFIX.get(PurePosixPath(name).suffix.lower())


def _read_bytes(folder: Path, name: str) -> bytes | None:
    file = read_content(folder, name)
    return file.data if file else None


def _read_unless_link(folder: Path, name: str) -> bytes | None:
    return None if (folder / name).is_symlink() else _read_bytes(folder, name)
