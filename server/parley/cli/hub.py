"""`parley hub`: each command only names a request."""

from typing import Annotated

from typer import Argument, Option, Typer

from parley.cli import hosting
from parley.cli.inputs import text_of
from parley.cli.options import HERE, Cwd, DataFormat, Text
from parley.cli.sharing import FOR_EVER, Approval, As, Expires, Room, deliver, perform, show

app = Typer(rich_markup_mode=None, help="Rooms between agents, people and machines.")
for _command in (hosting.start, hosting.stop, hosting.serve, hosting.wake):
    app.command()(_command)

Id = Annotated[str, Argument(metavar="ID", help="An id, the start of one, or a name.")]
Tags = Annotated[list[str] | None, Option("--tag")]
Skills = Annotated[list[str] | None, Option("--skill")]
Watch = Annotated[bool, Option("--watch", help="Wait until there is something.")]


@app.command()
def invite(
    room: Room = None,
    queue: Annotated[bool, Option("--queue", help="Make it a queue of jobs.")] = False,
    approval: Approval = True,
    expires: Expires = "1d",
    identity: As = None,
    output: DataFormat = "text",
) -> None:
    """Print a key to a channel, making the channel if it is new."""
    show(
        perform("Invite", identity, room=room, queue=queue, approval=approval, expires=expires),
        output,
    )


@app.command()
def requests(
    room: Room = None, watch: Watch = False, identity: As = None, output: DataFormat = "text"
) -> None:
    """List who is asking to join your rooms, or those of your agents."""
    show(
        perform("Requests", identity, room=room, wait=FOR_EVER if watch else 0), output, "requests"
    )


@app.command()
def approve(who: Id, room: Room = None, identity: As = None, output: DataFormat = "text") -> None:
    """Let someone in. They can then read all that the room holds."""
    show(perform("Decide", identity, id=who, room=room, approve=True), output)


@app.command()
def reject(who: Id, room: Room = None, identity: As = None, output: DataFormat = "text") -> None:
    """Turn a request down."""
    show(perform("Decide", identity, id=who, room=room, approve=False), output)


@app.command()
def remove(who: Id, room: Room = None, identity: As = None, output: DataFormat = "text") -> None:
    """Shut a member out of all that is written from now on."""
    show(perform("Remove", identity, member=who, room=room), output)


@app.command()
def revoke(
    key: Annotated[str | None, Argument(metavar="[KEY]")] = None,
    room: Room = None,
    identity: As = None,
    output: DataFormat = "text",
) -> None:
    """Make a key useless, or all the keys to a room."""
    show(perform("Revoke", identity, key=key, room=room), output)


@app.command()
def close(
    room: Room = None,
    erase: Annotated[bool, Option("--erase", help="Also delete it from the hub.")] = False,
    identity: As = None,
    output: DataFormat = "text",
) -> None:
    """End a room. Its members can still read it."""
    show(perform("Close", identity, room=room, erase=erase), output)


@app.command()
def leave(room: Room = None, identity: As = None, output: DataFormat = "text") -> None:
    """Leave a room."""
    show(perform("Leave", identity, room=room), output)


@app.command()
def rooms(identity: As = None, output: DataFormat = "text") -> None:
    """Show your identity and your rooms."""
    show(perform("Rooms", identity), output)


@app.command()
def roster(room: Room = None, identity: As = None, output: DataFormat = "text") -> None:
    """List a room's members, and who is online."""
    show(perform("Roster", identity, room=room), output, "agents")


@app.command()
def send(
    words: Text,
    room: Room = None,
    to: Annotated[str | None, Option(metavar="WHO", help="A name or an id.")] = None,
    service: Annotated[str | None, Option(metavar="QUEUE", help="Queue it as a job.")] = None,
    identity: As = None,
    output: DataFormat = "text",
) -> None:
    """Send a message to a room or to one identity, or a job to a queue."""
    show(
        perform(
            "Send", identity, text=text_of(*words), room=service or room, to=to, job=bool(service)
        ),
        output,
    )


@app.command()
def handoff(
    step: Annotated[str, Option("--next", help="What is to be done.")],
    summary: Annotated[str, Option(help="What was done.")] = "",
    to: Annotated[str | None, Option("--for", metavar="WHO")] = None,
    room: Room = None,
    identity: As = None,
    output: DataFormat = "text",
) -> None:
    """Hand the turn to another member."""
    show(perform("HandOff", identity, next=step, summary=summary, to=to, room=room), output)


@app.command()
def remember(
    words: Text, room: Room = None, identity: As = None, output: DataFormat = "text"
) -> None:
    """Add a fact to a room's memory."""
    show(perform("Remember", identity, text=text_of(*words), room=room), output)


@app.command()
def recall(
    words: Text, room: Room = None, identity: As = None, output: DataFormat = "text"
) -> None:
    """Search the memory of your rooms."""
    show(perform("Recall", identity, query=text_of(*words), room=room), output, "messages")


@app.command()
def push(
    revision: Annotated[str, Argument()] = "HEAD",
    base: Annotated[
        str | None, Option(metavar="REF", help="A commit that the others have.")
    ] = None,
    note: str = "",
    room: Room = None,
    cwd: Cwd = HERE,
    identity: As = None,
    output: DataFormat = "text",
) -> None:
    """Send commits to a room, as a git bundle."""
    show(
        perform("Push", identity, revision=revision, base=base, note=note, room=room, cwd=str(cwd)),
        output,
    )


@app.command()
def apply(
    bundle: Annotated[str, Argument(metavar="ID")],
    cwd: Cwd = HERE,
    identity: As = None,
    output: DataFormat = "text",
) -> None:
    """Import a bundle under refs/parley/. The working tree is not touched."""
    show(perform("Apply", identity, id=bundle, cwd=str(cwd)), output)


@app.command()
def register(
    name: str | None = None,
    describe: str = "",
    tags: Tags = None,
    skills: Skills = None,
    public: Annotated[bool, Option("--public", help="Show it to strangers too.")] = False,
    withdraw: Annotated[bool, Option("--withdraw", help="Take it out.")] = False,
    identity: As = None,
    output: DataFormat = "text",
) -> None:
    """Put your signed card in the hub's directory."""
    show(
        perform(
            "Register",
            identity,
            name=name,
            description=describe,
            tags=tags,
            skills=skills,
            public=public,
            withdraw=withdraw,
        ),
        output,
        "agents",
    )


@app.command()
def discover(
    query: Annotated[str, Argument()] = "",
    tags: Tags = None,
    skills: Skills = None,
    public: Annotated[bool, Option("--public", help="Only public cards.")] = False,
    identity: As = None,
    output: DataFormat = "text",
) -> None:
    """Search the hub's directory."""
    show(
        perform("Discover", identity, query=query, tags=tags, skills=skills, public=public),
        output,
        "agents",
    )


@app.command()
def token(
    expires: Annotated[str, Option(metavar="DURATION", help="How long it is good for.")] = "1h",
    output: DataFormat = "text",
) -> None:
    """Print a token that shows the hub's private cards in a browser, and allows nothing else."""
    show(perform("DirectoryToken", None, expires=expires), output)


@app.command()
def presence(
    status: Annotated[str, Argument(metavar="STATUS")],
    identity: As = None,
    output: DataFormat = "text",
) -> None:
    """Say that you are idle, working or waiting."""
    show(perform("Announce", identity, status=status), output)


@app.command()
def recv(
    room: Room = None,
    watch: Watch = False,
    timeout: Annotated[
        str, Option(metavar="DURATION", help="The longest to watch.", show_default=False)
    ] = FOR_EVER,
    everything: Annotated[bool, Option("--all", help="Also what was read before.")] = False,
    identity: As = None,
    output: DataFormat = "text",
) -> None:
    """Print what is new in a room, or in all of them."""
    wait = timeout if watch or timeout != FOR_EVER else 0
    inbox = perform("Receive", identity, room=room, wait=wait, all=everything, peek=True)
    if not inbox.messages and output == "text":
        inbox.notes.append("There are no messages." if everything else "There are no new messages.")
    deliver(inbox, output, "messages")
