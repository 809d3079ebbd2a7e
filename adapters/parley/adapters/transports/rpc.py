"""JSON-RPC with a program, one request at a time."""

import itertools
from collections.abc import Awaitable, Callable
from typing import Any

from parley.adapters.base import FailureKind
from parley.adapters.failures import TurnError
from parley.adapters.json_values import Json, object_at
from parley.adapters.transports.channel import JsonChannel

METHOD_NOT_FOUND = -32601

# Gives the result for what the program asks, by method and parameters. None: no such method.
RequestHandler = Callable[[object, Json], Awaitable[Json | None]]


class Rpc:
    """A JSON-RPC client that also answers the program's own requests."""

    def __init__(
        self, channel: JsonChannel, answer: RequestHandler, codes: dict[int, FailureKind]
    ) -> None:
        self._channel = channel
        self._answer = answer
        self._codes = codes  # the errors that the protocol gives a meaning
        self._ids = itertools.count(1)

    def request(self, method: str, **params: Any) -> int:
        """Send a request, and return its id."""
        request = next(self._ids)
        self._send(id=request, method=method, params=params)
        return request

    def notify(self, method: str) -> None:
        self._send(method=method)

    async def call(self, method: str, **params: Any) -> Json:
        """Send a request and wait for its result. Notifications that come first are dropped."""
        request = self.request(method, **params)
        while (result := self.result(await self.receive(), request)) is None:
            pass
        return result

    async def receive(self) -> Json:
        """Return the next notification or response, answering any requests that come first."""
        while {"id", "method"} <= (message := await anext(self._channel)).keys():
            result = await self._answer(message["method"], dict(object_at(message, "params")))
            if result is None:
                error = {"code": METHOD_NOT_FOUND, "message": "Method not found"}
                self._send(id=message["id"], error=error)
            else:
                self._send(id=message["id"], result=result)
        return message

    def result(self, message: Json, request: int) -> Json | None:
        """Return the result if `message` answers `request`. Raise if it is an error."""
        if message.get("id") != request:
            return None
        if error := object_at(message, "error"):
            code = error.get("code")
            words = str(error.get("message"))
            if isinstance(code, int) and code in self._codes:
                raise TurnError(words, self._codes[code])
            raise TurnError(f"{words} {error.get('data') or ''} (error {code})")
        return dict(object_at(message, "result"))

    def _send(self, **message: Any) -> None:
        self._channel.send({"jsonrpc": "2.0", **message})
