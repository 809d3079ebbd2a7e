import pytest

from tests.support.forked import ForkedCommand
from tests.support.platforms import install_script
from tests.support.samples import CLEAN, DIVISION, LEAK, LEAK_REWORDED, LEDGER, VERDICT, findings
from tests.support.terminal import Terminal

FIX = {"replacement": "with open(path) as file:\n    pass"}


@pytest.fixture
def ids(parley, agents):
    """Of the leak and the division, after a review."""
    agents.add("ann", findings(LEAK | FIX, DIVISION), judge=VERDICT)
    agents.add("bob", findings(LEAK_REWORDED))
    return [finding["id"] for finding in parley.json("review", "ledger.py")["findings"]]


def lines(parley, *options):
    return [finding["start_line"] for finding in parley.json("findings", *options)["findings"]]


def test_findings_are_listed_where_their_code_now_is(parley, project, ids):
    (project / "ledger.py").write_text("\n" + LEDGER.replace("sum(", "total("))
    assert lines(parley) == [6, 11]
    assert f"{ids[1]}, changed, not re-checked, 1 vote" in parley("findings").stdout
    assert f"{ids[0]}, new, 2 votes: ann, bob" in parley("findings").stdout


def test_dismiss_and_restore(parley, ids):
    parley("findings", "dismiss", ids[0], "--reason", "Short-lived.")
    assert (lines(parley), lines(parley, "--dismissed")) == ([10], [5])
    assert "Dismissed: Short-lived." in parley("findings", "--dismissed").stdout
    parley("findings", "restore", ids[0])
    assert lines(parley) == [5, 10]
    assert "goes before" in parley("findings", "--cwd", "..", "dismiss", ids[0], status=2).stderr
    refusal = parley("findings", "restore", ids[0], status=2).stderr
    assert "no dismissed finding" in refusal
    assert "`parley findings --dismissed` lists them." in refusal


def test_apply_changes_no_other_byte(parley, project, agents):
    file = project / "ledger.py"
    file.write_bytes(LEDGER.replace("\n", "\r\n").encode("utf-8-sig"))
    file.chmod(0o755)
    agents.add("ann", findings(LEAK | FIX))
    (leak,) = parley.json("review", "ledger.py")["findings"]
    parley("findings", "apply", leak["id"])

    fixed = LEDGER.replace("file = open(path)", "with open(path) as file:\n        pass")
    assert file.read_bytes() == fixed.replace("\n", "\r\n").encode("utf-8-sig")
    assert (file.stat().st_mode & 0o777, lines(parley)) == (0o755, [])


@pytest.mark.parametrize("edit", [("open(path)", "open(name)"), ("    file =", "        file =")])
def test_a_fix_for_code_that_has_changed_is_refused(parley, project, ids, edit):
    (project / "ledger.py").write_text(LEDGER.replace(*edit))
    parley("findings", "apply", ids[0], status=2)
    assert (project / "ledger.py").read_text() == LEDGER.replace(*edit)


def test_ask_the_panel_about_a_finding(parley, agents, ids):
    assert parley.json("findings", "ask", ids[1])["answer"] == "Use a with block."
    assert "Lines 10-10, selected" in agents.prompts("bob")[1]
    assert DIVISION["message"] in agents.prompts("bob")[1]


def test_fix_prints_the_task(parley, ids):
    everything, one = parley("findings", "fix").stdout, parley("findings", "fix", ids[1]).stdout
    assert [LEAK["message"] in task for task in (everything, one)] == [True, False]
    assert "## ledger.py, line 10 (error)" in one
    fused = parley.json("fuse", "Why?", "--file", "ledger.py:4-6")["run"]
    assert "Use a with block." in parley("findings", "fix", "--run", fused).stdout


def test_fix_with_starts_an_agent_on_the_task(parley, home, ids):
    code = r"print(open(re.search(r' in (.+\.md)', sys.argv[-1])[1], encoding='utf-8').read())"
    install_script(home / "bin" / "claude", f"import re, sys; {code}; sys.exit(7)")
    assert LEAK["message"] in parley("findings", "fix", "--with", "claude", status=7).stdout


def test_stats_say_what_became_of_each_agents_findings(parley, agents, ids):
    parley("findings", "apply", ids[0])
    parley("findings", "dismiss", ids[1])
    agents.add("ann", CLEAN)
    agents.add("bob", fault="crash")
    parley("review", "ledger.py")

    columns = ("target", "attempts", "failures", "findings", "seconded", "fixed", "dismissed")
    rows = [[agent[column] for column in columns] for agent in parley.json("runs", "stats")]
    assert rows == [["ann", 3, 0, 2, 1, 1, 1], ["bob", 2, 1, 1, 1, 1, 0]]
    assert parley("runs", "stats").stdout.splitlines()[1].split()[:3] == ["ann", "3", "0"]


def test_a_run_is_handed_over_in_its_own_project_without_what_was_dismissed(parley, home, ids):
    parley("findings", "dismiss", ids[0])
    (elsewhere := home / "elsewhere").mkdir()
    task = parley("findings", "fix", "--run", "last", "--cwd", str(elsewhere)).stdout
    assert [finding["message"] in task for finding in (LEAK, DIVISION)] == [False, True]


def test_asking_takes_the_options_of_a_run(parley, ids):
    planned = parley.json("findings", "ask", ids[0], "--dry-run", "--timeout", "9s")
    assert [call["role"] for call in planned["calls"]] == ["panelist", "panelist", "judge"]


def test_a_reused_review_is_followed_up_by_who_made_it(parley, agents):
    agents.add("ann", findings(LEAK))
    for _ in range(2):
        parley("review", "ledger.py", "--panel", "ann,ruff")
    planned = parley.json("runs", "follow-up", "last", "Why?", "--dry-run")
    assert [call["target"] for call in planned["calls"]] == ["ann"]


def test_on_a_full_disk_nothing_is_lost(parley, project, ids):
    for action in ("apply", "dismiss", "fix"):
        done = ForkedCommand(project, disk_is_full=True)("findings", action, ids[0], status=1)
        assert done.stderr.startswith("parley: Cannot")
    assert (lines(parley), (project / "ledger.py").read_text()) == ([5, 10], LEDGER)


def test_paths_are_given_from_the_folder_that_the_user_is_in(parley, repo, project, ids):
    parley.folder = project / "docs"
    parley.folder.mkdir()
    for command in (["findings"], ["review", "../ledger.py"]):
        assert "\n../ledger.py:10: error: " in parley(*command).stdout
    assert parley.json("findings")["findings"][0]["path"] == "ledger.py"


def test_a_narrow_terminal_breaks_no_word(project, ids):
    with Terminal(project, "findings", columns=36) as terminal:
        terminal.shows("2 open findings.")
        assert f"error: {DIVISION['message']}" in " ".join(terminal.screen.split())
        assert "\n    zero when" in terminal.screen
