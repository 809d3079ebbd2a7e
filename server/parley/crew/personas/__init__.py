"""Personas: who an agent is, how it works and what it may use, as a folder of plain files."""

import re
import tempfile
import time
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from pydantic import Field

from parley.adapters.base import Access
from parley.core.editing import TextFile
from parley.core.errors import ParleyError, UsageError
from parley.core.files import private_folder, read_text, read_versioned_toml, rewrite
from parley.core.model import Model
from parley.core.paths import config_file
from parley.core.text import well_formed, with_lf
from parley.crew.errors import ConflictError, changed_fields
from parley.crew.filenames import find_child, is_portable
from parley.engine.agents import target_plugins
from parley.engine.agents.targets import Target
from parley.engine.settings.config import user_settings, validated

VERSION = 1
MAX_FILE_BYTES = 100_000
SETTINGS = "persona.toml"
SOUL = "SOUL.md"
INSTRUCTIONS = "INSTRUCTIONS.md"
BUILT_IN = Path(__file__).with_name("built_in")

Origin = Literal["built in", "built in, changed", "yours"]


class Persona(Model):
    """A named agent: its character, its instructions, and what it may use."""

    name: str
    description: str = Field("", description="What it is good for, on one line.")
    soul: str = Field("", description="Who it is.")
    instructions: str = Field("", description="How it works.")
    target: str | None = Field(None, description="Your default agent when unset.")
    access: Access = "read"
    allow: list[str] = Field(["*"], description="Globs of the skills that it may use.")
    deny: list[str] = Field([], description="Globs of those that it may not. These win.")

    def may(self, skill: str) -> bool:
        """Whether the persona may use this skill."""

        def is_among(globs: list[str]) -> bool:
            return any(fnmatchcase(skill.lower(), glob.lower()) for glob in globs)

        return is_among(self.allow) and not is_among(self.deny)


class _Skills(Model):
    allow: list[str] = ["*"]
    deny: list[str] = []


class _Settings(Model):
    """The content of persona.toml."""

    version: int = VERSION
    description: str = ""
    target: str | None = None
    access: Access = "read"
    skills: _Skills = Field(default_factory=_Skills)


def user_folder() -> Path:
    return config_file().parent / "personas"


def load(name: str) -> Persona:
    """Load a persona. The user's files override those of the built-in one of that name."""
    if name not in (known := _persona_names()):
        raise UsageError(
            f"There is no persona called {name!r}.", f"Choose from {', '.join(known)}."
        )
    check_name(name)
    try:
        return _validate(
            {"name": name} | _read_folder(BUILT_IN / name) | _read_folder(user_folder() / name)
        )
    except OSError as cause:
        raise UsageError(f"Cannot read {cause.filename}: {cause.strerror}.") from cause


def load_all() -> tuple[list[Persona], list[str]]:
    """Return the personas that load, and the errors of those that do not."""
    personas = []
    problems = []
    for name in _persona_names():
        try:
            personas.append(load(name))
        except ParleyError as error:
            problems.append(str(error))
    return personas, problems


def origin(name: str) -> Origin | None:
    """Say whether a persona is built in or the user's own. None if there is no such persona."""
    if name not in _folder_names(BUILT_IN):
        return "yours" if name in _folder_names(user_folder()) else None
    return "built in, changed" if name in _folder_names(user_folder()) else "built in"


def check_new(name: str) -> None:
    """Refuse a name that is invalid or already in use."""
    check_name(name)
    if origin(name):
        raise ConflictError(
            f"There is already a persona called {name}.", "Choose another name, or edit that one."
        )


def merge_changes(persona: Persona, base: Persona | None) -> Persona:
    """Return the stored persona with the changes from `base` to `persona` applied."""
    if base is None:
        check_new(persona.name)
        return persona
    if not origin(persona.name):
        raise ConflictError(f"The persona {persona.name} has been removed, so nothing was saved.")
    stored = load(persona.name)
    changes = changed_fields(persona.name, base=dict(base), mine=dict(persona), now=dict(stored))
    return stored.model_copy(update=changes)


def save(persona: Persona) -> None:
    check_name(persona.name)
    persona = _validate(persona.model_dump())
    folder = user_folder() / persona.name
    # The settings go first: a half-saved persona must not have too much access.
    contents = {SETTINGS: _with_settings(find_child(folder, SETTINGS), persona)}
    for name, text in ((SOUL, persona.soul), (INSTRUCTIONS, persona.instructions)):
        existing = find_child(folder, name)
        if not (existing.exists() and read_prompt_file(existing) == text.strip()):
            contents[name] = well_formed(f"{text.strip()}\n").encode()
    for file, content in contents.items():
        _check_size(len(content), folder / file)
    for file, content in contents.items():
        rewrite(find_child(folder, file), content)


def remove(name: str) -> Path:
    """Move the user's folder into .removed, and return its new path."""
    if name not in _folder_names(user_folder()):
        load(name)
        raise UsageError(f"{name} is built in, so it cannot be removed.")
    try:
        removed = private_folder(user_folder() / ".removed")
        place = Path(tempfile.mkdtemp(prefix=time.strftime("%Y-%m-%d-"), dir=removed))
        return (user_folder() / name).rename(place / name)
    except OSError as cause:
        raise ParleyError(f"Cannot remove {user_folder() / name}: {cause.strerror}.") from cause


def prompt_section(persona: Persona) -> str:
    """Return the section of a prompt that says who the agent is."""
    sections = [
        f"# Who you are\n\nYou are {persona.name}. {persona.description}",
        persona.soul,
        f"# How you work\n\n{persona.instructions}" if persona.instructions else "",
    ]
    return "\n\n".join(section.strip() for section in sections if section)


def check_name(name: str) -> None:
    if not (re.fullmatch("[a-z0-9][a-z0-9_-]{0,39}", name) and is_portable(name)):
        raise UsageError(
            f"{name!r} cannot be the name of a persona.",
            "Use up to 40 of a-z, 0-9, - and _, and no device name such as con or nul.",
        )


def check_agent(target: str | None) -> None:
    """Refuse a target whose agent is unknown.

    Loading does not check this, because a persona's files may come from a machine with other
    agents.
    """
    from parley.engine.agents.roster import Roster
    from parley.engine.storage.database import Database

    agent = Target.parse(target).agent if target and target.strip() else None
    if agent and agent.lower() not in target_plugins.kinds():
        Roster(user_settings(), Database()).find(agent)


def read_prompt_file(file: Path) -> str:
    """Read a text file that goes into prompts, and refuse one that is too large."""
    if file.is_file():
        _check_size(file.stat().st_size, file)
    return with_lf(read_text(file)).strip()


def _check_size(size: int, file: Path) -> None:
    if size > MAX_FILE_BYTES:
        raise UsageError(f"{file} is over the limit of {MAX_FILE_BYTES // 1000} kB.", "Shorten it.")


def _persona_names() -> list[str]:
    return sorted(_folder_names(BUILT_IN) | _folder_names(user_folder()))


def _folder_names(parent: Path) -> set[str]:
    return {path.name for path in parent.glob("[!.]*") if path.is_dir()}


def _read_folder(folder: Path) -> dict[str, object]:
    """Return the fields that a persona's folder sets, without defaults."""
    values = _read_settings(find_child(folder, SETTINGS)).model_dump(
        exclude_unset=True, exclude={"version"}
    )
    values |= values.pop("skills", {})
    for field, name in (("soul", SOUL), ("instructions", INSTRUCTIONS)):
        if (file := find_child(folder, name)).exists():
            values[field] = read_prompt_file(file)
    return values


def _read_settings(file: Path) -> _Settings:
    return validated(_Settings, read_versioned_toml(file, VERSION), file)


def _validate(values: dict[str, object]) -> Persona:
    source = f"The persona {values['name']}"
    persona = validated(Persona, values, source)
    persona.target = (persona.target or "").strip() or None
    try:
        runs_on = persona.target and Target.parse(persona.target).agent.lower()
    except UsageError as error:
        raise UsageError(f"{source}: {error.cause}", error.remedy) from error
    if runs_on == "crew":
        raise UsageError(f"{source} has another persona as its target.", "Name an agent there.")
    return persona


def _with_settings(file: Path, persona: Persona) -> bytes:
    """Return persona.toml with the persona's settings. Unchanged lines stay as they were typed."""
    import tomlkit

    _read_settings(file)  # a file that is not valid is explained, and left as it is
    stored = TextFile.of(file)
    document = tomlkit.parse(stored.text)
    top = persona.model_dump(include={"description", "target", "access"})
    for key, value in {"version": VERSION, **top}.items():
        if value is None:
            document.pop(key, None)
        elif document.get(key) != value:
            document[key] = value
    skills = document.setdefault("skills", {})
    for key, globs in (("allow", persona.allow), ("deny", persona.deny)):
        if skills.get(key) != globs:
            skills[key] = globs
    stored.text = well_formed(tomlkit.dumps(document))
    return stored.content()
