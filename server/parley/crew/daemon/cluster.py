"""Heartbeats, takeover and change notifications for workers that share a PostgreSQL database."""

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
        await send_heartbeat(crew, worker)
        await anyio.sleep(crew.settings().takeover / HEARTBEATS_BEFORE_TAKEOVER)


async def send_heartbeat(crew: Crew, worker: str) -> None:
    await anyio.to_thread.run_sync(record_heartbeat, crew.store, worker, crew.settings().takeover)


async def take_over(crew: Crew) -> None:
    """Keep recovering the turns of dead workers, which DBOS does only when it is told to.

    This is a separate task from the heartbeat, because DBOS may block for a minute after an outage.
    """
    while True:
        with crew.store.translate_errors():
            # Workflows are listed first, because a worker sends a heartbeat before it takes any.
            busy = {w.executor_id for w in await DBOS.list_workflows_async(status="PENDING")}
            if dead := [name for name in busy - await crew.store.read(live_workers) if name]:
                await DBOS.recover_workflows_async(dead)
        await anyio.sleep(crew.settings().takeover / HEARTBEATS_BEFORE_TAKEOVER)


def live_workers(db: Connection) -> set[str]:
    return set(db.scalars(select(workers.c.id)))


def record_heartbeat(store: CrewStore, worker: str, takeover: float) -> None:
    """Record that this worker is alive, and remove those silent for over `takeover` seconds."""
    with store.writing(quietly=True) as db:
        silence = db.scalar(select(_NOW - workers.c.seen).where(workers.c.id == worker))
        if silence and silence > takeover / 2:  # the database may have been down for them all
            db.execute(workers.update().values(seen=_NOW))
        alive = insert(workers).values(id=worker, seen=_NOW)
        db.execute(alive.on_conflict_do_update(index_elements=["id"], set_={"seen": _NOW}))
        db.execute(workers.delete().where(workers.c.seen < _NOW - takeover))


def remove_worker(db: Connection, worker: str) -> None:
    """Remove a worker that is stopping, so that the others take over its turns at once."""
    db.execute(workers.delete().filter_by(id=worker))


async def listen(crew: Crew) -> None:
    """Announce the changes that other workers make.

    It runs in a thread, because on Windows psycopg needs a different event loop from the one that
    starts processes.
    """
    await anyio.to_thread.run_sync(_relay_notifications, crew)


def _relay_notifications(crew: Crew) -> None:
    with crew.store.translate_errors(psycopg.Error), crew.store.engine.connect() as db:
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
