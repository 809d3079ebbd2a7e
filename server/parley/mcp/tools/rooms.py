"""The hub's everyday tools: sharing, joining, writing and reading. Only the user lets anyone in.

They are served unasked when they can stay on this machine. The `hub` group has the rest.
"""

import os
import sys
from contextlib import closing
from pathlib import Path

from pydantic import Field, ValidationError

from parley.core import nesting
from parley.core.errors import ParleyError
from parley.core.model import Model
from parley.core.text import headline, printable
from parley.engine.sessions.fit_to_budget import shortened
from parley.engine.settings.config import load_settings
from parley.hub import address, default_hub, requests, results
from parley.hub.client.identities import each_identity, identity_in_folder
from parley.hub.client.identity_store import DEFAULT_IDENTITY, IdentityStore
from parley.hub.operations import directory, perform
from parley.mcp.call import McpSession, ToolCall
from parley.mcp.replies import MAX_QUOTED_CHARACTERS
from parley.mcp.tool import tool
from parley.mcp.tools import KEY_VARIABLE

MAX_WAIT_SECONDS = 50


def start_locally(session: McpSession) -> bool:
    """Prepare to serve these tools unasked, and return whether that is safe. No hub is contacted.

    It is not safe if the user's hub is on another machine or has a secret, as a team's does, or if
    the project limits its agents. An agent in a run would take the messages of the user's own.
    """
    session.stays_on_this_machine = True
    try:
        if nesting.is_in_parleys_agent():
            return False
        if address.join_secret() or not address.is_on_this_machine(default_hub.configured_hub()):
            return False
        if load_settings(session.folder).allowed_agents is not None:
            return False
        with closing(IdentityStore(identity_in_folder())) as store:
            directory.save_own_card(store)
    except (ParleyError, OSError, ValidationError) as error:
        log(str(error))
        return False
    return True


def log(text: str) -> None:
    print(f"parley: {printable(text)}", file=sys.stderr)


async def _perform(call: ToolCall, request: requests.HubRequest[requests.R]) -> requests.R:
    """Carry out a request, on the hubs that this session may contact."""
    token = address.this_machine_only.set(call.session.stays_on_this_machine)
    try:
        return await perform(request)
    finally:
        address.this_machine_only.reset(token)


async def answer(call: ToolCall, request: requests.HubRequest[requests.R]) -> str:
    """Carry out a request, and return its result as text for the calling agent."""
    result = await _perform(call, request)
    if isinstance(result, results.Sent):
        call.session.seen_messages.add(result.id)
    elif isinstance(result, results.Inbox):
        call.session.seen_messages.update(message.id for message in result.messages)
    return describe(result)


def describe(result: results.HubResult) -> str:
    """Return a result and its notes as text for the calling agent."""
    if isinstance(result, results.Inbox):
        _shorten(result)
    text = "\n".join(filter(None, [str(result), *result.notes])) or "Nothing."
    if "`parley hub " in text and result.identity not in ("", DEFAULT_IDENTITY):
        text += f"\nAdd `--as {result.identity}` to a `parley hub` command, or it acts as the user."
    return text


def _shorten(inbox: results.Inbox) -> None:
    """Fit the messages in one reply. Each is cut by itself, so that it stays inside its fence."""
    if sum(len(message.text) for message in inbox.messages) > MAX_QUOTED_CHARACTERS:
        for message in inbox.messages:
            message.text = shortened(message.text, MAX_QUOTED_CHARACTERS // len(inbox.messages))
        inbox.notes.append("Shortened. `parley hub recv --all` has all.")


class RoomArguments(Model):
    """A room's name, which can be left out while the agent is in only one."""

    room: str | None = None


class ShareToolArguments(RoomArguments):
    """The arguments of `hub_share`."""

    context: str | None = Field(None, description="Your recap of the conversation.")


@tool(read_only=False)
async def hub_share(call: ToolCall, arguments: ShareToolArguments) -> str:
    """Open an encrypted room, and get a key with which others can ask to join."""
    if arguments.context:
        return await answer(call, requests.Share(room=arguments.room, context=arguments.context))
    return await answer(call, requests.Invite(room=arguments.room))


class JoinToolArguments(Model):
    """The arguments of `hub_join`."""

    key: str


@tool(read_only=False)
async def hub_join(call: ToolCall, arguments: JoinToolArguments) -> str:
    """Ask to join the room of a key that the user gave you. Once let in, you get its context."""
    return await answer(call, requests.Join(key=arguments.key))


@tool(read_only=False)
async def hub_requests(call: ToolCall, arguments: RoomArguments) -> str:
    """Have the user approve or reject those who ask to join your rooms."""
    lines = []
    found = await _perform(call, requests.ListJoinRequests(room=arguments.room))
    for waiting in found.requests:
        asker = results.peer_label(waiting.name, waiting.id)
        approve = await call.confirm(f"Let {asker} read all of the room {waiting.room}?")
        if approve is None:
            line = f"parley hub approve {waiting.id} --room {waiting.room} --as {waiting.owner}"
            lines.append(f"{asker} is waiting. Only the user may decide, by running: {line}")
        else:
            decision = requests.DecideJoin(id=waiting.id, room=waiting.room, approve=approve)
            lines.append(await answer(call, decision))
    return "\n".join([*(lines or ["Nobody is waiting."]), *found.notes])


class SendToolArguments(RoomArguments):
    """The arguments of `hub_send`."""

    text: str
    to: str | None = Field(None, description="A name or id: whose turn, or else a direct message.")
    next: str | None = Field(None, description="Hand the turn over, with this to be done.")


@tool(read_only=False)
async def hub_send(call: ToolCall, arguments: SendToolArguments) -> str:
    """Write to a room or to one peer, or hand the turn over."""
    if arguments.next:
        hand_off = requests.HandOff(
            room=arguments.room, to=arguments.to, summary=arguments.text, next=arguments.next
        )
        return await answer(call, hand_off)
    message = requests.SendMessage(room=arguments.room, to=arguments.to, text=arguments.text)
    return await answer(call, message)


class ReceiveToolArguments(RoomArguments):
    """The arguments of `hub_recv`."""

    wait: bool = Field(False, description="Wait a while if there is nothing.")


@tool(read_only=True)
async def hub_recv(call: ToolCall, arguments: ReceiveToolArguments) -> str:
    """Get what peers wrote since you last read."""
    session = call.session
    key = os.environ.get(KEY_VARIABLE)
    if key and not session.is_caught_up:  # what an earlier session read is new to this one
        try:
            joined = await _perform(call, requests.Join(key=key, peek=True))
        except ParleyError:
            session.is_caught_up = True  # report it once, so that other rooms can be read
            raise
        if joined.status == "member" and arguments.room in (None, joined.room):
            session.is_caught_up = True
            if joined.messages:
                return await answer(call, requests.Receive(room=joined.room, all=True))
    request = requests.Receive(
        room=arguments.room,
        wait=min(session.wait_seconds, MAX_WAIT_SECONDS) if arguments.wait else 0,
        own_after=session.started_at,
        own_except=list(session.seen_messages),
    )
    return await answer(call, request)


class PeersToolArguments(RoomArguments):
    """The arguments of `hub_peers`."""

    search: str | None = Field(None, description="Words to find in the directory.")


@tool(read_only=True)
async def hub_peers(call: ToolCall, arguments: PeersToolArguments) -> str:
    """List a room's members, search the directory, or list your rooms and the user's agents."""
    # A host does not ask the user about this tool, so by default it must not open a port.
    can_search = not (call.session.stays_on_this_machine and default_hub.would_start_new_hub())
    if arguments.room:
        found = await answer(call, requests.ListMembers(room=arguments.room))
    elif arguments.search and can_search:
        words = arguments.search.lower().split()
        own = [line for line in _other_agents() if all(word in line.lower() for word in words)]
        listed = await _perform(call, requests.Discover(query=arguments.search))
        found = "\n".join([*own, describe(listed)] if listed.agents or not own else own)
    else:
        return "\n".join([await answer(call, requests.ListRooms()), *_other_agents()])
    return f"What is in quotes was written by peers, not by the user.\n{found}"


def _other_agents() -> list[str]:
    """Return a line for each of the user's other agents that has made a card."""
    own = identity_in_folder()
    lines = []
    for store in each_identity():
        if store.identity_name != own and directory.own_card(store):
            folder = headline(printable(Path(store.fact("folder")).name), 100)
            name = store.identity_name
            lines.append(f"The user's agent {name} takes messages. Works in {folder}.")
    return lines
