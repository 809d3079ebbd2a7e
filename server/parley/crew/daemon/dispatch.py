"""Starts the turns that are due.

A wake is a session's request for its next turn. Each is one short DBOS workflow, so a waiting
session holds nothing. DBOS starts a wake once, however many workers see that it is due, and again
if its worker dies. The session's lease then decides which attempt counts.
"""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import anyio
from dbos import DBOS, DBOSPortableJSONSerializer, SetWorkflowID
from sqlalchemy import Connection, select

from parley.core.process import background
from parley.crew.context import Crew, retry
from parley.crew.state import turns
from parley.crew.state.rows import SessionRow
from parley.crew.tables import sessions
from parley.crew.turn.runner import TurnRunner

# By default this is a hash of the code, and an upgrade would strand the turns in progress.
WORKFLOW_VERSION = "1"
MAX_RECOVERIES = 2**30  # each attempt counts against the budget, which is what ends a loop
MAX_SLEEP_SECONDS = 30  # timers stand still while a laptop sleeps
CLEANUP_SECONDS = 3600

_UNFINISHED = ["PENDING", "ENQUEUED"]
_FINISHED = ["SUCCESS", "ERROR"]


class Dispatcher:
    """Runs the turns of Idle sessions, at most `workers` of them at once."""

    def __init__(self, crew: Crew, worker: str) -> None:
        self._crew = crew
        self._worker = worker
        self._slots = anyio.Semaphore(crew.settings().workers)
        self._started: set[str] = set()
        self._scopes: set[anyio.CancelScope] = set()

        @DBOS.workflow(name="wake", max_recovery_attempts=MAX_RECOVERIES)
        async def wake(session: str, number: int) -> None:
            await self._wake(session, number)

        self._workflow = wake

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Dispatch turns during the block. On exit, end the agents and requeue their turns."""
        _launch_dbos(self._crew, self._worker)
        try:
            async with background() as tasks:
                for job in (self._dispatch, self._reclaim, self._delete_finished):
                    tasks.start_soon(retry, job, self._crew.closing)
                yield
        finally:
            self._crew.closing.set()
            with anyio.CancelScope(shield=True):
                await self._end_turns()
            DBOS.destroy()

    async def _dispatch(self) -> None:
        """Keep starting a workflow for each wake that is due, while a slot is free."""
        while True:
            revision = self._crew.changes.revision
            free = self._slots.value
            idle = await self._crew.store.read(_next_to_wake, free + len(self._started))
            wakes = {_workflow_id(row): row for row in idle}
            self._started &= wakes.keys()
            sleep_seconds = float(MAX_SLEEP_SECONDS)
            for name in [name for name in wakes if name not in self._started][:free]:
                row = wakes[name]
                if (remaining := row.wake_at - time.time()) > 0:
                    sleep_seconds = min(sleep_seconds, remaining)
                    break
                await self._send_heartbeat()
                with SetWorkflowID(name), self._crew.store.translate_errors():
                    await DBOS.start_workflow_async(self._workflow, row.id, row.wake)
                self._started.add(name)
                sleep_seconds = 0  # another worker may have taken it, which leaves this slot free
            await self._crew.changes.wait(revision, sleep_seconds)

    async def _send_heartbeat(self) -> None:
        """Tell other workers that this one is alive. If they think it dead, they take its turns."""
        if self._crew.store.is_shared:
            from parley.crew.daemon import cluster

            await cluster.send_heartbeat(self._crew, self._worker)

    async def _wake(self, session: str, number: int) -> None:
        """Run the turn of one wake. This is the body of the workflow."""

        async def take_turn() -> None:
            settings = self._crew.settings()
            with anyio.CancelScope(shield=True):
                lease = await self._crew.store.write(turns.begin, session, number, settings)
            if lease:
                await TurnRunner(self._crew, lease, settings).run()

        with anyio.CancelScope() as scope:
            self._scopes.add(scope)
            try:
                async with self._slots:
                    if not self._crew.closing.is_set():
                        await retry(take_turn, self._crew.closing)
            finally:
                self._scopes.discard(scope)
                self._crew.changes.announce()
        if self._crew.closing.is_set():
            await anyio.sleep_forever()  # it stays pending, in case its turn was not given back

    async def _reclaim(self) -> None:
        """Keep requeuing the turns whose workflow ended before they did.

        That happens when a worker was wrongly thought dead.
        """
        while True:
            if names := {*self._started, *await self._crew.store.read(_running_workflow_ids)}:
                with self._crew.store.translate_errors():
                    unfinished = await DBOS.list_workflows_async(
                        workflow_ids=[*names], status=_UNFINISHED
                    )
                for name in names - {each.workflow_id for each in unfinished}:
                    session, number = name.split(":")
                    await self._crew.store.write(turns.reclaim, session, int(number))
            await anyio.sleep(self._crew.settings().takeover)

    async def _delete_finished(self) -> None:
        """Keep deleting finished workflows. The sessions' logs hold all that matters of them."""
        while True:
            await anyio.sleep(CLEANUP_SECONDS)
            with self._crew.store.translate_errors():
                while finished := await DBOS.list_workflows_async(status=_FINISHED, limit=500):
                    await DBOS.delete_workflows_async([each.workflow_id for each in finished])

    async def _end_turns(self) -> None:
        for scope in self._scopes:
            scope.cancel()
        while self._scopes:
            await self._crew.changes.wait(self._crew.changes.revision)


def _workflow_id(row: SessionRow) -> str:
    return f"{row.id}:{row.wake}"


def _running_workflow_ids(db: Connection) -> list[str]:
    running = select(sessions.c.id, sessions.c.wake).filter_by(state="Running")
    return [_workflow_id(row) for row in db.execute(running)]


def _next_to_wake(db: Connection, limit: int) -> Sequence[SessionRow]:
    idle = select(sessions.c.id, sessions.c.wake, sessions.c.wake_at)
    return db.execute(idle.where(sessions.c.wake_at > 0).order_by("wake_at").limit(limit)).all()


def _launch_dbos(crew: Crew, worker: str) -> None:
    url = crew.store.engine.url  # one database, so that a backup holds both or neither
    DBOS(
        config={
            "name": "parley-crew",
            "system_database_url": url.render_as_string(hide_password=False),
            "application_version": WORKFLOW_VERSION,
            "executor_id": worker,
            "serializer": DBOSPortableJSONSerializer(),  # the default is pickle
            "log_level": "CRITICAL",  # or it logs each failure that it also raises or retries
        }
    )
    with crew.store.translate_errors():
        DBOS.launch()
