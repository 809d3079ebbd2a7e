"""Claude Code, in its streaming JSON mode."""

import json
import sys
from pathlib import Path

from parley.adapters.agents.claude_provider import PROVIDER_SETTINGS, faulty_provider_settings
from parley.adapters.agents.claude_stream import answer_request, read_turn, wrap_prompt
from parley.adapters.base import AgentError, Spec, ToolServer
from parley.adapters.cli_description import (
    SUBSCRIPTION,
    CliDescription,
    LoginInfo,
    MinimumVersion,
    ProgramLaunch,
    at_least_low,
    file_stamps,
    metered,
    neutral_folder,
    npm_install,
    option,
    project_preface,
    read_settings,
    read_settings_strictly,
)
from parley.adapters.environment import Env
from parley.adapters.homes import home_of
from parley.adapters.json_values import Json, object_at
from parley.adapters.read_access import agent_settings, read_rules
from parley.adapters.routing import ANY, RoutingMode, RoutingTable
from parley.adapters.transports.lines import LineProtocol

_STREAMING = (
    *("--print", "--verbose", "--include-partial-messages", "--no-session-persistence"),
    *("--input-format", "stream-json", "--output-format", "stream-json", "--strict-mcp-config"),
)
_READING_TOOLS = "Read,Grep,Glob"  # no permission mode outranks the user's allow rules
_READ_ONLY = (
    "--safe-mode",
    *("--permission-mode", "dontAsk"),  # refuses reads outside the project
)
_EDIT = (
    *("--tools", "Read,Grep,Glob,Edit,Write", "--permission-mode", "acceptEdits", "--safe-mode"),
    "--restricted",  # holds the tools to the project, whatever the user's rules allow
)
# Safe mode would drop the tool server, and restricted mode refuses what it should ask about.
_SUPERVISED = (
    *("--tools", "Read,Grep,Glob,Edit,Write,Bash,PowerShell,WebFetch", "--disable-slash-commands"),
    *("--setting-sources", "", "--permission-mode", "manual", "--permission-prompt-tool", "stdio"),
)
_SUPERVISED_VARIABLES = {
    "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1",  # or a `cd` changes what later commands do
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",  # it writes there without asking
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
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

_ROUTING = RoutingTable(
    headless=RoutingMode(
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
    interactive=RoutingMode(prompt="-- {}"),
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


def launch(spec: Spec, env: Env) -> ProgramLaunch:
    """Return the arguments, variables and files that start Claude Code with `spec`'s access."""
    if spec.supervision:
        access = _supervised_launch(spec, spec.supervision.server, env)
    elif spec.access == "edit":
        assert spec.policy
        # Restricted mode passes over allow rules. A rule keeps it from editing these.
        others = [
            f"--add-dir={p}"
            for p in agent_settings.other_readable_paths(spec.folder, spec.policy)
            if p.is_dir()
        ]
        access = _without_grants((*_EDIT, *others), spec, env)
    else:
        reading = ("--tools", _READING_TOOLS if spec.tools else "", *_READ_ONLY)
        # A project's settings can run commands and redirect the API. The user's can open folders.
        if spec.tools:
            access = _without_grants((*reading, "--setting-sources", ""), spec, env)
        else:
            access = ProgramLaunch([*reading, "--setting-sources", "user"])
    args = [*_STREAMING, *access.args, *option("--model", spec.model)]
    variables = access.env | {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"}  # or @path inlines any file
    if spec.effort:  # as a variable, since one that the user has set outranks --effort
        variables["CLAUDE_CODE_EFFORT_LEVEL"] = at_least_low(spec.effort)
    return ProgramLaunch(args, variables, files=access.files, preface=project_preface(spec))


def _supervised_launch(spec: Spec, server: ToolServer, env: Env) -> ProgramLaunch:
    base = _without_grants(_SUPERVISED, spec, env)
    headers = {"Authorization": "Bearer ${PARLEY_TOOLS_TOKEN}"}
    entry = {"type": "http", "url": "${PARLEY_TOOLS_URL}", "headers": headers}
    file = neutral_folder("claude") / f"{server.name}.mcp.json"
    return ProgramLaunch(
        [*base.args, "--mcp-config", str(file), "--allowed-tools", f"mcp__{server.name}"],
        base.env | _SUPERVISED_VARIABLES,
        files={**base.files, file: json.dumps({"mcpServers": {server.name: entry}})},
    )


def _without_grants(args: tuple[str, ...], spec: Spec, env: Env) -> ProgramLaunch:
    """Add to `args` a settings file with the read policy and the user's provider and deny rules.

    The user's other settings are left out, because they can grant more access.
    """
    settings = _settings(env)
    kept = {name: settings[name] for name in PROVIDER_SETTINGS if name in settings}
    denied = object_at(settings, "permissions").get("deny", [])
    rules = {"deny": [rule for rule in denied if isinstance(rule, str)]}
    rules["ask"] = ["WebFetch"]  # or it fetches from some sites unasked
    if spec.policy:
        policy_rules = agent_settings.claude_rules(spec, spec.policy)
        rules |= policy_rules | {"deny": rules["deny"] + policy_rules["deny"]}
        rules["ask"] += ["Bash", "PowerShell"]  # or it runs `grep -r` and `git show` unasked
    text = json.dumps(kept | {"permissions": rules})
    file = agent_settings.policy_folder(text) / "claude.json"
    variables = {name: str(value) for name, value in object_at(settings, "env").items()}
    return ProgramLaunch([*args, "--settings", str(file)], variables, files={file: text})


def _settings(env: Env) -> Json:
    """Read the user's settings, and refuse them if a value that matters has the wrong type.

    Claude Code would ignore the whole file, including its deny rules.
    """
    file = home_of("claude", env).settings
    settings = read_settings_strictly(file)
    faults = faulty_provider_settings(settings)
    if not isinstance(settings.get("permissions", {}), dict):
        faults.append("permissions")
    if not isinstance(object_at(settings, "permissions").get("deny", []), list):
        faults.append("permissions.deny")
    if faults:
        problem = f"{faults[0]} in {file} has the wrong type of value."
        raise AgentError("refused", problem, "Correct it, or remove it.")
    return settings


def fingerprint(env: Env) -> object:
    """Return a value that changes when Claude Code's login or user settings change."""
    home = home_of("claude", env)
    state = read_settings(home.servers)  # it rewrites this file each time that it starts
    who = [object_at(state, "oauthAccount").get(key) for key in ("accountUuid", "organizationUuid")]
    files = file_stamps(home.settings, home.login, home.instructions)
    return who, state.get("primaryApiKey"), files


def account(env: Env) -> LoginInfo:
    """Tell from Claude Code's files and variables how it is logged in and billed."""
    home = home_of("claude", env)
    settings = read_settings(home.settings)
    variables = {**env, **object_at(settings, "env"), "apiKeyHelper": settings.get("apiKeyHelper")}
    found = LoginInfo(check=("auth", "status"))
    if key := next((name for name in (*_METERED, "apiKeyHelper") if variables.get(name)), None):
        credential = variables[key], variables.get("ANTHROPIC_BASE_URL")
        is_plain = key.startswith("ANTHROPIC_")  # a cloud's or a helper's key cannot be seen
        return found._replace(billing=metered(key), credential=credential if is_plain else None)
    stored = read_settings(home.login)
    if (token := variables.get("CLAUDE_CODE_OAUTH_TOKEN")) or "claudeAiOauth" in stored:
        return found._replace(billing=SUBSCRIPTION, credential=token or stored["claudeAiOauth"])
    state = read_settings(home.servers)
    if "primaryApiKey" in state:
        return found._replace(billing=metered("saved API key"))
    in_keychain = sys.platform == "darwin" or "oauthAccount" in state
    profiles = Path(env.get("ANTHROPIC_CONFIG_DIR") or Path.home() / ".config" / "anthropic")
    return found._replace(present=in_keychain or profiles.exists())


CLI = CliDescription(
    name="claude",
    title="Claude",
    vendor="anthropic",
    program="claude",
    aliases=("cl",),
    launch=launch,
    connect=LineProtocol(read_turn, wrap_prompt, answer=answer_request),
    account=account,
    fingerprint=fingerprint,
    help_args=("--help",),
    minimums=(
        MinimumVersion("2.1.169", "has no safe mode", lambda spec: not spec.supervision),
        MinimumVersion(
            "2.1.200",
            "lacks the permission mode that a crew needs",
            lambda spec: bool(spec.supervision),
        ),
        MinimumVersion(
            "2.1.248",
            "cannot be held to a worktree, which `compare --write` needs",
            lambda spec: spec.access == "edit" and not spec.supervision,
        ),
    ),
    read_only=True,
    reach="policy",
    max_hidden=1000,
    read_rules=read_rules.claude,
    can_edit=True,
    toolless=True,
    supervisable=True,
    routing=_ROUTING,
    setup=npm_install(
        "@anthropic-ai/claude-code", "https://code.claude.com/docs", ("claude", "update")
    ),
    shim="claudey",
    login="Run `claude auth login`, or check ANTHROPIC_API_KEY.",
    models=("opus", "sonnet", "haiku"),
    instruction_files=("CLAUDE.md", ".claude/CLAUDE.md"),
)
