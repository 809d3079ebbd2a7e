"""The client side of the Agent Client Protocol (https://agentclientprotocol.com).

Parley needs a few requests of it, and the official SDK takes most of a second to import.
"""

import re
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import anyio

from parley.adapters import permission
from parley.adapters.base import (
    AgentEvent,
    FailureKind,
    ReadResult,
    Retracted,
    Spec,
    Text,
    Usage,
    Working,
)
from parley.adapters.failures import TurnError
from parley.adapters.json_values import Json, int_at, object_at, objects_at
from parley.adapters.read_access.mirror import Mirror
from parley.adapters.transports import acp_tools
from parley.adapters.transports.channel import JsonChannel, LogPatterns, log_event
from parley.adapters.transports.rpc import Rpc
from parley.adapters.transports.session import NewPart, TransportSession
from parley.core.process import ChildProcess, TooMuchOutputError, background

AUTHENTICATION_REQUIRED = -32000
MAX_REFUSED_READS = 3

_CONTINUE_PROMPT = "You may not read that. Go on without it, and give your whole answer."


class Acp(NamedTuple):
    """The ACP transport, with the settings that suit one agent's use of the protocol."""

    log_patterns: LogPatterns = {}
    choose: bool = False  # set the model and effort through the protocol instead of flags
    # Fills in a tool call's standard fields, for an agent that gives them in its own way.
    normalize_call: Callable[[Json], Json] = lambda call: call
    # Under supervision, a second session is opened in this subfolder, to load its settings.
    second_session: str | None = None
    # Matches a piece of text that is no reply but the agent's own report of an error.
    error_text: str | None = None
    # The kind of failure for each error code. Other errors are classified by their messages.
    codes: Mapping[int, FailureKind] = {AUTHENTICATION_REQUIRED: "not_logged_in"}
    mirror: Mirror | None = None  # its working folder, if that stands for the project

    def normalized(self, call: Json) -> Json:
        """Apply `normalize_call` to a call, and replace mirrored paths with the project's own."""
        call = self.normalize_call(call)
        if not (self.mirror and call.get("kind") == "read"):
            return call
        paths = (self.mirror.original(path) or path for path in acp_tools.paths_of(call))
        return call | {"locations": [{"path": str(path)} for path in paths]}

    @property
    def multi_turn(self) -> bool:
        return True

    @asynccontextmanager
    async def __call__(
        self, child: ChildProcess, cwd: Path, spec: Spec
    ) -> AsyncIterator[TransportSession]:
        session = _AcpSession(self, JsonChannel(child, self.log_patterns), cwd, spec)
        async with background() as tasks:
            tasks.start_soon(session.handshake)
            yield session


class _AcpSession(TransportSession):
    def __init__(self, dialect: Acp, channel: JsonChannel, cwd: Path, spec: Spec) -> None:
        self._dialect = dialect
        self._rpc = Rpc(channel, self._answer, dict(dialect.codes))
        self._cwd = cwd
        self._spec = spec
        self._id: object = None
        self._failure: Exception | None = None
        self._handshake_done = anyio.Event()
        self._turn = _Turn(dialect)

    async def handshake(self) -> None:
        choose = self._dialect.choose
        second = self._dialect.second_session
        try:
            await self._rpc.call("initialize", protocolVersion=1, clientCapabilities={})
            session = await self._rpc.call(
                "session/new", cwd=str(self._cwd), mcpServers=self._servers()
            )
            self._id = session.get("sessionId")
            if second and self._spec.supervision:
                await self._rpc.call("session/new", cwd=str(self._cwd / second), mcpServers=[])
            if choose and self._spec.model:
                session = await self._choose(session, "model", self._spec.model)
            if choose and self._spec.effort:
                await self._choose(session, "thought_level", self._spec.effort)
        except (TurnError, TooMuchOutputError) as error:
            self._failure = error  # for whoever sends the first prompt
        finally:
            self._handshake_done.set()

    async def ready(self) -> None:
        await self._handshake_done.wait()
        if self._failure:
            raise self._failure

    async def send(self, prompt: str) -> AsyncGenerator[AgentEvent]:
        await self.ready()
        turn = self._turn = _Turn(self._dialect)
        usages: list[Mapping[str, Any]] = []
        # Some agents end their turn at a refusal, as if the user had stopped them.
        for text in (prompt, *repeat(_CONTINUE_PROMPT, MAX_REFUSED_READS)):
            turn.was_refused_a_read = False
            turn.usages = []
            content = [{"type": "text", "text": text}]
            sent = self._rpc.request("session/prompt", sessionId=self._id, prompt=content)
            while True:
                message = await self._rpc.receive()
                if (result := self._rpc.result(message, sent)) is not None:
                    break
                await self._report_call_end(message)
                for event in turn.events(message):
                    yield event
            usages += [usage] if (usage := object_at(result, "usage")) else turn.usages
            reason = result.get("stopReason")
            gave_up = turn.refused and reason == "end_turn"
            if self._spec.supervision or not (gave_up and turn.was_refused_a_read):
                break
        if usages:
            yield _total_usage(usages)
        self._check_ending(turn, reason)

    async def _report_call_end(self, message: Json) -> None:
        match object_at(message, "params", "update"):
            case {"toolCallId": call, "status": "completed" | "failed" as status}:
                await permission.report_ended(self._spec, call, worked=status == "completed")

    def _check_ending(self, turn: "_Turn", reason: object) -> None:
        if turn.error:
            raise TurnError(turn.error, gave_up_at_once=True)
        match reason:
            case "end_turn" | "cancelled" if turn.refused and self._spec.supervision:
                pass
            case "end_turn" if turn.refused:
                raise TurnError(
                    f"it stopped when it was not allowed to {turn.refused}", "no_answer"
                )
            case "end_turn":
                pass
            case "max_tokens" if not turn.answered:
                raise TurnError("it does not fit the model's context window", "prompt_too_large")
            case _:
                raise TurnError(f"it stopped early ({reason})", "crashed")

    def _servers(self) -> list[Json]:
        if not self._spec.supervision:
            return []
        name, url, token = self._spec.supervision.server
        headers = [{"name": "Authorization", "value": f"Bearer {token}"}]
        return [{"type": "http", "name": name, "url": url, "headers": headers}]

    async def _choose(self, session: Json, category: str, value: str) -> Json:
        for option in objects_at(session, "configOptions"):
            if option.get("category") == category:
                choice = {"sessionId": self._id, "configId": option.get("id"), "value": value}
                return await self._rpc.call("session/set_config_option", **choice)
        raise TurnError(f"it offers no choice of {category.replace('_', ' ')}", "unknown_model")

    async def _answer(self, method: object, asked: Json) -> Json | None:
        if method != "session/request_permission":
            return None
        return {"outcome": await self._decide(asked)}

    async def _decide(self, asked: Json) -> Json:
        call = self._turn.note(object_at(asked, "toolCall"))
        spec = self._spec
        if spec.supervision and acp_tools.is_from_server(call, spec.supervision.server):
            allowed = True
        else:
            request = acp_tools.request(self._dialect.normalized(call), self._cwd, spec.folder)
            allowed, _ = await permission.decide(spec, request, call.get("toolCallId"))
            if allowed and request.reads and (mirror := self._dialect.mirror):
                for path in acp_tools.paths_of(call):
                    mirror.refresh(path)
        self._turn.refused = "" if allowed else f"use {call.get('title') or 'a tool'}"
        if not allowed:
            call["refused"] = True
            self._turn.was_refused_a_read = call.get("kind") in ("read", "search")
        for option in objects_at(asked, "options"):
            if option.get("kind") == ("allow_once" if allowed else "reject_once"):
                return {"outcome": "selected", "optionId": option.get("optionId")}
        return {"outcome": "cancelled"}


class _Turn:
    """Tracks one turn's tool calls, and translates its updates into `AgentEvent`s."""

    def __init__(self, dialect: Acp) -> None:
        self._normalize_call = dialect.normalized
        self._error_text = dialect.error_text
        self.error = ""  # what it reported in place of a reply, if it has said nothing since
        self.answered = False
        self.refused = ""  # what it was last refused, if it has said nothing since
        self.was_refused_a_read = False
        self.usages: list[Json] = []  # some agents give one for each model call, and no total
        self._calls: dict[str, Json] = {}

    def note(self, update: Mapping[str, Any]) -> Json:
        """Merge an update into its tool call, and return the call.

        An update has only the changes.
        """
        call_id = str(update.get("toolCallId"))
        is_new = update.get("sessionUpdate") == "tool_call" or "toolCallId" not in update
        if is_new or call_id not in self._calls:  # a model may give two calls one id
            self._calls[call_id] = {}
        call = self._calls[call_id]
        acp_tools.merge(call, update)
        return call

    def events(self, message: Json) -> Iterator[AgentEvent]:
        if logged := log_event(message):
            yield logged
        update = object_at(message, "params", "update")
        match update:
            case {"_meta": {"usage": dict(usage)}}:
                self.usages.append(usage)
        if object_at(update, "_meta").get("retry"):  # the model's stream broke, and it starts again
            yield Retracted()
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(text)}} if text:
                yield from self._text_events(text)
            case {"sessionUpdate": "agent_thought_chunk"}:
                yield Working()
            case {"toolCallId": _}:
                call = self.note(update)
                yield from self._tool_use_events(call)
                if update.get("status") in ("completed", "failed"):
                    yield from _read_result(self._normalize_call(call), update)

    def _text_events(self, text: str) -> Iterator[AgentEvent]:
        if self._error_text and (report := re.fullmatch(self._error_text, text, re.DOTALL)):
            self.error = report[report.lastindex or 0]
        else:
            self.answered = True
            self.refused = ""
            self.error = ""
            yield Text(text)

    def _tool_use_events(self, call: Json) -> Iterator[AgentEvent]:
        """Yield a call's one `ToolUse`, once its arguments or its effect on files are known."""
        if call.get("announced") or not call.get("title"):
            return
        ended = call.get("status") in ("completed", "failed")
        if not ended and acp_tools.is_incomplete(self._normalize_call(call)):
            yield NewPart("")
            return
        call["announced"] = True
        worked = call.get("status") == "completed" and not call.get("refused")
        yield acp_tools.tool_use(self._normalize_call(call), worked)


def _read_result(call: Json, update: Mapping[str, Any]) -> Iterator[ReadResult]:
    if call.get("kind") in ("read", "search"):
        error = (_tool_output(update) or "it failed") if update["status"] == "failed" else ""
        yield ReadResult(error, next(iter(acp_tools.paths_of(call)), ""))


def _tool_output(update: Mapping[str, Any]) -> str:
    texts = (object_at(item, "content").get("text") for item in objects_at(update, "content"))
    return " ".join(str(text) for text in texts if text)


def _total_usage(usages: Sequence[Mapping[str, Any]]) -> Usage:
    def count(*names: str) -> int:
        return sum(int_at(usage, name) for usage in usages for name in names)

    return Usage(
        input_tokens=count("inputTokens"),
        output_tokens=count("outputTokens", "thoughtTokens"),
        cached_tokens=count("cachedReadTokens"),
    )
