"""Checks of which folders and files a calling agent may use. They do not bind the user."""

import os
from collections.abc import Sequence
from pathlib import Path

from parley.adapters.hosts.known_hosts import HOST_VARIABLE, hosts
from parley.core.errors import UsageError
from parley.core.paths import config_file, data_folder, inside
from parley.core.secrets import is_credential_file
from parley.engine.files.git import ignored
from parley.engine.project import Project, is_private_folder, repository
from parley.engine.settings.config import PROJECT_FILE, project_files

_SETTINGS_FOLDERS = (
    "library",
    "appdata",
)  # in a home on macOS and Windows


def is_off_limits(folder: Path, start: Path) -> bool:
    """Whether a folder is a home, or holds credentials or programs' settings.

    `start` is the folder that the host was started in.
    """
    host_folders = {path.parent.resolve() for h in hosts() for path in (h.file, h.skills) if path}
    if is_private_folder(folder) or folder in host_folders:
        return True
    if folder.is_relative_to(start) and not is_private_folder(start):
        return False
    if root := repository(folder):  # agents keep their worktrees among their settings
        return root in host_folders
    home = Path.home().resolve()
    top = folder.relative_to(home).parts[0].lower() if folder.is_relative_to(home) else ""
    is_ours = any(inside(own, folder) for own in (data_folder(), config_file().parent))
    return is_ours or top.startswith(".") or top in _SETTINGS_FOLDERS


def allows_caller(project: Project, start: Path) -> bool:
    """Whether a project's `allowed_agents` let the calling agent see results from it."""
    caller = os.environ.get(HOST_VARIABLE)
    allowed = project.settings.allowed_agents
    if caller is None or allowed is None or caller in allowed:
        return True
    if set(project_files(project.folder)) <= set(project_files(start)):
        return True  # the user started it under these very rules
    agent = project.roster.agents.get(caller)
    return bool(agent and project.roster.allows(agent))


def check_allows_caller(project: Project, start: Path) -> None:
    if not allows_caller(project, start):
        raise UsageError(
            f"{os.environ[HOST_VARIABLE]} is not in the allowed_agents of {project.root}.",
            f"The user can add it in {PROJECT_FILE}, if that code may go to it.",
        )


async def check_sendable(project: Project, paths: Sequence[str]) -> None:
    """Refuse paths that are outside the project, ignored by git, or named like credentials.

    A review itself sends any file that is named, because it takes that as the user's decision.
    """
    names = []
    for path in paths:
        file = inside(project.root, project.folder / path)
        if not file or repository(file) not in (None, project.root):
            raise UsageError(
                f"{path} is not of the project {project.root}.", "Give its project as cwd."
            )
        names.append(file.relative_to(project.root).as_posix())
    named = [name for name in names if name != "."]
    private = {*filter(is_credential_file, named), *await ignored(project.root, named)}
    if private:
        raise UsageError(
            f"{min(private)} may hold credentials, or git ignores it.",
            "Only the user can send it, with `parley review`.",
        )


async def check_pull_request(project: Project, reference: str) -> None:
    """Refuse a pull request of another remote, or the caller could have Parley contact any host."""
    from parley.engine.pulls.clone import belongs_to_a_remote

    if not await belongs_to_a_remote(project.root, reference):
        raise UsageError(
            "That pull request is not of one of this clone's remotes.",
            "Only the user can review it, with `parley review --pr`.",
        )
