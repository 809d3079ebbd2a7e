import sqlite3
import stat
from contextlib import closing

import pytest

from parley.engine.storage.database import Database
from parley.engine.storage.history import History
from tests.support.command import wait_until
from tests.support.platforms import WINDOWS


@pytest.fixture
def history():
    with closing(Database()) as database:
        yield History(database)


def test_a_run_reopens_whole_and_is_private(parley, agents, history, home):
    agents.add("ann", "Né 😀")
    printed = parley.json("fuse", "Why?")
    assert history.result(printed["run"]).model_dump(mode="json") == printed
    assert history.request(printed["run"]).prompt == "Why?"
    modes = {stat.S_IMODE(file.stat().st_mode) for file in home.glob("parley/parley.db*")}
    assert WINDOWS or modes == {0o600}
    assert list(home.glob("parley/locks/*")) == []


def test_another_process_sees_a_run_and_can_cancel_it(parley, agents, history, project):
    agents.add("ann", ["So far", "."], gate=True)
    with parley.start("ask", "Why?") as process:
        (run,) = wait_until(lambda: history.recent([project]))
        wait_until(lambda: [a for a in history.result(run.run).attempts if a.text == "So far"])
        assert history.result(run.run).status == "running"
        history.request_cancel(run.run)
        assert process.wait() == 130
    assert history.result(run.run).status == "cancelled"


def test_data_that_cannot_be_used_is_left_alone_and_nothing_is_spent(parley, agents, home):
    agents.add("ann")
    file = home / "parley" / "parley.db"
    with closing(sqlite3.connect(file)) as connection:
        connection.execute("pragma user_version = 999")
    for content, message in ((file.read_bytes(), "newer Parley"), (b"junk" * 999, "Move the file")):
        file.write_bytes(content)
        assert message in parley("ask", "-h", "ann", "Why?", status=1).stderr
        assert file.read_bytes() == content
    assert agents.started("ann") == 0
