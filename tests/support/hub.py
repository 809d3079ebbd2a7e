"""Real hub processes, a real PostgreSQL, and people who use them."""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import asynccontextmanager, closing, contextmanager
from pathlib import Path
from urllib.parse import quote, urlsplit

import pytest

from parley.hub import address, crypto, requests
from parley.hub.client.connection import HubConnection
from parley.hub.client.identity_store import IdentityStore
from parley.hub.operations import perform
from tests.support.command import PARLEY

POSTGRES = Path(__file__).parents[2] / ".tools" / "postgres" / "bin"
SECRET = "a join secret of some length"


class Hub:
    def __init__(self, folder, *options, database=None, secret=None, prefix=()):
        self.folder, self.port = folder, 0
        self.file = folder / "hub.db"
        database = database or str(self.file)
        self._argv = [*prefix, *PARLEY, "hub", "start", "--database", database, *options]
        self._env = {**os.environ, "HOME": str(folder), "PARLEY_HOME": str(folder)}
        self._env["PARLEY_HUB_SECRET"] = secret or ""

    def start(self):
        with (self.folder / "hub.log").open("ab") as log:
            self.process = subprocess.Popen(
                [*self._argv, "--port", str(self.port)],
                env=self._env,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        with self.process.stdout as output:
            said = output.readline()
        assert said, (self.folder / "hub.log").read_text()
        self.url = said.split()[-1]
        self.http, self.port = self.url.replace("ws", "http", 1), urlsplit(self.url).port
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.kill()
        assert "Traceback" not in (log := (self.folder / "hub.log").read_text()), log[-3000:]

    @asynccontextmanager
    async def connection(self, identity=None, secret=None):
        """Speaks the wire protocol, without a client's checks."""
        with closing(
            HubConnection(self.url, identity or crypto.Identity(crypto.new_key()), secret)
        ) as connection:
            yield connection


def place_local_hub(port):
    (address.folder() / "address").write_text(json.dumps({"version": 1, "port": port}))


class Person:
    """`await alice.SendMessage(text="hi")` carries out that request as alice."""

    def __init__(self, name):
        self.name = name
        with closing(IdentityStore(name)) as store:
            store.set_fact("name", name)
            self.identity, self.id = store.identity, store.identity.id

    def __getattr__(self, operation):
        return lambda **fields: perform(getattr(requests, operation)(**fields), self.name)

    def room(self, name="team"):
        with closing(IdentityStore(self.name)) as store:
            return store.room(name)

    async def reads(self, **fields):
        return [message.text for message in (await self.Receive(**fields)).messages]

    async def admit(self, key, *people):
        for person in people:
            await person.Join(key=key)
            await self.DecideJoin(id=person.id, approve=True)


@contextmanager
def postgres():
    """The URL of a new server, on a socket in a private folder."""
    if not (POSTGRES / "initdb").exists():
        pytest.skip("PostgreSQL is not installed: run .ci/install-tools")
    folder = Path(tempfile.mkdtemp(prefix="pg"))  # a socket's path must be short
    # It refuses root. In a user namespace, root is an ordinary user who can still read the clone.
    user = ["unshare", "--map-user=65534", "--map-group=65534"] if os.getuid() == 0 else []

    def run(program, *args):
        argv = [*user, POSTGRES / program, "-D", folder / "data", *args]
        subprocess.run(argv, check=True, cwd=folder, stdout=subprocess.DEVNULL)

    try:
        run("initdb", "--no-sync", "--auth=trust", "--username=hub", "--encoding=UTF8")
        run("pg_ctl", "start", "-l", folder / "log", "-o", f"-k {folder} -c listen_addresses=")
        try:
            yield f"postgresql://hub@/postgres?host={quote(str(folder))}"
        finally:
            run("pg_ctl", "stop", "-m", "immediate")
    finally:
        shutil.rmtree(folder)
