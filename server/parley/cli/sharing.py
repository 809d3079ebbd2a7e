"""`parley share` and `parley join`, and what all of the hub's commands have in common."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, confirm

from parley.cli.inputs import text_of
from parley.cli.options import HERE, Cwd, DataFormat, Yes
from parley.cli.stderr import say
from parley.core import extras, nesting
from parley.core.text import printable

Room = Annotated[str | None, Option("--room", metavar="NAME", help="The room.")]
As = Annotated[
    str | None,
    Option("--as", metavar="IDENTITY", envvar="PARLEY_IDENTITY", help="Which of your identities."),
]
Approval = Annotated[bool, Option(help="Without it, any holder of the key is let in.")]
Expires = Annotated[str, Option(metavar="DURATION", help="How long the key is good for.")]

FOR_EVER = "3650d"
PREVIEW_CHARACTERS = 2000


def perform(operation: str, identity: str | None, **fields: object) -> Any:
    """Carry out the request of that name in `parley.hub.requests`, which is loaded only now."""
    extras.require("hub")
    import asyncio

    from parley.engine.config import from_input
    from parley.hub import operations, requests

    request = from_input(getattr(requests, operation), fields)
    return asyncio.run(operations.perform(request, identity))


def show(result: Any, form: str, listed: str | None = None, text: str | None = None) -> None:
    """In JSON, a result that is only a list is printed as that list."""
    from parley.cli.output import show_json

    if form == "json":
        whole = result.model_dump(mode="json")
        show_json(whole[listed] if listed else whole)
    elif text := text or str(result):
        print(printable(text))
    sys.stdout.flush()
    for note in result.notes:
        say(note)


def deliver(inbox: Any, form: str, listed: str | None = None) -> None:
    """Messages count as read only once they are printed, so that a broken pipe loses nothing."""
    from parley.hub.client.state import Local
    from parley.hub.operations.talk import mark_read

    # An agent's shell may be a terminal too, so even a person is told whose words these are.
    is_person = sys.stdout.isatty() and not nesting.depth()
    show(inbox, form, listed, inbox.under("From peers on the hub:") if is_person else None)
    with closing(Local(inbox.identity)) as local:
        mark_read(local, inbox.messages)


def share(
    context: Annotated[str | None, Option(metavar="TEXT", help="A recap. - reads it.")] = None,
    session: Annotated[
        str | None, Option(metavar="AGENT[:ID]", help="This session. The latest by default.")
    ] = None,
    run: Annotated[str | None, Option(metavar="ID", help="This run's report.")] = None,
    room: Room = None,
    approval: Approval = True,
    expires: Expires = "1d",
    dry_run: Annotated[bool, Option("--dry-run", help="Print all of it; share nothing.")] = False,
    yes: Yes = False,
    cwd: Cwd = HERE,
    identity: As = None,
    output: DataFormat = "text",
) -> None:
    """Put a session, a run or a recap in an encrypted room, and print a key to it."""
    from parley.engine.sessions.fitting import shortened

    context = context and text_of(context)
    if dry_run or session or run or context is None:
        source = {"context": context, "session": session, "run": run, "cwd": str(cwd)}
        preview = perform("Share", identity, preview=True, room=room, **source)
        if dry_run:
            show(preview, output)
            return
        context = preview.text  # what was shown is what is sent, even if the session goes on
        room = preview.room
        say("\n".join([shortened(preview.text, PREVIEW_CHARACTERS), "", *preview.notes]))
        if sys.stdin.isatty() and not yes and not confirm("Share it?", err=True):
            raise Exit(1)
    key = {"room": room, "approval": approval, "expires": expires}
    show(perform("Share", identity, context=context, cwd=str(cwd), **key), output)


def join(
    key: Annotated[str, Argument(metavar="KEY", help="- reads it from standard input.")],
    into: Annotated[
        str | None, Option(metavar="TARGET", help="Wait to be let in, then start this agent.")
    ] = None,
    wait: Annotated[bool, Option("--wait", help="Wait for the owner's answer.")] = False,
    name: Annotated[str | None, Option(help="How you appear to others.")] = None,
    cwd: Cwd = HERE,
    identity: As = None,
    output: DataFormat = "text",
) -> None:
    """Ask to join a room. Once you are let in, print what it holds."""
    from parley.cli.launching import hand_terminal_to

    fields = {"key": text_of(key), "name": name, "into": into, "cwd": str(cwd), "peek": True}
    joined = perform("Join", identity, **fields)
    if joined.status == "pending" and (wait or into):
        say(f"{joined.notes[-1]} Waiting.")
        joined = perform("Join", identity, wait=FOR_EVER, **fields)
    elif joined.status == "pending":
        joined.notes.append("Tell the owner that id. To wait for their answer, add --wait.")
    if joined.start and output == "text":
        raise Exit(hand_terminal_to(joined.start.argv, joined.start.env, Path(joined.start.cwd)))
    if joined.start:
        joined.start.env = {}  # it may hold secrets
    deliver(joined, output)
