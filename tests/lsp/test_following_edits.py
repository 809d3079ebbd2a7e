"""Findings and hovers stay with their code."""

import asyncio

import pytest
from lsprotocol import types

from tests.support.editor import NEOVIM, VSCODE, editor_on, span, until
from tests.support.samples import CLEAN, DIVISION, LEAK, LEDGER, VERDICT, findings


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


async def test_a_changed_finding_is_a_hint_until_it_is_marked_as_fixed(editor, uri, agents):
    agents.add("ann", findings(DIVISION | {"replacement": "fmean(amounts)"}))
    await editor.command("review", uri=uri)
    editor.edit(uri, span(9, 15, 9, 22), "values")
    (hint,) = await editor.shows(uri, (9, "changed"))
    assert hint.severity == types.DiagnosticSeverity.Hint
    assert "Changed, not re-checked" in await editor.hover(uri, 9)
    assert "Apply the suggested fix" not in await editor.actions(uri, span(9, 12, 9, 12))
    await editor.choose(uri, span(9, 12, 9, 12), "Mark as fixed")
    await editor.shows(uri)
    editor.edit(uri, None, LEDGER)
    await editor.shows(uri, (9, 1))
    editor.edit(uri, span(8, 0, 10, 0), "")
    await editor.shows(uri)


async def test_a_finding_whose_lines_are_deleted_is_a_hint_where_they_were(editor, uri, agents):
    agents.add("ann", findings(LEAK))
    await editor.command("review", uri=uri)
    editor.edit(uri, span(4, 0, 5, 0), "")
    await editor.shows(uri, (4, "changed"))


async def test_a_retry_takes_over_the_hover_and_a_restart_keeps_it(project, agents):
    agents.add("ann", "So far.", judge=VERDICT)
    agents.add("bob", gate=True)
    async with editor_on(project) as editor:
        uri = editor.open(project / "ledger.py")
        started = await editor.command("fuse", uri=uri, range=span(3, 0, 6, 0), wait=False)
        while "complete" not in str((await editor.command("result", **started))["attempts"]):
            await asyncio.sleep(0.01)
        await editor.command("cancel", **started)
        assert "cancelled" in await editor.hover(uri, 4)
        editor.edit(uri, span(0, 0, 0, 0), "\n" * 4)
        agents.add("bob")
        await editor.command("retry", **started)
        hover = await editor.hover(uri, 8)
        assert ("Use a with block." in hover, "cancelled" in hover) == (True, False)

        agents.add("bob", gate=True)
        cut_off = await editor.command("ask", prompt="Why?", agent="bob", wait=False)
    async with editor_on(project) as editor:
        uri = editor.open(project / "ledger.py")
        assert [await editor.hover(uri, line) for line in (4, 8)] == [hover, ""]
        assert (await editor.command("view", **cut_off))["summary"] == "Ask interrupted."
        await editor.command("delete", run=(await editor.command("runs"))[1]["run"])
    async with editor_on(project) as editor:
        assert await editor.hover(editor.open(project / "ledger.py"), 4) == ""


@pytest.mark.parametrize("is_saved", [True, False])
async def test_a_retry_reviews_the_selection_as_it_is_now(editor, project, agents, is_saved):
    uri = editor.open(project / "ledger.py", LEDGER.replace("open(path)", "open(draft)"))
    agents.add("ann", fault="crash")
    failed = await editor.command("review", uri=uri, range=span(4, 0, 5, 0))
    rewritten = "# One.\n" + LEDGER.replace("open(path)", "open(final)")
    editor.edit(uri, None, rewritten)
    if is_saved:
        (project / "ledger.py").write_text(rewritten)
    agents.add("ann", CLEAN)
    result = await editor.command("retry", run=failed["run"])
    assert (result["status"], result["reviewed"][0]["lines"]) == ("complete", [[6, 6]])
    assert ["draft" in prompt for prompt in agents.prompts("ann")] == [True, False]
    assert "open(final)" in agents.prompts("ann")[1]
