"""`parley review --fix`."""

import json

import pytest

from tests.support.command import wait_until
from tests.support.fixes import FIXED, add_fixer, add_reviewer, prompts, put
from tests.support.proofs import BAD, GOOD, SKIPS
from tests.support.terminal import Terminal

FIX = ("review", "--panel", "ann", "--fix", "--with", "fay")


@pytest.fixture(autouse=True)
def change(repo):
    repo.commit({"shop.py": GOOD})
    repo.write({"shop.py": BAD})
    add_reviewer("ann", SKIPS)
    add_fixer("fay", put("shop.py", FIXED))


def test_fix_from_a_subfolder_then_read_and_apply_the_patch(parley, project):
    (project / "docs").mkdir()
    ran = parley(*FIX, "--cwd", project / "docs", "--fail-on", "error", status=3)
    assert "fixed shop.py:2: The first price is left out." in ran.stdout
    assert "Clean after 1 round: 1 fixed." in ran.stdout
    assert "3 agent runs" in ran.stderr
    assert "+    return sum(prices[:])\n" in parley("runs", "diff").stdout
    parley("runs", "apply")
    assert (project / "shop.py").read_text() == FIXED
    assert json.loads(parley("findings", "--format", "json").stdout)["findings"] == []


@pytest.mark.parametrize(("answer", "text"), [("y", FIXED), ("n", BAD)], ids=["yes", "no"])
def test_a_terminal_offers_the_one_patch_with_a_yes_or_no_question(project, answer, text):
    with Terminal(project, *FIX) as terminal:
        terminal.shows("Apply this patch? [y/N]")
        terminal.child.sendline(answer)
        assert terminal.exit_status() == 0
    assert (project / "shop.py").read_text() == text


def test_findings_with_too_few_votes_are_not_fixed(parley):
    add_reviewer("bob")
    ran = parley(*FIX, "--panel", "ann,bob", "--min-votes", 2)
    assert "Nothing was given to the fixer: 1 skipped." in ran.stdout
    assert prompts("fay") == []


def test_a_dry_run_and_bad_options_spend_nothing(parley):
    assert "# fixer: fay" in parley(*FIX, "--dry-run").stdout
    for words, said in [
        (("review", "--check", "true"), "Add --fix"),
        ((*FIX, "--rounds", 0), "rounds"),
        ((*FIX, "--with", "nobody"), "nobody"),
        ((*FIX, "--pr", 7, "--check", "true"), "outside the sandbox"),
    ]:
        assert said in parley(*words, status=2).stderr
    assert prompts("ann") == []


def test_a_crash_keeps_the_patch_and_a_retry_goes_on_from_it(parley, home):
    add_fixer("fay", put("shop.py", FIXED) + "time.sleep(600)")
    process = parley.start(*FIX)
    edited = "parley/worktrees/*/0/*/shop.py"
    wait_until(lambda: [file for file in home.glob(edited) if file.read_text() == FIXED])
    process.kill()
    process.communicate()
    assert "not fully reviewed" in parley("runs", "show").stdout
    assert "Clean: 1 fixed." in parley("runs", "retry").stdout
    assert (len(prompts("fay")), len(prompts("ann"))) == (1, 2)
