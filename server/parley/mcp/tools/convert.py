"""The tool that converts a project's agent configuration, without hooks or permissions."""

import asyncio

from pydantic import Field

from parley.core.errors import ParleyError
from parley.engine.packs import convert as engine
from parley.engine.packs import convert_report
from parley.mcp.call import ToolCall
from parley.mcp.replies import code_block
from parley.mcp.tool import FolderArguments, tool


class ConvertToolArguments(FolderArguments):
    """The arguments of `convert`."""

    to: list[str] = []
    source: str | None = None
    dry_run: bool = Field(True, description="False writes.")


@tool(read_only=False)
async def convert(call: ToolCall, arguments: ConvertToolArguments) -> str:
    """Write one agent's project instructions, skills and MCP servers for the other agents."""
    folder = call.open_project(arguments.cwd).folder
    request = engine.ConvertRequest(**arguments.model_dump(exclude={"cwd"}))
    # No diffs: a server's entry can hold a secret.
    result = await asyncio.to_thread(engine.convert, request, folder, diffs=False)
    text = f"{convert_report.summary(result)}\n\n{code_block(convert_report.markdown(result))}"
    if result.failed:
        raise ParleyError(text)
    return text
