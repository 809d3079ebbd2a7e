"""Codex, through `codex exec`.

Its app server would stream word by word, but runs outside the sandbox any command that the
user's rules allow. Only `exec` can be told to ignore those rules.
"""

import contextlib
import json
import re
import tomllib
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from datetime import datetime
from pathlib import Path

from parley.adapters.base import AgentEvent, Spec, ToolUse, Usage
from parley.adapters.description import (
    SUBSCRIPTION,
    Account,
    Cli,
    Launch,
    Listing,
    metered,
    npm,
    option,
    read_settings,
    stamps,
)
from parley.adapters.environment import Env
from parley.adapters.failures import TurnError, is_lasting
from parley.adapters.routing import ANY, Mode, Routing
from parley.adapters.transports.channel import Json, table
from parley.adapters.transports.lines import LineProtocol
from parley.adapters.transports.session import NewPart

_EXEC = ("exec", "--json", "--ephemeral", "--skip-git-repo-check", "--ignore-rules")
_ONLY_THE_PROJECT = (
    "sandbox_workspace_write={writable_roots=[],network_access=false,"
    "exclude_slash_tmp=true,exclude_tmpdir_env_var=true}"
)
# These reach past the sandbox, or outlast the turn.
_FEATURES_OFF = (
    "apps",
    "browser_use",
    "computer_use",
    "daemon_auto_start",
    "goals",
    "hooks",
    "image_generation",
    "memories",
    "plugins",
    "shell_snapshot",
    "skill_mcp_dependency_install",
    "tool_suggest",
    "unbounded_connection_retries",
)
_TOOL_FEATURES = ("shell_tool", "view_image")

_RESUME = {"latest": "resume --last", ANY: "resume {}"}  # a subcommand, so it comes last
_ROUTING = Routing(
    headless=Mode(
        "exec",
        options={
            "output_format": {"json": "--json", "stream-json": "--json"},
            "resume_id": _RESUME,
        },
    ),
    interactive=Mode(prompt="-- {}", options={"resume_id": _RESUME}),
    options={
        "model": "--model {}",
        "provider": "--config model_provider={}",
        "effort": {
            "minimal": "--config model_reasoning_effort=low",
            ANY: "--config model_reasoning_effort={}",
        },
        "permission_mode": {
            "plan": "--sandbox read-only",
            "acceptEdits": "--sandbox workspace-write",
        },
        "yolo": "--dangerously-bypass-approvals-and-sandbox",
    },
)


def launch(spec: Spec, env: Env) -> Launch:
    # Trust in any folder above would bring in that folder's config.
    folders = [f for start in (spec.folder, spec.folder.resolve()) for f in (start, *start.parents)]
    settings = [
        'approval_policy="never"',
        'web_search="disabled"',
        "agents.enabled=false",
        "notify=[]",
        "features=" + _each(_FEATURES_OFF + (() if spec.tools else _TOOL_FEATURES), "false"),
        "projects=" + _each(map(str, folders), '{trust_level="untrusted"}'),
        "mcp_servers=" + _each(table(_config(env), "mcp_servers"), "{enabled=false}"),
        "skills={include_instructions=false,bundled={enabled=false}}",
    ]
    if skills := _project_skills(folders):  # or `$deploy` in a shell script would call one
        entries = (f"{{path={_string(str(path))},enabled=false}}" for path in skills)
        settings.append(f"skills.config=[{','.join(entries)}]")
    if effort := "low" if spec.effort == "minimal" else spec.effort:  # its models start at low
        settings.append(f'model_reasoning_effort="{effort}"')
    if spec.access == "edit":
        settings.append(_ONLY_THE_PROJECT)
    sandbox = ["--sandbox", "workspace-write" if spec.access == "edit" else "read-only"]
    overrides = [word for setting in settings for word in ("--config", setting)]
    return Launch([*_EXEC, *sandbox, *overrides, *option("--model", spec.model), "-"])


def _each(keys: Iterable[str], value: str) -> str:
    """A TOML table that gives every key the same value."""
    return "{" + ",".join(f"{_string(key)}={value}" for key in dict.fromkeys(keys)) + "}"


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _project_skills(folders: Iterable[Path]) -> list[Path]:
    places = [f / name for f in folders if f != Path.home() for name in (".agents", ".codex")]
    patterns = ("skills/*/SKILL.md", "skills/*/*/SKILL.md")
    return sorted(
        {path for place in places for pattern in patterns for path in place.glob(pattern)}
    )


def _home(env: Env) -> Path:
    return Path(env.get("CODEX_HOME") or Path.home() / ".codex")


def _config(env: Env) -> Json:
    return read_settings(_home(env) / "config.toml", tomllib.loads)


def footing(env: Env) -> object:
    return stamps(_home(env), "config.toml", "auth.json", ".env", "AGENTS.md", "AGENTS.override.md")


def account(env: Env) -> Account:
    config = _config(env)
    name = str(config.get("model_provider", "openai"))
    provider = table(config, "model_providers", name)
    if name != "openai" and not provider.get("requires_openai_auth"):
        if key := provider.get("env_key"):
            return Account(key in env or (_home(env) / ".env").exists(), metered(key))
        return Account()
    if env.get("CODEX_API_KEY"):
        return Account(billing=metered("CODEX_API_KEY"))
    found = Account(check=("login", "status"))
    stored = read_settings(_home(env) / "auth.json")
    if stored.get("tokens"):
        return found._replace(billing=SUBSCRIPTION)
    if stored.get("OPENAI_API_KEY"):
        return found._replace(billing=metered("saved API key"))
    in_keychain = config.get("cli_auth_credentials_store", "file") != "file"
    return found._replace(present=in_keychain or bool(stored))


async def read_turn(events: AsyncIterator[Json]) -> AsyncGenerator[AgentEvent]:
    async for event in events:
        match event:
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                yield NewPart(text)
            case {"type": "item.started", "item": {"command": str(command)}}:
                yield ToolUse("Run " + re.sub(r"^\S+ -l?c ", "", command))
            case {"type": "item.completed", "item": {"changes": [{"path": path}, *_]}}:
                yield ToolUse(f"Edit {path}")
            # Other errors are warnings, or retries that may yet succeed.
            case {"type": "error", "message": str(words)} if _hopeless(words):
                raise TurnError(words, resets_at=_reset_time(words), abandoned=True)
            case {"type": "turn.failed"}:
                words = str(table(event, "error").get("message", ""))
                raise TurnError(words, resets_at=_reset_time(words))
            case {"type": "turn.completed"}:
                usage = table(event, "usage")
                yield Usage(
                    input_tokens=usage.get("input_tokens") or 0,
                    output_tokens=usage.get("output_tokens") or 0,
                    cached_tokens=usage.get("cached_input_tokens") or 0,
                )
                return


def _hopeless(words: str) -> bool:
    return words.startswith("Reconnecting... 2/") and is_lasting(words)


def _reset_time(words: str) -> float | None:
    """Codex gives local time: "try again at 3:45 PM", after "Jan 5th, 2027" unless today."""
    when = re.search(r"again at (?:(\w+ \d+)\w\w(, \d+) )?(\d+:\d+ [AP]M)", words)
    if when:
        day = when[1] + when[2] if when[1] else f"{datetime.now().astimezone():%b %d, %Y}"
        with contextlib.suppress(ValueError):
            local = datetime.strptime(f"{day} {when[3]}", "%b %d, %Y %I:%M %p").astimezone()
            return local.timestamp()
    return None


CLI = Cli(
    name="codex",
    title="Codex",
    vendor="openai",
    program="codex",
    aliases=("co", "openai"),
    launch=launch,
    connect=LineProtocol(read_turn),
    account=account,
    footing=footing,
    help_args=("exec", "--help"),
    max_prompt=2**20,
    read_only=True,
    can_edit=True,
    routing=_ROUTING,
    setup=npm("@openai/codex", "https://developers.openai.com/codex/cli", ("codex", "update")),
    shim="codexy",
    listing=Listing(("debug", "models"), r'"slug":"([^"]+)"(?:(?!"slug").)*?"visibility":"list"'),
    login="Run `codex login`, or check your provider's API key.",
    models=("gpt-6.3-astra", "gpt-6.2-sol", "gpt-6-luna"),
    instruction_files=("AGENTS.md",),
)
