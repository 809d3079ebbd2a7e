"""The variables that an agent is started with."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from parley.adapters.base import AgentError, ToolServer
from parley.adapters.definitions import AgentDefinition
from parley.adapters.discovery import path_folders
from parley.core import nesting

Env = Mapping[str, str]

MAX_DEPTH = 3

# Agents set these for the programs they run, and behave differently when they find them.
_INSIDE_AN_AGENT = (
    "AI_AGENT",
    "CLAUDECODE",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_PROJECT_DIR",
    "CODEX_CI",
    "CODEX_SANDBOX",
    "CODEX_SANDBOX_NETWORK_DISABLED",
    "CODEX_THREAD_ID",
    "GEMINI_CLI",
    "GEMINI_CLI_IDE_SERVER_PORT",
    "GEMINI_CLI_IDE_WORKSPACE_PATH",
    "GEMINI_RESTRICTED_MODE",
    "KIMI_CODE_SESSION_ID",
    "OPENCODE",
    "QWEN_CODE",
    "PARLEY_TARGET_EFFORT",
    "PARLEY_TARGET_MODEL",
)
# Parley's own secrets, and the addresses that may hold a password.
_OWN_SECRETS = (
    "PARLEY_CREW_DATABASE",
    "PARLEY_HUB_DATABASE",
    "PARLEY_HUB_KEY",
    "PARLEY_HUB_SECRET",
    "PARLEY_TOOLS_TOKEN",
)
# The tokens of GitHub and GitLab, for a user or for a CI job.
FORGE_TOKENS = (
    *("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"),
    *("ACTIONS_RUNTIME_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN"),
    *("GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "CI_JOB_TOKEN", "CI_REPOSITORY_URL"),
    *("CI_REGISTRY_PASSWORD", "CI_DEPENDENCY_PROXY_PASSWORD"),
)


def without_own_secrets(env: Env, others: Sequence[str] = ()) -> dict[str, str]:
    """Return `env` without Parley's own secrets and the variables named in `others`."""
    return {name: value for name, value in env.items() if name not in (*_OWN_SECRETS, *others)}


def user_environment(definition: AgentDefinition) -> dict[str, str]:
    """Return this process's variables, changed as the user's definition of an agent says."""
    dropped = {*_INSIDE_AN_AGENT, *definition.withhold_env}
    if os.name == "nt":  # case does not count there, and Python gives every name in capitals
        dropped = {name.upper() for name in dropped}
    kept = {name: value for name, value in os.environ.items() if name not in dropped}
    return kept | {name: os.path.expanduser(value) for name, value in definition.env.items()}  # noqa: PTH111


def server_variables(server: ToolServer, env: Env) -> dict[str, str]:
    """Return the variables that give an agent the tool server's address and bypass any proxy."""
    listed = [env.get("no_proxy"), env.get("NO_PROXY"), urlsplit(server.url).hostname]
    direct = "*" if "*" in listed else ",".join(dict.fromkeys(filter(None, listed)))
    address = {"PARLEY_TOOLS_URL": server.url, "PARLEY_TOOLS_TOKEN": server.token}
    return address | {"NO_PROXY": direct, "no_proxy": direct}


def child_environment(
    env: Env, program: Path, folders: Sequence[Path], cwd: Path
) -> dict[str, str]:
    """Return `env` with the PATH and nesting depth for starting `program`.

    It raises if agents are nested too deep.
    """
    depth = os.environ.get(nesting.VARIABLE, "")
    level = int(depth) if depth.isdecimal() else 0
    if level >= MAX_DEPTH:
        raise AgentError(
            "refused",
            f"Agents have called Parley {level} levels deep.",
            "Answer without asking another agent.",
        )
    # A Node launcher needs its node, which is beside it or in another install folder.
    beside = [program.parent] if program.is_absolute() else []
    path = dict.fromkeys([*path_folders(env), *beside, *folders])
    return {
        **env,
        "PATH": os.pathsep.join(map(str, path)),
        "PWD": str(cwd),
        nesting.VARIABLE: str(level + 1),
        "NoDefaultCurrentDirectoryInExePath": "1",  # or a Windows shim runs a repository's node
    }
