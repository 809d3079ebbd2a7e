"""The tools of the MCP server, and what a host is told of each."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from importlib import import_module
from typing import Annotated, Any

from mcp import types
from pydantic import AfterValidator

from parley.core.model import Model
from parley.engine.agents.function_tool import FunctionTool
from parley.engine.settings.config import Panel
from parley.mcp.call import ToolCall

Function = Callable[[ToolCall, Any], Awaitable[str]]


def _as_text(panel: Panel | None) -> Panel | None:
    """Only then can it be a saved panel's name."""
    return panel[0] if isinstance(panel, list) and len(panel) == 1 else panel


PanelArgument = Annotated[Panel | None, AfterValidator(_as_text)]


class FolderArguments(Model):
    cwd: str | None = None


@dataclass(frozen=True)
class McpTool(FunctionTool[ToolCall]):
    annotations: types.ToolAnnotations

    def listing(self) -> types.Tool:
        return types.Tool(
            name=self.name,
            description=self.function.__doc__,
            input_schema=self.schema,
            annotations=self.annotations,
        )


def tool(*, read_only: bool, destructive: bool | None = None) -> Callable[[Function], McpTool]:
    """Hosts ask the user before they call a tool that is not `read_only`. Spending is not."""
    annotations = types.ToolAnnotations(read_only_hint=read_only)
    if destructive is not None:
        annotations.destructive_hint = destructive
    return lambda function: McpTool(function, annotations)


def load_tools(groups: Iterable[str]) -> dict[str, McpTool]:
    modules = (import_module(f"parley.mcp.tools.{group}") for group in groups)
    return {
        v.name: v for module in modules for v in vars(module).values() if isinstance(v, McpTool)
    }
