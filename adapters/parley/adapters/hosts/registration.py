"""Adding Parley to a host, and taking it out. A step is described before it is taken."""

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
    description: str  # such as "run ..." or "write ..."
    take: Callable[[], None]


class Registration:
    def __init__(
        self, host: McpHost, folders: Sequence[Path], api_keys: Sequence[str] = ()
    ) -> None:
        """`folders` are searched for the host's program. `api_keys` names variables to pass on."""
        self.host, self._folders = host, folders
        self._api_keys = api_keys
        self._keys = (host.table, SERVER)
        self._skill = host.skills and host.skills / SERVER / SKILL.name

    def entry(self) -> Entry:
        """Empty if there is none. Raises for a file that cannot be parsed."""
        entry = self._settings().at(self._keys)
        if entry is None:
            return {}
        if not isinstance(entry, dict) or "mcp" not in command_line(self.host, entry):
            raise UsageError(
                f"{self.host.file} has another server called {SERVER}.", "Rename or remove it."
            )
        return entry

    def wanted(self, tools: str | None) -> Entry:
        """It keeps the options that it has, but for `tools` if they are given."""
        old = self.entry()
        words = command_line(self.host, old) if old else ["mcp"]
        argv = server_command(tools, words[words.index("mcp") + 1 :])
        return entry_for(self.host, argv, old, self._api_keys)

    def has_skill(self) -> bool:
        return bool(self._skill and self._skill.is_file() and _SKILL_MARK in read_text(self._skill))

    def connect_steps(self, tools: str | None, *, skill: bool) -> Iterator[RegistrationStep]:
        host, old, wanted = self.host, self.entry(), self.wanted(tools)
        is_current = old == wanted
        # A host's own command refuses to change an entry, or drops what the user added to it.
        if host.add and not old and (program := host.program(self._folders)):
            env = [w for n, v in variables(host, wanted).items() for w in ("--env", f"{n}={v}")]
            words = [*host.add, SERVER, *env, "--", *command_line(host, wanted)]
            yield self._running(program, words)
            is_current = "env_vars" not in wanted  # there is no option for it
        if not is_current:
            yield self._changing(self._keys, wanted)
        for key, value in host.defaults.items():
            if self._settings().at([key]) is None:
                yield self._changing([key], value)
        if self._skill and (skill or self.has_skill()):
            if self._skill.exists() and not self.has_skill():
                raise UsageError(f"{self._skill} is not Parley's own.", "Remove it to get that.")
            if not self._skill.exists() or read_text(self._skill) != read_text(SKILL):
                yield RegistrationStep(
                    f"write {self._skill}", partial(rewrite, self._skill, read_text(SKILL))
                )

    def disconnect_steps(self) -> Iterator[RegistrationStep]:
        if self.entry():
            if self.host.remove and (program := self.host.program(self._folders)):
                yield self._running(program, [*self.host.remove, SERVER])
            else:
                yield self._changing(self._keys, None)
            for key, value in self.host.defaults.items():
                if self._settings().at([key]) == value:
                    yield self._changing([key], None)
        if self._skill and self.has_skill():
            yield RegistrationStep(f"remove {self._skill}", partial(_remove_skill, self._skill))

    def _settings(self) -> SettingsFile:
        file = self.host.file
        return SettingsFile.of(file)

    def _changing(self, keys: Sequence[str], value: object) -> RegistrationStep:
        """None removes the setting."""

        def take() -> None:
            settings = self._settings()
            if value is None:
                settings.delete(keys[:-1], keys[-1])
            else:
                settings.assign(keys, value)
            rewrite(self.host.file, settings.content())

        verb = "remove" if value is None else "set"
        return RegistrationStep(f"{verb} {'.'.join(keys)} in {self.host.file}", take)

    def _running(self, program: Path, words: Sequence[str]) -> RegistrationStep:
        return RegistrationStep(
            f"run {shlex.join([program.name, *words])}",
            partial(anyio.run, self._run, program, words),
        )

    async def _run(self, program: Path, words: Sequence[str]) -> None:
        self.host.file.parent.mkdir(parents=True, exist_ok=True)
        # Not in the current folder, whose settings the host would load.
        with tempfile.TemporaryDirectory() as nowhere, anyio.move_on_after(COMMAND_SECONDS):
            inherited = user_environment(AgentDefinition())
            env = child_environment(inherited, program, self._folders, Path(nowhere))
            done = await process.run([program, *words], cwd=Path(nowhere), env=env)
            if done.returncode == 0:
                return
            said = safe_line((done.stderr or done.stdout).decode(errors="replace"), env)
            raise ParleyError(f"{program.name} refused: {said}", self._by_hand)
        raise ParleyError(f"{program.name} did not answer in {COMMAND_SECONDS} s.", self._by_hand)

    @property
    def _by_hand(self) -> str:
        return f"`parley mcp connect {self.host.name} --print` shows its entry in {self.host.file}."


def server_command(tools: str | None, options: Sequence[str] = ()) -> list[str]:
    if tools is not None:
        others = [
            word
            for before, word in pairwise(["", *options])
            if "--tools" not in (before, word.partition("=")[0])
        ]
        options = others if tools == "auto" else [*others, "--tools", tools]
    return [*own_command(), "mcp", *options]


def snippet(host: McpHost, entry: Entry) -> str:
    """A file of the host's kind that holds only `entry`."""
    settings = SettingsFile(host.file.name, None)
    settings.assign((host.table, SERVER), entry)
    return settings.content().decode()


def _remove_skill(file: Path) -> None:
    file.unlink()
    if not any(file.parent.iterdir()):
        file.parent.rmdir()
