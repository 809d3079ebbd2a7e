"""Several workers on one PostgreSQL database: hearing the others' changes, and their silence."""

from collections.abc import Sequence

import anyio
import psycopg
from dbos import DBOS
from sqlalchemy import Connection, func, select
from sqlalchemy.dialects.postgresql import insert

from parley.crew.context import Crew
from parley.crew.store import CHANGED, Store
from parley.crew.tables import workers

BEATS_BEFORE_TAKEOVER = 5

_NOW = func.extract("epoch", func.clock_timestamp())  # one clock for all machines


async def beat(crew: Crew, worker: str) -> None:
    """DBOS recovers a dead worker's turns only when it is told that the worker is dead."""
    while True:
        patience = crew.settings().takeover
        if silent := await anyio.to_thread.run_sync(enlist, crew.store, worker, patience):
            await DBOS.recover_workflows_async(list(silent))
            await crew.store.write(_forget, silent, patience)
        await anyio.sleep(patience / BEATS_BEFORE_TAKEOVER)


def enlist(store: Store, worker: str, patience: float) -> Sequence[str]:
    """Say that this worker is alive. Returns those that have not said so for too long."""
    with store.writing(quietly=True) as db:
        alive = insert(workers).values(id=worker, seen=_NOW)
        db.execute(alive.on_conflict_do_update(index_elements=["id"], set_={"seen": _NOW}))
        return db.scalars(select(workers.c.id).where(workers.c.seen < _NOW - patience)).all()


def resign(db: Connection, worker: str) -> None:
    """So that the others need not wait for its silence."""
    db.execute(workers.update().filter_by(id=worker).values(seen=0))


def _forget(db: Connection, silent: Sequence[str], patience: float) -> None:
    db.execute(workers.delete().where(workers.c.id.in_(silent), workers.c.seen < _NOW - patience))


async def listen(crew: Crew) -> None:
    """In a thread, as psycopg's own loop is not the one that starts processes on Windows."""
    url = crew.store.engine.url.set(drivername="postgresql").render_as_string(hide_password=False)

    def relay() -> None:
        with psycopg.connect(url, autocommit=True, connect_timeout=10) as connection:
            connection.execute(f"listen {CHANGED}")
            crew.changes.announce()  # for what was missed
            while not crew.closing.is_set():
                for _ in connection.notifies(timeout=1):
                    crew.changes.announce()

    await anyio.to_thread.run_sync(relay)
