"""Puts selected code into a prompt verbatim, so that what an agent quotes can be found again."""

from collections.abc import Mapping, Sequence

from parley.core.errors import UsageError
from parley.core.secrets import without_secrets
from parley.core.text import count, fenced, split_lines
from parley.engine.project import Project
from parley.engine.requests import Selection

Lines = tuple[int, int]  # from 1, inclusive

CONTEXT_CHARACTERS = 16_000  # on each side of a selection; most files fit whole
UNSAVED = "The text shown here is the current one; the file on disk may be older."


def selected_lines(selection: Selection, name: str, total: int) -> Lines:
    """The first and last selected line in a file of `total`. An end past that is cut to it."""
    first = selection.start_line or 1
    last = selection.end_line or selection.start_line or total
    if selection.start_line and first > total:
        raise UsageError(f"{name} has {count(total, 'line')}, so there is no line {first}.")
    if selection.start_line and last < first:
        raise UsageError(f"The lines {first}-{last} of {name} run backwards.")
    return first, min(last, total)


def show_selection(project: Project, selection: Selection, buffers: Mapping[str, str]) -> str:
    """The prompt section with the selected code and the code around it."""
    name = project.name(selection.path)
    lines = split_lines(project.read(selection.path, buffers))
    span = selected_lines(selection, name, len(lines))
    sections = [f"# Code from {name}", UNSAVED, show(lines, span, "selected", CONTEXT_CHARACTERS)]
    # Part of a secret, on its own, would not be recognised.
    masked = without_secrets("".join(lines[span[0] - 1 : span[1]])) if selection.excerpt else ""
    if selection.excerpt and without_secrets(selection.excerpt) in masked:
        sections += ["Within that, the user marked:", fenced(selection.excerpt)]
    return "\n\n".join(sections)


def show(lines: Sequence[str], span: Lines, label: str, context: int) -> str:
    """Format the lines of `span` under `label`, with up to `context` characters on each side."""
    first, last = span
    above = _fitting(lines[: first - 1][::-1], context)
    below = _fitting(lines[last:], context)
    blocks = [
        (first - above, first - 1, "for context"),
        (first, last, label),
        (last + 1, last + below, "for context"),
    ]
    return "\n\n".join(
        f"Lines {start}-{end}, {purpose}:\n\n{fenced(''.join(lines[start - 1 : end]))}"
        for start, end, purpose in blocks
        if start <= end
    )


def _fitting(lines: Sequence[str], budget: int) -> int:
    """How many of the first lines fit in `budget` characters."""
    for taken, line in enumerate(lines):
        budget -= len(line)
        if budget < 0:
            return taken
    return len(lines)
