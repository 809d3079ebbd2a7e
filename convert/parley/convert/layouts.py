"""Where each agent keeps its configuration, in a project and in a home folder."""

import re
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from parley.adapters.homes import home_of
from parley.convert.tree import Tree
from parley.core.editing import parse_settings
from parley.core.errors import UsageError


@dataclass(frozen=True)
class Layout:
    """Of several places, the agent reads all, and the first is the one to write."""

    name: str
    title: str
    home: str  # its own folder
    instructions: tuple[str, ...] = ()
    skills: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    subagents: tuple[str, ...] = ()
    servers: tuple[str, ...] = ()
    hooks: tuple[str, ...] = ()
    permissions: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()

    @property
    def places(self) -> list[str]:
        groups = (getattr(self, field.name) for field in fields(self))
        return [place for group in groups if isinstance(group, tuple) for place in group]


SOURCES = ("claude", "codex", "gemini", "cursor", "opencode", "qwen")
SHARED_SKILLS = ".agents/skills"
OVERFLOW = ".agents/instructions"  # what an instruction file points to instead of holding it

# Commands that become skills stay out of SHARED_SKILLS, where agents that have real commands
# would find each a second time.
_PROJECT = (
    Layout(
        "claude", "Claude Code", ".claude",
        instructions=("CLAUDE.md", ".claude/CLAUDE.md"),
        rules=(".claude/rules",),
        commands=(".claude/commands",),
        skills=(".claude/skills",),
        subagents=(".claude/agents",),
        servers=(".mcp.json",),
        hooks=(".claude/settings.json",),
        permissions=(".claude/settings.json",),
    ),
    Layout(
        "gemini", "Gemini CLI", ".gemini",
        instructions=("GEMINI.md",),
        commands=(".gemini/commands",),
        skills=(SHARED_SKILLS, ".gemini/skills"),
        subagents=(".gemini/agents",),
        servers=(".gemini/settings.json",),
        hooks=(".gemini/settings.json",),
        permissions=(".gemini/settings.json",),
    ),
    Layout(
        "codex", "Codex", ".codex",
        instructions=("AGENTS.md", "AGENTS.override.md"),
        commands=(".codex/skills", ".codex/prompts"),
        skills=(SHARED_SKILLS, ".codex/skills"),
        subagents=(".codex/agents",),
        servers=(".codex/config.toml",),
        hooks=(".codex/hooks.json",),
        permissions=(".codex/rules",),
    ),
    Layout(
        "antigravity", "Antigravity", ".agents",
        instructions=("AGENTS.md",),
        rules=(".agents/rules",),
        commands=(".agents/plugins/commands/skills",),
        skills=(SHARED_SKILLS, ".agents/plugins/commands/skills"),
        subagents=(".agents/agents",),
        servers=(".agents/mcp_config.json",),
        hooks=(".agents/hooks.json",),
    ),
    Layout(
        "opencode", "opencode", ".opencode",
        instructions=("AGENTS.md", ".opencode/instructions.md"),
        commands=(".opencode/commands", ".opencode/command"),
        skills=(SHARED_SKILLS, ".opencode/skills", ".opencode/skill", ".claude/skills"),
        subagents=(".opencode/agents", ".opencode/agent"),
        servers=("opencode.json",),
        permissions=("opencode.json",),
    ),
    Layout(
        "cursor", "Cursor", ".cursor",
        instructions=("AGENTS.md",),
        rules=(".cursor/rules",),
        commands=(".cursor/skills", ".cursor/commands"),
        skills=(SHARED_SKILLS, ".cursor/skills", ".claude/skills", ".codex/skills"),
        subagents=(".cursor/agents", ".claude/agents"),
        servers=(".cursor/mcp.json",),
        hooks=(".cursor/hooks.json", ".claude/settings.json"),
        permissions=(".cursor/cli.json",),
    ),
    Layout(
        "kimi", "Kimi", ".kimi-code",
        instructions=("AGENTS.md", ".kimi-code/AGENTS.md"),
        commands=(".kimi-code/skills",),
        skills=(SHARED_SKILLS, ".kimi-code/skills"),
        subagents=(".kimi-code/agents",),
        servers=(".kimi-code/mcp.json",),
    ),
    Layout(
        "qwen", "Qwen Code", ".qwen",
        instructions=("AGENTS.md", "QWEN.md"),
        rules=(".qwen/rules",),
        commands=(".qwen/commands",),
        skills=(SHARED_SKILLS, ".qwen/skills"),
        subagents=(".qwen/agents",),
        servers=(".qwen/settings.json",),
        hooks=(".qwen/settings.json",),
        permissions=(".qwen/settings.json",),
    ),
    Layout(
        "copilot", "Copilot", ".github",
        instructions=(".github/copilot-instructions.md", "AGENTS.md", "CLAUDE.md", "GEMINI.md"),
        rules=(".github/instructions", ".claude/rules"),
        commands=(".github/skills", ".claude/commands"),
        skills=(SHARED_SKILLS, ".github/skills", ".claude/skills"),
        subagents=(".github/agents", ".claude/agents"),
        servers=(".github/mcp.json", ".mcp.json"),
        hooks=(".github/hooks/parley.json", ".claude/settings.json"),
    ),
)  # fmt: skip

# What differs from a project, besides what an agent's `Home` says. Places are written as in a
# project, and move with the agent's own folder.
_USER: dict[str, dict[str, Any]] = {
    "codex": {"instructions": (".codex/AGENTS.md", ".codex/AGENTS.override.md")},
    "antigravity": {"rules": (), "skills": (".agents/skills",)},
    "cursor": {"instructions": (), "rules": ()},
    "kimi": {"hooks": (".kimi-code/config.toml",)},
    "copilot": {
        "rules": (".github/instructions",),
        "commands": (".github/skills",),
        "skills": (SHARED_SKILLS, ".github/skills"),
        "subagents": (".github/agents",),
        "hooks": (".github/hooks/parley.json",),
    },
}
_PERMISSIONS_IN_SETTINGS = ("antigravity", "cursor", "kimi", "opencode")


def layouts(root: Path, *, user: bool = False) -> dict[str, Layout]:
    found = {layout.name: _for_user(layout, root) if user else layout for layout in _PROJECT}
    opencode = found["opencode"]
    if not user and (root / (commented := f"{opencode.servers[0]}c")).exists():
        found["opencode"] = replace(opencode, servers=(commented,), permissions=(commented,))
    if not user and (names := _context_files(Tree(root), found["gemini"].servers[0])):
        found["gemini"] = replace(found["gemini"], instructions=names)
    return found


def _context_files(tree: Tree, settings: str) -> tuple[str, ...]:
    """What Gemini CLI is set to read instead of GEMINI.md. The one that others share is first."""
    with suppress(UsageError, LookupError, TypeError):  # whoever needs the file says what is wrong
        given = parse_settings(settings, tree.text(settings))["context"]["fileName"]
        names = filter(
            re.compile(r"[\w-]+\.md").fullmatch, [given] if isinstance(given, str) else given
        )
        return tuple(sorted(names, key=lambda name: name != "AGENTS.md"))
    return ()


def choose(name: str, names: tuple[str, ...], role: str) -> str:
    if name not in names:
        raise UsageError(f"{name!r} is not a {role}.", f"Choose from {', '.join(names)}.")
    return name


def _for_user(layout: Layout, root: Path) -> Layout:
    home, usual = home_of(layout.name), home_of(layout.name, {})

    def named(path: Path) -> str:
        """From `root` if it is inside. Only a folder that a variable names is followed."""
        if home.folder == usual.folder:
            return path.relative_to(Path.home()).as_posix()
        path = path.parent.resolve() / path.name if path != home.folder else path.resolve()
        return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()

    def moved(places: tuple[str, ...]) -> tuple[str, ...]:
        own, folder = f"{layout.home}/", f"{named(home.folder)}/"
        if home.shared_skills != usual.shared_skills:
            places = tuple(place for place in places if place != SHARED_SKILLS)
        return tuple(folder + p.removeprefix(own) if p.startswith(own) else p for p in places)

    given = vars(layout) | _USER.get(layout.name, {})
    changes: dict[str, Any] = {k: moved(v) for k, v in given.items() if isinstance(v, tuple)}
    changes["servers"] = (named(home.servers),)
    if "instructions" not in _USER.get(layout.name, {}):
        changes["instructions"] = (named(home.instructions),)
    if layout.name in _PERMISSIONS_IN_SETTINGS:
        changes["permissions"] = (named(home.settings),)
    return replace(layout, home=named(home.folder), **changes)
