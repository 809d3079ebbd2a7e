"""Doctor: what is ready to run here, and what to do about the rest."""

import platform
from importlib.metadata import version

import anyio

from parley.adapters.base import Agent, AgentStatus
from parley.core.model import Model
from parley.core.paths import config_file
from parley.engine.config import project_files
from parley.engine.project import Project
from parley.engine.review.panel import choose_reviewers


class Diagnosis(Model):
    version: str
    python: str
    platform: str
    config: list[str]
    data: str
    panel: list[str]
    agents: list[AgentStatus]
    analysers: list[AgentStatus]


async def diagnose(project: Project) -> Diagnosis:
    roster = project.roster
    statuses: dict[str, AgentStatus] = {}

    async def examine(agent: Agent) -> None:
        statuses[agent.name] = await agent.diagnose()

    async with anyio.create_task_group() as tasks:
        for agent in roster.agents.values():
            tasks.start_soon(examine, agent)
    settings = project.settings
    roster.seats([target for target in (settings.judge, settings.default_agent) if target])
    return Diagnosis(
        version=version("parley-lsp"),
        python=platform.python_version(),
        platform=platform.platform(terse=True),
        config=[str(file) for file in (config_file(), *project_files(project.folder))],
        data=str(project.database.folder),
        panel=choose_reviewers(roster, None).labels if roster.named(None) else roster.detected(),
        agents=[roster.qualify(statuses[name]) for name in roster.agents],
        analysers=[analyser.status() for analyser in roster.analysers.values()],
    )
