"""What runs store: parley.db, and the worktrees that a crash leaves."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from parley.engine.retry import retry
from parley.engine.storage.database import STEPS, Database
from parley.engine.storage.history import History
from tests.support.forked import ForkedCommand
from tests.support.platforms import posix_only
from tests.support.samples import VERDICT

HERE = Path(__file__).parent
CRASHED = "0123456789"
PARTIAL_FUSE = "5e0471ed8b"


@pytest.fixture
def data(home, project, request):
    """A data folder of version 1, or of the one asked for, whose runs were made in `project`."""
    (data := home / "parley").mkdir()
    dump = (HERE / f"runs/v{getattr(request, 'param', 1)}/parley.sql").read_text("utf-8")
    with closing(sqlite3.connect(data / "parley.db")) as connection:
        connection.executescript(dump.replace("/project", project.as_posix()))
    return data


def change(data, statement):
    with closing(sqlite3.connect(data / "parley.db")) as connection:
        connection.executescript(statement)


def test_version_1_opens_whole(data):
    with closing(Database()) as database:
        history = History(database)
        runs = [history.result(summary.run) for summary in reversed(history.recent(None))]
        assert [history.request(run.run).kind for run in runs] == [run.kind for run in runs]
        ask, fuse, compare, debate, converse, review, crashed = runs
        assert retry(history, fuse.run)[0].kept.keys() == {"ann", "bob"}
        assert database.rows("select agent, model from quota") == [("cat", "")]
    assert (ask.answer, fuse.answer) == ("Déjà vu.", "Use a with block.")
    assert (compare.patches[0].files[0].path, compare.patches[0].check.exit_code) == ("a.txt", 0)
    assert (debate.version, len(converse.turns), review.findings[0].start_line) == (1, 2, 5)
    assert (crashed.status, crashed.attempts[0].text) == ("interrupted", "Déjà vu.")


@posix_only("paths like the stored ones")
def test_a_run_of_version_1_is_retried_without_paying_twice(data, parley, agents):
    for name in ("ann", "bob", "cat"):
        agents.add(name, judge=VERDICT)
    result = parley.json("runs", "retry", PARTIAL_FUSE)
    reused = [attempt["target"] for attempt in result["attempts"] if attempt["reused"]]
    assert (result["status"], reused) == ("complete", ["ann", "bob"])
    assert result["heard"] == ["ann", "bob", "cat"]


@pytest.mark.parametrize("data", [2], indirect=True)
def test_version_2_opens_whole(data, parley, repo):
    with closing(Database()) as database:
        history = History(database)
        fuse, review = (history.result(summary.run) for summary in history.recent(None))
        assert (history.request(review.run).intent, fuse.answer) == (
            "Déjà vu.",
            "Use a with block.",
        )
    assert [attempt.role for attempt in review.attempts] == ["panelist", "panelist", "grouper"]
    (leak,) = parley.json("findings")["findings"]
    (division,) = parley.json("findings", "--dismissed")["findings"]
    assert (leak["sources"], division["dismissal"]) == (["ann", "bob"], "Never empty.")


def test_a_worktree_of_version_1_stays_until_its_patch_is_saved(data, parley, project):
    shutil.copytree(HERE / "worktrees/v1", data / "worktrees")
    ForkedCommand(project, disk_is_full=True)("runs", "diff", CRASHED, status=1)
    change(data, f"pragma user_version = {len(STEPS) + 1}")
    assert "newer Parley" in parley("runs", "diff", CRASHED, status=1).stderr
    change(data, f"pragma user_version = {len(STEPS)}")
    assert parley("runs", "diff", CRASHED).stdout.endswith("-old\n+new\n")
    assert not any((data / "worktrees").iterdir())


@posix_only("paths like the stored ones")
def test_a_damaged_run_is_named_and_can_be_deleted(data, parley):
    change(data, f"update runs set summary = '{{', result = '{{' where id = '{CRASHED}'")
    for words in (["list"], ["stats"], ["show", CRASHED]):
        assert f"parley runs delete {CRASHED}" in parley("runs", *words, status=1).stderr
    parley("runs", "delete", CRASHED)
    assert len(parley.json("runs")) == 6


def test_on_a_full_disk_nothing_is_spent_or_lost(data, parley, project, agents):
    agents.add("ann")
    for words in (["ask", "Why?"], ["runs", "prune", "--all"]):
        done = ForkedCommand(project, disk_is_full=True)(*words, status=1)
        assert "Check free space" in done.stderr
    assert (agents.started("ann"), len(parley.json("runs"))) == (0, 7)
