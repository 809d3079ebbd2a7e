"""Qwen Code: `projects/SLUG/chats/ID.jsonl`, a tree of messages in the form of Google's API."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO, ClassVar

from parley.adapters.homes import home_of
from parley.adapters.sessions import jsonl
from parley.adapters.sessions.base import ScanScope, SessionDraft, SessionTurn
from parley.adapters.sessions.jsonl import Facts, JsonlStore, PlacedRecord, Record
from parley.adapters.sessions.turns import (
    INTERRUPTED,
    attachment_labels,
    function_parts,
    prompt_turns,
    text_turns,
    texts,
)

_INJECTED = "system-reminder|task-notification|qwen:[\\w-]+"
_MID_TURN = "\n[User message received during tool execution]: "
_AFTER_SUMMARY = "Resume the prior task using the summary above."


class QwenStore(JsonlStore):
    """Reads and drafts Qwen Code's sessions."""

    late_facts: ClassVar = {
        "title": b'"customTitle"',
        "topic": b'"customTitle"',
        "branch": b'"gitBranch"',
    }

    def __init__(self, env: Mapping[str, str]) -> None:
        self.home = str(home_of("qwen", env).sessions)

    def files(self, scope: ScanScope) -> list[str]:
        return jsonl.jsonl_files(
            f"{project}{os.sep}chats" for project in jsonl.project_folders(self.home, scope)
        )

    def facts(self, record: Record) -> Facts:
        facts = {"folder": record.get("cwd"), "branch": record.get("gitBranch")}
        match record.get("subtype"), record.get("systemPayload"):
            case "custom_title", {"customTitle": title, "titleSource": "manual"}:
                facts["title"] = title
            case "custom_title", {"customTitle": title}:
                facts["topic"] = title
            case "parent_session", _:
                facts["hidden"] = True
        return facts

    def current_records(self, file: BinaryIO) -> Iterator[PlacedRecord]:
        return jsonl.current_branch(self, file)

    def turns(self, record: Record) -> Iterator[SessionTurn]:
        match record:
            case {"isSidechain": True}:
                pass
            case {"type": "user", "message": {"parts": parts}}:
                if record.get("provenance", "real_user") == "real_user":
                    own = [text.removeprefix(_MID_TURN) for text in texts(parts)]
                    yield from prompt_turns(own + attachment_labels(parts), _INJECTED)
            case {"type": "assistant" | "tool_result", "message": {"parts": parts}}:
                if record["type"] == "assistant":
                    yield from text_turns("assistant", "".join(texts(parts)))
                yield from function_parts(parts)
            case {"systemPayload": dict(payload)}:
                yield from _system_turns(payload)

    def draft(self, folder: str, turns: Sequence[SessionTurn]) -> SessionDraft:
        session = jsonl.new_id()
        parent = None
        items = []
        for role, text, *_ in turns:
            item = {
                "uuid": jsonl.new_id(),
                "parentUuid": parent,
                "sessionId": session,
                "type": role,
            }
            message = {"role": "user" if role == "user" else "model", "parts": [{"text": text}]}
            about = {"timestamp": jsonl.timestamp(), "cwd": folder, "version": "0"}
            items.append({**item, **about, "message": message})
            parent = item["uuid"]
        file = Path(self.home, jsonl.slug(os.path.normcase(folder)), "chats", f"{session}.jsonl")
        return SessionDraft(session, {file: jsonl.json_lines(items)})


def _system_turns(payload: Record) -> Iterator[SessionTurn]:
    """Read a summary, an error or an interruption from one of Qwen's own records."""
    match payload:
        case {"compressedHistory": [{"parts": parts}, *_]}:
            # A fast compression only drops tool output, so its history starts with a prompt.
            summary, instruction, _ = "".join(texts(parts)).partition(_AFTER_SUMMARY)
            if instruction or "<state_snapshot>" in summary:
                yield from text_turns("summary", summary)
        case {"uiEvent": {"subagent_id": str()}}:
            pass
        case {"uiEvent": {"event.name": "qwen-code.api_error", "error_message": str(why)}}:
            yield from text_turns("stop", why)
        case {"state": "error", "error": {"message": str(why)}}:
            yield from text_turns("stop", why)
        case {"state": "cancelled"}:
            yield INTERRUPTED
