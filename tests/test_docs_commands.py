"""A shell runs each line of each `sh` block in the manual, a page at a time and in order."""

import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from parley.adapters.registry import BUILT_IN
from tests.support import sessions
from tests.support.command import wait_until
from tests.support.crew import Daemon
from tests.support.hub import Hub
from tests.support.manual import PAGES, commands
from tests.support.packs import PACK, lay
from tests.support.platforms import posix_only
from tests.support.samples import CLEAN, LEAK, LEAK_REWORDED, LEDGER, findings

pytestmark = pytest.mark.slow

# test_docs.py still checks the flags of Parley and of the benchmarks.
NOT_RUN = {
    "python3 scripts/run.py *": "It installs. tests/e2e/test_install.py runs it.",
    "uv tool install *": "It installs. tests/e2e/test_install.py runs it.",
    "npm ci*": "It installs, and builds the extension.",
    "code --install-extension *": "It installs.",
    "python3 scripts/test.py*": "It runs this test.",
    "scripts/sealed python -m benchmarks*": "It takes minutes.",
    "parley hub start --host 0.0.0.0": "It listens beyond this machine.",
    "caddy *": "It needs a domain.",
    "claude *": "It is another program's, which is scripted here.",
    "codex *": "It is another program's, which is scripted here.",
}

TEAMMATE = "PARLEY_IDENTITY=teammate {}"
APPROVAL = ["parley hub requests", "parley hub approve ID"]
# What runs in a command's place, where {} is the command. A line that ends in & keeps running.
STAGED = {
    "parley * --write*": ["IMPOSTOR_WRITES=patch.txt {}"],
    "parley resume": ["echo 1 | {}"],
    "parley convert --from cursor": ["cd ~/cursor-project; {}"],
    "parley join KEY --into *": [f"{TEAMMATE} &"],
    "parley join KEY": [TEAMMATE, *APPROVAL],
    "parley join KEY --as *": ["parley share --context Hello", "{}", *APPROVAL],
    "parley hub send --to *": [TEAMMATE],
    "parley review *hub:*": [TEAMMATE],
    "parley hub serve *": ["{} &"],
    # The usual ports may be those of the developer's own hub and crew.
    "parley hub start*": ["{} --port 0 &"],
    "parley crew up --detach": ["{} --port 0"],
}
READY = re.compile(r"Waiting\.|Serving |The hub is at ")  # what one that keeps running says

# Each stands for the latest match in what the page's commands have printed.
PLACEHOLDERS = {"KEY": r"parley1_\S+", "ID": r"(\w+) +\S+ asks to join"}

FILES = PACK | {
    "db/0042.sql": "alter table orders add column note text;\n",
    "examples/inventory.py": LEDGER,
    "src/app.py": LEDGER * 8,
    "src/parse.py": LEDGER * 2,
    "claude.json": findings(LEAK | {"path": "ledger.py"}),
    "codex.json": findings(LEAK_REWORDED | {"path": "ledger.py"}),
    "ruff.toml": "lint.select = ['E9']\n",
}
HOME_FILES = {
    ".claude/CLAUDE.md": "Be brief.\n",
    "cursor-project/.cursor/rules/style.mdc": "---\nalwaysApply: true\n---\nBe brief.\n",
}


def matches(command, patterns):
    return [pattern for pattern in patterns if fnmatchcase(command, pattern)]


def script(page):
    lines = []
    for command in commands(page):
        if not matches(command, NOT_RUN):
            stage = [STAGED[pattern] for pattern in matches(command, STAGED)] or [["{}"]]
            lines += [line.format(command) for line in stage[0]]
    return lines


class Shell(ExitStack):
    """Every line must succeed. What still runs is ended on exit."""

    def __init__(self, folder, log):
        super().__init__()
        self._folder, self._log, self._exported = folder, log, {}
        log.touch()

    @property
    def printed(self):
        return self._log.read_text("utf-8")

    def __call__(self, line):
        line = re.sub(rf"\b({'|'.join(PLACEHOLDERS)})\b", self._value, line)
        earlier = len(self.printed)
        if export := re.match(r"export (\w+)=", line):
            self(f"true; {line}; printenv {export[1]}")
            self._exported[export[1]] = self.printed.splitlines()[-1]
        elif line.endswith("&"):
            process = self._start(line.removesuffix("&"))
            ready = wait_until(lambda: READY.search(self.printed, earlier) or process.poll())
            assert process.poll() is None, self.printed
            self.callback(self._end, process, is_server=ready[0] != "Waiting.")
        else:
            assert self._start(line).wait() == 0, self.printed

    def _start(self, line):
        with self._log.open("a", encoding="utf-8") as log:
            print(f"$ {line}", file=log, flush=True)
            return subprocess.Popen(
                ["bash", "-e", "-o", "pipefail", "-c", line],
                cwd=self._folder,
                env=os.environ | self._exported,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _value(self, placeholder):
        values = re.findall(PLACEHOLDERS[placeholder[0]], self.printed)
        assert values, f"Nothing stands for {placeholder[0]} in:\n{self.printed}"
        return values[-1]

    def _end(self, process, is_server):
        try:
            if is_server:
                os.killpg(process.pid, signal.SIGINT)
            assert process.wait(30) in (0, 130), self.printed
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def shell(home, repo, project, impostors, monkeypatch):
    """In a project with a branch, an uncommitted change, a pack and two past sessions."""
    monkeypatch.setenv("PATH", f"{impostors.folder}:{Path(sys.executable).parent}", prepend=":")
    monkeypatch.setenv("IMPOSTOR_REPLY", CLEAN)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # for a quicker --check
    repo.git("update-ref", "refs/remotes/origin/main", "HEAD")
    repo.commit(FILES)
    repo.write({"ledger.py": f"{LEDGER}# Changed.\n"})
    lay(home, HOME_FILES)
    sessions.claude(project, "Design a rate limiter.", "Use a token bucket.")
    sessions.codex(project, "Which store?", "SQLite.")
    with Shell(project, home / "shell.log") as shell:
        yield shell


@pytest.mark.parametrize("page", [page for page in PAGES if script(page)])
@posix_only("sh")
def test_each_command_succeeds(page, shell, home, project, impostors, monkeypatch):
    text = "\n".join(lines := script(page))
    wanted = f"claude codex gemini {text}"  # some commands start a process for each agent there is
    impostors.remove(*(cli.program for name, cli in BUILT_IN.items() if name not in wanted))
    if re.search("parley (share|join|hub (?!start))", text):
        monkeypatch.setenv("PARLEY_HUB", shell.enter_context(Hub(home)).url)
    if "parley crew up" in text:
        shell.callback(shell, "parley crew down")
    elif "parley crew" in text:
        shell.enter_context(Daemon(home, project))
    for line in lines:
        shell(line)
    assert "Traceback" not in shell.printed, shell.printed


def test_each_exception_is_still_needed():
    used = {p for page in PAGES for line in commands(page) for p in matches(line, NOT_RUN | STAGED)}
    assert used == (NOT_RUN | STAGED).keys()
