"""Describes a fix's progress and result."""

from parley.core.text import count
from parley.engine.results import FixOutcome, FixResult

TITLES: dict[FixOutcome, str] = {
    "fixed": "Fixed",
    "disputed": "Disputed",
    "left": "Left",
    "skipped": "Skipped",
}

_STOP_MESSAGES = {
    "out_of_rounds": "Not clean after {rounds}",
    "no_progress": "Stopped, as round {last} made no progress",
    "came_back": "Stopped, as round {last} brought a finding back",
}


def summary(result: FixResult) -> str:
    """Say why a fix ended, and what became of the findings. "Clean" means that none is in doubt."""
    counts = ", ".join(
        f"{len(found)} {name}" for name in TITLES if (found := result.with_outcome(name))
    )
    if result.ending == "nothing_to_fix":
        return f"Nothing was given to the fixer: {counts}." if counts else "No findings to fix."
    sentences = [": ".join(filter(None, [_describe_ending(result), counts]))]
    has_changes = any(patch.files for patch in result.patches)
    if result.fails_its_check:
        sentences.append("The check fails")
    if has_changes and not result.is_rechecked:
        sentences.append("The last changes were not fully reviewed")
    if result.shortened_tests:
        sentences.append(f"The patch removes lines of tests: {', '.join(result.shortened_tests)}")
    if result.rounds and not has_changes:
        sentences.append("Nothing was changed")
    return " ".join(f"{sentence}." for sentence in sentences if sentence)


def progress(result: FixResult) -> str:
    """Say what a running fix is doing now."""
    roles = {attempt.role for attempt in result.attempts if attempt.status == "running"}
    if not result.rounds:
        return "reviewing" if result.review else "starting"
    if not roles:
        return f"round {result.rounds}, testing"
    return f"round {result.rounds}, {'fixing' if 'fixer' in roles else 'reviewing'}"


def _describe_ending(result: FixResult) -> str:
    rounds = count(result.rounds, "round")
    if result.ending != "clean":
        return _STOP_MESSAGES.get(result.ending or "", "").format(rounds=rounds, last=result.rounds)
    unfixed = result.with_outcome("left") or result.with_outcome("disputed")
    word = "Done" if unfixed or result.status != "complete" else "Clean"
    return f"{word} after {rounds}" if result.rounds else word
