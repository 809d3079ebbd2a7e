"""The MCP server that gives agents their crew tools. Each turn has its own token."""

from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from parley.core.errors import ParleyError, UsageError
from parley.core.secrets import without_secrets
from parley.core.text import well_formed
from parley.crew.state.turns import SupersededError
from parley.crew.turn import knowledge_tools, teamwork_tools
from parley.crew.turn.tool import CrewTool, ToolCaller

TOOLS = [
    value
    for module in (teamwork_tools, knowledge_tools)
    for value in vars(module).values()
    if isinstance(value, CrewTool)
]


def tool_server() -> StreamableHTTPSessionManager:
    """Make the MCP server. It expects the turn's `ToolCaller` in the state of each request."""
    server: Server[Any] = Server(
        "crew", version=version("parley-lsp"), on_list_tools=_list_tools, on_call_tool=_call_tool
    )
    return StreamableHTTPSessionManager(server, json_response=True, stateless=True)


def _caller_and_tools(context: ServerRequestContext[Any]) -> tuple[ToolCaller, dict[str, CrewTool]]:
    """Return the request's caller, and the tools that its persona may use."""
    assert context.request
    caller: ToolCaller = context.request.state.caller
    allowed = [tool for tool in TOOLS if not tool.skill or caller.persona.may(tool.skill)]
    return caller, {tool.name: tool for tool in allowed}


async def _list_tools(context: ServerRequestContext[Any], _: object) -> types.ListToolsResult:
    listing = [
        types.Tool(name=name, description=tool.function.__doc__, input_schema=tool.schema)
        for name, tool in _caller_and_tools(context)[1].items()
    ]
    return types.ListToolsResult(tools=listing)


async def _call_tool(
    context: ServerRequestContext[Any], params: types.CallToolRequestParams
) -> types.CallToolResult:
    caller, tools = _caller_and_tools(context)
    failed = True
    try:
        if params.name not in tools:
            raise UsageError(f"You have no tool {params.name!r}.", f"Try {', '.join(tools)}.")
        await caller.store.read(caller.lease.check)
        text = await tools[params.name](caller, params.arguments or {})
        failed = False
    except SupersededError:
        text = "Your turn is over."
    except ParleyError as error:
        text = str(error)
    content = types.TextContent(type="text", text=without_secrets(well_formed(text)))
    return types.CallToolResult(content=[content], is_error=failed)
