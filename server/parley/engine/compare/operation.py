"""The same prompt to each target, with the results in the order of the targets."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Self

import anyio
from anyio.abc import TaskStatus

from parley.adapters.base import AgentError
from parley.adapters.discovery import find_program, search_path
from parley.core.errors import ParleyError, UsageError
from parley.core.text import headline
from parley.engine.access import view_of
from parley.engine.ask import question_prompt
from parley.engine.compare import wording
from parley.engine.compare.checks import run_check
from parley.engine.compare.patches import apply_diff
from parley.engine.compare.worktrees import Worktrees
from parley.engine.events import PatchChanged
from parley.engine.project import Project
from parley.engine.requests import CompareRequest, Exchange
from parley.engine.results import Attempt, CompareResult, Patch, RunStatus
from parley.engine.roster import Seat
from parley.engine.run import PlannedCall, Run

CHECK_SECONDS = 600  # unless the user has set a timeout


class Compare(Run[CompareResult]):
    request: CompareRequest

    def __init__(self, project: Project, request: CompareRequest) -> None:
        roster = project.roster
        named = roster.named(request.panel)
        self._seats = roster.seats(named or roster.detected(editing=request.write))
        if not self._seats:
            raise roster.nobody()
        self._prompts: dict[str, str] = {}  # of those who are to be asked
        self._worktrees: Worktrees | None = None
        result = CompareResult(
            title=headline(request.prompt),
            folder=str(project.root),
            panel=[seat.label for seat in self._seats],
            expected=len(self._seats),
            notes=[] if named else roster.left_out(editing=request.write),
            write=request.write,
            check=request.check,
        )
        super().__init__(project, request, result)
        if request.write:
            self._require_means_to_write()

    @classmethod
    async def plan(cls, project: Project, request: CompareRequest) -> Self:
        run = cls(project, request)
        by_conversation: dict[tuple[str, ...], str] = {}
        for label in (label for label in run.result.panel if label not in request.kept):
            # In a follow-up each target is reminded of its own replies, not of its rivals'.
            own = [
                Exchange(question=said.question, answer=said.replies.get(label, said.answer))
                for said in request.earlier
            ]
            if (key := tuple(said.answer for said in own)) not in by_conversation:
                question = request.model_copy(update={"earlier": own})
                by_conversation[key] = await question_prompt(project, question, run.result.notes)
            run._prompts[label] = by_conversation[key]
        run.result.notes = list(dict.fromkeys(run.result.notes))
        return run

    def calls(self) -> list[PlannedCall]:
        return [
            self.planned(seat, self._prompts[seat.label], editing=self.request.write)
            for seat in self._seats
            if seat.label in self._prompts
        ]

    async def work(self) -> RunStatus:
        slots = anyio.Semaphore(self.request.concurrency or len(self._seats))
        async with self._writing(), anyio.create_task_group() as tasks:
            for seat in self._seats:
                if seat.label in self._prompts:
                    await tasks.start(self._take_turn, seat, slots)
                else:
                    self._carry_over(seat)
                    tasks.start_soon(self._finish_check, seat, slots)
        failed = len(self.result.failures)
        return "failed" if failed == len(self._seats) else "partial" if failed else "complete"

    def conclude(self) -> None:
        for seat in self._seats[len(self.result.attempts) :]:
            if seat.label in self._prompts:
                self.add(Attempt(target=seat.label, agent=seat.agent.name, status="cancelled"))
            else:
                self._carry_over(seat)

    def _require_means_to_write(self) -> None:
        if not find_program("git", search_path(None)):
            raise UsageError("Write mode needs git.", "Install it.")
        if self.folder != self.project.folder:
            raise UsageError("Write mode needs a project.", "Run it in the project's folder.")
        for seat in self._seats:
            if not seat.agent.can_edit:
                able = [
                    name for name, agent in self.project.roster.agents.items() if agent.can_edit
                ]
                raise UsageError(
                    f"{seat.label} cannot be given edit access.",
                    f"Write mode works with {', '.join(able)}.",
                )

    def _carry_over(self, seat: Seat) -> None:
        self.add(self.request.kept[seat.label].model_copy(update={"reused": True}))
        if patch := self.request.kept_patches.get(seat.label):
            self._publish(patch)

    @asynccontextmanager
    async def _writing(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            if self.request.write:
                opening = Worktrees.of(self.result, self.project.database, self.request.buffers)
                self._worktrees = await stack.enter_async_context(opening)
            yield

    async def _take_turn(
        self, seat: Seat, slots: anyio.Semaphore, *, task_status: TaskStatus[None]
    ) -> None:
        """Reports that it has started just as its attempt begins, which keeps those in order."""
        async with slots:
            if self._worktrees:
                await self._write(seat, self._worktrees, task_status)
            else:
                task_status.started()
                await self.ask(seat, self._prompts[seat.label])

    async def _write(self, seat: Seat, worktrees: Worktrees, task_status: TaskStatus[None]) -> None:
        try:
            folder = await self._prepare(seat, worktrees)
        except ParleyError as error:
            task_status.started()
            with self.attempt(seat.label, seat.agent.name):
                raise AgentError("refused", error.cause, error.remedy) from error
            return
        task_status.started()
        with self.attempt(seat.label, seat.agent.name) as attempt:
            try:
                async with self.seated(seat, worktree=folder) as conversation:
                    await self.hear(attempt, conversation, self._prompts[seat.label])
            except AgentError as error:
                # A program that edits and says nothing has still answered.
                if error.kind != "no_answer" or not (await worktrees.patch(seat.label)).files:
                    raise
            finally:
                with anyio.CancelScope(shield=True):  # half a change was paid for too
                    patch = await self._keep_patch(seat, worktrees)
        if attempt.status == "complete" and self.request.check:
            await worktrees.complete(seat.label)
            await self._check(patch, folder)

    async def _finish_check(self, seat: Seat, slots: anyio.Semaphore) -> None:
        """A patch that is reused may be of a run that ended before its check did."""
        patch, worktrees = self.result.patch(seat.label), self._worktrees
        if not (self.request.check and worktrees and patch) or patch.check:
            return
        async with slots:
            try:
                tree = await worktrees.make(seat.label)
                if patch.diff:
                    await apply_diff(patch.diff, tree)
            except ParleyError as error:
                self.note(f"The patch of {seat.label} was not checked. {error.cause}")
            else:
                await self._check(patch, self._within(tree))

    async def _check(self, patch: Patch, folder: Path) -> None:
        if line := self.request.check:
            timeout = CHECK_SECONDS if self.timeout is None else self.timeout or None
            patch.check = await run_check(line, folder, self.project.root, timeout)
            self._publish(patch)

    async def _prepare(self, seat: Seat, worktrees: Worktrees) -> Path:
        view = await anyio.to_thread.run_sync(view_of, self.project, seat.agent, self.project.root)
        tree = await worktrees.make(seat.label, view)
        if draft := self.request.drafts.get(seat.label):
            try:
                await apply_diff(draft, tree)
            except ParleyError:
                self.note(f"{seat.label} starts from your files: its last patch no longer applies.")
        return self._within(tree)

    def _within(self, tree: Path) -> Path:
        """The worktree's counterpart of the folder that the user is in."""
        folder = tree / self.folder.relative_to(self.project.root)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    async def _keep_patch(self, seat: Seat, worktrees: Worktrees) -> Patch:
        try:
            patch = await worktrees.patch(seat.label)
        except ParleyError as error:
            cause = f"The changes of {seat.label} could not be kept. {error.cause}"
            raise AgentError("unreadable", cause, error.remedy) from error
        if patch.left_out:
            self.note(wording.left_out(patch))
        self._publish(patch)
        self.save()
        worktrees.saved(seat.label)
        return patch

    def _publish(self, patch: Patch) -> None:
        self.result.add_patch(patch)
        self.emit(PatchChanged(patch=patch.model_copy()))
