"""Shows a Jupyter notebook's cells as plain text, and maps that text back to the JSON file."""

import json
import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, Self

from parley.core.text import split_lines, well_formed
from parley.core.tracking import Passage, Span

_STRING = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*+:)?')
_CHARACTER = re.compile(
    r"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\u\w{4}|\\.|.",  # a surrogate pair is one character
    re.DOTALL,
)


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


class _Segment(NamedTuple):
    """A piece of the cells' text, and the JSON string in the file that it comes from."""

    text: str
    start: int  # offsets into the file, within the quotes
    end: int
    is_source: bool  # or else a heading or a line end, which the file does not hold


class NotebookCells:
    """The sources of a notebook's cells, each under a heading, without outputs or metadata."""

    def __init__(self, file: str, segments: list[_Segment]) -> None:
        self._file = file
        self._segments = segments
        self.text = "".join(segment.text for segment in segments)

    @classmethod
    def read(cls, file: str) -> Self | None:
        """Parse a notebook's JSON. Returns None if it is not a valid notebook."""
        try:
            json.loads(file)
            return cls(file, list(_cell_segments(file)))
        except (ValueError, LookupError, TypeError, RecursionError):
            return None

    @cached_property
    def line_numbers(self) -> list[int]:
        """For each line of the text, the line of the file on which it starts."""
        numbers = []
        offset = 0
        for line in split_lines(self.text):
            numbers.append(self.span(offset, offset + 1).line + 1)
            offset += len(line)
        return numbers

    def span(self, start: int, end: int) -> Span:
        """Return the place in the file of the text between two offsets."""
        first = self._characters[start]
        last = self._characters[max(start, end - 1)]
        return self._passage.span(min(first[0], last[0]), max(first[1], last[1]))

    def escaped(self, replacement: str, start: int, end: int) -> str | None:
        """Escape a replacement for the JSON file.

        None unless the offsets lie in one cell's source.
        """
        if all(is_source for *_, is_source in self._characters[start:end]):
            return json.dumps(replacement, ensure_ascii=False)[1:-1]
        return None

    @cached_property
    def _characters(self) -> list[tuple[int, int, bool]]:
        """Each character of the text, as its start and end in the file and whether it is source."""
        found: list[tuple[int, int, bool]] = []
        for segment in self._segments:
            if segment.is_source:
                matches = _CHARACTER.finditer(self._file, segment.start, segment.end)
                found += [(*match.span(), True) for match in matches]
            else:
                found += [(segment.start, segment.end, False)] * len(segment.text)
        return found

    @cached_property
    def _passage(self) -> Passage:
        return Passage(split_lines(self._file))


def _cell_segments(file: str) -> Iterator[_Segment]:
    # The JSON parser does not say where a value was, so each string is replaced by its offset.
    outline = json.loads(_STRING.sub(lambda m: m[0] if m[2] else f'"{m.start()}"', file))
    for cell in outline["cells"]:
        kind = _string_at(file, cell["cell_type"])
        yield kind._replace(text=f"# %% [{kind.text}]\n", is_source=False)
        offsets = cell["source"] if isinstance(cell["source"], list) else [cell["source"]]
        segments = [segment for offset in offsets if (segment := _string_at(file, offset)).text]
        yield from segments
        if segments and not segments[-1].text.endswith("\n"):
            yield _Segment("\n", segments[-1].end, segments[-1].end, is_source=False)


def _string_at(file: str, offset: object) -> _Segment:
    if not isinstance(offset, str):
        raise TypeError("not a string")
    text, end = json.JSONDecoder().raw_decode(file, int(offset))
    return _Segment(well_formed(text), int(offset) + 1, end - 1, is_source=True)
