"""The client side of the Agent Client Protocol (https://agentclientprotocol.com).

Parley needs three requests of it, and the official SDK takes most of a second to import.
"""

import itertools
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import anyio

from parley.adapters.base import AgentEvent, Text, ToolUse, Usage
from parley.adapters.failures import TurnError
from parley.adapters.transports.channel import Alarms, Channel, Json
from parley.adapters.transports.session import NewPart, Session
from parley.core.process import Child, TooMuchOutputError, background

AUTHENTICATION_REQUIRED = -32000
METHOD_NOT_FOUND = -32601


@dataclass(frozen=True)
class Acp:
    alarms: Alarms = field(default_factory=dict)
    multi_turn = True

    @asynccontextmanager
    async def __call__(self, child: Child, cwd: Path) -> AsyncIterator[Session]:
        session = _AcpSession(Channel(child, self.alarms))
        async with background() as tasks:
            tasks.start_soon(session.shake_hands, cwd)
            yield session


class _AcpSession(Session):
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._ids = itertools.count(1)
        self._id: object = None
        self._failure: Exception | None = None
        self._shaken = anyio.Event()

    async def shake_hands(self, cwd: Path) -> None:
        try:
            await self._call("initialize", protocolVersion=1, clientCapabilities={})
            session = await self._call("session/new", cwd=str(cwd), mcpServers=[])
            self._id = session.get("sessionId")
        except (TurnError, TooMuchOutputError) as error:
            self._failure = error  # for whoever sends the first prompt
        self._shaken.set()

    async def ready(self) -> None:
        await self._shaken.wait()
        if self._failure:
            raise self._failure

    async def send(self, prompt: str) -> AsyncGenerator[AgentEvent]:
        await self.ready()
        content = [{"type": "text", "text": prompt}]
        request = self._request("session/prompt", sessionId=self._id, prompt=content)
        answered = False
        while (result := self._settle(message := await anext(self._channel), request)) is None:
            for event in _events(message):
                answered |= isinstance(event, Text)
                yield event
        if usage := result.get("usage"):
            yield _usage(usage)
        match result.get("stopReason"):
            case "end_turn":
                pass
            case "max_tokens" if not answered:
                raise TurnError("it does not fit the model's context window", "prompt_too_large")
            case reason:
                raise TurnError(f"it stopped early ({reason})", "crashed")

    async def _call(self, method: str, **params: Any) -> Json:
        request = self._request(method, **params)
        while (result := self._settle(await anext(self._channel), request)) is None:
            pass
        return result

    def _request(self, method: str, **params: Any) -> int:
        request = next(self._ids)
        self._channel.send({"jsonrpc": "2.0", "id": request, "method": method, "params": params})
        return request

    def _settle(self, message: Json, request: int) -> Json | None:
        """The result, if `message` answers `request`. What the agent asks of us is refused."""
        match message:
            case {"id": theirs, "method": method}:
                self._channel.send({"jsonrpc": "2.0", "id": theirs, **_refusal(method, message)})
            case {"id": ours, "error": {"code": code, "message": words}} if ours == request:
                if code == AUTHENTICATION_REQUIRED:
                    raise TurnError(str(words), "not_logged_in")
                raise TurnError(f"{words} {message['error'].get('data') or ''} (error {code})")
            case {"id": ours, "result": result} if ours == request:
                return result if isinstance(result, dict) else {}
        return None


def _refusal(method: str, message: Json) -> Json:
    if method != "session/request_permission":
        return {"error": {"code": METHOD_NOT_FOUND, "message": "Method not found"}}
    for option in message.get("params", {}).get("options", []):
        if option.get("kind") == "reject_once":
            return {"result": {"outcome": {"outcome": "selected", "optionId": option["optionId"]}}}
    return {"result": {"outcome": {"outcome": "cancelled"}}}


def _events(message: Json) -> Iterator[AgentEvent]:
    match message.get("params", {}).get("update"):
        case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(text)}}:
            yield Text(text)
        case {"_meta": {"retry": True}}:  # the model's stream broke, and its reply starts again
            yield NewPart("")
        case {"sessionUpdate": "tool_call", "title": str(title)} as call:
            yield ToolUse(f"{str(call.get('kind', '')).capitalize()} {title}")


def _usage(usage: Json) -> Usage:
    return Usage(
        input_tokens=usage.get("inputTokens") or 0,
        output_tokens=(usage.get("outputTokens") or 0) + (usage.get("thoughtTokens") or 0),
        cached_tokens=usage.get("cachedReadTokens") or 0,
    )
