"""Waiting for the store to change, which costs nothing while it does not."""

import asyncio
import time

import anyio


class ChangeSignal:
    def __init__(self) -> None:
        self.revision = time.time_ns() // 1000  # not one that a client saw before a restart
        self._next = asyncio.Event()
        self._loop = asyncio.get_running_loop()

    def announce(self) -> None:
        """From any thread."""
        self._loop.call_soon_threadsafe(self._advance)

    async def after(self, revision: int | None, patience: float | None = None) -> None:
        """Take `revision` before reading the store, so that no change falls in between."""
        if revision == self.revision:
            with anyio.move_on_after(patience):
                await self._next.wait()

    def _advance(self) -> None:
        self.revision += 1
        self._next.set()
        self._next = asyncio.Event()
