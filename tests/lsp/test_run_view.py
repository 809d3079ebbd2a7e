"""What a client with its own run view and panel picker asks of the server."""

import pytest
from pygls.exceptions import JsonRpcException

from tests.support.editor import editor_on, span
from tests.support.samples import DIVISION, LEAK, LEDGER, VERDICT, findings


async def test_a_view_has_the_outcome_and_the_conversation(editor, uri, agents):
    agents.add("ann", "Close it.", judge=VERDICT)
    first = await editor.command("fuse", uri=uri, range=span(3, 0, 6, 0), prompt="Why?")
    second = await editor.command("followUp", run=first["run"], prompt="Sure?")
    view = await editor.command("view", run=second["run"])

    assert view["result"] == second
    assert view["outcome"].startswith("## Answer\n\nUse a with block.")
    assert "Close it." not in view["outcome"]
    assert view["question"] == "Sure?"
    assert view["earlier"] == [{"question": "Why?", "answer": "Use a with block.", "replies": {}}]
    assert (view["about"]["path"], view["about"]["start_line"]) == ("ledger.py", 4)


async def test_only_files_in_the_project_are_resolved(editor, project, agents):
    ledger, spaced, secret = project / "ledger.py", project / "é b.py", project.parent / "secret.py"
    spaced.touch()
    secret.touch()
    (project / "link.py").symlink_to(secret)
    outside = f"../secret.py {secret} link.py missing.py {'x' * 300}.py"
    agents.add("ann", f"See ledger.py:5, [it]({ledger}:5) and `é b.py:1-2`. Not {outside}.")
    result = await editor.command("ask", prompt="Where?")
    assert (await editor.command("view", run=result["run"]))["files"] == {
        "ledger.py": ledger.as_uri(),
        str(ledger): ledger.as_uri(),
        "é b.py": spaced.as_uri(),
    }


async def test_a_review_is_shown_without_what_was_dismissed_since(editor, project, agents):
    (file := project / "ledger.py").rename(script := file.with_suffix(""))
    agents.add("ann", findings(LEAK, DIVISION))
    result = await editor.command("review", uri=editor.open(script))
    first, second = (finding["id"] for finding in result["findings"])
    await editor.command("dismiss", finding=first, reason="Never empty.")
    view = await editor.command("view", run=result["run"])

    assert [finding["id"] for finding in view["result"]["findings"]] == [second]
    assert [finding["dismissal"] for finding in view["result"]["dismissed"]] == ["Never empty."]
    assert view["files"] == {"ledger": script.as_uri()}


async def test_a_review_is_shown_on_the_code_as_it_is_now(editor, project, agents):
    agents.add("ann", findings(LEAK, DIVISION))
    uri = editor.open(project / "ledger.py")
    result = await editor.command("review", uri=uri)
    editor.edit(uri, None, "\n" + LEDGER.replace(DIVISION["quote"], "mean(amounts)"))
    view = await editor.command("view", run=result["run"])

    division, leak = view["result"]["findings"]
    assert (view["outdated"], leak["start_line"]) == ([division["id"]], 6)


async def test_an_open_report_does_not_stand_for_a_project(editor, project, agents, home):
    agents.add("ann")
    first = await editor.command("ask", prompt="Why?")
    await editor.command("report", run=first["run"])
    (report,) = home.glob("parley/reports/*.md")
    second = await editor.command("ask", prompt="And this?", uri=editor.open(report))
    assert second["folder"] == str(project)


async def test_a_client_that_announces_runs_itself_is_told_nothing_twice(project, agents):
    agents.add("ann")
    async with editor_on(project, announceRuns=False) as editor:
        assert (await editor.command("ask", prompt="Why?"))["status"] == "complete"
        assert (editor.client.messages, dict(editor.client.progress_reports)) == ([], {})


async def test_saving_a_panel_keeps_the_rest_of_a_linked_config(editor, agents, tmp_path):
    agents.add("ann")
    before = f"# Mine.\n{agents.config.read_text()}"
    (dotfile := tmp_path / "dotfile.toml").write_text(before)
    agents.config.unlink()
    agents.config.symlink_to(dotfile)

    lineup = await editor.command("panel.save", name="two of é", panel=["ann", "ann@high"])
    assert lineup["panels"] == {"two of é": ["ann", "ann@high"]}
    assert agents.config.is_symlink()
    assert dotfile.read_text().startswith(before)


@pytest.mark.parametrize(
    ("name", "panel", "error"),
    [("auto", ["ann"], "cannot be"), ("ann", ["ann"], "cannot be"), ("x", ["anne"], "no agent")],
)
async def test_a_panel_that_could_not_be_used_is_not_saved(editor, agents, name, panel, error):
    agents.add("ann")
    before = agents.config.read_text()
    with pytest.raises(JsonRpcException, match=error):
        await editor.command("panel.save", name=name, panel=panel)
    assert agents.config.read_text() == before
