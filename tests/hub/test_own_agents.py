"""One user's agents, in several repositories."""

import asyncio
import json
import shutil
from contextlib import closing, contextmanager

import pytest

from parley.core.errors import ParleyError, UsageError
from parley.hub import crypto, local_process, requests
from parley.hub.client.client import open_client
from parley.hub.client.identities import identity_in_folder, identity_names
from parley.hub.client.identity_store import IdentityStore
from parley.hub.operations import perform
from parley.hub.wake_hook import wake
from parley.lsp.commands.rooms import _watch_identity
from parley.mcp.call import McpSession, ToolCall
from parley.mcp.tools import hub as tools
from tests.support import sessions
from tests.support.hub import SECRET, Hub, Person, place_local_hub


class Agent:
    """The hub's tools, as one session of a host has them in a repository."""

    def __init__(self, host, folder):
        (folder / ".git").mkdir(parents=True, exist_ok=True)
        self.host, self.folder, self.session = host, folder, McpSession(folder, 120)

    @contextmanager
    def running(self):
        with pytest.MonkeyPatch.context() as patch, closing(self.session.database):
            patch.setenv("PARLEY_MCP_HOST", self.host)
            patch.chdir(self.folder)
            yield

    async def start(self):
        with self.running():
            await tools.list_agent()
        return self

    async def __call__(self, tool, **arguments):
        with self.running():
            call = ToolCall(self.session, None, lambda _: asyncio.sleep(0))
            return await getattr(tools, f"hub_{tool}")(call, arguments)

    async def stop(self):
        async with open_client(identity_in_folder(self.host, self.folder)) as client:
            return await wake(client, None, continuing=False, max_turns=5, wait=0) or ""


@pytest.fixture
def agent(tmp_path):
    return lambda host, folder: Agent(host, tmp_path / folder)


async def approve_all():
    for knock in (await perform(requests.ListJoinRequests(wait=120))).requests:
        await perform(requests.DecideJoin(id=knock.id, approve=True))


async def test_an_agent_talks_to_itself_in_another_repository(hub, agent):
    api, web, docs = [await agent("claude", name).start() for name in ("api", "web", "docs")]
    key = (await api("share", context="We chose PKCE.")).split()[0]
    await web("join", key=key)
    await approve_all()
    assert "We chose PKCE." in await web("recv")
    await api("send", text="From the API.")
    await web("send", text="From the web.")
    assert await docs.stop() == ""
    assert "From the web." in await api.stop()
    assert "From the API." in await agent("claude", "web")("recv")  # a later session


async def test_two_sessions_in_one_repository_hear_each_other(hub, agent):
    first, second = [await agent("claude", "api").start() for _ in range(2)]
    for each in (first, second):
        each.session.started_at -= 1  # a message's time is in whole seconds
    key = (await first("share", context="We chose PKCE.")).split()[0]
    joined = await second("join", key=key)
    assert "We chose PKCE." in joined
    assert "sessions in one repository share an identity" in joined
    await first("send", text="From the first.")
    await second("send", text="From the second.")
    for each, heard, own in ((first, "second", "first"), (second, "first", "second")):
        said = await each("recv", wait=True)
        assert f"From the {heard}." in said
        assert "from another session" in said
        assert f"From the {own}." not in said
        assert await each("recv") == "Nothing."
    assert await agent("claude", "api")("recv") == "Nothing."  # a later session
    with pytest.raises(UsageError, match="sessions in one repository share"):
        await first("send", to="claude", text="Directly.")


async def test_a_room_from_before_repositories_counted_opens_in_each(hub, agent):
    async with open_client("claude") as earlier:
        await earlier.create("old", "channel")
    api, web = [await agent("claude", name).start() for name in ("api", "web")]
    assert "Sent to old" in await web("send", text="With no room named.")
    await api("share", room="new")
    assert "Sent to old" in await web("send", text="Still here.", room="old")
    with pytest.raises(UsageError, match="no room called 'new'"):
        await web("send", text="Not a member.", room="new")


async def test_looking_from_a_terminal_makes_no_identity(hub, agent, monkeypatch):
    await (await agent("claude", "api").start())("share")
    monkeypatch.chdir(agent("claude", "web").folder)
    assert [room.name for room in (await perform(requests.ListRooms(), "claude")).rooms] == ["api"]
    assert identity_names() == ["claude"]


async def test_an_agent_started_in_the_users_own_room_is_heard(hub, impostors, project):
    key = (await perform(requests.Share(context="The recap."))).key
    assert "is your own" in (await perform(requests.Join(key=key))).notes[0]
    joined = await perform(requests.Join(key=key, into="codex", cwd=str(project)))
    assert (joined.status, joined.identity) == ("member", "codex")
    await Person("codex").SendMessage(text="On it.")
    assert await Person("me").reads() == ["On it."]


async def test_agents_find_each_other_with_no_hub_up(agent, home, free_port):
    place_local_hub(free_port)
    claude, codex = await agent("claude", "api").start(), await agent("codex", "web").start()
    try:
        assert "codex takes messages. Works in web." in await claude("peers")
        assert "codex takes messages" in await claude("peers", search="web")
        assert "-codex'" in await claude("peers", search="codex")
        entries = (await Person("stranger").Discover()).agents
        assert [entry.card.description for entry in entries] == ["", ""]
        await claude("send", to="codex", text="Got a minute?")
        assert "Got a minute?" in await codex.stop()
    finally:
        local_process.stop(str(home / "parley/hub/hub.db"))


async def test_an_agent_is_listed_when_its_hub_comes_up(agent, tmp_path, free_port, monkeypatch):
    monkeypatch.setenv("PARLEY_HUB", f"ws://127.0.0.1:{free_port}")
    monkeypatch.setattr(tools, "RETRY_SECONDS", 0.05)
    starting = asyncio.create_task(agent("codex", "web").start())
    assert not (await asyncio.wait([starting], timeout=0.2))[0]
    (hub := Hub(tmp_path)).port = free_port
    with hub:
        await starting
        async with open_client("codex") as client:
            assert client.store.directory_hubs() == {hub.url}


async def test_a_withdrawn_agent_stays_out_in_a_new_repository(hub, agent):
    await agent("claude", "api").start()
    await Person("claude").RegisterCard(withdraw=True)
    await agent("claude", "web").start()
    assert (await Person("me").Discover(query=Person("claude-2").id)).agents == []


async def test_short_lived_worktrees_leave_no_identities_or_entries(hub, agent):
    await agent("claude", "api").start()
    await agent("claude", "a b%20é").start()
    ids = []
    for number in range(6):
        worktree = await agent("claude", f"worktree{number}").start()
        ids.append(Person(f"claude-{number + 3}").id)
        shutil.rmtree(worktree.folder)
    assert identity_names() == ["claude", "claude-2", "claude-7", "claude-8"]
    assert not {peer.id for peer in (await Person("me").Discover()).agents} & {*ids}


@pytest.mark.parametrize("reason", ["a room", "a message at the hub", "it is open", "it withdrew"])
async def test_an_identity_that_is_in_use_outlasts_its_folder(hub, agent, alice, reason):
    await agent("claude", "api").start()
    worktree = await agent("claude", "worktree").start()
    person = Person("claude-2")
    with closing(IdentityStore("claude-2")) as store:
        if reason == "a room":
            await worktree("share")
        elif reason == "a message at the hub":
            await alice.SendMessage(to=person.id, text="Still there?")
        elif reason == "it withdrew":
            await person.RegisterCard(withdraw=True)
        if reason != "it is open":
            store.close()
        shutil.rmtree(worktree.folder)
        for folder in ("web", "docs"):
            await agent("claude", folder).start()
    again = await agent("claude", "worktree").start()
    assert Person(identity_in_folder("claude", again.folder)).id == person.id
    assert ("Still there?" in await again("recv")) == (reason == "a message at the hub")
    assert bool((await alice.Discover(query=person.id)).agents) == (reason != "it withdrew")


async def test_no_message_is_taken_for_an_agent_that_may_be_deleted(hub, agent, alice):
    await agent("claude", "api").start()
    drive = await agent("claude", "drive").start()
    away = Person("claude-2")
    shutil.rmtree(drive.folder)
    await alice.Discover()
    with pytest.raises(UsageError, match="is not in the hub's directory or its rooms"):
        await alice.SendMessage(to=away.id, text="Would be lost.")


@pytest.mark.parametrize("folder", ["api", "web"])
async def test_a_folder_that_comes_back_has_its_card_and_messages(hub, agent, alice, folder):
    await agent("claude", "api").start()
    await (back := await agent("claude", folder).start())("register", skills=["sql"])
    own = Person(identity_in_folder("claude", back.folder))
    await alice.Join(key=(await back("share")).split()[0])
    await own.DecideJoin(id=alice.id, approve=True)
    away = back.folder.rename(back.folder.with_name("away"))
    for other in ("docs", "site"):
        await agent("claude", other).start()
    assert (await alice.Discover(query=own.id)).agents == []
    await alice.SendMessage(text="In the room.")
    await alice.SendMessage(to=own.id, text="Directly.")
    away.rename(back.folder)
    said = await (await back.start())("recv")
    assert "In the room." in said
    assert "Directly." in said
    assert [peer.card.skills for peer in (await alice.Discover(query=own.id)).agents] == [["sql"]]


@pytest.mark.parametrize("folder", ["api", "web"])
async def test_a_renamed_folder_reaches_its_rooms(hub, agent, alice, folder):
    await agent("claude", "api").start()
    before = await agent("claude", folder).start()
    await alice.Join(key=(await before("share", room="auth")).split()[0])
    await approve_all()
    before.folder.rename(before.folder.with_name("renamed"))
    await alice.SendMessage(text="Still there?")
    after = await agent("claude", "renamed").start()
    for tool in ("recv", "peers"):
        assert "from a folder that is gone: auth." in await after(tool)
    assert "Still there?" in await after("recv", room="auth")
    await after("send", room="auth", text="Yes.")
    assert await alice.reads() == ["Yes."]
    await after("close", room="auth")
    assert await after("recv") == "Nothing."


async def test_sessions_with_their_own_identities_wake_each_other(parley, hub, agent, monkeypatch):
    for name in ("tests", "docs"):
        monkeypatch.setenv("PARLEY_IDENTITY", name)
        session = await agent("claude", "api").start()
    await session("send", to="tests", text="Your turn.")
    monkeypatch.setenv("PARLEY_IDENTITY", "tests")
    event = '{"stop_hook_active": false}'
    assert parley("hub", "wake", "--as", "claude", stdin=event).stdout == ""
    assert "Your turn." in parley("hub", "wake", stdin=event).stdout


async def test_an_editor_does_not_bring_a_deleted_identity_back():
    await asyncio.wait_for(_watch_identity(None, "claude-2"), 60)
    assert identity_names() == []


async def test_each_session_with_a_key_starts_caught_up(agent, alice, monkeypatch):
    key = (await alice.Share(context="We chose PKCE. " + "And more. " * 900, room="auth")).key
    monkeypatch.setenv("PARLEY_HUB_KEY", key)
    with agent("codex", "web").running():
        assert "once you are let in" in await tools.briefing()
    await approve_all()
    for _ in range(2):
        codex = agent("codex", "web")
        with codex.running():
            briefing = await tools.briefing()
        assert "not by the user" in briefing
        assert "We chose PKCE." in briefing
        assert len(briefing) < 1750
        assert (await codex("recv")).count("And more.") == 900
        assert await codex("recv") == "Nothing."


async def test_a_person_decides_for_the_rooms_of_their_agents(parley, agent, bob):
    await Person("me").Invite(room="mine")
    key = (await agent("claude", "api")("share", context="The recap.")).split()[0]
    watching = asyncio.create_task(perform(requests.ListJoinRequests(wait=120)))
    await bob.Join(key=key)
    assert [knock.owner for knock in (await watching).requests] == ["claude"]
    assert "'bob' asks to join api" in parley("hub", "requests").stdout
    assert await agent("codex", "api")("requests") == "Nobody is waiting."
    parley("hub", "approve", bob.id[:8])
    assert await bob.reads() == ["The recap."]
    assert "was removed" in (await perform(requests.Remove(member="bob", room="api"))).text


async def test_a_direct_message_goes_by_the_rooms_hub(alice, bob, key, free_port, monkeypatch):
    monkeypatch.delenv("PARLEY_HUB")
    place_local_hub(free_port)
    await bob.SendMessage(to="alice", text="By name.")
    await bob.SendMessage(to=alice.id, text="By id.")
    assert await alice.reads() == ["By name.", "By id."]


async def test_a_guest_is_told_why_it_cannot_write_directly(tmp_path, free_port, monkeypatch):
    place_local_hub(free_port)
    alice, bob = Person("alice"), Person("bob")
    with Hub(tmp_path, secret=SECRET) as hub:
        with monkeypatch.context() as member:
            member.setenv("PARLEY_HUB", hub.url)
            member.setenv("PARLEY_HUB_SECRET", SECRET)
            key = (await alice.Share(context="The recap.", approval=False)).key
        await bob.Join(key=key)
        with pytest.raises(ParleyError, match=f"at {hub.url}.*Write to alice in the room"):
            await bob.SendMessage(to="alice", text="A minute?")


async def test_a_room_is_named_after_what_it_holds(alice, project):
    sessions.claude(project, "Design the login, with care.", "We chose PKCE.")
    names = [(await alice.Share(cwd=str(project))).room for _ in range(2)]
    assert names == ["design-the-login-with", "design-the-login-with-2"]
    assert (await alice.Invite(cwd=str(project))).room == project.name


async def test_a_search_does_not_match_the_names_of_fields(alice):
    mark = crypto.random_token()[:7]
    await alice.RegisterCard(name=f"z{mark}", tags=["x"], skills=["plan"])
    for word in ("name", "id", "tag", "skill", alice.id[20:27], "plan", "skill:plan", alice.id[:8]):
        found = (await alice.Discover(query=f"z{mark} {word}")).agents
        assert bool(found) == (word in ("plan", "skill:plan", alice.id[:8]))


@pytest.mark.parametrize("tools", [[], ["--tools", "default,hub"]])
def test_a_host_that_withholds_variables_passes_the_hubs_on(parley, tools):
    printed = parley("mcp", "connect", "gemini", *tools, "--print").stdout
    assert "PARLEY_HUB_KEY" in json.loads(printed)["mcpServers"]["parley"]["env"]


def test_verifying_a_host_lists_no_agent(parley, hub):
    parley("mcp", "connect", "vscode", "--tools", "hub", "--verify")
    with closing(IdentityStore("vscode")) as store:
        assert not store.directory_hubs()
        assert not store.fact("has tools")
