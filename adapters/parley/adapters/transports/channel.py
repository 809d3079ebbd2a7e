"""Exchanging JSON objects with a program, one on each line."""

import json
import re
from collections import deque
from collections.abc import Mapping
from typing import Self

import anyio

from parley.adapters.base import AgentEvent, FailureKind, ReadResult
from parley.adapters.failures import TurnError, rate_limit_error
from parley.adapters.json_values import Json, parse_object
from parley.adapters.transports.session import STRAY_KEPT, Retrying, exit_error, retrying
from parley.core.process import ChildProcess

# Patterns in the lines that a program prints outside its protocol. A group marks the words to
# repeat. One for a rate limit signals a retry, and one for `could_not_read` names what stopped
# a single read. Any other means that waiting is pointless.
LogPatterns = Mapping[str, FailureKind]
_LOG_EVENT_KEY = "notice"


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
