import asyncio
import base64
import json
import socket
from contextlib import ExitStack, suppress

import httpx
import psutil
import pytest
from websockets.asyncio.client import connect

from parley.core.errors import ParleyError
from parley.hub import crypto, wire
from parley.hub.client.client import open_client
from parley.hub.directory_token import directory_token
from parley.hub.signed_documents import MessageBody
from tests.support.hub import SECRET, Hub, Person, postgres


@pytest.fixture(params=["sqlite", "postgresql"])
def hubs(request, tmp_path):
    """Two ways in to one hub: with PostgreSQL, two processes."""
    with ExitStack() as stack:
        if request.param == "sqlite":
            yield [stack.enter_context(Hub(tmp_path))] * 2
        else:
            database = stack.enter_context(postgres())
            yield [stack.enter_context(Hub(tmp_path, database=database)) for _ in range(2)]


async def test_nothing_acknowledged_is_lost_doubled_or_reordered(hubs, monkeypatch, repo, project):
    monkeypatch.setattr("parley.hub.client.connection.RECONNECT_SECONDS", 120)
    monkeypatch.setenv("PARLEY_HUB", hubs[0].url)
    alice, bob = Person("alice"), Person("bob")
    key = (await alice.Invite(room="team")).key
    await alice.admit(key, bob)
    room, acknowledged, sending = alice.room(), {}, True

    async def send(hub):
        async with hub.connection(alice.identity) as connection:
            while sending:
                call = wire.PostCall(
                    room=room.id, id=(name := crypto.random_token()), epoch=0, body=b""
                )
                call.body = alice.identity.encrypt_message(
                    MessageBody(kind="text", text=name), room.keys[0], room.id, 0, name
                )
                with suppress(wire.RefusedError):  # only for the rate
                    acknowledged[name] = (await connection.call(call, wire.PostReply)).seq
                    assert (await connection.call(call, wire.PostReply)).seq == acknowledged[name]

    async def grow():
        wanted = len(acknowledged) + 100
        while len(acknowledged) < wanted:
            seen.extend(await bob.reads(wait=1))

    seen, senders = [], [asyncio.create_task(send(hubs[n % 2])) for n in range(8)]
    for hub in hubs:
        await grow()
        hub.kill()
        await asyncio.to_thread(hub.start)
    await grow()
    sending = False
    await asyncio.gather(*senders)
    assert seen + await bob.reads() == sorted(acknowledged, key=acknowledged.get)
    assert sorted(acknowledged.values()) == list(range(1, len(acknowledged) + 1))

    # A reader at one process is woken by a write at the other, long before its wait is over.
    async with hubs[1].connection(bob.identity) as connection:
        call = wire.SyncCall(rooms={room.id: bob.room().seen}, wait=wire.MAX_WAIT_SECONDS)
        await connection.send(wire.AnnounceCall(status="waiting"))
        waiting = asyncio.create_task(connection.call(call, wire.SyncReply))
        sent = await alice.Push(cwd=str(project))
        assert (await asyncio.wait_for(waiting, 45)).messages[room.id][0].id == sent.id

    # The rest of the SQL, on both databases.
    await bob.Apply(id=sent.id, cwd=str(project))
    await bob.RegisterCard(tags=["100%_"])
    assert len((await alice.Discover(tags=["100%_"])).agents) == 1
    assert len((await alice.ListMembers()).agents) == 2
    async with open_client("alice") as client:
        _, seq = await client.post(room, MessageBody(kind="job", text="work"))
        claim = wire.ClaimJobCall(room=room.id, seconds=60)
        lease = (await client.connection().call(claim, wire.ClaimJobReply)).lease
        assert (lease.seq, (await client.connection().call(claim, wire.ClaimJobReply)).lease) == (
            seq,
            None,
        )
        await client.post(room, MessageBody(kind="result", text="done"), finishes=lease)
    await alice.Invite(room="team", approval=False)
    await bob.Leave()
    await alice.Remove(member="bob")
    assert alice.room().epoch == 2
    await alice.Revoke()
    await alice.Close(erase=True)
    stored = httpx.get(f"{hubs[1].http}/metrics").text.split("\nparley_hub_stored_bytes ")[1]
    assert int(stored.split()[0]) < 1000  # bob's card


async def test_a_stalled_reader_holds_up_nobody(hub, alice, bob, key):
    for _ in range(4):
        await alice.SendMessage(text="x " * 150_000)
    before = psutil.Process(hub.process.pid).memory_info().rss
    async with hub.connection(bob.identity) as connection:
        await connection.send(wire.AnnounceCall(status="idle"))
        stalled = connection._socket
        stalled.transport.pause_reading()
        for _ in range(400):  # 120 MB of replies, were they all made
            await stalled.send(
                wire.SyncCall(rooms={bob.room().id: wire.RoomCursor(seq=1)}).model_dump_json()
            )
        async with open_client("alice") as client:
            for _ in range(400):
                await client.refresh(alice.room())
        await alice.SendMessage(text="last")
        assert (await bob.reads())[-1] == "last"
        assert psutil.Process(hub.process.pid).memory_info().rss - before < 30e6


def limited(folder, limits):
    return Hub(folder, *(f"--limit={one}" for one in limits.split()))


async def check(said, work):
    """Doing `work` over and over is refused in these words."""
    with pytest.raises(ParleyError, match=said):  # noqa: PT012
        for _ in range(2000):
            await work()


async def test_each_limit_on_storage_is_refused_by_name(tmp_path, monkeypatch, repo, project):
    with limited(tmp_path, "message=2kB bundle=100 room=9kB disk=14kB rooms=2 members=2") as hub:
        monkeypatch.setenv("PARLEY_HUB", hub.url)
        alice = Person("alice")
        key = (await alice.Invite(room="a")).key
        await check("up to 2,000 bytes", lambda: alice.SendMessage(text="x " * 1000))
        await check("up to 1,048,576 bytes", lambda: alice.SendMessage(text="x " * 600_000))
        await check("bundles of up to 100", lambda: alice.Push(cwd=str(project)))
        await check("takes 2 members", lambda: Person(crypto.random_token()[:9]).Join(key=key))
        await alice.Invite(room="b")
        await check("in 2 rooms", alice.Invite)
        await check("room holds its limit", lambda: alice.SendMessage(room="a", text="x " * 500))
        await check("hub holds its limit", lambda: alice.SendMessage(room="b", text="x " * 500))
        await alice.Close(room="a", erase=True)
        await alice.SendMessage(room="b", text="x " * 500)


async def test_too_many_calls_or_connections_are_refused(tmp_path):
    with limited(tmp_path, "rate=1 connections=1") as hub:
        async with hub.connection() as first, hub.connection() as second:
            call = wire.AnnounceCall(status="idle")
            await check("1 writes a second", lambda: first.send(call))
            await check("limit of 1 connections", lambda: second.send(call))


async def test_a_silent_connection_is_dropped(tmp_path):
    with (
        limited(tmp_path, "handshake=1") as hub,
        socket.create_connection(("127.0.0.1", hub.port), timeout=60) as mute,
    ):
        frames = [json.loads(frame) async for frame in await connect(hub.url)]
        assert frames[-1] == {"refused": "slow", "limit": 1}
        assert mute.recv(1) == b""


@pytest.mark.parametrize("option", ["--host=0.0.0.0", "--url=wss://hub.invalid"])
def test_a_hub_that_others_could_reach_needs_a_secret(parley, option):
    assert "PARLEY_HUB_SECRET" in parley("hub", "start", option, status=2).stderr


async def test_each_page_needs_its_own_credential(tmp_path, monkeypatch):
    def get(path, bearer=None):
        return http.get(path, headers={"Authorization": f"Bearer {bearer}"} if bearer else {})

    with Hub(tmp_path, secret=SECRET) as hub, httpx.Client(base_url=hub.http) as http:
        assert get("/health").json()["status"] == "ok"
        assert "parley_hub_connections 0" in get("/metrics", SECRET).text
        monkeypatch.setenv("PARLEY_HUB", hub.url)
        monkeypatch.setenv("PARLEY_HUB_SECRET", SECRET)
        alice = Person("alice")
        await alice.RegisterCard()
        token = (await alice.DirectoryToken()).text
        for path in ("/", "/a2a/directory", f"/a2a/agents/{alice.id}/.well-known/agent-card.json"):
            assert alice.id not in get(path).text
            assert alice.id in get(path, token).text
            assert alice.id in get(f"{path}?token={token}").text
        expired, foreign = directory_token(SECRET, 1), directory_token("another secret", 10**11)
        for bad in (expired, foreign, f"9{token}", "é"):
            assert get(f"/?token={bad}").status_code == 403
        assert get("/metrics").status_code == get("/metrics", token).status_code == 403
        async with hub.connection(secret=token) as connection:
            await check(
                "needs its join secret", lambda: connection.send(wire.AnnounceCall(status="idle"))
            )


@pytest.mark.parametrize(("path", "after"), [(b"[", b""), (b"/", b"\xff" * 20)])
def test_a_bad_request_logs_no_traceback(hub, path, after):
    with socket.create_connection(("127.0.0.1", hub.port), timeout=60) as connection:
        connection.sendall(b"GET %s HTTP/1.1\r\n\r\n%s" % (path, after))
        assert not connection.recv(12).startswith(b"HTTP/1.1 5")
    assert httpx.get(hub.http).status_code == 200
    assert "Traceback" not in (hub.folder / "hub.log").read_text()


async def test_a_hub_with_no_secret_takes_no_token(hub, alice):
    await alice.RegisterCard()
    assert alice.id not in httpx.get(f"{hub.http}/?token={directory_token('', 10**11)}").text


async def test_the_a2a_sdk_reads_the_public_cards(hub, alice, bob):
    from a2a.client import A2ACardResolver
    from a2a.types import AgentCard
    from google.protobuf.json_format import ParseDict

    await alice.RegisterCard(public=True, skills=["plan"], description="Plans.")
    await bob.RegisterCard()
    async with httpx.AsyncClient() as http:
        assert (await A2ACardResolver(http, hub.http).get_agent_card()).name == "Parley hub"
        card = await A2ACardResolver(http, f"{hub.http}/a2a/agents/{alice.id}").get_agent_card()
        listing = await http.get(f"{hub.http}/a2a/directory")
        private = await http.get(f"{hub.http}/a2a/agents/{bob.id}/.well-known/agent-card.json")
    assert (card.name, card.skills[0].id) == ("alice", "plan")
    assert card in [ParseDict(one, AgentCard()) for one in listing.json()["agents"]]
    signed = base64.b64decode(card.capabilities.extensions[0].params["signedCard"])
    assert crypto.verify_card(signed, alice.id).skills == ["plan"]
    assert private.status_code == 404
    assert bob.id not in listing.text


@pytest.mark.parametrize(("limit", "most"), [("message=2MiB", "1048576"), ("members=101", "100")])
def test_a_limit_cannot_be_raised_past_the_most(parley, limit, most):
    assert most in parley("hub", "start", "--port", 0, "--limit", limit, status=2).stderr
