"""Commands that act on findings."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from lsprotocol import types
from pydantic import Field

from parley.core.errors import UsageError
from parley.engine.handover import Handover, hand_over
from parley.engine.project import Project, is_uri
from parley.engine.results import Finding, RunResult
from parley.engine.review.findings.positions import span_of
from parley.engine.review.findings.store import OtherWork
from parley.engine.review.project_findings import ProjectFindings
from parley.engine.settings.config import Panel
from parley.lsp.commands.run_start import RunArguments, SelectedCode, Started, start_run
from parley.lsp.findings import suggested_edit
from parley.lsp.session import EditorSession, InFolder, command


class Listed(Finding):
    """A finding, with the URI of its file."""

    uri: str


class FindingsArguments(InFolder):
    """The arguments of `parley.findings`."""

    run: str | None = Field(None, description="List this review's instead, as they now stand.")


class OfFinding(InFolder):
    """The arguments of a command that acts on one finding."""

    finding: str = Field(description="Its id, which is also in a diagnostic's `data`.")


class DismissArguments(OfFinding):
    """The arguments of `parley.dismiss`."""

    reason: str | None = None


class AskAboutArguments(OfFinding, RunArguments):
    """The arguments of `parley.askAbout`."""

    prompt: str | None = None
    panel: Panel | None = None


class FixWithArguments(InFolder):
    """The arguments of `parley.fixWith`."""

    findings: list[str] = Field([], description="Ids. Every open finding when empty.")
    run: str | None = Field(None, description="Hand over this run's answer instead.")
    agent: str | None = Field(None, description="Who is to do it. Null gives only the task.")
    show: bool = Field(False, description="Open the task, for a client with no terminal.")


@command("parley.findings")
async def findings(session: EditorSession, arguments: FindingsArguments) -> list[Listed]:
    """List the open findings of this line of work, the best supported first, then the changed."""
    project, project_findings = await project_and_findings(session, arguments)
    copied = None
    if arguments.run:
        result = session.runs.result(arguments.run)
        project_findings = project_findings.for_run(result)
        copied = await session.pulls.show(result)
    return [with_uri(project, finding, copied) for finding in project_findings.findings()]


@command("parley.otherWork")
async def other_work(session: EditorSession, arguments: InFolder) -> list[OtherWork]:
    """Count the open findings of the other lines of work, the latest first."""
    _, project_findings = await project_and_findings(session, arguments)
    return project_findings.other_lines_of_work()


@command("parley.dismissed")
async def dismissed(session: EditorSession, arguments: InFolder) -> list[Listed]:
    """List the project's dismissed findings."""
    project, project_findings = await project_and_findings(session, arguments)
    return [with_uri(project, finding) for finding in project_findings.findings("dismissed")]


@command("parley.dismiss")
async def dismiss(session: EditorSession, arguments: DismissArguments) -> Finding:
    """Hide a finding, in later reviews too, for as long as its code is unchanged."""
    _, project_findings = await project_and_findings(session, arguments)
    finding = project_findings.dismiss(arguments.finding, arguments.reason)
    session.findings.reload()
    session.pulls.reload()
    return finding


@command("parley.markFixed")
async def mark_fixed(session: EditorSession, arguments: OfFinding) -> Finding:
    """Close a finding that has been fixed by hand. It is open again if the fix is undone."""
    _, project_findings = await project_and_findings(session, arguments)
    finding = project_findings.mark_fixed(arguments.finding)
    session.findings.reload()
    return finding


@command("parley.restore")
async def restore(session: EditorSession, arguments: OfFinding) -> Finding:
    """Undo a dismissal, or the marking of a finding as fixed."""
    _, project_findings = await project_and_findings(session, arguments)
    finding = project_findings.restore(arguments.finding)
    session.findings.reload()
    session.pulls.reload()
    return finding


@command("parley.applyFix")
async def apply_fix(session: EditorSession, arguments: OfFinding) -> None:
    """Have the editor make a finding's suggested fix, as an edit to undo, and show the place."""
    project, project_findings = await project_and_findings(session, arguments)
    finding = with_uri(project, project_findings.finding(arguments.finding))
    span = span_of(finding) if finding.is_open else None
    document = session.editor.document(finding.uri)
    edit = span and suggested_edit(document, finding, span)
    if not (span and edit):
        raise UsageError("No suggested fix fits the code as it is now.", "Review it again.")
    start = document.to_range(span).start
    params = types.ApplyWorkspaceEditParams(edit=edit, label="Apply the suggested fix")
    if not (await session.editor.server.workspace_apply_edit_async(params)).applied:
        raise UsageError(f"The editor did not change {finding.path}.", "Is it read-only?")
    if session.editor.can_show_documents:
        await session.editor.show_code(document.uri, types.Range(start=start, end=start))


@command("parley.askAbout")
async def ask_about(session: EditorSession, arguments: AskAboutArguments) -> RunResult | Started:
    """Ask the panel whether a finding is right, and how to fix it. It is a fuse."""
    project, project_findings = await project_and_findings(session, arguments)
    request = project_findings.fuse_request(arguments.finding, arguments.prompt)
    request.panel = arguments.panel
    finding = project_findings.finding(arguments.finding)
    opened = session.editor.opened(project.key(finding.path or ""))
    selected = SelectedCode(opened[0], span_of(finding)) if opened else None
    return await start_run(
        session, arguments, request, session.editor.folder(arguments.uri), selected
    )


@command("parley.fixWith")
async def fix_with(session: EditorSession, arguments: FixWithArguments) -> Handover:
    """Write findings or an answer up as a task. The client starts the agent, in a terminal."""
    if arguments.agent:
        session.editor.require_trust()
    project, project_findings = await project_and_findings(session, arguments)
    handover = hand_over(
        project, project_findings, arguments.findings, arguments.run, arguments.agent
    )
    if arguments.show:
        await session.runs.show_report(Path(handover.file), take_focus=True)
        what = ["--run", arguments.run] if arguments.run else arguments.findings
        line = shlex.join(
            ["parley", "findings", "fix", *what, "--with", arguments.agent or "AGENT"]
        )
        session.editor.tell(f"Copy this task to your agent, or run: {line}")
    return handover


async def project_and_findings(
    session: EditorSession, arguments: InFolder
) -> tuple[Project, ProjectFindings]:
    """Return the project that `arguments` name, and its findings placed on the editor's texts."""
    project = session.editor.project(arguments.uri)
    return project, await ProjectFindings.of(project, session.editor.texts(project.root))


def with_uri(project: Project, finding: Finding, copied: Mapping[str, str] | None = None) -> Listed:
    """Add the file's URI to a finding. `copied` has the URIs of a pull request's files."""
    key = (copied or {}).get(finding.path or "") or project.key(finding.path or "")
    return Listed(**dict(finding), uri=key if is_uri(key) else Path(key).as_uri())
