"""Runs a review. Claims become findings while the reviewers are still writing."""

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
from parley.engine.agents.roster import Panelist
from parley.engine.events import Event, FindingsChanged, WaitChanged
from parley.engine.files import copies
from parley.engine.files.tree_watch import report_file_changes
from parley.engine.project import Project
from parley.engine.requests import ReviewRequest
from parley.engine.results import Attempt, ClosingWords, Finding, Proof, ReviewResult, RunStatus
from parley.engine.review.claim import Claim
from parley.engine.review.findings.git_sync import note_review
from parley.engine.review.findings.store import FindingStore
from parley.engine.review.merge import grouping_call
from parley.engine.review.merge.added_secrets import is_leak
from parley.engine.review.merge.collector import FindingsByFile
from parley.engine.review.parsing.reply import ReviewReply
from parley.engine.review.prompting import verification
from parley.engine.review.prompting.batches import first_paths
from parley.engine.review.prompting.concurrency import ConcurrencyLimits
from parley.engine.review.prompting.coverage import ReadCoverage
from parley.engine.review.prompting.plan import (
    BatchPrompts,
    ReviewPlan,
    batches_for_substitute,
    paths_of,
    plan_review,
)
from parley.engine.review.prompting.prompts import restating_prompt
from parley.engine.review.reviewers import may_see, reviewer_instructions
from parley.engine.run import PlannedCall, PostponedError, Run
from parley.engine.storage.saved_requests import SavedReviewRequest


class ReviewRun(Run[ReviewResult]):
    """A review run: the panel's prompts, then the grouping call, the provers and the verifiers."""

    def __init__(self, project: Project, request: ReviewRequest, plan: ReviewPlan) -> None:
        self._plan = plan
        self._collector = plan.collector
        self._prover = project.roster.panelist(request.prover) if request.prover else None
        self.review_input = plan.review_input
        self._files = {file.path: file for file in plan.review_input.files}
        self._panelists = plan.reviewers.panelists
        self._analysers = [] if plan.reused else plan.reviewers.analysers
        self._grouper = _choose_grouper(project, plan)
        self._accepts_preexisting = plan.shows_whole_change
        self._claims_changed = anyio.Event()
        self._panel_scope = anyio.CancelScope()
        self._was_finished_early = False
        self._update_lock = anyio.Lock()
        self._substitution_lock = anyio.Lock()
        request = SavedReviewRequest.of(request)
        self._request = request  # `self.request` is the copy that is saved in the history
        verifications = verification.MAX_VERIFICATIONS if request.verify else 0
        self._limits = ConcurrencyLimits(self._panelists, max(len(plan.batches), verifications))
        self._coverage = ReadCoverage(plan)
        self._kept = {(attempt.target, attempt.about): attempt for attempt in request.kept}
        result = ReviewResult(
            title=headline(self.review_input.title),
            folder=str(project.root),
            panel=plan.reviewers.labels,
            expected=len(self._panelists) * len(plan.batches) + len(self._analysers),
            notes=plan.notes,
            line_of_work=plan.line_of_work,
            base=self.review_input.base,
            commit=self.review_input.tip.commit if self.review_input.tip else None,
            skipped=self.review_input.skipped,
            fell_back=plan.reviewers.fell_back,
        )
        if reused := plan.reused:
            result.reused = reused.run
            result.grouping = reused.grouping
            result.closing_words = reused.closing_words
            if reused.grouping == "failed":
                result.notes.insert(0, grouping_call.failure_note(reused.run))
        # The request is saved in the history, so leave out the unsaved text of other files.
        files = {project.key(path) for path in self._files}
        buffers = {file: text for file, text in request.buffers.items() if file in files}
        saved = {"buffers": buffers, "openers": first_paths([b.excerpts for b in plan.batches])}
        super().__init__(project, request.model_copy(update=saved), result)
        self.folder = project.exposed(project.root)

    @classmethod
    async def plan(cls, project: Project, request: ReviewRequest) -> Self:
        return cls(project, request, await plan_review(project, request))

    def calls(self) -> list[PlannedCall]:
        panel = [
            self.planned_call(panelist, batch.prompts[panelist.label])
            for panelist, batch in self._batches_to_send()
        ]
        grouper = [self.planned_call(self._grouper, None, "grouper")] if self._grouper else []
        provers = self._provers() if self._request.prove else []
        return [*panel, *grouper, *(self.planned_call(each, None, "prover") for each in provers)]

    def count_panel_calls(self) -> int:
        return len(self._batches_to_send())  # `calls` would mask every prompt

    def _batches_to_send(self) -> list[tuple[Panelist, BatchPrompts]]:
        return [
            (panelist, batch)
            for panelist in self._panelists
            for batch in self._plan.batches
            if (panelist.label, batch.digest) not in self._kept
        ]

    async def work(self) -> RunStatus:
        for path in self._files:
            if self._panelists and path not in self._plan.to_send:
                self._collector.mark_reviewed(path)
        request = self._request
        will_read = self._plan.batches or self._analysers or request.verify or request.prove
        revision = self.review_input.revision if will_read else None
        async with (
            report_file_changes(self.project, self.note) if will_read else nullcontext(),
            copies.revision_copy(self.project, revision) as export,
            anyio.create_task_group() as background,
        ):
            self.folder = export or self.folder
            self._collector.export = export
            background.start_soon(self._keep_updating)
            await self._run_panel()
            if request.prove:
                await self._update_findings()
                await self._prove_errors()
            if request.verify:
                await self._update_findings()
                await self._verify_doubtful()
            background.cancel_scope.cancel()
        reviewed, unfinished = self._coverage.summarize()
        unfinished += [file for file in self.review_input.skipped if file.failed]
        if unfinished and not reviewed:
            return "failed"
        failures = [attempt for attempt in self.result.shortfalls if attempt.role != "grouper"]
        return "partial" if unfinished or failures or self._was_finished_early else "complete"

    def stragglers(self) -> list[str]:
        """Return the reviewers that are still working, once some other has finished."""
        attempts = [attempt for attempt in self.result.attempts if attempt.role == "panelist"]
        working = dict.fromkeys(
            attempt.target for attempt in attempts if attempt.status == "running"
        )
        has_finisher = any(a.status == "complete" and a.target not in working for a in attempts)
        return list(working) if has_finisher else []

    def finish(self) -> None:
        """Go on without the reviewers that are still working."""
        if not (working := self.stragglers()):
            raise UsageError("No reviewer has finished while others work.", "Wait, or cancel it.")
        self.note(f"As you asked, the review went on without {', '.join(working)}.")
        self._was_finished_early = True
        self._panel_scope.cancel()

    def conclude(self) -> None:
        self._publish(self._collector.compute_findings())
        self.result.reviewed, unfinished = self._coverage.summarize()
        self.result.skipped += unfinished
        self.result.closing_words.sort(key=lambda words: words.reviewer)
        with self.storing():
            self.save_to_cache()

    def save_to_cache(self) -> None:
        """Cache what was read, so that a later review need not send it again."""
        read = self._coverage.read_by_every_agent()
        self._plan.cache.save(self.result, read, self._plan.fingerprint)
        FindingStore(self.project.database).drop_unused_snapshots()
        note_review(self.project.database, self.project.root, self._plan.line_of_work)

    async def _run_panel(self) -> None:
        """Have every reviewer read every batch, and then make the grouping call if needed."""
        async with AsyncExitStack() as stack:
            waiting = None
            if self._grouper:  # it starts up while the panel works
                waiting = await stack.enter_async_context(self.launch(self._grouper))
            async with anyio.create_task_group() as panel:
                self._panel_scope = panel.cancel_scope
                for panelist in self._panelists:
                    panel.start_soon(self._review_with, panelist, self._plan.batches)
                for analyser in self._analysers:
                    panel.start_soon(self._analyse, analyser)
            if self._request.fresh:  # not sooner, or a cancelled review would lose findings
                for path in self._files:
                    self._collector.clear_earlier_votes(path, self._coverage.full_readers(path))
                self._claims_changed.set()
            if not (self._grouper and self._collector.claims_to_group()):
                return
            last = {(a.target, a.about): a for a in self.result.attempts}
            failed = {a.target for a in last.values() if a.status != "complete"}
            working = [panelist for panelist in self._panelists if panelist.label not in failed]
            substitute = grouping_call.choose_grouper(self.project, working)
            if self._grouper.label in failed and substitute:
                conversation = await stack.enter_async_context(self.launch(substitute))
                await self._group(substitute, conversation)
            elif waiting:
                await self._group(self._grouper, waiting)

    async def _review_with(self, panelist: Panelist, batches: Sequence[BatchPrompts]) -> None:
        """Have one panelist review the batches, or a substitute if it proves unavailable."""
        async with anyio.create_task_group() as tasks:
            for batch in batches:
                tasks.start_soon(self._review_batch, panelist, batch)
        async with self._substitution_lock:
            if not (other := self.substitute_for(panelist)):
                return
            same_code = await batches_for_substitute(other, self.project, self._request, batches)
            if not same_code:
                return
            self.replace_panelist(panelist, other, len(batches))
            self._panelists = [*self._panelists, other]
            self._collector.add_substitute(other)
            self._coverage.add_substitute(other.label)
            self._plan.fingerprint = None  # it is no longer the review that was planned
        await self._review_with(other, same_code)

    async def _review_batch(self, panelist: Panelist, batch: BatchPrompts) -> None:
        """Get one panelist's review of one batch, from the run being retried or by asking."""
        if kept := self._kept.get((panelist.label, batch.digest)):
            self.add(kept.model_copy(update={"reused": True}))
            reply = self._new_reply(panelist, batch)
            reply.read_whole(kept.text[kept.final_from :])
            self._finish_batch(panelist, batch, reply)
            return
        must_ask = True
        while must_ask:
            async with self._limits.of(panelist):
                if self.failed_permanently(panelist):
                    return
                must_ask = await self._send_batch(panelist, batch)

    async def _send_batch(self, panelist: Panelist, batch: BatchPrompts) -> bool:
        """Send one batch, and return whether to send it again because of a rate limit."""
        reply = self._new_reply(panelist, batch)
        with self.attempt(panelist.label, panelist.agent.name) as attempt:
            attempt.about = batch.digest
            try:
                async with self.launch(panelist) as conversation:
                    await self._read(attempt, conversation, batch.prompts[panelist.label], reply)
                    if reply.needs_restating:
                        await self._ask_to_restate(panelist, attempt, conversation, reply)
            except AgentError as error:
                if not (error.is_temporary and self._limits.may_ask_again(panelist, batch.digest)):
                    raise
                reply.retract()
                self.note(f"{panelist.label} is rate limited, so it gets fewer prompts at once.")
                self.result.expected += 1
                raise PostponedError from error
            reply.finish()
            attempt.final_from = max(attempt.text.rfind(reply.final_text), 0)
            self._finish_batch(panelist, batch, reply)
        return attempt.status == "cancelled"

    def _new_reply(self, panelist: Panelist, batch: BatchPrompts) -> ReviewReply:
        add_claim = partial(self._add_claim, paths_of(batch.excerpts))
        return ReviewReply(panelist.label, add_claim, self._remove_claims)

    def emit(self, event: Event) -> None:
        if isinstance(event, WaitChanged) and event.reason:
            self._limits.halve(self.result.attempts[event.index].target)
        super().emit(event)

    async def _read(
        self, attempt: Attempt, conversation: Conversation, prompt: str, reply: ReviewReply
    ) -> None:
        await self.stream_reply(
            attempt,
            conversation,
            prompt,
            reply.feed,
            on_retract=reply.retract,
            on_message=reply.next_message,
        )
        reply.end_turn()

    async def _ask_to_restate(
        self, panelist: Panelist, attempt: Attempt, conversation: Conversation, reply: ReviewReply
    ) -> None:
        """Ask once for the review in the right form. If that fails, the first reply is kept."""
        reply.begin_restating()
        try:
            if panelist.agent.multi_turn:
                await self._read(attempt, conversation, restating_prompt(None), reply)
            else:
                async with self.launch(replace(panelist, tools=False)) as new_conversation:
                    await self._read(
                        attempt, new_conversation, restating_prompt(attempt.text), reply
                    )
        except AgentError:
            reply.retract()
            reply.end_turn()

    def _finish_batch(self, panelist: Panelist, batch: BatchPrompts, reply: ReviewReply) -> None:
        """Record that an agent has finished a batch, and withdraw the findings that it dropped."""
        words = ClosingWords(reviewer=panelist.label, text=reply.closing_words)
        if words.text and words not in self.result.closing_words:
            self.result.closing_words.append(words)
        resolved = set(reply.resolved)
        for excerpt in batch.excerpts:
            self._coverage.mark_read(excerpt.file.path, panelist.label, excerpt.spans)
        for path in paths_of(batch.excerpts):
            self._collector.withdraw(path, panelist.label, lambda old: old.finding.id in resolved)
            if panelist.label in self._coverage.full_readers(path):
                self._collector.withdraw(path, panelist.label, lambda old: old.needs_repeating)
            self._collector.mark_reviewed(path, panelist.label)
        self._claims_changed.set()

    async def _analyse(self, analyser: Analyser) -> None:
        """Run a static analyser on the files that it can read."""
        files = {path: f for path, f in self._files.items() if f.text and analyser.reads(path)}
        if not files:
            return

        def add_claim(claim: Claim) -> str | None:
            """Keep a claim only if it is on the reviewed lines. Analysers read whole files."""
            file = files.get(claim.path or "")
            first = claim.start_line
            is_wanted = file and (not first or file.covers(first, claim.end_line or first))
            return self._add_claim(list(files), claim) if is_wanted else None

        with self.attempt(analyser.name, analyser.name):
            texts = {path: file.text for path, file in files.items()}
            sarif = await analyser.check(self.folder, texts, self.project.base_rules)
            reply = ReviewReply(analyser.name, add_claim, self._remove_claims)
            reply.read_whole(sarif)
            reply.finish()
            for path, file in files.items():
                self._coverage.mark_read(path, analyser.name, file.spans)
                # An analyser reports every finding that is still valid again.
                self._collector.withdraw(path, analyser.name, lambda _: True)
                self._collector.mark_reviewed(path)
            self._claims_changed.set()

    async def _group(self, panelist: Panelist, conversation: Conversation) -> None:
        """Ask a panelist which claims are the same. If that fails, word similarity decides."""
        claims = [
            claim if claim.path in self._files else replace(claim, quote=None)
            for claim in self._collector.claims_to_group()
            if claim.path in self._files or may_see(self.project, panelist.agent, claim.path)
        ]
        call = grouping_call.GroupingCall(claims)
        with self.attempt(panelist.label, panelist.agent.name, "grouper") as attempt:
            with grouping_call.deadline(panelist.label):
                reply = await self.stream_reply(attempt, conversation, call.prompt())
            self._collector.set_groups(call.parse_reply(reply, panelist.label))
            self._claims_changed.set()
        self.result.grouping = "settled" if attempt.status == "complete" else "failed"
        if attempt.status != "complete":
            self.note(grouping_call.failure_note(self.result.run))

    def _provers(self) -> list[Panelist]:
        working = [each for each in self._panelists if not self.failed_permanently(each)]
        return [self._prover] if self._prover else working

    async def _prove_errors(self) -> None:
        from parley.engine.proof.runner import ProofRunner, choose_prover, findings_to_prove

        def save_proof(finding: Finding, proof: Proof) -> None:
            self._collector.set_proof(finding, proof)
            self._claims_changed.set()

        if errors := findings_to_prove(self.result.findings, self.note):
            work = [(each, choose_prover(self.project, self._provers(), each)) for each in errors]
            runner = ProofRunner(self, self.review_input, self._request.buffers, save_proof)
            await runner.prove(work)

    async def _verify_doubtful(self) -> None:
        doubtful = [
            finding
            for finding in self.result.findings
            if not is_leak(finding)
            and verification.is_doubtful(finding, len(self._collector.file_of(finding).read_by))
        ]
        if surplus := doubtful[verification.MAX_VERIFICATIONS :]:
            self.note(f"{count(len(surplus), 'finding')} went unverified; run it again for more.")
        async with anyio.create_task_group() as verifiers:
            for finding in doubtful[: verification.MAX_VERIFICATIONS]:
                verifiers.start_soon(self._try_to_refute, finding)

    async def _try_to_refute(self, finding: Finding) -> None:
        panelist = verification.choose_verifier(self.project, self._panelists, finding)
        if panelist is None:
            self.note("No agent is ready to verify findings.")
            return
        visible = (
            file
            for path, file in self._files.items()
            if panelist in self._panelists or may_see(self.project, panelist.agent, path)
        )
        context = [
            await reviewer_instructions(self.project, [finding.path or ""]),
            verification.change_section(list(visible), finding, self.review_input.intent),
        ]
        file = self._files.get(finding.path or "")
        prompt = verification.verification_prompt(finding, file, context)
        async with self._limits.of(panelist):
            if self.failed_permanently(panelist):
                return
            with self.attempt(panelist.label, panelist.agent.name, "verifier") as attempt:
                async with self.launch(panelist) as conversation:
                    verdict = await self.stream_reply(attempt, conversation, prompt)
                refutation = verification.read_refutation(verdict, panelist.label)
                self._collector.set_verdict(finding, panelist.label, refutation)
                self._claims_changed.set()

    def _add_claim(self, shown: Sequence[str], claim: Claim) -> str:
        self._claims_changed.set()
        is_older = claim.preexisting and self._accepts_preexisting
        return self._collector.add(replace(claim, preexisting=is_older), shown)

    def _remove_claims(self, claims: Iterable[str]) -> None:
        self._collector.remove(claims)
        self._claims_changed.set()

    async def _keep_updating(self) -> None:
        """Recompute the findings whenever the claims change."""
        while True:
            await self._claims_changed.wait()
            self._claims_changed = anyio.Event()
            began = time.monotonic()
            await self._update_findings()
            await anyio.sleep(2 * (time.monotonic() - began))  # leave the editor most of the time

    async def _update_findings(self) -> None:
        async with self._update_lock:
            with anyio.CancelScope(shield=True):
                self._publish(await anyio.to_thread.run_sync(self._collector.compute_findings))

    def _publish(self, by_file: FindingsByFile) -> None:
        """Store the findings that changed, and put them in the run's result."""
        with self.storing():
            if not self._collector.save(self.result.run, by_file):
                return
        findings = self._collector.findings()
        self.result.findings = [finding for finding in findings if finding.is_open]
        self.result.fixed = [finding for finding in findings if finding.status == "fixed"]
        self.result.dismissed = [finding for finding in findings if finding.status == "dismissed"]
        if reused := self._plan.reused:
            labels = {finding.id: finding.status for finding in reused.findings}
            self.result.findings = [
                finding.model_copy(update={"status": labels.get(finding.id, finding.status)})
                for finding in self.result.findings
            ]
        self.emit(FindingsChanged(total=len(self.result.findings)))


def _choose_grouper(project: Project, plan: ReviewPlan) -> Panelist | None:
    """Choose who makes the grouping call. Nobody does unless two agents could have findings."""
    panelists = plan.reviewers.panelists
    agents = {panelist.label for panelist in panelists} | plan.collector.agents_with_findings()
    may_group = project.settings.review.grouping and len(agents) > 1 and not plan.reused
    has_work = plan.batches or plan.collector.claims_to_group()
    return grouping_call.choose_grouper(project, panelists) if may_group and has_work else None
