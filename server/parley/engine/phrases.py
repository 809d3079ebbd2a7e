"""Results, attempts and findings in a few plain words, for a status bar or a list."""

import re

from parley.core.text import count
from parley.engine.compare import wording
from parley.engine.results import (
    Attempt,
    CompareResult,
    DebateResult,
    DialogueResult,
    Finding,
    FuseResult,
    ReviewResult,
    RunResult,
)

_MOVES = {"propose_plan": "Plan", "critique": "Critique", "agree": "Agree"}
_MOVE_TAG = re.compile(rf"<(/?)({'|'.join(_MOVES)})>\n?")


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
