"""What the commands that start a run share: their arguments, the selected code, and the start."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lsprotocol import types
from pydantic import Field, NonNegativeInt

from parley.core.errors import UsageError
from parley.core.model import Model
from parley.core.storage import StorageError
from parley.core.text import split_lines
from parley.core.tracking import Span, TextChange, whole_lines
from parley.engine.operations import plan
from parley.engine.prompts.selection import selected_lines
from parley.engine.requests import (
    MIN_CONTEXT,
    AnyRequest,
    CompareRequest,
    FixRequest,
    ProveRequest,
    ReviewRequest,
    Selection,
)
from parley.engine.results import RunResult
from parley.engine.run import Run
from parley.engine.settings.config import Duration
from parley.lsp.document import EditorDocument
from parley.lsp.hover import HoverAnswer, code_in
from parley.lsp.saved_hovers import save_hovers
from parley.lsp.session import Arguments, EditorSession


class Position(Model):
    """An LSP position. Both numbers count from 0."""

    line: NonNegativeInt
    character: NonNegativeInt


class Range(Model):
    """An LSP range. Its end is exclusive."""

    start: Position
    end: Position


class RunArguments(Arguments):
    """The arguments of every command that starts a run."""

    wait: bool = Field(True, description="False resolves at once, with only the run's id.")
    timeout: Duration | None = None
    context_from: str | None = Field(None, description="A past session to quote, as agent[:id].")
    max_context: int | None = Field(None, ge=MIN_CONTEXT, description="The most characters of it.")


class CodeArguments(RunArguments):
    """The arguments of a command that starts a run about some code."""

    uri: str | None = None
    range: Range | None = Field(None, description="The whole document when absent or empty.")


class Started(Model):
    """The reply of a command that was told not to wait for its run."""

    run: str


@dataclass(frozen=True)
class SelectedCode:
    """The code that a command is about: a document, or a span in it."""

    document: EditorDocument
    span: Span | None  # None for the whole document
    asked_code: str | None = None  # what a retried question is about, which may since have changed

    @classmethod
    def from_request(cls, session: EditorSession, request: AnyRequest) -> "SelectedCode | None":
        """Find the code that an earlier question was about, if its file is open."""
        if (
            isinstance(request, ReviewRequest | ProveRequest | FixRequest | CompareRequest)
            or not request.selection
        ):
            return None
        selection = request.selection
        document = next(iter(session.editor.opened(selection.path)), None)
        if not document or not document.lines:
            return None
        lines = split_lines(request.buffers.get(selection.path, document.text))
        first, last = selected_lines(selection, selection.path, len(lines))
        asked = Span(first - 1, 0, last - 1, 0)
        span = TextChange(lines, document.lines).replacement_lines(asked) if lines else None
        return cls(document, span, code_in(lines, asked)) if span else None

    @classmethod
    def from_arguments(
        cls, session: EditorSession, arguments: CodeArguments
    ) -> "SelectedCode | None":
        """Find the code that `arguments` name, if they name any."""
        if arguments.uri is None:
            if arguments.range:
                raise UsageError("A range needs a uri.")
            return None
        document = session.editor.document(arguments.uri)
        if arguments.range is None:
            return cls(document, None)
        start = types.Position(**dict(arguments.range.start))
        end = types.Position(**dict(arguments.range.end))
        span = document.to_span(types.Range(start=start, end=end))
        if start != end and span.line >= len(document.lines):
            raise UsageError("The range lies past the end of the document.")
        if span.end_column == 0 and span.end_line > span.line:  # it ends with the line before
            last = span.end_line - 1
            return cls(document, Span(span.line, span.column, last, len(document.lines[last])))
        is_empty = (span.line, span.column) == (span.end_line, span.end_column)
        return cls(document, None if is_empty else span)

    @property
    def text(self) -> str:
        return self.span.text(self.document.lines) if self.span else self.document.text

    @property
    def region(self) -> Span | None:
        """The span, or all of the document. None if the document is empty."""
        lines = self.document.lines
        return self.span or (whole_lines(lines, 0, len(lines) - 1) if lines else None)

    @property
    def buffers(self) -> dict[str, str]:
        return {self.document.key: self.document.text}

    @property
    def selection(self) -> Selection:
        if not self.span:
            return Selection(path=self.document.key)
        first = self.span.line
        last = self.span.end_line
        partial_line = first == last and self.text.strip() != self.document.lines[first].strip()
        return Selection(
            path=self.document.key,
            start_line=first + 1,
            end_line=last + 1,
            excerpt=self.text if partial_line else None,
        )


async def start_run(
    session: EditorSession,
    arguments: RunArguments,
    request: AnyRequest,
    folder: Path,
    about: SelectedCode | None = None,
    approve: Callable[[Run[RunResult]], Awaitable[None]] | None = None,
) -> RunResult | Started:
    """Plan `request` and start its run. Its answer becomes a hover on the code `about`."""
    editor = session.editor
    editor.require_trust()
    if arguments.timeout is not None:
        request.timeout = arguments.timeout
    request.context_from = arguments.context_from or request.context_from
    request.max_context = arguments.max_context or request.max_context
    if isinstance(request, CompareRequest) and request.write:
        request.buffers |= editor.unsaved(folder)
    # Attach it before the first await, so that it moves with every later edit.
    answer = None
    if about and about.region:
        answer = HoverAnswer(about.document, about.region, about.asked_code)
    try:
        run = await plan(request, folder, editor.database, editor.choices(folder))
        if approve:
            await approve(run)
    except BaseException:
        if answer:
            answer.finish("")
        raise
    if answer:
        answer.run = run.result.run
    token = arguments._progress_token if arguments.wait else None
    session.runs.show(run, token, partial(_show_answer, session, answer) if answer else None)
    if not arguments.wait:
        return Started(run=run.result.run)
    try:
        return await session.runs.finished(run.result.run)
    except asyncio.CancelledError:
        run.cancel()
        raise


def _show_answer(session: EditorSession, answer: HoverAnswer, markdown: str) -> None:
    answer.finish(markdown)
    if markdown:
        with suppress(StorageError):  # the run has said that it could not be saved
            save_hovers(session.editor.database, answer.document)
