"""A unified diff, as the whole texts before and after it, so far as they can be known."""

import codecs
from collections.abc import Sequence
from typing import NamedTuple

from unidiff.errors import UnidiffParseError
from unidiff.patch import Hunk, PatchedFile, PatchSet

from parley.core.errors import UsageError
from parley.core.text import headline, split_lines
from parley.engine.review.subjects import UNKNOWN_LINE
from parley.engine.review.texts import ANOTHER_REPOSITORY, LeftOutError, check_size

_REMEDY = "Pipe in what `git diff` or `diff -u` prints, without colour."


class _Side(NamedTuple):
    """What one version has in a hunk."""

    start: int  # from 0
    lines: list[str]


def read_patch(diff: str) -> dict[str, PatchedFile]:
    """The files of a diff, by path."""
    if "\n@@@ " in diff:
        raise UsageError("The input is the combined diff of a merge.", "Review it with --commit.")
    if "\r@@ " in diff and "\n@@ " not in diff:
        raise UsageError("The lines of the diff end in CR alone.", _REMEDY)
    try:
        patch = PatchSet(diff.replace("\r\n", "\n"))
    except (UnidiffParseError, ValueError) as cause:
        raise UsageError(f"The diff is damaged: {headline(str(cause), 200)}.", _REMEDY) from cause
    if diff.strip() and not patch:
        raise UsageError("The input is not a unified diff.", _REMEDY)
    files = {_unquoted(file.path): file for file in patch}
    if len(files) < len(patch):
        raise UsageError(
            "The diff changes a file more than once.", "Review several commits with --commit A..B."
        )
    return files


def old_path(file: PatchedFile) -> str:
    source = file.target_file if file.source_file == "/dev/null" else file.source_file
    return _unquoted(PatchedFile(source=source, target=source).path)


def check_kind(file: PatchedFile) -> None:
    if file.target_file == "/dev/null":
        raise LeftOutError("deleted")
    if file.is_binary_file or file.is_submodule or file.is_symlink:
        kind = ANOTHER_REPOSITORY if file.is_submodule else "a symbolic link"
        raise LeftOutError("binary" if file.is_binary_file else kind)
    if not file:
        raise LeftOutError("no line changed")


def versions(file: PatchedFile, working: str) -> tuple[str, str]:
    """The old text and the new. The user's `working` text fills them out, if it is either."""
    old, new = [_side(hunk, "-") for hunk in file], [_side(hunk, "+") for hunk in file]
    check_size(0, max(side.start + len(side.lines) for side in old + new))
    lines = split_lines(working)
    undone, applied = _swapped(lines, new, old), _swapped(lines, old, new)
    if file.source_file == "/dev/null":
        return "", working if undone == "" else "".join(new[0].lines)
    # Where lines were added or removed at the very end, the shorter version also fits the longer.
    if undone is not None and (applied is None or file.added >= file.removed):
        return undone, working
    if applied is not None and working:
        return working, applied
    return _sketch(old), _sketch(new)


def _side(hunk: Hunk, mark: str) -> _Side:
    start = hunk.source_start if mark == "-" else hunk.target_start
    lines = [
        line.value.removeprefix("\ufeff").removesuffix("\n") + "\n"
        for line in hunk
        if line.line_type in (" ", mark)
    ]
    return _Side(max(0, start - bool(lines)), lines)  # an empty side names the line before it


def _swapped(lines: Sequence[str], present: list[_Side], wanted: list[_Side]) -> str | None:
    """`lines` with one side of each hunk in place of the other, or None if they do not fit."""
    result: list[str] = []
    done = 0
    for (start, expected), (_, replacement) in zip(present, wanted, strict=True):
        found = lines[start : start + len(expected)]
        if start > len(lines) or [line.rstrip("\r\n") + "\n" for line in found] != expected:
            return None
        result += [*lines[done:start], *replacement]
        done = start + len(expected)
    return "".join([*result, *lines[done:]])


def _sketch(sides: list[_Side]) -> str:
    lines: list[str] = []
    for side in sides:
        lines += [UNKNOWN_LINE] * (side.start - len(lines)) + side.lines
    return "".join(lines)


def _unquoted(path: str) -> str:
    """Git writes a name with accents or quotes in it as a C string."""
    if not path.startswith('"'):
        return path.rstrip(" ")
    escaped = path.strip('"').encode()
    return (
        codecs.decode(escaped, "unicode_escape", "replace")
        .encode("latin-1", "replace")
        .decode(errors="surrogateescape")
    )
