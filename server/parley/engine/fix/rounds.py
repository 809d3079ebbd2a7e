"""The rounds of a fix: the fixer's turn, the proofs, the check, and a review of what changed."""

from functools import partial
from pathlib import Path

from parley.core.errors import ParleyError
from parley.engine.agents.roster import Panelist
from parley.engine.compare.edits import publish_patch, save_patch, take_editing_turn
from parley.engine.compare.patches import apply_diff, read_content
from parley.engine.compare.worktrees import Worktrees
from parley.engine.execution.multi_turn import MultiTurn, turns_with
from parley.engine.fix import patch_tests, prompts, selection
from parley.engine.fix.outcomes import OutcomeTracker
from parley.engine.fix.rechecks import Rechecks
from parley.engine.results import Finding, FixEnding, FixResult, Patch, ReviewResult
from parley.engine.run import Run
from parley.engine.sandbox.runner import CommandOutcome
from parley.engine.storage.saved_requests import SavedFixRequest

_CHECK = "the check"  # is used like a finding's id, for the user's check


class FixRounds:
    """Repeats rounds until nothing is left to fix, or another round is not worth its cost."""

    def __init__(
        self,
        run: Run[FixResult],
        request: SavedFixRequest,
        fixer: Panelist,
        worktrees: Worktrees,
        rechecks: Rechecks,
        outcomes: OutcomeTracker,
    ) -> None:
        self._run = run
        self._result = run.result
        self._request = request
        self._fixer = fixer
        self._worktrees = worktrees
        self._rechecks = rechecks
        self._outcomes = outcomes
        self._evaluated_diff = ""  # the diff that was last tested and reviewed
        self._reported: set[str] = set()  # the failures whose output the fixer has been sent

    async def run(self, tree: Path, task: str) -> FixEnding:
        """Run the rounds. `tree` is the fixer's worktree, and `task` is its first prompt."""
        self._outcomes.dispute(self._request.disputes)
        if await self._restore_draft(tree):
            if not await self._evaluate_patch():
                return "fell_short"
            task = f"{task}\n\n{self._feedback()}"
        if not self._unresolved():
            return "clean"
        async with turns_with(self._run, self._fixer, tree) as turns:
            for _ in range(self._request.rounds):
                if ending := await self._round(turns, task):
                    return ending
                task = self._feedback()
        return "out_of_rounds"

    async def _round(self, turns: MultiTurn, prompt: str) -> FixEnding | None:
        """Run one round. Returns how the fix ends, or None if another round should follow."""
        open_before = self._unresolved()
        diff_before = self._evaluated_diff
        self._result.rounds += 1
        if not (await self._take_turn(turns, prompt) and await self._evaluate_patch()):
            return "fell_short"
        if self._outcomes.came_back:
            return "came_back"
        if not self._unresolved():
            return "clean"
        # A fixer cannot run tests, so it gets one try with the output of each that fails.
        has_new_failure = self._evaluated_diff != diff_before and self._failures() - self._reported
        return None if open_before - self._unresolved() or has_new_failure else "no_progress"

    async def _take_turn(self, turns: MultiTurn, prompt: str) -> bool:
        fixer = self._fixer
        run = self._run
        with run.attempt(fixer.label, fixer.agent.name, "fixer", self._result.rounds) as attempt:
            await take_editing_turn(run, self._worktrees, turns, attempt, prompt)
        ids = {finding.id for finding in self._outcomes.to_fix()}
        self._outcomes.dispute(prompts.disputes(attempt.text, ids))
        return attempt.status == "complete"

    async def _restore_draft(self, tree: Path) -> bool:
        """Apply the patch of the run that this one retries, and return whether there was one."""
        if not self._request.draft:
            return False
        try:
            await apply_diff(self._request.draft, tree)
        except ParleyError:
            self._run.note("The fix starts from your files: its last patch no longer applies.")
            return False
        await save_patch(self._run, self._worktrees, self._fixer.label)
        return True

    async def _evaluate_patch(self) -> bool:
        """Test and review the patch if it has changed. Returns whether all of that was done."""
        patch = self._result.patch(self._fixer.label)
        if not patch or patch.diff == self._evaluated_diff:
            return True
        run = self._run
        outcomes = self._outcomes
        # A finding about the fixer's own change to a test must not free it to change that test.
        with_findings = {each.finding.path for each in self._result.outcomes if not each.is_new}
        tests = patch_tests.changed_tests(patch, with_findings)
        self._result.shortened_tests = patch_tests.shortened_tests(patch, tests)
        proofs = await self._run_proofs(patch, tests)
        if line := self._request.check:
            patch.check = await patch_tests.run_check(run, self._worktrees, line, patch, tests)
            publish_patch(run, patch)
        async with self._worktrees.patched(patch) as copy:
            asked = {finding.id for finding in outcomes.to_fix()}
            review = await self._rechecks.review(patch, copy.folder, asked)
            untouched = [each.id for each in outcomes.given() if _is_quoted(each, copy.folder)]
        outcomes.update(review, self._rechecks.open_ids(), proofs, untouched)
        obstacle = partial(selection.reason_unfixable, run.project, self._fixer)
        outcomes.add_new(review, partial(self._reason_to_skip, review), obstacle)
        self._evaluated_diff = patch.diff
        self._result.is_rechecked = review.status == "complete"
        for file in review.skipped:
            run.note(f"The changes to {file.path} were not reviewed: {file.reason}.")
        publish_patch(run, patch)
        return self._result.is_rechecked

    async def _run_proofs(self, patch: Patch, tests: list[str]) -> dict[str, CommandOutcome]:
        """Run the findings' proofs, also those of fixed ones, as a later round may undo a fix."""
        findings = self._outcomes.given()
        try:
            return await patch_tests.run_proofs(
                self._run, self._worktrees, self._fixer, patch, tests, findings
            )
        except ParleyError as error:
            raise ParleyError(f"The proofs were not run. {error.cause}", error.remedy) from error

    def _reason_to_skip(self, review: ReviewResult, finding: Finding) -> str | None:
        """Also skip a new finding that is only info, since each round brings some false ones."""
        reason = selection.reason_to_skip(finding, review, self._request.min_votes)
        return reason or ("It is slight." if finding.severity == "info" else None)

    def _feedback(self) -> str:
        self._reported |= self._failures()
        patch = self._result.patch(self._fixer.label)
        outcomes = self._outcomes
        return prompts.feedback(outcomes.to_fix(), outcomes.failing, patch.check if patch else None)

    def _failures(self) -> set[str]:
        return self._unresolved() & {_CHECK, *self._outcomes.failing}

    def _unresolved(self) -> set[str]:
        """Return the ids of the findings to fix, and `_CHECK` while the check fails."""
        ids = {finding.id for finding in self._outcomes.to_fix()}
        return ids | {_CHECK} if self._result.fails_its_check else ids


def _is_quoted(finding: Finding, copy: Path) -> bool:
    """Return whether the finding's code is still in its file."""
    file = read_content(copy, finding.path or "")
    return bool(file and finding.quote and finding.quote.encode() in file.data)
