"""Real agent CLIs, registered by `parley mcp connect`, call the server."""

import re
import subprocess

import pytest

from parley.adapters.hosts.known_hosts import find_host
from tests.support.mock_model import Script
from tests.support.samples import VERDICT

pytestmark = pytest.mark.sealed

FUSE = {"prompt": "Why does it leak?", "panel": ["claude", "a"], "judge": "a"}
APPROVED = 'mcp_servers.parley.default_tools_approval_mode="approve"'
HOSTS = {
    "claude": (["--allowedTools=mcp__parley", "-p"], "mcp__parley__fuse"),
    "codex": (["exec", "--skip-git-repo-check", "-c", APPROVED], "mcp__parley/fuse"),
    "gemini": (["--skip-trust", "--yolo", "-p"], "mcp_parley_fuse"),
}
OTHERS = {
    "codex": "# Mine.\n[mcp_servers.o]  # too\ncommand = 'x'\n# enabled = false\nmine = 1",
    "copilot": '{\n  // Mine.\n  "mcpServers": {\n    "o": {"command": "x", "mine": 1}\n  }\n}',
}


def start(home, project, name, *args):
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "encoding": "utf-8"}
    done = subprocess.run([home / "bin" / name, *args], cwd=project, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize("name", HOSTS)
def test_a_host_fuses_and_gets_the_answer(name, parley, project, home, agents, model, real_agents):
    agents.add("a", judge=VERDICT)
    args, tool = HOSTS[name]

    def script(request):
        is_host = "Convene a panel." in request.text
        return Script("Relayed.", calls=[(tool, FUSE)]) if is_host else Script("It stays open.")

    model.script = script
    parley("mcp", "connect", name, "--skill")
    assert parley("mcp", "connect", name).stdout == f"{name}: already connected\n"
    assert "Relayed." in start(home, project, name, *args, "Convene a panel.")

    heard = model.requests[-1].text
    assert "Fused from" in heard
    assert "Use a with block." in heard
    assert re.search(r"parley/SKILL\.md|other coding agents through Parley", heard)
    assert "It stays open." in agents.prompts("a")[-1]  # the panelist's key got through the host
    parley("mcp", "off", name)
    assert parley("mcp", "status", name).stdout == f"{name}: not connected\n"


@pytest.mark.parametrize("name", ["copilot", "opencode", "qwen"])
def test_a_host_lists_the_server(name, parley, project, home, real_agents):
    parley("mcp", "connect", name)
    assert parley("mcp", "connect", name).stdout == f"{name}: already connected\n"
    assert "parley" in start(home, project, name, "mcp", "list")
    parley("mcp", "off", name)
    assert parley("mcp", "status", name).stdout == f"{name}: not connected\n"


@pytest.mark.parametrize("name", OTHERS)
def test_other_servers_stay_as_they_were_written(name, parley, real_agents):
    file = find_host(name).file
    file.parent.mkdir(exist_ok=True)
    file.write_text(OTHERS[name])
    parley("mcp", "connect", name)
    parley("mcp", "off", name)
    assert file.read_text().rstrip() == OTHERS[name]
