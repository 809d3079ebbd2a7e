"""Claude Code, in its streaming JSON mode."""

import json
import sys
import zlib
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from pathlib import Path

from parley.adapters.base import AgentEvent, Failure, Spec, Text, ToolUse, Usage
from parley.adapters.description import (
    SUBSCRIPTION,
    Account,
    Cli,
    Launch,
    metered,
    neutral_folder,
    npm,
    option,
    project_preface,
    read_settings,
    stamps,
)
from parley.adapters.environment import Env
from parley.adapters.failures import TurnError
from parley.adapters.routing import ANY, Mode, Routing
from parley.adapters.transports.channel import Json, table
from parley.adapters.transports.lines import LineProtocol
from parley.adapters.transports.session import NewPart

_STREAMING = (
    *("--print", "--verbose", "--include-partial-messages", "--no-session-persistence"),
    *("--input-format", "stream-json", "--output-format", "stream-json"),
)
_BARE = ("--safe-mode", "--strict-mcp-config")
_READING_TOOLS = "Read,Grep,Glob"  # no permission mode outranks the user's allow rules
_READ_ONLY = (
    *("--permission-mode", "dontAsk"),  # refuses reads outside the project
    *("--setting-sources", "user"),  # a project's settings can run commands and redirect the API
)
_EDIT = (
    *("--tools", "Read,Grep,Glob,Edit,Write", "--permission-mode", "acceptEdits"),
    "--restricted",  # holds the tools to the project, whatever the user's rules allow
)
_HARMLESS = ("model", "effortLevel", "apiKeyHelper", "awsAuthRefresh", "awsCredentialExport")
_STATUSES: dict[object, Failure] = {
    401: "not_logged_in",
    404: "unknown_model",
    413: "prompt_too_large",
    429: "rate_limited",
}
_METERED = (
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_API_KEY",
)

_ROUTING = Routing(
    headless=Mode(
        "-p",
        options={
            "output_format": {
                "stream-json": "--output-format stream-json --verbose",
                ANY: "--output-format {}",
            },
            "input_format": "--input-format {}",
            "max_turns": "--max-turns {}",
        },
    ),
    interactive=Mode(prompt="-- {}"),
    options={
        "model": "--model {}",
        "effort": {"minimal": "--effort low", ANY: "--effort {}"},
        "persona": "--agent {}",
        "permission_mode": "--permission-mode {}",
        "session_id": "--session-id {}",
        "resume_id": {"latest": "--continue", ANY: "--resume {}"},
        "yolo": "--dangerously-skip-permissions",
    },
)


def launch(spec: Spec, env: Env) -> Launch:
    reading = Launch(["--tools", _READING_TOOLS if spec.tools else "", *_READ_ONLY])
    access = _editing(env) if spec.access == "edit" else reading
    args = [*_STREAMING, *_BARE, *access.args, *option("--model", spec.model)]
    variables = access.env | {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"}  # or @path inlines any file
    if spec.effort:  # as a variable, since one that the user has set outranks --effort
        variables["CLAUDE_CODE_EFFORT_LEVEL"] = "low" if spec.effort == "minimal" else spec.effort
    return Launch(args, variables, files=access.files, preface=project_preface(spec))


def _editing(env: Env) -> Launch:
    """Restricted mode drops the user's settings. Those that grant nothing are handed back."""
    settings = read_settings(_home(env) / "settings.json")
    kept = {name: settings[name] for name in _HARMLESS if name in settings}
    text = json.dumps(
        kept | {"permissions": {"deny": table(settings, "permissions").get("deny", [])}}
    )
    file = neutral_folder("claude") / f"{zlib.crc32(bytes(_home(env))):08x}.json"  # one a profile
    variables = {name: str(value) for name, value in table(settings, "env").items()}
    return Launch([*_EDIT, "--settings", str(file)], variables, files={file: text})


def _home(env: Env) -> Path:
    return Path(env.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude").absolute()


def _state(env: Env) -> Json:
    folder = _home(env) if env.get("CLAUDE_CONFIG_DIR") else Path.home()
    return read_settings(folder / ".claude.json")


def footing(env: Env) -> object:
    state = _state(env)  # it rewrites this file each time that it starts
    who = [table(state, "oauthAccount").get(key) for key in ("accountUuid", "organizationUuid")]
    files = stamps(_home(env), "settings.json", ".credentials.json", "CLAUDE.md")
    return who, state.get("primaryApiKey"), files


def account(env: Env) -> Account:
    folder = _home(env)
    settings = read_settings(folder / "settings.json")
    variables = {**env, **table(settings, "env"), "apiKeyHelper": settings.get("apiKeyHelper")}
    found = Account(check=("auth", "status"))
    if key := next((name for name in (*_METERED, "apiKeyHelper") if variables.get(name)), None):
        return found._replace(billing=metered(key))
    stored = read_settings(folder / ".credentials.json")
    if variables.get("CLAUDE_CODE_OAUTH_TOKEN") or "claudeAiOauth" in stored:
        return found._replace(billing=SUBSCRIPTION)
    state = _state(env)
    if "primaryApiKey" in state:
        return found._replace(billing=metered("saved API key"))
    in_keychain = sys.platform == "darwin" or "oauthAccount" in state
    profiles = Path(env.get("ANTHROPIC_CONFIG_DIR") or Path.home() / ".config" / "anthropic")
    return found._replace(present=in_keychain or profiles.exists())


def wrap_prompt(prompt: str) -> Json:
    return {"type": "user", "message": {"role": "user", "content": prompt}}


async def read_turn(events: AsyncIterator[Json]) -> AsyncGenerator[AgentEvent]:
    streaming = resets_at = None
    async for event in events:
        match event:
            case {"event": {"type": "message_start", "message": {"id": message_id}}}:
                streaming = message_id
            case {"event": {"type": "content_block_start"}}:
                yield NewPart("")
            case {"event": {"delta": {"type": "text_delta", "text": str(text)}}}:
                yield Text(text)
            case {"type": "assistant", "message": dict(message)}:
                for piece in _whole_message(message, streamed=message.get("id") == streaming):
                    yield piece
            case {"rate_limit_info": {"status": "rejected", "resetsAt": int(time) | float(time)}}:
                resets_at = time
            case {"subtype": "api_retry", "error_status": 401 | 429 as code} if _hopeless(event):
                raise TurnError(
                    f"the API answered {code}", _STATUSES[code], resets_at=resets_at, abandoned=True
                )
            case {"type": "result"}:
                yield _usage(event)
                _check(event, resets_at)
                return


def _whole_message(message: Json, *, streamed: bool) -> Iterator[AgentEvent]:
    is_error_notice = message.get("model") == "<synthetic>"
    for block in message.get("content", []):
        match block:
            case {"type": "text", "text": str(text)} if not streamed and not is_error_notice:
                yield NewPart(text)
            case {"type": "tool_use", "name": name, "input": dict(given)}:
                yield ToolUse(f"{name} {given.get('file_path') or given.get('pattern') or ''}")


def _hopeless(retry: Json) -> bool:
    """One quick retry is allowed: it is how an expired login gets renewed."""
    return bool(retry.get("attempt", 0) > 1 or retry.get("retry_delay_ms", 0) > 5000)


def _check(result: Json, resets_at: float | None) -> None:
    if result.get("is_error"):
        words = str(result.get("result") or result.get("errors") or result.get("subtype"))
        raise TurnError(words, _STATUSES.get(result.get("api_error_status")), resets_at=resets_at)


def _usage(result: Json) -> Usage:
    usage = table(result, "usage")
    cached = usage.get("cache_read_input_tokens") or 0
    fresh = (usage.get("input_tokens") or 0) + (usage.get("cache_creation_input_tokens") or 0)
    return Usage(
        input_tokens=fresh + cached,
        output_tokens=usage.get("output_tokens") or 0,
        cached_tokens=cached,
        cost_usd=result.get("total_cost_usd"),
    )


CLI = Cli(
    name="claude",
    title="Claude",
    vendor="anthropic",
    program="claude",
    aliases=("cl",),
    launch=launch,
    connect=LineProtocol(read_turn, wrap_prompt),
    account=account,
    footing=footing,
    help_args=("--help",),
    read_only=True,
    can_edit=True,
    toolless=True,
    routing=_ROUTING,
    setup=npm("@anthropic-ai/claude-code", "https://code.claude.com/docs", ("claude", "update")),
    shim="claudey",
    login="Run `claude auth login`, or check ANTHROPIC_API_KEY.",
    models=("opus", "sonnet", "haiku"),
    instruction_files=("CLAUDE.md", ".claude/CLAUDE.md"),
)
