"""Reads and updates missions, and starts a run of one."""

from collections.abc import Callable

from sqlalchemy import Connection

from parley.core.errors import UsageError
from parley.crew.results import Mission
from parley.crew.settings import DailyCap
from parley.crew.state import lifecycle, limits, rows
from parley.crew.tables import missions


def find_all(db: Connection, /, **filters: str) -> list[Mission]:
    found = db.execute(missions.select().filter_by(**filters).order_by(missions.c.name))
    return [Mission(**row, paused=row["next_at"] is None) for row in found.mappings()]


def get(db: Connection, name: str) -> Mission:
    if not (found := find_all(db, name=name)):
        problem = f"There is no mission called {name!r}."
        raise UsageError(problem, "`parley crew mission list` lists them.")
    return found[0]


def update(db: Connection, name: str, **values: object) -> Mission:
    db.execute(missions.update().filter_by(name=name), values)
    return get(db, name)


def run(
    db: Connection, mission: Mission, create: Callable[[Connection], str], cap: DailyCap, now: float
) -> Mission:
    """Send the mission's prompt to a new or reused session.

    If it may not run now, this raises `UsageError` before it changes anything.
    """
    last = rows.get(db, mission.session) if mission.session else None
    if last and lifecycle.has_pending_work(db, last.id):
        raise UsageError(
            f"Its last run, {rows.label(last)}, is not over.", "Wait, answer it or stop it."
        )
    if reached := limits.cap_reached(db, cap):
        raise UsageError(reached)
    if not (mission.reuse and last and _can_reuse(last, mission)):
        session = create(db)
        note = "Started a new session."
    elif last.stopped:
        session = create(db)
        note = f"Started a new session, as {rows.label(last)} was stopped."
    else:
        session = last.id
        note = "Woke its session."
    lifecycle.tell_with_new_budget(
        db, session, mission.prompt, sender=f"mission:{mission.name}", why="task"
    )
    return update(db, mission.name, session=session, last_at=now, note=note)


def _can_reuse(session: rows.SessionRow, mission: Mission) -> bool:
    """Whether the session still fits the mission, which may have been edited since."""
    return all(
        getattr(session, field) == getattr(mission, field)
        for field in ("persona", "folder", "thread")
    )
