"""Copilot CLI: `session-state/ID/events.jsonl`, with every folder's sessions together."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from parley.adapters.homes import home_of
from parley.adapters.sessions import jsonl
from parley.adapters.sessions.base import ScanScope, SessionDraft, SessionTurn
from parley.adapters.sessions.files import children
from parley.adapters.sessions.jsonl import Facts, JsonlStore, Record
from parley.adapters.sessions.turns import (
    INTERRUPTED,
    answer_turns,
    attachment_label,
    call_turn,
    error_turns,
    prompt_turns,
    text_turns,
    with_call_id,
)

_INJECTED = "system_notification|system_reminder|skill-context|reminder"


class CopilotStore(JsonlStore):
    """Reads and drafts Copilot CLI's sessions."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self.home = str(home_of("copilot", env).sessions)

    def files(self, scope: ScanScope) -> list[str]:
        """Return each session's file. Older versions kept each session as `ID.jsonl`."""
        paths = dict.fromkeys(children(self.home))
        return [
            path if path.endswith(".jsonl") else f"{path}{os.sep}events.jsonl"
            for path in paths
            if not path.endswith(".jsonl") or path.removesuffix(".jsonl") not in paths
        ]

    def facts_from_path(self, path: str) -> Facts:
        file = Path(path)
        if file.name != "events.jsonl":
            return super().facts_from_path(path)
        return {"id": file.parent.name, "title": _given_name(file.with_name("workspace.yaml"))}

    def facts(self, record: Record) -> Facts:
        match record:
            case {"type": "session.start" | "session.resume", "data": {"context": dict(context)}}:
                return {"folder": context.get("cwd"), "branch": context.get("branch")}
        return {}

    def turns(self, record: Record) -> Iterator[SessionTurn]:
        if record.get("agentId"):  # a sub-agent's
            return
        match record.get("type"), record.get("data"):
            case _, {"parentToolCallId": str()}:
                pass
            case "user.message", {"isAutopilotContinuation": True}:
                pass
            case "user.message", {"content": str(text), **data}:
                files = data.get("attachments")
                words = [attachment_label(None) for _ in files] if isinstance(files, list) else []
                yield from prompt_turns([text, *words], _INJECTED)
            case "assistant.message", {"content": str(text)}:
                yield from text_turns("assistant", text)
            case "tool.execution_start", {"toolName": str(name), **data}:
                yield from with_call_id(
                    data.get("toolCallId"), [call_turn(name, data.get("arguments"))]
                )
            case "tool.execution_complete", dict():
                yield from _result_turns(record["data"])
            case "session.compaction_complete", {"summaryContent": str(text)}:
                yield from text_turns("summary", text)
            case kind, details:
                yield from _stop_turns(kind, details)

    def draft(self, folder: str, turns: Sequence[SessionTurn]) -> SessionDraft:
        session = jsonl.new_id()
        now = jsonl.timestamp()
        start = {"sessionId": session, "version": 1, "producer": "parley", "copilotVersion": "0"}
        events = [("session.start", start | {"startTime": now, "context": {"cwd": folder}})]
        for role, text, *_ in turns:
            events.append((f"{role}.message", {"content": text, "messageId": jsonl.new_id()}))
        ids = [None, *(jsonl.new_id() for _ in events)]
        items = (
            {"type": kind, "data": data, "id": ids[n + 1], "parentId": ids[n], "timestamp": now}
            for n, (kind, data) in enumerate(events)
        )
        return SessionDraft(
            session, {Path(self.home, session, "events.jsonl"): jsonl.json_lines(items)}
        )


def _result_turns(data: Record) -> Iterator[SessionTurn]:
    match data:
        case {"result": {"content": str(text)}}:
            is_answer = text.startswith(("User responded:", "User selected:"))
            # A refused plan is saved as a result, not as an error.
            turns = answer_turns(text) if is_answer else error_turns(text)
            yield from with_call_id(data.get("toolCallId"), turns)
        case {"error": {"message": str(text), "code": "failure"}}:
            yield from text_turns("output", text)  # the tool ran, so these are its own words
        case {"error": {"message": str(text)}}:
            yield from error_turns(text)


def _stop_turns(kind: object, data: object) -> Iterator[SessionTurn]:
    match kind, data:
        case "abort", {"reason": "autopilot_credit_limit"}:
            yield from text_turns("stop", "It reached its limit of credits.")
        case "abort", _:
            yield INTERRUPTED
        case "session.error", {"message": str(why)}:
            yield from text_turns("stop", why)


def _given_name(workspace: Path) -> object:
    """The name that the user gave a session, if any."""
    with suppress(OSError):
        if b"user_named: true" in (about := workspace.read_bytes()):
            import yaml

            with suppress(yaml.YAMLError, AttributeError):
                return yaml.load(about, yaml.BaseLoader).get("name")
    return None
