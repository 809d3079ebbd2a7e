"""Commands that start and stop the daemon, and open its console."""

import sys
from typing import Annotated

from typer import Option, Typer

from parley.cli.crew.common import perform, show
from parley.cli.options import DataFormatOption
from parley.core.text import count

app = Typer()


@app.command()
def up(
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any that is free.")] = 7478,
    detach: Annotated[bool, Option("--detach", help="Leave it in the background.")] = False,
) -> None:
    """Run the crew and its console, until Ctrl+C."""
    import asyncio

    from parley.crew import client

    client.require_human()
    if not detach:
        from parley.crew.daemon.main import serve

        serve(port, lambda at: print(f"The crew's console is at {at.console}", flush=True))
    elif client.daemon_address():
        print("The crew is already running.")
    else:
        asyncio.run(client.start_daemon(port))
        print(f"The crew runs until `parley crew down`. Its log is {client.log_file()}")


@app.command()
def down() -> None:
    """Stop the crew. Unfinished work goes on when it is next up."""
    import asyncio

    from parley.crew import client

    if client.daemon_address():
        asyncio.run(client.stop_daemon())
        print("Stopped.")
    else:
        print("The crew is not running.")


@app.command()
def status(output: DataFormatOption = "text") -> None:
    """Say what the crew is doing, and what it has used today."""
    from parley.crew.display import describe_usage
    from parley.crew.requests import Status
    from parley.crew.results import Used

    found = perform(Status())
    cap = Used(turns=found.daily.turns, seconds=found.daily.time, cost=found.daily.cost)
    states = ", ".join(f"{number} {state}" for state, number in found.states.items())
    lines = [
        f"The crew is running, on {found.database}.",
        f"Sessions: {states or 'none'}",
        f"Waiting for you: {count(found.asks, 'request')}",
        f"In the last 24 hours: {describe_usage(found.today)} (the cap is {describe_usage(cap)})",
        *(f"Channel {name}: {problem or 'connected'}" for name, problem in found.channels.items()),
    ]
    show(found, output, "\n".join(lines))


@app.command()
def console(
    only_print: Annotated[bool, Option("--print", help="Open no browser.")] = False,
) -> None:
    """Open the web console, and print its link. Whoever has the link controls the crew."""
    import webbrowser

    from parley.crew import client

    link, page = client.console_link()
    print(link, flush=True)
    if sys.stdout.isatty() and not only_print:
        webbrowser.open(page.as_uri())
