"""Chooses the fixer, the findings that it is given, and the reviewers of its changes."""

from collections.abc import Sequence
from contextlib import suppress

from parley.core.errors import ParleyError, UsageError
from parley.engine.agents.roster import Panelist
from parley.engine.compare.worktrees import require_editing
from parley.engine.project import Project, is_uri
from parley.engine.requests import ReviewRequest
from parley.engine.results import Finding, FindingOutcome, ReviewResult, target_of
from parley.engine.review.merge.added_secrets import is_leak
from parley.engine.review.output.gate import has_votes, predates_change
from parley.engine.review.project_findings import ProjectFindings
from parley.engine.review.reviewers import may_see
from parley.engine.review.scope.loader import load_scope


def choose_fixer(project: Project, named: str | None) -> Panelist:
    """Return the named target, or else the default agent, or else the first that can edit."""
    roster = project.roster
    if named:
        panelist = roster.panelist(named)
    else:
        default = project.settings.default_agent
        panelists = [
            panelist
            for panelist in roster.panelists([default] if default else [])
            if panelist.agent.can_edit
        ]
        panelists = panelists or roster.panelists(roster.default_targets(editing=True))
        if not panelists:
            raise ParleyError("No agent that can edit is ready.", roster.no_agent_error().remedy)
        panelist = panelists[0]
    require_editing(project, [panelist], "A fix")
    status = panelist.agent.status()
    if status.state == "not_installed":  # say so before the review is paid for
        raise ParleyError(f"{status.title} is not installed.", status.remedy or "")
    return panelist


def reviewers_of(review: ReviewResult) -> list[str]:
    """Return a review's panel, without those who finished nothing and would fail again."""
    finished = {target_of(reader) for file in review.reviewed for reader in file.by}
    return [target for target in review.targets if target in finished]


def original_reviewers(
    project: Project, project_findings: ProjectFindings, findings: Sequence[Finding]
) -> list[str]:
    """Return the panels that raised `findings`. Only its own reviewer can call a finding fixed."""
    panel: list[str] = []
    for finding in findings:
        own = [target_of(source) for source in finding.sources]
        with suppress(UsageError):  # the run may have been deleted
            review = project.history.result(project_findings.entry(finding.id).run)
            if isinstance(review, ReviewResult):
                own += reviewers_of(review)
        panel += [target for target in dict.fromkeys(own) if target not in panel]
        for source in finding.sources:  # NAME#2 exists only if NAME is on the panel twice
            times = int(source.partition("#")[2] or 1)
            while panel.count(target_of(source)) < times:
                panel.append(target_of(source))
    return panel


async def original_intent(
    project: Project, project_findings: ProjectFindings, findings: Sequence[Finding]
) -> str:
    """Return what the reviewers of `findings` were told that the change is for."""
    intents = []
    for run in dict.fromkeys(project_findings.entry(finding.id).run for finding in findings):
        with suppress(UsageError):  # the run may have been deleted, or its commits
            request = project.history.request(run)
            review = project.history.result(run)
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
    return (await load_scope(project, scope)).intent


def reason_to_skip(finding: Finding, review: ReviewResult, votes: int) -> str | None:
    """Return why a finding that the user did not name is not worth fixing, if there is a reason."""
    if finding.refuted:
        return f"{finding.verifier} refuted it."
    if finding.proof and finding.proof.disputed:
        return f"{finding.proof.prover} disputed it."
    if not has_votes(finding, votes):
        return f"It has fewer than {votes} votes."
    if predates_change(finding, review) and not finding.is_proved:
        return "It is older than the change."
    return None


def reason_unfixable(project: Project, fixer: Panelist, finding: Finding) -> str | None:
    """Return why a finding cannot be given to the fixer, if there is a reason."""
    if is_leak(finding):
        return "It is about a secret, which no agent is shown."
    if not finding.path or is_uri(finding.path):
        return "It is not in a saved file."
    if not may_see(project, fixer.agent, finding.path):
        return f"{fixer.agent.name} is not in the allowed_agents of {finding.path}."
    if not finding.is_open:
        return "Your files no longer hold the code that was reviewed."
    return None


def initial_outcomes(
    project: Project,
    project_findings: ProjectFindings,
    fixer: Panelist,
    review: ReviewResult,
    votes: int,
) -> list[FindingOutcome]:
    """Return an outcome for each of a review's findings. Those to be fixed have no `reason`."""
    outcomes = []
    for finding in review.findings:
        if reason := reason_to_skip(finding, review, votes):
            outcomes.append(FindingOutcome(finding=finding, outcome="skipped", reason=reason))
            continue
        try:
            placed = project_findings.finding(finding.id)
        except UsageError:  # the user has fixed or dismissed it since
            placed = finding.model_copy(update={"status": "changed"})
        reason = reason_unfixable(project, fixer, placed)
        outcomes.append(FindingOutcome(finding=finding if reason else placed, reason=reason))
    return outcomes
