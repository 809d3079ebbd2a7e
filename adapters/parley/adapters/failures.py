"""Telling from an agent's own words what went wrong, without repeating a secret."""

import re
import time

from parley.adapters.base import Failure
from parley.adapters.environment import Env
from parley.core.secrets import is_secret_variable, mask, secret_values
from parley.core.text import printable, well_formed
from parley.core.times import UNITS

# A status code counts only as a word of its own: not as a line number, a port or part of an id.
_STATUS = r"(?<![\w.:/-]){}(?![\w/-]|[.:]\d)(?<!line \d\d\d)"
_SIGNS: dict[Failure, str] = {
    "not_logged_in": _STATUS.format(401)
    + r"|not logged in|unauthori[sz]ed|unauthenticated|authentication (required|failed)"
    r"|invalid api key|api key (is )?(not valid|missing)|missing environment variable"
    r"|(log|sign) ?in again|no authentication information|/login to sign in",
    "rate_limited": _STATUS.format(429)
    + r"|rate.?limit|usage limit|hit your .{0,20}limit|quota\b|resource.exhausted"
    r"|too many requests|credit balance",
    "prompt_too_large": r"prompt is too long|context (window|length|size)|exceeds the maximum"
    r"|request.too.large",
    "unknown_model": _STATUS.format(404)
    + r"|model.{0,80}(not.found|not exist|not supported)|(unknown|invalid) model"
    r"|requested entity was not found",
}
_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_API_MESSAGE = re.compile(r'"message": ?"((?:[^"\\]|\\.)+)"')


class TurnError(Exception):
    """A failure in the agent's own words. Its `Agent` names it, masks it and adds the remedy."""

    def __init__(
        self,
        words: str,
        kind: Failure | None = None,
        *,
        resets_at: float | None = None,
        abandoned: bool = False,
    ) -> None:
        super().__init__(words)
        message = _API_MESSAGE.search(words)  # agents pass on an API's JSON as it came
        self.words = message[1] if message else words
        self.abandoned = abandoned  # Parley gave up on the program, which has not given up itself
        self.kind = kind or classify(words)
        self.resets_at = (resets_at or _reset_time(words)) if self.kind == "rate_limited" else None


def classify(words: str) -> Failure:
    found = (kind for kind, sign in _SIGNS.items() if re.search(sign, words, re.IGNORECASE))
    return next(found, "crashed")


def is_lasting(words: str) -> bool:
    """Whether retrying would only keep the user waiting."""
    return classify(words) in ("not_logged_in", "rate_limited")


def _reset_time(words: str) -> float | None:
    """When a wait such as "reset after 2h3m" or "try again in 20 seconds" will be over."""
    wait = re.search(
        r"(?:resets?|retry|try again) (?:after|in) ((?:[\d.]+ ?[a-z]+ ?)+)", words, re.IGNORECASE
    )
    parts = re.findall(r"(?<![\d.])(\d{1,6}(?:\.\d+)?) ?(ms|[dhms])", wait[1]) if wait else []
    return time.time() + sum(float(n) * UNITS[unit] for n, unit in parts) if parts else None


def unstyled(text: str) -> str:
    return _ESCAPE.sub("", text)


def masked(text: str, env: Env) -> str:
    """`text` without the secrets that `env` holds, or anything shaped like one."""
    return mask(text, secret_values(env), "***").text


def shown(variables: Env) -> dict[str, str]:
    """Variables as a dry run may print them."""
    return {k: "***" if is_secret_variable(k) else masked(v, {}) for k, v in variables.items()}


def quote(words: str, env: Env, keep: int = 400) -> str:
    """What an agent said, as one short line that is safe to show and to store."""
    line = printable(" ".join(masked(unstyled(well_formed(words)), env).split()))
    return line if len(line) <= keep else f"{line[: keep // 3]}…{line[-2 * keep // 3 :]}"
