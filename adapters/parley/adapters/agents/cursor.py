"""Cursor's agent, in its streaming JSON mode."""

from collections.abc import AsyncGenerator, AsyncIterator

from parley.adapters.base import AgentEvent, Setup, Spec, ToolUse, Usage
from parley.adapters.description import Cli, Launch, Listing, option, project_preface
from parley.adapters.environment import Env
from parley.adapters.failures import TurnError
from parley.adapters.routing import ANY, Mode, Routing
from parley.adapters.transports.channel import Json, items, number, table
from parley.adapters.transports.lines import LineProtocol
from parley.adapters.transports.session import NewPart

_ROUTING = Routing(
    # Without a terminal it cannot ask whether to trust the folder, and would just exit.
    headless=Mode("-p --trust", options={"output_format": "--output-format {}"}),
    interactive=Mode(prompt="-- {}"),
    options={
        "model": "--model {}",
        "permission_mode": {"plan": "--mode plan", "ask": "--mode ask"},
        "resume_id": {"latest": "--continue", ANY: "--resume {}"},
        "yolo": "--force",
    },
)


def launch(spec: Spec, env: Env) -> Launch:
    args = ["--print", "--trust", "--output-format", "stream-json", "--mode", "ask"]
    return Launch([*args, *option("--model", spec.model)], preface=project_preface(spec))


async def read_turn(events: AsyncIterator[Json]) -> AsyncGenerator[AgentEvent]:
    async for event in events:
        match event:
            case {"type": "assistant", "message": dict(message)}:
                yield NewPart("".join(str(b.get("text") or "") for b in items(message, "content")))
            case {"type": "tool_call", "subtype": "started", "tool_call": dict(call)}:
                for tool in (name for name in call if name.endswith("ToolCall")):
                    path = table(call, tool, "args").get("path", "")
                    yield ToolUse(f"{tool.removesuffix('ToolCall').capitalize()} {path}")
            case {"type": "result", "is_error": True}:
                raise TurnError(str(event.get("result", "")))
            case {"type": "result"}:
                if usage := table(event, "usage"):
                    cached = number(usage, "cacheReadTokens")
                    yield Usage(
                        input_tokens=(number(usage, "inputTokens")) + cached,
                        output_tokens=number(usage, "outputTokens"),
                        cached_tokens=cached,
                    )
                return


CLI = Cli(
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
    setup=Setup(
        "https://cursor.com/docs/cli",
        "curl https://cursor.com/install -fsS | bash",
        ("cursor-agent", "update"),
    ),
    shim="cursory",
    listing=Listing(("--list-models",), r"^(\S+) - "),
    login="Run `cursor-agent login`, or check CURSOR_API_KEY.",
)
