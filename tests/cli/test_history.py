"""`parley runs`."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.support import sessions
from tests.support.command import PARLEY, configure, wait_until
from tests.support.editing import add_editor, writing
from tests.support.editor import editor_on
from tests.support.samples import LEAK, findings
from tests.support.sessions import stand_in


def holding(home, *texts):
    """Parley's files that hold any of `texts`."""
    files = (file for file in (home / "parley").rglob("*") if file.is_file())
    return [file for file in files if any(text.encode() in file.read_bytes() for text in texts)]


def test_a_run_is_listed_shown_followed_up_and_retried(parley, agents, tmp_path):
    agents.add("ann", "Because.")
    first = parley.json("ask", "Why?")
    assert parley.json("runs", "show", first["run"]) == first
    agents.add("ann", fault="crash")
    parley("runs", "follow-up", "last", "Sure?", status=1)
    assert "Something broke" in parley("runs", "wait", status=1).stderr
    agents.add("ann", "Yes.")
    assert parley("runs", "retry").stdout == "Yes.\n"
    assert "Because." in agents.prompts("ann")[-1]

    assert [run["status"] for run in parley.json("runs")] == ["complete", "failed", "complete"]
    assert parley.json("runs", "list", "--cwd", tmp_path) == []
    table = parley("runs", "list", "--all", "--limit", "1", "--cwd", tmp_path).stdout
    assert table.split()[-4:] == ["ask", "complete", first["folder"], "Sure?"]


def test_a_run_can_be_awaited_and_cancelled_from_elsewhere_but_not_deleted(parley, agents):
    agents.add("ann", ["So far", "."], gate=True)
    with parley.start("ask", "Why?") as owner:
        wait_until(lambda: agents.prompts("ann") and "So far" in parley("runs", "show").stdout)
        with parley.start("runs", "wait", "--format", "json") as waiter:
            assert "still running" in parley("runs", "delete", "last", status=2).stderr
            assert parley("runs", "prune", "--all").stdout == "Deleted 0 runs.\n"
            assert parley.json("runs", "cancel")["attempts"][0]["text"] == "So far"
            assert json.load(waiter.stdout)["status"] == "cancelled"
    assert (owner.returncode, waiter.returncode) == (130, 130)


def test_a_crash_loses_no_patch_and_leaves_no_worktree(parley, repo, project, home):
    add_editor("ann", writing("a.txt", "a\n"))
    add_editor("bob", writing("b.txt", "half\n") + "; time.sleep(600)")
    words = ("compare", "Do.", "--panel", "ann,bob", "--write", "--check", "touch made; sleep 600")
    with parley.start(*words) as process:
        for pattern in ("copies/*/*/made", "worktrees/*/*/*/b.txt"):
            wait_until(lambda pattern=pattern: any(home.glob(f"parley/{pattern}")))
        wait_until(lambda: parley.json("runs", "show")["attempts"][1]["text"])
        process.kill()
    result = parley.json("runs", "show")
    assert result["status"] == "interrupted"
    assert [[f["path"] for f in p["files"]] for p in result["patches"]] == [["a.txt"], ["b.txt"]]
    assert list(home.glob("parley/worktrees/*")) == []

    repo.git("apply", stdin=parley("runs", "diff", "last", "bob").stdout)
    parley("runs", "apply", result["run"], "ann")
    assert repo.git("status", "--short") == "?? a.txt\n?? b.txt\n"


@pytest.mark.parametrize("words", [("delete", "last"), ("prune", "--all")])
async def test_what_is_deleted_is_gone_from_the_disk(parley, project, agents, home, words):
    agents.add("ann", findings(LEAK))
    async with editor_on(project) as editor:
        uri = editor.open(project / "ledger.py")
        run = (await editor.command("review", uri=uri))["run"]
        await editor.command("report", run=run, show=False)
        parley("findings", "fix", "--run", run)
        assert len(holding(home, LEAK["quote"])) >= 3
        parley("runs", *words)
        await editor.shows(uri)
        assert holding(home, LEAK["quote"], LEAK["message"]) == []


def test_pruning_spares_what_is_recent_or_has_open_findings(parley, project, agents):
    agents.add("ann", findings(LEAK))
    parley("review", "ledger.py")
    parley("ask", "Why?")
    assert "needs a unit" in parley("runs", "prune", "--older-than", "0", status=2).stderr
    assert parley("runs", "prune").stdout == "Deleted 0 runs.\n"
    parley("runs", "prune", "--older-than", "0s")
    assert [run["kind"] for run in parley.json("runs")] == ["review"]
    (project / "ledger.py").unlink()
    assert parley("runs", "prune", "--older-than", "0s").stdout == "Deleted 1 run.\n"


async def test_with_history_off_an_editor_works_and_nothing_is_kept(parley, project, agents, home):
    agents.add("ann", findings(LEAK))
    secrets = ("A private question", LEAK["quote"], LEAK["message"])
    async with editor_on(project, command=PARLEY) as editor:
        uri = editor.open(project / "ledger.py")
        await editor.command("ask", prompt="Saved.", agent="claude")
        configure("history = false")
        await editor.command("review", uri=uri)
        await editor.shows(uri, (4, 1))
        run = (await editor.command("compare", uri=uri, prompt=secrets[0], write=True))["run"]
        assert (await editor.command("view", run=run))["question"] == secrets[0]
        parley("ask", secrets[0], "--file", "ledger.py")
        assert secrets[0] in (await editor.command("report", run=run, show=False))["markdown"]
        assert holding(home, *secrets) == []
        await editor.command("report", run=run)
        assert holding(home, *secrets)
    assert holding(home, *secrets) == []
    assert [run["title"] for run in parley.json("runs")] == ["Saved."]
    assert "switched off" in parley("runs", "retry", status=2).stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("prune --all --older-than 7d", "does not go with --older-than"),
        ("--cwd .. delete last", "goes before its options"),
        ("list --cwd missing", "is not a folder"),
        ("--format json show", "goes before its options"),
    ],
)
def test_an_option_is_never_ignored(parley, agents, words, message):
    agents.add("ann")
    parley("ask", "Why?")
    assert message in parley("runs", *words.split(), status=2).stderr
    assert len(parley.json("runs")) == 1


def test_a_retry_runs_the_check_that_was_cut_off(parley, project, tmp_path):
    add_editor("ann", writing("a.txt", "a\n"))
    began = tmp_path / "began"
    check = f"test -e {began} || {{ touch {began}; sleep 600; }}; cat a.txt"
    with parley.start("compare", "Do.", "-t", "ann", "--write", "--check", check) as process:
        wait_until(began.exists)
        process.terminate()
        assert "To apply one" in process.communicate()[1]
    result = parley.json("runs", "retry")
    assert result["attempts"][0]["reused"]
    assert [(p["check"]["status"], p["check"]["output"]) for p in result["patches"]] == [
        ("passed", "a\n")
    ]


def test_pruning_removes_the_briefs_that_were_handed_to_agents(parley, project, home):
    stand_in("aider")
    sessions.claude(project, "A private goal", "Done.")
    parley("resume", "--latest", "--into", "aider")
    assert holding(home, "# Goal")
    parley("runs", "prune", "--all")
    assert holding(home, "# Goal") == []


def test_with_history_off_sessions_are_searched_and_not_indexed_on_disk(parley, project, home):
    configure("history = false")
    sessions.claude(project, "A private goal", "A zebra.")
    assert "A private goal" in parley("resume", "--list", "--search", "zebra").stdout
    assert holding(home, "private goal", "zebra") == []


def test_runs_are_searched_by_what_was_said(parley, agents):
    agents.add("ann", 'Use a "Größe" of 100%.')
    first = parley.json("ask", "How large is the pool?")["run"]
    agents.add("ann", findings(LEAK))
    second = parley.json("review", "ledger.py")["run"]

    def found(*words):
        return [run["run"] for run in parley.json("runs", "search", *words)]

    assert found("POOL", '"größe"') == found("100%") == [first]
    assert found("handle closed") == [second]
    assert found("pool", "handle") == found("attempts") == []
    assert "--all" in parley("runs", "search", "nothing").stdout


def test_stats_take_a_period_and_give_a_total(parley, agents, home):
    for name in ("ann", "bob"):
        agents.add(name, findings(LEAK))
    old = parley.json("ask", "Why?")["run"]
    parley("review", "ledger.py")
    with closing(sqlite3.connect(home / "parley/parley.db")) as connection, connection:
        connection.execute("update runs set started = started - 8 * 86400 where id = ?", [old])

    def total(*options):
        cells = parley("runs", "stats", *options).stdout.splitlines()[-1].split()
        return cells[0], cells[1], cells[-5]

    assert total() == ("total", "4", "1")
    assert total("--since", "7d") == ("total", "3", "1")
    assert "needs a unit" in parley("runs", "stats", "--since", "7", status=2).stderr


@pytest.mark.parametrize("words", [["list"], ["search", "Why"]])
def test_a_list_that_is_cut_says_so(parley, agents, words):
    agents.add("ann")
    parley("ask", "Why?")
    parley("ask", "Why not?")
    cut = parley("runs", *words, "--limit", "1")
    assert (cut.stdout.count("Why"), "newest 1" in cut.stderr) == (1, True)
    assert parley("runs", *words, "--limit", "2").stderr == ""
