"""Carries out the runs of a long-lived process: the language server or the MCP server."""

import asyncio
import logging
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from parley.core.errors import ParleyError, UsageError
from parley.engine.events import Event, Listener, StatusChanged
from parley.engine.execution.launcher import warm_pool
from parley.engine.execution.pool import Pool
from parley.engine.files.tree import file_fingerprint
from parley.engine.project import Project
from parley.engine.results import RunResult
from parley.engine.run import Run
from parley.engine.storage.database import Database
from parley.engine.storage.history import History

REFILL_SECONDS = 0.1  # the answer is shown first

logger = logging.getLogger(__name__)


@dataclass
class _OwnedRun:
    run: Run[RunResult]
    ended: asyncio.Event = field(default_factory=asyncio.Event)


class RunHost:
    """Starts runs in the background, with one pool of agents for all of them.

    Its methods also accept the id of a run that another process owns.
    """

    def __init__(self, database: Database) -> None:
        self.history = History(database)
        self._pool = Pool()
        self._owned: dict[str, _OwnedRun] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, run: Run[RunResult], listener: Listener | None = None) -> asyncio.Event:
        """Start a run, and return an event that is set when it has ended."""
        self._owned[run.result.run] = owned = _OwnedRun(run)
        self._spawn(self._carry_out(owned, listener))
        return owned.ended

    def prepare(self, project: Project) -> None:
        """Start the default panel and its judge, since the user seems about to ask."""
        from parley.engine.questions.fuse import choose_panel_and_judge

        if any(not owned.ended.is_set() for owned in self._owned.values()):
            return  # they would slow that run down, and its end refills the pool
        with suppress(ParleyError):  # the run will say what is wrong
            panelists, judge, _ = choose_panel_and_judge(project, None, None)
            folder = project.exposed(project.folder)
            self._spawn(
                warm_pool(
                    self._pool, project, [(panelist, folder) for panelist in (*panelists, judge)]
                )
            )

    def saved(self, file: str) -> None:
        """Note that the editor wrote or moved a file, so that no run reports it as changed."""
        for owned in self._owned.values():
            project = owned.run.project
            with suppress(OSError):
                project.saved_in_editor[project.name(file)] = file_fingerprint(Path(file))

    def latest(self) -> str:
        """The id of the newest run that is still running here."""
        running = [name for name, owned in self._owned.items() if not owned.ended.is_set()]
        if not running:
            raise UsageError("Nothing is running.")
        return running[-1]

    def result(self, run: str) -> RunResult:
        owned = self._owned.get(run)
        return owned.run.result if owned else self.history.result(run)

    async def finished(self, run: str) -> RunResult:
        """Wait for a run to end, and return its result."""
        if owned := self._owned.get(run):
            await owned.ended.wait()
            return owned.run.result
        return await self.history.finished(run)

    def cancel(self, run: str) -> None:
        if owned := self._owned.get(run):
            owned.run.cancel()
        else:
            self.history.request_cancel(run)

    def finish(self, run: str) -> None:
        """Have a review go on without the reviewers who are still working."""
        if not (owned := self._owned.get(run)):
            raise UsageError(f"Run {run} is not running here.", "Finish it where it was started.")
        owned.run.finish()

    def steer(self, run: str, text: str) -> None:
        if owned := self._owned.get(run):
            owned.run.steer(text)
        else:
            self.history.request_steering(run, text)

    async def end_all(self) -> None:
        """Interrupt every run, and end every agent."""
        self._pool.stop_warming()
        for owned in self._owned.values():
            owned.run.interrupt()
        await asyncio.gather(*self._tasks)
        await self._pool.aclose()

    def _spawn(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _carry_out(self, owned: _OwnedRun, listener: Listener | None) -> None:
        def listen(event: Event) -> None:
            if listener:
                listener(event)
            if isinstance(event, StatusChanged) and event.status != "running":
                owned.ended.set()

        try:
            await owned.run.execute_in(self._pool, listen, keep_late_replies=True)
        except ParleyError:
            pass  # the result has failed, and says why
        except Exception:
            logger.exception("Run %s failed", owned.run.result.run)
        finally:
            owned.ended.set()
            del self._owned[owned.run.result.run]
        await asyncio.sleep(REFILL_SECONDS)
        with suppress(ParleyError):  # the config may have changed during the run
            await warm_pool(self._pool, owned.run.project.reopen(), owned.run.launcher.pooled)
