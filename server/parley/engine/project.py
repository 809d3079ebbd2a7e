"""One folder, with the settings and the agents that apply in it."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from parley.adapters.base import Agent
from parley.adapters.definitions import AgentDefinition
from parley.adapters.project_providers import refuse_other_provider
from parley.core.errors import UsageError
from parley.core.files import private_folder, read_text
from parley.core.paths import data_folder, is_parleys_own
from parley.core.secrets import is_credential_file
from parley.core.text import well_formed
from parley.engine.prompts.masking import RestrictedTexts
from parley.engine.settings.config import Choices, Settings, load_settings, project_files
from parley.engine.storage.database import Database

if TYPE_CHECKING:
    from parley.engine.agents.roster import Panelist, Roster
    from parley.engine.storage.history import History

MAX_FILE_BYTES = 10_000_000

_EMPTY = "empty"


def is_uri(name: str) -> bool:
    """Whether `name` is the URI of an editor buffer. `C:` is a drive, not a scheme."""
    return re.match(r"[a-z][a-z0-9+.-]+:", name) is not None


def file_behind(name: str) -> Path | None:
    """The file that a path or URI refers to, such as the notebook that holds a cell."""
    path = Path(name)
    if is_uri(name):
        path = Path(re.sub(r"^/(?=[A-Za-z]:)", "", unquote(urlsplit(name).path)))
        if not (path.is_absolute() and path.name and path.parent.is_dir()):
            return None
    return None if is_parleys_own(path) else path  # a report or an inbox is in no project


def refuse_own_folder(folder: Path) -> None:
    """Raise if `folder` is Parley's own, where an agent could read keys and history."""
    is_the_empty_one = folder.resolve() == (data_folder() / _EMPTY).resolve()
    if is_parleys_own(folder) and not is_the_empty_one:
        raise UsageError(
            f"{folder.resolve()} is Parley's own folder, not a project.",
            "Run this in a project's folder.",
        )


def empty_folder(database: Database) -> Path:
    """A folder with nothing in it, for agents that must not read any project."""
    with database.explained():
        return private_folder(database.folder / _EMPTY)


def is_private_folder(folder: Path) -> bool:
    """Whether a folder contains the user's home, or is a folder of credentials."""
    return Path.home().resolve().is_relative_to(folder) or is_credential_file(str(folder / "_"))


def repository(folder: Path) -> Path | None:
    """The root of the checkout that holds `folder`. A home with dotfiles in git is not one."""
    for parent in (folder, *folder.parents):
        if (parent / ".git").exists() and (parent == folder or parent != Path.home()):
            return parent
    return None


class Project:
    """A folder with its settings and agents. Each run makes a new one, so it is never stale."""

    def __init__(
        self,
        folder: Path,
        database: Database,
        *,
        about: Path | None = None,
        editor: Choices | None = None,
        agents: Sequence[Agent] | None = None,
        base_rules: Path | None = None,
    ) -> None:
        """Open the project of `folder`, or that of the file `about` if it is in another.

        With `agents`, as in a test, no others are found and no config is read. For a pull request,
        `base_rules` is a folder with the base's settings and instruction files.
        """
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder.")
        given = partial(Project, editor=editor, agents=agents, base_rules=base_rules)
        self.reopen = partial(given, folder, database, about=about)
        self.folder = near = folder.resolve()
        if about:
            about = (folder / about).resolve()
            near = next(path for path in (about, *about.parents) if path.is_dir())
            own = repository(near)
            if own != repository(self.folder) or not (own or near.is_relative_to(self.folder)):
                self.folder = own or near
        is_own = is_parleys_own(self.folder)
        if is_own:
            self.folder = empty_folder(database).resolve()
        if (shown := well_formed(str(self.folder))) != str(self.folder):  # or it cannot be stored
            raise UsageError(f"The name of {shown} is not valid UTF-8.", "Rename that folder.")
        self._is_about_a_file = about is not None
        self.root = self.folder if is_own else repository(self.folder) or self.folder
        self.restricted = RestrictedTexts()
        self.saved_in_editor: dict[str, object] = {}  # during the run: fingerprints, by name
        self.given_agents = agents
        self.base_rules = base_rules
        self.is_untrusted = False  # a checkout of a pull request, with no file of the user's
        self.rules = base_rules or self.root  # where its settings and instruction files are
        files = self.project_files(about.parent if about and base_rules else near)
        self.settings = load_settings(near, editor, files) if agents is None else Settings()
        self.database = database
        database.keeps_history = self.settings.history

    @cached_property
    def history(self) -> "History":
        from parley.engine.storage.history import History  # a plain run has no need of it

        return History(self.database)

    @cached_property
    def roster(self) -> "Roster":
        from parley.engine.agents.roster import Roster  # it loads every agent's adapter

        return Roster(self.settings, self.database, self.given_agents)

    def project_files(self, folder: Path) -> list[Path]:
        """The project files that apply in one of its folders, outermost first."""
        if not self.base_rules:
            return project_files(folder)
        within = folder.relative_to(self.root) if folder.is_relative_to(self.root) else ""
        stored = project_files(self.rules / within)
        own = (file for file in stored if file.is_relative_to(self.rules))
        return [*project_files(self.root.parent), *own]

    def exposed(self, folder: Path) -> Path:
        """The folder that agents start in. For a loose file in the home, it is an empty one."""
        is_hidden = self._is_about_a_file and is_private_folder(folder)
        return empty_folder(self.database) if is_hidden else folder

    def check_provider(self, panelist: "Panelist") -> None:
        """Raise if the agent's own settings in this project choose another provider for it."""
        if self.given_agents is None:
            name = panelist.agent.name
            steps = (*reversed(self.folder.parents), self.folder)
            folders = [folder for folder in steps if folder.is_relative_to(self.root)]
            definition = self.settings.agents.get(name, AgentDefinition())
            if not self.is_untrusted:
                refuse_other_provider(name, definition, folders, panelist.target.model)
            if self.base_rules:
                refuse_other_provider(name, definition, [self.base_rules], panelist.target.model)

    def key(self, path: str) -> str:
        """The name under which a file is stored: its real path, or a buffer's URI."""
        return path if is_uri(path) else str((self.root / path).resolve())

    def name(self, path: str) -> str:
        """The name by which a file is shown: its path from the root, with forward slashes."""
        file = Path(key := self.key(path))
        if not file.is_relative_to(self.root):
            return key
        name = file.relative_to(self.root).as_posix()
        return f"./{name}" if is_uri(name) else name

    def read(self, path: str, buffers: Mapping[str, str]) -> str:
        """A file's text as the user sees it. `buffers` is by `key`."""
        if (key := self.key(path)) in buffers:
            return buffers[key]
        file = Path(key)
        if not file.is_file():
            raise UsageError(f"There is no file {self.name(path)}.", "Check its name and folder.")
        if file.stat().st_size > MAX_FILE_BYTES:
            raise UsageError(f"{self.name(path)} is larger than {MAX_FILE_BYTES // 10**6} MB.")
        return read_text(file)
