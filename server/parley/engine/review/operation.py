"""Review: a panel reads the code, and its claims become findings while it is still writing."""

import time
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Self

import anyio

from parley.adapters.base import Analyser
from parley.core.text import count, headline
from parley.engine import copies
from parley.engine.events import FindingsChanged
from parley.engine.instructions import project_instructions
from parley.engine.project import Project
from parley.engine.requests import ReviewRequest
from parley.engine.results import Finding, ReviewResult, RunStatus
from parley.engine.review import verifying
from parley.engine.review.agenda import Agenda, paths_of, prepare
from parley.engine.review.claims import Claim
from parley.engine.review.ledger import Ledger, digest
from parley.engine.review.parts import Part, openers_of
from parley.engine.review.register import Register
from parley.engine.review.replies import REMARKED, Reply, prose, resolved_ids
from parley.engine.review.sheet import Sheet
from parley.engine.roster import Seat
from parley.engine.run import PlannedCall, Run

TURNS_AT_ONCE = 2  # per seat; more would run into a provider's rate limit


class Review(Run[ReviewResult]):
    def __init__(self, project: Project, request: ReviewRequest, agenda: Agenda) -> None:
        self._agenda, self._tally, self._verify = agenda, agenda.tally, request.verify
        self._material, self._seats = agenda.material, agenda.reviewers.seats
        self._analysers = [] if agenda.reused else agenda.reviewers.analysers
        self._news = anyio.Event()
        self._counting = anyio.Lock()
        self._turns = defaultdict[str, anyio.Semaphore](lambda: anyio.Semaphore(TURNS_AT_ONCE))
        self._register = Register(agenda)
        self._kept = {(attempt.target, attempt.about): attempt for attempt in request.kept}
        result = ReviewResult(
            title=headline(self._material.title),
            folder=str(project.root),
            panel=agenda.reviewers.labels,
            expected=len(self._seats) * len(agenda.prompts) + len(self._analysers),
            notes=agenda.notes,
            skipped=self._material.skipped,
            fell_back=agenda.reviewers.fell_back,
            reused=agenda.reused.run if agenda.reused else None,
        )
        # The request is saved, and what the user has typed into other files is not ours to keep.
        files = {project.key(subject.path) for subject in self._material.subjects}
        buffers = {file: text for file, text in request.buffers.items() if file in files}
        saved = {"buffers": buffers, "openers": openers_of([part for part, _ in agenda.prompts])}
        super().__init__(project, request.model_copy(update=saved), result)
        self.folder = project.exposed(project.root)

    @classmethod
    async def plan(cls, project: Project, request: ReviewRequest) -> Self:
        return cls(project, request, await prepare(project, request))

    def calls(self) -> list[PlannedCall]:
        return [
            self.planned(seat, prompt)
            for seat in self._seats
            for part, prompt in self._agenda.prompts
            if (seat.label, _code_digest(part)) not in self._kept
        ]

    async def work(self) -> RunStatus:
        for subject in self._material.subjects:
            if self._seats and subject.path not in self._agenda.to_send:
                self._tally.heard(subject.path)
        will_read = self._agenda.prompts or self._analysers or self._verify
        revision = self._material.revision if will_read else None
        async with (
            copies.exported(self.project.root, revision) as export,
            anyio.create_task_group() as background,
        ):
            self.folder, self._tally.export = export or self.folder, export
            background.start_soon(self._keep_counting)
            await self._hear_panel()
            if self._verify:
                await self._count()
                await self._verify_doubtful()
            background.cancel_scope.cancel()
        reviewed, unfinished = self._register.account()
        unfinished += [file for file in self._material.skipped if file.failed]
        if unfinished and not reviewed:
            return "failed"
        return "partial" if unfinished or self.result.failures else "complete"

    def conclude(self) -> None:
        self._publish(_merged(self._tally.take_stale()))
        self.result.reviewed, unfinished = self._register.account()
        self.result.skipped += unfinished
        with self.storing():
            read = self._register.read_by_every_agent()
            self._agenda.memory.remember(self.result, read, self._agenda.fingerprint)
            Ledger(self.project.database).drop_unused_snapshots()

    async def _hear_panel(self) -> None:
        async with anyio.create_task_group() as panel:
            for seat in self._seats:
                for part, prompt in self._agenda.prompts:
                    panel.start_soon(self._consult, seat, part, prompt)
            for analyser in self._analysers:
                panel.start_soon(self._analyse, analyser)

    async def _consult(self, seat: Seat, part: Part, prompt: str) -> None:
        reply, about = Reply(seat.label, partial(self._take, paths_of(part))), _code_digest(part)
        if kept := self._kept.get((seat.label, about)):
            self.add(kept.model_copy(update={"reused": True}))
            reply.feed(kept.text)
            self._finish(reply, kept.text, seat, part)
            return
        async with self._turns[seat.label]:
            if self.has_given_out(seat):
                return
            with self.attempt(seat.label, seat.agent.name) as attempt:
                attempt.about = about
                async with self.seated(seat) as conversation:
                    await self.hear(attempt, conversation, prompt, reply.feed)
                self._finish(reply, attempt.text, seat, part)

    def _finish(self, reply: Reply, text: str, seat: Seat, part: Part) -> None:
        resolved = resolved_ids(text)
        reply.finish(resolves_some=bool(resolved))
        if not reply.taken and (remark := prose(text)):
            self.note(f"{seat.label} {REMARKED} {headline(remark, 300)}")
        for piece in part:
            self._register.mark(piece.subject.path, seat.label, piece.spans)
            self._credit(piece.subject.path, seat.label, resolved)
        self._news.set()

    def _credit(self, path: str, agent: str, resolved: Sequence[str]) -> None:
        self._tally.withdraw(path, agent, lambda earlier: earlier.finding.id in resolved)
        if agent in self._register.finishers(path):
            self._tally.withdraw(path, agent, lambda earlier: earlier.needs_repeating)
        self._tally.heard(path, agent)

    async def _analyse(self, analyser: Analyser) -> None:
        subjects = {s.path: s for s in self._material.subjects if analyser.reads(s.path)}
        if not subjects:
            return
        with self.attempt(analyser.name, analyser.name):
            sarif = await analyser.check(self.folder, {p: s.text for p, s in subjects.items()})
            reply = Reply(analyser.name, partial(self._take, list(subjects)), within=subjects)
            reply.feed(sarif)
            reply.finish()
            for path, subject in subjects.items():
                self._register.mark(path, analyser.name, subject.spans)
                self._tally.withdraw(path, analyser.name, lambda _: True)  # it repeats what holds
                self._tally.heard(path)
            self._news.set()

    async def _verify_doubtful(self) -> None:
        doubtful = [
            finding
            for finding in self.result.findings
            if verifying.is_doubtful(finding, len(self._tally.sheet_of(finding).agents_heard))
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
        instructions = await project_instructions(self.project, [finding.path or ""], [])
        is_subject = any(subject.path == finding.path for subject in self._material.subjects)
        lines = self._tally.sheet_of(finding).lines if is_subject else None
        prompt = verifying.verification_prompt(finding, lines, instructions)
        async with self._turns[seat.label]:
            if self.has_given_out(seat):
                return
            with self.attempt(seat.label, seat.agent.name, "verifier") as attempt:
                async with self.seated(seat) as conversation:
                    await self.hear(attempt, conversation, prompt)
                self._tally.verified(
                    finding, seat.label, verifying.refutation(attempt.text, seat.label)
                )
                self._news.set()

    def _take(self, shown: Sequence[str], claim: Claim) -> None:
        self._tally.add(claim, shown)
        self._news.set()

    async def _keep_counting(self) -> None:
        while True:
            await self._news.wait()
            self._news, began = anyio.Event(), time.monotonic()
            await self._count()
            await anyio.sleep(2 * (time.monotonic() - began))  # leave the editor most of the time

    async def _count(self) -> None:
        async with self._counting:
            with anyio.CancelScope(shield=True):
                self._publish(await anyio.to_thread.run_sync(_merged, self._tally.take_stale()))

    def _publish(self, merged: dict[Sheet, list[Finding]]) -> None:
        if not merged:
            return
        with self.storing():
            self._tally.record(self.result.run, merged)
        findings = self._tally.findings()
        self.result.findings = [finding for finding in findings if finding.is_open]
        self.result.fixed = [finding for finding in findings if finding.status == "fixed"]
        self.result.dismissed = [finding for finding in findings if finding.status == "dismissed"]
        if reused := self._agenda.reused:
            labels = {finding.id: finding.status for finding in reused.findings}
            for finding in self.result.findings:
                finding.status = labels.get(finding.id, finding.status)
        self.emit(FindingsChanged(total=len(self.result.findings)))


def _code_digest(part: Part) -> str:
    """Not of the prompt, which also changes with what has been found so far."""
    return digest(
        ascii([(p.subject.path, p.spans, p.subject.text, p.subject.before) for p in part])
    )


def _merged(sheets: Sequence[Sheet]) -> dict[Sheet, list[Finding]]:
    return {sheet: sheet.findings() for sheet in sheets}
