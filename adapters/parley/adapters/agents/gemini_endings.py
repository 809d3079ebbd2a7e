"""Why Gemini's model stopped. Over ACP, a reply that was cut off ends like any other."""

from parley.adapters.agents.gemini_login import account
from parley.adapters.description import metered
from parley.adapters.environment import Env
from parley.adapters.failures import TurnError
from parley.adapters.transports.channel import items, parse
from parley.adapters.transports.recorded import Record

_KEYED = tuple(map(metered, ("GEMINI_API_KEY", "gemini-api-key", "vertex-ai")))


def record(env: Env) -> Record | None:
    """None with a Google login: while it records, it does not fetch its administrator's rules."""
    has_key = account(env).billing in _KEYED
    return Record("--record-responses", _check) if has_key else None


def _check(recorded: bytes) -> None:
    responses = map(parse, reversed(recorded.splitlines()))
    last = next((each for each in responses if each.get("method") == "generateContentStream"), None)
    if last:
        chunks = items(last, "response")
        reasons = [c.get("finishReason") for chunk in chunks for c in items(chunk, "candidates")]
        reason = next(filter(None, reversed(reasons)), "the stream broke off")
        if reason != "STOP":
            raise TurnError(f"it stopped early ({reason})", "crashed")
