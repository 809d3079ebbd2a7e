"""Chooses which of the workers on one PostgreSQL database runs a channel."""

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
    store: CrewStore, channel: str, takeover: float, on_standby: Callable[[], None]
) -> AsyncIterator[None]:
    """Hold the channel's lock for the block. Wait for it first, and raise if it is lost."""
    db = await anyio.to_thread.run_sync(store.engine.connect)
    keys = (cast(key, Integer) for key in (_CHANNELS_LOCK, zlib.crc32(channel.encode()) >> 1))
    lock = func.pg_try_advisory_lock(*keys)
    interval = takeover / HEARTBEATS_BEFORE_TAKEOVER

    async def query(expression: ColumnElement[Any]) -> object:
        return await anyio.to_thread.run_sync(db.scalar, select(expression))

    async def keep_alive() -> None:
        while True:
            await anyio.sleep(interval)
            await query(func.now())

    try:
        db.execution_options(isolation_level="AUTOCOMMIT")
        # The server hangs up on a worker that is frozen or cut off, which frees its lock.
        await query(func.set_config("idle_session_timeout", f"{takeover * 1000:.0f}", False))
        while not await query(lock):
            on_standby()
            await anyio.sleep(interval)
        async with background() as tasks:
            tasks.start_soon(keep_alive)
            yield
    finally:
        db.invalidate()  # back in the pool, it would keep the lock
        db.close()
