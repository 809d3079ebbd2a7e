"""Of the workers on one PostgreSQL database, the one that runs a channel."""

import zlib
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import anyio
from sqlalchemy import ColumnElement, Integer, cast, func, select

from parley.core.process import background
from parley.crew.daemon.cluster import HEARTBEATS_BEFORE_TAKEOVER
from parley.crew.store import CrewStore

_CHANNELS_LOCK = 0x6368616E


@asynccontextmanager
async def channel_lock(
    store: CrewStore, channel: str, patience: float, on_standby: Callable[[], None]
) -> AsyncIterator[None]:
    """Waits until no other worker has the channel, and fails if this one loses it."""
    db = await anyio.to_thread.run_sync(store.engine.connect)
    keys = (cast(key, Integer) for key in (_CHANNELS_LOCK, zlib.crc32(channel.encode()) >> 1))
    lock, beat = func.pg_try_advisory_lock(*keys), patience / HEARTBEATS_BEFORE_TAKEOVER

    async def ask(question: ColumnElement[Any]) -> object:
        return await anyio.to_thread.run_sync(db.scalar, select(question))

    async def hold() -> None:
        while True:
            await anyio.sleep(beat)
            await ask(func.now())

    try:
        db.execution_options(isolation_level="AUTOCOMMIT")
        # The server hangs up on a worker that is frozen or cut off, which frees its lock.
        await ask(func.set_config("idle_session_timeout", f"{patience * 1000:.0f}", False))
        while not await ask(lock):
            on_standby()
            await anyio.sleep(beat)
        async with background() as tasks:
            tasks.start_soon(hold)
            yield
    finally:
        db.invalidate()  # back in the pool, it would keep the lock
        db.close()
