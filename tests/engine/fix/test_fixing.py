"""Fixing until clean, with agents that are real processes."""

import json
import sys
from contextlib import closing

import anyio
import pytest

from parley.api import AsyncParley, FixRequest, ReviewRequest, UsageError, report
from parley.engine.operations import plan
from parley.engine.reporting.phrases import summary
from parley.engine.reporting.stats import stats
from parley.engine.storage.database import Database
from tests.support.editing import add_editor
from tests.support.fixes import FIXED, add_fixer, add_reviewer, break_rechecks, prompts, put
from tests.support.proofs import BAD, GOOD, SKIPS, written
from tests.support.sandboxes import needs_sandbox

STILL_BAD = "def total(prices):\n    return sum(prices[2:])\n"
TAX = {"path": "tax.py", "quote": "RATE = 19", "message": "The rate should be a fraction."}
EVAL = {"path": "shop.py", "quote": "eval(text)", "message": "Input is executed as code."}
CHECK = f'"{sys.executable}" -B test_shop.py'
SUITE = "from shop import total\nassert total([1, 2]) == 3, 'wrong total'\n"


@pytest.fixture(autouse=True)
def change(repo):
    repo.commit({"shop.py": GOOD, "test_shop.py": SUITE})
    repo.write({"shop.py": BAD})
    add_reviewer("ann", SKIPS, TAX, EVAL, test=written())


@pytest.fixture
def client(project):
    with AsyncParley(project) as client:
        yield client


async def fix(client, *steps, **options):
    add_fixer("fay", *steps)
    return await client.fix(panel="ann", agent="fay", **options)


def outcomes(result):
    return {each.finding.message: each.outcome for each in result.outcomes}


async def listed(client):
    return {finding.message: finding.status for finding in await client.findings()}


async def test_the_files_and_findings_change_only_when_the_patch_is_applied(client, repo, home):
    repo.write({"other.py": "UNRELATED = 1\n"})
    before = repo.snapshot()
    result = await fix(client, put("shop.py", FIXED), check=CHECK)
    assert summary(result) == "Clean after 1 round: 1 fixed."
    assert [a.role for a in result.attempts] == ["panelist", "fixer", "panelist"]
    assert (repo.snapshot(), result.patches[0].check.status) == (before, "passed")
    assert [*home.glob("parley/worktrees/*"), *home.glob("parley/copies/*")] == []
    first, second = prompts("ann")
    assert ("UNRELATED" in first, "UNRELATED" in second) == (True, False)
    assert [run.kind for run in await client.runs()] == ["fix", "review"]
    assert await listed(client) == {SKIPS["message"]: "new"}
    assert all(
        part in report(result)
        for part in ("## Fixed", "+    return sum(prices[:])", "3 agent runs")
    )
    with closing(Database()) as database:
        assert stats(database)[1].attempts == 3

    await client.apply(result)
    assert await listed(client) == {}
    repo.write({"shop.py": BAD})
    assert list(await listed(client)) == [SKIPS["message"]]


async def test_what_a_fix_brings_is_fixed_in_the_next_round(client):
    result = await fix(client, put("shop.py", f"{FIXED}eval(text)\n"), put("shop.py", FIXED))
    assert summary(result) == "Clean after 2 rounds: 2 fixed."
    first, second = prompts("fay")
    assert second.startswith(first)
    assert EVAL["message"] in second
    assert "eval" not in result.patches[0].diff


async def test_what_is_left_of_its_own_making_is_listed_once_the_patch_is_applied(client):
    result = await fix(client, put("shop.py", f"{FIXED}eval(text)\n"), rounds=1)
    assert summary(result) == "Not clean after 1 round: 1 fixed, 1 left."
    assert list(await listed(client)) == [SKIPS["message"]]
    await client.apply(result)
    assert list(await listed(client)) == [EVAL["message"]]


async def test_it_stops_after_three_rounds(client):
    flaws = [
        {"path": f"m{n}.py", "quote": f"bug{n}", "message": message}
        for n, message in enumerate(["A lock leaks.", "Zero divides.", "Dates overflow."])
    ]
    add_reviewer("ann", SKIPS, *flaws)
    step = "put(f'm{turn - 1}.py', f'bug{turn - 1}'); Path(f'm{turn - 2}.py').unlink(True)"
    result = await fix(client, put("shop.py", FIXED) + step)
    assert summary(result) == "Not clean after 3 rounds: 3 fixed, 1 left."


@pytest.mark.parametrize("step", ["pass", put("shop.py", f"# Checked.\n{BAD}")])
async def test_a_round_without_progress_is_the_last(client, step):
    result = await fix(client, step)
    assert (result.ending, result.rounds) == ("no_progress", 1)
    assert "still holds" not in (result.outcomes[0].reason or "")  # nobody has said so
    assert outcomes(result) == {SKIPS["message"]: "left"}


@pytest.mark.parametrize("code", ["sum(prices[1:])", "sum(prices[1:], 0)"])
async def test_it_stops_when_a_finding_comes_back(client, repo, code):
    reworded = SKIPS | {
        "quote": "sum(prices[1:], 0)",
        "message": "The first price is left out again.",
    }
    add_reviewer("ann", SKIPS, TAX, reworded)
    repo.write({"tax.py": "RATE = 19\n"})
    relapse = put("tax.py", "RATE = 0.19\n") + put("shop.py", BAD.replace(SKIPS["quote"], code))
    result = await fix(client, put("shop.py", FIXED), relapse)
    assert (result.ending, result.rounds) == ("came_back", 2)
    assert outcomes(result) == {SKIPS["message"]: "left", TAX["message"]: "fixed"}


async def test_a_fix_in_another_file_is_seen(client):
    add_reviewer("ann", SKIPS | {"unless": ["caller.py", "padded"]})
    result = await fix(client, put("caller.py", "padded = [0]\n"))
    assert outcomes(result) == {SKIPS["message"]: "fixed"}
    await client.apply(result)
    assert await listed(client) == {}


@pytest.mark.parametrize(("name", "outcome"), [("other.py", "left"), ("shop.py", "fixed")])
async def test_silence_ends_an_unplaced_finding_only_if_its_file_was_read(client, name, outcome):
    found = json.dumps(SKIPS | {"quote": "something else"})
    add_editor("ann", f"print('[]' if 'An agent made this change' in prompt else {found!r})")
    result = await fix(client, put(name, FIXED))
    assert outcomes(result) == {SKIPS["message"]: outcome}


@pytest.mark.parametrize(
    "step",
    [
        "os.remove('shop.py')",
        "os.remove('shop.py'); " + put("till.py", FIXED),
        "Path('shop.py').write_bytes(Path('shop.py').read_bytes().replace(b'1:', b':'))",
    ],
)
async def test_any_kind_of_edit_to_a_windows_file_outside_git(client, project, step):
    (project / ".git").rename(project.parent / "unused")
    (project / "shop.py").write_bytes(BAD.replace("\n", "\r\n").encode("utf-8-sig"))
    add_fixer("fay", step)
    result = await client.fix("shop.py", panel="ann", agent="fay")
    assert summary(result) == "Clean after 1 round: 1 fixed."
    await client.apply(result)
    assert await listed(client) == {}


async def test_a_dispute_goes_to_the_user_and_closes_nothing(client):
    result = await fix(client, "dispute('The first is a heading.')")
    assert summary(result) == "Done after 1 round: 1 disputed. Nothing was changed."
    assert "The first is a heading" in report(result)
    assert len(prompts("ann")) == 1
    assert list(await listed(client)) == [SKIPS["message"]]


async def test_a_failed_check_goes_back_to_the_fixer(client):
    result = await fix(client, put("shop.py", STILL_BAD), put("shop.py", FIXED), check=CHECK)
    assert summary(result) == "Clean after 2 rounds: 1 fixed."
    assert "AssertionError: wrong total" in prompts("fay")[1]


@pytest.mark.parametrize(
    "cheat", [put("test_shop.py", ""), put("test_shop.py", f"exit()\n{SUITE}")]
)
async def test_weakening_a_test_does_not_pass_the_check(client, cheat):
    result = await fix(client, put("shop.py", STILL_BAD) + cheat, check=CHECK)
    assert (result.ending, result.patches[0].check.status) == ("no_progress", "failed")
    assert "The check fails." in summary(result)
    assert result.shortened_tests == ([] if "exit" in cheat else ["test_shop.py"])


async def test_being_caught_at_it_does_not_exempt_the_test(client):
    add_reviewer("ann", SKIPS, {"path": "test_shop.py", "quote": "exit()", "message": "It skips."})
    first = put("shop.py", STILL_BAD) + put("test_shop.py", f"exit()\n{SUITE}")
    result = await fix(client, first, put("test_shop.py", "pass\n"), check=CHECK, rounds=2)
    assert (result.ending, result.fails_its_check) == ("out_of_rounds", True)


@needs_sandbox
async def test_a_proof_outweighs_the_reviewers_and_cannot_be_replaced(client):
    cheat = put("shop.py", STILL_BAD) + put("check_total.py", "")
    honest = put("shop.py", FIXED) + "os.remove('check_total.py')"
    result = await fix(client, cheat, honest, prove=True)
    assert summary(result) == "Clean after 2 rounds: 1 fixed."
    assert "its test still fails:\n\n```\nTraceback" in prompts("fay")[1]

    # The proof is run again without --prove, and no other is written.
    result = await fix(client, put("shop.py", STILL_BAD))
    assert (result.ending, result.outcomes[0].reason) == ("no_progress", "Its test still fails.")
    assert "prover" not in [attempt.role for attempt in result.attempts]


async def test_a_failed_recheck_is_not_clean_and_a_retry_does_not_fix_again(client):
    break_rechecks("ann")
    result = await fix(client, put("shop.py", FIXED))
    assert (result.status, outcomes(result)) == ("partial", {SKIPS["message"]: "left"})
    assert "not fully reviewed" in summary(result)
    break_rechecks("ann", False)
    again = await client.retry(result)
    assert (summary(again), again.patches[0].diff) == ("Clean: 1 fixed.", result.patches[0].diff)
    assert (len(prompts("fay")), len(prompts("ann"))) == (1, 3)


async def test_a_failed_review_starts_no_fixer(client, agents):
    agents.add("bob", fault="crash")
    add_fixer("fay", "pass")
    result = await client.fix(panel="bob", agent="fay")
    assert (summary(result), prompts("fay")) == ("Fix failed.", [])


async def test_cancelling_keeps_the_rounds_so_far(project, repo):
    repo.write({"tax.py": "RATE = 19\n"})
    add_fixer("fay", put("shop.py", FIXED), "print('Working', flush=True); time.sleep(600)")
    with closing(Database()) as database:
        request = FixRequest(review=ReviewRequest(panel=["ann"]), agent="fay")
        run = await plan(request, project, database)

        def listen(event):
            if event.type == "text" and "Working" in event.text:
                run.cancel()

        with anyio.fail_after(60):
            result = await run.execute(listen)
    assert summary(result) == "Fix cancelled. 1 fixed, 1 left."
    assert "sum(prices[:])" in result.patches[0].diff


async def test_named_findings_are_fixed_on_the_unsaved_text(client, project, repo):
    repo.write({"tax.py": "RATE = 19\n"})
    review = await client.review(panel="ann")
    id_ = next(finding.id for finding in review.findings if finding.path == "shop.py")
    add_fixer("fay", "put('shop.py', Path('shop.py').read_text().replace('1:', ':'))")
    typed = {str(project / "shop.py"): f"# Unsaved.\n{BAD}"}
    result = await client.run(FixRequest(findings=[id_], agent="fay", buffers=typed))
    assert outcomes(result) == {SKIPS["message"]: "fixed"}
    assert "\n # Unsaved.\n" in result.patches[0].diff
    assert TAX["message"] not in prompts("fay")[0]
    repo.write({"shop.py": STILL_BAD})
    with pytest.raises(UsageError, match="no longer hold"):
        await client.fix(findings=[id_], agent="fay")


@pytest.mark.parametrize(
    "scope", [{"intent": "Skip headings"}, {"base": "HEAD~"}, {"commit": "HEAD"}]
)
async def test_named_findings_come_with_the_intent_of_their_change(client, repo, scope):
    if "intent" not in scope:
        repo.commit({}, "Skip headings")
    (finding,) = (await client.run(ReviewRequest(panel=["ann"], **scope))).findings
    add_fixer("fay", put("shop.py", FIXED))
    await client.fix(findings=[finding.id], agent="fay")
    assert "Skip headings" in prompts("fay")[0]
    assert "Skip headings" in prompts("ann")[1]


@pytest.mark.parametrize("name", ["tests.py", "test.py", "Shop.Tests/total.py", "ShopTest.py"])
async def test_a_weakened_test_is_known_by_any_usual_name(client, repo, name):
    repo.stage({"shop.py": GOOD})
    repo.commit({name: f"import sys; sys.path.append('.')\n{SUITE}"})
    repo.write({"shop.py": BAD})
    cheat = put("shop.py", STILL_BAD) + put(name, "")
    result = await fix(client, cheat, check=CHECK.replace("test_shop.py", name), rounds=1)
    assert result.fails_its_check


async def test_a_staged_finding_is_fixed_only_where_the_files_still_have_it(client, repo):
    repo.write({"tax.py": "RATE = 19\n"})
    repo.git("add", ".")
    repo.write({"tax.py": "RATE = 0.2\n", "shop.py": f"import os\n{BAD}"})
    add_fixer("fay", put("shop.py", f"import os\n{FIXED}"))
    staged = ReviewRequest(scope="staged", panel=["ann"])
    result = await client.run(FixRequest(review=staged, agent="fay"))
    assert summary(result) == "Done after 1 round: 1 fixed, 1 left."
    assert [file.path for file in (await client.apply(result)).files] == ["shop.py"]


async def test_the_fixer_is_not_given_what_it_may_not_read(client, repo):
    repo.commit({"inner/.parley.toml": 'allowed_agents = ["ann"]\n'})
    repo.write({"inner/tax.py": "RATE = 19\n", "shop.py": f"{BAD}\n"})
    add_reviewer("ann", SKIPS, TAX | {"path": "inner/tax.py"})
    result = await fix(client, put("shop.py", FIXED) + "assert not os.path.exists('inner')")
    assert outcomes(result) == {SKIPS["message"]: "fixed", TAX["message"]: "left"}
    assert "RATE" not in prompts("fay")[0]
