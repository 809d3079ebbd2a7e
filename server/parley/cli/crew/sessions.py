"""Commands that start, list, follow, message, stop and delete sessions."""

import sys
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from parley.cli.crew.asks import print_ask
from parley.cli.crew.common import Access, PersonaOption, perform, require_consent, show, show_rows
from parley.cli.inputs import words_or_stdin
from parley.cli.options import (
    HERE,
    CwdOption,
    DataFormatOption,
    TextArgument,
    YesOption,
    target_option,
)
from parley.cli.stderr import say
from parley.core.text import headline, printable
from parley.core.times import when

if TYPE_CHECKING:
    from parley.crew.results import CrewSession, Entry, ListedSession

app = Typer()

IdArgument = Annotated[str, Argument(metavar="ID", help="A session's id, or the start of it.")]
FollowOption = Annotated[
    bool, Option("--follow", help="Watch the session until it has nothing to do, or needs you.")
]


@app.command()
def start(
    task: Annotated[list[str], Argument(metavar="TASK", help="- reads it from standard input.")],
    persona: PersonaOption = None,
    agent: Annotated[
        str | None, target_option("--target", about="Instead of the persona's.")
    ] = None,
    access: Annotated[Access | None, Option(help="Less than the persona's; never more.")] = None,
    cwd: CwdOption = HERE,
    follow: FollowOption = False,
    output: DataFormatOption = "text",
) -> None:
    """Give a task to a persona, in a new session."""
    from parley.crew.requests import DEFAULT_PERSONA, Start

    request = Start(
        persona=DEFAULT_PERSONA if persona is None else persona,
        task=words_or_stdin(*task),
        folder=str(cwd.absolute()),
        target=agent,
        access=access,
    )
    session = perform(request)
    if follow:
        say(f"Started {session.id}. Ctrl+C leaves it working.")
        show_session(session.id, follow, output)
    else:
        show(session, output, session.id)
        if output == "text" and sys.stdout.isatty():
            say(f"It works in the background. To watch: parley crew show {session.id} --follow")


@app.command()
def sessions(
    here: Annotated[bool, Option("--here", help="Only those in or below this folder.")] = False,
    limit: Annotated[int, Option(metavar="N", help="The most trees.")] = 30,
    output: DataFormatOption = "text",
) -> None:
    """List sessions, newest first, each below the one that started it."""
    from parley.crew.display import state_label, tree_depths
    from parley.crew.requests import ListSessions

    found = perform(ListSessions(folder=str(HERE.resolve()) if here else None, limit=limit))
    depths = tree_depths(found.sessions)

    def row(session: "ListedSession") -> dict[str, object]:
        return {
            "id": session.id,
            "persona": "  " * depths[session.id] + session.persona,
            "state": state_label(session),
            "updated": when(session.updated),
            "title": session.title,
        }

    show_rows(found.sessions, output, row, "There are no sessions.")
    if found.more:
        say("There are older ones. Raise --limit to see them.")


@app.command("show")
def show_session(
    session: IdArgument, follow: FollowOption = False, output: DataFormatOption = "text"
) -> None:
    """Print a session's transcript, and what it waits for."""
    import asyncio

    from parley.crew import client, display

    if follow:
        asyncio.run(_follow(session, print_entries=output == "text"))
    found = asyncio.run(client.transcript(session))
    if output == "json":
        show(found, output, "")
        return
    if not follow:
        for entry in found.entries:
            _print_entry(entry)
    changes = "\n".join(map(display.describe_changes, found.changes))
    for part in (found.draft, changes, display.todo_list(found.session)):
        if part:
            print(printable(part), end="\n\n")
    for ask in found.asks:
        print_ask(ask)
    usage = display.describe_usage(found.used)
    print(printable(f"{display.describe_state(found.session)} It has used {usage}."))


@app.command()
def send(session: IdArgument, words: TextArgument, output: DataFormatOption = "text") -> None:
    """Say something to a session. That also answers its questions, and renews its budget."""
    from parley.crew.requests import Send

    _show_state(perform(Send(session=session, text=words_or_stdin(*words))), output)


@app.command()
def stop(session: IdArgument, output: DataFormatOption = "text") -> None:
    """End a session and those below it. A message starts it again."""
    from parley.crew.requests import Stop

    _show_state(perform(Stop(session=session)), output)


@app.command()
def delete(session: IdArgument, yes: YesOption = False) -> None:
    """Remove a whole tree of sessions, with its logs."""
    from parley.crew.requests import Delete, Show

    found = perform(Show(session=session)).session
    require_consent(f"Delete '{headline(found.title)}' for good?", yes=yes)
    perform(Delete(session=found.id))
    print("Deleted.")


def _show_state(session: "CrewSession", output: str) -> None:
    from parley.crew.display import describe_state

    show(session, output, describe_state(session))


def _print_entry(entry: "Entry") -> None:
    from parley.cli.output import styled
    from parley.crew.display import entry_heading

    print(styled(entry_heading(entry), bold=entry.kind != "tool", dim=entry.kind == "tool"))
    print(indent(printable(entry.text), "  "), end="\n\n")


async def _follow(session: str, *, print_entries: bool) -> None:
    """Wait until a session finishes or needs the user, and optionally print its new entries."""
    from parley.crew import client

    note = ""
    async for found in client.updates(session):
        if print_entries:
            for entry in found.entries:
                _print_entry(entry)
        sys.stdout.flush()
        if not found.session.is_progressing:
            return
        if found.session.note not in ("", note):  # such as a wait for a rate limit
            say(found.session.note)
        note = found.session.note
        if found.session.state == "AwaitingPeer" and (reason := await _why_blocked(found.session)):
            say(reason)
            return


async def _why_blocked(session: "CrewSession") -> str | None:
    """Return why the session's tree cannot go on without the user, or None if it can."""
    from parley.crew import client, requests

    listed = await client.perform(requests.ListSessions(folder=session.folder, limit=5000))
    tree = {each.id: each for each in listed.sessions if each.root == session.root}
    if any(ask.session in tree for ask in (await client.perform(requests.Inbox())).asks):
        return "A session that it waits for needs you. See `parley crew inbox`."
    return next((each.note for each in tree.values() if each.is_held_at_cap), None)
