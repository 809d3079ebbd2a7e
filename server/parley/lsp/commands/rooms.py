"""Commands about rooms on a hub. Using any of them starts a watch for requests and messages."""

import asyncio
from contextlib import suppress
from typing import Any
from weakref import WeakSet

from lsprotocol import types

from parley.core.errors import ParleyError, UsageError
from parley.core.files import rewrite
from parley.core.text import count, printable
from parley.engine.config import validated
from parley.hub import address, requests, results
from parley.lsp.session import InFolder, Session, command

RETRY_SECONDS = 10

_watched: WeakSet[Session] = WeakSet()


class HubShareArguments(InFolder):
    context: str | None = None
    session: str | None = None
    run: str | None = None
    room: str | None = None


class HubJoinArguments(InFolder):
    key: str
    into: str | None = None


class HubRoomArguments(InFolder):
    room: str | None = None


class HubSendArguments(HubRoomArguments):
    text: str
    to: str | None = None


class HubDecideArguments(HubRoomArguments):
    id: str
    approve: bool


@command("parley.hub.share")
async def share(session: Session, arguments: HubShareArguments) -> results.Shared:
    """Share a recap, a run or a session (AGENT:ID). The user confirms a preview of the last two."""
    if arguments.session or arguments.run or not arguments.context:
        preview = await _perform(session, requests.Share, arguments, preview=True)
        await _show(session, "preview.txt", preview.text)
        if await session.editor.ask("Share what the preview shows?", "Share", "Cancel") != "Share":
            raise UsageError("Nothing was shared.")
        arguments = HubShareArguments(context=preview.text, room=arguments.room)
    return await _perform(session, requests.Share, arguments)


@command("parley.hub.join")
async def join(session: Session, arguments: HubJoinArguments) -> results.Joined:
    """Ask to join a room. With `into`, a member gets the command that starts that agent."""
    return await _perform(session, requests.Join, arguments, peek=True)


@command("parley.hub.inbox")
async def inbox(session: Session, arguments: HubRoomArguments) -> results.Inbox:
    """Get the unread messages, and show them as a document."""
    found = await _perform(session, requests.Receive, arguments)
    if found.messages:
        await _show(session, "inbox.txt", "\n\n".join(map(str, found.messages)))
    else:
        session.editor.tell("There are no new messages.")
    return found


@command("parley.hub.send")
async def send(session: Session, arguments: HubSendArguments) -> results.Sent:
    """Send a message to a room, or to one identity."""
    return await _perform(session, requests.Send, arguments)


@command("parley.hub.requests")
async def waiting(session: Session, arguments: HubRoomArguments) -> results.Knocks:
    """List who is asking to join."""
    return await _perform(session, requests.Requests, arguments)


@command("parley.hub.decide")
async def decide(session: Session, arguments: HubDecideArguments) -> results.Said:
    """Approve or reject a request to join."""
    return await _perform(session, requests.Decide, arguments)


@command("parley.hub.rooms")
async def rooms(session: Session, arguments: InFolder) -> results.RoomList:
    """Get your identity and your rooms."""
    return await _perform(session, requests.Rooms, arguments)


async def _perform(
    session: Session, kind: type[requests.Request[requests.R]], arguments: InFolder, **more: Any
) -> requests.R:
    from parley.hub.operations import perform

    session.editor.require_trust("no hub was contacted")
    fields = arguments.model_dump(exclude={"uri"}, exclude_none=True) | more
    if "cwd" in kind.model_fields:
        fields["cwd"] = str(session.editor.folder(arguments.uri))
    result = await perform(validated(kind, fields, "Bad arguments"))
    if result.notes:
        session.editor.tell(" ".join(result.notes))
    if session not in _watched:
        _watched.add(session)
        session.editor.spawn(_watch(session))
    return result


async def _watch(session: Session) -> None:
    from parley.hub.client.client import open_client
    from parley.hub.watch import arrivals

    while True:
        with suppress(ParleyError):
            async with open_client() as client:
                async for arrived in arrivals(client):
                    session.editor.spawn(_announce(session, arrived))
        await asyncio.sleep(RETRY_SECONDS)


async def _announce(session: Session, arrived: results.Knock | int) -> None:
    try:
        if isinstance(arrived, int):
            if await session.editor.ask(f"{count(arrived, 'unread message')} on the hub.", "Read"):
                await inbox(session, HubRoomArguments())
            return
        question = f"{results.who(arrived.name, arrived.id)} asks to read all of {arrived.room}."
        if answer := await session.editor.ask(question, "Approve", "Reject"):
            choice = HubDecideArguments(
                id=arrived.id, room=arrived.room, approve=answer == "Approve"
            )
            session.editor.tell((await decide(session, choice)).text)
    except ParleyError as error:
        session.editor.tell(str(error), types.MessageType.Error)


async def _show(session: Session, name: str, text: str) -> None:
    """As plain text, so that nothing a peer wrote is rendered."""
    rewrite(file := address.folder() / name, printable(text))
    if not (session.editor.says_it_shows and await session.editor.show(file)):
        session.editor.tell(f"It is in {file}.")
