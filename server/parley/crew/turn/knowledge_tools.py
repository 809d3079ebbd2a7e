"""The agents' tools for skills, memory and the wiki."""

import anyio
from pydantic import Field

from parley.core.errors import UsageError
from parley.core.model import Model
from parley.core.text import fenced
from parley.crew import memory
from parley.crew.personas import skills
from parley.crew.requests import Name, Text
from parley.crew.state import rows
from parley.crew.turn.tool import MaskedText, ToolCaller, tool
from parley.crew.wiki import Wiki


class NameArguments(Model):
    name: Name


class RememberArguments(Model):
    fact: MaskedText


class RecallArguments(Model):
    query: Text


class WikiSearchArguments(Model):
    query: Text | None = Field(None, description="Leave it out to list every page.")


class WikiWriteArguments(NameArguments):
    text: MaskedText = Field(description="The whole page, in Markdown.")
    base: Name | None = Field(None, description="The revision that you read, unless it is new.")


@tool(None)
async def skill(caller: ToolCaller, arguments: NameArguments) -> str:
    """Read one of the skills that your prompt lists."""
    for each in skills.available(caller.persona):
        if each.name == arguments.name:
            return each.text
    raise UsageError(f"You have no skill called {arguments.name!r}.")


@tool("memory")
async def remember(caller: ToolCaller, arguments: RememberArguments) -> str:
    """Keep one lasting fact for your later sessions in this project."""
    owner = caller.memory_owner
    await anyio.to_thread.run_sync(memory.remember, caller.store, *owner, arguments.fact)
    return "You will remember it."


@tool("memory")
async def recall(caller: ToolCaller, arguments: RecallArguments) -> str:
    """Search what you have remembered in this project."""
    owner = caller.memory_owner
    found = await anyio.to_thread.run_sync(memory.recall, caller.store, *owner, arguments.query)
    return "\n\n".join(fenced(each.text) for each in found) or "You remember nothing about that."


@tool("wiki")
async def wiki_search(caller: ToolCaller, arguments: WikiSearchArguments) -> str:
    """Find pages of the wiki that the whole crew and the user share."""
    wiki = Wiki(caller.settings.wiki_folder)
    if arguments.query:
        lines = [f"{hit.name}: {hit.excerpt}" for hit in await wiki.search(arguments.query)]
    else:
        lines = [f"{page.name}: {page.title}" for page in await wiki.pages()]
    return "\n".join(lines) or "There is no such page."


@tool("wiki")
async def wiki_read(caller: ToolCaller, arguments: NameArguments) -> str:
    """Read a page of the wiki."""
    page = await Wiki(caller.settings.wiki_folder).read(arguments.name)
    return f"Revision {page.revision}\n\n{fenced(page.text)}"


@tool("wiki")
async def wiki_write(caller: ToolCaller, arguments: WikiWriteArguments) -> str:
    """Write a page of the wiki. Another writer's changes are merged with yours."""
    if caller.project.settings.allowed_agents is not None:
        raise UsageError(
            "This project limits which agents may see it, and every agent can read the wiki.",
            "Use your memory, which stays in the project.",
        )
    wiki = Wiki(caller.settings.wiki_folder)
    author = rows.label(caller.lease.session)
    page = await wiki.write(
        arguments.name, f"{arguments.text}\n", author=author, base=arguments.base
    )
    return f"It is now at revision {page.revision}."
