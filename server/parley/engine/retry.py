"""Builds the request for a retry: a new run that repeats only what failed, and reuses the rest."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar, assert_never

from parley.core.errors import UsageError
from parley.core.files import read_text
from parley.core.tracking import moved_lines
from parley.engine.agents.targets import Target, numbered_labels
from parley.engine.dialogue.resume import resume
from parley.engine.project import is_uri
from parley.engine.requests import (
    AskRequest,
    FixRequest,
    FuseRequest,
    ProveRequest,
    ReviewRequest,
)
from parley.engine.results import (
    Attempt,
    CompareResult,
    FixResult,
    FuseResult,
    Patch,
    ReviewResult,
    RunResult,
    target_of,
)
from parley.engine.settings.config import Panel
from parley.engine.storage.history import History
from parley.engine.storage.saved_requests import (
    SavedCompareRequest,
    SavedConverseRequest,
    SavedDebateRequest,
    SavedFixRequest,
    SavedFuseRequest,
    SavedRequest,
    SavedReviewRequest,
)

Work = TypeVar("Work", Attempt, Patch)
_PANEL_ROLES = ("panelist", "proposer", "critic", "speaker")


def retry(
    history: History,
    run: str,
    substitute: Panel | None = None,
    unsaved: Mapping[str, str] | None = None,
) -> tuple[SavedRequest, Path]:
    """Return the request, and the folder to run it in.

    The targets in `substitute` replace the panelists that did not finish, in order. A review reads
    the code as it is now, for which an editor gives its `unsaved` texts.
    """
    request = history.request(run)
    result = history.ended(run)
    is_ungrouped = isinstance(result, ReviewResult) and result.grouping == "failed"
    if result.status == "complete" and not is_ungrouped:
        raise UsageError(f"Nothing failed in run {run}.")
    if substitute:
        targets = substitute.split(",") if isinstance(substitute, str) else substitute
        _substitute(request, result, [str(Target.parse(target)) for target in targets])
    match request:
        case AskRequest() | ProveRequest():
            request.agent = result.targets[0]
        case SavedFuseRequest():
            _continue_fuse(request, result.of_kind(FuseResult))
        case SavedCompareRequest():
            _continue_compare(request, result.of_kind(CompareResult))
        case SavedReviewRequest():
            _continue_review(request, result, unsaved)
        case SavedFixRequest():
            _continue_fix(history, request, result.of_kind(FixResult), unsaved)
        case SavedDebateRequest() | SavedConverseRequest():
            request, _ = resume(history, run)
            request.a, request.b = result.targets
        case _:
            assert_never(request)
    return request, Path(result.cwd)


def _continue_fuse(request: SavedFuseRequest, result: FuseResult) -> None:
    request.panel = result.targets
    request.kept = {label: reply.text for label, reply in _replies(result).items()}
    if result.judge:
        unjudged = list(_replies(result, result.rounds + 1).values())
        request.kept_verdict = result.model_copy(update={"attempts": unjudged})


def _continue_compare(request: SavedCompareRequest, result: CompareResult) -> None:
    request.panel = result.targets
    # A run that crashed may not have reached every reply that it was to reuse.
    request.kept |= _replies(result)
    request.kept_patches |= {p.target: p for p in result.patches if p.target in request.kept}


def _continue_review(
    request: SavedReviewRequest, result: RunResult, unsaved: Mapping[str, str] | None
) -> None:
    request.panel = result.targets
    fresh = (a for a in result.attempts if a.status == "complete" and not a.reused)
    request.kept += [attempt for attempt in fresh if attempt.about]
    _refresh_texts(request, result.started, unsaved)


def _continue_fix(
    history: History, request: SavedFixRequest, result: FixResult, unsaved: Mapping[str, str] | None
) -> None:
    """Change `request` to start from the patch and disputes so far, and any complete review."""
    request.agent = result.targets[0]
    request.buffers = dict(unsaved or {})
    request.draft = next((patch.diff for patch in result.patches), request.draft)
    request.disputes |= {
        each.finding.id: each.reason or "" for each in result.with_outcome("disputed")
    }
    if result.review:
        request.review.fresh = False
        with suppress(UsageError):  # nothing failed in it, or it has been deleted
            review = retry(history, result.review, None, unsaved)[0]
            assert isinstance(review, SavedReviewRequest)
            request.review = review


def _refresh_texts(
    request: ReviewRequest, started: float, unsaved: Mapping[str, str] | None
) -> None:
    """Replace the saved texts with the current ones, and move the selections to match."""
    old = request.buffers
    if unsaved is None:  # with no editor to ask, a text is used until its file is saved
        unsaved = {file: text for file, text in old.items() if not _was_saved(file, started)}
    request.buffers = {name: unsaved.get(name, text) for name, text in old.items() if is_uri(name)}
    request.buffers |= {file: text for file, text in unsaved.items() if not is_uri(file)}
    for selection in request.selections:
        first = selection.start_line
        before = old.get(selection.path)
        if not (first and before):
            continue
        now = request.buffers.get(selection.path)
        if now is None:
            now = read_text(Path(selection.path))
        moved = moved_lines(before, now, first, selection.end_line or first)
        if not moved:
            raise UsageError("The lines under review have been deleted.", "Start a new review.")
        selection.start_line, selection.end_line = moved


def _was_saved(file: str, since: float) -> bool:
    with suppress(OSError):
        return Path(file).stat().st_mtime > since
    return False


def _substitute(request: SavedRequest, result: RunResult, substitutes: Sequence[str]) -> None:
    """Put substitutes in place of unfinished panelists. Each reply stays with its author."""
    unfinished = {
        a.target for a in result.attempts if a.status != "complete" and a.role in _PANEL_ROLES
    }
    asked = {attempt.target for attempt in result.attempts}
    vacant = [label for label in result.panel if label in unfinished]
    vacant += [label for label in result.panel if label not in asked]
    if isinstance(request, FuseRequest) and not vacant and len(substitutes) == 1:
        request.judge = substitutes[0]  # only the judge failed
        request.judge_model = None
        return
    if isinstance(request, ProveRequest | FixRequest):
        vacant = result.panel
    if len(substitutes) > len(vacant):
        panelists = ", ".join(vacant) or "none"
        raise UsageError(
            "There are more substitutes than panelists to replace.", f"To replace: {panelists}."
        )
    taking = dict(zip(vacant, substitutes, strict=False))
    labels = numbered_labels([taking.get(label) or target_of(label) for label in result.panel])
    staying = {old: new for old, new in zip(result.panel, labels, strict=True) if old not in taking}
    result.panel = labels
    result.attempts = _relabelled(result.attempts, staying)
    match request, result:
        case AskRequest(), _:
            request.model = request.provider = None
        case SavedCompareRequest(), CompareResult():
            request.kept = {a.target: a for a in _relabelled(request.kept.values(), staying)}
            result.patches = _relabelled([*request.kept_patches.values(), *result.patches], staying)
            request.kept_patches = {}
        case SavedFuseRequest(), FuseResult():
            result.heard = [staying[label] for label in result.heard if label in staying]
            if request.judge in [target_of(label) for label in taking]:
                request.judge = request.judge_model = None
        case SavedReviewRequest(), _:
            request.kept = _relabelled(request.kept, staying)


def _relabelled(work: Iterable[Work], labels: Mapping[str, str]) -> list[Work]:
    """Copies of the attempts or patches whose targets are in `labels`, under the new labels."""
    return [w.model_copy(update={"target": labels[w.target]}) for w in work if w.target in labels]


def _replies(result: RunResult, in_round: int = 1) -> dict[str, Attempt]:
    """The panel's complete replies in one round, by label."""
    wanted = ("panelist", "complete", in_round)
    return {a.target: a for a in result.attempts if (a.role, a.status, a.round) == wanted}
