"""Formats a review for CI services: as a SARIF 2.1.0 log, or as GitHub's annotations."""

from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from parley.core.secrets import without_secrets
from parley.core.text import printable, unlinked
from parley.engine.reporting import phrases
from parley.engine.results import Finding, ReviewResult
from parley.engine.review.findings.store import digest
from parley.engine.review.output.masking import masked_finding

_Json = dict[str, object]

_RULE = {
    "id": "review",
    "name": "ReviewFinding",
    "shortDescription": {"text": "Raised in a code review"},
    "fullDescription": {"text": "A defect that one or more of Parley's reviewers reported."},
    "help": {
        "text": "The message says what goes wrong, and who raised it. Reviewers can be mistaken:"
        " a finding with a proof or with several votes is the likeliest to be right."
    },
}
_WHOLE_FILE = {"startLine": 1, "endLine": 1, "startColumn": 1, "endColumn": 1}
_ROOT = "%SRCROOT%"
_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_IN_MESSAGE = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_IN_PROPERTY = _IN_MESSAGE | {":": "%3A", ",": "%2C"}


def sarif(result: ReviewResult) -> _Json:
    """Return a review as a SARIF log.

    A refuted finding is only a notification, since GitHub opens an alert even for a suppressed
    result.
    """
    findings = list(map(_without_secrets, result.findings))
    refuted = [
        ("note", f"{phrases.location(each)}: {each.message} Refuted: {each.refuted}")
        for each in findings
        if each.refuted
    ]
    notifications = [
        {"level": level, "message": _message(text)} for level, text in _remarks(result) + refuted
    ]
    unrefuted = [finding for finding in findings if not finding.refuted]
    hashes = _line_hashes(unrefuted)
    run = {
        "tool": {
            "driver": {
                "name": "Parley",
                "version": version("parley-lsp"),
                "rules": [_RULE],
            }
        },
        "originalUriBaseIds": {_ROOT: {"uri": Path(result.folder).as_uri().rstrip("/") + "/"}},
        "columnKind": "unicodeCodePoints",
        "invocations": [
            {
                "executionSuccessful": result.status == "complete",
                "toolExecutionNotifications": notifications,
            }
        ],
        "results": [_sarif_result(each, hashes[each.path, each.id], result) for each in unrefuted],
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def annotations(result: ReviewResult) -> Iterator[str]:
    """Yield a GitHub workflow command for each finding, and one for the summary."""
    for finding in map(masked_finding, result.findings):
        is_one_line = finding.start_line == finding.end_line  # or GitHub refuses the columns
        yield _github_annotation(
            "notice" if finding.severity == "info" or finding.refuted else finding.severity,
            finding.message + (f"\nRefuted: {finding.refuted}" if finding.refuted else ""),
            title=f"Parley, {phrases.support(finding)}",
            file=finding.path,
            line=finding.start_line,
            endLine=finding.end_line,
            col=finding.start_column if is_one_line else None,
            endColumn=finding.end_column if is_one_line else None,
        )
    # One annotation for them all, since GitHub shows only ten of a kind.
    remarks = [text for _, text in _remarks(result)]
    level = "notice" if result.status == "complete" and not result.fell_back else "warning"
    yield _github_annotation(level, "\n".join([phrases.summary(result), *remarks]), title="Parley")


def _without_secrets(finding: Finding) -> Finding:
    """Mask a finding's secrets. A fix that holds one is dropped, since a tool may apply it."""
    masked = masked_finding(finding)
    is_exact = masked.replacement == finding.replacement
    return masked if is_exact else masked.model_copy(update={"replacement": None})


def _remarks(result: ReviewResult) -> list[tuple[str, str]]:
    """Return the failures, notes and skipped files of a review, each with its SARIF level."""
    failures = dict.fromkeys(f"{phrases.attempt_label(a)}: {a.error}" for a in result.failures)
    return [
        *(("error", failure) for failure in failures),
        *(("warning", note) for note in result.notes),
        *(("note", without_secrets(f"{w.reviewer}: {w.text}")) for w in result.closing_words),
        *(
            ("error" if file.failed else "note", f"Skipped {file.path}: {file.reason}.")
            for file in result.skipped
        ),
    ]


def _line_hashes(findings: Sequence[Finding]) -> dict[tuple[str | None, str], str]:
    """Return the hash by which GitHub identifies each alert. Moved code or new words keep it."""
    hashes = {}
    seen = Counter[str]()
    for finding in sorted(findings, key=lambda each: (each.start_line or 0, each.id)):
        code = (finding.quote or finding.message).strip().partition("\n")[0]
        name = digest(f"{finding.path}\0{''.join(code.split())}")[:16]
        seen[name] += 1
        hashes[finding.path, finding.id] = f"{name}:{seen[name]}"
    return hashes


def _sarif_result(finding: Finding, line_hash: str, review: ReviewResult) -> _Json:
    entry: _Json = {
        "ruleId": _RULE["id"],
        "level": "note" if finding.severity == "info" else finding.severity,
        "message": _message(f"{finding.message} ({phrases.support(finding)})"),
        "partialFingerprints": {"primaryLocationLineHash": line_hash, "parley/v1": finding.id},
        "properties": finding.model_dump(include={"votes", "vendors", "sources", "preexisting"}),
    }
    # GitHub refuses a whole log for one result with no location, and wants a region on each.
    path = finding.path or next((file.path for file in review.reviewed), ".")
    artifact = {"uri": quote(path), "uriBaseId": _ROOT}
    place: _Json = {"artifactLocation": artifact}
    entry["locations"] = [{"physicalLocation": place}]
    if finding.start_line is None:
        entry["message"] = _message(f"Unplaced: {finding.message} ({phrases.support(finding)})")
        place["region"] = _WHOLE_FILE
        return entry
    region = _without_none(
        startLine=finding.start_line,
        endLine=finding.end_line,
        startColumn=finding.start_column,
        endColumn=finding.end_column,
    )
    place["region"] = region | ({"snippet": {"text": finding.quote}} if finding.quote else {})
    if finding.replacement is not None:
        change = {"deletedRegion": region, "insertedContent": {"text": finding.replacement}}
        entry["fixes"] = [
            {"artifactChanges": [{"artifactLocation": artifact, "replacements": [change]}]}
        ]
    return entry


def _message(text: str) -> _Json:
    """Make a SARIF message. Links are broken up, since SARIF renders "[text](target)"."""
    return {"text": unlinked(text)}


def _without_none(**fields: object) -> _Json:
    return {name: value for name, value in fields.items() if value is not None}


def _github_annotation(level: str, message: str, **properties: object) -> str:
    pairs = (f"{k}={_escaped(v, _IN_PROPERTY)}" for k, v in _without_none(**properties).items())
    return f"::{level} {','.join(pairs)}::{_escaped(message, _IN_MESSAGE)}"


def _escaped(value: object, escapes: dict[str, str]) -> str:
    return printable(str(value)).translate(str.maketrans(escapes))
