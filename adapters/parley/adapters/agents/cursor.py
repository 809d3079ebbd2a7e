"""Cursor's agent, in its streaming JSON mode."""

from collections.abc import AsyncGenerator, AsyncIterator

from parley.adapters.base import AgentEvent, InstallInstructions, Spec, ToolUse, Usage
from parley.adapters.cli_description import (
    CliDescription,
    ModelListing,
    ProgramLaunch,
    option,
    project_preface,
)
from parley.adapters.environment import Env
from parley.adapters.failures import TurnError
from parley.adapters.json_values import Json, int_at, object_at, objects_at
from parley.adapters.routing import ANY, RoutingMode, RoutingTable
from parley.adapters.transports.lines import LineProtocol
from parley.adapters.transports.session import NewPart

_ROUTING = RoutingTable(
    # Without a terminal it cannot ask whether to trust the folder, and would just exit.
    headless=RoutingMode("-p --trust", options={"output_format": "--output-format {}"}),
    interactive=RoutingMode(prompt="-- {}"),
    options={
        "model": "--model {}",
        "permission_mode": {"plan": "--mode plan", "ask": "--mode ask"},
        "resume_id": {"latest": "--continue", ANY: "--resume {}"},
        "yolo": "--force",
    },
)


def launch(spec: Spec, env: Env) -> ProgramLaunch:
    """Return the arguments that start Cursor's agent in its ask mode."""
    args = ["--print", "--trust", "--output-format", "stream-json", "--mode", "ask"]
    return ProgramLaunch([*args, *option("--model", spec.model)], preface=project_preface(spec))


async def read_turn(events: AsyncIterator[Json]) -> AsyncGenerator[AgentEvent]:
    """Translate one turn's JSON events into `AgentEvent`s."""
    async for event in events:
        match event:
            case {"type": "assistant", "message": dict(message)}:
                yield NewPart(
                    "".join(str(b.get("text") or "") for b in objects_at(message, "content"))
                )
            case {"type": "tool_call", "subtype": "started", "tool_call": dict(call)}:
                for tool in (name for name in call if name.endswith("ToolCall")):
                    path = object_at(call, tool, "args").get("path", "")
                    yield ToolUse(f"{tool.removesuffix('ToolCall').capitalize()} {path}")
            case {"type": "result", "is_error": True}:
                raise TurnError(str(event.get("result", "")))
            case {"type": "result"}:
                if usage := object_at(event, "usage"):
                    cached = int_at(usage, "cacheReadTokens")
                    yield Usage(
                        input_tokens=(int_at(usage, "inputTokens")) + cached,
                        output_tokens=int_at(usage, "outputTokens"),
                        cached_tokens=cached,
                    )
                return


CLI = CliDescription(
    name="cursor",
    title="Cursor",
    vendor="cursor",
    program="cursor-agent",  # also installed as `agent`, which could be anyone's
    aliases=("cu", "cursor-agent"),
    launch=launch,
    connect=LineProtocol(read_turn),
    takes_effort=False,
    help_args=("--help",),
    routing=_ROUTING,
    setup=InstallInstructions(
        "https://cursor.com/docs/cli",
        "curl https://cursor.com/install -fsS | bash",
        ("cursor-agent", "update"),
    ),
    shim="cursory",
    listing=ModelListing(("--list-models",), r"^(\S+) - "),
    login="Run `cursor-agent login`, or check CURSOR_API_KEY.",
)
