"""Declaring an MCP tool, and loading the tools of a group."""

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


def _unwrap_single(panel: Panel | None) -> Panel | None:
    """Turn a list of one name into that name, so that it can be a saved panel's."""
    return panel[0] if isinstance(panel, list) and len(panel) == 1 else panel


PanelArgument = Annotated[Panel | None, AfterValidator(_unwrap_single)]


class FolderArguments(Model):
    """The base of the arguments of a tool that works in a project."""

    cwd: str | None = None


@dataclass(frozen=True)
class McpTool(FunctionTool[ToolCall]):
    """A tool, with the hints that tell a host whether to ask the user first."""

    annotations: types.ToolAnnotations

    def listing(self) -> types.Tool:
        """Describe the tool to a host, without the docstring of its arguments' class."""
        return types.Tool(
            name=self.name,
            description=self.function.__doc__,
            input_schema={key: value for key, value in self.schema.items() if key != "description"},
            annotations=self.annotations,
        )


def tool(*, read_only: bool, destructive: bool | None = None) -> Callable[[Function], McpTool]:
    """Make a function into a tool.

    Hosts ask the user before they call a tool that is not `read_only`. A tool that spends tokens is
    never `read_only`.
    """
    annotations = types.ToolAnnotations(read_only_hint=read_only)
    if destructive is not None:
        annotations.destructive_hint = destructive
    return lambda function: McpTool(function, annotations)


def load_tools(groups: Iterable[str]) -> dict[str, McpTool]:
    """Import the modules of these groups, and return their tools by name."""
    modules = (import_module(f"parley.mcp.tools.{group}") for group in groups)
    return {
        v.name: v for module in modules for v in vars(module).values() if isinstance(v, McpTool)
    }
