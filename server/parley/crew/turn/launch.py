"""Chooses the project, agent and access that a turn starts with."""

from dataclasses import replace
from pathlib import Path
from typing import get_args

import anyio

from parley.adapters.base import Access, Spec, Supervision
from parley.core.errors import UsageError
from parley.core.paths import config_file, data_folder
from parley.engine.agents.default_panel import choose_default_panel
from parley.engine.agents.roster import Panelist
from parley.engine.project import Project, is_private_folder
from parley.engine.read_access.policy import project_view
from parley.engine.storage.database import Database


def lowest_access(*levels: Access) -> Access:
    return min(levels, key=get_args(Access).index)


def open_project(folder: str, database: Database) -> Project:
    """Open the project in `folder`. Refuse a folder that holds credentials or Parley's files."""
    path = Path(folder).expanduser()
    if not path.is_absolute():
        raise UsageError(f"{folder} is not an absolute path.")
    project = Project(path, database)
    # There an agent could read the console's token, or give its own persona more access.
    ours = (config_file().parent.resolve(), data_folder().resolve())
    overlaps = any(
        own.is_relative_to(project.folder) or project.folder.is_relative_to(own) for own in ours
    )
    if overlaps or is_private_folder(project.folder):
        raise UsageError(
            f"{project.folder} holds your home, credentials or Parley's own files.",
            "Give the crew a project's folder.",
        )
    return project


def choose_target(project: Project, target: str | None) -> Panelist:
    """Resolve `target`, which must be able to ask before it acts.

    With no target, use the default agent if it can, or else the first one that can.
    """
    roster = project.roster
    usable = [name for name, agent in roster.agents.items() if agent.supervisable]
    remedy = f"A crew can use {', '.join(usable)}."
    if target:
        if not (panelist := roster.panelist(target)).agent.supervisable:
            raise UsageError(f"{panelist.agent.name} cannot be made to ask before it acts.", remedy)
        return panelist
    default = project.settings.default_agent
    if default and (panelist := roster.panelist(default)).agent.supervisable:
        return panelist
    statuses = [roster.refine_status(roster.agents[name].status()) for name in usable]
    # With no substitute, the session waits for the quota of its usual agent.
    out_of_quota = [status.name for status in statuses if status.state == "out_of_quota"]
    if (
        targets := choose_default_panel(statuses, 1, roster.quotas, roster.agents).targets
        or out_of_quota
    ):
        return roster.panelist(targets[0])
    raise UsageError("No agent that can work in a crew is ready.", f"{remedy} Run `parley doctor`.")


async def supervised_spec(
    project: Project, panelist: Panelist, access: Access, supervision: Supervision
) -> Spec:
    """Return the spec that starts a turn's agent. Below full access, the read policy applies."""
    spec = replace(panelist.spec(project.folder), access=access, supervision=supervision)
    if access == "full":
        return spec
    view = await anyio.to_thread.run_sync(project_view, project, panelist.agent, project.folder)
    return replace(spec, policy=view.within(project.folder))
