"""Copilot CLI: `session-state/ID/events.jsonl`, with every folder's sessions together."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from parley.adapters.homes import home_of
from parley.adapters.sessions import log
from parley.adapters.sessions.base import Draft, Scope, Turn
from parley.adapters.sessions.files import children
from parley.adapters.sessions.log import Facts, LogStore, Record
from parley.adapters.sessions.turns import (
    INTERRUPTED,
    answer,
    attached,
    call,
    failure,
    prompt,
    said,
    with_call_id,
)

_INJECTED = "system_notification|system_reminder|skill-context|reminder"


class CopilotStore(LogStore):
    def __init__(self, env: Mapping[str, str]) -> None:
        self.home = str(home_of("copilot", env).sessions)

    def files(self, scope: Scope) -> list[str]:
        """Older versions kept each session as `ID.jsonl`."""
        paths = dict.fromkeys(children(self.home))
        return [
            path if path.endswith(".jsonl") else f"{path}{os.sep}events.jsonl"
            for path in paths
            if not path.endswith(".jsonl") or path.removesuffix(".jsonl") not in paths
        ]

    def implied(self, path: str) -> Facts:
        file = Path(path)
        if file.name != "events.jsonl":
            return super().implied(path)
        return {"id": file.parent.name, "title": _given_name(file.with_name("workspace.yaml"))}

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
            case "user.message", {"isAutopilotContinuation": True}:
                pass
            case "user.message", {"content": str(text), **data}:
                files = data.get("attachments")
                words = [attached(None) for _ in files] if isinstance(files, list) else []
                yield from prompt([text, *words], _INJECTED)
            case "assistant.message", {"content": str(text)}:
                yield from said("assistant", text)
            case "tool.execution_start", {"toolName": str(name), **data}:
                yield from with_call_id(data.get("toolCallId"), [call(name, data.get("arguments"))])
            case "tool.execution_complete", dict():
                yield from _result_turns(record["data"])
            case "session.compaction_complete", {"summaryContent": str(text)}:
                yield from said("summary", text)
            case kind, details:
                yield from _stop_turns(kind, details)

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


def _result_turns(data: Record) -> Iterator[Turn]:
    match data:
        case {"result": {"content": str(text)}}:
            is_answer = text.startswith(("User responded:", "User selected:"))
            turns = answer(text) if is_answer else failure(text)  # a refused plan is no error
            yield from with_call_id(data.get("toolCallId"), turns)
        case {"error": {"message": str(text), "code": "failure"}}:
            yield from said("output", text)  # the tool ran, so these are its own words
        case {"error": {"message": str(text)}}:
            yield from failure(text)


def _stop_turns(kind: object, data: object) -> Iterator[Turn]:
    match kind, data:
        case "abort", {"reason": "autopilot_credit_limit"}:
            yield from said("stop", "It reached its limit of credits.")
        case "abort", _:
            yield INTERRUPTED
        case "session.error", {"message": str(why)}:
            yield from said("stop", why)


def _given_name(workspace: Path) -> object:
    """The name that the user gave a session, if any."""
    with suppress(OSError):
        if b"user_named: true" in (about := workspace.read_bytes()):
            import yaml

            with suppress(yaml.YAMLError, AttributeError):
                return yaml.load(about, yaml.BaseLoader).get("name")
    return None
