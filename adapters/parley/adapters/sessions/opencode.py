"""opencode: one SQLite file, with tables of sessions, their messages and the messages' parts."""

import json
import os
import sqlite3
import time
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from parley.adapters.homes import home_of
from parley.adapters.sessions.base import (
    FoundSession,
    ScanScope,
    SessionDraft,
    SessionHeader,
    SessionStore,
    SessionTurn,
    StoreError,
)
from parley.adapters.sessions.files import MAX_LINE_BYTES
from parley.adapters.sessions.jsonl import parsed
from parley.adapters.sessions.turns import (
    GAP,
    INTERRUPTED,
    attachment_label,
    call_turn,
    error_turns,
    is_parleys_prompt,
    result_turns,
    text_turns,
)
from parley.core.paths import data_folder
from parley.core.text import count

LOCK_TIMEOUT_SECONDS = 0.3

# Any other tool words its own errors, and could word one like the user's refusal.
_BUILT_IN_TOOLS = (
    *("apply_patch", "bash", "codesearch", "edit", "glob", "grep", "list", "lsp", "multiedit"),
    *("patch", "read", "skill", "task", "todowrite", "webfetch", "websearch", "write"),
)
_SESSIONS = """
select id, cast(ifnull(time_updated, 0) as integer) from session
where parent_id is null and time_archived is null
and typeof(id) = 'text' and typeof(directory) = 'text'
"""
_ARCHIVED = "select directory from session where parent_id is null and time_archived is not null"
_PART_COUNT = "select count(*) from part where session_id = ?"
# What the user has undone stays, from the message that `revert` names, until their next prompt.
_MESSAGES = """
select id, cast(data as blob) from message where session_id = ?1 and not exists (
    select 1 from session join message as undone
    on undone.id = iif(json_valid(revert), json_extract(revert, '$.messageID'), null)
    where session.id = ?1
    and (message.time_created, message.id) >= (undone.time_created, undone.id)
) order by time_created {0}, id {0}
"""
_PARTS = f"""
select iif(length(cast(data as blob)) <= {MAX_LINE_BYTES}, cast(data as blob), null)
from part where message_id = ? order by id
"""
_LAST_MODEL = """
select json_extract(data, '$.providerID') || '/' || json_extract(data, '$.modelID') as name
from message where name is not null order by rowid desc limit 1
"""
_HEAD = """
select directory, title, (select total(length(cast(data as blob))) from part where session_id = ?1)
from session where id = ?1
"""


class OpencodeStore(SessionStore):
    """Reads and drafts opencode's sessions."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self.home = str(home_of("opencode", env).sessions)
        self._settings = home_of("opencode", env).settings

    def scan(self, scope: ScanScope, ignored: Container[str]) -> Iterator[FoundSession]:
        if os.path.isfile(self.home):
            with self._connect() as database:
                for key, updated_ms in database.execute(_SESSIONS).fetchall():
                    if key not in ignored:
                        (parts,) = database.execute(_PART_COUNT, (key,)).fetchone()
                        yield FoundSession(key, updated_ms * 10**6, parts)

    def unlisted_notice(self, scope: ScanScope) -> str | None:
        if not os.path.isfile(self.home):  # it moves them into its database when it next starts
            older = len(list(Path(self.home).parent.glob("storage/session/*/*.json")))
            return f"{count(older, 'session')} in opencode's older format" if older else None
        with self._connect() as database:
            folders = [folder for (folder,) in database.execute(_ARCHIVED)]
        number = sum(scope.everywhere or folder in scope.folders for folder in folders)
        return f"{count(number, 'archived session')} of opencode" if number else None

    def folder(self, key: str) -> str | None:
        with self._connect() as database:
            rows = database.execute("select directory from session where id = ?", (key,))
            return next((str(folder) for (folder,) in rows), None)

    def header(self, key: str) -> SessionHeader | None:
        title = next((turn.text for turn in self.forward(key) if turn.role == "user"), None)
        if title is None or is_parleys_prompt(title):
            return None
        with self._connect() as database:
            row = database.execute(_HEAD, (key,)).fetchone()
        if not row:
            return None
        folder, name, size = row
        is_named = isinstance(name, str) and name and not name.startswith("New session - ")
        return SessionHeader(key, folder, name if is_named else title, None, int(size))

    def forward(self, key: str) -> Iterator[SessionTurn]:
        for turns in self._messages(key, "asc"):
            yield from turns

    def backward(self, key: str) -> Iterator[SessionTurn]:
        for turns in self._messages(key, "desc"):
            yield from reversed(turns)

    def draft(self, folder: str, turns: Sequence[SessionTurn]) -> SessionDraft:
        """Build a file for `opencode import`, since only opencode writes to its database."""
        began = time.time_ns() // 10**6 - len(turns)
        session = _new_id("ses", ~began)
        model = self._usual_model()
        messages: list[dict[str, Any]] = []
        for at, (role, text, *_) in enumerate(turns, began):
            info = {"id": _new_id("msg", at), "sessionID": session, "role": role, "agent": "build"}
            more: dict[str, Any] = {"model": model, "time": {"created": at}}
            if role == "assistant":
                more = {**model, "time": {"created": at, "completed": at}, "finish": "stop"}
                more |= {"parentID": messages[-1]["info"]["id"], "mode": "build", "cost": 0}
                more["path"] = {"cwd": folder, "root": folder}
                more["tokens"] = {"input": 0, "output": 0, "reasoning": 0}
                more["tokens"]["cache"] = {"read": 0, "write": 0}
            part = {"id": _new_id("prt", at), "sessionID": session, "messageID": info["id"]}
            messages.append({"info": info | more, "parts": [part | {"type": "text", "text": text}]})
        about = {"id": session, "slug": "carried", "title": turns[0].text[:80], "version": "0"}
        times = {"created": began, "updated": began + len(turns)}
        file = data_folder() / f"{session}.json"
        text = json.dumps({"info": {**about, "time": times}, "messages": messages})
        return SessionDraft(session, {file: text}, ("import", str(file)))

    def _usual_model(self) -> dict[str, str]:
        """Return the user's configured or last used model, which a session must name.

        opencode's interface replaces a model that it does not know.
        """
        from parley.adapters.cli_description import read_settings
        from parley.core import jsonc

        name = read_settings(self._settings, jsonc.loads).get("model")
        if not name:
            with suppress(StoreError), self._connect() as database:
                (name,) = database.execute(_LAST_MODEL).fetchone() or (None,)
        provider, _, model = str(name or "unknown/unknown").partition("/")
        return {"providerID": provider, "modelID": model}

    def _messages(self, key: str, order: str) -> Iterator[list[SessionTurn]]:
        with self._connect() as database:
            for message, data in database.execute(_MESSAGES.format(order), (key,)):
                about = parsed(data)
                parts = database.execute(_PARTS, (message,))
                turns = [turn for (part,) in parts for turn in _part_turns(about, parsed(part))]
                yield [*turns, *_stop_turns(about)]

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        address = f"{Path(self.home).as_uri()}?mode=ro"
        try:
            with closing(
                sqlite3.connect(address, timeout=LOCK_TIMEOUT_SECONDS, uri=True)
            ) as database:
                yield database
        except sqlite3.Error as cause:
            raise StoreError(str(cause)) from cause


def _part_turns(message: object, part: object) -> Iterator[SessionTurn]:
    match message, part:
        case (None, _) | (_, None):
            yield GAP
        case _, {"synthetic": True} | {"ignored": True}:
            pass
        case {"role": "user"}, {"type": "text", "text": str(text)}:
            yield from text_turns("user", text)
        case {"role": "user"}, {"type": "file", "mime": media_type}:
            yield from text_turns("user", attachment_label(media_type))
        case dict(about), {"type": "text", "text": str(text)}:
            yield from text_turns("summary" if about.get("summary") is True else "assistant", text)
        case _, {"type": "tool", "tool": str(name), "state": dict(state)}:
            yield call_turn(name, state.get("input"))
            if state.get("output"):
                yield from result_turns(name, str(state["output"]))
            elif name in _BUILT_IN_TOOLS:
                yield from error_turns(str(state.get("error") or "").removeprefix("Error: "))
            else:
                yield from text_turns("output", str(state.get("error") or ""))


def _stop_turns(message: object) -> Iterator[SessionTurn]:
    match message:
        case {"error": {"name": "MessageAbortedError"}}:
            yield INTERRUPTED
        case {"error": {"data": {"message": str(why)}} | {"name": str(why)}}:
            yield from text_turns("stop", why)


def _new_id(kind: str, milliseconds: int) -> str:
    """Return a new id that starts with the time, because opencode orders messages by id."""
    return f"{kind}_{(milliseconds << 12) % 2**48:012x}{os.urandom(7).hex()}"
