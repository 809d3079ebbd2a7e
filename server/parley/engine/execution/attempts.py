"""Records an agent's text, its process's exit and its failure in an `Attempt`."""

import logging
import os

from parley.adapters import failures
from parley.adapters.base import AgentError, ProcessReport
from parley.core.errors import unwrap_group
from parley.core.text import well_formed
from parley.engine.results import Attempt

MAX_REPLY_CHARACTERS = 4_000_000
KEPT_WHEN_TOO_LONG = 10_000
LAST_CHARACTERS = 400

_ALLOW_MORE_TIME = "Allow more time with --timeout or the timeout setting."

logger = logging.getLogger(__name__)


def append(attempt: Attempt, piece: str) -> None:
    """Add a piece of the reply. A reply that grows past the limit fails."""
    if len(attempt.text) + len(piece) > MAX_REPLY_CHARACTERS:
        attempt.text = (attempt.text or piece)[:KEPT_WHEN_TOO_LONG]
        raise AgentError(
            "flooded",
            f"{attempt.agent} printed more than the limit of {MAX_REPLY_CHARACTERS:,} characters.",
            "Check that it prints only its answer, and ask for a shorter one.",
        )
    # Python extends a string in place, not by copying it, only if nothing else refers to it.
    text = attempt.text
    attempt.text = ""
    text += piece
    attempt.text = text


def record_process(attempt: Attempt, report: ProcessReport) -> None:
    attempt.stderr = report.stderr
    attempt.signal = report.signal
    attempt.exit_code = report.exit_code


def fail(attempt: Attempt, error: Exception) -> None:
    """Mark the attempt as failed, with a message for the user."""
    error = unwrap_group(error)
    if isinstance(error, TimeoutError):
        error = timed_out(attempt, str(error))
    elif not isinstance(error, AgentError):
        logger.debug("%s failed", attempt.target, exc_info=error)
        error = AgentError(
            "crashed", f"{attempt.agent} failed: {error}", "Run `parley doctor` to check it."
        )
    elif error.kind == "unreadable" and (denial := failures.last_denial(attempt.stderr)):
        error = AgentError(
            error.kind, f"{error.cause} It logged: {_safe_sentence(denial)}", error.remedy
        )
    attempt.status = "failed"
    attempt.failure = error.kind
    attempt.error = well_formed(str(error))
    if error.process:
        record_process(attempt, error.process)


def timed_out(attempt: Attempt, when: str, remedy: str = _ALLOW_MORE_TIME) -> AgentError:
    """Build the error for an agent that took too long, quoting its last output."""
    cause = f"{attempt.agent} timed out {when}".rstrip() + "."
    said = attempt.text[-LAST_CHARACTERS:].strip()
    logged = failures.output_tail(attempt.stderr)
    if words := logged or said:
        cause += f" Its last words: {_safe_sentence(words)}"
    # A sign-in prompt is short. A long reply that speaks of signing in is about the user's code.
    if failures.asks_to_sign_in(f"{logged}\n{said if len(attempt.text) < LAST_CHARACTERS else ''}"):
        remedy = "It seems to be waiting for a login. Start it in a terminal, and sign in."
    return AgentError("timed_out", cause, remedy)


def _safe_sentence(words: str) -> str:
    return failures.safe_line(words, os.environ).rstrip(".") + "."
