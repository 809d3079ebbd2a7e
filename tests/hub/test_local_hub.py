"""The hub that Parley starts by itself, on a machine with other accounts."""

import asyncio
import os
import socket
from contextlib import asynccontextmanager, closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psutil
import pytest
from websockets.asyncio.client import connect
from websockets.asyncio.server import serve

from parley.core.errors import ParleyError
from parley.hub import address, default_hub, local_process, wire
from parley.hub.client.client import open_client
from parley.hub.join_key import JoinKey
from parley.hub.local_process import PROOF_HEADER
from parley.hub.operations.directory import _has_withdrawn
from tests.hub.test_tls import pipe
from tests.support.command import wait_until
from tests.support.hub import SECRET, Hub, Person, place_local_hub

pytestmark = pytest.mark.slow


@pytest.fixture
def account(tmp_path, free_port):
    """Acts in a data folder of its own. Every account's local hub wants the same port."""

    @contextmanager
    def account(name, **variables):
        with pytest.MonkeyPatch.context() as patch:
            for variable, value in {"PARLEY_HOME": str(tmp_path / name), **variables}.items():
                patch.setenv(variable, value)
            place_local_hub(free_port)
            yield Person(name)

    yield account
    for database in tmp_path.glob("*/hub/hub.db"):
        local_process.stop(str(database))


async def share_with_bob(account):
    with account("ann") as ann:
        key = (await ann.Share(context="The recap.", room="team", approval=False)).key
    with account("bob") as bob:
        await bob.Join(key=key)


async def listed(person):
    return [peer.name for peer in (await person.Discover()).agents]


@asynccontextmanager
async def tunnel(port, to):
    async def forward(reader, writer):
        from_hub, to_hub = await asyncio.open_connection("127.0.0.1", to)
        await asyncio.gather(pipe(reader, to_hub), pipe(from_hub, writer))

    with closing(await asyncio.start_server(forward, "127.0.0.1", port)):
        yield


async def test_another_account_can_neither_list_nor_write(account, free_port):
    with account("ann") as ann:
        await ann.RegisterCard()
        assert await listed(Person("codex")) == ["ann"]
        record = Path(f"{address.local_database()}.running")
        assert os.name == "nt" or record.stat().st_mode & 0o077 == 0
    with account("eve", PARLEY_HUB=f"ws://127.0.0.1:{free_port}") as eve:
        for attempt in (eve.Discover(), eve.SendMessage(to=ann.id, text="Hi."), eve.Invite()):
            with pytest.raises(ParleyError, match="needs its join secret"):
                await attempt
    assert ann.id not in httpx.get(f"http://127.0.0.1:{free_port}/a2a/directory").text
    assert httpx.get(f"http://127.0.0.1:{free_port}/metrics").status_code == 403


async def test_two_accounts_have_a_hub_each_and_a_key_opens_one_room(account):
    keys = {}
    for name in ("ann", "bob"):
        with account(name) as person:
            await person.RegisterCard()
            assert await listed(person) == [name]
            keys[name] = (await person.Share(context=name, room=name, approval=False)).key
    for name, other in (("ann", "bob"), ("bob", "ann")):
        with account(name) as person:
            assert (await person.Join(key=keys[other])).messages[0].text == other
            await person.SendMessage(room=other, text="Hello.")
            await person.SendMessage(to=other, text="Directly.")
    for name in keys:
        with account(name) as person:
            assert sorted(await person.reads()) == ["Directly.", "Hello."]


@pytest.mark.parametrize(("first", "second"), [("ann", "bob"), ("bob", "ann")])
async def test_room_mates_write_directly_both_ways(account, first, second):
    await share_with_bob(account)
    for sender, reader in ((first, second), (second, first)):
        with account(sender) as person:
            await person.SendMessage(to=reader, text=f"From {sender}.")
        with account(reader) as person:
            assert await person.reads() == [f"From {sender}."]


async def test_a_guest_writes_directly_only_to_those_in_its_room(account):
    with account("ann") as ann:
        await (agent := Person("codex")).RegisterCard()
        key = (await ann.Invite(room="team")).key
    with account("bob") as bob:
        await bob.Join(key=key)

    async def write_to(peer):
        async with open_client("bob") as client:
            return await client.create("dm", "direct", peer.id, client.store.room("team").hub)

    with account("bob"), pytest.raises(ParleyError, match="its room only"):
        await write_to(ann)  # not yet approved
    with account("ann"):
        await ann.DecideJoin(id=bob.id, approve=True)
    with account("bob"):
        direct = await write_to(ann)
        with pytest.raises(ParleyError, match="its room only"):
            await write_to(agent)
        invite = wire.InviteCall(room=direct.id, invite="0" * 32, seconds=60, epoch=0)
        async with open_client("bob") as client:
            with pytest.raises(ParleyError, match="its room only"):
                await client.connection(direct.hub).send(invite)
    with account("ann"):
        await ann.Remove(member=bob.id, room="team")
    with account("bob"), pytest.raises(ParleyError, match="its room only"):
        await write_to(ann)


async def test_a_token_opens_the_local_hubs_page(account):
    with account("ann") as ann:
        await ann.RegisterCard()
        local_process.stop(address.local_database())
        link = (await ann.DirectoryToken()).notes[0].split()[-1]
    assert ann.id in httpx.get(link).text


async def test_a_new_key_takes_a_member_to_the_hubs_new_port(account, free_port):
    with socket.create_server(("127.0.0.1", free_port)):
        await share_with_bob(account)
    with account("bob") as bob:
        await bob.SendMessage(to="ann", text="Before.")
    with account("ann") as ann:
        local_process.stop(address.local_database())
        key = (await ann.Invite(room="team")).key
    with account("bob"):
        assert (await bob.Join(key=key)).status == "member"
        await bob.SendMessage(to="ann", text="After.")
    with account("ann"):
        assert await ann.reads() == ["Before.", "After."]


@pytest.mark.parametrize("damage", [None, b"", b"\xff{", b'{"version": 1, "port": 0}'])
@pytest.mark.parametrize("held", ["Invite", "RegisterCard"])
async def test_a_lost_address_is_found_again(account, monkeypatch, free_port, damage, held):
    monkeypatch.setattr(address, "LOCAL_PORTS", [free_port])
    with account("ann") as ann:
        await getattr(ann, held)()
        file = address.folder() / "address"
        file.unlink() if damage is None else file.write_bytes(damage)
        assert default_hub.local_hub() == f"ws://127.0.0.1:{free_port}"
        assert (await ann.ListRooms()).notes == []


async def test_two_accounts_that_shared_the_standard_port_keep_their_rooms(
    tmp_path, account, monkeypatch, free_port
):
    standard = f"ws://127.0.0.1:{free_port}"
    monkeypatch.setattr(address, "PORT", free_port)
    with account("bob") as bob:
        await bob.Share(context="Mine.", room="own")
        await bob.RegisterCard()
        await Person("codex").RegisterCard(withdraw=True)
        local_process.stop(address.local_database())
    await share_with_bob(account)
    with account("bob"):
        await bob.SendMessage(to="ann", text="Before.")
        async with open_client("bob") as client:  # as 0.1.0 stored them
            for room in client.store.rooms():
                client.store.save_room(room.model_copy(update={"hub": standard}))
        (address.folder() / "address").unlink()
    with account("ann") as ann:
        await ann.SendMessage(to="bob", text="Directly.")
        await ann.SendMessage(room="team", text="In the room.")
    monkeypatch.setenv("PARLEY_HOME", str(tmp_path / "bob"))
    assert sorted(await bob.reads()) == ["Directly.", "In the room."]
    await bob.SendMessage(room="own", text="Still mine.")
    await bob.SendMessage(to="ann", text="After.")
    assert await listed(bob) == ["bob"]
    async with open_client("codex") as client:
        assert _has_withdrawn(client.store)
    with account("ann"):
        assert await ann.reads() == ["Before.", "After."]


async def test_a_guest_is_told_that_a_name_is_unknown(account):
    await share_with_bob(account)
    with account("bob") as bob, pytest.raises(ParleyError, match="in your rooms or the directory"):
        await bob.SendMessage(to="anne", text="Hello.")


async def test_a_hub_that_has_no_record_says_how_to_go_on(account, monkeypatch):
    with account("ann") as ann:
        await ann.Share(context="The recap.")
        Path(f"{address.local_database()}.running").write_bytes(b"")
        with monkeypatch.context() as patch:
            patch.setattr("parley.hub.client.connection.RECONNECT_SECONDS", 0)
            with pytest.raises(ParleyError, match="Run `parley hub stop`, which keeps your rooms"):
                await ann.reads()
        local_process.stop(address.local_database())
        assert await ann.reads(all=True) == ["The recap."]


async def test_rooms_follow_the_hub_to_another_port(account, free_port):
    with account("bob") as bob:
        await bob.Invite()
    with account("ann") as ann:
        key = (await ann.Share(context="The recap.", approval=False)).key
        assert JoinKey.parse(key).hub != default_hub.local_hub()
        assert [room.hub for room in (await ann.ListRooms()).rooms] == [JoinKey.parse(key).hub]
    for name in ("bob", "ann"):
        with account(name):
            local_process.stop(address.local_database())
    with account("ann") as ann:
        assert (await Person("codex").Join(key=key)).messages[0].text == "The recap."
        assert local_process.running_hub().address == f"ws://127.0.0.1:{free_port}"


@pytest.mark.parametrize("was_killed", [False, True])
async def test_another_program_on_the_port_is_told_nothing(account, free_port, was_killed):
    heard, proofs = [], []

    async def listen(connection):
        await connection.send(f'{{"version": 1, "nonce": "{"0" * 32}"}}')
        heard.append(await connection.recv())

    def repeat_proof(connection, request, response):
        response.headers.update((PROOF_HEADER, proof) for proof in proofs)

    with account("ann") as ann:
        if was_killed:  # so that its record still names the port
            await ann.Invite(room="old")
            async with connect(default_hub.local_hub()) as earlier:
                proofs.append(earlier.response.headers[PROOF_HEADER])
            database = address.local_database()
            psutil.Process(int(Path(f"{database}.pid").read_text())).kill()
            wait_until(lambda: not local_process._is_running(database))
        async with serve(listen, "127.0.0.1", free_port, process_response=repeat_proof):
            await ann.RegisterCard()
            assert await listed(ann) == ["ann"]
    assert heard == []


async def test_a_teammate_joins_through_a_tunnel(account):
    with account("ann") as ann:
        key = JoinKey.parse((await ann.Share(context="The recap.")).key)
    with socket.create_server(("127.0.0.1", 0)) as free:
        near_end = free.getsockname()[1]
    async with tunnel(near_end, urlsplit(key.hub).port):
        with account("bob") as bob:
            await bob.Join(key=str(key._replace(hub=f"ws://127.0.0.1:{near_end}")))
        with account("ann"):
            await ann.DecideJoin(id=bob.id, approve=True)
        with account("bob"):
            assert await bob.reads() == ["The recap."]


async def test_a_hub_started_by_hand_serves_the_same_rooms_and_whoever_names_it(account):
    await share_with_bob(account)
    with account("ann") as ann:
        local_process.stop(address.local_database())
        with Hub(address.folder().parent, database=address.local_database()) as hub:
            await ann.RegisterCard()
            with account("bob") as bob:
                await bob.SendMessage(text="At the usual port.")
            assert await ann.reads() == ["At the usual port."]
            key = (await ann.Invite(room="team")).key
            assert JoinKey.parse(key).hub == default_hub.local_hub()
            with account("eve", PARLEY_HUB=hub.url) as eve:
                assert await listed(eve) == ["ann"]


async def test_naming_a_hub_at_the_local_hubs_address_reaches_it(account, tmp_path, free_port):
    (hub := Hub(tmp_path)).port = free_port
    with hub:
        with account("ann", PARLEY_HUB=hub.url) as ann:
            await ann.Invite(room="team")
        with account("ann"):
            await ann.Invite(room="own")
            assert await ann.reads() == []
        with account("ann", PARLEY_HUB=hub.url):
            assert (await ann.SendMessage(room="team", text="Still here.")).room == "team"


async def test_a_join_secret_is_the_local_hubs_only_if_it_started_with_it(account):
    with account("ann") as ann:
        await ann.RegisterCard()
    with account("ann", PARLEY_HUB_SECRET=SECRET):
        assert await listed(ann) == ["ann"]
        local_process.stop(address.local_database())
        assert await listed(ann) == ["ann"]
    with account("ann"), pytest.raises(ParleyError, match="needs its join secret"):
        await listed(ann)


@pytest.mark.parametrize("has_rooms", [False, True])
def test_the_local_hubs_address_is_chosen_once(has_rooms):
    if has_rooms:
        Path(address.local_database()).touch()
    chosen = default_hub.local_hub()
    assert (chosen == "ws://127.0.0.1:7477") == has_rooms
    Path(address.local_database()).touch()
    assert default_hub.local_hub() == chosen
