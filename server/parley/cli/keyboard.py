"""Reacting to a key press during a run."""

import asyncio
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from parley.cli.inputs import is_interactive

_undo: list[Callable[[], None]] = []


def restore_terminal() -> None:
    """Undo what `on_key` changed in the terminal. Call this before an abrupt exit."""
    while _undo:
        _undo.pop()()


@contextmanager
def on_key(key: str, act: Callable[[], None]) -> Iterator[bool]:
    """Call `act` on the event loop when `key` is pressed. Yield whether keys can be read."""
    if sys.platform == "win32":
        yield False
    else:
        import termios
        import tty

        if not (
            is_interactive() and _is_in_foreground()
        ):  # the terminal would stop a background job
            yield False
            return

        def read() -> None:
            typed = os.read(0, 1024)
            if not typed:
                loop.remove_reader(0)
            elif typed.lower() == key.encode():  # not a command that is typed ahead or pasted
                act()

        loop = asyncio.get_running_loop()
        original = termios.tcgetattr(0)

        def undo() -> None:
            loop.remove_reader(0)
            if _is_in_foreground():
                termios.tcsetattr(0, termios.TCSANOW, original)

        _undo.append(undo)
        tty.setcbreak(0, termios.TCSANOW)
        loop.add_reader(0, read)
        try:
            yield True
        finally:
            restore_terminal()


def _is_in_foreground() -> bool:
    try:
        return sys.platform != "win32" and os.tcgetpgrp(0) == os.getpgrp()
    except OSError:  # it is not this process's terminal, or it has been closed
        return False
