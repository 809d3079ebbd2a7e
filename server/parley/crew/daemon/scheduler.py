"""Waiting for the next tick of any mission."""

import time

from sqlalchemy import Connection, select

from parley.crew import tables
from parley.crew.context import Crew
from parley.crew.daemon.dispatch import MAX_SLEEP_SECONDS
from parley.crew.operations.missions import run_due_mission
from parley.crew.results import Mission
from parley.crew.state import missions


async def run_missions(crew: Crew) -> None:
    while True:
        revision, mission = crew.changes.revision, await crew.store.read(_next_mission)
        if not (mission and mission.next_at):
            await crew.changes.after(revision)
        elif (remaining := mission.next_at - (now := time.time())) > 0:
            await crew.changes.after(revision, min(remaining, MAX_SLEEP_SECONDS))
        else:
            await run_due_mission(crew, mission, now)


def _next_mission(db: Connection) -> Mission | None:
    next_at = tables.missions.c.next_at
    name = db.scalar(select(tables.missions.c.name).where(next_at > 0).order_by(next_at).limit(1))
    return missions.get(db, name) if name else None
