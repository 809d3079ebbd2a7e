"""Parley's own warnings about secrets that a change adds. No agent sees them, or votes on them."""

from collections.abc import Iterable, Iterator

from parley.core.secrets import find_secrets, secret_values
from parley.core.tracking import Passage
from parley.engine.results import Finding, Opinion
from parley.engine.review.findings.positions import position_fields, span_of
from parley.engine.review.findings.store import digest
from parley.engine.review.merge.file_findings import EarlierFinding
from parley.engine.review.scope.files import ReviewFile

REVIEWER = "parley"


def is_leak(finding: Finding) -> bool:
    """Return whether a finding is Parley's own warning about a secret."""
    return finding.sources == [REVIEWER]


def find_added_secrets(file: ReviewFile) -> list[Finding]:
    """Return a warning for each line under review with a secret that the file did not have."""
    if file.before is None:
        return []
    if not (secrets := find_secrets(file.text, secret_values())):
        return []
    passage = Passage(file.lines)
    version = digest(file.text)  # for ids: a digest of a password alone could be cracked
    by_line: dict[int, Finding] = {}
    for secret in secrets:
        span = passage.span(secret.start, secret.end)
        is_old = file.text[secret.start : secret.end] in file.before
        if is_old or span.line in by_line or not file.covers(span.line + 1, span.end_line + 1):
            continue
        message = (
            f"This change adds what looks like {secret.kind}. Keep it out of the repository, and"
            " replace it if it has been pushed."
        )
        by_line[span.line] = Finding(
            id=digest(f"{file.path}\0{span}\0{version}")[:8],
            path=file.path,
            severity="warning",
            message=message,
            votes=1,
            vendors=1,
            sources=[REVIEWER],
            opinions=[Opinion(reviewer=REVIEWER, severity="warning", message=message)],
            **position_fields(span),
        )
    return list(by_line.values())


def with_earlier_warnings(
    added: Iterable[Finding], earlier: Iterable[EarlierFinding]
) -> Iterator[Finding]:
    """Yield one file's earlier warnings with their present status, and then the new ones."""
    covered = set()
    for known in earlier:
        finding = known.finding
        if not is_leak(finding):
            continue
        if known.is_unchanged:
            covered.add(span_of(finding))
        status = "still_open" if known.is_unchanged else "fixed"
        yield finding.model_copy(update={"status": status}) if finding.is_open else finding
    yield from (finding for finding in added if span_of(finding) not in covered)
