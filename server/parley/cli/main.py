"""The `parley` command. Each command imports the engine only when it runs."""

import io
import sys
from typing import Annotated

import typer

from parley.cli import doctor, merge, questions, review
from parley.core.errors import ParleyError, UsageError
from parley.core.text import printable

app = typer.Typer(
    help="Make your coding agents work as a team.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("parley-lsp"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", "-v", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def lsp(stdio: Annotated[bool, typer.Option("--stdio", hidden=True)] = True) -> None:
    """Run the language server on standard input and output."""
    from parley.lsp.server import serve

    raise typer.Exit(serve())


app.command()(questions.ask)
app.command()(questions.fuse)
app.command()(review.review)
app.command()(merge.merge)
app.command()(doctor.doctor)
app.command()(lsp)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        app(prog_name="parley")
    except ParleyError as error:
        print(f"parley: {printable(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
