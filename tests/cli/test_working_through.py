"""Working through a review's findings in a terminal."""

import json

import pytest

from parley.adapters.base import Usage
from parley.engine.reporting.phrases import total_cost
from parley.engine.results import Attempt, ReviewResult
from tests.support.command import wait_until
from tests.support.samples import CLEAN, DIVISION, LEAK, LEAK_REWORDED, LEDGER, VERDICT, findings
from tests.support.terminal import Terminal

FIX = "sum(amounts) / max(len(amounts), 1)"
UNUSED = {"quote": "import json", "message": "Slow to import.", "severity": "info"}


@pytest.fixture
def ids(parley, agents):
    """The leak has two votes, and the error and the note have one each."""
    agents.add("ann", findings(LEAK, DIVISION | {"replacement": FIX}, UNUSED), judge=VERDICT)
    agents.add("bob", findings(LEAK_REWORDED))
    return [finding["id"] for finding in parley.json("review", "ledger.py")["findings"]]


def listed(parley, *options):
    return [finding["id"] for finding in parley.json("findings", *options)["findings"]]


def test_show_has_everyones_words_the_code_and_the_fix(parley, ids):
    shown = parley("findings", "show", ids[0][:5], ids[1][:5].upper()).stdout
    assert f"ann (warning): {LEAK['message']}" in shown
    assert f"bob (warning): {LEAK_REWORDED['message']}" in shown
    assert "      4  def load(path):\n>     5      file = open(path)\n" in shown
    assert f"+ {FIX}" in shown
    parley("findings", "dismiss", ids[0], "--reason", "It is a script.")
    (finding,) = parley.json("findings", "show", ids[0])["findings"]
    assert finding["dismissal"] == "It is a script."


def test_several_ids_are_taken_at_once_or_not_at_all(parley, ids):
    parley("findings", "dismiss", ids[0], "zzz", status=2)
    parley("findings", "dismiss", "", status=2)
    assert listed(parley) == ids
    parley("findings", "dismiss", ids[0][:5], ids[2][:5], ids[2])
    assert listed(parley) == [ids[1]]
    parley("findings", "restore", ids[0][:5], ids[2][:5])
    assert listed(parley) == ids


def test_the_start_of_several_ids_is_refused(parley, agents, project):
    (project / "many.py").write_text("".join(f"value_{n} = {n}\n" for n in range(17)))
    agents.add("ann", findings(*({"line": n + 1, "message": f"`value_{n}`!"} for n in range(17))))
    starts = [finding["id"][0] for finding in parley.json("review", "many.py")["findings"]]
    shared = next(start for start in starts if starts.count(start) > 1)
    assert "could be" in parley("findings", "dismiss", shared, status=2).stderr


def test_filters(parley, ids):
    assert listed(parley, "--min-votes", "2") == ids[:1]
    assert listed(parley, "--severity", "warning") == ids[:2]
    assert listed(parley, "--severity", "error", "--limit", "1") == ids[1:2]
    assert "hide 3 of them" in parley("findings", "--min-votes", "3").stdout


def test_a_walk_asks_dismisses_applies_and_hands_over(parley, project, ids):
    with Terminal(project, "findings", "walk") as terminal:
        for seen, keys in (
            (["1 of 3", LEAK_REWORDED["message"], "[d] dismiss"], "s"),
            (["Use a with block.", "Fused from"], "d"),
            (["Why?"], "A script.\n"),
            (["2 of 3", "[a] apply"], "a"),
            (["Changed ledger.py:10", "3 of 3"], "f"),
        ):
            terminal.shows(*seen)
            wait_until(lambda: keys.endswith("\n") or not terminal.child.getecho())  # noqa: B023
            terminal.child.send(keys)
        terminal.shows("# Findings to fix", "## ledger.py, line 1")
        assert terminal.exit_status() == 0
    assert FIX in (project / "ledger.py").read_text()
    assert [f["dismissal"] for f in parley.json("findings", "--dismissed")["findings"]] == [
        "A script."
    ]


def test_a_walk_needs_a_terminal(parley, project, ids):
    assert "needs a terminal" in parley("findings", "walk", status=2).stderr
    assert (project / "ledger.py").read_text() == LEDGER


def test_a_review_ends_with_its_time_and_the_next_step(parley, agents):
    agents.add("ann", findings(LEAK))
    agents.add("bob", fault="crash")
    *_, cost, retry, walk = parley("review", "ledger.py").stderr.splitlines()
    assert cost.startswith("It took ")
    assert cost.endswith(" s and 2 agent runs.")
    assert ("parley runs retry" in retry, "parley findings walk" in walk) == (True, True)


def test_a_cost_says_whose_it_is_and_leaves_out_what_was_reused():
    def attempt(name, cost, **fields):
        usage = Usage(input_tokens=1000, output_tokens=5, cost_usd=cost)
        return Attempt(target=name, agent=name, usage=usage, **fields)

    attempts = [attempt("ann", 0.25), attempt("bob", None), attempt("cat", 9, reused=True)]
    assert total_cost(ReviewResult(title="", folder="", seconds=42, attempts=attempts)) == (
        "It took 42.0 s and 2 agent runs, with 2,000 tokens in and 10 out, at $0.25 for ann alone."
    )


def test_a_finding_is_readable_while_its_reviewer_still_writes(project, agents):
    agents.add("ann", [findings(LEAK), ""], gate=True)
    with Terminal(project, "review", "ledger.py") as terminal:
        terminal.shows(f"ledger.py:5: warning: {LEAK['message']}")
        assert '"quote"' not in terminal.screen
        assert "to finish" not in terminal.screen


def test_one_key_finishes_without_a_straggler_and_a_retry_asks_it(parley, project, agents):
    agents.add("ann", findings(DIVISION))
    agents.add("bob", CLEAN, gate=True)
    gate = ("--min-votes", "2", "--fail-on", "error")
    with Terminal(project, "review", "ledger.py", *gate) as terminal:
        terminal.shows("Press f to finish without bob.", DIVISION["message"])
        assert len(listed(parley)) == 1
        terminal.child.send("f")
        terminal.shows("Review incomplete", "The review fell short")
        assert terminal.exit_status() == 1
        assert terminal.child.getecho()
    assert agents.alive() == []
    agents.add("bob", findings(DIVISION))
    (finding,) = json.loads(parley("runs", "retry", "--format", "json").stdout)["findings"]
    assert (finding["votes"], len(agents.prompts("ann"))) == (2, 1)
