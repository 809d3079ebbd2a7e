"""Builds the request for a follow-up: a new run that is told the earlier question and answer."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar, assert_never

from parley.core.errors import UsageError
from parley.core.files import read_text
from parley.core.tracking import moved_lines
from parley.engine.agents.targets import numbered_labels
from parley.engine.dialogue.resume import resume
from parley.engine.project import is_uri
from parley.engine.reporting.phrases import plain_findings
from parley.engine.reporting.report import report
from parley.engine.requests import (
    AnyRequest,
    AskRequest,
    CompareRequest,
    ConverseRequest,
    DebateRequest,
    Exchange,
    FuseRequest,
    PlainQuestion,
    ProveRequest,
    Question,
    ReviewRequest,
)
from parley.engine.results import (
    AskResult,
    CompareResult,
    FuseResult,
    ProveResult,
    ReviewResult,
    RunResult,
    target_of,
)
from parley.engine.storage.history import History
from parley.engine.storage.saved_requests import (
    SavedCompareRequest,
    SavedConverseRequest,
    SavedDebateRequest,
    SavedFixRequest,
    SavedFuseRequest,
    SavedReviewRequest,
)

Q = TypeVar("Q", bound=Question)


def follow_up(
    history: History, run: str, prompt: str, buffers: Mapping[str, str] | None = None
) -> tuple[AnyRequest, Path]:
    """Return the request, and the folder to run it in. `buffers` are the editor's texts now."""
    earlier = history.request(run)
    result = history.ended(run)
    request: AskRequest | FuseRequest | CompareRequest | DebateRequest | ConverseRequest
    match earlier:
        case AskRequest():
            request = _next_question(earlier, prompt, result.of_kind(AskResult).answer)
            request.agent = result.targets[0]
        case SavedFuseRequest():
            request = _after_fuse(earlier, result.of_kind(FuseResult), prompt)
        case SavedCompareRequest():
            request = _after_compare(earlier, result.of_kind(CompareResult), prompt)
        case SavedReviewRequest():
            review = result.of_kind(ReviewResult)
            request = _about_review(earlier, review, _reviewers(history, review), prompt)
        case ProveRequest():
            request = _about_report("Try to prove this finding.", result, prompt)
            request.pull_request = result.of_kind(ProveResult).pull_request
        case SavedFixRequest():
            request = _about_report("Fix these findings.", result, prompt)
        case SavedDebateRequest() | SavedConverseRequest():
            request, _ = resume(history, run, prompt)
        case _:
            assert_never(earlier)
    if not (isinstance(request, PlainQuestion) and request.pull_request):
        _bring_up_to_date(request, buffers or {})
    return request, Path(result.cwd)


def _next_question(question: Q, prompt: str, answer: str) -> Q:
    """A copy of `question` that asks `prompt`, with the old prompt and `answer` as history."""
    exchange = Exchange(question=question.prompt, answer=answer)
    return question.model_copy(update={"prompt": prompt, "earlier": [*question.earlier, exchange]})


def _answered(result: RunResult) -> list[str]:
    """The panelists that finished a reply or, if none did, all of them."""
    done = {a.target for a in result.attempts if (a.role, a.status) == ("panelist", "complete")}
    return [label for label in result.panel if label in done] or result.panel


def _about_report(task: str, result: RunResult, prompt: str) -> AskRequest:
    """A question to the agent that carried out `task`, which is shown the run's report."""
    exchange = Exchange(question=task, answer=report(result))
    return AskRequest(prompt=prompt, earlier=[exchange], agent=result.targets[0])


def _after_fuse(
    earlier: SavedFuseRequest, result: FuseResult, prompt: str
) -> AskRequest | FuseRequest:
    """Ask the panelists who answered again. If only one did, this is an ask."""
    request = _next_question(earlier, prompt, result.answer)
    panel = [target_of(label) for label in _answered(result)]
    if len(panel) == 1:
        shared = request.model_dump(include=set(PlainQuestion.model_fields))
        return AskRequest(**shared, agent=panel[0])
    request.panel = panel
    request.kept = {}
    request.kept_verdict = None
    if result.judge:
        request.judge = target_of(result.judge)
        request.judge_model = None
    return request


def _after_compare(
    earlier: SavedCompareRequest, result: CompareResult, prompt: str
) -> CompareRequest:
    """Ask the panelists who answered again, each with its own reply and patch."""
    request = _next_question(earlier, prompt, "")
    panelists = _answered(result)
    request.panel = panel = [target_of(label) for label in panelists]
    labels = dict(
        zip(panelists, numbered_labels(panel), strict=True)
    )  # NAME#2 is NAME once NAME has gone

    def moved(by_panelist: Mapping[str, str]) -> dict[str, str]:
        return {
            labels[panelist]: text for panelist, text in by_panelist.items() if panelist in labels
        }

    replies = (attempt for attempt in result.attempts if attempt.role == "panelist")
    request.earlier[-1].replies = {attempt.target: attempt.text for attempt in replies}
    for exchange in request.earlier:
        exchange.replies = moved(exchange.replies)
    request.drafts = moved({patch.target: patch.diff for patch in result.patches})
    request.kept = {}
    request.kept_patches = {}
    return request


def _reviewers(history: History, result: ReviewResult) -> list[str]:
    """The agents who answered. Analysers are left out, as they take no questions."""
    with suppress(UsageError):  # the run that was reused may have been deleted
        while result.reused and isinstance(first := history.result(result.reused), ReviewResult):
            result = first
    answered = {a.target for a in result.attempts if a.text and a.role == "panelist"}
    return [target_of(label) for label in result.panel if label in answered]


def _about_review(
    review: ReviewRequest, result: ReviewResult, panel: list[str], prompt: str
) -> AskRequest | FuseRequest:
    files = [selection for selection in review.selections if not Path(selection.path).is_dir()]
    question = PlainQuestion(
        prompt=prompt,
        selection=files[0] if len(files) == 1 and not result.pull_request else None,
        pull_request=result.pull_request,
        buffers=review.buffers,
        context_from=review.context_from,
        max_context=review.max_context,
        earlier=[Exchange(question=f"Review {result.title}.", answer=plain_findings(result))],
    )
    if len(panel) == 1:
        return AskRequest(**dict(question), agent=panel[0])
    return FuseRequest(**dict(question), panel=panel or review.panel)


def _bring_up_to_date(question: Question, buffers: Mapping[str, str]) -> None:
    """Move the selection to the current text, since the user may have edited the file."""
    selection = question.selection
    saved = question.buffers
    question.buffers = {}
    if selection is None:
        return
    file = Path(selection.path)
    then = saved.get(selection.path)
    now = buffers.get(selection.path)
    if now is None:
        now = read_text(file) if not is_uri(selection.path) and file.is_file() else then
    if now is None:
        question.selection = None
        return
    question.buffers = {selection.path: now}
    moved = None
    if first := selection.start_line:
        moved = moved_lines(now if then is None else then, now, first, selection.end_line or first)
    selection.start_line, selection.end_line = moved or (None, None)
    if then != now:
        selection.excerpt = None
