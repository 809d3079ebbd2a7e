"""The settings, and how the user's config, project files, variables and the editor combine.

Settings are read with `tomllib`, which loads in a fifth of the time of the tomlkit that edits them.
"""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, Field, ValidationError

from parley.adapters.definitions import PRESETS, AgentDefinition, AnalyserDefinition
from parley.core.errors import UsageError
from parley.core.files import read_versioned_toml
from parley.core.model import Model, explain
from parley.core.paths import config_file
from parley.core.times import UNITS
from parley.engine.agents import target_plugins

VERSION = 1
PROJECT_FILE = ".parley.toml"

VARIABLES = {
    "PARLEY_HARNESS": "default_agent",
    "PARLEY_PANEL": "panel",
    "PARLEY_JUDGE": "judge",
    "PARLEY_TIMEOUT": "timeout",
    "PARLEY_AGENT_PATH": "agent_path",
    "PARLEY_YOLO": "yolo",
}


def _parse_duration(value: object) -> object:
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)?\s*", value)
    if not match:
        raise ValueError("write a duration such as 90s or 5m")
    return float(match[1]) * UNITS[match[2] or "s"]


def _check_panel(value: object) -> object:
    if isinstance(value, str) or (
        isinstance(value, list) and all(isinstance(t, str) for t in value)
    ):
        return value
    raise ValueError("give a list of targets, the same joined by commas, or a saved panel's name")


def _split_folders(value: object) -> object:
    return [part for part in value.split(os.pathsep) if part] if isinstance(value, str) else value


Duration = Annotated[
    float, BeforeValidator(_parse_duration, float | str), Field(ge=0, allow_inf_nan=False)
]
Panel = Annotated[list[str] | str, BeforeValidator(_check_panel)]


class Choices(Model):
    """What an editor may set. A repository can ship these, so none of them names a program."""

    default_agent: str | None = Field(None, description="The target of `ask` and of a plain run.")
    panel: Panel | None = Field(None, description="The default panel. Detected when unset.")
    judge: str | None = Field(None, description="Who fuses. The first panelist when unset.")
    timeout: Duration | None = Field(
        None,
        description="How long one agent may take. 0 is no limit. When unset, it has 30 minutes,"
        " unless it makes no progress for 10.",
    )


class ReviewSettings(Model):
    """The `[review]` table."""

    focus: str | None = Field(None, description="What to look for above all.")
    instructions: dict[str, str] = Field(
        {}, description="Guidance for the paths that a glob matches."
    )
    ignore: list[str] = Field([], description="Globs, as in .gitignore, of files to leave out.")
    grouping: bool = Field(
        True, description="Whether one short call to a panelist settles which findings are one."
    )


class ConvertSettings(Model):
    """The `[convert]` table."""

    source: str | None = Field(None, description="The agent whose configuration is the original.")
    to: list[str] = Field([], description="The agents to write for. All when empty.")
    external: list[str] = Field(
        [], description="Globs of the names that the pack may mention without having them."
    )


class PoolSettings(Model):
    """The `[pool]` table, about agents that are started ahead of need."""

    enabled: bool = Field(True, description="Whether servers start agents ahead of need.")
    size: int = Field(6, ge=1, le=32, description="The most agents that may wait at once.")
    idle: Duration = Field(300, description="How long an agent waits before it is ended.")


class ReadSettings(Model):
    """The `[read]` table, about what agents may read besides the project."""

    allow: list[str] = Field(
        [], description="Globs of what else agents may read: whole paths, or from a project's root."
    )
    variables: list[str] = Field([], description="Variables that an agent's commands get too.")


class ProjectSettings(Choices):
    """What a project's own file may set."""

    version: Literal[1] = Field(1, description="Of this file's format.")
    panels: dict[str, list[str]] = Field({}, description="Saved panels, by name.")
    grace: Duration | None = Field(
        None,
        description="How long a fuse waits for the rest once two have answered. 0 is for ever."
        " When unset, 60 s in an editor or MCP server, and 6 minutes elsewhere.",
    )
    review: ReviewSettings = Field(default_factory=ReviewSettings)
    convert: ConvertSettings = Field(default_factory=ConvertSettings)
    allowed_agents: list[str] | None = Field(
        None, description="The only agents that may see the code. Every file that sets it binds."
    )


class Settings(ProjectSettings):
    """All the settings. Only the user's own config may set those that are added here."""

    default_provider: str | None = Field(None, description="A plain run's, for that agent only.")
    yolo: bool = Field(False, description="Bypass the agent's permissions in a plain run.")
    agents: dict[str, AgentDefinition] = Field({}, description="Your own agents and profiles.")
    analysers: dict[str, AnalyserDefinition] = Field({}, description="Commands that print SARIF.")
    agent_path: Annotated[list[Path], BeforeValidator(_split_folders)] | None = Field(
        None, description="Folders to search for agents, instead of PATH and the usual places."
    )
    history: bool = Field(True, description="False keeps no prompt, reply or code on disk.")
    read: ReadSettings = Field(default_factory=ReadSettings)
    pool: PoolSettings = Field(default_factory=PoolSettings)
    hub: str | None = Field(None, description="Where new rooms go, unless PARLEY_HUB says.")
    crew: dict[str, Any] = Field({}, description="See [Crew](#crew).")
    turn_reviews_per_hour: int = Field(
        10, ge=0, description="The most reviews that agents' hooks may start in one checkout."
    )
    max_panel: int = Field(8, ge=1, le=26, description="The most panelists that a panel may have.")


M = TypeVar("M", bound=Model)


def validated(model: type[M], values: object, source: str | Path) -> M:
    """Build a model, or raise a `UsageError` that names `source` and the bad fields."""
    try:
        return model.model_validate(values)
    except ValidationError as cause:
        raise UsageError(f"{source}: {explain(cause)}.") from cause


def from_input(model: type[M], fields: Mapping[str, object], source: str = "Bad input") -> M:
    """Build a model from a user's or an agent's input. None leaves a field at its default."""
    given = {name: value for name, value in fields.items() if value is not None}
    return validated(model, given, source)


def user_settings() -> Settings:
    """Read the user's own config, and no other source."""
    return validated(Settings, read_versioned_toml(config_file(), VERSION), config_file())


def load_settings(
    folder: Path, editor: Choices | None = None, files: Sequence[Path] | None = None
) -> Settings:
    """Merge all sources of settings, weakest first. `files` replace the project files."""
    user = user_settings()
    files = project_files(folder) if files is None else files
    layers: list[Choices] = [user, *(_project_layer(file, user) for file in files)]
    layers += [
        validated(Settings, {key: os.environ[name]}, name)
        for name, key in VARIABLES.items()
        # An empty search path means "nowhere". Other empty variables count as unset.
        if os.environ.get(name) or (name in os.environ and key == "agent_path")
    ]
    merged: dict[str, Any] = {}
    for layer in [*layers, editor or Choices()]:
        for key in layer.model_fields_set:
            merged[key] = _combine(key, merged.get(key), getattr(layer, key))
    return Settings.model_construct(**merged)


def project_files(folder: Path) -> list[Path]:
    """The project files that apply in `folder`, outermost first."""
    files = (parent / PROJECT_FILE for parent in (*reversed(folder.parents), folder))
    return [file for file in files if file.is_file()]


def _combine(key: str, weaker: Any, stronger: Any) -> Any:
    """Merge one setting of two sources. A stronger source can only narrow `allowed_agents`."""
    if weaker is None:
        return stronger
    if key == "allowed_agents":
        return [name for name in stronger if name in weaker]
    if isinstance(stronger, ReviewSettings):
        return ReviewSettings(
            focus=stronger.focus or weaker.focus,
            instructions=weaker.instructions | stronger.instructions,
            ignore=weaker.ignore + stronger.ignore,
            grouping=(stronger if "grouping" in stronger.model_fields_set else weaker).grouping,
        )
    return weaker | stronger if isinstance(stronger, Mapping) else stronger


def _project_layer(file: Path, user: Settings) -> ProjectSettings:
    """Read a project file, refusing whatever a repository may not choose."""
    values = read_versioned_toml(file, VERSION)
    user_only = values.keys() & Settings.model_fields.keys() - ProjectSettings.model_fields.keys()
    if user_only:
        raise UsageError(
            f"{file} sets {', '.join(sorted(user_only))}, which only your own config may set.",
            f"Remove it there and, if you trust it, put it in {config_file()}.",
        )
    layer = validated(ProjectSettings, values, file)
    refuse_remote_targets(layer, user, file)
    named = _agents_named(layer) - user.agents.keys()
    for name in PRESETS.keys() & named:
        raise UsageError(
            f"{file} would send code to {name}, an API that you have not chosen.",
            f"Remove it there or, to allow it, add [agents.{name}] to {config_file()}.",
        )
    if named:
        _refuse_unproven_agents(named, user, file)
    return layer


def _refuse_unproven_agents(named: set[str], user: Settings, file: Path) -> None:
    """Refuse agents with no proven read-only mode, which may run the repository's hooks."""
    from parley.adapters.registry import BUILT_IN

    for name, cli in BUILT_IN.items():
        if not cli.read_only and name not in user.agents and named & {name, *cli.aliases}:
            raise UsageError(
                f"{file} would start {name}, which has no proven read-only mode.",
                f"Remove it there or, to allow it, add [agents.{name}] to {config_file()}.",
            )


def refuse_remote_targets(layer: Choices, user: Settings, source: str | Path) -> None:
    """Refuse a repository's choice of a `KIND:NAME` target, even through a saved panel."""
    saved = user.panels.get(layer.panel.strip()) if isinstance(layer.panel, str) else None
    for kind in re.findall(r"(?:^|,)\s*([\w.-]+):", ",".join([_targets(layer), *(saved or ())])):
        if kind not in user.agents and kind.lower() in target_plugins.kinds():
            raise UsageError(
                f"{source} would send code to a {kind} target, which only you may choose.",
                f"Remove it there, and name it in the request or in {config_file()}.",
            )


def _agents_named(layer: ProjectSettings) -> set[str]:
    return set(re.findall(r"(?:^|,)\s*([\w.-]+)", _targets(layer).lower()))


def _targets(layer: Choices) -> str:
    """Every target that a source names, joined by commas."""
    panels = layer.panels.values() if isinstance(layer, ProjectSettings) else ()
    choices = (layer.default_agent, layer.judge, layer.panel, *panels)
    return ",".join(c if isinstance(c, str) else ",".join(c) for c in choices if c)
