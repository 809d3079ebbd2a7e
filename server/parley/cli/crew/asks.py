"""Commands that list and settle the crew's questions and approvals."""

from textwrap import indent
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from parley.cli.crew.common import perform, require_consent
from parley.cli.inputs import words_or_stdin
from parley.cli.options import DataFormatOption, TextArgument, YesOption
from parley.cli.stderr import say
from parley.core.errors import UsageError
from parley.core.text import count

if TYPE_CHECKING:
    from parley.crew.results import Ask

app = Typer()

IdArgument = Annotated[str, Argument(metavar="ID", help="A request's id, or the start of it.")]


@app.command()
def inbox(output: DataFormatOption = "text") -> None:
    """List the questions and approvals that are waiting for you."""
    from parley.cli.output import show_json
    from parley.crew.requests import Inbox

    asks = perform(Inbox()).asks
    if output == "json":
        show_json([ask.model_dump(mode="json") for ask in asks])
        return
    for ask in asks:
        print_ask(ask)
    if not asks:
        print("Nothing is waiting for you.")


@app.command()
def answer(ask: IdArgument, words: TextArgument) -> None:
    """Answer a question."""
    from parley.crew.requests import Answer

    perform(Answer(ask=ask, text=words_or_stdin(*words)))
    print("Answered.")


@app.command()
def approve(ask: IdArgument, yes: YesOption = False) -> None:
    """Show an action, and let it be done once."""
    import asyncio

    from parley.crew import client
    from parley.crew.requests import Decide

    client.require_human()
    found = asyncio.run(client.find_open_ask(ask))
    if found.kind == "approval":
        if yes and ask != found.id:  # the start of an id may by now be another request's
            raise UsageError("With --yes, give the whole id.", "`parley crew inbox` lists them.")
        say(_describe(found))  # beside the question, wherever the output goes
        lines = count(found.detail.count("\n") + 1, "line")  # some may have scrolled away
        require_consent(f"Allow exactly this ({lines}), once?", yes=yes)
    perform(Decide(ask=found.id, allow=True))
    print("Approved.")


@app.command()
def deny(
    ask: IdArgument,
    reason: Annotated[str | None, Option(metavar="TEXT", help="For the agent.")] = None,
) -> None:
    """Refuse an action."""
    from parley.crew.requests import Decide

    perform(Decide(ask=ask, allow=False, reason=reason))
    print("Denied.")


def print_ask(ask: "Ask") -> None:
    """Print a question or approval, with the command that settles it."""
    from parley.cli.output import styled

    heading, _, rest = _describe(ask).partition("\n")
    command = f"answer {ask.id} TEXT" if ask.kind == "question" else f"approve|deny {ask.id}"
    print(styled(heading, bold=True), styled(rest), sep="\n")
    print(styled(f"  parley crew {command}", dim=True), end="\n\n")


def _describe(ask: "Ask") -> str:
    from parley.crew.display import describe_ask, reveal_hidden

    action = indent(reveal_hidden(ask.detail), "  | ", lambda _: True)
    parts = (
        f"{ask.id}  {ask.title} ({reveal_hidden(ask.folder)})",
        indent(describe_ask(ask), "  "),
        action,
    )
    return "\n".join(filter(None, parts))
