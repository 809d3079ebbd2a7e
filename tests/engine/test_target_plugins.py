"""A third party's kind of target, installed as any package is."""

import pytest

from tests.support.command import PARLEY, configure
from tests.support.editor import editor_on

PLUGIN = """\
from parley.api import FakeAgent
def target(name):
    return FakeAgent(name, f"Hello from {name}.")
"""


@pytest.fixture(autouse=True)
def _installed(tmp_path, monkeypatch):
    record = tmp_path / "site" / "faraway-1.dist-info"
    record.mkdir(parents=True)
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: faraway\nVersion: 1\n")
    points = "[parley.targets]\nfar = faraway:target\nbroken = absent:target\n"
    (record / "entry_points.txt").write_text(points)
    (record.parent / "faraway.py").write_text(PLUGIN)
    monkeypatch.setenv("PYTHONPATH", str(record.parent))


def test_it_is_loaded_only_when_it_is_named(parley, agents):
    agents.add("ann", "Here.")
    assert parley.json("compare", "Who?")["panel"] == ["ann"]
    result = parley.json("compare", "Who?", "--panel", "far:Zoe@high,ann")
    assert [(a["target"], a["text"]) for a in result["attempts"]] == [
        ("far:Zoe@high", "Hello from Zoe."),
        ("ann", "Here."),
    ]
    assert "cannot be loaded" in parley("ask", "Who?", "-h", "broken:x", status=1).stderr
    assert "far:NAME" in parley("ask", "Who?", "-h", "far", status=2).stderr


@pytest.mark.parametrize(
    "line",
    ['judge = "FAR:zoe"', 'panel = "ann, far:zoe"', 'panels.x = ["far:zoe"]', 'panel = "mine"'],
)
def test_a_project_cannot_name_one(parley, project, agents, line):
    agents.add("ann")
    configure('panels.mine = ["far:zoe"]')
    (project / ".parley.toml").write_text(line)
    assert "only you" in parley("fuse", "Who?", status=2).stderr


def test_allowed_agents_binds_it(parley, project):
    (project / ".parley.toml").write_text('allowed_agents = ["far:zoe"]')
    parley("ask", "Who?", "-h", "far:zoe")
    assert "allowed_agents" in parley("ask", "Who?", "-h", "far:eve", status=2).stderr


async def test_editor_settings_cannot_name_one_since_a_project_can_ship_them(project, agents):
    agents.add("ann")
    async with editor_on(project, command=PARLEY, settings={"panel": ["far:zoe"]}) as editor:
        assert (await editor.command("compare", prompt="Who?"))["panel"] == ["ann"]
        await editor.command("panel.set", panel=["far:zoe"])
        assert (await editor.command("compare", prompt="Who?"))["panel"] == ["far:zoe"]


def test_a_persona_shows_in_a_dry_run_and_takes_no_model(parley, agents):
    agents.add("ann")
    (call,) = parley.json("ask", "-h", "crew:perf", "Why?", "--dry-run")["calls"]
    parley("ask", "-h", "crew:perf", "Why?")
    assert agents.prompts("ann") == [call["prompt"]]
    for words in (
        ("ask", "-h", "crew:perf", "--model"),
        ("fuse", "--judge", "crew:perf", "--judge-model"),
        ("debate", "--a", "crew:perf", "--a-model"),
    ):
        assert "crew:perf has its own model" in parley(*words, "big", "Why?", status=2).stderr
