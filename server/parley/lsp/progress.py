"""Showing a run in the editor's progress bar, whose cancel button stops the agents."""

import asyncio

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from parley.engine.reporting.phrases import progress, summary
from parley.engine.results import RunResult
from parley.engine.run import Run


async def show_progress(
    server: LanguageServer, run: Run[RunResult], changed: asyncio.Event, token: int | str | None
) -> None:
    """Report progress until `run` ends. `token` is the client's own, if it gave one."""
    bar = server.work_done_progress
    result = run.result
    if token is None:
        window = server.client_capabilities.window
        if not (window and window.work_done_progress):
            return
        token = f"parley/{result.run}"
        try:
            await bar.create_async(token)
        except JsonRpcException:
            return
    title = f"Parley: {result.kind}"
    bar.begin(token, types.WorkDoneProgressBegin(title=title, cancellable=True))
    bar.tokens[token].add_done_callback(lambda _: run.cancel())
    while result.status == "running":
        bar.report(token, types.WorkDoneProgressReport(message=progress(result), cancellable=True))
        await changed.wait()
        changed.clear()
    bar.end(token, types.WorkDoneProgressEnd(message=summary(result)))
