"""Commands that show and undo a turn's changes to files."""

import sys
from typing import Annotated

from typer import Option, Typer

from parley.cli.crew.common import perform, show
from parley.cli.crew.sessions import IdArgument
from parley.cli.options import DataFormatOption
from parley.cli.stderr import say
from parley.core.text import printable

app = Typer()

TurnOption = Annotated[int | None, Option(min=1, metavar="N", help="The latest by default.")]
UncertainOption = Annotated[
    bool, Option("--uncertain", help="Also what changed while its commands ran, whoever did it.")
]


@app.command()
def diff(
    session: IdArgument,
    turn: TurnOption = None,
    uncertain: UncertainOption = False,
    output: DataFormatOption = "text",
) -> None:
    """Print what one turn of a session did to files."""
    from parley.crew.display import describe_changes
    from parley.crew.requests import Diff

    found = perform(Diff(session=session, turn=turn))
    if output == "json":
        show(found, output, "")
        return
    say(describe_changes(found))
    if found.uncertain and not uncertain:
        say("Add --uncertain to see what changed while its commands ran.")
    text = found.diff + found.uncertain_diff if uncertain else found.diff
    sys.stdout.buffer.write((printable(text) if sys.stdout.isatty() else text).encode())


@app.command()
def undo(
    session: IdArgument,
    turn: TurnOption = None,
    uncertain: UncertainOption = False,
    output: DataFormatOption = "text",
) -> None:
    """Take one turn's changes out of the files. Later edits stay, and a conflict does nothing."""
    from parley.crew.display import describe_undo
    from parley.crew.requests import Undo

    done = perform(Undo(session=session, turn=turn, uncertain=uncertain))
    show(done, output, describe_undo(done))
