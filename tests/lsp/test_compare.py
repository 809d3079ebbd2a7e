import pytest
from pygls.exceptions import JsonRpcException

from tests.support.editing import add_editor
from tests.support.editor import span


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
