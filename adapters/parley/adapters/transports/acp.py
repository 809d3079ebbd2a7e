"""The client side of the Agent Client Protocol (https://agentclientprotocol.com).

Parley needs a few requests of it, and the official SDK takes most of a second to import.
"""

import itertools
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, NamedTuple

import anyio

from parley.adapters.base import AgentEvent, Spec, Text, ToolUse, Usage
from parley.adapters.failures import TurnError
from parley.adapters.transports.channel import Alarms, Channel, Json
from parley.adapters.transports.session import NewPart, Session
from parley.core.paths import inside
from parley.core.process import Child, TooMuchOutputError, background

AUTHENTICATION_REQUIRED = -32000
METHOD_NOT_FOUND = -32601


class Acp(NamedTuple):
    alarms: Alarms = {}
    choose: bool = False  # set the model and effort through the protocol, for want of flags

    @property
    def multi_turn(self) -> bool:
        return True

    @asynccontextmanager
    async def __call__(self, child: Child, cwd: Path, spec: Spec) -> AsyncIterator[Session]:
        session = _AcpSession(Channel(child, self.alarms), spec)
        async with background() as tasks:
            tasks.start_soon(session.shake_hands, cwd, self.choose)
            yield session


class _AcpSession(Session):
    def __init__(self, channel: Channel, spec: Spec) -> None:
        self._channel = channel
        self._spec = spec
        self._ids = itertools.count(1)
        self._id: object = None
        self._failure: Exception | None = None
        self._shaken = anyio.Event()
        self._turn = _Turn()

    async def shake_hands(self, cwd: Path, choose: bool) -> None:
        try:
            await self._call("initialize", protocolVersion=1, clientCapabilities={})
            session = await self._call("session/new", cwd=str(cwd), mcpServers=[])
            self._id = session.get("sessionId")
            if choose and self._spec.model:
                session = await self._choose(session, "model", self._spec.model)
            if choose and self._spec.effort:
                await self._choose(session, "thought_level", self._spec.effort)
        except (TurnError, TooMuchOutputError) as error:
            self._failure = error  # for whoever sends the first prompt
        finally:
            self._shaken.set()

    async def ready(self) -> None:
        await self._shaken.wait()
        if self._failure:
            raise self._failure

    async def send(self, prompt: str) -> AsyncGenerator[AgentEvent]:
        await self.ready()
        turn = self._turn = _Turn()
        content = [{"type": "text", "text": prompt}]
        request = self._request("session/prompt", sessionId=self._id, prompt=content)
        while (result := self._settle(message := await anext(self._channel), request)) is None:
            for event in turn.events(message.get("params", {}).get("update")):
                yield event
        if usages := [result["usage"]] if result.get("usage") else turn.usages:
            yield _total(usages)
        match result.get("stopReason"):
            case "end_turn" if turn.refused:
                raise TurnError(
                    f"it stopped when it was not allowed to {turn.refused}", "no_answer"
                )
            case "end_turn":
                pass
            case "max_tokens" if not turn.answered:
                raise TurnError("it does not fit the model's context window", "prompt_too_large")
            case reason:
                raise TurnError(f"it stopped early ({reason})", "crashed")

    async def _choose(self, session: Json, category: str, value: str) -> Json:
        for option in session.get("configOptions") or []:
            if option.get("category") == category:
                choice = {"sessionId": self._id, "configId": option["id"], "value": value}
                return await self._call("session/set_config_option", **choice)
        raise TurnError(f"it offers no choice of {category.replace('_', ' ')}", "unknown_model")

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
        """The result, if `message` answers `request`. What the agent asks of us is answered."""
        match message:
            case {"id": theirs, "method": "session/request_permission", "params": dict(asked)}:
                result = {"outcome": self._decide(asked)}
                self._channel.send({"jsonrpc": "2.0", "id": theirs, "result": result})
            case {"id": theirs, "method": _}:
                error = {"code": METHOD_NOT_FOUND, "message": "Method not found"}
                self._channel.send({"jsonrpc": "2.0", "id": theirs, "error": error})
            case {"id": ours, "error": {"code": code, "message": words}} if ours == request:
                if code == AUTHENTICATION_REQUIRED:
                    raise TurnError(str(words), "not_logged_in")
                raise TurnError(f"{words} {message['error'].get('data') or ''} (error {code})")
            case {"id": ours, "result": result} if ours == request:
                return result if isinstance(result, dict) else {}
        return None

    def _decide(self, asked: Json) -> Json:
        call = asked.get("toolCall") or {}
        allowed = self._spec.access == "edit" and _edits_only(self._spec.folder, call)
        self._turn.refused = "" if allowed else f"use {call.get('title') or 'a tool'}"
        for option in asked.get("options", []):
            if option.get("kind") == ("allow_once" if allowed else "reject_once"):
                return {"outcome": "selected", "optionId": option["optionId"]}
        return {"outcome": "cancelled"}


def _edits_only(folder: Path, call: Json) -> bool:
    """Whether all that a call names is in `folder`. Git's own files can make it run programs."""
    named = [*(call.get("locations") or []), *(call.get("content") or [])]
    paths = [Path(item["path"]) for item in named if "path" in item]
    real = [inside(folder, path) if path.is_absolute() else None for path in paths]
    depth = len(folder.resolve().parts)
    harmless = (path and ".git" not in map(str.lower, path.parts[depth:]) for path in real)
    return call.get("kind") == "edit" and bool(paths) and all(harmless)


class _Turn:
    def __init__(self) -> None:
        self.answered = False
        self.refused = ""  # what it was last refused, if it has said nothing since
        self.usages: list[Json] = []  # some agents give one for each model call, and no total
        self._announced: set[object] = set()

    def events(self, update: Any) -> Iterator[AgentEvent]:
        match update:
            case {"_meta": {"usage": dict(usage)}}:
                self.usages.append(usage)
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(text)}} if text:
                self.answered, self.refused = True, ""
                yield Text(text)
            case {"_meta": {"retry": True}}:  # the model's stream broke, and its reply starts again
                yield NewPart("")
            case {"toolCallId": id_, "title": str(title)} as call if id_ not in self._announced:
                if call.get("status") == "pending" and not call.get("locations"):
                    yield NewPart("")  # the title gains the arguments once they are written
                else:
                    self._announced.add(id_)
                    yield ToolUse(_summary(title, call))


def _summary(title: str, call: Json) -> str:
    kind = str(call.get("kind", "")).capitalize()
    match call.get("locations"):
        case [{"path": path}, *_]:
            return f"{kind} {path}"
    return title if title.startswith(kind) else f"{kind} {title}"


def _total(usages: list[Json]) -> Usage:
    def count(*names: str) -> int:
        return sum(usage.get(name) or 0 for usage in usages for name in names)

    return Usage(
        input_tokens=count("inputTokens"),
        output_tokens=count("outputTokens", "thoughtTokens"),
        cached_tokens=count("cachedReadTokens"),
    )
