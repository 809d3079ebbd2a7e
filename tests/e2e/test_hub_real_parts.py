"""The hub with a real browser, real editors and real agent CLIs."""

import asyncio
import json
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from parley.hub.directory_token import directory_token
from tests.e2e.test_real_mcp import HOSTS, start
from tests.support import sessions
from tests.support.command import PARLEY, wait_until
from tests.support.hub import SECRET, Hub, Person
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


def test_the_page_shows_public_cards_as_text(hub, home):
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed: run .ci/install-tools")
    do(Person("a").RegisterCard(name=HTML, description=HTML, tags=[HTML], public=True))
    do(Person("planner").RegisterCard(skills=["decompose"], public=True))
    do(Person("hidden").RegisterCard(skills=["decompose"]))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(hub.http)
        expect(page.locator("h2")).to_have_text(["planner", HTML])
        for words, found in (
            ("decompose", ["planner"]),
            (f'"{HTML}', []),
            ("name", []),
            ("id", []),
        ):
            page.get_by_role("searchbox").fill(words)
            with page.expect_navigation():
                page.get_by_role("button").click()
            expect(page.locator("h2")).to_have_text(found)
            expect(page.get_by_role("searchbox")).to_have_value(words)
        page.goto(hub.http)
        assert (page.title(), page.locator("img, b").count()) == ("Parley hub", 0)
        with Hub(home, secret=SECRET) as private:
            assert page.goto(f"{private.http}/?token={directory_token(SECRET, 1)}").status == 403
            expect(page.get_by_role("alert")).to_contain_text("The token has expired")


def test_share_approve_and_read_in_neovim(home, project):
    bob = Person("bob")
    with neovim(home, project, WITH_PLUGIN) as editor:
        editor.edit("ledger.py")
        editor.command("Parley share room=team We chose PKCE.")
        editor.told("is yanked")
        do(bob.Join(key=editor.nvim.funcs.getreg('"')))
        editor.choose("Approve")
        assert do(bob.reads(wait=120)) == ["We chose PKCE."]
        do(bob.SendMessage(text="On it."))
        editor.choose("Read")
        assert "text from 'bob'" in text(editor.window_with("On it."))


def test_requests_and_joined_rooms_are_listed_in_neovim(home, project, impostors):
    me, bob = Person("me"), Person("bob")
    do(me.Join(key=do(bob.Share(context="Rotation", room="theirs", approval=False)).key))
    assert do(me.reads()) == []
    do(bob.Join(key=do(Person("codex").Invite(room="earlier")).key))
    with neovim(home, project, WITH_PLUGIN) as editor:
        editor.edit("ledger.py")
        editor.menu()  # the server's own question, which the user leaves unanswered
        editor.nvim.exec_lua("menu = nil")
        editor.command("Parley requests")
        editor.choose("bob (")
        editor.choose("Approve")
        editor.told("can now read earlier")
        editor.command("Parley requests")
        editor.told("Nobody is waiting.")
        editor.command("Parley join")
        editor.choose("theirs")
        editor.choose("codex")
        wait_until(lambda: editor.value("vim.bo.buftype") == "terminal")


def test_rooms_in_vscode(home, project, impostors):
    me, bob, eve = Person("me"), Person("bob"), Person("eve")
    sessions.claude(project, "Design the login.", "We chose PKCE.")
    do(eve.Join(key=do(Person("codex").Invite(room="earlier")).key))
    with_the_extra = {"parley.server.path": str(Path(sys.executable).with_name("parley"))}
    with vscode_on(project, home, settings=with_the_extra) as code:

        def notice(text):
            if not code.find(".notifications-center").is_visible():  # toasts hide
                code.command("Notifications: Show Notifications")
            return code.find(".notification-list-item", text)

        def press(button, text):
            notice(text).get_by_role("button", name=button).click()

        # A request from before the editor started, to a room of the user's agent.
        expect(notice("asks to read all of earlier")).to_be_visible()
        code.command("Parley: Show Requests to Join")
        code.row("eve").click()
        code.row("Approve").click()
        wait_until(lambda: do(eve.ListRooms()).rooms[0].state == "member")

        code.command("Parley: Share a Session")
        code.row("Design the login.").click()
        code.row("design-the-login").wait_for()
        code.find(".view-line", "PKCE").click()  # the question outlasts a look at the preview
        code.row("design-the-login").click()
        expect(notice("is on the clipboard")).to_be_visible()
        do(bob.Join(key=do(me.Invite(room="design-the-login")).key))
        press("Approve", "asks to read all of design-the-login")
        assert "We chose PKCE." in do(bob.reads(wait=120))[0]
        do(bob.SendMessage(text="Onwards"))
        press("Read", "1 unread message")
        expect(code.find(".view-line", "Onwards")).to_be_visible()
        expect(code.find('[data-uri$="inbox.txt"] .view-line', "PKCE")).to_be_visible()

        code.command("Parley: Join a Room")
        code.answer("Join a Room", do(bob.Share(context="Rotation", room="theirs")).key)
        do(bob.ListJoinRequests(wait=120))
        do(bob.DecideJoin(id=me.id, approve=True))
        press("Start an Agent", "You were let into theirs.")
        code.find(".quick-input-title", "Start which agent").wait_for()
        code.keys.press("Escape")
        code.command("Parley: Show a Room's History")
        code.row("theirs").click()
        expect(code.find('[data-uri$="inbox-theirs.txt"] .view-line', "Rotation")).to_be_visible()
        code.command("Parley: Join a Room")
        code.row("theirs").click()
        code.find(".quick-input-title", "Start which agent").wait_for()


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
    do(alice.SendMessage(text="Rotation is yours."))
    hook = {"type": "command", "command": " ".join([*PARLEY, "hub", "wake"])}
    settings = json.dumps({"hooks": {"Stop": [{"hooks": [hook]}]}})
    argv = [*start["argv"], "--settings", settings, "-p", "Go on."]
    subprocess.run(argv, cwd=project, stdin=subprocess.DEVNULL, check=True, timeout=300)
    told = wait_until(lambda: [r.text for r in model.requests if "Rotation is yours." in r.text])
    assert "We chose PKCE." in told[0]
    assert "not by the user" in told[0]


@pytest.mark.parametrize("second", ["claude", "codex"])
def test_my_own_agent_in_a_second_repository(
    second, parley, home, tmp_path, model, real_agents, monkeypatch
):
    def turn(name, repository, *calls, **env):
        """Run a session that makes these calls, and return all that its model was sent."""
        args, prefix = HOSTS[name][0], HOSTS[name][1].removesuffix("fuse")
        model.script = Script("Done.", calls=[(f"{prefix}hub_{t}", given) for t, given in calls])
        with monkeypatch.context() as patch:
            for variable, value in env.items():
                patch.setenv(variable, value)
            start(home, tmp_path / repository, name, *args, "Go on.")
        return model.requests[-1].text

    monkeypatch.delenv("PARLEY_HUB")  # the seal gives this test a loopback of its own
    for repository in ("api", "web"):
        subprocess.run(["git", "init", "-q", tmp_path / repository], check=True)
    parley("mcp", "connect", *{"claude", second})
    try:
        turn(second, "web", ("recv", {}))  # it starts while there is no hub
        told = turn("claude", "api", ("peers", {"search": "web"}), ("share", {"context": "PKCE."}))
        assert "Works in web." in told
        key = re.search(r"parley1_[a-z2-7]+", told)[0]
        assert "not let you in yet" in turn(second, "web", ("join", {"key": key}))
        (request,) = parley.json("hub", "requests")
        parley("hub", "approve", request["id"])
        told = turn(second, "web", ("send", {"text": "From the web."}), PARLEY_HUB_KEY=key)
        assert "You are in the room api. Before you start, call hub_recv" in told
        if second == "claude":  # Codex shows one line of a server's instructions
            assert "PKCE." in told
        assert "From the web." in turn("claude", "api", ("recv", {}), ("send", {"text": "Thanks."}))
        told = turn(second, "web", ("recv", {}))
        assert "PKCE." in told
        assert "Thanks." in told
    finally:
        parley("hub", "stop")
