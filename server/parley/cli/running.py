"""Carrying out a run for a terminal: progress, Ctrl+C, output and exit status."""

import asyncio
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import TypeVar

import typer

from parley.cli import output
from parley.cli.progress import progress
from parley.core.model import Model
from parley.core.process import ENDING_SIGNALS
from parley.engine.config import validated
from parley.engine.database import Database
from parley.engine.events import Listener
from parley.engine.operations import plan
from parley.engine.requests import AnyRequest
from parley.engine.results import RunResult
from parley.engine.run import Run

FAILED, CANCELLED = 1, 130
Watch = Callable[[Run[RunResult]], AbstractContextManager[Listener]]
M = TypeVar("M", bound=Model)


def request(model: type[M], /, **fields: object) -> M:
    given = {name: value for name, value in fields.items() if value is not None}
    return validated(model, given, "Bad option")


def run(wanted: AnyRequest, folder: Path, form: str, *, dry_run: bool = False) -> RunResult:
    """Print the result, and return it unless the run failed or was cancelled."""
    result = carry_out(wanted, folder, form, dry_run=dry_run)
    output.show(result, form)
    exit_unless_done(result)
    return result


def carry_out(
    wanted: AnyRequest,
    folder: Path,
    form: str,
    *,
    dry_run: bool = False,
    approve: Callable[[Run[RunResult]], None] | None = None,
    watch: Watch = lambda planned: progress(planned.result),
) -> RunResult:
    """`approve` sees the plan before anything is spent, and raises to stop it."""
    with closing(Database()) as database, asyncio.Runner() as runner:
        planned = runner.run(plan(wanted, folder, database))
        if dry_run:
            output.show_plan(planned.result, planned.calls(), form)
            raise typer.Exit
        if approve:
            approve(planned)
        return runner.run(_execute(planned, watch))


def exit_unless_done(result: RunResult) -> None:
    if result.status == "cancelled":
        raise typer.Exit(CANCELLED)
    if result.status in ("failed", "interrupted") or (result.kind == "compare" and result.failures):
        raise typer.Exit(FAILED)


async def _execute(planned: Run[RunResult], watch: Watch) -> RunResult:
    with _cancelling_on_signals(planned.cancel), watch(planned) as listener:
        return await planned.execute(listener)


@contextmanager
def _cancelling_on_signals(cancel: Callable[[], None]) -> Iterator[None]:
    """The first signal ends the agents and keeps what has arrived. The second exits at once."""
    loop = asyncio.get_running_loop()

    def second(*_: object) -> None:
        if os.isatty(2):
            os.write(2, b"\x1b[?25h\n")  # the dashboard has hidden the cursor
        os._exit(CANCELLED)

    def first(*_: object) -> None:
        signal.signal(signal.SIGINT, second)
        loop.call_soon_threadsafe(cancel)

    # A signal that the caller ignores, as nohup does, stays ignored.
    heeded = (number for number in ENDING_SIGNALS if signal.getsignal(number) != signal.SIG_IGN)
    before = {number: signal.signal(number, first) for number in heeded}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
