"""Progress on standard error: a live table on a terminal, and lines in a log."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from parley.cli.stderr import say
from parley.engine.events import (
    AttemptChanged,
    Event,
    Listener,
    Noted,
    WaitChanged,
)
from parley.engine.phrases import seat_name, waiting
from parley.engine.results import RunResult


@contextmanager
def progress(result: RunResult) -> Iterator[Listener]:
    for note in result.notes:
        say(note)
    if not sys.stderr.isatty():

        def log(event: Event) -> None:
            _log(event)
            if isinstance(event, WaitChanged) and event.reason:
                say(f"{seat_name(result.attempts[event.index])}: {waiting(event.reason)}")

        yield log
        return

    from parley.cli.dashboard import Dashboard

    dashboard = Dashboard(result)

    def listen(event: Event) -> None:
        _log(event)
        dashboard.listen(event)

    with dashboard.live():
        yield listen


def _log(event: Event) -> None:
    if isinstance(event, Noted):
        say(event.text)
    elif isinstance(event, AttemptChanged) and event.attempt.error:
        say(f"{seat_name(event.attempt)}: {event.attempt.error}")
