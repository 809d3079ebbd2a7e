"""Builds the results that show sessions, transcripts and asks to users."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import TypeVar

from sqlalchemy import ColumnElement, Connection, func, select

from parley.core.model import Model
from parley.crew import results
from parley.crew.edits import records
from parley.crew.requests import ListSessions
from parley.crew.state import lifecycle, limits, rows
from parley.crew.state.rows import SessionRow
from parley.crew.tables import asks, entries, sessions, spending

M = TypeVar("M", bound=Model)

PAGE_SIZE = 500


def session(db: Connection, session_id: str) -> results.CrewSession:
    return _to_model(results.CrewSession, rows.get(db, session_id))


def list_sessions(db: Connection, request: ListSessions) -> results.CrewSessions:
    """List the newest trees that match the request, each parent before its children."""
    words = request.words.casefold().split()
    limit = request.limit
    roots = select(sessions.c.root).group_by(sessions.c.root)
    if folder := request.folder:
        below = sessions.c.folder.startswith(folder.rstrip(os.sep) + os.sep, autoescape=True)
        roots = roots.where((sessions.c.folder == folder) | below)
    recent = db.scalars(roots.order_by(func.max(sessions.c.created).desc())).all()
    matching = _matching_ids(db, words, request.state) if words or request.state else None
    recent = [root for root in recent if matching is None or root in matching]
    members = select(*(sessions.c[name] for name in results.ListedSession.model_fields))
    members = members.where(sessions.c.root.in_(recent[:limit]))
    children: dict[str | None, list[SessionRow]] = defaultdict(list)
    for row in db.execute(members.order_by(sessions.c.created)):
        if matching is None or row.id in matching:
            children[row.parent].append(row)
    children[None].reverse()

    def descendants(parent: str | None) -> Iterator[results.ListedSession]:
        for row in children[parent]:
            yield _to_model(results.ListedSession, row)
            yield from descendants(row.id)

    return results.CrewSessions(sessions=list(descendants(None)), more=len(recent) > limit)


def _matching_ids(db: Connection, words: list[str], state: results.State | None) -> set[str]:
    """Return the ids of the matching sessions and their ancestors.

    The match is not done in SQL, because SQLite ignores case only for ASCII.
    """
    column = sessions.c
    about = column.title + " " + column.persona + "#" + column.id + " " + column.folder
    every = db.execute(select(column.id, column.parent, column.state, about)).all()
    parents = {each.id: each.parent for each in every}
    found = set()
    for session_id, _, own_state, text in every:
        if state in (None, own_state) and all(word in text.casefold() for word in words):
            while session_id:
                found.add(session_id)
                session_id = parents[session_id]  # noqa: PLW2901
    return found


def transcript(db: Connection, name: str, after: int) -> results.Transcript:
    """Return a session with one page of its log, starting after entry number `after`."""
    row = rows.find(db, name)
    later = entries.select().filter_by(session=row.id).where(entries.c.number > after)
    page = db.execute(later.order_by(entries.c.number).limit(PAGE_SIZE))
    return results.Transcript(
        session=_to_model(results.CrewSession, row),
        entries=[
            _to_model(results.Entry, entry, is_markdown=_is_markdown(entry)) for entry in page
        ],
        more=row.logged > after + PAGE_SIZE,
        draft=row.draft,
        asks=open_asks(db, asks.c.session == row.id).asks,
        changes=records.changed_turns(db, row),
        used=limits.total_used(db, spending.c.session == row.id),
        is_at_work=lifecycle.has_pending_work(db, row.id),
    )


def _is_markdown(entry: rows.EntryRow) -> bool:
    """Whether an agent wrote the entry. Text from anyone else is shown as it was typed."""
    if entry.kind == "message":
        return bool(re.fullmatch(r"[\w-]+#\w+", entry.sender))
    return entry.kind in ("reply", "brief")


def open_asks(db: Connection, *conditions: ColumnElement[bool]) -> results.Asks:
    about = select(asks, sessions.c.persona, sessions.c.title, sessions.c.folder).join(sessions)
    found = db.execute(about.where(asks.c.status == "open", *conditions).order_by(asks.c.at))
    return results.Asks(
        asks=[
            _to_model(results.Ask, row, kind="question" if row.kind == "halt" else row.kind)
            for row in found
        ]
    )


def count_by_state(db: Connection) -> dict[results.State, int]:
    counts = select(sessions.c.state, func.count()).group_by(sessions.c.state)
    return dict(db.execute(counts).all())


def _to_model(model: type[M], row: rows.AnyRow, **others: object) -> M:
    stored = {name: row._mapping[name] for name in model.model_fields if name not in others}
    return model.model_validate(stored | others)
