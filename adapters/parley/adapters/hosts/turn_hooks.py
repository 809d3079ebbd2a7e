"""Parley's two entries among an agent's hooks: one for a turn's start, and one for its end."""

import hashlib
import json
import re
import shlex
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from parley.adapters.cli_description import read_settings
from parley.adapters.homes import home_of
from parley.adapters.hosts.stop_hook import IN_BACKGROUND
from parley.adapters.json_values import object_at
from parley.core import jsonc
from parley.core.editing import SettingsFile
from parley.core.errors import UsageError
from parley.core.files import rewrite
from parley.core.paths import own_command

# Codex asks for trust again when anything in an entry changes, so these stay as they are.
_VERSION = "v1"
_SECONDS = {"start": 60, "end": 3600}
_PARLEY_COMMAND = re.compile(r"parley\S* hook turn v\d+ (start|end) \S+$")


class HookedAgent(NamedTuple):
    """An agent that can run Parley's turn hooks, and the details of its hook settings."""

    name: str
    events: Mapping[str, str]  # its names for a turn's "start" and "end"
    local_file: str | None = None  # a project's settings that are not meant to be committed
    timeout_units_per_second: int = 1  # the unit of its timeouts
    asks_for_trust: bool = False


_USUAL_EVENTS = {"start": "UserPromptSubmit", "end": "Stop"}
_AGENTS = (
    HookedAgent("claude", _USUAL_EVENTS, local_file=".claude/settings.local.json"),
    HookedAgent("codex", _USUAL_EVENTS, asks_for_trust=True),
    HookedAgent(
        "gemini", {"start": "BeforeAgent", "end": "AfterAgent"}, timeout_units_per_second=1000
    ),
)
HOOKED_AGENTS = {agent.name: agent for agent in _AGENTS}


class _HookLocation(NamedTuple):
    event: str
    group: int
    position: int
    entry: Mapping[str, Any]


class HooksFile:
    """One file of an agent's hooks. Everything but Parley's entries stays as the user wrote it."""

    def __init__(self, agent: HookedAgent, path: Path) -> None:
        self._agent = agent
        self.path = path

    @classmethod
    def of_user(cls, agent: HookedAgent) -> "HooksFile":
        return cls(agent, home_of(agent.name).hooks)

    def program(self) -> str | None:
        """Return the program that Parley's entries start, if both entries are there."""
        locations = list(self._locations(SettingsFile.of(self.path)))
        if {location.event for location in locations} != set(self._agent.events.values()):
            return None
        return shlex.split(locations[0].entry["command"])[0]

    def add(self) -> None:
        """Add Parley's two entries, or bring them up to date."""
        settings = SettingsFile.of(self.path)
        wanted = {event: self._entry(moment) for moment, event in self._agent.events.items()}
        if {location.event: location.entry for location in self._locations(settings)} == wanted:
            return
        settings = self._without_parley_entries(settings)
        for event, entry in wanted.items():
            settings.append(("hooks", event), {"hooks": [entry]})
        rewrite(self.path, settings.content())

    def remove(self) -> None:
        """Remove Parley's entries, and the file if nothing else is in it."""
        settings = SettingsFile.of(self.path)
        if not any(self._locations(settings)):
            return
        settings = self._without_parley_entries(settings)
        for event in self._agent.events.values():
            if settings.at(("hooks", event)) == []:
                settings.delete(("hooks",), event)
        if settings.at(("hooks",)) == {}:
            settings.delete((), "hooks")
        content = settings.content()
        if settings.values or not settings.is_empty() or self.path.is_symlink():
            rewrite(self.path, content)
            return
        self.path.unlink()
        with suppress(OSError):  # it holds other files
            self.path.parent.rmdir()

    def obstacle(self) -> str | None:
        """Return why the agent will not run the entries and what to do, or None if it will."""
        name = self._agent.name
        if self._agent.asks_for_trust:
            return self._trust_problem()
        for file in (self.path, home_of(name).settings):
            values = read_settings(file, jsonc.loads)
            if (
                values.get("disableAllHooks")
                or object_at(values, "hooksConfig").get("enabled") is False
            ):
                return f"{file} switches all of {name}'s hooks off."
        return None

    def _trust_problem(self) -> str | None:
        name = self._agent.name
        file = home_of(name).settings
        config = read_settings(file, tomllib.loads)
        if object_at(config, "features").get("hooks") is False:
            return f"{file} switches all of {name}'s hooks off."
        for location in self._locations(SettingsFile.of(self.path)):
            event = re.sub(r"\B(?=[A-Z])", "_", location.event).lower()
            paths = (self.path, self.path.parent.resolve() / self.path.name)
            keys = (f"{path}:{event}:{location.group}:{location.position}" for path in paths)
            state = next(
                filter(None, (object_at(config, "hooks", "state", key) for key in keys)), None
            )
            if not state or state.get("trusted_hash") != _trust_hash(event, location.entry):
                return f"{name} has yet to trust the hook. Start {name}, and accept it when asked."
            if state.get("enabled") is False:
                return f"The hook is switched off in {name}. Switch it on there, with /hooks."
        return None

    def _entry(self, moment: str) -> dict[str, Any]:
        agent = self._agent
        program, *options = own_command()
        words = [Path(program).as_posix(), *options, "hook", "turn", _VERSION, moment, agent.name]
        timeout = _SECONDS[moment] * agent.timeout_units_per_second
        entry = {"type": "command", "command": shlex.join(words), "timeout": timeout}
        is_in_background = moment == "end" and agent.name in IN_BACKGROUND
        return entry | ({"asyncRewake": True} if is_in_background else {})

    def _locations(self, settings: SettingsFile) -> Iterator[_HookLocation]:
        for event in self._agent.events.values():
            groups = settings.at(("hooks", event))
            if event not in object_at(settings.values, "hooks"):
                continue
            if not isinstance(groups, list):
                raise UsageError(f"hooks.{event} in {self.path} is not a list.", "Correct it.")
            for number, group in enumerate(groups):
                entries = group.get("hooks") if isinstance(group, dict) else None
                for position, entry in enumerate(entries if isinstance(entries, list) else ()):
                    if isinstance(entry, dict) and _PARLEY_COMMAND.search(
                        str(entry.get("command"))
                    ):
                        yield _HookLocation(event, number, position, entry)

    def _without_parley_entries(self, settings: SettingsFile) -> SettingsFile:
        for event, number, position, _ in reversed(list(self._locations(settings))):
            groups = settings.at(("hooks", event))
            del groups[number]["hooks"][position]
            # Trust goes by position, so an emptied group stays if the user's come after it.
            holds_a_place = self._agent.asks_for_trust and number < len(groups) - 1
            if groups[number]["hooks"] or holds_a_place:
                settings.assign(("hooks", event), groups)
            else:
                settings.delete(("hooks", event), number)
            settings = SettingsFile(settings.path, settings.content())
        return settings


def _trust_hash(event: str, entry: Mapping[str, Any]) -> str:
    """Return the hash that Codex saves when its user accepts a hook."""
    identity = {"event_name": event, "hooks": [{"async": False, **entry}]}
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"
