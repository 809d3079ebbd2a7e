"""Kiro CLI, formerly Amazon Q Developer CLI. It prints only text that is styled for a terminal."""

from collections.abc import AsyncGenerator, AsyncIterator

from parley.adapters.base import AgentEvent, InstallInstructions, Spec, Text
from parley.adapters.cli_description import CliDescription, ProgramLaunch, option, project_preface
from parley.adapters.environment import Env
from parley.adapters.failures import unstyled
from parley.adapters.routing import RoutingMode, RoutingTable
from parley.adapters.transports.plain import PlainText

_ROUTING = RoutingTable(
    headless=RoutingMode("chat --no-interactive"),
    interactive=RoutingMode("chat", prompt="-- {}"),
    options={
        "model": "--model {}",
        "persona": "--agent {}",
        "resume_id": {"latest": "--resume"},
        "yolo": "--trust-all-tools",
    },
)


def launch(spec: Spec, env: Env) -> ProgramLaunch:
    """Return the arguments that start Kiro with only its reading tool trusted."""
    args = ["chat", "--no-interactive", "--trust-tools=fs_read", *option("--model", spec.model)]
    return ProgramLaunch(args, {"NO_COLOR": "1"}, preface=project_preface(spec))


async def read_turn(lines: AsyncIterator[str]) -> AsyncGenerator[AgentEvent]:
    """Yield all that Kiro prints as one reply, without the terminal styling."""
    output = "\n".join([unstyled(line) async for line in lines])
    yield Text(output.strip().removeprefix("> "))


CLI = CliDescription(
    name="amazon-q",
    title="Kiro",
    vendor="amazon",
    program="kiro-cli",
    former_program="q",
    aliases=("kiro", "kiro-cli", "aq", "amazonq", "aws-q", "amazon"),
    launch=launch,
    connect=PlainText(read_turn),
    takes_effort=False,
    help_args=("chat", "--help"),
    routing=_ROUTING,
    setup=InstallInstructions(
        "https://kiro.dev/docs/cli",
        "curl -fsSL https://cli.kiro.dev/install | bash",
        ("kiro-cli", "update"),
    ),
    login="Run `kiro-cli login`, or check KIRO_API_KEY.",
)
