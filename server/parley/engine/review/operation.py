"""Review: a panel reads the code, and its claims become findings while it is still writing."""

import time
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Self

import anyio

from parley.adapters.base import Analyser
from parley.core.text import count, headline
from parley.engine.events import FindingsChanged
from parley.engine.excerpts import Lines
from parley.engine.instructions import project_instructions
from parley.engine.project import Project
from parley.engine.requests import ReviewRequest
from parley.engine.results import Finding, Reviewed, ReviewResult, RunStatus, Skipped
from parley.engine.review.claims import Claim
from parley.engine.review.ledger import Ledger
from parley.engine.review.panel import choose_reviewers
from parley.engine.review.parts import Part, split
from parley.engine.review.prompts import review_prompt
from parley.engine.review.replies import Reply
from parley.engine.review.scopes import gather
from parley.engine.review.sheet import Sheet
from parley.engine.review.subjects import Material, Subject, joined
from parley.engine.review.tally import Tally
from parley.engine.roster import Seat
from parley.engine.run import PlannedCall, Run

PARTS_AT_ONCE = 2  # per seat; more would run into a provider's rate limit


class Review(Run[ReviewResult]):
    def __init__(self, project: Project, request: ReviewRequest, material: Material) -> None:
        self._reviewers = choose_reviewers(project.roster, request.panel)
        self._material = material
        self._parts = split(material.subjects)
        self._prompts: list[str] = []
        self._tally = Tally(project, material.subjects, request.buffers, self._reviewers.labels)
        self._news = anyio.Event()
        self._read: dict[str, dict[str, list[Lines]]] = defaultdict(lambda: defaultdict(list))
        result = ReviewResult(
            title=headline(_title(material)),
            folder=str(project.root),
            panel=self._reviewers.labels,
            expected=len(self._reviewers.seats) * len(self._parts) + len(self._reviewers.analysers),
            notes=self._reviewers.notes,
            skipped=material.skipped,
            fell_back=self._reviewers.fell_back,
        )
        super().__init__(project, request, result)
        self.folder = project.root

    @classmethod
    async def plan(cls, project: Project, request: ReviewRequest) -> Self:
        run = cls(project, request, await gather(project, request))
        for part in run._parts if run._reviewers.seats else ():
            instructions = await project_instructions(project, _paths(part), run.result.notes)
            run._prompts.append(review_prompt(part, instructions, request.focus))
        return run

    def calls(self) -> list[PlannedCall]:
        return [
            self.planned(seat, text) for seat in self._reviewers.seats for text in self._prompts
        ]

    async def work(self) -> RunStatus:
        async with anyio.create_task_group() as background:
            background.start_soon(self._keep_counting)
            async with anyio.create_task_group() as panel:
                for seat in self._reviewers.seats:
                    turns = anyio.Semaphore(PARTS_AT_ONCE)
                    for part, prompt in zip(self._parts, self._prompts, strict=True):
                        panel.start_soon(self._consult, seat, part, prompt, turns)
                for analyser in self._reviewers.analysers:
                    panel.start_soon(self._analyse, analyser)
            background.cancel_scope.cancel()
        if self._material.subjects and not self._read:
            return "failed"
        unread = any(subject.path not in self._read for subject in self._material.subjects)
        return "partial" if unread or self.result.failures else "complete"

    def conclude(self) -> None:
        self._publish(_merged(self._tally.take_stale()))
        for subject in self._material.subjects:
            self._account_for(subject)
        with self.storing():
            Ledger(self.project.database).drop_unused_snapshots()

    async def _consult(self, seat: Seat, part: Part, prompt: str, turns: anyio.Semaphore) -> None:
        async with turns:
            if any(a.target == seat.label and a.failure_lasts for a in self.result.failures):
                return
            with self.attempt(seat.label, seat.agent.name) as attempt:
                reply = Reply(seat.label, partial(self._take, _paths(part)))
                async with self.seated(seat) as conversation:
                    await self.hear(attempt, conversation, prompt, reply.feed)
                reply.finish()
                for piece in part:
                    self._mark_read(piece.subject.path, seat.label, piece.spans)

    async def _analyse(self, analyser: Analyser) -> None:
        subjects = {s.path: s for s in self._material.subjects if analyser.reads(s.path)}
        if not subjects:
            return
        with self.attempt(analyser.name, analyser.name):
            sarif = await analyser.check(self.folder, {p: s.text for p, s in subjects.items()})
            reply = Reply(analyser.name, partial(self._take, list(subjects)), within=subjects)
            reply.feed(sarif)
            reply.finish()
            for subject in subjects.values():
                self._mark_read(subject.path, analyser.name, subject.spans)

    def _take(self, shown: Sequence[str], claim: Claim) -> None:
        self._tally.add(claim, shown)
        self._news.set()

    def _mark_read(self, path: str, reviewer: str, spans: Sequence[Lines]) -> None:
        self._read[path][reviewer] += spans
        is_agent = any(seat.label == reviewer for seat in self._reviewers.seats)
        self._tally.heard(path, reviewer if is_agent else None)
        self._news.set()

    async def _keep_counting(self) -> None:
        while True:
            await self._news.wait()
            self._news, began = anyio.Event(), time.monotonic()
            with anyio.CancelScope(shield=True):
                stale = self._tally.take_stale()
                self._publish(await anyio.to_thread.run_sync(_merged, stale))
            await anyio.sleep(2 * (time.monotonic() - began))  # leave the editor most of the time

    def _publish(self, merged: dict[Sheet, list[Finding]]) -> None:
        if not merged:
            return
        self._tally.update(merged)
        with self.storing():
            self._tally.record(self.result.run, merged)
        findings = self._tally.findings()
        self.result.findings = [f for f in findings if f.status in ("new", "still_open")]
        self.result.fixed = [f for f in findings if f.status == "fixed"]
        self.result.dismissed = [f for f in findings if f.status == "dismissed"]
        self.emit(FindingsChanged(total=len(self.result.findings)))

    def _account_for(self, subject: Subject) -> None:
        readers = self._read.get(subject.path, {})
        lines = joined([span for spans in readers.values() for span in spans])
        if lines:
            self.result.reviewed.append(
                Reviewed(path=subject.path, lines=list(lines), by=sorted(readers))
            )
        if lines == subject.spans:
            return
        if self._reviewers.seats or any(
            tool.reads(subject.path) for tool in self._reviewers.analysers
        ):
            reason = "no reviewer finished " + ("all of it" if lines else "it")
        else:
            reason = "none of the analysers reads this kind of file"
        self.result.skipped.append(Skipped(path=subject.path, reason=reason))


def _merged(sheets: Sequence[Sheet]) -> dict[Sheet, list[Finding]]:
    return {sheet: sheet.findings() for sheet in sheets}


def _paths(part: Part) -> list[str]:
    return list(dict.fromkeys(piece.subject.path for piece in part))


def _title(material: Material) -> str:
    if len(material.subjects) != 1:
        return count(len(material.subjects), "file")
    (subject,) = material.subjects
    if subject.spans == ((1, len(subject.lines)),):
        return subject.path
    return f"{subject.path}:{','.join(f'{first}-{last}' for first, last in subject.spans)}"
