"""Claude Code's streaming JSON: its events, and its requests for permission."""

import re
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from parley.adapters import permission
from parley.adapters.base import (
    AgentEvent,
    FailureKind,
    FileEdit,
    PermissionRequest,
    QuotaShare,
    ReadResult,
    Retracted,
    Spec,
    Text,
    ToolUse,
    Usage,
    Working,
)
from parley.adapters.failures import TurnError
from parley.adapters.json_values import Json, int_at, number_at, object_at, objects_at
from parley.adapters.transports.session import NewPart, Retrying, retrying

_STATUSES: dict[int, FailureKind] = {
    401: "not_logged_in",
    404: "unknown_model",
    413: "prompt_too_large",
    429: "rate_limited",
}
_WINDOWS = {"five_hour": "5-hour", "seven_day": "weekly"}
_READING_TOOLS = ("Read", "Grep", "Glob")


def wrap_prompt(prompt: str) -> Json:
    """Wrap a prompt as a message for its standard input."""
    return {"type": "user", "message": {"role": "user", "content": prompt}}


async def read_turn(events: AsyncIterator[Json]) -> AsyncGenerator[AgentEvent]:
    """Translate one turn's JSON events into `AgentEvent`s."""
    reply = _ReplyBuilder()
    spent_quota: Json = {}  # the quota that is spent, if one is
    async for event in events:
        match event:
            case {"rate_limit_info": dict(limits)}:
                spent_quota = limits if limits.get("status") == "rejected" else {}
                for share in _quota_shares(limits):
                    yield share
            case {"subtype": "api_retry"}:
                yield _parse_retry(event, spent_quota)
            case {"type": "result"}:
                yield _parse_usage(event)
                _raise_if_failed(event, spent_quota)
                return
            case _:
                for piece in reply.events(event):
                    yield piece


@dataclass
class _Block:
    """A content block of a message, with the text that has arrived so far."""

    message: object
    index: int = 0
    text: str = ""
    is_whole: bool = False


class _ReplyBuilder:
    """Builds a reply from streamed events, and retracts the text that Claude Code abandons."""

    def __init__(self) -> None:
        self._streaming: object = None  # the id of the message whose text came in pieces
        self._unfinished: dict[str, ToolUse] = {}  # by id, until it is known to have worked
        self._reads: dict[str, str] = {}  # the path that each call reads or searches, by id
        self._blocks: list[_Block] = []  # since it last used a tool

    def events(self, event: Json) -> Iterator[AgentEvent]:
        for each in self._translate(event):
            if isinstance(each, ToolUse):
                self._blocks = []
            yield each

    def _translate(self, event: Json) -> Iterator[AgentEvent]:
        match event:
            case {"abandoned_blocks": dict(abandoned)}:
                message = self._streaming
                first = int_at(abandoned, "from_block_index")
                yield from self._keep(lambda block: block.message != message or block.index < first)
            case {"event": {"type": "message_start", "message": {"id": message_id}}}:
                yield from self._keep(_is_whole)  # older versions do not say what they abandon
                self._streaming = message_id
            case {"event": {"type": "content_block_start"} as start}:
                self._blocks.append(_Block(self._streaming, int_at(start, "index")))
                yield NewPart("")
            case {"event": {"delta": {"type": "text_delta", "text": str(text)}}}:
                if self._blocks:
                    self._blocks[-1].text += text
                yield Text(text)
            case {"event": {"delta": {"type": "thinking_delta"}}}:
                yield Working()
            case {"type": "assistant", "message": dict(message)}:
                yield from self._complete_message(message)
            case {"type": "user", "message": dict(message)}:
                yield from self._results(message)

    def _results(self, message: Json) -> Iterator[AgentEvent]:
        for result in objects_at(message, "content"):
            call = str(result.get("tool_use_id"))
            has_failed = result.get("is_error")
            if use := self._unfinished.pop(call, None):
                yield ToolUse(use.summary) if has_failed else use
            if call in self._reads:
                error = str(result.get("content") or "it failed") if has_failed else ""
                yield ReadResult(error, self._reads[call])

    def _keep(self, is_kept: Callable[[_Block], bool]) -> Iterator[AgentEvent]:
        """Keep the blocks that pass the test, and retract the text of the others."""
        loses_text = any(block.text and not is_kept(block) for block in self._blocks)
        self._blocks = list(filter(is_kept, self._blocks))
        if loses_text:
            yield Retracted()
            yield from (NewPart(block.text) for block in self._blocks)

    def _complete_message(self, message: Json) -> Iterator[AgentEvent]:
        """Handle a complete assistant message, whose text may already have been streamed."""
        is_error_notice = message.get("model") == "<synthetic>"
        is_new = message.get("id") != self._streaming and not is_error_notice
        if is_new:  # it asked again, without streaming
            yield from self._keep(_is_whole)
        elif self._blocks and not is_error_notice:
            self._blocks[-1].is_whole = True
        for block in objects_at(message, "content"):
            call = str(block.get("id"))
            if block.get("name") in _READING_TOOLS:
                given = object_at(block, "input")
                self._reads[call] = str(given.get("file_path") or given.get("path") or "")
            match block:
                case {"type": "text", "text": str(text)} if is_new:
                    self._blocks.append(_Block(message.get("id"), text=text, is_whole=True))
                    yield NewPart(text)
                case {"name": "Read", "input": {"file_path": str(path)}}:
                    self._unfinished[call] = ToolUse(f"Read {path}", reads=(path,))
                case {"name": "Edit" | "Write" as name, "input": {"file_path": str(path)}}:
                    self._unfinished[call] = ToolUse(f"{name} {path}", changes=(path,))
                case {"name": "Bash" | "PowerShell", "input": {"command": str(line)}}:
                    yield ToolUse(f"Run {line}")
                case {"type": "tool_use", "name": name, "input": dict(asked)}:
                    yield ToolUse(f"{name} {asked.get('pattern') or asked.get('url') or ''}")


def _is_whole(block: _Block) -> bool:
    return block.is_whole


def _parse_retry(retry: Json, spent_quota: Json) -> Retrying:
    status = int_at(retry, "error_status")
    delay = int_at(retry, "retry_delay_ms") / 1000
    # One quick retry is how an expired login gets renewed.
    if status == 401 and (int_at(retry, "attempt") > 1 or delay > 5):
        raise TurnError("the API answered 401", "not_logged_in", abandoned=True)
    words = f"the API answered {status}" if status else "the connection broke"
    return retrying(_turn_error(words, status, spent_quota), delay)


def _raise_if_failed(result: Json, spent_quota: Json) -> None:
    if result.get("is_error"):
        words = str(result.get("result") or result.get("errors") or result.get("subtype"))
        raise _turn_error(words, int_at(result, "api_error_status"), spent_quota)


def _turn_error(words: str, status: int, spent_quota: Json) -> TurnError:
    resets_at = int_at(spent_quota, "resetsAt") or None
    family = re.fullmatch(r"seven_day_(opus|sonnet|haiku)", str(spent_quota.get("rateLimitType")))
    family = family or re.search(r"your ((?!Claude)[A-Z][a-z]+) limit", words)
    model = family[1].lower() if family else None
    return TurnError(words, _STATUSES.get(status), resets_at=resets_at, model=model)


def _quota_shares(limits: Json) -> Iterator[QuotaShare]:
    for key, name in _WINDOWS.items():
        window = object_at(limits, "unifiedWindows", key)
        if (used := number_at(window, "utilization")) is not None:
            yield QuotaShare(name, 100 * used, int_at(window, "resetsAt"))


def _parse_usage(result: Json) -> Usage:
    usage = object_at(result, "usage")
    cached = int_at(usage, "cache_read_input_tokens")
    fresh = int_at(usage, "input_tokens") + int_at(usage, "cache_creation_input_tokens")
    return Usage(
        input_tokens=fresh + cached,
        output_tokens=int_at(usage, "output_tokens"),
        cached_tokens=cached,
        cost_usd=number_at(result, "total_cost_usd"),
    )


async def answer_request(event: Json, spec: Spec) -> Json | None:
    """Return the response to a control request, such as one for permission.

    None for other events.
    """
    for result in objects_at(object_at(event, "message"), "content"):
        if call := result.get("tool_use_id"):
            await permission.report_ended(spec, call, worked=not result.get("is_error"))
    if event.get("type") != "control_request":
        return None
    response: Json = {"subtype": "error", "error": "Parley does not handle this request."}
    match event.get("request"):
        case {"subtype": "can_use_tool", "tool_name": str(tool), "input": dict(given)}:
            request = _permission_request(tool, given, spec.folder)
            call = event["request"].get("tool_use_id")
            allowed, reason = await permission.decide(spec, request, call)
            refusal = {"behavior": "deny", "message": reason or "That is not allowed."}
            verdict = {"behavior": "allow", "updatedInput": given} if allowed else refusal
            response = {"subtype": "success", "response": verdict}
    response["request_id"] = event.get("request_id")
    return {"type": "control_response", "response": response}


def _permission_request(tool: str, given: Json, folder: Path) -> PermissionRequest:
    match tool, given:
        case "Bash", {"command": str(line)}:
            return permission.command_request(line)
        case "Write", {"file_path": str(path), "content": str(text)}:
            edit = FileEdit(folder / path, replaces=True, new_text=lambda _: text)
            return permission.edit_request({edit.path: f"Its whole text becomes:\n{text}"}, [edit])
        case "Edit", {"file_path": str(path), "old_string": str(old), "new_string": str(new)}:
            where, times = ("Everywhere", -1) if given.get("replace_all") else ("Once", 1)
            change = permission.diff(old, new, context=len(old))
            new_text = partial(permission.replaced, old, new, times)
            edit = FileEdit(folder / path, replaces=not old, new_text=new_text)
            return permission.edit_request({edit.path: f"{where}:\n{change}"}, [edit])
        case "Read", {"file_path": str(path)}:
            return permission.read_request([folder / path])
        case "WebFetch", {"url": url}:  # its prompt only says what to look for in the page
            return permission.other_request(tool, url)
    volatile = ("description", "timeout")
    return permission.other_request(tool, {k: v for k, v in given.items() if k not in volatile})
