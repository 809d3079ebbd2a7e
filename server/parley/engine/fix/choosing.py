"""Who fixes, which findings it is given, and who reads its changes."""

from collections.abc import Sequence
from contextlib import suppress

from parley.core.errors import ParleyError, UsageError
from parley.engine.compare.worktrees import require_editing
from parley.engine.project import Project, is_uri
from parley.engine.requests import ReviewRequest
from parley.engine.results import Finding, FindingOutcome, ReviewResult, target_of
from parley.engine.review.acting import Board
from parley.engine.review.gate import has_votes, is_older
from parley.engine.review.leaks import is_leak
from parley.engine.review.panel import may_see
from parley.engine.review.scopes import gather
from parley.engine.roster import Seat


def choose_fixer(project: Project, named: str | None) -> Seat:
    """The target that was named, or else the default agent, or else the first that can edit."""
    roster = project.roster
    if named:
        seat = roster.seat(named)
    else:
        default = project.settings.default_agent
        seats = [seat for seat in roster.seats([default] if default else []) if seat.agent.can_edit]
        seats = seats or roster.seats(roster.detected(editing=True))
        if not seats:
            raise ParleyError("No agent that can edit is ready.", roster.nobody().remedy)
        seat = seats[0]
    require_editing(project, [seat], "A fix")
    if (status := seat.agent.status()).state == "not_installed":  # before the review is paid for
        raise ParleyError(f"{status.title} is not installed.", status.remedy or "")
    return seat


def reviewers_of(review: ReviewResult) -> list[str]:
    """Its panel, less those who finished nothing and would fail again."""
    finished = {target_of(reader) for file in review.reviewed for reader in file.by}
    return [target for target in review.targets if target in finished]


def reviewers_behind(project: Project, board: Board, findings: Sequence[Finding]) -> list[str]:
    """The panels that raised `findings`. Only one who raised a finding can call it fixed."""
    panel: list[str] = []
    for finding in findings:
        own = [target_of(source) for source in finding.sources]
        with suppress(UsageError):  # the run may have been deleted
            review = project.history.result(board.entry(finding.id).run)
            own += reviewers_of(review) if isinstance(review, ReviewResult) else []
        panel += [target for target in dict.fromkeys(own) if target not in panel]
        for source in finding.sources:  # NAME#2 needs a second seat
            seats = int(source.partition("#")[2] or 1)
            panel += [target_of(source)] * (seats - panel.count(target_of(source)))
    return panel


async def intent_behind(project: Project, board: Board, findings: Sequence[Finding]) -> str:
    """What the reviewers of `findings` were told that the change is for."""
    intents = []
    for run in dict.fromkeys(board.entry(finding.id).run for finding in findings):
        with suppress(UsageError):  # the run may have been deleted, or its commits
            request, review = project.history.request(run), project.history.result(run)
            if isinstance(request, ReviewRequest) and isinstance(review, ReviewResult):
                intents.append(request.intent or await _commit_messages(project, review))
    return "\n\n".join(filter(None, dict.fromkeys(intents)))


async def _commit_messages(project: Project, review: ReviewResult) -> str:
    if review.commit:
        scope = ReviewRequest(commit=f"{review.base}..{review.commit}")
    elif review.base:
        scope = ReviewRequest(base=review.base)
    else:
        return ""
    return (await gather(project, scope)).intent


def reason_to_skip(finding: Finding, review: ReviewResult, votes: int) -> str | None:
    """Why a finding that the user did not name is not worth a fixer's time."""
    if finding.refuted:
        return f"{finding.verifier} refuted it."
    if finding.proof and finding.proof.disputed:
        return f"{finding.proof.prover} disputed it."
    if not has_votes(finding, votes):
        return f"It has fewer than {votes} votes."
    if is_older(finding, review) and not finding.is_proved:
        return "It is older than the change."
    return None


def obstacle(project: Project, fixer: Seat, finding: Finding) -> str | None:
    """Why a finding cannot be given to the fixer."""
    if is_leak(finding):
        return "It is about a secret, which no agent is shown."
    if not finding.path or is_uri(finding.path):
        return "It is not in a saved file."
    if not may_see(project, fixer.agent, finding.path):
        return f"{fixer.agent.name} is not in the allowed_agents of {finding.path}."
    if not finding.is_open:
        return "Your files no longer hold the code that was reviewed."
    return None


def sorted_out(
    project: Project, board: Board, fixer: Seat, review: ReviewResult, votes: int
) -> list[FindingOutcome]:
    """A review's findings, placed on the user's files. Those to be fixed have no reason."""
    outcomes = []
    for finding in review.findings:
        if reason := reason_to_skip(finding, review, votes):
            outcomes.append(FindingOutcome(finding=finding, outcome="skipped", reason=reason))
            continue
        try:
            placed = board.finding(finding.id)
        except UsageError:  # the user has fixed or dismissed it since
            placed = finding.model_copy(update={"status": "changed"})
        reason = obstacle(project, fixer, placed)
        outcomes.append(FindingOutcome(finding=finding if reason else placed, reason=reason))
    return outcomes
