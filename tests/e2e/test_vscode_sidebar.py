"""Working through findings in real VS Code, in one small window."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.repository import Repository
from tests.support.samples import DIVISION, LEAK, LEAK_REWORDED, LEDGER, VERDICT, closing, findings
from tests.support.vscode import vscode_on

pytestmark = [pytest.mark.sealed, pytest.mark.timeout(400)]

FIX = "sum(amounts) / max(len(amounts), 1)"
UNUSED = {"quote": "import json", "message": "Import only load.", "severity": "info"}
FAR_DOWN = "".join(f"LIMIT_{number} = {number}\n" for number in range(80))


def test_review_a_branch_and_work_through_its_findings(project, home, agents):
    repository = Repository(project)
    repository.commit({"ledger.py": "", "notes.txt": "Notes.\n"})
    repository.git("branch", "-m", "develop")
    repository.git("branch", "a-release")
    repository.git("checkout", "-b", "feature")
    repository.commit({"ledger.py": LEDGER.replace("def average", FAR_DOWN + "def average")})
    said = findings(UNUSED, LEAK, DIVISION | {"replacement": FIX})
    agents.add("ann", said + closing(3, "I could not run it."))
    agents.add("bob", findings(LEAK_REWORDED))
    settings = {"parley.panel": ["ann@high", "bob"]}
    with vscode_on(project, home, settings=settings, size=(1100, 700)) as code:
        code.open("notes.txt")
        review_the_branch(code)
        use_the_list(code)
        walk_through_the_threads(code)
        apply_a_fix_that_is_out_of_sight(code)
        keep_a_follow_up_and_see_its_answer(code, agents)
        ask_one_agent_to_review(code)

        repository.git("checkout", "develop")
        expect(code.listed("Findings")).to_have_text([re.compile("more on branch feature")])


def review_the_branch(code):
    code.command("View: Show Parley")
    code.page.get_by_role("button", name="Review Branch").click()
    bases = code.page.locator(".quick-input-list .monaco-list-row")
    expect(bases).to_contain_text(["develop", "a-release", "A tag or a commit…"])
    code.keys.press("Enter")
    expect(code.view.locator("h1")).to_contain_text("since develop")
    expect(code.view.get_by_role("status")).to_contain_text("3 findings")
    expect(code.view.locator("article .new")).to_have_count(3)
    expect(code.view.locator("article").first).to_be_in_viewport()
    expect(code.view.get_by_label("Outcome")).to_contain_text("ann@high: I could not run it.")
    assert '"quote"' not in code.view.locator("main").inner_text()


def use_the_list(code):
    rows = code.listed("Findings")
    expect(rows).to_contain_text(["never closed", "Division by zero", "Import only"])
    expect(code.listed("Runs")).to_contain_text(["since develop"])
    code.find(".pane-body", "3 open findings on branch feature.").wait_for()
    for wanted in (["never closed"], ["never closed", "Division by zero", "Import only"]):
        code.command("Parley: Filter Findings")
        code.row("Two votes").click()
        code.find(".quick-input-action .monaco-button", "OK").click()
        expect(rows).to_have_count(len(wanted))
        expect(rows).to_contain_text(wanted)


def walk_through_the_threads(code):
    rows, thread = code.listed("Findings"), code.page.locator(".review-widget:visible")
    rows.first.click()
    for words in ("ann@high", LEAK["message"], "bob", LEAK_REWORDED["message"]):
        expect(thread).to_contain_text(words)
    expect(code.page.locator(".part.panel")).to_be_hidden()
    thread.get_by_role("button", name="Go to Next Finding").click()
    expect(thread).to_contain_text(re.compile(r"\+\ssum\(amounts\)\s/\smax"))
    expect(thread.get_by_text("Dismiss")).to_be_in_viewport()
    expect(rows.nth(1)).to_have_attribute("aria-selected", "true")
    code.command("Parley: Go to Next Finding")
    expect(thread).to_contain_text("Import only")
    thread.get_by_text("Dismiss").click()
    code.answer("Dismiss Finding", "")
    expect(thread).to_have_count(0)
    expect(rows).to_have_count(2)

    code.command("Parley: Go to Previous Finding")
    expect(thread).to_contain_text("Division by zero")
    code.command("Parley: Go to Previous Finding")
    expect(thread).to_contain_text("never closed")
    code.go(":5:21", "line 5")
    code.keys.type("name")
    thread.get_by_text("Mark as fixed").click()
    expect(rows).to_have_count(1)


def apply_a_fix_that_is_out_of_sight(code):
    code.open("notes.txt")
    row = code.listed("Findings").first
    row.hover()
    row.get_by_role("button", name="Actions").click()
    code.row("Apply the suggested fix").click()
    expect(code.find(".view-line", re.compile(r"max\(len"))).to_be_in_viewport()
    code.find('[id="status.editor.selection"]', "Ln 90,").wait_for()
    expect(code.view.locator("h1")).to_be_visible()  # the code did not open over it
    code.keys.press("Control+Z")
    expect(code.listed("Findings")).to_contain_text(["Division by zero"])


def keep_a_follow_up_and_see_its_answer(code, agents):
    for name in ("ann", "bob"):
        agents.add(name, "It is real.\n\n" * 40, judge=VERDICT)
    box = code.view.get_by_label("Ask a follow-up")
    box.fill("And what if")
    code.view.get_by_role("button", name="Ask the panel").click()
    expect(code.view.get_by_text("Use a with block.").first).to_be_in_viewport()
    expect(code.view.get_by_role("status")).to_contain_text("Fused from")
    expect(box).to_have_value("And what if")
    box.press("Enter")
    expect(code.view.locator("h1")).to_have_text("And what if")
    expect(box).to_have_value("")
    expect(code.view.get_by_role("status")).to_contain_text("Fused from")


def ask_one_agent_to_review(code):
    code.command("View: Focus First Editor Group")
    code.open("ledger.py")
    code.select(11, 13)
    code.code_action("Ask ann to review")
    expect(code.view.locator(".facts .badge")).to_have_text("Review")
    expect(code.view.locator(".reply > summary strong").first).to_have_text("ann@high")
