import json
import sys

import pytest

from parley.engine.files.copies import partial_revision_copy
from parley.engine.files.git import TreeEntry
from parley.engine.requests import AskRequest
from tests.support.command import configure, wait_until
from tests.support.editing import add_editor, files
from tests.support.engine import carry_out, review
from tests.support.platforms import posix_only
from tests.support.repository import Repository
from tests.support.samples import CLEAN, LEDGER

# Reports the first line of other.py, as it is in the folder that it runs in, by its full path.
READER = """\
import json, os, sys
sys.stdin.read()
quote = open("other.py").readline().strip()
print(json.dumps({"path": os.path.abspath("other.py"), "quote": quote, "message": "Wrong."}))
"""


def copies(home):
    return list((home / "parley" / "copies").glob("*"))


@pytest.mark.parametrize("scope", ["staged", "commit"])
async def test_agents_read_the_revision_and_their_paths_resolve(repo, project, home, scope):
    configure(f"[agents.reader]\ncommand = {json.dumps([sys.executable, '-c', READER])}")
    repo.commit({"other.py": "stored = 1\n"})
    (repo.stage if scope == "staged" else repo.commit)({"ledger.py": LEDGER + "x = 1\n"})
    repo.write({"other.py": "working = 1\n"})

    (finding,) = (await review(project, scope=scope)).findings
    assert (finding.path, finding.start_line, finding.quote) == ("other.py", 1, "stored = 1")
    assert copies(home) == []


@pytest.mark.parametrize("scope", ["uncommitted", "staged", "branch", "commit"])
@posix_only("sh")
async def test_nothing_of_the_repository_runs_or_changes(repo, project, agents, tmp_path, scope):
    agents.add("ann", CLEAN)
    repo.commit({".gitattributes": "*.txt filter=Spy.x diff=spy\n", "a.txt": "a\n", "b.py": "b\n"})
    repo.stage({"c.py": "c\n"})
    repo.write({"a.txt": "A\n"})
    spy = tmp_path / "spy"
    spy.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    spy.chmod(0o755)
    for hook in ("post-index-change", "post-checkout", "reference-transaction"):
        (project / ".git/hooks" / hook).symlink_to(spy)
    filters = [f"filter.Spy.x.{kind}" for kind in ("clean", "smudge", "process")]
    for key in (*filters, "core.fsmonitor", "diff.external", "diff.spy.textconv"):
        repo.git("config", key, spy)
    repo.git("config", "filter.Spy.x.required", "true")
    before = repo.snapshot()

    assert (await review(project, scope=scope)).reviewed
    assert repo.snapshot() == before
    assert not (tmp_path / "ran").exists()
    repo.git("status", check=False)
    assert (tmp_path / "ran").exists()


@posix_only("ready links")
async def test_no_path_or_link_leads_out_of_an_export(repo, project, home, tmp_path):
    def stored(text, mode="100644"):
        return TreeEntry(mode, repo.git("hash-object", "-w", "--stdin", stdin=text).strip())

    links = {"in": "sub/a", "out": str(project), "up": "..", "sub/self": "..", "far": "sub/self/.."}
    tree = {name: stored(target, "120000") for name, target in (links | {"loop": "loop"}).items()}
    hostile = ["../escaped", str(tmp_path / "escaped"), ".GIT/config"]
    tree |= dict.fromkeys(["sub/a", "out/escaped", *hostile], stored("x"))
    async with partial_revision_copy(project, tree) as folder:
        assert sorted(file.name for file in folder.iterdir()) == ["in", "out", "sub"]
        assert (folder / "in").read_text() == "x"
        assert folder.stat().st_mode & 0o077 == 0
    assert (copies(home), list(tmp_path.rglob("escaped"))) == ([], [])


async def test_an_export_that_a_crash_left_goes_and_one_in_use_stays(repo, parley, agents, home):
    agents.add("ann", CLEAN, gate=True)
    with parley.start("review", "--commit", "HEAD") as process:
        wait_until(lambda: agents.prompts("ann"))
        await review(repo.folder)
        assert copies(home)
        process.kill()
    parley("review")
    assert copies(home) == []


def test_an_export_that_cannot_be_written_is_explained(repo, parley, agents, home):
    agents.add("ann", CLEAN)
    blob = repo.git("rev-parse", "HEAD:ledger.py").strip()
    repo.git("update-index", "--add", "--cacheinfo", f"100644,{blob},{'x' * 300}")
    assert "Cannot write" in parley("review", "--staged", status=1).stderr
    assert (agents.started("ann"), copies(home)) == (0, [])


@pytest.mark.parametrize("in_git", [True, False])
async def test_an_agent_that_may_write_works_in_a_copy_without_secrets(project, home, in_git):
    tree = Repository(project, init=in_git)
    tree.write({".gitignore": "*.log\n", "sub/.gitignore": "!kept.log\n", "sub/kept.log": ""})
    tree.write({"a.log": "", ".env": "KEY=1", "sub/id_rsa": ""})
    (project / "back").symlink_to(project)
    found = "f.as_posix() for f in Path().rglob('*') if not f.is_dir() or f.is_symlink()"
    add_editor("ann", f"print(*sorted({found})); os.remove('ledger.py')", read_only=False)
    before = files(project)

    result = await carry_out(AskRequest(prompt="Why?", agent="ann"), project)
    assert result.answer == ".gitignore ledger.py sub/.gitignore sub/kept.log"
    assert ["throwaway copy" in note for note in result.notes] == [True]
    assert (files(project), copies(home)) == (before, [])
