"""Fuse: a panel answers independently, and a judge makes one answer of the replies."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import anyio

from parley.adapters.base import Conversation
from parley.core.errors import UsageError
from parley.core.text import headline
from parley.engine.ask import question_prompt
from parley.engine.config import Panel
from parley.engine.judging import Hearing, Verdict, deeper_question
from parley.engine.project import Project
from parley.engine.requests import FuseRequest
from parley.engine.results import Attempt, FuseResult, RunStatus, target_of
from parley.engine.roster import Seat
from parley.engine.run import PlannedCall, Run

QUORUM = 2


def choose_lineup(
    project: Project, panel: Panel | None, judge: str | None
) -> tuple[list[Seat], Seat, list[str]]:
    """The panel, the judge, and notes on how they were chosen."""
    roster = project.roster
    named = roster.named(panel)
    targets = named or roster.detected()
    notes = [] if named else roster.left_out()
    if not targets:
        raise roster.nobody()
    if len(targets) == 1:
        if project.settings.max_panel == 1:
            raise UsageError("A fuse needs two seats, and max_panel is 1.")
        notes.append(f"{targets[0]} is the only panelist, so it answers twice, independently.")
        targets = targets * 2
    seats = roster.seats(targets)
    judge = judge or project.settings.judge
    ready = (seat for seat in seats if seat.agent.status().state == "ready")
    return seats, _as_judge(roster.seat(judge) if judge else next(ready, seats[0])), notes


def _as_judge(seat: Seat) -> Seat:
    """All that a judge weighs is in its prompt, and each tool call would be another round trip."""
    return replace(seat, tools=False)


class Fuse(Run[FuseResult]):
    def __init__(self, project: Project, request: FuseRequest) -> None:
        self._seats, self._judge, notes = choose_lineup(project, request.panel, request.judge)
        if request.judge_model:
            target = self._judge.target.with_model(request.judge_model)
            self._judge = _as_judge(project.roster.seat(str(target)))
        self._prompt, self._rounds = "", request.rounds
        self._kept_verdict = request.kept_verdict
        self._first_replies = [
            Attempt(
                target=s.label,
                agent=s.agent.name,
                status="complete",
                text=request.kept[s.label],
                reused=True,
            )
            for s in self._seats
            if s.label in request.kept
        ]
        self._unheard = [seat for seat in self._seats if seat.label not in request.kept]
        result = FuseResult(
            title=headline(request.prompt),
            folder=str(project.root),
            panel=[seat.label for seat in self._seats],
            expected=len(self._seats),
            notes=notes,
            attempts=self._first_replies,
        )
        super().__init__(project, request, result)

    @classmethod
    async def plan(cls, project: Project, request: FuseRequest) -> Self:
        run = cls(project, request)
        run._prompt = await question_prompt(project, request, run.result.notes)
        return run

    def calls(self) -> list[PlannedCall]:
        panel = [self.planned(seat, self._prompt) for seat in self._unheard]
        return [*panel, self.planned(self._judge, None, "judge")]

    async def work(self) -> RunStatus:
        replies = self._first_replies
        verdict = await self._round(self._unheard, self._prompt, replies)
        if not replies:
            return "failed"
        while verdict and verdict.leaves_questions and self.result.rounds < self._rounds:
            seats = [seat for seat in self._seats if seat.label in self.result.heard]
            self.result.expected += len(seats)
            verdict = await self._round(
                seats, deeper_question(self._prompt, verdict), replies := []
            )
            if not verdict:
                self.note("A further round failed, so the answer is that of the round before.")
        is_whole = verdict and not (self.result.failures or self.result.left_out)
        return "complete" if is_whole else "partial"

    def conclude(self) -> None:
        replies = self._first_replies
        if self.result.judge or not replies:
            return
        if len(replies) == 1:
            self.note(f"Only {replies[0].target} answered, so this is its reply, not a fusion.")
            self.result.answer = replies[0].text.strip()
        else:
            self.note("No judge gave a verdict, so the replies are shown as they are.")
            self.result.answer = "\n\n".join(
                f"### {reply.target}\n\n{reply.text.strip()}"
                for reply in sorted(
                    replies, key=lambda reply: self.result.panel.index(reply.target)
                )
            )

    async def _round(
        self, seats: Sequence[Seat], prompt: str, replies: list[Attempt]
    ) -> Verdict | None:
        """Add the replies of `seats` to `replies`, and have them judged."""
        sitting = _Sitting(seats, replies)
        for seat in seats:
            self.start_aside(self._hear, seat, prompt, sitting)
        async with self.seated(self._judge) as judge:  # it starts up while the panel works
            await self._await_panel(sitting)
            if len(replies) < QUORUM or self._reuses_verdict(replies):
                return None
            heard = list(replies)
            can_judge = self._judge.label not in self._unfit()
            verdict = await self._judged(self._judge, judge, prompt, heard) if can_judge else None

        for seat in (seat for seat in self._seats if seat.label in {r.target for r in heard}):
            if not verdict and target_of(seat.label) not in self._failed_judges():
                self.note(
                    f"{self._judge.label} could not judge, so {seat.label} was asked instead."
                )
                async with self.seated(_as_judge(seat)) as judge:
                    verdict = await self._judged(seat, judge, prompt, heard)
        return verdict

    def _reuses_verdict(self, replies: Sequence[Attempt]) -> bool:
        """A retry that brings no new reply does not pay a judge again."""
        kept, self._kept_verdict = self._kept_verdict, None
        if kept is None or set(kept.heard) != {reply.target for reply in replies}:
            return False
        for name in (*Verdict.__annotations__, "judge", "heard", "rounds"):
            setattr(self.result, name, getattr(kept, name))
        return True

    async def _hear(self, seat: Seat, prompt: str, sitting: "_Sitting") -> None:
        attempt = await self.ask(seat, prompt)
        sitting.ended(seat, attempt)
        if seat.label in self.result.left_out and attempt.status == "complete":
            self.save()  # first, since a retry reads the stored run
            self.note(f"{seat.label} has answered since. Retry this run to fold its reply in.")

    async def _await_panel(self, sitting: "_Sitting") -> None:
        began = time.monotonic()
        await sitting.quorate.wait()
        # Slow questions are slow for everyone, so the grace is at least the time taken so far.
        grace = self.project.settings.grace and max(
            self.project.settings.grace, time.monotonic() - began
        )
        with anyio.move_on_after(grace or None):
            await sitting.over.wait()
        for label in sitting.awaited:
            self.result.left_out.append(label)
            self.note(
                f"{label} was left out: it was still working {grace:.0f} s after two had answered."
            )

    async def _judged(
        self, seat: Seat, conversation: Conversation, prompt: str, replies: Sequence[Attempt]
    ) -> Verdict | None:
        hearing, result, verdict = Hearing(replies), self.result, None
        with self.attempt(seat.label, seat.agent.name, "judge") as attempt:
            await self.hear(attempt, conversation, hearing.prompt(prompt))
            verdict = hearing.verdict(attempt.text)
            named = hearing.named(verdict)
            result.judge, result.rounds = seat.label, result.rounds + 1
            result.heard = [
                label for label in result.panel if any(r.target == label for r in replies)
            ]
            result.answer, result.consensus = named.answer, named.consensus
            result.disagreements, result.blind_spots = named.disagreements, named.blind_spots
        return verdict

    def _unfit(self) -> set[str]:
        return {*(attempt.target for attempt in self.result.failures), *self.result.left_out}

    def _failed_judges(self) -> set[str]:
        return {target_of(a.target) for a in self.result.failures if a.role == "judge"}


class _Sitting:
    """One round's wait for the panel."""

    def __init__(self, seats: Sequence[Seat], replies: list[Attempt]) -> None:
        self.awaited, self._replies = [seat.label for seat in seats], replies
        self.quorate, self.over = anyio.Event(), anyio.Event()
        self._check()

    def ended(self, seat: Seat, attempt: Attempt) -> None:
        self.awaited.remove(seat.label)
        if attempt.status == "complete":
            self._replies.append(attempt)
        self._check()

    def _check(self) -> None:
        if len(self._replies) >= QUORUM or not self.awaited:
            self.quorate.set()
        if not self.awaited:
            self.over.set()
