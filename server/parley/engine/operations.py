"""The door that every surface uses: a request goes in, and a run comes out, ready to start."""

from pathlib import Path

from parley.core.errors import UsageError
from parley.engine.config import Choices
from parley.engine.database import Database
from parley.engine.history import History
from parley.engine.project import Project, is_uri
from parley.engine.requests import (
    AnyRequest,
    AskRequest,
    Exchange,
    FuseRequest,
    Question,
    ReviewRequest,
    Selection,
)
from parley.engine.results import ReviewResult, RunResult
from parley.engine.run import Run


async def plan(
    request: AnyRequest, folder: Path, database: Database, editor: Choices | None = None
) -> Run[RunResult]:
    """Check `request` and prepare its prompts. Its paths are relative to `folder`."""
    request = _with_real_paths(request, folder)
    files = [Path(s.path) for s in _selections(request) if not is_uri(s.path)]
    project = Project(folder, database, about=next(iter(files), None), editor=editor)
    match request:
        case AskRequest():
            from parley.engine.ask import Ask

            return await Ask.plan(project, request)
        case FuseRequest():
            from parley.engine.fuse import Fuse

            return await Fuse.plan(project, request)
        case ReviewRequest():
            from parley.engine.review.operation import Review

            return await Review.plan(project, request)


def follow_up(history: History, run: str, prompt: str) -> tuple[AnyRequest, Path]:
    """A further question to those who answered in `run`, and the folder to ask it in."""
    request, result = history.request(run), history.result(run)
    if result.status == "running":
        raise UsageError(f"Run {run} has not finished.", "Wait for it, or cancel it.")
    folder = Path(result.folder)
    if isinstance(request, Question) and not isinstance(result, ReviewResult):
        earlier = [*request.earlier, Exchange(question=request.prompt, answer=result.answer)]
        return request.model_copy(update={"prompt": prompt, "earlier": earlier}), folder

    from parley.engine.report import plain_findings

    assert isinstance(result, ReviewResult)
    selections = _selections(request)
    question = Question(
        prompt=prompt,
        selection=selections[0]
        if len(selections) == 1 and not Path(selections[0].path).is_dir()
        else None,
        buffers=request.buffers,
        earlier=[Exchange(question=f"Review {result.title}.", answer=plain_findings(result))],
    )
    # An analyser's attempt has no text, and it could not take a question.
    answered = {attempt.target for attempt in result.attempts if attempt.text}
    panel = [label.partition("#")[0] for label in result.panel if label in answered]
    if len(panel) == 1:
        return AskRequest(**dict(question), agent=panel[0]), folder
    return FuseRequest(**dict(question), panel=panel or None), folder


def _selections(request: AnyRequest) -> list[Selection]:
    if isinstance(request, ReviewRequest):
        return request.selections
    return [request.selection] if request.selection else []


def _with_real_paths(request: AnyRequest, folder: Path) -> AnyRequest:
    def real(path: str) -> str:
        return path if is_uri(path) else str((folder / path).resolve())

    request = request.model_copy(deep=True)
    request.buffers = {real(path): text for path, text in request.buffers.items()}
    for selection in _selections(request):
        selection.path = real(selection.path)
    return request
