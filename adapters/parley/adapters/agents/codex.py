"""Codex, through `codex exec`, or its app server when it is supervised.

The app server runs outside the sandbox any command that the user's rules allow. Only `exec` can
be told to ignore those rules.
"""

import json
import re
import sys
import zlib
from collections.abc import Iterable
from pathlib import Path

from parley.adapters.agents.codex_server import AppServer, ask_quota
from parley.adapters.agents.codex_stream import LOG, LOG_PATTERNS, read_turn
from parley.adapters.agents.codex_variables import start_up_files, start_up_variables
from parley.adapters.base import Spec, ToolServer
from parley.adapters.cli_description import (
    SUBSCRIPTION,
    CliDescription,
    LoginInfo,
    MinimumVersion,
    ModelListing,
    ProgramLaunch,
    QuotaQuery,
    SelfTest,
    at_least_low,
    dependencies_preface,
    file_stamps,
    metered,
    neutral_folder,
    npm_install,
    option,
    parse_toml,
    read_settings,
    read_settings_strictly,
)
from parley.adapters.environment import Env
from parley.adapters.homes import home_of
from parley.adapters.json_values import Json, object_at
from parley.adapters.read_access import agent_settings, read_rules
from parley.adapters.routing import ANY, RoutingMode, RoutingTable
from parley.adapters.running.versions import is_at_least, known_version
from parley.adapters.transports.lines import LineProtocol
from parley.core.files import read_text

_EXEC = ("exec", "--json", "--ephemeral", "--skip-git-repo-check", "--ignore-rules")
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
# The first reads outside the sandbox, and the second types into an approved command.
_UNSUPERVISED_FEATURES = ("view_image", "unified_exec_tty", "sleep_tool")
_ASKING_RULE = """\
def asking_rule(pattern, *args, **kwargs):
    prefix_rule(pattern=pattern, decision="prompt")
"""

_SANDBOX_TEST = SelfTest(
    ("sandbox", "--config", 'sandbox_mode="read-only"', "--", "true"),
    "The sandbox through which Codex reads files",
    "Install bubblewrap, and allow it user namespaces. On Ubuntu 24.04 that takes the AppArmor"
    " profile bwrap-userns-restrict: see https://developers.openai.com/codex/concepts/sandboxing.",
)

_RESUME = {"latest": "resume --last", ANY: "resume {}"}  # a subcommand, so it comes last
_ROUTING = RoutingTable(
    headless=RoutingMode(
        "exec",
        options={
            "output_format": {"json": "--json", "stream-json": "--json"},
            "resume_id": _RESUME,
        },
    ),
    interactive=RoutingMode(prompt="-- {}", options={"resume_id": _RESUME}),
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


def launch(spec: Spec, env: Env) -> ProgramLaunch:
    """Return the arguments, variables and files that start Codex with `spec`'s access."""
    if spec.supervision:
        return _supervised(spec, spec.supervision.server, env)
    settings = _settings(spec, env, () if spec.tools else _TOOL_FEATURES)
    settings["approval_policy"] = "never"
    settings |= {"default_permissions": "parley", "permissions.parley": _profile(spec)}
    args = [*_EXEC, *_config_options(settings), *option("--model", spec.model), "-"]
    # It does not say whether its sandbox rightly stopped a command, or could not start at all.
    read_test = ["sandbox", *_config_options(settings), "--", "ls"]
    return ProgramLaunch(args, dict(LOG), preface=dependencies_preface(spec), read_test=read_test)


def _profile(spec: Spec) -> Json:
    """Build the permission profile that holds Codex to the read policy.

    Before 0.168, its sandbox on Linux does not start if a profile denies two files.
    """
    assert spec.policy
    make = agent_settings.codex_profile
    if sys.platform == "linux" and sum(map(Path.is_file, spec.policy.hidden)) > 1:
        version = known_version(CLI, spec.program) if spec.program else None
        if not is_at_least(version, "0.168.0"):
            make = agent_settings.codex_profile_without_masks
    return make(spec, spec.policy, writes=spec.access == "edit")


def _supervised(spec: Spec, server: ToolServer, env: Env) -> ProgramLaunch:
    """Start the app server so that it asks before commands that the user's rules would allow.

    Codex applies the strictest rule. So it starts in a folder with a copy of the user's rules in
    which each one asks.
    """
    home = home_of("codex", env).folder
    start = neutral_folder(f"codex-{zlib.crc32(bytes(home)):08x}")  # one for each profile
    files = {start / ".codex/config.toml": ""}
    for rules in (home / "rules").glob("*.rules"):
        asking = re.sub(r"\bprefix_rule\b", "asking_rule", read_text(rules))
        files[start / ".codex/rules" / rules.name] = _ASKING_RULE + asking
    settings = _settings(spec, env, _UNSUPERVISED_FEATURES)
    settings["projects"][str(start)] = settings["projects"][str(start.resolve())] = {
        "trust_level": "trusted"
    }
    config = read_settings_strictly(home_of("codex", env).settings, parse_toml)
    has_own_limits = object_at(config, "shell_environment_policy").keys() - {"set"}
    if spec.policy and not has_own_limits:
        files |= start_up_files(start)
        variables = settings["shell_environment_policy"]
        variables["set"] = start_up_variables(start)
        variables["include_only"] += list(variables["set"])
    settings["mcp_servers"][server.name] = {
        "url": server.url,
        "bearer_token_env_var": "PARLEY_TOOLS_TOKEN",
        "default_tools_approval_mode": "approve",
        "required": True,
    }
    if api_key := env.get("CODEX_API_KEY", ""):
        settings["cli_auth_credentials_store"] = "ephemeral"  # or it replaces the saved login
    args = ["app-server", *_config_options(settings)]
    return ProgramLaunch(args, cwd=start, files=files, connect=AppServer(api_key))


def _quota_server(spec: Spec, env: Env) -> ProgramLaunch:
    return ProgramLaunch(["app-server", *_config_options(_settings(spec, env, ()))])


def _settings(spec: Spec, env: Env, features_off: tuple[str, ...]) -> Json:
    """Return the config overrides that switch off project config, MCP servers and other extras."""
    # Trust in any folder above would bring in that folder's config.
    folders = [f for start in (spec.folder, spec.folder.resolve()) for f in (start, *start.parents)]
    config = read_settings_strictly(home_of("codex", env).settings, parse_toml)
    settings: Json = {
        "web_search": "disabled",
        "agents.enabled": False,
        "notify": [],
        "project_doc_max_bytes": 0,  # some versions load AGENTS.md even from an untrusted folder
        "features": dict.fromkeys(_FEATURES_OFF + features_off, False),
        "projects": {str(folder): {"trust_level": "untrusted"} for folder in folders},
        "mcp_servers": {name: {"enabled": False} for name in object_at(config, "mcp_servers")},
        "skills": {"include_instructions": False, "bundled": {"enabled": False}},
    }
    if spec.policy:
        settings["shell_environment_policy"] = agent_settings.codex_variables(spec.policy)
    if skills := _project_skills(folders):  # or `$deploy` in a shell script would call one
        settings["skills.config"] = [{"path": str(path), "enabled": False} for path in skills]
    if spec.effort:
        settings["model_reasoning_effort"] = at_least_low(spec.effort)
    return settings


def _config_options(settings: Json) -> list[str]:
    return [
        word for key, value in settings.items() for word in ("--config", f"{key}={_as_toml(value)}")
    ]


def _as_toml(value: object) -> str:
    if isinstance(value, dict):
        return (
            "{" + ",".join(f"{_as_toml(key)}={_as_toml(item)}" for key, item in value.items()) + "}"
        )
    if isinstance(value, list):
        return f"[{','.join(map(_as_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)


def _project_skills(folders: Iterable[Path]) -> list[Path]:
    places = [f / name for f in folders if f != Path.home() for name in (".agents", ".codex")]
    patterns = ("skills/*/SKILL.md", "skills/*/*/SKILL.md")
    return sorted(
        {path for place in places for pattern in patterns for path in place.glob(pattern)}
    )


def fingerprint(env: Env) -> object:
    """Return a value that changes when Codex's login or user settings change."""
    home = home_of("codex", env)
    others = (home.folder / ".env", home.folder / "AGENTS.override.md")
    return file_stamps(home.settings, home.login, home.instructions, *others)


def account(env: Env) -> LoginInfo:
    """Tell from Codex's files and variables how it is logged in and billed."""
    home = home_of("codex", env)
    config = read_settings(home.settings, parse_toml)
    name = str(config.get("model_provider", "openai"))
    provider = object_at(config, "model_providers", name)
    if name != "openai" and not provider.get("requires_openai_auth"):
        if key := provider.get("env_key"):
            if key in env:
                return LoginInfo(billing=metered(key), credential=(env[key], provider))
            return LoginInfo((home.folder / ".env").exists(), metered(key))
        return LoginInfo()
    if env.get("CODEX_API_KEY"):
        return LoginInfo(billing=metered("CODEX_API_KEY"), credential=env["CODEX_API_KEY"])
    found = LoginInfo(check=("login", "status"))
    stored = read_settings(home.login)
    if stored.get("tokens"):
        return found._replace(billing=SUBSCRIPTION, credential=stored["tokens"])
    if stored.get("OPENAI_API_KEY"):
        return found._replace(billing=metered("saved API key"), credential=stored["OPENAI_API_KEY"])
    in_keychain = config.get("cli_auth_credentials_store", "file") != "file"
    return found._replace(present=in_keychain or bool(stored))


CLI = CliDescription(
    name="codex",
    title="Codex",
    vendor="openai",
    program="codex",
    aliases=("co", "openai"),
    launch=launch,
    connect=LineProtocol(read_turn, log_patterns=LOG_PATTERNS),
    account=account,
    fingerprint=fingerprint,
    quota=QuotaQuery(_quota_server, ask_quota),
    help_args=("exec", "--help"),
    self_test=_SANDBOX_TEST if sys.platform == "linux" else None,
    minimums=(
        MinimumVersion("0.145.0", "rejects the settings that keep it read-only"),
        MinimumVersion(
            "0.150.0",
            "cannot run a command that has been approved, which a crew needs",
            lambda spec: bool(spec.supervision) and spec.access != "full",
        ),
    ),
    max_prompt=2**20,
    read_only=True,
    reach="policy",
    max_hidden=200,  # each is a mount for every command, and a line in its prompt
    read_rules=read_rules.codex,
    can_edit=True,
    supervisable=True,
    routing=_ROUTING,
    setup=npm_install(
        "@openai/codex", "https://developers.openai.com/codex/cli", ("codex", "update")
    ),
    shim="codexy",
    listing=ModelListing(
        ("debug", "models"), r'"slug":"([^"]+)"(?:(?!"slug").)*?"visibility":"list"'
    ),
    login="Run `codex login`, or check your provider's API key.",
    models=("gpt-6.3-astra", "gpt-6.2-sol", "gpt-6-luna"),
    instruction_files=("AGENTS.md",),
)
