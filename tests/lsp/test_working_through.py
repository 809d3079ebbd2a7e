"""What a side bar, a comment thread and a quickfix list are made of, as a bare client gets it."""

import asyncio

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tests.support.editor import editor_on, span
from tests.support.repository import Repository
from tests.support.samples import DIVISION, LEAK, LEAK_REWORDED, findings

UNUSED = {"quote": "import json", "message": "Import only load.", "severity": "info"}
FIX = "sum(amounts) / max(len(amounts), 1)"


@pytest.fixture
async def reviewed(editor, uri, agents):
    """By rank, the findings are on lines 5, 10 and 1."""
    agents.add("ann", findings(UNUSED, LEAK, DIVISION | {"replacement": FIX}))
    agents.add("bob", findings(LEAK_REWORDED))
    await editor.command("review", uri=uri)
    return (await editor.command("overview"))["findings"]


async def act(editor, row, title):
    (action,) = (each for each in row["actions"] if each["title"] == title)
    await editor.command(action["command"].removeprefix("parley."), **action["arguments"][0])


async def step(editor, way="next", **filters):
    thread = await editor.command("goToFinding", step=way, **filters)
    return thread["finding"]["start_line"]


async def test_the_list_is_ranked_and_says_what_its_filters_leave_out(editor, project, reviewed):
    async def lines(**filters):
        overview = await editor.command("overview", **filters)
        return [row["start_line"] for row in overview["findings"]], overview["summary"]

    assert await lines() == ([5, 10, 1], "3 open findings.")
    assert await lines(minVotes=2) == ([5], "3 open findings. 2 findings not shown.")
    assert (await lines(severity="error"))[0] == [10]
    assert (await lines(thisFile=True, uri=reviewed[0]["uri"]))[0] == [5, 10, 1]
    assert (await lines(thisFile=True, uri=(project / "other.py").as_uri()))[0] == []
    await act(editor, reviewed[0], "Dismiss")
    assert await lines(dismissed=True) == ([5], "1 dismissed finding.")
    (dismissed,) = (await editor.command("overview", dismissed=True))["findings"]
    await act(editor, dismissed, "Restore")
    assert (await lines())[0] == [5, 10, 1]


async def test_a_row_offers_what_the_code_actions_do(editor, uri, reviewed):
    async def titles():
        thread = await editor.command("thread", finding=reviewed[1]["id"])
        offered = [action["title"] for action in thread["finding"]["actions"]]
        assert offered == list(await editor.actions(uri, span(9, 14, 9, 14)))
        return offered

    assert (await titles())[0] == "Apply the suggested fix"
    editor.edit(uri, span(9, 15, 9, 22), "values")
    assert (await titles())[0] == "Mark as fixed"


async def test_a_thread_has_each_reviewers_words_and_the_fix(editor, reviewed):
    leak = await editor.command("thread", finding=reviewed[0]["id"])
    said = {comment["author"]: comment["markdown"] for comment in leak["comments"]}
    assert said == {"ann": LEAK["message"], "bob": LEAK_REWORDED["message"]}
    division = await editor.command("thread", finding=reviewed[1]["id"])
    assert division["evidence"] == f"```diff\n- {DIVISION['quote']}\n+ {FIX}\n```"
    await editor.command("markFixed", finding=reviewed[1]["id"])
    assert await editor.command("thread", finding=reviewed[1]["id"]) is None


async def test_next_goes_on_from_a_finding_that_has_been_dealt_with(editor, uri, reviewed):
    assert [await step(editor) for _ in range(5)] == [5, 10, 1, 5, 10]
    shown = editor.client.shown_documents[-1]
    assert (shown.uri, shown.selection.start.line) == (uri, 9)
    editor.edit(uri, span(9, 15, 9, 22), "values")  # which puts it last
    assert [await step(editor), await step(editor), await step(editor, "previous")] == [1, 10, 1]
    await act(editor, reviewed[2], "Dismiss")
    assert await step(editor) == 10
    with pytest.raises(JsonRpcException, match="no such finding"):
        await step(editor, minVotes=3)


async def test_applying_a_fix_shows_its_line(editor, uri, reviewed):
    @editor.client.feature(types.WORKSPACE_APPLY_EDIT)
    def apply(params):
        return types.ApplyWorkspaceEditResult(applied=True)

    await act(editor, reviewed[1], "Apply the suggested fix")
    shown = editor.client.shown_documents[-1]
    assert (shown.uri, shown.selection) == (uri, span(9, 11, 9, 11))


async def test_one_reviewer_keeps_the_effort_that_the_panel_gives_it(editor, uri, agents):
    for name in ("ann", "bob"):
        agents.add(name, findings(LEAK))
    await editor.command("panel.set", panel=["ann@high"])
    for name, target in (("ann", "ann@high"), ("bob", "bob")):
        started = await editor.choose(uri, span(0, 0, 9, 0), f"Ask {name} to review")
        assert (await editor.command("result", **started, wait=True))["panel"] == [target]


async def test_the_bases_are_the_other_branches_with_the_trunk_first(project):
    repository = Repository(project)
    repository.commit({})
    repository.git("branch", "-m", "develop")
    for name in ("a-release", "feature"):
        repository.git("checkout", "-b", name)
    async with editor_on(project) as editor:
        assert await editor.command("bases") == ["develop", "a-release"]


async def test_a_review_can_be_finished_without_a_slow_reviewer(editor, uri, agents):
    agents.add("ann", findings(LEAK), gate=True)
    agents.add("bob", findings(DIVISION), gate=True)
    started = await editor.command("review", uri=uri, wait=False)
    with pytest.raises(JsonRpcException, match="No reviewer has finished"):
        await editor.command("finish")
    agents.release("ann")
    while "complete" not in str((await editor.command("result", **started))["attempts"]):
        await asyncio.sleep(0.01)
    result = await editor.command("finish")
    assert (result["status"], len(result["findings"])) == ("partial", 1)
    assert "without bob" in result["notes"][-1]
    with pytest.raises(JsonRpcException, match="is not running here"):
        await editor.command("finish", **started)
