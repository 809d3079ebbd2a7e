"""Installing and removing the hook that has an agent's turns reviewed."""

import json

import pytest

from parley.adapters.hosts.turn_hooks import HOOKED_AGENTS
from parley.api import Parley, UsageError
from parley.core import jsonc
from tests.support.editor import editor_on
from tests.support.repository import Repository

LOCAL = ".claude/settings.local.json"
MINE = {"hooks": [{"type": "command", "command": "notify-send done"}]}


@pytest.fixture
def client(repo, project, agents):
    agents.add("ann")
    with Parley(project) as client:
        yield client


@pytest.fixture
def files(project, home):
    return {
        "claude": project / LOCAL,
        "codex": home / ".codex/hooks.json",
        "gemini": home / ".gemini/settings.json",
    }


def save(file, data):
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(data if isinstance(data, bytes) else json.dumps(data).encode())


@pytest.mark.parametrize("agent", HOOKED_AGENTS)
def test_it_is_not_committed_and_leaves_nothing_behind(client, repo, files, home, agent):
    before = repo.snapshot()
    status = client.install_hook(agent)
    assert (status.on, status.file, status.reviewers) == (True, str(files[agent]), ["ann"])
    assert not repo.git("status", "--short")
    assert not client.remove_hook(agent).on
    assert repo.snapshot() == before
    assert not files[agent].parent.exists()
    assert not list(home.glob("parley/turns-v1/*"))


@pytest.mark.parametrize("agent", HOOKED_AGENTS)
@pytest.mark.parametrize(("mark", "line_end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_the_users_own_settings_stay(client, files, agent, mark, line_end):
    end = HOOKED_AGENTS[agent].events["end"]
    own = json.dumps({"theme": "é", "hooks": {end: [MINE]}}, indent=4, ensure_ascii=False)
    original = f"{mark}// Mine.\n{own}\n".replace("\n", line_end).encode()
    save(files[agent], original)
    client.install_hook(agent)
    installed = files[agent].read_bytes()
    first, _ = jsonc.loads(installed.decode("utf-8-sig"))["hooks"][end]
    assert first == MINE
    client.install_hook(agent)
    assert files[agent].read_bytes() == installed
    client.remove_hook(agent)
    assert files[agent].read_bytes() == original


@pytest.mark.parametrize(
    "text",
    [
        '{"theme": "dark"}',
        '{ "theme":"dark" }\n',
        json.dumps({"hooks": {"Stop": [MINE]}, "theme": "dark"}),
        json.dumps({"hooks": {"Stop": [MINE]}}, indent="\t"),
        '{\n  "hooks": { "Stop": [{ "hooks": [] }] }, // Mine.\n}\n',
    ],
)
def test_any_layout_is_as_before_once_it_is_removed(client, files, text):
    save(files["claude"], text.encode())
    assert not client.install_hook("claude").problems
    client.remove_hook("claude")
    assert files["claude"].read_text() == text


@pytest.mark.parametrize(
    "text", [b"{", b"[]", b'{"hooks": []}', b'{"hooks": {"Stop": null}}', b"\xff"]
)
def test_a_file_that_cannot_be_read_is_left_alone(client, files, text):
    save(files["claude"], text)
    with pytest.raises(UsageError, match=r"settings\.local\.json"):
        client.install_hook("claude")
    assert files["claude"].read_bytes() == text
    assert not client.hook_status("claude").on


def test_a_committed_local_file_is_left_alone(client, repo, home):
    repo.commit({LOCAL: "{}\n"})
    assert client.install_hook("claude").file == str(home / ".claude/settings.json")
    assert not repo.git("status", "--short")


def test_a_link_out_of_the_project_is_not_followed(client, project, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (project / ".claude").symlink_to(tmp_path / "elsewhere")
    assert not client.install_hook("claude").problems
    assert not list((tmp_path / "elsewhere").iterdir())


def test_projects_share_the_users_file_and_have_their_own_switch(client, files, tmp_path):
    client.install_hook("gemini")
    with Parley(Repository(tmp_path / "second").folder) as second:
        assert not second.hook_status("gemini").on
        second.install_hook("gemini")
        client.remove_hook("gemini")
        assert not second.hook_status("gemini").problems
        second.remove_hook("gemini")
    assert not files["gemini"].exists()


def test_the_users_later_hooks_keep_the_place_that_codex_trusts(client, files):
    client.install_hook("codex")
    settings = json.loads(files["codex"].read_text())
    settings["hooks"]["Stop"].append(MINE)
    save(files["codex"], settings)
    client.remove_hook("codex")
    assert json.loads(files["codex"].read_text()) == {"hooks": {"Stop": [{"hooks": []}, MINE]}}


def test_status_says_what_stands_in_the_way(client, files):
    assert "yet to trust" in client.install_hook("codex").described()
    client.install_hook("claude")
    save(files["claude"], json.loads(files["claude"].read_text()) | {"disableAllHooks": True})
    assert "hooks off" in client.hook_status("claude").described()
    files["claude"].unlink()
    assert "no longer start Parley" in client.hook_status("claude").described()


def test_other_agents_and_folders_outside_git_are_refused(client, tmp_path):
    with pytest.raises(UsageError, match="Choose from claude, codex, gemini"):
        client.install_hook("kimi")
    with Parley(tmp_path) as outside, pytest.raises(UsageError, match="not in a git repository"):
        outside.install_hook("claude")


async def test_from_an_editor(repo, project, agents):
    agents.add("ann")
    async with editor_on(project) as editor:
        assert (await editor.command("installHook", agent="claude"))["reviewers"] == ["ann"]
        assert [each["on"] for each in await editor.command("hookStatus")] == [True, False, False]
        assert not (await editor.command("removeHook", agent="claude"))["on"]
        assert await editor.command("removeHook") is None
