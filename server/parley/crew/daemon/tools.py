"""The MCP server through which agents reach their crew tools. A token stands for one turn."""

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
    v
    for m in (teamwork_tools, knowledge_tools)
    for v in vars(m).values()
    if isinstance(v, CrewTool)
]


def tool_server() -> StreamableHTTPSessionManager:
    """It expects the turn's `ToolCaller` in the state of each request."""
    server: Server[Any] = Server(
        "crew", version=version("parley-lsp"), on_list_tools=_list, on_call_tool=_call
    )
    return StreamableHTTPSessionManager(server, json_response=True, stateless=True)


def _allowed(context: ServerRequestContext[Any]) -> tuple[ToolCaller, dict[str, CrewTool]]:
    assert context.request
    caller: ToolCaller = context.request.state.caller
    return caller, {t.name: t for t in TOOLS if not t.skill or caller.persona.may(t.skill)}


async def _list(context: ServerRequestContext[Any], _: object) -> types.ListToolsResult:
    listing = [
        types.Tool(name=name, description=t.function.__doc__, input_schema=t.schema)
        for name, t in _allowed(context)[1].items()
    ]
    return types.ListToolsResult(tools=listing)


async def _call(
    context: ServerRequestContext[Any], params: types.CallToolRequestParams
) -> types.CallToolResult:
    caller, tools = _allowed(context)
    try:
        if params.name not in tools:
            raise UsageError(f"You have no tool {params.name!r}.", f"Try {', '.join(tools)}.")
        await caller.store.read(caller.lease.check)
        text, failed = await tools[params.name](caller, params.arguments or {}), False
    except SupersededError:
        text, failed = "Your turn is over.", True
    except ParleyError as error:
        text, failed = str(error), True
    content = types.TextContent(type="text", text=without_secrets(well_formed(text)))
    return types.CallToolResult(content=[content], is_error=failed)
