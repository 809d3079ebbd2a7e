"""Which agent and model a plain run goes to, and saving that choice."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from parley.adapters.base import Agent, Effort
from parley.core.errors import UsageError
from parley.core.files import read_text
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
    roster, env = project.roster, os.environ
    variables = Wish(env.get("PARLEY_HARNESS"), env.get("PARLEY_MODEL"), env.get("PARLEY_PROVIDER"))
    usual = _saved(roster)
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

    saved = _saved(project.roster)
    changes: dict[str, object] = {} if yolo is None else {"yolo": yolo}
    if asked != Wish():
        text = asked.target or saved.target or choose(project, Wish()).agent.name
        target = Target.parse(text)
        agent = project.roster.find(target.agent)
        target = replace(target, agent=agent.name)
        if asked.model is not None:
            target = target.with_model(asked.model or "default")
        changes["default_agent"] = str(target)
        keeps_provider = asked.provider is None and _names(saved.target or text, agent)
        changes["default_provider"] = saved.provider if keeps_provider else asked.provider or None
    with editing_config() as config:
        for key, value in changes.items():
            if value is None:
                config.pop(key, None)
            else:
                config[key] = value


def _saved(roster: Roster) -> Wish:
    """The user's config or, until that has a default, the one that par saved, without its yolo."""
    settings = user_settings()
    own = Wish(settings.default_agent, provider=settings.default_provider)
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    file = Path(os.environ.get("PAR_DEFAULT_FILE") or folder / "par" / "default")
    if own != Wish() or not os.path.isfile(file):  # noqa: PTH113 (pathlib's raises if it is barred)
        return own
    pars = dict(re.findall(r"(?m)^[ \t]*(\w+)[ \t]*=[ \t]*(.*\S)", read_text(file)))
    if not pars.keys() & {"harness", "model", "provider"}:
        return own
    try:
        agent = roster.find(pars.get("harness") or next(iter(roster.agents)))
        target = Target(agent.name).with_model(pars.get("model", "default"))
    except UsageError:  # such as par's `auto`
        return own
    return Wish(str(target), provider=pars.get("provider"))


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
