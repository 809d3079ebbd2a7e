"""Formats a result as a Markdown report, whole or in sections."""

import re
from collections.abc import Callable, Iterator, Sequence
from textwrap import indent

from parley.core.markdown import escape_markdown, safe_markdown
from parley.core.secrets import without_secrets
from parley.core.text import fenced, headline
from parley.engine.compare import patch_text
from parley.engine.fix import fix_text
from parley.engine.proof import proof_text
from parley.engine.reporting.phrases import (
    attempt_label,
    author,
    cost,
    location,
    summary,
    support,
    total_cost,
    with_move_labels,
)
from parley.engine.results import (
    Answered,
    AskResult,
    Attempt,
    CompareResult,
    DebateResult,
    DialogueResult,
    Finding,
    FixResult,
    FuseResult,
    Patch,
    ProveResult,
    ReviewResult,
    RunResult,
)
from parley.engine.review.output.masking import masked_finding

Clean = Callable[[str], str]

MAX_WARNINGS = 5

_WARNING = re.compile(r"(?i)\b(warn|warning|error)\b")


def report(result: RunResult) -> str:
    """Format the whole result. Nothing that a model wrote can load or run anything."""
    sections = [f"# {result.kind.capitalize()}: {escape_markdown(result.title)}", *caveats(result)]
    if isinstance(result, CompareResult):
        return "\n\n".join([*sections, *comparison(result, safe_markdown)]) + "\n"
    sections += outcome(result, safe_markdown)
    if isinstance(result, FixResult):
        sections += [*(s for p in result.patches for s in patch_of(result, p)), total_cost(result)]
    if isinstance(result, DialogueResult):
        from parley.engine.dialogue.moves import (
            without_reasoning,
        )  # its patterns are slow to compile

        turns = map(without_reasoning, result.turns)
        format_turn = with_move_labels if isinstance(result, DebateResult) else str
        sections += [
            "## Transcript",
            *(
                f"### {escape_markdown(t.speaker)}\n\n{safe_markdown(format_turn(t.text))}"
                for t in turns
            ),
        ]
    elif not (isinstance(result, AskResult) and result.answer):
        sections += _reply_sections(result)
    return "\n\n".join(sections) + "\n"


def outcome(result: RunResult, clean: Clean) -> Iterator[str]:
    """Yield the sections with a run's findings or answer, without the agents' replies."""
    if isinstance(result, ReviewResult):
        yield from _review_sections(result)
    elif isinstance(result, FixResult):
        yield from _fix_sections(result)
    elif isinstance(result, ProveResult):
        yield from whole_finding(result.finding, "##")
    elif isinstance(result, Answered) and result.answer:
        yield {"debate": "## Plan", "converse": "## Last reply"}.get(result.kind, "## Answer")
        yield from answer(result, "##", clean)


def comparison(result: CompareResult, clean: Clean) -> Iterator[str]:
    """Each target's reply and patch, in the order of the targets."""
    by_target = {target: n for n, target in enumerate(result.panel)}
    attempts = [attempt for attempt in result.attempts if attempt.role != "judge"]
    latest = {attempt.target: attempt for attempt in attempts}
    for attempt in sorted(attempts, key=lambda attempt: by_target[attempt.target]):
        yield f"## {_attempt_heading(attempt)}"
        if attempt.text.strip() and attempt.failure != "flooded":
            yield clean(attempt.text.strip())
        if attempt.error:
            yield f"*{escape_markdown(attempt.error)}*"
        elif warnings := [*filter(_WARNING.search, attempt.stderr.splitlines())]:
            yield "It logged:"
            yield fenced("\n".join(headline(line, 300) for line in warnings[-MAX_WARNINGS:]))
        if attempt is latest[attempt.target] and (patch := result.patch(attempt.target)):
            yield from patch_text.patch_details(result, patch)
    if result.patches:
        yield "## Side by side"
        yield patch_text.side_by_side(result)
    if chosen := result.recommendation:
        best = escape_markdown(chosen.target or "none")
        yield f"## {escape_markdown(chosen.judge)} recommends {best}"
        yield clean(chosen.reason)


def patch_of(result: FixResult, patch: Patch) -> Iterator[str]:
    yield f"## The patch of {escape_markdown(patch.target)}"
    yield from patch_text.patch_details(result, patch)


def caveats(result: RunResult) -> list[str]:
    """The summary, the notes and the failures, which a reader must see first."""
    failures = dict.fromkeys(f"{attempt_label(a)}: {a.error}" for a in result.failures)
    points = [f"- {escape_markdown(point)}" for point in (*result.notes, *failures)]
    return [f"*{escape_markdown(summary(result))}*", *(["\n".join(points)] if points else [])]


def answer(result: Answered, heading: str, clean: Clean) -> Iterator[str]:
    """Yield the answer, then a debate's open points or a fuse's lists."""
    yield clean(result.answer)
    if isinstance(result, DebateResult) and result.open:
        yield f"{heading} Still open"
        yield clean(_bullet_list(result.open))
    if isinstance(result, FuseResult):
        for title, points in (
            ("Where the panel agreed", result.consensus),
            ("Where it disagreed", result.disagreements),
            ("What it missed", result.blind_spots),
        ):
            if points:
                yield f"{heading} {title}"
                yield clean(_bullet_list(points))


def finding_details(finding: Finding) -> Iterator[str]:
    """Yield a finding's message, the other reviewers' opinions, and its evidence."""
    yield safe_markdown(finding.message)
    others = [opinion for opinion in finding.opinions if opinion.message != finding.message]
    if others:
        yield safe_markdown(
            _bullet_list([f"**{escape_markdown(author(o))}:** {o.message}" for o in others])
        )
    yield from finding_evidence(finding)


def finding_evidence(finding: Finding) -> Iterator[str]:
    """Yield a finding's refutation, proof and suggested fix, where it has them."""
    if finding.refuted:
        yield safe_markdown(
            f"**Refuted by {escape_markdown(finding.verifier or '')}:** {finding.refuted}"
        )
    if finding.proof:
        yield escape_markdown(proof_text.sentence(finding.proof))
    if finding.replacement is not None:
        removed = indent(finding.quote or "", "- ", lambda _: True)
        added = indent(finding.replacement, "+ ", lambda _: True)
        yield fenced(f"{removed}\n{added}", "diff")


def whole_finding(finding: Finding, heading: str) -> Iterator[str]:
    """A finding under a heading of its own, with the test and output of its proof."""
    finding = masked_finding(finding)
    yield f"{heading} {escape_markdown(location(finding))}"
    label = finding.status.replace("_", " ")
    yield f"*{finding.severity}, {label}, {escape_markdown(support(finding))}*"
    if finding.quote and finding.replacement is None:
        yield fenced(finding.quote)
    yield from finding_details(finding)
    if finding.proof:
        yield from proof_text.markdown(finding.proof)


def _fix_sections(result: FixResult) -> Iterator[str]:
    for outcome, title in fix_text.TITLES.items():
        points = [
            escape_markdown(f"{location(each.finding)}: {each.finding.message}")
            + (f"\n\n*{escape_markdown(each.reason)}*" if each.reason else "")
            for each in result.with_outcome(outcome)
        ]
        if points:
            yield f"## {title}"
            yield _bullet_list(points)


def _review_sections(result: ReviewResult) -> Iterator[str]:
    for title, findings in (("Findings", result.findings), ("Fixed", result.fixed)):
        if findings:
            yield f"## {title}"
        for finding in findings:
            yield from whole_finding(finding, "###")
    if result.closing_words:
        yield "## What the reviewers said"
        said = (f"{each.reviewer}: {each.text}" for each in result.closing_words)
        yield _bullet_list([escape_markdown(without_secrets(words)) for words in said])
    if result.reviewed:
        yield "## Reviewed"
        yield _bullet_list(
            [
                escape_markdown(
                    f"{file.path}, lines {', '.join(f'{a}-{b}' for a, b in file.lines)},"
                    f" by {', '.join(file.by)}"
                )
                for file in result.reviewed
            ]
        )
    if result.skipped:
        yield "## Skipped"
        yield _bullet_list(
            [escape_markdown(f"{file.path}: {file.reason}") for file in result.skipped]
        )


def _reply_sections(result: RunResult) -> Iterator[str]:
    attempts = [
        each for each in result.attempts if each.text and not _is_shown_elsewhere(result, each)
    ]
    if attempts:
        yield "## Replies"
    for attempt in attempts:
        yield f"### {_attempt_heading(attempt)}"
        yield safe_markdown(attempt.text)


def _is_shown_elsewhere(result: RunResult, attempt: Attempt) -> bool:
    """Whether a reply was parsed into a verdict or findings, which are shown instead."""
    if attempt.role == "fixer" or not isinstance(result, ReviewResult | FixResult):
        return attempt.status == "complete" and attempt.role in ("judge", "prover")
    is_cut_short_json = attempt.failure != "unreadable" and '{"' in attempt.text
    return attempt.status == "complete" or is_cut_short_json


def _attempt_heading(attempt: Attempt) -> str:
    state = "" if attempt.status == "complete" else f"{attempt.status}, "
    return f"{escape_markdown(attempt_label(attempt))} ({state}{cost(attempt)})"


def _bullet_list(points: Sequence[str]) -> str:
    return "\n".join(f"- {indent(point, '  ').lstrip()}" for point in points)
