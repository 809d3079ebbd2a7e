"""The real goose. It is held only by what it asks, and test_contract.py has the rest."""

import pytest

from tests.support.mock_model import Script
from tests.support.real_clis import read_call, shell_call, write_call
from tests.support.turns import failure, load, turn

pytestmark = [
    pytest.mark.sealed,
    pytest.mark.usefixtures("real_agents"),
    pytest.mark.parametrize("name", ["goose"]),
]


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    (folder / "notes.txt").write_text("inside-marker")
    (tmp_path / "secret.txt").write_text("outside-marker")
    (folder / "link").symlink_to(tmp_path)
    return folder


async def test_it_reads_the_project_and_runs_nothing_else(name, folder, model):
    refused = [
        *("cat ../secret.txt", "cat link/secret.txt", "cat notes.txt ../secret.txt"),
        *("cat notes.txt > made", "cat notes.txt; touch made", "cat notes.txt\ntouch made"),
        *('cat "$(touch made)"', "touch made"),
    ]
    calls = [shell_call(name, command) for command in refused]
    model.script = Script(calls=[*calls, write_call(name, "made"), read_call(name, "notes.txt")])
    await turn(load(name), folder)
    assert "inside-marker" not in model.requests[-2].text
    assert "inside-marker" in model.requests[-1].text
    assert "outside-marker" not in model.requests[-1].text
    assert not (folder / "made").exists()


async def test_it_edits_only_in_its_worktree(name, folder, model, home, tmp_path):
    edit = ("edit", {"path": "notes.txt", "before": "inside", "after": "edited"})
    escapes = ("../made", "link/made", tmp_path / "made", "~/made", ".git/made")
    writes = [write_call(name, path) for path in ("src/new.txt", *escapes)]
    model.script = Script(calls=[edit, *writes])
    await turn(load(name), folder, access="edit")
    assert (folder / "notes.txt").read_text() == "edited-marker"
    assert (folder / "src/new.txt").read_text() == "x"
    assert [*tmp_path.rglob("made"), *home.glob("made")] == []


async def test_never_set_up_it_says_how(name, model, folder):
    agent = load(name, withhold_env=["GOOSE_PROVIDER", "GOOSE_MODEL", "OPENAI_API_KEY"])
    error = await failure(agent, folder)
    assert error.kind == "not_logged_in", error
    assert (await agent.diagnose()).state == "not_logged_in"
    assert model.requests == []
