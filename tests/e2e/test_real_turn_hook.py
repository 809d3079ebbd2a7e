"""Each real CLI writes a bug, and the other two review it as its turn ends."""

import json
import re
import subprocess

import pytest

from parley.engine.turns.state import OPENING
from tests.support.command import wait_until
from tests.support.mock_model import Script
from tests.support.real_clis import NAMES, shell_call
from tests.support.samples import closing, findings

pytestmark = pytest.mark.sealed

TASK = "Write the mean of a list."
VENDORS = {"claude": "anthropic", "codex": "openai", "gemini": "google"}
HEADLESS = {
    "claude": ["--allowedTools", "Bash", "-p", TASK],
    "codex": ["exec", "--dangerously-bypass-approvals-and-sandbox", TASK],
    "gemini": ["--skip-trust", "--yolo", "-p", TASK],
}


class Models:
    """The author makes one more of `edits` each time that it is held. Reviewers find `/ 0`."""

    def __init__(self, name, edits):
        self._name = name
        self._edits = edits
        self.held = 0
        self.heard = ""
        self.reviewers = set()

    def __call__(self, request):
        text = request.text
        if TASK in text:
            self.held = len(set(re.findall(r"Zero in line \w+", text))) if OPENING in text else 0
            self.heard = text
            lines = self._edits[: self.held + 1]
            return Script("Done.", [shell_call(self._name, line) for line in lines])
        self.reviewers.add(request.vendor)
        if "Say which of them are the same problem" in text:
            return Script('{"groups": [[1, 2]]}')
        found = [
            {"quote": quote, "message": f"Zero in line {name}.", "severity": "error"}
            for quote, name in re.findall(r"(?m)^\+?((\w+) = 1 / 0)$", text)
        ]
        return Script(findings(*found) + closing(len(found)))


def ask_codex_for_hooks(project):
    requests = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "t", "version": "1"}}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(project)]}},
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["codex", "app-server"], cwd=project, **pipes) as server:
        print(*map(json.dumps, requests), sep="\n", file=server.stdin, flush=True)
        reply = next(r for r in map(json.loads, server.stdout) if r.get("id") == 2)
        server.stdin.close()
        server.stdout.read()
    return reply["result"]["data"][0]["hooks"]


@pytest.fixture
def installed(name, real_agents, repo, parley, project):
    """All three have the hook, so a reviewer would set it off if it could."""
    for each in NAMES:
        said = parley("hook", "install", "--agent", each).stdout
        assert ("yet to trust" in said) == (each == "codex")
    # This is what Codex saves when its user accepts them.
    state = {h["key"]: {"trusted_hash": h["currentHash"]} for h in ask_codex_for_hooks(project)}
    real_agents.configure("codex", hooks={"state": state})
    assert [each["problems"] for each in parley.json("hook", "status")["agents"]] == [[]] * 3


def run_headless(name, project):
    argv = [name, *HEADLESS[name]]
    subprocess.run(argv, cwd=project, stdin=subprocess.DEVNULL, check=True, timeout=170)


@pytest.mark.usefixtures("installed")
@pytest.mark.parametrize("name", NAMES)
def test_it_hears_the_finding_fixes_it_and_ends(name, model, parley, project, repo):
    repo.write({"mine.py": "mine = 1 / 0\n"})
    edits = ["echo 'mean = 1 / 0' > mean.py", "echo 'mean = 1 / 2' > mean.py"]
    model.script = models = Models(name, edits)
    run_headless(name, project)
    assert (project / "mean.py").read_text() == "mean = 1 / 2\n"
    assert models.held == 1
    assert "Zero in line mean" in models.heard
    assert models.reviewers == set(VENDORS.values()) - {VENDORS[name]}
    assert [run["status"] for run in parley.json("runs")] == ["complete"] * 2
    assert not parley.json("findings")["findings"]
    assert repo.git("status", "--short") == "?? mean.py\n?? mine.py\n"


@pytest.mark.usefixtures("installed")
@pytest.mark.parametrize("name", NAMES)
def test_one_that_never_fixes_it_is_released_after_two_rounds(name, model, parley, project):
    reviewer = "codex" if name == "claude" else "claude"
    (project / ".parley.toml").write_text(f'panel = ["{reviewer}"]\n')
    model.script = models = Models(name, [f"echo 'v{n} = 1 / 0' > v{n}.py" for n in range(9)])
    run_headless(name, project)
    assert models.held == 2
    assert len(parley.json("findings")["findings"]) == 3
    assert "After 2 rounds" in parley("hook", "status").stdout


@pytest.mark.usefixtures("installed")
@pytest.mark.parametrize("name", ["claude"])
def test_claude_is_free_during_the_review_and_is_woken(name, model, parley, project):
    (project / ".parley.toml").write_text('panel = ["codex"]\n')
    model.script = models = Models(name, [f"echo 'v{n} = 1 / 0' > v{n}.py" for n in range(9)])
    streams = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
    argv = ["claude", "--allowedTools", "Bash", "-p", *streams]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(argv, cwd=project, **pipes) as claude:
        prompt = {"type": "user", "message": {"role": "user", "content": TASK}}
        print(json.dumps(prompt), file=claude.stdin, flush=True)
        ends = (line for line in claude.stdout if json.loads(line)["type"] == "result")
        for held in range(3):
            next(ends)
            assert models.held == held
        wait_until(lambda: "After 2 rounds" in parley("hook", "status").stdout)
        claude.stdin.close()
        assert not list(ends)
