"""Splitting a review into prompts of a size that a model reads with care."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from parley.engine.excerpts import CONTEXT_CHARACTERS, Lines, show
from parley.engine.review.subjects import Subject

PART_CHARACTERS = 100_000
SEAM_CHARACTERS = 2_000  # of context, where a file has several pieces


@dataclass(frozen=True)
class Piece:
    subject: Subject
    span: Lines
    shown: str


Part = list[Piece]


def split(subjects: Sequence[Subject]) -> list[Part]:
    """Every line under review is in exactly one piece. A file that fits in a part stays whole."""
    parts: list[Part] = []
    room = 0
    for subject in subjects:
        pieces = _pieces(subject)
        if room < sum(len(piece.shown) for piece in pieces) <= PART_CHARACTERS:
            room = 0
        for piece in pieces:
            if len(piece.shown) > room:
                parts.append([])
                room = PART_CHARACTERS
            parts[-1].append(piece)
            room -= len(piece.shown)
    return parts


def _pieces(subject: Subject) -> list[Piece]:
    spans = [cut for span in subject.spans for cut in _cut(subject.lines, span)]
    context = CONTEXT_CHARACTERS if len(spans) == 1 else SEAM_CHARACTERS
    return [
        Piece(subject, span, show(subject.lines, span, "under review", context)) for span in spans
    ]


def _cut(lines: Sequence[str], span: Lines) -> Iterator[Lines]:
    first, size = span[0], 0
    for number in range(span[0], span[1] + 1):
        size += len(lines[number - 1])
        if size > PART_CHARACTERS - 2 * SEAM_CHARACTERS and number > first:
            yield first, number - 1
            first, size = number, len(lines[number - 1])
    yield first, span[1]
