"""Collects a review's claims, and keeps the ledger in step with the findings that they make."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath, PureWindowsPath

from parley.core.errors import ParleyError, UsageError
from parley.core.paths import inside
from parley.core.secrets import is_credential_file
from parley.engine import copies
from parley.engine.project import Project
from parley.engine.requests import ReviewRequest
from parley.engine.results import Finding, Proof, target_of
from parley.engine.review.claims import Claim
from parley.engine.review.leaks import added_secrets, is_leak, with_history
from parley.engine.review.matching import Matching, Settlement, as_claim
from parley.engine.review.panel import Reviewers
from parley.engine.review.placer import Placed, Placer
from parley.engine.review.recording import Recorder
from parley.engine.review.sheet import Earlier, Sheet
from parley.engine.review.subjects import Subject
from parley.engine.review.voting import Voting, with_unique_ids
from parley.engine.roster import Seat

Count = dict[Sheet, list[Finding]]


class Tally:
    """All that has been said about the files of one review, by it and by earlier ones."""

    def __init__(
        self,
        project: Project,
        request: ReviewRequest,
        subjects: Sequence[Subject],
        reviewers: Reviewers,
        recorder: Recorder,
    ) -> None:
        self._project = project
        self._request = request
        self._panel = set(reviewers.labels)
        self._recorder = recorder
        self._subjects = {subject.path: subject for subject in subjects}
        self._sheets: dict[str | None, Sheet] = {None: Sheet(None, "")}
        self._vendors = {seat.label: seat.agent.vendor for seat in reviewers.seats}  # agents only
        self._voting = Voting(self._sheets, self._subjects, self._vendors)
        self._claims: dict[str, Placed] = {}
        self._settlement: Settlement = ()
        self._verdicts: dict[tuple[str | None, str], dict[str, str | None]] = {}
        self._proofs: dict[tuple[str | None, str], Proof] = {}
        self._touched: set[Sheet] = set()  # the others are left as they are
        self._findings: Count = {}
        self._raised_again: set[str] = set()  # the ids of earlier findings that took a claim
        self._unwritten: set[Sheet] = set()  # an earlier finding may have lapsed there
        self._reading: dict[tuple[str, str], Collection[str]] = {}  # by reviewer and message
        self._outside: dict[str, list[tuple[Sheet, str]]] = {}  # ids, by the file that led to them
        self.inherited: set[str] = set()  # the ids that this scope's last review reported
        self.export: Path | None = None  # a copy of the revision under review, if it is one
        for s in subjects:
            self._open(s.path, Sheet(s.path, s.text, Placer(s), is_current=s.is_current))
        self._leaks = {self._sheets[s.path]: found for s in subjects if (found := added_secrets(s))}
        self._touched.update(self._leaks)

    def admit(self, substitute: Seat) -> None:
        self._panel.add(substitute.label)
        self._vendors[substitute.label] = substitute.agent.vendor

    def files_led_to(self) -> list[str]:
        """The files where reviews of this scope's files have raised findings outside the scope."""
        ledger = self._recorder.ledger
        entries = ledger.entries(ledger.files_with_a_cause(self._project.root), ["open"])
        led = (e for e in entries if self._subjects.keys() & set(json.loads(e.cause or "[]")))
        return sorted({self._project.name(entry.file) for entry in led})

    def bring_in(self, paths: Iterable[str]) -> None:
        """Add such findings to the scope, so that their reviewers look at them again."""
        for path in paths:
            if sheet := self._sheet(path) or self._missing(path):
                for id_, known in sheet.earlier.items():
                    for cause in self._causes_in_scope(known):
                        self._outside.setdefault(cause, []).append((sheet, id_))
                        self._touched.add(sheet)

    def earlier(self, path: str) -> list[Earlier]:
        """What this panel said before about a file's scope, and what the user dismissed there."""
        own = self._sheets[path].earlier.values()
        outside = (sheet.earlier.get(id_) for sheet, id_ in self._outside.get(path, ()))
        known = {each.key: each for each in (*own, *outside) if each}.values()
        return [
            each for each in known if self._is_in_scope(each.finding) and not is_leak(each.finding)
        ]

    def to_tell(self, path: str) -> list[Earlier]:
        """Those of `earlier` that reviewers may hear of. A fresh review hears only dismissals."""
        known = self.earlier(path)
        return [each for each in known if not (self._request.fresh and each.finding.is_open)]

    def on_record(self, path: str) -> Collection[str]:
        return self._sheets[path].earlier.keys() | self._sheets[path].fixed

    def reuse(self, findings: Iterable[Finding]) -> None:
        """Take over the findings of a review of this very text."""
        for finding in findings:
            self.inherited.add(finding.id)
            if sheet := self._sheet(finding.path) or self._missing(finding.path):
                if finding.id not in sheet.earlier and finding.id not in sheet.fixed:
                    sheet.earlier[finding.id] = Earlier(finding)
                    self._learn_vendors(sheet)
                self._touched.add(sheet)

    def start_over(self, path: str, reviewers: Collection[str]) -> None:
        """Forget what `reviewers` said before about a file, now that they have read it afresh."""
        for known in self.earlier(path):
            if known.finding.is_open and known.stands:
                sheet, id_ = self.sheet_of(known.finding), known.finding.id
                if (proof := known.finding.proof) and proof.has_test:  # in case it is raised again
                    self._proofs[known.finding.path, id_] = proof
                if others := self._voting.without(known.finding, reviewers):
                    sheet.earlier[id_] = replace(known, finding=others)
                else:
                    del sheet.earlier[id_]

    def add(self, claim: Claim, shown: Collection[str]) -> str:
        """Place a claim from a reviewer who was shown the files in `shown`. Returns its id."""
        placed = self._locate(claim, shown)
        # An id made of the content keeps the merge from depending on the order of arrival.
        name = repr((replace(placed.claim, id=""), placed.span))
        self._reading[claim.reviewer, claim.message] = shown
        self._claims[name] = replace(placed, claim=replace(placed.claim, id=name))
        self._touched.add(self._sheets[placed.claim.path])
        return name

    def remove(self, claims: Iterable[str]) -> None:
        """Forget claims that their reviewer has taken back, by the ids that `add` gave."""
        for name in claims:
            self._claims.pop(name, None)

    def heard(self, path: str, agent: str | None = None) -> None:
        """An agent has been through this file, or else an analyser or an earlier review has."""
        sheet = self._sheets[path]
        if agent:
            sheet.agents_heard = sheet.agents_heard | {agent}  # another thread may be reading it
        self._touched.add(sheet)

    def withdraw(self, path: str, reviewer: str, is_settled: Callable[[Earlier], bool]) -> None:
        """Take back what `reviewer` said in earlier reviews, unless it has said it again."""
        for earlier in filter(is_settled, self.earlier(path)):
            sheet = self.sheet_of(earlier.finding)
            sheet.withdrawn.add((earlier.finding.id, reviewer))
            self._unwritten.add(sheet)

    def sheet_of(self, finding: Finding) -> Sheet:
        return self._sheets[finding.path]

    def verified(self, finding: Finding, verifier: str, refutation: str | None) -> None:
        self._verdicts[finding.path, finding.id] = {"verifier": verifier, "refuted": refutation}

    def note_proof(self, finding: Finding, proof: Proof) -> None:
        self._proofs[finding.path, finding.id] = proof

    def agents_with_findings(self) -> set[str]:
        """Those with a claim in this review, or an open finding that one could join."""
        reviewers = {placed.claim.reviewer for placed in self._claims.values()}
        for known in self._earlier():
            reviewers.update(known.finding.sources if known.finding.is_open else ())
        return reviewers & self._vendors.keys()

    def unsettled(self) -> list[Claim]:
        """What a grouping call would be given. Nothing, if it could change no vote."""
        earlier = list(self._earlier())
        loose = Matching(self._claims, earlier).loose
        files = {claim.path for claim in loose}
        known = [k for k in earlier if k.finding.path in files or self._is_in_scope(k.finding)]
        is_news = loose or any(k.finding.is_open and not k.finding.settled for k in known)
        claims = [*loose, *(as_claim(each, ", ".join(each.finding.sources)) for each in known)]
        return (
            claims if is_news and len(claims) > 1 and len(self.agents_with_findings()) > 1 else []
        )

    def settle(self, settlement: Settlement) -> None:
        self._settlement = settlement

    def count(self) -> Count:
        """Each file's findings. It is safe to call on another thread while claims still arrive."""
        claims = dict(self._claims)
        count: Count = {sheet: [] for sheet in set(self._touched)}
        said = {(placed.claim.reviewer, placed.claim.message) for placed in claims.values()}
        groups = Matching(claims, self._earlier()).groups(self._settlement)
        self._raised_again = {k.finding.id for g in groups if g.fresh for k in g.earlier}
        for group in groups:
            if group.fresh or len(group.earlier) > 1:
                count |= {self.sheet_of(known.finding): [] for known in group.earlier}
        for finding in with_unique_ids(filter(None, map(self._voting.finding, groups))):
            if (sheet := self.sheet_of(finding)) in count:
                count[sheet].append(self._weighed(finding, _is_said(finding, said)))
        for sheet, findings in count.items():
            if leaks := [*with_history(self._leaks.get(sheet, ()), list(sheet.earlier.values()))]:
                findings[:] = with_unique_ids([*findings, *leaks])
        return count

    def record(self, run: str, count: Count) -> bool:
        """Store what has changed, and say whether anything has.

        It is one transaction, or a review that ends in another process would overwrite votes.
        """
        self._touched |= count.keys()
        if not (changed := self._changed(count) | (self._unwritten & count.keys())):
            return False
        self._findings |= count
        with self._project.database.transaction() as connection:
            if any([self._catch_up(sheet) for sheet in changed]):  # noqa: C419 (all must)
                count = self.count()
                changed |= self._changed(count)
                self._findings |= count
            for sheet in changed:
                if sheet.path:
                    found = self._findings[sheet]
                    causes = {finding.id: self._cause(finding) for finding in found}
                    self._recorder.write(connection, run, sheet, found, causes)
        self._unwritten -= changed
        return True

    def findings(self) -> list[Finding]:
        """What this panel has to say about this scope, the best supported first."""
        said = {(placed.claim.reviewer, placed.claim.message) for placed in self._claims.values()}
        everything = (finding for findings in self._findings.values() for finding in findings)
        ours = (
            finding
            for finding in everything
            if _is_said(finding, said)
            or finding.id in self._raised_again
            or self._is_in_scope(finding)
        )
        return sorted(ours, key=lambda finding: finding.rank)

    def _changed(self, count: Count) -> set[Sheet]:
        return {sheet for sheet, found in count.items() if found != self._findings.get(sheet)}

    def _earlier(self) -> Iterator[Earlier]:
        for sheet in list(self._sheets.values()):
            yield from (each for each in list(sheet.earlier.values()) if not is_leak(each.finding))

    def _weighed(self, finding: Finding, is_said: bool) -> Finding:
        """Apply its verifier's verdict, and demote it if others read its code and said nothing."""
        changes: dict[str, object] = dict(self._verdicts.get((finding.path, finding.id), {}))
        others = self.sheet_of(finding).agents_heard - set(finding.sources)
        is_lone = finding.votes == 1 and others and (is_said or self._is_in_scope(finding))
        if finding.is_open and (is_lone or changes.get("refuted")):
            changes["demoted"] = True
        finding = finding.model_copy(update=changes) if changes else finding
        proof = self._proofs.get((finding.path, finding.id), finding.proof)
        return finding.with_proof(proof) if proof else finding

    def _is_in_scope(self, finding: Finding) -> bool:
        """Whether it is this panel's, or dismissed, and on the lines under review."""
        if not finding.path or finding.id in self.inherited:
            return True
        known = self.sheet_of(finding).earlier.get(finding.id)
        if known and self._causes_in_scope(known):
            return True
        is_others = finding.status != "dismissed" and self._panel.isdisjoint(finding.sources)
        return (not is_others or is_leak(finding)) and self._is_on_the_lines(finding)

    def _is_on_the_lines(self, finding: Finding) -> bool:
        if not (subject := self._subjects.get(finding.path or "")):
            return False
        # A finding whose lines were deleted may lie past the end.
        first = finding.start_line and min(finding.start_line, len(subject.lines))
        return not (first and finding.end_line) or subject.covers(first, finding.end_line)

    def _cause(self, finding: Finding) -> set[str]:
        """The files that this review was reading, if it has raised `finding` outside its scope."""
        if self._is_on_the_lines(finding):
            return set()
        said = ((opinion.reviewer, opinion.message) for opinion in finding.opinions)
        return {path for words in said for path in self._reading.get(words, ())}

    def _causes_in_scope(self, known: Earlier) -> list[str]:
        """A review of some selected lines is not about the rest of their file."""
        finding = known.finding
        if not finding.is_open or self._panel.isdisjoint(finding.sources):
            return []
        subjects = filter(None, map(self._subjects.get, known.cause))
        return [s.path for s in subjects if s.path != finding.path or s.before is not None]

    def _locate(self, claim: Claim, shown: Collection[str]) -> Placed:
        """Place a claim in the file that it names or, if that is no file, in the one it quotes."""
        name = self._name(claim.path) if claim.path else None
        named = self._sheet(name) if name else None
        if named and (placed := self._place(claim, named)).span:
            return placed

        others = [self._sheets[path] for path in shown]
        if claim.path:
            basename = PureWindowsPath(claim.path).name
            namesakes = [s for s in others if PurePosixPath(s.path or "").name == basename]
            others = namesakes or ([] if named or not name else others)
        if claim.quote or not claim.path:
            found = [p for sheet in others if (p := self._place(claim, sheet)).span]
            if len(found) == 1:
                return found[0]
        if named:
            return placed
        if name:
            others = [s for s in others if _is_misspelling(name, s.path or "")]
        if len(others) == 1 and (name or not claim.path):
            return self._place(claim, others[0])
        return (self._missing(name) or self._sheets[None]).placer.place(claim)

    def _place(self, claim: Claim, sheet: Sheet) -> Placed:
        """A bare line number must not bring out the text of a file outside the review."""
        is_placeable = sheet.path in self._subjects or (claim.quote or "").strip()
        return sheet.placer.place(claim if is_placeable else replace(claim, start_line=None))

    def _name(self, path: str) -> str | None:
        """The project's name for the path that a reviewer wrote. None if it leads outside."""
        if path in self._subjects:
            return path
        file = inside(self._project.root, copies.original(path.replace("\\", "/")))
        return self._project.name(str(file)) if file else None

    def _sheet(self, name: str | None) -> Sheet | None:
        """Reviewers may also point at a file that they went and read."""
        if name is None or name in self._sheets:
            return self._sheets[name]
        try:
            file = str(self.export / name) if self.export else name
            text = self._project.read(file, self._request.buffers)
        except (UsageError, OSError):
            return None
        text = "" if is_credential_file(name) else text
        return self._open(name, Sheet(name, text, is_current=not self.export))

    def _missing(self, name: str | None) -> Sheet | None:
        """An empty sheet for a file that a reviewer says should exist, or that is not text."""
        return self._open(name, Sheet(name, "", is_current=not self.export)) if name else None

    def _open(self, name: str, sheet: Sheet) -> Sheet:
        self._sheets[name] = sheet
        self._recorder.load(sheet)
        self._learn_vendors(sheet)
        return sheet

    def _catch_up(self, sheet: Sheet) -> bool:
        if has_news := self._recorder.catch_up(sheet):
            self._learn_vendors(sheet)
        return has_news

    def _learn_vendors(self, sheet: Sheet) -> None:
        """Look up the vendors of earlier reviewers that are not on this panel."""
        sources = {source for known in sheet.earlier.values() for source in known.finding.sources}
        for label in sources - self._panel - self._vendors.keys():
            with suppress(ParleyError):  # it is an analyser, or no longer in the config
                self._vendors[label] = self._project.roster.seat(target_of(label)).agent.vendor


def _is_said(finding: Finding, said: Collection[tuple[str, str]]) -> bool:
    """Whether this review raised it, and not an earlier one alone."""
    return any((opinion.reviewer, opinion.message) in said for opinion in finding.opinions)


def _is_misspelling(written: str, path: str) -> bool:
    """Whether `written` is `path` with a diff's prefix, or without its outer folders."""
    return written in (f"a/{path}", f"b/{path}") or path.endswith(f"/{written}")
