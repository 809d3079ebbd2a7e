"""Commands that prove a finding, and act on its proof."""

from pydantic import Field

from parley.core.errors import UsageError
from parley.core.model import Model
from parley.engine.reporting import report
from parley.engine.requests import ProveRequest
from parley.engine.results import RunResult
from parley.lsp.commands.findings import OfFinding, project_and_findings
from parley.lsp.commands.run_start import RunArguments, Started, start_run
from parley.lsp.session import EditorSession, command


class ProveArguments(OfFinding, RunArguments):
    """The arguments of `parley.prove`."""

    agent: str | None = Field(None, description="Who writes the test. By default a reviewer.")


class ProofArguments(OfFinding):
    """The arguments of `parley.showProof` and `parley.addTest`."""

    show: bool = Field(True, description="False leaves it to the client to open the files.")


class Files(Model):
    """The files that a command wrote."""

    uris: list[str]


@command("parley.prove")
async def prove(session: EditorSession, arguments: ProveArguments) -> RunResult | Started:
    """Have an agent write a test of a finding, and run that in the sandbox."""
    folder = session.editor.folder(arguments.uri)
    root = session.editor.project(arguments.uri).root
    request = ProveRequest(
        finding=arguments.finding,
        agent=arguments.agent,
        buffers=session.editor.unsaved_and_untitled(root),
    )
    return await start_run(session, arguments, request, folder)


@command("parley.showProof")
async def show_proof(session: EditorSession, arguments: ProofArguments) -> Files:
    """Open a finding's proof: the test, its command and its output."""
    from parley.engine.files.copies import process_folder

    _, project_findings = await project_and_findings(session, arguments)
    finding = project_findings.any_finding(arguments.finding)
    if not finding.proof:
        raise UsageError(f"Nobody has tried to prove finding {finding.id}.")
    markdown = "\n\n".join(report.whole_finding(finding, "#")) + "\n"
    file = await session.runs.write_markdown(process_folder() / f"proof-{finding.id}.md", markdown)
    if arguments.show:
        await session.runs.show_report(file, take_focus=True)
    return Files(uris=[file.as_uri()])


@command("parley.addTest")
async def add_test(session: EditorSession, arguments: ProofArguments) -> Files:
    """Add the test that proved a finding to the project, and open it. No file is replaced."""
    session.editor.require_trust()
    _, project_findings = await project_and_findings(session, arguments)
    files = project_findings.add_test(arguments.finding)
    if arguments.show and not await session.editor.show(files[0], take_focus=True):
        session.editor.tell(f"Added {', '.join(map(str, files))}")
    return Files(uris=[file.as_uri() for file in files])
