from contextlib import closing

from parley.engine.storage.database import Database
from parley.engine.storage.history import History
from tests.support.command import wait_until
from tests.support.samples import AGREE, CRITIQUE, plan
from tests.support.terminal import Terminal


def test_a_debate_killed_in_mid_turn_resumes_without_repeating_a_turn(parley, agents, project):
    agents.add("ann", turns=[plan("First."), ["Half a", " turn."], plan("Second."), AGREE])
    agents.add("bob", turns=[CRITIQUE, AGREE])
    with parley.start("debate", "How?", "--plan", "plan.md") as process:
        wait_until(lambda: len(agents.prompts("ann")) == 2)
        process.kill()
    with closing(Database()) as database:
        (killed,) = History(database).recent([project])
    assert (killed.status, (project / "plan.md").read_text()) == ("interrupted", "First.\n")

    result = parley.json("debate", "--resume", killed.run, "--plan", "plan.md")
    assert (result["agreed"], len(result["turns"]), len(result["attempts"])) == (True, 5, 3)
    assert agents.prompts("ann")[2] == agents.prompts("ann")[1]
    assert (project / "plan.md").read_text() == "Second.\n"


def test_pars_debate_with_a_marker_is_a_conversation(parley, agents):
    agents.add("ann", "Ledger?")
    agents.add("bob", "AGREED")
    line = ("debate", "--a", "ann", "--b", "bob", "-p", "Name?", "--until", "AGREED")
    result = parley.json(*line)
    assert (result["kind"], len(result["turns"])) == ("converse", 2)
    assert "has no plan" in parley(*line, "--plan", "plan.md", status=2).stderr


def test_the_plan_never_replaces_a_file_of_the_users(parley, agents):
    agents.add("ann")
    assert "Name a new file" in parley("debate", "How?", "--plan", "ledger.py", status=2).stderr


def test_a_debate_starts_from_the_users_plan_and_resumes_in_that_order(parley, agents, project):
    agents.add("ann", plan("Second."))
    agents.add("bob", CRITIQUE)
    (mine := project / "mine.md").write_text("Café first.\r\n", "utf-8-sig")
    start = ("debate", "--from-plan", "mine.md")
    assert parley.json(*start, "--turns", "1")["answer"] == "Café first."
    result = parley.json("debate", "--resume", "last", "--turns", "1")
    assert ([turn["speaker"] for turn in result["turns"]], result["version"]) == (["bob", "ann"], 2)

    assert "write over" in parley(*start, "--plan", "./mine.md", status=2).stderr
    assert "takes no" in parley(*start, "--resume", "last", status=2).stderr
    mine.write_text("\n")
    assert "is empty" in parley(*start, status=2).stderr


def test_what_is_typed_steers_both_agents_and_can_stop_them(project, agents):
    agents.add("ann", turns=[plan("First."), AGREE, AGREE])
    agents.add("bob", turns=[["Thinking", AGREE], CRITIQUE])
    with Terminal(project, "debate", "How?", "--turns", "4") as terminal:
        terminal.shows("ann (proposer)", "Thinking")
        terminal.child.sendline("Mind the backups.")
        terminal.shows("You said: Mind the backups.")
        agents.release("bob")
        terminal.shows("No agreement", "No rollback.", "--resume")
    assert all("Mind the backups." in agents.prompts(name)[1] for name in ("ann", "bob"))

    agents.add("ann", fault="hang")
    with Terminal(project, "converse", "Name?") as terminal:
        terminal.shows("ann (speaker)")
        terminal.child.sendline("/stop")
        assert terminal.exit_status() == 130


def test_moves_are_shown_as_labels_and_not_as_tags(parley, agents):
    agents.add("ann", plan("If a < b, é."), fault="split")
    agents.add("bob", CRITIQUE, fault="split")
    shown = parley("debate", "How?", "--turns", "2").stdout
    for text in (shown, parley("runs", "show", "last", "--format", "markdown").stdout):
        assert "Critique:\n- No rollback." in text
        assert "critique>" not in text
    assert "──\nPlan:\nIf a < b, é.\n\n── bob" in shown


def test_a_tag_with_attributes_is_a_label_too(parley, agents):
    agents.add("ann", plan("First."))
    agents.add("bob", '<respond>Fine.</respond>\n<agree version="1"/>', fault="split")
    shown = parley("debate", "How?", "--turns", "2").stdout
    assert "Reply:\nFine.\nAgree:\n" in shown


def test_converse_takes_pars_flags(parley, agents):
    agents.add("ann", "One.")
    agents.add("bob", "Two.")
    flags = ["--a", "ann", "--b", "bob", "--b-model", "m", "--turns", "2", "--no-yolo"]
    assert parley("converse", *flags, "--topic", "Name?").stdout.startswith(
        "── ann (speaker) ──\nOne.\n\n── bob:m (speaker) ──\nTwo.\n"
    )


def test_a_debate_is_steered_from_another_terminal(parley, agents):
    agents.add("ann", turns=[plan("First."), AGREE])
    agents.add("bob", turns=[["Thinking", AGREE], AGREE])
    with parley.start("debate", "How?") as process:
        wait_until(lambda: agents.prompts("bob"))
        parley("runs", "steer", "last", "Mind the backups.")
        agents.release("bob")
        assert process.wait() == 0
    assert all("Mind the backups." in agents.prompts(name)[1] for name in ("ann", "bob"))
    assert "not a running" in parley("runs", "steer", "last", "Late.", status=2).stderr


def test_a_resume_takes_another_seat_and_passes_over_no_option(parley, agents):
    agents.add("ann", turns=[plan("First."), AGREE])
    agents.add("bob", fault="hang")
    agents.add("cat", AGREE)
    stopped = parley("debate", "How?", "--turns", "1", "--plan", "a plan.md", "--yolo").stderr
    assert "--plan 'a plan.md'" in stopped
    assert "stays read-only" in stopped

    resume = ("--resume", "last")
    assert "takes no" in parley("debate", *resume, "--file", "ledger.py", status=2).stderr
    assert "is a debate" in parley("converse", *resume, status=2).stderr
    assert "timed out" in parley("debate", *resume, "--timeout", "0.1s", status=1).stderr
    result = parley.json("debate", *resume, "--b", "cat", "--timeout", "5m")
    assert (result["panel"], result["agreed"]) == (["ann", "cat"], True)
