"""The database, off the event loop. Writes that arrive together share one commit."""

import asyncio
import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from parley.core.errors import ParleyError
from parley.core.text import headline
from parley.hub.server import messages
from parley.hub.server.limits import HubLimits
from parley.hub.server.sql import SqlConnection, connect, errors_of, is_postgres, listen
from parley.hub.wire import PostCall, RefusedError

logger = logging.getLogger(__name__)

MAX_BATCH_WRITES = 500

T = TypeVar("T")
Write = Callable[[SqlConnection], object] | tuple[str, PostCall]


class _DatabaseThread:
    """A thread with its own connection, which is opened again after a failure."""

    def __init__(self, database: str, limits: HubLimits) -> None:
        self._connect = partial(connect, database, limits)
        self._errors = errors_of(database)
        self._thread = ThreadPoolExecutor(1)
        self._sql: SqlConnection | None = None

    async def run(self, work: Callable[[SqlConnection], T]) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, self._run, work)
        except self._errors as cause:
            logger.error("The database failed: %s", headline(str(cause), 300))
            raise RefusedError("unavailable") from cause

    def _run(self, work: Callable[[SqlConnection], T]) -> T:
        self._sql = self._sql or self._connect()
        try:
            return work(self._sql)
        except self._errors:
            self._disconnect()
            raise

    def _disconnect(self) -> None:
        sql = self._sql
        self._sql = None
        if sql:
            sql.close()

    def close(self) -> None:
        self._thread.submit(self._disconnect)
        self._thread.shutdown()


class HubStore:
    """Runs reads and writes on two threads, and wakes those who wait for a change."""

    def __init__(self, database: str, limits: HubLimits) -> None:
        self._database = database
        self._reader = _DatabaseThread(database, limits)
        self._writer = _DatabaseThread(database, limits)
        self._queue: list[tuple[Write, asyncio.Future[Any]]] = []
        self._committing: asyncio.Task[None] | None = None
        self._watchers: defaultdict[str, set[asyncio.Event]] = defaultdict(set)
        self._closed = False

    async def open(self) -> None:
        try:
            await self._writer.run(SqlConnection.migrate)
        except RefusedError as cause:
            raise ParleyError(
                f"The hub cannot open its database: {headline(str(cause.__cause__), 300)}.",
                "Check free space and permissions, or give another --database.",
            ) from cause
        if is_postgres(self._database):
            loop = asyncio.get_running_loop()

            def wake(topic: str | None) -> None:
                if not self._closed:
                    loop.call_soon_threadsafe(self._wake, topic and [topic])

            arguments = (self._database, wake, lambda: self._closed)
            threading.Thread(target=listen, args=arguments, daemon=True).start()

    async def close(self) -> None:
        if self._committing:
            await self._committing
        self._closed = True
        self._reader.close()
        self._writer.close()

    async def read(self, work: Callable[[SqlConnection], T]) -> T:
        """Run a read. Writes may land between its statements, as a snapshot would be slower."""
        return await self._reader.run(work)

    def write(self, work: Write) -> asyncio.Future[Any]:
        """Queue a write. The future resolves once it is on disk."""
        done = asyncio.get_running_loop().create_future()
        self._queue.append((work, done))
        self._committing = self._committing or asyncio.create_task(self._commit())
        return done

    @contextmanager
    def watching(self, topics: set[str], changed: asyncio.Event) -> Iterator[None]:
        """Set the event whenever one of the topics changes.

        A topic is a room's or identity's id.
        """
        for topic in topics:
            self._watchers[topic].add(changed)
        try:
            yield
        finally:
            for topic in topics:
                self._watchers[topic].discard(changed)
                if not self._watchers[topic]:
                    del self._watchers[topic]

    def _wake(self, topics: Iterable[str] | None) -> None:
        for topic in self._watchers if topics is None else topics:
            for changed in self._watchers.get(topic, ()):
                changed.set()

    async def _commit(self) -> None:
        while self._queue:
            batch = self._queue[:MAX_BATCH_WRITES]
            self._queue = self._queue[MAX_BATCH_WRITES:]
            batch.sort(key=lambda entry: callable(entry[0]))
            try:
                outcomes, topics = await self._writer.run(partial(_apply, [w for w, _ in batch]))
            except Exception as error:
                outcomes = [error] * len(batch)
                topics = set()
            self._wake(topics)
            for (_, done), outcome in zip(batch, outcomes, strict=True):
                if done.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    done.set_exception(outcome)
                else:
                    done.set_result(outcome)
        self._committing = None


def _apply(batch: Sequence[Write], sql: SqlConnection) -> tuple[list[object], set[str]]:
    """Run a batch of writes, posts first, in one transaction.

    Return the outcome of each, and the topics that changed.
    """
    with sql.writing():
        outcomes: list[object] = [*messages.append(sql, [w for w in batch if not callable(w)])]
        for work in filter(callable, batch):
            sql.rows("savepoint work")
            try:
                outcomes.append(work(sql))
            except RefusedError as refused:
                sql.rows("rollback to work")
                outcomes.append(refused)
            sql.rows("release work")
    return outcomes, sql.changed_topics
