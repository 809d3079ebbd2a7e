"""The `parley` command. Each command imports the engine only when it runs."""

import atexit
import gc
import io
import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from parley.cli.exit_status import BAD_USAGE, FAILED
from parley.cli.stderr import say
from parley.core.errors import ParleyError, UsageError, as_parley_error, unwrap_group

if TYPE_CHECKING:
    import typer


def build_app() -> "typer.Typer":
    import typer

    from parley.cli.completion import VARIABLE, enable_shells
    from parley.cli.plain_run import plain_run
    from parley.cli.root import SETTINGS, RootCommand

    if VARIABLE in os.environ:
        enable_shells()
    return typer.Typer(
        cls=RootCommand,
        callback=plain_run,
        invoke_without_command=True,
        subcommand_metavar="[COMMAND [ARGS]...]",
        **SETTINGS,
    )


def main() -> None:
    """Run the command line. A `ParleyError` becomes one line and an exit status."""
    # Imports make many objects and no garbage, and what is left at exit needs no collecting.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        try:
            _dispatch(sys.argv[1:])
        finally:
            sys.stdout.flush()  # at exit, it would be too late to explain a failure
    except Exception as raised:
        error = unwrap_group(raised)
        if not isinstance(error, ParleyError | OSError):
            raise
        _fail(error)


def _fail(error: ParleyError | OSError) -> None:
    if not isinstance(error, BrokenPipeError):  # `| head` has closed the pipe, which is no error
        with suppress(OSError):
            say(f"parley: {as_parley_error(error)}")
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # or Python would try again as it exits, and complain
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(BAD_USAGE if isinstance(error, UsageError) else FAILED)


def _dispatch(words: list[str]) -> None:
    """Run the command. Those that must start fast are run without loading typer."""
    if words in (["lsp"], ["lsp", "--stdio"]):  # an editor is waiting: skip typer
        gc.disable()  # the server turns it on again once it has started
        from parley.lsp.server import serve

        sys.exit(serve())
    if words[:2] == ["hook", "turn"]:
        from parley.cli.turn_hook import answer_agent

        sys.exit(answer_agent(words[2:]))
    if words[:2] == ["keep-open", "--"] and words[2:]:
        from parley.cli.handover import run_and_keep_open

        run_and_keep_open(words[2:])
        return
    if words[:1] == ["resume"]:
        from parley.cli.session_list import try_fast_list

        if try_fast_list(words[1:]):
            return
    # On Windows, typer would expand *, ~ and %NAME% in a prompt as it does in a path.
    build_app()(prog_name="parley", windows_expand_args=words[:1] in (["review"], ["merge"]))
