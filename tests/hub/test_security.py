"""A hub that lies is played by editing the test hub's own database."""

import base64
import sqlite3
from contextlib import closing

import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from parley.core.errors import ParleyError, UsageError
from parley.hub import crypto, wire
from parley.hub.client.client import open_client
from parley.hub.join_key import JoinKey, ticket_of
from parley.hub.signed_documents import Card, KeyGrant, MessageBody, SignedJoinRequest
from tests.support.hub import SECRET, Hub, Person

LEFT = "A member left team, which now has a new key."


def tamper(hub, query, *values):
    with closing(sqlite3.connect(hub.file, timeout=30)) as database, database:
        rows = database.execute(query, values).fetchall()
        database.execute("update rooms set revision = revision + 1")
        return rows


def plant(hub, room, sender, name, epoch, body):
    ((seq,),) = tamper(hub, "update rooms set seq = seq + 1 where id = ? returning seq", room.id)
    query = "insert into messages values (?, ?, ?, ?, ?, 0, ?)"
    tamper(hub, query, room.id, seq, sender, name, epoch, body)


async def test_the_hub_stores_and_logs_nothing_readable(hub, alice, bob, key, repo, project):
    await alice.SendMessage(text="canary-message")
    await bob.Remember(text="canary-memory")
    await bob.HandOff(next="canary-handoff")
    repo.commit({"new.py": "x = 1\n"}, "canary-commit")
    await alice.Push(note="canary-note", cwd=str(project))
    assert len(await bob.reads(all=True)) == 5
    stored = b"".join(file.read_bytes() for file in hub.folder.glob("hub.*"))
    parsed = JoinKey.parse(key)
    assert parsed.room.encode() in stored
    secrets = [parsed.secret.encode(), ticket_of(parsed.secret).encode(), *alice.room().keys]
    for plain in (b"canary-", b"The recap", b"git bundle", b'"alice"', *secrets):
        assert plain not in stored
        assert base64.urlsafe_b64encode(plain)[:-4] not in stored


@pytest.mark.parametrize("state", ["pending", "rejected", "removed"])
async def test_an_outsider_reads_nothing_new(hub, alice, bob, eve, key, state):
    await eve.Join(key=key)
    if state != "pending":
        await alice.DecideJoin(id="eve", approve=state == "removed")
    if state == "removed":
        assert await eve.reads() == ["The recap."]
        await alice.Remove(member="eve")
    await bob.SendMessage(text="private")
    assert await eve.reads(room="team") == []
    assert eve.room().state == state
    with pytest.raises(ParleyError):
        await eve.SendMessage(text="let me in", room="team")
    room = alice.room().id
    async with hub.connection(eve.identity) as connection:
        assert not (
            await connection.call(wire.SyncCall(rooms={room: wire.RoomCursor()}), wire.SyncReply)
        ).messages
        for call in (wire.MembersCall(room=room), wire.GetPartCall(room=room, blob=room, part=0)):
            with pytest.raises(wire.RefusedError, match="not a member"):
                await connection.send(call)
    # Nor with the hub's help, even after the owner has handed out keys again.
    tamper(hub, "update members set state = 'member' where agent = ?", eve.id)
    await alice.Remove(member="bob")
    await alice.SendMessage(text="private too")
    tamper(hub, "update members set state = 'member' where agent = ?", eve.id)
    assert not [text for text in await eve.reads(room="team") if "private" in text]
    assert alice.room().keys[-1] not in eve.room().keys


@pytest.mark.parametrize(
    "fault", ["replayed", "renamed", "altered", "reattributed", "impersonated"]
)
async def test_a_false_message_is_refused(hub, alice, bob, eve, key, fault):
    room, name = alice.room(), (await alice.SendMessage(text="pay 1")).id
    assert await bob.reads() == ["pay 1"]
    ((body,),) = tamper(hub, "select body from messages where id = ?", name)
    context = (room.id, "0", alice.id, new := crypto.random_token())
    signed_by_eve = eve.identity.sign(MessageBody(kind="text", text="pay 9"), *context)
    fresh = alice.identity.encrypt_message(
        MessageBody(kind="text", text="pay 2"), room.keys[0], room.id, 0, new
    )
    sender, name, body = {
        "replayed": (alice.id, name, body),
        "renamed": (alice.id, new, body),
        "altered": (alice.id, new, fresh[:-1] + bytes([fresh[-1] ^ 1])),
        "reattributed": (eve.id, new, fresh),
        "impersonated": (alice.id, new, crypto.encrypt(room.keys[0], signed_by_eve, *context)),
    }[fault]
    plant(hub, room, sender, name, 0, body)
    await alice.SendMessage(text="later")
    warning, later = await bob.reads()
    assert (warning[:17], later) == ("Refused message 3", "later")


async def test_a_removed_member_cannot_write_with_the_old_key(hub, alice, bob, eve, key):
    await alice.admit(key, eve)
    await alice.Remove(member="eve")
    room, name = alice.room(), crypto.random_token()
    body = eve.identity.encrypt_message(
        MessageBody(kind="text", text="still here"), room.keys[0], room.id, 0, name
    )
    plant(hub, room, eve.id, name, 0, body)
    removal, warning = await bob.reads()
    assert "was removed" in removal
    assert warning.startswith("Refused")


@pytest.mark.parametrize("asks_again", [False, True])
async def test_leaving_changes_the_key_when_the_owner_looks(hub, alice, bob, eve, key, asks_again):
    open_key = (await alice.Invite(room="team", approval=False)).key
    await alice.admit(key, eve)
    assert await eve.reads() == ["The recap."]
    await eve.Leave()
    if asks_again:
        await eve.Join(key=key)
    assert (await alice.SendMessage(text="private")).notes == [LEFT]
    assert (await alice.ListRooms()).notes == []
    assert await bob.reads() == [LEFT, "private"]
    assert (await Person("new").Join(key=open_key)).messages[-1].text == "private"
    tamper(hub, "update members set state = 'member' where agent = ?", eve.id)
    assert "private" not in await eve.reads(room="team")
    assert (alice.room().epoch, eve.room().epoch) == (1, 0)


async def test_coming_and_going_by_an_open_key_uses_up_no_keys(hub, alice, eve):
    key = (await alice.Invite(room="team", approval=False)).key
    for step in (eve.Join(key=key), alice.ListRooms(), eve.Leave(), alice.ListRooms()):
        await step
    assert alice.room().epoch == 0
    await alice.Revoke()
    query = "select sealed from members where agent = ?"
    assert (alice.room().epoch, tamper(hub, query, eve.id)) == (1, [(None,)])


async def test_a_room_out_of_keys_says_so_and_can_be_closed(alice, bob, key, monkeypatch):
    monkeypatch.setattr(wire, "MAX_EPOCHS", 1)
    await bob.Leave()
    assert "still has its key. team has had its limit" in (await alice.Close()).notes[0]


def test_a_full_rooms_last_grants_fit_in_a_frame():
    names = {crypto.random_token() * 2: "x" * 64 for _ in range(100)}
    keys = [crypto.new_key()] * wire.MAX_EPOCHS
    owner, grant = (
        crypto.Identity(keys[0]),
        KeyGrant(salt="0" * 32, kind="queue", keys=keys, names=names),
    )
    grants = dict.fromkeys(names, crypto.seal(owner.sign(grant), owner.id))
    call = wire.RekeyCall(room="0" * 32, revision=1, grants=grants)
    assert len(call.model_dump_json()) < wire.FRAME_BYTES


async def test_a_swapped_room_key_is_refused(hub, alice, bob, eve, key):
    room = bob.room()
    grant = room.grant.model_copy(update={"keys": [*room.keys, crypto.new_key()]})
    box = crypto.seal(eve.identity.sign(grant, room.id), bob.id)
    tamper(hub, "update members set sealed = ? where agent = ?", box, bob.id)
    assert await bob.reads() == ["Refused a room key that the owner did not sign."]
    assert bob.room().keys == room.keys


@pytest.mark.parametrize("own_knock", [False, True])
async def test_a_swapped_joiner_is_never_offered(hub, alice, bob, eve, own_knock):
    await bob.Join(key=(await alice.Invite(room="team")).key)
    assert [knock.id for knock in (await alice.ListJoinRequests()).requests] == [bob.id]
    tamper(hub, "update members set agent = ? where agent = ?", eve.id, bob.id)
    if own_knock:
        signed = eve.identity.sign(
            SignedJoinRequest(name="bob", secret=crypto.random_token()), alice.room().id
        )
        box = crypto.seal(signed, alice.id)
        tamper(hub, "update members set knock = ? where agent = ?", box, eve.id)
    assert (await alice.ListJoinRequests()).requests == []


async def test_nobody_is_put_in_a_channel_unasked(alice, bob):
    await bob.RegisterCard()
    async with open_client("alice") as client:
        await client.post(
            await client.create("trap", "channel", bob.id), MessageBody(kind="text", text="Hi")
        )
    assert await bob.reads() == ["Refused a room key that the owner did not sign."]


async def test_a_forged_card_is_refused_by_hub_and_client(hub, alice, bob, eve):
    await alice.RegisterCard(tags=[tag := crypto.random_token()])
    assert [peer.id for peer in (await bob.Discover(tags=[tag])).agents] == [alice.id]
    forged = eve.identity.sign(Card(id=alice.id, name="alice"))
    async with hub.connection(eve.identity) as connection:
        with pytest.raises(wire.RefusedError, match="identity"):
            await connection.send(wire.PublishCall(card=forged))
    tamper(hub, "update agents set card = ? where id = ?", forged, alice.id)
    found = await bob.Discover(tags=[tag])
    assert (found.agents, found.notes) == ([], [f"Refused a forged card for {alice.id}."])


@pytest.mark.parametrize(
    ("signer", "host", "version", "code"),
    [
        ("eve", "127.0.0.1", 1, "identity"),
        ("alice", "another.hub.invalid", 1, "address"),
        ("alice", "127.0.0.1", 2, "version"),
    ],
)
async def test_a_bad_hello_is_refused(hub, alice, signer, host, version, code):
    async with connect(hub.url) as socket:
        nonce = wire.Challenge.model_validate_json(await socket.recv()).nonce
        proof = Person(signer).identity.sign_challenge(nonce, host)
        hello = wire.Hello(version=version, id=alice.id, host=host, signature=proof)
        await socket.send(hello.model_dump_json())
        assert wire.RefusalReply.model_validate_json(await socket.recv()).refused == code


async def test_a_web_page_cannot_connect(hub):
    with pytest.raises(InvalidStatus, match="403"):
        await connect(hub.url, origin="http://page.invalid")


async def test_only_the_owner_decides(hub, alice, bob, eve, key):
    await eve.Join(key=key)
    room = bob.room()
    async with hub.connection(bob.identity) as connection:
        for call in (
            wire.DecideCall(room=room.id, agent=eve.id, epoch=0, grant=b"x"),
            wire.RekeyCall(room=room.id, revision=room.seen.revision, grants={}),
            wire.InviteCall(room=room.id, invite=room.id, seconds=9, epoch=0),
            wire.CloseCall(room=room.id),
        ):
            with pytest.raises(wire.RefusedError, match="owner"):
                await connection.send(call)


@pytest.mark.parametrize("end", ["expired", "revoked", "closed", "revoked while open"])
async def test_a_key_stops_working(alice, bob, end):
    expires = 1e-6 if end == "expired" else 600
    key = (await alice.Invite(room="team", expires=expires, approval="open" not in end)).key
    if end != "expired":
        await (alice.Close() if end == "closed" else alice.Revoke(key=key))
    with pytest.raises(ParleyError, match="expired or was revoked"):
        await bob.Join(key=key)
    assert alice.room().epoch == ("open" in end)


async def test_an_open_key_works_without_the_owner_until_a_removal(alice, bob, eve):
    key = (await alice.Share(context="The recap.", room="team", approval=False)).key
    for person in (bob, eve):
        assert [m.text for m in (await person.Join(key=key)).messages] == ["The recap."]
    await alice.Remove(member="eve")
    await alice.SendMessage(text="after")
    assert (await bob.reads())[-1] == "after"
    with pytest.raises(ParleyError, match="revoked"):
        await Person("eve-again").Join(key=key)


async def test_a_key_admits_a_guest_to_its_room_only(tmp_path, monkeypatch):
    with Hub(tmp_path, secret=SECRET) as hub:
        alice, bob = Person("alice"), Person("bob")
        monkeypatch.setenv("PARLEY_HUB", hub.url)
        monkeypatch.setenv("PARLEY_HUB_SECRET", SECRET)
        key = (await alice.Share(context="The recap.", approval=False)).key
        await alice.RegisterCard()
        monkeypatch.setenv("PARLEY_HUB_SECRET", "a wrong guess")
        with pytest.raises(ParleyError, match="needs its join secret"):
            await bob.Discover()
        await bob.Join(key=key)
        assert await bob.reads(all=True) == ["The recap."]
        assert (await bob.Discover()).agents == []
        with pytest.raises(ParleyError, match="its room only"):
            await bob.Invite()


def test_a_key_survives_mail_but_not_typos():
    key = JoinKey(
        crypto.random_token(), "ab" * 32, crypto.random_token(), "équipe", "wss://hub.invalid"
    )
    text = str(key)
    assert JoinKey.parse(f"\ufeff`{text[:70]}\r\n{text[70:].upper()}`\n") == key
    for bad in (text[:-3], text[:20] + text[21:], "A3KELDJR", text.replace("parley1", "parley2")):
        with pytest.raises(UsageError):
            JoinKey.parse(bad)
