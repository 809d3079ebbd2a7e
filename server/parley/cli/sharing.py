"""`parley share` and `parley join`, and what all of the hub's commands have in common."""

import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, confirm

from parley.cli.inputs import words_or_stdin
from parley.cli.options import HERE, CwdOption, DataFormatOption, YesOption
from parley.cli.stderr import say
from parley.core import nesting
from parley.core.errors import UsageError
from parley.core.text import printable

if TYPE_CHECKING:
    from parley.core.model import Model
    from parley.hub.requests import HubRequest, R
    from parley.hub.results import HubResult, Inbox

RoomOption = Annotated[str | None, Option("--room", metavar="NAME", help="The room.")]
AsOption = Annotated[
    str | None,
    Option("--as", metavar="IDENTITY", envvar="PARLEY_IDENTITY", help="Which of your identities."),
]
ApprovalOption = Annotated[bool, Option(help="Without it, any holder of the key is let in.")]
ExpiresOption = Annotated[str, Option(metavar="DURATION", help="How long the key is good for.")]

FOREVER_SECONDS = 10 * 365 * 24 * 3600
PREVIEW_CHARACTERS = 2000


def perform(request: "HubRequest[R]", identity: str | None) -> "R":
    """Carry out a request as one of the user's identities, and wait for its result."""
    import asyncio

    from parley.hub import operations

    return asyncio.run(operations.perform(request, identity))


def seconds(duration: str, option: str) -> float:
    """Convert the value of an option, such as 90s or 1d, to seconds."""
    from pydantic import TypeAdapter, ValidationError

    from parley.core.model import explain
    from parley.engine.settings.config import Duration

    try:
        return float(TypeAdapter(Duration).validate_python(duration))
    except ValidationError as cause:
        raise UsageError(f"{option}: {explain(cause)}.") from cause


def show(
    result: "HubResult", form: str, items: "Sequence[Model] | None" = None, text: str | None = None
) -> None:
    """Print a result, and its notes. `items` replace it in JSON, and `text` replaces it as text."""
    from parley.cli.output import show_json

    if form != "json":
        if text := text or str(result):
            print(printable(text))
    elif items is None:
        show_json(result.model_dump(mode="json"))
    else:
        show_json([item.model_dump(mode="json") for item in items])
    sys.stdout.flush()
    for note in result.notes:
        say(note)


def show_inbox(inbox: "Inbox", form: str, items: "Sequence[Model] | None" = None) -> None:
    """Print messages, and only then mark them read, so that a broken pipe loses nothing."""
    from parley.hub.client.identity_store import IdentityStore
    from parley.hub.operations.messages import mark_read

    # An agent's shell may be a terminal too, so even a person is told whose words these are.
    is_person = sys.stdout.isatty() and not nesting.depth()
    show(inbox, form, items, inbox.with_preface("From peers on the hub:") if is_person else None)
    with closing(IdentityStore(inbox.identity)) as store:
        mark_read(store, inbox.messages)


def share(
    context: Annotated[str | None, Option(metavar="TEXT", help="A recap. - reads it.")] = None,
    session: Annotated[
        str | None, Option(metavar="AGENT[:ID]", help="This session. The latest by default.")
    ] = None,
    run: Annotated[str | None, Option(metavar="ID", help="This run's report.")] = None,
    room: RoomOption = None,
    approval: ApprovalOption = True,
    expires: ExpiresOption = "1d",
    dry_run: Annotated[bool, Option("--dry-run", help="Print all of it; share nothing.")] = False,
    yes: YesOption = False,
    cwd: CwdOption = HERE,
    identity: AsOption = None,
    output: DataFormatOption = "text",
) -> None:
    """Put a session, a run or a recap in an encrypted room, and print a key to it."""
    from parley.engine.sessions.fit_to_budget import shortened
    from parley.hub.requests import Share

    lifetime = seconds(expires, "--expires")
    context = context and words_or_stdin(context)
    if dry_run or session or run or context is None:
        request = Share(
            preview=True, room=room, context=context, session=session, run=run, cwd=str(cwd)
        )
        preview = perform(request, identity)
        if dry_run:
            show(preview, output)
            return
        context = preview.text  # what was shown is what is sent, even if the session goes on
        room = preview.room
        say("\n".join([shortened(preview.text, PREVIEW_CHARACTERS), "", *preview.notes]))
        if sys.stdin.isatty() and not yes and not confirm("Share it?", err=True):
            raise Exit(1)
    request = Share(context=context, room=room, approval=approval, expires=lifetime, cwd=str(cwd))
    show(perform(request, identity), output)


def join(
    key: Annotated[str, Argument(metavar="KEY", help="- reads it from standard input.")],
    into: Annotated[
        str | None, Option(metavar="TARGET", help="Wait to be let in, then start this agent.")
    ] = None,
    wait: Annotated[bool, Option("--wait", help="Wait for the owner's answer.")] = False,
    name: Annotated[str | None, Option(help="How you appear to others.")] = None,
    cwd: CwdOption = HERE,
    identity: AsOption = None,
    output: DataFormatOption = "text",
) -> None:
    """Ask to join a room. Once you are let in, print what it holds."""
    from parley.cli.handover import hand_terminal_to
    from parley.hub.requests import Join

    request = Join(key=words_or_stdin(key), name=name, into=into, cwd=str(cwd), peek=True)
    joined = perform(request, identity)
    if joined.status == "pending" and (wait or into):
        say(f"{joined.notes[-1]} Waiting.")
        request.wait = FOREVER_SECONDS
        joined = perform(request, identity)
    elif joined.status == "pending":
        joined.notes.append("Tell the owner that id. To wait for their answer, add --wait.")
    if joined.start and output == "text":
        raise Exit(hand_terminal_to(joined.start.argv, joined.start.env, Path(joined.start.cwd)))
    if joined.start:
        joined.start.env = {}  # it may hold secrets
    show_inbox(joined, output)
