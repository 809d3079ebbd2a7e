"""The command that converts a workspace's agent configuration."""

import asyncio
import secrets
from pathlib import Path

from lsprotocol import types
from pydantic import Field
from pygls.exceptions import JsonRpcException, JsonRpcRequestCancelled

from parley.core.files import private_folder, replace_file
from parley.core.text import unlinked
from parley.engine.packs import convert as engine
from parley.engine.packs import convert_report
from parley.lsp.editor import Editor
from parley.lsp.runs import REPORT_HEADER
from parley.lsp.session import EditorSession, InFolder, command

CONFIRMATION = "Write"
EVERY_AGENT = "Every agent"


class ConvertArguments(InFolder):
    """What to convert, and whether to write it."""

    to: list[str] | str = Field(
        [],
        description="The targets. When absent, the saved ones or the user's choice.",
    )
    source: str | None = Field(None, description="The agent whose configuration is the original.")
    hooks: bool = Field(False, description="Convert hooks too. They run code.")
    permissions: bool = Field(False, description="Convert permissions too. They grant rights.")
    dry_run: bool | None = Field(
        None, description="True only plans, and false writes. Absent shows the plan, then asks."
    )


@command("parley.convert")
async def convert(session: EditorSession, arguments: ConvertArguments) -> engine.ConvertResult:
    """Write the saved configuration of one agent for the others."""
    editor = session.editor
    if not arguments.dry_run:
        editor.require_trust("nothing was written")
    folder = editor.folder(arguments.uri)
    to = arguments.to.replace(",", " ").split() if isinstance(arguments.to, str) else arguments.to
    options = arguments.model_dump(include={"source", "hooks", "permissions"})

    async def run(*, dry_run: bool, agreed: str | None = None) -> engine.ConvertResult:
        request = engine.ConvertRequest(to=to, dry_run=dry_run, **options)
        buffers = {Path(document.key): document.text for document in editor.documents.values()}
        return await asyncio.to_thread(
            engine.convert, request, folder, agreed=agreed, buffers=buffers
        )

    if arguments.dry_run is not None:
        return await run(dry_run=arguments.dry_run)
    if not to:
        request = engine.CheckRequest(source=arguments.source)
        to = await _choose_targets(
            editor, await asyncio.to_thread(engine.target_choices, request, folder)
        )
    result = await run(dry_run=True)
    title = f"Convert from {result.source}"
    while not result.written:
        if result.changes or result.failed:
            await _show_plan(session, result)
        if not result.changes:
            break
        if not await _is_confirmed(editor, title, result):
            return result
        result = await run(dry_run=False, agreed=result.plan)
        title = "Files have changed, so this is a new plan"
    has_problems = result.failed or result.unsaved
    editor.tell(
        convert_report.summary(result),
        types.MessageType.Warning if has_problems else types.MessageType.Info,
    )
    return result


async def _choose_targets(editor: Editor, choices: engine.TargetChoices) -> list[str]:
    """Ask which agents to convert for. An empty list leaves the choice to the engine."""
    suggested = [choices.titles[name] for name in choices.suggested]
    question = "Convert for which agents?"
    if editor.options.pick:
        hint = "The last ones" if choices.is_settled else "Those that are installed"
        titles = list(choices.titles.values())
        picked = await editor.choose(question, f"{hint} are ticked.", titles, suggested)
        chosen = [name for name, title in choices.titles.items() if title in picked]
    elif choices.is_settled or not suggested:
        return []
    else:
        installed = ", ".join(suggested)
        try:
            answer = await _ask(editor, question, [installed, EVERY_AGENT])
        except JsonRpcException:
            answer = EVERY_AGENT
        chosen = {installed: choices.suggested, EVERY_AGENT: list(choices.titles)}.get(answer, [])
    if not chosen:
        raise JsonRpcRequestCancelled("No target was chosen.")
    return chosen


async def _show_plan(session: EditorSession, plan: engine.ConvertResult) -> None:
    """Open the plan under a new file name, as an editor may keep showing a file's old text."""
    from parley.engine.files.copies import documents_folder

    folder = private_folder(documents_folder(session.editor.database) / "reports")
    for old in folder.glob("convert-plan*.md"):
        old.unlink(missing_ok=True)
    file = folder / f"convert-plan-{secrets.token_hex(3)}.md"
    markdown = await asyncio.to_thread(convert_report.markdown, plan)
    replace_file(file, REPORT_HEADER + markdown)
    await session.runs.show_report(file, take_focus=True)


async def _is_confirmed(editor: Editor, title: str, plan: engine.ConvertResult) -> bool:
    summary = convert_report.summary(plan)
    answers = [CONFIRMATION, "Cancel"]
    if editor.options.pick:  # a message can hide itself before a plan has been read
        return await editor.choose(title, summary, answers, None) == [CONFIRMATION]
    try:
        return await _ask(editor, f"{title}: {summary}", answers) == CONFIRMATION
    except JsonRpcException:
        editor.tell(
            "Nothing was written, as this editor cannot ask you first. "
            "Run parley.convert with dryRun: false, or `parley convert` in a terminal."
        )
        return False


async def _ask(editor: Editor, question: str, answers: list[str]) -> str:
    """Ask a question with buttons. Unlike `Editor.ask`, this raises if the editor cannot ask."""
    params = types.ShowMessageRequestParams(
        type=types.MessageType.Info,
        message=unlinked(question),
        actions=[types.MessageActionItem(title=title) for title in answers],
    )
    answer = await editor.server.window_show_message_request_async(params)
    return answer.title if answer else ""
