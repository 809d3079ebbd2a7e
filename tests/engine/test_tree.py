from contextlib import closing

import pytest

from parley.engine.files.tree import project_fingerprint
from parley.engine.project import Project
from parley.engine.storage.database import Database
from tests.support.repository import Repository
from tests.support.samples import LEDGER


async def state(folder):
    with closing(Database()) as database:
        return await project_fingerprint(Project(folder, database))


@pytest.mark.parametrize("in_git", [True, False])
async def test_the_state_follows_what_the_files_hold(project, in_git):
    repo = Repository(project, init=in_git)
    if in_git:
        repo.commit({})
    states = [await state(project)]
    for edit in ({"ledger.py": "a"}, {"ledger.py": "b"}, {"new/c.py": "c"}, {"ledger.py": None}):
        repo.write(edit)
        states.append(await state(project))
    assert len(set(states) - {None}) == 5

    repo.write({"ledger.py": LEDGER, "new/c.py": None})
    assert await state(project) == states[0]


async def test_a_commit_counts_and_so_does_an_edit_in_a_submodule(repo, project):
    inner = Repository(project / "inner")
    inner.commit({"a.py": "a"})
    states = {await state(project)}
    repo.commit({})
    states.add(await state(project))
    inner.write({"a.py": "b"})
    assert len({*states, await state(project)} - {None}) == 3


async def test_a_broken_repository_has_no_state(project):
    (project / ".git").write_text("nonsense")
    assert await state(project) is None
