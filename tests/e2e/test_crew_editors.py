"""A crew in real Neovim and real VS Code, which start it themselves."""

import asyncio
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from playwright.sync_api import expect

from parley.crew import client, requests
from tests.support.command import wait_until
from tests.support.crew import gate, read, run, say, tool, write
from tests.support.neovim import WITH_PLUGIN, neovim
from tests.support.vscode import vscode_on

pytestmark = [pytest.mark.sealed, pytest.mark.timeout(400)]

LONG = "touch one\ntouch two"
HEADER = "# Accounts\n"


@pytest.fixture(autouse=True)
def _story(cast, project):
    (project / ".parley.toml").touch()
    cast.on("builder", "Close the file", tool("ask_human", question="Which encoding?"))
    cast.on("builder", "Answer: UTF-8", run(LONG))
    cast.on("builder", "Approved", run(LONG), say("It is **closed** now."))
    before = (project / "ledger.py").read_text()
    cast.on("builder", "Add a header", read("ledger.py"), write("ledger.py", HEADER + before))
    cast.on("builder", "Keep going", gate("never"))
    yield
    if client.daemon_address():
        asyncio.run(client.stop_daemon())


def in_thread(coroutine):
    """Playwright's own event loop is running in this one."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()


def test_neovim(home, project, cast):
    with neovim(home, project, WITH_PLUGIN) as editor:
        editor.edit("ledger.py")
        assert editor.completions("Parley delegate persona=bu") == ["persona=builder"]
        editor.command("4,6Parley delegate")
        editor.choose("builder")
        editor.answer("Close the file")
        editor.told("Which encoding? (:Parley crew)")
        assert editor.value("menu") is None
        editor.command("Parley crew")
        editor.choose("Answer builder")
        editor.answer("UTF-8")

        editor.told("wants approval")
        editor.command("Parley crew")
        editor.choose("Decide for builder")
        editor.window_with("| touch one\n| touch two")
        editor.choose("Approve")
        editor.told("builder has finished")
        editor.command("Parley crew")
        editor.choose("builder")
        editor.choose("Show the transcript")
        editor.window_with("It is **closed** now.")
        (session,) = asyncio.run(client.perform(requests.ListSessions())).sessions
        asyncio.run(client.perform(requests.Send(session=session.id, text="One more thing")))
        editor.window_with("One more thing")

        editor.nvim.exec_lua("vim.ui.open = function(uri) _G.opened = uri end")
        editor.command("Parley console")
        assert wait_until(lambda: editor.value("opened")).endswith("/console.html")
    assert (project / "two").exists()
    assert "Lines 4-6, selected" in cast.notes("began")[0]["news"]
    assert client.daemon_address()


def test_neovim_shows_and_undoes_a_turn_and_labels_a_stopped_session(home, project, cast, daemon):
    before = (project / "ledger.py").read_text()
    session = daemon.task("Add a header", "builder")
    daemon.reaches(session, "Dormant")
    daemon.Send(session=session, text="Keep going")
    cast.reaches("never")
    with neovim(home, project, WITH_PLUGIN) as editor:

        def act(state, action):
            editor.command("Parley crew")
            assert editor.menu()[0].split()[:2] == ["builder", state]
            editor.choose("builder")
            editor.choose(action)

        editor.edit("ledger.py")
        buffer = editor.nvim.current.buffer
        assert buffer[0] == HEADER.strip()
        act("Running", "Stop it")
        daemon.reaches(session, "Done")
        act("Stopped", "Undo a turn's changes")
        editor.choose("Undo")
        editor.told("Undid turn 1: ledger.py.")
        wait_until(lambda: buffer[:] == before.splitlines())
        act("Stopped", "Show a turn's changes")
        editor.window_with(f"+{HEADER}")
    assert (project / "ledger.py").read_text() == before


def test_vscode(home, project, cast):
    (folder := home / ".local" / "bin").mkdir(parents=True)
    (folder / "parley").symlink_to(Path(sys.executable).with_name("parley"))  # it has the extra
    with vscode_on(project, home, installed=False) as code:
        code.open("ledger.py")
        code.select(4, 6)
        code.code_action("Delegate this to")
        code.answer("Delegate this to whom", "builder")
        code.answer("Task for builder", "Close the file")
        code.toast("Which encoding?").get_by_role("button", name="Answer").click()
        code.answer("Answer builder", "UTF-8")
        code.toast("wants approval").get_by_role("button", name="Review").click()
        code.find(".view-line", re.compile(r"\|\stouch\stwo")).wait_for()
        code.toast("the action in").get_by_role("button", name="Approve").click()
        code.toast("has finished").get_by_role("button", name="Show").click()
        expect(code.view.locator(".markdown-body strong").first).to_have_text("closed")

        code.command("Parley: Show Crew")
        code.row("Dormant").click()
        code.row("Send a message").click()
        code.answer("Message", "Thanks")
        expect(code.view.locator(".markdown-body")).to_contain_text("Thanks", timeout=60_000)
        wait_until(lambda: any("Thanks" in note["news"] for note in cast.notes("began")))

        (session,) = in_thread(client.perform(requests.ListSessions())).sessions
        before = (project / "ledger.py").read_text()
        in_thread(client.perform(requests.Send(session=session.id, text="Add a header")))
        wait_until(lambda: any("Add a header" in note["news"] for note in cast.notes("ended")))
        in_thread(client.perform(requests.Send(session=session.id, text="Keep going")))
        cast.reaches("never")
        code.command("Parley: Show Crew")
        code.row("Running").click()
        code.row("Stop it").click()
        wait_until(lambda: in_thread(client.transcript(session.id)).session.stopped)
        code.command("Parley: Show Crew")
        code.row("Stopped").click()
        code.row("Show a turn's changes").click()
        code.row("changed ledger.py").click()
        expect(code.view.locator(".markdown-body")).to_contain_text(f"+{HEADER.strip()}")
        code.command("Parley: Show Crew")
        code.row("Stopped").click()
        code.row("Undo a turn's changes").click()
        code.row("changed ledger.py").click()
        code.toast("changed ledger.py").get_by_role("button", name="Undo").click()
        wait_until(lambda: (project / "ledger.py").read_text() == before)

        code.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        code.command("Parley: Open Crew Console")
        code.toast("on the clipboard").wait_for()
        link = code.page.evaluate("navigator.clipboard.readText()")
        assert link.endswith(f"#token={client.daemon_address().token}")
    assert (project / "two").exists()
    assert "Lines 4-6, selected" in cast.notes("began")[0]["news"]
    assert client.daemon_address()
