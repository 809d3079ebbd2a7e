"""Executing a run in a terminal: progress, Ctrl+C, output and exit status."""

import asyncio
import gc
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import TypeVar

import typer

from parley.cli import output
from parley.cli.exit_status import CANCELLED, FAILED
from parley.cli.keyboard import restore_terminal
from parley.cli.progress import progress
from parley.core.model import Model
from parley.core.signals import on_ending_signal
from parley.engine.events import Listener
from parley.engine.operations import plan
from parley.engine.requests import AnyRequest
from parley.engine.results import Patched, RunResult
from parley.engine.run import Run
from parley.engine.settings.config import from_input
from parley.engine.storage.database import Database

Watcher = Callable[[Run[RunResult]], AbstractContextManager[Listener]]
Approver = Callable[[Run[RunResult]], None]
M = TypeVar("M", bound=Model)


def build_request(model: type[M], /, **fields: object) -> M:
    """Build a request from options. A bad value is a `UsageError`."""
    return from_input(model, fields, "Bad option")


def execute_and_show(
    request: AnyRequest,
    folder: Path,
    output_format: str,
    *,
    dry_run: bool = False,
    approve: Approver | None = None,
) -> None:
    """Execute a request, print its result and offer its patches. Exit unless it succeeded."""
    result = execute(request, folder, output_format, dry_run=dry_run, approve=approve)
    output.show(result, output_format)
    if isinstance(result, Patched) and output_format == "text":
        from parley.cli.patches import offer_patches

        offer_patches(result)
    exit_unless_done(result)


def execute(
    request: AnyRequest,
    folder: Path,
    output_format: str,
    *,
    dry_run: bool = False,
    approve: Approver | None = None,
    watch: Watcher = progress,
) -> RunResult:
    """Plan a request and execute it. A dry run prints the plan and exits.

    `approve` sees the plan before anything is spent, and can raise to stop it.
    """
    gc.freeze()  # or the run's first collection would go over all that was imported
    with closing(Database()) as database, asyncio.Runner() as runner:
        planned = runner.run(plan(request, folder, database))
        if dry_run:
            output.show_plan(planned.result, planned.calls(), output_format)
            raise typer.Exit
        if approve:
            approve(planned)
        return runner.run(_execute_watched(planned, watch))


def exit_unless_done(result: RunResult) -> None:
    """Exit with a failing status if the run failed or was cancelled."""
    if result.status == "cancelled":
        raise typer.Exit(CANCELLED)
    is_unfinished = result.kind in ("compare", "fix") and result.status == "partial"
    if result.status in ("failed", "interrupted") or is_unfinished:
        raise typer.Exit(FAILED)


async def _execute_watched(planned: Run[RunResult], watch: Watcher) -> RunResult:
    """Execute the run. The first Ctrl+C cancels it, keeping what has arrived; a second exits."""
    with on_ending_signal(planned.cancel, _exit_at_once), watch(planned) as listener:
        return await planned.execute(listener)


def _exit_at_once(*_: object) -> None:
    restore_terminal()
    if os.isatty(2):
        os.write(2, b"\x1b[?25h\n")  # the dashboard has hidden the cursor
    os._exit(CANCELLED)
