"""Posts a finished review. Each try first reads what the host has, so nothing is posted twice."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import anyio

from parley.adapters.forges.base import CommentableDiff, InlineComment, Pull
from parley.adapters.forges.http import PAUSE_SECONDS, ForgeError, LostReplyError
from parley.core.errors import ParleyError, UsageError
from parley.core.text import count
from parley.engine.files.git import GitError
from parley.engine.pulls.clone import Clone, open_clone
from parley.engine.pulls.comments import CommentWriter
from parley.engine.pulls.discussion import Discussion
from parley.engine.pulls.markers import CoveredCommits, FindingRecord, Marker, record_of
from parley.engine.results import Finding, Posting, ReviewResult, RunResult
from parley.engine.review.findings.states import Decision
from parley.engine.review.findings.store import FindingStore, StoredFinding
from parley.engine.review.output.gate import hide_below_votes
from parley.engine.review.scope.file_text import SkippedFileError, read_blob_text
from parley.engine.storage.database import Database

MAX_BODY = 60_000  # characters. The stricter host takes 65,536
MAX_MARKER = 40_000
MAX_INLINE = 50
TRIES = 4

_REFUSED = (400, 422)


class HeadMovedError(ParleyError):
    """The review is of code that the pull request no longer has."""


async def post(
    result: RunResult, database: Database, without: Collection[str] = (), min_votes: int = 1
) -> Posting:
    """Post a review's new findings, except those in `without` and those that the user closed."""
    if not (isinstance(result, ReviewResult) and result.pull_request):
        raise UsageError(f"Run {result.run} is not a review of a pull request.")
    if result.status not in ("complete", "partial", "failed"):
        raise UsageError(f"Run {result.run} did not finish.", "Wait for it, or retry it.")
    without = [_whole_id(result, prefix) for prefix in without]
    dropped = {*without, *(each.id for each in _stored(result, database, "dismissed", "fixed"))}
    shown = hide_below_votes(_with_later_proofs(result, database), min_votes)
    try:
        async with open_clone(Path(result.folder), result.pull_request.reference) as clone:
            access = clone.forge.api.access
            if not access.token:
                raise ForgeError("It needs a token.", access.remedy)
            return await _Poster(clone, shown, dropped).post()
    except ForgeError as error:
        options = "".join(f" --without {id_}" for id_ in without)
        if min_votes > 1:
            options += f" --min-votes {min_votes}"
        later = f"The review is kept: `parley runs post {result.run}{options}` posts it."
        remedy = f"{error.remedy} {later if result.is_saved else ''}".strip()
        raise ForgeError(f"Posting failed. {error.cause}", remedy, error.status) from error


def describe_posting(posting: Posting) -> str:
    """Say in a sentence or two what was posted."""
    where = posting.url or "the pull request"
    closed = f" Closed {count(posting.closed, 'thread')} as fixed." if posting.closed else ""
    if not posting.is_new:
        return f"There is nothing new to post to {where}.{closed}"
    comments = count(posting.inline, "inline comment")
    folded = count(posting.folded, "finding")
    return f"Posted a review to {where}: {comments}, and {folded} in its summary.{closed}"


class _Poster:
    """Posts one review. If the host refuses an inline comment, all go into the summary."""

    def __init__(self, clone: Clone, result: ReviewResult, dropped: Collection[str]) -> None:
        assert result.pull_request
        self._git = clone.git
        self._forge = clone.forge
        self._result = result
        self._reviewed = result.pull_request
        self._dropped = dropped
        self._writer = CommentWriter(clone.forge.api.masked)
        self._posting = Posting(url=self._reviewed.url)
        self._may_post_inline = True

    async def post(self) -> Posting:
        for _ in range(TRIES - 1):
            try:
                return await self._try()
            except LostReplyError:
                await anyio.sleep(PAUSE_SECONDS)  # the host may still be at it
            except ForgeError as error:
                # It does not say which comment it could not place.
                had_inline = self._may_post_inline and self._posting.inline
                if not (error.status in _REFUSED and had_inline):
                    raise
                self._may_post_inline = False
        return await self._try()

    async def _try(self) -> Posting:
        number = self._reviewed.number
        diffs = await self._forge.diffs(number) if self._may_post_inline else {}
        threads = await self._forge.threads(number)
        pull = await self._forge.pull(number)  # last, so that the diffs are of no later head
        discussion = Discussion(pull, threads)
        marker, new = self._summary_marker(discussion)
        if new or _has_update(marker, discussion.summary):
            if pull.head != self._reviewed.head:
                raise HeadMovedError(
                    f"Nothing was posted: the pull request has moved on to {pull.head[:12]}.",
                    "Review it again. Only what has changed is sent.",
                )
            await self._publish(pull, marker, new, diffs)
        reply = f"Fixed: a review of {self._reviewed.head[:12]} no longer finds this."
        for id_ in marker.fixed:
            if not (thread := discussion.threads[id_]).is_resolved:
                await self._forge.close(pull, thread, f"{reply}\n\n{Marker(kind='fixed').line()}")
                self._posting.closed += 1
        return self._posting

    def _summary_marker(self, discussion: Discussion) -> tuple[Marker, list[Finding]]:
        """Return the marker for the new summary, and the findings that are not yet posted."""
        result = self._result
        pull = self._reviewed
        fixed = {finding.id for finding in result.fixed}
        known = [*result.findings, *result.dismissed]
        ids = discussion.posted_ids(known, fixed)
        new = [
            finding
            for finding in result.findings
            if finding.is_open and not (finding.refuted or finding.id in {*ids, *self._dropped})
        ]
        records = {id_: record for id_, record in discussion.records.items() if id_ not in fixed}
        for finding in known:
            if (id_ := ids.get(finding.id)) and finding.status != "changed":
                records[id_] = self._record(finding.model_copy(update={"id": id_}))
        records |= {finding.id: self._record(finding) for finding in new}
        covered = CoveredCommits(head=pull.head, fork=pull.fork, setup=pull.setup)
        marker = Marker(
            kind="summary",
            records=sorted(records.values(), key=lambda record: record.finding.rank),
            head=pull.head,
            covered=covered if pull.is_covered else discussion.summary.covered,
            fixed=sorted(discussion.threads.keys() - records.keys()),
        )
        return marker, new

    async def _publish(
        self,
        pull: Pull,
        marker: Marker,
        new: Sequence[Finding],
        diffs: Mapping[str, CommentableDiff],
    ) -> None:
        comments: list[InlineComment] = []
        folded: list[Finding] = []
        for finding in new:
            is_wanted = len(comments) < MAX_INLINE and not _is_lone_and_minor(finding)
            if is_wanted and (comment := await self._inline(finding, diffs)):
                comments.append(comment)
            else:
                folded.append(finding)
        while len(line := marker.line()) > MAX_MARKER:  # the next review must then read it all
            kept = marker.records[: len(marker.records) * 3 // 4]
            marker = marker.model_copy(update={"records": kept, "covered": None})
        posted = {record.finding.id for record in marker.records} | {each.id for each in new}
        shown = [f for f in self._result.findings if f.id in posted or f.id not in self._dropped]
        result = self._result.model_copy(update={"findings": shown})
        summary = self._writer.summary(result, len(comments), folded, MAX_BODY - len(line))
        self._posting.is_new = True
        self._posting.inline = len(comments)
        self._posting.folded = len(folded)
        await self._forge.publish(pull, f"{summary}\n\n{line}", comments)

    async def _inline(
        self, finding: Finding, diffs: Mapping[str, CommentableDiff]
    ) -> InlineComment | None:
        path = finding.path
        first = finding.start_line
        last = finding.end_line
        diff = diffs.get(path or "")
        if not (path and first and last and diff and diff.has_lines(first, last)):
            return None
        text = await self._text(path) if finding.replacement is not None else ""
        language = self._forge.suggestion(last - first + 1)
        body = self._writer.thread(finding, self._writer.suggestion(finding, text, language))
        marker = Marker(kind="thread", records=[self._record(finding)])
        return InlineComment(path, first, last, f"{body}\n\n{marker.line()}", diff)

    async def _text(self, path: str) -> str:
        with suppress(GitError, SkippedFileError, KeyError):  # then it gets no suggestion
            entry = (await self._git.tree(self._reviewed.head))[path]
            async with self._git.blobs() as blobs:
                return await read_blob_text(blobs, entry, path)
        return ""

    def _record(self, finding: Finding) -> FindingRecord:
        return record_of(finding, self._reviewed.head, self._forge.api.masked)


def _has_update(marker: Marker, last: Marker) -> bool:
    """Return whether a review with no new finding still has something to post."""
    has_fixed = {r.finding.id for r in last.records} - {r.finding.id for r in marker.records}
    is_now_whole = marker.covered and marker.covered.head != (last.covered and last.covered.head)
    return bool(marker.head != last.head or has_fixed or is_now_whole)


def _is_lone_and_minor(finding: Finding) -> bool:
    """Return whether a finding has one vote, and is only info or a demoted warning."""
    is_minor = finding.severity == "info" or (finding.severity == "warning" and finding.demoted)
    return finding.votes == 1 and is_minor and not finding.is_proved


def _whole_id(result: ReviewResult, prefix: str) -> str:
    ids = {finding.id for finding in (*result.findings, *result.dismissed)}
    found = sorted(id_ for id_ in ids if prefix and id_.startswith(prefix.lower()))
    if not found:
        raise UsageError(f"Run {result.run} has no finding {prefix!r}.")
    if len(found) > 1:
        raise UsageError(f"{prefix} could be {' or '.join(found[:5])}.", "Give more of it.")
    return found[0]


def _with_later_proofs(result: ReviewResult, database: Database) -> ReviewResult:
    """Return `result` with the proofs that the user has run since the review."""
    proofs = {entry.id: entry.finding.proof for entry in _stored(result, database, "open")}
    findings = [
        finding.with_proof(proof) if (proof := proofs.get(finding.id)) else finding
        for finding in result.findings
    ]
    return result.model_copy(update={"findings": findings})


def _stored(result: ReviewResult, database: Database, *decisions: Decision) -> list[StoredFinding]:
    """Return the stored findings in the review's files that have one of these decisions."""
    files = [str(Path(result.folder, each.path).resolve()) for each in result.findings if each.path]
    return FindingStore(database, result.line_of_work).entries(files, decisions)
