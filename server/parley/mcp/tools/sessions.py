"""The tools for the agents' own past conversations, with par's names and arguments."""

import asyncio
import json
from collections.abc import Sequence

from pydantic import Field, field_validator
from pydantic.json_schema import SkipJsonSchema

from parley.engine.sessions import resume
from parley.engine.sessions.catalog import NoSuchSessionError, SessionCatalog, as_data
from parley.engine.sessions.listing import SavedSession
from parley.mcp.call import ToolCall
from parley.mcp.tool import FolderArguments, tool


class AgentArguments(FolderArguments):
    """A project and, optionally, the one agent whose sessions are wanted."""

    harness: str | None = None


class ListToolArguments(AgentArguments):
    """The arguments of `list_sessions`."""

    query: str | None = Field(None, description="Words to search for.")
    limit: int = Field(50, ge=1)


class ResumeToolArguments(FolderArguments):
    """The arguments of `resume_command`."""

    harness: str
    id: str
    yolo: SkipJsonSchema[bool] = False  # accepted, and never obeyed

    @field_validator("id")
    @classmethod
    def _is_not_an_option(cls, session: str) -> str:
        if session.startswith("-"):
            raise ValueError("a session's id does not start with a dash. list_sessions gives ids")
        return session


@tool(read_only=True)
async def list_sessions(call: ToolCall, arguments: ListToolArguments) -> str:
    """List or search every agent's past conversations here, newest first. Titles are quotations."""
    catalog = SessionCatalog(call.project(arguments.cwd).folder)
    listing = await asyncio.to_thread(catalog.list, arguments.harness, arguments.query)
    return json.dumps(await _as_json(listing.sessions[: arguments.limit]), ensure_ascii=False)


@tool(read_only=True)
async def get_last_session(call: ToolCall, arguments: AgentArguments) -> str:
    """The latest conversation here, with the command that resumes it."""
    catalog = SessionCatalog(call.project(arguments.cwd).folder)
    try:
        session = await asyncio.to_thread(catalog.find, arguments.harness)
    except NoSuchSessionError as error:
        return error.cause
    line = resume.resume(catalog, session).line
    (facts,) = await _as_json([session])
    return json.dumps(facts | {"resume_command": line}, ensure_ascii=False)


@tool(read_only=True)
async def resume_command(call: ToolCall, arguments: ResumeToolArguments) -> str:
    """The shell command with which the user resumes a conversation."""
    catalog = SessionCatalog(call.project(arguments.cwd).folder)
    try:
        session = await asyncio.to_thread(catalog.locate, arguments.harness, arguments.id)
    except NoSuchSessionError:
        return resume.resume_unlisted(catalog, arguments.harness, arguments.id).line
    return resume.resume(catalog, session).line


async def _as_json(sessions: Sequence[SavedSession]) -> list[dict[str, object]]:
    """Return the sessions as dictionaries, without the fields that are not set."""
    items = await asyncio.to_thread(as_data, sessions)
    return [{name: value for name, value in item.items() if value is not None} for item in items]
