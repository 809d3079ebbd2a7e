"""Parley's entry in a host's list of servers."""

import os
import re
import tomllib
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from parley.adapters.cli_description import read_settings
from parley.adapters.definitions import AgentDefinition
from parley.adapters.environment import user_environment
from parley.adapters.homes import home_of
from parley.adapters.hosts.known_hosts import HOST_VARIABLE, McpHost
from parley.adapters.json_values import object_at
from parley.core import extras
from parley.core.errors import UsageError
from parley.core.paths import data_folder

Entry = Mapping[str, Any]

# The host's own idea of a secret's name, which is wider than Parley's.
_WITHHELD = re.compile("(?i)KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL|HEADERS")
# What decides an agent's login, and where its requests go.
_AGENT_VARIABLES = re.compile(
    "(?i)(PARLEY|ANTHROPIC|CLAUDE|OPENAI|CODEX|GEMINI|GOOGLE|COPILOT|QWEN|KIMI|OPENCODE|AIDER"
    "|GOOSE|KIRO|AGY|XDG|SSL_CERT)_.+|.+_(API_KEY|PROXY|CA_BUNDLE)|NODE_EXTRA_CA_CERTS"
    "|(AWS|AZURE|CLOUD_ML|CLOUDSDK|GCLOUD|VERTEX)_.+"  # the clouds that resell the models
    "|DBUS_SESSION_BUS_ADDRESS"  # leads to the keyring on Linux
)
_HUB_VARIABLES = ("PARLEY_HUB", "PARLEY_HUB_KEY", "PARLEY_HUB_SECRET", "PARLEY_IDENTITY")


def entry_for(
    host: McpHost, argv: Sequence[str], old: Entry, keys: Collection[str] = ()
) -> dict[str, Any]:
    """Build Parley's entry for `host`, keeping what the user has added to the `old` one.

    It never holds a secret's value. `keys` names the variables that hold the keys of the user's own
    APIs.
    """
    env = dict(variables(host, old)) | ({HOST_VARIABLE: host.name} if host.name else {})
    # A host that is started from the desktop would not have these.
    if os.environ.get("PARLEY_HOME"):
        env["PARLEY_HOME"] = str(data_folder())
    if "PARLEY_AGENT_PATH" in os.environ:
        env["PARLEY_AGENT_PATH"] = os.environ["PARLEY_AGENT_PATH"]
    present = user_environment(AgentDefinition())
    own = {*keys, *_codex_keys()}
    needed = sorted(n for n in present.keys() - env if n in own or _AGENT_VARIABLES.fullmatch(n))
    if _has_hub_tools(argv):  # these may be set for one session only
        needed = sorted({*needed, *_HUB_VARIABLES} - env.keys())
    command = (
        {"command": list(argv)} if host.joins_argv else {"command": argv[0], "args": list(argv[1:])}
    )
    entry: dict[str, Any] = {**host.fixed, **old, **command}
    if host.withholds == "secrets":
        env |= {name: f"${{{name}:-}}" for name in filter(_WITHHELD.search, needed)}
    if host.withholds == "all":
        if not isinstance(named := old.get("env_vars", []), list):
            raise UsageError(f"env_vars in {host.file} is not a list.", "Correct or remove it.")
        if missing := [name for name in needed if name not in named]:
            entry["env_vars"] = [*named, *missing]
    return entry | ({host.env_key: env} if env else {})


def _has_hub_tools(argv: Sequence[str]) -> bool:
    words = {part for word in argv for part in re.split("[,=]", word)}
    is_auto = "auto" in words or "--tools" not in words
    return "hub" in words or (is_auto and extras.installed("hub"))


def _codex_keys() -> list[str]:
    """The variables from which the user's own providers for Codex take their keys."""
    providers = object_at(
        read_settings(home_of("codex").settings, tomllib.loads), "model_providers"
    )
    return [str(key) for name in providers if (key := object_at(providers, name).get("env_key"))]


def command_line(host: McpHost, entry: Entry) -> list[str]:
    """Return the command and arguments in an entry."""
    words = entry.get("command")
    if not host.joins_argv:
        args = entry.get("args", [])
        words = [words, *args] if isinstance(args, list) else []
    return list(map(str, words)) if isinstance(words, list) else []


def variables(host: McpHost, entry: Entry) -> Mapping[str, Any]:
    """Return the environment variables in an entry."""
    return object_at(entry, host.env_key)
