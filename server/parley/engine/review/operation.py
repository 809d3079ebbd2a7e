"""Review: a panel reads the code, and its claims become findings while it is still writing."""

import time
from collections.abc import Iterable, Sequence
from contextlib import AsyncExitStack, nullcontext
from dataclasses import replace
from functools import partial
from typing import Self

import anyio

from parley.adapters.base import AgentError, Analyser, Conversation
from parley.core.errors import UsageError
from parley.core.text import count, headline
from parley.engine import copies
from parley.engine.events import Event, FindingsChanged, WaitChanged
from parley.engine.instructions import project_instructions
from parley.engine.project import Project
from parley.engine.requests import ReviewRequest
from parley.engine.results import Attempt, ClosingWords, Finding, Proof, ReviewResult, RunStatus
from parley.engine.review import grouping, verifying
from parley.engine.review.agenda import (
    REVIEW_FILES,
    Agenda,
    Batch,
    batches_for,
    paths_of,
    prepare,
)
from parley.engine.review.catching_up import note_review
from parley.engine.review.claims import Claim
from parley.engine.review.concurrency import TurnLimits
from parley.engine.review.leaks import is_leak
from parley.engine.review.ledger import Ledger
from parley.engine.review.panel import may_see
from parley.engine.review.parts import openers_of
from parley.engine.review.prompts import restating_prompt
from parley.engine.review.register import Register
from parley.engine.review.replies import ReviewReply
from parley.engine.review.tally import Count
from parley.engine.roster import Seat
from parley.engine.run import PlannedCall, PutOffError, Run
from parley.engine.saved_requests import SavedReviewRequest
from parley.engine.watching import watching_tree


class Review(Run[ReviewResult]):
    """The panel's turns, then the grouping call, the provers and the verifiers."""

    def __init__(self, project: Project, request: ReviewRequest, agenda: Agenda) -> None:
        self._agenda = agenda
        self._tally = agenda.tally
        self._verify = request.verify
        self._prover = project.roster.seat(request.prover) if request.prover else None
        self._is_fresh = request.fresh
        self.material = agenda.material
        self._subjects = {subject.path: subject for subject in agenda.material.subjects}
        self._seats = agenda.reviewers.seats
        self._analysers = [] if agenda.reused else agenda.reviewers.analysers
        self._grouper = _choose_grouper(project, agenda)
        self._takes_age = agenda.shows_whole_change
        self._news = anyio.Event()
        self._panel_work = anyio.CancelScope()
        self._was_finished_early = False
        self._counting = anyio.Lock()
        self._reseating = anyio.Lock()
        self._asked = request = SavedReviewRequest.of(request)
        verifications = verifying.MOST_VERIFICATIONS if request.verify else 0
        self._turns = TurnLimits(self._seats, max(len(agenda.batches), verifications))
        self._register = Register(agenda)
        self._kept = {(attempt.target, attempt.about): attempt for attempt in request.kept}
        result = ReviewResult(
            title=headline(self.material.title),
            folder=str(project.root),
            panel=agenda.reviewers.labels,
            expected=len(self._seats) * len(agenda.batches) + len(self._analysers),
            notes=agenda.notes,
            line_of_work=agenda.work,
            base=self.material.base,
            commit=self.material.tip.commit if self.material.tip else None,
            skipped=self.material.skipped,
            fell_back=agenda.reviewers.fell_back,
        )
        if reused := agenda.reused:
            result.reused = reused.run
            result.grouping = reused.grouping
            result.closing_words = reused.closing_words
            if reused.grouping == "failed":
                result.notes.insert(0, grouping.failure_note(reused.run))
        # The request is saved, and what the user has typed into other files is not ours to keep.
        files = {project.key(path) for path in self._subjects}
        buffers = {file: text for file, text in request.buffers.items() if file in files}
        saved = {"buffers": buffers, "openers": openers_of([b.part for b in agenda.batches])}
        super().__init__(project, request.model_copy(update=saved), result)
        self.folder = project.exposed(project.root)

    @classmethod
    async def plan(cls, project: Project, request: ReviewRequest) -> Self:
        return cls(project, request, await prepare(project, request))

    def calls(self) -> list[PlannedCall]:
        panel = [
            self.planned(seat, batch.prompts[seat.label])
            for seat in self._seats
            for batch in self._agenda.batches
            if (seat.label, batch.digest) not in self._kept
        ]
        grouper = [self.planned(self._grouper, None, "grouper")] if self._grouper else []
        provers = self._provers() if self._asked.prove else []
        return [*panel, *grouper, *(self.planned(seat, None, "prover") for seat in provers)]

    async def work(self) -> RunStatus:
        for path in self._subjects:
            if self._seats and path not in self._agenda.to_send:
                self._tally.heard(path)
        will_read = self._agenda.batches or self._analysers or self._verify or self._asked.prove
        revision = self.material.revision if will_read else None
        async with (
            watching_tree(self.project, self.note) if will_read else nullcontext(),
            copies.exported(self.project, revision) as export,
            anyio.create_task_group() as background,
        ):
            self.folder = export or self.folder
            self._tally.export = export
            background.start_soon(self._keep_counting)
            await self._hear_panel()
            if self._asked.prove:
                await self._count()
                await self._prove_errors()
            if self._verify:
                await self._count()
                await self._verify_doubtful()
            background.cancel_scope.cancel()
        reviewed, unfinished = self._register.account()
        unfinished += [file for file in self.material.skipped if file.failed]
        if unfinished and not reviewed:
            return "failed"
        failures = [attempt for attempt in self.result.shortfalls if attempt.role != "grouper"]
        return "partial" if unfinished or failures or self._was_finished_early else "complete"

    def stragglers(self) -> list[str]:
        attempts = [attempt for attempt in self.result.attempts if attempt.role == "panelist"]
        working = dict.fromkeys(
            attempt.target for attempt in attempts if attempt.status == "running"
        )
        has_finisher = any(a.status == "complete" and a.target not in working for a in attempts)
        return list(working) if has_finisher else []

    def finish(self) -> None:
        if not (working := self.stragglers()):
            raise UsageError("No reviewer has finished while others work.", "Wait, or cancel it.")
        self.note(f"As you asked, the review went on without {', '.join(working)}.")
        self._was_finished_early = True
        self._panel_work.cancel()

    def conclude(self) -> None:
        self._publish(self._tally.count())
        self.result.reviewed, unfinished = self._register.account()
        self.result.skipped += unfinished
        self.result.closing_words.sort(key=lambda words: words.reviewer)
        with self.storing():
            self.remember()

    def remember(self) -> None:
        """Store what was read, so that a later review need not send it again."""
        read = self._register.read_by_every_agent()
        self._agenda.memory.remember(self.result, read, self._agenda.fingerprint)
        Ledger(self.project.database).drop_unused_snapshots()
        note_review(self.project.database, self.project.root, self._agenda.work)

    async def _hear_panel(self) -> None:
        async with AsyncExitStack() as stack:
            waiting = None
            if self._grouper:  # it starts up while the panel works
                waiting = await stack.enter_async_context(self.seated(self._grouper))
            async with anyio.create_task_group() as panel:
                self._panel_work = panel.cancel_scope
                for seat in self._seats:
                    panel.start_soon(self._fill, seat, self._agenda.batches)
                for analyser in self._analysers:
                    panel.start_soon(self._analyse, analyser)
            if self._is_fresh:  # not sooner, or a cancelled review would cost what was known
                for path in self._subjects:
                    self._tally.start_over(path, self._register.finishers(path))
                self._news.set()
            if not (self._grouper and self._tally.unsettled()):
                return
            last = {(a.target, a.about): a for a in self.result.attempts}
            failed = {a.target for a in last.values() if a.status != "complete"}
            working = [seat for seat in self._seats if seat.label not in failed]
            stand_in = grouping.choose_grouper(self.project, working)
            if self._grouper.label in failed and stand_in:
                await self._group(stand_in, await stack.enter_async_context(self.seated(stand_in)))
            elif waiting:
                await self._group(self._grouper, waiting)

    async def _fill(self, seat: Seat, batches: Sequence[Batch]) -> None:
        """Have `seat` review, or a substitute if it turns out to be out."""
        async with anyio.create_task_group() as turns:
            for batch in batches:
                turns.start_soon(self._consult, seat, batch)
        async with self._reseating:
            other = self.substitute_for(seat)
            same_code = other and await batches_for(other, self.project, self._asked, batches)
            if not (other and same_code):
                return
            self.reseat(seat, other, len(batches))
            self._seats = [*self._seats, other]
            self._tally.admit(other)
            self._register.admit(other.label)
            self._agenda.fingerprint = None  # it is no longer the review that was planned
        await self._fill(other, same_code)

    async def _consult(self, seat: Seat, batch: Batch) -> None:
        if kept := self._kept.get((seat.label, batch.digest)):
            self.add(kept.model_copy(update={"reused": True}))
            reply = self._new_reply(seat, batch)
            reply.read_whole(kept.text[kept.final_from :])
            self._credit(seat, batch, reply)
            return
        must_ask = True
        while must_ask:
            async with self._turns.of(seat):
                must_ask = not self.has_given_out(seat) and await self._take_turn(seat, batch)

    async def _take_turn(self, seat: Seat, batch: Batch) -> bool:
        """Returns whether to ask again, as too many of the seat's turns had run at once."""
        reply = self._new_reply(seat, batch)
        with self.attempt(seat.label, seat.agent.name) as attempt:
            attempt.about = batch.digest
            try:
                async with self.seated(seat) as conversation:
                    await self._read(attempt, conversation, batch.prompts[seat.label], reply)
                    if reply.needs_restating:
                        await self._have_restated(seat, attempt, conversation, reply)
            except AgentError as error:
                if not (error.may_pass and self._turns.may_ask_again(seat, batch.digest)):
                    raise
                reply.retract()
                self.note(f"{seat.label} is rate limited, so it gets fewer prompts at once.")
                self.result.expected += 1
                raise PutOffError from error
            reply.finish()
            attempt.final_from = max(attempt.text.rfind(reply.final_text), 0)
            self._credit(seat, batch, reply)
        return attempt.status == "cancelled"

    def _new_reply(self, seat: Seat, batch: Batch) -> ReviewReply:
        return ReviewReply(seat.label, partial(self._take, paths_of(batch.part)), self._take_back)

    def emit(self, event: Event) -> None:
        if isinstance(event, WaitChanged) and event.reason:
            self._turns.narrow(self.result.attempts[event.index].target)
        super().emit(event)

    async def _read(
        self, attempt: Attempt, conversation: Conversation, prompt: str, reply: ReviewReply
    ) -> None:
        await self.hear(
            attempt,
            conversation,
            prompt,
            reply.feed,
            on_retract=reply.retract,
            on_message=reply.next_message,
        )
        reply.end_turn()

    async def _have_restated(
        self, seat: Seat, attempt: Attempt, conversation: Conversation, reply: ReviewReply
    ) -> None:
        """Ask once for the review in the right form. If that fails, the first reply stands."""
        reply.begin_restating()
        try:
            if seat.agent.multi_turn:
                await self._read(attempt, conversation, restating_prompt(None), reply)
            else:
                async with self.seated(replace(seat, tools=False)) as anew:
                    await self._read(attempt, anew, restating_prompt(attempt.text), reply)
        except AgentError:
            reply.retract()
            reply.end_turn()

    def _credit(self, seat: Seat, batch: Batch, reply: ReviewReply) -> None:
        """Note that an agent has finished a batch, and what it no longer holds."""
        words = ClosingWords(reviewer=seat.label, text=reply.closing_words)
        if words.text and words not in self.result.closing_words:
            self.result.closing_words.append(words)
        resolved = set(reply.resolved)
        for piece in batch.part:
            self._register.mark(piece.subject.path, seat.label, piece.spans)
        for path in paths_of(batch.part):
            self._tally.withdraw(path, seat.label, lambda earlier: earlier.finding.id in resolved)
            if seat.label in self._register.finishers(path):
                self._tally.withdraw(path, seat.label, lambda earlier: earlier.needs_repeating)
            self._tally.heard(path, seat.label)
        self._news.set()

    async def _analyse(self, analyser: Analyser) -> None:
        subjects = {
            path: s for path, s in self._subjects.items() if s.text and analyser.reads(path)
        }
        if not subjects:
            return

        def take(claim: Claim) -> str | None:
            """An analyser reads whole files, whichever lines were asked about."""
            subject, first = subjects.get(claim.path or ""), claim.start_line
            is_wanted = subject and (not first or subject.covers(first, claim.end_line or first))
            return self._take(list(subjects), claim) if is_wanted else None

        with self.attempt(analyser.name, analyser.name):
            sarif = await analyser.check(self.folder, {p: s.text for p, s in subjects.items()})
            reply = ReviewReply(analyser.name, take, self._take_back)
            reply.read_whole(sarif)
            reply.finish()
            for path, subject in subjects.items():
                self._register.mark(path, analyser.name, subject.spans)
                self._tally.withdraw(path, analyser.name, lambda _: True)  # it repeats what holds
                self._tally.heard(path)
            self._news.set()

    async def _group(self, seat: Seat, conversation: Conversation) -> None:
        """Have `seat` settle which findings are one. If it cannot, the offline groups stand."""
        claims = [
            claim if claim.path in self._subjects else replace(claim, quote=None)
            for claim in self._tally.unsettled()
            if claim.path in self._subjects or may_see(self.project, seat.agent, claim.path)
        ]
        call = grouping.GroupingCall(claims)
        with self.attempt(seat.label, seat.agent.name, "grouper") as attempt:
            with grouping.deadline(seat.label):
                reply = await self.hear(attempt, conversation, call.prompt())
            self._tally.settle(call.settlement(reply, seat.label))
            self._news.set()
        self.result.grouping = "settled" if attempt.status == "complete" else "failed"
        if attempt.status != "complete":
            self.note(grouping.failure_note(self.result.run))

    def _provers(self) -> list[Seat]:
        working = [seat for seat in self._seats if not self.has_given_out(seat)]
        return [self._prover] if self._prover else working

    async def _prove_errors(self) -> None:
        from parley.engine.proof.proving import Proving, choose_prover, worth_proving

        def keep(finding: Finding, proof: Proof) -> None:
            self._tally.note_proof(finding, proof)
            self._news.set()

        if errors := worth_proving(self.result.findings, self.note):
            work = [(each, choose_prover(self.project, self._provers(), each)) for each in errors]
            await Proving(self, self.material, self._asked.buffers, keep).prove(work)

    async def _verify_doubtful(self) -> None:
        doubtful = [
            finding
            for finding in self.result.findings
            if not is_leak(finding)
            and verifying.is_doubtful(finding, len(self._tally.sheet_of(finding).agents_heard))
        ]
        if surplus := doubtful[verifying.MOST_VERIFICATIONS :]:
            self.note(f"{count(len(surplus), 'finding')} went unverified; run it again for more.")
        async with anyio.create_task_group() as verifiers:
            for finding in doubtful[: verifying.MOST_VERIFICATIONS]:
                verifiers.start_soon(self._try_to_refute, finding)

    async def _try_to_refute(self, finding: Finding) -> None:
        seat = verifying.choose_verifier(self.project, self._seats, finding)
        if seat is None:
            self.note("No agent is ready to verify findings.")
            return
        visible = (
            subject
            for path, subject in self._subjects.items()
            if seat in self._seats or may_see(self.project, seat.agent, path)
        )
        context = [
            await project_instructions(self.project, [finding.path or ""], [], REVIEW_FILES),
            verifying.the_change(list(visible), finding, self.material.intent),
        ]
        subject = self._subjects.get(finding.path or "")
        prompt = verifying.verification_prompt(finding, subject, context)
        async with self._turns.of(seat):
            if self.has_given_out(seat):
                return
            with self.attempt(seat.label, seat.agent.name, "verifier") as attempt:
                async with self.seated(seat) as conversation:
                    verdict = await self.hear(attempt, conversation, prompt)
                self._tally.verified(finding, seat.label, verifying.refutation(verdict, seat.label))
                self._news.set()

    def _take(self, shown: Sequence[str], claim: Claim) -> str:
        self._news.set()
        is_older = claim.preexisting and self._takes_age
        return self._tally.add(replace(claim, preexisting=is_older), shown)

    def _take_back(self, claims: Iterable[str]) -> None:
        self._tally.remove(claims)
        self._news.set()

    async def _keep_counting(self) -> None:
        while True:
            await self._news.wait()
            self._news = anyio.Event()
            began = time.monotonic()
            await self._count()
            await anyio.sleep(2 * (time.monotonic() - began))  # leave the editor most of the time

    async def _count(self) -> None:
        async with self._counting:
            with anyio.CancelScope(shield=True):
                self._publish(await anyio.to_thread.run_sync(self._tally.count))

    def _publish(self, counted: Count) -> None:
        with self.storing():
            if not self._tally.record(self.result.run, counted):
                return
        findings = self._tally.findings()
        self.result.findings = [finding for finding in findings if finding.is_open]
        self.result.fixed = [finding for finding in findings if finding.status == "fixed"]
        self.result.dismissed = [finding for finding in findings if finding.status == "dismissed"]
        if reused := self._agenda.reused:
            labels = {finding.id: finding.status for finding in reused.findings}
            self.result.findings = [
                finding.model_copy(update={"status": labels.get(finding.id, finding.status)})
                for finding in self.result.findings
            ]
        self.emit(FindingsChanged(total=len(self.result.findings)))


def _choose_grouper(project: Project, agenda: Agenda) -> Seat | None:
    """Nobody, unless this review could end with findings from two agents."""
    seats = agenda.reviewers.seats
    agents = {seat.label for seat in seats} | agenda.tally.agents_with_findings()
    may_group = project.settings.review.grouping and len(agents) > 1 and not agenda.reused
    has_work = agenda.batches or agenda.tally.unsettled()
    return grouping.choose_grouper(project, seats) if may_group and has_work else None
