"""Plans and runs the review of a pull request, under its base's rules."""

from collections.abc import Callable
from pathlib import Path

from parley.core.errors import UsageError
from parley.core.text import count, headline, well_formed
from parley.engine.project import Project
from parley.engine.pulls.base_rules import under_base_rules
from parley.engine.pulls.clone import open_clone
from parley.engine.pulls.discussion import Discussion
from parley.engine.pulls.posted_reviews import PostedReviews
from parley.engine.requests import ReviewRequest
from parley.engine.results import Finding, PullRequest, RunStatus
from parley.engine.review.findings import lines_of_work
from parley.engine.review.findings.states import is_as_reviewed
from parley.engine.review.findings.store import FindingStore
from parley.engine.review.operation import ReviewRun
from parley.engine.review.prompting.plan import ReviewPlan, plan_review


class PullReviewRun(ReviewRun):
    """A review of a pull request. Its result includes every posted finding not yet fixed."""

    def __init__(
        self,
        project: Project,
        request: ReviewRequest,
        plan: ReviewPlan,
        pull: PullRequest,
        posted: PostedReviews,
    ) -> None:
        super().__init__(project, request, plan)
        self._pull = self.result.pull_request = pull
        self._posted = posted
        self.result.title = headline(f"pull request {pull.number}: {pull.title}")

    async def work(self) -> RunStatus:
        status = await super().work()
        is_whole = not (self._request.selections or self.result.fell_back)
        self._pull.is_covered = status == "complete" and is_whole
        return status

    def conclude(self) -> None:
        super().conclude()
        self._add_posted_findings()
        self._dismiss_resolved()

    def _add_posted_findings(self) -> None:
        """Add the posted findings that this review did not report, each as fixed or as open.

        One that has a thread is fixed only once its code has changed and has been reviewed.
        """
        result = self.result
        discussion = self._posted.discussion
        said_fixed = {finding.id for finding in result.fixed} | self._fixed_before()
        reported = discussion.posted_ids([*result.findings, *result.dismissed], ()).values()
        result.fixed = [each for each in result.fixed if each.id not in discussion.records]
        unread = {file.path for file in result.skipped if self._posted.is_at_the_head(file.path)}
        for posted in self._posted.findings:
            if posted.finding.id in reported:
                continue
            finding, code = posted.moved()
            if finding.path in unread and not posted.now:  # it only looks deleted
                is_fixed = False
            elif finding.id in discussion.threads:
                is_fixed = code != "untouched" and finding.id in said_fixed
            else:  # nobody can resolve one that is only in a summary, so its reviewers may
                is_fixed = finding.id in said_fixed or (
                    self._request.fresh and self._pull.is_covered
                )
            was_read = self._pull.is_covered and finding.path not in unread
            if is_fixed or (was_read and not is_as_reviewed(code)):
                result.fixed.append(finding.model_copy(update={"status": "fixed"}))
            else:
                status = "still_open" if is_as_reviewed(code) else "changed"
                result.findings.append(finding.model_copy(update={"status": status}))
        result.findings.sort(key=lambda finding: finding.rank)

    def _fixed_before(self) -> set[str]:
        """Return the ids that a review on this machine found fixed, and has not posted."""
        paths = filter(None, (posted.finding.path for posted in self._posted.findings))
        store = FindingStore(self.project.database, self.result.line_of_work)
        entries = store.entries(map(self.project.key, paths), ["fixed_in_place", "fixed_in_file"])
        return {entry.id for entry in entries}

    def _dismiss_resolved(self) -> None:
        """Dismiss each finding whose thread was resolved by someone other than the author."""
        result = self.result
        discussion = self._posted.discussion
        ids = discussion.posted_ids(result.findings, {finding.id for finding in result.fixed})
        reported: list[Finding] = []
        for finding in result.findings:
            if name := discussion.resolver(ids.get(finding.id, "")):
                changes = {"status": "dismissed", "dismissal": f"Resolved by {name}."}
                result.dismissed.append(finding.model_copy(update=changes))
                self._pull.resolved.append(finding.id)
            else:
                reported.append(finding)
        result.findings = reported
        if resolved := sum(discussion.is_resolved(ids.get(each.id, "")) for each in reported):
            self.note(
                f"The author has resolved {count(resolved, 'thread')}. A finding counts until it is"
                " fixed, or somebody else resolves it."
            )


async def plan_pull(
    request: ReviewRequest, folder: Path, open_project: Callable[..., Project]
) -> PullReviewRun:
    """Fetch the pull request, read what has been said on it, and prepare its review."""
    if any(value is not None for value in (request.scope, request.base, request.commit)):
        raise UsageError("A review has one scope, and a pull request is one.", "Choose one.")
    if request.diff is not None:
        raise UsageError("A review takes a pull request or a diff, not both.", "Choose one.")
    async with open_clone(folder, request.pr) as clone:
        found = await clone.forge.pull(clone.address.number)
        pull = PullRequest(
            number=found.number,
            title=well_formed(found.title),
            author=found.author,
            url=found.url,
            head=found.head,
            base=found.base,
            fork=await clone.fetch(found),
        )
        discussion = Discussion(found, await clone.forge.threads(found.number))
        project = await under_base_rules(open_project, clone.git, pull)
        posted = PostedReviews(project, clone, pull, discussion)
        asked = request.model_copy(update={"pr": pull.reference, "buffers": {}})
        commits = asked.model_copy(
            update={
                "commit": f"{pull.base}...{pull.head}",
                "intent": "\n\n".join(filter(None, [request.intent, discussion.for_everyone()])),
                "line_of_work": request.line_of_work or lines_of_work.of_pull_request(pull.number),
            }
        )
        plan = await plan_review(project, commits, posted)
        if not clone.forge.api.access.token:
            remedy = clone.forge.api.access.remedy
            plan.notes.append(f"With no token, earlier reviews are not known. {remedy}")
    review = PullReviewRun(project, commits, plan, pull, posted)
    # A retry starts from the saved request, and must look at the pull request anew.
    own = {name: getattr(asked, name) for name in ("commit", "intent", "line_of_work")}
    review.request = review.request.model_copy(update=own)
    return review
