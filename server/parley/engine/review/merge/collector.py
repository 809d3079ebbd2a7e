"""Collects a review's claims as they arrive, turns them into findings, and has those stored."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath, PureWindowsPath

from parley.core.errors import ParleyError, UsageError
from parley.core.paths import inside
from parley.core.secrets import is_credential_file
from parley.engine.agents.roster import Panelist
from parley.engine.files import copies
from parley.engine.project import Project
from parley.engine.requests import ReviewRequest
from parley.engine.results import Finding, Proof, target_of
from parley.engine.review.claim import Claim
from parley.engine.review.findings.recorder import FindingRecorder
from parley.engine.review.merge.added_secrets import (
    find_added_secrets,
    is_leak,
    with_earlier_warnings,
)
from parley.engine.review.merge.file_findings import EarlierFinding, FileFindings
from parley.engine.review.merge.matcher import ClaimMatcher, GroupedIds, as_claim
from parley.engine.review.merge.votes import VoteCounter, with_unique_ids
from parley.engine.review.placement.claim_placer import ClaimPlacer, PlacedClaim
from parley.engine.review.reviewers import Reviewers
from parley.engine.review.scope.files import ReviewFile

FindingsByFile = dict[FileFindings, list[Finding]]


class FindingCollector:
    """Holds the claims of one review, and the earlier findings on its files.

    `add` places each claim. `compute_findings` merges them, and `save` stores them.
    """

    def __init__(
        self,
        project: Project,
        request: ReviewRequest,
        review_files: Sequence[ReviewFile],
        reviewers: Reviewers,
        recorder: FindingRecorder,
    ) -> None:
        self._project = project
        self._request = request
        self._panel = set(reviewers.labels)
        self._recorder = recorder
        self._scope = {review_file.path: review_file for review_file in review_files}
        self._files: dict[str | None, FileFindings] = {None: FileFindings(None, "")}
        self._vendors = {each.label: each.agent.vendor for each in reviewers.panelists}
        self._vote_counter = VoteCounter(self._files, self._scope, self._vendors)
        self._claims: dict[str, PlacedClaim] = {}
        self._model_groups: GroupedIds = ()
        self._verdicts: dict[tuple[str | None, str], dict[str, str | None]] = {}
        self._proofs: dict[tuple[str | None, str], Proof] = {}
        self._touched: set[FileFindings] = set()  # only these files' findings are recounted
        self._findings: FindingsByFile = {}
        self._raised_again: set[str] = set()  # the ids of earlier findings that took a claim
        self._unwritten: set[FileFindings] = set()  # files with a withdrawn vote to store
        self._paths_shown: dict[tuple[str, str], Collection[str]] = {}  # by reviewer and message
        # The file and id of each finding outside the scope, by the file whose review raised it.
        self._outside: dict[str, list[tuple[FileFindings, str]]] = {}
        self.inherited: set[str] = set()  # the ids that this scope's last review reported
        self.export: Path | None = None  # a copy of the revision under review, if it is one
        self._leaks: FindingsByFile = {}
        for each in review_files:
            file = FileFindings(each.path, each.text, ClaimPlacer(each), is_current=each.is_current)
            self._add_file(each.path, file)
            if secrets := find_added_secrets(each):
                self._leaks[file] = secrets
        self._touched.update(self._leaks)

    def add_substitute(self, substitute: Panelist) -> None:
        """Add a substitute reviewer to the panel."""
        self._panel.add(substitute.label)
        self._vendors[substitute.label] = substitute.agent.vendor

    def related_files(self) -> list[str]:
        """Return the files with findings that were raised while this scope's files were reviewed.

        For example, a reviewer of a changed function may have reported a broken caller elsewhere.
        """
        store = self._recorder.store
        files = store.files_under(self._project.root, "cause is not null")
        entries = store.entries(files, ["open"])
        related = (e for e in entries if self._scope.keys() & set(json.loads(e.cause or "[]")))
        return sorted({self._project.name(entry.file) for entry in related})

    def include_related(self, paths: Iterable[str]) -> None:
        """Add the findings in `related_files` to the scope, so that their reviewers check them."""
        for path in paths:
            if file := self._load_file(path) or self._empty_file(path):
                for id_, known in file.earlier.items():
                    for cause in self._causes_in_scope(known):
                        self._outside.setdefault(cause, []).append((file, id_))
                        self._touched.add(file)

    def earlier(self, path: str) -> list[EarlierFinding]:
        """Return this panel's earlier findings on a file's scope, and the dismissed ones there."""
        own = self._files[path].earlier.values()
        outside = (file.earlier.get(id_) for file, id_ in self._outside.get(path, ()))
        known = {each.key: each for each in (*own, *outside) if each}.values()
        return [
            each for each in known if self._is_in_scope(each.finding) and not is_leak(each.finding)
        ]

    def earlier_for_prompt(self, path: str) -> list[EarlierFinding]:
        """Return the earlier findings for a prompt. A fresh review is told only of dismissals."""
        known = self.earlier(path)
        return [each for each in known if not (self._request.fresh and each.finding.is_open)]

    def stored_ids(self, path: str) -> Collection[str]:
        """Return the ids of a file's earlier findings, including the fixed ones."""
        return self._files[path].earlier.keys() | self._files[path].fixed

    def reuse(self, findings: Iterable[Finding]) -> None:
        """Take over the findings of an earlier review of exactly the same text."""
        for finding in findings:
            self.inherited.add(finding.id)
            if file := self._load_file(finding.path) or self._empty_file(finding.path):
                if finding.id not in file.earlier and finding.id not in file.fixed:
                    file.earlier[finding.id] = EarlierFinding(finding)
                    self._learn_vendors(file)
                self._touched.add(file)

    def clear_earlier_votes(self, path: str, reviewers: Collection[str]) -> None:
        """Remove the earlier votes of `reviewers` on a file, now that they have read it afresh."""
        for known in self.earlier(path):
            if known.finding.is_open and known.is_unchanged:
                file = self.file_of(known.finding)
                id_ = known.finding.id
                if (proof := known.finding.proof) and proof.has_test:  # in case it is raised again
                    self._proofs[known.finding.path, id_] = proof
                if others := self._vote_counter.without(known.finding, reviewers):
                    file.earlier[id_] = replace(known, finding=others)
                else:
                    del file.earlier[id_]

    def add(self, claim: Claim, shown: Collection[str]) -> str:
        """Place a claim from a reviewer who was shown the files in `shown`, and return its id."""
        placed = self._place_anywhere(claim, shown)
        # An id made of the content keeps the merge from depending on the order of arrival.
        name = repr((replace(placed.claim, id=""), placed.span))
        self._paths_shown[claim.reviewer, claim.message] = shown
        self._claims[name] = replace(placed, claim=replace(placed.claim, id=name))
        self._touched.add(self._files[placed.claim.path])
        return name

    def remove(self, claims: Iterable[str]) -> None:
        """Remove claims that their reviewer has retracted, by the ids that `add` returned."""
        for name in claims:
            self._claims.pop(name, None)

    def mark_reviewed(self, path: str, agent: str | None = None) -> None:
        """Note that a file was reviewed by `agent`, or else by an analyser or an earlier review."""
        file = self._files[path]
        if agent:
            file.read_by = file.read_by | {agent}  # another thread may be reading it
        self._touched.add(file)

    def withdraw(self, path: str, reviewer: str, matches: Callable[[EarlierFinding], bool]) -> None:
        """Withdraw a reviewer's vote from the matching earlier findings, unless it repeats them."""
        for earlier in filter(matches, self.earlier(path)):
            file = self.file_of(earlier.finding)
            file.withdrawn.add((earlier.finding.id, reviewer))
            self._unwritten.add(file)

    def file_of(self, finding: Finding) -> FileFindings:
        return self._files[finding.path]

    def set_verdict(self, finding: Finding, verifier: str, refutation: str | None) -> None:
        self._verdicts[finding.path, finding.id] = {"verifier": verifier, "refuted": refutation}

    def set_proof(self, finding: Finding, proof: Proof) -> None:
        self._proofs[finding.path, finding.id] = proof

    def agents_with_findings(self) -> set[str]:
        """Return the agents with a claim in this review, or with an open earlier finding."""
        reviewers = {placed.claim.reviewer for placed in self._claims.values()}
        for known in self._earlier():
            if known.finding.is_open:
                reviewers.update(known.finding.sources)
        return reviewers & self._vendors.keys()

    def claims_to_group(self) -> list[Claim]:
        """Return the claims to give to a grouping call, or none if that could change no vote."""
        earlier = list(self._earlier())
        unmatched = ClaimMatcher(self._claims, earlier).unmatched
        paths = {claim.path for claim in unmatched}
        known = [k for k in earlier if k.finding.path in paths or self._is_in_scope(k.finding)]
        has_ungrouped = unmatched or any(k.finding.is_open and not k.finding.settled for k in known)
        claims = [*unmatched, *(as_claim(each, ", ".join(each.finding.sources)) for each in known)]
        may_gain_votes = len(claims) > 1 and len(self.agents_with_findings()) > 1
        return claims if has_ungrouped and may_gain_votes else []

    def set_groups(self, model_groups: GroupedIds) -> None:
        """Use the groups that the grouping call returned, from now on."""
        self._model_groups = model_groups

    def compute_findings(self) -> FindingsByFile:
        """Merge the claims into each file's findings. A thread may run it while claims arrive."""
        claims = dict(self._claims)
        by_file: FindingsByFile = {file: [] for file in set(self._touched)}
        raised = {(placed.claim.reviewer, placed.claim.message) for placed in claims.values()}
        groups = ClaimMatcher(claims, self._earlier()).groups(self._model_groups)
        self._raised_again = {k.finding.id for g in groups if g.claims for k in g.earlier}
        for group in groups:
            if group.claims or len(group.earlier) > 1:
                by_file |= {self.file_of(known.finding): [] for known in group.earlier}
        for finding in with_unique_ids(filter(None, map(self._vote_counter.finding, groups))):
            if (file := self.file_of(finding)) in by_file:
                by_file[file].append(self._with_verdicts(finding, _was_raised_now(finding, raised)))
        for file, findings in by_file.items():
            earlier = list(file.earlier.values())
            if leaks := list(with_earlier_warnings(self._leaks.get(file, ()), earlier)):
                findings[:] = with_unique_ids([*findings, *leaks])
        return by_file

    def save(self, run: str, by_file: FindingsByFile) -> bool:
        """Store the findings that have changed, and return whether any have.

        It is one transaction, or a review that ends in another process would overwrite votes.
        """
        self._touched |= by_file.keys()
        if not (changed := self._changed(by_file) | (self._unwritten & by_file.keys())):
            return False
        self._findings |= by_file
        with self._project.database.transaction() as connection:
            if any([self._catch_up(file) for file in changed]):  # noqa: C419 (all must)
                by_file = self.compute_findings()
                changed |= self._changed(by_file)
                self._findings |= by_file
            for file in changed:
                if file.path:
                    found = self._findings[file]
                    causes = {finding.id: self._cause(finding) for finding in found}
                    self._recorder.write(connection, run, file, found, causes)
        self._unwritten -= changed
        return True

    def findings(self) -> list[Finding]:
        """Return this panel's findings on this scope, the best supported first."""
        raised = {(placed.claim.reviewer, placed.claim.message) for placed in self._claims.values()}
        everything = (finding for findings in self._findings.values() for finding in findings)
        ours = (
            finding
            for finding in everything
            if _was_raised_now(finding, raised)
            or finding.id in self._raised_again
            or self._is_in_scope(finding)
        )
        return sorted(ours, key=lambda finding: finding.rank)

    def _changed(self, by_file: FindingsByFile) -> set[FileFindings]:
        return {file for file, found in by_file.items() if found != self._findings.get(file)}

    def _earlier(self) -> Iterator[EarlierFinding]:
        for file in list(self._files.values()):
            yield from (each for each in list(file.earlier.values()) if not is_leak(each.finding))

    def _with_verdicts(self, finding: Finding, is_new: bool) -> Finding:
        """Add a finding's verdict and proof. Demote it if other readers did not report it."""
        changes: dict[str, object] = dict(self._verdicts.get((finding.path, finding.id), {}))
        others = self.file_of(finding).read_by - set(finding.sources)
        is_lone = finding.votes == 1 and others and (is_new or self._is_in_scope(finding))
        if finding.is_open and (is_lone or changes.get("refuted")):
            changes["demoted"] = True
        finding = finding.model_copy(update=changes) if changes else finding
        proof = self._proofs.get((finding.path, finding.id), finding.proof)
        return finding.with_proof(proof) if proof else finding

    def _is_in_scope(self, finding: Finding) -> bool:
        """Return whether a finding is on the reviewed lines, and is this panel's or dismissed."""
        if not finding.path or finding.id in self.inherited:
            return True
        known = self.file_of(finding).earlier.get(finding.id)
        if known and self._causes_in_scope(known):
            return True
        is_others = finding.status != "dismissed" and self._panel.isdisjoint(finding.sources)
        return (not is_others or is_leak(finding)) and self._is_on_the_lines(finding)

    def _is_on_the_lines(self, finding: Finding) -> bool:
        if not (review_file := self._scope.get(finding.path or "")):
            return False
        # A finding whose lines were deleted may lie past the end.
        first = finding.start_line and min(finding.start_line, len(review_file.lines))
        return not (first and finding.end_line) or review_file.covers(first, finding.end_line)

    def _cause(self, finding: Finding) -> set[str]:
        """Return the files whose review raised `finding`, if it lies outside the reviewed lines."""
        if self._is_on_the_lines(finding):
            return set()
        raised = ((opinion.reviewer, opinion.message) for opinion in finding.opinions)
        return {path for words in raised for path in self._paths_shown.get(words, ())}

    def _causes_in_scope(self, known: EarlierFinding) -> list[str]:
        """Return the files in this scope whose review once raised an out-of-scope finding.

        Its own file counts only in a review of a change: selected lines say nothing of the rest.
        """
        finding = known.finding
        if not finding.is_open or self._panel.isdisjoint(finding.sources):
            return []
        review_files = filter(None, map(self._scope.get, known.cause))
        return [f.path for f in review_files if f.path != finding.path or f.before is not None]

    def _place_anywhere(self, claim: Claim, shown: Collection[str]) -> PlacedClaim:
        """Place a claim in the file that it names or, failing that, in the file that it quotes."""
        name = self._project_path(claim.path) if claim.path else None
        named = self._load_file(name) if name else None
        if named and (placed := self._place(claim, named)).span:
            return placed

        others = [self._files[path] for path in shown]
        if claim.path:
            basename = PureWindowsPath(claim.path).name
            namesakes = [f for f in others if PurePosixPath(f.path or "").name == basename]
            if namesakes or named or not name:
                others = namesakes
        if claim.quote or not claim.path:
            found = [p for file in others if (p := self._place(claim, file)).span]
            if len(found) == 1:
                return found[0]
        if named:
            return placed
        if name:
            others = [f for f in others if _is_misspelling(name, f.path or "")]
        if len(others) == 1 and (name or not claim.path):
            return self._place(claim, others[0])
        return (self._empty_file(name) or self._files[None]).placer.place(claim)

    def _place(self, claim: Claim, file: FileFindings) -> PlacedClaim:
        """Place a claim in one file. Outside the scope, a bare line number must expose no text."""
        is_placeable = file.path in self._scope or (claim.quote or "").strip()
        return file.placer.place(claim if is_placeable else replace(claim, start_line=None))

    def _project_path(self, path: str) -> str | None:
        """Return the project's name for a path that a reviewer wrote, or None if it is outside."""
        if path in self._scope:
            return path
        full_path = inside(self._project.root, copies.original_path(path.replace("\\", "/")))
        return self._project.name(str(full_path)) if full_path else None

    def _load_file(self, name: str | None) -> FileFindings | None:
        """Return a file of the review, or try to load one that a reviewer chose to read."""
        if name is None or name in self._files:
            return self._files[name]
        try:
            full_path = str(self.export / name) if self.export else name
            text = self._project.read(full_path, self._request.buffers)
        except (UsageError, OSError):
            return None
        text = "" if is_credential_file(name) else text
        return self._add_file(name, FileFindings(name, text, is_current=not self.export))

    def _empty_file(self, name: str | None) -> FileFindings | None:
        """Make an empty stand-in for a file that does not exist, or that is not text."""
        if not name:
            return None
        return self._add_file(name, FileFindings(name, "", is_current=not self.export))

    def _add_file(self, name: str, file: FileFindings) -> FileFindings:
        self._files[name] = file
        self._recorder.load(file)
        self._learn_vendors(file)
        return file

    def _catch_up(self, file: FileFindings) -> bool:
        """Load a file's rows that others have changed, and return whether there were any."""
        has_changed = self._recorder.catch_up(file)
        if has_changed:
            self._learn_vendors(file)
        return has_changed

    def _learn_vendors(self, file: FileFindings) -> None:
        """Look up the vendors of earlier reviewers that are not on this panel."""
        sources = {source for known in file.earlier.values() for source in known.finding.sources}
        for label in sources - self._panel - self._vendors.keys():
            with suppress(ParleyError):  # it is an analyser, or no longer in the config
                self._vendors[label] = self._project.roster.panelist(target_of(label)).agent.vendor


def _was_raised_now(finding: Finding, raised: Collection[tuple[str, str]]) -> bool:
    """Return whether this review raised the finding, and not only an earlier one."""
    return any((opinion.reviewer, opinion.message) in raised for opinion in finding.opinions)


def _is_misspelling(written: str, path: str) -> bool:
    """Return whether `written` is `path` with a diff's prefix, or without its outer folders."""
    return written in (f"a/{path}", f"b/{path}") or path.endswith(f"/{written}")
