"""Filters findings by votes and severity, and decides whether a review fails a commit or build."""

from parley.core.text import count
from parley.engine.results import Finding, ReviewResult, RunResult
from parley.engine.review.claim import Severity, severities_from
from parley.engine.review.merge.added_secrets import is_leak
from parley.engine.review.scope.files import overlaps
from parley.engine.run import Run

MAX_RUNS_WITHOUT_WARNING = 10


def large_review_warning(run: Run[RunResult]) -> str | None:
    """Return a warning to show before a review that takes many agent runs."""
    runs = run.count_panel_calls()
    return f"This review takes {runs:,} agent runs." if runs > MAX_RUNS_WITHOUT_WARNING else None


def hide_below_votes(result: ReviewResult, needed: int) -> ReviewResult:
    """Return `result` without the findings that have too few votes, and with a note of how many."""
    kept = [finding for finding in result.findings if has_votes(finding, needed)]
    hidden = len(result.findings) - len(kept)
    note = f"Not shown: {count(hidden, 'finding')} with fewer than {needed} votes."
    notes = [*result.notes, note] if hidden else result.notes
    return result.model_copy(update={"findings": kept, "hidden": hidden, "notes": notes})


def blocking_findings(result: ReviewResult, severity: Severity, votes: int) -> list[Finding]:
    """Return the findings that fail a gate with this severity and these votes."""
    return [finding for finding in _severe_findings(result, severity) if has_votes(finding, votes)]


def reasons_inconclusive(result: ReviewResult, severity: Severity, votes: int) -> list[str]:
    """Return the reasons why a review with no blocking finding should still not pass a gate.

    `result` must still hold the findings with too few votes.
    """
    reasons = []
    failed = [file.path for file in result.skipped if file.failed]
    underread = [file.path for file in result.reviewed if len(file.by) < votes]
    hidden = [
        finding for finding in _severe_findings(result, severity) if not has_votes(finding, votes)
    ]
    if result.fell_back and (result.reviewed or result.status != "complete"):
        reasons.append("No agent was ready, so only static analysers ran.")
    if failed:
        reasons.append(f"{count(len(failed), 'file')} could not be reviewed.")
    if underread and any(a.role == "panelist" and a.status != "complete" for a in result.attempts):
        reasons.append(f"Fewer than {votes} reviewers finished {count(len(underread), 'file')}.")
    if hidden and result.grouping == "failed":
        reasons.append(
            f"Grouping failed, so {count(len(hidden), 'hidden finding')} may have more votes."
        )
    return reasons


def has_votes(finding: Finding, needed: int) -> bool:
    """Return whether a finding has enough votes. A proved finding or a secret needs none."""
    return finding.votes >= needed or finding.is_proved or is_leak(finding)


def filter_findings(findings: list[Finding], votes: int, severity: Severity) -> list[Finding]:
    """Return the findings that have at least these votes and this severity."""
    levels = severities_from(severity)
    return [each for each in findings if each.severity in levels and has_votes(each, votes)]


def _severe_findings(result: ReviewResult, severity: Severity) -> list[Finding]:
    levels = severities_from(severity)
    return [
        finding
        for finding in result.findings
        if finding.severity in levels and not (finding.refuted or predates_change(finding, result))
    ]


def predates_change(finding: Finding, result: ReviewResult) -> bool:
    """Return whether all its reviewers call a finding preexisting, and it is off the change."""
    if not (finding.preexisting and finding.start_line and finding.end_line):
        return False
    places = [(finding.path, (finding.start_line, finding.end_line))]
    places += [(o.path or finding.path, (o.line, o.line)) for o in finding.opinions if o.line]
    changed = {file.path: file.lines for file in result.reviewed}
    unknown = {file.path for file in result.skipped}
    return not any(
        path in unknown or overlaps(lines, changed.get(path or "", ())) for path, lines in places
    )
