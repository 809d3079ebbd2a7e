"""`compare`, as a script and a person see it."""

import json
import signal

import pytest

from tests.support.command import configure, wait_until
from tests.support.editing import add_editor, writing
from tests.support.platforms import posix_only
from tests.support.terminal import Terminal


def test_results_come_in_target_order_and_one_failure_exits_1(parley, agents):
    add_editor(
        "ann", "print('# First'); print('warning: old', 'chatter', sep='\\n', file=sys.stderr)"
    )
    agents.add("bob", fault="crash")
    words = ("run", "Why?", "-t", "bob", "--target", "ann:big@high", "-t", "ann")
    result = parley.json(*words, status=1)
    assert [(a["target"], a["status"], a["exit_code"]) for a in result["attempts"]] == [
        ("bob", "failed", 1),
        ("ann:big@high", "complete", 0),
        ("ann", "complete", 0),
    ]
    for form in ("text", "markdown"):
        printed = parley(*words, "--format", form, status=1).stdout
        assert printed.index("## bob (failed") < printed.index("## ann:big@high (")
        assert "# First\n\nIt logged:\n\n```\nwarning: old\n```" in printed


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["-t", "ann", "--concurrency", "0"], "greater than or equal to 1"),
        (["-t", "ann", "--check", "true"], "--write"),
        (["-t", "ann", "--panel", "ann"], "Give one of them"),
        (["-t", "ann", "-t", "anne"], "Did you mean ann?"),
        (["-t", "ann", "-t", "amazon-q", "--write"], "cannot be given edit access"),
    ],
)
def test_bad_usage_spends_nothing(parley, agents, args, message):
    agents.add("ann")
    assert message in parley("compare", "Why?", *args, status=2).stderr
    assert agents.started("ann") == 0


def test_the_dashboard_shows_the_queue_and_ctrl_c_keeps_what_had_arrived(project, agents):
    agents.add("ann", "**Whole** answer.")
    agents.add("bob", ["Half an", " answer."], gate=True)
    agents.add("cat")
    with Terminal(project, "compare", "Why?", "--panel", "ann,bob,cat", "--concurrency", "1") as t:
        t.shows("✓ ann", "Half an", "cat waiting")
        t.child.sendintr()
        assert t.exit_status() == 130
        t.shows("Whole answer.", "bob (cancelled", "Half an", "cat (cancelled")
    assert agents.started("cat") == 0
    wait_until(lambda: not agents.alive())


def test_a_second_ctrl_c_exits_at_once(project, tmp_path):
    # When it is asked to end, this agent stops Parley, so that the second key comes in time.
    stopped = tmp_path / "stopped"
    stop = f"lambda *_: (os.kill(os.getppid(), signal.SIGSTOP), Path('{stopped}').touch())"
    add_editor(
        "ann",
        f"import signal; signal.signal(signal.SIGTERM, {stop})\n"
        "print('Working', flush=True); time.sleep(600)",
    )
    with Terminal(project, "compare", "Why?", "-t", "ann") as terminal:
        terminal.shows("Working")
        terminal.child.sendintr()
        wait_until(stopped.exists)
        terminal.child.sendintr()
        terminal.shows("^C")
        terminal.child.kill(signal.SIGCONT)
        assert terminal.exit_status() == 130
        assert "cancelled" not in terminal.screen
        assert not terminal.cursor_is_hidden


def test_with_no_target_a_terminal_gets_a_picker_and_a_script_the_default(parley, project, agents):
    for name in ("ann", "bob"):
        agents.add(name, f"From {name}.")
    configure('panels.duo = ["bob", "bob"]')
    assert parley.json("compare", "Why?")["panel"] == ["ann", "bob"]
    with Terminal(project, "compare", "Why?") as terminal:
        terminal.shows("1  ann", "3  duo  panel: bob, bob", "Enter for ann, bob:")
        terminal.child.sendline("9")
        terminal.shows("There is no agent called '9'")
        terminal.child.sendline("3, 1@high")
        assert terminal.exit_status() == 0
        terminal.shows("bob#2 (", "ann@high (")


def test_write_mode_shows_patches_side_by_side_and_applies_the_chosen_one(repo, project):
    add_editor("ann", writing("n.txt", "one\n"))
    add_editor("bob", writing("n.txt", "two\n"))
    words = ("compare", "Count.", "--panel", "ann,bob", "--write", "--check", "grep two n.txt")
    with Terminal(project, *words) as terminal:
        terminal.shows("+one", "+two", "the check passed for bob", "Apply a patch? 1 ann, 2 bob")
        assert ["(check)", "failed", "passed"] in map(str.split, terminal.screen.split("\n"))
        assert not (project / "n.txt").exists()
        terminal.child.sendline("2")
        assert terminal.exit_status() == 0
    assert repo.git("status", "--short") == "?? n.txt\n"
    assert (project / "n.txt").read_text() == "two\n"


@posix_only("sh")
def test_an_attempt_that_is_cut_off_keeps_its_stderr(parley, home, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "plainwords")
    script = home / "bin/agy"  # which waits its turn, and so is reached by another way
    script.write_text(
        f"#!/bin/sh\necho retrying $MY_TOKEN >&2\nread -r line\necho > {home}/up\n"
        """echo '{"step_update": {"step_type": "agent_response", "text_delta": "Half"}}'\n"""
        "sleep 600\n"
    )
    script.chmod(0o700)
    configure(f'agents.ann.command = ["{script}"]')
    with parley.start("compare", "Why?\n", "--panel", "ann,agy", "--format", "json") as process:
        wait_until((home / "up").exists)
        wait_until(
            lambda: [bool(a["text"]) for a in parley.json("runs", "show")["attempts"]] == [True] * 2
        )
        process.terminate()
        attempts = json.load(process.stdout)["attempts"]
    assert [(a["status"], a["stderr"]) for a in attempts] == [("cancelled", "retrying ***\n")] * 2


def test_loose_words_after_run_are_not_a_paid_prompt(parley, agents):
    agents.add("ann")
    assert "in quotes" in parley("run", "the", "tests", status=2).stderr
    assert agents.started("ann") == 0


def test_a_terminal_asks_before_one_patch_goes_on_top_of_another(parley, project):
    for name in ("ann", "bob"):
        add_editor(name, writing(f"{name}.txt", "Mine."))
    parley("compare", "Add.", "--write", "-t", "ann", "-t", "bob")
    parley("runs", "apply", "last", "ann")
    for answer, status in (("", 2), ("y", 0)):
        with Terminal(project, "runs", "apply", "last", "bob") as terminal:
            terminal.shows("on top of that of ann", "Apply it too?")
            terminal.child.sendline(answer)
            assert terminal.exit_status() == status
        assert (project / "bob.txt").exists() == bool(answer)
