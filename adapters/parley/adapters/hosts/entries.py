"""Parley's entry in a host's list of servers."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from parley.adapters.definitions import AgentDefinition
from parley.adapters.environment import user_environment
from parley.adapters.hosts.table import HOST_VARIABLE, McpHost
from parley.adapters.transports.channel import table
from parley.core.errors import UsageError
from parley.core.paths import data_folder

Entry = Mapping[str, Any]

# The host's own idea of a secret's name, which is wider than Parley's.
_WITHHELD = re.compile("(?i)KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL|HEADERS")
# What decides an agent's login, and where its requests go.
_OF_AGENTS = re.compile(
    "(?i)(PARLEY|ANTHROPIC|CLAUDE|OPENAI|CODEX|GEMINI|GOOGLE|COPILOT|QWEN|KIMI|OPENCODE|AIDER"
    "|GOOSE|KIRO|AGY|XDG|SSL_CERT)_.+|.+_(API_KEY|PROXY|CA_BUNDLE)|NODE_EXTRA_CA_CERTS"
    "|(AWS|AZURE|CLOUD_ML|CLOUDSDK|GCLOUD|VERTEX)_.+"  # the clouds that resell the models
    "|DBUS_SESSION_BUS_ADDRESS"  # leads to the keyring on Linux
)


def entry_for(host: McpHost, argv: Sequence[str], old: Entry) -> dict[str, Any]:
    """What the user has added to the `old` one stays. No secret's value is ever in it."""
    env = dict(variables(host, old)) | ({HOST_VARIABLE: host.name} if host.name else {})
    # A host that is started from the desktop would not have these.
    if os.environ.get("PARLEY_HOME"):
        env["PARLEY_HOME"] = str(data_folder())
    if "PARLEY_AGENT_PATH" in os.environ:
        env["PARLEY_AGENT_PATH"] = os.environ["PARLEY_AGENT_PATH"]
    needed = sorted(filter(_OF_AGENTS.fullmatch, user_environment(AgentDefinition()).keys() - env))
    command = (
        {"command": list(argv)} if host.joins_argv else {"command": argv[0], "args": list(argv[1:])}
    )
    entry: dict[str, Any] = {**host.fixed, **old, **command}
    if host.withholds == "secrets":
        env |= {name: f"${{{name}:-}}" for name in filter(_WITHHELD.search, needed)}
    if host.withholds == "all":
        if not isinstance(named := old.get("env_vars", []), list):
            raise UsageError(f"env_vars in {host.file} is not a list.", "Correct or remove it.")
        if news := [name for name in needed if name not in named]:
            entry["env_vars"] = [*named, *news]
    return entry | ({host.env_key: env} if env else {})


def command_line(host: McpHost, entry: Entry) -> list[str]:
    command, args = entry.get("command"), entry.get("args", [])
    words = command if host.joins_argv else [command, *args] if isinstance(args, list) else []
    return list(map(str, words)) if isinstance(words, list) else []


def variables(host: McpHost, entry: Entry) -> Mapping[str, Any]:
    return table(entry, host.env_key)
