"""A review says which files changed while it ran, unless the editor saved them."""

import asyncio

import pytest
from lsprotocol import types

from tests.support.editor import until
from tests.support.repository import Repository
from tests.support.samples import CLEAN


@pytest.mark.parametrize("in_git", [True, False])
async def test_only_what_the_editor_did_not_report_is_named(editor, uri, project, agents, in_git):
    names = ("saved.py", "saved_first.py", "gone.py", "edited.py", "same.py")
    for name in names:
        (project / name).write_text("old")
    if in_git:
        Repository(project).commit({})
    (project / "same.py").write_text("changed before the review")
    agents.add("ann", CLEAN, gate=True)
    reviewing = asyncio.create_task(editor.command("review", uri=uri))
    await until(lambda: agents.started("ann"))

    for name in names[:2]:
        (project / name).write_text("the user's")
        saved = types.TextDocumentIdentifier(uri=(project / name).as_uri())
        editor.client.text_document_did_save(types.DidSaveTextDocumentParams(text_document=saved))
    await editor.hover(uri, 0)  # the server has now heard of both
    for name in ("saved_first.py", "edited.py", "new.py"):
        (project / name).write_text("a reviewer's")
    (project / "gone.py").unlink()
    agents.release("ann")

    (note,) = (note for note in (await reviewing)["notes"] if "changed during" in note)
    assert "4 files changed during this review: edited.py, gone.py, new.py, saved_first.py." in note
