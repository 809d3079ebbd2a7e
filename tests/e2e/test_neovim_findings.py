"""Acting on findings with the plugin, in real Neovim."""

import subprocess

import pytest

from tests.support.command import wait_until
from tests.support.neovim import WITH_PLUGIN, neovim, text
from tests.support.samples import DIVISION, LEAK, VERDICT, findings

pytestmark = pytest.mark.sealed

FIXED = 'file = open(path, encoding="utf-8")'


@pytest.fixture
def editor(home, project, agents):
    """ledger.py, staged and reviewed as a change."""
    for git in (["init", "-q"], ["add", "."]):
        subprocess.run(["git", *git], cwd=project, check=True)
    agents.add("ann", findings(LEAK | {"replacement": FIXED}, DIVISION))
    with neovim(home, project, WITH_PLUGIN) as editor:
        editor.command("Parley review scope=staged fresh=true")
        editor.told("2 findings")
        editor.edit("ledger.py")
        editor.shows((5, 1), (10, 1))
        yield editor


def copied(editor):
    editor.choose("Copy the task")
    register = editor.told("The task is in register")[-2]
    return editor.nvim.funcs.getreg(register)


def test_dismiss_and_restore(editor):
    editor.command("5 | Parley dismiss the caller closes it")
    editor.shows((10, 1))
    editor.command("1 | Parley dismiss")
    editor.choose(f"ledger.py:10  {DIVISION['message']}")
    editor.shows()
    editor.command("Parley findings")
    editor.told("There are no open findings.")
    editor.command("Parley restore")
    editor.choose("ledger.py:5")
    editor.shows((5, 1))


def test_a_quick_fix_applies_the_replacement(editor):
    editor.press("5G^gra")
    editor.choose("Apply")
    wait_until(lambda: editor.nvim.current.buffer[4].strip() == FIXED)
    editor.shows((10, 1))
    editor.press("u")
    editor.shows((5, 1), (10, 1))


def test_a_changed_finding_is_a_hint_until_it_is_marked_as_fixed(editor):
    editor.command("10 s/amounts/values/g")
    assert editor.shows((5, 1), (10, "changed"))[1]["severity"] == 4
    editor.command("10 | Parley fixed")
    editor.shows((5, 1))
    editor.press("u")
    editor.shows((5, 1), (10, 1))


def test_the_panel_discusses_a_finding_and_its_answer_is_handed_on(editor, agents):
    agents.add("ann", "It is real.", judge=VERDICT)
    editor.command("10Parley discuss can it be empty?")
    editor.nvim.current.window = editor.window_with("## Answer")
    assert any("can it be empty?" in p and DIVISION["message"] in p for p in agents.prompts("ann"))
    editor.press("<CR>")
    assert "Use a with block." in copied(editor)


@pytest.mark.parametrize(
    ("line", "wanted"), [("5 | Parley fix", [LEAK]), ("1 | Parley fix", [LEAK, DIVISION])]
)
def test_fix_takes_the_finding_under_the_cursor_or_else_all(editor, line, wanted):
    editor.command(line)
    task = copied(editor)
    assert [found for found in (LEAK, DIVISION) if found["message"] in task] == wanted


def test_a_review_shows_its_progress_and_findings_and_ranks_the_quickfix_list(
    home, project, agents
):
    unused = {"quote": "import json", "message": "Import only load.", "severity": "info"}
    agents.add("ann", findings(unused, LEAK, DIVISION))
    agents.add("bob", findings(LEAK))
    agents.add("cy", [findings(LEAK)[:20], ""], gate=True)
    with neovim(home, project, WITH_PLUGIN) as editor:

        def quickfix():
            return [(item["lnum"], item["type"]) for item in editor.nvim.funcs.getqflist()]

        editor.edit("ledger.py")
        editor.command("Parley review")
        editor.window_with("Parley: review 2/3", floating=True)
        editor.command("tab split")
        wait_until(lambda: len(editor.nvim.current.tabpage.windows) == 2)  # the corner came along
        editor.command("Parley show")
        shown = text(editor.window_with("ledger.py:5  warning, 2 votes: ann, bob"))
        assert shown.index(LEAK["message"]) < shown.index(DIVISION["message"])
        assert '"quote"' not in shown
        wait_until(lambda: not editor.windows(floating=True))  # the view says it instead
        editor.press("q")
        editor.window_with("Parley: review 2/3", floating=True)
        editor.command("Parley show")
        editor.window_with("2 votes")

        editor.command("Parley cancel")
        assert '"quote"' not in text(editor.window_with("## Findings"))
        assert editor.windows(floating=True) == []
        wait_until(lambda: quickfix() == [(5, "W"), (10, "E"), (1, "I")])
        editor.command("Parley findings severity=error")
        wait_until(lambda: quickfix() == [(10, "E")])
        editor.press("<CR>")
        assert editor.nvim.current.line.strip() == f"return {DIVISION['quote']}"
