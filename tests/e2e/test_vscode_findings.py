"""Findings and hovers stay, through all that a user does in real VS Code."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.samples import CLEAN, DIVISION, LEAK, LEAK_REWORDED, VERDICT, findings
from tests.support.vscode import vscode_on

pytestmark = [pytest.mark.sealed, pytest.mark.timeout(400)]

GUARDED = DIVISION | {"replacement": "sum(amounts) / max(len(amounts), 1)"}
CHECKED = LEAK | {"replacement": "assert path\nfile = open(path)"}


def type_at(code, line, column, text):
    code.open("ledger.py")
    code.go(f":{line}:{column}", f"line {line}")
    code.keys.insert_text(text)


def test_a_finding_goes_only_when_it_is_fixed_or_dismissed(repo, project, home, agents):
    repo.git("branch", "theirs")
    repo.commit({"notes.txt": "Ours.\n"})
    agents.add("ann", findings(CHECKED, GUARDED))
    agents.add("bob", findings(LEAK_REWORDED, GUARDED))
    with vscode_on(project, home) as code:
        code.open("ledger.py")
        code.command("Parley: Review File")
        status = code.view.get_by_role("status")
        expect(status).to_contain_text("2 findings")
        problems = code.problems().filter(has_text="(2 votes: ann, bob)")
        division = problems.filter(has_text="Division by zero")
        card = code.view.locator("article:visible", has_text="Division by zero")

        type_at(code, 10, 16, "all_")
        expect(card).to_contain_text("changed, not re-checked")
        expect(code.hover(10)).to_contain_text("Changed, not re-checked")
        code.keys.press("Escape")
        code.code_action("Mark as fixed")
        expect(card).to_have_count(0)
        code.keys.press("Control+Z")
        expect(division).to_have_count(1)

        for line, applied in ((10, "max(len(amounts), 1)"), (5, "assert path")):
            code.go(f":{line}:14", f"line {line}")
            code.code_action("Apply the suggested fix")
            code.find(".view-line", re.compile(re.escape(applied).replace(r"\ ", r"\s"))).wait_for()
            expect(problems).to_have_count(1)
            expect(code.view.get_by_role("button", name="Apply the suggested fix")).to_have_count(1)
            code.keys.press("Control+Z")
            expect(problems).to_have_count(2)

        repo.git("checkout", "theirs")
        expect(problems).to_have_count(0)
        repo.git("checkout", "main")
        expect(problems).to_have_count(2)

        agents.add("ann", [findings({"quote": "import json", "message": "Slow."}), ""], gate=True)
        agents.add("bob", gate=True)
        code.command("Parley: Review Afresh")
        code.row("this file").click()
        expect(code.view.locator("article:visible", has_text="Slow.")).to_have_count(1)
        code.view.get_by_role("button", name="Cancel").click()
        expect(status).to_contain_text("Review cancelled.")
        expect(problems).to_have_count(2)

        for name in ("ann", "bob"):
            agents.add(name, fault="crash")
        type_at(code, 1, 1, "draft = 1\n")
        code.command("Parley: Review File")
        expect(status).to_contain_text("Review failed.")
        type_at(code, 1, 1, "final_")
        code.keys.press("Control+S")
        for name in ("ann", "bob"):
            agents.add(name, CLEAN)
        code.view.get_by_role("button", name="Retry").click()
        expect(status).to_contain_text("3 findings")
        assert "final_draft = 1" in agents.prompts("ann")[-1]


def test_a_hover_follows_a_retry_and_outlasts_a_reload(project, home, agents):
    agents.add("ann", "So far.", judge=VERDICT)
    agents.add("bob", gate=True)
    with vscode_on(project, home) as code:
        code.open("ledger.py")
        code.select(4, 6)
        code.code_action("Fuse this selection")
        code.answer("Ask ann, bob", "Does it leak?")
        expect(code.status("progress")).to_have_text("Fuse 1/2")
        code.view.get_by_role("button", name="Cancel").click()
        expect(code.view.get_by_role("status")).to_contain_text("cancelled")
        agents.add("bob")
        code.view.get_by_role("button", name="Retry").click()
        expect(code.view.get_by_label("Outcome")).to_contain_text("Use a with block.")
        code.open("ledger.py")
        expect(code.hover(5)).to_contain_text("Use a with block.")
        code.keys.press("Escape")

        agents.add("bob", gate=True)
        code.command("Parley: Review File")
        expect(code.status("progress")).to_contain_text("Review")
        with code.page.expect_navigation():
            code.command("Developer: Reload Window")
        expect(code.view.get_by_role("status")).to_contain_text("Review interrupted.")
        code.open("ledger.py")
        expect(code.hover(5)).to_contain_text("Use a with block.")
