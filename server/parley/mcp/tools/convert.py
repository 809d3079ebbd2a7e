"""Converting a project's agent configuration: never hooks, permissions or the user's own."""

import asyncio

from pydantic import Field

from parley.adapters.hosts.table import hosts
from parley.core.errors import ParleyError, UsageError
from parley.core.text import fenced
from parley.engine import convert as engine
from parley.engine import convert_report
from parley.engine.project import is_private
from parley.engine.sessions.fitting import shortened
from parley.mcp.call import Call
from parley.mcp.replies import MAX_QUOTED_CHARACTERS
from parley.mcp.tool import InFolder, tool


class ConvertArguments(InFolder):
    to: list[str] = []
    source: str | None = None
    dry_run: bool = Field(True, description="False writes.")


@tool(read_only=False)
async def convert(call: Call, arguments: ConvertArguments) -> str:
    """Write one agent's project instructions, skills and MCP servers for the other agents."""
    folder = call.project(arguments.cwd).folder
    of_hosts = {path.parent.resolve() for h in hosts() for path in (h.file, h.skills) if path}
    if is_private(folder) or folder in of_hosts:
        raise UsageError(f"{folder} is not a project.", "The user can run `parley convert`.")
    request = engine.ConvertRequest(**arguments.model_dump(exclude={"cwd"}))
    # No diffs: a server's entry can hold a secret.
    result = await asyncio.to_thread(engine.convert, request, folder, diffs=False)
    details = shortened(convert_report.markdown(result), MAX_QUOTED_CHARACTERS)
    text = f"{convert_report.summary(result)}\n\n{fenced(details)}"
    if result.failed:
        raise ParleyError(text)
    return text
