"""A dismissal stays with its code when git gives the file another name."""

from contextlib import closing

import pytest

from parley.engine.project import Project
from parley.engine.review.project_findings import ProjectFindings
from parley.engine.storage.database import Database
from tests.support.engine import review
from tests.support.samples import LEAK, LEDGER, findings

MOVE, COMMIT = "mv ledger.py lib/bööks.py", "commit --allow-empty -am Move"


@pytest.fixture
async def dismissed(repo, project, agents):
    """Dismisses the leak, and then gives the files that have a dismissal."""
    (project / "lib").mkdir()
    agents.add("ann", findings(LEAK))
    (leak,) = (await review(project, "ledger.py")).findings

    async def paths():
        project_findings = await ProjectFindings.of(Project(project, database))
        return [finding.path for finding in project_findings.findings("dismissed")]

    with closing(Database()) as database:
        ProjectFindings(Project(project, database)).dismiss(leak.id, None)
        yield paths


@pytest.mark.parametrize(
    ("commands", "name"),
    [
        ([MOVE], "lib/bööks.py"),
        ([MOVE, COMMIT, COMMIT], "lib/bööks.py"),
        ([MOVE, COMMIT, "mv lib src", COMMIT], "src/bööks.py"),
    ],
)
async def test_a_review_under_the_new_name_keeps_it(repo, project, dismissed, commands, name):
    for command in commands:
        repo.git(*command.split())
    repo.write({name: f"# Moved.\n{LEDGER}"})
    result = await review(project, name)
    assert (result.findings, [finding.path for finding in result.dismissed]) == ([], [name])


async def test_it_goes_to_a_branch_and_back(repo, dismissed):
    for command in ("checkout -b topic", MOVE, COMMIT):
        repo.git(*command.split())
    assert await dismissed() == ["lib/bööks.py"]
    repo.git("checkout", "main")
    assert await dismissed() == ["ledger.py"]


async def test_a_copy_that_was_there_before_does_not_take_it(repo, dismissed):
    repo.commit({"twin.py": LEDGER})
    repo.commit({"ledger.py": None})
    assert await dismissed() == []
    repo.git("revert", "--no-edit", "HEAD")
    assert await dismissed() == ["ledger.py"]


async def test_reviewing_a_commit_with_the_old_name_does_not_undo_it(repo, project, dismissed):
    repo.git(*MOVE.split())
    repo.git(*COMMIT.split())
    await review(project, commit="HEAD~")
    assert await dismissed() == ["lib/bööks.py"]
