"""The session pickers, in real Neovim and real VS Code."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support import sessions
from tests.support.command import wait_until
from tests.support.neovim import WITH_PLUGIN, neovim
from tests.support.sessions import stand_in, titles
from tests.support.vscode import vscode_on

pytestmark = [pytest.mark.sealed, pytest.mark.timeout(400)]


@pytest.fixture
def session(project, agents, monkeypatch):
    """Three sessions, and two agents that are logged in. Returns the oldest one's id."""
    agents.add("ann")  # ready too, but with no way to go on with one
    for name in ("ANTHROPIC_API_KEY", "CODEX_API_KEY"):
        monkeypatch.setenv(name, "dummy")
    oldest = sessions.claude(project, "Fix $(bug) the login", "The limiter leaks.").stem
    sessions.claude(project, "Write the docs", "They are written.")
    sessions.claude(project.parent, "In another folder")
    return oldest


def arguments(note):
    wait_until(note.exists)
    return json.loads(note.read_text())["args"]


def test_neovim_previews_a_session_and_carries_it(home, project, session):
    stand_in("claude")
    codex = stand_in("codex")
    (project / ".parley.toml").touch()
    with neovim(home, project, WITH_PLUGIN) as editor:
        editor.edit("ledger.py")
        editor.command("Parley resume limiter")
        (label,) = editor.menu()
        assert label.endswith("kB  main  Fix $(bug) the login  | The limiter leaks.")
        editor.choose(label)
        editor.window_with("## claude\n\nThe limiter leaks.")
        assert editor.menu() == ["Resume in claude", "Continue in codex", "Back"]
        editor.choose("Back")
        assert len(editor.windows()) == 1
        editor.choose(label)
        editor.choose("Continue in codex")
        editor.told("Codex gets the history.")
        assert arguments(codex)[0] == "resume"
    assert titles(project, "codex") == ["Fix $(bug) the login"]


def test_vscode_searches_previews_resumes_and_carries(home, project, session):
    claude, codex = stand_in("claude"), stand_in("codex")
    sessions.claude(project.parent, "Draw", "A picture: ![pixel](https://127.0.0.1:9/a.png)")
    with vscode_on(project, home) as code:
        rows = code.page.locator(".quick-input-list .monaco-list-row")
        code.command("Parley: Send a Session to the Panel")  # which takes no other project's
        expect(rows).to_have_count(2)
        expect(code.page.get_by_label("This folder, or all folders")).to_have_count(0)
        code.find(".view-line", re.compile(r"They\sare\swritten")).wait_for()
        code.keys.press("Escape")
        expect(code.find(".tab", "Session preview")).to_be_hidden()

        code.command("Parley: Resume a Session")
        code.find(".view-line", re.compile(r"They\sare\swritten")).wait_for()
        expect(rows).to_have_count(2)
        code.page.get_by_label("This folder, or all folders").click()
        expect(rows).to_have_count(4)
        code.find(".quick-input-box input").fill("pixel")
        code.find(".quick-input-list-label-meta .monaco-icon-label", "picture").hover()
        expect(code.find(".monaco-hover", "picture")).to_contain_text("![pixel]")
        assert [url for url in code.requests if "a.png" in url] == []
        code.page.mouse.move(0, 0)
        code.find(".quick-input-box input").fill("limiter")
        expect(rows).to_have_count(1)
        expect(rows).to_contain_text("Fix $(bug) the login")
        code.find(".view-line", re.compile(r"The\slimiter\sleaks")).wait_for()
        code.keys.press("Enter")
        assert arguments(claude) == ["--resume", session]
        expect(code.page.locator(".xterm-rows").last).to_contain_text("Press Enter to close")
        expect(code.find(".tab", "Session preview")).to_be_hidden()

        code.command("Parley: Continue a Session in Another Agent")
        code.row("Write the docs").click()
        code.find(".quick-input-title", "Continue in which agent").wait_for()
        expect(rows).to_contain_text(["claude", "codex"])
        expect(rows).to_have_count(2)
        code.answer("Continue in which agent", "codex")
        code.toast("Codex gets the history.").wait_for()
        assert arguments(codex)[0] == "resume"
    assert titles(project, "codex") == ["Write the docs"]
