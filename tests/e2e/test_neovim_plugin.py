"""The plugin in real Neovim, with scripted agents."""

import re

import psutil
import pytest

from tests.support.command import configure, wait_until
from tests.support.neovim import ON_DEMAND, PLUGIN, WITH_PLUGIN, neovim, text
from tests.support.samples import (
    AGREE,
    CLEAN,
    DIVISION,
    LEAK,
    LEAK_REWORDED,
    VERDICT,
    findings,
    plan,
)

pytestmark = pytest.mark.sealed


@pytest.fixture
def start(home, project):
    (project / ".parley.toml").touch()
    return lambda config=WITH_PLUGIN: neovim(home, project, config)


@pytest.fixture
def editor(start):
    with start() as editor:
        editor.edit("ledger.py")
        yield editor


def status_becomes(editor, wanted):
    wait_until(lambda: editor.value("require('parley').status()") == wanted)


def test_replies_stream_in_and_give_way_to_the_report(editor, agents):
    agents.add("ann", ["Close it\né ", "🙂 now."], judge=VERDICT, gate=True)
    agents.add("bob", "Name the encoding.")
    editor.command("4,6Parley fuse is 100% of | this #safe?")

    editor.window_with("▍ann\nClose it\né \n\n▍bob\nName the encoding.")
    status_becomes(editor, "Parley: fuse 1/2")
    assert editor.nvim.current.buffer.name.endswith("ledger.py")
    agents.release("ann")
    report = editor.window_with("## Answer\n\nUse a with block.")
    assert "é 🙂 now." in text(report)
    assert editor.windows() == [editor.nvim.current.window, report]
    status_becomes(editor, "")
    assert "Use a with block." in editor.hover(5)
    assert editor.value("messages") == []
    (prompt,) = agents.prompts("bob")
    assert "Lines 4-6, selected" in prompt
    assert prompt.endswith("is 100% of | this #safe?")


def test_a_debate_is_steered_cancelled_and_continued(editor, agents):
    agents.add("ann", turns=[plan("Close it."), ["Thinking", AGREE], AGREE])
    agents.add("bob", turns=[AGREE, ["Still thinking", AGREE], AGREE])
    editor.command("Parley debate turns=10 plan the fix")
    view = editor.window_with("Thinking")
    assert view.cursor[0] == len(view.buffer)
    assert "\nPlan:\nClose it.\n" in text(view)
    editor.command("Parley steer Mind the encoding.")
    editor.told("Both will hear")
    agents.release("ann")
    assert "You: Mind the encoding." in text(editor.window_with("Still thinking"))

    editor.command("Parley cancel")
    editor.window_with("Debate cancelled.")
    editor.command("Parley continue")
    wait_until(lambda: len(agents.prompts("bob")) == 3)
    status_becomes(editor, "")
    assert "Mind the encoding." in agents.prompts("bob")[-1]


def test_a_review_fills_diagnostics_and_the_quickfix_list(editor, agents):
    agents.add("ann", findings(LEAK, DIVISION))
    agents.add("bob", findings(LEAK_REWORDED))
    agents.add("cy", CLEAN)
    editor.command("Parley review panel=ann,bob resource leaks")
    editor.told("2 findings")
    editor.shows((5, 2), (10, 1))

    assert len(editor.windows()) == 1
    assert "resource leaks" in agents.prompts("ann")[0]
    assert agents.started("cy") == 0
    editor.command("Parley findings")
    wait_until(lambda: [item["lnum"] for item in editor.nvim.funcs.getqflist()] == [5, 10])


def test_a_finding_with_no_line_opens_the_report(editor, agents):
    agents.add("ann", findings({"quote": "os.system(x)", "message": "Injection."}))
    editor.command("Parley review")
    assert "Injection." in text(editor.window_with("(unplaced)"))


def test_a_past_run_reopens_after_a_restart_and_takes_a_follow_up(start, agents):
    with start() as editor:
        for word in ("First", "Second"):
            agents.add("ann", f"{word} answer.")
            editor.command(f"Parley ask {word} question?")
            editor.window_with(f"## Answer\n\n{word} answer.")
    agents.add("ann", "Third answer.")
    with start() as editor:
        editor.command("Parley runs")
        second, first = editor.menu()
        assert re.search(r"ask +complete +Second question\?$", second)
        editor.choose(first)
        assert editor.window_with("First answer.") == editor.nvim.current.window
        editor.press("a")
        editor.answer("Sure?")
        editor.window_with("## Answer\n\nThird answer.")
        editor.press("q")
        wait_until(lambda: len(editor.windows()) == 1)
        editor.command("Parley show")
        editor.window_with("Third answer.")
    assert "First answer." in agents.prompts("ann")[-1]
    assert "Second answer." not in agents.prompts("ann")[-1]


def test_cancel_ends_the_chosen_run_and_keeps_what_had_arrived(editor, agents):
    agents.add("ann", ["So far", ""], fault="hang")
    editor.command("Parley review")
    status_becomes(editor, "Parley: review 0/1")
    editor.command("Parley ask Why?")
    editor.window_with("So far")

    editor.command("Parley cancel")
    editor.choose(editor.menu()[1])
    assert "So far" in text(editor.window_with("Ask cancelled."))
    status_becomes(editor, "Parley: review 0/1")
    editor.command("Parley cancel")
    status_becomes(editor, "")
    wait_until(lambda: not agents.alive())


def test_a_killed_server_leaves_no_run_showing_and_starts_again(editor, agents):
    agents.add("ann", ["So far", ""], fault="hang")
    editor.command("Parley ask Why?")
    view = editor.window_with("So far")
    (server,) = psutil.Process(editor.nvim.funcs.getpid()).children()
    server.kill()

    status_becomes(editor, "")
    wait_until(lambda: "server stopped" in view.buffer.vars["parley_status"])
    editor.command("Parley show")
    editor.window_with("Ask interrupted.")


def test_the_picker_sets_panelists_models_effort_and_the_judge(editor, agents):
    agents.add("ann")
    agents.add("bob")
    configure('panels = { solo = ["bob"] }')

    def choose(*labels):
        for label in labels:
            editor.choose(label)

    def panelists():
        return [label[4:] for label in editor.menu() if label.startswith("[x]")]

    editor.command("Parley panel")
    assert panelists() == ["ann", "bob"]
    choose("[x] ann", "Remove", "[ ] ann", "[x] bob", "Effort", "high", "[x] bob", "Model", "Other")
    editor.answer("qwen3:8b")
    assert panelists() == ["bob:qwen3:8b@high", "ann"]
    choose("Save this panel")
    editor.answer("mine")
    assert "Saved panel mine: bob:qwen3:8b@high, ann" in editor.menu()
    choose("Judge", "ann", "Saved panel solo")
    assert panelists() == ["bob"]
    assert "Judge: ann" in editor.menu()
    choose("Reset")
    assert panelists() == ["ann", "bob"]
    choose("Not installed", "Claude")
    editor.told("@anthropic-ai/claude-code")
    editor.command("Parley panel judge=ann bob,ann")
    editor.told("The panel is bob, ann, judged by ann.")


def test_the_picker_asks_the_agent_for_its_models(editor, impostors):
    impostors.list_models("a/b", "c/d")
    configure('panel = ["opencode"]')
    editor.command("Parley panel")
    for label in ("[x] opencode", "Model", "c/d"):
        editor.choose(label)
    assert "[x] opencode:c/d" in editor.menu()


def test_completion(editor, agents):
    agents.add("ann")
    agents.add("bob")
    configure('panels = { both = ["ann", "bob"] }')
    for line, wanted in {
        "Parley fu": ["fuse"],
        "1,2Parley revi": ["review"],
        "Parley ask ": ["agent=", "contextFrom=", "timeout="],
        "Parley ask agent=": ["agent=ann", "agent=bob"],
        "Parley fuse judge=ann panel=b": ["panel=both", "panel=bob"],
        "Parley fuse panel=ann,bob": ["panel=ann,bob"],
        "Parley review scope=st": ["scope=staged"],
        "Parley panel a": ["ann"],
        "Parley fuse why is the p": [],
        "Parley nonsense ": [],
    }.items():
        assert editor.completions(line) == wanted, line


def test_a_slip_is_explained_and_spends_nothing(editor, agents):
    agents.add("ann")
    for line, told in {
        "Parley fsue why?": 'no subcommand "fsue"',
        "Parley fuse pannel=ann why?": "no option pannel=",
        "Parley ask agent=anne why?": "Did you mean ann",
        "Parley runs all": "takes no text",
        "Parley followup why?": "no runs here yet",
        "Parley cancel": "Nothing is running",
        "Parley finish": "Nothing is running",
        "enew | Parley review": "not a file",
    }.items():
        editor.command(line)
        editor.told(told)
    assert agents.started("ann") == 0


def test_the_bare_command_offers_a_menu_and_starts_the_server_on_demand(start, agents):
    agents.add("ann")
    with start(ON_DEMAND) as editor:
        editor.command("edit ledger.py")
        assert editor.value("#vim.lsp.get_clients()") == 0
        editor.command("9,10Parley")
        assert editor.menu()[0].startswith("review ")
        editor.choose("ask")
        editor.answer("")
        editor.window_with("## Answer")
        editor.command("Parley ask -- x=1 is wrong?")
        editor.window_with("# Ask: x=1 is wrong?")
    assert "Lines 9-10, selected" in agents.prompts("ann")[0]


HOSTILE = (
    "<script>alert(1)</script> [run](command:evil) ![](https://example.invalid/a.png)\n"
    "\x1b]0;title\x07 \x1b[2J %{execute('let g:ran=1')} \x00\n"
    "vim: set tabstop=3 filetype=sh:\n"
)
LIVE_MARKUP = """(function(buffer)
  local found, parser = {}, vim.treesitter.get_parser(buffer, "markdown")
  parser:parse(true)
  local function walk(node)
    if vim.list_contains({ "html_tag", "html_block", "image", "inline_link" }, node:type()) then
      table.insert(found, vim.treesitter.get_node_text(node, buffer))
    end
    for child in node:iter_children() do walk(child) end
  end
  parser:for_each_tree(function(tree) walk(tree:root()) end)
  return found
end)(...)"""


def test_a_hostile_reply_stays_text(editor, agents):
    def check(window, filetype):
        editor.nvim.current.window = window
        editor.command("doautocmd BufEnter")  # which applies modelines, where they are on
        options = window.buffer.options
        assert (options["filetype"], options["modifiable"]) == (filetype, False)
        assert options["tabstop"] != 3
        editor.nvim.api.eval_statusline(window.options["winbar"], {"use_winbar": True})
        assert "ran" not in editor.nvim.vars
        if filetype == "markdown":
            assert editor.value(LIVE_MARKUP, window.buffer.number) == []
            assert not re.search("[\x00\x07\x1b]", text(window))
        editor.command("wincmd t")

    agents.add("ann", [HOSTILE, ""], gate=True)
    editor.command("set modeline modelines=100")
    editor.command("Parley ask %{execute('let g:ran=1')}")
    streaming = editor.window_with("tabstop=3")
    assert len(editor.value(LIVE_MARKUP, streaming.buffer.number)) > 0  # were it Markdown
    check(streaming, "parley")
    agents.release("ann")
    check(editor.window_with("## Answer"), "markdown")
    editor.press("K")
    check(editor.window_with("alert(1)", floating=True), "markdown")


def test_checkhealth(start, agents):
    agents.add("ann")
    with start() as editor:
        editor.command("checkhealth parley")
        report = text(editor.window_with("Panel: ann"))
        assert "Not installed: claude" in report
        assert "ERROR" not in report
    with start(ON_DEMAND + 'vim.lsp.config("parley", { cmd = { "absent" } })') as editor:
        editor.command("checkhealth parley")
        editor.window_with("`absent` was not found")


def test_the_help_covers_every_subcommand(editor, tmp_path):
    (tmp_path / "parley.txt").write_bytes((PLUGIN / "doc" / "parley.txt").read_bytes())
    editor.command(f"helptags {tmp_path}")
    tags = (tmp_path / "tags").read_text()
    assert re.findall(r"^:Parley-(\S+)", tags, re.MULTILINE) == editor.completions("Parley ")
    assert tags == (PLUGIN / "doc" / "tags").read_text(), "run :helptags editor-client/nvim/doc"
