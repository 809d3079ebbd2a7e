"""The crew's MCP tools. An agent can start and message only read-only sessions."""

import os

import anyio
from pydantic import Field

from parley.adapters.hosts.known_hosts import HOST_VARIABLE
from parley.core.errors import UsageError
from parley.core.model import Model
from parley.crew import client, display, requests
from parley.engine.project import Project
from parley.engine.settings.config import load_settings
from parley.mcp.call import ToolCall
from parley.mcp.replies import quoted
from parley.mcp.tool import FolderArguments, tool


class CrewDelegateArguments(FolderArguments):
    """The arguments of `crew_delegate`."""

    task: str = Field(description="All that it needs to know. It sees none of your conversation.")
    persona: str | None = Field(None, description="crew_list names them.")


@tool(read_only=False)
async def crew_delegate(call: ToolCall, arguments: CrewDelegateArguments) -> str:
    """Give a task to a background agent, which can only read. It goes on after you end."""
    started = await client.perform(
        requests.Start(
            task=arguments.task,
            persona=arguments.persona or requests.DEFAULT_PERSONA,
            folder=str(_open_for_messages(call, arguments.cwd).folder),
            access="read",
            sender=_sender_name(),
        )
    )
    return f'{started.persona} has the task. Call crew_read with session "{started.id}".'


@tool(read_only=True)
async def crew_list(call: ToolCall, arguments: FolderArguments) -> str:
    """List the crew's personas, and its sessions in this project."""
    folder = call.open_project(arguments.cwd).folder
    found = (await client.perform(requests.ListSessions(folder=str(folder), limit=20))).sessions
    depths = display.tree_depths(found)
    found = [s for s in found if _can_open(call, s.folder)]
    lines = [
        "Sessions:",
        *(f"{'  ' * depths[s.id]}- {display.describe_state(s)} {s.title}" for s in found),
    ]
    personas = (await client.perform(requests.ListPersonas())).personas
    lines += ["Personas:", *(f"- {each.name}: {each.description}" for each in personas)]
    return quoted("\n".join(lines))


class CrewSessionId(Model):
    """The id of a crew session."""

    session: str


class CrewReadArguments(CrewSessionId):
    """The arguments of `crew_read`."""

    after: int = Field(0, description="The number of the last entry that you have.")
    wait: bool = Field(True, description="Wait a while for it to finish.")


@tool(read_only=True)
async def crew_read(call: ToolCall, arguments: CrewReadArguments) -> str:
    """Read a crew session's messages and replies."""
    found = await client.transcript(arguments.session, arguments.after)
    call.open_project(found.session.folder)
    if arguments.wait:
        with anyio.move_on_after(call.session.wait_seconds):
            async for update in client.updates(found.session.id):
                if not update.session.is_progressing:
                    break
        found = await client.transcript(found.session.id, arguments.after)
    entries = [
        f"[{e.number}] {display.entry_heading(e)}\n{e.text}"
        for e in found.entries
        if e.kind != "tool"
    ]
    lines = [f"{found.session.persona}#{found.session.id} is {display.state_label(found.session)}."]
    if found.session.is_held_at_cap:
        lines.append(found.session.note)
    if found.asks:
        lines.append("Only the user can give what it waits for: see `parley crew inbox`.")
    return "\n".join([*lines, quoted("\n\n".join(entries)) if entries else "There is nothing new."])


class CrewMessageArguments(CrewSessionId):
    """The arguments of `crew_send`."""

    text: str


@tool(read_only=False)
async def crew_send(call: ToolCall, arguments: CrewMessageArguments) -> str:
    """Write to a crew session that can only read. This answers no question put to the user."""
    found = (await client.perform(requests.Show(session=arguments.session))).session
    _open_for_messages(call, found.folder)
    if found.access != "read":
        raise UsageError(f"That session has {found.access} access.", "Only the user can steer it.")
    sent = await client.perform(
        requests.Send(session=found.id, text=arguments.text, sender=_sender_name())
    )
    return f"Sent. It is {sent.state}."


def _sender_name() -> str:
    return f"agent:{os.environ.get(HOST_VARIABLE) or 'unknown'}"


def _can_open(call: ToolCall, folder: str) -> bool:
    try:
        call.open_project(folder)
    except UsageError:
        return False
    return True


def _open_for_messages(call: ToolCall, folder: str | None) -> Project:
    """Open a project, unless it allows agents that the caller's project does not.

    A message can quote the caller's project, and a session obeys only the rules of its own.
    """
    project = call.open_project(folder)
    ours = load_settings(call.session.folder).allowed_agents
    theirs = project.settings.allowed_agents
    if ours is not None and (theirs is None or not set(theirs) <= set(ours)):
        raise UsageError(
            f"{project.folder} allows agents that your own project does not.",
            "Only the user can give the crew work there.",
        )
    return project
