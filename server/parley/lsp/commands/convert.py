"""The command that converts a workspace's agent configuration."""

import asyncio

from lsprotocol import types
from pydantic import Field
from pygls.exceptions import JsonRpcException

from parley.core.files import private_folder, replace_file
from parley.engine import convert as engine
from parley.engine import convert_report
from parley.lsp.runs import REPORT_HEADER
from parley.lsp.session import InFolder, Session, command

CONFIRMATION = "Write"


class ConvertArguments(InFolder):
    to: list[str] | str = Field([], description="The targets. The settings' or all when absent.")
    source: str | None = Field(None, description="The agent whose configuration is the original.")
    hooks: bool = Field(False, description="Convert hooks too. They run code.")
    permissions: bool = Field(False, description="Convert permissions too. They grant rights.")
    dry_run: bool | None = Field(
        None, description="True only plans, and false writes. Absent shows the plan, then asks."
    )


@command("parley.convert")
async def convert(session: Session, arguments: ConvertArguments) -> engine.ConvertResult:
    """Write the saved configuration of one agent for the others."""
    editor = session.editor
    if not arguments.dry_run:
        editor.require_trust("nothing was written")
    folder = editor.folder(arguments.uri)
    to = arguments.to.replace(",", " ").split() if isinstance(arguments.to, str) else arguments.to
    options = arguments.model_dump(include={"source", "hooks", "permissions"})

    async def run(*, dry_run: bool) -> engine.ConvertResult:
        request = engine.ConvertRequest(to=to, dry_run=dry_run, **options)
        return await asyncio.to_thread(engine.convert, request, folder)

    if arguments.dry_run is not None:
        return await run(dry_run=arguments.dry_run)
    result = await run(dry_run=True)
    if result.changes or result.failed:
        await _show(session, result)
    if result.changes:
        if not await _is_confirmed(session, result):
            return result
        result = await run(dry_run=False)
    tone = types.MessageType.Warning if result.failed else types.MessageType.Info
    editor.tell(convert_report.summary(result), tone)
    return result


async def _show(session: Session, plan: engine.ConvertResult) -> None:
    from parley.engine.copies import documents

    file = private_folder(documents(session.editor.database) / "reports") / "convert-plan.md"
    markdown = await asyncio.to_thread(convert_report.markdown, plan)
    replace_file(file, REPORT_HEADER + markdown)
    await session.runs.show_report(file, take_focus=True)


async def _is_confirmed(session: Session, plan: engine.ConvertResult) -> bool:
    question = types.ShowMessageRequestParams(
        type=types.MessageType.Info,
        message=f"Convert from {plan.source}: {convert_report.summary(plan)}",
        actions=[types.MessageActionItem(title=title) for title in (CONFIRMATION, "Cancel")],
    )
    try:
        answer = await session.editor.server.window_show_message_request_async(question)
    except JsonRpcException:
        session.editor.tell(
            "Nothing was written, as this editor cannot ask you first. "
            "Run parley.convert with dryRun: false, or `parley convert` in a terminal."
        )
        return False
    return answer is not None and answer.title == CONFIRMATION
