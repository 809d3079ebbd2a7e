"""Matches a review's claims with each other and with the findings of earlier reviews."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from parley.engine.results import Finding, Opinion
from parley.engine.review.claim import SEVERITIES, Claim
from parley.engine.review.merge.clustering import cluster_claims
from parley.engine.review.merge.file_findings import EarlierFinding
from parley.engine.review.placement.claim_placer import PlacedClaim

NEARBY_LINES = 10

# The groups that the grouping call decided on: ids of claims, and keys of earlier findings.
GroupedIds = Sequence[Sequence[str]]


@dataclass
class ClaimGroup:
    """One problem: this review's claims about it, and the earlier findings that it continues."""

    claims: list[PlacedClaim] = field(default_factory=list)
    earlier: list[EarlierFinding] = field(default_factory=list)  # the first keeps its id
    settled: bool = False  # a model has confirmed the grouping


class ClaimMatcher:
    """Groups claims with each other and with earlier findings. It never splits an earlier one."""

    def __init__(
        self, claims: Mapping[str, PlacedClaim], earlier: Iterable[EarlierFinding]
    ) -> None:
        self._unmatched = dict(claims)
        self._earlier = {known.key: known for known in earlier}
        self._repeats: dict[str, list[PlacedClaim]] = defaultdict(list)
        self._attach_repeats()

    @property
    def unmatched(self) -> list[Claim]:
        """The claims that do not repeat an earlier finding word for word."""
        return [placed.claim for placed in self._unmatched.values()]

    def groups(self, model_groups: GroupedIds = ()) -> list[ClaimGroup]:
        """Return the groups. They follow the model's, and word similarity decides the rest."""
        groups = {
            key: ClaimGroup(list(self._repeats[key]), [known], known.finding.settled)
            for key, known in self._earlier.items()
        }
        new: list[ClaimGroup] = []
        decided = {name for names in model_groups for name in names}
        for names in self._related_ids(model_groups, decided):
            is_settled = names[0] in decided
            known = [self._earlier[name] for name in names if name in self._earlier]
            others = ClaimGroup(settled=is_settled)
            for placed in (self._unmatched[name] for name in names if name in self._unmatched):
                claim = placed.claim
                candidates = known if is_settled else _plausible_matches(claim, known)
                match = _best_earlier_finding(claim, candidates)
                group = groups[match.key] if match else others
                group.claims.append(placed)
            if others.claims:
                new.append(others)
            if is_settled:
                _join_earlier([each for each in known if each.key in decided], groups)
        return [*groups.values(), *new]

    def _related_ids(self, model_groups: GroupedIds, decided: set[str]) -> list[list[str]]:
        """Return lists of the ids of claims and earlier findings that belong together."""
        sets = [list(names) for names in model_groups]
        if not self._unmatched or decided >= {*self._unmatched, *self._earlier}:
            return sets
        set_of = {name: names for names in sets for name in names}
        old_claims = [
            claim for known in self._earlier.values() for claim in _opinions_as_claims(known)
        ]
        for alike in cluster_claims([*self.unmatched, *old_claims]):
            names = [claim.id for claim in alike]
            undecided = [name for name in names if name not in decided]
            if partner := next((name for name in names if name in decided), None):
                set_of[partner] += [name for name in undecided if name not in set_of[partner]]
            else:
                sets.append(undecided)
        return sets

    def _attach_repeats(self) -> None:
        """Give each earlier finding the claims that repeat one of its opinions exactly.

        If no model has grouped the finding, it gets only the claim that has its shown message. The
        others are grouped again, which lets a retry undo a wrong join.
        """
        repeated: dict[str, set[int]] = defaultdict(set)
        used = set()
        for _, key, number, name in sorted(self._exact_repeats()):
            if name in used or number in repeated[key]:
                continue
            used.add(name)
            repeated[key].add(number)
            finding = self._earlier[key].finding
            is_shown = self._unmatched[name].claim.message == finding.message
            if finding.settled or not finding.is_open or is_shown:
                self._repeats[key].append(self._unmatched.pop(name))
        for key, numbers in repeated.items():
            if (known := self._earlier[key]).finding.is_open:
                rest = [o for n, o in enumerate(known.finding.opinions) if n not in numbers]
                finding = known.finding.model_copy(update={"opinions": rest})
                self._earlier[key] = replace(known, finding=finding)

    def _exact_repeats(self) -> Iterator[tuple[int, str, int, str]]:
        """Yield (distance, finding's key, opinion's index, claim's id) for each exact repeat."""
        by_words = defaultdict(list)
        for claim in self.unmatched:
            by_words[claim.reviewer, claim.message, claim.path].append(claim)
        for key, known in self._earlier.items():
            finding = known.finding
            for number, opinion in enumerate(finding.opinions):
                words = opinion.reviewer, opinion.message, opinion.path or finding.path
                for claim in by_words.get(words, ()):
                    distance = _lines_apart(claim, opinion.line or finding.start_line)
                    if opinion.path or distance <= NEARBY_LINES:
                        yield distance, key, number, claim.id


def as_claim(known: EarlierFinding, reviewer: str = "", opinion: Opinion | None = None) -> Claim:
    """Convert an earlier finding, or one of its opinions, to a claim that can be clustered."""
    finding = known.finding
    claim = Claim(
        id=known.key,
        reviewer=reviewer,
        message=opinion.message if opinion else finding.message,
        severity=finding.severity,
        path=finding.path,
        quote=finding.quote,
        start_line=finding.start_line,
        end_line=finding.end_line,
    )
    if opinion and opinion.path:
        line = opinion.line
        return replace(claim, path=opinion.path, quote=None, start_line=line, end_line=line)
    return claim


def _opinions_as_claims(known: EarlierFinding) -> list[Claim]:
    """Return a claim for each distinct message of an earlier finding.

    Each gets a made-up reviewer, so that a reviewer's new wording can join its old one.
    """
    others = [each for each in known.finding.opinions if each.message != known.finding.message]
    return [
        as_claim(known, f"{known.key} {number}", opinion)
        for number, opinion in enumerate([None, *others])
    ]


def _best_earlier_finding(claim: Claim, known: Sequence[EarlierFinding]) -> EarlierFinding | None:
    """Choose the earlier finding that gets a claim's vote.

    A finding is in `known` once for each of its opinions that the claim resembles.
    """
    times = Counter(each.key for each in known)
    return min(
        (each for each in known if _may_absorb(each, claim)),
        key=lambda each: (
            each.finding.message != claim.message,
            -times[each.key],
            each.finding.path != claim.path,
            not each.finding.is_open,
            _lines_apart(claim, each.finding.start_line),
        ),
        default=None,
    )


def _plausible_matches(claim: Claim, known: Sequence[EarlierFinding]) -> list[EarlierFinding]:
    """Return the earlier findings that a claim may join on the evidence of similar words alone.

    A wrong guess would hide the claim behind a dismissal, or replace its reviewer's earlier words.
    In those two cases the claim must also be on the same lines.
    """

    def is_likely(each: EarlierFinding) -> bool:
        finding = each.finding
        is_own = each.is_unchanged and claim.reviewer in finding.sources
        if finding.is_open and not is_own:
            return True
        return claim.path == finding.path and not _is_on_other_lines(claim, finding)

    return list(filter(is_likely, known))


def _may_absorb(known: EarlierFinding, claim: Claim) -> bool:
    """Return whether a claim may join an earlier finding.

    A dismissed finding absorbs no claim in a file that it did not mention. Nor does it absorb a
    more severe claim on other lines, or one wrong join could hide an error.
    """
    finding = known.finding
    if finding.is_open:
        return known.is_unchanged or claim.path == finding.path
    is_more_severe = SEVERITIES.index(claim.severity) < SEVERITIES.index(finding.severity)
    if is_more_severe and _is_on_other_lines(claim, finding):
        return False
    mentioned = {opinion.path for opinion in finding.opinions if opinion.path}
    return claim.path == finding.path or claim.path in mentioned


def _is_on_other_lines(claim: Claim, finding: Finding) -> bool:
    if not (claim.start_line and claim.end_line and finding.start_line and finding.end_line):
        return False
    return claim.end_line < finding.start_line or finding.end_line < claim.start_line


def _join_earlier(known: Sequence[EarlierFinding], groups: dict[str, ClaimGroup]) -> None:
    """Merge open findings that a model grouped, unless an earlier call had kept them apart."""
    unchanged = [each for each in known if each.finding.is_open and each.is_unchanged]
    unchanged.sort(key=lambda each: (not each.finding.settled, each.finding.rank))
    for each in known:
        groups[each.key].settled = True
    for each in unchanged[1:]:
        if not each.finding.settled:
            joined = groups.pop(each.key)
            groups[unchanged[0].key].claims += joined.claims
            groups[unchanged[0].key].earlier += joined.earlier


def _lines_apart(claim: Claim, line: int | None) -> int:
    return abs(claim.start_line - line) if claim.start_line and line else 0
