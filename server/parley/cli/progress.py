"""Progress on standard error: a live table on a terminal, and lines in a log."""

import asyncio
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from importlib import import_module
from typing import TYPE_CHECKING

from parley.cli.keyboard import on_key
from parley.cli.stderr import say
from parley.engine.events import (
    AttemptChanged,
    Event,
    Listener,
    Noted,
    WaitChanged,
)
from parley.engine.reporting.phrases import attempt_label, waiting
from parley.engine.results import Answered, CompareResult, ReviewResult, RunResult
from parley.engine.run import Run

if TYPE_CHECKING:
    from parley.cli.dashboard import Dashboard

FINISH_KEY = "f"
TABLE_DELAY_SECONDS = 0.1  # rich is slow to load, so the agents start first


@contextmanager
def progress(run: Run[RunResult]) -> Iterator[Listener]:
    """Show the progress of `run` while the block lasts. Yield the listener for its events."""
    result = run.result
    for note in result.notes:
        say(note)
    if not sys.stderr.isatty():

        def log(event: Event) -> None:
            _log_event(event)
            if isinstance(event, WaitChanged) and event.reason:
                say(f"{attempt_label(result.attempts[event.index])}: {waiting(event.reason)}")

        yield log
        return

    def finish() -> None:
        if run.stragglers():
            run.finish()

    # Only a review reads keys. During other runs, what the user types is left for the shell.
    keys = on_key(FINISH_KEY, finish) if isinstance(result, ReviewResult) else nullcontext(False)
    with keys as reads_keys, closing(_LiveView(run, offers_key=reads_keys)) as view:
        yield view.listen


class _LiveView:
    """Opens the dashboard a moment into the run, and holds the events until then."""

    def __init__(self, run: Run[RunResult], *, offers_key: bool) -> None:
        self._run = run
        self._offers_key = offers_key
        self._pending: list[Event] = []
        self._dashboard: Dashboard | None = None
        self._opening = asyncio.get_running_loop().call_later(TABLE_DELAY_SECONDS, self._open)

    def listen(self, event: Event) -> None:
        _log_event(event)
        self._pending.append(event)
        if self._dashboard:
            self._show(self._dashboard)

    def close(self) -> None:
        self._opening.cancel()
        if self._dashboard:
            self._dashboard.live.stop()

    def _open(self) -> None:
        from parley.cli.dashboard import Dashboard

        self._dashboard = Dashboard(self._run.result)
        self._dashboard.live.start()
        self._show(self._dashboard)
        self._dashboard.live.refresh()
        if isinstance(self._run.result, Answered | CompareResult) and sys.stdout.isatty():
            import_module("rich.markdown")  # load it now, while the agents are still working

    def _show(self, dashboard: "Dashboard") -> None:
        while self._pending:
            event = self._pending.pop(0)
            if self._offers_key and isinstance(event, AttemptChanged):
                names = ", ".join(self._run.stragglers())
                dashboard.hint = names and f"Press {FINISH_KEY} to finish without {names}."
            dashboard.listen(event)


def _log_event(event: Event) -> None:
    if isinstance(event, Noted):
        say(event.text)
    elif isinstance(event, AttemptChanged) and event.attempt.error:
        say(f"{attempt_label(event.attempt)}: {event.attempt.error}")
