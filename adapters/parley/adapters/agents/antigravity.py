"""Antigravity's `agy`, in its streaming JSON mode."""

from collections.abc import AsyncGenerator, AsyncIterator

from parley.adapters.base import AgentEvent, InstallInstructions, Spec, Text, ToolUse, Usage
from parley.adapters.cli_description import (
    CliDescription,
    ModelListing,
    ProgramLaunch,
    at_least_low,
    option,
    project_preface,
)
from parley.adapters.environment import Env
from parley.adapters.failures import TurnError
from parley.adapters.json_values import Json, int_at, object_at, objects_at
from parley.adapters.routing import ANY, RoutingMode, RoutingTable
from parley.adapters.transports.lines import LineProtocol

# With nobody to ask, it refuses a command, and then often ends its turn with nothing said.
_NO_COMMANDS = (
    "You cannot run commands here, so use your tools for files. Give your whole answer in the"
    " reply: nobody can open a plan or approve one.\n\n"
)
_ROUTING = RoutingTable(
    # Its --print needs the prompt in argv. Given a pipe and no prompt flag, it prints anyway.
    headless=RoutingMode(
        options={"output_format": "--output-format {}", "input_format": "--input-format {}"}
    ),
    interactive=RoutingMode(prompt="--prompt-interactive={}"),
    options={
        "model": "--model {}",
        "effort": {"minimal": "--effort low", ANY: "--effort {}"},
        "persona": "--agent {}",
        "permission_mode": {"plan": "--mode plan", "acceptEdits": "--mode accept-edits"},
        "resume_id": {"latest": "--continue", ANY: "--conversation {}"},
        "yolo": "--dangerously-skip-permissions",
    },
)


def launch(spec: Spec, env: Env) -> ProgramLaunch:
    """Return the arguments that start `agy` in its sandbox, to plan or to edit."""
    # --disable-slash-commands would turn the mode off. The preface keeps a prompt from being one.
    return ProgramLaunch(
        [
            *("--input-format", "stream-json", "--output-format", "stream-json", "--sandbox"),
            *("--mode", "accept-edits" if spec.access == "edit" else "plan"),
            *option("--model", spec.model),
            *option("--effort", spec.effort and at_least_low(spec.effort)),
        ],
        preface=project_preface(spec) + _NO_COMMANDS,
    )


def wrap_prompt(prompt: str) -> Json:
    """Wrap a prompt as a message for its standard input."""
    return {"event": "user", "message": {"role": "user", "content": prompt}}


async def read_turn(events: AsyncIterator[Json]) -> AsyncGenerator[AgentEvent]:
    """Translate one turn's JSON events into `AgentEvent`s."""
    streamed = spoke_last = False
    async for event in events:
        match event:
            case {"step_update": {"step_type": "agent_response", "text_delta": str(text)}}:
                streamed = spoke_last = True
                yield Text(text)
            case {"step_update": {"step_type": "tool", "state": "DONE", "tool_name": str(tool)}}:
                spoke_last = False
                given = object_at(event, "step_update", "tool_info", "parameters")
                yield ToolUse(f"{tool} {next(iter(given.values()), '')}")
            case {"event": "result", "result": dict(result)}:
                usage = object_at(result, "usage")
                yield Usage(
                    input_tokens=int_at(usage, "input_tokens"),
                    output_tokens=int_at(usage, "output_tokens"),
                    cached_tokens=int_at(usage, "cache_read_tokens"),
                )
                if result.get("status") != "SUCCESS":
                    raise TurnError(str(result.get("error") or result.get("status")))
                if not streamed:
                    yield Text(str(result.get("response") or ""))
                _check_ending(result, spoke_last or bool(result.get("response")))
                return


def _check_ending(result: Json, is_answered: bool) -> None:
    """Raise if it ran out of time or gave up after a refusal. It reports both as SUCCESS."""
    if reason := result.get("finished_reason"):
        raise TurnError(f"it stopped early ({reason})", "crashed")
    if (denied := objects_at(result, "denied_actions")) and not is_answered:
        tool = denied[-1].get("display_name") or denied[-1].get("action") or "a tool"
        raise TurnError(f"it stopped when it was not allowed to use {tool}", "no_answer")


CLI = CliDescription(
    name="antigravity",
    title="Antigravity",
    vendor="google",
    program="agy",
    aliases=("ag", "agy", "google-antigravity"),
    launch=launch,
    connect=LineProtocol(read_turn, wrap_prompt),
    can_edit=True,
    exclusive=True,  # two at once deadlock on its database of conversations
    help_args=("--help",),
    routing=_ROUTING,
    setup=InstallInstructions(
        "https://antigravity.google/docs/cli",
        "curl -fsSL https://antigravity.google/cli/install.sh | bash",
        ("agy", "update"),
    ),
    shim="agyy",
    listing=ModelListing(("models",), r"^(\S+)\t"),
    login="Run `agy` and sign in.",
)
