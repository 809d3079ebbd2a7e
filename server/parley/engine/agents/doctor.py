"""The checks of `parley doctor`: what is ready to run here, and what to do about the rest."""

import platform
import sqlite3
import sys
from importlib.metadata import version
from pathlib import Path

import anyio

from parley.adapters.base import Agent, AgentStatus
from parley.adapters.discovery import find_program, search_path
from parley.core import extras, process
from parley.core.model import Model
from parley.core.paths import config_file, data_folder
from parley.engine.project import Project
from parley.engine.review.reviewers import choose_reviewers
from parley.engine.sandbox.self_test import SandboxStatus, sandbox_status
from parley.engine.settings.config import project_files


class Installation(Model):
    """Versions and paths, which are known even if the config or the history cannot be read."""

    version: str
    python: str
    platform: str
    sqlite: str
    git: str | None
    extras: dict[str, bool]
    prefix: str
    config: list[str]
    data: str


class Diagnosis(Model):
    """The default panel, and the state of each agent, each analyser and the sandbox."""

    panel: list[str]
    agents: list[AgentStatus]
    analysers: list[AgentStatus]
    sandbox: SandboxStatus


async def installation(folder: Path) -> Installation:
    git = find_program("git", search_path(None))
    output = (await process.run([git, "--version"], cwd=Path(sys.prefix))).stdout if git else b""
    return Installation(
        version=version("parley-lsp"),
        python=platform.python_version(),
        platform=platform.platform(),
        sqlite=sqlite3.sqlite_version,
        git=output.decode(errors="replace").removeprefix("git version").strip() or None,
        extras=extras.states(),
        prefix=sys.prefix,
        config=[str(file) for file in (config_file(), *project_files(folder))],
        data=str(data_folder()),
    )


async def diagnose(project: Project) -> Diagnosis:
    """Check every agent. Raises if the settings name a target that is not valid."""
    roster = project.roster
    statuses: dict[str, AgentStatus] = {}

    async def examine(agent: Agent) -> None:
        statuses[agent.name] = await agent.diagnose()
        if statuses[agent.name].state == "ready" and roster.allows(agent):
            for share in await agent.quota():
                roster.quotas.note_share(agent.name, share)

    async with anyio.create_task_group() as tasks:
        for agent in roster.agents.values():
            tasks.start_soon(examine, agent)
    settings = project.settings
    roster.panelists([target for target in (settings.judge, settings.default_agent) if target])
    seemed_ready = (status.name for status in roster.usable())
    out = [name for name in seemed_ready if statuses[name].state != "ready"]
    detected = roster.default_panel(out=out).targets
    return Diagnosis(
        panel=choose_reviewers(roster, None).labels if roster.named(None) else detected,
        agents=[roster.refine_status(statuses[name]) for name in roster.agents],
        analysers=[analyser.status() for analyser in roster.analysers.values()],
        sandbox=await sandbox_status(),
    )
