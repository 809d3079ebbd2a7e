"""Who the daemon answers, and how it starts and ends."""

import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import httpx
import pytest

from parley.core.errors import ParleyError
from parley.crew import client, requests
from parley.crew.daemon_files import address_file, crew_folder
from parley.crew.store import CrewStore
from tests.support.channels import relaying
from tests.support.command import wait_until
from tests.support.crew import gate, set_config

pytestmark = pytest.mark.slow


def test_only_its_own_origin_with_the_right_token_is_answered(daemon, cast):
    cast.on("lead", "", gate("held"))
    session = daemon.task("Go")
    cast.reaches("held")
    (turns,) = [header["value"] for header in cast.notes("began")[0]["servers"][0]["headers"]]
    users = f"Bearer {daemon.token}"

    with httpx.Client(base_url=daemon.url, trust_env=False, verify=False) as http:

        def status(path, **headers):
            ping = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"} if path == "/mcp" else {}
            return http.post(path, json=ping, headers=headers).status_code

        assert status("/api/Status", authorization=users, origin=daemon.url) == 200
        assert status("/api/Status") == 401
        assert status("/api/Status", authorization=turns) == 401
        for origin in ("http://example.test", "null", "http://127.0.0.1:1"):
            assert status("/api/Status", authorization=users, origin=origin) == 403
        assert status("/api/Status", authorization=users, host="example.test") == 403
        assert status("/mcp", authorization=users) == 403
        assert status("/mcp", authorization=turns) == 200
        cast.open("held")
        daemon.reaches(session, "Dormant")
        wait_until(lambda: status("/mcp", authorization=turns) == 403)
        large = http.post("/api/Send", content=b" " * 4_000_001, headers={"authorization": users})
        assert large.status_code == 413

    files = [file for file in crew_folder().iterdir() if file.is_file()]
    assert sys.platform == "win32" or {file.stat().st_mode & 0o077 for file in files} == {0}


async def test_there_is_one_daemon_and_a_dead_one_is_not_sent_the_token(daemon, parley):
    assert "already running" in parley("crew", "up", "--port", 0, status=2).stderr
    assert (await client.perform(requests.Status())).database == "SQLite"
    daemon.kill()
    assert (address_file().exists(), client.daemon_address()) == (True, None)
    with pytest.raises(client.DaemonDownError):
        await client.perform(requests.Status())

    daemon.start().Shutdown()
    assert (daemon.process.wait(), address_file().exists()) == (0, False)


def test_a_port_in_use_is_explained(parley):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in parley("crew", "up", "--port", taken.getsockname()[1], status=2).stderr


def test_a_damaged_database_is_explained_and_left_alone(parley):
    crew_folder().mkdir(parents=True)
    (file := crew_folder() / "crew.db").write_bytes(b"not a database" * 100)
    assert f"Cannot use {file}" in parley("crew", "up", "--port", 0, status=1).stderr
    assert file.read_bytes() == b"not a database" * 100


def test_a_newer_database_is_refused(parley):
    crew_folder().mkdir(parents=True)
    with closing(sqlite3.connect(crew_folder() / "crew.db")) as database:
        database.executescript("create table crew_version as select 99 as number")
    assert "Upgrade Parley" in parley("crew", "up", "--port", 0, status=1).stderr


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://crew:open@sesame@/crew",
        "postgresql://crew:sesame/crew",
        "postgresql:/crew:sesame@/crew",
        "mysql://crew:sesame@/crew",
        "postgresql://crew:sesame@/crew?host={folder}",
    ],
)
def test_a_bad_url_is_explained_without_its_password(url, tmp_path):
    with pytest.raises(ParleyError, match="PostgreSQL") as refusal:
        CrewStore(url.format(folder=tmp_path))
    assert "sesame" not in str(refusal.value)


async def test_a_channel_with_no_folder_says_so_and_stops_nothing_else(cast):
    set_config(crew={"channels": {"telegram": {"allow": [7]}}})
    async with relaying() as relay:
        assert "no `folder`" in (await relay.Status()).channels["telegram"]


def test_the_rest_of_parley_loads_none_of_the_crew():
    program = (
        "import sys, parley.api, parley.cli.crew, parley.lsp.server, parley.mcp.server;"
        "print([m for m in sys.modules if m.startswith(('parley.crew.', 'dbos', 'sqlalchemy'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"


async def test_a_daemon_from_before_an_upgrade_is_named_as_the_cause(daemon):
    class Status(requests.Status):
        added_later: str = ""

    with pytest.raises(client.OtherVersionError):
        await client.perform(Status())
