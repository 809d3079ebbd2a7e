"""Each real CLI in a worktree, over two turns of one conversation."""

from contextlib import closing

import pytest

from parley.engine.operations import plan
from parley.engine.reporting.phrases import summary
from parley.engine.requests import CompareRequest, FixRequest, ReviewRequest
from parley.engine.storage.database import Database
from tests.support.fixes import add_reviewer
from tests.support.mock_model import Script
from tests.support.proofs import BAD, GOOD, SKIPS
from tests.support.real_clis import write_call

pytestmark = [pytest.mark.sealed, pytest.mark.usefixtures("real_agents")]


@pytest.mark.parametrize("name", ["claude", "codex", "gemini"])
async def test_a_fixers_second_round_goes_on_from_the_first(name, repo, project, model):
    repo.commit({"shop.py": GOOD})
    repo.write({"shop.py": BAD})
    add_reviewer("ann", SKIPS | {"unless": ["1.py", "x"]})
    request = FixRequest(review=ReviewRequest(panel=["ann"]), agent=name, check="cat 2.py")
    result = await writing_a_file_each_turn(request, name, project, model)
    assert summary(result) == "Clean after 2 rounds: 1 fixed."
    last = model.requests[-1].text
    assert last.index(SKIPS["message"]) < last.index("2.py: No such file")


@pytest.mark.parametrize("name", ["claude"])
async def test_a_second_try_in_a_comparison(name, project, model):
    request = CompareRequest(prompt="Do.", panel=[name], write=True, check="cat 2.py")
    result = await writing_a_file_each_turn(request, name, project, model)
    assert summary(result) == f"1 patch; the check passed for {name}."


async def writing_a_file_each_turn(request, name, project, model):
    with closing(Database()) as database:
        run = await plan(request, project, database)
        tree = database.worktrees.resolve() / run.result.run / "0" / project.name

        def script(event):
            if event.type == "attempt" and event.attempt.agent == name:
                files = [tree / f"{n + 1}.py" for n in range(event.attempt.round)]
                model.script = Script(calls=[write_call(name, file) for file in files])

        result = await run.execute(script)
    assert [file.path for file in result.patches[0].files] == ["1.py", "2.py"]
    assert not (project / "1.py").exists()
    return result
