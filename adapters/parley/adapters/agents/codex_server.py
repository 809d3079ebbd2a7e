"""Codex's app server, the one mode in which it can ask for permission."""

import re
import shlex
from collections.abc import AsyncGenerator, Iterator
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from parley.adapters import permission
from parley.adapters.agents.codex_stream import quota_shares, retry_event, turn_error
from parley.adapters.base import (
    AgentEvent,
    FileEdit,
    PermissionRequest,
    QuotaShare,
    Spec,
    ToolUse,
    Usage,
)
from parley.adapters.json_values import Json, int_at, object_at, objects_at
from parley.adapters.read_access import agent_settings
from parley.adapters.transports.channel import JsonChannel
from parley.adapters.transports.rpc import Rpc
from parley.adapters.transports.session import NewPart, TransportSession
from parley.core.process import ChildProcess
from parley.core.text import split_lines, with_lf


class AppServer:
    """The transport for `codex app-server`.

    Unlike `codex exec`, the server takes no key from its environment, so it is sent `api_key`.
    """

    multi_turn = True

    def __init__(self, api_key: str = "") -> None:
        self._api_key = api_key

    def __call__(self, child: ChildProcess, cwd: Path, spec: Spec) -> nullcontext[TransportSession]:
        return nullcontext(_Thread(child, cwd, spec, self._api_key))


class _Thread(TransportSession):
    def __init__(self, child: ChildProcess, cwd: Path, spec: Spec, api_key: str) -> None:
        self._rpc = Rpc(JsonChannel(child), self._answer, {})
        self._child = child
        self._cwd = cwd
        self._spec = spec
        self._api_key = api_key
        self._id: object = None
        self._edits: dict[str, PermissionRequest] = {}  # by item: a request names only that

    async def ready(self) -> None:
        if self._id:
            return
        await _handshake(self._rpc)
        if self._api_key:
            await self._rpc.call("account/login/start", type="apiKey", apiKey=self._api_key)
        profiles = {}
        if policy := self._spec.policy:
            policy = replace(policy, also=(*policy.also, *_installation(self._child)))
            profiles["parley"] = agent_settings.codex_allow_list(self._spec, policy)
        started = await self._rpc.call(
            "thread/start",
            cwd=str(self._cwd),  # its rules come from here, and stay when a turn moves on
            model=self._spec.model,
            ephemeral=True,
            # With no sandbox to stop it, it must be told to ask, or no edit could be checked.
            approvalPolicy="on-request" if policy else "untrusted",
            approvalsReviewer="user",
            permissions="parley" if policy else ":danger-full-access",
            config={"permissions": profiles},
        )
        self._id = object_at(started, "thread").get("id")

    async def send(self, prompt: str) -> AsyncGenerator[AgentEvent]:
        await self.ready()
        content = [{"type": "text", "text": prompt}]
        usage = Usage()
        await self._rpc.call(
            "turn/start", threadId=self._id, cwd=str(self._spec.folder), input=content
        )
        while True:
            message = await self._rpc.receive()
            match message.get("method"), object_at(message, "params"):
                case "item/started" | "item/completed" as stage, {"item": dict(item)}:
                    for event in await self._take(item, ended=stage == "item/completed"):
                        yield event
                case "thread/tokenUsage/updated", {"tokenUsage": {"last": dict(last)}}:
                    usage.input_tokens += int_at(last, "inputTokens")
                    usage.output_tokens += int_at(last, "outputTokens")
                    usage.cached_tokens += int_at(last, "cachedInputTokens")
                case "error", {"error": dict(error), "willRetry": True}:
                    yield retry_event(_error_text(error))
                case "account/rateLimits/updated", {"rateLimits": dict(limits)}:
                    for share in quota_shares(limits):
                        yield share
                case "turn/completed", {"turn": dict(turn)}:
                    yield usage
                    if turn.get("status") != "completed":
                        raise turn_error(
                            _error_text(dict(object_at(turn, "error"))), gave_up_at_once=True
                        )
                    return

    async def _take(self, item: Json, *, ended: bool) -> Iterator[AgentEvent]:
        if ended:
            worked = item.get("status") == "completed"
            await permission.report_ended(self._spec, item.get("id"), worked=worked)
        return self._events(item, ended=ended)

    def _events(self, item: Json, *, ended: bool) -> Iterator[AgentEvent]:
        match item:
            case {"type": "agentMessage", "text": str(text)} if ended:
                yield NewPart(text)
            case {"type": "mcpToolCall", "tool": tool} if not ended:
                yield ToolUse(f"Use {tool}")
            case {"type": "commandExecution", "command": str(line)} if ended:
                reads = [a for a in objects_at(item, "commandActions") if a.get("type") == "read"]
                paths = tuple(str(read.get("path")) for read in reads)
                yield ToolUse(f"Run {_unwrapped(line)}", paths if item.get("exitCode") == 0 else ())
            case {"type": "fileChange"} if not ended:
                self._edits[str(item.get("id"))] = permission.edit_request(
                    _changes(item), _parse_edits(item)
                )
            case {"type": "fileChange"}:
                paths = tuple(map(str, _changes(item)))
                done = paths if item.get("status") == "completed" else ()
                yield ToolUse(f"Edit {', '.join(paths)}", changes=done)

    async def _answer(self, method: object, asked: Json) -> Json | None:
        match method, asked:
            case "item/commandExecution/requestApproval", _:
                request = _command_request(asked, self._spec.folder)
            case "item/fileChange/requestApproval", {"itemId": str(item)} if item in self._edits:
                request = self._edits[item]
            case _:
                return None
        allowed, _ = await permission.decide(self._spec, request, asked.get("itemId"))
        return {"decision": "accept" if allowed else "decline"}


async def ask_quota(child: ChildProcess) -> list[QuotaShare]:
    """Ask the app server how much of the subscription is used.

    `codex exec` does not report that.
    """

    async def ignore(method: object, asked: Json) -> None:
        """With no thread, it has nothing to ask."""

    rpc = Rpc(JsonChannel(child), ignore, {})
    await _handshake(rpc)
    return list(quota_shares(object_at(await rpc.call("account/rateLimits/read"), "rateLimits")))


async def _handshake(rpc: Rpc) -> None:
    client = {"name": "parley", "version": "1"}
    await rpc.call("initialize", clientInfo=client, capabilities={"experimentalApi": True})
    rpc.notify("initialized")


def _installation(child: ChildProcess) -> Iterator[Path]:
    """Yield the paths of Codex's own program, which its sandbox needs in order to run commands."""
    for program in child.executables():
        package = program.parent.parent
        yield package if (package / "codex-package.json").exists() else program


def _error_text(error: Json) -> str:
    return f"{error.get('message') or ''} {error.get('additionalDetails') or ''}"


def _command_request(asked: Json, folder: Path) -> PermissionRequest:
    match asked:
        case {"kind": "command", "command": str(line), "cwd": str(cwd)}:
            return permission.command_request(
                _unwrapped(line), None if Path(cwd) == folder else Path(cwd)
            )
    facts = {key: asked.get(key) for key in ("command", "cwd", "networkApprovalContext")}
    return permission.other_request(str(asked.get("kind")), facts)


def _unwrapped(line: str) -> str:
    """Return the script in `bash -c SCRIPT`.

    Only the system's shells are removed, because the model may name any program as its shell.
    """
    with suppress(ValueError):
        shell, flag, script = shlex.split(line)
        if re.fullmatch(r"(/usr)?/bin/(ba|z)?sh -l?c", f"{shell} {flag}"):
            return script
    return line


def _changes(item: Json) -> dict[Path, str]:
    """Describe the change to each file of a `fileChange` item, for the user to approve."""
    changes: dict[Path, str] = {}
    for change in objects_at(item, "changes"):
        path = Path(str(change.get("path")))
        kind = object_at(change, "kind")
        changes[path] = changes.get(path, "") + f"{kind.get('type')}:\n{change.get('diff')}"
        if target := kind.get("move_path"):
            moved = Path(str(target))
            changes[moved] = changes.get(moved, "") + f"moved from {path}\n"
    return changes


def _parse_edits(item: Json) -> list[FileEdit]:
    edits = []
    for change in objects_at(item, "changes"):
        path = Path(str(change.get("path")))
        diff = str(change.get("diff"))
        match object_at(change, "kind"):
            case {"move_path": str(target)}:
                edits.append(FileEdit(path, replaces=True, deletes=True))
                edits.append(FileEdit(Path(target), replaces=True))
            case {"type": "update"}:  # it fails unless the lines that it removes are still there
                edits.append(FileEdit(path, replaces=False, new_text=partial(_patched, diff)))
            case {"type": "delete"}:
                edits.append(FileEdit(path, replaces=True, deletes=True))
            case _:
                whole = partial(permission.replaced, "", diff, 1)
                edits.append(FileEdit(path, replaces=True, new_text=whole))
    return edits


def _patched(diff: str, text: str) -> str | None:
    """`text` after a unified diff, or None if that was made from another text."""
    lines = split_lines(text)
    _, *parts = re.split(r"(?m)^@@ -(\d+).*\n", with_lf(diff))
    for start, hunk in reversed(list(zip(parts[::2], parts[1::2], strict=True))):
        marked = split_lines(re.sub(r"\n\\ .*", "\0", hunk))  # a last line with no end
        old, new = (
            [line[1:].partition("\0")[0] for line in marked if line[0] in marks]
            for marks in (" -", " +")
        )
        first = int(start) - 1 if old else int(start)  # an insertion names the line before it
        if lines[first : first + len(old)] != old:
            return None
        lines[first : first + len(old)] = new
    return "".join(lines) if parts else None
