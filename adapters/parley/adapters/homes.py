"""Where each agent keeps its user's settings, login and sessions."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

ABSENT = Path(os.devnull)  # stands for a file that an agent does not have, and reads as empty


class AgentHome(NamedTuple):
    """The paths of one agent's user folder and of the files in it."""

    folder: Path
    settings: Path = ABSENT
    servers: Path = ABSENT  # the file that lists the user's MCP servers
    hooks: Path = ABSENT
    instructions: Path = ABSENT
    login: Path = ABSENT
    sessions: Path = ABSENT
    shared_skills: Path = ABSENT  # where it looks for the skills that agents have in common

    @property
    def skills(self) -> Path:
        return self.folder / "skills"

    @property
    def env_files(self) -> tuple[Path, Path]:
        """The user's `.env` files, for an agent that reads them."""
        return self.folder / ".env", self.folder.parent / ".env"


def home_of(agent: str, env: Mapping[str, str] = os.environ) -> AgentHome:
    """Return the paths of a built-in agent that is started with the variables `env`."""
    return _HOMES[agent](env)


def _folder_from(env: Mapping[str, str], variable: str = "", default: str = "") -> Path:
    """The folder that `variable` names, or else `default` in the user's home."""
    home = env.get("USERPROFILE" if os.name == "nt" else "HOME") or "~"
    folder = env.get(variable) or os.path.join(home, default)  # noqa: PTH118
    return Path(os.path.abspath(os.path.expanduser(folder)))  # noqa: PTH100, PTH111


def _shared_skills(env: Mapping[str, str], variable: str = "") -> Path:
    return _folder_from(env, variable) / ".agents/skills"


def _claude_home(env: Mapping[str, str]) -> AgentHome:
    folder = _folder_from(env, "CLAUDE_CONFIG_DIR", ".claude")
    return AgentHome(
        folder,
        settings=folder / "settings.json",
        servers=_folder_from(env, "CLAUDE_CONFIG_DIR") / ".claude.json",
        hooks=folder / "settings.json",
        instructions=folder / "CLAUDE.md",
        login=folder / ".credentials.json",
        sessions=folder / "projects",
    )


def _codex_home(env: Mapping[str, str]) -> AgentHome:
    folder = _folder_from(env, "CODEX_HOME", ".codex")
    return AgentHome(
        folder,
        settings=folder / "config.toml",
        servers=folder / "config.toml",
        hooks=folder / "hooks.json",
        instructions=folder / "AGENTS.md",
        login=folder / "auth.json",
        sessions=folder / "sessions",
        shared_skills=_shared_skills(env),
    )


def _gemini_home(env: Mapping[str, str]) -> AgentHome:
    # The variable replaces the whole home folder.
    folder = _folder_from(env, "GEMINI_CLI_HOME") / ".gemini"
    return AgentHome(
        folder,
        settings=folder / "settings.json",
        servers=folder / "settings.json",
        hooks=folder / "settings.json",
        instructions=folder / "GEMINI.md",
        login=folder / "oauth_creds.json",
        sessions=folder / "tmp",
        shared_skills=_shared_skills(env, "GEMINI_CLI_HOME"),
    )


def _copilot_home(env: Mapping[str, str]) -> AgentHome:
    folder = _folder_from(env, "COPILOT_HOME", ".copilot")
    return AgentHome(
        folder,
        settings=folder / "config.json",
        servers=folder / "mcp-config.json",
        instructions=folder / "copilot-instructions.md",
        sessions=folder / "session-state",
        shared_skills=_shared_skills(env),
    )


def _opencode_home(env: Mapping[str, str]) -> AgentHome:
    folder = _folder_from(env, "XDG_CONFIG_HOME", ".config") / "opencode"
    data = _folder_from(env, "XDG_DATA_HOME", ".local/share") / "opencode"
    commented = folder / "opencode.jsonc"
    settings = commented if commented.exists() else folder / "opencode.json"
    return AgentHome(
        folder,
        settings=settings,
        servers=settings,
        instructions=folder / "AGENTS.md",
        login=data / "auth.json",
        sessions=data / (env.get("OPENCODE_DB") or "opencode.db"),
        shared_skills=_shared_skills(env),
    )


def _qwen_home(env: Mapping[str, str]) -> AgentHome:
    folder = _folder_from(env, "QWEN_HOME", ".qwen")
    runtime = _folder_from(env, "QWEN_RUNTIME_DIR") if env.get("QWEN_RUNTIME_DIR") else folder
    return AgentHome(
        folder,
        settings=folder / "settings.json",
        servers=folder / "settings.json",
        instructions=folder / "QWEN.md",
        login=folder / "oauth_creds.json",
        sessions=runtime / "projects",
        shared_skills=_shared_skills(env),
    )


def _kimi_home(env: Mapping[str, str]) -> AgentHome:
    folder = _folder_from(env, "KIMI_CODE_HOME", ".kimi-code")
    return AgentHome(
        folder,
        settings=folder / "config.toml",
        servers=folder / "mcp.json",
        instructions=folder / "AGENTS.md",
        shared_skills=_shared_skills(env),
    )


def _aider_home(env: Mapping[str, str]) -> AgentHome:
    home = _folder_from(env)
    folder = home / ".aider"
    return AgentHome(folder, settings=home / ".aider.conf.yml", login=folder / "oauth-keys.env")


def _cursor_home(env: Mapping[str, str]) -> AgentHome:
    folder = _folder_from(env, default=".cursor")
    return AgentHome(
        folder,
        settings=folder / "cli-config.json",
        servers=folder / "mcp.json",
        shared_skills=_shared_skills(env),
    )


def _amazon_q(env: Mapping[str, str]) -> AgentHome:
    folder = _folder_from(env, "KIRO_HOME", ".kiro")
    return AgentHome(folder, servers=folder / "settings/mcp.json")


def _antigravity_home(env: Mapping[str, str]) -> AgentHome:
    google = _folder_from(env, default=".gemini")
    folder = google / "config"
    return AgentHome(
        folder,
        settings=google / "antigravity-cli/settings.json",
        servers=folder / "mcp_config.json",
        instructions=google / "GEMINI.md",
    )


_HOMES: dict[str, Callable[[Mapping[str, str]], AgentHome]] = {
    "claude": _claude_home,
    "codex": _codex_home,
    "gemini": _gemini_home,
    "copilot": _copilot_home,
    "opencode": _opencode_home,
    "qwen": _qwen_home,
    "kimi": _kimi_home,
    "aider": _aider_home,
    "cursor": _cursor_home,
    "amazon-q": _amazon_q,
    "antigravity": _antigravity_home,
}
