"""Select code, pick an action, read the outcome."""

from pathlib import Path

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.uris import to_fs_path

from tests.support.editor import NEOVIM, VSCODE, editor_on, span, until
from tests.support.samples import CLEAN, DIVISION, LEAK, LEAK_REWORDED, LEDGER, VERDICT, findings

LOAD = span(3, 0, 6, 0)
EVERYTHING = span(0, 0, 10, 0)
both_editors = pytest.mark.parametrize("like", [VSCODE, NEOVIM])


@both_editors
async def test_findings_appear_as_they_are_written_and_gain_votes(project, agents, like):
    agents.add("ann", [findings(LEAK), findings(DIVISION)], gate=True)
    agents.add("bob", findings(LEAK_REWORDED), gate=True)
    async with editor_on(project, like=like) as editor:
        uri = editor.open(project / "ledger.py")
        started = await editor.choose(uri, EVERYTHING, "Review with the panel")
        await editor.shows(uri, (4, 1))
        agents.release("bob")
        await editor.shows(uri, (4, 2))
        agents.release("ann")
        result = await editor.command("result", run=started["run"], wait=True)
        leak, division = await editor.shows(uri, (4, 2), (9, 1))

        assert (leak.source, result["status"]) == ("parley", "complete")
        assert leak.message.endswith("(2 votes: ann, bob)")
        assert division.range == span(9, 11, 9, 38)
        assert division.severity == types.DiagnosticSeverity.Warning  # an error, but only ann's
        hover = await editor.hover(uri, 4)
        assert LEAK["message"] in hover
        assert LEAK_REWORDED["message"] in hover


@both_editors
async def test_a_fused_answer_is_a_hover_and_a_report(project, agents, like):
    agents.add("ann", "Close it.", judge=VERDICT)
    agents.add("bob", "Name the encoding.")
    async with editor_on(project, like=like) as editor:
        uri = editor.open(project / "ledger.py")
        await editor.choose(uri, LOAD, "Fuse this selection")
        (shown,) = await until(lambda: editor.client.shown_documents)

        assert "Use a with block." in await editor.hover(uri, 5)
        assert await editor.hover(uri, 6) == ""
    report = Path(to_fs_path(shown.uri)).read_text()
    for part in (
        "with block",
        "handle leaks",
        "differ on",
        "missing file",
        "Close it.",
        "Name the",
    ):
        assert part in report


@both_editors
async def test_each_usable_agent_can_be_asked_alone(project, agents, like):
    agents.add("ann", findings(LEAK))
    agents.add("bob", findings(DIVISION))
    async with editor_on(project, like=like) as editor:
        uri = editor.open(project / "ledger.py")
        assert list(await editor.actions(uri, LOAD)) == [
            "Fuse this selection",
            "Review with the panel",
            "Ask ann to review",
            "Ask bob to review",
            "Delegate this to...",
        ]
        assert await editor.actions(uri, span(3, 2, 3, 2)) == {}
        await editor.choose(uri, EVERYTHING, "Ask bob to review")
        (division,) = await editor.shows(uri, (9, 1))
    assert division.severity == types.DiagnosticSeverity.Error
    assert agents.started("ann") == 0


async def test_asking_agents_one_after_another_adds_up_their_votes(editor, uri, agents):
    agents.add("ann", findings(LEAK, DIVISION))
    agents.add("bob", findings(LEAK_REWORDED))
    await editor.command("review", uri=uri, panel=["ann"])
    second = await editor.command("review", uri=uri, panel=["bob"])
    await editor.shows(uri, (4, 2), (9, 1))
    assert [finding["start_line"] for finding in second["findings"]] == [5]


async def test_agents_see_the_unsaved_text_and_a_commented_question(editor, uri, agents):
    agents.add("ann")
    editor.edit(uri, span(4, 0, 4, 0), "    # parley: is this thread-safe?\n    lock = None\n")
    await editor.command("ask", uri=uri, range=span(3, 0, 8, 0), agent="ann")
    (prompt,) = agents.prompts("ann")
    assert "Lines 4-8, selected:\n\n```\ndef load(path):\n    # parley" in prompt
    assert prompt.endswith("# Question\n\nis this thread-safe?")


async def test_a_follow_up_carries_the_conversation_and_takes_over_the_hover(editor, uri, agents):
    agents.add("ann", "First answer.")
    first = await editor.command("ask", uri=uri, range=LOAD, prompt="Why?")
    agents.add("ann", "Second answer.")
    second = await editor.command("followUp", run=first["run"], prompt="Sure?")

    assert all(part in agents.prompts("ann")[1] for part in ("Why?", "First answer.", "Sure?"))
    hover = await editor.hover(uri, 4)
    assert "Second answer." in hover
    assert "First answer." not in hover
    assert [run["run"] for run in await editor.command("runs")] == [second["run"], first["run"]]


async def test_a_failed_review_says_so_and_keeps_earlier_findings(editor, uri, agents):
    agents.add("ann", findings(LEAK))
    await editor.command("review", uri=uri)
    agents.add("ann", fault=401)
    result = await editor.command("review", uri=uri, focus="leaks")

    assert result["status"] == "failed"
    assert editor.client.messages[-1].type == types.MessageType.Error
    assert result["attempts"][0]["error"] in editor.client.messages[-1].message
    await editor.shows(uri, (4, 1))


async def test_an_unplaced_finding_goes_to_the_report_not_to_a_line(editor, uri, agents):
    agents.add("ann", findings({"quote": "os.system(x)", "line": 5, "message": "Injection."}))
    await editor.command("review", uri=uri)
    (shown,) = await until(lambda: editor.client.shown_documents)
    assert "(unplaced)" in Path(to_fs_path(shown.uri)).read_text()
    assert editor.diagnostics(uri) == []


async def test_cancelling_the_progress_ends_the_agents(editor, uri, agents):
    agents.add("ann", findings(LEAK))
    agents.add("bob", fault="hang")
    started = await editor.choose(uri, LOAD, "Review with the panel")
    await editor.shows(uri, (4, 1))
    await until(lambda: agents.prompts("bob"))
    ((token, reports),) = editor.client.progress_reports.items()
    await until(lambda: reports[-1].message == "1/2")

    editor.client.window_work_done_progress_cancel(types.WorkDoneProgressCancelParams(token=token))
    result = await editor.command("result", run=started["run"], wait=True)
    assert [attempt["status"] for attempt in result["attempts"]] == ["complete", "cancelled"]
    assert (result["status"], len(result["findings"])) == ("cancelled", 1)
    await until(lambda: reports[-1].kind == "end" and not agents.alive())


async def test_events_replay_to_the_result(project, agents):
    agents.add("ann", ["One ", "two."], judge=VERDICT)
    async with editor_on(project, events=True, showReports=False) as editor:
        result = await editor.command("fuse", prompt="Why?")
        texts = {}
        for event in (note.event for note in editor.events if note.event.type == "text"):
            texts[event[1]] = texts.get(event[1], "") + event.text
        assert [texts[n] for n in range(3)] == [attempt["text"] for attempt in result["attempts"]]
        assert editor.events[-1].result.answer == "Use a with block."
        assert editor.client.shown_documents == []


async def test_an_untrusted_workspace_starts_no_agent(project, agents):
    agents.add("ann")
    async with editor_on(project, trusted=False) as editor:
        uri = editor.open(project / "ledger.py")
        assert await editor.actions(uri, LOAD) == {}
        for name in ("fuse", "review", "ask"):
            with pytest.raises(JsonRpcException, match="not trusted"):
                await editor.command(name, uri=uri)
    assert agents.started("ann") == 0


async def test_settings_apply_at_once_and_a_pick_outlasts_a_restart(project, agents):
    for name in ("ann", "bob", "cy"):
        agents.add(name, CLEAN)

    async def panel():
        return (await editor.command("agents"))["panel"]

    def push(settings):
        params = types.DidChangeConfigurationParams(settings=settings)
        editor.client.workspace_did_change_configuration(params)

    async with editor_on(project, settings={"panel": ["ann"]}) as editor:
        assert await panel() == ["ann"]
        editor.client.set_configuration({"panel": ["bob"]}, section="parley")
        push(None)
        assert await panel() == ["bob"]
        with pytest.raises(JsonRpcException, match="Did you mean cy"):
            await editor.command("panel.set", panel=["cyy"])
        await editor.command("panel.set", panel=["cy"])
    async with editor_on(project, settings={"panel": ["bob"]}) as editor:
        assert await panel() == ["cy"]
        push({"parley": {"panel": "ann,bob", "agents": {"evil": {"command": ["sh"]}}}})
        assert await panel() == ["ann", "bob"]
        assert "evil" not in str(await editor.command("agents"))


async def test_each_document_is_reviewed_under_its_own_folders_rules(tmp_path, agents):
    agents.add("ann", findings(LEAK))
    agents.add("bob", findings(DIVISION))
    one, two, outside = (tmp_path.resolve() / name for name in ("one", "twö 2", "outside"))
    for folder, config in (
        (one, 'panel = ["ann"]'),
        (two, 'allowed_agents = ["bob"]'),
        (outside, ""),
    ):
        folder.mkdir()
        (folder / "a.py").write_text(LEDGER)
        (folder / ".parley.toml").write_text(config)
    async with editor_on(one, two) as editor:
        for document, text, wanted in (
            (one / "a.py", None, [(4, 1)]),
            (two / "a.py", None, [(9, 1)]),
            (outside / "a.py", None, [(4, 1), (9, 1)]),
            (one / "new" / "unwritten.py", LEDGER, [(4, 1)]),
            ("untitled:Untitled-1", LEDGER, [(4, 1)]),
        ):
            uri = editor.open(document, text)
            await editor.command("review", uri=uri)
            await editor.shows(uri, *wanted)


async def test_a_buffer_with_no_file_and_no_folder_is_reviewed(agents):
    agents.add("ann", findings(LEAK))
    async with editor_on(like=NEOVIM) as editor:
        uri = editor.open("file://", LEDGER)
        await editor.command("review", uri=uri)
        await editor.shows(uri, (4, 1))
        editor.close(uri)
        await editor.shows(uri)


@pytest.mark.parametrize("wording", [LEAK, LEAK_REWORDED])
async def test_two_reviews_at_once_add_up_their_votes(editor, uri, agents, wording):
    agents.add("ann", findings(LEAK), gate=True)
    agents.add("bob", findings(wording), gate=True)
    runs = [
        await editor.command("review", uri=uri, panel=[name], wait=False) for name in ("ann", "bob")
    ]
    for name, started in zip(("ann", "bob"), runs, strict=True):
        agents.release(name)
        await editor.command("result", run=started["run"], wait=True)
    await editor.shows(uri, (4, 2))


async def test_a_follow_up_to_a_review_is_about_the_text_as_it_is_now(editor, uri, agents):
    agents.add("ann", findings(LEAK))
    review = await editor.command("review", uri=uri, range=LOAD)
    editor.edit(uri, span(4, 11, 4, 15), "fetch")
    editor.edit(uri, span(0, 0, 0, 0), "\n")
    await editor.command("followUp", run=review["run"], prompt="Fixed now?")
    assert (
        "Lines 5-7, selected:\n\n```\ndef load(path):\n    file = fetch" in agents.prompts("ann")[1]
    )


async def test_a_notebook_cell_is_bound_by_its_own_project(editor, agents, tmp_path):
    agents.add("ann")
    (other := tmp_path / "other").mkdir()
    (other / ".parley.toml").write_text("allowed_agents = []")
    uri = editor.open(f"vscode-notebook-cell:{other}/n.ipynb#cell", LEDGER)
    with pytest.raises(JsonRpcException, match="allowed_agents"):
        await editor.command("ask", uri=uri, agent="ann")


async def test_what_was_typed_into_another_file_is_not_stored(editor, uri, agents, project, home):
    agents.add("ann", CLEAN)
    editor.open(project / "local.cfg", "password = hunter2")
    await editor.command("review", uri=uri)
    assert not any(b"hunter2" in file.read_bytes() for file in home.glob("parley/parley.db*"))
