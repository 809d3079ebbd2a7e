"""Reads and writes a session's row and its log."""

import secrets
import time
from collections.abc import Mapping
from typing import Any, TypeAlias

from sqlalchemy import Column, ColumnElement, Connection, Row, and_

from parley.core.errors import UsageError
from parley.core.secrets import without_secrets
from parley.core.text import storable
from parley.crew.results import EntryKind
from parley.crew.tables import entries, notices, received_messages, sessions

AnyRow: TypeAlias = Row[*tuple[Any, ...]]
# SQLAlchemy's rows are untyped, so these only tell the reader which table a row is from.
SessionRow: TypeAlias = AnyRow
EntryRow: TypeAlias = AnyRow
AskRow: TypeAlias = AnyRow
PostRow: TypeAlias = AnyRow

CREW = "crew"  # the sender of what Parley itself says


def new_id() -> str:
    return secrets.token_hex(5)


def label(session: SessionRow) -> str:
    """Return a session's name, PERSONA#ID."""
    return f"{session.persona}#{session.id}"


def masked(text: str) -> str:
    """Mask the secrets in text that may go to another vendor's agent, to a chat or into a list."""
    return storable(without_secrets(text))


def unread(session: SessionRow) -> ColumnElement[bool]:
    """Return the SQL condition for the messages that a session has not read."""
    is_later = entries.c.number > session.read
    return and_(entries.c.session == session.id, entries.c.kind == "message", is_later)


def get(db: Connection, session: str) -> SessionRow:
    return db.execute(sessions.select().where(sessions.c.id == session)).one()


def find(db: Connection, name: str) -> SessionRow:
    """Find the session that a user means by an id, the start of one, or PERSONA#ID."""
    return find_by_prefix(db, sessions.c.id, name.rpartition("#")[2], "session", "sessions")


def find_by_prefix(
    db: Connection, ids: Column[str], prefix: str, noun: str, command: str
) -> AnyRow:
    """Return the one row whose id starts with `prefix`. `noun` and `command` are for the error."""
    query = ids.table.select().where(ids.startswith(prefix, autoescape=True)).limit(2)
    found = db.execute(query).all() if prefix else []
    if len(found) != 1:
        problem = f"Several {noun}s start with" if found else f"There is no {noun}"
        raise UsageError(f"{problem} {prefix!r}.", f"`parley crew {command}` lists them.")
    return found[0]


def update(db: Connection, session: str, **values: object) -> None:
    db.execute(
        sessions.update().where(sessions.c.id == session), {"updated": time.time(), **values}
    )


def log(
    db: Connection,
    session: str,
    kind: EntryKind,
    text: str,
    *,
    sender: str = CREW,
    why: str = "",
    awaited: bool = False,
    files: Mapping[str, str] = {},
) -> int:
    """Add an entry to a session's log, and return its number."""
    counted = sessions.update().where(sessions.c.id == session).values(logged=sessions.c.logged + 1)
    number: int = db.execute(counted.returning(sessions.c.logged)).scalar_one()
    words = {"sender": storable(sender), "why": storable(why), "text": storable(text)}
    entry = {"session": session, "number": number, "at": time.time(), "kind": kind, **words}
    db.execute(entries.insert(), entry | {"awaited": awaited, "files": dict(files)})
    return number


def mark_received(db: Connection, thread: str, message: str) -> bool:
    """Record a message's id. Return False if it was recorded before."""
    if db.execute(received_messages.select().filter_by(thread=thread, id=message)).first():
        return False
    db.execute(received_messages.insert().values(thread=thread, id=message))
    return True


def notify(db: Connection, session: SessionRow, text: str, ask: str | None = None) -> None:
    """Queue `text` for the session's thread, if it has one."""
    if session.thread:
        notice = {"session": session.id, "thread": session.thread, "text": storable(text)}
        db.execute(notices.insert(), notice | {"ask": ask})
