"""Clients such as Helix, which have no plugin to fill the gaps."""

import pytest
from pygls.exceptions import JsonRpcException

from tests.support.editor import editor_on, span, until


async def test_only_more_than_a_glyph_is_a_selection(project):
    async with editor_on(project) as editor:
        uri = editor.open("untitled:1", "ab\r\ne\u0301\n👍🏽\n\na + b\n")
        for where, offered in (
            (span(0, 0, 0, 1), False),
            (span(0, 2, 1, 0), False),
            (span(1, 0, 1, 2), False),
            (span(2, 0, 2, 4), False),
            (span(3, 0, 4, 0), False),
            (span(5, 0, 5, 0), False),
            (span(0, 0, 0, 2), True),
            (span(4, 0, 5, 0), True),
        ):
            assert bool(await editor.actions(uri, where)) == offered, where


async def test_cancel_and_report_need_no_run_id(editor, agents):
    for name, problem in (("cancel", "Nothing is running"), ("report", "no runs")):
        with pytest.raises(JsonRpcException, match=problem):
            await editor.command(name)
    agents.add("ann", fault="hang")
    started = await editor.command("ask", prompt="Why?", wait=False)
    await until(lambda: agents.prompts("ann"))

    result = await editor.command("cancel")
    assert (result["run"], result["status"]) == (started["run"], "cancelled")
    assert (await editor.command("report"))["markdown"].startswith("# Ask: Why?")


async def test_one_message_has_the_outcome_and_the_report_which_opens_on_request(project, agents):
    agents.add("ann")
    async with editor_on(project, like="neovim@v0.6.1") as editor:  # declares no showDocument
        await editor.command("ask", prompt="Why?")
        (told,) = editor.client.messages
        assert told.message.startswith("Answered by ann. The report is in ")
        assert editor.client.shown_documents == []
        report = await editor.command("report")
        assert [shown.uri for shown in editor.client.shown_documents] == [report["uri"]]
