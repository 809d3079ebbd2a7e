"""Commands for two agents that take turns."""

from pydantic import Field

from parley.core.errors import UsageError
from parley.core.secrets import without_secrets
from parley.engine.dialogue.resume import resume
from parley.engine.requests import ABOUT_A_PLAN, MAX_TURNS, DebateRequest
from parley.engine.results import RunResult
from parley.engine.settings.config import Panel, validated
from parley.lsp.commands.questions import QuestionArguments, question_fields
from parley.lsp.commands.run_start import RunArguments, SelectedCode, Started, start_run
from parley.lsp.session import Arguments, EditorSession, command


class DebateArguments(QuestionArguments):
    """The arguments of `parley.debate`."""

    panel: Panel | None = Field(None, description="Its first two are proposer and critic.")
    judge: str | None = Field(None, description="A debate has none, so this is ignored.")
    turns: int | None = Field(None, ge=1, le=MAX_TURNS)
    from_plan: bool = Field(
        False, description="The document or range is the user's plan. The critic speaks first."
    )


class SteerArguments(Arguments):
    """The arguments of `parley.steer`."""

    run: str | None = Field(None, description="The latest that this server is running when absent.")
    prompt: str


class ResumeDebateArguments(RunArguments):
    """The arguments of `parley.debate.resume`."""

    run: str
    turns: int | None = Field(None, ge=1, le=MAX_TURNS, description="How many more.")


@command("parley.debate")
async def debate(session: EditorSession, arguments: DebateArguments) -> RunResult | Started:
    """Have two agents work on a plan until both agree to it."""
    selected = SelectedCode.from_arguments(session, arguments)
    if not arguments.from_plan:
        fields = question_fields(arguments, selected)
    elif selected:
        # Part of a secret, on its own, would not be recognised.
        if without_secrets(selected.text) not in without_secrets(selected.document.text):
            raise UsageError("The selection holds part of a secret.", "Select all or none of it.")
        fields = {"prompt": (arguments.prompt or "").strip() or ABOUT_A_PLAN, "plan": selected.text}
    else:
        raise UsageError("There is no plan to start from.", "Open the file that holds it.")
    request = validated(DebateRequest, fields | {"panel": arguments.panel}, "parley.debate")
    request.turns = arguments.turns or request.turns
    return await start_run(
        session, arguments, request, session.editor.folder(arguments.uri), selected
    )


@command("parley.debate.resume")
async def resume_debate(
    session: EditorSession, arguments: ResumeDebateArguments
) -> RunResult | Started:
    """Continue a debate from its last finished turn. It is a new run."""
    request, folder = resume(session.runs.history, arguments.run, turns=arguments.turns)
    return await start_run(session, arguments, request, folder)


@command("parley.steer")
async def steer(session: EditorSession, arguments: SteerArguments) -> RunResult:
    """Say something to both sides of a running debate. It cancels any agreement so far."""
    if not arguments.prompt.strip():
        raise UsageError("There is nothing to say.")
    run = arguments.run or session.runs.latest()
    session.runs.steer(run, arguments.prompt)
    return session.runs.result(run)
