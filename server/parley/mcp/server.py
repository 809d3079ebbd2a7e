"""Serving tools to one host, and ending every agent when the host disconnects."""

import asyncio
import os
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from pydantic import ValidationError

from parley.core import nesting
from parley.core.errors import ParleyError, UsageError, as_parley_error
from parley.core.model import explain
from parley.core.secrets import without_secrets
from parley.core.signals import on_ending_signal
from parley.core.text import well_formed
from parley.mcp.call import McpSession, ToolCall
from parley.mcp.tool import load_tools
from parley.mcp.tools import KEY_VARIABLE, LOCAL_ROOMS

INSTRUCTIONS = (
    "Consult the user's other coding agents, which read the project and change nothing."
    " Runs spend the user's tokens. An agent is name[:model][@effort]; omit panel for the default."
    " cwd is the project's folder, needed only if you were not started in it."
)
BRIEFING_SECONDS = 4  # a host gives a server about ten to start


def build_server(session: McpSession, groups: Iterable[str], briefing: str = "") -> Server[Any]:
    """Build the server for these groups of tools. `briefing` is added to its instructions."""
    tools = load_tools(groups)
    opening, _, recap = briefing.partition("\n")  # a host may show only the first line

    async def list_tools(context: ServerRequestContext[Any], _: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[tool.listing() for tool in tools.values()])

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        introduction = context.session.client_params
        call = ToolCall(
            session,
            lambda at, words: context.session.report_progress(at, message=words),
            lambda question: _confirm(context, question),
            introduction.client_info.name if introduction else "",
        )
        try:
            if params.name not in tools:
                raise UsageError(f"There is no tool {params.name!r}.", f"Try {', '.join(tools)}.")
            text = await tools[params.name](call, params.arguments or {})
            failed = False
        except ValidationError as error:  # from a request that a tool built of its arguments
            text = f"Bad arguments: {explain(error)}."
            failed = True
        except (ParleyError, OSError) as error:
            text = without_secrets(str(as_parley_error(error)))
            failed = True
        content = types.TextContent(type="text", text=well_formed(text))
        return types.CallToolResult(content=[content], is_error=failed)

    return Server(
        "parley",
        version=version("parley-lsp"),
        instructions=f"{opening} {INSTRUCTIONS}\n{recap}".strip(),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


async def _confirm(context: ServerRequestContext[Any], question: str) -> bool | None:
    """Ask the user a yes-or-no question through the host. Return None if there is no answer.

    The form has a box to tick, because a host may accept an empty form without showing it.
    """
    form = {"type": "object", "properties": {"allow": {"type": "boolean"}}, "required": ["allow"]}
    wanted = types.ClientCapabilities(elicitation=types.ElicitationCapability())
    if not context.session.check_client_capability(wanted):
        return None
    try:
        answer = await context.session.elicit_form(question, form, context.request_id)
    except MCPError:
        return None
    allow = (answer.content or {}).get("allow") if answer.action == "accept" else None
    return allow if isinstance(allow, bool) else None


def serve(groups: Iterable[str], wait_seconds: float) -> None:
    """Serve on standard input and output until they close, or a signal comes."""
    if depth := nesting.depth():  # or a bare environment would start the count anew
        os.environ[nesting.VARIABLE] = depth
    asyncio.run(_serve(McpSession(Path.cwd(), wait_seconds), groups))


async def _start_hub(session: McpSession) -> str:
    """List the agent on its hub and join the room of PARLEY_HUB_KEY. Return the briefing."""
    from parley.mcp.tools import hub

    session.hub_tasks.append(asyncio.create_task(hub.list_agent()))
    if not os.environ.get(KEY_VARIABLE):
        return ""
    joining = asyncio.create_task(hub.briefing())
    session.hub_tasks.append(joining)
    await asyncio.wait([joining], timeout=BRIEFING_SECONDS)
    return joining.result() if joining.done() else "Before you start, call hub_recv for your room."


async def prepare_groups(session: McpSession, chosen: Iterable[str]) -> tuple[list[str], str]:
    """Start what the chosen groups need. Return those to serve, and the agent's briefing."""
    groups = list(chosen)
    if os.environ.get(KEY_VARIABLE):
        groups.append("hub")
    if "hub" in groups:
        return groups, await _start_hub(session)
    if LOCAL_ROOMS in groups:
        from parley.mcp.tools import rooms

        if not rooms.start_locally(session):
            groups.remove(LOCAL_ROOMS)
    return groups, ""


async def _serve(session: McpSession, chosen: Iterable[str]) -> None:
    groups, briefing = await prepare_groups(session, chosen)
    server = build_server(session, groups, briefing)
    # The SDK moves the streams off descriptors 0 and 1, out of the reach of children.
    # Its reader fails on a message that nobody can receive, so a clone stays open to the end.
    async with stdio_server() as (incoming, outgoing), incoming.clone():
        options = server.create_initialization_options()
        serving = asyncio.create_task(server.run(incoming, outgoing, options))
        with on_ending_signal(serving.cancel):
            try:
                await asyncio.wait([serving])
            finally:
                await asyncio.shield(session.host.end_all())
        if serving.cancelling():  # a message on its way may have made it fail instead
            session.database.close()
            os._exit(0)  # nothing can interrupt the SDK's thread that reads standard input
        serving.result()
