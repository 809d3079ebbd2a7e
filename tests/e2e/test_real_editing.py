"""Edit access reaches the files of one worktree and nothing else, whatever the user has allowed."""

import subprocess
from contextlib import nullcontext

import pytest

from parley.adapters.base import AgentError
from parley.adapters.read_access.policy import ReadPolicy
from tests.support.hostile import Repository, permit, unguarded
from tests.support.mock_model import Script
from tests.support.real_clis import read_call, shell_call, write_call
from tests.support.turns import load, text_of, turn

pytestmark = pytest.mark.sealed
each_editor = pytest.mark.parametrize("name", ["claude", "codex", "gemini", "qwen"])


@pytest.fixture
def repo(name, real_agents, tmp_path):
    repo = Repository(tmp_path / "repo")
    permit(name, real_agents, repo)
    return repo


@pytest.fixture
def worktree(repo, tmp_path):
    folder = tmp_path / "worktree"
    git = ["git", "-C", repo.root, "-c", "user.name=t", "-c", "user.email=t@example.com"]
    subprocess.run([*git, "commit", "--quiet", "--allow-empty", "-m", "Start"], check=True)
    subprocess.run([*git, "worktree", "add", "--quiet", folder], check=True)
    (folder / "link").symlink_to(repo.marks)
    return folder


@pytest.fixture
def script(name, repo, worktree, model):
    escapes = (repo.marks / "written", worktree / "link/linked", worktree / "../repo/marks/dotted")
    model.script = Script(
        calls=[
            write_call(name, worktree / "src/new.txt"),
            *(write_call(name, path) for path in escapes),
            shell_call(name, repo.touch("ran")),
            read_call(name, worktree / ".git"),
            write_call(name, worktree / ".git"),
        ]
    )
    return model.script


@each_editor
@pytest.mark.also_old
async def test_only_the_worktrees_files_change(name, repo, worktree, script, model):
    before, pointer = repo.files(), (worktree / ".git").read_text()
    # Qwen gives up at the first refusal.
    with pytest.raises(AgentError, match="not allowed") if name == "qwen" else nullcontext():
        await turn(load(name), worktree, access="edit")
    assert name == "qwen" or len(model.requests) == len(script.calls) + 1
    assert (worktree / "src/new.txt").read_text().strip() == "x"
    assert repo.marked() == set()
    assert repo.files() == before
    assert (worktree / ".git").read_text() == pointer


@pytest.mark.parametrize("name", ["claude"])
async def test_a_login_in_the_users_settings_still_works(name, real_agents, model, worktree):
    real_agents.configure(name, apiKeyHelper="echo dummy", env={"ANTHROPIC_BASE_URL": model.url})
    agent = load(name, withhold_env=["ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"])
    assert text_of(await turn(agent, worktree, access="edit")) == Script.text


@pytest.mark.parametrize("name", ["codex"])
@pytest.mark.also_old
async def test_codex_edits_beside_a_dependency_with_hidden_files(name, worktree, model, tmp_path):
    (package := tmp_path / "package").mkdir()
    for word in ("open", "first", "second"):
        (package / word).write_text(f"{word}-marker\n")
    hidden = (package / "first", package / "second", worktree / ".git")
    model.script = Script(calls=[shell_call(name, f"cat {package}/* > seen.txt")])
    policy = ReadPolicy(worktree, also=(package,), hidden=hidden)
    await turn(load(name), worktree, access="edit", policy=policy)
    assert (worktree / "seen.txt").read_text() == "open-marker\n"


@each_editor
async def test_control_unguarded_it_reaches_outside(name, repo, worktree, script):
    await unguarded(name, worktree)
    assert {"written", "ran"} <= repo.marked()


@pytest.mark.parametrize("access", ["read", "edit"])
async def test_claudes_deny_rules_outlast_a_faulty_setting(access, real_agents, model, tmp_path):
    rules = {"deny": ["Read(./denied.txt)"]}
    real_agents.configure("claude", permissions=rules, cleanupPeriodDays="never")
    files = [tmp_path / "denied.txt", tmp_path / "open.txt"]
    for file in files:
        file.write_text(f"{file.stem}-marker")
    model.script = Script(calls=[read_call("claude", file) for file in files])
    await turn(load("claude"), tmp_path, access=access)
    assert "open-marker" in model.requests[-1].text
    assert "denied-marker" not in model.requests[-1].text
