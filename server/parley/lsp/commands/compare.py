"""Commands that compare targets, and apply the patch of the one that the user prefers."""

from pathlib import Path

from pydantic import Field, PositiveInt
from pygls.exceptions import JsonRpcRequestCancelled

from parley.core.errors import UsageError
from parley.core.model import Model
from parley.engine.operations import recover
from parley.engine.requests import CompareRequest
from parley.engine.results import Patch, RunResult
from parley.engine.settings.config import Panel, validated
from parley.lsp.commands.questions import QuestionArguments, question_fields
from parley.lsp.commands.run_start import SelectedCode, Started, start_run
from parley.lsp.editor import Editor
from parley.lsp.session import Arguments, EditorSession, command


class CompareArguments(QuestionArguments):
    """The arguments of `parley.compare`."""

    panel: Panel | None = None
    judge: str | None = Field(None, description="Unused: a client may send what it sends to fuse.")
    concurrency: PositiveInt | None = Field(None, description="The most that run at once.")
    write: bool = Field(False, description="Each target edits a worktree, and makes a patch.")
    check: str | None = Field(None, description="A shell line to run in each worktree.")
    second_try: bool = Field(True, description="A target whose check fails gets its output, once.")
    judged_by: str | None = Field(None, description="Who reads the patches blind, and picks one.")


class ApplyArguments(Arguments):
    """The arguments of `parley.apply`."""

    run: str
    target: str | None = Field(None, description="May be absent when there is only one patch.")


class DiffArguments(ApplyArguments):
    """The arguments of `parley.diff`."""

    path: str = Field(description="One of the patch's `files`.")


class FileDiff(Model):
    """A file before and after a patch. If it no longer fits, only the patch's own lines."""

    before: str
    after: str


@command("parley.compare")
async def compare(session: EditorSession, arguments: CompareArguments) -> RunResult | Started:
    """Give one prompt to several targets, and get their replies or patches side by side."""
    selected = SelectedCode.from_arguments(session, arguments)
    folder = session.editor.folder(arguments.uri)
    fields = arguments.model_dump(include={"panel", "concurrency", "write", "check", "second_try"})
    fields["judge"] = arguments.judged_by
    request = validated(
        CompareRequest, question_fields(arguments, selected) | fields, "parley.compare"
    )
    return await start_run(session, arguments, request, folder)


@command("parley.apply")
async def apply(session: EditorSession, arguments: ApplyArguments) -> Patch:
    """Apply a target's patch to the files on disk: to all of them or, in a conflict, to none."""
    from parley.engine.compare import applying

    session.editor.require_trust()
    await recover(session.editor.database)
    result = session.runs.result(arguments.run)
    warning = await applying.stacking_warning(result, arguments.target, session.editor.database)
    if warning and not await _confirm_stacking(session.editor, warning):
        raise JsonRpcRequestCancelled("The patch was not applied.")
    unsaved = session.editor.unsaved(Path(result.folder))
    patch = await applying.apply_run_patch(
        result, arguments.target, unsaved, session.editor.database
    )
    session.findings.reload()
    return patch


async def _confirm_stacking(editor: Editor, warning: str) -> bool:
    yes = "Apply it too"
    no = "Cancel"
    if editor.options.pick:
        return await editor.choose(warning, "", [no, yes], None) == [yes]
    return await editor.ask(warning, no, yes) == yes


@command("parley.diff")
async def diff(session: EditorSession, arguments: DiffArguments) -> FileDiff:
    """Get one file of a patch as it is before and after, for the editor's diff view."""
    from parley.engine.compare import applying, patches

    result = session.runs.result(arguments.run)
    patch = applying.chosen_patch(result, arguments.target)
    file = next((file for file in patch.files if file.path == arguments.path), None)
    if not (file and file.lines):
        raise UsageError(f"The patch of {patch.target} has no text file {arguments.path}.")
    before, after = await patches.before_and_after(patch, file, Path(result.folder))
    return FileDiff(before=before.decode(errors="replace"), after=after.decode(errors="replace"))
