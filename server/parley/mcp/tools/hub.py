"""Rooms on a hub. No tool here lets anyone in: only the user does."""

import asyncio
import os
import shlex
import sys
from collections.abc import Awaitable
from contextlib import AsyncExitStack, closing
from typing import Any, Literal

from pydantic import Field

from parley.core.errors import ParleyError, UsageError
from parley.core.model import Model
from parley.core.text import printable
from parley.engine.config import from_input
from parley.engine.sessions.fitting import shortened
from parley.hub import operations, requests, results
from parley.hub.client.client import open_client
from parley.hub.client.identities import each_identity, own_profile
from parley.hub.client.link import UnreachableError
from parley.hub.client.state import DEFAULT_IDENTITY, Local
from parley.hub.documents import RoomName
from parley.hub.operations import acting, directory
from parley.hub.wire import Status
from parley.hub.worker import open_worker
from parley.mcp.call import Call
from parley.mcp.replies import MAX_QUOTED_CHARACTERS
from parley.mcp.tool import InFolder, tool
from parley.mcp.tools import KEY_VARIABLE

DAILY_CAP = 20
RETRY_SECONDS = 10
BRIEFING_CHARACTERS = 1200  # a host may cut a server's instructions at 2,048

_serving: dict[str, asyncio.Task[None]] = {}  # by queue. They end with the server


def _log(text: str) -> None:
    print(f"parley: {printable(text)}", file=sys.stderr)


async def _perform(kind: type[requests.Request[Any]], **fields: object) -> Any:
    return await operations.perform(from_input(kind, fields, "Bad arguments"))


async def _said(kind: type[requests.Request[Any]], **fields: object) -> str:
    return _text(await _perform(kind, **fields))


def _text(result: results.Result) -> str:
    if isinstance(result, results.Inbox):  # each is cut by itself, so that it stays in its fence
        excess = sum(len(message.text) for message in result.messages) > MAX_QUOTED_CHARACTERS
        for message in result.messages if excess else ():
            message.text = shortened(message.text, MAX_QUOTED_CHARACTERS // len(result.messages))
        if excess:
            result.notes.append("Shortened. `parley hub recv --all` has all.")
    text = "\n".join(filter(None, [str(result), *result.notes])) or "Nothing."
    if "`parley hub " in text and result.identity not in ("", DEFAULT_IDENTITY):
        text += f"\nAdd `--as {result.identity}` to a `parley hub` command, or it acts as the user."
    return text


async def start() -> None:
    """List the agent in the directory, as soon as its hub can be reached."""
    while True:
        try:
            async with open_client() as client:
                return await directory.list_itself(client)
        except UnreachableError:
            await asyncio.sleep(RETRY_SECONDS)
        except ParleyError as error:
            return _log(str(error))


async def briefing() -> str:
    """Ask to join the room whose key the server was given, and say what the agent should know."""
    try:
        joined = await _perform(requests.Join, key=os.environ[KEY_VARIABLE], peek=True)
    except ParleyError as error:
        _log(str(error))
        return f"Joining the room of {KEY_VARIABLE} failed. hub_recv tries again, and says why."
    if joined.status != "member":
        return f"You asked to join the room {joined.room}. hub_recv has it once you are let in."
    opening = f"You are in the room {joined.room}. Before you start, call hub_recv for all of it."
    recaps = [message for message in joined.messages if message.kind == "context"]
    for message in recaps[-1:]:
        message.text = shortened(message.text, BRIEFING_CHARACTERS)
    return f"{opening}\n{results.Inbox(messages=recaps[-1:])}"


class InRoom(Model):
    room: str | None = None


class ShareArguments(InRoom):
    context: str | None = Field(None, description="Your recap of the conversation.")


@tool(read_only=False)
async def hub_share(call: Call, arguments: ShareArguments) -> str:
    """Open an encrypted room, and get a key with which others can ask to join."""
    kind = requests.Share if arguments.context else requests.Invite
    return await _said(kind, **arguments.model_dump())


class JoinArguments(Model):
    key: str


@tool(read_only=False)
async def hub_join(call: Call, arguments: JoinArguments) -> str:
    """Ask to join the room of a key that the user gave you. Once let in, you get its context."""
    return await _said(requests.Join, key=arguments.key)


@tool(read_only=False)
async def hub_requests(call: Call, arguments: InRoom) -> str:
    """Have the user approve or reject those who ask to join your rooms."""
    lines = []
    for knock in (await _perform(requests.Requests, room=arguments.room)).requests:
        asker = results.who(knock.name, knock.id)
        answer = await call.confirm(f"Let {asker} read all of the room {knock.room}?")
        if answer is None:
            line = f"parley hub approve {knock.id} --room {knock.room} --as {knock.owner}"
            lines.append(f"{asker} is waiting. Only the user may decide, by running: {line}")
        else:
            lines.append(await _said(requests.Decide, id=knock.id, room=knock.room, approve=answer))
    return "\n".join(lines) or "Nobody is waiting."


@tool(read_only=False, destructive=True)
async def hub_close(call: Call, arguments: InRoom) -> str:
    """End a room of yours for good, or leave someone else's. Nothing is erased."""
    profile = await acting.profile_for(requests.Close(room=arguments.room), None)
    with closing(Local(profile)) as local:
        room = local.room(arguments.room)
        kind = requests.Close if room.owner == local.identity.id else requests.Leave
    return await _said(kind, room=room.id)


class SendArguments(InRoom):
    text: str
    to: str | None = Field(None, description="A name or id: whose turn, or else a direct message.")
    next: str | None = Field(None, description="Hand the turn over, with this to be done.")


@tool(read_only=False)
async def hub_send(call: Call, arguments: SendArguments) -> str:
    """Write to a room or to one peer, or hand the turn over."""
    fields = arguments.model_dump()
    if arguments.next:
        return await _said(requests.HandOff, summary=fields.pop("text"), **fields)
    return await _said(requests.Send, **fields)


class ReceiveArguments(InRoom):
    wait: bool = Field(False, description="Wait a while if there is nothing.")


@tool(read_only=True)
async def hub_recv(call: Call, arguments: ReceiveArguments) -> str:
    """Get what peers wrote since you last read."""
    key = os.environ.get(KEY_VARIABLE)
    if key and not call.session.is_caught_up:  # what an earlier session read is new to this one
        try:
            joined = await _perform(requests.Join, key=key, peek=True)
        except ParleyError:
            call.session.is_caught_up = True  # it is said once, and hides no other room
            raise
        if joined.status == "member" and arguments.room in (None, joined.room):
            call.session.is_caught_up = True
            if joined.messages:
                return await _said(requests.Receive, room=joined.room, all=True)
    wait = min(call.session.patience, 50) * arguments.wait
    return await _said(requests.Receive, room=arguments.room, wait=wait)


class MemoryArguments(InRoom):
    action: Literal["remember", "recall"]
    text: str = Field(description="The fact, or words to search for.")


@tool(read_only=False)
async def hub_memory(call: Call, arguments: MemoryArguments) -> str:
    """Add to a room's shared memory, or search it."""
    if arguments.action == "remember":
        return await _said(requests.Remember, room=arguments.room, text=arguments.text)
    return await _said(requests.Recall, room=arguments.room, query=arguments.text)


class CodeArguments(InRoom, InFolder):
    base: str | None = Field(None, description="Send the commits after this one.")
    bundle: str | None = Field(None, description="Or import the bundle with this id.")
    note: str | None = None


@tool(read_only=False)
async def hub_code(call: Call, arguments: CodeArguments) -> str:
    """Send commits to a room, or import a peer's under refs/parley/. No file is changed."""
    project = call.project(arguments.cwd)
    cwd = str(project.folder)
    if arguments.bundle:
        return await _said(requests.Apply, id=arguments.bundle, cwd=cwd)
    if not arguments.base:
        raise UsageError("Give base to send commits, or bundle to import some.")
    if project.settings.allowed_agents is not None:
        raise UsageError(
            "This project limits who sees its code.", "The user can `parley hub push`."
        )
    return await _said(requests.Push, **arguments.model_dump() | {"cwd": cwd})


class CardArguments(Model):
    description: str = ""
    skills: list[str] = []


@tool(read_only=False)
async def hub_register(call: Call, arguments: CardArguments) -> str:
    """List yourself for the hub's other users, so that they can find you and write to you."""
    return await _said(requests.Register, **arguments.model_dump())


class PresenceArguments(Model):
    status: Status


@tool(read_only=False)
async def hub_presence(call: Call, arguments: PresenceArguments) -> str:
    """Tell peers whether you are free."""
    return await _said(requests.Announce, status=arguments.status)


class PeersArguments(InRoom):
    search: str | None = Field(None, description="Words to find in the directory.")


@tool(read_only=True)
async def hub_peers(call: Call, arguments: PeersArguments) -> str:
    """List a room's members, search the directory, or list your rooms and the user's agents."""
    if not (arguments.room or arguments.search):
        return "\n".join([await _said(requests.Rooms), *_other_agents()])
    found = await (
        _said(requests.Roster, room=arguments.room)
        if arguments.room
        else _said(requests.Discover, query=arguments.search)
    )
    return f"What is in quotes was written by peers, not by the user.\n{found}"


def _other_agents() -> list[str]:
    """A line for each of the user's other agents that the directory has, or is to have."""
    own = own_profile()
    return [
        f"The user's agent {local.profile} takes messages. {card.description}"
        for local in each_identity()
        if local.profile != own and (card := directory.own_card(local))
    ]


class ServeArguments(Model):
    queue: RoomName
    agent: str = Field(description="The agent that answers the jobs.")


@tool(read_only=False)
async def hub_serve(call: Call, arguments: ServeArguments) -> str:
    """Have an agent with no tools answer a queue's jobs while this session lasts."""
    queue = arguments.queue
    if queue in _serving:
        return f"{queue} is being served already."
    async with AsyncExitStack() as stack:
        worker = await stack.enter_async_context(open_worker(arguments.agent, DAILY_CAP, _log))
        offer = f"{worker.seat.label} for up to {DAILY_CAP} jobs a day from {queue}"
        answer = await call.confirm(f"Pay for {offer}?")
        if answer is None:
            line = f"parley hub serve {queue} --agent {shlex.quote(arguments.agent)}"
            return f"Only the user may start this, by running: {line} --as {own_profile()}"
        if not answer:
            return "The user declined."
        room, made = await worker.enter(queue)
        _serving[queue] = asyncio.create_task(_serve(queue, worker.serve(room), stack.pop_all()))
    return "\n".join([f"Using {offer}.", *([_text(made)] if made else [])])


async def _serve(queue: str, work: Awaitable[None], held: AsyncExitStack) -> None:
    try:
        async with held:
            await work
    except ParleyError as error:
        _log(f"{queue} is no longer served. {error}")
    finally:
        _serving.pop(queue, None)
