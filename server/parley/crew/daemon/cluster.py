"""Several workers on one PostgreSQL database: hearing the others' changes, and their silence."""

import anyio
import psycopg
from dbos import DBOS
from sqlalchemy import Connection, func, select
from sqlalchemy.dialects.postgresql import insert

from parley.crew.context import Crew
from parley.crew.store import NOTIFY_CHANNEL, CrewStore
from parley.crew.tables import workers

HEARTBEATS_BEFORE_TAKEOVER = 5

_NOW = func.extract("epoch", func.clock_timestamp())  # one clock for all machines


async def send_heartbeats(crew: Crew, worker: str) -> None:
    while True:
        patience = crew.settings().takeover
        await anyio.to_thread.run_sync(record_heartbeat, crew.store, worker, patience)
        await anyio.sleep(patience / HEARTBEATS_BEFORE_TAKEOVER)


async def take_over(crew: Crew) -> None:
    """DBOS recovers a dead worker's turns only when it is told that the worker is dead.

    This is apart from the beat, as DBOS may wait for a minute after an outage.
    """
    while True:
        with crew.store.explained():
            # Listed first: a worker enlists before it takes any.
            busy = {w.executor_id for w in await DBOS.list_workflows_async(status="PENDING")}
            if dead := [name for name in busy - await crew.store.read(live_workers) if name]:
                await DBOS.recover_workflows_async(dead)
        await anyio.sleep(crew.settings().takeover / HEARTBEATS_BEFORE_TAKEOVER)


def live_workers(db: Connection) -> set[str]:
    return set(db.scalars(select(workers.c.id)))


def record_heartbeat(store: CrewStore, worker: str, patience: float) -> None:
    """Say that this worker is alive, and strike off those that have been silent too long."""
    with store.writing(quietly=True) as db:
        silence = db.scalar(select(_NOW - workers.c.seen).where(workers.c.id == worker))
        if silence and silence > patience / 2:  # the database may have been down for them all
            db.execute(workers.update().values(seen=_NOW))
        alive = insert(workers).values(id=worker, seen=_NOW)
        db.execute(alive.on_conflict_do_update(index_elements=["id"], set_={"seen": _NOW}))
        db.execute(workers.delete().where(workers.c.seen < _NOW - patience))


def remove_worker(db: Connection, worker: str) -> None:
    """So that the others need not wait for its silence."""
    db.execute(workers.delete().filter_by(id=worker))


async def listen(crew: Crew) -> None:
    """In a thread, as psycopg's own loop is not the one that starts processes on Windows."""
    await anyio.to_thread.run_sync(_relay_notifications, crew)


def _relay_notifications(crew: Crew) -> None:
    with crew.store.explained(psycopg.Error), crew.store.engine.connect() as db:
        try:
            connection = db.connection.driver_connection
            assert isinstance(connection, psycopg.Connection)
            connection.autocommit = True
            connection.execute(f"listen {NOTIFY_CHANNEL}")
            crew.changes.announce()  # for what was missed
            while not crew.closing.is_set():
                for _ in connection.notifies(timeout=1):
                    crew.changes.announce()
        finally:
            db.invalidate()  # back in the pool, it would go on listening
