"""crew.db, as a daemon that was killed in mid-turn left it."""

import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sql

from parley.crew import tables
from parley.crew.daemon_files import crew_folder
from parley.crew.edits import records
from parley.crew.store import CrewStore
from tests.support.crew import Daemon, run, say, todos
from tests.support.hub import postgres

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent


@pytest.mark.parametrize("workflow", ["PENDING", "ERROR"])
def test_a_daemon_finishes_the_work_in_version_1(home, project, cast, workflow):
    """A turn is taken again even if its workflow has ended without it."""
    dump = (HERE / "crew/v1/crew.sql").read_text("utf-8").replace("/project", str(project))
    crew_folder().mkdir(parents=True)
    with closing(sqlite3.connect(crew_folder() / "crew.db")) as database:
        database.executescript(dump.replace("'PENDING','wake'", f"'{workflow}','wake'"))
    cast.on("perf", "Measure it", say("Fast."))
    cast.on("lead", "Fast", todos("Check.", "Ship."), say("Released."))
    cast.on("security", "Approved", run("echo audited >> log"))

    with Daemon(home, project) as daemon:
        lead = daemon.reaches("8ecfd50d27", "Done")
        daemon.reaches(daemon.Decide(ask=daemon.asked().id, allow=True).id, "Dormant")
        (sweep,), (memory,) = daemon.ListMissions().missions, daemon.ListMemories().memories
        assert daemon.messages(sweep.session) == [("mission:sweep", "task", "Sweep")]
    said = [entry.text for entry in lead.entries if entry.kind != "tool"]
    assert said == ["Release the ledger", "Déjà vu.", "Measure it", "Fast.", "Released."]
    assert (project / "log").read_text().split() == ["audited"]
    assert memory.text == "The ledger rounds half to even."


def load(file, dump):
    file.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(file)) as database:
        database.executescript(dump)
    return file


def test_version_1_is_upgraded_whole_on_postgresql(tmp_path):
    file = load(tmp_path / "crew.db", (HERE / "crew/v1/crew.sql").read_text("utf-8"))
    source = sql.create_engine(f"sqlite:///{file}", poolclass=sql.NullPool)
    with source.connect() as db:
        old = [t for t in tables.metadata.sorted_tables if sql.inspect(db).has_table(t.name)]
        stored = {table: db.execute(table.select()).mappings().all() for table in old}
    with postgres() as url:
        with psycopg.connect(url) as db:
            db.execute((HERE / "crew/v1/postgres.sql").read_text("utf-8"))
        target = sql.create_engine(url.replace(":", "+psycopg:", 1), poolclass=sql.NullPool)
        with target.begin() as db:
            for table, rows in stored.items():
                db.execute(table.insert(), [dict(row) for row in rows])
        CrewStore(url).close()
        with closing(CrewStore(url)) as store, store.writing() as db:
            assert db.scalar(tables.version.select()) == tables.VERSION
            for table in set(old) - {tables.version}:
                found = db.execute(table.select()).mappings().all()
                assert sorted(map(str, found)) == sorted(map(str, stored[table]))
            session = db.execute(tables.sessions.select()).first()
            edit = records.RecordedChange(
                Path("/project/a"), records.FileContent(0o100644, b"\xff\0"), None
            )
            records.add(db, session, [edit], is_finished=True)
            assert records.of_turn(db, session.id, session.turn) == [edit]


def test_a_turn_that_version_2_stored_is_undone(home, project, cast):
    dump = (HERE / "crew/v2/crew.sql").read_text("utf-8").replace("/project", str(project))
    assert all(f"CREATE TABLE {name} " in dump for name in tables.metadata.tables)
    load(crew_folder() / "crew.db", dump)
    (project / "notes").write_bytes(b"new\n")
    with Daemon(home, project) as daemon:
        daemon.Undo(session=daemon.ListSessions().sessions[0].id)
    assert (project / "notes").read_bytes() == b"old\n"
