"""The agents that are available in a project, and how a target's text resolves to one."""

import difflib
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from parley.adapters.base import Access, Agent, AgentStatus, Analyser, Spec
from parley.adapters.discovery import search_path
from parley.adapters.registry import load_agents, load_presets
from parley.core.errors import ParleyError, UsageError
from parley.core.paths import config_file
from parley.engine.agents import target_plugins
from parley.engine.agents.default_panel import DefaultPanel, choose_default_panel
from parley.engine.agents.quotas import Quotas
from parley.engine.agents.targets import Target, numbered_labels
from parley.engine.settings.config import PROJECT_FILE, Panel, Settings
from parley.engine.storage.database import Database

DEFAULT_PANEL_SIZE = 3
MAX_SUGGESTED_AGENTS = 3


@dataclass(frozen=True)
class Panelist:
    """A target, resolved to its agent, under the label that it has in a run.

    Judges, provers and fixers are represented this way too.
    """

    label: str
    agent: Agent
    target: Target
    tools: bool = True

    def spec(self, folder: Path, *, editing: bool = False) -> Spec:
        """The options with which its agent is started in `folder`."""
        access: Access = "edit" if editing else "read"
        return Spec(folder, self.target.model, self.target.effort, access, self.tools)


class PersonaTarget(NamedTuple):
    """A persona that another target plays. The project's rules apply to that target."""

    target: str | None  # None is the default agent
    make_agent: Callable[[Panelist], Agent]


class Roster:
    """The known agents and analysers, with the settings that choose among them."""

    def __init__(
        self, settings: Settings, database: Database, only: Sequence[Agent] | None = None
    ) -> None:
        """Find the agents, or use just those in `only`."""
        self._finds_agents = only is None
        self._settings = settings
        self.quotas = Quotas(database)
        self._folders = search_path(settings.agent_path)
        self.agents = (
            load_agents(settings.agents, self._folders)
            if only is None
            else {agent.name: agent for agent in only}
        )

    @cached_property
    def analysers(self) -> dict[str, Analyser]:
        from parley.adapters.analysers import load_analysers

        return load_analysers(self._settings.analysers, self._folders)

    def statuses(self) -> list[AgentStatus]:
        return [self.refine_status(agent.status()) for agent in self.agents.values()]

    def refine_status(self, status: AgentStatus) -> AgentStatus:
        """Add to a status what the agent cannot know: the project's rules, and its quota."""
        if not self.allows(self.find(status.name)):
            remedy = f"Add it to allowed_agents in {PROJECT_FILE}, if this code may go to it."
            return status.model_copy(update={"state": "not_allowed", "remedy": remedy})
        return self.quotas.refine_status(status)

    def usable(self) -> list[AgentStatus]:
        """The agents that are ready, and that may be on a default panel."""
        return [s for s in self.statuses() if s.state == "ready" and _may_be_default(s)]

    def default_panel(
        self, *, size: int | None = None, editing: bool = False, out: Collection[str] = ()
    ) -> DefaultPanel:
        """Choose the default panel. `out` names agents that failed though they seem ready."""
        candidates = [
            status.model_copy(update={"state": "broken"}) if status.name in out else status
            for status in filter(_may_be_default, self.statuses())
            if self.agents[status.name].can_edit or not editing
        ]
        size = min(size or DEFAULT_PANEL_SIZE, self._settings.max_panel)
        return choose_default_panel(candidates, size, self.quotas, self.agents)

    def default_targets(self, *, editing: bool = False) -> list[str]:
        """The targets of the default panel."""
        return self.default_panel(editing=editing).targets

    def left_out(self, *, editing: bool = False) -> list[str]:
        """Notes on the agents that a default panel would hold if they were ready."""
        panel = self.default_panel(editing=editing)
        return panel.changes + panel.absences

    def named(self, panel: Panel | None) -> list[str] | None:
        """The targets that the request or the settings name, or None to use detection."""
        panel = self._settings.panel if panel is None else panel
        word = panel.strip() if isinstance(panel, str) and panel != "auto" else ""
        if re.fullmatch(r"[\w. -]+", word) and not self._knows(word):
            choices = [*self._settings.panels, *self.agents]
            remedy = _did_you_mean(word, choices, self.analysers)
            raise UsageError(f"There is no agent or saved panel called {word!r}.", remedy)
        return self._targets(panel)

    def configured(self) -> list[str] | None:
        """The panel in the settings, unchecked, since the user may be about to correct it."""
        return self._targets(self._settings.panel)

    def _knows(self, word: str) -> bool:
        is_target = word.lower() in self._by_name or self._is_remote(word.lower())
        return word in self._settings.panels or is_target or word in self.analysers

    def _targets(self, panel: Panel | None) -> list[str] | None:
        if panel is None or panel == "auto":
            return None
        if isinstance(panel, str):
            panel = self._settings.panels.get(panel.strip(), panel.split(","))
        targets = [target.strip() for target in panel if target.strip()]
        if not targets:
            raise UsageError("The panel is empty.", "Name at least one agent.")
        limit = self._settings.max_panel
        if len(targets) > limit:
            raise UsageError(
                f"The panel has {len(targets)} panelists, and the limit is {limit}.",
                f"Name fewer, or raise max_panel in {config_file()}.",
            )
        return targets

    def panelists(self, targets: Sequence[str]) -> list[Panelist]:
        """Resolve each target. One that is named again gets the label NAME#2, and so on."""
        panelists = [self.panelist(target) for target in targets]
        labels = numbered_labels([panelist.label for panelist in panelists])
        return [
            replace(panelist, label=label)
            for panelist, label in zip(panelists, labels, strict=True)
        ]

    def panelist(self, text: str) -> Panelist:
        """Resolve `agent[:model][@effort]`. Raises if the agent is unknown or not allowed."""
        target = Target.parse(text)
        written = target.agent
        if self._is_remote(kind := written.lower()):
            if not target.model:
                raise UsageError(f"{text!r} names nobody.", f"Write {kind}:NAME.")
            found: Agent | PersonaTarget = target_plugins.load(kind)(target.model)
            name = f"{kind}:{target.model}"
            written = f"{written}:{target.model}"
            target = Target(name, None, target.effort)
            if isinstance(found, PersonaTarget):
                agent = found.make_agent(self.panelist(found.target or self._default_besides(kind)))
            else:
                found.name = name
                agent = self._allowed(found)
        else:
            agent = self._allowed(self.find(written))
            name = agent.name
        return Panelist(name + text.strip().removeprefix(written), agent, target)

    def _allowed(self, agent: Agent) -> Agent:
        if not self.allows(agent):
            allowed = ", ".join(self._settings.allowed_agents or ()) or "no agent"
            raise UsageError(
                f"{agent.name} is not in this project's allowed_agents.", f"It allows {allowed}."
            )
        return agent

    def _default_besides(self, kind: str) -> str:
        """The default target, unless it is of this kind: a persona cannot play itself."""
        default = self._settings.default_agent
        if default and Target.parse(default).agent.lower() != kind:
            return default
        if not (detected := self.default_targets()):
            raise self.no_agent_error()
        return detected[0]

    def _is_remote(self, kind: str) -> bool:
        return self._finds_agents and kind not in self._by_name and kind in target_plugins.kinds()

    def no_agent_error(self) -> ParleyError:
        """The error for a run that has no agent to ask."""
        if self.usable():  # but not at a price that the user has agreed to
            return ParleyError(
                "No default agent is ready.", "\n".join(self.default_panel(size=1).changes)
            )
        # An agent that is installed, and only needs a login, is the quickest to set up.
        statuses = sorted(
            self.statuses(), key=lambda each: (each.state == "not_allowed", each.path is None)
        )
        remedies = [f"{status.name}: {status.remedy}" for status in statuses if status.remedy]
        lines = ["Set up one of these:", *remedies[:MAX_SUGGESTED_AGENTS]]
        lines.append("`parley doctor` lists every agent.")
        return ParleyError("No agent is ready.", "\n".join(lines))

    def find(self, name: str) -> Agent:
        """The agent with this name or alias. Raises if there is none."""
        if agent := self._by_name.get(name.lower()):
            return agent
        remedy = _did_you_mean(name, list(self.agents), self.analysers)
        raise UsageError(f"There is no agent called {name!r}.", remedy)

    @cached_property
    def _by_name(self) -> dict[str, Agent]:
        aliases = {alias: agent for agent in self.agents.values() for alias in agent.aliases}
        names = {name.lower(): agent for name, agent in self.agents.items()}
        return (load_presets() if self._finds_agents else {}) | aliases | names

    def allows(self, agent: Agent) -> bool:
        """Whether the project's `allowed_agents` permits this agent."""
        allowed = self._settings.allowed_agents
        return allowed is None or self.is_among(agent, allowed)

    def is_among(self, agent: Agent, names: Sequence[str]) -> bool:
        """Whether `names` has the agent's name or one of its aliases."""
        meant = filter(None, (self._by_name.get(name.lower()) for name in names))
        return agent.name in (*names, *(each.name for each in meant))


def _may_be_default(status: AgentStatus) -> bool:
    return status.read_only and not status.needs_model


def _did_you_mean(name: str, choices: Sequence[str], others: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, {*choices, *others} - {name}, n=1)
    return f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(choices)}."
