import asyncio
import os
import subprocess

import pytest

from parley.core.errors import ParleyError, UsageError
from parley.hub import address, crypto, wire
from parley.hub.client.client import open_client
from parley.hub.client.updates import store_updates
from parley.hub.results import PEER_PREFACE
from parley.hub.wake_hook import wake


async def test_a_cursor_moves_only_when_messages_are_taken(alice, bob, key):
    await alice.SendMessage(text="één\r\n```")
    assert await bob.reads(peek=True) == await bob.reads() == ["één\r\n```"]
    assert await bob.reads() == await alice.reads() == []


async def test_a_watcher_is_handed_the_turn(alice, bob, eve, key):
    await alice.admit(key, eve)
    watching = asyncio.create_task(bob.Receive(wait=120))
    await alice.HandOff(to="bob", summary="Done.", next="Wire the UI.")
    inbox = await watching
    assert str(inbox).startswith(PEER_PREFACE)
    assert "HAND-OFF TO YOU from 'alice'" in str(inbox)
    assert not (await eve.Receive()).messages[-1].your_turn


async def test_secrets_and_keys_are_masked(alice, bob, key, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "hunter2-hunter2")
    await alice.Share(context=f"hunter2-hunter2 and {key}", room="team")
    await alice.SendMessage(text="hunter2-hunter2")
    shared, sent = await bob.reads()
    assert "hunter2" not in shared + sent
    assert key not in shared


async def test_passwords_in_settings_and_commands_are_masked(alice):
    text = "a=1;Password={0};\nDB_PASS={0}\nMYSQL_PWD={0}\nmysql -p{0}\ncurl -u a:{0} host"
    shared = await alice.Share(context=text.format("tiger"), preview=True)
    assert shared.text == text.replace("a:", "").format("[secret]")


async def test_bytes_that_are_not_text_get_an_ordinary_error(alice, key):
    for operation in (alice.Receive(room="\udcff"), alice.SendMessage(to="\udcff", text="hi")):
        with pytest.raises(UsageError, match="\ufffd"):
            await operation


async def test_a_recap_that_is_too_long_leaves_no_room(alice):
    with pytest.raises(ParleyError, match="up to 1,048,576 bytes"):
        await alice.Share(context="é" * 600_000)
    assert (await alice.ListRooms()).rooms == []


async def test_a_room_is_never_guessed(alice, key):
    await alice.Invite(room="other")
    with pytest.raises(UsageError, match="Choose from team, other"):
        await alice.SendMessage(text="hi")


@pytest.mark.parametrize("erase", [False, True])
async def test_a_closed_room_takes_no_more(alice, bob, key, erase):
    await alice.Close(erase=erase)
    with pytest.raises(ParleyError, match=r"closed|no longer has"):
        await bob.SendMessage(text="hi", room="team")
    assert await bob.reads(room="team", all=True, wait=120) == ["The recap."]


async def test_one_who_left_must_be_let_in_again(alice, bob, key):
    await bob.Leave()
    assert [peer.name for peer in (await alice.ListMembers()).agents] == ["alice"]
    await alice.admit(key, bob)
    await bob.SetPresence(status="working")
    states = {peer.name: peer.status for peer in (await alice.ListMembers()).agents}
    assert states == {"alice": "idle", "bob": "working"}


async def test_a_rejection_is_undone_only_by_the_whole_id(alice, eve, key):
    await eve.Join(key=key)
    await alice.DecideJoin(id="eve", approve=False)
    with pytest.raises(UsageError, match="not waiting"):
        await alice.DecideJoin(id="eve", room="team", approve=True)
    await alice.DecideJoin(id=eve.id, room="team", approve=True)
    assert (await eve.Join(key=key)).status == "member"


async def test_an_approval_survives_a_look_from_another_process(alice, bob):
    await bob.Join(key=(await alice.Invite(room="team")).key)
    async with open_client("alice") as other:
        room = await other.member_room("team")
        earlier = await other.connection().call(
            wire.SyncCall(rooms={room.id: wire.RoomCursor()}), wire.SyncReply
        )
        await alice.DecideJoin(id=bob.id, approve=True)
        store_updates(other.store, room.hub, earlier)
    assert (await alice.ListJoinRequests()).requests == []
    assert "was removed" in (await alice.Remove(member="bob")).text


async def test_direct_messages_go_by_a_name_that_is_unique(alice, bob, eve):
    await bob.RegisterCard(name=(name := f"planner {crypto.random_token()}"))
    await alice.SendMessage(to=name.upper(), text="A minute?")
    assert await bob.reads() == ["A minute?"]
    assert (await bob.SendMessage(to=alice.id, text="Yes.")).seq == 2
    assert await alice.reads() == ["Yes."]
    await eve.RegisterCard(name=name)
    with pytest.raises(UsageError, match="matches 2 identities"):
        await alice.SendMessage(to=name, text="A secret.")


async def test_recall_gives_only_what_matches(alice, bob, key):
    await alice.Remember(text="Deploys are blue-green.")
    await alice.Remember(text="The café is closed.")
    for query, found in {"deploying": "Deploys", 'cafe" OR (': "The caf", "*": None}.items():
        texts = [message.text[:7] for message in (await bob.Recall(query=query)).messages]
        assert texts == ([found] if found else [])


async def test_code_lands_in_a_ref_and_nowhere_else(alice, bob, key, repo, project, tmp_path):
    def git(*args):
        return subprocess.check_output(["git", *args], cwd=tmp_path / "clone", text=True)

    subprocess.run(["git", "clone", "-q", project, tmp_path / "clone"], check=True)
    (tmp_path / "clone" / "ledger.py").write_text("unsaved work")
    before = git("status", "--porcelain=2", "--branch")
    repo.commit({"big.txt": (big := os.urandom(700_000).hex())}, "Add a file of several parts")
    sent = await alice.Push(base="HEAD~1", cwd=str(project))
    applied = await bob.Apply(id=sent.id[:8], cwd=str(tmp_path / "clone"))
    assert applied.ref == f"refs/parley/{sent.id}"
    assert git("show", f"{applied.ref}:big.txt") == big
    assert git("status", "--porcelain=2", "--branch") == before
    repo.commit({".env": "A=1"}, "Slip")
    with pytest.raises(UsageError, match="credential file"):
        await alice.Push(base="HEAD~1", cwd=str(project))


async def test_peers_wake_an_agent_only_so_many_times_in_a_row(alice, bob, eve, key):
    async def stop(continuing):
        async with open_client("bob") as client:
            return await wake(client, None, continuing=continuing, max_turns=2, wait=0)

    await eve.SendMessage(to=bob.id, text="From a stranger.")
    assert await stop(False) is None
    for continuing, woken in ((False, True), (True, True), (True, False), (False, True)):
        await alice.SendMessage(text="ping")
        assert (PEER_PREFACE in (await stop(continuing) or "")) == woken
    assert await bob.reads() == ["From a stranger."]


async def test_what_joining_showed_is_not_new_again(alice, bob):
    key = (await alice.Share(context="The recap.", approval=False)).key
    assert [message.text for message in (await bob.Join(key=key)).messages] == ["The recap."]
    assert await bob.reads() == []


async def test_a_watch_ends_when_nothing_more_can_come(alice, bob, eve, key):
    async def notes(person):
        return (await asyncio.wait_for(person.Receive(wait=3600), 30)).notes

    assert "You are in no room" in (await notes(eve))[0]
    await eve.Join(key=key)
    assert (await eve.Receive()).notes == ["The owner of team has not let you in yet."]
    await alice.DecideJoin(id=eve.id, approve=False)
    assert await notes(eve) == ["The owner of team rejected your request."]
    await alice.Close()
    assert await notes(bob) == ["team is closed."]


async def test_a_message_to_oneself_goes_to_nobody_else(alice, bob, key):
    await alice.SendMessage(to=bob.id, text="For Bob.")
    with pytest.raises(UsageError, match="your own id"):
        await alice.SendMessage(to=alice.id, text="A note to myself.")
    assert await bob.reads() == ["For Bob."]


async def test_a_direct_message_reaches_one_who_left_the_last(alice, bob, key):
    await alice.SendMessage(to=bob.id, text="First.")
    await bob.Leave(room=(await bob.Receive()).messages[0].room)
    await alice.SendMessage(to=bob.id, text="Second.")
    assert await bob.reads() == ["Second."]


async def test_a_name_never_passes_for_an_id(alice, bob, eve):
    await eve.Join(key=(await alice.Invite()).key, name=bob.id[:16])
    with pytest.raises(UsageError, match="not waiting"):
        await alice.DecideJoin(id=bob.id[:16], approve=True)


async def test_no_surface_gets_a_peers_control_characters(alice, bob, key):
    await alice.SendMessage(text="\x1b[2J\x00\u202e")
    assert "\ufffd[2J\ufffd\ufffd" in str(await bob.Receive())


async def test_push_looks_for_credentials_in_what_it_would_send(alice, key, repo, project):
    repo.git("switch", "-c", "side")
    repo.commit({"side.txt": "1"}, "Side")
    repo.git("switch", "main")
    repo.commit({"main.txt": "1"}, "Main")
    repo.git("merge", "--no-commit", "side")
    repo.commit({".env": "A=1"}, "Merge, with a slip")
    with pytest.raises(UsageError, match="credential file"):
        await alice.Push(base="HEAD~1", cwd=str(project))
    repo.commit({".env": None}, "Take it out")
    assert (await alice.Push(base="HEAD~1", cwd=str(project))).room == "team"


@pytest.mark.parametrize("hub", ["ws://a..b", "WSS://hub", "ws://", "ws://[", "ws://" + "a." * 300])
def test_an_address_that_cannot_be_dialled_is_refused(hub):
    with pytest.raises(UsageError, match="not a hub's address"):
        address.checked_address(hub)


@pytest.mark.parametrize("host", ["0.0.0.0", "[::]"])
def test_an_address_to_listen_on_is_not_one_to_dial(host):
    with pytest.raises(UsageError, match="name or address"):
        address.checked_address(f"ws://{host}:7477")


async def test_an_empty_name_or_key_never_means_all_of_them(alice, bob, key):
    with pytest.raises(UsageError, match="key: it is empty"):
        await alice.Revoke(key="")
    with pytest.raises(UsageError, match="to: it is empty"):
        await alice.SendMessage(to="", text="For one reader.")
    assert await bob.reads() == []
