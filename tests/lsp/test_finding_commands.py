"""Acting on a finding from the editor."""

from contextlib import suppress
from pathlib import Path

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.uris import to_fs_path

from tests.support.editor import editor_on, span, until
from tests.support.samples import DIVISION, LEAK, LEAK_REWORDED, VERDICT, findings

ON_THE_LEAK = span(4, 6, 4, 6)


async def test_a_quick_fix_is_offered_only_while_the_code_is_unchanged(editor, uri, agents):
    agents.add("ann", findings(LEAK | {"replacement": "file = closing(open(path))"}))
    await editor.command("review", uri=uri)
    editor.edit(uri, span(0, 0, 0, 0), "\n")
    actions = await editor.actions(uri, span(5, 6, 5, 6), only=[types.CodeActionKind.QuickFix])

    assert list(actions) == [
        "Apply the suggested fix",
        "Prove this",
        "Fix until clean",
        "Ask the panel about this",
        "Fix with...",
        "Dismiss",
    ]
    (edit,) = actions["Apply the suggested fix"].edit.changes[uri]
    assert (edit.range, edit.new_text) == (span(5, 4, 5, 21), "file = closing(open(path))")
    editor.edit(uri, span(5, 8, 5, 9), "")
    assert list(await editor.actions(uri, span(5, 6, 5, 6))) == list(actions)[1:]
    assert await editor.actions(uri, span(6, 6, 6, 6)) == {}


async def test_a_fix_is_applied_by_the_editor_where_its_code_is_now(editor, uri, agents):
    edits = []

    @editor.client.feature(types.WORKSPACE_APPLY_EDIT)
    def apply(params):
        edits.extend(params.edit.changes[uri])
        return types.ApplyWorkspaceEditResult(applied=len(edits) == 1)

    agents.add("ann", findings(LEAK | {"replacement": "file = closing(open(path))"}, DIVISION))
    found = (await editor.command("review", uri=uri))["findings"]
    leak, division = (each["id"] for each in sorted(found, key=lambda each: each["start_line"]))
    editor.edit(uri, span(0, 0, 0, 0), "\n")
    await editor.command("applyFix", finding=leak)
    assert edits == [types.TextEdit(span(5, 4, 5, 21), "file = closing(open(path))")]
    for finding, refusal in ((leak, "did not change ledger"), (division, "No suggested fix")):
        with pytest.raises(JsonRpcException, match=refusal):
            await editor.command("applyFix", finding=finding)


async def test_a_dismissal_outlasts_a_restart_and_can_be_undone(project, agents):
    agents.add("ann", findings(LEAK, DIVISION))
    async with editor_on(project) as editor:
        uri = editor.open(project / "ledger.py")
        await editor.command("review", uri=uri)
        await editor.choose(uri, ON_THE_LEAK, "Dismiss")
        await editor.shows(uri, (9, 1))
    async with editor_on(project) as editor:
        await editor.command("review", uri=editor.open(project / "ledger.py"), fresh=True)
        await editor.shows(uri, (9, 1))
        (dismissed,) = await editor.command("dismissed")
        await editor.command("restore", uri=dismissed["uri"], finding=dismissed["id"])
        await editor.shows(uri, (4, 1), (9, 1))
        assert len(await editor.command("findings")) == 2


async def test_a_finding_dismissed_during_its_review_stays_dismissed(editor, uri, agents):
    agents.add("ann", findings(LEAK))
    agents.add("bob", findings(LEAK_REWORDED, DIVISION), gate=True)
    started = await editor.command("review", uri=uri, wait=False)
    await editor.shows(uri, (4, 1))
    await editor.choose(uri, ON_THE_LEAK, "Dismiss")
    agents.release("bob")
    result = await editor.command("result", run=started["run"], wait=True)
    await editor.shows(uri, (9, 1))
    assert (len(result["findings"]), len(result["dismissed"])) == (1, 1)


async def test_the_panels_answer_about_a_finding_joins_its_hover(editor, uri, agents):
    agents.add("ann", findings(LEAK), judge=VERDICT)
    await editor.command("review", uri=uri)
    started = await editor.choose(uri, ON_THE_LEAK, "Ask the panel about this")
    await editor.command("result", run=started["run"], wait=True)
    hover = await editor.hover(uri, 4)
    assert LEAK["message"] in hover
    assert "Use a with block." in hover


async def test_a_bare_client_is_shown_the_task(editor, uri, agents):
    agents.add("ann", findings(LEAK))
    await editor.command("review", uri=uri)
    await editor.choose(uri, ON_THE_LEAK, "Fix with...")
    (shown,) = await until(lambda: editor.client.shown_documents)
    assert LEAK["message"] in Path(to_fs_path(shown.uri)).read_text()
    assert "parley findings fix" in editor.client.messages[-1].message


async def test_just_the_agents_that_take_a_task_are_offered(editor, uri, agents, impostors):
    agents.add("ann", findings(LEAK))
    await editor.command("review", uri=uri, panel=["ann"])
    lineup, started = await editor.command("agents"), []
    for agent in lineup["agents"]:
        with suppress(JsonRpcException):
            await editor.command("fixWith", agent=agent["name"])
            started += [agent["name"]] if agent["state"] == "ready" else []
    assert lineup["fixers"] == started
    assert ("claude" in started, "ann" in started) == (True, False)


async def test_findings_and_dismissals_follow_git_mv(editor, repo, project, agents):
    agents.add("ann", findings(LEAK, DIVISION))
    old, new = (project / "ledger.py").as_uri(), (project / "books.py").as_uri()
    division, _ = (await editor.command("review", uri=old))["findings"]
    await editor.command("dismiss", finding=division["id"])
    repo.git("mv", "ledger.py", "books.py")
    await editor.shows(new, (4, 1))
    await editor.shows(old)
    assert [finding["uri"] for finding in await editor.command("dismissed")] == [new]


async def test_the_run_view_follows_a_restoring_and_a_fix_that_adds_a_guard(editor, uri, agents):
    guard = "assert path\nfile = open(path)"
    agents.add("ann", findings(LEAK | {"replacement": guard}), stubborn=True)
    (leak,) = (await editor.command("review", uri=uri))["findings"]
    await editor.command("dismiss", finding=leak["id"])
    run = (await editor.command("review", uri=uri, fresh=True))["run"]

    async def shown():
        result = (await editor.command("view", run=run))["result"]
        return [
            (f["status"], bool(f["replacement"])) for f in result["findings"] + result["dismissed"]
        ]

    assert await shown() == [("dismissed", True)]
    await editor.command("restore", finding=leak["id"])
    assert await shown() == [("still_open", True)]
    (edit,) = (await editor.actions(uri, ON_THE_LEAK))["Apply the suggested fix"].edit.changes[uri]
    editor.edit(uri, edit.range, edit.new_text)
    assert await shown() == [("fixed", False)]
    assert await editor.actions(uri, span(5, 6, 5, 6)) == {}
    editor.edit(uri, span(4, 0, 5, 0), "")
    await editor.shows(uri, (4, 1))
