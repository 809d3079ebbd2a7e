"""From a diagnostic to a kept test and an applied fix, in real Neovim and real VS Code."""

import pytest
from playwright.sync_api import expect

from parley.core.paths import config_file
from tests.support.command import wait_until
from tests.support.fixes import FIXED, add_fixer, add_reviewer, put
from tests.support.neovim import WITH_PLUGIN, neovim, text
from tests.support.proofs import BAD, GOOD, SKIPS, TEST, written
from tests.support.sandboxes import needs_sandbox
from tests.support.vscode import vscode_on

pytestmark = [pytest.mark.sealed, pytest.mark.timeout(400), needs_sandbox]


@pytest.fixture(autouse=True)
def change(repo):
    repo.commit({"shop.py": GOOD})
    repo.write({"shop.py": BAD})
    add_fixer("fay", put("shop.py", FIXED))
    add_reviewer("ann", SKIPS, test=written())
    config_file().write_text(f'panel = ["ann"]\ndefault_agent = "fay"\n{config_file().read_text()}')


def test_in_neovim(home, project):
    with neovim(home, project, WITH_PLUGIN) as editor:
        editor.edit("shop.py")
        editor.command("Parley review scope=uncommitted")
        editor.told("1 finding")
        editor.command("2 | Parley prove")
        editor.window_with("AssertionError: got 2")
        assert "proved by a test" in editor.shows((2, 1))[0]["message"]
        editor.command("2 | Parley addtest")
        wait_until(lambda: editor.nvim.current.buffer.name.endswith("check_total.py"))

        editor.edit("shop.py")
        editor.command("2 | Parley autofix")
        assert "+    return sum(prices[:])" in text(editor.window_with("Clean after 1 round"))
        assert (project / "shop.py").read_text() == BAD
        editor.command("Parley apply")
        editor.choose("fay: shop.py")
        editor.told("The patch of fay is applied.")
        editor.shows()
    assert (project / "shop.py").read_text() == FIXED
    assert (project / "check_total.py").read_text() == TEST


def test_in_vscode(home, project):
    with vscode_on(project, home) as code:
        code.open("shop.py")
        code.command("Parley: Review Uncommitted Changes")
        status = code.view.get_by_role("status")
        expect(status).to_contain_text("1 finding")
        code.open("shop.py")
        code.go(":2:16", "line 2")
        code.code_action("Prove this")
        expect(status).to_contain_text("Proved by a test", timeout=120_000)
        expect(code.view.get_by_label("Outcome")).to_contain_text("AssertionError: got 2")
        expect(code.problems().filter(has_text="proved by a test")).to_have_count(1)
        code.open("shop.py")
        code.go(":2:16", "line 2")
        code.code_action("Add its test to the project")
        wait_until((project / "check_total.py").exists)

        code.open("shop.py")
        code.go(":2:16", "line 2")
        code.code_action("Fix until clean")
        expect(status).to_contain_text("Clean after 1 round: 1 fixed.", timeout=120_000)
        expect(code.view.locator(".patches li")).to_have_text("shop.py +1 -1")
        assert (project / "shop.py").read_text() == BAD
        code.view.get_by_label("Apply the patch of fay").click()
        wait_until(lambda: (project / "shop.py").read_text() == FIXED)
        expect(code.problems().filter(has_text=SKIPS["message"])).to_have_count(0)
