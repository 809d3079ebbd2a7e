"""Converting a project's agent configuration: never hooks, permissions or the user's own."""

import asyncio

from pydantic import Field

from parley.core.errors import ParleyError
from parley.engine import convert as engine
from parley.engine import convert_report
from parley.mcp.call import Call
from parley.mcp.replies import block
from parley.mcp.tool import InFolder, tool


class ConvertArguments(InFolder):
    to: list[str] = []
    source: str | None = None
    dry_run: bool = Field(True, description="False writes.")


@tool(read_only=False)
async def convert(call: Call, arguments: ConvertArguments) -> str:
    """Write one agent's project instructions, skills and MCP servers for the other agents."""
    folder = call.open_project(arguments.cwd).folder
    request = engine.ConvertRequest(**arguments.model_dump(exclude={"cwd"}))
    # No diffs: a server's entry can hold a secret.
    result = await asyncio.to_thread(engine.convert, request, folder, diffs=False)
    text = f"{convert_report.summary(result)}\n\n{block(convert_report.markdown(result))}"
    if result.failed:
        raise ParleyError(text)
    return text
