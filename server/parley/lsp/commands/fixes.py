"""The command that has an agent fix findings until they are gone."""

from functools import partial

from pydantic import Field

from parley.engine.requests import FIX_ROUNDS, FixRequest
from parley.engine.results import RunResult
from parley.engine.settings.config import validated
from parley.lsp.commands.review import ReviewArguments, confirm_if_large, review_request
from parley.lsp.commands.run_start import Started, start_run
from parley.lsp.session import EditorSession, command


class FixArguments(ReviewArguments):
    """The arguments of `parley.fix`."""

    findings: list[str] = Field([], description="The ids of open findings, in place of a review.")
    agent: str | None = Field(None, description="Who fixes. By default the first that can edit.")
    rounds: int = Field(FIX_ROUNDS, description="The most that the fixer gets.")
    check: str | None = Field(None, description="A shell line that must pass after each round.")
    min_votes: int = Field(1, description="Findings with fewer, and no proof, are skipped.")


@command("parley.fix")
async def fix(session: EditorSession, arguments: FixArguments) -> RunResult | Started:
    """Have an agent fix findings in a worktree until clean. `parley.apply` takes its patch."""
    folder = session.editor.folder(arguments.uri)
    fields = arguments.model_dump(include={"findings", "agent", "rounds", "check", "min_votes"})
    if arguments.findings:
        folder = session.editor.project(arguments.uri).root
    else:
        fields["review"] = review_request(session, arguments.model_copy(update={"agent": None}))
    request = validated(FixRequest, fields, "parley.fix")
    request.buffers = session.editor.unsaved(folder)
    ask = partial(confirm_if_large, session, may_ask=not arguments.wait)
    return await start_run(session, arguments, request, folder, approve=ask)
