"""Listing and searching, and the index behind them."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tracemalloc
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from parley.core.errors import UsageError
from parley.engine.sessions.catalog import SessionCatalog, as_data
from parley.engine.sessions.export import SessionExport
from parley.engine.sessions.fit_to_budget import fit
from parley.engine.sessions.index import index_file
from tests.support import sessions
from tests.support.command import configure
from tests.support.platforms import WINDOWS, needs_posix, posix_only
from tests.support.sessions import KEY, WRITERS, latest, said, titles, tool, write


def folder(path):
    path.mkdir()
    return path.resolve()


def test_every_agents_sessions_are_listed_newest_first(project):
    for agent, writer in WRITERS.items():
        writer(project, f"with {agent}", "ok")
    found = [(s.info.harness, s.info.title) for s in SessionCatalog(project).list().sessions]
    assert found == [(agent, f"with {agent}") for agent in reversed(WRITERS)]
    assert titles(project, "co") == ["with codex"]


@pytest.mark.parametrize("agent", WRITERS)
def test_folders_with_one_slug_keep_their_own_sessions(agent, tmp_path):
    one, other = folder(tmp_path / "my café.v2"), folder(tmp_path / "my-cafè_v2")
    (tmp_path / "link").symlink_to(one)
    WRITERS[agent](one, "one")
    if agent != "gemini":  # its folders are not named by slug
        WRITERS[agent](other, "other")
        assert titles(other) == ["other"]
        assert titles(one, everywhere=True) == ["other", "one"]
    assert titles(one) == titles(tmp_path / "link") == ["one"]


@pytest.mark.parametrize("agent", WRITERS)
def test_a_session_made_a_moment_ago_is_listed_and_found(agent, project):
    for number in range(3):
        WRITERS[agent](project, f"task{number}")
        assert titles(project)[0] == f"task{number}"
        assert titles(project, query=f"task{number}") == [f"task{number}"]


def test_a_folder_that_had_settled_is_read_again_when_it_changes(project):
    os.utime(sessions.codex(project, "old").parent, (1, 1))
    assert titles(project) == ["old"]
    sessions.codex(project, "new")
    assert titles(project) == ["new", "old"]


def test_a_project_that_moved_and_left_a_link_keeps_its_sessions(project, tmp_path):
    sessions.codex(project, "before the move")
    assert titles(project) == ["before the move"]
    moved = project.rename(tmp_path / "moved")
    project.symlink_to(moved)
    assert titles(moved) == ["before the move"]


def test_only_files_that_changed_are_read(project):
    file = sessions.claude(project, "before")
    assert titles(project) == ["before"]
    status = file.stat()
    file.write_bytes(file.read_bytes().replace(b"before", b"behind"))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert titles(project) == ["before"]
    write(file)
    assert titles(project) == ["behind"]


def test_messages_are_counted_again_when_a_session_grows(project):
    def counts():
        return [item["message_count"] for item in as_data(SessionCatalog(project).list().sessions)]

    wrapped = {"type": "progress", "data": {"message": said("assistant", "A sub-agent's.")}}
    file = sessions.claude(project, '"type":"user"', wrapped, {"type": "summary"}, "b")
    sessions.codex(project, "not counted")
    assert counts() == counts() == [None, 2]
    assert latest(project, "claude").row.messages == 2
    write(file, said("user", "c"))
    assert counts() == [3, None]


def test_a_profile_has_its_own_store(project):
    configure("""
        [agents.work]
        extends = "claude"
        env = { CLAUDE_CONFIG_DIR = "~/.claude-work" }
        [agents.same]
        extends = "claude"
    """)
    sessions.claude(project, "private")
    sessions.claude(project, "at work", config=".claude-work")
    found = [(s.info.harness, s.info.title) for s in SessionCatalog(project).list().sessions]
    assert found == [("work", "at work"), ("claude", "private")]
    assert titles(project, "same") == ["private"]


@pytest.mark.parametrize(
    ("line", "lost"),
    [
        pytest.param(b'{"type": "user", "mess\n', True, id="cut"),
        pytest.param(b"\xff\xfe\x00\n", True, id="binary"),
        pytest.param(b"[1, 2]\n", True, id="array"),
        pytest.param(b"[" * 100_000 + b"\n", True, id="deep"),
        pytest.param(b'{"type": "user", "x": "%s"}\n' % (b"x" * 20_000_000), True, id="20 MB"),
        pytest.param(b'{"type": "from-the-future"}\n', False, id="unknown"),
        pytest.param(b"\n", False, id="blank"),
    ],
)
@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_bad_line_costs_only_itself(agent, line, lost, project):
    WRITERS[agent](project, line, "a", "b", line, "c", "zebra", b'{"half": "writ')
    gap = ["gap"] if lost else []
    roles = [*gap, "user", "assistant", *gap, "user", "assistant"]
    assert [turn.role for turn in latest(project).forward()] == roles
    assert titles(project, query="zebra") == ["a"]


def test_a_session_whose_only_prompt_is_lost_is_still_listed(project):
    sessions.claude(project, b"{broken\n", said("assistant", "An answer."))
    assert titles(project) == ["(no readable prompt)"]


@posix_only("named pipes among files")
def test_an_unreadable_session_is_reported_and_costs_only_itself(project):
    good = sessions.claude(project, "good")
    empty = write(good.with_name("empty.jsonl"))
    corrupt = write(good.with_name("corrupt.jsonl"), b"\x00\xff\n" * 9)
    flag = sessions.codex(project, "bad id", id="--yolo")
    os.mkfifo(good.with_name("pipe.jsonl"))
    for _ in ("read", "from the index"):
        listing = SessionCatalog(project).list()
        assert [session.info.title for session in listing.sessions] == ["good"]
        assert sorted(listing.skipped) == [
            f"{corrupt}: it has no readable record",
            f"{empty}: it is empty",
            f"{flag}: its id is not valid",
        ]
    write(empty, said("user", "at last", cwd=str(project)))
    assert titles(project) == ["at last", "good"]


def test_a_folder_that_cannot_be_listed_costs_only_its_own_sessions(project):
    loop = sessions.codex(project, "good").parents[1].with_name("02")
    loop.symlink_to(loop)
    listing = SessionCatalog(project).list()
    assert [session.info.title for session in listing.sessions] == ["good"]
    assert [problem.partition(": ")[0] for problem in listing.skipped] == [f"{loop}/*.jsonl"]


def test_the_benchmarks_store_is_listed_in_full(project, home):
    maker = Path(__file__).parents[3] / "benchmarks" / "make_sessions.py"
    made = json.loads(
        subprocess.check_output([sys.executable, maker, home, project, "--scale=.02"])
    )
    listing = SessionCatalog(project).list()
    assert Counter(session.info.harness for session in listing.sessions) == made["counts"]
    assert (listing.sessions[0].info.id, listing.skipped) == (made["newest"]["id"], [])
    assert all("(#" in title for title in titles(project))  # as only its prompts have


def test_a_locked_database_is_reported_and_costs_only_its_own_sessions(project):
    sessions.claude(project, "good")
    file = sessions.opencode(project, "locked")
    with closing(sqlite3.connect(file)) as writer:
        writer.execute("begin exclusive")
        listing = SessionCatalog(project).list()
    assert [session.info.title for session in listing.sessions] == ["good"]
    assert listing.skipped == [f"{file}: database is locked"]
    assert titles(project) == ["locked", "good"]


def test_reading_changes_no_store(project, home):
    def contents():
        paths = [*home.glob(".*/**/*"), *project.iterdir()]
        return {p: (p.read_bytes(), p.stat().st_mtime_ns) for p in paths if p.is_file()}

    for writer in WRITERS.values():
        writer(project, "a task", "ok")
    before = contents()
    for session in SessionCatalog(project).list(query="task").sessions:
        assert fit(session, 1000).whole
    assert contents() == before


@pytest.mark.parametrize("mishap", ["deleted", "damaged", "locked", "unwritable"])
def test_the_index_is_private_and_never_needed(mishap, project, monkeypatch):
    if mishap in ("deleted", "unwritable"):
        needs_posix("deleting of open files")
    monkeypatch.setattr("parley.engine.sessions.index.LOCK_TIMEOUT_SECONDS", 0.01)
    sessions.claude(project, "one", "zebra")
    assert titles(project, query="zebra") == ["one"]
    assert WINDOWS or index_file().stat().st_mode & 0o777 == 0o600
    sessions.codex(project, "two", "zebra")
    with closing(sqlite3.connect(index_file())) as other:
        match mishap:
            case "deleted":
                index_file().unlink()
            case "damaged":
                index_file().write_bytes(b"not a database" * 999)
            case "locked":
                other.execute("begin immediate")
            case "unwritable":
                shutil.rmtree(index_file().parent)
                index_file().parent.touch()
        assert titles(project, query="zebra") == ["two", "one"]


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("rate limiter", ["together", "apart"]),
        ('"rate limiter"', ["together"]),
        ("LIMIT", ["apart", "together"]),
        ("rate zebra", []),
        ("resume", ["scripts"]),
        ("re\u0301sume\u0301", ["scripts"]),
        ("缓存", ["scripts"]),
        ("存缓", []),
        ("ログイン", ["scripts"]),
        ("ОШИБОК", ["scripts"]),
        ("src/rate_limit.py", ["apart"]),
        ("printed", []),
        ('rate" OR NEAR( * -x: \0', []),
        ("limiter*", ["apart", "together"]),
        ("?!", []),
    ],
)
def test_search(query, wanted, project):
    sessions.codex(project, "together", "The rate limiter leaks.")
    sessions.claude(project, "apart", "A limiter.", *tool("cat src/rate_limit.py", "printed"))
    sessions.qwen(project, "scripts", "Le résumé. 请检查缓存失效。ログイン画面。Проверь ошибок.")
    assert titles(project, query=query) == wanted


def test_search_follows_a_file_that_grows_is_rewritten_and_goes(project):
    file = sessions.codex(project, "title", "alpha")
    assert titles(project, query="alpha") == ["title"]
    line = write(project / "line", sessions.item("user", "beta")).read_bytes()
    write(file, line[:30])
    assert titles(project, query="beta") == []
    write(file, line[30:])
    assert titles(project, query="alpha beta") == ["title"]
    file.write_bytes(file.read_bytes().replace(b"alpha", b"gamma and more"))
    assert (titles(project, query="alpha"), titles(project, query="gamma")) == ([], ["title"])
    file.unlink()
    assert titles(project, query="gamma") == []
    with closing(sqlite3.connect(index_file())) as index:
        assert index.execute("select * from words").fetchall() == []


def test_the_index_holds_no_secret(project):
    sessions.claude(project, f"Use {KEY}", f"{'So. ' * 50}The zebra's key is {KEY}.")
    (found,) = SessionCatalog(project).list(query="zebra").sessions
    assert found.info.title == "Use [secret]"
    assert found.info.match.endswith("So. The zebra's key is [secret].")
    assert KEY[7:].lower().encode() not in index_file().read_bytes().lower()


def test_a_session_is_found_by_the_start_of_its_id(project, tmp_path):
    sessions.codex(project, "one", id="abcd-1")
    sessions.codex(project, "two", id="abcd-22")
    sessions.codex(tmp_path, "elsewhere", id="ffff")
    catalog = SessionCatalog(project)
    assert catalog.find("codex", "abcd-2").info.title == "two"
    assert catalog.locate(None, "ffff").info.title == "elsewhere"
    with pytest.raises(UsageError, match="2 sessions' ids start with abcd"):
        catalog.find("codex", "abcd")
    with pytest.raises(UsageError, match="There is no codex session ffff in"):
        catalog.find("codex", "ffff")


def test_memory_does_not_grow_with_a_session(project):
    sessions.claude(project, "goal", *(["reply", "more", *tool("ls", "x " * 10_000)] * 1_000))
    tracemalloc.start()
    (session,) = SessionCatalog(project).list(query="goal").sessions
    fit(session, 12_000)
    exported = sum(map(len, SessionExport(session).json()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3_000_000 < 20_000_000 < exported


@pytest.mark.parametrize(
    ("damage", "wanted"),
    [
        ("time_updated = null", ["good", "odd"]),
        ("time_updated = -1e16", ["good", "odd"]),
        ("id = null", ["good"]),
        ("directory = x'9a'", ["good"]),
    ],
)
def test_an_odd_row_costs_at_most_itself(damage, wanted, project):
    with closing(sqlite3.connect(sessions.opencode(project, "odd"))) as database, database:
        database.execute(f"update session set {damage}")
    sessions.opencode(project, "good")
    assert titles(project, everywhere=True) == wanted


def test_a_time_that_cannot_be_right_counts_as_the_oldest(project):
    sessions.codex(project, "good")
    write(project / ".aider.chat.history.md", b"# aider chat started at 9999-01-01 00:00:00\n")
    write(project / ".aider.chat.history.md", b"#### odd  \n")
    sessions.aider(project, "latest")
    assert titles(project) == ["latest", "good", "odd"]
