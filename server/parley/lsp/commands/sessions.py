"""Commands about the agents' own past conversations."""

import asyncio
from contextlib import nullcontext

from lsprotocol import types
from pydantic import Field

from parley.core.model import Model
from parley.engine.sessions import export, resume
from parley.engine.sessions.catalog import SessionCatalog
from parley.engine.sessions.listing import SessionInfo
from parley.lsp.session import EditorSession, InFolder, command

_reported: set[str] = set()  # a picker lists at each keystroke, and the user is told once
_indexing = asyncio.Lock()


class SessionsArguments(InFolder):
    """The arguments of `parley.sessions.list`."""

    agent: str | None = None
    query: str | None = Field(None, description="Words that the conversation must hold.")
    all: bool = Field(False, description="Those of every folder.")


class OfSession(InFolder):
    """The arguments of a command about one past conversation."""

    agent: str
    id: str = Field(description="An id, the start of one, or `latest`.")


class ResumeSessionArguments(OfSession):
    """The arguments of `parley.sessions.resume`."""

    into: str | None = Field(None, description="The target in which to go on instead.")


class Preview(Model):
    """The start and the end of a conversation."""

    markdown: str


@command("parley.sessions.list")
async def list_sessions(session: EditorSession, arguments: SessionsArguments) -> list[SessionInfo]:
    """List every agent's past conversations in a folder, newest first, or search them."""
    catalog = SessionCatalog(session.editor.folder(arguments.uri))
    async with _indexing if arguments.query else nullcontext():
        listing = await asyncio.to_thread(
            catalog.list, arguments.agent, arguments.query, everywhere=arguments.all
        )
    problems = [problem for problem in listing.skipped if problem not in _reported]
    if problems:
        _reported.update(problems)
        more = f", and {len(problems) - 1:,} more" if len(problems) > 1 else ""
        session.editor.tell(f"Skipped {problems[0]}{more}.", types.MessageType.Warning)
    return [found.info for found in listing.sessions]


@command("parley.sessions.preview")
async def preview(session: EditorSession, arguments: OfSession) -> Preview:
    """Get a conversation's goal and its latest turns, as Markdown."""
    catalog = SessionCatalog(session.editor.folder(arguments.uri))
    found = await asyncio.to_thread(catalog.locate, arguments.agent, arguments.id)
    return Preview(markdown=await asyncio.to_thread(export.preview, found))


@command("parley.sessions.resume")
async def resume_session(
    session: EditorSession, arguments: ResumeSessionArguments
) -> resume.Resumption:
    """Get the command that goes on with a conversation, for the client to start in a terminal."""
    session.editor.require_trust()
    catalog = SessionCatalog(session.editor.folder(arguments.uri))
    if arguments.into is None and catalog.agent(arguments.agent) not in catalog.locations:
        return resume.resume_unlisted(catalog, arguments.agent, arguments.id)
    found = await asyncio.to_thread(catalog.locate, arguments.agent, arguments.id)
    if arguments.into is None:
        return resume.resume(catalog, found)
    return await resume.carry(catalog, found, arguments.into)
