"""Describes results, attempts and findings in a few words, for a status bar or a list."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import reduce

from parley.adapters.base import Usage
from parley.core.text import count
from parley.engine.compare import patch_text
from parley.engine.fix import fix_text
from parley.engine.proof import proof_text
from parley.engine.results import (
    Attempt,
    CompareResult,
    DebateResult,
    DialogueResult,
    Finding,
    FixResult,
    FuseResult,
    Opinion,
    ProveResult,
    ReviewResult,
    RunResult,
)
from parley.engine.review.findings.states import State

_MOVES = {"propose_plan": "Plan", "critique": "Critique", "respond": "Reply", "agree": "Agree"}
_MOVE_TAG = re.compile(rf"<(/?)({'|'.join(_MOVES)})(?: [^<>\n]{{0,30}})?/?>\n?")
CHANGED = "changed, not re-checked"


def summary(result: RunResult) -> str:
    """Say in a sentence or two how a run went. An incomplete review never reads as clean."""
    kind = "Proof" if isinstance(result, ProveResult) else result.kind.capitalize()
    if result.status == "running":
        return f"{kind} running: {progress(result)}."
    failed = ", ".join(_failures(result))
    shortfall = {
        "complete": "",
        "partial": f"{kind} incomplete" + (f": {failed}." if failed else "."),
    }.get(result.status, f"{kind} {result.status}.")
    if isinstance(result, ReviewResult):
        return f"{shortfall} {_review_outcome(result)}".strip()
    if isinstance(result, FixResult):
        return f"{shortfall} {fix_text.summary(result)}".strip()
    if isinstance(result, ProveResult):
        proof = result.finding.proof
        return f"{shortfall} {proof_text.sentence(proof) if proof else ''}".strip()
    if isinstance(result, FuseResult) and result.judge:
        rounds = f", in {result.rounds} rounds" if result.rounds > 1 else ""
        return (
            f"{shortfall} Fused from {', '.join(result.heard)} by {result.judge}{rounds}.".strip()
        )
    if isinstance(result, DialogueResult):
        return f"{shortfall} {_dialogue_outcome(result)}".strip()
    if isinstance(result, CompareResult) and result.write:
        return f"{shortfall} {patch_text.summary(result)}".strip()
    return shortfall or f"Answered by {', '.join(result.panel)}."


def progress(result: RunResult) -> str:
    """Say how far a run has come, such as "2/3"."""
    working = [a for a in result.attempts if a.status == "running" and a.role != "panelist"]
    waits = "".join(
        f", {attempt_label(a)} is {waiting(a.waiting)}" for a in result.attempts if a.waiting
    )
    if isinstance(result, FixResult):
        return fix_text.progress(result) + waits
    if working:
        return attempt_label(working[0]) + waits
    if isinstance(result, ProveResult) or any(a.role == "prover" for a in result.attempts[-1:]):
        return "running a test" if result.status == "running" else "done"
    done = sum(a.status != "running" for a in result.attempts if a.role == "panelist")
    return f"{done}/{result.expected}{waits}"


def waiting(reason: str) -> str:
    return f"waiting to try again ({reason})"


def _failures(result: RunResult) -> list[str]:
    """Say who failed, and how. A reviewer has "failed" only if it finished no file."""
    failed = dict.fromkeys(attempt.target for attempt in result.failures)
    if not isinstance(result, ReviewResult):
        return [f"{', '.join(failed)} failed"] if failed else []
    finished = Counter(reader for file in result.reviewed for reader in file.by)
    reviewers = _failed_reviewers(result)
    idle = [reviewer for reviewer in reviewers if not finished[reviewer]]
    verifiers = dict.fromkeys(a.target for a in result.failures if a.role == "verifier")
    provers = dict.fromkeys(a.target for a in result.failures if a.role == "prover")
    return [
        *([f"{', '.join(idle)} failed"] if idle else []),
        *(f"{name} finished only a part" for name in reviewers if finished[name]),
        *(f"{name} could not verify a finding" for name in verifiers),
        *(f"{name} could not write a test" for name in provers),
    ]


def _failed_reviewers(result: ReviewResult) -> list[str]:
    return list(dict.fromkeys(a.target for a in result.failures if a.role == "panelist"))


def _dialogue_outcome(result: DialogueResult) -> str:
    pair = " and ".join(result.panel)
    turns = count(sum(turn.side != "human" for turn in result.turns), "turn")
    if not isinstance(result, DebateResult):
        return f"{pair} talked for {turns}."
    if result.agreed:
        return f"{pair} agreed on version {result.version} of the plan, after {turns}."
    return f"No agreement between {pair} after {turns}."


def _review_outcome(result: ReviewResult) -> str:
    if not (result.reviewed or result.findings or result.hidden):
        return (
            "There was nothing to review."
            if result.status == "complete"
            else "Nothing was reviewed."
        )
    unplaced = sum(finding.start_line is None for finding in result.findings)
    proved = sum(finding.is_proved for finding in result.findings)
    return "".join(
        [
            _how_many(result),
            f" ({unplaced} unplaced)" if unplaced else "",
            _extent(result),
            f"; {proved} proved" if proved else "",
            f"; {result.hidden:,} more hidden" if result.findings and result.hidden else "",
            f"; {len(result.fixed)} fixed" if result.fixed else "",
            f"; {len(result.dismissed)} dismissed" if result.dismissed else "",
            f"; {count(len(result.skipped), 'file')} skipped" if result.skipped else "",
            ".",
        ]
    )


def _how_many(result: ReviewResult) -> str:
    if result.findings:
        return count(len(result.findings), "finding")
    if result.hidden:
        return count(result.hidden, "hidden finding")
    return "No open findings" if result.dismissed else "No findings"


def _extent(result: ReviewResult) -> str:
    """Say how many files have findings, and how many were reviewed and by whom."""
    if not result.reviewed:
        return ""
    everyone = {reader for file in result.reviewed for reader in file.by}
    readers = ", ".join(sorted(everyone - set(_failed_reviewers(result))))
    by = f" by {readers}" if readers else " in part"
    read = count(len(result.reviewed), "file")
    with_findings = {finding.path for finding in result.findings if finding.path}
    if not result.findings or with_findings == {file.path for file in result.reviewed}:
        return f" in {read}, reviewed{by}"
    where = f" in {count(len(with_findings), 'file')}" if with_findings else ""
    return f"{where}; {read} reviewed{by}"


def status(finding: Finding) -> str:
    return CHANGED if finding.status == "changed" else finding.status.replace("_", " ")


def listing(counts: Mapping[State, int], work: str) -> str:
    """Say how many findings a line of work has in each state. The first is named even at 0."""
    (first, number), *rest = counts.items()
    others = [f"{n:,} {CHANGED if state == 'changed' else state}" for state, n in rest if n]
    heading = count(number, f"{first} finding") + (f" on {work}" if work else "")
    return f"{'; '.join([heading, *others])}."


def location(finding: Finding) -> str:
    """A finding's place as `path:line`, or a note that it is unplaced."""
    if finding.start_line is None:
        return f"{finding.path} (unplaced)" if finding.path else "(unplaced)"
    end = f"-{finding.end_line}" if finding.end_line != finding.start_line else ""
    return f"{finding.path}:{finding.start_line}{end}"


def support(finding: Finding) -> str:
    """Say who raised a finding, and whether it was proved, upheld or refuted."""
    facts = [f"{count(finding.votes, 'vote')}: {', '.join(finding.sources)}"]
    if finding.vendors < finding.votes:
        facts.append(count(finding.vendors, "vendor"))
    if finding.proof:
        facts.insert(0 if finding.is_proved else len(facts), proof_text.label(finding.proof))
    if finding.verifier:
        facts.append(f"{'refuted' if finding.refuted else 'upheld'} by {finding.verifier}")
    if finding.preexisting:
        facts.append("older than the change")
    return "; ".join(facts)


def author(opinion: Opinion) -> str:
    """An opinion's reviewer, and where it pointed if that was in another file."""
    if not opinion.path:
        return opinion.reviewer
    line = f":{opinion.line}" if opinion.line else ""
    return f"{opinion.reviewer}, at {opinion.path}{line}"


def attempt_label(attempt: Attempt) -> str:
    """An attempt's target, with its role unless it is a panelist."""
    return attempt.target if attempt.role == "panelist" else f"{attempt.target} ({attempt.role})"


def with_move_labels(turn: str) -> str:
    """Replace the tags in a debater's turn with labels, such as "Plan:"."""
    return _MOVE_TAG.sub(lambda tag: "\n" if tag[1] else f"{_MOVES[tag[2]]}:\n", turn)


def cost(attempt: Attempt) -> str:
    """Say what one attempt took in time, tokens and money."""
    parts = [f"{attempt.seconds:.1f} s"]
    if usage := attempt.usage:
        parts.append(f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out")
        if usage.cost_usd:
            parts.append(f"${usage.cost_usd:.3f}")
    return ", ".join(parts)


def total_cost(result: RunResult) -> str:
    """Say what a run took, as far as its agents reported it. Reused replies are not counted."""
    paid = [attempt for attempt in result.attempts if not attempt.reused]
    parts = [f"It took {result.seconds:.1f} s and {count(len(paid), 'agent run')}"]
    if usages := [attempt.usage for attempt in paid if attempt.usage]:
        total = reduce(Usage.plus, usages)
        parts.append(f"with {total.input_tokens:,} tokens in and {total.output_tokens:,} out")
        priced = dict.fromkeys(a.agent for a in paid if a.usage and a.usage.cost_usd is not None)
        whose = (
            "" if priced.keys() == {a.agent for a in paid} else f" for {', '.join(priced)} alone"
        )
        if total.cost_usd:
            parts.append(f"at ${total.cost_usd:.2f}{whose}")
    return f"{', '.join(parts)}."


def plain_findings(result: ReviewResult) -> str:
    """A review as plain text: one line for each finding, and then the summary."""
    lines = [f"{location(finding)}: {finding.message}" for finding in result.findings]
    return "\n".join([*lines, summary(result)])
