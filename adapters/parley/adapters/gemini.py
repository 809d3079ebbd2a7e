"""Gemini CLI, over the Agent Client Protocol.

It takes settings, hooks and a `.env` from wherever it starts. So it starts in a folder of
Parley's, whose settings make the project a second folder that it may read.
"""

import json
from pathlib import Path

from parley.adapters.base import Effort, Spec
from parley.adapters.description import (
    SUBSCRIPTION,
    Account,
    Cli,
    Launch,
    metered,
    project_preface,
    read_settings,
    table,
)
from parley.adapters.environment import Env
from parley.adapters.transports.acp import Acp
from parley.adapters.transports.channel import Alarms, Json

# Plan mode is no substitute: the model can leave it by itself.
_POLICY = """\
[[rule]]
toolName = "*"
decision = "deny"
priority = 998

[[rule]]
toolName = ["read_file", "list_directory", "glob", "grep_search"]
decision = "allow"
priority = 999
"""
_READ_ONLY = (
    *("--approval-mode", "default", "--policy", "read-only.toml"),
    *("--allowed-mcp-server-names", "none", "--extensions", "none"),
)
_SETTINGS: Json = {
    "advanced": {"ignoreLocalEnv": True},
    "context": {"includeDirectories": ["$PARLEY_PROJECT"]},  # the flag splits a path at commas
    "hooksConfig": {"enabled": False},
    "ide": {"enabled": False},
}
# Gemini 3 takes a level, which on Pro is only low or high. Gemini 2.5 takes a number of tokens.
_THINKING: dict[Effort, tuple[str, int]] = {
    "minimal": ("LOW", 512),
    "low": ("LOW", 1024),
    "medium": ("HIGH", 8192),
    "high": ("HIGH", 16384),
    "xhigh": ("HIGH", 24576),
    "max": ("HIGH", 24576),
}
_ALARMS: Alarms = {
    # It would retry for minutes. Two waits of a few seconds that the API asked for are allowed.
    r"Attempt \d+ failed with (status )?429": "rate_limited",
    r"Attempt [3-9] failed: .*Retrying after": "rate_limited",
    r"Attempt \d+ failed: .*Retrying after ([2-9]\d{4}|\d{6,})ms": "rate_limited",
    r"Please visit the following URL to authorize": "not_logged_in",
}


def launch(spec: Spec, env: Env) -> Launch:
    # Its search for a .env goes upwards, and from here meets only the user's own.
    cwd = _home(env) / "parley" / (spec.effort or "default")
    model = ["--model", spec.model] if spec.model else []
    return Launch(
        ["--acp", *_READ_ONLY, *model],
        env={
            "GEMINI_CLI_TRUST_WORKSPACE": "true",  # Parley's folder, not the project
            "GEMINI_CLI_NO_RELAUNCH": "true",
            "GEMINI_SANDBOX": "false",  # a container would not hold the project
            "NO_BROWSER": "true",
            "PARLEY_PROJECT": str(spec.folder),
        },
        cwd=cwd,
        files={
            cwd / "read-only.toml": _POLICY,
            cwd / ".gemini" / "settings.json": json.dumps(_SETTINGS | _thinking(spec.effort)),
        },
        preface=project_preface(spec),
    )


def _thinking(effort: Effort | None) -> Json:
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


def _home(env: Env) -> Path:
    return Path(env.get("GEMINI_CLI_HOME") or Path.home()).absolute() / ".gemini"


def account(env: Env) -> Account:
    home = _home(env)
    settings = read_settings(home / "settings.json")
    match table(settings, "security", "auth").get("selectedType"):
        case "oauth-personal":
            in_keychain = env.get("GEMINI_FORCE_ENCRYPTED_FILE_STORAGE") == "true"
            return Account(in_keychain or (home / "oauth_creds.json").exists(), SUBSCRIPTION)
        case "gemini-api-key" | None if env.get("GEMINI_API_KEY"):
            return Account(billing=metered("GEMINI_API_KEY"))
        case None:
            has_comments = not settings and (home / "settings.json").exists()
            return Account(
                has_comments or (home / ".env").exists() or (home.parent / ".env").exists()
            )
        case method:
            return Account(billing=metered(str(method)))


CLI = Cli(
    name="gemini",
    title="Gemini",
    vendor="google",
    program="gemini",
    aliases=("g", "google", "google-gemini"),
    launch=launch,
    connect=Acp(_ALARMS),
    account=account,
    help_args=("--help",),
    install="Run `npm install -g @google/gemini-cli@latest`.",
    login="Run `gemini` and sign in, or check GEMINI_API_KEY.",
    models=("pro", "flash", "flash-lite"),
    instruction_files=("GEMINI.md",),
)
