"""Kimi Code, in its prompt mode. Over ACP it takes no list of tools, and writes without asking.

It starts in a folder of Parley's, so its sessions are not filed under the project.
"""

import json
import re
import tomllib
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from typing import Any

from parley.adapters.base import AgentEvent, ReadResult, Spec, ToolUse
from parley.adapters.cli_description import (
    CliDescription,
    LoginInfo,
    ModelListing,
    ProgramLaunch,
    metered,
    npm_install,
    option,
    project_preface,
    read_settings,
)
from parley.adapters.environment import Env
from parley.adapters.failures import rate_limit_error
from parley.adapters.homes import home_of
from parley.adapters.json_values import Json, int_at, object_at, objects_at, parse_object
from parley.adapters.read_access import agent_settings, read_rules
from parley.adapters.routing import ANY, RoutingMode, RoutingTable
from parley.adapters.transports.lines import LineProtocol
from parley.adapters.transports.session import NewPart, retrying

_PROMPT_MODE = ("--prompt", "--stdin", "--output-format", "stream-json")
_AGENT = """\
---
name: parley
description: Reads a project and answers.
tools: [Read, mcp__parley__search]
---
${base_prompt}
"""
_ROUTING = RoutingTable(
    headless=RoutingMode(
        "--prompt --stdin",
        options={
            "output_format": {
                "json": "--output-format stream-json",
                "stream-json": "--output-format stream-json",
            },
            "yolo": "",  # this mode refuses the flag
        },
        asks="never",
    ),
    # Its --yolo still asks about what it finds risky.
    interactive=RoutingMode(
        prompt=None, options={"permission_mode": {"plan": "--plan"}, "yolo": "--auto"}
    ),
    options={
        "model": "--model {}",
        "persona": "--agent {}",
        "resume_id": {"latest": "--continue", ANY: "--session {}"},
    },
)


def launch(spec: Spec, env: Env) -> ProgramLaunch:
    """Return the arguments that start Kimi with only its Read tool and Parley's search."""
    assert spec.policy
    # Its own Grep and Glob take any path, and no rule can stop them. It gets Parley's search.
    rules = agent_settings.kimi_rules(spec, spec.policy)
    settings, text = agent_settings.search_settings(spec, spec.policy)
    servers = {"mcpServers": {"parley": agent_settings.search_server(settings)}}
    folder = agent_settings.policy_folder(rules + text + json.dumps(servers))
    effort = {"KIMI_MODEL_THINKING_EFFORT": spec.effort} if spec.effort else {}
    return ProgramLaunch(
        [
            *_PROMPT_MODE,
            "--agent-file",
            "parley.md",
            "--add-dir",
            str(spec.folder),
            *option("--model", spec.model),
        ],
        env={"KIMI_CODE_TRUST_WORKSPACE": "1", **effort},
        cwd=folder,
        files={
            settings: text,
            folder / "parley.md": _AGENT,
            folder / ".git/HEAD": "",  # it takes its settings from the nearest folder with a .git
            folder / ".kimi-code/local.toml": rules,
            folder / ".kimi-code/mcp.json": json.dumps(servers),
        },
        preface=project_preface(spec),
    )


def account(env: Env) -> LoginInfo:
    """Tell from Kimi's files and variables whether it has a provider."""
    if env.get("KIMI_MODEL_NAME") and env.get("KIMI_MODEL_API_KEY"):
        return LoginInfo(billing=metered("KIMI_MODEL_API_KEY"))
    settings = read_settings(home_of("kimi", env).settings, tomllib.loads)
    return LoginInfo(bool(settings.get("providers")))


async def read_turn(events: AsyncIterator[Json]) -> AsyncGenerator[AgentEvent]:
    """Translate one turn's JSON events into `AgentEvent`s."""
    calls: dict[str, Mapping[str, Any]] = {}  # by id
    async for event in events:
        match event:
            case {"role": "assistant"}:
                yield NewPart(str(event.get("content") or ""))
                for call in objects_at(event, "tool_calls"):
                    calls[str(call.get("id"))] = function = object_at(call, "function")
                    yield ToolUse(_describe_call(function))
            case {"role": "tool", "tool_call_id": str(answered), "content": str(result)}:
                if function := calls.pop(answered, {}):
                    yield _read_result(function, result)
            case {"status_code": 429, "error_message": str(words)}:
                yield retrying(rate_limit_error(words), int_at(event, "delay_ms") / 1000)
            case {"type": "session.resume_hint"}:
                return


def _read_result(function: Mapping[str, Any], result: str) -> ReadResult:
    """Tell whether a read worked.

    Nothing marks an error, but a file that was read has numbered lines.
    """
    has_failed = function.get("name") == "Read" and not re.match(r"\s*\d+\t|<system>|$", result)
    path = parse_object(str(function.get("arguments"))).get("path", "")
    return ReadResult(result if has_failed else "", str(path))


def _describe_call(function: Mapping[str, Any]) -> str:
    subject = re.search(r'"(?:path|pattern)": ?"([^"]*)', str(function.get("arguments")))
    return f"{function.get('name')} {subject[1] if subject else ''}"


CLI = CliDescription(
    name="kimi",
    title="Kimi",
    vendor="moonshot",
    program="kimi",
    aliases=("k", "moonshot", "kimi-code"),
    launch=launch,
    connect=LineProtocol(read_turn),
    account=account,
    read_only=True,
    reach="policy",
    max_hidden=1000,
    read_rules=read_rules.kimi,
    help_args=("--help",),
    routing=_ROUTING,
    setup=npm_install(
        "@moonshot-ai/kimi-code", "https://moonshotai.github.io/kimi-code", ("kimi", "upgrade")
    ),
    shim="kimiy",
    listing=ModelListing(("provider", "list", "--json"), r'^    "([^"]+)": \{\n      "provider"'),
    login="Run `kimi login`.",
)
