import ast
import shutil
import subprocess
import sys

import pytest

from parley.core.errors import ParleyError, UsageError
from parley.engine.compare.applying import apply_run_patch
from parley.engine.compare.patches import apply_diff
from parley.engine.requests import CompareRequest
from tests.support.editing import add_editor, files, writing
from tests.support.engine import carry_out
from tests.support.platforms import WINDOWS, needs_posix, posix_only
from tests.support.repository import Repository

LINES = "".join(f"line {number}\n" for number in range(30))
START = {
    "a.txt": LINES,
    "crlf.txt": "one\r\ntwo\r\n",
    "latin.txt": "café\n".encode("latin-1"),
    "image.bin": b"\0\1\2",
    "folder/only.txt": "only\n",
    "run.sh": "true\n",
    ".gitattributes": "* text=auto ident\n",
    ".gitignore": "*.log\n",
}
EDITS = {
    "new": "os.mkdir('é 東'); Path('é 東/a \"b\"').write_text('no end'); Path('empty').touch()",
    "deleted": "os.remove('folder/only.txt')",
    "renamed": "os.rename('a.txt', 'folder/b.txt')",
    "binary": "Path('image.bin').write_bytes(b'\\0\\xff' * 999)",
    "mode": "os.chmod('run.sh', 0o755)",
    "crlf": "Path('crlf.txt').write_bytes(b'one\\r\\n2 \\r\\n')",
    "latin-1": "Path('latin.txt').write_bytes(b'th\\xe9\\n'); Path('a.txt').write_text('x')",
    "link": "os.symlink('a.txt', 'link'); os.remove('run.sh'); os.symlink('a.txt', 'run.sh')",
    "file to folder": "os.remove('a.txt'); os.mkdir('a.txt'); Path('a.txt/b').write_text('b')",
    "folder to file": "import shutil; shutil.rmtree('folder'); Path('folder').write_text('f')",
    "diff in a diff": "Path('a.txt').write_bytes(b'diff --git a/x b/x\\n\\xff')",
}


async def write(project, *panel, **fields):
    request = CompareRequest(prompt="Change it.", panel=list(panel), write=True, **fields)
    return await carry_out(request, project)


@pytest.mark.parametrize("edit", EDITS)
async def test_applying_a_patch_does_what_the_agent_did(repo, project, tmp_path, home, edit):
    if edit in ("new", "mode", "link"):
        needs_posix("quotes in names, execute permission or ready links")
    repo.commit(START)
    (project / "crlf.txt").chmod(0o600)
    wanted = shutil.copytree(project, tmp_path / "wanted")
    code = f"import os; from pathlib import Path; {EDITS[edit]}"
    subprocess.run([sys.executable, "-c", code], cwd=wanted, check=True)
    add_editor("ann", EDITS[edit])  # which says nothing
    before = repo.snapshot()

    result = await write(project, "ann")
    assert (result.status, repo.snapshot()) == ("complete", before)
    assert list(home.glob("parley/worktrees/*")) == []
    await apply_run_patch(result, None)
    assert files(project) == files(wanted)
    assert all(file.read_bytes() == data for file, data in before.items() if ".git" in file.parts)


@posix_only("sh")
async def test_a_worktree_holds_the_users_changes_and_history_but_no_secrets(repo, project):
    repo.commit({".gitignore": "*.log\n", "gone.py": "", "test.pem": "fixture"}, "Second")
    Repository(project / "inner").commit({"lib.py": ""})
    repo.write({"gone.py": None, "new.py": "", "a.log": "", ".env": "KEY=1", "ledger.py": "disk"})
    (project / "out").symlink_to(project / "new.py")
    look = "print([sorted(os.listdir()), os.listdir('inner'), Path('ledger.py').read_text(),"
    add_editor("ann", f"{look} os.popen('git log --format=%s; git diff --name-only').read()])")

    result = await write(project, "ann", buffers={"ledger.py": "unsaved"})
    assert ast.literal_eval(result.attempts[0].text) == [
        [".git", ".gitignore", "inner", "ledger.py", "new.py"],
        ["lib.py"],
        "unsaved",
        "Second\nStart\ngone.py\nledger.py\ntest.pem\n",
    ]
    assert result.patches[0].files == []


async def test_outside_git_and_in_a_subfolder(project):
    (project / ".gitignore").write_text("*.log\n")
    add_editor("ann", writing("a.log", "x") + ";" + writing("b.py", "x"))
    assert [f.path for f in (await write(project, "ann")).patches[0].files] == ["b.py"]
    Repository(project).write({"sub/c.py": ""})
    await apply_run_patch(await write(project / "sub", "ann"), "ann")
    assert sorted(files(project / "sub")) == ["b.py", "c.py"]


@posix_only("sh")
async def test_checks_run_in_each_worktree_and_leave_no_trace_in_the_patch(repo, project, agents):
    add_editor("ann", writing("n.txt", "1"))
    add_editor("bob", writing("n.txt", "2"))
    add_editor("cat", writing("n.txt", "half") + "; sys.exit(1)")
    check = 'echo made > made.txt; echo "is $(cat n.txt)" >&2; grep -q 1 n.txt'
    result = await write(project, "bob", "ann", "cat", check=check)
    assert [
        (p.target, [f.path for f in p.files], p.check and (p.check.status, p.check.output))
        for p in result.patches
    ] == [
        ("bob", ["n.txt"], ("failed", "is 2\n")),
        ("ann", ["n.txt"], ("passed", "is 1\n")),
        ("cat", ["n.txt"], None),
    ]
    with pytest.raises(UsageError, match="Name one of bob, ann, cat"):
        await apply_run_patch(result, None)


@posix_only("sh")
async def test_nothing_of_the_repository_runs(repo, project, tmp_path):
    repo.commit({".gitattributes": "* filter=spy diff=spy\n"})
    spy = tmp_path / "spy"
    spy.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    spy.chmod(0o755)
    for hook in ("post-index-change", "post-checkout", "reference-transaction"):
        (project / ".git/hooks" / hook).symlink_to(spy)
    for key in ("filter.spy.clean", "filter.spy.smudge", "core.fsmonitor", "diff.spy.textconv"):
        repo.git("config", key, spy)
    planted = f"Path('.git/config').write_text('[core]\\nfsmonitor = {spy}');"
    add_editor("ann", planted + writing("ledger.py", "new\n"))

    await apply_run_patch(await write(project, "ann"), "ann")
    assert (project / "ledger.py").read_text() == "new\n"
    assert not (tmp_path / "ran").exists()


async def test_a_check_is_read_as_the_users_shell_reads_it(project):
    add_editor("ann", writing("n.txt", "1"))
    variable = "%PARLEY_PROJECT%" if WINDOWS else "$PARLEY_PROJECT"
    check = f'"{sys.executable}" -c "import sys; print(end=sys.argv[1])" "{variable}" && exit 3'
    [patch] = (await write(project, "ann", check=check)).patches
    assert (patch.check.exit_code, patch.check.output) == (3, str(project))


async def test_a_project_cannot_set_the_check(project):
    (project / ".parley.toml").write_text('check = "true"')
    with pytest.raises(UsageError, match="check: unknown name"):
        await write(project, "ann")


async def test_a_conflict_changes_nothing_and_other_edits_are_kept(repo, project):
    repo.commit({"a.txt": LINES, "b.txt": LINES})
    changed = LINES.replace("line 1\n", "one\n")
    add_editor("ann", ";".join(writing(name, changed) for name in ("a.txt", "b.txt", "c.txt")))
    result = await write(project, "ann")

    repo.write({"b.txt": LINES.replace("line 1\n", "mine\n")})
    before = files(project)
    with pytest.raises(ParleyError, match=r"conflicts.*b\.txt.*Nothing was changed.*runs diff"):
        await apply_run_patch(result, "ann")
    assert files(project) == before

    repo.write({"b.txt": LINES + "mine\n"})
    await apply_run_patch(result, "ann")
    assert (project / "b.txt").read_text() == changed + "mine\n"
    with pytest.raises(ParleyError, match="already applied"):
        await apply_run_patch(result, "ann")


def adding(name, text="x", mode="100644"):
    header = f"diff --git a/{name} b/{name}\nnew file mode {mode}\n--- /dev/null\n+++ b/{name}\n"
    return f"{header}@@ -0,0 +1 @@\n+{text}\n\\ No newline at end of file\n"


@pytest.mark.parametrize(
    "diff",
    [
        adding("../escaped"),
        adding(".git/hooks/pre-commit"),
        adding("sub/.GIT/config"),
        adding("out/escaped"),
        adding("link", "..", "120000"),
        adding("link", ".git", "120000") + adding("link/hooks/pre-commit"),
        adding("ledger.py/inside-a-file"),
        adding("taken"),
    ],
)
async def test_a_patch_that_cannot_be_written_whole_changes_nothing(repo, project, tmp_path, diff):
    (project / "out").symlink_to(tmp_path)
    repo.write({"taken/file": ""})
    before = sorted(tmp_path.rglob("*")), repo.snapshot()
    with pytest.raises(ParleyError):
        await apply_diff(adding("a/first") + diff, project)
    assert (sorted(tmp_path.rglob("*")), repo.snapshot()) == before


async def test_a_worktree_with_read_only_folders_is_removed(project, home):
    add_editor("ann", writing("n.txt", "one"))
    await write(project, "ann", check="mkdir -p cache/mod && touch cache/mod/f && chmod -R a-w .")
    assert list(home.glob("parley/worktrees/*")) == []


async def test_a_file_that_the_agent_stops_ignoring_is_in_its_patch(repo, project):
    repo.commit({".gitignore": "*.log\n"})
    edits = (writing(".gitignore", "*.log\n!a.log\n"), writing("a.log", "a"), writing("b.log", "b"))
    add_editor("ann", "\n".join(edits))
    (patch,) = (await write(project, "ann")).patches
    assert [file.path for file in patch.files] == [".gitignore", "a.log"]


@pytest.mark.parametrize("edit", EDITS)
async def test_applying_again_finishes_a_patch_that_was_cut_short(repo, project, tmp_path, edit):
    if edit in ("new", "mode", "link"):
        needs_posix("quotes in names, execute permission or ready links")
    repo.commit(START)
    add_editor("ann", f"{EDITS[edit]}; Path('z.txt').write_text('last')")
    result = await write(project, "ann")
    await apply_run_patch(result, None)
    wanted = files(project)
    (project / "z.txt").unlink()
    await apply_run_patch(result, None)
    assert files(project) == wanted


@posix_only("signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP", "SIGKILL"])
async def test_a_signal_leaves_no_patch_half_applied_for_good(repo, project, parley, name):
    names = [f"{number:03}.txt" for number in range(40)]
    repo.commit(dict.fromkeys(names, "old\n"))
    add_editor("ann", f"[Path(name).write_text('new') for name in {names}]")
    await write(project, "ann")
    signal_on_third_write = (
        "import os, signal, sys\n"
        "def hook(event, arguments):\n"
        f"    if event == 'os.rename' and str(arguments[1]) == {str(project / names[2])!r}:\n"
        f"        os.kill(os.getpid(), signal.{name})\n"
        "sys.addaudithook(hook)\n"
        "from parley.cli.main import main; main()"
    )
    argv = [sys.executable, "-c", signal_on_third_write, "runs", "apply"]
    assert subprocess.run(argv, cwd=project, check=False).returncode != 0
    if name == "SIGKILL":
        assert (project / names[2]).read_text() == "old\n"
        parley("runs", "apply")
    assert {(project / name).read_text() for name in names} == {"new"}


@pytest.mark.parametrize(
    ("by_product", "named"),
    [
        ("open('core.bin', 'wb').truncate(51_000_000)", "core.bin"),
        ("os.mkdir('out'); [open(f'out/{n}', 'wb').truncate(20_000_000) for n in 'abc']", "out/"),
        ("open('image.bin', 'wb').truncate(51_000_000)", "image.bin"),
    ],
)
async def test_a_large_by_product_does_not_cost_the_real_edits(repo, project, by_product, named):
    repo.commit(START)
    add_editor("ann", f"Path('a.txt').write_text('real'); {by_product}")
    result = await write(project, "ann")
    assert (result.status, result.patches[0].left_out) == ("complete", [named])
    assert named in result.notes[-1]
    await apply_run_patch(result, None)
    assert repo.git("status", "--short") == " M a.txt\n"
