"""The programs that can host Parley's MCP server, and how each one's settings list servers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import platformdirs

from parley.adapters.discovery import find_program
from parley.adapters.homes import home_of
from parley.adapters.registry import BUILT_IN
from parley.core.errors import UsageError

SERVER = "parley"
HOST_VARIABLE = "PARLEY_MCP_HOST"  # tells the server who is calling


@dataclass(frozen=True)
class McpHost:
    """A program that can start MCP servers, and the format of its list of them."""

    name: str
    file: Path
    skills: Path | None = None
    table: str = "mcpServers"
    fixed: Mapping[str, object] = field(default_factory=dict)  # what every entry must have
    joins_argv: bool = False  # `command` is a list, which includes the arguments
    env_key: str = "env"
    # Which variables it keeps from a server unless the entry names them.
    withholds: Literal["all", "secrets"] | None = None
    # Top-level settings that it needs, unless the user has chosen their own.
    defaults: Mapping[str, int] = field(default_factory=dict)
    add: tuple[str, ...] = ()  # its own commands
    remove: tuple[str, ...] = ()
    is_app: bool = False  # it has no program to find, so its folder shows that it is installed
    program_name: str | None = None  # unless it is that of the built-in agent of the same name
    successor: str | None = None  # the host that it has become, which reads another file

    def program(self, folders: Sequence[Path]) -> Path | None:
        name = self.program_name
        if not name and self.name in BUILT_IN:
            name = BUILT_IN[self.name].program
        return find_program(name, folders) if name else None

    def is_installed(self, folders: Sequence[Path]) -> bool:
        return bool(self.program(folders)) or (self.is_app and self.file.parent.is_dir())


ANY_HOST = McpHost("", Path("mcp.json"))  # the shape that most take


def hosts() -> list[McpHost]:
    """Return every host that Parley can register itself with."""
    home = Path.home()
    apps = platformdirs.user_config_path(roaming=True)
    stdio = {"type": "stdio"}
    return [
        McpHost(
            *_name_and_files("claude"), fixed=stdio,
            add=("mcp", "add", "--scope", "user"), remove=("mcp", "remove", "--scope", "user"),
        ),
        McpHost(
            *_name_and_files("codex"), "mcp_servers",
            withholds="all", add=("mcp", "add"), remove=("mcp", "remove"),
            # Its first turn goes without the tools of a server that takes over a second to start.
            defaults={"mcp_optional_startup_grace_ms": 9_500},
        ),
        # `gemini mcp add` and `qwen mcp add` write out the values of other servers' $VARIABLES.
        McpHost(*_name_and_files("gemini"), withholds="secrets"),
        McpHost(*_name_and_files("qwen")),
        # `copilot mcp add` drops comments, and the keys of other servers that it does not know.
        McpHost(*_name_and_files("copilot"), fixed={"type": "local", "tools": ["*"]}),
        McpHost(
            *_name_and_files("opencode"), "mcp",
            fixed={"type": "local"}, joins_argv=True, env_key="environment",
        ),
        McpHost(*_name_and_files("kimi")),
        McpHost("kiro", home_of("amazon-q").servers, program_name="kiro-cli"),
        McpHost("amazon-q", home / ".aws/amazonq/mcp.json", program_name="q", successor="kiro"),
        McpHost(*_name_and_files("antigravity")),
        McpHost(*_name_and_files("cursor"), fixed=stdio, is_app=True),
        McpHost("windsurf", home / ".codeium/windsurf/mcp_config.json", is_app=True),
        McpHost("claude-desktop", apps / "Claude/claude_desktop_config.json", is_app=True),
        McpHost("vscode", apps / "Code/User/mcp.json", table="servers", fixed=stdio, is_app=True),
    ]  # fmt: skip


def find_host(name: str) -> McpHost:
    """Return the host with this name or alias, or raise `UsageError`."""
    for host in (known := hosts()):
        aliases = BUILT_IN[host.name].aliases if host.name in BUILT_IN else ()
        if name.lower() in (host.name, *aliases):
            return host
    raise UsageError(
        f"Parley cannot register itself with {name!r}.",
        f"Choose from {', '.join(host.name for host in known)},"
        " or paste in what `parley mcp connect --print` shows.",
    )


def _name_and_files(agent: str) -> tuple[str, Path, Path]:
    home = home_of(agent)
    return agent, home.servers, home.skills
