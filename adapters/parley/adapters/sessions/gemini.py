"""Gemini CLI: `tmp/NAME/chats/session-*.jsonl`, a log of changes to a list of messages."""

import io
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, ClassVar

from parley.adapters.homes import home_of
from parley.adapters.sessions import jsonl
from parley.adapters.sessions.base import (
    ScanScope,
    SessionDraft,
    SessionHeader,
    SessionTurn,
    StoreError,
)
from parley.adapters.sessions.files import children
from parley.adapters.sessions.jsonl import Facts, JsonlStore, PlacedRecord, Record
from parley.adapters.sessions.turns import (
    INTERRUPTED,
    as_list,
    attachment_labels,
    call_turn,
    function_parts,
    prompt_turns,
    text_turns,
    texts,
)

_MARKER = ".project_root"  # in NAME, and holds the project's path
_INJECTED = "session_context|hook_context"
_ATTACHED = "--- Content from referenced files ---"
# What Gemini puts around the words that the user types while it works.
_STEERING = re.compile(
    r"(?s)User (?:steering update|hints):\n<user_input>\n(.*)\n</user_input>"
    r"\s+Internal instruction: .*"
)
# Messages that Gemini itself sends to its model in the user's name.
_OWN_PROMPTS = ("System: Potential loop detected.", "[System: You ")
_CUT_OFF = "[The previous response was interrupted before it completed.]"
_NOT_ANSWERED = SessionTurn("stop", "Its request failed or was cancelled before it had answered.")


class GeminiStore(JsonlStore):
    """Reads and drafts Gemini CLI's sessions."""

    late_facts: ClassVar = {"topic": b'"summary"'}

    def __init__(self, env: Mapping[str, str]) -> None:
        self._gemini = home_of("gemini", env).folder
        self.home = str(home_of("gemini", env).sessions)
        self._folders: Sequence[str] = ()  # those that were last asked about

    def files(self, scope: ScanScope) -> list[str]:
        """Return each session's file, without the `.json` copies that Gemini has replaced."""
        self._folders = scope.folders
        paths = jsonl.jsonl_files(
            (f"{project}{os.sep}chats" for project in children(self.home)), ".json"
        )
        current = [path for path in paths if path.endswith(".jsonl")]
        older = sorted(
            (p for p in paths if p.endswith(".json")),
            key=lambda p: bool(_project_path(Path(p).parents[1])),
        )
        by_name = {os.path.basename(path) + "l": path for path in older}
        for path in current if by_name else ():
            by_name.pop(os.path.basename(path), None)
        return [*current, *by_name.values()]

    def folder(self, key: str) -> str | None:
        """Return the session's folder.

        Older versions name a project's folder by the hash of its path, and leave no marker.
        """
        project = Path(key).parents[1]
        hashed = (folder for folder in self._folders if _project_hash(folder) == project.name)
        return _project_path(project) or next(hashed, None)

    def open(self, key: str) -> BinaryIO:
        if not key.endswith(".json"):
            return super().open(key)
        session = jsonl.parsed(Path(key).read_bytes())
        if session is None or not isinstance(messages := session.pop("messages", None), list):
            raise StoreError("it has no readable record")
        return io.BytesIO(jsonl.json_lines([session, *messages]).encode(errors="replace"))

    def facts_from_path(self, path: str) -> Facts:
        return {"id": Path(path).stem.rpartition("-")[2], "folder": self.folder(path)}

    def header(self, key: str) -> SessionHeader | None:
        folder = self.folder(key)
        is_parley_run = folder and Path(folder).is_relative_to((self._gemini / "parley").resolve())
        return None if is_parley_run else super().header(key)

    def facts(self, record: Record) -> Facts:
        about = record["$set"] if isinstance(record.get("$set"), dict) else record
        return {
            "id": record.get("sessionId"),
            "topic": about.get("summary"),
            "hidden": record.get("kind") == "subagent",
        }

    def current_records(self, file: BinaryIO) -> Iterator[PlacedRecord]:
        """Yield the last form of each message. Gemini writes one again each time it changes.

        When a request fails or is cancelled, Gemini removes its prompt at once. Such a prompt is
        kept, followed by the notice that says why, or else by the record that removed it.
        """
        done: set[str] = set()
        rewound_to = None
        removal: PlacedRecord | None = None  # set until the message just before it has been read
        for start, record in super().current_records(file):
            match record:
                case {"$rewindTo": str(message)}:
                    removal = None if rewound_to else (start, record)
                    rewound_to = rewound_to or message
                    done.add(message)
                case {"$patch": {"removeIds": list(messages)}}:
                    removal = None if rewound_to else (start, record)
                    done.update(map(str, messages))
                case {"$set": {"messages": list()}}:
                    yield start, record
                    return
                case {"id": str(message)}:
                    is_notice = _is_notice(record)
                    if not rewound_to and message not in done:
                        yield start, record
                    elif removal and is_notice and self._turns(record):
                        removal = (start, record)
                    elif removal and jsonl.begins_turn(self._turns(record)):
                        yield removal
                        yield start, record
                    removal = removal if is_notice else None
                    done.add(message)
                    rewound_to = None if message == rewound_to else rewound_to
                case None:
                    yield start, record

    def turns(self, record: Record) -> Iterator[SessionTurn]:
        words = "".join(texts(record.get("content")))
        match record:
            case {"$set": {"messages": list(messages)}}:
                for message in messages:
                    yield from self.turns(message) if isinstance(message, dict) else ()
            case {"$rewindTo": _} | {"$patch": {"removeIds": _}}:
                yield _NOT_ANSWERED
            case {"type": "user", "content": content}:  # a tool's result is also with its call
                yield from _prompt_turns(content)
            case {"type": "gemini"} if words == _CUT_OFF:
                yield from text_turns("stop", "Its reply was cut off.")
            case {"type": "gemini"}:
                yield from text_turns("assistant", words)
                yield from _call_turns(record.get("toolCalls"))
            case {"type": "info"} if words.startswith("Request cancelled"):
                yield INTERRUPTED
            # Its other errors, such as a server that does not start, end no turn.
            case {"type": "error"} if "API Error" in words:
                yield from text_turns("stop", words)

    def draft(self, folder: str, turns: Sequence[SessionTurn]) -> SessionDraft:
        session = jsonl.new_id()
        now = jsonl.timestamp()
        digest = _project_hash(folder)
        items = [{"sessionId": session, "projectHash": digest, "startTime": now}]
        items[0]["lastUpdated"] = now
        for role, text, *_ in turns:
            # It would leave out, as a command, a prompt that starts so.
            content = f"Prompt: {text}" if role == "user" and text[0] in "/?" else text
            kind = "user" if role == "user" else "gemini"
            items.append({"id": jsonl.new_id(), "timestamp": now, "type": kind, "content": content})
        owner = os.path.normcase(folder)
        project = next(
            (Path(p) for p in children(self.home) if _project_path(Path(p)) == owner), None
        )
        files = {}
        if not project:  # it adopts a folder that has the marker
            project = Path(self.home, f"{jsonl.slug(Path(folder).name).lower()[:40]}-{digest[:8]}")
            files[project / _MARKER] = owner
        name = f"session-{now[:16].replace(':', '-')}-{session[:8]}.jsonl"
        return SessionDraft(session, {**files, project / "chats" / name: jsonl.json_lines(items)})


def _is_notice(record: Record | None) -> bool:
    return record is not None and record.get("type") in ("info", "error")


def _project_hash(folder: str) -> str:
    import hashlib

    return hashlib.sha256(os.fsencode(folder)).hexdigest()


def _project_path(project: Path) -> str | None:
    with suppress(OSError, ValueError):
        return (project / _MARKER).read_text("utf-8-sig").strip()
    return None


def _prompt_turns(content: object) -> Iterator[SessionTurn]:
    blocks = [block for block in texts(content) if not block.startswith(_OWN_PROMPTS)]
    text = "\n".join(map(_without_steering_wrapper, blocks)).partition(_ATTACHED)[0]
    if text.lstrip().startswith("<state_snapshot>"):
        return text_turns("summary", text)
    return prompt_turns([text, *attachment_labels(content)], _INJECTED)


def _without_steering_wrapper(text: str) -> str:
    wrapped = _STEERING.fullmatch(text)
    return wrapped[1] if wrapped else text


def _call_turns(calls: object) -> Iterator[SessionTurn]:
    for call in as_list(calls):
        match call:
            case {"name": str(name)}:
                yield call_turn(name, _arguments(call))
                yield from function_parts(call.get("result"))


def _arguments(call: Record) -> object:
    """Return a call's arguments, with the full path from its result if it gave only a name."""
    match call:
        case {"args": {"file_path": _} as arguments, "resultDisplay": {"filePath": str(path)}}:
            return {**arguments, "file_path": path}
    return call.get("args")
