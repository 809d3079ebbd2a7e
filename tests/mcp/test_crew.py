"""The crew's tools, against a real daemon."""

import re
from contextlib import closing

from mcp import Client

from parley.adapters.hosts.known_hosts import HOST_VARIABLE
from parley.mcp.call import McpSession
from parley.mcp.server import build_server
from parley.mcp.tools import chosen_groups
from tests.support.crew import say, set_config, tool


async def test_an_agent_delegates_but_never_speaks_for_the_user(
    project, daemon, cast, tmp_path, monkeypatch
):
    cast.on("builder", "Look", say("Seen."), tool("ask_human", question="May I?"))
    users = daemon.task("Build", persona="builder")
    monkeypatch.setenv(HOST_VARIABLE, "claude")
    monkeypatch.setenv("PARLEY_DEPTH", "1")
    session = McpSession(project, 60)
    with closing(session.database):
        async with Client(build_server(session, chosen_groups("crew"))) as client:

            async def call(name, fails=False, **arguments):
                result = await client.call_tool(f"crew_{name}", arguments)
                assert result.is_error == fails, result.content
                return result.content[0].text

            said = await call("delegate", task="Look", persona="builder")
            own = re.search(r'"(\w+)"', said)[1]
            read = await call("read", session=own)
            assert all(part in read for part in ("AwaitingHuman", "Seen.", "Only the user")), read
            assert f"builder#{own}" in await call("list")

            await call("send", session=own, text="Yes, you may.")
            assert "Noted." in await call("read", session=own)
            shown = daemon.Show(session=own)
            assert (shown.session.access, len(shown.asks)) == ("read", 1)
            assert {sender for sender, *_ in daemon.messages(own)} == {"agent:claude"}

            assert "edit access" in await call("send", True, session=users, text="Delete it all")
            daemon.Stop(session=own)
            assert "was stopped" in await call("send", True, session=own, text="Go on")
            (project / ".parley.toml").write_text('allowed_agents = ["actor"]')
            (other := tmp_path / "other").mkdir()
            assert "allows agents" in await call("delegate", True, task="Look", cwd=str(other))


async def test_reading_stops_waiting_at_the_daily_cap_and_says_why(project, daemon):
    set_config(crew={"daily": {"turns": 0}})
    held = daemon.task("Build", persona="builder")
    session = McpSession(project, 3600)  # longer than a test may take
    with closing(session.database):
        async with Client(build_server(session, chosen_groups("crew"))) as client:
            result = await client.call_tool("crew_read", {"session": held})
    assert "reached its cap of 0 turns" in result.content[0].text
