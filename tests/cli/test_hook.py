"""The post-commit hook, in real repositories."""

import subprocess
import sys

import pytest

from parley.core.errors import ParleyError
from parley.engine.review.commit_hook import CommitHook
from tests.support.command import configure, wait_until
from tests.support.editor import editor_on
from tests.support.platforms import needs_posix
from tests.support.samples import GITHUB_TOKEN, LEAK, LEDGER, findings

OWN = "#!/bin/sh\nset -e\necho ran >> .git/ran\nexit 0\n"


def script(file, text, mode=0o755):
    file.parent.mkdir(exist_ok=True)
    file.write_text(text)
    file.chmod(mode)
    return file


async def test_each_diff_is_reviewed_once_behind_the_commit(repo, parley, project, agents):
    agents.add("a", findings(LEAK), gate=True)
    configure('panel = ["a"]')
    repo.git("config", "core.hooksPath", ".git/mine")
    own = script(project / ".git/mine/post-commit", OWN)
    hook = await CommitHook.of(project)
    parley("hook", "install")
    installed = own.read_text()
    await hook.install()
    assert own.read_text() == installed

    repo.commit({"new.py": LEDGER})  # it returns while the agent is held
    assert (project / ".git/ran").read_text() == "ran\n"
    agents.release("a")
    wait_until(lambda: "1 finding" in (hook.last_outcome() or ""))
    assert [f["path"] for f in parley.json("findings")["findings"]] == ["new.py"]
    assert parley.json("hook", "status")["on"]

    parley("hook", "remove")
    assert own.read_text() == OWN
    repo.git("commit", "--amend", "-m", "Reworded")
    assert "Skipped" in parley("hook", "run").stdout
    assert len(agents.prompts("a")) == 1


async def test_a_terminal_that_closes_at_once_stops_no_review(repo, project, agents):
    needs_posix("SIGHUP")
    agents.add("a", findings(LEAK))
    configure('panel = ["a"]')
    repo.commit({"new.py": LEDGER})
    hook = await CommitHook.of(project)
    await hook.install()
    with hook.file.open("a") as file:
        file.write("kill -HUP 0\n")  # as a closing terminal does, but at the worst moment
    subprocess.run(hook.file, cwd=project, start_new_session=True, check=False)
    wait_until(lambda: "1 finding" in (hook.last_outcome() or ""))


async def test_a_committed_token_is_warned_of_and_not_sent(repo, parley, agents):
    agents.add("a", findings())
    configure('panel = ["a"]')
    repo.commit({"new.py": f'TOKEN = "{GITHUB_TOKEN}"\n'})
    parley("hook", "run")
    assert [f["sources"] for f in parley.json("findings")["findings"]] == [["parley"]]
    assert GITHUB_TOKEN not in agents.prompts("a")[0]


async def test_a_review_that_cannot_start_fails_no_commit(repo, project):
    configure('panel = ["nobody"]')
    hook = await CommitHook.of(project)
    await hook.install()
    repo.commit({"new.py": LEDGER})
    wait_until(lambda: "Not reviewed. There is no agent" in (hook.last_outcome() or ""))
    assert await hook.reserve("HEAD")  # nothing was spent, so it can be tried again
    await hook.remove()
    assert not hook.file.exists()


async def test_findings_reach_an_editor_that_is_open(repo, project, agents):
    agents.add("a", findings(LEAK))
    configure('panel = ["a"]')
    await (await CommitHook.of(project)).install()
    async with editor_on(project) as editor:
        repo.write({"new.py": LEDGER})
        uri = editor.open(project / "new.py")
        repo.commit({})
        (shown,) = await editor.shows(uri, (4, 1))
    assert "never closed" in shown.message


async def test_status_tells_of_a_hook_that_cannot_work(repo, project, parley):
    hook = await CommitHook.of(project)
    script(hook.file, "#!/usr/bin/env fish\nparley hook run &\n")
    assert "Take that line out" in parley("hook", "remove", status=1).stderr
    script(hook.file, OWN)
    await hook.install()
    script(hook.file, OWN)  # as a manager of hooks would
    with pytest.raises(ParleyError, match="no longer starts Parley"):
        await hook.is_on()
    repo.git("config", "parley.hook", "/moved/parley hook run")
    with pytest.raises(ParleyError, match="/moved/parley, which is gone"):
        await hook.is_on()


async def test_worktrees_share_what_has_been_reviewed(repo, project, tmp_path):
    commit = repo.commit({"new.py": LEDGER})
    repo.git("worktree", "add", tmp_path / "tree")
    assert await (await CommitHook.of(project)).reserve(commit)
    assert not await (await CommitHook.of(tmp_path / "tree")).reserve(commit)


async def test_a_diff_that_has_only_moved_is_not_claimed_again(repo, project):
    hook = await CommitHook.of(project)
    assert await hook.reserve(repo.commit({"ledger.py": f"{LEDGER}x = 1\n"}))
    assert await hook.reserve(repo.commit({"ledger.py": f"# Sums.\n{LEDGER}"}))
    assert not await hook.reserve(repo.commit({"ledger.py": f"# Sums.\n{LEDGER}x = 1\n"}))
    assert not await hook.reserve(repo.commit({}))


async def test_a_shared_hook_is_switched_for_one_repository(repo, project, home):
    repo.git("config", "--global", "core.hooksPath", "~/hooks")
    hook = await CommitHook.of(project)
    await hook.install()
    assert await hook.is_on()
    await hook.remove()
    assert (home / "hooks/post-commit").exists()
    assert not await hook.is_on()


@pytest.mark.parametrize(("text", "mode"), [("#!/usr/bin/env python3\n", 0o755), (OWN, 0o644)])
def test_a_hook_that_cannot_take_the_block_is_left_alone(text, mode, repo, parley, project):
    own = script(project / ".git/hooks/post-commit", text, mode)
    assert "parley hook run" in parley("hook", "install", status=2).stderr
    assert own.read_text() == text


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
async def test_a_full_disk_leaves_a_diff_unclaimed(repo, project):
    import resource

    hook, limits = await CommitHook.of(project), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        with pytest.raises(ParleyError, match="Cannot write"):
            await hook.reserve("HEAD")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    (await hook.reserve("HEAD")).write_bytes(b"Damaged \xff")
    assert hook.last_outcome().startswith("Damaged")


def test_a_commit_that_another_already_follows_is_on_the_users_branch(repo, parley, agents):
    agents.add("a", findings(LEAK))
    configure('panel = ["a"]')
    commit = repo.commit({"new.py": LEDGER})
    repo.commit({"notes.txt": "Later.\n"})
    parley("hook", "run", commit)
    assert [f["path"] for f in parley.json("findings")["findings"]] == ["new.py"]
