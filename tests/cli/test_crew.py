"""`parley crew`, against a real daemon."""

import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from typer.testing import CliRunner

from parley.cli.crew import app
from parley.core.errors import ParleyError, UsageError
from parley.crew import client
from parley.crew.daemon_files import crew_folder
from tests.support.command import PARLEY
from tests.support.crew import gate, run, say, set_config, todos, tool, write

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _in_the_project(project, monkeypatch):
    monkeypatch.chdir(project)


def crew(line, stdin=None):
    """In this process, which is far quicker."""
    done = CliRunner().invoke(app, shlex.split(line), input=stdin, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout) if "--format json" in line else done.output


def refused(line, why, error=UsageError):
    with pytest.raises(error, match=why):
        crew(line)


def test_a_detached_crew_outlives_its_starter_and_logs_no_token(parley, cast, monkeypatch, home):
    refused("status", "parley crew up", ParleyError)
    assert "not running" in crew("down")
    try:
        parley("crew", "up", "--detach", "--port", 0)
        assert "already running" in crew("up --detach")
        assert "Sessions: none" in crew("status")
        token = client.daemon_address().token
        assert crew("console").strip().endswith(token)
        page = crew_folder() / "console.html"
        assert token in page.read_text()
        assert sys.platform == "win32" or page.stat().st_mode & 0o077 == 0
        doctor = parley("doctor").stdout
        assert "Crew: running. Agents that can work in one: actor" in doctor
        assert token not in doctor + client.log_file().read_text()
        assert not any("crew" in child.cmdline() for child in psutil.Process().children(True))

        port = client.daemon_address().url.rpartition(":")[2]
        with monkeypatch.context() as other:
            other.setenv("PARLEY_HOME", str(home / "other"))
            refused(f"up --detach --port {port}", "did not start. Cannot listen", ParleyError)
    finally:
        assert crew("down") == "Stopped.\n"
    assert client.daemon_address() is None


def test_a_task_is_followed_through_a_question_and_approvals(daemon, cast, project):
    cast.on("lead", "Ship", todos("Ask."), tool("ask_human", question="Which\x1b[2J port?"))
    cast.on("lead", "Answer: 80", run("touch bad\u200b"), run("touch good"))
    cast.on("lead", "Approved", run("touch good"), say("Shipped \x1b[31m."))
    followed = crew("start Ship it --follow")
    assert all(part in followed for part in ("  Ship it", "[x] Ask.", "is AwaitingHuman."))
    (question,) = crew("inbox --format json")
    refused(f"approve {question['id']}", "is a question")
    crew(f"answer {question['id'][:5]} 80")

    session = question["session"]
    assert "| touch bad⟨U+200B⟩" in crew(f"show {session} --follow")
    bad, good = (ask["id"] for ask in crew("inbox --format json"))
    crew(f"deny {bad} --reason Never")
    refused(f"approve {good}", "no terminal")
    refused(f"approve {good[:9]} --yes", "whole id")
    assert "| touch good" in crew(f"approve {good} --yes")
    refused(f"approve {good}", "settled already")
    assert crew(f"show {session} --follow --format json")["session"]["state"] == "Done"
    assert sorted(file.name for file in project.iterdir()) == ["good", "ledger.py"]
    whole = crew(f"show {session}")
    assert "Shipped" in whole
    assert "\x1b" not in whole + followed
    assert crew("inbox") == "Nothing is waiting for you.\n"


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_on_a_terminal_the_action_is_beside_the_question_and_enter_is_no(daemon, cast):
    cast.on("lead", "Go", run("rm -r build\n\nls"))
    daemon.task("Go")
    ask = daemon.asked()
    for typed, status, left in ((b"\n", 1, [ask]), (b"y\n", 0, [])):
        keyboard, terminal = os.openpty()
        os.write(keyboard, typed)
        argv = [*PARLEY, "crew", "approve", ask.id[:4]]
        streams = {"stdin": terminal, "stdout": subprocess.DEVNULL, "stderr": terminal}
        assert subprocess.run(argv, **streams, check=False).returncode == status
        screen = b""
        while b"once?" not in screen:
            screen += os.read(keyboard, 4096)
        os.close(keyboard)
        os.close(terminal)
        assert b"| rm -r build\r\n  | \r\n  | ls\r\nAllow exactly this (3 lines)" in screen
        assert daemon.Inbox().asks == left


def test_sessions_are_a_tree_that_can_be_stopped_and_deleted(daemon, cast):
    cast.on("lead", "Share", tool("delegate", expert="perf", task="Measure"))
    cast.on("perf", "Measure", tool("ask_human", question="How?"))
    cast.on("lead", "Again", gate("again"))
    assert "needs you" in crew("start Share --follow")
    _, lead, child = crew("sessions --here").splitlines()
    assert child.index("perf") == lead.index("lead") + 2
    session = lead.split()[0]
    refused(f"delete {session} --yes", "Stop it first")
    assert crew(f"stop {session}").endswith(" is Stopped.\n")
    assert " is Stopped. It has used" in crew(f"show {session}")
    assert crew("sessions").count("Stopped") == 2
    crew(f"send {session} Again")
    cast.reaches("again")
    crew(f"stop {session}")
    refused(f"delete {session}", "no terminal")
    crew(f"delete {session} --yes")
    assert crew("sessions --format json") == []
    assert crew("memory list") == "Nothing is remembered.\n"
    refused("start Go --access full", "cannot be given full")
    refused("start ' '", "task")


@pytest.mark.parametrize(
    "line",
    [
        *("approve a", "deny a", "answer a yes", "send a Go", "start Go", "console", "up"),
        *("up --detach", "persona edit lead --access full", "mission run nightly"),
    ],
)
def test_an_agent_cannot_act_as_the_user(line, monkeypatch):
    monkeypatch.setenv("PARLEY_DEPTH", "1")
    refused(line, "from inside an agent")


def test_nor_can_one_whose_shell_has_a_bare_environment():
    bare = (
        "import os, subprocess, sys; del os.environ['PARLEY_DEPTH']; subprocess.run(sys.argv[1:])"
    )
    argv = [sys.executable, "-c", bare, *PARLEY, "crew", "deny", "a"]
    env = os.environ | {"PARLEY_DEPTH": "1"}
    assert (
        b"inside an agent" in subprocess.run(argv, env=env, capture_output=True, check=True).stderr
    )


def test_help_needs_no_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "dbos", None)  # as if it were not installed
    for line in ("up", "persona list"):
        assert "Usage:" in crew(f"{line} --help")
        refused(line, "crew extra")


def test_personas_need_no_daemon(cast):
    texts = "<description>SQL</description><soul>Terse.</soul><instructions>Index.</instructions>"
    cast.on(".*", "knows SQL", say(texts))
    cast.on(".*", "kinder", say("<soul>Kind.</soul>"))
    folder = Path(
        crew("persona new dba --about 'knows SQL' --access edit").split(" in ")[1].strip()
    )
    refused("persona new dba", "already a persona")
    refused("persona edit dba --ask kinder", "no terminal")
    refused("persona new zoe --about 'knows SQL' --target nobody", "no agent called")
    refused("persona edit dba --target nobody:big", "no agent called")
    assert len(cast.notes("began")) == 1
    assert "-Terse.\n+Kind." in crew("persona edit dba --ask kinder --yes")
    assert (folder / "SOUL.md").read_text() == "Kind.\n"
    assert crew("persona show dba --format json")["access"] == "edit"
    assert "built in" in crew("persona show lead")
    crew("persona edit lead --access edit")
    assert "lead       built in, changed  edit" in crew("persona list")
    crew("persona remove dba")
    assert "dba" not in crew("persona list")


def test_a_mission_is_added_paused_run_and_removed(daemon):
    line = "mission add audit Find leaks --cron '0 3 * * *' --timezone Asia/Tokyo --persona perf"
    assert "audit next runs at" in crew(line)
    refused(line, "already a mission")
    assert crew("mission pause audit") == "audit is paused.\n"
    assert "0 3 * * * (Asia/Tokyo)  perf     paused" in crew("mission list")
    assert not crew("mission resume audit --format json")["paused"]
    session = crew("mission run audit --format json")["session"]
    assert "Find leaks" in crew(f"show {session} --follow")
    crew("mission remove audit")
    assert crew("mission list --format json") == []


def test_replacing_a_mission_changes_only_what_is_given(daemon, project, monkeypatch):
    refused("mission add audit --replace --cron '0 3 * * *'", "no mission called 'audit'")
    crew("mission add audit Look --cron '0 3 * * *' --timezone Asia/Tokyo --persona perf --reuse")
    (first,) = crew("mission list --format json")
    (other := project.with_name("other")).mkdir()
    monkeypatch.chdir(other)
    edited = crew("mission add audit --replace --cron '0 4 * * *' --format json")
    assert edited == first | {"cron": "0 4 * * *", "next_at": edited["next_at"]}
    moved = crew("mission add audit Look again --replace --cwd . --no-reuse --format json")
    assert moved == edited | {"prompt": "Look again", "folder": str(other), "reuse": False}
    zone = time.strftime("%Z", time.localtime(moved["next_at"]))
    assert crew("mission add audit --replace --thread ''").endswith(f":00 {zone}.\n")
    assert f":00 {zone}" in crew("mission list")


@pytest.mark.parametrize("turns", [0, 1])
def test_following_ends_at_the_daily_cap_and_says_why(daemon, cast, turns):
    """With one turn, it is the child that is held."""
    set_config(crew={"daily": {"turns": turns}})
    cast.on("lead", "Share", tool("delegate", expert="perf", task="Measure"))
    assert f"reached its cap of {turns} turn" in crew("start Share --follow")


def test_a_wiki_page_is_never_overwritten_unasked(project):
    (file := project / "page.md").write_text("# Deploys\n\nOn Fridays.\n")
    first = crew("wiki write ops page.md --format json")["revision"]
    file.write_text("# Deploys\n\nOn Mondays.\n")
    refused("wiki write ops page.md", "--replace")
    crew(f"wiki write ops page.md --base {first}")
    assert crew("wiki read ops") == file.read_text()
    file.write_text("# Deploys\n\nNever.\n")
    crew("wiki write ops page.md --replace")
    assert "Never." in crew("wiki search never")
    assert "Deploys" in crew("wiki list")
    crew("wiki remove ops")
    removal, *earlier = crew("wiki history ops --format json")
    assert len(earlier) == 3
    assert crew(f"wiki read ops --revision {first[:7]}") == "# Deploys\n\nOn Fridays.\n"
    for revision in (removal["revision"], "HEAD~1", "0" * 40):
        refused(f"wiki read ops --revision {revision}", "no text at revision")


def test_only_the_daemon_loads_the_heavy_libraries():
    code = (
        "import sys, parley.cli.crew, parley.lsp.server, parley.mcp.server\n"
        "assert not [name for name in sys.modules if name.startswith('parley.crew')]\n"
        "import parley.crew.client, parley.crew.display\n"
        "assert not {'dbos', 'sqlalchemy'} & sys.modules.keys()"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_turns_are_shown_and_undone_from_the_last(daemon, cast, project):
    cast.on("builder", "First", write("new", "one\n"))
    cast.on("builder", "Second", write("new", "two\n"))
    session = daemon.reaches(daemon.task("First", "builder"), "Dormant").session.id
    daemon.Send(session=session, text="Second")
    daemon.reaches(session, "Dormant")
    assert "Turn 1 changed new.\nTurn 2 changed new." in crew(f"show {session}")
    assert "-one\n+two\n" in crew(f"diff {session}")
    refused(f"diff {session} --turn 3", "changed no file in turn 3")
    refused(f"undo {session} --turn 1", "later edits")
    assert [crew(f"undo {session}") for _ in "12"] == [f"Undid turn {n}: new.\n" for n in "21"]
    assert not (project / "new").exists()
