"""`parley lsp`."""

from typing import Annotated

import typer


def lsp(stdio: Annotated[bool, typer.Option("--stdio", hidden=True)] = True) -> None:
    """Run the language server. Your editor starts this."""
    from parley.lsp.server import serve

    raise typer.Exit(serve())
