"""Commands about runs that have started, in this server or any other Parley process."""

import asyncio
import sys
from pathlib import Path

from pydantic import Field

from parley.core.errors import UsageError
from parley.core.files import read_text
from parley.core.model import Model
from parley.engine.operations import recover
from parley.engine.project import repository
from parley.engine.reporting.report import report
from parley.engine.results import RunResult, RunSummary
from parley.engine.retry import retry
from parley.lsp.commands.run_start import RunArguments, SelectedCode, Started, start_run
from parley.lsp.runs import REPORT_HEADER
from parley.lsp.session import Arguments, EditorSession, command


class RunsArguments(Arguments):
    """The arguments of `parley.runs`."""

    all: bool = Field(False, description="False lists only the newest 50.")


class RunningArguments(Arguments):
    """The arguments of `parley.cancel` and `parley.finish`."""

    run: str | None = Field(None, description="The latest that this server is running when absent.")


class ResultArguments(Arguments):
    """The arguments of `parley.result`."""

    run: str
    wait: bool = Field(False, description="Resolve only once the run has ended.")


class ReportArguments(Arguments):
    """The arguments of `parley.report`."""

    run: str | None = Field(None, description="The workspace's latest when absent.")
    show: bool = Field(True, description="False only returns it.")


class RetryArguments(RunArguments):
    """The arguments of `parley.retry`."""

    run: str
    substitute: str | None = Field(
        None, description="Targets to replace those that failed, in order."
    )


class DeleteArguments(Arguments):
    """The arguments of `parley.delete`."""

    run: str


class Report(Model):
    """A run's report, and the file that holds it."""

    uri: str | None = Field(description="Null when history is off and it is not shown.")
    markdown: str


@command("parley.runs")
async def runs(session: EditorSession, arguments: RunsArguments) -> list[RunSummary]:
    """List the workspace's runs, newest first."""
    editor = session.editor
    await recover(editor.database)
    folders = {editor.folder(uri).resolve() for uri in (None, *editor.documents)}
    folders |= {folder.resolve() for folder in editor.folders}
    roots = [repository(folder) or folder for folder in folders]
    history = session.runs.history
    return history.recent(roots, sys.maxsize) if arguments.all else history.recent(roots)


@command("parley.result")
async def result(session: EditorSession, arguments: ResultArguments) -> RunResult:
    """Get what a run has produced so far."""
    if arguments.wait:
        return await session.runs.finished(arguments.run)
    return session.runs.result(arguments.run)


@command("parley.cancel")
async def cancel(session: EditorSession, arguments: RunningArguments) -> RunResult:
    """End a run's agents, and get what had arrived."""
    run = arguments.run or session.runs.latest()
    session.runs.cancel(run)
    return await session.runs.finished(run)


@command("parley.finish")
async def finish(session: EditorSession, arguments: RunningArguments) -> RunResult:
    """Finish a review without its slow reviewers, once one has finished. Retry asks them later."""
    run = arguments.run or session.runs.latest()
    session.runs.finish(run)
    return await session.runs.finished(run)


@command("parley.retry")
async def retry_run(session: EditorSession, arguments: RetryArguments) -> RunResult | Started:
    """Run again only what failed or did not finish. It is a new run."""
    await recover(session.editor.database)
    history = session.runs.history
    unsaved = session.editor.unsaved_and_untitled(Path(history.result(arguments.run).folder))
    request, folder = retry(history, arguments.run, arguments.substitute, unsaved)
    return await start_run(
        session, arguments, request, folder, SelectedCode.from_request(session, request)
    )


@command("parley.delete")
async def delete_run(session: EditorSession, arguments: DeleteArguments) -> list[RunSummary]:
    """Delete a run with its report and findings, and list the runs that are left."""
    from parley.engine.storage.deletion import delete

    delete(session.editor.database, [arguments.run])
    session.findings.reload()
    return await runs(session, RunsArguments())


@command("parley.report")
async def show_report(session: EditorSession, arguments: ReportArguments) -> Report:
    """Open a run's Markdown report."""
    run = arguments.run or next((each.run for each in await runs(session, RunsArguments())), None)
    if run is None:
        raise UsageError("There are no runs here yet.")
    result = session.runs.result(run)
    if not (result.is_saved or arguments.show):
        return Report(uri=None, markdown=await asyncio.to_thread(report, result))
    file = await session.runs.write_report(result)
    if arguments.show:
        await session.runs.show_report(file, take_focus=True)
    return Report(uri=file.as_uri(), markdown=read_text(file).removeprefix(REPORT_HEADER))
