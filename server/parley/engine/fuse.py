"""Fuse: a panel answers independently, and a judge makes one answer of the replies."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import anyio

from parley.adapters.base import Conversation
from parley.core.errors import UsageError
from parley.core.text import headline
from parley.engine.config import Panel
from parley.engine.judging import Hearing, Verdict, deeper_question, folding_question
from parley.engine.project import Project
from parley.engine.question import question_prompt
from parley.engine.requests import FuseRequest
from parley.engine.results import Attempt, FuseResult, RunStatus, target_of
from parley.engine.roster import Seat
from parley.engine.run import PlannedCall, Run
from parley.engine.saved_requests import SavedFuseRequest

QUORUM = 2
GRACE_SECONDS = 60  # in a server, which keeps a reply that comes later
LAST_GRACE_SECONDS = 360  # elsewhere, where it would be lost: the slowest of real reviews took this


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
    def __init__(self, project: Project, request: SavedFuseRequest) -> None:
        self._seats, self._judge, notes = choose_lineup(project, request.panel, request.judge)
        if request.judge_model:
            target = self._judge.target.with_model(request.judge_model)
            self._judge = _as_judge(project.roster.seat(str(target)))
        self._prompt, self._rounds = "", request.rounds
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
        self._verdict: Verdict | None = None  # the latest, without names
        if kept := request.kept_verdict:
            for name in (*Verdict.__annotations__, "judge", "heard", "rounds"):
                setattr(result, name, getattr(kept, name))
            result.attempts += [a.model_copy(update={"reused": True}) for a in kept.attempts]
            self._verdict = Verdict.unnamed(kept)
        super().__init__(project, request, result)

    @classmethod
    async def plan(cls, project: Project, request: FuseRequest) -> Self:
        request = SavedFuseRequest.of(request)
        run = cls(project, request)
        run._prompt = await question_prompt(project, request, run.result.notes)
        return run

    def calls(self) -> list[PlannedCall]:
        if self._unheard or self._has_news(self._first_replies):
            seats, prompt = self._unheard, self._prompt
        elif further := self._further_round():
            seats, prompt = further.awaited, further.prompt
        else:
            return []
        panel = [self.planned(seat, prompt) for seat in seats]
        return [*panel, self.planned(self._judge, None, "judge")]

    async def work(self) -> RunStatus:
        await self._hold(_Sitting(1, self._prompt, self._unheard, self._first_replies))
        if not self._first_replies:
            return "failed"
        while further := self._further_round():
            self.result.expected += len(further.awaited) + len(further.replies)
            await self._hold(further)
            if self.result.rounds < further.number:
                self.note("A further round failed, so the answer is that of the round before.")
                return "partial"
        is_whole = self._verdict and not (self.result.shortfalls or self.result.left_out)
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

    def _further_round(self) -> "_Sitting | None":
        result, verdict = self.result, self._verdict
        if not (verdict and verdict.leaves_questions and result.rounds < self._rounds):
            return None
        number = result.rounds + 1
        kept = [a for a in result.attempts if a.reused and a.round == number]
        failed = (a.target for a in result.failures if a.role == "panelist")
        wanted = set(result.heard) - {*failed, *result.left_out, *(a.target for a in kept)}
        seats = [seat for seat in self._seats if seat.label in wanted]
        return _Sitting(number, deeper_question(self._prompt, verdict), seats, kept)

    async def _hold(self, sitting: "_Sitting") -> None:
        """Ask those whom it awaits, and have the replies judged."""
        for seat in sitting.awaited:
            self.start_aside(self._hear, seat, sitting)
        async with self.seated(self._judge) as judge:  # it starts up while the panel works
            await self._await_panel(sitting)
            heard = list(sitting.replies)
            if len(heard) < QUORUM or (sitting.number == 1 and not self._has_news(heard)):
                return
            can_judge = self._judge.label not in self._unfit()
            if can_judge and await self._judged(self._judge, judge, sitting, heard):
                return

        for seat in (seat for seat in self._seats if seat.label in {r.target for r in heard}):
            if target_of(seat.label) not in self._failed_judges():
                self.note(
                    f"{self._judge.label} could not judge, so {seat.label} was asked instead."
                )
                async with self.seated(_as_judge(seat)) as judge:
                    if await self._judged(seat, judge, sitting, heard):
                        return

    def _has_news(self, replies: Sequence[Attempt]) -> bool:
        """A retry that brings no new reply does not pay a judge again."""
        return any(reply.target not in self.result.heard for reply in replies)

    async def _hear(self, seat: Seat, sitting: "_Sitting") -> None:
        attempt = await self.ask(seat, sitting.prompt, in_round=sitting.number)
        is_awaited = sitting.number == 1 and seat.label not in self.result.left_out
        if is_awaited and (other := self.substitute_for(seat)):
            self.reseat(seat, other)
            self._seats[self._seats.index(seat)] = other
            sitting.awaited[sitting.awaited.index(seat)] = other
            await self._hear(other, sitting)
            return
        sitting.ended(seat, attempt)
        if seat.label in self.result.left_out and attempt.status == "complete":
            self.save()  # first, since a retry reads the stored run
            advice = " Retry this run to fold its reply in." if sitting.number == 1 else ""
            self.note(f"{seat.label} has answered since.{advice}")

    async def _await_panel(self, sitting: "_Sitting") -> None:
        began = time.monotonic()
        await sitting.quorate.wait()
        if (grace := self.project.settings.grace) is None:
            grace = GRACE_SECONDS if self.lingers else LAST_GRACE_SECONDS
        # Slow questions are slow for everyone, so the grace is at least the time taken so far.
        grace = grace and max(grace, time.monotonic() - began)
        with anyio.move_on_after(grace or None):
            await sitting.over.wait()
        for label in (seat.label for seat in sitting.awaited):
            self.result.left_out.append(label)
            self.note(
                f"{label} was left out: it was still working {grace:.0f} s after two had answered."
            )

    async def _judged(
        self,
        seat: Seat,
        conversation: Conversation,
        sitting: "_Sitting",
        replies: Sequence[Attempt],
    ) -> bool:
        hearing, result, question = Hearing(replies), self.result, sitting.prompt
        if self._verdict and sitting.number < result.rounds:
            question = folding_question(question, self._verdict)
        with self.attempt(seat.label, seat.agent.name, "judge", sitting.number) as attempt:
            await self.hear(attempt, conversation, hearing.prompt(question))
            self._verdict = hearing.verdict(attempt.text)
            named = hearing.named(self._verdict)
            result.judge, result.rounds = seat.label, max(result.rounds, sitting.number)
            heard = {*result.heard, *(reply.target for reply in replies)}
            result.heard = [label for label in result.panel if label in heard]
            result.answer, result.consensus = named.answer, named.consensus
            result.disagreements, result.blind_spots = named.disagreements, named.blind_spots
        return attempt.status == "complete"

    def _unfit(self) -> set[str]:
        return {*(attempt.target for attempt in self.result.failures), *self.result.left_out}

    def _failed_judges(self) -> set[str]:
        return {target_of(a.target) for a in self.result.failures if a.role == "judge"}


class _Sitting:
    """One round's question, and the wait for its replies."""

    def __init__(
        self, number: int, prompt: str, seats: Sequence[Seat], replies: list[Attempt]
    ) -> None:
        self.number, self.prompt, self.awaited, self.replies = number, prompt, list(seats), replies
        self.quorate, self.over = anyio.Event(), anyio.Event()
        self._check()

    def ended(self, seat: Seat, attempt: Attempt) -> None:
        self.awaited.remove(seat)
        if attempt.status == "complete":
            self.replies.append(attempt)
        self._check()

    def _check(self) -> None:
        if len(self.replies) >= QUORUM or not self.awaited:
            self.quorate.set()
        if not self.awaited:
            self.over.set()
