"""Filling in an attempt from what its agent says, or from how it fails."""

import logging

from parley.adapters.base import AgentError, ProcessReport
from parley.core.errors import first_of
from parley.core.text import well_formed
from parley.engine.results import Attempt

MAX_REPLY_CHARACTERS = 4_000_000
KEPT_OF_A_FLOOD = 10_000

logger = logging.getLogger(__name__)


def append(attempt: Attempt, piece: str) -> None:
    if len(attempt.text) + len(piece) > MAX_REPLY_CHARACTERS:
        attempt.text = (attempt.text or piece)[:KEPT_OF_A_FLOOD]
        raise AgentError(
            "flooded",
            f"{attempt.agent} printed more than the limit of {MAX_REPLY_CHARACTERS:,} characters.",
            "Check that it prints only its answer, and ask for a shorter one.",
        )
    # Python extends a string in place, not by copying it, only if nothing else refers to it.
    text, attempt.text = attempt.text, ""
    text += piece
    attempt.text = text


def note_process(attempt: Attempt, report: ProcessReport) -> None:
    attempt.stderr, attempt.signal = report.stderr, report.signal
    attempt.exit_code = report.exit_code


def fail(attempt: Attempt, error: Exception, timeout: float | None) -> AgentError:
    """Record `error`, and return it as the user is told it."""
    error = first_of(error)
    if isinstance(error, TimeoutError):
        error = AgentError(
            "timed_out",
            f"{attempt.agent} timed out after {timeout or 0:g} s.",
            "Allow more time with --timeout or the timeout setting.",
        )
    elif not isinstance(error, AgentError):
        logger.debug("%s failed", attempt.target, exc_info=error)
        error = AgentError(
            "crashed", f"{attempt.agent} failed: {error}", "Run `parley doctor` to check it."
        )
    attempt.status, attempt.failure = "failed", error.kind
    attempt.error = well_formed(str(error))
    if error.process:
        note_process(attempt, error.process)
    return error
