"""Installing an agent's hook from real VS Code and Neovim."""

import pytest

from tests.support.neovim import WITH_PLUGIN, neovim
from tests.support.vscode import vscode_on

pytestmark = pytest.mark.sealed


def test_neovim(repo, project, home, agents):
    agents.add("ann")
    with neovim(home, project, WITH_PLUGIN) as editor:
        editor.edit("ledger.py")
        editor.command("Parley hook install")
        assert editor.menu() == ["claude", "codex", "gemini"]
        editor.choose("claude")
        editor.told("claude's turns are reviewed by ann")
        editor.command("Parley hook remove claude")
        editor.told("claude's turns are not reviewed")
        editor.command("Parley hook")
        editor.told("No agent's turns are reviewed")
    assert not (project / ".claude").exists()


def test_vscode(repo, project, home, agents):
    agents.add("ann")
    with vscode_on(project, home) as code:
        code.command("Parley: Review an Agent's Turns")
        code.toast("Whose turns should be").get_by_role("button", name="claude").click()
        code.toast("claude's turns are reviewed by ann").wait_for()
        code.command("Parley: Stop Reviewing an Agent's Turns")
        code.toast("no longer be reviewed").get_by_role("button", name="claude").click()
        code.toast("claude's turns are not reviewed").wait_for()
        code.command("Parley: Show Whose Turns Are Reviewed")
        code.toast("No agent's turns are reviewed").wait_for()
    assert not (project / ".claude").exists()
