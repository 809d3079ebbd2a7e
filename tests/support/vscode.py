"""Real VS Code: code-server in Chromium, with the extension and the server that .ci/build made."""

import json
import os
import shutil
import signal
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import psutil
import pytest
from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect, sync_playwright

from tests.support.command import wait_until
from tests.support.real_clis import TOOLS

CODE = TOOLS / "code-server" / "bin" / "code-server"
SERVER = TOOLS / "wheel-env" / "bin" / "parley"
PATIENCE_SECONDS = 60
GLANCE_MS = 6000
QUIET = {
    "chat.disableAIFeatures": True,
    "editor.autoClosingBrackets": "never",
    "editor.autoClosingQuotes": "never",
    "editor.minimap.enabled": False,
    "extensions.autoCheckUpdates": False,
    "extensions.ignoreRecommendations": True,
    "files.autoSave": "off",
    "git.enabled": False,
    "security.workspace.trust.startupPrompt": "never",
    "telemetry.telemetryLevel": "off",
    "terminal.integrated.gpuAcceleration": "off",  # so that its text is in the page
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "remote.autoForwardPorts": False,  # its toast would hold one of ours back
    "workbench.startupEditor": "none",
    "workbench.tips.enabled": False,
}


def _extension():
    if not (CODE.exists() and shutil.which("chromium")):
        pytest.skip("code-server or Chromium is missing: run .ci/install-tools")
    built = sorted((TOOLS.parent / "dist").glob("*.vsix"))
    if not (built and SERVER.exists()):
        pytest.skip("the extension or the wheel is not built: run .ci/build")
    return built[-1]


@contextmanager
def vscode_on(folder, home, *, trusted=True, installed=True, settings=None, size=(1400, 900)):
    """A window on `folder`. An `installed` server is in uv's tool folder, and not on PATH."""
    env = os.environ | {"PATH": f"{CODE.parent}:/usr/bin:/bin"}
    code = [CODE, "--user-data-dir", home / "code", "--extensions-dir", home / "extensions"]
    subprocess.run([*code, "--install-extension", _extension()], env=env, check=True)
    (home / "code" / "User").mkdir(parents=True, exist_ok=True)
    (home / "code" / "User" / "settings.json").write_text(json.dumps(QUIET | (settings or {})))
    (home / ".local" / "bin").mkdir(parents=True, exist_ok=True)
    if installed:
        (home / ".local" / "bin" / "parley").symlink_to(SERVER)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    code += ["--auth", "none", "--bind-addr", f"127.0.0.1:{port}", "--disable-telemetry"]
    code += ["--disable-update-check", *(["--disable-workspace-trust"] if trusted else [])]

    with ExitStack() as stack:
        process = stack.enter_context(subprocess.Popen(code, env=env, start_new_session=True))
        stack.callback(os.killpg, process.pid, signal.SIGKILL)
        playwright = stack.enter_context(sync_playwright())
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": size[0], "height": size[1]})
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        expect.set_options(timeout=PATIENCE_SECONDS * 1000)
        wait_until(lambda: _listening(port))
        window = Window(page, process.pid)
        page.goto(f"http://127.0.0.1:{port}/?folder={folder}")
        try:
            window.status("panel").wait_for()
            yield window
        finally:
            page.screenshot(path=home / "last.png")  # for whoever looks into a failure


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _insist(attempt):
    for _ in range(PATIENCE_SECONDS * 1000 // GLANCE_MS):
        with suppress(PlaywrightTimeout):
            return attempt()
    return attempt()


class Window:
    def __init__(self, page, pid):
        self.page, self.keys, self._pid = page, page.keyboard, pid
        self.view = page.frame_locator("iframe.webview").frame_locator("#active-frame")
        self.requests = []
        page.context.on("request", lambda request: self.requests.append(request.url))

    def find(self, css, text=None):
        return self.page.locator(f"{css}:visible", has_text=text).first

    def status(self, name):
        return self.page.locator(f'[id="parley-lsp.parley.{name}"]')

    def toast(self, text):
        return self.find(".notification-toast", text)

    def row(self, text):
        return self.find(".quick-input-list .monaco-list-row", text)

    def answer(self, title, text):
        """Type into the prompt with this title, and accept."""
        self.find(".quick-input-title", title).wait_for()
        self.find(".quick-input-box input").fill(text)
        self.keys.press("Enter")

    def go(self, text, row):
        def attempt():
            self.keys.press("F1")
            self.find(".quick-input-box input").fill(text, timeout=GLANCE_MS)
            self.row(row).click(timeout=GLANCE_MS)  # the best fuzzy match can be another

        _insist(attempt)  # the palette closes when something else takes the focus
        self.page.mouse.move(0, 0)  # or a tooltip opens on whatever was under the row

    def command(self, title):
        self.go(f">{title}", title)

    def open(self, name):
        self.go(name, name)
        self.find(f'.monaco-editor.focused[data-uri$="{name}"] .view-line').wait_for()

    def select(self, first, last):
        self.go(f":{first}", f"line {first}")
        for _ in range(first, last):
            self.keys.press("Shift+ArrowDown")
        self.keys.press("Shift+End")
        self.find('[id="status.editor.selection"]', f"Ln {last},").wait_for()

    def code_action(self, title):
        wanted = self.find(".action-widget .monaco-list-row", title)

        def attempt():
            self.keys.press("Control+.")
            wanted.wait_for(timeout=GLANCE_MS)

        _insist(attempt)  # VS Code drops the request when diagnostics change meanwhile
        while "focused" not in wanted.get_attribute("class"):
            self.keys.press("ArrowDown")
        self.keys.press("Enter")  # an overlay takes clicks

    def hover(self, line):
        self.go(f":{line}:14", f"line {line}")
        self.command("Show or Focus Hover")
        return self.find(".monaco-hover", "Parley")

    def problems(self):
        self.command("Problems: Focus on Problems View")
        return self.page.locator(".markers-panel .monaco-list-row")

    def listed(self, view):
        """The rows of a list in Parley's side bar."""
        header = self.page.locator(".pane-header .title", has_text=view)
        return self.page.locator(".sidebar .pane", has=header).get_by_role("treeitem")

    def servers(self):
        """The language servers that this VS Code has running."""
        found = []
        for process in psutil.Process(self._pid).children(recursive=True):
            with suppress(psutil.Error):
                if process.cmdline()[-1:] == ["lsp"]:
                    found.append(process)
        return found
