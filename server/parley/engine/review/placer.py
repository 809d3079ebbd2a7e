"""Puts a reviewer's claim on the lines of one file."""

from dataclasses import dataclass, replace
from functools import cached_property

from parley.engine.review.claims import Claim
from parley.engine.review.fitting import fit
from parley.engine.review.placing import Code
from parley.engine.review.subjects import Subject
from parley.engine.tracking import Passage, Span, whole_lines


@dataclass(frozen=True)
class Placed:
    """A claim, and the code that it is about, if that was found."""

    claim: Claim
    span: Span | None


class Placer:
    """Places claims in one file: a subject of the review, or any other that a reviewer read."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject

    @classmethod
    def outside(cls, path: str | None, text: str) -> "Placer":
        """For a file that has no line under review. With no path, for claims about no file."""
        return cls(Subject(path or "", text, ()))

    def place(self, claim: Claim) -> Placed:
        """The claim with the lines of the code that it quotes, or with none."""
        lines, spans = self._subject.lines, self._subject.spans
        span, replacement = None, None
        if claim.quote and claim.quote.strip():
            if found := self._code.place(claim.quote, hint=claim.start_line, within=spans):
                span = self._passage.span(found.start, found.end)
                if found.verbatim and claim.replacement is not None:
                    replacement = fit(claim.replacement, claim.quote, span, lines)
        elif claim.start_line and 1 <= claim.start_line <= len(lines):
            last = min(max(claim.end_line or 0, claim.start_line), len(lines))
            span = whole_lines(lines, claim.start_line - 1, last - 1)
        start, end = (span.line + 1, span.end_line + 1) if span else (None, None)
        placed = replace(claim, path=self._subject.path or None, start_line=start, end_line=end)
        return Placed(replace(placed, replacement=replacement), span)

    @cached_property
    def _code(self) -> Code:
        return Code(self._subject.text)

    @cached_property
    def _passage(self) -> Passage:
        return Passage(self._subject.lines)
