"""Classifying an agent's error messages, and quoting them without secrets."""

import re
import time

from parley.adapters.base import FailureKind
from parley.adapters.environment import Env
from parley.core.secrets import is_secret_variable, mask, secret_values
from parley.core.text import printable, well_formed
from parley.core.times import UNITS

RATE_LIMIT_WAIT_SECONDS = 60  # most rate limits are counted by the minute
THIS_MODEL = "this model"  # stands for the requested model, when a limit names none

# A status code counts only as a word of its own: not as a line number, a port or part of an id.
_STATUS = r"(?<![\w.:/-]){}(?![\w/-]|[.:]\d)(?<!line \d\d\d)"
_FAILURE_PATTERNS: dict[FailureKind, str] = {
    "not_logged_in": _STATUS.format(401)
    + r"|not logged in|unauthori[sz]ed|unauthenticated|authentication (required|failed)"
    r"|invalid api key|api key (is )?(not valid|missing)|missing environment variable"
    r"|(log|sign) ?in again|no authentication information|/login to sign in",
    "out_of_credit": r"credit balance|insufficient.(quota|credit|balance|funds)|out of credits"
    r"|add credits|credits are depleted|quota exceeded\. check your plan|spend(ing)? cap",
    "rate_limited": _STATUS.format(429)
    + r"|rate.?limit|usage limit|hit your .{0,20}limit|quota\b|resource.exhausted"
    r"|too many requests|reached your .{0,20}limit",
    "prompt_too_large": r"prompt is too long|context (window|length|size)|exceeds the maximum"
    r"|request.too.large",
    "unknown_model": _STATUS.format(404)
    + r"|model.{0,80}(not.found|not exist|not supported)|(unknown|invalid) model"
    r"|requested entity was not found",
}
# Matches a quota that is used up, as opposed to a short rate limit.
_QUOTA_SPENT = re.compile(
    r"usage limit|(hit|reached) your (?!rate).{0,20}limit|daily|per.?day|limit: 0\b", re.IGNORECASE
)
# Google asks for a wait of under a minute even where the plan allows no requests at all.
_NO_ALLOWANCE = re.compile(r"limit: 0\b")
_ON_THIS_MODEL = re.compile(r"on this model|(for|on) model|, model: ", re.IGNORECASE)
_NOISE = re.compile(
    r"^[ \t]+at .*"  # a stack frame
    r"|^.*(\[DEBUG\]| codex_otel\.|\[STARTUP\]|Ripgrep is not available).*(\n[ \t}].*)*",
    re.MULTILINE,
)
_SIGN_IN_PROMPT = re.compile(
    r"\b(sign|log)[ -]?in\b|authenticat|authori[sz]|(device|one-time) code"
    r"|enter .{0,20}(key|token)",
    re.IGNORECASE,
)
_DENIAL = re.compile(r"\b(denied|not (allowed|permitted)|blocked|forbidden)\b", re.IGNORECASE)
_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_API_MESSAGE = re.compile(r'"message": ?"((?:[^"\\]|\\.)+)"')


class TurnError(Exception):
    """A failed turn, in the agent's own words. `ErrorAdvice` turns it into an `AgentError`."""

    def __init__(
        self,
        words: str,
        kind: FailureKind | None = None,
        *,
        resets_at: float | None = None,
        abandoned: bool = False,
        model: str | None = None,
        gave_up_at_once: bool = False,
    ) -> None:
        """`gave_up_at_once` says that the agent did not retry."""
        super().__init__(words)
        message = _API_MESSAGE.search(words)  # agents pass on an API's JSON as it came
        self.words = message[1] if message else words
        self.abandoned = abandoned  # Parley gave up on the program, which has not given up itself
        self.kind = kind or classify(words)
        self.resets_at = (resets_at or _reset_time(words)) if self.kind == "rate_limited" else None
        if _NO_ALLOWANCE.search(words):
            self.resets_at = None
        self.model = model or (THIS_MODEL if _ON_THIS_MODEL.search(words) else None)
        self._gave_up_at_once = gave_up_at_once

    @property
    def is_lasting(self) -> bool:
        """Whether the failure will outlast a short wait, so that a retry is pointless."""
        if self.resets_at:
            return self.resets_at > time.time() + RATE_LIMIT_WAIT_SECONDS
        if self.kind == "rate_limited":
            return bool(_QUOTA_SPENT.search(self.words))
        return self.kind == "out_of_credit"

    @property
    def is_temporary(self) -> bool:
        """Whether it is a rate limit that is worth waiting out, though the agent has given up."""
        is_worth_it = self._gave_up_at_once or (self.resets_at is not None and not self.abandoned)
        return self.kind == "rate_limited" and is_worth_it and not self.is_lasting


def classify(words: str) -> FailureKind:
    """Tell the kind of failure from an error message."""
    found = (
        kind for kind, sign in _FAILURE_PATTERNS.items() if re.search(sign, words, re.IGNORECASE)
    )
    return next(found, "crashed")


def rate_limit_error(words: str) -> TurnError:
    """Return the error for an API's 429, which some also send when credit has run out."""
    is_credit = classify(words) == "out_of_credit"
    return TurnError(words, "out_of_credit" if is_credit else "rate_limited")


def output_tail(output: str) -> str:
    """Return the last lines that a program printed, without its routine logging."""
    lines = _NOISE.sub("", unstyled(output)).splitlines()
    return "\n".join([line for line in lines if line.strip()][-6:])


def last_denial(output: str) -> str:
    """The last line in which a program says that it was not allowed something."""
    lines = _NOISE.sub("", output).splitlines()
    return next((line for line in reversed(lines) if _DENIAL.search(line)), "")


def asks_to_sign_in(words: str) -> bool:
    return classify(words) == "not_logged_in" or bool(_SIGN_IN_PROMPT.search(words))


def _reset_time(words: str) -> float | None:
    """Return when a wait such as "reset after 2h3m" or "try again in 20 seconds" will be over."""
    wait = re.search(
        r"(?:resets?|retry|try again) (?:after|in) ((?:[\d.]+ ?[a-z]+ ?)+)", words, re.IGNORECASE
    )
    parts = re.findall(r"(?<![\d.])(\d{1,6}(?:\.\d+)?) ?(ms|[dhms])", wait[1]) if wait else []
    return time.time() + sum(float(n) * UNITS[unit] for n, unit in parts) if parts else None


def unstyled(text: str) -> str:
    """Remove terminal escape codes."""
    return _ESCAPE.sub("", text)


def masked(text: str, env: Env) -> str:
    """Mask the secrets that `env` holds, and anything shaped like a secret."""
    return mask(text, secret_values(env), "***").text


def masked_variables(variables: Env) -> dict[str, str]:
    """Return variables with their secrets masked, for a dry run to print."""
    return {k: "***" if is_secret_variable(k) else masked(v, {}) for k, v in variables.items()}


def safe_line(words: str, env: Env, keep: int = 400) -> str:
    """Return what an agent said as one short line that is safe to show and to store."""
    line = printable(" ".join(masked(unstyled(well_formed(words)), env).split()))
    return line if len(line) <= keep else f"{line[: keep // 3]}…{line[-2 * keep // 3 :]}"
