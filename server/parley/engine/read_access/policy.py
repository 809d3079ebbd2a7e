"""Builds the read policy of one agent from a survey, its own rules and the user's settings."""

import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from glob import iglob
from pathlib import Path

from parley.adapters.base import Agent
from parley.adapters.environment import FORGE_TOKENS
from parley.adapters.json_values import object_at
from parley.adapters.read_access.policy import ReadPolicy, ReadRules
from parley.core.errors import UsageError
from parley.core.files import read_toml
from parley.core.paths import config_file, data_folder
from parley.engine.project import Project
from parley.engine.read_access.dependencies import installed_elsewhere
from parley.engine.read_access.survey import Survey, survey
from parley.engine.read_access.visibility import PolicyInputs, ProjectView, decide_view, is_within
from parley.engine.settings.config import PROJECT_FILE, ProjectSettings, validated

_survey_lock = threading.Lock()


def project_view(project: Project, agent: Agent, folder: Path) -> ProjectView:
    """Work out what `agent` may read in `folder`: the project's own, or a copy of a revision.

    This blocks while git lists the project.
    """
    with _survey_lock:
        found, elsewhere = _shared_survey(project, int(time.monotonic()))
    if folder == project.folder and is_within(folder, set(found.private)):
        found = survey(folder)  # the user works in an ignored folder, so that is the project
    settings = project.settings.read
    allowed = tuple(_allowed_paths(project.root, settings.allow))
    folders = list(dict.fromkeys([project.root, project.folder]))
    rules: list[ReadRules] = []
    barred: list[str] = []
    if not project.is_untrusted:
        rules += agent.read_rules(folders)
        barred += _barred_folders(project, agent, found, allowed)
    if base := project.base_rules:
        stored = agent.read_rules([base / each.relative_to(project.root) for each in folders])
        rules += (each.moved(base, project.root) for each in stored)
        barred += _barred_folders(project, agent, survey(base, is_all_tracked=True), ())
    inputs = PolicyInputs(
        found.root,
        tuple(barred),
        tuple(dict.fromkeys(each for each in rules if each.patterns)),
        elsewhere,
        allowed,
        (data_folder().resolve(), config_file().resolve()),
    )
    view = decide_view(found, inputs)
    if folder not in (project.folder, project.root):
        view = _in_revision_copy(project, agent, folder, inputs, view.in_copy(folder))
    policy = replace(
        view.policy, variables=tuple(settings.variables), withheld=_withheld_variables(project)
    )
    return view._replace(policy=policy)


def empty_policy(project: Project, folder: Path) -> ReadPolicy:
    """The policy for an agent that has no tools, or that works in an empty folder."""
    return ReadPolicy(folder, withheld=_withheld_variables(project))


@lru_cache(maxsize=1)
def _shared_survey(project: Project, second: int) -> tuple[Survey, tuple[Path, ...]]:
    """Survey the project. Agents that start within the same `second` share the result."""
    return survey(project.root), tuple(installed_elsewhere(project.root))


def _in_revision_copy(
    project: Project, agent: Agent, copy: Path, inputs: PolicyInputs, own: ReadPolicy
) -> ProjectView:
    """The view of a revision's copy, which has its own files but the project's dependencies.

    A pull request cannot change what is ignored or barred.
    """
    is_pull = project.base_rules is not None
    found = survey(copy, copy_of=project.root, is_all_tracked=is_pull)
    allowed = _allowed_paths(copy, project.settings.read.allow)
    inputs = inputs._replace(
        barred=inputs.barred
        if is_pull
        else (*inputs.barred, *_barred_folders(project, agent, found, ())),
        elsewhere=(),
        allowed=tuple(path for path in allowed if copy in path.parents),
    )
    view = decide_view(found, inputs)
    new = view.policy
    policy = ReadPolicy(copy, own.also + new.also, own.hidden + new.hidden, own.links + new.links)
    return view._replace(policy=policy)


def _withheld_variables(project: Project) -> tuple[str, ...]:
    """The variables to withhold: crew channels' tokens and, on a pull request, its host's."""
    channels = object_at(project.settings.crew, "channels")
    names = filter(None, (str(object_at(channels, n).get("token_env", "")) for n in channels))
    return (*names, *(FORGE_TOKENS if project.base_rules else ()))


def _barred_folders(
    project: Project, agent: Agent, found: Survey, opened: Sequence[Path]
) -> Iterator[str]:
    """The folders whose own project file does not allow `agent`, or cannot be read.

    The survey has not looked into the ignored folders that the user has `opened`.
    """
    files = [found.root / name for name in found.project_files]
    files += (f for path in opened if found.root in path.parents for f in path.rglob(PROJECT_FILE))
    for file in dict.fromkeys(files):
        if file.parent == found.root:
            continue  # the roster has already applied this one
        allowed: list[str] | None = []
        if file.is_file():
            with suppress(UsageError):
                given = {"allowed_agents": read_toml(file).get("allowed_agents")}
                allowed = validated(ProjectSettings, given, file).allowed_agents
        if allowed is not None and not project.roster.is_among(agent, allowed):
            yield file.parent.relative_to(found.root).as_posix()


def _allowed_paths(root: Path, globs: Iterable[str]) -> Iterator[Path]:
    """The paths that `read.allow` names. A link in the project cannot redirect one."""
    for glob in globs:
        path = Path(glob).expanduser()
        found = iglob(str(path), root_dir=root, recursive=True, include_hidden=True)  # noqa: PTH207
        for name in sorted(found):
            real = (root / name).resolve()
            if path.is_absolute() or real == root / name or ".." in path.parts:
                yield real
