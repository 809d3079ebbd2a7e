"""Commands for working through findings: a ranked list, and each finding as a thread."""

from collections import Counter, defaultdict
from typing import Literal

from lsprotocol import types
from pydantic import Field, PositiveInt

from parley.core.errors import UsageError
from parley.core.markdown import safe_markdown
from parley.core.model import Model
from parley.core.text import count, fenced, printable
from parley.engine.project import Project
from parley.engine.reporting import phrases, report
from parley.engine.results import Finding
from parley.engine.review.claim import Severity
from parley.engine.review.findings.states import LISTED_STATES, State
from parley.engine.review.findings.store import OtherWork
from parley.engine.review.output.gate import filter_findings
from parley.engine.review.project_findings import ProjectFindings
from parley.lsp.commands.findings import Listed, OfFinding, project_and_findings, with_uri
from parley.lsp.document import key_of
from parley.lsp.finding_actions import Action, finding_actions
from parley.lsp.session import EditorSession, InFolder, command

MAX_ROWS = 500


class Filters(InFolder):
    """Which findings to list."""

    min_votes: PositiveInt = Field(1, description="A proved finding, or a secret, always stays.")
    severity: Severity = Field("info", description="Leave out what is less severe.")
    this_file: bool = Field(False, description="Leave out the findings of files other than `uri`.")
    dismissed: bool = Field(False, description="List the dismissed in place of the open.")

    @property
    def states(self) -> tuple[State, ...]:
        return ("dismissed",) if self.dismissed else LISTED_STATES


class GoToArguments(Filters):
    """The arguments of `parley.goToFinding`."""

    finding: str | None = Field(None, description="Its id. When absent, `step` says which.")
    step: Literal["next", "previous"] = Field(
        "next", description="By rank, from the one last gone to, even if that has left the list."
    )
    show: bool = Field(True, description="False only returns it.")


class Row(Listed):
    """A finding, with the words and the actions that a list shows for it."""

    location: str
    support: str = Field(description="Who raised it, and whether its code has changed since.")
    actions: list[Action]


class Overview(Model):
    """The findings of the current line of work, for a side bar."""

    work: str = Field(description='The line of work, such as "branch main". Empty outside git.')
    summary: str = Field(description="How many findings there are, and how many are left out.")
    findings: list[Row] = Field(description=f"By rank, and at most {MAX_ROWS}.")
    elsewhere: list[OtherWork]


class Comment(Model):
    """What one or more reviewers said about a finding."""

    author: str
    label: str
    markdown: str = Field(description="Safe to render.")


class Thread(Model):
    """A finding, laid out as a thread of comments."""

    finding: Row
    title: str
    comments: list[Comment] = Field(description="Each reviewer's words. The same words stand once.")
    evidence: str = Field(description="Its fix as a diff, and any verdict on it. Safe Markdown.")


@command("parley.overview")
async def overview(session: EditorSession, arguments: Filters) -> Overview:
    """List this line of work's findings by rank, with the actions that each offers."""
    project, project_findings = await project_and_findings(session, arguments)
    unfiltered = project_findings.findings(*arguments.states)
    wanted = _apply_filters(project, unfiltered, arguments)[:MAX_ROWS]
    counts = Counter("open" if finding.is_open else finding.status for finding in unfiltered)
    summary = phrases.listing(
        {state: counts[state] for state in arguments.states}, project_findings.line_of_work
    )
    if left_out := len(unfiltered) - len(wanted):
        summary += f" {count(left_out, 'finding')} not shown."
    return Overview(
        work=project_findings.line_of_work,
        summary=summary,
        findings=[_as_row(session, project, finding) for finding in wanted],
        elsewhere=project_findings.other_lines_of_work(),
    )


@command("parley.thread")
async def thread(session: EditorSession, arguments: OfFinding) -> Thread | None:
    """Get a finding as a thread of comments. Null once it is neither listed nor dismissed."""
    project, project_findings = await project_and_findings(session, arguments)
    finding = _finding_by_id(project_findings, arguments.finding)
    return _as_thread(_as_row(session, project, finding)) if finding else None


@command("parley.goToFinding")
async def go_to_finding(session: EditorSession, arguments: GoToArguments) -> Thread:
    """Open a finding's code: that of the one named, or of the next or the previous by rank."""
    project, project_findings = await project_and_findings(session, arguments)
    wanted = _apply_filters(project, project_findings.findings(*arguments.states), arguments)
    if arguments.finding:
        finding = _finding_by_id(project_findings, arguments.finding)
    else:
        backwards = arguments.step == "previous"
        finding = session.cursor.neighbour(wanted, backwards=backwards) if wanted else None
    if not finding:
        raise UsageError("There is no such finding to go to.")
    session.cursor.mark_visited(finding, wanted)
    row = _as_row(session, project, finding)
    if arguments.show:
        start = types.Position(line=(finding.start_line or 1) - 1, character=0)
        await session.editor.show_code(row.uri, types.Range(start=start, end=start))
    return _as_thread(row)


def _apply_filters(project: Project, findings: list[Finding], filters: Filters) -> list[Finding]:
    if filters.this_file:
        file = filters.uri and project.name(key_of(filters.uri))
        findings = [finding for finding in findings if finding.path == file]
    return filter_findings(findings, filters.min_votes, filters.severity)


def _finding_by_id(project_findings: ProjectFindings, id_: str) -> Finding | None:
    return next(
        (each for each in project_findings.findings(*LISTED_STATES, "dismissed") if each.id == id_),
        None,
    )


def _as_row(session: EditorSession, project: Project, finding: Finding) -> Row:
    placed = with_uri(project, finding)
    status = "" if finding.is_open else f"{phrases.status(finding)}; "
    return Row(
        **dict(placed),
        location=printable(phrases.location(finding)),
        support=printable(status + phrases.support(finding)),
        actions=finding_actions(finding, placed.uri, trusted=session.editor.options.trusted),
    )


def _as_thread(row: Row) -> Thread:
    authors = defaultdict(list)
    for opinion in row.opinions:
        authors[opinion.severity, opinion.message].append(phrases.author(opinion))
    distinct = authors or {(row.severity, row.message): row.sources}
    comments = [
        Comment(author=printable(", ".join(names)), label=severity, markdown=safe_markdown(message))
        for (severity, message), names in distinct.items()
    ]
    # The editor shows the code itself, unless that has changed or was never found.
    is_visible = row.start_line and row.status != "changed"
    reviewed = ["It was about:", fenced(row.quote)] if row.quote and not is_visible else []
    dismissal = [safe_markdown(f"**Dismissed:** {row.dismissal}")] if row.dismissal else []
    return Thread(
        finding=row,
        title=f"{row.severity.capitalize()}, {row.support}",
        comments=comments,
        evidence="\n\n".join([*reviewed, *report.finding_evidence(row), *dismissal]),
    )
