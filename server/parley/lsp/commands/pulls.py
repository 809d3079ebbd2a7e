"""Commands for pull requests. `parley.review` reviews one."""

from pydantic import Field

from parley.core.errors import UsageError
from parley.core.model import Model
from parley.core.text import printable
from parley.engine.reporting import phrases
from parley.engine.results import Finding, Posting, PullSummary, ReviewResult
from parley.lsp.commands.history import RunsArguments, runs
from parley.lsp.commands.review import checkout_of
from parley.lsp.session import Arguments, EditorSession, InFolder, command


class OfReview(Arguments):
    """The arguments of a command about a pull request's review."""

    run: str | None = Field(None, description="By default the latest review of a pull request.")


class PostArguments(Arguments):
    """The arguments of `parley.postReview`."""

    run: str
    without: list[str] = Field([], description="The ids of findings to leave out.")


class PullFinding(Finding):
    """A finding in a pull request, with the words that a list shows for it."""

    uri: str | None = Field(description="A read-only copy of its file, if the head has that.")
    location: str
    support: str


class PullFindings(Model):
    """A review of a pull request, as it would be posted."""

    run: str
    pull_request: PullSummary
    summary: str
    findings: list[PullFinding] = Field(description="Those that are neither dismissed nor refuted.")


@command("parley.pullRequests")
async def pull_requests(session: EditorSession, arguments: InFolder) -> list[PullSummary]:
    """List the repository's open pull requests, the latest to change first."""
    from parley.engine.pulls.clone import list_open_pulls

    session.editor.require_trust("its host was not asked")
    return await list_open_pulls(
        checkout_of(session, arguments) or session.editor.folder(arguments.uri)
    )


@command("parley.pullFindings")
async def pull_findings(session: EditorSession, arguments: OfReview) -> PullFindings:
    """Get a review of a pull request, for the user to look over before it is posted."""
    result = await _review(session, arguments.run)
    assert result.pull_request
    copied = await session.pulls.show(result) or {}
    return PullFindings(
        run=result.run,
        pull_request=PullSummary(
            **result.pull_request.model_dump(include={*PullSummary.model_fields})
        ),
        summary=phrases.summary(result),
        findings=[
            PullFinding(
                **dict(finding),
                uri=copied.get(finding.path or ""),
                location=printable(phrases.location(finding)),
                support=printable(phrases.support(finding)),
            )
            for finding in session.pulls.undismissed(result)
            if not finding.refuted
        ],
    )


@command("parley.postReview")
async def post_review(session: EditorSession, arguments: PostArguments) -> Posting:
    """Post a review to its pull request, as a comment. Dismissed findings are left out."""
    from parley.engine.pulls import posting

    session.editor.require_trust("nothing was posted")
    result = session.runs.result(arguments.run)
    done = await posting.post(result, session.editor.database, arguments.without)
    session.editor.tell(posting.describe_posting(done))
    return done


async def _review(session: EditorSession, run: str | None) -> ReviewResult:
    """Return the review `run`, or else the latest review of a pull request."""
    if run:
        candidates = [run]
    else:
        past = await runs(session, RunsArguments(all=True))
        candidates = [each.run for each in past if each.kind == "review"]
    for candidate in candidates:
        result = session.runs.result(candidate)
        if isinstance(result, ReviewResult) and result.pull_request:
            return result
    if run:
        raise UsageError(f"Run {run} is not a review of a pull request.")
    raise UsageError("No pull request has been reviewed here yet.", "Review one first.")
