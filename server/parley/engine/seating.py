"""Decides in which folder each agent of a run works, and starts it there."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import anyio

from parley.adapters.base import Agent, AgentError, AgentEvent, Conversation, Invocation, Spec
from parley.adapters.policy import ReadPolicy
from parley.core.errors import ParleyError
from parley.core.files import private_folder
from parley.core.text import well_formed
from parley.engine.access import bare_policy, view_of
from parley.engine.pool import Pool
from parley.engine.project import Project, empty_folder, is_private
from parley.engine.resending import resending
from parley.engine.roster import Seat
from parley.engine.visibility import View

_IN_A_COPY = "{} has no proven read-only mode, so it works in a throwaway copy of the project."
_NO_PROJECT = "{} holds your home or credentials, so agents cannot read it. Run in a project."


@dataclass(frozen=True)
class _Absent:
    """Stands in for an agent that could not start. It raises that error when it is prompted."""

    error: Exception

    def send(self, prompt: str) -> AsyncGenerator[AgentEvent]:
        raise self.error


class _Place(NamedTuple):
    """Where an agent would work, and what it may read there."""

    spec: Spec
    to_copy: View | None = None  # set if it must work in a copy instead


class Seating:
    """Starts the agents of one run: in the project, in a copy of it, or in a worktree."""

    def __init__(self, project: Project, note: Callable[[str], None]) -> None:
        self.pooled: dict[tuple[Seat, Path], None] = {}  # an ordered set, to refill the pool
        self._project = project
        self._note = note

    def invocation(self, seat: Seat, folder: Path, *, editing: bool) -> Invocation | None:
        """The command that would start the agent, for a dry run. None if it cannot start."""
        if not editing and _may_write(seat):
            self._note(_IN_A_COPY.format(seat.agent.name))
        try:
            self._project.check_provider(seat)
        except AgentError as refusal:
            self._note(str(refusal))
            return None
        with suppress(ParleyError):
            spec = _place(self._project, seat, folder).spec
            return seat.agent.invocation(replace(spec, access="edit") if editing else spec)
        return None

    @asynccontextmanager
    async def open(
        self, pool: Pool, seat: Seat, folder: Path, *, editing: bool
    ) -> AsyncIterator[Conversation]:
        """Start an agent, or take it from `pool`. A failure is raised by its first prompt."""
        async with AsyncExitStack() as stack:
            conversation: Conversation
            try:
                self._project.check_provider(seat)
                find = _in_worktree if editing else _place
                spec, view = await anyio.to_thread.run_sync(find, self._project, seat, folder)
                if view:
                    spec = await stack.enter_async_context(self._copy_for(seat, spec, view))
                elif seat.tools and spec.folder != folder:
                    self._note(_NO_PROJECT.format(folder))
                may_pool = not (view or editing) and self._outlasts_the_run(folder)
                if may_pool:
                    self.pooled[seat, folder] = None
                opener = partial(pool.open, seat.agent) if may_pool else seat.agent.open
                opening = resending(partial(opener, spec), multi_turn=seat.agent.multi_turn)
                conversation = await stack.enter_async_context(opening)
            except Exception as error:
                conversation = _Absent(error)
            yield conversation

    def _outlasts_the_run(self, folder: Path) -> bool:
        """Whether a folder stays after the run. A pooled agent may still be in it by then."""
        project = self._project
        return folder in map(project.exposed, (project.folder, project.root))

    @asynccontextmanager
    async def _copy_for(self, seat: Seat, spec: Spec, view: View) -> AsyncIterator[Spec]:
        from parley.engine.copies import duplicate

        root = view.policy.root
        linked = [path for path in view.policy.also if root in path.parents and path.is_dir()]
        if _may_write(seat):
            self._note(_IN_A_COPY.format(seat.agent.name))
            linked = []
        async with duplicate(self._project, root, view.files, linked) as copy:
            folder = private_folder(copy / spec.folder.relative_to(root))
            yield replace(spec, folder=folder, policy=view.in_copy(copy, linked))


async def warm(pool: Pool, project: Project, places: Iterable[tuple[Seat, Path]]) -> None:
    """Start the ready agents ahead of need. A run will report what is wrong with the others."""
    wanted = []
    for seat, folder in places:
        with suppress(ParleyError):  # a remote target is not on the roster
            if project.roster.qualify(seat.agent.status()).state == "ready":
                spec, view = await anyio.to_thread.run_sync(_place, project, seat, folder)
                if not view:  # a copy would be out of date by the time that it is used
                    wanted.append((seat.agent, spec))
    pool.warm(wanted, project.settings.pool)


def _place(project: Project, seat: Seat, folder: Path) -> _Place:
    """Decide where an agent that only reads works, and whether it needs a copy."""
    agent = seat.agent
    may_write = _may_write(seat)
    is_confined = agent.reach in ("policy", "folder")
    needs_no_files = agent.reach == "folder" and not seat.tools
    if needs_no_files or (is_private(folder) and (is_confined or may_write)):
        folder = empty_folder(project.database)
    spec = replace(seat.spec(folder), policy=bare_policy(project, folder))
    reads_nothing = agent.reach == "nothing" or (agent.toolless and not seat.tools)
    if (reads_nothing and not may_write) or is_private(folder):
        return _Place(spec)
    if folder == project.database.folder / "empty":
        return _Place(spec, View(bare_policy(project, folder), [], False) if may_write else None)
    view = view_of(project, agent, folder)
    is_enforced = _can_be_told(agent, view.policy)
    is_export = folder not in (project.folder, project.root)
    # A command that the user defined is trusted in the project, unless a folder there bars it.
    needs_copy = (
        may_write
        or (is_confined and not is_enforced and bool(view.policy.hidden or view.policy.links))
        or (view.is_barred and (is_export or not is_enforced))
    )
    return _Place(replace(spec, policy=view.policy), view if needs_copy else None)


def _can_be_told(agent: Agent, policy: ReadPolicy) -> bool:
    """Whether the agent can be made to follow `policy` in the user's own folder."""
    names = "".join(map(str, policy.hidden))
    is_too_many = agent.max_hidden is not None and len(policy.hidden) > agent.max_hidden
    return agent.reach == "policy" and not is_too_many and well_formed(names) == names


def _in_worktree(project: Project, seat: Seat, folder: Path) -> _Place:
    """Place an agent in a worktree, which holds only files that it may read. Hide `.git`."""
    home = project.database.worktrees.resolve()
    tree = home.joinpath(*folder.relative_to(home).parts[:3])  # by run, target and project
    policy = view_of(project, seat.agent, project.root).in_copy(tree)
    store = [tree / ".git"] if (tree / ".git").exists() else []
    policy = replace(policy, hidden=(*policy.hidden, *store))
    return _Place(replace(seat.spec(folder, editing=True), policy=policy))


def _may_write(seat: Seat) -> bool:
    status = seat.agent.status()
    return not status.read_only and status.state != "not_installed"
