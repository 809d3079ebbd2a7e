"""From what the user pointed at to the texts under review."""

from collections import defaultdict

from parley.core.errors import UsageError
from parley.core.text import split_lines
from parley.engine.excerpts import selected_lines
from parley.engine.project import Project
from parley.engine.requests import ReviewRequest, Selection
from parley.engine.results import Skipped
from parley.engine.review.subjects import Material, Subject, joined


async def gather(project: Project, request: ReviewRequest) -> Material:
    if not request.selections:
        raise UsageError("There is nothing to review.", "Name a file.")
    by_file: dict[str, list[Selection]] = defaultdict(list)
    for selection in request.selections:
        by_file[project.name(selection.path)].append(selection)

    material = Material()
    for name, selections in by_file.items():
        text = project.read(name, request.buffers)
        if "\0" in text:
            raise UsageError(f"{name} is not a text file.", "If it should be, save it as UTF-8.")
        total = len(split_lines(text))
        spans = joined([selected_lines(selection, name, total) for selection in selections])
        if text.strip():
            material.subjects.append(Subject(name, text, spans))
        else:
            material.skipped.append(Skipped(path=name, reason="empty"))
    return material
