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

LARGEST_BATCH = 500

T = TypeVar("T")
Write = Callable[[SqlConnection], object] | tuple[str, PostCall]


class _Lane:
    """A thread with a connection of its own, which is made anew after a failure."""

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
        sql, self._sql = self._sql, None
        if sql:
            sql.close()

    def close(self) -> None:
        self._thread.submit(self._disconnect)
        self._thread.shutdown()


class HubStore:
    def __init__(self, database: str, limits: HubLimits) -> None:
        self._database = database
        self._reader, self._writer = _Lane(database, limits), _Lane(database, limits)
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
        """Writes may land between its statements. A snapshot would double the round trips."""
        return await self._reader.run(work)

    def write(self, work: Write) -> asyncio.Future[Any]:
        """Resolves only once the work is on disk."""
        done = asyncio.get_running_loop().create_future()
        self._queue.append((work, done))
        self._committing = self._committing or asyncio.create_task(self._commit())
        return done

    @contextmanager
    def watching(self, topics: set[str], news: asyncio.Event) -> Iterator[None]:
        for topic in topics:
            self._watchers[topic].add(news)
        try:
            yield
        finally:
            for topic in topics:
                self._watchers[topic].discard(news)
                if not self._watchers[topic]:
                    del self._watchers[topic]

    def _wake(self, topics: Iterable[str] | None) -> None:
        for topic in self._watchers if topics is None else topics:
            for news in self._watchers.get(topic, ()):
                news.set()

    async def _commit(self) -> None:
        while self._queue:
            batch, self._queue = self._queue[:LARGEST_BATCH], self._queue[LARGEST_BATCH:]
            batch.sort(key=lambda entry: callable(entry[0]))
            try:
                outcomes, woken = await self._writer.run(partial(_apply, [w for w, _ in batch]))
            except Exception as error:
                outcomes, woken = [error] * len(batch), set()
            self._wake(woken)
            for (_, done), outcome in zip(batch, outcomes, strict=True):
                if done.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    done.set_exception(outcome)
                else:
                    done.set_result(outcome)
        self._committing = None


def _apply(batch: Sequence[Write], sql: SqlConnection) -> tuple[list[object], set[str]]:
    """An outcome for each of `batch`, in which posts come first."""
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
