"""A pull request in a bare LSP client, and over MCP."""

from contextlib import closing

import pytest
from mcp import Client
from pygls.exceptions import JsonRpcException

from parley.lsp.document import path_of
from parley.mcp.call import McpSession
from parley.mcp.server import build_server
from parley.mcp.tools import DEFAULT_GROUPS
from tests.support.editor import editor_on
from tests.support.forges import NUMBER
from tests.support.pull_samples import (
    CALLER,
    DIVISION,
    DIVISION_LINE,
    LEAK,
    LEAK_LINE,
    REPORT,
    on_github,
    says,
)

pytestmark = on_github


async def test_findings_open_on_its_text_and_are_posted_when_asked(forge, clone, agents):
    forge.push({"report.py": REPORT})
    agents.add("ann", says(LEAK, DIVISION, CALLER))
    async with editor_on(clone.folder) as editor:
        own = editor.open(clone.folder / "caller.py")
        (pull,) = await editor.command("pullRequests")
        run = (await editor.command("review", pr=pull["number"], uri=own))["run"]
        listed = {f["message"]: f for f in await editor.command("findings", run=run)}
        copy = listed[LEAK["message"]]["uri"]
        assert path_of(copy).read_text() == REPORT
        await editor.shows(copy, (LEAK_LINE - 1, 1), (DIVISION_LINE - 1, 1))
        assert (editor.diagnostics(own), await editor.command("findings")) == ([], [])
        view = await editor.command("view", run=run)
        assert view["files"]["report.py"] == copy
        assert "parley.applyFix" not in str(view["actions"])

        await editor.command("dismiss", finding=listed[LEAK["message"]]["id"], uri=copy)
        await editor.shows(copy, (DIVISION_LINE - 1, 1))
        review = await editor.command("pullFindings")
        assert (review["run"], len(review["findings"]), forge.writes) == (run, 2, [])
        await editor.command("postReview", run=run, without=[listed[CALLER["message"]]["id"]])
    assert [thread.line for thread in forge.threads] == [DIVISION_LINE]
    assert "passes no path" not in str(forge.posted)


async def test_an_untrusted_workspace_reaches_no_host(forge, clone):
    async with editor_on(clone.folder, trusted=False) as editor:
        for name, arguments in (("pullRequests", {}), ("review", {"pr": NUMBER})):
            with pytest.raises(JsonRpcException, match="not trusted"):
                await editor.command(name, **arguments)
    assert not forge.requests


async def test_an_agent_can_review_one_of_the_clones_own(forge, other, clone, agents):
    forge.push({"report.py": REPORT})
    agents.add("ann", says(LEAK))
    with closing((session := McpSession(clone.folder, 120)).database):
        async with Client(build_server(session, DEFAULT_GROUPS)) as client:
            answer = await client.call_tool("review", {"pr": NUMBER, "panel": ["ann"]})
            refusal = await client.call_tool("review", {"pr": f"{other.site}/a/b/pull/7"})
        await session.host.end_all()
    assert f"report.py:{LEAK_LINE}" in answer.content[0].text
    assert (refusal.is_error, other.requests, forge.writes) == (True, [], [])
