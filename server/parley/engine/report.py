"""A result in words: one line for a status bar, or a Markdown report."""

import re
from collections.abc import Callable, Iterator, Sequence
from textwrap import indent

from parley.core.text import count, fenced, headline
from parley.engine.compare import wording
from parley.engine.markdown import inert, literal
from parley.engine.results import (
    Answered,
    AskResult,
    Attempt,
    CompareResult,
    DebateResult,
    DialogueResult,
    Finding,
    FuseResult,
    ReviewResult,
    RunResult,
)

Clean = Callable[[str], str]

MOST_WARNINGS = 5

_MOVES = {"propose_plan": "Plan", "critique": "Critique", "agree": "Agree"}
_MOVE_TAG = re.compile(rf"<(/?)({'|'.join(_MOVES)})>\n?")
_WARNING = re.compile(r"(?i)\b(warn|warning|error)\b")


def summary(result: RunResult) -> str:
    """How it went. A review that fell short never reads like a clean one."""
    kind = result.kind.capitalize()
    if result.status == "running":
        return f"{kind} running: {progress(result)}."
    failed = ", ".join(dict.fromkeys(attempt.target for attempt in result.failures))
    shortfall = {
        "complete": "",
        "partial": f"{kind} incomplete" + (f": {failed} failed." if failed else "."),
    }.get(result.status, f"{kind} {result.status}.")
    if isinstance(result, ReviewResult):
        return f"{shortfall} {_review_outcome(result)}".strip()
    if isinstance(result, FuseResult) and result.judge:
        rounds = f", in {result.rounds} rounds" if result.rounds > 1 else ""
        return (
            f"{shortfall} Fused from {', '.join(result.heard)} by {result.judge}{rounds}.".strip()
        )
    if isinstance(result, DialogueResult):
        return f"{shortfall} {_dialogue_outcome(result)}".strip()
    if isinstance(result, CompareResult) and result.write:
        return f"{shortfall} {wording.standing(result)}".strip()
    return shortfall or f"Answered by {', '.join(result.panel)}."


def progress(result: RunResult) -> str:
    working = [a for a in result.attempts if a.status == "running" and a.role != "panelist"]
    if working:
        return seat_name(working[0])
    done = sum(a.status != "running" for a in result.attempts if a.role == "panelist")
    return f"{done}/{result.expected}"


def _dialogue_outcome(result: DialogueResult) -> str:
    pair = " and ".join(result.panel)
    turns = count(sum(turn.side != "human" for turn in result.turns), "turn")
    if not isinstance(result, DebateResult):
        return f"{pair} talked for {turns}."
    if result.agreed:
        return f"{pair} agreed on version {result.version} of the plan, after {turns}."
    return f"No agreement between {pair} after {turns}."


def _review_outcome(result: ReviewResult) -> str:
    if not (result.reviewed or result.findings):
        return (
            "There was nothing to review."
            if result.status == "complete"
            else "Nothing was reviewed."
        )
    unplaced = sum(finding.start_line is None for finding in result.findings)
    return "".join(
        [
            count(len(result.findings), "finding") if result.findings else "No findings",
            f" ({unplaced} unplaced)" if unplaced else "",
            _extent(result),
            f"; {len(result.fixed)} fixed" if result.fixed else "",
            f"; {len(result.dismissed)} dismissed" if result.dismissed else "",
            f"; {count(len(result.skipped), 'file')} skipped" if result.skipped else "",
            ".",
        ]
    )


def _extent(result: ReviewResult) -> str:
    """Where the findings are, and what was read for them."""
    readers = ", ".join(sorted({reader for file in result.reviewed for reader in file.by}))
    if not readers:
        return ""
    read = count(len(result.reviewed), "file")
    faulted = {finding.path for finding in result.findings if finding.path}
    if not result.findings or faulted == {file.path for file in result.reviewed}:
        return f" in {read}, reviewed by {readers}"
    where = f" in {count(len(faulted), 'file')}" if faulted else ""
    return f"{where}; {read} reviewed by {readers}"


def location(finding: Finding) -> str:
    if finding.start_line is None:
        return f"{finding.path} (unplaced)" if finding.path else "(unplaced)"
    end = f"-{finding.end_line}" if finding.end_line != finding.start_line else ""
    return f"{finding.path}:{finding.start_line}{end}"


def support(finding: Finding) -> str:
    verdict = "refuted" if finding.refuted else "upheld"
    verified = f"; {verdict} by {finding.verifier}" if finding.verifier else ""
    return f"{count(finding.votes, 'vote')}: {', '.join(finding.sources)}{verified}"


def seat_name(attempt: Attempt) -> str:
    return attempt.target if attempt.role == "panelist" else f"{attempt.target} ({attempt.role})"


def labelled(turn: str) -> str:
    """A debater's text, with the tags that mark its moves as labels."""
    return _MOVE_TAG.sub(lambda tag: "\n" if tag[1] else f"{_MOVES[tag[2]]}:\n", turn)


def cost(attempt: Attempt) -> str:
    parts = [f"{attempt.seconds:.1f} s"]
    if usage := attempt.usage:
        parts.append(f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out")
        parts += [f"${usage.cost_usd:.3f}"] if usage.cost_usd else []
    return ", ".join(parts)


def plain_findings(result: ReviewResult) -> str:
    lines = [f"{location(finding)}: {finding.message}" for finding in result.findings]
    return "\n".join([*lines, summary(result)])


def report(result: RunResult) -> str:
    """The whole result. Nothing that a model wrote can load or run anything where it is shown."""
    sections = [f"# {result.kind.capitalize()}: {literal(result.title)}", *caveats(result)]
    if isinstance(result, CompareResult):
        return "\n\n".join([*sections, *comparison(result, inert)]) + "\n"
    sections += outcome(result, inert)
    if isinstance(result, DialogueResult):
        said = labelled if isinstance(result, DebateResult) else str
        sections += [
            "## Transcript",
            *(f"### {literal(t.speaker)}\n\n{inert(said(t.text))}" for t in result.turns),
        ]
    elif not (isinstance(result, AskResult) and result.answer):
        sections += _replies(result)
    return "\n\n".join(sections) + "\n"


def outcome(result: RunResult, clean: Clean) -> Iterator[str]:
    """What the run came to, without the replies that led there."""
    if isinstance(result, ReviewResult):
        yield from _review(result)
    elif isinstance(result, Answered) and result.answer:
        yield {"debate": "## Plan", "converse": "## Last reply"}.get(result.kind, "## Answer")
        yield from answer(result, "##", clean)


def comparison(result: CompareResult, clean: Clean) -> Iterator[str]:
    """Each target's reply and patch, in the order of the targets."""
    for attempt in result.attempts:
        yield f"## {_heading(attempt)}"
        if attempt.text.strip() and attempt.failure != "flooded":
            yield clean(attempt.text.strip())
        if attempt.error:
            yield f"*{literal(attempt.error)}*"
        elif warnings := [*filter(_WARNING.search, attempt.stderr.splitlines())]:
            yield "It logged:"
            yield fenced("\n".join(headline(line, 300) for line in warnings[-MOST_WARNINGS:]))
        if patch := result.patch(attempt.target):
            yield from wording.patch_details(result, patch)
    if result.patches:
        yield "## Side by side"
        yield wording.side_by_side(result)


def caveats(result: RunResult) -> list[str]:
    """The summary, and all that a reader must know before trusting what follows."""
    failures = dict.fromkeys(f"{a.target}: {a.error}" for a in result.failures)
    points = [f"- {literal(point)}" for point in (*result.notes, *failures)]
    return [f"*{literal(summary(result))}*", *(["\n".join(points)] if points else [])]


def answer(result: Answered, heading: str, clean: Clean) -> Iterator[str]:
    yield clean(result.answer)
    if isinstance(result, DebateResult) and result.open:
        yield f"{heading} Still open"
        yield clean(_bullets(result.open))
    if isinstance(result, FuseResult):
        for title, points in (
            ("Where the panel agreed", result.consensus),
            ("Where it disagreed", result.disagreements),
            ("What it missed", result.blind_spots),
        ):
            if points:
                yield f"{heading} {title}"
                yield clean(_bullets(points))


def finding_details(finding: Finding) -> Iterator[str]:
    """Who raised a finding and why, and the fix if there is one."""
    yield inert(finding.message)
    others = [opinion for opinion in finding.opinions if opinion.message != finding.message]
    if others:
        yield inert(_bullets([f"**{literal(o.reviewer)}:** {o.message}" for o in others]))
    if finding.refuted:
        yield inert(f"**Refuted by {literal(finding.verifier or '')}:** {finding.refuted}")
    if finding.replacement is not None:
        removed = indent(finding.quote or "", "- ", lambda _: True)
        added = indent(finding.replacement, "+ ", lambda _: True)
        yield fenced(f"{removed}\n{added}", "diff")


def _review(result: ReviewResult) -> Iterator[str]:
    for title, findings in (("Findings", result.findings), ("Fixed", result.fixed)):
        if findings:
            yield f"## {title}"
        for finding in findings:
            yield f"### {literal(location(finding))}"
            label = finding.status.replace("_", " ")
            yield f"*{finding.severity}, {label}, {literal(support(finding))}*"
            if finding.quote and finding.replacement is None:
                yield fenced(finding.quote)
            yield from finding_details(finding)
    if result.reviewed:
        yield "## Reviewed"
        yield _bullets(
            [
                literal(
                    f"{file.path}, lines {', '.join(f'{a}-{b}' for a, b in file.lines)},"
                    f" by {', '.join(file.by)}"
                )
                for file in result.reviewed
            ]
        )
    if result.skipped:
        yield "## Skipped"
        yield _bullets([literal(f"{file.path}: {file.reason}") for file in result.skipped])


def _replies(result: RunResult) -> Iterator[str]:
    # What was read as a verdict or as findings stands above already.
    digested = ("verifier", "panelist") if isinstance(result, ReviewResult) else ("judge",)
    attempts = [
        attempt
        for attempt in result.attempts
        if attempt.text and not (attempt.status == "complete" and attempt.role in digested)
    ]
    if attempts:
        yield "## Replies"
    for attempt in attempts:
        yield f"### {_heading(attempt)}"
        yield inert(attempt.text)


def _heading(attempt: Attempt) -> str:
    state = "" if attempt.status == "complete" else f"{attempt.status}, "
    return f"{literal(seat_name(attempt))} ({state}{cost(attempt)})"


def _bullets(points: Sequence[str]) -> str:
    return "\n".join(f"- {indent(point, '  ').lstrip()}" for point in points)
