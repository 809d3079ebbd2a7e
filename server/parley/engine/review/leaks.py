"""Parley's own warning about a secret that a change adds. No agent sees it, or votes on it."""

from collections.abc import Iterable, Iterator

from parley.core.secrets import find_secrets, secret_values
from parley.engine.results import Finding, Opinion
from parley.engine.review.following import place_fields, span_of
from parley.engine.review.ledger import digest
from parley.engine.review.sheet import Earlier
from parley.engine.review.subjects import Subject
from parley.engine.tracking import Passage

REVIEWER = "parley"


def is_leak(finding: Finding) -> bool:
    return finding.sources == [REVIEWER]


def added_secrets(subject: Subject) -> list[Finding]:
    """A warning for each line under review with a secret that the file did not have before."""
    if subject.before is None:
        return []
    if not (secrets := find_secrets(subject.text, secret_values())):
        return []
    passage = Passage(subject.lines)
    version = digest(subject.text)  # for ids: a digest of a password alone could be cracked
    by_line: dict[int, Finding] = {}
    for secret in secrets:
        span = passage.span(secret.start, secret.end)
        is_old = subject.text[secret.start : secret.end] in subject.before
        if is_old or span.line in by_line or not subject.covers(span.line + 1, span.end_line + 1):
            continue
        message = (
            f"This change adds what looks like {secret.kind}. Keep it out of the repository, and"
            " replace it if it has been pushed."
        )
        by_line[span.line] = Finding(
            id=digest(f"{subject.path}\0{span}\0{version}")[:8],
            path=subject.path,
            severity="warning",
            message=message,
            votes=1,
            vendors=1,
            sources=[REVIEWER],
            opinions=[Opinion(reviewer=REVIEWER, severity="warning", message=message)],
            **place_fields(span),
        )
    return list(by_line.values())


def with_history(added: Iterable[Finding], earlier: Iterable[Earlier]) -> Iterator[Finding]:
    """One file's warnings: those of earlier reviews as they now stand, and the new ones."""
    covered = set()
    for known in earlier:
        finding = known.finding
        if not is_leak(finding):
            continue
        if known.stands:
            covered.add(span_of(finding))
        status = "still_open" if known.stands else "fixed"
        yield finding.model_copy(update={"status": status}) if finding.is_open else finding
    yield from (finding for finding in added if span_of(finding) not in covered)
