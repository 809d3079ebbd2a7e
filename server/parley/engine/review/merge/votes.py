"""Turns each group of claims into a finding, with its place, message, votes and status."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from parley.engine.results import Finding, Opinion
from parley.engine.review.claim import SEVERITIES, Claim, agent_of
from parley.engine.review.findings.positions import position_fields
from parley.engine.review.findings.store import digest
from parley.engine.review.merge.clustering import clearest_first
from parley.engine.review.merge.file_findings import EarlierFinding, FileFindings
from parley.engine.review.merge.matcher import NEARBY_LINES, ClaimGroup
from parley.engine.review.placement.claim_placer import PlacedClaim


class VoteCounter:
    """Makes findings from groups.

    `vendors` is by reviewer, and `scope` holds the reviewed paths.
    """

    def __init__(
        self,
        files: Mapping[str | None, FileFindings],
        scope: Collection[str],
        vendors: Mapping[str, str],
    ) -> None:
        self._files = files
        self._scope = scope
        self._vendors = vendors

    def finding(self, group: ClaimGroup) -> Finding | None:
        """Return the finding for a group.

        It returns None for an earlier finding that has lost all its votes, but is not known to be
        fixed.
        """
        claims = self._best_first(group.claims)
        if not group.earlier:
            return self._with_votes(self._new_finding(claims), [*map(_as_opinion, claims)], group)
        earlier = group.earlier[0]
        old = earlier.finding
        if not old.is_open:
            return old

        voters = {placed.claim.reviewer for placed in claims}
        # Reviewers who have yet to look keep their votes, also on code that has changed.
        still_valid = (known for known in group.earlier if known.is_unchanged or claims)
        held = [opinion for known in still_valid for opinion in self._still_held(known)]
        opinions = [*map(_as_opinion, claims), *(o for o in held if o.reviewer not in voters)]
        if not opinions:  # it is fixed only if a reviewer who raised it has looked again
            is_fixed = self._files[old.path].is_checked(old) and old.start_line
            return old.model_copy(update={"status": "fixed"}) if is_fixed else None

        here = [placed for placed in claims if placed.claim.path == old.path]
        keeps_its_place = not here or (earlier.is_unchanged and not any(p.span for p in here))
        shown = old if keeps_its_place else self._new_finding(here)
        finding = self._with_votes(shown, opinions, group)
        status = "new" if earlier.is_new else "still_open"
        changes: dict[str, object] = {"id": old.id, "status": status}
        proofs = [known.finding.proof for known in group.earlier if known.finding.proof]
        changes["proof"] = max(
            proofs, key=lambda p: (p.status == "proved", p.has_test), default=None
        )
        if earlier.is_unchanged and finding.votes == old.votes:
            changes |= {"verifier": old.verifier, "refuted": old.refuted, "demoted": old.demoted}
        else:
            changes |= {"verifier": None, "refuted": None, "demoted": False}
        return finding.model_copy(update=changes)

    def without(self, finding: Finding, reviewers: Collection[str]) -> Finding | None:
        """Remove the votes of `reviewers` from a finding. Returns None if no vote is left."""
        opinions = [opinion for opinion in finding.opinions if opinion.reviewer not in reviewers]
        return finding.model_copy(update=self._votes(opinions)) if opinions else None

    def _best_first(self, claims: Sequence[PlacedClaim]) -> list[PlacedClaim]:
        """Sort claims clearest first, but with those that are placed in the scope ahead."""
        by_id = {placed.claim.id: placed for placed in claims}
        ordered = [by_id[claim.id] for claim in clearest_first([p.claim for p in claims])]
        return sorted(ordered, key=lambda p: (not p.span, p.claim.path not in self._scope))

    def _still_held(self, earlier: EarlierFinding) -> list[Opinion]:
        """Return the opinions that have not been withdrawn, each with its path filled in."""
        finding = earlier.finding
        withdrawn = self._files[finding.path].withdrawn
        return [
            opinion.model_copy(update={"path": opinion.path or finding.path})
            for opinion in finding.opinions
            if (finding.id, opinion.reviewer) not in withdrawn
        ]

    def _new_finding(self, claims: Sequence[PlacedClaim]) -> Finding:
        """Make a finding from the first claim. If that has no fix, use a nearby claim's."""
        first = claims[0]
        fixes = (
            p for p in claims if p.claim.replacement is not None and _is_near(p.claim, first.claim)
        )
        where = next(fixes, first)
        path = first.claim.path
        message = first.claim.message
        quote = where.span.text(self._files[path].lines) if where.span else where.claim.quote
        unplaced = {"start_line": None, "end_line": None}
        place = position_fields(where.span) if where.span else unplaced
        return Finding.model_validate(
            {
                "id": digest(f"{path}\0{quote}\0{message}")[:8],
                "path": path,
                **place,
                "message": message,
                "quote": quote,
                "replacement": where.claim.replacement,
                **self._votes([_as_opinion(first)]),
            }
        )

    def _with_votes(self, finding: Finding, opinions: list[Opinion], group: ClaimGroup) -> Finding:
        own_file = {"path": None}
        opinions = [
            o.model_copy(update=own_file) if o.path == finding.path else o for o in opinions
        ]
        return finding.model_copy(update=self._votes(opinions) | {"settled": group.settled})

    def _votes(self, opinions: list[Opinion]) -> dict[str, object]:
        sources = sorted({opinion.reviewer for opinion in opinions})
        return {
            "severity": min((opinion.severity for opinion in opinions), key=SEVERITIES.index),
            "votes": len(sources),
            "vendors": len({self._vendors.get(source) or agent_of(source) for source in sources}),
            "sources": sources,
            "opinions": opinions,
            "preexisting": all(opinion.preexisting for opinion in opinions),
        }


def with_unique_ids(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Change any id that repeats within a file, as for the same words about identical lines."""
    taken = set()
    for finding in sorted(findings, key=lambda f: (f.status == "new", f.start_line or 0, f.id)):
        unique = finding.id
        while (finding.path, unique) in taken:
            unique = digest(unique)[:8]
        taken.add((finding.path, unique))
        yield finding if unique == finding.id else finding.model_copy(update={"id": unique})


def _as_opinion(placed: PlacedClaim) -> Opinion:
    claim = placed.claim
    return Opinion(
        reviewer=claim.reviewer,
        severity=claim.severity,
        message=claim.message,
        path=claim.path,
        line=claim.start_line,
        preexisting=claim.preexisting,
    )


def _is_near(a: Claim, b: Claim) -> bool:
    if not (a.start_line and b.start_line and a.path == b.path):
        return False
    gap = max(a.start_line, b.start_line) - min(a.end_line or 0, b.end_line or 0)
    return gap <= NEARBY_LINES
