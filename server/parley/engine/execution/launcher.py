"""Decides in which folder each agent of a run works, and starts it there."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import anyio

from parley.adapters.base import Agent, AgentError, AgentEvent, Conversation, Invocation, Spec
from parley.adapters.read_access.policy import ReadPolicy
from parley.core.errors import ParleyError
from parley.core.files import private_folder
from parley.core.text import well_formed
from parley.engine.agents.roster import Panelist
from parley.engine.execution.pool import Pool
from parley.engine.execution.rate_limits import resend_when_rate_limited
from parley.engine.project import Project, empty_folder, is_private_folder
from parley.engine.read_access.policy import empty_policy, project_view
from parley.engine.read_access.visibility import ProjectView

_IN_A_COPY = "{} has no proven read-only mode, so it works in a throwaway copy of the project."
_NO_PROJECT = "{} holds your home or credentials, so agents cannot read it. Run in a project."


@dataclass(frozen=True)
class _FailedStart:
    """Stands in for an agent that could not start. It raises that error when it is prompted."""

    error: Exception

    def send(self, prompt: str) -> AsyncGenerator[AgentEvent]:
        raise self.error


class _Placement(NamedTuple):
    """Where an agent would work, and what it may read there."""

    spec: Spec
    to_copy: ProjectView | None = None  # set if it must work in a copy instead


class AgentLauncher:
    """Starts the agents of one run: in the project, in a copy of it, or in a worktree."""

    def __init__(self, project: Project, note: Callable[[str], None]) -> None:
        self.pooled: dict[tuple[Panelist, Path], None] = {}  # an ordered set, to refill the pool
        self._project = project
        self._note = note

    def invocation(self, panelist: Panelist, folder: Path, *, editing: bool) -> Invocation | None:
        """The command that would start the agent, for a dry run. None if it cannot start."""
        if not editing and _may_write(panelist):
            self._note(_IN_A_COPY.format(panelist.agent.name))
        try:
            self._project.check_provider(panelist)
        except AgentError as refusal:
            self._note(str(refusal))
            return None
        with suppress(ParleyError):
            spec = _placement(self._project, panelist, folder).spec
            return panelist.agent.invocation(replace(spec, access="edit") if editing else spec)
        return None

    @asynccontextmanager
    async def open(
        self, pool: Pool, panelist: Panelist, folder: Path, *, editing: bool
    ) -> AsyncIterator[Conversation]:
        """Start an agent, or take it from `pool`. A failure is raised by its first prompt."""
        async with AsyncExitStack() as stack:
            conversation: Conversation
            try:
                self._project.check_provider(panelist)
                find = _in_worktree if editing else _placement
                spec, view = await anyio.to_thread.run_sync(find, self._project, panelist, folder)
                if view:
                    spec = await stack.enter_async_context(self._copy_for(panelist, spec, view))
                elif panelist.tools and spec.folder != folder:
                    self._note(_NO_PROJECT.format(folder))
                may_pool = not (view or editing) and self._outlasts_the_run(folder)
                if may_pool:
                    self.pooled[panelist, folder] = None
                opener = partial(pool.open, panelist.agent) if may_pool else panelist.agent.open
                opening = resend_when_rate_limited(
                    partial(opener, spec), multi_turn=panelist.agent.multi_turn
                )
                conversation = await stack.enter_async_context(opening)
            except Exception as error:
                conversation = _FailedStart(error)
            yield conversation

    def _outlasts_the_run(self, folder: Path) -> bool:
        """Whether a folder stays after the run. A pooled agent may still be in it by then."""
        project = self._project
        return folder in map(project.exposed, (project.folder, project.root))

    @asynccontextmanager
    async def _copy_for(
        self, panelist: Panelist, spec: Spec, view: ProjectView
    ) -> AsyncIterator[Spec]:
        from parley.engine.files.copies import disk_copy

        root = view.policy.root
        linked = [path for path in view.policy.also if root in path.parents and path.is_dir()]
        if _may_write(panelist):
            self._note(_IN_A_COPY.format(panelist.agent.name))
            linked = []
        async with disk_copy(self._project, root, view.files, linked) as copy:
            folder = private_folder(copy / spec.folder.relative_to(root))
            yield replace(spec, folder=folder, policy=view.in_copy(copy, linked))


async def warm_pool(pool: Pool, project: Project, places: Iterable[tuple[Panelist, Path]]) -> None:
    """Start the ready agents ahead of need. A run will report what is wrong with the others."""
    wanted = []
    for panelist, folder in places:
        with suppress(ParleyError):  # a remote target is not on the roster
            if project.roster.refine_status(panelist.agent.status()).state == "ready":
                spec, view = await anyio.to_thread.run_sync(_placement, project, panelist, folder)
                if not view:  # a copy would be out of date by the time that it is used
                    wanted.append((panelist.agent, spec))
    pool.warm(wanted, project.settings.pool)


def _placement(project: Project, panelist: Panelist, folder: Path) -> _Placement:
    """Decide where an agent that only reads works, and whether it needs a copy."""
    agent = panelist.agent
    may_write = _may_write(panelist)
    is_confined = agent.reach in ("policy", "folder")
    needs_no_files = agent.reach == "folder" and not panelist.tools
    if needs_no_files or (is_private_folder(folder) and (is_confined or may_write)):
        folder = empty_folder(project.database)
    spec = replace(panelist.spec(folder), policy=empty_policy(project, folder))
    reads_nothing = agent.reach == "nothing" or (agent.toolless and not panelist.tools)
    if (reads_nothing and not may_write) or is_private_folder(folder):
        return _Placement(spec)
    if folder == project.database.folder / "empty":
        return _Placement(
            spec, ProjectView(empty_policy(project, folder), [], False) if may_write else None
        )
    view = project_view(project, agent, folder)
    is_enforced = _can_enforce(agent, view.policy)
    is_revision_copy = folder not in (project.folder, project.root)
    # A command that the user defined is trusted in the project, unless a folder there bars it.
    needs_copy = (
        may_write
        or (is_confined and not is_enforced and bool(view.policy.hidden or view.policy.links))
        or (view.is_barred and (is_revision_copy or not is_enforced))
    )
    return _Placement(replace(spec, policy=view.policy), view if needs_copy else None)


def _can_enforce(agent: Agent, policy: ReadPolicy) -> bool:
    """Whether the agent can be made to follow `policy` in the user's own folder."""
    names = "".join(map(str, policy.hidden))
    is_too_many = agent.max_hidden is not None and len(policy.hidden) > agent.max_hidden
    return agent.reach == "policy" and not is_too_many and well_formed(names) == names


def _in_worktree(project: Project, panelist: Panelist, folder: Path) -> _Placement:
    """Place an agent in a worktree, which holds only files that it may read. Hide `.git`."""
    home = project.database.worktrees.resolve()
    tree = home.joinpath(*folder.relative_to(home).parts[:3])  # by run, target and project
    policy = project_view(project, panelist.agent, project.root).in_copy(tree)
    store = [tree / ".git"] if (tree / ".git").exists() else []
    policy = replace(policy, hidden=(*policy.hidden, *store))
    return _Placement(replace(panelist.spec(folder, editing=True), policy=policy))


def _may_write(panelist: Panelist) -> bool:
    """Whether the agent could write files, since it has no proven read-only mode."""
    status = panelist.agent.status()
    return not status.read_only and status.state != "not_installed"
