"""The description that each module in `targets` gives of its agent. No field has a default."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

# These are only named in the types of a target's functions. They import this module in turn.
if TYPE_CHECKING:
    from parley.adapters.homes import AgentHome
    from parley.convert.pack import Item, Kind, Pack
    from parley.convert.reading.settings import SettingsReader
    from parley.convert.templates import BodyPart, PlainRenderer
    from parley.convert.tree import FileTree
    from parley.convert.vocabulary import ToolNames, ToolRule
    from parley.convert.writing.hooks import TargetHook
    from parley.convert.writing.job import ItemReport
    from parley.convert.writing.permissions import TargetPermission

Fields = dict[str, Any]
Place = TypeVar("Place", str, Path)

SHARED_SKILLS = ".agents/skills"
OVERFLOW_FOLDER = ".agents/instructions"  # for text that an instruction file only points to


@dataclass(frozen=True, kw_only=True)
class Places(Generic[Place]):
    """The files and folders that an agent reads. Of several, Parley writes to the first.

    Commands that become skills stay out of SHARED_SKILLS, where agents that have real commands
    would find each a second time.
    """

    home: Place  # the agent's own folder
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
    limit_spans_folders: bool  # the limit covers all files from the root to a folder
    follows_imports: bool
    misreads_at_signs: bool  # text such as `@types/node` must be marked as code
    reads_all_agents_files: bool  # it reads other agents' files as well as its own
    override: str | None  # a file that it reads instead of the usual one beside it
    fallback: str | None  # another agent's file that it reads if the usual one is absent
    register: Callable[[ItemReport, str], None] | None  # makes it read the file that was written


@dataclass(frozen=True, kw_only=True)
class RuleFormat:
    """How an agent stores rules: instructions that apply to some paths only."""

    suffix: str
    has_description: bool
    limit: int | None  # in bytes
    scope: Callable[[list[str] | None], Fields]  # the front matter for these globs, or for all


@dataclass(frozen=True, kw_only=True)
class SkillFormat:
    """What an agent supports in a skill, beyond what all agents do."""

    supported_fields: tuple[str, ...]  # fields of the front matter
    fills_arguments: bool
    runs_shell: bool
    add_files: Callable[[ItemReport, str, Fields], None] | None  # given the folder and front matter


@dataclass(frozen=True, kw_only=True)
class CommandFormat:
    """How an agent writes a command's placeholders, and how it stores the command."""

    renderer: type[PlainRenderer]
    write: Callable[[ItemReport, Fields, str], None]  # given the front matter and the body


@dataclass(frozen=True, kw_only=True)
class ServerFormat:
    """How an agent lists an MCP server in a settings file."""

    key: str
    invalid_name_characters: str | None  # a pattern for the characters that a name cannot have
    transports: tuple[str, ...]
    disabled_fields: Fields | None  # the fields that switch a server off, if any can
    entry: Callable[[ItemReport, Fields], Fields]
    variable_pattern: str | None  # a pattern for its way to write one, unless that is ${NAME}
    read: Callable[[SettingsReader, str, Fields, Fields], None] | None  # adjusts an entry's fields
    transport_of: Callable[[Fields], object]  # of an entry with a URL. None if it tries each


@dataclass(frozen=True, kw_only=True)
class HookFormat:
    """How an agent lists a hook in a settings file."""

    events: Mapping[str, str]  # the agent's event names, by Claude Code's
    project_folder: str  # how a shell command names the project's folder
    max_seconds: int
    timeout_key: str
    units_per_second: int
    write: Callable[[ItemReport, TargetHook], None]


@dataclass(frozen=True, kw_only=True)
class PermissionFormat:
    """How an agent is told what it may do."""

    translate: Callable[[str, ToolRule], object]  # takes the decision. None if it cannot
    matches_by_prefix: bool  # a rule for a command covers every longer one
    write: Callable[[list[TargetPermission]], None]  # takes them all, strictest first


@dataclass(frozen=True, kw_only=True)
class SourceFormat:
    """How to read an agent's own files as a pack."""

    extensions: Mapping[Kind, tuple[str, ...]]  # of its rules, commands and subagents
    legacy_instructions: tuple[str, ...]
    misplaced_settings: tuple[str, ...]  # files in its folder where servers are put by mistake
    settings_beside_home: tuple[str, ...]  # files that are next to its folder, not in it
    has_plugins: bool
    unsupported_manifests: tuple[str, ...]  # of plugins that are only named as left out
    model_starts_commands: bool
    subagents_need_names: bool
    unscoped_rules_on_request: bool  # a rule with no paths is read only on request
    server_keys: tuple[str, ...]
    permission_keys: tuple[str, ...]
    read_command: Callable[[Pack, Item], list[BodyPart]]
    read_subagent: Callable[[Fields, ToolNames], None] | None  # translates its lists of tools
    read_permissions: Callable[[SettingsReader, str, object], Iterable[Item]]
    after_reading: Callable[[Pack], None] | None  # runs once the settings are read


@dataclass(frozen=True, kw_only=True)
class ConfigSpec:
    """One agent's configuration format. A field that is None is a feature that it lacks."""

    name: str
    title: str
    in_project: Callable[[FileTree], Places[str]]
    in_home: Callable[[AgentHome], Places[Path]]
    tools: ToolNames
    instructions: InstructionFormat
    rules: RuleFormat | None
    skills: SkillFormat
    commands: CommandFormat
    write_subagent: Callable[[ItemReport], None]
    servers: ServerFormat
    hooks: HookFormat | None
    permissions: PermissionFormat | None
    source: SourceFormat | None  # None if its files cannot be the pack
