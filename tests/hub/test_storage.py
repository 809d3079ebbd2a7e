"""When what is stored cannot be read or written, the cause is named and nothing is lost."""

import re
import socket
import sqlite3
import sys
from contextlib import closing, contextmanager

import psutil
import pytest

from parley.core.errors import ParleyError
from parley.hub import address
from parley.hub.client.identity_store import IdentityStore
from parley.hub.server.limits import HubLimits
from parley.hub.server.store import HubStore
from tests.support.hub import Hub, Person, place_local_hub
from tests.support.platforms import WINDOWS

pytestmark = pytest.mark.slow

NOT_A_DATABASE = b"These bytes are not a database. " * 200


@contextmanager
def full_disk(pid):
    if sys.platform != "linux":
        pytest.skip("only Linux sets another process's limits")
    process = psutil.Process(pid)
    _, most = before = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (32768, most))  # SQLite's index of its log just fits
    try:
        yield
    finally:
        process.rlimit(psutil.RLIMIT_FSIZE, before)


def edit(file, statement):
    with closing(sqlite3.connect(file)) as database, database:
        database.execute(statement)


async def test_a_hub_with_a_full_disk_is_still_read(tmp_path, monkeypatch):
    with Hub(tmp_path) as hub:
        monkeypatch.setenv("PARLEY_HUB", hub.url)
        alice, bob = Person("alice"), Person("bob")
        await alice.admit((await alice.Share(context="The recap.")).key, bob)
        with full_disk(hub.process.pid):
            with pytest.raises(ParleyError, match="cannot use its database"):
                await alice.SendMessage(text="Refused.")
            assert await bob.reads() == ["The recap."]
        await alice.SendMessage(text="Later.")
        assert await bob.reads() == ["Later."]


async def test_a_reader_with_a_full_disk_loses_nothing(parley, alice, bob, key):
    await alice.SendMessage(text=(long := "x " * 50_000))
    with parley.start("hub", "recv", "--as", "bob") as reading, full_disk(reading.pid):
        assert re.search("bob.db.*free space", reading.stderr.read())
    assert await bob.reads() == [long]


@pytest.mark.parametrize("fault", ["not a database", "newer Parley"])
async def test_a_hub_leaves_a_database_that_it_cannot_read(tmp_path, fault):
    async def open_it():
        store = HubStore(str(file), HubLimits())
        try:
            await store.open()
        finally:
            await store.close()

    file = tmp_path / "hub.db"
    await open_it()
    edit(file, "update hub set version = 99")
    if fault == "not a database":
        file.write_bytes(NOT_A_DATABASE)
    before = file.read_bytes()
    with pytest.raises(ParleyError, match=fault):
        await open_it()
    assert file.read_bytes() == before


@pytest.mark.parametrize("fault", ["not a database", "newer Parley"])
def test_an_identity_is_private_and_never_replaced(fault):
    Person("alice")
    file = address.folder() / "identities" / "alice.db"
    assert WINDOWS or file.stat().st_mode & 0o077 == 0
    edit(file, "pragma user_version = 99")
    if fault == "not a database":
        file.write_bytes(NOT_A_DATABASE)
    before = file.read_bytes()
    with pytest.raises(ParleyError, match=fault):
        IdentityStore("alice")
    assert file.read_bytes() == before


def test_a_home_that_cannot_be_written_is_named(home):
    (home / "parley").touch()  # unlike permissions, this stops root too
    with pytest.raises(ParleyError, match=r"Cannot use .*parley.*PARLEY_HOME"):
        IdentityStore("me")


async def test_a_hub_started_on_demand_says_why_it_failed(monkeypatch):
    (address.folder() / "hub.db").write_bytes(NOT_A_DATABASE)
    monkeypatch.setattr("parley.hub.client.connection.RECONNECT_SECONDS", 120)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        place_local_hub(reserved.getsockname()[1])
        with pytest.raises(ParleyError, match=r"did not start.*not a database"):
            await Person("alice").Invite()
