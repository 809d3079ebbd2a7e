"""Detecting that a reply of Gemini's was cut off. Over ACP, such a reply ends like any other."""

from parley.adapters.agents.gemini_login import account
from parley.adapters.cli_description import metered
from parley.adapters.environment import Env
from parley.adapters.failures import TurnError
from parley.adapters.json_values import objects_at, parse_object
from parley.adapters.transports.recorded import ResponseLog

_KEYED = tuple(map(metered, ("GEMINI_API_KEY", "gemini-api-key", "vertex-ai")))


def response_log(env: Env) -> ResponseLog | None:
    """Return how to have Gemini log its model's responses, or None with a Google login.

    While it logs them, it does not fetch the rules of that account's administrator.
    """
    has_key = account(env).billing in _KEYED
    return ResponseLog("--record-responses", _check_finish_reason) if has_key else None


def _check_finish_reason(recorded: bytes) -> None:
    responses = map(parse_object, reversed(recorded.splitlines()))
    last = next((each for each in responses if each.get("method") == "generateContentStream"), None)
    if last:
        chunks = objects_at(last, "response")
        reasons = [
            c.get("finishReason") for chunk in chunks for c in objects_at(chunk, "candidates")
        ]
        reason = next(filter(None, reversed(reasons)), "the stream broke off")
        if reason != "STOP":
            raise TurnError(f"it stopped early ({reason})", "crashed")
