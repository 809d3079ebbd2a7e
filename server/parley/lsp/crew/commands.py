"""The `parley.crew.*` commands. Each asks the user for the arguments that it is not given."""

from contextlib import suppress
from pathlib import Path

from pydantic import Field

from parley.adapters.base import Access
from parley.core.errors import UsageError
from parley.core.files import is_edited
from parley.core.model import Model
from parley.core.secrets import is_credential_file
from parley.core.text import headline
from parley.crew import client, display, requests
from parley.crew.results import (
    Ask,
    Asks,
    CrewSession,
    CrewSessions,
    Personas,
    Transcript,
    TurnDiff,
    Undone,
)
from parley.engine.files.git import ignored
from parley.engine.project import Project, file_behind
from parley.engine.prompts.selection import show_selection
from parley.lsp.commands.questions import commented_question
from parley.lsp.commands.run_start import CodeArguments, Range, SelectedCode
from parley.lsp.crew import asks, prompts, transcripts
from parley.lsp.editor import Editor
from parley.lsp.session import Arguments, EditorSession, InFolder, command

MAX_CODE_CHARACTERS = requests.MAX_MESSAGE_CHARACTERS * 3 // 4


class DelegateArguments(InFolder):
    """A task for a persona, and the code that it is about."""

    range: Range | None = Field(None, description="The whole document when absent or empty.")
    persona: str | None = None
    prompt: str | None = Field(None, description="When absent, a `parley:` comment in the code.")
    target: str | None = Field(None, description="Instead of the persona's.")
    access: Access | None = Field(None, description="Less than the persona's; never more.")
    wait: bool = Field(True, description="False resolves at once, with null.")


class CrewSessionArguments(InFolder):
    """One of the crew's sessions."""

    session: str | None = Field(None, description="Its id, or the start of it.")


class CrewSendArguments(CrewSessionArguments):
    """A message for one of the crew's sessions."""

    text: str | None = None


class CrewTurnArguments(CrewSessionArguments):
    """One turn of a crew's session."""

    turn: int | None = Field(None, description="When absent, the user picks one.")


class CrewUndoArguments(CrewTurnArguments):
    """The turn to undo."""

    uncertain: bool = Field(False, description="Also what changed while its commands ran.")


class CrewAnswerArguments(Arguments):
    """A crew's question, and the answer to it."""

    ask: str | None = None
    text: str | None = None


class CrewDecideArguments(Arguments):
    """A crew's request for approval, and the decision on it."""

    ask: str | None = None
    allow: bool = Field(True, description="False denies at once. True only asks the user.")
    reason: str | None = None


class CrewConsoleArguments(Arguments):
    """Whether to open the console in a browser."""

    open: bool = True


class CrewConsole(Model):
    """The address of the crew's console."""

    link: str = Field(description="Whoever has it controls the crew.")
    page: str = Field(description="The URI of a private file that leads a browser there.")


@command("parley.crew.delegate")
async def delegate(session: EditorSession, arguments: DelegateArguments) -> CrewSession | None:
    """Give a persona a task about some code. A crew is started if none runs. Null if cancelled."""
    editor = session.editor
    project = editor.project(arguments.uri)
    selected = SelectedCode.from_arguments(
        session, CodeArguments(uri=arguments.uri, range=arguments.range)
    )
    prompt = arguments.prompt or (commented_question(selected.text) if selected else "")
    code = await _quote_code(editor, project, selected) if selected else ""

    async def start() -> CrewSession | None:
        if not (persona := arguments.persona or await _choose_persona(editor)):
            return None
        words = prompt.strip() or await prompts.ask_for_text(editor, f"Task for {persona}")
        if not words:
            return None
        await _start_daemon(editor)
        started = await client.perform(
            requests.Start(
                target=arguments.target,
                access=arguments.access,
                persona=persona,
                title=words,
                task=f"{words}\n\n{code}",
                folder=str(project.folder),
            )
        )
        editor.tell(f"{persona} has the task.")
        editor.spawn(asks.report_errors(editor, _tell_when_finished(session, started.id)))
        return started

    if arguments.wait:
        return await start()
    editor.spawn(asks.report_errors(editor, start()))
    return None


@command("parley.crew.sessions")
async def sessions(session: EditorSession, arguments: InFolder) -> CrewSessions:
    """List the project's sessions."""
    folder = session.editor.project(arguments.uri).root
    return await client.perform(requests.ListSessions(folder=str(folder)))


@command("parley.crew.show")
async def show(session: EditorSession, arguments: CrewSessionArguments) -> Transcript | None:
    """Open a session's transcript as a Markdown report. The last one opened stays up to date."""
    if not (chosen := await _choose_session(session, arguments)):
        return None
    found = await client.transcript(chosen)
    file = transcripts.write_and_follow(session.editor, found)
    await session.runs.show_report(file, take_focus=True)
    return found


@command("parley.crew.send")
async def send(session: EditorSession, arguments: CrewSendArguments) -> CrewSession | None:
    """Say something to a session. That also answers its questions, and renews its budget."""
    if not (chosen := await _choose_session(session, arguments)):
        return None
    if not (text := arguments.text or await prompts.ask_for_text(session.editor, "Message")):
        return None
    return await client.perform(requests.Send(session=chosen, text=text))


@command("parley.crew.stop")
async def stop(session: EditorSession, arguments: CrewSessionArguments) -> CrewSession | None:
    """End a session and those below it."""
    chosen = await _choose_session(session, arguments)
    return await client.perform(requests.Stop(session=chosen)) if chosen else None


@command("parley.crew.diff")
async def diff(session: EditorSession, arguments: CrewTurnArguments) -> TurnDiff | None:
    """Open what one turn of a session did to files, as a Markdown report."""
    if not (found := await _choose_turn(session, arguments)):
        return None
    name = f"crew-{found.session}_turn_{found.turn}.md"  # VS Code previews crew-WORD.md
    file = prompts.write_report(name, display.diff_report(found))
    await session.runs.show_report(file, take_focus=True)
    return found


@command("parley.crew.undo")
async def undo(session: EditorSession, arguments: CrewUndoArguments) -> Undone | None:
    """Take one turn's changes out of the files. Later edits stay, and a conflict does nothing."""
    if not (found := await _choose_turn(session, arguments)):
        return None
    editor = session.editor
    if arguments.turn is None and not await editor.ask(display.describe_changes(found), "Undo"):
        return None
    buffers = {document.key: document.text for document in editor.documents.values()}
    files = (Path(found.folder, name) for name in (*found.files, *found.uncertain))
    done = await client.perform(
        requests.Undo(
            session=found.session,
            turn=found.turn,
            uncertain=arguments.uncertain,
            unsaved=[str(file) for file in files if is_edited(file, buffers)],
        )
    )
    editor.tell(display.describe_undo(done))
    return done


@command("parley.crew.inbox")
async def inbox(session: EditorSession, arguments: Arguments) -> Asks:
    """List the questions and approvals that wait in this workspace."""
    return Asks(asks=await asks.workspace_asks(session.editor))


@command("parley.crew.answer")
async def answer(session: EditorSession, arguments: CrewAnswerArguments) -> CrewSession | None:
    """Answer a question."""
    ask = await _choose_ask(session.editor, arguments.ask, "question")
    return await asks.answer(session.editor, ask, arguments.text) if ask else None


@command("parley.crew.decide")
async def decide(session: EditorSession, arguments: CrewDecideArguments) -> CrewSession | None:
    """Show all of an action, and ask the user to approve or deny it."""
    if not (ask := await _choose_ask(session.editor, arguments.ask, "approval")):
        return None
    if arguments.allow:
        return await asks.decide(session.editor, ask, arguments.reason)
    return await asks.send_decision(ask, allow=False, reason=arguments.reason)


@command("parley.crew.personas")
async def personas(session: EditorSession, arguments: Arguments) -> Personas:
    """List who can be given a task, the lead first."""
    return await _list_personas()


@command("parley.crew.console")
async def console(session: EditorSession, arguments: CrewConsoleArguments) -> CrewConsole:
    """Open the web console. A crew is started if none runs."""
    await _start_daemon(session.editor)
    link, page = client.console_link()
    if arguments.open and not await session.editor.show(page, external=True):
        session.editor.tell(f"Open {page} in a browser, or run `parley crew console`.")
    return CrewConsole(link=link, page=page.as_uri())


async def _start_daemon(editor: Editor) -> None:
    if not client.daemon_address():
        await client.start_daemon()
        editor.tell("A crew was started. It runs until `parley crew down`.")


async def _quote_code(editor: Editor, project: Project, selected: SelectedCode) -> str:
    """Format the selected code for a task.

    A private file is never quoted, because a task is stored and shown to other personas.
    """
    key = selected.document.key
    if await _is_private(project, file_behind(key)):
        why = f"{project.name(key)} may hold credentials, or git ignores it"
        if selected.span:
            raise UsageError(f"{why}.", "Paste what the crew may see into the task.")
        editor.tell(f"{why}, so the task does not quote it.")
        return ""
    if not selected.text.strip():
        return ""
    code = show_selection(project, selected.selection, selected.buffers)
    if len(code) > MAX_CODE_CHARACTERS:
        raise UsageError("That is too much code for a task.", "Select less of it.")
    return code


async def _is_private(project: Project, file: Path | None) -> bool:
    """Whether a file may hold credentials, or git ignores it."""
    if file is None:
        return False
    inner = [file.relative_to(project.root).as_posix()] if file.is_relative_to(project.root) else []
    return is_credential_file(str(file)) or bool(await ignored(project.root, inner))


async def _tell_when_finished(session: EditorSession, started: str) -> None:
    """Wait for a session to finish, and tell the user, unless they stopped it."""
    editor = session.editor
    with suppress(client.DaemonDownError, UsageError):  # or the session has been deleted
        async for found in client.updates(started):
            if found.session.state in ("Done", "Dormant"):
                break
        if found.session.stopped:
            return
        message = f"{found.session.persona} has finished: {headline(found.session.title, 40)}"
        if editor.options.inbox_hint:
            editor.tell(message)
        elif await editor.ask(message, "Show"):
            await show(session, CrewSessionArguments(session=started))


async def _list_personas() -> Personas:
    found = await client.perform(requests.ListPersonas())
    found.personas.sort(key=lambda persona: persona.name != "lead")
    return found


async def _choose_persona(editor: Editor) -> str | None:
    names = {
        f"{each.name} ({each.access})": each.name for each in (await _list_personas()).personas
    }
    return await prompts.choose(editor, "Delegate this to whom?", names)


async def _choose_session(session: EditorSession, arguments: CrewSessionArguments) -> str | None:
    if arguments.session:
        return arguments.session
    if not (found := (await sessions(session, arguments)).sessions):
        raise UsageError("The crew has no sessions in this project.")
    ids = {
        f"{s.persona}#{s.id[:4]} {display.state_label(s)}: {headline(s.title, 30)}": s.id
        for s in found
    }
    return await prompts.choose(session.editor, "Which session?", ids)


async def _choose_turn(session: EditorSession, arguments: CrewTurnArguments) -> TurnDiff | None:
    """Return the diff of the turn in `arguments`, or of the one that the user picks."""
    if not (chosen := await _choose_session(session, arguments)):
        return None
    turn = arguments.turn
    if turn is None:
        turns = (await client.perform(requests.Show(session=chosen))).changes
        labelled = {
            headline(display.describe_changes(each), 60): each.turn for each in reversed(turns)
        }
        if len(turns) > 1:
            turn = await prompts.choose(session.editor, "Which turn?", labelled)
            if turn is None:
                return None
    return await client.perform(requests.Diff(session=chosen, turn=turn))


async def _choose_ask(editor: Editor, given: str | None, kind: str) -> Ask | None:
    found = [await client.find_open_ask(given)] if given else await asks.workspace_asks(editor)
    found = [ask for ask in found if ask.kind == kind]
    if not found:
        raise UsageError(f"{given} is no {kind}." if given else f"No {kind} is waiting.")
    if len(found) == 1:
        return found[0]
    labelled = {f"{ask.id[:4]} {headline(display.describe_ask(ask), 50)}": ask for ask in found}
    return await prompts.choose(editor, f"Which {kind}?", labelled)
