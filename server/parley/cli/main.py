"""The `parley` command. Each command imports the engine only when it runs."""

import io
import sys
from importlib import import_module
from typing import TYPE_CHECKING

from parley.core.errors import ParleyError, UsageError
from parley.core.text import printable

if TYPE_CHECKING:
    import typer

# In the order of the help. Each is a function, or a Typer for a group, in a module of parley.cli.
COMMANDS = {
    "ask": "questions:ask",
    "fuse": "questions:fuse",
    "review": "review:review",
    "findings": "findings:app",
    "merge": "merge:merge",
    "runs": "runs:app",
    "resume": "resume:resume",
    "doctor": "doctor:doctor",
    "lsp": "general:lsp",
}


def build_app(wanted: str = "") -> "typer.Typer":
    """With only the `wanted` command, if there is such a one: loading the rest takes time."""
    import typer

    from parley.cli.general import options

    app = typer.Typer(
        help="Make your coding agents work as a team.",
        callback=options,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    for name in [wanted] if wanted in COMMANDS else COMMANDS:
        module, _, attribute = COMMANDS[name].partition(":")
        command = getattr(import_module(f"parley.cli.{module}"), attribute)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        if sys.argv[1:2] == ["resume"]:
            from parley.cli.listing import listed_at_once

            if listed_at_once(sys.argv[2:]):
                return
        build_app(*sys.argv[1:2])(prog_name="parley")
    except ParleyError as error:
        print(f"parley: {printable(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
