"""Decides which of a review's claims, and of the earlier findings, are one problem."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from parley.engine.results import Finding, Opinion
from parley.engine.review.claims import SEVERITIES, Claim
from parley.engine.review.merging import merge
from parley.engine.review.placer import Placed
from parley.engine.review.sheet import Earlier
from parley.engine.review.subjects import overlaps

NEARBY_LINES = 10

# The groups that a model has decided on, as the ids of `Matching.items`. One may hold a single id.
Settlement = Sequence[Sequence[str]]


@dataclass
class Group:
    """One problem: what this review says of it, and the earlier findings that it continues."""

    fresh: list[Placed] = field(default_factory=list)
    earlier: list[Earlier] = field(default_factory=list)  # the first keeps its id
    settled: bool = False


class Matching:
    """Groups claims with each other, and with earlier findings. Those are never split."""

    def __init__(self, claims: Mapping[str, Placed], earlier: Iterable[Earlier]) -> None:
        self._loose = dict(claims)
        self._earlier = {known.key: known for known in earlier}
        self._repeats: dict[str, list[Placed]] = defaultdict(list)
        self._attach_repeats()

    @property
    def loose(self) -> list[Claim]:
        """The claims that no earlier finding holds word for word."""
        return [placed.claim for placed in self._loose.values()]

    def groups(self, settlement: Settlement = ()) -> list[Group]:
        """Follow `settlement`, and compare words for whatever it does not cover."""
        groups = {
            key: Group(list(self._repeats[key]), [known], known.finding.settled)
            for key, known in self._earlier.items()
        }
        new: list[Group] = []
        decided = {name for names in settlement for name in names}
        for names in self._sets(settlement, decided):
            is_settled = names[0] in decided
            known = [self._earlier[name] for name in names if name in self._earlier]
            others = Group(settled=is_settled)
            for placed in (self._loose[name] for name in names if name in self._loose):
                claim = placed.claim
                home = _home_for(claim, known if is_settled else _likely(claim, known))
                (groups[home.key] if home else others).fresh.append(placed)
            if others.fresh:
                new.append(others)
            if is_settled:
                _join_earlier([each for each in known if each.key in decided], groups)
        return [*groups.values(), *new]

    def _sets(self, settlement: Settlement, decided: set[str]) -> list[list[str]]:
        """The names of claims and earlier findings that belong together."""
        sets = [list(names) for names in settlement]
        if not self._loose or decided >= {*self._loose, *self._earlier}:
            return sets
        set_of = {name: names for names in sets for name in names}
        echoes = [echo for known in self._earlier.values() for echo in _echoes(known)]
        for alike in merge([*self.loose, *echoes]):
            names = [claim.id for claim in alike]
            undecided = [name for name in names if name not in decided]
            if partner := next((name for name in names if name in decided), None):
                set_of[partner] += [name for name in undecided if name not in set_of[partner]]
            else:
                sets.append(undecided)
        return sets

    def _attach_repeats(self) -> None:
        """Give each earlier finding the claims that repeat one of its opinions exactly.

        Of a finding that no model has settled, only the shown opinion is held in place. The others
        are grouped anew, which lets a retry undo a wrong join.
        """
        repeated: dict[str, set[int]] = defaultdict(set)
        used = set()
        for _, key, number, name in sorted(self._same_words()):
            if name in used or number in repeated[key]:
                continue
            used.add(name)
            repeated[key].add(number)
            finding = self._earlier[key].finding
            is_shown = self._loose[name].claim.message == finding.message
            if finding.settled or not finding.is_open or is_shown:
                self._repeats[key].append(self._loose.pop(name))
        for key, numbers in repeated.items():
            if (known := self._earlier[key]).finding.is_open:
                rest = [o for n, o in enumerate(known.finding.opinions) if n not in numbers]
                finding = known.finding.model_copy(update={"opinions": rest})
                self._earlier[key] = replace(known, finding=finding)

    def _same_words(self) -> Iterator[tuple[int, str, int, str]]:
        """Each claim in the words of an opinion: how far off it is, that opinion, and its id."""
        said = defaultdict(list)
        for claim in self.loose:
            said[claim.reviewer, claim.message, claim.path].append(claim)
        for key, known in self._earlier.items():
            finding = known.finding
            for number, opinion in enumerate(finding.opinions):
                words = opinion.reviewer, opinion.message, opinion.path or finding.path
                for claim in said.get(words, ()):
                    distance = _distance(claim, opinion.line or finding.start_line)
                    if opinion.path or distance <= NEARBY_LINES:
                        yield distance, key, number, claim.id


def as_claim(known: Earlier, reviewer: str = "", opinion: Opinion | None = None) -> Claim:
    """An earlier finding, or one opinion of it, in the form that is compared and grouped."""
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


def _echoes(known: Earlier) -> list[Claim]:
    """Each has a reviewer of its own, so that a reviewer's new wording can join its old one."""
    others = [each for each in known.finding.opinions if each.message != known.finding.message]
    return [
        as_claim(known, f"{known.key} {number}", opinion)
        for number, opinion in enumerate([None, *others])
    ]


def _home_for(claim: Claim, known: Sequence[Earlier]) -> Earlier | None:
    """The earlier finding that takes a claim's vote. The more often listed, the more alike."""
    times = Counter(each.key for each in known)
    return min(
        (each for each in known if _may_take(each, claim)),
        key=lambda each: (
            each.finding.message != claim.message,
            -times[each.key],
            each.finding.path != claim.path,
            not each.finding.is_open,
            _distance(claim, each.finding.start_line),
        ),
        default=None,
    )


def _likely(claim: Claim, known: Sequence[Earlier]) -> list[Earlier]:
    """The earlier findings that may take a claim when only their words speak for it.

    A wrong guess would hide the claim behind a dismissal, or replace its reviewer's earlier words.
    There the claim must also be on the same lines.
    """

    def is_likely(each: Earlier) -> bool:
        finding = each.finding
        is_own = each.stands and claim.reviewer in finding.sources
        if finding.is_open and not is_own:
            return True
        if not (claim.start_line and claim.end_line and finding.start_line and finding.end_line):
            return claim.path == finding.path
        meets = claim.start_line <= finding.end_line and finding.start_line <= claim.end_line
        return meets and claim.path == finding.path

    return list(filter(is_likely, known))


def _may_take(known: Earlier, claim: Claim) -> bool:
    """A dismissal hides nothing in a file that the user was not shown with it.

    Nor does it hide something graver on other lines, or one wrong join could drop an error.
    """
    finding = known.finding
    if finding.is_open:
        return known.stands or claim.path == finding.path
    is_graver = SEVERITIES.index(claim.severity) < SEVERITIES.index(finding.severity)
    if is_graver and _is_on_other_lines(claim, finding):
        return False
    return claim.path in (
        finding.path,
        *(opinion.path or finding.path for opinion in finding.opinions),
    )


def _is_on_other_lines(claim: Claim, finding: Finding) -> bool:
    if not (claim.start_line and claim.end_line and finding.start_line and finding.end_line):
        return False
    return not overlaps(
        (claim.start_line, claim.end_line), [(finding.start_line, finding.end_line)]
    )


def _join_earlier(known: Sequence[Earlier], groups: dict[str, Group]) -> None:
    """Make one of open findings that a model calls the same, unless a model has told them apart."""
    standing = [each for each in known if each.finding.is_open and each.stands]
    standing.sort(key=lambda each: (not each.finding.settled, each.finding.rank))
    for each in known:
        groups[each.key].settled = True
    for each in standing[1:]:
        if not each.finding.settled:
            joined = groups.pop(each.key)
            groups[standing[0].key].fresh += joined.fresh
            groups[standing[0].key].earlier += joined.earlier


def _distance(claim: Claim, line: int | None) -> int:
    return abs(claim.start_line - line) if claim.start_line and line else 0
