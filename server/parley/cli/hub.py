"""`parley hub`. Each command builds a request and prints its result.

A command imports its request only when it runs, so that help is quick and needs no `hub` extra.
"""

from typing import Annotated, Literal

from typer import Argument, Option, Typer

from parley.cli import hosting
from parley.cli.inputs import words_or_stdin
from parley.cli.options import HERE, CwdOption, DataFormatOption, TextArgument
from parley.cli.sharing import (
    FOREVER_SECONDS,
    ApprovalOption,
    AsOption,
    ExpiresOption,
    RoomOption,
    perform,
    seconds,
    show,
    show_inbox,
)

app = Typer(rich_markup_mode=None, help="Rooms between agents, people and machines.")
for _command in (hosting.start, hosting.stop, hosting.serve, hosting.wake):
    app.command()(_command)

NO_TIMEOUT = "3650d"

IdArgument = Annotated[str, Argument(metavar="ID", help="An id, the start of one, or a name.")]
TagsOption = Annotated[list[str] | None, Option("--tag")]
SkillsOption = Annotated[list[str] | None, Option("--skill")]
WatchOption = Annotated[bool, Option("--watch", help="Wait until there is something.")]


@app.command()
def invite(
    room: RoomOption = None,
    queue: Annotated[bool, Option("--queue", help="Make it a queue of jobs.")] = False,
    approval: ApprovalOption = True,
    expires: ExpiresOption = "1d",
    identity: AsOption = None,
    output: DataFormatOption = "text",
) -> None:
    """Print a key to a room, making the room if it is new."""
    from parley.hub.requests import Invite

    lifetime = seconds(expires, "--expires")
    request = Invite(room=room, queue=queue, approval=approval, expires=lifetime)
    show(perform(request, identity), output)


@app.command()
def requests(
    room: RoomOption = None,
    watch: WatchOption = False,
    identity: AsOption = None,
    output: DataFormatOption = "text",
) -> None:
    """List who is asking to join your rooms, or those of your agents."""
    from parley.hub.requests import ListJoinRequests

    found = perform(ListJoinRequests(room=room, wait=FOREVER_SECONDS if watch else 0), identity)
    show(found, output, found.requests)


@app.command()
def approve(
    who: IdArgument,
    room: RoomOption = None,
    identity: AsOption = None,
    output: DataFormatOption = "text",
) -> None:
    """Let someone in. They can then read all that the room holds."""
    from parley.hub.requests import DecideJoin

    show(perform(DecideJoin(id=who, room=room, approve=True), identity), output)


@app.command()
def reject(
    who: IdArgument,
    room: RoomOption = None,
    identity: AsOption = None,
    output: DataFormatOption = "text",
) -> None:
    """Turn a request down."""
    from parley.hub.requests import DecideJoin

    show(perform(DecideJoin(id=who, room=room, approve=False), identity), output)


@app.command()
def remove(
    who: IdArgument,
    room: RoomOption = None,
    identity: AsOption = None,
    output: DataFormatOption = "text",
) -> None:
    """Shut a member out of all that is written from now on."""
    from parley.hub.requests import Remove

    show(perform(Remove(member=who, room=room), identity), output)


@app.command()
def revoke(
    key: Annotated[str | None, Argument(metavar="[KEY]")] = None,
    room: RoomOption = None,
    identity: AsOption = None,
    output: DataFormatOption = "text",
) -> None:
    """Make a key useless, or all the keys to a room."""
    from parley.hub.requests import Revoke

    show(perform(Revoke(key=key, room=room), identity), output)


@app.command()
def close(
    room: RoomOption = None,
    erase: Annotated[bool, Option("--erase", help="Also delete it from the hub.")] = False,
    identity: AsOption = None,
    output: DataFormatOption = "text",
) -> None:
    """End a room. Its members can still read it."""
    from parley.hub.requests import Close

    show(perform(Close(room=room, erase=erase), identity), output)


@app.command()
def leave(
    room: RoomOption = None, identity: AsOption = None, output: DataFormatOption = "text"
) -> None:
    """Leave a room."""
    from parley.hub.requests import Leave

    show(perform(Leave(room=room), identity), output)


@app.command()
def rooms(identity: AsOption = None, output: DataFormatOption = "text") -> None:
    """Show your identity and your rooms."""
    from parley.hub.requests import ListRooms

    show(perform(ListRooms(), identity), output)


@app.command()
def roster(
    room: RoomOption = None, identity: AsOption = None, output: DataFormatOption = "text"
) -> None:
    """List a room's members, and who is online."""
    from parley.hub.requests import ListMembers

    found = perform(ListMembers(room=room), identity)
    show(found, output, found.agents)


@app.command()
def send(
    words: TextArgument,
    room: RoomOption = None,
    to: Annotated[str | None, Option(metavar="WHO", help="A name or an id.")] = None,
    service: Annotated[str | None, Option(metavar="QUEUE", help="Queue it as a job.")] = None,
    identity: AsOption = None,
    output: DataFormatOption = "text",
) -> None:
    """Send a message to a room or to one identity, or a job to a queue."""
    from parley.hub.requests import SendMessage

    request = SendMessage(
        text=words_or_stdin(*words), room=service or room, to=to, job=bool(service)
    )
    show(perform(request, identity), output)


@app.command()
def handoff(
    step: Annotated[str, Option("--next", help="What is to be done.")],
    summary: Annotated[str, Option(help="What was done.")] = "",
    to: Annotated[str | None, Option("--for", metavar="WHO")] = None,
    room: RoomOption = None,
    identity: AsOption = None,
    output: DataFormatOption = "text",
) -> None:
    """Hand the turn to another member."""
    from parley.hub.requests import HandOff

    show(perform(HandOff(next=step, summary=summary, to=to, room=room), identity), output)


@app.command()
def remember(
    words: TextArgument,
    room: RoomOption = None,
    identity: AsOption = None,
    output: DataFormatOption = "text",
) -> None:
    """Add a fact to a room's memory."""
    from parley.hub.requests import Remember

    show(perform(Remember(text=words_or_stdin(*words), room=room), identity), output)


@app.command()
def recall(
    words: TextArgument,
    room: RoomOption = None,
    identity: AsOption = None,
    output: DataFormatOption = "text",
) -> None:
    """Search the memory of your rooms."""
    from parley.hub.requests import Recall

    found = perform(Recall(query=words_or_stdin(*words), room=room), identity)
    show(found, output, found.messages)


@app.command()
def push(
    revision: Annotated[str, Argument()] = "HEAD",
    base: Annotated[
        str | None, Option(metavar="REF", help="A commit that the others have.")
    ] = None,
    note: str = "",
    room: RoomOption = None,
    cwd: CwdOption = HERE,
    identity: AsOption = None,
    output: DataFormatOption = "text",
) -> None:
    """Send commits to a room, as a git bundle."""
    from parley.hub.requests import Push

    request = Push(revision=revision, base=base, note=note, room=room, cwd=str(cwd))
    show(perform(request, identity), output)


@app.command()
def apply(
    bundle: Annotated[str, Argument(metavar="ID")],
    cwd: CwdOption = HERE,
    identity: AsOption = None,
    output: DataFormatOption = "text",
) -> None:
    """Import a bundle under refs/parley/. The working tree is not touched."""
    from parley.hub.requests import Apply

    show(perform(Apply(id=bundle, cwd=str(cwd)), identity), output)


@app.command()
def register(
    name: str | None = None,
    describe: str = "",
    tags: TagsOption = None,
    skills: SkillsOption = None,
    public: Annotated[bool, Option("--public", help="Show it to strangers too.")] = False,
    withdraw: Annotated[bool, Option("--withdraw", help="Take it out.")] = False,
    identity: AsOption = None,
    output: DataFormatOption = "text",
) -> None:
    """List yourself in the hub's directory."""
    from parley.hub.requests import RegisterCard

    request = RegisterCard(
        name=name,
        description=describe,
        tags=tags or [],
        skills=skills or [],
        public=public,
        withdraw=withdraw,
    )
    listed = perform(request, identity)
    show(listed, output, listed.agents)


@app.command()
def discover(
    query: Annotated[str, Argument()] = "",
    tags: TagsOption = None,
    skills: SkillsOption = None,
    public: Annotated[bool, Option("--public", help="Only public entries.")] = False,
    identity: AsOption = None,
    output: DataFormatOption = "text",
) -> None:
    """Search the hub's directory."""
    from parley.hub.requests import Discover

    request = Discover(query=query, tags=tags or [], skills=skills or [], public=public)
    found = perform(request, identity)
    show(found, output, found.agents)


@app.command()
def token(
    expires: Annotated[str, Option(metavar="DURATION", help="How long it is good for.")] = "1h",
    output: DataFormatOption = "text",
) -> None:
    """Print a token that shows the hub's whole directory in a browser, and allows nothing else."""
    from parley.hub.requests import DirectoryToken

    show(perform(DirectoryToken(expires=seconds(expires, "--expires")), None), output)


@app.command()
def presence(
    status: Annotated[Literal["idle", "working", "waiting"], Argument(metavar="STATUS")],
    identity: AsOption = None,
    output: DataFormatOption = "text",
) -> None:
    """Say that you are idle, working or waiting."""
    from parley.hub.requests import SetPresence

    show(perform(SetPresence(status=status), identity), output)


@app.command()
def recv(
    room: RoomOption = None,
    watch: WatchOption = False,
    timeout: Annotated[
        str, Option(metavar="DURATION", help="The longest to watch.", show_default=False)
    ] = NO_TIMEOUT,
    everything: Annotated[bool, Option("--all", help="Also what was read before.")] = False,
    identity: AsOption = None,
    output: DataFormatOption = "text",
) -> None:
    """Print what is new in a room, or in all of them."""
    from parley.hub.requests import Receive

    wait = seconds(timeout, "--timeout") if watch or timeout != NO_TIMEOUT else 0
    inbox = perform(Receive(room=room, wait=wait, all=everything, peek=True), identity)
    if not inbox.messages and output == "text":
        inbox.notes.append("There are no messages." if everything else "There are no new messages.")
    show_inbox(inbox, output, inbox.messages)
