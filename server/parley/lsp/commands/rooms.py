"""The editor's commands for rooms on a hub, and its notices of join requests and messages."""

import asyncio
from contextlib import closing, suppress
from weakref import WeakKeyDictionary

from lsprotocol import types
from pydantic import Field

from parley.core.errors import ParleyError, UsageError
from parley.core.files import rewrite
from parley.core.text import count, printable
from parley.engine.settings.config import Duration
from parley.hub import address, requests, results
from parley.hub.client import identities
from parley.hub.client.client import describe_membership, open_client
from parley.hub.client.identity_store import IdentityStore, Room
from parley.hub.notifications import watch_notifications
from parley.hub.operations import messages, perform
from parley.lsp.session import EditorSession, InFolder, command

RETRY_SECONDS = 5
SCAN_SECONDS = 2

# The rooms that each editor is waiting to join. It tells its user of the approval by itself.
_awaited_rooms: WeakKeyDictionary[EditorSession, set[str]] = WeakKeyDictionary()


class HubShareArguments(InFolder):
    """What to share, and in which room."""

    context: str | None = None
    session: str | None = None
    run: str | None = None
    room: str | None = None
    preview: bool = Field(False, description="Show and return what would be shared, and no more.")


class HubJoinArguments(InFolder):
    """The room to join, and the agent to start there."""

    key: str | None = None
    room: str | None = Field(None, description="In place of a key: one that you asked to join.")
    into: str | None = None
    wait: Duration = Field(0, description="How long to wait for the owner.")


class HubRoomsArguments(InFolder):
    """Whether to ask the hubs before listing rooms."""

    offline: bool = Field(False, description="As they were last seen, without asking any hub.")


class HubRoomArguments(InFolder):
    """A room's name."""

    room: str | None = None


class HubSendArguments(HubRoomArguments):
    """A message, and the room or the identity that it goes to."""

    text: str
    to: str | None = None


class HubDecideArguments(HubRoomArguments):
    """A request to join, and the user's answer."""

    id: str
    approve: bool
    owner: str | None = Field(None, description="As the request gives it.")


@command("parley.hub.share")
async def share(session: EditorSession, arguments: HubShareArguments) -> results.Shared:
    """Share a recap, a run or a session (AGENT:ID). The user confirms a preview of the last two."""
    cwd = str(session.editor.folder(arguments.uri))
    request = requests.Share(
        context=arguments.context,
        session=arguments.session,
        run=arguments.run,
        room=arguments.room,
        cwd=cwd,
    )
    if arguments.preview or arguments.session or arguments.run or not arguments.context:
        request.preview = True
        preview = await _perform(session, request)
        await _show(session, "preview.txt", preview.text)
        if arguments.preview:
            return preview
        if await session.editor.ask("Share what the preview shows?", "Share", "Cancel") != "Share":
            raise UsageError("Nothing was shared.")
        request = requests.Share(context=preview.text, room=preview.room, cwd=cwd)
    return await _perform(session, request)


@command("parley.hub.join")
async def join(session: EditorSession, arguments: HubJoinArguments) -> results.Joined:
    """Ask to join a room. With `into`, a member gets the command that starts that agent."""
    if arguments.wait and arguments.room:
        _awaited_rooms.setdefault(session, set()).add(arguments.room)
    request = requests.Join(
        key=arguments.key,
        room=arguments.room,
        into=arguments.into,
        wait=arguments.wait,
        peek=True,
        cwd=str(session.editor.folder(arguments.uri)),
    )
    return await _perform(session, request)


@command("parley.hub.inbox")
async def inbox(session: EditorSession, arguments: HubRoomArguments) -> results.Inbox:
    """Get the unread messages, and show them in a document with the earlier ones."""
    found = await _perform(session, requests.Receive(room=arguments.room))
    with closing(IdentityStore(found.identity)) as store:
        history = messages.history(store, arguments.room)
        name = f"inbox-{store.room(arguments.room).name}" if arguments.room else "inbox"
    new = {message.number for message in found.messages}
    earlier = "".join(f"{message}\n\n" for message in history if message.number not in new)
    if new:
        text = "\n\n".join([f"{earlier}--- New ---", *map(str, found.messages)])
        await _show(session, f"{name}.txt", text, line=earlier.count("\n"))
    else:
        session.editor.tell("There are no new messages.")
        if earlier:
            await _show(session, f"{name}.txt", earlier)
    return found


@command("parley.hub.send")
async def send(session: EditorSession, arguments: HubSendArguments) -> results.Sent:
    """Send a message to a room, or to one identity."""
    request = requests.SendMessage(room=arguments.room, to=arguments.to, text=arguments.text)
    return await _perform(session, request)


@command("parley.hub.requests")
async def waiting(session: EditorSession, arguments: HubRoomArguments) -> results.Knocks:
    """List who is asking to join your rooms, or those of your agents."""
    return await _perform(session, requests.ListJoinRequests(room=arguments.room))


@command("parley.hub.decide")
async def decide(session: EditorSession, arguments: HubDecideArguments) -> results.Said:
    """Approve or reject a request to join."""
    request = requests.DecideJoin(room=arguments.room, id=arguments.id, approve=arguments.approve)
    return await _perform(session, request, arguments.owner)


@command("parley.hub.rooms")
async def rooms(session: EditorSession, arguments: HubRoomsArguments) -> results.RoomList:
    """Get your identity and your rooms."""
    return await _perform(session, requests.ListRooms(offline=arguments.offline))


async def _perform(
    session: EditorSession, request: requests.HubRequest[requests.R], identity: str | None = None
) -> requests.R:
    """Carry out a request if the workspace is trusted, and show its notes."""
    session.editor.require_trust("no hub was contacted")
    result = await perform(request, identity)
    if result.notes:
        session.editor.tell(" ".join(result.notes))
    return result


async def watch(session: EditorSession) -> None:
    """Announce what arrives for the user, and requests to join the rooms of their agents."""
    watched = set()
    while True:
        with suppress(ParleyError):
            for identity_name in identities.identity_names():
                if identity_name not in watched:
                    watched.add(identity_name)
                    session.editor.spawn(_watch_identity(session, identity_name))
        await asyncio.sleep(SCAN_SECONDS)


async def _watch_identity(session: EditorSession, identity_name: str) -> None:
    while True:
        with suppress(ParleyError):
            if not identities.exists(identity_name):  # opening it would make it again
                return
            is_another = identity_name != identities.identity_in_folder()
            async with open_client(identity_name) as client:
                # Agents have an identity in each repository, and most of those own no room.
                if client.store.owned_rooms() or not is_another:
                    async for event in watch_notifications(client, only_requests=is_another):
                        session.editor.spawn(_announce(session, event))
        await asyncio.sleep(RETRY_SECONDS)


async def _announce(session: EditorSession, event: results.Knock | Room | int) -> None:
    """Tell the user of a request to join, an answer to their own, or unread messages."""
    editor = session.editor
    try:
        if isinstance(event, results.Knock):
            await _ask_to_admit(session, event)
        elif isinstance(event, int):
            if await editor.ask(f"{count(event, 'unread message')} on the hub.", "Read"):
                await inbox(session, HubRoomArguments())
        elif event.state != "member":
            editor.tell(describe_membership(event), types.MessageType.Warning)
        elif event.name in _awaited_rooms.get(session, ()):
            _awaited_rooms[session].remove(event.name)
        elif await editor.ask(f"You were let into {event.name}.", "Read"):
            await inbox(session, HubRoomArguments(room=event.name))
    except ParleyError as error:
        editor.tell(str(error), types.MessageType.Error)


async def _ask_to_admit(session: EditorSession, join_request: results.Knock) -> None:
    joiner = results.peer_label(join_request.name, join_request.id)
    question = f"{joiner} asks to read all of {join_request.room}."
    if answer := await session.editor.ask(question, "Approve", "Reject"):
        choice = HubDecideArguments(
            id=join_request.id,
            room=join_request.room,
            owner=join_request.owner,
            approve=answer == "Approve",
        )
        session.editor.tell((await decide(session, choice)).text)


async def _show(session: EditorSession, name: str, text: str, line: int = 0) -> None:
    """Open a document at a line. It is plain text, so that nothing a peer wrote is rendered."""
    rewrite(file := address.folder() / name, printable(text))
    if not (session.editor.can_show_documents and await session.editor.show(file)):
        session.editor.tell(f"It is in {file}.")
    elif line:
        start = types.Position(line, 0)
        await session.editor.show_code(file.as_uri(), types.Range(start, start))
