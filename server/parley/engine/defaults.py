"""Which agent and model a plain run goes to, and saving that choice."""

import os
from dataclasses import dataclass, replace

from parley.adapters.base import Agent, Effort
from parley.engine.config import user_settings
from parley.engine.project import Project
from parley.engine.roster import Roster
from parley.engine.targets import Target


@dataclass(frozen=True)
class Wish:
    """What one source says: the command line, the variables or a config file."""

    target: str | None = None
    model: str | None = None
    provider: str | None = None


@dataclass(frozen=True)
class Choice:
    agent: Agent
    model: str | None
    effort: Effort | None
    provider: str | None
    is_the_users: bool  # whether they named the agent, rather than a project or detection


def choose(project: Project, asked: Wish) -> Choice:
    """The strongest source names the agent. One that names another has no say in the model."""
    roster, saved, env = project.roster, user_settings(), os.environ
    variables = Wish(env.get("PARLEY_HARNESS"), env.get("PARLEY_MODEL"), env.get("PARLEY_PROVIDER"))
    usual = Wish(saved.default_agent, provider=saved.default_provider)
    wishes = [asked, variables, Wish(project.settings.default_agent), usual]
    named = next((wish.target for wish in wishes if wish.target), None)
    agent = roster.find(Target.parse(named).agent) if named else _first_agent(roster)
    wishes = [wish for wish in wishes if not wish.target or _names(wish.target, agent)]
    targets = [Target.parse(wish.target) for wish in wishes if wish.target]
    model = next(filter(None, map(_model, wishes)), None)
    return Choice(
        agent,
        None if model == "default" else model,
        next((target.effort for target in targets if target.effort), None),
        next((wish.provider for wish in wishes if wish.provider), None),
        any(wish.target and _names(wish.target, agent) for wish in (asked, variables, usual)),
    )


def save(project: Project, asked: Wish, yolo: bool | None) -> None:
    """Change what is given. A new agent does not inherit the last one's model or provider."""
    from parley.engine.config_file import editing_config

    saved = user_settings()
    changes: dict[str, object] = {} if yolo is None else {"yolo": yolo}
    if asked != Wish():
        text = asked.target or saved.default_agent or choose(project, Wish()).agent.name
        target = Target.parse(text)
        agent = project.roster.find(target.agent)
        target = replace(target, agent=agent.name)
        if asked.model is not None:
            target = target.with_model(asked.model or "default")
        changes["default_agent"] = str(target)
        if asked.provider is not None or not _names(saved.default_agent or text, agent):
            changes["default_provider"] = asked.provider or None
    with editing_config() as config:
        for key, value in changes.items():
            if value is None:
                config.pop(key, None)
            else:
                config[key] = value


def _first_agent(roster: Roster) -> Agent:
    """The first that is ready, else the first that is installed, else one to recommend."""
    allowed = [agent for agent in roster.agents.values() if roster.allows(agent)]
    installed = []
    for agent in allowed:
        if (status := agent.status()).path:
            if status.state == "ready":
                return agent
            installed.append(agent)
    return [*installed, *allowed, *roster.agents.values()][0]


def _names(target: str, agent: Agent) -> bool:
    return Target.parse(target).agent.lower() in (agent.name.lower(), *agent.aliases)


def _model(wish: Wish) -> str | None:
    """Writing `agent:default` is a choice of model too."""
    if wish.model or not wish.target or ":" not in wish.target:
        return wish.model
    return Target.parse(wish.target).model or "default"
