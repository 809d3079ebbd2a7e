"""The hub's tools, called as the host codex."""

import asyncio
from contextlib import closing

import pytest

from parley.hub import wire
from parley.mcp.call import McpSession, ToolCall
from parley.mcp.tools import hub as tools
from tests.support.command import configure
from tests.support.hub import Person, place_local_hub
from tests.support.mock_model import MockModel, Script


@pytest.fixture
def call(hub, project, monkeypatch):
    """`user` is the answer to any question, or None where the host cannot ask."""
    monkeypatch.setenv("PARLEY_MCP_HOST", "codex")
    session = McpSession(project, 120)

    def call(name, user=None, **arguments):
        asking = ToolCall(session, None, lambda _: asyncio.sleep(0, user))
        return getattr(tools, f"hub_{name}")(asking, arguments)

    with closing(session.database):
        yield call


async def test_an_agent_is_told_whose_commands_those_are(call):
    assert "`--as codex`" in await call("share")


async def test_an_agent_lists_itself_privately_until_it_withdraws(call, alice, monkeypatch):
    async def cards_after_a_start(person):
        await tools.list_agent()
        return [peer.card for peer in (await alice.Discover(query=person.id)).agents]

    codex = Person("codex")
    assert [card.public for card in await cards_after_a_start(codex)] == [False]
    await codex.RegisterCard(skills=["plan"])
    assert [card.skills for card in await cards_after_a_start(codex)] == [["plan"]]
    await codex.RegisterCard(withdraw=True)
    assert await cards_after_a_start(codex) == []
    monkeypatch.delenv("PARLEY_MCP_HOST")
    assert await cards_after_a_start(Person("me")) == []


async def test_listing_starts_no_hub(call, hub):
    place_local_hub(hub.port)  # as if it had never been used here
    await tools.list_agent()
    async with hub.connection() as connection:
        found = await connection.call(
            wire.SearchCall(terms=[Person("codex").id]), wire.PresenceReply
        )
    assert found.agents == []


async def test_presence_leaving_and_closing(call, alice, key):
    await alice.admit(key, Person("codex"))
    await call("presence", status="working")
    assert {peer.name: peer.status for peer in (await alice.ListMembers()).agents}[
        "codex"
    ] == "working"
    assert await call("close") == "You left team."
    await call("share", room="own")
    assert await call("close") == "own is closed."


async def test_only_the_user_lets_a_queue_be_served(call, bob):
    with MockModel() as model:
        model.script = Script("Remote answer.")
        configure(f'[agents.local]\nbase_url = "{model.url}/v1"')
        offer = {"queue": "review", "agent": "local:m"}
        assert "parley hub serve review --agent local:m --as codex" in await call("serve", **offer)
        assert await call("serve", False, **offer) == "The user declined."
        assert "0 rooms" in await call("peers")
        await Person("codex").admit((await call("serve", True, **offer)).split("\n")[1], bob)
        await bob.SendMessage(text="Look at this.", job=True)
        assert await bob.reads(wait=120) == ["Remote answer."]
        serving = tools._serving["review"]
        await call("close", room="review")
        await serving
