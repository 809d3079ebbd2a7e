"""Parses a unified diff, and rebuilds each file's old and new text as far as it can."""

import codecs
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from unidiff.errors import UnidiffParseError
from unidiff.patch import Hunk, PatchedFile, PatchSet

from parley.core.errors import UsageError
from parley.core.text import headline, split_lines
from parley.engine.files.changes import GitFileChange
from parley.engine.files.git import REGULAR, SUBMODULE, TreeEntry
from parley.engine.review.scope.file_text import check_size
from parley.engine.review.scope.files import UNKNOWN_LINE

_REMEDY = "Pipe in what `git diff` or `diff -u` prints, without colour."
_SECTION = re.compile(r"^(?=diff -)", re.MULTILINE)
_HEADER = re.compile(r'diff (?:--cc |--combined |.*? (?="?b/)|.* )(.+)')
_SUBMODULE = re.compile(
    r"^Submodule (.+?) (?:contains \w+ content|[0-9a-f]+\.{2,3}[0-9a-f]+.*)$", re.MULTILINE
)
_UNMERGED = re.compile(r"^\* Unmerged path (.+)", re.MULTILINE)
_LONE_STRING = re.compile(r'\s*"(?:[^"\\]|\\.)*+",?\s*')
_CELL_FIELD = re.compile(r'"(?:source|cell_type)": ?(?:"|\[ ?")')
_SOURCE_DEPTH = 4  # within the notebook, its cells, one cell and its source


@dataclass(frozen=True)
class FilePatch:
    """What a diff says about one file."""

    file: GitFileChange
    hunks: Sequence[Hunk] = ()
    source: str | None = None  # the name of its old side, which need not mean a rename
    is_binary: bool = False  # the diff says only that it differs
    is_copy: bool = False  # it is a new file, shown as an edit of another
    error: str | None = None  # why this part of the diff cannot be read


class _HunkSide(NamedTuple):
    """The old or the new lines of one hunk."""

    start: int  # from 0
    lines: list[str]


def parse_diff(diff: str) -> list[FilePatch]:
    """Return the files of a diff. Raises only if none of them can be read."""
    if "\r@@ " in diff and "\n@@ " not in diff:
        raise UsageError("The lines of the diff end in CR alone.", _REMEDY)
    diff = diff.replace("\r\n", "\n")
    patches: dict[str, FilePatch] = {}
    for section in _SECTION.split(diff):
        for patch in _read_section(section):
            earlier = patches.get(path := patch.file.path)
            patches[path] = _combine(earlier, patch) if earlier else patch
    for path in _SUBMODULE.findall(diff):
        patches[path] = FilePatch(GitFileChange(path, mode=SUBMODULE))
    for path in _UNMERGED.findall(diff):
        patches[path] = FilePatch(GitFileChange(path, has_conflict=True))
    if diff.strip() and not patches:
        raise UsageError("The input is not a unified diff.", _REMEDY)
    if patches and all(patch.error for patch in patches.values()):
        raise UsageError(f"No file can be reviewed: {next(iter(patches.values())).error}.", _REMEDY)
    return list(patches.values())


def rebuild_texts(patch: FilePatch, working: str) -> tuple[str, str]:
    """Return a file's old and new text.

    If the user's `working` text is one of the two, both are whole. Otherwise the lines between the
    hunks are `UNKNOWN_LINE`.
    """
    old = [_hunk_side(hunk, "-") for hunk in patch.hunks]
    new = [_hunk_side(hunk, "+") for hunk in patch.hunks]
    check_size(0, max((side.start + len(side.lines) for side in old + new), default=0))
    if patch.file.is_deleted:
        return _text_from_hunks(old), ""
    lines = split_lines(working)
    undone = _swap_hunks(lines, new, old)
    applied = _swap_hunks(lines, old, new)
    if patch.file.old is None:
        return "", working if undone == "" else _text_from_hunks(new)
    # Where lines were added or removed at the very end, the shorter version also fits the longer.
    has_grown = sum(hunk.added - hunk.removed for hunk in patch.hunks) >= 0
    if undone is not None and (applied is None or has_grown):
        return undone, working
    if applied is not None and working:
        return working, applied
    return _text_from_hunks(old), _text_from_hunks(new)


def rebuild_notebook_texts(patch: FilePatch) -> tuple[str, str]:
    """Return the old and new cell sources of a notebook that is known only from its hunks.

    A hunk need not show which JSON list a string is in, so that is inferred from its indentation.
    """
    lines = [line.value for hunk in patch.hunks for line in hunk if line.line_type in " +-"]
    step = math.gcd(*map(_indent_width, lines))

    def is_source(line: str) -> bool:
        level, rest = divmod(_indent_width(line), _SOURCE_DEPTH)
        is_at_depth = not rest and step % (level or 1) == 0
        return bool((is_at_depth and _LONE_STRING.fullmatch(line)) or _CELL_FIELD.search(line))

    before: list[str] = []
    text: list[str] = []
    for hunk in patch.hunks:
        gap = [UNKNOWN_LINE] * (_hunk_side(hunk, "+").start - len(text))
        before += gap
        text += gap
        for line in hunk:
            is_kept = is_source(line.value)
            shown = line.value.removesuffix("\n") + "\n" if is_kept else UNKNOWN_LINE
            if line.is_context or line.is_added:
                text.append(shown)
            if line.is_context or (line.is_removed if is_kept else line.is_added):
                before.append(shown)
    return "".join(before), "".join(text)


def _indent_width(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))


def _read_section(section: str) -> Iterator[FilePatch]:
    error = "the diff is the combined diff of a merge, which --commit reviews"
    if not section.startswith(("diff --cc ", "diff --combined ")):
        try:
            yield from map(_file_patch, PatchSet(section))
            return
        except (UnidiffParseError, ValueError) as cause:
            error = f"the diff is damaged ({headline(str(cause), 200)})"
    header = _HEADER.match(section)
    yield FilePatch(GitFileChange(_path(header[1]) if header else "the diff"), error=error)


def _file_patch(file: PatchedFile) -> FilePatch:
    is_new = file.source_file == "/dev/null"
    is_deleted = file.target_file == "/dev/null"
    path = _unquoted(file.path)
    source = None if is_new else _path(file.source_file)
    header = str(file.patch_info or "")
    # For edits within a submodule, git prints no mode.
    is_submodule = not file.target_mode and "\n+Subproject commit " in str(file)
    mode = SUBMODULE if is_submodule else file.target_mode
    changed = GitFileChange(
        path,
        None if is_new else TreeEntry(file.source_mode or REGULAR, ""),
        old_path=source if "\nrename from " in header else None,
        is_deleted=is_deleted,
        mode=None if is_deleted else mode,
    )
    return FilePatch(changed, list(file), source, file.is_binary_file, "\ncopy from " in header)


def _combine(first: FilePatch, second: FilePatch) -> FilePatch:
    """Join two diffs of one path. Git gives two for a file that became a link, or the reverse."""
    if first.file.is_deleted and second.file.old is None and not second.error:
        old = first.file.old
        if old and second.file.mode and old.mode != second.file.mode:
            return replace(second, file=replace(second.file, old=old))
    error = "the diff changes a file more than once, as with commits that --commit A..B reviews"
    return replace(second, error=error)


def _path(name: str) -> str:
    """Return a name in a diff's header, without its quotes and its prefix."""
    return _unquoted(PatchedFile(source=name, target=name).path)


def _hunk_side(hunk: Hunk, mark: str) -> _HunkSide:
    start = hunk.source_start if mark == "-" else hunk.target_start
    lines = [
        line.value.removeprefix("\ufeff").removesuffix("\n") + "\n"
        for line in hunk
        if line.line_type in (" ", mark)
    ]
    if not lines:  # an empty side gives the number of the line before it
        return _HunkSide(start, lines)
    return _HunkSide(max(0, start - 1), lines)


def _swap_hunks(
    lines: Sequence[str], present: list[_HunkSide], wanted: list[_HunkSide]
) -> str | None:
    """Replace the `present` side of each hunk with the `wanted` side. None if they do not fit."""
    result: list[str] = []
    done = 0
    for (start, expected), (_, replacement) in zip(present, wanted, strict=True):
        found = lines[start : start + len(expected)]
        if start > len(lines) or [line.rstrip("\r\n") + "\n" for line in found] != expected:
            return None
        result += [*lines[done:start], *replacement]
        done = start + len(expected)
    return "".join([*result, *lines[done:]])


def _text_from_hunks(sides: list[_HunkSide]) -> str:
    """Return a text with these lines, and with `UNKNOWN_LINE` for each line between them."""
    lines: list[str] = []
    for side in sides:
        lines += [UNKNOWN_LINE] * (side.start - len(lines)) + side.lines
    return "".join(lines)


def _unquoted(path: str) -> str:
    """Decode a path. Git writes one with accents or quotes in it as a C string."""
    if not path.startswith('"'):
        return path.rstrip(" ")
    escaped = path.strip('"').encode()
    return (
        codecs.decode(escaped, "unicode_escape", "replace")
        .encode("latin-1", "replace")
        .decode(errors="surrogateescape")
    )
