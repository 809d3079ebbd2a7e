"""The state of the server and of one tool call, and how a call starts and waits for a run."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from parley.adapters.hosts.known_hosts import HOST_VARIABLE
from parley.core.errors import UsageError
from parley.engine.host import RunHost
from parley.engine.operations import plan
from parley.engine.project import Project, empty_folder
from parley.engine.reporting.phrases import summary
from parley.engine.requests import AnyRequest
from parley.engine.results import RunResult
from parley.engine.run import Run
from parley.engine.settings.config import ProjectSettings, load_settings
from parley.engine.storage.database import Database
from parley.mcp.guards import check_allows_caller, is_off_limits
from parley.mcp.replies import describe_run

PROGRESS_SECONDS = 2


class McpSession:
    """The state that lasts as long as the host is connected."""

    def __init__(self, folder: Path, wait_seconds: float) -> None:
        self.folder = folder.resolve()
        self.wait_seconds = wait_seconds  # how long a call waits for its run
        self.database = Database()
        self.host = RunHost(self.database)
        self.started: dict[str, RunResult] = {}
        self.hub_tasks: list[asyncio.Task[object]] = []
        self.is_caught_up = False  # with the room whose key the server was started with
        self.stays_on_this_machine = False  # true unless the user chose the hub's tools
        # An agent's sessions in one repository share a hub identity. These tell them apart.
        self.started_at = time.time()
        self.seen_messages: set[str] = set()  # the ids of those that it sent or received


@dataclass(frozen=True)
class ToolCall:
    """One call of a tool. It opens projects and starts runs within the caller's limits."""

    session: McpSession
    report: Callable[[float, str], Awaitable[None]]  # progress: seconds so far, and in words
    confirm: Callable[[str], Awaitable[bool | None]]  # asks the user. None: there is no answer
    client: str = ""  # the name by which the host introduced itself, such as "some-agent-cli"
    started_at: float = field(default_factory=time.monotonic)

    def caller(self, project: Project) -> str | None:
        """Return the name of the calling agent, if it is one that Parley knows."""
        name = os.environ.get(HOST_VARIABLE) or self.client
        for guess in (name, name.partition("-")[0]):
            with suppress(UsageError):
                return project.roster.find(guess).name
        return None

    def project(self, cwd: str | None) -> Project:
        """Return the project that `cwd` names. Raise if the calling agent may not see it."""
        folder = self.session.folder / os.path.expanduser(cwd or "")  # noqa: PTH111
        project = Project(folder, self.session.database)
        check_allows_caller(project, self.session.folder)
        return project

    def open_project(self, cwd: str | None) -> Project:
        """Return the project for a tool that uses its files. Private folders are refused too."""
        project = self.project(cwd)
        if is_off_limits(project.folder, self.session.folder):
            raise UsageError(f"{project.folder} is not a project.", "Give a project as cwd.")
        return project

    async def plan(self, request: AnyRequest, cwd: str | None) -> Run[RunResult]:
        """Plan a run in `cwd`. In a private folder, its agents get an empty folder instead."""
        database = self.session.database
        folder = self.project(cwd).folder
        # A prompt can quote the caller's own project, so its rules hold wherever `cwd` points.
        allowed = load_settings(self.session.folder).allowed_agents
        limits = None if allowed is None else ProjectSettings(allowed_agents=allowed)
        run = await plan(request, folder, database, limits)
        check_allows_caller(run.project, self.session.folder)
        if is_off_limits(run.folder, self.session.folder):
            run.result.notes.append(f"Agents cannot read {run.folder}. Give a project as cwd.")
            run.folder = empty_folder(database)
        return run

    async def start_and_wait(self, run: Run[RunResult]) -> str:
        """Start a run. Return its outcome, or its id if it outlasts the call."""
        self.session.started[run.result.run] = run.result
        return await self._await(run.result.run, self.session.host.start(run).wait())

    async def wait_for(self, run: str) -> str:
        if (result := self.result(run)).status != "running":
            return describe_run(result)
        return await self._await(run, self.session.host.finished(run))

    def result(self, run: str) -> RunResult:
        """Return a run's result so far. Raise if the caller may not see its project."""
        if own := self.session.started.get(run):
            return own
        result = self.session.host.result(run)
        self.project(result.folder)
        return result

    async def _await(self, run: str, end: Awaitable[object]) -> str:
        """Report progress until the run ends or the host is about to give up on the call."""
        ending = asyncio.ensure_future(end)
        try:
            while (
                not ending.done()
                and (left := self.session.wait_seconds - self._elapsed_seconds) > 0
            ):
                await self.report(self._elapsed_seconds, summary(self.result(run)))
                await asyncio.wait([ending], timeout=min(left, PROGRESS_SECONDS))
        except asyncio.CancelledError:
            if run in self.session.started:
                self.session.host.cancel(run)
            raise
        finally:
            ending.cancel()
        return describe_run(self.result(run))

    @property
    def _elapsed_seconds(self) -> float:
        return time.monotonic() - self.started_at
