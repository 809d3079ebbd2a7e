"""What the reviewers and the proofs have made of each finding so far."""

from collections.abc import Callable, Collection, Mapping

from parley.engine.results import Finding, FindingOutcome, ReviewResult
from parley.engine.review.matching import as_claim
from parley.engine.review.merging import merge
from parley.engine.review.sheet import Earlier
from parley.engine.sandbox import Outcome

STILL_HELD = "A reviewer still holds to it."
STILL_FAILS = "Its test still fails."
CAME_BACK = "It was fixed, and a later round brought it back."


class Outcomes:
    """Keeps the list `outcomes`, which is the result's own, up to date."""

    def __init__(self, outcomes: list[FindingOutcome]) -> None:
        self._all = outcomes
        # By id, those that the fixer was or will be given.
        self._given = {each.finding.id: each for each in outcomes if each.reason is None}
        self._cleared: set[str] = set()  # no reviewer holds to these
        self.failing: dict[str, str] = {}  # the output of each proof that fails
        self.came_back: list[Finding] = []

    def given(self) -> list[Finding]:
        return [each.finding for each in self._given.values() if each.outcome != "skipped"]

    def to_fix(self) -> list[Finding]:
        return [each.finding for each in self._given.values() if each.outcome == "left"]

    def dispute(self, reasons: Mapping[str, str]) -> None:
        for id_ in reasons.keys() & self._given.keys():
            self._given[id_].outcome = "disputed"
            self._given[id_].reason = reasons[id_]

    def update(
        self,
        review: ReviewResult,
        still_stored: Collection[str],
        proofs: Mapping[str, Outcome],
        untouched: Collection[str],
    ) -> None:
        """Take in a round's re-review and proofs. The code of the `untouched` is as it was."""
        self.failing = {id_: ran.output for id_, ran in proofs.items() if ran.ending != "passed"}
        held = {finding.id: finding for finding in review.findings}
        self._cleared -= held.keys()
        self._cleared |= {finding.id for finding in review.fixed}
        # A reviewer is told not to repeat a finding on unchanged code, so its test says more.
        self._cleared |= (proofs.keys() - self.failing.keys()) & set(untouched)
        dismissed = {finding.id for finding in review.dismissed}
        for id_, each in self._given.items():
            if id_ in held:  # its place has moved; its proof is still of the reviewed code
                each.finding = held[id_].model_copy(update={"proof": each.finding.proof})
            if id_ in dismissed:
                each.outcome, each.reason = "skipped", "You dismissed it."
            elif id_ in still_stored or id_ in self._cleared or id_ in self.failing:
                self._decide(each, is_held=id_ in held and id_ not in untouched)
            elif each.outcome == "left" and each.finding.start_line:
                each.outcome, each.reason = "skipped", "It was joined to another finding."
            elif each.outcome == "left":  # an unplaced one lapses unless it is raised again
                self._cleared.add(id_)
                self._decide(each, is_held=False)

    def add_new(
        self,
        review: ReviewResult,
        reason_to_skip: Callable[[Finding], str | None],
        obstacle: Callable[[Finding], str | None],
    ) -> None:
        """Take in what a re-review raised for the first time."""
        known = {each.finding.id for each in self._all}
        for finding in (each for each in review.findings if each.id not in known):
            new = FindingOutcome(finding=finding, is_new=True)
            if reason := reason_to_skip(finding):
                new.outcome, new.reason = "skipped", reason
            elif earlier := self._fixed_like(finding):
                self._bring_back(earlier)
                continue
            elif reason := obstacle(finding):
                new.reason = reason
            else:
                new.reason = "The fixes brought it."
                self._given[finding.id] = new
            self._all.append(new)

    def _decide(self, each: FindingOutcome, *, is_held: bool) -> None:
        id_ = each.finding.id
        if id_ in self._cleared and id_ not in self.failing:
            each.outcome, each.reason = "fixed", None
        elif each.outcome == "fixed":
            self._bring_back(each)
        elif each.outcome == "left" and id_ in self.failing:
            each.reason = STILL_FAILS
        elif each.outcome == "left":
            each.reason = STILL_HELD if is_held else "No reviewer has confirmed a fix."

    def _bring_back(self, each: FindingOutcome) -> None:
        each.outcome, each.reason = "left", CAME_BACK
        self.came_back.append(each.finding)

    def _fixed_like(self, finding: Finding) -> FindingOutcome | None:
        """A fixed finding that this one repeats, in whatever words."""
        new = as_claim(Earlier(finding), "new")
        fixed = {
            as_claim(Earlier(each.finding), "old"): each
            for each in self._given.values()
            if each.outcome == "fixed"
        }
        group = next(group for group in merge([new, *fixed]) if new in group)
        return next((fixed[claim] for claim in group if claim in fixed), None)
