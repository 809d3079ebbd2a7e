"""`parley --version` and `parley lsp`."""

from typing import Annotated

import typer


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("parley-lsp"))
        raise typer.Exit


Version = Annotated[
    bool, typer.Option("--version", "-v", callback=_print_version, help="Print the version.")
]


def lsp(stdio: Annotated[bool, typer.Option("--stdio", hidden=True)] = True) -> None:
    """Run the language server on standard input and output."""
    from parley.lsp.server import serve

    raise typer.Exit(serve())
