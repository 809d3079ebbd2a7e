import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from parley.engine.sessions.catalog import SessionCatalog
from parley.engine.sessions.index import VERSION, index_file
from parley.engine.sessions.refresh import folder_identity
from tests.support import sessions
from tests.support.forked import ForkedCommand
from tests.support.sessions import titles

STORED = Path(__file__).with_name("sessions-index") / "v1" / "sessions.sql"


def execute(script):
    index_file().parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(index_file())) as index:
        index.executescript(script)


def test_version_1_is_rebuilt_from_the_sessions(project):
    file = sessions.claude(project, "Read anew.", "The bucket leaks in the café.")
    os.utime(file, (1_780_000_000, 1_780_000_000))
    folder = os.fsdecode(folder_identity(str(project)))
    execute(STORED.read_text("utf-8").format(store=file.parents[1], file=file, folder=folder))
    listing = SessionCatalog(project).list(query="cafe")
    assert ([session.info.title for session in listing.sessions], listing.skipped) == (
        ["Read anew."],
        [],
    )


@pytest.mark.parametrize(
    ("script", "disk_is_full", "cause"),
    [
        (f"pragma user_version = {VERSION + 1}", False, "a newer Parley wrote it"),
        ("", True, "disk"),
    ],
)
def test_an_index_that_cannot_be_used_is_named_and_kept(script, disk_is_full, cause, project):
    sessions.claude(project, "one")
    assert titles(project, query="one") == ["one"]
    execute(script)
    before = index_file().read_bytes()
    sessions.claude(project, "two")
    done = ForkedCommand(project, disk_is_full=disk_is_full)("resume", "--list", "--search", "two")
    assert done.stdout.endswith(" two\n")
    assert done.stderr.startswith(f"Skipped the index {index_file()}: {cause}")
    assert index_file().read_bytes() == before
