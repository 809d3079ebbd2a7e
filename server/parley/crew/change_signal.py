"""A signal that lets tasks wait for the store to change, without polling."""

import asyncio
import time

import anyio


class ChangeSignal:
    """A revision number that goes up at each change, and that tasks can wait on."""

    def __init__(self) -> None:
        self.revision = time.time_ns() // 1000  # unlike any from before a restart
        self._next = asyncio.Event()
        self._loop = asyncio.get_running_loop()

    def announce(self) -> None:
        """Wake every waiter. It can be called from any thread."""
        self._loop.call_soon_threadsafe(self._advance)

    async def wait(self, revision: int | None, seconds: float | None = None) -> None:
        """Wait until the revision is no longer `revision`, or until `seconds` have passed.

        Note the revision before reading the store, so that no change is missed in between.
        """
        if revision == self.revision:
            with anyio.move_on_after(seconds):
                await self._next.wait()

    def _advance(self) -> None:
        self.revision += 1
        self._next.set()
        self._next = asyncio.Event()
