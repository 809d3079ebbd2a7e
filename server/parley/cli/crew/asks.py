"""Questions and approvals."""

from textwrap import indent
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from parley.cli.crew.common import Words, Yes, make_sure, perform, text_of
from parley.cli.options import DataFormat

if TYPE_CHECKING:
    from parley.crew.results import Ask

app = Typer()

Id = Annotated[str, Argument(metavar="ID", help="A request's id, or the start of it.")]


@app.command()
def inbox(output: DataFormat = "text") -> None:
    """List the questions and approvals that are waiting for you."""
    from parley.cli.output import show_json

    asks = perform("Inbox").asks
    if output == "json":
        show_json([ask.model_dump(mode="json") for ask in asks])
        return
    for ask in asks:
        print_ask(ask)
    if not asks:
        print("Nothing is waiting for you.")


@app.command()
def answer(ask: Id, words: Words) -> None:
    """Answer a question."""
    perform("Answer", ask=ask, text=text_of(words))
    print("Answered.")


@app.command()
def approve(ask: Id, yes: Yes = False) -> None:
    """Show an action, and let it be done once."""
    import asyncio

    from parley.crew import client

    client.require_human()
    found = asyncio.run(client.open_ask(ask))
    if found.kind == "approval":
        print_ask(found, hint=False)
        make_sure("Allow exactly this, once?", yes=yes)
    perform("Decide", ask=found.id, allow=True)
    print("Approved.")


@app.command()
def deny(
    ask: Id, reason: Annotated[str | None, Option(metavar="TEXT", help="For the agent.")] = None
) -> None:
    """Refuse an action."""
    perform("Decide", ask=ask, allow=False, reason=reason)
    print("Denied.")


def print_ask(ask: "Ask", *, hint: bool = True) -> None:
    from parley.cli.output import styled
    from parley.crew.wording import exact, request

    print(styled(f"{ask.id}  {ask.title} ({ask.folder})", bold=True))
    print(indent(request(ask), "  "))
    if ask.detail:
        print(indent(exact(ask.detail), "  | ", lambda _: True))
    if hint:
        how = f"answer {ask.id} TEXT" if ask.kind == "question" else f"approve|deny {ask.id}"
        print(styled(f"  parley crew {how}", dim=True))
    print()
