"""What a module in `targets` must say about its agent. Nothing here has a default."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

if TYPE_CHECKING:
    from parley.adapters.homes import Home
    from parley.convert.pack import Item, Kind, Pack
    from parley.convert.reading.settings import SettingsReader
    from parley.convert.templates import Part, Rendering
    from parley.convert.tree import Tree
    from parley.convert.vocabulary import Rule, Tools
    from parley.convert.writing.hooks import Hook
    from parley.convert.writing.job import Account
    from parley.convert.writing.permissions import Permission

Fields = dict[str, Any]
Place = TypeVar("Place", str, Path)

SHARED_SKILLS = ".agents/skills"
OVERFLOW = ".agents/instructions"  # what an instruction file points to instead of holding it


@dataclass(frozen=True, kw_only=True)
class Places(Generic[Place]):
    """Where an agent looks. Of several places it reads all, and the first is the one to write.

    Commands that become skills stay out of SHARED_SKILLS, where agents that have real commands
    would find each a second time.
    """

    home: Place  # its own folder
    instructions: tuple[Place, ...]
    rules: tuple[Place, ...]
    commands: tuple[Place, ...]
    skills: tuple[Place, ...]
    subagents: tuple[Place, ...]
    servers: tuple[Place, ...]
    hooks: tuple[Place, ...]
    permissions: tuple[Place, ...]


@dataclass(frozen=True, kw_only=True)
class InstructionFormat:
    """How an agent reads its instruction files."""

    limit: int | None  # in bytes
    limit_spans_folders: bool  # it is for all the files on the way to a folder
    follows_imports: bool
    trips_on_at_signs: bool  # text such as `@types/node` must be marked as code
    reads_others_files: bool  # all at once, passing over only one that is the same as another
    override: str | None  # a file that it reads instead of the usual one beside it
    fallback: str | None  # another agent's file that it reads if the usual one is absent
    register: Callable[[Account, str], None] | None  # makes it read the file that was written


@dataclass(frozen=True, kw_only=True)
class RuleFormat:
    """The files of instructions that apply to some paths only."""

    suffix: str
    has_description: bool
    limit: int | None  # in bytes
    scope: Callable[[list[str] | None], Fields]  # the front matter for these globs, or for all


@dataclass(frozen=True, kw_only=True)
class SkillFormat:
    """What an agent makes of a skill, beyond what all agents do."""

    heeded: tuple[str, ...]  # fields of the front matter
    fills_arguments: bool
    runs_shell: bool
    add_files: Callable[[Account, str, Fields], None] | None  # given the folder and front matter


@dataclass(frozen=True, kw_only=True)
class CommandFormat:
    """How a command's body is spelled, and how it is stored."""

    rendering: type[Rendering]
    write: Callable[[Account, Fields, str], None]  # given the front matter and the body


@dataclass(frozen=True, kw_only=True)
class ServerFormat:
    """An MCP server's entry in a settings file."""

    key: str
    not_in_names: str | None  # a pattern for the characters that a name cannot have
    transports: tuple[str, ...]
    switched_off: Fields | None  # what says so, if anything can
    entry: Callable[[Account, Fields], Fields]


@dataclass(frozen=True, kw_only=True)
class HookFormat:
    """A hook's entry in a settings file."""

    events: Mapping[str, str]  # its names, by Claude Code's
    project_folder: str  # as a shell command says it
    longest_seconds: int
    timeout_key: str
    units_per_second: int
    write: Callable[[Account, Hook], None]


@dataclass(frozen=True, kw_only=True)
class PermissionFormat:
    """How an agent is told what it may do."""

    spell: Callable[[str, Rule], object]  # given the decision. None if it cannot be said
    matches_by_prefix: bool  # a rule for a command covers every longer one
    write: Callable[[list[Permission]], None]  # given them all, the strictest first


@dataclass(frozen=True, kw_only=True)
class SourceFormat:
    """What it takes to read an agent's own files as a pack."""

    extensions: Mapping[Kind, tuple[str, ...]]  # of its rules, commands and subagents
    older_instructions: tuple[str, ...]
    stray_settings: tuple[str, ...]  # files in its folder where servers are put by mistake
    settings_beside_home: tuple[str, ...]  # files that are next to its folder, not in it
    has_plugins: bool
    unread_manifests: tuple[str, ...]  # of plugins that are only named as left out
    model_starts_commands: bool
    subagents_need_names: bool
    unscoped_rules_wait: bool  # a rule with no paths is read only on request
    variable: str | None  # a pattern for its way to write one, unless that is ${NAME}
    server_keys: tuple[str, ...]
    permission_keys: tuple[str, ...]
    read_command: Callable[[Pack, Item], list[Part]]
    read_subagent: Callable[[Fields, Tools], None] | None  # puts its tools in Claude Code's terms
    read_server: Callable[[SettingsReader, str, Fields, Fields], None] | None  # as given, as read
    read_permissions: Callable[[SettingsReader, str, object], Iterable[Item]]
    finish: Callable[[Pack], None] | None  # once all is read


@dataclass(frozen=True, kw_only=True)
class Spec:
    """All that convert knows of one agent. None says that the agent has no such thing."""

    name: str
    title: str
    in_project: Callable[[Tree], Places[str]]
    in_home: Callable[[Home], Places[Path]]
    tools: Tools
    instructions: InstructionFormat
    rules: RuleFormat | None
    skills: SkillFormat
    commands: CommandFormat
    write_subagent: Callable[[Account], None]
    servers: ServerFormat
    hooks: HookFormat | None
    permissions: PermissionFormat | None
    source: SourceFormat | None  # None if its files cannot be the pack
