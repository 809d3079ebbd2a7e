"""GitHub Copilot CLI, in its JSON mode. Over ACP its notices and errors arrive as the reply.

It runs the hooks of a folder that the user has trusted, so it starts in one of Parley's.
"""

from collections.abc import AsyncGenerator, AsyncIterator

from parley.adapters import confining
from parley.adapters.base import AgentEvent, ReadEnded, Spec, Text, ToolUse
from parley.adapters.description import (
    SUBSCRIPTION,
    Account,
    Cli,
    Launch,
    Listing,
    first_set,
    metered,
    neutral_folder,
    npm,
    option,
    project_preface,
    vital_settings,
)
from parley.adapters.environment import Env
from parley.adapters.failures import TurnError, limit
from parley.adapters.homes import home_of
from parley.adapters.routing import ANY, Mode, Routing
from parley.adapters.transports.channel import Json, table
from parley.adapters.transports.lines import LineProtocol
from parley.adapters.transports.session import NewPart, retrying
from parley.core import jsonc

_BARE = (
    *("--output-format", "json", "--no-custom-instructions", "--no-remote-export"),
    *("--disable-builtin-mcps", "--disallow-temp-dir"),
)
_ROUTING = Routing(
    headless=Mode(
        options={
            "output_format": {"json": "--output-format json", "stream-json": "--output-format json"}
        }
    ),
    interactive=Mode(prompt="--interactive={}"),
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


def launch(spec: Spec, env: Env) -> Launch:
    assert spec.policy
    servers = table(vital_settings(home_of("copilot", env).servers, jsonc.loads), "mcpServers")
    return Launch(
        [
            *_BARE,
            "--available-tools=view,grep,rg,glob",  # some models get rg in place of grep
            *(f"--disable-mcp-server={name}" for name in servers),
            *("--add-dir", str(spec.folder)),
            *confining.copilot_options(spec.policy),
            *option("--model", spec.model),
            *option("--reasoning-effort", spec.effort),
        ],
        env={"COPILOT_ALLOW_ALL": "false"},
        cwd=neutral_folder("copilot"),
        preface=project_preface(spec),
    )


def account(env: Env) -> Account:
    if env.get("COPILOT_PROVIDER_BASE_URL"):
        return Account(billing=metered("COPILOT_PROVIDER_BASE_URL"))
    # Its token is in the keychain, or is gh's. That it has been set up is all that files tell.
    token = first_set(env, "(COPILOT_GITHUB|GH|GITHUB)_TOKEN")
    return (
        Account(True, SUBSCRIPTION)
        if token or home_of("copilot", env).settings.exists()
        else Account(False)
    )


async def read_turn(events: AsyncIterator[Json]) -> AsyncGenerator[AgentEvent]:
    streamed = None
    paths: dict[str, str] = {}  # by call
    async for event in events:
        match event.get("type"), table(event, "data"):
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
                error = table(outcome, "error").get("message") or "it failed"
                path = paths.pop(str(outcome.get("toolCallId")), "")
                yield ReadEnded("" if outcome.get("success") else str(error), path)
            case "model.call_failure", {"statusCode": 429} as failure:
                yield retrying(limit(str(failure.get("errorMessage") or "the API answered 429")))
            case "session.error", {"message": str(words)}:
                raise TurnError(words)
            case "result", _:
                return


CLI = Cli(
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
    setup=npm("@github/copilot", "https://github.com/github/copilot-cli", ("copilot", "update")),
    shim="copiloty",
    listing=Listing(("help", "config"), r'^ +- "((?:claude|gemini|gpt)[^"]*)"$'),
    login="Run `copilot login`, or set COPILOT_GITHUB_TOKEN.",
    login_tokens=("GH_TOKEN", "GITHUB_TOKEN"),
)
