"""`parley crew`: each command only names a request."""

from typing import Annotated

from typer import Option, Typer

from parley.core import extras

app = Typer(rich_markup_mode=None, help="Named agents that keep working in the background.")


@app.callback()
def _needs_the_extra() -> None:
    extras.require("crew")


@app.command()
def up(port: Annotated[int, Option(min=0, max=65535)] = 7478) -> None:
    """Run the crew and its console, until Ctrl+C."""
    from parley.crew.daemon.main import serve

    serve(port, lambda address: print(f"The crew's console is at {address.console}", flush=True))
