"""Tracks each finding's outcome through the rounds of a fix: fixed, left, disputed or skipped."""

from collections.abc import Callable, Collection, Mapping

from parley.engine.results import Finding, FindingOutcome, ReviewResult
from parley.engine.review.merge.clustering import cluster_claims
from parley.engine.review.merge.file_findings import EarlierFinding
from parley.engine.review.merge.matcher import as_claim
from parley.engine.sandbox.runner import CommandOutcome

STILL_HELD = "A reviewer still holds to it."
STILL_FAILS = "Its test still fails."
CAME_BACK = "It was fixed, and a later round brought it back."


class OutcomeTracker:
    """Updates the list `outcomes` in place, which belongs to the run's result."""

    def __init__(self, outcomes: list[FindingOutcome]) -> None:
        self._all = outcomes
        # By id, those that the fixer was or will be given.
        self._given = {each.finding.id: each for each in outcomes if each.reason is None}
        self._cleared: set[str] = set()  # the ids that no reviewer reports any more
        self.failing: dict[str, str] = {}  # the output of each proof that fails
        self.came_back: list[Finding] = []

    def given(self) -> list[Finding]:
        """Return the findings that the fixer was or will be given, fixed ones included."""
        return [each.finding for each in self._given.values() if each.outcome != "skipped"]

    def to_fix(self) -> list[Finding]:
        """Return the findings that the fixer should work on in its next turn."""
        return [each.finding for each in self._given.values() if each.outcome == "left"]

    def dispute(self, reasons: Mapping[str, str]) -> None:
        """Mark findings as disputed by the fixer. `reasons` is by id."""
        for id_ in reasons.keys() & self._given.keys():
            self._given[id_].outcome = "disputed"
            self._given[id_].reason = reasons[id_]

    def update(
        self,
        review: ReviewResult,
        still_stored: Collection[str],
        proofs: Mapping[str, CommandOutcome],
        untouched: Collection[str],
    ) -> None:
        """Apply a round's review and proofs. The code of the `untouched` findings is unchanged."""
        self.failing = {id_: ran.output for id_, ran in proofs.items() if ran.ending != "passed"}
        reported = {finding.id: finding for finding in review.findings}
        self._cleared -= reported.keys()
        self._cleared |= {finding.id for finding in review.fixed}
        # A reviewer is told not to repeat a finding on unchanged code, so its test says more.
        self._cleared |= (proofs.keys() - self.failing.keys()) & set(untouched)
        dismissed = {finding.id for finding in review.dismissed}
        for id_, each in self._given.items():
            if id_ in reported:  # its place has moved; its proof is still of the reviewed code
                each.finding = reported[id_].model_copy(update={"proof": each.finding.proof})
            if id_ in dismissed:
                each.outcome = "skipped"
                each.reason = "You dismissed it."
            elif id_ in still_stored or id_ in self._cleared or id_ in self.failing:
                self._decide(each, is_reported=id_ in reported and id_ not in untouched)
            elif each.outcome == "left" and each.finding.start_line:
                each.outcome = "skipped"
                each.reason = "It was joined to another finding."
            elif each.outcome == "left":  # an unplaced one lapses unless it is raised again
                self._cleared.add(id_)
                self._decide(each, is_reported=False)

    def add_new(
        self,
        review: ReviewResult,
        reason_to_skip: Callable[[Finding], str | None],
        obstacle: Callable[[Finding], str | None],
    ) -> None:
        """Add the findings that a round's review raised for the first time."""
        known = {each.finding.id for each in self._all}
        for finding in (each for each in review.findings if each.id not in known):
            new = FindingOutcome(finding=finding, is_new=True)
            if reason := reason_to_skip(finding):
                new.outcome = "skipped"
                new.reason = reason
            elif earlier := self._fixed_like(finding):
                self._reopen(earlier)
                continue
            elif reason := obstacle(finding):
                new.reason = reason
            else:
                new.reason = "The fixes brought it."
                self._given[finding.id] = new
            self._all.append(new)

    def _decide(self, each: FindingOutcome, *, is_reported: bool) -> None:
        id_ = each.finding.id
        if id_ in self._cleared and id_ not in self.failing:
            each.outcome = "fixed"
            each.reason = None
        elif each.outcome == "fixed":
            self._reopen(each)
        elif each.outcome == "left" and id_ in self.failing:
            each.reason = STILL_FAILS
        elif each.outcome == "left":
            each.reason = STILL_HELD if is_reported else "No reviewer has confirmed a fix."

    def _reopen(self, each: FindingOutcome) -> None:
        each.outcome = "left"
        each.reason = CAME_BACK
        self.came_back.append(each.finding)

    def _fixed_like(self, finding: Finding) -> FindingOutcome | None:
        """Return the fixed finding that this one repeats, perhaps in other words."""
        new = as_claim(EarlierFinding(finding), "new")
        fixed = {
            as_claim(EarlierFinding(each.finding), "old"): each
            for each in self._given.values()
            if each.outcome == "fixed"
        }
        group = next(group for group in cluster_claims([new, *fixed]) if new in group)
        return next((fixed[claim] for claim in group if claim in fixed), None)
