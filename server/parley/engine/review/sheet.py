"""All that has been said about one file, by this review and by earlier ones, as findings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from parley.core.text import split_lines
from parley.engine.excerpts import Lines
from parley.engine.results import Finding, Opinion
from parley.engine.review.claims import SEVERITIES, Claim
from parley.engine.review.fitting import fit
from parley.engine.review.ledger import digest, place_fields, span_of
from parley.engine.review.merging import merge
from parley.engine.review.placing import Code
from parley.engine.tracking import Change, Passage, Span, whole_lines


@dataclass(frozen=True)
class Placed:
    claim: Claim
    span: Span | None


@dataclass(frozen=True)
class _Earlier:
    finding: Finding  # moved to this text
    stands: bool  # its code is unchanged


class Sheet:
    def __init__(self, path: str | None, text: str, spans: Sequence[Lines] = ()) -> None:
        self.path, self.text, self._spans = path, text, spans
        self.lines = split_lines(text)
        self._claims: dict[str, Placed] = {}
        self.agents_heard: set[str] = set()
        self._said: set[tuple[str, str]] = set()
        self._earlier: dict[str, _Earlier] = {}

    def place(self, claim: Claim) -> Placed:
        """The claim with the lines of the code that it quotes, or with none."""
        span, replacement = None, None
        if claim.quote and claim.quote.strip():
            if found := self._code.place(claim.quote, hint=claim.start_line, within=self._spans):
                span = self._passage.span(found.start, found.end)
                if found.verbatim and claim.replacement is not None:
                    replacement = fit(claim.replacement, claim.quote, span, self.lines)
        elif claim.start_line and 1 <= claim.start_line <= len(self.lines):
            last = min(max(claim.end_line or 0, claim.start_line), len(self.lines))
            span = whole_lines(self.lines, claim.start_line - 1, last - 1)
        start, end = (span.line + 1, span.end_line + 1) if span else (None, None)
        placed = replace(claim, path=self.path, start_line=start, end_line=end)
        return Placed(replace(placed, replacement=replacement), span)

    def add(self, placed: Placed) -> None:
        # An id made of the content keeps the merge from depending on the order of arrival.
        claim = replace(placed.claim, id=repr((replace(placed.claim, id=""), placed.span)))
        self._claims[claim.id] = Placed(claim, placed.span)
        self._said.add((claim.reviewer, claim.message))

    def raised(self, finding: Finding) -> bool:
        """Whether this review said it, rather than an earlier one alone."""
        return any((o.reviewer, o.message) in self._said for o in finding.opinions)

    def recall(self, findings: Sequence[Finding], snapshot: str) -> None:
        """Bring in findings that were placed on `snapshot`, an earlier text of this file."""
        change = Change(split_lines(snapshot), self.lines)
        for finding in findings:
            before = span_of(finding)
            now = change.follow(before) if before else None
            stands = now is not None or snapshot == self.text
            if before and (near := now or change.stretch(before)):
                quote = {"quote": near.text(self.lines)} if stands else {}
                finding = finding.model_copy(update=place_fields(near) | quote)  # noqa: PLW2901
            if stands or (before and finding.status != "dismissed"):
                self._earlier[finding.id] = _Earlier(finding, stands)

    def findings(self) -> list[Finding]:
        """Safe to call on another thread while claims still arrive."""
        claims, earlier = dict(self._claims), dict(self._earlier)
        echoes = [_as_claim(known.finding) for known in earlier.values()]
        findings = []
        for group in merge([*(placed.claim for placed in claims.values()), *echoes]):
            fresh = [claims[claim.id] for claim in group if claim.id in claims]
            known = [earlier[claim.id] for claim in group if claim.id in earlier]
            # Findings that were told apart before stay apart. The likeliest takes the new votes.
            known.sort(key=lambda k: all(p.claim.message != k.finding.message for p in fresh))
            findings.append(self._finding(fresh, known[0] if known else None))
            findings += [self._finding([], other) for other in known[1:]]
        return [self._weighed(finding) for finding in _with_unique_ids(findings)]

    def _weighed(self, finding: Finding) -> Finding:
        if not self.raised(finding):
            return finding
        alone = finding.votes == 1 and bool(self.agents_heard - set(finding.sources))
        return finding.model_copy(update={"demoted": alone})

    def _finding(self, fresh: Sequence[Placed], earlier: _Earlier | None) -> Finding:
        opinions = [
            Opinion(reviewer=p.claim.reviewer, severity=p.claim.severity, message=p.claim.message)
            for p in fresh
        ]
        if earlier is None:
            return self._shown(fresh, opinions)
        if earlier.stands:
            spoke = {opinion.reviewer for opinion in opinions}
            opinions += [old for old in earlier.finding.opinions if old.reviewer not in spoke]
        if not opinions:
            return earlier.finding.model_copy(update={"status": "fixed"})
        keeps_its_place = earlier.stands and not any(placed.span for placed in fresh)
        finding = earlier.finding if keeps_its_place else self._shown(fresh, opinions)
        status = "dismissed" if earlier.finding.status == "dismissed" else "still_open"
        return finding.model_copy(
            update={"id": earlier.finding.id, "status": status, **_votes(opinions)}
        )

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

    @cached_property
    def _code(self) -> Code:
        return Code(self.text)

    @cached_property
    def _passage(self) -> Passage:
        return Passage(self.lines)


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
