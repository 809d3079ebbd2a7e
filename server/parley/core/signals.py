"""Handles the signals that ask a process to end, such as Ctrl+C."""

import asyncio
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from parley.core.process import ENDING_SIGNALS


@contextmanager
def on_ending_signal(
    end: Callable[[], object], insist: Callable[..., None] | None = None
) -> Iterator[None]:
    """Call `end` in the running loop on a signal. A later Ctrl+C calls `insist` at once."""
    loop = asyncio.get_running_loop()

    def handle(*_: object) -> None:
        if insist:
            signal.signal(signal.SIGINT, insist)
        loop.call_soon_threadsafe(end)

    # A signal that the caller ignores, as nohup does, stays ignored.
    handled = (number for number in ENDING_SIGNALS if signal.getsignal(number) != signal.SIG_IGN)
    before = {number: signal.signal(number, handle) for number in handled}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def signals_deferred() -> Iterator[None]:
    """Hold back the signals that would end the process until the block is done."""
    held: list[int] = []
    before = {}
    if threading.current_thread() is threading.main_thread():  # no other may set a handler
        before = {
            n: signal.signal(n, lambda number, _: held.append(number)) for n in ENDING_SIGNALS
        }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        if held:
            signal.raise_signal(held[0])
