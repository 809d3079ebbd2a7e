"""`ask`, `fuse`, `review` and `doctor`, as a script and a person see them."""

import json
import signal
import subprocess
import sys

import pytest

from parley.cli.doctor import doctor
from tests.support.command import configure, wait_until
from tests.support.platforms import posix_only
from tests.support.samples import DIVISION, LEAK, VERDICT, findings
from tests.support.terminal import Terminal


def test_ask_prints_only_the_answer(parley, agents):
    agents.add("ann", "Because.\n")
    done = parley("ask", "-h", "ann", "-p", "Why?")
    assert (done.stdout, done.stderr, agents.prompts("ann")) == ("Because.\n", "", ["Why?"])


def test_a_megabyte_of_piped_text_arrives_whole_before_the_prompt(parley, agents):
    agents.add("ann")
    piped = "Zürich 東京 😀\r\n" * 60_000 + "end"
    parley("ask", "Why?", stdin=piped)
    assert agents.prompts("ann") == [f"{piped}\n\nWhy?"]


def test_input_that_stays_open_and_silent_does_not_hang_a_run(parley, agents):
    agents.add("ann", "Because.")
    with parley.start("ask", "Why?", stdin=subprocess.PIPE) as process:
        assert process.stdout.read() == "Because.\n"


def test_fuse_in_each_format(parley, agents):
    agents.add("ann", "Close it.", judge=VERDICT)
    result = parley.json("fuse", "Why?", "--file", "ledger.py:4-6")
    assert (result["status"], result["answer"]) == ("complete", "Use a with block.")
    assert result["blind_spots"] == ["Nobody handled a missing file."]
    assert {"target", "status", "text", "error", "seconds", "usage"} <= result["attempts"][0].keys()
    assert "Lines 4-6, selected" in agents.prompts("ann")[0]
    assert parley("fuse", "Why?").stdout.startswith(
        "Use a with block.\n\n## Where the panel agreed"
    )
    assert "## Replies" in parley("fuse", "Why?", "--format", "markdown").stdout


def test_review_prints_places_that_an_editor_can_jump_to(parley, agents):
    agents.add("ann", findings(DIVISION | {"replacement": "mean(amounts)"}))
    assert parley("review", "ledger.py:9-10").stdout == (
        "ledger.py:10: error: Division by zero when amounts is empty.\n"
        "    | sum(amounts) / len(amounts)\n"
        "    + mean(amounts)\n"
        f"    {parley.json('findings')['findings'][0]['id']}, new, 1 vote: ann\n\n"
        "1 finding in 1 file, reviewed by ann.\n"
    )


def test_a_dry_run_shows_the_calls_and_makes_none(parley, agents):
    agents.add("ann")
    calls = parley.json("fuse", "Why?", "--dry-run")["calls"]
    assert [(call["role"], call["prompt"]) for call in calls] == [
        ("panelist", "Why?"),
        ("panelist", "Why?"),
        ("judge", None),
    ]
    assert calls[0]["invocation"]["args"] == agents.command("ann")[1:]
    assert agents.started("ann") == 0


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        (["ask", "Why?"], 1, "Log in"),
        (["review", "ledger.py"], 1, "Log in"),
        (["ask"], 2, "There is no prompt"),
        (["ask", "-h", "anne", "Why?"], 2, "Did you mean ann?"),
        (["fuse", "--panel", "quick", "Why?"], 2, "no agent or saved panel called 'quick'"),
        (["ask", "Why?", "--timeout", "soon"], 2, "such as 90s"),
        (["ask", "Why?", "--cwd", "nowhere"], 2, "not a folder"),
        (["review", "ledger.py:0"], 2, "greater than or equal to 1"),
        (["review", "x" * 300], 2, "too long" if sys.version_info < (3, 14) else "no file"),
        (["ask", "caf\udce9?"], 2, "UTF-8"),
        (["reveiw"], 2, "review"),
    ],
)
def test_exit_statuses(parley, agents, args, status, message):
    agents.add("ann", fault=401)
    assert message in parley(*args, status=status).stderr


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
@posix_only("signals")
def test_a_signal_ends_the_agents_and_keeps_what_had_arrived(parley, agents, name):
    agents.add("ann", "Done.")
    agents.add("bob", fault="hang")
    with parley.start("fuse", "Why?", "--format", "json", "--panel", "bob,ann") as process:
        wait_until(lambda: agents.prompts("bob") and agents.prompts("ann"))
        process.send_signal(getattr(signal, name))
        result = json.load(process.stdout)
    assert (process.returncode, result["status"]) == (130, "cancelled")
    wait_until(lambda: not agents.alive())


def test_a_terminal_shows_live_progress_and_ctrl_c_keeps_the_findings(project, agents):
    agents.add("ann", findings(LEAK))
    agents.add("bob", ["Reading the file", "."], gate=True)
    with Terminal(project, "review", "ledger.py") as terminal:
        terminal.shows("✓ ann", "writing", "1 finding so far")
        terminal.child.sendintr()
        assert terminal.exit_status() == 130
        terminal.shows(LEAK["message"], "Review cancelled.")
    wait_until(lambda: not agents.alive())


@pytest.mark.parametrize("args", [["ask", "Why?"], ["review", "ledger.py"]])
@pytest.mark.parametrize("form", ["text", "markdown", "json"])
def test_a_reply_cannot_steer_the_terminal(project, agents, args, form):
    hostile = "\x1b]0;title\x07 \x9b31m &#27;]0;title"
    agents.add("ann", hostile + "\n" + findings({"message": hostile}))
    with Terminal(project, *args, "--format", form) as terminal:
        assert terminal.exit_status() == 0
        terminal.shows("0;title")
        assert b"\x1b]0;" not in terminal.raw
        assert "\x9b".encode() not in terminal.raw


def test_doctor_gives_each_agents_state_and_remedy(parley, agents):
    agents.add("ann")
    found = parley.json("doctor")
    states = {agent["name"]: agent["state"] for agent in found["agents"]}
    assert (states["claude"], states["ann"], found["panel"]) == ("not_installed", "ready", ["ann"])
    assert found["agents"][0]["remedy"] in parley("doctor").stdout


def test_ask_tells_a_terminal_who_answered(project, agents):
    agents.add("ann", "Because.")
    with Terminal(project, "ask", "Why?") as terminal:
        terminal.shows("Because.", "Answered by ann.")


@posix_only("sh")
def test_with_no_agent_ready_a_few_are_suggested_and_an_installed_one_first(parley, home):
    (home / "bin" / "gemini").write_text("#!/bin/sh\n")
    (home / "bin" / "gemini").chmod(0o755)
    _, *suggested, last = parley("ask", "Why?", status=1).stderr.splitlines()
    assert [line.partition(":")[0] for line in suggested] == ["gemini", "claude", "codex"]
    assert "parley doctor" in last


def test_doctor_does_not_promise_analysers_that_are_missing(project, monkeypatch, capsys):
    monkeypatch.setattr("parley.adapters.analysers.find_program", lambda *_: None)
    doctor(project)
    assert "Default panel: none. To review or ask, first set up" in capsys.readouterr().out


def test_doctor_tells_a_terminal_what_it_is_waiting_for(project):
    with Terminal(project, "doctor") as terminal:
        terminal.shows("Asking each installed agent", "Default panel")


def test_half_an_answer_is_printed_when_the_agent_fails(parley, agents):
    agents.add("ann", ["Half an", " answer."], fault="crash")
    assert parley("ask", "Why?", status=1).stdout == "## ann (unfinished)\n\nHalf an\n"


def test_a_loose_file_does_not_open_up_the_home_that_it_is_in(parley, home):
    script = "import os; print(os.listdir())"
    configure(f"agents.ls.command = {json.dumps([sys.executable, '-c', script])}")
    (home / "note.py").write_text("pass\n")
    assert parley("ask", "Why?", "--file", home / "note.py").stdout == "[]\n"
    assert parley("ask", "Why?", "--file", "ledger.py").stdout == "['ledger.py']\n"


def test_the_judges_answer_is_shown_as_it_is_written(project, agents):
    agents.add("ann")
    agents.add("cat", judge=["Close the file.\nThen test it.\n", "That is all."], gate=True)
    with Terminal(project, "fuse", "Why?", "--panel", "ann,ann", "--judge", "cat") as terminal:
        terminal.shows("Close the file.", "Then test it.")
        agents.release("cat")
        assert terminal.exit_status() == 0
        assert terminal.screen.count("Close the file.") == 1
