"""The main job in Neovim with no plugin: select lines, pick an action, read the outcome."""

import json

import pytest

from tests.support.command import configure, wait_until
from tests.support.mock_model import Script
from tests.support.neovim import neovim, text
from tests.support.samples import DIVISION, LEAK, LEAK_REWORDED, LEDGER, VERDICT, closing, findings

pytestmark = pytest.mark.sealed

CONFIG = """\
vim.lsp.config("parley", {
  cmd = { "parley", "lsp" },
  root_markers = { ".git", ".parley.toml" },
})
vim.lsp.enable("parley")
"""
UNSAVED = "    # unsaved-marker né 🙂"
GROUPING = "Say which of them are the same problem"
VENDORS = {"anthropic", "openai", "google"}
REVIEWS = {
    "anthropic": findings(LEAK, DIVISION),
    "openai": findings(LEAK_REWORDED),
    "google": findings(LEAK),
}


@pytest.fixture
def editor(home, project):
    """ledger.py with one unsaved line, which moves the leak to line 6 and the division to 11."""
    (project / ".parley.toml").touch()
    with neovim(home, project, CONFIG) as editor:
        editor.edit("ledger.py")
        editor.nvim.current.buffer.append(UNSAVED, 4)
        yield editor
    assert (project / "ledger.py").read_text() == LEDGER


def act(editor, first, last, action):
    editor.press(f"{first}GV{last}Ggra")
    editor.choose(action)
    editor.press("<Esc>")


def saw_unsaved_text(model):
    return {request.vendor for request in model.requests if UNSAVED in request.text}


def test_the_panel_reviews_a_selection(real_agents, model, editor):
    model.script = lambda request: Script(
        '{"groups": [[1, 2, 3]]}' if GROUPING in request.text else REVIEWS[request.vendor]
    )
    act(editor, 4, 11, "Review with the panel")
    editor.told("2 findings in 1 file, reviewed by claude, codex, gemini")

    leak, division = editor.shows((6, 3), (11, 1))
    assert leak["source"] == "parley"
    assert leak["message"].endswith("(3 votes: claude, codex, gemini)")
    assert division["message"] == f"{DIVISION['message']} (1 vote: claude)"
    assert (division["col"], division["end_col"]) == (11, 38)
    hover = editor.hover(6)
    assert LEAK["message"] in hover
    assert LEAK_REWORDED["message"] in hover
    assert saw_unsaved_text(model) == VENDORS

    editor.press("ggOimport os<Esc>")
    editor.shows((7, 3), (12, 1))
    editor.press("12Gcc    return 0<Esc>")
    hints = "vim.diagnostic.get(0, { severity = vim.diagnostic.severity.HINT })"
    (changed,) = wait_until(lambda: editor.value(hints))
    assert changed["message"].startswith(f"Changed, not re-checked: {DIVISION['message']}")


@pytest.mark.parametrize(
    ("judge", "vendor"), [("claude", "anthropic"), ("codex", "openai"), ("gemini", "google")]
)
def test_a_panelist_settles_the_votes(real_agents, model, editor, judge, vendor):
    """The three share no word and no line, so only the grouping call can join them."""
    said = {
        "anthropic": LEAK,
        "openai": {"quote": "def load", "message": "Descriptors pile up with each call."},
        "google": {"quote": "json.load", "message": "A with block is missing here."},
    }
    configure(f'judge = "{judge}"')
    model.script = lambda request: Script(
        '{"groups": [[1, 2, 3]]}'
        if GROUPING in request.text
        else findings(said[request.vendor]) + closing(1)
    )
    act(editor, 4, 11, "Review with the panel")
    editor.told("1 finding in 1 file, reviewed by claude, codex, gemini")

    (shown,) = editor.value("vim.diagnostic.get(0)")
    assert shown["message"].endswith("(3 votes: claude, codex, gemini)")
    (call,) = (request for request in model.requests if GROUPING in request.text)
    assert call.vendor == vendor
    low = '"thinkingBudget": 1024' if judge == "gemini" else '"effort": "low"'
    assert low in json.dumps(call.body)
    assert judge == "codex" or not call.tools  # Codex has no mode without tools


def test_one_agent_reviews_a_selection(real_agents, model, editor):
    model.script = lambda request: Script(REVIEWS[request.vendor])
    editor.press("4GV7Ggra")
    assert editor.menu() == [
        "Fuse this selection",
        "Review with the panel",
        "Ask Claude to review",
        "Ask Codex to review",
        "Ask Gemini to review",
        "Delegate this to...",
    ]
    editor.choose("Ask Gemini to review")
    editor.told("1 finding in 1 file, reviewed by gemini")

    (leak,) = editor.shows((6, 1))
    assert leak["message"] == f"{LEAK['message']} (1 vote: gemini)"
    assert LEAK["message"] in editor.hover(6)
    assert saw_unsaved_text(model) == {request.vendor for request in model.requests} == {"google"}


def test_the_panel_fuses_a_selection(real_agents, model, editor):
    model.script = lambda request: Script(
        VERDICT if "You are the judge" in request.text else f"The view from {request.vendor}."
    )
    act(editor, 4, 7, "Fuse this selection")

    report = text(editor.window_with("# Fuse"))
    for part in ("Use a with block.", "The handle leaks.", "differ on the", "a missing file"):
        assert part in report
    assert all(f"The view from {vendor}." in report for vendor in VENDORS)
    assert editor.nvim.current.buffer.name.endswith("ledger.py")
    hover = editor.hover(7)
    assert "Use a with block." in hover
    assert "Fused from claude, codex, gemini by claude." in hover
    assert saw_unsaved_text(model) == VENDORS


def test_a_modeline_in_a_reply_is_not_obeyed_when_the_report_opens(agents, editor):
    agents.add("ann", "vim: set tabstop=3 filetype=sh:", judge=VERDICT)
    editor.command("set modeline modelines=100")
    act(editor, 4, 7, "Fuse this selection")

    options = editor.window_with("vim: set tabstop=3").buffer.options
    assert options["filetype"] == "markdown"
    assert options["tabstop"] != 3
