"""Copilot CLI: `session-state/ID/events.jsonl`, with every folder's sessions together."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from parley.adapters.homes import home_of
from parley.adapters.sessions import log
from parley.adapters.sessions.base import Draft, Scope, Turn
from parley.adapters.sessions.files import children
from parley.adapters.sessions.log import Facts, LogStore, Record
from parley.adapters.sessions.turns import INTERRUPTED, answer, attached, call, prompt, said

_INJECTED = "system_notification|system_reminder|skill-context|reminder"


class CopilotStore(LogStore):
    def __init__(self, env: Mapping[str, str]) -> None:
        self.home = str(home_of("copilot", env).sessions)

    def files(self, scope: Scope) -> list[str]:
        return [f"{session}{os.sep}events.jsonl" for session in children(self.home)]

    def implied(self, path: str) -> Facts:
        return {"id": Path(path).parent.name}

    def facts(self, record: Record) -> Facts:
        match record:
            case {"type": "session.start" | "session.resume", "data": {"context": dict(context)}}:
                return {"folder": context.get("cwd"), "branch": context.get("branch")}
        return {}

    def turns(self, record: Record) -> Iterator[Turn]:
        if record.get("agentId"):  # a sub-agent's
            return
        match record.get("type"), record.get("data"):
            case _, {"parentToolCallId": str()}:
                pass
            case "user.message", {"content": str(text), **data}:
                files = data.get("attachments")
                words = [attached(None) for _ in files] if isinstance(files, list) else []
                yield from prompt([text, *words], _INJECTED)
            case "assistant.message", {"content": str(text)}:
                yield from said("assistant", text)
            case "tool.execution_start", {"toolName": str(name), **data}:
                yield call(name, data.get("arguments"))
            case "tool.execution_complete", (
                {"result": {"content": str(text)}} | {"error": {"message": str(text)}}
            ):
                is_answer = text.startswith(("User responded:", "User selected:"))
                yield from answer(text) if is_answer else said("output", text)
            case "session.compaction_complete", {"summaryContent": str(text)}:
                yield from said("summary", text)

    def stop(self, record: Record) -> str | None:
        match record:
            case {"type": "abort"}:
                return INTERRUPTED
            case {"type": "session.error", "data": {"message": str(why)}}:
                return why
        return None

    def draft(self, folder: str, turns: Sequence[Turn]) -> Draft:
        session, now = log.new_id(), log.timestamp()
        start = {"sessionId": session, "version": 1, "producer": "parley", "copilotVersion": "0"}
        events = [("session.start", start | {"startTime": now, "context": {"cwd": folder}})]
        for role, text, *_ in turns:
            events.append((f"{role}.message", {"content": text, "messageId": log.new_id()}))
        ids = [None, *(log.new_id() for _ in events)]
        items = (
            {"type": kind, "data": data, "id": ids[n + 1], "parentId": ids[n], "timestamp": now}
            for n, (kind, data) in enumerate(events)
        )
        return Draft(session, {Path(self.home, session, "events.jsonl"): log.json_lines(items)})
