"""The files under review, and helpers for ranges of lines."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from parley.core.errors import UsageError
from parley.core.text import split_lines
from parley.core.tracking import LineEdit, TextChange
from parley.engine.files.changes import Tip
from parley.engine.files.git import Tree
from parley.engine.prompts.selection import Lines
from parley.engine.results import Skipped
from parley.engine.review.scope.notebooks import NotebookCells, is_notebook

# Stands for each line of a file that is known only from a diff, and lies between its hunks.
UNKNOWN_LINE = "(a line that the diff does not show)\n"
NUL_SIGN = "\u2400"  # stands for a NUL in a prompt, which some agents could not be given


@dataclass(frozen=True)
class ReviewFile:
    """One file, and the lines of it that are under review.

    A deleted or emptied file has no text, and its spans are the lines that it had. Where only the
    `note` is under review, the span is line 1.
    """

    path: str  # as `Project.name` gives it
    text: str
    spans: tuple[Lines, ...]  # in order, and not overlapping
    before: str | None = None  # when a change is under review, the text that it replaced
    is_current: bool = True  # False for a revision's text that the user's file does not hold
    note: str = ""  # what the change did besides editing lines, such as renaming or deleting it

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self.text)

    def covers(self, first: int, last: int) -> bool:
        """Return whether any line from `first` to `last` is under review."""
        return overlaps((first, last), self.spans)

    @cached_property
    def cells(self) -> NotebookCells | None:
        """The file's cells, if it is a valid notebook or a deleted one."""
        if not is_notebook(self.path):
            return None
        return NotebookCells.read(self.text) if self.text else NotebookCells("", [])

    @cached_property
    def readable(self) -> Self:
        """The file as reviewers are shown it. For a notebook, that is the text of its cells."""
        if not self.cells:
            return self
        before = self.before
        if before:
            old_cells = NotebookCells.read(before)
            before = old_cells.text if old_cells else ""
        numbers = enumerate(self.cells.line_numbers, 1)
        spans = merge_ranges([(at, at) for at, number in numbers if self.covers(number, number)])
        if self.note and not spans:
            spans = ((1, 1),)
        return replace(self, path="", text=self.cells.text, spans=spans, before=before)

    def in_file(self, spans: Sequence[Lines]) -> tuple[Lines, ...]:
        """Convert line ranges of `readable` into line ranges of the real file."""
        if not self.cells:
            return tuple(spans)
        numbers = [n for first, last in spans for n in self.cells.line_numbers[first - 1 : last]]
        return merge_ranges([(number, number) for number in numbers]) or ((1, 1),)


@dataclass
class ReviewInput:
    """Everything that one review is about. Each file in its scope is in `files` or `skipped`."""

    files: list[ReviewFile] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    title: str = ""
    intent: str = ""  # what the change is for
    revision: Tree | None = None  # the git tree that agents read, if not the user's own files
    tip: Tip | None = None  # the last commit, when commits are under review
    base: str | None = None  # the id of the commit that the change is compared with


def over_limit_error(limit: str) -> UsageError:
    return UsageError(
        f"This review is over the limit of {limit}.",
        "Name some of its folders, or leave files out with review.ignore in .parley.toml.",
    )


def changed_spans(before: str, text: str) -> tuple[Lines, ...]:
    """Return the lines of `text` that `before` did not have. Line ends make no difference."""
    lines = split_lines(text)
    edits = TextChange(split_lines(before), lines).edits() if lines else []
    return merge_ranges([lines_of_edit(edit, len(lines)) for edit in edits])


def lines_of_edit(edit: LineEdit, total: int) -> Lines:
    """Return an edit's lines in the new text. A deletion counts as the line next to it."""
    first = min(edit.new.start + 1, total)
    return first, max(first, edit.new.stop)


def overlaps(lines: Lines, spans: Sequence[Lines]) -> bool:
    """Return whether `lines` overlap any of `spans`, which must be sorted and disjoint."""
    at = bisect_left(spans, lines[0], key=lambda span: span[1])
    return at < len(spans) and spans[at][0] <= lines[1]


def merge_ranges(spans: list[Lines]) -> tuple[Lines, ...]:
    """Sort line ranges, and merge those that touch or overlap."""
    result: list[Lines] = []
    for first, last in sorted(spans):
        if result and first <= result[-1][1] + 1:
            result[-1] = result[-1][0], max(last, result[-1][1])
        else:
            result.append((first, last))
    return tuple(result)
