"""Where each agent of a run works, and how it is started there."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from parley.adapters.base import AgentError, AgentEvent, Conversation, Invocation, Spec
from parley.core.errors import ParleyError
from parley.core.files import private_folder
from parley.engine.pool import Pool
from parley.engine.project import Project
from parley.engine.resending import resending
from parley.engine.roster import Seat

_IN_A_COPY = "{} has no proven read-only mode, so it works in a throwaway copy of the project."


@dataclass(frozen=True)
class _Absent:
    """An agent that could not start. It fails when its turn comes, like any other."""

    error: Exception

    def send(self, prompt: str) -> AsyncGenerator[AgentEvent]:
        raise self.error


class Seating:
    def __init__(self, project: Project, note: Callable[[str], None]) -> None:
        self.pooled: dict[tuple[Seat, Path], None] = {}  # who could have been started ahead
        self._project, self._note = project, note

    def invocation(self, seat: Seat, folder: Path, *, editing: bool) -> Invocation | None:
        if not editing and _needs_a_copy(seat):
            self._note(_IN_A_COPY.format(seat.agent.name))
        try:
            self._project.check_provider(seat)
        except AgentError as refusal:
            self._note(str(refusal))
            return None
        with suppress(AgentError):
            return seat.agent.invocation(seat.spec(folder, editing=editing))
        return None

    @asynccontextmanager
    async def seat(
        self, pool: Pool, seat: Seat, folder: Path, *, editing: bool
    ) -> AsyncIterator[Conversation]:
        async with AsyncExitStack() as stack:
            conversation: Conversation
            try:
                self._project.check_provider(seat)
                if not editing and _needs_a_copy(seat):
                    folder = await stack.enter_async_context(self._copy_for(seat, folder))
                spec = seat.spec(folder, editing=editing)
                if may_pool := self._outlasts_the_run(spec):
                    self.pooled[seat, folder] = None
                opener = partial(pool.open, seat.agent) if may_pool else seat.agent.open
                conversation = await stack.enter_async_context(resending(partial(opener, spec)))
            except Exception as error:
                conversation = _Absent(error)
            yield conversation

    def _outlasts_the_run(self, spec: Spec) -> bool:
        """An agent must have left a worktree, an export or a copy before that is removed."""
        project = self._project
        homes = map(project.exposed, (project.folder, project.root))
        return spec.access == "read" and spec.folder in homes

    @asynccontextmanager
    async def _copy_for(self, seat: Seat, folder: Path) -> AsyncIterator[Path]:
        from parley.engine.copies import duplicate

        root = self._project.root if folder == self._project.folder else folder
        async with duplicate(root) as copy:
            self._note(_IN_A_COPY.format(seat.agent.name))
            yield private_folder(copy / folder.relative_to(root))


def warm(pool: Pool, project: Project, places: Iterable[tuple[Seat, Path]]) -> None:
    """Start those that are ready to work. What is wrong with the rest is for a run to tell."""
    wanted = []
    for seat, folder in places:
        with suppress(ParleyError):  # a remote target is not on the roster
            if project.roster.qualify(seat.agent.status()).state == "ready":
                wanted.append((seat.agent, seat.spec(folder)))
    pool.warm(wanted, project.settings.pool)


def _needs_a_copy(seat: Seat) -> bool:
    status = seat.agent.status()
    return not status.read_only and status.state != "not_installed"
