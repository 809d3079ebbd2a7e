"""Places a claim on the lines of one file, and fits its suggested replacement there."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from parley.core.secrets import MARK
from parley.core.text import split_lines
from parley.core.tracking import LineEdit, Passage, Span, TextChange, whole_lines
from parley.engine.review.claim import Claim
from parley.engine.review.placement.masked_file import MaskedFile
from parley.engine.review.placement.quote_search import QuoteMatch, QuoteSearch
from parley.engine.review.placement.replacements import fit_replacement
from parley.engine.review.scope.files import NUL_SIGN, ReviewFile, lines_of_edit
from parley.engine.review.scope.notebooks import NotebookCells, is_notebook


@dataclass(frozen=True)
class PlacedClaim:
    """A claim, and the place of the code that it is about, if that was found."""

    claim: Claim
    span: Span | None


_Found = tuple[Span | None, str | None]  # a place, and the replacement if it fits there


class ClaimPlacer:
    """Places claims in one file, which is under review or which a reviewer chose to read."""

    def __init__(self, file: ReviewFile) -> None:
        self._file = file

    @classmethod
    def outside(cls, path: str | None, text: str) -> Self:
        """Make a placer for a file outside the review.

        With no path, it is for claims on no file.
        """
        return cls(ReviewFile(path or "", text, ()))

    def place(self, claim: Claim) -> PlacedClaim:
        """Return the claim with the lines of the code that it quotes, or with no lines.

        A quote of code that the change removed is placed where that code was.
        """
        is_masked = MARK in f"{claim.quote}{claim.replacement}"
        span, replacement = self._find_masked(claim) if is_masked else self._find(claim)
        start, end = (span.line + 1, span.end_line + 1) if span else (None, None)
        placed = replace(claim, path=self._file.path or None, start_line=start, end_line=end)
        return PlacedClaim(replace(placed, replacement=replacement), span)

    def _find_masked(self, claim: Claim) -> _Found:
        span, replacement = self._masked_placer._find(claim)
        if span:
            return self._masked.restore(span, replacement)
        return self._find(claim)[0], None  # the reviewer has read the secret in the file itself

    def _find(self, claim: Claim) -> _Found:
        file = self._file
        if file.cells and (found := self._in_cells(claim, file.cells))[0]:
            return found
        if not file.lines:
            return None, None
        if claim.quote and claim.quote.strip():
            span, replacement = self._by_quote(claim, claim.quote)
            # Code put into a notebook's JSON as it stands could leave that invalid.
            is_unsafe = is_notebook(file.path) or NUL_SIGN in (replacement or "")
            return span, None if is_unsafe else replacement
        if claim.start_line and 1 <= claim.start_line <= len(file.lines):
            last = min(max(claim.end_line or 0, claim.start_line), len(file.lines))
            return whole_lines(file.lines, claim.start_line - 1, last - 1), None
        return None, None

    def _by_quote(self, claim: Claim, quote: str) -> _Found:
        file = self._file
        hint = claim.start_line
        quote = quote.replace("\0", NUL_SIGN)
        found = self._search.find(quote, hint=hint, within=file.spans)
        if not self._is_certain(found, hint) and (span := self._find_removed(quote, hint, found)):
            return span, None
        if not found:
            return None, None
        span = self._passage.span(found.start, found.end)
        if found.verbatim and claim.replacement is not None:
            return span, fit_replacement(claim.replacement, quote, span, file.lines)
        return span, None

    def _is_certain(self, found: QuoteMatch | None, hint: int | None) -> bool:
        """Return whether the reviewer means this match, and not similar code that was removed."""
        if not (found and found.verbatim):
            return False
        is_at_hint = hint is not None and found.start_line <= hint <= found.end_line
        return is_at_hint or self._file.covers(found.start_line, found.end_line)

    def _find_removed(self, quote: str, hint: int | None, rival: QuoteMatch | None) -> Span | None:
        """Find the quote among the removed lines, and return the line that is there now.

        `rival` is a match in the new text. If there is one, only an exact match of old text counts.
        """
        removals = [edit for edit in self._edits if edit.old]
        if not removals:
            return None
        if hint is not None:
            hint += sum(len(e.old) - len(e.new) for e in self._edits if e.new.stop + 1 < hint)
        removed = [(edit.old.start + 1, edit.old.stop) for edit in removals]
        old_match = self._old_search.find(quote, hint=hint, within=removed, exact=rival is not None)
        if old_match is None:
            return None
        for edit in removals:
            if edit.old.start < old_match.end_line and old_match.start_line <= edit.old.stop:
                first, last = lines_of_edit(edit, len(self._file.lines))
                line = min(first + max(old_match.start_line - 1 - edit.old.start, 0), last)
                return whole_lines(self._file.lines, line - 1, line - 1)
        return None

    def _in_cells(self, claim: Claim, cells: NotebookCells) -> _Found:
        """Place a claim in a notebook's cells, and convert that place to one in its JSON."""
        span, replacement = self._cell_placer._find(claim)
        if span is None:
            return None, None
        lines = self._file.readable.lines
        start = sum(map(len, lines[: span.line])) + span.column
        end = start + len(span.text(lines))
        escaped = None if replacement is None else cells.escaped(replacement, start, end)
        return cells.span(start, end), escaped

    @cached_property
    def _masked(self) -> MaskedFile:
        return MaskedFile(self._file)

    @cached_property
    def _masked_placer(self) -> ClaimPlacer:
        return ClaimPlacer(self._masked.shown)

    @cached_property
    def _cell_placer(self) -> ClaimPlacer:
        return ClaimPlacer(self._file.readable)

    @cached_property
    def _search(self) -> QuoteSearch:
        return QuoteSearch(self._file.text.replace("\0", NUL_SIGN))

    @cached_property
    def _old_search(self) -> QuoteSearch:
        return QuoteSearch((self._file.before or "").replace("\0", NUL_SIGN), is_old=True)

    @cached_property
    def _edits(self) -> list[LineEdit]:
        before = self._file.before
        return TextChange(split_lines(before), self._file.lines).edits() if before else []

    @cached_property
    def _passage(self) -> Passage:
        return Passage(self._file.lines)
