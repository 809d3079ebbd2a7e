"""Agents that no test can run, against scripts that do what their vendors document."""

import json

import pytest

from parley.adapters.base import Spec
from tests.support.platforms import install_script
from tests.support.turns import failure, load, text_of, turn


def command_line(name, folder, **spec):
    return " ".join(load(name).invocation(Spec(folder, **spec)).args)


@pytest.fixture
def antigravity(home):
    """Install one that uses a tool, and then ends with the given fields in its result."""

    def install(**result):
        events = [
            {"step_update": {"step_type": "agent_response", "text_delta": "Let me look."}},
            {"step_update": {"step_type": "tool", "state": "DONE", "tool_name": "run_command"}},
            {"event": "result", "result": {"status": "SUCCESS", **result}},
        ]
        lines = "\n".join(map(json.dumps, events))
        keep = f"open({str(home / 'heard')!r}, 'w').write(input())"
        install_script(home / "bin/agy", f"{keep}\nprint({lines!r})")
        return load("antigravity")

    return install


async def test_antigravity_plans_and_no_prompt_is_a_command(antigravity, home, tmp_path):
    assert "--mode plan" in command_line("antigravity", tmp_path)
    assert "--disable-slash-commands" not in command_line("antigravity", tmp_path)
    assert text_of(await turn(antigravity(), tmp_path, "/clear")) == "Let me look."
    heard = json.loads((home / "heard").read_text())["message"]["content"]
    assert heard.endswith("\n/clear")
    assert not heard.startswith("/")


@pytest.mark.parametrize(
    ("result", "words"),
    [
        ({"finished_reason": "print_timeout", "response": "Let me"}, "stopped early"),
        ({"denied_actions": [{"action": "command"}], "response": ""}, "not allowed to use command"),
    ],
)
async def test_antigravity_that_gave_up_has_not_answered(result, words, antigravity, tmp_path):
    assert words in (await failure(antigravity(**result), tmp_path)).cause


def test_cursor_is_put_in_ask_mode_which_is_not_taken_for_proof(tmp_path):
    assert "--mode ask" in command_line("cursor", tmp_path)
    assert not load("cursor").status().read_only


@pytest.mark.parametrize(
    ("name", "programs"), [("amazon-q", ["kiro-cli"]), ("aq", ["q"]), ("kiro", ["kiro-cli", "q"])]
)
def test_kiro_answers_to_its_old_names_and_program(name, programs, parley, home):
    for program in programs:
        install_script(home / "bin" / program, f"import sys\nsys.stdin.read()\nprint({program!r})")
    assert parley("ask", "-h", name, "Who?").stdout.strip() == programs[0]
    assert str(home / "bin" / programs[0]) in parley("update", name, "--dry-run").stdout


@pytest.mark.parametrize("names", [[], ["kiro"], ["amazon-q"]], ids=" ".join)
def test_kiro_is_connected_in_its_own_file(names, parley, home):
    install_script(home / "bin/kiro-cli", "")
    parley("mcp", "connect", *names)
    file = home / ".kiro/settings/mcp.json"
    assert "parley" in json.loads(file.read_text())["mcpServers"]
    parley("mcp", "off", *names)
    assert "parley" not in file.read_text()
