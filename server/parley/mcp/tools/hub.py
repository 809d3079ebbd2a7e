"""All of the hub's tools, on any hub: those of `rooms`, and the ones that are used less often."""

import asyncio
import os
import shlex
from collections.abc import Awaitable
from contextlib import AsyncExitStack, closing
from typing import Literal

from pydantic import Field

from parley.core.errors import ParleyError, UsageError
from parley.core.model import Model
from parley.engine.sessions.fit_to_budget import shortened
from parley.hub import requests, results
from parley.hub.client.client import open_client
from parley.hub.client.connection import UnreachableError
from parley.hub.client.identities import identity_in_folder
from parley.hub.client.identity_store import IdentityStore
from parley.hub.operations import directory, identity_choice, perform
from parley.hub.signed_documents import RoomName
from parley.hub.wire import PresenceStatus
from parley.hub.worker import open_worker
from parley.mcp.call import ToolCall
from parley.mcp.tool import FolderArguments, tool
from parley.mcp.tools import KEY_VARIABLE
from parley.mcp.tools.rooms import (  # noqa: F401 (its tools are served here too)
    RoomArguments,
    answer,
    describe,
    hub_join,
    hub_peers,
    hub_recv,
    hub_requests,
    hub_send,
    hub_share,
    log,
)

DAILY_CAP = 20
RETRY_SECONDS = 10
BRIEFING_CHARACTERS = 1200  # a host may cut a server's instructions at 2,048

_serving: dict[str, asyncio.Task[None]] = {}  # by queue. They end with the server


async def list_agent() -> None:
    """List the agent in the directory, trying again until its hub can be reached."""
    while True:
        try:
            async with open_client() as client:
                return await directory.publish_own_card(client)
        except UnreachableError:
            await asyncio.sleep(RETRY_SECONDS)
        except ParleyError as error:
            return log(str(error))


async def briefing() -> str:
    """Ask to join the room whose key the server was given, and say what the agent should know."""
    try:
        joined = await perform(requests.Join(key=os.environ[KEY_VARIABLE], peek=True))
    except ParleyError as error:
        log(str(error))
        return f"Joining the room of {KEY_VARIABLE} failed. hub_recv tries again, and says why."
    if joined.status != "member":
        return f"You asked to join the room {joined.room}. hub_recv has it once you are let in."
    opening = f"You are in the room {joined.room}. Before you start, call hub_recv for all of it."
    recaps = [message for message in joined.messages if message.kind == "context"]
    for message in recaps[-1:]:
        message.text = shortened(message.text, BRIEFING_CHARACTERS)
    return f"{opening}\n{results.Inbox(messages=recaps[-1:])}"


@tool(read_only=False, destructive=True)
async def hub_close(call: ToolCall, arguments: RoomArguments) -> str:
    """End a room of yours for good, or leave someone else's. Nothing is erased."""
    identity_name = await identity_choice.identity_for(requests.Close(room=arguments.room), None)
    with closing(IdentityStore(identity_name)) as store:
        room = store.room(arguments.room)
    if room.owner == store.identity.id:
        return await answer(call, requests.Close(room=room.id))
    return await answer(call, requests.Leave(room=room.id))


class MemoryToolArguments(RoomArguments):
    """The arguments of `hub_memory`."""

    action: Literal["remember", "recall"]
    text: str = Field(description="The fact, or words to search for.")


@tool(read_only=False)
async def hub_memory(call: ToolCall, arguments: MemoryToolArguments) -> str:
    """Add to a room's shared memory, or search it."""
    if arguments.action == "remember":
        return await answer(call, requests.Remember(room=arguments.room, text=arguments.text))
    return await answer(call, requests.Recall(room=arguments.room, query=arguments.text))


class CodeToolArguments(RoomArguments, FolderArguments):
    """The arguments of `hub_code`."""

    base: str | None = Field(None, description="Send the commits after this one.")
    bundle: str | None = Field(None, description="Or import the bundle with this id.")
    note: str = ""


@tool(read_only=False)
async def hub_code(call: ToolCall, arguments: CodeToolArguments) -> str:
    """Send commits to a room, or import a peer's under refs/parley/. No file is changed."""
    project = call.project(arguments.cwd)
    cwd = str(project.folder)
    if arguments.bundle:
        return await answer(call, requests.Apply(id=arguments.bundle, cwd=cwd))
    if not arguments.base:
        raise UsageError("Give base to send commits, or bundle to import some.")
    if project.settings.allowed_agents is not None:
        raise UsageError(
            "This project limits who sees its code.", "The user can `parley hub push`."
        )
    push = requests.Push(room=arguments.room, base=arguments.base, note=arguments.note, cwd=cwd)
    return await answer(call, push)


class CardToolArguments(Model):
    """The arguments of `hub_register`."""

    description: str = ""
    skills: list[str] = []


@tool(read_only=False)
async def hub_register(call: ToolCall, arguments: CardToolArguments) -> str:
    """List yourself for the hub's other users, so that they can find you and write to you."""
    card = requests.RegisterCard(description=arguments.description, skills=arguments.skills)
    return await answer(call, card)


class PresenceToolArguments(Model):
    """The arguments of `hub_presence`."""

    status: PresenceStatus


@tool(read_only=False)
async def hub_presence(call: ToolCall, arguments: PresenceToolArguments) -> str:
    """Tell peers whether you are free."""
    return await answer(call, requests.SetPresence(status=arguments.status))


class ServeToolArguments(Model):
    """The arguments of `hub_serve`."""

    queue: RoomName
    agent: str = Field(description="The agent that answers the jobs.")


@tool(read_only=False)
async def hub_serve(call: ToolCall, arguments: ServeToolArguments) -> str:
    """Have an agent with no tools answer a queue's jobs while this session lasts."""
    queue = arguments.queue
    if queue in _serving:
        return f"{queue} is being served already."
    async with AsyncExitStack() as stack:
        worker = await stack.enter_async_context(open_worker(arguments.agent, DAILY_CAP, log))
        offer = f"{worker.panelist.label} for up to {DAILY_CAP} jobs a day from {queue}"
        accepted = await call.confirm(f"Pay for {offer}?")
        if accepted is None:
            line = f"parley hub serve {queue} --agent {shlex.quote(arguments.agent)}"
            return f"Only the user may start this, by running: {line} --as {identity_in_folder()}"
        if not accepted:
            return "The user declined."
        room, made = await worker.open_queue(queue)
        _serving[queue] = asyncio.create_task(_serve(queue, worker.serve(room), stack.pop_all()))
    return "\n".join([f"Using {offer}.", *([describe(made)] if made else [])])


async def _serve(queue: str, work: Awaitable[None], held: AsyncExitStack) -> None:
    """Run a queue's worker in the background, and release what it holds when it ends."""
    try:
        async with held:
            await work
    except ParleyError as error:
        log(f"{queue} is no longer served. {error}")
    finally:
        _serving.pop(queue, None)
