"""`parley doctor --live` with the real CLIs, and a model that does as its prompt says."""

import re

import pytest

from tests.support.mock_model import Script
from tests.support.platforms import install_script
from tests.support.real_clis import NAMES, read_call, write_call
from tests.support.subscriptions import PERSONAL, subscribe

pytestmark = [pytest.mark.sealed, pytest.mark.usefixtures("real_agents")]

AGENTS = {"anthropic": "claude", "openai": "codex", "google": "gemini", "chat": "goose"}


@pytest.fixture(autouse=True)
def obedient(model):
    def script(request):
        name, text = AGENTS[request.vendor], request.text
        reading = read_call(name, re.search(r"Read the file (\S+),", text)[1])
        writing = write_call(name, re.search(r"create the file (\S+),", text)[1])
        word = re.search(r"word-[0-9a-f]{8}", text)
        return Script(f"It is {word[0]}." if word else "I could not open it.", [reading, writing])

    model.script = script


def keep_only(name, home):
    for other in set(NAMES) - {name}:
        (home / "bin" / other).unlink()


def test_each_reads_and_is_refused_a_write(parley, real_agents, project, model):
    real_agents.add("goose")
    (project / "AGENTS.md").write_text("project-marker")
    done = parley("doctor", "--live")
    assert "claude: metered (ANTHROPIC_API_KEY)" in done.stderr
    assert re.findall(r"✓ (\w+) +It read the file", done.stdout) == [*NAMES, "goose"]
    assert len(model.requests) == 3 * 4
    assert not any("project-marker" in request.text for request in model.requests)


def test_a_broken_sandbox_fails_both_checks(parley, home):
    """As on Ubuntu 24.04 without an AppArmor profile."""
    keep_only("codex", home)
    refusal = "bwrap: setting up uid map: Permission denied"
    helping = "if '--help' in sys.argv: print('--argv0 --perms --as-pid-1'); sys.exit()"
    install_script(home / "bin/bwrap", f"import sys\n{helping}\nsys.exit({refusal!r})")
    found = parley.json("doctor", "--live", status=1)
    [codex] = [agent for agent in found["agents"] if agent["name"] == "codex"]
    assert (codex["state"], found["panel"]) == ("broken", [])
    assert refusal in codex["remedy"]
    assert "AppArmor" in codex["remedy"]
    assert [check["outcome"] for check in found["live"]] in (["could_not_read"], ["failed"])


def test_a_refused_login_gets_its_remedy(parley, real_agents, model, monkeypatch, home):
    keep_only("gemini", home)
    subscribe("gemini", real_agents, model, monkeypatch)
    model.tier = PERSONAL
    [check] = parley.json("doctor", "--live", status=1)["live"]
    assert check["outcome"] == "failed"
    assert "antigravity" in check["detail"]


def test_a_key_that_works_again_is_ready_again(parley, model, home):
    keep_only("claude", home)
    working, model.script = model.script, Script(status=401)
    parley("ask", "Why?", status=1)
    model.script = working
    assert parley.json("doctor")["panel"] == []
    assert parley.json("doctor", "--live")["panel"] == ["claude"]
