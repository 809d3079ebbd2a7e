"""A crew overwrites nothing that it has not seen, and its changes can be shown and undone."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from parley.adapters.agents.codex_server import _patched
from parley.core.errors import UsageError
from parley.crew.edits.shell import files_of
from parley.crew.errors import ConflictError
from tests.support.command import wait_until
from tests.support.crew import gate, read, run, write

needs_sh = pytest.mark.skipif(sys.platform == "win32", reason="The commands are a POSIX shell's.")

LINES = "one\ntwo\nthree\nfour\nfive\n"


@pytest.fixture
def notes(project):
    (file := project / "notes").write_bytes(LINES.encode())
    return file


def append(file, text="mine\n"):
    file.write_bytes(file.read_bytes() + text.encode())


def allowed(cast, session):
    return [note["allowed"] for note in cast.notes("change", session=session)]


def changed(diff):
    return re.findall(r"(?m)^[-+]\w.*", diff)


def root(daemon, task):
    daemon.SavePersona(persona={"name": "root", "access": "full"})
    return daemon.task(task, "root")


@needs_sh
def test_nothing_destroys_a_save_that_came_after_the_read(daemon, cast, project):
    ways = {
        "written": [read("written"), write("written", "new")],
        "shown": [run("cat shown"), write("shown", "new")],
        "deleted": [read("deleted"), ("change", "delete", ["deleted"])],
        "target": [read("ledger.py"), ("change", "move", ["ledger.py", "target"])],
        "redirected": [read("redirected"), run("cat > redirected <<'END'\nit's new\nEND")],
        "removed": [run("grep one removed"), run("rm -f remove?")],
        "moved": [read("moved"), run("mv ledger.py moved")],
    }
    for name in ways:
        (project / name).write_text(LINES)
    reads, writes = zip(*ways.values(), strict=True)
    cast.on("root", "Go", *reads, gate("read"), *writes)
    session = root(daemon, "Go")
    cast.reaches("read")
    for name in ways:
        append(project / name)
    cast.open("read")
    assert daemon.reaches(session, "Dormant").changes == []
    assert {(project / name).read_text() for name in ways} == {LINES + "mine\n"}
    sender, _, told = daemon.messages(session)[1]
    assert (sender, told.split("\n- ")[1:]) == ("crew", [str(project / n) for n in sorted(ways)])


@needs_sh
def test_a_refused_agent_reads_again_and_goes_on(daemon, cast, project, notes):
    (project / "other").write_text(LINES)
    cast.on("root", "Go", write("notes", "blind"), write("other", "blind"))
    again = read("notes"), write("notes", "1"), write("notes", "2")
    cast.on("root", "refused", *again, run("nl other | head"), write("other", "3"))
    session = root(daemon, "Go")
    assert daemon.reaches(session, "Dormant").session.turn == 2
    assert allowed(cast, session) == [False, False, True, True, True]
    assert (notes.read_text(), (project / "other").read_text()) == ("2", "3")


def test_an_agent_that_will_not_read_is_told_once(daemon, cast, notes):
    cast.on("builder", "", write("notes", "blind"))
    session = daemon.task("Go", "builder")
    assert (daemon.reaches(session, "Dormant").session.turn, notes.read_text()) == (2, LINES)


def test_a_read_that_is_reported_after_the_save_does_not_count(daemon, cast, notes):
    cast.on("builder", "Go", gate("reading"), read("notes"), write("notes", "new"))
    session = daemon.task("Go", "builder")
    cast.reaches("reading")
    append(notes)
    cast.open("reading")
    daemon.reaches(session, "Dormant")
    assert notes.read_text() == LINES + "mine\n"


def test_an_approval_holds_only_for_the_text_that_it_replaces(daemon, cast, notes):
    cast.on("builder", "Go", read("notes"), write("notes", "new"))
    cast.on("builder", "Approved", write("notes", "new"))
    cast.on("builder", "refused", read("notes"), write("notes", "new"))
    session = daemon.task("Go", "builder", access="read")
    (first,) = daemon.reaches(session, "AwaitingApproval").asks
    append(notes)
    daemon.Decide(ask=first.id, allow=True)
    (second,) = daemon.reaches(session, "AwaitingApproval").asks
    assert (notes.read_text(), second.detail != first.detail) == (LINES + "mine\n", True)
    daemon.Decide(ask=second.id, allow=True)
    daemon.reaches(session, "Dormant")
    assert notes.read_text() == "new"


def test_a_session_does_not_overwrite_anothers_work(daemon, cast, notes):
    cast.on("builder", "Slow", read("notes"), gate("read"), write("notes", "slow"))
    cast.on("builder", "Quick", read("notes"), write("notes", "quick"))
    slow = daemon.task("Slow", "builder")
    cast.reaches("read")
    daemon.reaches(daemon.task("Quick", "builder"), "Dormant")
    cast.open("read")
    daemon.reaches(slow, "Dormant")
    assert (allowed(cast, slow), notes.read_text()) == ([False], "quick")


def test_a_turn_is_shown_and_undone_without_the_users_saves(daemon, cast, project, notes):
    (private := project / "private").write_bytes(b"\xff\0")
    private.chmod(0o600)
    mode = private.stat().st_mode
    steps = [read("private"), ("change", "delete", ["private"]), write("new", "made\n")]
    cast.on("root", "Go", *steps, read("notes"), write("notes", "ONE" + LINES[3:], "written"))
    session = root(daemon, "Go")
    cast.reaches("written")
    append(notes)
    append(project / "ledger.py")
    with pytest.raises(UsageError, match="Turn 1 is not over"):
        daemon.Undo(session=session)
    cast.open("written")
    assert daemon.reaches(session, "Dormant").changes[0].files == ["private", "new", "notes"]
    assert changed(daemon.Diff(session=session).diff) == ["+made", "-one", "+ONE"]

    append(project / "new")
    with pytest.raises(ConflictError, match="new has later edits"):
        daemon.Undo(session=session)
    (project / "new").write_bytes(b"made\n")
    with pytest.raises(ConflictError, match="notes has unsaved changes"):
        daemon.Undo(session=session, unsaved=[str(notes)])
    assert (notes.read_text()[:3], private.exists()) == ("ONE", False)

    assert daemon.Undo(session=session).files == ["new", "notes", "private"]
    assert (notes.read_text(), (project / "new").exists()) == (LINES + "mine\n", False)
    assert (private.read_bytes(), private.stat().st_mode) == (b"\xff\0", mode)
    with pytest.raises(UsageError, match="nothing left to undo"):
        daemon.Undo(session=session)


def test_a_write_that_a_crash_cut_off_can_be_undone(daemon, cast, notes):
    cast.on("builder", "Go", read("notes"), write("notes", "new", "written"))
    session = daemon.task("Go", "builder")
    cast.reaches("written")
    daemon.kill()
    daemon.start().Stop(session=session)
    wait_until(lambda: daemon.Show(session=session).changes)
    daemon.Undo(session=session, turn=1)
    assert notes.read_text() == LINES


@needs_sh
def test_what_changes_while_a_command_runs_is_undone_only_on_request(daemon, cast, repo, project):
    repo.commit({"clean": LINES, "doomed": LINES})
    (project / "dirty").write_text(LINES)
    program = shlex.quote("echo more >> clean; echo more >> dirty")
    cast.on("root", "Go", run("rm doomed"), run(f"sh -c {program}"))
    session = root(daemon, "Go")
    daemon.reaches(session, "Dormant")
    found = daemon.Diff(session=session)
    assert (found.files, changed(found.uncertain_diff)) == (["doomed"], ["+more", "+more"])
    assert sorted(daemon.Undo(session=session).kept) == ["clean", "dirty"]
    assert (project / "clean").read_text() == LINES + "more\n"
    daemon.Undo(session=session, uncertain=True)
    assert {(project / name).read_text() for name in ("clean", "dirty", "doomed")} == {LINES}


@pytest.mark.parametrize(
    ("line", "reads", "writes"),
    [
        ("sed -n '1,200p' notes 2>&1", ["notes"], {}),
        ("wc -l notes; grep a notes; cat notes | grep a", [], {}),
        ("nl notes | head && make", ["notes"], {}),
        ("cat notes > copy", [], {"copy": True}),
        ("echo a>>notes && echo b | tee out", [], {"notes": False, "out": True}),
        ("sed -i s/a/b/ notes", [], {"notes": False}),
        ("cat <<END > 'a b'\nrm notes\nEND\nrm c", [], {"a b": True, "c": True}),
        ("cd sub && git mv a b", [], {"sub/a": True, "sub/b": True}),
        ("echo 'rm notes", [], {}),
    ],
)
def test_the_files_that_a_command_names(line, reads, writes, project, notes):
    found = files_of(line, project)
    assert found.reads == [project / name for name in reads]
    assert found.writes == {project / Path(name): lost for name, lost in writes.items()}


@pytest.mark.parametrize(
    ("diff", "text", "result"),
    [
        ("@@ -1 +1,2 @@\n a\n+b\n@@ -3 +4 @@\n-d\n+e\n", "a\nc\nd\n", "a\nb\nc\ne\n"),
        ("@@ -1 +1 @@\n-a\n\\ No newline at end of file\n+b\n", "a", "b\n"),
        ("@@ -0,0 +1 @@\n+a\n", "", "a\n"),
        ("@@ -1 +1 @@\n-a\n+b\n", "saved\na\n", None),
    ],
)
def test_what_a_patch_of_codexs_will_leave(diff, text, result):
    assert _patched(diff, text) == result
