"""Codex: `sessions/YYYY/MM/DD/rollout-TIME-ID.jsonl`, with every folder's sessions together."""

import json
import os
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

from parley.adapters.homes import home_of
from parley.adapters.sessions import log
from parley.adapters.sessions.base import Draft, Scope, Turn
from parley.adapters.sessions.files import children
from parley.adapters.sessions.log import Facts, LogStore, Placed, Record
from parley.adapters.sessions.turns import call, prompt, said, texts

_INJECTED = r"[a-z]+(?:_[a-z]+)+|skill|image|permissions"
_INJECTED_PLAIN = ("# AGENTS.md instructions", "</image>")
_EDITOR_CONTEXT_END = "## My request for Codex:"
_ID_LENGTH = 36
_OPENING_BYTES = 1024
_FOLDER = re.compile(rb'"session_meta", ?"payload": ?\{[^{}\n]*?"cwd": ?("(?:[^"\\]|\\.)*")')


class CodexStore(LogStore):
    def __init__(self, env: Mapping[str, str]) -> None:
        self.home = str(home_of("codex", env).sessions)

    def files(self, scope: Scope) -> list[str]:
        years = children(self.home)
        return log.logs(log.below(log.below(years)))

    def folder(self, key: str) -> str | None:
        """The first record names it before its instructions, which are long."""
        with open(key, "rb", buffering=0) as file:
            start = _FOLDER.search(file.read(_OPENING_BYTES))
        return json.loads(start[1]) if start else None

    def implied(self, path: str) -> Facts:
        return {"id": os.path.basename(path).removesuffix(".jsonl")[-_ID_LENGTH:]}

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
                    undone -= any(turn.role == "user" for turn in self.turns(record))
                case _:
                    yield start, record

    def turns(self, record: Record) -> Iterator[Turn]:
        match record.get("type"), record.get("payload"):
            case "response_item", {"role": "user", "content": content}:
                own = [text for text in texts(content) if not text.startswith(_INJECTED_PLAIN)]
                yield from prompt([t.split(_EDITOR_CONTEXT_END, 1)[-1] for t in own], _INJECTED)
            case "response_item", {"role": "assistant", "content": content}:
                yield from said("assistant", "\n".join(texts(content)))
            case "response_item", {"name": str(name), **item}:
                yield call(name, item.get("arguments", item.get("input")))
            case "response_item", {"call_id": _, "output": output}:
                yield from said("output", "\n".join(texts(output)))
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
