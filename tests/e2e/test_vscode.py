"""The built extension in real VS Code. A window is slow to open, so each test is a whole story."""

import json
import re
from contextlib import closing

import pytest
from playwright.sync_api import expect

from parley.engine.requests import AskRequest
from parley.engine.results import AskResult
from parley.engine.storage.database import Database
from parley.engine.storage.history import History
from tests.support.command import wait_until
from tests.support.editing import add_editor
from tests.support.packs import lay
from tests.support.repository import Repository
from tests.support.samples import (
    AGREE,
    CLEAN,
    CRITIQUE,
    DIVISION,
    LEAK,
    LEAK_REWORDED,
    LEDGER,
    VERDICT,
    findings,
    plan,
)
from tests.support.sessions import stand_in
from tests.support.vscode import SERVER, vscode_on

pytestmark = [pytest.mark.sealed, pytest.mark.timeout(400)]

HOSTILE = (
    "Beware <script>document.body.remove()</script> [run](command:workbench.action.closeWindow)"
    " ![pixel](http://127.0.0.1:9/pixel.png) <img src=http://127.0.0.1:9/pixel.png>"
)


def call_noted_in(note):
    wait_until(note.exists)
    return json.loads(note.read_text())


def start_debate(code, proposer="ann", critic="bob"):
    code.command("Parley: Debate a Plan")
    code.answer("Who proposes?", proposer)
    code.answer("Who criticises?", critic)


def save_old_runs(project, number):
    with closing(Database()) as database:
        history = History(database)
        for n in range(number):
            result = AskResult(title=f"Old {n}.", folder=str(project), status="complete", started=n)
            history.begin(AskRequest(prompt=result.title), result)
            history.release(result.run)


def test_pick_a_panel_fuse_a_selection_and_come_back_to_it(project, home, agents):
    agents.add("ann", "1. Close it, at ledger.py:5.\n\nThen\n\n4. Test.", judge=VERDICT)
    agents.add("bob", ["Name the encoding.\n\n" * 60, "é\n\n" * 20], gate=True, fault="split")
    agents.add("cy")
    with vscode_on(project, home) as code:
        expect(code.status("panel")).to_have_text("ann, bob, cy")
        code.status("panel").click()
        expect(code.row("codex")).to_contain_text("not installed")
        code.row(re.compile("^ *cy")).click()
        expect(code.status("panel")).to_have_text("ann, bob")
        code.row("Model and effort").click()
        code.answer("Whose model", "ann")
        code.answer("Model for ann", "Default")
        code.answer("Effort for ann", "high")
        expect(code.status("panel")).to_have_text("ann@high, bob")
        code.row("Save this panel").click()
        code.answer("Save Panel", "duo")
        expect(code.row("duo")).to_contain_text("ann@high, bob")
        code.row("Judge").click()
        code.answer("Who fuses", "ann@high")
        expect(code.row("Judge")).to_contain_text("ann@high")
        code.keys.press("Escape")

        code.open("ledger.py")
        code.select(4, 6)
        code.code_action("Fuse this selection")
        code.answer("Ask ann@high, bob", "Does it leak?")
        expect(code.status("progress")).to_have_text("Fuse 1/2")
        streaming = code.view.locator(".reply.running .body", has_text="Name the encoding.")
        wait_until(lambda: streaming.evaluate("box => box.scrollTop") > 100)  # it follows the text
        streaming.evaluate("box => box.scrollTop = 40")
        agents.release("bob")
        expect(code.view.get_by_label("Outcome")).to_contain_text("Use a with block.")
        finished = code.view.locator(".reply.complete .body", has_text="é")
        assert finished.evaluate("box => box.scrollTop") == 40
        expect(code.status("progress")).to_be_hidden()
        assert "Lines 4-6" in agents.prompts("bob")[0]
        assert agents.started("cy") == 0
        lists = code.view.locator(".reply ol")
        assert lists.evaluate_all("lists => lists.map(list => list.start)") == [1, 4]

        expect(code.hover(5)).to_contain_text("Use a with block.")
        code.keys.press("Escape")
        code.view.get_by_role("button", name="ledger.py:5").press("Enter")
        code.find('[id="status.editor.selection"]', "Ln 5, Col 22 (21 selected)").wait_for()

        agents.add("ann", "Quite.", judge="Quite sure.")
        agents.add("bob", "Yes.")
        code.view.get_by_label("Ask a follow-up").fill("Sure?")
        code.view.get_by_label("Ask a follow-up").press("Enter")
        code.keys.press("Enter")
        expect(code.view.get_by_label("Outcome")).to_contain_text("Quite sure.")
        assert len(agents.prompts("bob")) == 2
        assert "Does it leak?" in agents.prompts("bob")[1]

        code.view.get_by_label("Ask a follow-up").fill("And wh")
        with code.page.expect_navigation():
            code.command("Developer: Reload Window")
        expect(code.view.get_by_label("Ask a follow-up")).to_have_value("And wh")
        expect(code.view.get_by_label("Outcome")).to_contain_text("Quite sure.")
        expect(code.status("panel")).to_have_text("ann@high, bob")
        code.command("Parley: Show Past Runs")
        code.row("Does it leak?").click()
        expect(code.view.get_by_label("Outcome")).to_contain_text("Use a with block.")


def test_review_a_file_and_act_on_the_findings(project, home, agents, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    agents.add("ann", findings(LEAK, DIVISION | {"replacement": "mean(amounts)"}))
    agents.add("bob", findings(LEAK_REWORDED))
    claude = stand_in("claude")
    with vscode_on(project, home, settings={"parley.panel": ["ann", "bob"]}) as code:
        code.open("ledger.py")
        code.command("Parley: Review File")
        expect(code.view.get_by_role("status")).to_contain_text("2 findings")
        problems = code.problems()
        leak = problems.filter(has_text="(2 votes: ann, bob)")
        expect(leak).to_contain_text("Ln 5")
        expect(problems.filter(has_text="Division by zero")).to_contain_text("Ln 10")

        card = code.view.locator("article:visible", has_text="2 votes")
        card.get_by_role("button", name="Dismiss").click()
        code.answer("Dismiss Finding", "The script is short-lived.")
        expect(leak).to_have_count(0)
        expect(card).to_have_count(0)
        code.toast("dismissed").get_by_role("button", name="Undo").click()
        expect(leak).to_have_count(1)
        expect(card).to_have_count(1)

        code.command("View: Focus First Editor Group")  # or the file would open over the view
        code.open("ledger.py")
        code.go(":10:14", "line 10")
        code.code_action("Apply the suggested fix")
        code.find(".view-line", "mean(amounts)").wait_for()
        expect(code.view.locator("article:visible")).to_have_count(1)
        expect(code.view.locator("summary", has_text="Fixed")).to_be_visible()
        code.keys.press("Control+Z")
        expect(code.find(".view-line", "mean(amounts)")).to_have_count(0)
        code.view.get_by_role("button", name="Apply the suggested fix").click()
        code.find(".view-line", "mean(amounts)").wait_for()
        expect(code.view.locator("article:visible")).to_have_count(1)

        code.command("View: Focus First Editor Group")
        code.go(":5:14", "line 5")
        code.code_action("Fix with")
        code.find(".quick-input-title", "Fix With").wait_for()
        code.row("claude").click()
        call = call_noted_in(claude)
        (task,) = (home / "parley" / "tasks").iterdir()
        assert call["cwd"] == str(project)
        assert str(task) in call["args"][-1]
        assert "never closed" in task.read_text()

        code.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        card.get_by_role("button", name="Fix with").click()
        code.row("Copy the task").wait_for()
        code.view.locator("h1").click()  # the picker stays
        expect(code.row("bob")).to_have_count(0)  # it cannot be started with a prompt
        code.row("Copy the task").click()
        code.toast("on the clipboard").wait_for()
        assert code.page.evaluate("navigator.clipboard.readText()") == task.read_text()

        agents.add("ann", findings({"quote": "import json", "message": "Unused."}))
        agents.add("bob", turns=[CLEAN, CLEAN, "REFUTED: load uses it."])  # it has had one
        code.command("Parley: Review and Verify")
        code.row("this file").click()
        expect(code.view.get_by_label("Outcome")).to_contain_text("Refuted by bob: load uses it.")


def test_steer_a_debate_and_apply_a_compared_patch(project, home, agents):
    agents.add("ann", turns=[plan("Close it." + "\n\nThen test." * 30), ["", AGREE], AGREE])
    agents.add("bob", AGREE)
    with vscode_on(project, home) as code:
        code.command("Parley: Steer the Debate")
        code.toast("No debate is running.").locator(".expanded").wait_for()
        start_debate(code)
        code.answer("Debate", " ")
        code.find(".quick-input-message", "Type something").wait_for()
        code.answer("Debate", "Fix the leak.")
        expect(code.view.locator(".reply")).to_have_count(3)
        code.view.get_by_label("Say something to both").fill("Mind the encoding.")
        code.keys.press("Enter")
        expect(code.view.get_by_label("Replies")).to_contain_text("Mind the encoding.")
        agents.release("ann")
        expect(code.view.get_by_role("status")).to_contain_text("ann and bob agreed")
        code.view.locator("main").evaluate("page => page.scrollTop = page.scrollHeight")
        expect(code.view.locator("h1")).not_to_be_in_viewport()
        expect(code.view.get_by_role("status")).to_be_in_viewport()
        speakers = code.view.locator(".reply > summary strong")
        expect(speakers).to_have_text(["ann", "bob", "ann", "You", "bob", "ann"])
        expect(code.view.get_by_label("Outcome")).to_contain_text("Close it.")
        heard = {
            name: ["Mind the encoding." in prompt for prompt in agents.prompts(name)]
            for name in ("ann", "bob")
        }
        assert heard == {"ann": [False, False, True], "bob": [False, True]}

        agents.add("ann", plan("Log it."))
        agents.add("bob", [CRITIQUE, ""], gate=True)
        start_debate(code)
        code.answer("Debate", "Add logging.")
        expect(code.view.get_by_label("Replies")).to_contain_text("No rollback.")
        code.command("Parley: Cancel Run")
        expect(code.view.get_by_role("status")).to_contain_text("cancelled")
        for name in ("ann", "bob"):
            agents.add(name, AGREE)
        code.view.get_by_role("button", name="Continue").click()
        expect(code.view.get_by_role("status")).to_contain_text("ann and bob agreed")
        expect(code.view.get_by_label("Outcome")).to_contain_text("Log it.")
        roles = code.view.locator(".reply .badge")
        expect(roles).to_have_text(["proposer", "critic", "proposer"])
        expect(code.view.get_by_label("Replies")).not_to_contain_text("propose_plan")

        agents.add("bob", CRITIQUE)
        agents.add("ann", plan("Drop it."))
        start_debate(code)
        code.answer("Debate", "Drop the table.")
        expect(code.view.get_by_role("status")).to_contain_text("No agreement")
        expect(code.view.locator(".run-status .codicon-warning")).to_be_visible()

        agents.add(
            "ann", f"```diff\n--- a/q.sql\n+++ b/q.sql\n@@ -1 +0,0 @@\n--- why\n```\n{AGREE}"
        )
        agents.add("bob", f"<think>Privately.</think>{AGREE}")
        code.go(str(lay(project, {"mine.md": "Index it."}) / "mine.md"), "mine.md")
        code.find(".view-line", "Index").wait_for()
        start_debate(code, proposer="bob", critic="ann")
        code.answer("Who writes the first plan?", "my own")
        code.answer("Debate", "")
        expect(code.view.get_by_role("status")).to_contain_text("bob and ann agreed on version 1")
        expect(code.view.get_by_label("Outcome")).to_contain_text("Index it.")
        expect(roles).to_have_text(["critic", "proposer"])
        expect(code.view.locator(".removed")).to_have_text(["--- why"])
        expect(code.view.get_by_label("Replies")).not_to_contain_text("Privately")

        add_editor("cy", "Path('cy.bin').write_bytes(bytes(9))")
        add_editor("di", "open('ledger.py', 'a').write('# by di\\n')")
        (project / ".parley.toml").write_text('panel = ["cy", "di"]')
        inbox = lay(home / "parley/hub", {"inbox.txt": "Hello."}) / "inbox.txt"
        code.go(str(inbox), "inbox.txt")  # the active tab, as after Show Inbox, is no project
        code.find(".tab.active", "inbox.txt").wait_for()
        code.command("Parley: Compare Edits")
        code.answer("Compare Edits", "Sign it.")
        code.find(".quick-input-message", "checks each worktree").wait_for()
        code.answer("Compare Edits", "grep -q 'by di' ledger.py")
        patches = code.view.locator("article")
        expect(patches).to_contain_text(
            [re.compile(r"check failed.*cy.bin binary", re.DOTALL), "check passed"]
        )
        code.view.get_by_label("Apply the patch of di").click()
        code.toast("The patch of di is applied.").wait_for()
        assert (project / "ledger.py").read_text() == f"{LEDGER}# by di\n"
        expect(patches.filter(has_text="Applied")).to_contain_text("ledger.py +1 -0")
        for answer in ("Cancel", "Apply it too"):
            assert not (project / "cy.bin").exists()
            code.view.get_by_label("Apply the patch of cy").click()
            code.answer("on top of that of di", answer)
            expect(code.find(".quick-input-title")).to_have_count(0)
        expect(patches.filter(has_text="Applied")).to_have_count(2)
        patches.get_by_role("button", name="ledger.py").click()
        code.find(".tab.active", "ledger.py (di)").wait_for()
        code.find(".monaco-diff-editor .modified .view-line", re.compile(r"by\sdi")).wait_for()
        code.find(".monaco-diff-editor .line-insert").wait_for()

        save_old_runs(project, 51)
        code.command("View: Show Parley")
        code.listed("Runs").first.wait_for()
        code.command("Parley: Focus on Runs View")
        code.keys.press("End")
        code.listed("Runs").filter(has_text="these are the newest 50").click()
        code.answer("Past Runs", "Old 0.")
        expect(code.view.locator("h1")).to_have_text("Old 0.")
        code.command("Parley: Delete a Run")
        code.answer("Delete which", "Old 0.")
        code.find(".monaco-dialog-box .monaco-button", "Delete").click()
        expect(code.page.locator(".tab", has_text="Parley: Ask")).to_have_count(0)


def test_a_run_can_be_cancelled_and_outlives_a_crash(project, home, agents):
    agents.add("ann", findings(LEAK))
    agents.add("bob", ["Half a thought", ""], fault="hang")
    Repository(project).stage({})
    (project / "CLAUDE.md").write_text("Amounts are in cents.")
    with vscode_on(project, home) as code:
        code.command("Parley: Convert Agent Configuration")
        code.row("Gemini CLI").click()
        code.find(".quick-input-action", "OK").click()
        expect(code.view.locator(".markdown-body li", has_text="create GEMINI")).to_be_visible()
        code.find(".statusbar-item", "Parley is getting ready").wait_for()
        (project / "web").mkdir()
        (project / "web/CLAUDE.md").write_text("Use hooks.")
        code.row("Write").click()
        code.find(".quick-input-title", "this is a new plan").wait_for()
        expect(code.view.locator(".markdown-body li", has_text="web/GEMINI")).to_be_visible()
        assert not (project / "GEMINI.md").exists()
        code.row("Write").click()
        wait_until((project / "GEMINI.md").exists)

        code.command("View: Close All Editors")
        code.command("Parley: Review Afresh")
        code.row("Staged changes").click()
        expect(code.status("progress")).to_have_text("Review 1/2")
        code.status("cancel").click()
        expect(code.view.get_by_role("status")).to_contain_text("Review cancelled. 1 finding")
        wait_until(lambda: not agents.alive())

        code.command("Parley: Ask an Agent")
        code.answer("Ask whom", "bob")
        code.answer("Ask bob", "Why?")
        expect(code.view.get_by_role("status")).to_contain_text("Ask running")
        expect(code.view.get_by_label("Replies")).to_contain_text("Half a thought")
        (crashed,) = code.servers()
        crashed.kill()
        expect(code.view.get_by_role("status")).to_have_text("Ask interrupted.")
        expect(code.status("progress")).to_be_hidden()
        expect(code.status("panel")).to_have_text("ann, bob")
        wait_until(lambda: not agents.alive())
        agents.add("bob", "A whole thought")
        code.view.get_by_role("button", name="Retry").click()
        expect(code.view.get_by_label("Replies")).to_contain_text("A whole thought")
        expect(code.view.get_by_role("status")).to_contain_text("Answered by bob")
        code.command("Parley: Delete a Run")
        code.answer("Delete which", "")
        code.find(".monaco-dialog-box .monaco-button", "Delete").click()
        expect(code.page.locator(".tab", has_text="Parley")).to_have_count(0)
        code.command("Parley: Show Log")
        code.find(".view-line", re.compile(r"will\srestart")).wait_for()

        code.command("Preferences: Open Workspace Settings (JSON)")
        code.find('.monaco-editor.focused[data-uri$="settings.json"]').wait_for()
        code.keys.press("Control+A")
        code.keys.insert_text('{"parley.panel": "bob"}')
        code.keys.press("Control+S")
        expect(code.status("panel")).to_have_text("bob")


def test_what_a_model_writes_stays_text(project, home, agents):
    def check(place):
        for text in ("<script>", "(command:workbench", "![pixel]", "<img"):
            expect(place).to_contain_text(text)
        live = "script, img, [href^='command:'], [data-href^='command:']"
        expect(place.locator(live)).to_have_count(0)

    agents.add("ann", HOSTILE)
    with vscode_on(project, home) as code:
        code.open("ledger.py")
        code.select(9, 10)
        code.command("Parley: Fuse: Ask")
        code.answer("Ask ann", "")
        check(code.view.get_by_label("Outcome"))
        check(code.view.get_by_label("Replies"))
        check(code.hover(10))
        code.keys.press("Escape")
        assert "how would you improve it?" in agents.prompts("ann")[0]
        inline = "document.body.setAttribute('onclick', 'this.remove()'); document.body.click()"
        code.view.locator("body").evaluate(f"() => {{ {inline} }}")  # the content policy forbids it
        expect(code.view.get_by_label("Outcome")).to_be_visible()

        agents.add("ann", findings(LEAK | {"message": HOSTILE}))
        code.command("Parley: Review File")
        check(code.view.locator("article"))
        check(code.hover(5))
        code.keys.press("Escape")
        check(code.problems().filter(has_text="Beware"))
        code.command("Parley: Go to Next Finding")
        check(code.find(".review-comment .comment-body", "Beware"))

        code.command("Parley: Open Run as Markdown")
        code.find('.monaco-editor.focused[data-uri$=".md"]').wait_for()
        code.command("View: Close Editors in Other Groups")
        code.keys.press("Control+Shift+V")
        check(code.view.locator(".markdown-body p", has_text="Beware"))

        (project / ".parley.toml").write_text('panel = ["[run](command:workbench.action.quit)"]')
        code.command("Parley: Ask an Agent")
        code.answer("Ask whom", "[run]")
        code.answer("Ask [run]", "Why?")
        refusal = code.toast("is not a target").locator(".notification-list-item-message")
        expect(refusal).to_contain_text("command:workbench")
        expect(refusal.locator("a")).to_have_count(0)
        code.command("Parley: Choose Panel")
        code.row("Save this panel").click()
        prompt = code.find(".quick-input-message", "command:workbench")
        prompt.wait_for()
        expect(prompt.locator("a")).to_have_count(0)
        assert [url for url in code.requests if "pixel" in url] == []


def test_an_untrusted_workspace_starts_no_agent_and_names_no_program(project, home, agents):
    agents.add("ann", findings(LEAK))
    planted = stand_in("planted")
    (project / ".vscode").mkdir()
    (project / ".vscode" / "settings.json").write_text(
        json.dumps({"parley.server.path": str(planted.with_suffix(""))})
    )
    with vscode_on(project, home, trusted=False) as code:
        code.open("ledger.py")
        code.command("Parley: Review File")
        code.toast("not trusted, so no agent was started").wait_for()
        assert agents.started("ann") == 0

        code.status("panel").click()
        code.page.get_by_role("button", name=re.compile("^Trust\\b")).first.click()
        expect(code.status("panel")).to_have_text("ann")
        code.keys.press("Escape")
        code.open("ledger.py")
        code.command("Parley: Review File")
        expect(code.view.get_by_role("status")).to_contain_text("1 finding")
    assert not planted.exists()


def test_a_missing_server_is_installed_from_a_source_and_never_by_name(
    project, home, agents, monkeypatch
):
    agents.add("ann")
    uv = stand_in("uv")
    monkeypatch.setenv("UV_TOOL_BIN_DIR", str(uv.parent))
    with vscode_on(project, home, installed=False) as code:
        code.toast("was not found").get_by_role("button", name="Set Path").click()
        code.find(".setting-item-contents", "The full path of the parley program").wait_for()
        code.keys.press("Escape")
        code.command("View: Close All Editors")
        code.command("Parley: Restart Server")
        code.toast("was not found").get_by_role("button", name="Install").click()
        code.answer("Install Parley", "parley")
        code.find(".quick-input-message", "not a name").wait_for()
        (uv.parent / "parley").symlink_to(SERVER)  # as the real uv would
        code.answer("Install Parley", str(project))
        code.row("Telegram").click()
        code.find(".quick-input-action .monaco-button", "OK").click()
        expect(code.status("panel")).to_have_text("ann")
        assert call_noted_in(uv)["args"] == [
            *("tool", "install", "--reinstall"),
            f"parley-lsp[hub,crew,telegram] @ {project.as_uri()}",
        ]

        code.command("Parley: Show Inbox")  # this server has no extras after all
        code.toast("needs Parley's hub extra").get_by_role("button", name="Install").click()
        code.find(".quick-input-title", "Install Parley").wait_for()
        code.keys.press("Escape")
        code.command("Parley: Get Started")
        code.find(".getting-started-step", "Choose your panel").wait_for()
