"""Carrying out a run for a terminal: progress, Ctrl+C, output and exit status."""

import asyncio
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import TypeVar

import typer

from parley.cli import output
from parley.cli.keys import restore_terminal
from parley.cli.progress import progress
from parley.core.model import Model
from parley.core.signals import on_ending_signal
from parley.engine.config import from_input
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
    return from_input(model, fields, "Bad option")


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
    watch: Watch = progress,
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
    must_be_whole = result.kind in ("compare", "fix") and result.status == "partial"
    if result.status in ("failed", "interrupted") or must_be_whole:
        raise typer.Exit(FAILED)


async def _execute(planned: Run[RunResult], watch: Watch) -> RunResult:
    """The first signal ends the agents and keeps what has arrived."""
    with on_ending_signal(planned.cancel, _exit_at_once), watch(planned) as listener:
        return await planned.execute(listener)


def _exit_at_once(*_: object) -> None:
    restore_terminal()
    if os.isatty(2):
        os.write(2, b"\x1b[?25h\n")  # the dashboard has hidden the cursor
    os._exit(CANCELLED)
