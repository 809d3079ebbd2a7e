"""The plugin starts an agent's own session in a terminal: as argv, with no shell."""

import json
import re
import sys

import pytest

from tests.support.command import configure
from tests.support.neovim import WITH_PLUGIN, neovim
from tests.support.samples import LEAK, findings

pytestmark = pytest.mark.sealed

STAND_IN = f"""\
#!{sys.executable}
import json, os, sys
with open("started.json", "w") as file:
    json.dump(dict(argv=sys.argv, env=dict(os.environ), on_terminal=os.isatty(0)), file)
print("session-marker")
input()
"""
SESSION = "11111111-2222-4333-8444-555555555555"


@pytest.fixture
def editor(home, project, monkeypatch):
    (project / ".parley.toml").touch()
    (home / "bin" / "claude").write_text(STAND_IN)
    (home / "bin" / "claude").chmod(0o755)
    monkeypatch.setenv("WITHHELD", "kept")
    configure('agents.claude = { env.ANTHROPIC_API_KEY = "dummy", withhold_env = ["WITHHELD"] }')
    with neovim(home, project, WITH_PLUGIN + 'vim.o.shell = "/absent"') as editor:
        editor.edit("ledger.py")
        yield editor


def started(editor, project):
    """The arguments that the agent got."""
    assert editor.window_with("session-marker") == editor.nvim.current.window
    seen = json.loads((project / "started.json").read_text())
    assert seen["on_terminal"]
    assert seen["env"]["ANTHROPIC_API_KEY"] == "dummy"
    assert "WITHHELD" not in seen["env"]
    assert editor.value("vim.env.WITHHELD") == "kept"
    return seen["argv"][1:]


def test_the_fix_with_action(editor, project, agents):
    agents.add("ann", findings(LEAK))
    editor.command("Parley review panel=ann")
    editor.shows((5, 1))
    editor.press("5G^gra")
    editor.choose("Fix with")
    editor.choose("Claude")
    assert started(editor, project)[-1].startswith("Read the task in ")


def test_resume_finds_a_conversation(editor, home, project):
    store = home / ".claude" / "projects" / re.sub("[^a-zA-Z0-9]", "-", str(project))
    store.mkdir(parents=True)
    message = {"role": "user", "content": "Add a rate limiter"}
    record = {"type": "user", "uuid": "1", "parentUuid": None, "cwd": str(project)}
    (store / f"{SESSION}.jsonl").write_text(json.dumps(record | {"message": message}) + "\n")

    editor.command("Parley resume parser")
    editor.told("No conversation was found. all=true covers every folder.")
    editor.command("Parley resume limiter")
    (label,) = editor.menu()
    assert re.search("claude .* Add a rate limiter$", label)
    editor.choose(label)
    editor.choose("Resume in claude")
    assert SESSION in " ".join(started(editor, project))
