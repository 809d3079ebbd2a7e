"""The second try after a failed check, and the blind judge."""

import sys
from contextlib import closing

import pytest

from parley.engine.compare.applying import apply_run_patch, stacking_warning
from parley.engine.reporting.report import report
from parley.engine.requests import CompareRequest
from parley.engine.storage.database import Database
from tests.support.editing import add_editor, writing
from tests.support.engine import carry_out
from tests.support.fixes import add_fixer, prompts, put

CHECK = f'"{sys.executable}" check.py'
JUDGE = """
import re
assert not re.search("fay|gus", prompt) and "Its check failed" in prompt
best = next(part[0] for part in prompt.split("# Reply of Panelist ") if "+right" in part)
print(f"Panelist {best} passes.\\n\\n**Recommended:** Panelist {best}")
"""


@pytest.fixture(autouse=True)
def checked(repo):
    code = "open('built', 'w')\nassert open('a.txt').read() == 'right', 'not right'\n"
    repo.commit({"check.py": code})


async def compare(project, *panel, **fields):
    request = CompareRequest(prompt="Do.", panel=list(panel), write=True, check=CHECK, **fields)
    return await carry_out(request, project)


async def test_a_failed_check_earns_one_more_try(project):
    add_fixer("fay", put("a.txt", "wrong"), put("a.txt", "right"))
    add_fixer("gus", put("a.txt", "wrong"))
    add_fixer("hal", put("a.txt", "right"))
    result = await compare(project, "fay", "gus", "hal", concurrency=1)
    assert [patch.check.status for patch in result.patches] == ["passed", "failed", "passed"]
    assert [len(prompts(name)) for name in result.panel] == [2, 2, 1]
    assert "AssertionError: not right" in prompts("fay")[1]
    assert [file.path for file in result.patches[0].files] == ["a.txt"]
    assert report(result).count("+right") == 2


async def test_a_second_try_that_fails_does_not_fail_the_run(project):
    add_fixer("fay", put("a.txt", "wrong"), "sys.exit(1)")
    result = await compare(project, "fay")
    assert (result.status, result.patches[0].check.status) == ("complete", "failed")
    assert [attempt.role for attempt in result.failures] == ["fixer"]


async def test_the_judge_recommends_a_patch_without_knowing_whose_it_is(project):
    add_editor("fay", writing("a.txt", "wrong", "This is fay's work."))
    add_editor("gus", writing("a.txt", "right"))
    add_editor("jo", JUDGE)
    result = await compare(project, "fay", "gus", judge="jo", second_try=False)
    assert [attempt.role for attempt in result.attempts] == ["panelist", "panelist", "judge"]
    assert (result.recommendation.target, result.recommendation.reason) == ("gus", "gus passes.")
    assert "## jo recommends gus" in report(result)

    add_editor("jo", "print('Both have merit.')")
    result = await compare(project, "fay", "gus", judge="jo", second_try=False)
    assert (result.status, result.recommendation, len(result.patches)) == ("partial", None, 2)


async def test_a_patch_stacks_only_on_those_that_it_was_made_without(project):
    for name in ("fay", "gus", "hal"):
        add_editor(name, writing(f"{name}.txt", "Mine."))
    first = await compare(project, "fay", second_try=False)
    rival = await compare(project, "gus", second_try=False)
    with closing(Database()) as database:
        await apply_run_patch(first, None, database=database)
        assert f"on top of that of fay in run {first.run}" in await stacking_warning(
            rival, None, database
        )
        later = await compare(project, "hal", second_try=False)
        assert await stacking_warning(later, None, database) is None
        (project / "fay.txt").unlink()
        assert await stacking_warning(rival, None, database) is None
