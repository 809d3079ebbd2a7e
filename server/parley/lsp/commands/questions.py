"""Commands that put a question to one agent or to a panel."""

import re
from typing import Any

from pydantic import Field

from parley.core.errors import UsageError
from parley.engine.follow_up import follow_up
from parley.engine.requests import MAX_ROUNDS, AskRequest, FuseRequest
from parley.engine.results import RunResult
from parley.engine.settings.config import Panel
from parley.lsp.commands.run_start import (
    CodeArguments,
    RunArguments,
    SelectedCode,
    Started,
    start_run,
)
from parley.lsp.hover import answers
from parley.lsp.session import EditorSession, command

DEFAULT_QUESTION = "Is this code correct, and how would you improve it?"

_COMMENTED_QUESTION = re.compile(
    r"""(?:#|//|--|/?\*|;|%|")[ \t]*parley:[ \t]*(\S.*?)[ \t]*(?:\*/|-->)?[ \t]*\r?$""",
    re.IGNORECASE | re.MULTILINE,
)


class QuestionArguments(CodeArguments):
    """The arguments of a command that asks a question, perhaps about some code."""

    prompt: str | None = Field(
        None, description="When absent, a `parley:` comment in the code, or a general question."
    )


class AskArguments(QuestionArguments):
    """The arguments of `parley.ask`."""

    agent: str | None = None


class FuseArguments(QuestionArguments):
    """The arguments of `parley.fuse`."""

    panel: Panel | None = None
    judge: str | None = None
    rounds: int = Field(1, ge=1, le=MAX_ROUNDS)


class FollowUpArguments(RunArguments):
    """The arguments of `parley.followUp`."""

    run: str
    prompt: str


@command("parley.ask")
async def ask(session: EditorSession, arguments: AskArguments) -> RunResult | Started:
    """Ask one agent."""
    selected = SelectedCode.from_arguments(session, arguments)
    request = AskRequest(**question_fields(arguments, selected), agent=arguments.agent)
    return await start_run(
        session, arguments, request, session.editor.folder(arguments.uri), selected
    )


@command("parley.fuse")
async def fuse(session: EditorSession, arguments: FuseArguments) -> RunResult | Started:
    """Ask a panel, and fuse its replies into one answer."""
    selected = SelectedCode.from_arguments(session, arguments)
    request = FuseRequest(
        **question_fields(arguments, selected),
        panel=arguments.panel,
        judge=arguments.judge,
        rounds=arguments.rounds,
    )
    return await start_run(
        session, arguments, request, session.editor.folder(arguments.uri), selected
    )


@command("parley.followUp")
async def ask_follow_up(
    session: EditorSession, arguments: FollowUpArguments
) -> RunResult | Started:
    """Put a further question to those who answered in a run. It is a new run."""
    buffers = {document.key: document.text for document in session.editor.documents.values()}
    request, folder = follow_up(session.runs.history, arguments.run, arguments.prompt, buffers)
    hovers = (
        SelectedCode(document, region)
        for document in session.editor.documents.values()
        for answer, region in answers(document)
        if answer.run == arguments.run
    )
    return await start_run(session, arguments, request, folder, next(hovers, None))


def commented_question(code: str) -> str:
    """Return the text of the `parley:` comments in `code`."""
    return "\n".join(_COMMENTED_QUESTION.findall(code))


def question_fields(arguments: QuestionArguments, selected: SelectedCode | None) -> dict[str, Any]:
    """Return the fields of an engine `Question`: the prompt and the selected code."""
    prompt = arguments.prompt if (arguments.prompt or "").strip() else None
    if selected is None:
        if not prompt:
            raise UsageError(
                "There is nothing to ask about.", "Give a prompt, or select some code."
            )
        return {"prompt": prompt}
    return {
        "prompt": prompt or commented_question(selected.text) or DEFAULT_QUESTION,
        "selection": selected.selection,
        "buffers": selected.buffers,
    }
