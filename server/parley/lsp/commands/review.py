"""Commands that review code."""

from functools import partial
from pathlib import Path
from typing import Literal

from lsprotocol import types
from pydantic import Field, PositiveInt
from pygls.exceptions import JsonRpcRequestCancelled

from parley.core.errors import UsageError
from parley.engine.agents.targets import Target
from parley.engine.files import changes
from parley.engine.files.git import Git
from parley.engine.project import file_behind, repository
from parley.engine.requests import ReviewRequest, Selection
from parley.engine.results import RunResult
from parley.engine.review.output.gate import large_review_warning
from parley.engine.run import Run
from parley.engine.settings.config import Panel
from parley.lsp.commands.run_start import CodeArguments, SelectedCode, Started, start_run
from parley.lsp.document import key_of, path_of
from parley.lsp.session import EditorSession, InFolder, command


class ReviewArguments(CodeArguments):
    """The arguments of `parley.review`."""

    scope: Literal["selection", "file", "uncommitted", "staged", "branch", "commit"] | None = Field(
        None,
        description="By default what `uri` and `range` name, a folder too, and with neither the"
        " uncommitted changes. For a change, `uri` only says which project is meant.",
    )
    base: str | None = Field(None, description="What a branch left. The default branch when unset.")
    commit: str | None = Field(None, description="A commit, A..B or A...B. HEAD when unset.")
    pr: PositiveInt | str | None = Field(None, description="A pull request's number or URL.")
    intent: str | None = Field(None, description="What the change is for.")
    panel: Panel | None = None
    agent: str | None = Field(
        None, description="One reviewer, with the model and effort that it has on the panel."
    )
    focus: str | None = None
    fresh: bool = Field(False, description="Start over, whatever earlier reviews found.")
    verify: bool = Field(False, description="Have a fresh agent try to refute lone findings.")
    prove: bool = Field(False, description="Try to prove each error, with a test in a sandbox.")


@command("parley.review")
async def review(session: EditorSession, arguments: ReviewArguments) -> RunResult | Started:
    """Have a panel review code. Its findings become diagnostics as they arrive."""
    request = review_request(session, arguments)
    folder = session.editor.folder(arguments.uri)
    ask = partial(confirm_if_large, session, may_ask=not arguments.wait)
    return await start_run(session, arguments, request, folder, approve=ask)


def review_request(session: EditorSession, arguments: ReviewArguments) -> ReviewRequest:
    """Build the engine's request from a command's arguments."""
    folder = session.editor.folder(arguments.uri)
    request = ReviewRequest(
        **arguments.model_dump(include={"base", "commit", "intent", "panel", "focus"}),
        fresh=arguments.fresh,
        verify=arguments.verify,
        prove=arguments.prove,
        buffers=session.editor.unsaved(folder),
    )
    if arguments.agent:
        panel = session.editor.project(arguments.uri).roster.configured() or []
        matching = (target for target in panel if Target.parse(target).agent == arguments.agent)
        request.panel = [next(matching, arguments.agent)]
    path = path_of(arguments.uri) if arguments.uri else None
    if arguments.scope == "selection" or arguments.scope == "file":
        if not arguments.uri:
            raise UsageError(f"A review of a {arguments.scope} needs a uri.")
        arguments.range = arguments.range if arguments.scope == "selection" else None
    else:
        request.scope = arguments.scope
    if arguments.pr is not None:
        request.pr = str(arguments.pr)
    elif request.scope or request.base or request.commit:
        checkout = repository(path.resolve()) if path else None  # a workspace can hold several
        if checkout:
            request.selections = [Selection(path=str(checkout))]
    elif path and path.is_dir():
        request.selections = [Selection(path=str(path))]
    elif selected := SelectedCode.from_arguments(session, arguments):
        request.selections = [selected.selection]
        request.buffers |= selected.buffers
    return request


@command("parley.bases")
async def bases(session: EditorSession, arguments: InFolder) -> list[str]:
    """List the branches that this one may have left: the default base, then the newest first."""
    checkout = checkout_of(session, arguments)
    if not checkout:
        folder = session.editor.folder(arguments.uri)
        raise UsageError(f"{folder} is not in a git repository, so it has no branches.")
    return await changes.bases(Git(checkout))


def checkout_of(session: EditorSession, arguments: InFolder | CodeArguments) -> Path | None:
    """Return the git checkout that holds the document. A workspace can hold several."""
    file = file_behind(key_of(arguments.uri)) if arguments.uri else None
    checkout = repository(file.resolve()) if file else None
    return checkout or repository(session.editor.folder(arguments.uri))


async def confirm_if_large(session: EditorSession, run: Run[RunResult], *, may_ask: bool) -> None:
    """Ask before a large review, and raise if the user declines.

    Without `may_ask` it only warns: a caller that waits for the result may be a script.
    """
    warning = large_review_warning(run)
    if not warning:
        return
    if not may_ask:
        session.editor.tell(warning)
        return
    answer = await session.editor.server.window_show_message_request_async(
        types.ShowMessageRequestParams(
            type=types.MessageType.Warning,
            message=warning,
            actions=[types.MessageActionItem(title=title) for title in ("Start", "Cancel")],
        )
    )
    if not answer or answer.title != "Start":
        raise JsonRpcRequestCancelled("The review was not started.")
