"""Showing a debate or a conversation in a terminal, where what the user types steers it."""

import asyncio
import os
import re
import shlex
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TextIO

from parley.cli import output
from parley.cli.execution import execute, exit_unless_done
from parley.cli.stderr import say
from parley.core.errors import UsageError
from parley.core.files import read_text, replace_file
from parley.core.text import printable
from parley.engine.events import (
    AttemptChanged,
    Event,
    Listener,
    Noted,
    TextAdded,
    TextReplaced,
    TurnAdded,
    WaitChanged,
)
from parley.engine.reporting import phrases, report
from parley.engine.requests import AnyRequest
from parley.engine.results import Answered, DebateResult, RunResult
from parley.engine.run import Run

STOP = "/stop"

# The end of a text that may be the start of a tag. It is held back until more arrives.
_PARTIAL_TAG = re.compile(r"(?:</?(?:\w{1,12}(?: [^<>\n]{0,30})?/?>?)?)?\Z")


def run_dialogue(
    request: AnyRequest,
    folder: Path,
    output_format: str,
    *,
    dry_run: bool,
    plan_file: Path | None = None,
) -> None:
    """Execute a debate or a conversation, and print its turns as they are written."""
    # With another format, standard output is for the result alone.
    stream = sys.stdout if output_format == "text" else sys.stderr
    approve = partial(_start_plan_file, plan_file) if plan_file else None
    watch = partial(_print_dialogue, stream, plan_file)
    result = execute(request, folder, output_format, dry_run=dry_run, approve=approve, watch=watch)
    if output_format == "text":
        if isinstance(result, DebateResult):
            output.show_markdown("\n\n".join(report.outcome(result, str)))
        print(f"\n{phrases.summary(result)}")
    else:
        output.show(result, output_format)
    lacks_agreement = isinstance(result, DebateResult) and not result.agreed
    if result.is_saved and (lacks_agreement or result.status != "complete"):
        plan = ["--plan", str(plan_file)] if plan_file else []
        say(f"To carry on: {shlex.join(['parley', result.kind, '--resume', result.run, *plan])}")
    exit_unless_done(result)


def _start_plan_file(file: Path, planned: Run[RunResult]) -> None:
    """Check that `file` is free to hold the plan, and write the plan so far."""
    assert isinstance(planned.result, Answered)
    if not file.parent.is_dir():
        raise UsageError(f"{file.parent} is not a folder.")
    if os.path.lexists(file) and read_text(file).strip() != planned.result.answer:
        raise UsageError(f"{file} exists, and is not this debate's plan.", "Name a new file.")
    _write_plan(planned, file)  # a resumed debate has one already, and may take no further turn


@contextmanager
def _print_dialogue(
    stream: TextIO, plan_file: Path | None, run: Run[RunResult]
) -> Iterator[Listener]:
    with_labels = phrases.with_move_labels if isinstance(run.result, DebateResult) else str
    held = ""

    def listen(event: Event) -> None:
        nonlocal held
        if isinstance(event, TextAdded):
            text = held + event.text
            complete = _PARTIAL_TAG.sub("", text)
            held = text[len(complete) :]
            print(printable(with_labels(complete)), end="", file=stream, flush=True)
        elif isinstance(event, TextReplaced):
            held = ""
            print("\n(That was taken back.)", file=stream, flush=True)
        elif isinstance(event, AttemptChanged) and event.attempt.status == "running":
            print(f"── {phrases.attempt_label(event.attempt)} ──", file=stream, flush=True)
        elif isinstance(event, AttemptChanged):
            print(printable(with_labels(held)).rstrip() + "\n", file=stream, flush=True)
            held = ""
            if event.attempt.error:
                say(event.attempt.error)
        elif note_text := _note_of(event):
            say(note_text)
        elif isinstance(event, TurnAdded) and plan_file:
            _write_plan(run, plan_file)

    for note in run.result.notes:
        say(note)
    _start_steering(run)
    yield listen


def _note_of(event: Event) -> str | None:
    if isinstance(event, WaitChanged) and event.reason:
        return f"({phrases.waiting(event.reason)})"
    return event.text if isinstance(event, Noted) else None


def _start_steering(run: Run[RunResult]) -> None:
    """Start reading the lines that the user types, if there is a terminal."""
    if sys.stdin and sys.stdin.isatty():
        say(f"Type a line at any time to steer both agents, or {STOP} to end.\n")
        threading.Thread(
            target=_read_lines, args=(asyncio.get_running_loop(), run), daemon=True
        ).start()


def _write_plan(run: Run[RunResult], file: Path) -> None:
    if isinstance(run.result, Answered) and run.result.answer:
        try:
            replace_file(file, run.result.answer + "\n", 0o644)
        except OSError as error:
            run.note(f"Cannot write {file}: {error.strerror}.")


def _read_lines(loop: asyncio.AbstractEventLoop, run: Run[RunResult]) -> None:
    def act(line: str) -> None:
        if line == STOP:
            run.cancel()
        elif line and run.result.status == "running":
            run.steer(line)

    if sys.platform != "win32":  # in a background job, reading then fails and stops nothing
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTTIN})
    # Not sys.stdin: a thread that holds its lock would stall the interpreter's exit.
    # Nor os.read, which a Windows console answers in its code page.
    with suppress(OSError, RuntimeError), open(0, "rb", buffering=0, closefd=False) as keys:
        while typed := keys.read(1 << 16):
            loop.call_soon_threadsafe(act, typed.decode(errors="replace").strip())
