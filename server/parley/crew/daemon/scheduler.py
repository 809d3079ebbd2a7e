"""Starts missions when they are due.

Missions are rows of ours rather than DBOS schedules, so a tick is taken in the transaction that
starts its session, and can be skipped for overlap or for the cap.
"""

import time

from sqlalchemy import Connection, select

from parley.crew import tables
from parley.crew.context import Crew
from parley.crew.daemon.dispatch import MAX_SLEEP_SECONDS
from parley.crew.operations.missions import run_due_mission
from parley.crew.results import Mission
from parley.crew.state import missions


async def run_missions(crew: Crew) -> None:
    """Keep sleeping until the next mission is due, and starting it."""
    while True:
        revision = crew.changes.revision
        mission = await crew.store.read(_next_mission)
        now = time.time()
        if not (mission and mission.next_at):
            await crew.changes.wait(revision)
        elif (remaining := mission.next_at - now) > 0:
            await crew.changes.wait(revision, min(remaining, MAX_SLEEP_SECONDS))
        else:
            await run_due_mission(crew, mission, now)


def _next_mission(db: Connection) -> Mission | None:
    next_at = tables.missions.c.next_at
    name = db.scalar(select(tables.missions.c.name).where(next_at > 0).order_by(next_at).limit(1))
    return missions.get(db, name) if name else None
