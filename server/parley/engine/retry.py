"""Trying again what failed in a run. It is a new run, which reuses all that was paid for."""

from pathlib import Path

from parley.core.errors import UsageError
from parley.engine.dialogue.resuming import resume
from parley.engine.history import History
from parley.engine.requests import (
    AnyRequest,
    AskRequest,
    CompareRequest,
    FuseRequest,
    ReviewRequest,
)
from parley.engine.results import Attempt, CompareResult, FuseResult, ReviewResult, RunResult


def retry(history: History, run: str) -> tuple[AnyRequest, Path]:
    """The request, and the folder to make it in."""
    request, result = history.request(run), history.ended(run)
    is_ungrouped = isinstance(result, ReviewResult) and result.grouping == "failed"
    if result.status == "complete" and not is_ungrouped:
        raise UsageError(f"Nothing failed in run {run}.")
    match request, result:
        case AskRequest(), _:
            request.agent = result.targets[0]
        case CompareRequest(), CompareResult():
            # A run that crashed may not have come to every reply that it was to reuse.
            request.panel, request.kept = result.targets, request.kept | _replies(result)
            request.kept_patches |= {
                p.target: p for p in result.patches if p.target in request.kept
            }
        case FuseRequest(), FuseResult():
            request.panel = result.targets
            request.kept = {label: reply.text for label, reply in _replies(result).items()}
            if result.judge:
                unjudged = list(_replies(result, result.rounds + 1).values())
                request.kept_verdict = result.model_copy(update={"attempts": unjudged})
        case ReviewRequest(), _:
            request.panel = result.targets
            fresh = (a for a in result.attempts if a.status == "complete" and not a.reused)
            request.kept += [attempt for attempt in fresh if attempt.about]
        case _:
            request = resume(history, run)[0]
    return request, Path(result.cwd)


def _replies(result: RunResult, in_round: int = 1) -> dict[str, Attempt]:
    wanted = ("panelist", "complete", in_round)
    return {a.target: a for a in result.attempts if (a.role, a.status, a.round) == wanted}
