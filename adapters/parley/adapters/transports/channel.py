"""JSON objects, one a line, to and from a program."""

import contextlib
import json
import re
from collections.abc import Mapping
from typing import Any, Self

from parley.adapters.base import Failure
from parley.adapters.failures import TurnError
from parley.adapters.transports.session import exit_error
from parley.core.process import Child

Json = dict[str, Any]

# Patterns in what a program prints outside its protocol, which mean that waiting is pointless.
# A group marks the words to repeat.
Alarms = Mapping[str, Failure]


def parse(text: str | bytes) -> Json:
    """The object that `text` holds, or an empty one."""
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(message := json.loads(text), dict):
            return message
    return {}


def table(message: Mapping[str, Any], *keys: str) -> Mapping[str, Any]:
    """The object under `keys`, or an empty one."""
    for key in keys:
        value = message.get(key)
        message = value if isinstance(value, dict) else {}
    return message


def items(message: Mapping[str, Any], key: str) -> list[Json]:
    """The objects in the list under `key`."""
    value = message.get(key)
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def number(message: Mapping[str, Any], key: str) -> int:
    """The whole number under `key`, or 0."""
    return int(amount(message, key) or 0)


def amount(message: Mapping[str, Any], key: str) -> float | None:
    """The figure under `key`, if it is one that a count or a cost could be."""
    value = message.get(key)
    return value if isinstance(value, int | float) and 0 <= value < 2**36 else None


class Channel:
    """Iterating never just ends: once the program has gone, it raises `TurnError` to say why."""

    def __init__(self, child: Child, alarms: Alarms | None = None) -> None:
        self._child = child
        self._alarms = alarms or {}
        self._alarm: TurnError | None = None
        self._stray = ""
        child.on_stderr = lambda: self._listen(child.stderr.decode(errors="replace"))

    def send(self, message: Json) -> None:
        self._child.write(json.dumps(message).encode() + b"\n")

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Json:
        while (line := await self._child.read_line()) is not None:
            text = line.decode(errors="replace")
            if message := parse(text):
                return message
            self._stray = text[-2000:]
            self._listen(self._stray)
        raise self._alarm or await exit_error(self._child, self._stray)

    def _listen(self, text: str) -> None:
        for pattern, kind in self._alarms.items():
            if not self._alarm and (match := re.search(pattern, text)):
                self._alarm = TurnError(match[match.lastindex or 0], kind, abandoned=True)
                self._child.kill()
