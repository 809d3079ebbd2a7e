"""Runs a comparison: the same prompt goes to each target, and the results keep their order."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Self

import anyio
from anyio.abc import TaskStatus

from parley.adapters.base import AgentError
from parley.core.errors import ParleyError
from parley.core.text import fenced, headline
from parley.engine.agents.roster import Panelist
from parley.engine.compare.checks import check_patch, failure_report
from parley.engine.compare.edits import publish_patch, take_editing_turn
from parley.engine.compare.judge import AnonymizedPatches
from parley.engine.compare.patches import apply_diff, paths_in
from parley.engine.compare.worktrees import Worktrees, require_editing
from parley.engine.execution.multi_turn import MultiTurn, turns_with
from parley.engine.project import Project
from parley.engine.prompts.question import question_prompt
from parley.engine.read_access.policy import project_view
from parley.engine.requests import CompareRequest, Exchange
from parley.engine.results import Attempt, Check, CompareResult, RunStatus
from parley.engine.review.reviewers import may_see
from parley.engine.run import PlannedCall, Run
from parley.engine.storage.saved_requests import SavedCompareRequest

_SECOND_TRY = """\
Your changes are in your folder, and the user's check was run on them:

{check}

{report}

This is your last try. Correct your changes so that it passes, without weakening any test. If it \
fails for a reason that has nothing to do with your task, change nothing and say so."""


class CompareRun(Run[CompareResult]):
    """A compare run. In write mode it also makes patches, checks them, and asks a judge."""

    request: SavedCompareRequest

    def __init__(self, project: Project, request: SavedCompareRequest) -> None:
        roster = project.roster
        named = roster.named(request.panel)
        self._panelists = roster.panelists(named or roster.default_targets(editing=request.write))
        if not self._panelists:
            raise roster.no_agent_error()
        self._prompts: dict[str, str] = {}  # by target, for those that will be asked
        self._worktrees: Worktrees | None = None
        self._judge = roster.panelist(request.judge) if request.judge else None
        self._task = ""  # the prompt as the judge is shown it
        result = CompareResult(
            title=headline(request.prompt),
            folder=str(project.root),
            panel=[panelist.label for panelist in self._panelists],
            expected=len(self._panelists),
            notes=[] if named else roster.left_out(editing=request.write),
            write=request.write,
            check=request.check,
        )
        super().__init__(project, request, result)
        if request.write:
            require_editing(project, self._panelists, "Write mode")

    @classmethod
    async def plan(cls, project: Project, request: CompareRequest) -> Self:
        request = SavedCompareRequest.of(request)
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
        if run._judge:
            run._task = await question_prompt(project, request, run.result.notes)
        run.result.notes = list(dict.fromkeys(run.result.notes))
        return run

    def calls(self) -> list[PlannedCall]:
        judge = [self.planned_call(self._judge, None, "judge")] if self._judge else []
        panel = [
            self.planned_call(panelist, self._prompts[panelist.label], editing=self.request.write)
            for panelist in self._panelists
            if panelist.label in self._prompts
        ]
        return [*panel, *judge]

    async def work(self) -> RunStatus:
        slots = anyio.Semaphore(self.request.concurrency or len(self._panelists))
        async with self._worktrees_if_writing(), anyio.create_task_group() as tasks:
            for panelist in self._panelists:
                if panelist.label in self._prompts:
                    await tasks.start(self._take_turn, panelist, slots)
                else:
                    self._reuse_attempt(panelist)
                    tasks.start_soon(self._finish_check, panelist, slots)
        if self._judge:
            await self._ask_judge(self._judge)
        # Only a failed check leads to a second try, and that does not fail the run.
        failures = [attempt for attempt in self.result.failures if attempt.role != "fixer"]
        if sum(attempt.role == "panelist" for attempt in failures) == len(self._panelists):
            return "failed"
        return "partial" if failures else "complete"

    def conclude(self) -> None:
        begun = sum(attempt.role == "panelist" for attempt in self.result.attempts)
        for panelist in self._panelists[begun:]:
            if panelist.label in self._prompts:
                self.add(
                    Attempt(target=panelist.label, agent=panelist.agent.name, status="cancelled")
                )
            else:
                self._reuse_attempt(panelist)

    def _reuse_attempt(self, panelist: Panelist) -> None:
        """Reuse a target's attempt and patch from the run that this one retries."""
        self.add(self.request.kept[panelist.label].model_copy(update={"reused": True}))
        if patch := self.request.kept_patches.get(panelist.label):
            publish_patch(self, patch)

    @asynccontextmanager
    async def _worktrees_if_writing(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            if self.request.write:
                opening = Worktrees.of(self.result, self.project, self.request.buffers)
                self._worktrees = await stack.enter_async_context(opening)
            yield

    async def _take_turn(
        self, panelist: Panelist, slots: anyio.Semaphore, *, task_status: TaskStatus[None]
    ) -> None:
        """Run one target. It signals its start as its attempt begins, to keep those in order."""
        async with slots:
            if self._worktrees:
                await self._write(panelist, self._worktrees, task_status)
            else:
                task_status.started()
                await self.ask(panelist, self._prompts[panelist.label])

    async def _write(
        self, panelist: Panelist, worktrees: Worktrees, task_status: TaskStatus[None]
    ) -> None:
        try:
            folder = await self._prepare(panelist, worktrees)
        except ParleyError as error:
            task_status.started()
            with self.attempt(panelist.label, panelist.agent.name):
                raise AgentError("refused", error.cause, error.remedy) from error
            return
        async with turns_with(self, panelist, folder) as turns:
            task_status.started()
            with self.attempt(panelist.label, panelist.agent.name) as attempt:
                await take_editing_turn(
                    self, worktrees, turns, attempt, self._prompts[panelist.label]
                )
            if attempt.status == "complete":
                await self._check_and_correct(panelist, worktrees, turns)

    async def _check_and_correct(
        self, panelist: Panelist, worktrees: Worktrees, turns: MultiTurn
    ) -> None:
        """Check a target's patch, and give it a second try if the check fails."""
        check = await self._check(panelist, worktrees)
        if not (check and check.status == "failed" and self.request.second_try):
            return
        line = fenced(self.request.check or "")
        prompt = _SECOND_TRY.format(check=line, report=failure_report(check))
        with self.attempt(panelist.label, panelist.agent.name, "fixer", 2) as attempt:
            await take_editing_turn(self, worktrees, turns, attempt, prompt)
        await self._check(panelist, worktrees)

    async def _finish_check(self, panelist: Panelist, slots: anyio.Semaphore) -> None:
        """Check a reused patch, in case its run ended before its check did."""
        if self._worktrees:
            async with slots:
                await self._check(panelist, self._worktrees)

    async def _check(self, panelist: Panelist, worktrees: Worktrees) -> Check | None:
        """Run the check on a target's patch, unless it has been run on that very patch."""
        patch = self.result.patch(panelist.label)
        line = self.request.check
        if line and patch and not patch.check:
            try:
                patch.check = await check_patch(self, worktrees, line, patch)
            except ParleyError as error:
                self.note(f"The patch of {panelist.label} was not checked. {error.cause}")
            publish_patch(self, patch)
        return patch.check if patch else None

    async def _ask_judge(self, judge: Panelist) -> None:
        patches = [patch for patch in self.result.patches if patch.files]
        names = {name for patch in patches for name in paths_in(patch)}
        if barred := [n for n in sorted(names) if not may_see(self.project, judge.agent, n)]:
            self.note(f"{judge.label} may not read {barred[0]}, so nobody judged.")
        elif len(patches) < 2:
            self.note("There are not two patches to choose from, so nobody judged.")
        else:
            anonymized = AnonymizedPatches(patches, self.result.attempts)
            with self.attempt(judge.label, judge.agent.name, "judge") as attempt:
                async with self.launch(judge) as conversation:
                    reply = await self.stream_reply(
                        attempt, conversation, anonymized.prompt(self._task)
                    )
                self.result.recommendation = anonymized.recommendation(judge.label, reply)

    async def _prepare(self, panelist: Panelist, worktrees: Worktrees) -> Path:
        """Make a target's worktree, with its patch from an earlier run if it has one."""
        view = await anyio.to_thread.run_sync(
            project_view, self.project, panelist.agent, self.project.root
        )
        tree = await worktrees.make(panelist.label, view)
        if draft := self.request.drafts.get(panelist.label):
            try:
                await apply_diff(draft, tree)
            except ParleyError:
                self.note(
                    f"{panelist.label} starts from your files: its last patch no longer applies."
                )
        return self._within(tree)

    def _within(self, tree: Path) -> Path:
        """Return the worktree's counterpart of the folder that the user is in."""
        folder = tree / self.folder.relative_to(self.project.root)
        folder.mkdir(parents=True, exist_ok=True)
        return folder
