"""Gemini CLI, over the Agent Client Protocol.

It takes settings, hooks and a `.env` from its working folder, and no flag overrides them. So it
works in folders of Parley's, whose settings add the project as a place that it may read.
"""

import json
import re
import sys

from parley.adapters.agents.gemini_finish_reason import response_log
from parley.adapters.agents.gemini_login import REFUSALS, account, implied_method
from parley.adapters.agents.gemini_read_access import check_instructions, read_setup
from parley.adapters.base import Effort, Spec
from parley.adapters.cli_description import (
    CliDescription,
    MinimumVersion,
    ModelListing,
    ProgramLaunch,
    file_stamps,
    npm_install,
    option,
    project_preface,
    read_settings,
)
from parley.adapters.environment import Env
from parley.adapters.homes import home_of
from parley.adapters.json_values import Json, object_at, objects_at
from parley.adapters.read_access import read_rules, search_tool
from parley.adapters.read_access.mirror import Mirror
from parley.adapters.routing import RoutingMode, RoutingTable
from parley.adapters.transports.acp import Acp
from parley.adapters.transports.channel import LogPatterns

# Plan mode is no substitute: the model can leave it by itself.
_DENY_ALL = """\
[[rule]]
toolName = "*"
decision = "deny"
priority = 998
"""
_READS = """
[[rule]]
toolName = ["read_file", "list_directory", "glob", "grep_search"]
decision = "allow"
priority = 999
"""
# Its own tools for searching cannot be kept from a file, so it gets Parley's in their place.
_CHECKED_READS = f"""
[[rule]]
toolName = "read_file"
decision = "ask_user"
priority = 999

[[rule]]
toolName = "discovered_tool_{search_tool.NAME}"
decision = "allow"
priority = 999
"""
# It asks Parley, which allows what is in the project.
_EDITS = """
[[rule]]
toolName = ["write_file", "replace"]
decision = "ask_user"
priority = 999
"""
# A command with no directory would run in Parley's folder.
_SUPERVISED = """
[[rule]]
toolName = "run_shell_command"
argsPattern = '"dir_path":"[^"]'
decision = "ask_user"
priority = 999

[[rule]]
toolName = "*"
mcpName = "*"
decision = "allow"
priority = 999
"""
# A relative path does not reach a new name, nor let it edit a file at the top of the project.
_ABSOLUTE_PATHS = "Give your tools absolute paths.\n\n"
_DIRECTORY_NEEDED = (
    "A shell command is refused unless its dir_path is the project's folder, or one in it.\n\n"
)
# How it describes a command. A bracket in the directory or description would make this ambiguous.
_PLACE = r"\[in ([^\]]+)\](?: \([^\]]*\))?"
_REFUSED_PATH = r"""(?:Path not in workspace: Attempted path|File path) ["'](.+?)["'] \w"""
_BARE = ("--approval-mode", "default", "--extensions", "none")
_SETTINGS: Json = {
    "advanced": {"ignoreLocalEnv": True},
    "general": {"maxAttempts": 5},
    "hooksConfig": {"enabled": False},
    "ide": {"enabled": False},
    "skills": {"enabled": False},
}
_SECOND_SESSION = "parley-untrusted"
# Gemini 3 takes a level, which on Pro is only low or high. Gemini 2.5 takes a number of tokens.
_THINKING: dict[Effort, tuple[str, int]] = {
    "minimal": ("LOW", 512),
    "low": ("LOW", 1024),
    "medium": ("HIGH", 8192),
    "high": ("HIGH", 16384),
    "xhigh": ("HIGH", 24576),
    "max": ("HIGH", 24576),
}
# Over ACP, only its debug log shows retries. On Windows maxAttempts alone cuts them short.
_LOG = {} if sys.platform == "win32" else {"GEMINI_DEBUG_LOG_FILE": "/dev/stderr"}
_RETRY = r"(?<=\[WARN\] )Attempt "
_LOG_PATTERNS: LogPatterns = {
    _RETRY + r"\d+ failed with (?:status )?429.*": "rate_limited",
    _RETRY + r"\d+ failed: (?!.*Max attempts reached)(.*)": "rate_limited",  # it was told to wait
    r"Please visit the following URL to authorize": "not_logged_in",
}

_ROUTING = RoutingTable(
    # Without a terminal it cannot ask whether to trust the folder, and would just exit.
    headless=RoutingMode("--skip-trust", options={"output_format": "--output-format {}"}),
    interactive=RoutingMode(prompt="--prompt-interactive={}"),
    options={
        "model": "--model {}",
        "permission_mode": {
            "default": "--approval-mode default",
            "plan": "--approval-mode plan",
            "acceptEdits": "--approval-mode auto_edit",
        },
        "session_id": "--session-id {}",
        "resume_id": "--resume {}",
        "yolo": "--yolo",
    },
)


def launch(spec: Spec, env: Env) -> ProgramLaunch:
    """Return the arguments, variables and files that start Gemini CLI with `spec`'s access."""
    # It starts trusted, and finds the user's own .env by looking upwards. The session reads its
    # settings and then a .env that withdraws the trust. If it stayed trusted, Gemini would load the
    # project's GEMINI.md and every file which that imports.
    start = home_of("gemini", env).folder / "parley"
    session = start / f"parley-{spec.effort or 'default'}"
    settings = _SETTINGS
    if method := implied_method(env):
        session = session.with_name(f"{session.name}-{method}")
        settings = settings | {"security": {"auth": {"selectedType": method}}}
    policy = "none"
    rules = _DENY_ALL
    server = "none"
    setup = read_setup(spec, start)
    reads = _CHECKED_READS if spec.policy else _READS
    if setup.name:
        session = session.with_name(f"{session.name}-{setup.name}")
    untrusted_folder = session
    preface = project_preface(spec) + (_ABSOLUTE_PATHS if spec.tools else "")
    if spec.supervision:
        # Only a trusted session connects to a server, so a second one withdraws the trust.
        check_instructions(spec, env)
        server = spec.supervision.server.name
        session = session.with_name(f"{session.name}-supervised")
        untrusted_folder = session / _SECOND_SESSION
        preface += _DIRECTORY_NEEDED
        policy = f"supervised-{spec.access}"
        rules += reads + _EDITS + _SUPERVISED
    elif spec.tools:
        policy = spec.access
        rules += reads + (_EDITS if spec.access == "edit" else "")
    mirror = Mirror(session, spec.folder, _is_safe_to_mirror) if setup.name else None
    return ProgramLaunch(
        [
            *("--acp", *_BARE, "--allowed-mcp-server-names", server, "--policy", f"{policy}.toml"),
            *option("--model", spec.model),
        ],
        env={
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",
            "GEMINI_SANDBOX": "false",  # a container would not hold the project
            "NO_BROWSER": "true",
            "PARLEY_PROJECT": str(spec.folder),
            **setup.env,
            **_LOG,
        },
        cwd=start,
        session_folder=session,
        files={
            **setup.files,
            start / f"{policy}.toml": rules,
            start / ".gemini/settings.json": json.dumps(_SETTINGS),
            untrusted_folder / ".gemini/settings.json": json.dumps(settings),
            untrusted_folder / ".gemini/.env": "GEMINI_RESTRICTED_MODE=true\n",
            session / ".gemini/settings.json": json.dumps(
                settings | setup.settings | _thinking(spec.effort)
            ),
        },
        mirror=mirror,
        connect=_ACP._replace(mirror=mirror),
        preface=preface,
        record=response_log(env),
    )


def _is_safe_to_mirror(name: str) -> bool:
    """Whether a file of this name is safe to mirror, because Gemini loads nothing from it."""
    return not re.fullmatch(r"(?i)\.(gemini|env|agent).*|\.git|gemini\.md", name)


def normalize_call(call: Json) -> Json:
    """Fill in a tool call's standard ACP fields from Gemini's own wording.

    A command is in the call's title. Its directory, or a path that Gemini refuses to read, is in
    the call's text.
    """
    texts = [str(object_at(item, "content").get("text")) for item in objects_at(call, "content")]
    if call.get("kind") == "execute" and texts and (place := re.fullmatch(_PLACE, texts[0])):
        return call | {"rawInput": {"command": call.get("title"), "cwd": place[1]}}
    if texts and (refused := re.match(_REFUSED_PATH, texts[-1])) and not call.get("locations"):
        return call | {"locations": [{"path": refused[1]}]}
    return call


def _thinking(effort: Effort | None) -> Json:
    """Return the settings that give Gemini's models this effort."""
    if not effort:
        return {}
    level, budget = _THINKING[effort]
    families = {
        "chat-base-3": {"thinkingLevel": level},
        "chat-base-2.5": {"thinkingBudget": budget},
    }
    overrides = [
        {
            "match": {"model": family},
            "modelConfig": {"generateContentConfig": {"thinkingConfig": thinking}},
        }
        for family, thinking in families.items()
    ]
    return {"modelConfigs": {"customOverrides": overrides}}


def fingerprint(env: Env) -> object:
    """Return a value that changes when Gemini's login or user settings change."""
    home = home_of("gemini", env)
    login = read_settings(home.login).get("refresh_token")  # it renews the rest
    return login, file_stamps(home.settings, home.instructions, *home.env_files)


_ACP = Acp(_LOG_PATTERNS, normalize_call=normalize_call, second_session=_SECOND_SESSION, codes={})

CLI = CliDescription(
    name="gemini",
    title="Gemini",
    vendor="google",
    program="gemini",
    aliases=("g", "google", "google-gemini"),
    launch=launch,
    connect=_ACP,
    account=account,
    refusals=REFUSALS,
    fingerprint=fingerprint,
    help_args=("--help",),
    minimums=(
        MinimumVersion("0.59.0", "loads a project's GEMINI.md, and any file that this imports"),
    ),
    read_only=True,
    reach="policy",
    read_rules=read_rules.gemini,
    can_edit=True,
    toolless=True,
    supervisable=True,
    routing=_ROUTING,
    setup=npm_install("@google/gemini-cli", "https://geminicli.com/docs"),
    shim="geminiy",
    listing=ModelListing(("--list-models",), r"^(\S+) \("),
    login="Run `gemini` and sign in, or check GEMINI_API_KEY.",
    models=("pro", "flash", "flash-lite"),
    instruction_files=("GEMINI.md",),
)
