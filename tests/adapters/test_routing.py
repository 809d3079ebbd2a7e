import shlex
import stat

import pytest

from parley.adapters.base import Route
from parley.adapters.registry import BUILT_IN
from parley.core.errors import UsageError
from tests.support.platforms import WINDOWS
from tests.support.turns import load

each_agent = pytest.mark.parametrize("name", BUILT_IN)
NO_OPENING = {"aider", "kimi"}


@pytest.mark.parametrize(
    ("name", "asked", "line", "ignored"),
    [
        ("claude", {}, "claude", []),
        ("claude", {"prompt": "P", "model": "default", "output_format": "text"}, "claude -p", []),
        (
            "claude",
            {"prompt": "P", "output_format": "stream-json", "provider": "x", "extra": ["-d", "a"]},
            "claude -p --output-format stream-json --verbose -d a",
            ["provider"],
        ),
        ("claude", {"resume_id": "latest", "max_turns": 3}, "claude --continue", ["max_turns"]),
        (
            "codex",
            {"prompt": "P", "resume_id": "latest", "model": "m", "output_format": "json"},
            "codex exec --model m --json resume --last",
            [],
        ),
        ("codex", {"permission_mode": "dontAsk"}, "codex", ["permission_mode"]),
        ("opencode", {"provider": "p", "model": "m"}, "opencode --model p/m", []),
        ("opencode", {"provider": "p", "model": "p/m"}, "opencode --model p/m", []),
        ("opencode", {"provider": "p", "model": "q/m"}, "opencode --model q/m", ["provider"]),
        ("aider", {"provider": "p"}, "aider", ["provider"]),
        ("goose", {"model": "m", "yolo": True}, "GOOSE_MODEL=m GOOSE_MODE=auto goose session", []),
        ("goose", {"prompt": "P", "interactive": True}, "goose run --interactive --text=P", []),
        ("amazon-q", {"resume_id": "7"}, "kiro-cli chat", ["resume_id"]),
        ("antigravity", {"model": "Gemini (High)"}, "agy --model 'Gemini (High)'", []),
    ],
)
def test_a_route_is_spelled_in_the_agents_flags(name, asked, line, ignored):
    call = load(name).route(Route(**asked))
    variables = [f"{key}={value}" for key, value in call.env.items()]
    assert (shlex.join([*variables, call.command, *call.args]), call.ignored) == (line, ignored)
    assert call.model_dump().keys() == {"command", "args", "env"}


@each_agent
def test_a_prompt_stays_out_of_argv(name):
    call = load(name).route(Route("private words"))
    assert "private" not in call.model_dump_json()
    assert [*call.files.values()] == ["private words"] or call.stdin == "private words"


@each_agent
def test_an_opening_prompt_is_no_flag(name):
    call = load(name).route(Route("--help {} A=b", interactive=True))
    assert call.stdin is None
    if name in NO_OPENING:
        assert call.ignored == ["prompt"]
    else:
        assert call.args[-2:] == ["--", "--help {} A=b"] or call.args[-1].endswith("=--help {} A=b")


def test_a_long_opening_prompt_waits_in_a_private_file():
    call = load("claude").route(Route("é" * 200_000, interactive=True))
    [file] = call.files
    assert str(file) in call.args[-1]
    assert not file.exists()
    with call.staged():
        assert file.read_text("utf-8") == "é" * 200_000
        assert WINDOWS or stat.S_IMODE(file.stat().st_mode) == 0o600
    assert not file.exists()


@each_agent
def test_bypass_is_only_there_when_asked_for(name):
    plain, bypass = (load(name).route(Route(yolo=yolo)) for yolo in (False, True))
    assert plain.model_dump() != bypass.model_dump()
    assert (plain.env, bypass.ignored) == ({}, [])
    assert not [arg for arg in plain.args if arg.startswith("-")]


def test_a_profiles_variables_apply_and_its_secrets_are_not_shown(home, monkeypatch):
    monkeypatch.setenv("WITHHELD", "1")
    env = {"CLAUDE_CONFIG_DIR": "~/work", "MY_KEY": "k"}
    call = load("work", extends="claude", env=env, withhold_env=["WITHHELD"]).route(Route())
    assert call.env == {"CLAUDE_CONFIG_DIR": f"{home}/work", "MY_KEY": "***"}
    assert (call.environment["MY_KEY"], call.environment["PARLEY_DEPTH"]) == ("k", "1")
    assert "WITHHELD" not in call.environment


def test_a_users_command_gets_the_prompt_on_stdin():
    call = load("mine", command=["mine", "-q"]).route(Route("P", model="m", yolo=True, extra=["x"]))
    assert (call.args, call.stdin, call.ignored) == (["-q", "x"], "P", ["yolo"])
    assert call.env == {"PARLEY_TARGET_MODEL": "m"}


def test_a_value_cannot_be_a_flag():
    with pytest.raises(UsageError, match="resume id"):
        load("claude").route(Route(resume_id="--dangerously-skip-permissions"))
