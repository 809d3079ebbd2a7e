"""Shows a crew's questions and approvals in the editor, and sends the user's replies."""

import asyncio
from collections.abc import Awaitable
from pathlib import Path

from lsprotocol import types

from parley.core.errors import ParleyError, UsageError
from parley.core.markdown import escape_markdown
from parley.core.text import count, headline
from parley.crew import client, display, requests
from parley.crew.results import Ask, CrewSession
from parley.lsp.crew import prompts
from parley.lsp.editor import Editor

PAUSE_SECONDS = 0.4  # between two looks at a busy crew
SHORT_ACTION = 120  # characters that any client's message has room for
SHORT_QUESTION = 400
COLUMNS = 76


async def workspace_asks(editor: Editor) -> list[Ask]:
    """Return the open asks of sessions in, below or above this workspace's folders."""
    ours = [folder.resolve() for folder in editor.folders]

    def is_ours(folder: Path) -> bool:
        return any(own.is_relative_to(folder) or folder.is_relative_to(own) for own in ours)

    found = await client.perform(requests.Inbox())
    return [ask for ask in found.asks if is_ours(Path(ask.folder))]


async def announce(editor: Editor, announced: set[str]) -> None:
    """Show each new ask once, until the daemon stops. `announced` holds the ids shown so far."""
    async for _ in client.changes():
        asks = await workspace_asks(editor)
        for ask in asks:
            if ask.id not in announced:
                editor.spawn(report_errors(editor, _notify(editor, ask)))
        announced.clear()
        announced.update(ask.id for ask in asks)
        await asyncio.sleep(PAUSE_SECONDS)


async def report_errors(editor: Editor, work: Awaitable[object]) -> None:
    """Await background work, and show its error as a message."""
    try:
        await work
    except ParleyError as error:
        is_late = isinstance(error, client.AskClosedError)
        editor.tell(str(error), types.MessageType.Info if is_late else types.MessageType.Error)


async def _notify(editor: Editor, ask: Ask) -> None:
    summary = headline(display.describe_ask(ask), SHORT_QUESTION)
    if editor.options.inbox_hint:
        editor.tell(
            f"{headline(summary, 50)} {editor.options.inbox_hint}", types.MessageType.Warning
        )
    elif ask.kind == "question":
        if await editor.ask(summary, "Answer"):
            await answer(editor, await client.find_open_ask(ask.id))
    elif _fits_a_message(ask):
        await decide(editor, ask)
    elif choice := await editor.ask(summary, "Review", "Deny"):
        ask = await client.find_open_ask(ask.id)
        if choice == "Review":
            await decide(editor, ask)
        else:
            await send_decision(ask, allow=False)


async def answer(editor: Editor, ask: Ask, text: str | None = None) -> CrewSession | None:
    """Answer a question with `text`, or with what the user types. None if they cancel."""
    if text is None and editor.options.input and len(ask.text) > SHORT_QUESTION:
        await editor.show(prompts.write_report(f"question-{ask.id}.txt", ask.text))
    text = text or await prompts.ask_for_text(editor, f"Answer {ask.persona}", ask.text)
    if not text:
        return None
    await client.find_open_ask(ask.id)
    return await client.perform(requests.Answer(ask=ask.id, text=text))


async def decide(editor: Editor, ask: Ask, reason: str | None = None) -> CrewSession | None:
    """Show the whole action, and ask the user to approve or deny it.

    This is the only way to approve from an editor.
    """
    if _fits_a_message(ask):
        where = headline(Path(ask.folder).name, 30)
        question = f"{ask.persona} wants approval, in {where}, for exactly this: {ask.detail}"
    else:
        file = prompts.write_report(f"approval-{ask.id}.txt", _approval_document(ask))
        if not await editor.show(file):
            raise UsageError(
                "This editor cannot show all of the action.",
                f"Run `parley crew approve {ask.id}` in a terminal.",
            )
        question = f"{ask.persona} wants approval for the action in {file.name}."
    # Deny is first, where a stray Enter lands.
    if not (choice := await editor.ask(question, "Deny", "Approve")):
        return None
    ask = await client.find_open_ask(ask.id)
    return await send_decision(ask, allow=choice == "Approve", reason=reason)


async def send_decision(ask: Ask, *, allow: bool, reason: str | None = None) -> CrewSession:
    return await client.perform(requests.Decide(ask=ask.id, allow=allow, reason=reason))


def _fits_a_message(ask: Ask) -> bool:
    """Whether a message can show the action exactly.

    Clients cut a message short and fold its white space, and some read it as Markdown.
    """
    is_one_paragraph = "\n" not in ask.text  # a second paragraph is a warning
    folded = escape_markdown(headline(display.reveal_hidden(ask.detail), SHORT_ACTION))
    return is_one_paragraph and folded == ask.detail


def _approval_document(ask: Ask) -> str:
    """Format an action for a file. Long lines are wrapped, so that none can hide its end."""
    rows = [
        f"{'↪' if at else '|'} {line[at : at + COLUMNS]}"
        for line in display.reveal_hidden(ask.detail).replace("\t", "⟨tab⟩").split("\n")
        for at in range(0, len(line) or 1, COLUMNS)
    ]
    size = f"The exact action takes {count(len(rows), 'row')}. A ↪ continues the row above."
    head = [display.describe_ask(ask), "", f"Session: {ask.title}", f"Folder: {ask.folder}"]
    return "\n".join([*head, "", size, "", *rows, ""])
