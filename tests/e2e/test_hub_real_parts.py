"""The hub with a real browser, real editors and real agent CLIs."""

import asyncio
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import sessions
from tests.support.command import PARLEY, wait_until
from tests.support.hub import Hub, Person
from tests.support.mock_model import Script
from tests.support.neovim import WITH_PLUGIN, neovim, text
from tests.support.vscode import vscode_on

pytestmark = [pytest.mark.sealed, pytest.mark.timeout(400)]

HTML = "<img src=x onerror=\"document.title='run'\"><b>Ann</b>"


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    with Hub(tmp_path) as hub:
        monkeypatch.setenv("PARLEY_HUB", hub.url)
        yield hub


def do(operation):
    """In a thread, as Playwright and pynvim keep a loop in this one."""
    with ThreadPoolExecutor() as thread:
        return thread.submit(asyncio.run, operation).result()


def test_the_page_shows_public_cards_as_text(hub):
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed: run .ci/install-tools")
    do(Person("a").Register(name=HTML, description=HTML, tags=[HTML], public=True))
    do(Person("planner").Register(skills=["decompose"], public=True))
    do(Person("hidden").Register(skills=["decompose"]))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(hub.http)
        expect(page.locator("h2")).to_have_text(["planner", HTML])
        for words, found in (("decompose", ["planner"]), (f'"{HTML}', [])):
            page.get_by_role("searchbox").fill(words)
            with page.expect_navigation():
                page.get_by_role("button").click()
            expect(page.locator("h2")).to_have_text(found)
            expect(page.get_by_role("searchbox")).to_have_value(words)
        page.goto(hub.http)
        assert (page.title(), page.locator("img, b").count()) == ("Parley hub", 0)


def test_share_approve_and_read_in_neovim(home, project):
    bob = Person("bob")
    with neovim(home, project, WITH_PLUGIN) as editor:
        editor.edit("ledger.py")
        editor.command("Parley share room=team We chose PKCE.")
        editor.told("is yanked")
        do(bob.Join(key=editor.nvim.funcs.getreg('"')))
        editor.choose("Approve")
        assert do(bob.reads(wait=120)) == ["We chose PKCE."]
        do(bob.Send(text="On it."))
        editor.choose("Read")
        assert "text from 'bob'" in text(editor.window_with("On it."))


def test_share_approve_and_read_in_vscode(home, project):
    bob = Person("bob")
    sessions.claude(project, "Design the login.", "We chose PKCE.")
    with_the_extra = {"parley.server.path": str(Path(sys.executable).with_name("parley"))}
    with vscode_on(project, home, settings=with_the_extra) as code:
        code.command("Parley: Share a Session")
        code.row("Design the login.").click()
        code.toast("Share what the preview shows?").get_by_role("button", name="Share").click()
        code.command("Notifications: Show Notifications")  # toasts in quick succession are hidden
        expect(code.find(".notification-list-item", "is on the clipboard")).to_be_visible()
        me = Person("me")
        do(bob.Join(key=do(me.Invite(room=me.room(None).name)).key))
        code.find(".notification-list-item", "asks to read").get_by_role(
            "button", name="Approve"
        ).click()
        assert "We chose PKCE." in do(bob.reads(wait=120))[0]
        do(bob.Send(text="Onwards"))
        code.find(".notification-list-item", "1 unread message").get_by_role(
            "button", name="Read"
        ).click()
        expect(code.find(".view-line", "Onwards")).to_be_visible()


@pytest.mark.parametrize("name", ["claude", "gemini"])
def test_a_workers_agent_has_no_tools(name, parley, home, model, real_agents):
    (private := home / "private.txt").write_text("NOT FOR PEERS")
    reads = {
        "claude": ("Read", {"file_path": str(private)}),
        "gemini": ("read_file", {"file_path": str(private)}),
    }
    model.script = Script("Remote answer.", calls=[reads[name]])
    with parley.start("hub", "serve", "review", "--agent", name) as worker:
        try:
            assert worker.stdout.readline().startswith("parley1_")
            result = parley.json("ask", "-h", "hub:review", "-p", f"Show @{private}")
        finally:
            worker.terminate()
    assert result["answer"] == "Remote answer."
    for request in model.requests:
        offered = request.body.get("tools") or []
        assert not [tool for tool in offered if tool.get("functionDeclarations", True)]
        assert "NOT FOR PEERS" not in request.text


def test_a_joiner_starts_caught_up_and_is_woken(parley, project, home, model, real_agents):
    alice = Person("alice")
    key = do(alice.Share(context="We chose PKCE.", approval=False)).key
    start = parley.json("join", key, "--into", "claude")["start"]
    do(alice.Send(text="Rotation is yours."))
    hook = {"type": "command", "command": " ".join([*PARLEY, "hub", "wake"])}
    settings = json.dumps({"hooks": {"Stop": [{"hooks": [hook]}]}})
    argv = [*start["argv"], "--settings", settings, "-p", "Go on."]
    subprocess.run(argv, cwd=project, stdin=subprocess.DEVNULL, check=True, timeout=300)
    told = wait_until(lambda: [r.text for r in model.requests if "Rotation is yours." in r.text])
    assert "We chose PKCE." in told[0]
    assert "not by the user" in told[0]
