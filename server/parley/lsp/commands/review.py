"""Commands that review code."""

from parley.engine.config import Panel
from parley.engine.requests import ReviewRequest
from parley.engine.results import RunResult
from parley.lsp.commands.starting import AtCode, Selected, Started, start
from parley.lsp.session import Session, command


class ReviewArguments(AtCode):
    panel: Panel | None = None
    focus: str | None = None


@command("parley.review")
async def review(session: Session, arguments: ReviewArguments) -> RunResult | Started:
    """Have a panel review code. Its findings become diagnostics as they arrive."""
    selected = Selected.by(session, arguments)
    folder = session.editor.folder(arguments.uri)
    request = ReviewRequest(
        selections=[selected.selection] if selected else [],
        buffers=session.editor.unsaved(folder) | (selected.buffers if selected else {}),
        panel=arguments.panel,
        focus=arguments.focus,
    )
    return await start(session, arguments, request, folder)
