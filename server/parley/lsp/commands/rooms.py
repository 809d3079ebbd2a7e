"""Commands about rooms on a hub. The watch for requests and messages is here too."""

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

# The rooms for whose owner's answer a client waits. It tells its user when they are let in.
_awaited: WeakKeyDictionary[EditorSession, set[str]] = WeakKeyDictionary()


class HubShareArguments(InFolder):
    context: str | None = None
    session: str | None = None
    run: str | None = None
    room: str | None = None
    preview: bool = Field(False, description="Show and return what would be shared, and no more.")


class HubJoinArguments(InFolder):
    key: str | None = None
    room: str | None = Field(None, description="In place of a key: one that you asked to join.")
    into: str | None = None
    wait: Duration = Field(0, description="How long to wait for the owner.")


class HubRoomsArguments(InFolder):
    offline: bool = Field(False, description="As they were last seen, without asking any hub.")


class HubRoomArguments(InFolder):
    room: str | None = None


class HubSendArguments(HubRoomArguments):
    text: str
    to: str | None = None


class HubDecideArguments(HubRoomArguments):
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
        _awaited.setdefault(session, set()).add(arguments.room)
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
    with closing(IdentityStore(found.identity)) as local:
        history = messages.history(local, arguments.room)
        name = f"inbox-{local.room(arguments.room).name}" if arguments.room else "inbox"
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
    request = requests.Send(room=arguments.room, to=arguments.to, text=arguments.text)
    return await _perform(session, request)


@command("parley.hub.requests")
async def waiting(session: EditorSession, arguments: HubRoomArguments) -> results.Knocks:
    """List who is asking to join your rooms, or those of your agents."""
    return await _perform(session, requests.Requests(room=arguments.room))


@command("parley.hub.decide")
async def decide(session: EditorSession, arguments: HubDecideArguments) -> results.Said:
    """Approve or reject a request to join."""
    request = requests.Decide(room=arguments.room, id=arguments.id, approve=arguments.approve)
    return await _perform(session, request, arguments.owner)


@command("parley.hub.rooms")
async def rooms(session: EditorSession, arguments: HubRoomsArguments) -> results.RoomList:
    """Get your identity and your rooms."""
    return await _perform(session, requests.Rooms(offline=arguments.offline))


async def _perform(
    session: EditorSession, request: requests.Request[requests.R], identity: str | None = None
) -> requests.R:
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
            for profile in identities.identity_names():
                if profile not in watched:
                    watched.add(profile)
                    session.editor.spawn(_watch_identity(session, profile))
        await asyncio.sleep(SCAN_SECONDS)


async def _watch_identity(session: EditorSession, profile: str) -> None:
    while True:
        with suppress(ParleyError):
            is_another = profile != identities.identity_in_folder()
            async with open_client(profile) as client:
                # Agents have an identity in each repository, and most of those own no room.
                if client.local.owned() or not is_another:
                    async for arrived in watch_notifications(client, only_requests=is_another):
                        session.editor.spawn(_announce(session, arrived))
        await asyncio.sleep(RETRY_SECONDS)


async def _announce(session: EditorSession, arrived: results.Knock | Room | int) -> None:
    editor = session.editor
    try:
        if isinstance(arrived, results.Knock):
            await _ask_to_admit(session, arrived)
        elif isinstance(arrived, int):
            if await editor.ask(f"{count(arrived, 'unread message')} on the hub.", "Read"):
                await inbox(session, HubRoomArguments())
        elif arrived.state != "member":
            editor.tell(describe_membership(arrived), types.MessageType.Warning)
        elif arrived.name in _awaited.get(session, ()):
            _awaited[session].remove(arrived.name)
        elif await editor.ask(f"You were let into {arrived.name}.", "Read"):
            await inbox(session, HubRoomArguments(room=arrived.name))
    except ParleyError as error:
        editor.tell(str(error), types.MessageType.Error)


async def _ask_to_admit(session: EditorSession, knock: results.Knock) -> None:
    question = f"{results.peer_label(knock.name, knock.id)} asks to read all of {knock.room}."
    if answer := await session.editor.ask(question, "Approve", "Reject"):
        choice = HubDecideArguments(
            id=knock.id, room=knock.room, owner=knock.owner, approve=answer == "Approve"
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
