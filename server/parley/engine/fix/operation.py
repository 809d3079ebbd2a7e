"""`parley review --fix`: plans and runs a fix."""

from contextlib import suppress
from typing import Self

import anyio

from parley.core.errors import ParleyError, UsageError
from parley.core.text import count, headline
from parley.engine.compare.worktrees import Worktrees
from parley.engine.files.git import Git
from parley.engine.fix import prompts, selection
from parley.engine.fix.outcomes import OutcomeTracker
from parley.engine.fix.rechecks import Rechecks
from parley.engine.fix.rounds import FixRounds
from parley.engine.project import Project
from parley.engine.prompts.instructions import project_instructions
from parley.engine.read_access.policy import project_view
from parley.engine.reporting.phrases import summary
from parley.engine.requests import FixRequest, ReviewRequest
from parley.engine.results import (
    Finding,
    FindingOutcome,
    FixEnding,
    FixResult,
    RunStatus,
)
from parley.engine.review.operation import ReviewRun
from parley.engine.review.project_findings import ProjectFindings
from parley.engine.review.reviewers import choose_reviewers
from parley.engine.run import PlannedCall, Run
from parley.engine.storage.saved_requests import SavedFixRequest


class FixRun(Run[FixResult]):
    """A fix run: first a review, unless findings are named, and then the rounds."""

    def __init__(self, project: Project, request: FixRequest, review: ReviewRun | None) -> None:
        self.review = review
        self._request = request = SavedFixRequest.of(request)
        self._fixer = selection.choose_fixer(project, request.agent)
        self._intent = review.review_input.intent if review else request.review.intent or ""
        self._task = ""
        result = FixResult(
            title=review.result.title if review else "",
            folder=str(project.root),
            panel=[self._fixer.label],
            reviewers=review.result.targets if review else [],
            notes=list(review.result.notes) if review else [],
            check=request.check,
        )
        # The request is saved in the history, and unsaved text must not be.
        unsaved = {"buffers": {}, "review": request.review.model_copy(update={"buffers": {}})}
        super().__init__(project, request.model_copy(update=unsaved), result)
        self.folder = project.root

    @classmethod
    async def plan(cls, project: Project, request: FixRequest) -> Self:
        if not request.findings:
            return cls(project, request, await ReviewRun.plan(project, request.review))
        run = cls(project, request, None)
        project_findings = await ProjectFindings.of(project, request.buffers)
        findings = [project_findings.finding(id_) for id_ in dict.fromkeys(request.findings)]
        for finding in findings:
            if reason := selection.reason_unfixable(project, run._fixer, finding):
                raise UsageError(f"Finding {finding.id} cannot be fixed. {reason}")
        result = run.result
        result.outcomes = [FindingOutcome(finding=finding) for finding in findings]
        is_one = len(findings) == 1
        result.title = headline(findings[0].message) if is_one else count(len(findings), "finding")
        result.reviewers = selection.original_reviewers(project, project_findings, findings)
        choose_reviewers(project.roster, result.reviewers)  # one may have left the config
        if not run._intent:
            run._intent = await selection.original_intent(project, project_findings, findings)
        run._task = await run._first_prompt(findings)
        return run

    @classmethod
    async def plan_for_pull(cls, request: FixRequest, review: ReviewRun) -> Self:
        """Plan the fix of a pull request. It must be checked out, as the patch is for its files."""
        pull = review.result.pull_request
        if pull and await Git(review.project.root).commit("HEAD") != pull.head:
            raise UsageError(
                f"A fix changes your files, and pull request {pull.number} is not checked out.",
                f"Check out its head, {pull.head[:12]}, and run this again.",
            )
        return cls(review.project, request, review)

    def calls(self) -> list[PlannedCall]:
        """Return the calls up to the fixer's first turn. Later ones depend on what it does."""
        fixing = self.planned_call(self._fixer, self._task or None, "fixer", editing=True)
        return [*(self.review.calls() if self.review else []), fixing]

    async def work(self) -> RunStatus:
        result = self.result
        if self.review and not await self._review_first(self.review):
            result.ending = "fell_short"
            return "failed"
        outcomes = OutcomeTracker(result.outcomes)
        if outcomes.to_fix():
            async with Worktrees.of(result, self.project, self._request.buffers) as trees:
                result.ending = await self._fix(trees, outcomes)
        else:
            result.ending = "nothing_to_fix"
        if result.ending == "fell_short":
            return "partial" if any(patch.files for patch in result.patches) else "failed"
        return "partial" if self.review and self.review.result.status != "complete" else "complete"

    async def _review_first(self, review: ReviewRun) -> bool:
        """Run the review, and return whether it worked.

        It is saved as a run of its own, so the user keeps its findings even if the fix fails.
        """
        result = self.result
        result.review = review.result.run
        await self.include(review, is_saved=True)
        if not review.result.findings:  # it may have had nothing to read
            self.note(summary(review.result))
        result.reviewers = selection.reviewers_of(review.result)
        project_findings = ProjectFindings(self.project, self._request.buffers)
        result.outcomes = selection.initial_outcomes(
            self.project,
            project_findings,
            self._fixer,
            review.result,
            self._request.min_votes,
        )
        return review.result.status in ("complete", "partial")

    async def _first_prompt(self, findings: list[Finding]) -> str:
        paths = [finding.path or "" for finding in findings]
        instructions = await project_instructions(self.project, paths, [])
        return prompts.first_prompt(findings, instructions, self._intent, self._request.check)

    async def _fix(self, worktrees: Worktrees, outcomes: OutcomeTracker) -> FixEnding:
        request = ReviewRequest(
            panel=self.result.reviewers,
            intent=self._intent or None,
            focus=self._request.review.focus,
            timeout=self._request.timeout,
            buffers=self._request.buffers,
        )
        rechecks = Rechecks(self, request, worktrees.base)
        project_findings = ProjectFindings(self.project, self._request.buffers)
        for each in self.result.outcomes:
            with suppress(UsageError):  # it is in no file, or has been closed
                rechecks.start_from([project_findings.entry(each.finding.id)])
        try:
            fixer = self._fixer
            view = await anyio.to_thread.run_sync(
                project_view, self.project, fixer.agent, self.folder
            )
            tree = await worktrees.make(fixer.label, view)
            task = self._task or await self._first_prompt(outcomes.to_fix())
            rounds = FixRounds(self, self._request, fixer, worktrees, rechecks, outcomes)
            return await rounds.run(tree, task)
        except ParleyError as error:
            self.note(str(error))
            return "fell_short"
        finally:
            with self.storing():
                rechecks.clear(keep={e.finding.id for e in self.result.outcomes if e.is_introduced})
