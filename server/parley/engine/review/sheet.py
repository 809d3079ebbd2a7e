"""All that has been said about one file, by this review and by earlier ones, as findings."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from parley.core.text import split_lines
from parley.engine.results import Finding, Opinion
from parley.engine.review.claims import SEVERITIES, Claim
from parley.engine.review.following import carry_over, place_fields
from parley.engine.review.ledger import digest
from parley.engine.review.merging import merge
from parley.engine.review.placer import Placed, Placer


@dataclass(frozen=True)
class Earlier:
    finding: Finding  # moved to this text
    stands: bool  # its code is unchanged

    @property
    def needs_repeating(self) -> bool:
        """With no code to show that it still holds, it lapses unless a reviewer says it again."""
        return not (self.stands and self.finding.start_line)


class Sheet:
    def __init__(
        self, path: str | None, text: str, placer: Placer | None = None, *, is_current: bool = True
    ) -> None:
        self.path, self.text = path, text
        self._placer = placer or Placer.outside(path, text)
        self._is_current = is_current
        self.lines = split_lines(text)
        self._claims: dict[str, Placed] = {}
        self.agents_heard: set[str] = set()
        self._said: set[tuple[str, str]] = set()
        self.earlier: dict[str, Earlier] = {}
        self._withdrawn: set[tuple[str, str]] = set()
        self._verdicts: dict[str, dict[str, str | None]] = {}

    def place(self, claim: Claim) -> Placed:
        return self._placer.place(claim)

    def add(self, placed: Placed) -> None:
        # An id made of the content keeps the merge from depending on the order of arrival.
        claim = replace(placed.claim, id=repr((replace(placed.claim, id=""), placed.span)))
        self._claims[claim.id] = Placed(claim, placed.span)
        self._said.add((claim.reviewer, claim.message))

    def raised(self, finding: Finding) -> bool:
        """Whether this review said it, rather than an earlier one alone."""
        return any((o.reviewer, o.message) in self._said for o in finding.opinions)

    def recall(self, findings: Iterable[Finding], snapshot: str) -> None:
        """Bring in findings that were placed on `snapshot`, an earlier text of this file."""
        for finding, stands in carry_over(findings, snapshot, self.text):
            # A dismissal is about code as it was, and only the user's own file can show a fix.
            if stands or (finding.is_open and finding.start_line and self._is_current):
                self.earlier[finding.id] = Earlier(finding, stands)

    def withdraw(self, finding: str, reviewer: str) -> None:
        """The reviewer no longer holds what it said in an earlier review."""
        self._withdrawn.add((finding, reviewer))

    def verified(self, finding: str, verifier: str, refutation: str | None) -> None:
        self._verdicts[finding] = {"verifier": verifier, "refuted": refutation}

    def findings(self) -> list[Finding]:
        """Safe to call on another thread while claims still arrive."""
        claims, earlier = dict(self._claims), dict(self.earlier)
        echoes = [_as_claim(known.finding) for known in earlier.values()]
        findings = []
        for group in merge([*(placed.claim for placed in claims.values()), *echoes]):
            fresh = [claims[claim.id] for claim in group if claim.id in claims]
            known = [earlier[claim.id] for claim in group if claim.id in earlier]
            # Findings that were told apart before stay apart. The likeliest takes the new votes.
            known.sort(key=lambda k: all(p.claim.message != k.finding.message for p in fresh))
            findings.append(self._finding(fresh, known[0] if known else None))
            findings += [self._finding([], other) for other in known[1:]]
        return [self._weighed(f) for f in _with_unique_ids(list(filter(None, findings)))]

    def _weighed(self, finding: Finding) -> Finding:
        finding = finding.model_copy(update=self._verdicts.get(finding.id))
        if self.raised(finding):
            finding.demoted = finding.votes == 1 and bool(self.agents_heard - set(finding.sources))
        finding.demoted |= finding.refuted is not None
        return finding

    def _finding(self, fresh: Sequence[Placed], earlier: Earlier | None) -> Finding | None:
        opinions = [
            Opinion(reviewer=p.claim.reviewer, severity=p.claim.severity, message=p.claim.message)
            for p in fresh
        ]
        if earlier is None:
            return self._shown(fresh, opinions)
        old = earlier.finding
        if not old.is_open:
            return old
        if earlier.stands:
            spoke = {opinion.reviewer for opinion in opinions}
            opinions += [
                opinion
                for opinion in old.opinions
                if opinion.reviewer not in spoke
                and (old.id, opinion.reviewer) not in self._withdrawn
            ]
        if not opinions:  # changed code alone is no proof: one who raised it must have looked
            checked = any((old.id, reviewer) in self._withdrawn for reviewer in old.sources)
            is_fixed = checked and old.start_line  # an unplaced one has only lapsed
            return old.model_copy(update={"status": "fixed"}) if is_fixed else None
        keeps_its_place = earlier.stands and not any(placed.span for placed in fresh)
        finding = old if keeps_its_place else self._shown(fresh, opinions)
        changes = {"id": old.id, "status": "still_open", **_votes(opinions)}
        if earlier.stands and changes["votes"] == old.votes:
            changes |= {"verifier": old.verifier, "refuted": old.refuted}
        return finding.model_copy(update=changes)

    def _shown(self, fresh: Sequence[Placed], opinions: list[Opinion]) -> Finding:
        located = [placed for placed in fresh if placed.span]
        where = next((p for p in located if p.claim.replacement is not None), (located or fresh)[0])
        quote = where.span.text(self.lines) if where.span else where.claim.quote
        message = fresh[0].claim.message
        return Finding.model_validate(
            {
                "id": digest(f"{self.path}\0{quote}\0{message}")[:8],
                "path": self.path,
                **(
                    place_fields(where.span)
                    if where.span
                    else {"start_line": None, "end_line": None}
                ),
                "message": message,
                "quote": quote,
                "replacement": where.claim.replacement,
                **_votes(opinions),
            }
        )


def without(finding: Finding, reviewers: Collection[str]) -> Finding | None:
    """The finding as the other reviewers raised it, if any did."""
    opinions = [opinion for opinion in finding.opinions if opinion.reviewer not in reviewers]
    return finding.model_copy(update=_votes(opinions)) if opinions else None


def _votes(opinions: list[Opinion]) -> dict[str, object]:
    sources = sorted({opinion.reviewer for opinion in opinions})
    severity = min((opinion.severity for opinion in opinions), key=SEVERITIES.index)
    return {"severity": severity, "votes": len(sources), "sources": sources, "opinions": opinions}


def _as_claim(finding: Finding) -> Claim:
    return Claim(
        id=finding.id,
        reviewer="",
        message=finding.message,
        severity=finding.severity,
        path=finding.path,
        quote=finding.quote,
        start_line=finding.start_line,
        end_line=finding.end_line,
    )


def _with_unique_ids(findings: list[Finding]) -> Iterator[Finding]:
    """The same words about the same code, at two places in a file, would share an id."""
    taken = set()
    for finding in sorted(findings, key=lambda f: (f.status == "new", f.start_line or 0, f.id)):
        unique = finding.id
        while unique in taken:
            unique = digest(unique)[:8]
        taken.add(unique)
        yield finding.model_copy(update={"id": unique})
