"""Progress on standard error: a live table on a terminal, and lines in a log."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from parley.cli.keys import on_key
from parley.cli.stderr import say
from parley.engine.events import (
    AttemptChanged,
    Event,
    Listener,
    Noted,
    WaitChanged,
)
from parley.engine.phrases import seat_name, waiting
from parley.engine.results import ReviewResult, RunResult
from parley.engine.run import Run

FINISH_KEY = "f"


@contextmanager
def progress(run: Run[RunResult]) -> Iterator[Listener]:
    result = run.result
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
        if hears_keys and isinstance(event, AttemptChanged):
            names = ", ".join(run.stragglers())
            dashboard.hint = names and f"Press {FINISH_KEY} to finish without {names}."
        dashboard.listen(event)

    def finish() -> None:
        if run.stragglers():
            run.finish()

    # Other runs leave the keyboard alone, and so what the user types ahead.
    keys = on_key(FINISH_KEY, finish) if isinstance(result, ReviewResult) else nullcontext(False)
    with keys as hears_keys, dashboard.live:
        yield listen


def _log(event: Event) -> None:
    if isinstance(event, Noted):
        say(event.text)
    elif isinstance(event, AttemptChanged) and event.attempt.error:
        say(f"{seat_name(event.attempt)}: {event.attempt.error}")
