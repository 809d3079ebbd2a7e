"""Picking, reviewing and posting, in real Neovim and VS Code."""

import pytest

from tests.support.command import wait_until
from tests.support.forges import TOKEN
from tests.support.neovim import WITH_PLUGIN, neovim
from tests.support.pull_samples import (
    DIVISION,
    DIVISION_LINE,
    LEAK,
    LEAK_LINE,
    REPORT,
    on_github,
    says,
)

pytestmark = [pytest.mark.sealed, pytest.mark.timeout(400), on_github]


@pytest.fixture(autouse=True)
def _pushed(forge, agents, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", TOKEN)  # code-server keeps GITHUB_TOKEN to itself
    forge.push({"report.py": REPORT})
    agents.add("ann", says(LEAK, DIVISION))


def test_neovim(forge, clone, home):
    with neovim(home, clone.folder, WITH_PLUGIN) as editor:
        editor.command("Parley pr")
        editor.choose("#7 Add the report")
        wait_until(lambda: len(editor.nvim.funcs.getqflist()) == 2)
        editor.command("cfirst")
        assert editor.nvim.current.line == "    file = open(path)"
        editor.shows((LEAK_LINE, 1), (DIVISION_LINE, 1))
        editor.command("Parley post")
        editor.choose(f"[x] report.py:{LEAK_LINE}")
        assert not forge.writes
        editor.choose("Post, with 1 of 2")
        editor.told("Posted a review")
    assert [thread.line for thread in forge.threads] == [DIVISION_LINE]


def test_vscode(forge, clone, home):
    from playwright.sync_api import expect

    from tests.support.vscode import vscode_on

    with vscode_on(clone.folder, home) as code:
        code.command("Parley: Review a Pull Request")
        code.row("#7 Add the report").click()
        expect(code.view.get_by_role("status")).to_contain_text("2 findings")
        code.view.get_by_text(f"report.py:{LEAK_LINE}").click()
        code.find(".view-line", "json.load").wait_for()
        code.command("Parley: Post the Review")
        code.row(LEAK["message"]).click()
        assert not forge.writes
        code.find(".quick-input-widget .monaco-button:visible", "OK").click()
        code.toast("Posted a review").wait_for()
    assert [thread.line for thread in forge.threads] == [DIVISION_LINE]
