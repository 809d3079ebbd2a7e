import pytest
from pygls.exceptions import JsonRpcException

from tests.support.editing import add_editor, writing
from tests.support.editor import editor_on, span
from tests.support.packs import lay


async def test_each_target_is_followed_up_on_its_own_reply(editor, uri, agents):
    agents.add("ann", "Close it.")
    agents.add("bob", "Leave it.")
    at = {"uri": uri, "range": span(3, 0, 5, 0)}
    result = await editor.command("compare", **at, prompt="Why?", panel=["bob", "ann"])
    assert [attempt["text"] for attempt in result["attempts"]] == ["Leave it.", "Close it."]
    await editor.command("followUp", run=result["run"], prompt="Sure?")
    second = agents.prompts("ann")[1]
    assert ("Close it." in second, "Leave it." in second) == (True, False)


async def test_a_patch_builds_on_the_buffer_and_waits_for_it_to_be_saved(editor, uri, project):
    add_editor("ann", "open('ledger.py', 'a').write('more\\n')")
    file = project / "ledger.py"
    editor.edit(uri, None, "unsaved\n")
    first = await editor.command("compare", prompt="Add.", panel=["ann"], write=True)
    second = await editor.command("followUp", run=first["run"], prompt="Again.")
    with pytest.raises(JsonRpcException, match="has unsaved changes"):
        await editor.command("apply", run=second["run"])
    file.write_bytes(b"unsaved\n")
    assert (await editor.command("apply", run=second["run"]))["target"] == "ann"
    assert file.read_text() == "unsaved\nmore\nmore\n"


async def test_a_run_can_be_retried_and_deleted(editor, agents):
    agents.add("ann", fault="crash")
    first = await editor.command("compare", prompt="Why?")
    agents.add("ann")
    second = await editor.command("retry", run=first["run"])
    left = await editor.command("delete", run=first["run"])
    assert [(run["run"], run["status"]) for run in left] == [(second["run"], "complete")]


async def test_a_retry_can_name_a_substitute(editor, agents):
    agents.add("ann", fault="crash")
    agents.add("bob", "So.")
    first = await editor.command("compare", prompt="Why?", panel=["ann"])
    with pytest.raises(JsonRpcException, match="nobody"):
        await editor.command("retry", run=first["run"], substitute="nobody")
    second = await editor.command("retry", run=first["run"], substitute="bob")
    assert (second["status"], second["panel"], agents.started("ann")) == ("complete", ["bob"], 1)


async def test_line_ends_that_an_editor_evens_out_are_no_unsaved_change(editor, project):
    add_editor("ann", "open('mixed.txt', 'a').write('c')")
    (file := project / "mixed.txt").write_bytes(b"a\r\nb\n")
    editor.open(file, "a\nb\n")
    result = await editor.command("compare", prompt="Add.", write=True)
    await editor.command("apply", run=result["run"])
    assert file.read_bytes() == b"a\r\nb\nc"


async def test_each_file_of_a_patch_has_two_sides_whatever_has_become_of_it(editor, project):
    old = "-- note\n" + "".join(f"select {n};\n" for n in range(9))
    new = old.removeprefix("-- note\n")
    lay(project, {"a.sql": old, "gone.txt": "Bye.\n", "was.txt": "Moved.\n"})
    add_editor(
        "ann",
        "os.remove('gone.txt'); os.rename('was.txt', 'é new.txt');"
        f"Path('b.bin').write_bytes(bytes(9)); {writing('a.sql', new)}",
    )
    run = (await editor.command("compare", prompt="Tidy.", write=True))["run"]

    async def sides(path):
        return tuple((await editor.command("diff", run=run, path=path)).values())

    wanted = {"a.sql": (old, new), "gone.txt": ("Bye.\n", ""), "é new.txt": ("Moved.\n",) * 2}
    assert {path: await sides(path) for path in wanted} == wanted
    await editor.command("apply", run=run)
    assert {path: await sides(path) for path in wanted} == wanted
    lay(project, {"a.sql": "Rewritten.\n"})
    hunk, rest = "@@ -1,4 +1,3 @@\n", "select 0;\nselect 1;\nselect 2;\n"
    assert await sides("a.sql") == (f"{hunk}-- note\n{rest}", hunk + rest)
    for path in ("b.bin", "ledger.py"):
        with pytest.raises(JsonRpcException, match="no text file"):
            await sides(path)


async def test_a_patch_counts_as_applied_until_it_is_undone(editor, project, parley):
    for name in ("ann", "bob"):
        add_editor(name, writing(f"{name}.txt", "Mine.\n"))
    run = (await editor.command("compare", prompt="Add.", write=True))["run"]
    parley("runs", "apply", run, "ann")
    (project / "ann.txt").write_text("Edited since.\n")
    assert "on top of that of ann" in parley("runs", "apply", run, "bob").stderr
    async with editor_on(project) as later:
        assert (await later.command("view", run=run))["applied"] == ["ann", "bob"]
        (project / "ann.txt").unlink()
        assert (await later.command("view", run=run))["applied"] == ["bob"]
