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
    """Return the panel, the judge, and notes on how they were chosen."""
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
    """The same target without tools. A judge's prompt has all it needs, and tools are slow."""
    return replace(seat, tools=False)


class Fuse(Run[FuseResult]):
    """Asks a panel, has a judge merge the replies, and repeats on what is still open."""

    def __init__(self, project: Project, request: SavedFuseRequest) -> None:
        self._seats, self._judge, notes = choose_lineup(project, request.panel, request.judge)
        if request.judge_model:
            target = self._judge.target.with_model(request.judge_model)
            self._judge = _as_judge(project.roster.seat(str(target)))
        self._prompt = ""
        self._rounds = request.rounds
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
        self._unanswered = [seat for seat in self._seats if seat.label not in request.kept]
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
        if self._unanswered or self._has_new_reply(self._first_replies):
            seats = self._unanswered
            prompt = self._prompt
        elif further := self._further_round():
            seats = further.awaited
            prompt = further.prompt
        else:
            return []
        panel = [self.planned(seat, prompt) for seat in seats]
        return [*panel, self.planned(self._judge, None, "judge")]

    async def work(self) -> RunStatus:
        await self._play_round(_Sitting(1, self._prompt, self._unanswered, self._first_replies))
        if not self._first_replies:
            return "failed"
        while further := self._further_round():
            self.result.expected += len(further.awaited) + len(further.replies)
            await self._play_round(further)
            if self.result.rounds < further.number:
                self.note("A further round failed, so the answer is that of the round before.")
                return "partial"
        is_complete = self._verdict and not (self.result.shortfalls or self.result.left_out)
        return "complete" if is_complete else "partial"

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
        """The next round, if one is allowed and the verdict leaves questions open."""
        result = self.result
        verdict = self._verdict
        if not (verdict and verdict.leaves_questions and result.rounds < self._rounds):
            return None
        number = result.rounds + 1
        kept = [a for a in result.attempts if a.reused and a.round == number]
        failed = (a.target for a in result.failures if a.role == "panelist")
        wanted = set(result.heard) - {*failed, *result.left_out, *(a.target for a in kept)}
        seats = [seat for seat in self._seats if seat.label in wanted]
        return _Sitting(number, deeper_question(self._prompt, verdict), seats, kept)

    async def _play_round(self, sitting: "_Sitting") -> None:
        """Ask the round's panelists, and have their replies judged.

        A panelist replaces a failed judge.
        """
        for seat in sitting.awaited:
            self.start_aside(self._ask_panelist, seat, sitting)
        async with self.seated(self._judge) as judge:  # it starts up while the panel works
            await self._await_panel(sitting)
            heard = list(sitting.replies)
            if len(heard) < QUORUM or (sitting.number == 1 and not self._has_new_reply(heard)):
                return
            can_judge = self._judge.label not in self._failed_or_late()
            if can_judge and await self._try_judge(self._judge, judge, sitting, heard):
                return

        for seat in (seat for seat in self._seats if seat.label in {r.target for r in heard}):
            if target_of(seat.label) not in self._failed_judges():
                self.note(
                    f"{self._judge.label} could not judge, so {seat.label} was asked instead."
                )
                async with self.seated(_as_judge(seat)) as judge:
                    if await self._try_judge(seat, judge, sitting, heard):
                        return

    def _has_new_reply(self, replies: Sequence[Attempt]) -> bool:
        """Whether any reply is not yet in the verdict. A retry with none skips the judge."""
        return any(reply.target not in self.result.heard for reply in replies)

    async def _ask_panelist(self, seat: Seat, sitting: "_Sitting") -> None:
        """Ask one panelist, or its substitute if it turns out to be unavailable."""
        attempt = await self.ask(seat, sitting.prompt, in_round=sitting.number)
        is_awaited = sitting.number == 1 and seat.label not in self.result.left_out
        if is_awaited and (other := self.substitute_for(seat)):
            self.reseat(seat, other)
            self._seats[self._seats.index(seat)] = other
            sitting.awaited[sitting.awaited.index(seat)] = other
            await self._ask_panelist(other, sitting)
            return
        sitting.record(seat, attempt)
        if seat.label in self.result.left_out and attempt.status == "complete":
            self.save()  # first, since a retry reads the stored run
            advice = " Retry this run to fold its reply in." if sitting.number == 1 else ""
            self.note(f"{seat.label} has answered since.{advice}")

    async def _await_panel(self, sitting: "_Sitting") -> None:
        """Wait for a quorum of replies, and then for the rest until the grace period ends."""
        began = time.monotonic()
        await sitting.quorate.wait()
        if (grace := self.project.settings.grace) is None:
            grace = GRACE_SECONDS if self.lingers else LAST_GRACE_SECONDS
        # Slow questions are slow for everyone, so the grace is at least the time taken so far.
        if grace:
            grace = max(grace, time.monotonic() - began)
        with anyio.move_on_after(grace or None):
            await sitting.is_over.wait()
        for label in (seat.label for seat in sitting.awaited):
            self.result.left_out.append(label)
            self.note(
                f"{label} was left out: it was still working {grace:.0f} s after two had answered."
            )

    async def _try_judge(
        self,
        seat: Seat,
        conversation: Conversation,
        sitting: "_Sitting",
        replies: Sequence[Attempt],
    ) -> bool:
        """Have the replies judged, record the verdict, and return whether that worked."""
        anonymized = Hearing(replies)
        result = self.result
        question = sitting.prompt
        if self._verdict and sitting.number < result.rounds:
            question = folding_question(question, self._verdict)
        with self.attempt(seat.label, seat.agent.name, "judge", sitting.number) as attempt:
            await self.hear(attempt, conversation, anonymized.prompt(question))
            self._verdict = anonymized.verdict(attempt.text)
            named = anonymized.named(self._verdict)
            result.judge = seat.label
            result.rounds = max(result.rounds, sitting.number)
            heard = {*result.heard, *(reply.target for reply in replies)}
            result.heard = [label for label in result.panel if label in heard]
            result.answer = named.answer
            result.consensus = named.consensus
            result.disagreements = named.disagreements
            result.blind_spots = named.blind_spots
        return attempt.status == "complete"

    def _failed_or_late(self) -> set[str]:
        """The panelists that have failed or are still working."""
        return {*(attempt.target for attempt in self.result.failures), *self.result.left_out}

    def _failed_judges(self) -> set[str]:
        return {target_of(a.target) for a in self.result.failures if a.role == "judge"}


class _Sitting:
    """One round of a fuse: its prompt, its replies so far, and who is still awaited."""

    def __init__(
        self, number: int, prompt: str, seats: Sequence[Seat], replies: list[Attempt]
    ) -> None:
        self.number = number
        self.prompt = prompt
        self.awaited = list(seats)
        self.replies = replies
        self.quorate = anyio.Event()
        self.is_over = anyio.Event()
        self._check()

    def record(self, seat: Seat, attempt: Attempt) -> None:
        self.awaited.remove(seat)
        if attempt.status == "complete":
            self.replies.append(attempt)
        self._check()

    def _check(self) -> None:
        if len(self.replies) >= QUORUM or not self.awaited:
            self.quorate.set()
        if not self.awaited:
            self.is_over.set()
