"""A hub's database, the identity of a room's owner there, and a key to that room."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from parley.core.errors import UsageError
from parley.core.storage import StorageError
from parley.hub import address, crypto, default_hub, wire
from parley.hub.client.identity_store import IdentityStore
from parley.hub.join_key import JoinKey, invite_id_of
from parley.hub.local_process import running_hub
from parley.hub.operations import messages
from tests.support.hub import Hub

HERE = Path(__file__).parent
TEXTS = ["The recap.", "was removed from team.", "Deploys are blue-green."]


def restore(dump, file):
    with closing(sqlite3.connect(file)) as database:
        database.executescript((HERE / dump).read_text("utf-8"))


def check_texts(letters):
    assert all(one.text.endswith(text) for one, text in zip(letters, TEXTS, strict=True))


@pytest.fixture
def alice():
    (folder := address.folder() / "identities").mkdir()
    restore("hub_identity/v1/alice.sql", folder / "alice.db")
    with closing(IdentityStore("alice")) as store:
        yield store


def test_version_1_of_an_identity_opens_whole(alice):
    room, names = alice.room("team"), alice.peer_names()
    assert [(one.name, one.kind) for one in alice.rooms()] == [
        ("team", "channel"),
        ("review", "queue"),
    ]
    assert (room.owner, room.epoch, room.seen.seq) == (alice.identity.id, 1, 3)
    for state, name in {"member": "bob", "refused": "eve", "pending": "carol"}.items():
        assert [names[agent] for agent in alice.members(room.id, state)] == [name]
    check_texts(messages.select_messages(alice, "room = ?", room.id))
    assert alice.rows("select rowid from memory where memory match 'deploying'") == [(3,)]


def test_version_1_of_a_key_is_read_and_written_as_it_was(alice):
    text = (HERE / "hub_key/v1/key.txt").read_text("utf-8").strip()
    key = JoinKey.parse(text)
    assert (str(key), key.name, key.hub) == (text, "team", "wss://hub.invalid")
    assert alice.rows("select room from invites where secret = ?", key.secret) == [(key.room,)]
    assert invite_id_of(key.secret) in (HERE / "hub/v1/hub.sql").read_text("utf-8")


async def test_version_1_of_a_hub_serves_all_that_it_held(alice, tmp_path):
    restore("hub/v1/hub.sql", tmp_path / "hub.db")
    room, queue = alice.rooms()
    with Hub(tmp_path) as hub:
        async with hub.connection(alice.identity) as connection:
            news = await connection.call(
                wire.SyncCall(rooms={room.id: wire.RoomCursor()}), wire.SyncReply
            )
            (bob,) = (await connection.call(wire.SearchCall(), wire.PresenceReply)).agents
            part = await connection.call(
                wire.GetPartCall(room=room.id, blob="0" * 32, part=0), wire.PartReply
            )
            job = await connection.call(
                wire.ClaimJobCall(room=queue.id, seconds=9), wire.ClaimJobReply
            )
    check_texts(
        [crypto.decrypt_message(e, room.keys[e.epoch], room.id) for e in news.messages[room.id]]
    )
    standing = news.standings[room.id]
    assert alice.identity.unseal(standing.grant)
    assert list(standing.knocks) == alice.members(room.id, "pending")
    assert crypto.verify_card(bob.card, bob.id).skills == ["plan"]
    assert (part.body, job.lease.seq) == (b"part", 1)


def test_version_1_of_the_local_hubs_files_opens_whole():
    shutil.copytree(HERE / "hub_local/v1", address.folder(), dirs_exist_ok=True)
    assert default_hub.local_hub() == "ws://127.0.0.1:21654"
    running = running_hub()
    assert (running.address, running.is_private) == ("ws://127.0.0.1:40001", True)
    assert running.token == "0123456789abcdef" * 2


@pytest.mark.parametrize(
    ("name", "read"), [("address", default_hub.local_hub), ("hub.db.running", running_hub)]
)
def test_a_newer_file_of_the_local_hub_is_refused_and_kept(name, read):
    (file := address.folder() / name).write_text(newer := '{"version": 2, "other": 1}')
    with pytest.raises(UsageError, match="newer Parley"):
        read()
    assert file.read_text() == newer


def test_a_damaged_identity_is_kept_and_says_what_goes_with_it():
    (folder := address.folder() / "identities").mkdir()
    (folder / "me.db").write_bytes(b"junk" * 999)
    with pytest.raises(StorageError, match=r"only copy .* keys, so restore a backup"):
        IdentityStore("me")
    assert (folder / "me.db").read_bytes() == b"junk" * 999
