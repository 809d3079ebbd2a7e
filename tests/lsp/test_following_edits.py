"""Findings and hovers stay with their code."""

import pytest
from lsprotocol import types

from tests.support.editor import NEOVIM, VSCODE, editor_on, span, until
from tests.support.samples import DIVISION, LEAK, LEDGER, findings


async def test_findings_move_with_their_code_turn_into_hints_and_return_on_undo(
    editor, uri, agents
):
    agents.add("ann", findings(LEAK, DIVISION))
    await editor.command("review", uri=uri)
    editor.edit(uri, span(0, 0, 0, 0), "# one\n# two\n")
    await editor.shows(uri, (6, 1), (11, 1))
    editor.edit(uri, span(6, 11, 6, 15), "fetch")
    await editor.shows(uri, (6, "changed"), (11, 1))
    editor.edit(uri, span(6, 11, 6, 16), "open")
    await editor.shows(uri, (6, 1), (11, 1))
    editor.edit(uri, None, LEDGER.replace("    ", "\t"))
    await editor.shows(uri, (4, 1), (9, 1))


async def test_edits_made_while_the_agents_ran_are_followed(editor, uri, agents):
    agents.add("ann", findings(LEAK, DIVISION), gate=True)
    review = await editor.command("review", uri=uri, wait=False)
    question = await editor.command("ask", uri=uri, range=span(8, 0, 10, 0), wait=False)
    await until(lambda: len(agents.prompts("ann")) == 2)
    editor.edit(uri, span(4, 4, 5, 26), "return json.loads(path.read_text())")
    editor.edit(uri, span(0, 0, 0, 0), "\n" * 5)
    assert await editor.hover(uri, 13) == ""  # it answers during a run

    agents.release("ann")
    for started in (review, question):
        await editor.command("result", run=started["run"], wait=True)
    await editor.shows(uri, (9, "changed"), (13, 1))
    assert ["Answered by ann" in await editor.hover(uri, n) for n in (11, 12, 13)] == [
        False,
        True,
        True,
    ]


async def test_a_hover_says_when_its_code_has_changed_and_goes_with_it(editor, uri, agents):
    agents.add("ann")
    await editor.command("ask", uri=uri, range=span(3, 0, 6, 0))
    assert "has changed" not in await editor.hover(uri, 5)
    editor.edit(uri, span(4, 0, 4, 0), "    check(path)\n")
    assert "has changed" in await editor.hover(uri, 6)
    editor.edit(uri, span(3, 0, 7, 0), "")
    assert [await editor.hover(uri, line) for line in range(6)] == [""] * 6


@pytest.mark.parametrize(("like", "column"), [(VSCODE, 13), (NEOVIM, 16)])
async def test_positions_are_in_the_clients_units(project, agents, like, column):
    agents.add("ann", findings({"quote": "eval(x)", "message": "Runs its input."}))
    text = 'a = "\x0c\u2028"\r\nb = "é😀" or eval(x)\r\n'
    async with editor_on(project, like=like) as editor:
        uri = editor.open(project / "odd.py", text)
        await editor.command("review", uri=uri)
        (found,) = await editor.shows(uri, (1, 1))
        assert found.range == span(1, column, 1, column + 7)

        editor.edit(uri, span(1, column - 3, 1, column), "\r\n")
        (found,) = await editor.shows(uri, (2, 1))
        assert found.range == span(2, 0, 2, 7)


async def test_findings_belong_to_the_project(project, agents, parley):
    """From a terminal, in a file that is not open, through a change on disk and a restart."""
    agents.add("ann", findings(LEAK))
    file = project / "ledger.py"
    async with editor_on(project) as editor:
        parley("review", "ledger.py")
        await editor.shows(file.as_uri(), (4, 1))
        file.write_text("\n\n" + LEDGER)
        await editor.shows(file.as_uri(), (6, 1))
    async with editor_on(project) as editor:
        await editor.shows(file.as_uri(), (6, 1))
        uri = editor.open(file, "\n" + LEDGER)
        await editor.shows(uri, (5, 1))
        editor.close(uri)
        await editor.shows(uri, (6, 1))
        file.unlink()
        await editor.shows(uri)


async def test_findings_follow_a_rename_and_hovers_outlast_closing(editor, uri, agents, project):
    agents.add("ann", findings(LEAK))
    await editor.command("review", uri=uri)
    await editor.command("ask", uri=uri, range=span(8, 0, 10, 0))
    editor.close(uri)
    editor.open(project / "ledger.py", "\n" + LEDGER)
    assert "Answered by ann" in await editor.hover(uri, 10)

    editor.close(uri)
    moved = (project / "ledger.py").rename(project / "books.py").as_uri()
    renamed = types.FileRename(old_uri=uri, new_uri=moved)
    editor.client.workspace_did_rename_files(types.RenameFilesParams(files=[renamed]))
    await editor.shows(moved, (4, 1))
