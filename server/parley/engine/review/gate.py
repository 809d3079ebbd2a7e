"""Whether a review may start unasked, and whether it lets a commit or a build through."""

from parley.core.text import count
from parley.engine.results import Finding, ReviewResult, RunResult
from parley.engine.review.claims import SEVERITIES, Severity
from parley.engine.run import Run

MOST_RUNS_UNANNOUNCED = 10


def warning_of_size(run: Run[RunResult]) -> str | None:
    """What the user must hear before a large review starts."""
    runs = len(run.calls())
    return f"This review takes {runs:,} agent runs." if runs > MOST_RUNS_UNANNOUNCED else None


def with_votes(result: ReviewResult, needed: int) -> ReviewResult:
    """`result` without the findings that have too few votes, and saying how many those were."""
    kept = [finding for finding in result.findings if finding.votes >= needed]
    hidden = len(result.findings) - len(kept)
    note = f"Not shown: {count(hidden, 'finding')} with fewer than {needed} votes."
    notes = [*result.notes, note] if hidden else result.notes
    return result.model_copy(update={"findings": kept, "notes": notes})


def reaching(result: ReviewResult, severity: Severity) -> list[Finding]:
    grave = SEVERITIES[: SEVERITIES.index(severity) + 1]
    return [f for f in result.findings if f.severity in grave and not f.refuted]


def shortfalls(result: ReviewResult, votes: int) -> list[str]:
    """Why having no findings would prove nothing."""
    reasons = []
    failed = [file.path for file in result.skipped if file.failed]
    thin = [file.path for file in result.reviewed if len(file.by) < votes]
    if result.fell_back and (result.reviewed or result.status != "complete"):
        reasons.append("No agent was ready, so only static analysers ran.")
    if failed:
        reasons.append(f"{count(len(failed), 'file')} could not be reviewed.")
    if thin and result.failures:
        reasons.append(f"Fewer than {votes} reviewers finished {count(len(thin), 'file')}.")
    return reasons
