from contextlib import closing

from parley.engine.database import Database
from parley.engine.history import History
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


def test_the_plan_never_replaces_a_file_of_the_users(parley, agents):
    agents.add("ann")
    assert "Name a new file" in parley("debate", "How?", "--plan", "ledger.py", status=2).stderr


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


def test_converse_takes_pars_flags(parley, agents):
    agents.add("ann", "One.")
    agents.add("bob", "Two.")
    flags = ["--a", "ann", "--b", "bob", "--b-model", "m", "--turns", "2", "--no-yolo"]
    assert parley("converse", *flags, "--topic", "Name?").stdout.startswith(
        "── ann (speaker) ──\nOne.\n\n── bob:m (speaker) ──\nTwo.\n"
    )
