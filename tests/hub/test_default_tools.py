"""The hub's tools that an agent gets when the user has chosen none."""

import shutil
import socket
import sys
from contextlib import closing

import pytest
from mcp import Client

from parley.hub import address, crypto
from parley.hub.client.identities import each_identity, identity_names
from parley.hub.client.identity_store import IdentityStore, Room
from parley.hub.join_key import JoinKey
from parley.hub.operations import directory
from parley.hub.signed_documents import KeyGrant
from parley.mcp.call import McpSession
from parley.mcp.server import build_server, prepare_groups
from parley.mcp.tools import DEFAULT_GROUPS, chosen_groups

EVERYDAY = {f"hub_{name}" for name in ("share", "join", "requests", "send", "recv", "peers")}
MAX_ADDED_BYTES = 2500
ELSEWHERE = "wss://hub.invalid"


@pytest.fixture(autouse=True)
def no_network(project, monkeypatch):
    """Fail a test that connects to anything, or starts a hub."""

    def refuse(*args, **kwargs):
        pytest.fail("It used the network.")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr("parley.hub.client.connection.connect", refuse)
    monkeypatch.chdir(project)
    monkeypatch.setenv("PARLEY_MCP_HOST", "claude")


async def serve(folder, tools=None, call=None):
    """Start as `parley mcp` does. Return the hub's tools, or the text of one call's result."""
    session = McpSession(folder, 120)
    with closing(session.database):
        groups, _ = await prepare_groups(session, chosen_groups(tools))
        async with Client(build_server(session, groups)) as client:
            if call:
                return (await client.call_tool(*call)).content[0].text
            return [t for t in (await client.list_tools()).tools if t.name.startswith("hub_")]


async def test_the_everyday_tools_are_few_and_small(project):
    tools = await serve(project)
    assert {tool.name for tool in tools} == EVERYDAY
    size = sum(len(tool.model_dump_json(by_alias=True, exclude_none=True)) for tool in tools)
    print(size, "bytes")
    assert size < MAX_ADDED_BYTES


async def test_default_still_means_the_four_groups(project):
    assert chosen_groups("default") == list(DEFAULT_GROUPS)
    assert await serve(project, "default") == []


async def test_an_install_without_the_extra_has_none(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "nacl", None)
    assert await serve(project) == []


async def test_there_are_none_for_a_hub_on_another_machine(project, monkeypatch):
    monkeypatch.setenv("PARLEY_HUB", ELSEWHERE)
    assert await serve(project) == []


async def test_there_are_none_where_a_project_limits_its_agents(project):
    (project / ".parley.toml").write_text('allowed_agents = ["claude"]')
    assert await serve(project) == []


async def test_a_mistyped_hub_does_not_stop_the_server(project, monkeypatch, capsys):
    monkeypatch.setenv("PARLEY_HUB", "nonsense")
    assert await serve(project) == []
    assert "not a hub's address" in capsys.readouterr().err


async def test_a_key_to_another_machine_is_left_to_the_user(project):
    key = JoinKey(
        crypto.random_token(), crypto.new_key().hex(), crypto.random_token(), "team", ELSEWHERE
    )
    said = await serve(project, call=("hub_join", {"key": str(key)}))
    assert "--tools default,hub" in said


async def test_agents_find_each_other_and_looking_starts_no_hub(project, monkeypatch):
    await serve(project)
    monkeypatch.setenv("PARLEY_MCP_HOST", "codex")
    said = await serve(project, call=("hub_peers", {"search": project.name}))
    assert f"claude takes messages. Works in {project.name}." in said
    assert "no room" in await serve(project, call=("hub_recv", {}))
    assert not address.has_local_database()


async def test_starting_does_not_wake_a_hub_that_was_used_before(project):
    (address.folder() / "hub.db").touch()
    assert await serve(project)


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("send", {"text": "The code."}),
        ("send", {"text": "The code.", "next": "Read it."}),
        ("share", {"room": "team", "context": "The code."}),
        ("recv", {}),
        ("recv", {"room": "team"}),
        ("peers", {}),
        ("peers", {"room": "team"}),
        ("requests", {}),
    ],
)
async def test_a_room_on_another_machine_from_earlier_is_out_of_reach(project, tool, arguments):
    await serve(project)
    with closing(IdentityStore("claude")) as store:
        owner = store.identity.id
        room = Room(id="a" * 32, name="team", hub=ELSEWHERE, owner=owner, state="member")
        room.grant = KeyGrant(
            salt=crypto.random_token(), kind="channel", keys=[crypto.new_key()], names={}
        )
        store.add_room(room)
    said = await serve(project, call=(f"hub_{tool}", arguments))
    assert "--tools default,hub" in said


async def test_a_teams_hub_on_this_machine_gets_no_tools_and_no_cards(project, monkeypatch):
    await serve(project)
    monkeypatch.setenv("PARLEY_HUB_SECRET", "a join secret of some length")
    assert await serve(project) == []
    assert [directory.own_card(store) for store in each_identity()] == [None]


async def test_an_agent_in_a_run_gets_no_tools_and_no_identity(project, monkeypatch):
    monkeypatch.setenv("PARLEY_DEPTH", "1")
    assert await serve(project) == []
    assert identity_names() == []
    monkeypatch.setenv("PARLEY_PLAIN_RUN", "1")
    assert await serve(project)


async def test_an_agent_whose_folder_is_gone_is_not_listed(project, tmp_path, monkeypatch):
    (worktree := tmp_path / "worktree").mkdir()
    monkeypatch.chdir(worktree)
    await serve(worktree)
    monkeypatch.chdir(project)
    assert "Works in worktree." in await serve(project, call=("hub_peers", {}))
    shutil.rmtree(worktree)
    assert "worktree" not in await serve(project, call=("hub_peers", {}))


@pytest.mark.parametrize("seed", ["not hex", "abcd"])
async def test_a_damaged_key_stops_no_server(project, monkeypatch, capsys, seed):
    with closing(IdentityStore("claude")) as store:
        store.set_fact("seed", seed)
    assert await serve(project) == []
    assert "restore a backup" in capsys.readouterr().err
    monkeypatch.setenv("PARLEY_MCP_HOST", "codex")
    assert "0 rooms" in await serve(project, call=("hub_peers", {}))
