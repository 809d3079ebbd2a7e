"""What reviews store: findings, and the hook with its claims."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from parley.engine.project import Project
from parley.engine.review.commit_hook import CommitHook
from parley.engine.review.project_findings import ProjectFindings
from parley.engine.review.prompting.cache import CachedFile
from parley.engine.storage.database import STEPS, Database

HERE = Path(__file__).parent
CLAIM = "7a1a9ca46462c85beffb907ed6a31e5f"  # on the diff that adds ledger.py


def store_version_1(folder, project):
    with closing(sqlite3.connect(folder / "parley.db")) as connection, connection:
        rows = (HERE / "findings/v1/findings.sql").read_text("utf-8")
        connection.executescript(f"{STEPS[0]}; pragma user_version = 1; {rows}")
        connection.execute("update findings set file = ?", [str(project / "ledger.py")])


def test_findings(project, tmp_path):
    store_version_1(tmp_path, project)
    with closing(Database(tmp_path)) as database:
        board = ProjectFindings(Project(project, database))
        (leak,), (division,) = board.findings(), board.findings("dismissed")
        ((coverage,),) = database.rows("select body from coverage")
    assert (leak.start_line, leak.sources, leak.vendors) == (5, ["ann", "bob"], 2)
    assert leak.replacement == "file = closing(open(path))"
    assert (division.start_line, division.dismissal) == (10, "Never empty.")
    assert CachedFile.model_validate_json(coverage).findings == [leak.id, division.id]


async def test_hook(repo, project):
    hook = await CommitHook.of(project)
    claim = await hook.reserve("HEAD")
    claim.unlink()
    shutil.copy(HERE / "hook/v1" / CLAIM, claim.parent)
    assert await hook.reserve("HEAD") is None
    assert hook.last_outcome() == "Commit 0123456789ab: No findings in 1 file, reviewed by ann."

    shutil.copy(HERE / "hook/v1/post-commit", hook.file)
    hook.file.chmod(0o755)
    await hook.install()
    assert await hook.is_on()
    shutil.copyfile(HERE / "hook/v1/post-commit", hook.file)
    await hook.remove()
    assert not hook.file.exists()


async def test_findings_in_a_worktree_join_the_branch_that_has_their_code(repo, project, tmp_path):
    repo.git("worktree", "add", "-b", "topic", worktree := tmp_path.resolve() / "worktree")
    store_version_1(tmp_path, worktree)
    with closing(Database(tmp_path)) as database:
        for folder in (worktree, project):
            board = await ProjectFindings.of(Project(folder, database))
            lines = [board.findings(state)[0].start_line for state in ("open", "dismissed")]
            assert (lines, board.other_lines_of_work()) == ([5, 10], [])
