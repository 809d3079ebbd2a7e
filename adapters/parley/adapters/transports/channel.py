"""Exchanging JSON objects with a program, one on each line."""

import contextlib
import json
import re
from collections import deque
from collections.abc import Mapping
from typing import Any, Self

import anyio

from parley.adapters.base import AgentEvent, FailureKind, ReadResult
from parley.adapters.failures import TurnError, rate_limit_error
from parley.adapters.transports.session import STRAY_KEPT, Retrying, exit_error, retrying
from parley.core.process import ChildProcess

Json = dict[str, Any]

# Patterns in the lines that a program prints outside its protocol. A group marks the words to
# repeat. One for a rate limit signals a retry, and one for `could_not_read` names what stopped
# a single read. Any other means that waiting is pointless.
LogPatterns = Mapping[str, FailureKind]
_LOG_EVENT_KEY = "notice"


def parse_object(text: str | bytes) -> Json:
    """Parse a JSON object. Anything else gives an empty one."""
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(message := json.loads(text), dict):
            return message
    return {}


def object_at(message: Mapping[str, Any], *keys: str) -> Mapping[str, Any]:
    """Return the object under the nested `keys`, or an empty one."""
    for key in keys:
        value = message.get(key)
        message = value if isinstance(value, dict) else {}
    return message


def objects_at(message: Mapping[str, Any], key: str) -> list[Json]:
    """Return the objects in the list under `key`."""
    value = message.get(key)
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def int_at(message: Mapping[str, Any], key: str) -> int:
    """Return the number under `key` as an integer, or 0."""
    return int(number_at(message, key) or 0)


def number_at(message: Mapping[str, Any], key: str) -> float | None:
    """Return the number under `key`, if it is plausible as a count or a cost."""
    value = message.get(key)
    return value if isinstance(value, int | float) and 0 <= value < 2**36 else None


def log_event(message: Json) -> AgentEvent | None:
    """Return the event, if `message` is one that a `JsonChannel` made from a line of the log."""
    event = message.get(_LOG_EVENT_KEY)
    return event if isinstance(event, Retrying | ReadResult) else None


class JsonChannel:
    """Sends JSON lines to a program, and iterates over those that it prints.

    When the program has exited, iterating raises a `TurnError` that says why.
    """

    def __init__(self, child: ChildProcess, log_patterns: LogPatterns | None = None) -> None:
        self.log_events = deque[AgentEvent](maxlen=100)  # not yet passed on
        self._child = child
        self._log_patterns = log_patterns or {}
        self._fatal_error: TurnError | None = None
        self._reading = anyio.CancelScope()
        self._unfinished = b""  # the last line of stderr
        child.on_stderr = self._take_stderr
        self._take_stderr(child.stderr)

    def send(self, message: Json) -> None:
        self._child.write(json.dumps(message).encode() + b"\n")

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Json:
        while not self.log_events:
            with anyio.CancelScope() as self._reading:
                line = await self._child.read_line()
                if line is None:
                    break
                if message := parse_object(line.decode(errors="replace")):
                    return message
                self._child.stray = (self._child.stray + line + b"\n")[-STRAY_KEPT:]
                self._check_log_line(line[-STRAY_KEPT:])
        else:
            return {_LOG_EVENT_KEY: self.log_events.popleft()}
        raise self._fatal_error or await exit_error(self._child)

    def _take_stderr(self, data: bytes) -> None:
        *lines, unfinished = (self._unfinished + data).split(b"\n")
        self._unfinished = unfinished[:STRAY_KEPT]
        for line in lines:
            self._check_log_line(line[:STRAY_KEPT])
        self._check_log_line(self._unfinished, is_whole=False)  # a prompt ends no line

    def _check_log_line(self, line: bytes, *, is_whole: bool = True) -> None:
        """Check a line of the log against the patterns, and queue an event or kill the program."""
        for pattern, kind in self._log_patterns.items():
            if self._fatal_error or not (
                match := re.search(pattern, line.decode(errors="replace"))
            ):
                continue
            words = match[match.lastindex or 0]
            if kind not in ("rate_limited", "could_not_read"):
                self._fatal_error = TurnError(words, kind, abandoned=True)
                self._child.kill()
            elif is_whole:
                denial = ReadResult(f"its {words} stopped the command, or could not start")
                event = denial if kind == "could_not_read" else retrying(rate_limit_error(words))
                self.log_events.append(event)
                self._reading.cancel()
