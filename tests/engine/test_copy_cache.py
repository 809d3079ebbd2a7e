"""Copies that are reused hold what a new one would, and their store stays small."""

import json
import os
import shutil
import time
from contextlib import closing

import pytest

from parley.engine.files import copies, copy_cache, copy_sync
from parley.engine.project import Project
from parley.engine.requests import AskRequest, CompareRequest
from parley.engine.storage.database import Database
from tests.support.command import wait_until
from tests.support.editing import add_editor, files
from tests.support.engine import carry_out, review
from tests.support.platforms import posix_only
from tests.support.samples import CLEAN

SETTLED_BEFORE = copy_sync._settled_before
START = {"a.txt": "one\n", "sub/b.txt": "two\n", "sub/deep/c.txt": "three\n"}
# Notes every file and folder that it finds, and the inode and change time of each file.
LOOK = """\
import json
found = [f for f in Path().rglob("*") if ".git" not in f.parts]
seen = {f.as_posix(): f.read_text() if f.is_file() else None for f in found}
facts = {f.as_posix(): [f.lstat().st_ino, f.lstat().st_ctime_ns, f.lstat().st_mode] for f in found}
Path(os.environ["HOME"], "seen.json").write_text(json.dumps([seen, facts]))
print('{"findings": []}', flush=True)
"""
MISCHIEF = {
    "same size and time": (
        "was = os.stat('a.txt'); Path('a.txt').write_text('ONE\\n', newline='');"
        " os.utime('a.txt', ns=(was.st_atime_ns, was.st_mtime_ns))"
    ),
    "deleted": "os.remove('sub/b.txt')",
    "new": "os.makedirs('sub/new/empty'); Path('sub/x.log').touch(); Path('x').touch()",
    "mode": "os.chmod('a.txt', 0o700); os.chmod('sub/deep', 0o500)",
    "swapped": "mv = os.rename; mv('a.txt', 'x'); mv('sub/b.txt', 'a.txt'); mv('x', 'sub/b.txt')",
    "folder to link": "os.rename('sub', '../moved'); os.symlink(PROJECT + '/sub', 'sub')",
    "file to link": "os.remove('a.txt'); os.symlink(PROJECT + '/sub/b.txt', 'a.txt')",
    "hard link": "os.remove('a.txt'); os.link(PROJECT + '/sub/b.txt', 'a.txt')",
    "all to link": "here = os.getcwd(); os.rename(here, here + '_'); os.symlink(PROJECT, here)",
}


@pytest.fixture(autouse=True)
def small_and_new_files_count(repo, monkeypatch):
    monkeypatch.setattr(copy_cache, "MIN_FILES", 1)
    monkeypatch.setattr(copy_sync, "_settled_before", time.time_ns)
    repo.commit(START | {".gitignore": "*.log\n"})
    add_editor("ann", LOOK)


@pytest.fixture
def look(project, home, repo):
    async def look(how, agent="ann", **fields):
        (home / "seen.json").unlink(missing_ok=True)
        if how == "worktree":
            request = CompareRequest(prompt="Look.", panel=[agent], write=True, **fields)
            await carry_out(request, project)
        else:
            repo.stage({"ledger.py": f"x = {time.time_ns()}\n"})
            await review(project, scope="staged", panel=[agent])
        return json.loads((home / "seen.json").read_text())

    return look


def kept(home):
    return sorted((home / "parley/kept-copies-v1").glob("*/"))


def texts(folder):
    found = (f for f in folder.rglob("*") if ".git" not in f.parts)
    return {f.relative_to(folder).as_posix(): f.read_text() if f.is_file() else None for f in found}


@pytest.mark.parametrize("how", ["worktree", "export"])
async def test_a_later_run_writes_only_what_changed(look, repo, project, home, how):
    await look(how)
    before = {(copy / "a.txt").stat().st_ctime_ns for copy in kept(home)}
    repo.git("rm", "-rq", "sub/deep")
    repo.stage({"sub/b.txt": "TWO\n", "sub/deep": "a file now\n"})

    seen, facts = await look(how)
    assert seen == texts(project)
    assert facts["a.txt"][1] in before
    assert facts["a.txt"][0] != (project / "a.txt").stat().st_ino
    assert len(kept(home)) == (2 if how == "worktree" else 1)
    assert [*home.glob("parley/copies/*"), *home.glob("parley/worktrees/*")] == []


@posix_only("a change time")
async def test_an_edit_that_keeps_the_size_and_the_time_is_seen(look, project):
    await look("worktree")
    was = (project / "a.txt").stat()
    (project / "a.txt").write_text("ONE\n")
    os.utime(project / "a.txt", ns=(was.st_atime_ns, was.st_mtime_ns))
    assert (await look("worktree"))[0]["a.txt"] == "ONE\n"


def test_an_edit_in_the_same_second_is_seen_where_times_are_coarse(project, tmp_path, monkeypatch):
    monkeypatch.setattr(copy_sync, "_settled_before", SETTLED_BEFORE)
    monkeypatch.setattr(copy_sync, "_stamp", lambda facts: f"{facts.st_size} {facts.st_mtime // 2}")
    copy = copy_sync.Copy(tmp_path / "copy", "disk")
    for text in ("one", "two", "six"):
        (project / "a.txt").write_text(text)
        copy.match_disk(project, ["a.txt"], {})
        assert (copy.folder / "a.txt").read_text() == text
    (copy.folder / "a.txt").write_text("ten")
    assert copy.untouched() == {}


@posix_only("ready links")
@pytest.mark.parametrize("how", ["worktree", "export"])
@pytest.mark.parametrize("mischief", MISCHIEF)
async def test_what_an_agent_did_reaches_no_later_run(look, project, home, how, mischief):
    add_editor("bob", f"{LOOK}PROJECT = {str(project)!r}\n{MISCHIEF[mischief]}")
    _, first = await look(how, "bob")
    assert {name: texts(project)[name] for name in START} == START
    assert all(texts(copy).items() <= texts(project).items() for copy in kept(home))

    seen, facts = await look(how)
    assert seen == texts(project)
    assert {name: fact[2] for name, fact in facts.items()} == {n: f[2] for n, f in first.items()}


async def test_an_agents_edit_of_a_reused_file_is_in_its_patch(look, project):
    await look("worktree")
    add_editor("bob", MISCHIEF["same size and time" if os.name == "posix" else "deleted"])
    result = await carry_out(CompareRequest(prompt="Go.", panel=["bob"], write=True), project)
    assert len(result.patch("bob").files) == 1


@pytest.mark.parametrize("how", ["worktree", "export"])
@pytest.mark.parametrize("records", ["whole", "{", "[1]", '{"a.txt": 1}', None])
async def test_a_copy_that_was_damaged_in_the_store_does_no_harm(look, project, home, how, records):
    await look(how)
    for copy in kept(home):
        (copy / "a.txt").write_text("ONE\n")
        (copy / "sub/b.txt").rename(copy / "stray")
        if records is None:
            copy.with_suffix(".json").unlink()
        elif records != "whole":
            copy.with_suffix(".json").write_text(records)
    assert (await look(how))[0] == texts(project)


@pytest.mark.parametrize("how", ["worktree", "export"])
async def test_a_folder_that_is_barred_since_is_gone(look, repo, how):
    await look(how)
    repo.commit({"sub/.parley.toml": 'allowed_agents = ["bob"]\n'})
    add_editor("bob", LOOK)
    assert "sub/b.txt" in (await look(how, "bob"))[0]
    assert not [name for name in (await look(how))[0] if name.startswith("sub")]


async def test_a_file_that_is_ignored_since_is_gone(look, repo):
    repo.write({"notes.txt": "private\n"})
    assert "notes.txt" in (await look("worktree"))[0]
    repo.write({".gitignore": "notes.txt\n"})
    assert "notes.txt" not in (await look("worktree"))[0]


async def test_no_buffer_key_or_history_is_kept(look, repo, home):
    repo.commit({"test.pem": "fixture"})
    assert (await look("worktree", buffers={"a.txt": "typed\n"}))[0]["a.txt"] == "typed\n"
    assert len(kept(home)) == 2
    for copy in kept(home):
        assert {file.name for file in copy.iterdir()} == {".gitignore", "ledger.py", "sub"}
    assert (await look("worktree"))[0]["a.txt"] == "one\n"


async def test_two_runs_at_once_have_a_copy_each(look, project, home):
    await look("worktree")
    with closing(Database()) as database:
        opened = Project(project, database)
        async with (
            copies.disk_copy(opened, project, ["a.txt"], []) as one,
            copies.disk_copy(opened, project, ["a.txt", "sub/b.txt"], []) as two,
            copies.disk_copy(opened, project, ["sub/b.txt"], []) as three,
        ):
            assert kept(home) == []
            (two / "a.txt").write_text("changed")
            copy_cache.clear()
            copies.remove_abandoned()
            assert (one / "a.txt").read_text() == "one\n"
            assert [sorted(files(copy)) for copy in (one, three)] == [["a.txt"], ["sub/b.txt"]]
    assert len(kept(home)) == 3


async def test_a_crash_keeps_the_patch_and_not_the_copy(look, project, home, parley):
    await look("worktree")
    add_editor("bob", "Path('a.txt').write_text('x'); Path('done').touch(); time.sleep(60)")
    with parley.start("compare", "--write", "--panel", "bob", "Go.") as process:
        wait_until(lambda: any(home.glob("parley/worktrees/*/0/*/done")))
        process.kill()
    assert kept(home) == []
    patch = parley("runs", "diff", "last").stdout
    assert ("+x" in patch, "b.txt" in patch) == (True, False)
    assert (await look("worktree"))[0] == texts(project)


async def test_an_export_is_swept_after_a_crash(look, project, home, parley, agents):
    await look("export")
    agents.add("bob", CLEAN, gate=True)
    with parley.start("review", "--staged", "--panel", "bob") as process:
        wait_until(lambda: agents.prompts("bob"))
        process.kill()
    assert (await look("export"))[0] == texts(project)
    assert (len(kept(home)), list(home.glob("parley/copies/*"))) == (1, [])


@pytest.mark.parametrize("how", ["worktree", "export"])
async def test_with_history_off_none_is_kept(look, home, how):
    await look("worktree")
    await look("export")
    config = home / "parley/config.toml"
    config.write_text(f"history = false\n{config.read_text()}")
    await look(how)
    assert list((home / "parley").rglob("b.txt")) == []


@pytest.mark.parametrize("words", [("prune",), ("prune", "--all"), ("delete", "last")])
async def test_deleting_runs_deletes_them(look, home, parley, words):
    await look("worktree")
    parley("runs", *words)
    assert [*(home / "parley").rglob("b.txt"), *home.glob("parley/kept-copies-v1/*")] == []


@pytest.mark.parametrize(
    ("limit", "value", "left"),
    [
        ("MAX_COPIES", 1, 1),
        ("MAX_BYTES", 30_000, 1),
        ("MAX_BYTES", 9, 0),
        ("MIN_FILES", 9, 0),
    ],
)
async def test_the_cache_is_bounded(look, home, monkeypatch, limit, value, left):
    monkeypatch.setattr(copy_cache, limit, value)
    await look("worktree")
    assert len(list((home / "parley").rglob("b.txt"))) == left
    assert len(list(home.glob("parley/kept-copies-v1/*"))) == 2 * left


async def test_any_run_deletes_those_that_have_long_been_unused(look, project, home, monkeypatch):
    await look("worktree")
    monkeypatch.setattr(copy_cache, "MAX_DAYS", 0)
    await carry_out(AskRequest(prompt="Why?", agent="ann"), project)
    assert list((home / "parley").rglob("b.txt")) == []


async def test_a_copy_of_a_base_that_was_changed_is_not_kept(project, tmp_path):
    base, tree = (copy_sync.Copy(tmp_path / name, "disk") for name in ("base", "tree"))
    base.match_disk(project, START, {})
    shutil.copy(project / "sub/b.txt", base.folder / "a.txt")
    tree.match_copy(base)
    tree.prune_unusable()
    assert sorted(files(tree.folder)) == ["sub/b.txt", "sub/deep/c.txt"]
