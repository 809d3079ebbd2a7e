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
from parley.adapters.sessions import log
from parley.adapters.sessions.base import Draft, Found, Scope, StoreError, Turn
from parley.adapters.sessions.files import children, lines_forward
from parley.adapters.sessions.log import Facts, LogStore, Placed, Record
from parley.adapters.sessions.turns import (
    INTERRUPTED,
    answer,
    attachments,
    call,
    prompt,
    said,
    texts,
)
from parley.core.text import count

_INJECTED = r"[a-z]+(?:_[a-z]+)+|skill|image|permissions"
_INJECTED_PLAIN = ("# AGENTS.md instructions", "</image>")
_EDITOR_CONTEXT_END = "## My request for Codex:"
_OPENING_BYTES = 1024
_FOLDER = re.compile(rb'"session_meta", ?"payload": ?\{[^{}\n]*?"cwd": ?("(?:[^"\\]|\\.)*")')


class CodexStore(LogStore):
    def __init__(self, env: Mapping[str, str]) -> None:
        self.home = str(home_of("codex", env).sessions)

    def files(self, scope: Scope) -> list[str]:
        """Going back in a thread starts a new file for it, so only its latest counts."""
        return list(rollouts.latest_by_thread(self._rollouts()).values())

    def scan(self, scope: Scope, ignored: Container[str]) -> Iterator[Found]:
        """A thread's name is kept apart from its records, and is part of its revision."""
        for found in super().scan(scope, ignored):
            if name := self._names.get(rollouts.thread_of(found.key)):
                tag = zlib.crc32(name.encode(errors="replace")) >> 10 << 40  # above any size
                yield found._replace(revision=found.revision + tag)
            else:
                yield found

    def unlisted(self, scope: Scope) -> str | None:
        def is_in_scope(path: str) -> bool:
            with suppress(OSError, StoreError, ValueError):
                return scope.everywhere or self.folder(path) in scope.folders
            return False

        number = sum(map(is_in_scope, rollouts.latest_by_thread(self._archived()).values()))
        return f"{count(number, 'archived session')} of Codex" if number else None

    def open(self, key: str) -> BinaryIO:
        return rollouts.open_whole(key, lambda: [*self._rollouts(), *self._archived()])

    def folder(self, key: str) -> str | None:
        """The first record names it before its instructions, which are long."""
        start = _FOLDER.search(rollouts.read(key, _OPENING_BYTES))
        return json.loads(start[1]) if start else None

    def implied(self, path: str) -> Facts:
        thread = rollouts.thread_of(path)
        return {"id": thread, "title": self._names.get(thread)}

    def _rollouts(self) -> list[str]:
        return log.logs(log.below(log.below(children(self.home))), rollouts.COMPRESSED)

    def _archived(self) -> list[str]:
        folder = os.path.join(os.path.dirname(self.home), "archived_sessions")
        return log.logs([folder], rollouts.COMPRESSED)

    @cached_property
    def _names(self) -> dict[str, str]:
        """The names that threads were given, by id. A later line replaces an earlier one."""
        with suppress(OSError), Path(self.home).with_name("session_index.jsonl").open("rb") as file:
            entries = [record for _, record in log.records(lines_forward(file)) if record]
            return {str(each.get("id")): str(each.get("thread_name") or "") for each in entries}
        return {}

    def stop(self, record: Record) -> str | None:
        match record.get("payload"):
            case {"type": "turn_aborted"}:
                return INTERRUPTED
            case {"type": "error", "message": str(why)} | {"error": {"message": str(why)}}:
                return why
        return None

    def facts(self, record: Record) -> Facts:
        match record:
            case {"type": "session_meta", "payload": dict(meta)}:
                git, source = meta.get("git"), meta.get("source")
                return {
                    "id": meta.get("id"),
                    "folder": meta.get("cwd"),
                    "branch": isinstance(git, dict) and git.get("branch"),
                    "hidden": isinstance(source, dict) and "custom" not in source,  # a sub-agent
                }
            case {"type": "turn_context", "payload": {"cwd": folder}}:
                return {"folder": folder}
        return {}

    def standing(self, file: BinaryIO) -> Iterator[Placed]:
        undone = 0
        for start, record in super().standing(file):
            match record:
                case {"payload": {"type": "thread_rolled_back", "num_turns": int(number)}}:
                    undone += number
                case dict() if undone > 0:
                    undone -= log.begins_turn(self.turns(record))
                case _:
                    yield start, record

    def turns(self, record: Record) -> Iterator[Turn]:
        match record.get("type"), record.get("payload"):
            case "response_item", {"role": "user", "content": content}:
                own = [text for text in texts(content) if not text.startswith(_INJECTED_PLAIN)]
                own = [text.split(_EDITOR_CONTEXT_END, 1)[-1] for text in own]
                yield from prompt(own + attachments(content), _INJECTED)
            case "response_item", {"role": "assistant", "content": content}:
                yield from said("assistant", "\n".join(texts(content)))
            case "response_item", {"name": str(name), **item}:
                yield call(name, item.get("arguments", item.get("input")))
            case "response_item", {"call_id": _, "output": output}:
                text = "\n".join(texts(output))
                yield from answer(text) if text.startswith('{"answers":') else said("output", text)
            case "response_item", {"type": "local_shell_call" | "web_search_call" as kind, **item}:
                yield call(kind.removesuffix("_call"), item.get("action"))
            case "compacted", {"message": str(summary)}:
                yield from said("summary", summary)

    def draft(self, folder: str, turns: Sequence[Turn]) -> Draft:
        import tomllib

        from parley.adapters.description import read_settings

        session, now = log.new_id(), log.timestamp()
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
        lines = log.json_lines({"timestamp": now, "type": t, "payload": p} for t, p in items)
        return Draft(session, {Path(self.home, name): lines})
