"""GitHub Copilot CLI, in its JSON mode. Over ACP its notices and errors arrive as the reply.

It runs the hooks of a folder that the user has trusted, so it starts in one of Parley's.
"""

from collections.abc import AsyncGenerator, AsyncIterator

from parley.adapters.base import AgentEvent, ReadResult, Spec, Text, ToolUse
from parley.adapters.cli_description import (
    SUBSCRIPTION,
    CliDescription,
    LoginInfo,
    ModelListing,
    ProgramLaunch,
    first_set_variable,
    metered,
    neutral_folder,
    npm_install,
    option,
    project_preface,
    read_settings_strictly,
)
from parley.adapters.environment import Env
from parley.adapters.failures import TurnError, rate_limit_error
from parley.adapters.homes import home_of
from parley.adapters.json_values import Json, object_at
from parley.adapters.read_access import agent_settings
from parley.adapters.routing import ANY, RoutingMode, RoutingTable
from parley.adapters.transports.lines import LineProtocol
from parley.adapters.transports.session import NewPart, retrying
from parley.core import jsonc

_BARE = (
    *("--output-format", "json", "--no-custom-instructions", "--no-remote-export"),
    *("--disable-builtin-mcps", "--disallow-temp-dir"),
)
_ROUTING = RoutingTable(
    headless=RoutingMode(
        options={
            "output_format": {"json": "--output-format json", "stream-json": "--output-format json"}
        }
    ),
    interactive=RoutingMode(prompt="--interactive={}"),
    options={
        "model": "--model {}",
        "effort": "--reasoning-effort {}",
        "persona": "--agent {}",
        "permission_mode": {"plan": "--plan", "acceptEdits": "--allow-tool=write"},
        "session_id": "--session-id {}",
        "resume_id": {"latest": "--continue", ANY: "--resume={}"},
        "yolo": "--yolo",
    },
)


def launch(spec: Spec, env: Env) -> ProgramLaunch:
    """Return the arguments that start Copilot with only its reading tools."""
    assert spec.policy
    servers = object_at(
        read_settings_strictly(home_of("copilot", env).servers, jsonc.loads), "mcpServers"
    )
    return ProgramLaunch(
        [
            *_BARE,
            "--available-tools=view,grep,rg,glob",  # some models get rg in place of grep
            *(f"--disable-mcp-server={name}" for name in servers),
            *("--add-dir", str(spec.folder)),
            *agent_settings.copilot_options(spec.policy),
            *option("--model", spec.model),
            *option("--reasoning-effort", spec.effort),
        ],
        env={"COPILOT_ALLOW_ALL": "false"},
        cwd=neutral_folder("copilot"),
        preface=project_preface(spec),
    )


def account(env: Env) -> LoginInfo:
    """Tell from Copilot's files and variables how it is logged in and billed."""
    if env.get("COPILOT_PROVIDER_BASE_URL"):
        return LoginInfo(billing=metered("COPILOT_PROVIDER_BASE_URL"))
    # Its token is in the keychain, or is gh's. That it has been set up is all that files tell.
    token = first_set_variable(env, "(COPILOT_GITHUB|GH|GITHUB)_TOKEN")
    return (
        LoginInfo(True, SUBSCRIPTION)
        if token or home_of("copilot", env).settings.exists()
        else LoginInfo(False)
    )


async def read_turn(events: AsyncIterator[Json]) -> AsyncGenerator[AgentEvent]:
    """Translate one turn's JSON events into `AgentEvent`s."""
    streamed = None
    paths: dict[str, str] = {}  # by call
    async for event in events:
        match event.get("type"), object_at(event, "data"):
            case "assistant.message_start", _:
                yield NewPart("")
            case "assistant.message_delta", {"messageId": message, "deltaContent": str(text)}:
                streamed = message
                yield Text(text)
            case "assistant.message", {"messageId": message, "content": str(text)}:
                yield NewPart("" if message == streamed else text)
            case "tool.execution_start", {"toolName": str(tool), "arguments": dict(given)} as call:
                paths[str(call.get("toolCallId"))] = str(given.get("path") or "")
                yield ToolUse(
                    f"{tool.capitalize()} {given.get('path') or given.get('pattern', '')}"
                )
            case "tool.execution_complete", outcome:  # it has only tools that read
                error = object_at(outcome, "error").get("message") or "it failed"
                path = paths.pop(str(outcome.get("toolCallId")), "")
                yield ReadResult("" if outcome.get("success") else str(error), path)
            case "model.call_failure", {"statusCode": 429} as failure:
                yield retrying(
                    rate_limit_error(str(failure.get("errorMessage") or "the API answered 429"))
                )
            case "session.error", {"message": str(words)}:
                raise TurnError(words)
            case "result", _:
                return


CLI = CliDescription(
    name="copilot",
    title="Copilot",
    vendor="github",
    program="copilot",
    aliases=("cp", "github-copilot"),
    launch=launch,
    connect=LineProtocol(read_turn),
    account=account,
    read_only=True,
    reach="folder",  # its search passes over its rules for single files
    help_args=("--help",),
    routing=_ROUTING,
    setup=npm_install(
        "@github/copilot", "https://github.com/github/copilot-cli", ("copilot", "update")
    ),
    shim="copiloty",
    listing=ModelListing(("help", "config"), r'^ +- "((?:claude|gemini|gpt)[^"]*)"$'),
    login="Run `copilot login`, or set COPILOT_GITHUB_TOKEN.",
    login_tokens=("GH_TOKEN", "GITHUB_TOKEN"),
)
