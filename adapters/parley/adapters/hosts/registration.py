"""Adding Parley's MCP server to a host's settings, and removing it."""

import shlex
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import anyio

from parley.adapters.definitions import AgentDefinition
from parley.adapters.environment import child_environment, user_environment
from parley.adapters.failures import safe_line
from parley.adapters.hosts.entries import Entry, command_line, entry_for, variables
from parley.adapters.hosts.known_hosts import SERVER, McpHost
from parley.core import process
from parley.core.editing import SettingsFile
from parley.core.errors import ParleyError, UsageError
from parley.core.files import read_text, rewrite
from parley.core.paths import own_command

COMMAND_SECONDS = 60
SKILL = Path(__file__).with_name("SKILL.md")
_SKILL_MARK = "<!-- Written by `parley mcp connect`"


class RegistrationStep(NamedTuple):
    """One change to a host, which can be described before it is made."""

    description: str  # such as "run ..." or "write ..."
    take: Callable[[], None]


class Registration:
    """Parley's entry and skill in one host, and the steps that add or remove them."""

    def __init__(
        self, host: McpHost, folders: Sequence[Path], api_keys: Sequence[str] = ()
    ) -> None:
        """`folders` are searched for the host's program. `api_keys` names variables to pass on."""
        self.host = host
        self._folders = folders
        self._api_keys = api_keys
        self._keys = (host.table, SERVER)
        self._skill = host.skills and host.skills / SERVER / SKILL.name

    def entry(self) -> Entry:
        """Return Parley's current entry, or an empty one. Raise if the file cannot be parsed."""
        entry = self._settings().at(self._keys)
        if entry is None:
            return {}
        if not isinstance(entry, dict) or "mcp" not in command_line(self.host, entry):
            raise UsageError(
                f"{self.host.file} has another server called {SERVER}.", "Rename or remove it."
            )
        return entry

    def wanted(self, tools: str | None) -> Entry:
        """Return the entry as it should be. It keeps its options, except for any given `tools`."""
        old = self.entry()
        words = command_line(self.host, old) if old else ["mcp"]
        argv = server_command(tools, words[words.index("mcp") + 1 :])
        return entry_for(self.host, argv, old, self._api_keys)

    def has_skill(self) -> bool:
        return bool(self._skill and self._skill.is_file() and _SKILL_MARK in read_text(self._skill))

    def connect_steps(self, tools: str | None, *, skill: bool) -> Iterator[RegistrationStep]:
        """Yield the steps that add the entry, or bring it up to date."""
        host = self.host
        old = self.entry()
        wanted = self.wanted(tools)
        is_current = old == wanted
        # A host's own command refuses to change an entry, or drops what the user added to it.
        if host.add and not old and (program := host.program(self._folders)):
            env = [w for n, v in variables(host, wanted).items() for w in ("--env", f"{n}={v}")]
            words = [*host.add, SERVER, *env, "--", *command_line(host, wanted)]
            yield self._command_step(program, words)
            is_current = "env_vars" not in wanted  # there is no option for it
        if not is_current:
            yield self._edit_step(self._keys, wanted)
        for key, value in host.defaults.items():
            if self._settings().at([key]) is None:
                yield self._edit_step([key], value)
        if self._skill and (skill or self.has_skill()):
            if self._skill.exists() and not self.has_skill():
                raise UsageError(f"{self._skill} is not Parley's own.", "Remove it to get that.")
            if not self._skill.exists() or read_text(self._skill) != read_text(SKILL):
                yield RegistrationStep(
                    f"write {self._skill}", partial(rewrite, self._skill, read_text(SKILL))
                )

    def disconnect_steps(self) -> Iterator[RegistrationStep]:
        """Yield the steps that remove all that `connect_steps` added."""
        if self.entry():
            if self.host.remove and (program := self.host.program(self._folders)):
                yield self._command_step(program, [*self.host.remove, SERVER])
            else:
                yield self._edit_step(self._keys, None)
            for key, value in self.host.defaults.items():
                if self._settings().at([key]) == value:
                    yield self._edit_step([key], None)
        if self._skill and self.has_skill():
            yield RegistrationStep(f"remove {self._skill}", partial(_remove_skill, self._skill))

    def _settings(self) -> SettingsFile:
        file = self.host.file
        return SettingsFile.of(file)

    def _edit_step(self, keys: Sequence[str], value: object) -> RegistrationStep:
        """Return a step that sets a setting, or removes it if `value` is None."""

        def take() -> None:
            settings = self._settings()
            if value is None:
                settings.delete(keys[:-1], keys[-1])
            else:
                settings.assign(keys, value)
            rewrite(self.host.file, settings.content())

        verb = "remove" if value is None else "set"
        return RegistrationStep(f"{verb} {'.'.join(keys)} in {self.host.file}", take)

    def _command_step(self, program: Path, words: Sequence[str]) -> RegistrationStep:
        return RegistrationStep(
            f"run {shlex.join([program.name, *words])}",
            partial(anyio.run, self._run, program, words),
        )

    async def _run(self, program: Path, words: Sequence[str]) -> None:
        self.host.file.parent.mkdir(parents=True, exist_ok=True)
        # Not in the current folder, whose settings the host would load.
        with tempfile.TemporaryDirectory() as scratch, anyio.move_on_after(COMMAND_SECONDS):
            inherited = user_environment(AgentDefinition())
            env = child_environment(inherited, program, self._folders, Path(scratch))
            done = await process.run([program, *words], cwd=Path(scratch), env=env)
            if done.returncode == 0:
                return
            said = safe_line((done.stderr or done.stdout).decode(errors="replace"), env)
            raise ParleyError(f"{program.name} refused: {said}", self._manual_remedy)
        raise ParleyError(
            f"{program.name} did not answer in {COMMAND_SECONDS} s.", self._manual_remedy
        )

    @property
    def _manual_remedy(self) -> str:
        return f"`parley mcp connect {self.host.name} --print` shows its entry in {self.host.file}."


def server_command(tools: str | None, options: Sequence[str] = ()) -> list[str]:
    """Return the command that starts Parley's MCP server with these tools and options."""
    if tools is not None:
        others = [
            word
            for before, word in pairwise(["", *options])
            if "--tools" not in (before, word.partition("=")[0])
        ]
        options = others if tools == "auto" else [*others, "--tools", tools]
    return [*own_command(), "mcp", *options]


def snippet(host: McpHost, entry: Entry) -> str:
    """Return the text of a settings file for `host` that holds only `entry`."""
    settings = SettingsFile(host.file.name, None)
    settings.assign((host.table, SERVER), entry)
    return settings.content().decode()


def _remove_skill(file: Path) -> None:
    file.unlink()
    if not any(file.parent.iterdir()):
        file.parent.rmdir()
