"""A turn in each agent's protocol, and a way to play one to its adapter with no process."""

# ruff: noqa: E501

import json
import math
from contextlib import nullcontext, suppress
from types import SimpleNamespace

import httpx

from parley.adapters.agents.codex_server import AppServer
from parley.adapters.base import AgentError, Spec, Text, ToolUse, Usage
from parley.adapters.registry import BUILT_IN
from parley.adapters.running.conversation import CheckedConversation, ErrorAdvice
from parley.adapters.transports.chat import ChatApi
from tests.support.supervisor import Supervisor
from tests.support.turns import text_of

ODD = (None, True, -1, 10**400, math.nan, "", "\0\ud800", [], [None], {}, {"path": []})

# fmt: off
_EDIT = {"toolCallId": "c", "title": "t", "kind": "edit", "status": "pending",
         "locations": [{"path": "/a"}], "rawInput": {"a": 1},
         "content": [{"type": "diff", "path": "/a", "oldText": "a", "newText": "b"}]}
_RUN = {"toolCallId": "d", "title": "t", "kind": "execute", "rawInput": {"command": ["a"], "cwd": "b"},
        "content": [{"content": {"text": "[in /a]"}}]}
_OPTIONS = [{"kind": "reject_once", "optionId": "no"}]
_CHANGE = {"type": "fileChange", "id": "i", "status": "completed",
           "changes": [{"path": "/a", "kind": {"type": "update", "move_path": "/b"}, "diff": "d"}]}
_COMMAND = {"kind": "command", "command": "/bin/sh -c a", "cwd": "/a"}
TURNS = {
    "claude": [
        {"event": {"type": "message_start", "message": {"id": "m"}}},
        {"event": {"delta": {"type": "text_delta", "text": "Hi"}}},
        {"type": "assistant", "message": {"id": "n", "content": [
            {"type": "tool_use", "id": "t", "name": "Read", "input": {"file_path": "/a"}}]}},
        {"type": "control_request", "request_id": "r", "request": {
            "subtype": "can_use_tool", "tool_name": "Edit",
            "input": {"file_path": "a", "old_string": "a", "new_string": "b"}}},
        {"type": "user", "message": {"content": [{"tool_use_id": "t", "is_error": False}]}},
        {"rate_limit_info": {"status": "rejected", "resetsAt": 1, "rateLimitType": "seven_day_opus",
                             "unifiedWindows": {"five_hour": {"utilization": 1, "resetsAt": 1}}}},
        {"subtype": "api_retry", "error_status": 429, "attempt": 1, "retry_delay_ms": 1},
        {"type": "result", "is_error": False, "api_error_status": 429, "total_cost_usd": 0.1,
         "usage": {"input_tokens": 1, "output_tokens": 1}},
    ],
    "codex": [
        {"type": "item.completed", "item": {"type": "agent_message", "text": "Hi"}},
        {"type": "item.started", "item": {"command": "sh -c a"}},
        {"type": "item.completed", "item": _CHANGE},
        {"type": "item.completed", "item": {"exit_code": 1, "aggregated_output": "No."}},
        {"type": "error", "message": "Reconnecting... 1/5"},
        {"type": "turn.completed", "usage": {"input_tokens": 1}},
    ],
    "codex-server": [
        {"id": 1, "result": {}}, {"id": 2, "result": {"thread": {"id": "t"}}}, {"id": 3, "result": {}},
        {"method": "item/started", "params": {"item": _CHANGE}},
        {"id": 0, "method": "item/fileChange/requestApproval", "params": {"itemId": "i"}},
        {"id": 1, "method": "item/commandExecution/requestApproval", "params": _COMMAND},
        {"method": "item/completed", "params": {"item": _COMMAND | {
            "type": "commandExecution", "exitCode": 0, "commandActions": [{"type": "read", "path": "/a"}]}}},
        {"method": "item/completed", "params": {"item": {"type": "agentMessage", "text": "Hi"}}},
        {"method": "account/rateLimits/updated", "params": {"rateLimits": {
            "primary": {"usedPercent": 1, "windowDurationMins": 300, "resetsAt": 1}}}},
        {"method": "thread/tokenUsage/updated", "params": {"tokenUsage": {"last": {"inputTokens": 1}}}},
        {"method": "turn/completed", "params": {"turn": {"status": "completed", "error": {"message": "m"}}}},
    ],
    "gemini": [
        {"id": 1, "result": {}}, {"id": 2, "result": {"sessionId": "s"}}, {"id": 3, "result": {}},
        {"method": "session/update", "params": {"update": _EDIT}},
        *({"id": 0, "method": "session/request_permission", "params": {"toolCall": call, "options": _OPTIONS}}
          for call in (_EDIT, _RUN)),
        {"method": "session/update", "params": {"update": {"toolCallId": "c", "status": "completed"}}},
        {"method": "session/update", "params": {"update": {
            "sessionUpdate": "agent_message_chunk", "content": {"text": "Hi"}, "_meta": {"usage": {"inputTokens": 1}}}}},
        {"id": 4, "error": None, "result": {"stopReason": "end_turn", "usage": {"inputTokens": 1}}},
    ],
    "copilot": [
        {"type": "assistant.message_delta", "data": {"messageId": "m", "deltaContent": "Hi"}},
        {"type": "tool.execution_start", "data": {"toolName": "view", "arguments": {"path": "a"}}},
        {"type": "result"},
    ],
    "opencode": [
        {"type": "text", "part": {"text": "Hi"}},
        {"type": "tool_use", "part": {"tool": "read", "state": {"input": {"filePath": "a"}}}},
        {"type": "step_finish", "part": {"reason": "stop", "cost": 0.1, "tokens": {
            "input": 1, "output": 1, "reasoning": 1, "cache": {"read": 1, "write": 1}}}},
    ],
    "kimi": [
        {"role": "assistant", "content": "Hi", "tool_calls": [{"function": {"name": "Read", "arguments": "{}"}}]},
        {"status_code": 429, "error_message": "m", "failed_attempt": 1, "delay_ms": 1},
        {"type": "session.resume_hint"},
    ],
    "cursor": [
        {"type": "assistant", "message": {"content": [{"text": "Hi"}]}},
        {"type": "tool_call", "subtype": "started", "tool_call": {"readToolCall": {"args": {"path": "a"}}}},
        {"type": "result", "usage": {"inputTokens": 1, "outputTokens": 1, "cacheReadTokens": 1}},
    ],
    "antigravity": [
        {"step_update": {"step_type": "tool", "state": "DONE", "tool_name": "t", "tool_info": {"parameters": {"a": 1}}}},
        {"event": "result", "result": {"status": "SUCCESS", "response": "Hi", "usage": {"input_tokens": 1}}},
    ],
    "endpoint": [
        {"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]},
        {"usage": {"prompt_tokens": 1, "cost": 0.1, "prompt_tokens_details": {"cached_tokens": 1}}},
    ],
}
# fmt: on


def places(value, path=()):
    """The path to everything in a JSON value."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from places(value[key], (*path, key))


def replaced(value, path, new):
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = replaced(value[path[0]], path[1:], new)
    return copy


async def play(name, messages, folder):
    """The reply, or None for an `AgentError`. Whatever else is raised is a fault."""
    lines = [m if isinstance(m, bytes) else json.dumps(m).encode() for m in messages]
    spec = Spec(folder, access="edit", supervision=Supervisor().supervision)
    async with _session(name, lines, spec) as session:
        conversation = CheckedConversation(session, ErrorAdvice(name, "Log in.", "Retry."), {})
        with suppress(AgentError):
            events = [event async for event in conversation.send("Hello?")]
            for event in events:
                _check(event)
            return text_of(events)
    return None


def _check(event):
    """It can be stored, and added up."""
    if isinstance(event, Usage):
        assert all(0 <= figure < 2**63 for figure in event.model_dump().values() if figure)
    elif isinstance(event, Text | ToolUse):
        use = isinstance(event, ToolUse)
        "".join([event.summary, *event.reads, *event.changes] if use else [event.text]).encode()


def _session(name, lines, spec):
    if name == "endpoint":
        body = b"".join(b"data: %s\n\n" % line for line in lines)
        transport = httpx.MockTransport(lambda request: httpx.Response(200, content=body))
        client = httpx.AsyncClient(transport=transport, base_url="http://localhost")
        return nullcontext(ChatApi(client).chat({}))
    unread = iter(lines)

    async def read_line():
        return next(unread, None)

    async def wait():
        return 0

    child = SimpleNamespace(read_line=read_line, wait=wait, stderr=b"", executables=list)
    child.stray, child.stdout = b"", SimpleNamespace(buffer=b"")
    child.write = child.close_stdin = child.kill = lambda *_: None
    connect = AppServer() if name == "codex-server" else BUILT_IN[name].connect
    return connect(child, spec.folder, spec)
