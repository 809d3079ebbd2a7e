"""Chooses the agent and model of a plain run (`parley -p ...`), and saves the user's default."""

import os
import re
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from parley.adapters.base import Agent, Effort
from parley.core.errors import UsageError
from parley.core.files import read_text
from parley.engine.agents.roster import Roster
from parley.engine.agents.targets import Target
from parley.engine.project import Project
from parley.engine.settings.config import user_settings


@dataclass(frozen=True)
class AgentPreference:
    """What one source asks for: the command line, the environment or a config file."""

    target: str | None = None
    model: str | None = None
    provider: str | None = None


@dataclass(frozen=True)
class ChosenAgent:
    """The agent and model that a plain run will use."""

    agent: Agent
    model: str | None
    effort: Effort | None
    provider: str | None
    is_chosen_by_user: bool  # rather than by a project or by detection


def choose_agent(project: Project, asked: AgentPreference) -> ChosenAgent:
    """Take the agent from the strongest source, and the model from sources that agree on it."""
    roster = project.roster
    env = os.environ
    variables = AgentPreference(
        env.get("PARLEY_HARNESS"), env.get("PARLEY_MODEL"), env.get("PARLEY_PROVIDER")
    )
    usual = _saved_default(roster)
    preferences = [asked, variables, AgentPreference(project.settings.default_agent), usual]
    named = next((preference.target for preference in preferences if preference.target), None)
    agent = roster.find(Target.parse(named).agent) if named else _first_agent(roster)
    preferences = [
        preference
        for preference in preferences
        if not preference.target or _refers_to(preference.target, agent)
    ]
    targets = [Target.parse(preference.target) for preference in preferences if preference.target]
    model = next(filter(None, map(_model, preferences)), None)
    return ChosenAgent(
        agent,
        None if model == "default" else model,
        next((target.effort for target in targets if target.effort), None),
        next((preference.provider for preference in preferences if preference.provider), None),
        any(
            preference.target and _refers_to(preference.target, agent)
            for preference in (asked, variables, usual)
        ),
    )


def save_default(project: Project, asked: AgentPreference, yolo: bool | None) -> None:
    """Save the given parts of the default. A new agent does not inherit the model or provider."""
    from parley.engine.settings.config_editing import editing_config

    saved = _saved_default(project.roster)
    changes: dict[str, object] = {} if yolo is None else {"yolo": yolo}
    if asked != AgentPreference():
        text = asked.target or saved.target or choose_agent(project, AgentPreference()).agent.name
        target = Target.parse(text)
        agent = project.roster.find(target.agent)
        target = replace(target, agent=agent.name)
        if asked.model is not None:
            target = target.with_model(asked.model or "default")
        changes["default_agent"] = str(target)
        keeps_provider = asked.provider is None and _refers_to(saved.target or text, agent)
        changes["default_provider"] = saved.provider if keeps_provider else asked.provider or None
    with editing_config() as config:
        for key, value in changes.items():
            if value is None:
                config.pop(key, None)
            else:
                config[key] = value


def _saved_default(roster: Roster) -> AgentPreference:
    """The default in the user's config or, if it has none, the one saved by par, a similar tool."""
    settings = user_settings()
    own = AgentPreference(settings.default_agent, provider=settings.default_provider)
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    file = Path(os.environ.get("PAR_DEFAULT_FILE") or folder / "par" / "default")
    if own != AgentPreference() or not os.path.isfile(file):  # noqa: PTH113 (pathlib's can raise)
        return own
    par_values = dict(re.findall(r"(?m)^[ \t]*(\w+)[ \t]*=[ \t]*(.*\S)", read_text(file)))
    if not par_values.keys() & {"harness", "model", "provider"}:
        return own
    try:
        agent = roster.find(par_values.get("harness") or next(iter(roster.agents)))
        target = Target(agent.name).with_model(par_values.get("model", "default"))
    except UsageError:  # such as par's `auto`
        return own
    return AgentPreference(str(target), provider=par_values.get("provider"))


def _first_agent(roster: Roster) -> Agent:
    """The first agent that is ready, else the first installed, else one to recommend."""
    allowed = [agent for agent in roster.agents.values() if roster.allows(agent)]
    installed = []
    for agent in allowed:
        if (status := agent.status()).path:
            if status.state == "ready":
                return agent
            installed.append(agent)
    return next(chain(installed, allowed, roster.agents.values()))


def _refers_to(target: str, agent: Agent) -> bool:
    return Target.parse(target).agent.lower() in (agent.name.lower(), *agent.aliases)


def _model(preference: AgentPreference) -> str | None:
    """The model that a source asks for. `agent:default` counts as asking for one."""
    if preference.model or not preference.target or ":" not in preference.target:
        return preference.model
    return Target.parse(preference.target).model or "default"
