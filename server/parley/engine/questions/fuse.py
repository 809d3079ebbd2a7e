"""Fuse: a panel answers independently, and a judge makes one answer of the replies."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import anyio

from parley.adapters.base import Conversation
from parley.core.errors import UsageError
from parley.core.text import headline
from parley.engine.agents.roster import Panelist
from parley.engine.project import Project
from parley.engine.prompts.question import question_prompt
from parley.engine.questions.judge import (
    AnonymizedReplies,
    FuseVerdict,
    late_reply_question,
    next_round_question,
)
from parley.engine.requests import FuseRequest
from parley.engine.results import Attempt, FuseResult, RunStatus, target_of
from parley.engine.run import PlannedCall, Run
from parley.engine.settings.config import Panel
from parley.engine.storage.saved_requests import SavedFuseRequest

QUORUM = 2
GRACE_SECONDS = 60  # in a server, which keeps a reply that comes later
GRACE_SECONDS_WITHOUT_SERVER = (
    360  # elsewhere, where it would be lost: the slowest of real reviews took this
)


def choose_panel_and_judge(
    project: Project, panel: Panel | None, judge: str | None
) -> tuple[list[Panelist], Panelist, list[str]]:
    """Return the panel, the judge, and notes on how they were chosen."""
    roster = project.roster
    named = roster.named(panel)
    targets = named or roster.default_targets()
    notes = [] if named else roster.left_out()
    if not targets:
        raise roster.no_agent_error()
    if len(targets) == 1:
        if project.settings.max_panel == 1:
            raise UsageError("A fuse needs two panelists, and max_panel is 1.")
        notes.append(f"{targets[0]} is the only panelist, so it answers twice, independently.")
        targets = targets * 2
    panelists = roster.panelists(targets)
    judge = judge or project.settings.judge
    ready = (panelist for panelist in panelists if panelist.agent.status().state == "ready")
    return (
        panelists,
        _as_judge(roster.panelist(judge) if judge else next(ready, panelists[0])),
        notes,
    )


def _as_judge(panelist: Panelist) -> Panelist:
    """The same target without tools. A judge's prompt has all it needs, and tools are slow."""
    return replace(panelist, tools=False)


class FuseRun(Run[FuseResult]):
    """Asks a panel, has a judge merge the replies, and repeats on what is still open."""

    def __init__(self, project: Project, request: SavedFuseRequest) -> None:
        self._panelists, self._judge, notes = choose_panel_and_judge(
            project, request.panel, request.judge
        )
        if request.judge_model:
            target = self._judge.target.with_model(request.judge_model)
            self._judge = _as_judge(project.roster.panelist(str(target)))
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
            for s in self._panelists
            if s.label in request.kept
        ]
        self._unanswered = [
            panelist for panelist in self._panelists if panelist.label not in request.kept
        ]
        result = FuseResult(
            title=headline(request.prompt),
            folder=str(project.root),
            panel=[panelist.label for panelist in self._panelists],
            expected=len(self._panelists),
            notes=notes,
            attempts=self._first_replies,
        )
        self._verdict: FuseVerdict | None = None  # the latest, without names
        if kept := request.kept_verdict:
            for name in (*FuseVerdict.__annotations__, "judge", "heard", "rounds"):
                setattr(result, name, getattr(kept, name))
            result.attempts += [a.model_copy(update={"reused": True}) for a in kept.attempts]
            self._verdict = FuseVerdict.unnamed(kept)
        super().__init__(project, request, result)

    @classmethod
    async def plan(cls, project: Project, request: FuseRequest) -> Self:
        request = SavedFuseRequest.of(request)
        run = cls(project, request)
        run._prompt = await question_prompt(project, request, run.result.notes)
        return run

    def calls(self) -> list[PlannedCall]:
        if self._unanswered or self._has_new_reply(self._first_replies):
            panelists = self._unanswered
            prompt = self._prompt
        elif further := self._further_round():
            panelists = further.awaited
            prompt = further.prompt
        else:
            return []
        panel = [self.planned_call(panelist, prompt) for panelist in panelists]
        return [*panel, self.planned_call(self._judge, None, "judge")]

    async def work(self) -> RunStatus:
        await self._play_round(_Round(1, self._prompt, self._unanswered, self._first_replies))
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

    def _further_round(self) -> "_Round | None":
        """The next round, if one is allowed and the verdict leaves questions open."""
        result = self.result
        verdict = self._verdict
        if not (verdict and verdict.leaves_questions and result.rounds < self._rounds):
            return None
        number = result.rounds + 1
        kept = [a for a in result.attempts if a.reused and a.round == number]
        failed = (a.target for a in result.failures if a.role == "panelist")
        wanted = set(result.heard) - {*failed, *result.left_out, *(a.target for a in kept)}
        panelists = [panelist for panelist in self._panelists if panelist.label in wanted]
        return _Round(number, next_round_question(self._prompt, verdict), panelists, kept)

    async def _play_round(self, round_: "_Round") -> None:
        """Ask the round's panelists, and have their replies judged.

        A panelist replaces a failed judge.
        """
        for panelist in round_.awaited:
            self.start_in_background(self._ask_panelist, panelist, round_)
        async with self.launch(self._judge) as judge:  # it starts up while the panel works
            await self._await_panel(round_)
            heard = list(round_.replies)
            if len(heard) < QUORUM or (round_.number == 1 and not self._has_new_reply(heard)):
                return
            can_judge = self._judge.label not in self._failed_or_late()
            if can_judge and await self._try_judge(self._judge, judge, round_, heard):
                return

        for panelist in (
            panelist for panelist in self._panelists if panelist.label in {r.target for r in heard}
        ):
            if target_of(panelist.label) not in self._failed_judges():
                self.note(
                    f"{self._judge.label} could not judge, so {panelist.label} was asked instead."
                )
                async with self.launch(_as_judge(panelist)) as judge:
                    if await self._try_judge(panelist, judge, round_, heard):
                        return

    def _has_new_reply(self, replies: Sequence[Attempt]) -> bool:
        """Whether any reply is not yet in the verdict. A retry with none skips the judge."""
        return any(reply.target not in self.result.heard for reply in replies)

    async def _ask_panelist(self, panelist: Panelist, round_: "_Round") -> None:
        """Ask one panelist, or its substitute if it turns out to be unavailable."""
        attempt = await self.ask(panelist, round_.prompt, in_round=round_.number)
        is_awaited = round_.number == 1 and panelist.label not in self.result.left_out
        if is_awaited and (other := self.substitute_for(panelist)):
            self.replace_panelist(panelist, other)
            self._panelists[self._panelists.index(panelist)] = other
            round_.awaited[round_.awaited.index(panelist)] = other
            await self._ask_panelist(other, round_)
            return
        round_.record(panelist, attempt)
        if panelist.label in self.result.left_out and attempt.status == "complete":
            self.save()  # first, since a retry reads the stored run
            advice = " Retry this run to fold its reply in." if round_.number == 1 else ""
            self.note(f"{panelist.label} has answered since.{advice}")

    async def _await_panel(self, round_: "_Round") -> None:
        """Wait for a quorum of replies, and then for the rest until the grace period ends."""
        began = time.monotonic()
        await round_.has_quorum.wait()
        if (grace := self.project.settings.grace) is None:
            grace = GRACE_SECONDS if self.keeps_late_replies else GRACE_SECONDS_WITHOUT_SERVER
        # Slow questions are slow for everyone, so the grace is at least the time taken so far.
        if grace:
            grace = max(grace, time.monotonic() - began)
        with anyio.move_on_after(grace or None):
            await round_.is_over.wait()
        for label in (panelist.label for panelist in round_.awaited):
            self.result.left_out.append(label)
            self.note(
                f"{label} was left out: it was still working {grace:.0f} s after two had answered."
            )

    async def _try_judge(
        self,
        panelist: Panelist,
        conversation: Conversation,
        round_: "_Round",
        replies: Sequence[Attempt],
    ) -> bool:
        """Have the replies judged, record the verdict, and return whether that worked."""
        anonymized = AnonymizedReplies(replies)
        result = self.result
        question = round_.prompt
        if self._verdict and round_.number < result.rounds:
            question = late_reply_question(question, self._verdict)
        with self.attempt(panelist.label, panelist.agent.name, "judge", round_.number) as attempt:
            await self.stream_reply(attempt, conversation, anonymized.prompt(question))
            self._verdict = anonymized.verdict(attempt.text)
            named = anonymized.named(self._verdict)
            result.judge = panelist.label
            result.rounds = max(result.rounds, round_.number)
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


class _Round:
    """One round of a fuse: its prompt, its replies so far, and who is still awaited."""

    def __init__(
        self, number: int, prompt: str, panelists: Sequence[Panelist], replies: list[Attempt]
    ) -> None:
        self.number = number
        self.prompt = prompt
        self.awaited = list(panelists)
        self.replies = replies
        self.has_quorum = anyio.Event()
        self.is_over = anyio.Event()
        self._check()

    def record(self, panelist: Panelist, attempt: Attempt) -> None:
        self.awaited.remove(panelist)
        if attempt.status == "complete":
            self.replies.append(attempt)
        self._check()

    def _check(self) -> None:
        if len(self.replies) >= QUORUM or not self.awaited:
            self.has_quorum.set()
        if not self.awaited:
            self.is_over.set()
