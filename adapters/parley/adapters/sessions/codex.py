"""Codex: `sessions/YYYY/MM/DD/rollout-TIME-ID.jsonl`, with every folder's sessions together."""

import json
import os
import re
import time
import zlib
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from parley.adapters.homes import home_of
from parley.adapters.sessions import codex_rollouts as rollouts
from parley.adapters.sessions import jsonl
from parley.adapters.sessions.base import (
    FoundSession,
    ScanScope,
    SessionDraft,
    SessionTurn,
    StoreError,
)
from parley.adapters.sessions.files import children, lines_forward
from parley.adapters.sessions.jsonl import Facts, JsonlStore, PlacedRecord, Record
from parley.adapters.sessions.turns import (
    INTERRUPTED,
    answer_turns,
    attachment_labels,
    call_turn,
    prompt_turns,
    text_turns,
    texts,
    user_command_turns,
    with_call_id,
)
from parley.core.text import count

_INJECTED = r"[a-z]+(?:_[a-z]+)+|skill|image|permissions"
_INJECTED_PLAIN = ("# AGENTS.md instructions", "</image>")
_EDITOR_CONTEXT_END = "## My request for Codex:"
_REPLIES = r"(?s)\s*<send_user_message_question_reply>(.*)</send_user_message_question_reply>\s*"
_SHELL_COMMAND = r"(?s)<user_shell_command>\s*<command>(.*?)</command>\s*<result>(.*)</result>"
_OLDER_FOLDER = r"<environment_context>\s*(?:<cwd>|Current working directory: )([^<\n]+)"
_OPENING_BYTES = 1024
_FOLDER = re.compile(rb'"session_meta", ?"payload": ?\{[^{}\n]*?"cwd": ?("(?:[^"\\]|\\.)*")')


class CodexStore(JsonlStore):
    """Reads and drafts Codex's sessions."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self.home = str(home_of("codex", env).sessions)

    def files(self, scope: ScanScope) -> list[str]:
        """Return each thread's latest file. Going back in a thread starts a new file for it."""
        return list(rollouts.latest_by_thread(self._rollouts()).values())

    def scan(self, scope: ScanScope, ignored: Container[str]) -> Iterator[FoundSession]:
        """Add each thread's name, which is kept in another file, to its revision."""
        for found in super().scan(scope, ignored):
            if name := self._names.get(rollouts.thread_of(found.key)):
                tag = zlib.crc32(name.encode(errors="replace")) >> 10 << 40  # above any size
                yield found._replace(revision=found.revision + tag)
            else:
                yield found

    def unlisted_notice(self, scope: ScanScope) -> str | None:
        def is_in_scope(path: str) -> bool:
            with suppress(OSError, StoreError, ValueError):
                return scope.everywhere or self.folder(path) in scope.folders
            return False

        number = sum(map(is_in_scope, rollouts.latest_by_thread(self._archived()).values()))
        counts = [count(number, "archived session")] if number else []
        # Its first releases wrote one JSON file for a session, which names no folder.
        if scope.everywhere and (first := sum(p.endswith(".json") for p in children(self.home))):
            counts.append(count(first, "older session"))
        return f"{' and '.join(counts)} of Codex" if counts else None

    def open(self, key: str) -> BinaryIO:
        return rollouts.open_whole(key, lambda: [*self._rollouts(), *self._archived()])

    def folder(self, key: str) -> str | None:
        """Read the folder from the start of the first record, before its long instructions."""
        start = _FOLDER.search(rollouts.read(key, _OPENING_BYTES))
        return json.loads(start[1]) if start else None

    def facts_from_path(self, path: str) -> Facts:
        thread = rollouts.thread_of(path)
        return {"id": thread, "title": self._names.get(thread)}

    def _rollouts(self) -> list[str]:
        return jsonl.jsonl_files(
            jsonl.children_of(jsonl.children_of(children(self.home))), rollouts.COMPRESSED
        )

    def _archived(self) -> list[str]:
        folder = os.path.join(os.path.dirname(self.home), "archived_sessions")
        return jsonl.jsonl_files([folder], rollouts.COMPRESSED)

    @cached_property
    def _names(self) -> dict[str, str]:
        """The names that threads were given, by id. A later line replaces an earlier one."""
        with suppress(OSError), Path(self.home).with_name("session_index.jsonl").open("rb") as file:
            entries = [record for _, record in jsonl.records(lines_forward(file)) if record]
            return {str(each.get("id")): str(each.get("thread_name") or "") for each in entries}
        return {}

    def facts(self, record: Record) -> Facts:
        match record:
            case {"type": "session_meta", "payload": dict(meta)}:
                git = meta.get("git")
                source = meta.get("source")
                return {
                    "id": meta.get("id"),
                    "folder": meta.get("cwd"),
                    "branch": isinstance(git, dict) and git.get("branch"),
                    "hidden": isinstance(source, dict) and "custom" not in source,  # a sub-agent
                }
            case {"type": "turn_context", "payload": {"cwd": folder}}:
                return {"folder": folder}
            case {"type": "message", "role": "user", "content": content}:
                named = re.match(_OLDER_FOLDER, "".join(texts(content)))
                return {"folder": named and named[1]}
        return {}

    def current_records(self, file: BinaryIO) -> Iterator[PlacedRecord]:
        undone = 0
        for start, record in super().current_records(file):
            match record:
                case {"payload": {"type": "thread_rolled_back", "num_turns": int(number)}}:
                    undone += number
                case dict() if undone > 0:
                    if jsonl.begins_turn(self.turns(record)):
                        undone -= 1
                case _:
                    yield start, record

    def turns(self, record: Record) -> Iterator[SessionTurn]:
        if "payload" not in record:  # older versions wrote the items bare
            record = {"type": "response_item", "payload": record}
        match record.get("type"), record["payload"]:
            case "response_item", {"role": "user", "content": content}:
                yield from _prompt_turns(content)
            case "response_item", {"role": "assistant", "content": content}:
                yield from text_turns("assistant", "\n".join(texts(content)))
            case "response_item", {"name": str(name), **item}:
                call = call_turn(
                    _tool_name(name, item.get("namespace")),
                    item.get("arguments", item.get("input")),
                )
                yield from with_call_id(item.get("call_id"), [call])
            case "response_item", {"call_id": call_id, "output": output}:
                text = "\n".join(texts(output))
                if text.startswith('{"answers":'):
                    yield from with_call_id(call_id, answer_turns(text))
                else:
                    yield from text_turns("output", text)
            case "response_item", {"type": "local_shell_call" | "web_search_call" as kind, **item}:
                yield call_turn(kind.removesuffix("_call"), item.get("action"))
            case "compacted", {"message": str(summary)}:
                yield from text_turns("summary", summary)
            case _, payload:
                yield from _stop_turns(payload)

    def draft(self, folder: str, turns: Sequence[SessionTurn]) -> SessionDraft:
        import tomllib

        from parley.adapters.cli_description import read_settings

        session = jsonl.new_id()
        now = jsonl.timestamp()
        settings = read_settings(Path(self.home).with_name("config.toml"), tomllib.loads)
        meta = {"id": session, "timestamp": now, "cwd": folder, "source": "cli"}
        meta |= {"originator": "parley", "cli_version": "0.0.0"}
        meta["model_provider"] = settings.get("model_provider", "openai")  # its picker filters
        items: list[tuple[str, Record]] = [("session_meta", meta)]
        for role, text, *_ in turns:
            kind, speaker = ("input_text", "user") if role == "user" else ("output_text", "agent")
            content = [{"type": kind, "text": text}]
            items.append(("response_item", {"type": "message", "role": role, "content": content}))
            items.append(("event_msg", {"type": f"{speaker}_message", "message": text}))
        name = time.strftime(f"%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S-{session}.jsonl")
        lines = jsonl.json_lines({"timestamp": now, "type": t, "payload": p} for t, p in items)
        return SessionDraft(session, {Path(self.home, name): lines})


def _tool_name(name: str, namespace: object) -> str:
    """Add an MCP server's name to its tool's, so that it cannot pass for one of Codex's own."""
    return f"{namespace}/{name}" if str(namespace).startswith("mcp__") else name


def _stop_turns(payload: object) -> Iterator[SessionTurn]:
    match payload:
        case {"type": "turn_aborted", "reason": str(reason)} if reason != "interrupted":
            yield from text_turns("stop", f"Its turn was ended: {reason.replace('_', ' ')}.")
        case {"type": "turn_aborted"}:
            yield INTERRUPTED
        case {"type": "error", "message": str(why)} | {"error": {"message": str(why)}}:
            yield from text_turns("stop", why)


def _prompt_turns(content: object) -> Iterator[SessionTurn]:
    own = []
    for text in texts(content):
        if ran := re.match(_SHELL_COMMAND, text):
            yield from user_command_turns(ran[1])
            yield from text_turns("output", ran[2])
        elif not text.startswith(_INJECTED_PLAIN):
            own.append(_replies(text.split(_EDITOR_CONTEXT_END, 1)[-1]))
    yield from prompt_turns(own + attachment_labels(content), _INJECTED)


def _replies(text: str) -> str:
    """Unwrap the user's answers to Codex's asynchronous questions, which arrive as JSON."""
    if not (wrapped := re.fullmatch(_REPLIES, text)):
        return text
    try:
        return "\n".join(f"{r['question']} {r['answer']}" for r in json.loads(wrapped[1]))
    except (ValueError, RecursionError, TypeError, KeyError):
        return wrapped[1]
