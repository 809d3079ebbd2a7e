"""The runs that this server has started, and showing their progress and outcome."""

import asyncio
import gc
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from pathlib import Path

from lsprotocol import types
from pydantic import Field

from parley.adapters.base import AgentStatus
from parley.core.errors import ParleyError
from parley.core.files import private_folder, replace_file
from parley.core.model import Model
from parley.engine.events import Event, FindingsChanged, Noted, StatusChanged, TextAdded, ToolUsed
from parley.engine.host import RunHost
from parley.engine.project import is_uri
from parley.engine.reporting import phrases, report
from parley.engine.results import (
    Answered,
    AnyResult,
    ReviewResult,
    RunResult,
)
from parley.engine.run import Run
from parley.lsp.editor import Editor
from parley.lsp.findings import FindingPublisher
from parley.lsp.hover import answer_markdown
from parley.lsp.progress import show_progress
from parley.lsp.pulls import PullRequestFiles

NOTIFICATION = "parley/run"
SELECTION_PAUSE_SECONDS = 0.1
GC_DELAY_SECONDS = 5
# Vim would obey a modeline in a reply. It reads no further ones after this.
REPORT_HEADER = "<!-- vim: set nomodeline: -->\n"

_MESSAGE_TYPES = {"partial": types.MessageType.Warning, "failed": types.MessageType.Error}


class RunNotification(Model):
    """The parameters of a `parley/run` notification."""

    run: str
    event: Event
    progress: str = Field(description='For a status line: "2/3".')
    summary: str = Field(description="How the run stands, in a sentence.")
    result: AnyResult | None = Field(description="All so far. Sent with `status` events only.")


class EditorRuns(RunHost):
    """Executes runs for the editor, and turns them into progress, hovers, messages and reports."""

    def __init__(self, editor: Editor, findings: FindingPublisher, pulls: PullRequestFiles) -> None:
        super().__init__(editor.database)
        self._editor = editor
        self._findings = findings
        self._pulls = pulls
        self._presenting: dict[str, asyncio.Task[None]] = {}
        self._usable: dict[str, list[AgentStatus]] = {}
        self._prepare_task: asyncio.Task[None] | None = None
        self._gc_task: asyncio.Task[None] | None = None

    def show(
        self, run: Run[RunResult], token: int | str | None, on_answer: Callable[[str], None] | None
    ) -> None:
        """Start `run`, and show its progress and its outcome.

        `token` is the client's progress token. `on_answer` gets the answer as Markdown for a hover.
        """
        changed = asyncio.Event()
        name = run.result.run

        async def present() -> None:
            try:
                await ended.wait()
                await self._present(run.result, on_answer)
            except ParleyError as error:
                self._editor.tell(str(error), types.MessageType.Error)
            finally:
                del self._presenting[name]
                if not self._gc_task or self._gc_task.done():
                    self._gc_task = self._editor.spawn(_collect_garbage_soon())

        self._usable = {}
        ended = self.start(run, partial(self._on_event, run.result, changed))
        if self._editor.options.announce_runs:
            self._editor.spawn(show_progress(self._editor.server, run, changed, token))
        self._presenting[name] = self._editor.spawn(present())

    def usable(self, uri: str) -> list[AgentStatus]:
        """Return the agents that can be asked about a document.

        The list is cached during a run, because detecting agents is slow while they work.
        """
        if uri not in self._usable or not self._presenting:
            self._usable = {uri: self._editor.project(uri).roster.usable()}
        return self._usable[uri]

    def prepare_soon(self, uri: str) -> None:
        """Call `prepare_for` once the selection stops changing."""
        if self._presenting:  # no agent is started ahead during a run, so skip reading the config
            return

        async def prepare() -> None:
            await asyncio.sleep(SELECTION_PAUSE_SECONDS)
            self.prepare_for(uri)

        if self._prepare_task:
            self._prepare_task.cancel()
        self._prepare_task = self._editor.spawn(prepare())

    def prepare_for(self, uri: str | None) -> None:
        """Start the default panel for a document, so that a question gets a faster answer."""
        if self._editor.options.trusted:
            with suppress(ParleyError):  # a mistake in the config is explained by a run
                self.prepare(self._editor.project(uri))

    async def finished(self, run: str) -> RunResult:
        """Wait until the run has ended and its hover is in place."""
        presenting = self._presenting.get(run)
        result = await super().finished(run)
        if presenting:
            await asyncio.wait([presenting])
        return result

    async def write_report(self, result: RunResult) -> Path:
        file = self._report_file(result)
        return await self.write_markdown(file, await asyncio.to_thread(report.report, result))

    async def write_markdown(self, file: Path, markdown: str) -> Path:
        try:
            private_folder(file.parent)
            await asyncio.to_thread(replace_file, file, REPORT_HEADER + markdown)
        except OSError as cause:
            raise ParleyError(f"Cannot write {file}: {cause.strerror}.") from cause
        return file

    async def show_report(self, file: Path, *, take_focus: bool) -> None:
        if not await self._editor.show(file, take_focus=take_focus):
            self._editor.tell(f"The report is in {file}")

    def _on_event(self, result: RunResult, changed: asyncio.Event, event: Event) -> None:
        if isinstance(event, FindingsChanged):
            self._findings.reload_soon()
        if result.status != "running":  # its diagnostics go out before its result
            self._findings.flush()
        if not isinstance(event, TextAdded | ToolUsed):
            changed.set()
        if self._editor.options.events:
            self._notify(result, event)
        if isinstance(event, Noted) and result.status != "running":
            self._editor.tell(event.text)

    def _notify(self, result: RunResult, event: Event) -> None:
        notification = RunNotification.model_construct(
            run=result.run,
            event=event,
            progress=phrases.progress(result),
            summary=phrases.summary(result),
            result=result if isinstance(event, StatusChanged) else None,  # type: ignore[arg-type]
        )
        self._editor.server.protocol.notify(NOTIFICATION, notification.model_dump(mode="json"))

    async def _present(self, result: RunResult, on_answer: Callable[[str], None] | None) -> None:
        """Show the outcome of a run that has ended: its hover, a message and perhaps a report."""
        copied = await self._pulls.show(result)
        needs_report = self._editor.options.show_reports and self._needs_report(result, copied)
        has_report = needs_report and result.is_saved
        if on_answer and isinstance(result, Answered):
            file = self._report_file(result) if has_report else None
            if result.answer:
                on_answer(await asyncio.to_thread(answer_markdown, result, file))
            else:
                on_answer("")
        message = _closing_message(result)
        if needs_report and not result.is_saved:
            message += " History is off, so no report was written. parley.report opens one."
        opens = self._editor.can_show_documents
        if has_report and not opens:  # in the one message, as a second would take its place
            message += f" The report is in {await self.write_report(result)}"
        if self._editor.options.announce_runs:
            self._editor.tell(message, _MESSAGE_TYPES.get(result.status, types.MessageType.Info))
        if has_report and opens:
            self._editor.spawn(self.show_report(await self.write_report(result), take_focus=False))

    def _report_file(self, result: RunResult) -> Path:
        from parley.engine.files.copies import documents_folder

        return (
            documents_folder(self._editor.database) / "reports" / f"{result.kind}-{result.run}.md"
        )

    def _needs_report(self, result: RunResult, copied: Collection[str] | None) -> bool:
        """Whether to open a report. A review needs one only for what diagnostics cannot show."""
        if result.status in ("cancelled", "interrupted"):
            return False
        if not isinstance(result, ReviewResult):
            return any(attempt.text for attempt in result.attempts)
        files = {finding.path if finding.start_line else None for finding in result.findings}
        shown = (
            p and self._findings.can_show(p if is_uri(p) else str(Path(result.folder, p)))
            for p in files
        )
        is_all_shown = all(shown) if copied is None else files <= set(copied)
        return not is_all_shown or any(
            attempt.failure == "unreadable" for attempt in result.attempts
        )


def _closing_message(result: RunResult) -> str:
    """Say how a run ended: its notes, its summary and each distinct problem."""
    problems = [attempt.error or "" for attempt in result.failures]
    if isinstance(result, ReviewResult) and not (problems or result.reviewed):
        problems = [f"{file.path}: {file.reason}." for file in result.skipped[:3]]
    return " ".join([*result.notes, phrases.summary(result), *dict.fromkeys(problems)])


async def _collect_garbage_soon() -> None:
    """Free the reference cycles that a run leaves, which Python would keep for a long time."""
    await asyncio.sleep(GC_DELAY_SECONDS)
    gc.collect()
