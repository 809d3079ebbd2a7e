"""Totals each agent's cost and findings from the user's history."""

from collections import defaultdict
from itertools import dropwhile
from statistics import median

from pydantic import Field

from parley.core.model import Model
from parley.engine.results import Attempt, Finding, FixResult, ReviewResult, target_of
from parley.engine.review.findings.store import FindingStore
from parley.engine.storage.database import Database
from parley.engine.storage.history import History


class AgentStats(Model):
    """The totals of one target, or of all."""

    target: str
    attempts: int
    failures: int
    median_seconds: float | None = Field(description="Of the attempts that were completed.")
    input_tokens: int
    output_tokens: int
    cost_usd: float | None = Field(description="Null when the agent reports none.")
    findings: int
    seconded: int = Field(description="Of its findings, those that another reviewer also raised.")
    refuted: int
    fixed: int
    dismissed: int


def stats(database: Database, since: float = 0) -> tuple[list[AgentStats], AgentStats]:
    """Each agent's figures since that Unix time, and the total, in which a finding counts once."""
    attempts: dict[str, list[Attempt]] = defaultdict(list)
    latest: dict[tuple[str, str], Finding] = {}  # a finding counts once, in its last state
    for result in History(database).results(since):
        own = iter(result.attempts)
        if isinstance(result, FixResult) and result.review:  # which is counted as a run of its own
            own = dropwhile(lambda attempt: attempt.role != "fixer", own)
        for attempt in (attempt for attempt in own if not attempt.reused):
            attempts[target_of(attempt.target)].append(attempt)
        if isinstance(result, ReviewResult):
            for finding in (*result.findings, *result.fixed, *result.dismissed):
                latest[result.folder, finding.id] = finding
    for folder, finding in FindingStore(database).all_with_folders():
        if (folder, finding.id) in latest:
            latest[folder, finding.id] = finding

    raised: dict[str, list[Finding]] = defaultdict(list)
    for finding in latest.values():
        for target in set(map(target_of, finding.sources)):
            raised[target].append(finding)
    each = [_agent_totals(target, attempts[target], raised[target]) for target in sorted(attempts)]
    all_attempts = [attempt for some in attempts.values() for attempt in some]
    return each, _agent_totals("total", all_attempts, list(latest.values()))


def _agent_totals(target: str, attempts: list[Attempt], findings: list[Finding]) -> AgentStats:
    usages = [attempt.usage for attempt in attempts if attempt.usage]
    costs = [usage.cost_usd for usage in usages if usage.cost_usd is not None]
    times = [attempt.seconds for attempt in attempts if attempt.status == "complete"]
    return AgentStats(
        target=target,
        attempts=len(attempts),
        failures=sum(attempt.status == "failed" for attempt in attempts),
        median_seconds=median(times) if times else None,
        input_tokens=sum(usage.input_tokens for usage in usages),
        output_tokens=sum(usage.output_tokens for usage in usages),
        cost_usd=sum(costs) if costs else None,
        findings=len(findings),
        seconded=sum(finding.votes > 1 for finding in findings),
        refuted=sum(finding.refuted is not None for finding in findings),
        fixed=sum(finding.status == "fixed" for finding in findings),
        dismissed=sum(finding.status == "dismissed" for finding in findings),
    )
