"""crew.db, as a daemon that was killed in mid-turn left it."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from parley.crew import tables
from parley.crew.home import crew_folder
from tests.support.crew import Daemon, run, say, todos

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent


@pytest.mark.parametrize("workflow", ["PENDING", "ERROR"])
def test_a_daemon_finishes_the_work_in_version_1(home, project, cast, workflow):
    """A turn is taken again even if its workflow has ended without it."""
    dump = (HERE / "crew/v1/crew.sql").read_text("utf-8").replace("/project", str(project))
    crew_folder().mkdir(parents=True)
    with closing(sqlite3.connect(crew_folder() / "crew.db")) as database:
        database.executescript(dump.replace("'PENDING','wake'", f"'{workflow}','wake'"))
    assert all(f'INSERT INTO "{name}"' in dump for name in tables.metadata.tables)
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
