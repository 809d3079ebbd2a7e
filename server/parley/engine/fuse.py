"""Fuse: a panel answers independently, and a judge makes one answer of the replies."""

from typing import Self

import anyio

from parley.adapters.base import Conversation
from parley.core.errors import UsageError
from parley.core.text import headline
from parley.engine.ask import question_prompt
from parley.engine.judging import Hearing
from parley.engine.project import Project
from parley.engine.requests import FuseRequest
from parley.engine.results import Attempt, FuseResult, RunStatus
from parley.engine.roster import Seat
from parley.engine.run import PlannedCall, Run


class Fuse(Run[FuseResult]):
    def __init__(self, project: Project, request: FuseRequest) -> None:
        roster = project.roster
        named = roster.named(request.panel)
        targets = named or roster.detected()
        notes = [] if named else roster.left_out()
        if not targets:
            raise roster.nobody()
        if len(targets) == 1:
            if project.settings.max_panel == 1:
                raise UsageError("A fuse needs two seats, and max_panel is 1.")
            notes.append(f"{targets[0]} is the only panelist, so it answers twice, independently.")
            targets = targets * 2
        self._seats = roster.seats(targets)
        judge = request.judge or project.settings.judge
        ready = (seat for seat in self._seats if seat.agent.status().state == "ready")
        self._judge = roster.seat(judge) if judge else next(ready, self._seats[0])
        self._prompt = ""
        result = FuseResult(
            title=headline(request.prompt),
            folder=str(project.root),
            panel=[seat.label for seat in self._seats],
            expected=len(self._seats),
            notes=notes,
        )
        super().__init__(project, request, result)

    @classmethod
    async def plan(cls, project: Project, request: FuseRequest) -> Self:
        run = cls(project, request)
        run._prompt = await question_prompt(project, request, run.result.notes)
        return run

    def calls(self) -> list[PlannedCall]:
        panel = [self.planned(seat, self._prompt) for seat in self._seats]
        return [*panel, self.planned(self._judge, None, "judge")]

    async def work(self) -> RunStatus:
        heard = anyio.Event()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._hear_panel, heard)
            # The judge starts up while the panel works.
            async with self.seated(self._judge) as judge:
                await heard.wait()
                if len(self._replies()) < 2:
                    return "partial" if self._replies() else "failed"
                if all(failed.target != self._judge.label for failed in self.result.failures):
                    await self._try_judge(self._judge, judge)

        for seat in self._stand_ins():
            if self.result.judge:
                break
            self.note(f"The judge failed, so {seat.label} was asked instead.")
            async with self.seated(seat) as judge:
                await self._try_judge(seat, judge)
        return "complete" if self.result.judge and not self.result.failures else "partial"

    def conclude(self) -> None:
        replies = self._replies()
        if self.result.judge or not replies:
            return
        if len(replies) == 1:
            self.note(f"Only {replies[0].target} answered, so this is its reply, not a fusion.")
            self.result.answer = replies[0].text.strip()
        else:
            self.note("No judge gave a verdict, so the replies are shown as they are.")
            self.result.answer = "\n\n".join(
                f"### {reply.target}\n\n{reply.text.strip()}" for reply in replies
            )

    async def _hear_panel(self, heard: anyio.Event) -> None:
        async with anyio.create_task_group() as panel:
            for seat in self._seats:
                panel.start_soon(self.ask, seat, self._prompt)
        heard.set()

    async def _try_judge(self, seat: Seat, conversation: Conversation) -> None:
        hearing = Hearing(self._replies())
        with self.attempt(seat.label, seat.agent.name, "judge") as attempt:
            await self.hear(attempt, conversation, hearing.prompt(self._prompt))
            verdict = hearing.verdict(attempt.text)
            self.result.judge = seat.label
            self.result.answer = verdict.answer
            self.result.consensus = verdict.consensus
            self.result.disagreements = verdict.disagreements
            self.result.blind_spots = verdict.blind_spots

    def _replies(self) -> list[Attempt]:
        return [a for a in self.result.attempts if a.role == "panelist" and a.status == "complete"]

    def _stand_ins(self) -> list[Seat]:
        """The panelists that have shown that they work, once each."""
        answered = {reply.target for reply in self._replies()}
        seats = {(s.agent, s.target): s for s in reversed(self._seats) if s.label in answered}
        seats.pop((self._judge.agent, self._judge.target), None)
        return [seat for seat in self._seats if seat in seats.values()]
