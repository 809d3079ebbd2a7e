"""What is particular to each real CLI. test_contract.py has what they all promise."""

import json
import subprocess
import sys
import threading
import time

import anyio
import pytest

from parley.adapters.base import Spec, Text, Usage
from tests.support.mock_model import Script
from tests.support.real_clis import EVERY_NAME, NAMES, SETTINGS, TOOLS, pinned
from tests.support.turns import failure, load, only, text_of, turn, until

pytestmark = [pytest.mark.sealed, pytest.mark.usefixtures("real_agents")]
each_agent = pytest.mark.parametrize("name", NAMES)


@pytest.mark.parametrize("name", ["claude", "gemini"])
async def test_the_reply_streams_and_can_be_followed_up(name, model, tmp_path):
    model.script = Script("one two")
    async with load(name).open(Spec(tmp_path)) as conversation:
        first = [event async for event in conversation.send("first-marker")]
        second = [event async for event in conversation.send("And then?")]
    assert only(Text, first) == only(Text, second) == [Text("one"), Text(" two")]
    assert only(Usage, second)[0].model_dump() == pytest.approx(only(Usage, first)[0].model_dump())
    assert "first-marker" in model.requests[-1].text


async def test_agents_start_at_once_and_wait_for_their_prompt(model, real_agents, tmp_path):
    spec = Spec(tmp_path)
    async with (
        load("claude").open(spec) as claude,
        load("codex").open(spec) as codex,
        load("gemini").open(spec) as gemini,
    ):
        assert len(real_agents.alive()) >= 3
        await gemini.ready()
        await anyio.sleep(6)  # longer than any of them waits for stdin in its one-shot mode
        assert model.requests == []
        for conversation in (claude, codex, gemini):
            assert text_of([event async for event in conversation.send("Hi")]) == Script.text


@pytest.mark.parametrize(
    ("name", "choice", "sent"),
    [
        ("claude", "claude-sonnet-4-6", '"effort": "low"'),
        ("gemini", "gemini-2.5-pro", '"thinkingBudget": 1024'),
    ],
)
async def test_model_and_effort_reach_the_request(name, choice, sent, model, tmp_path):
    agent = load(name, env={"CLAUDE_CODE_EFFORT_LEVEL": "high"})  # the target outranks a default
    await turn(agent, tmp_path, model=choice, effort="low")
    [request] = model.requests
    assert request.model.startswith(choice)
    assert sent in json.dumps(request.body)


@each_agent
async def test_a_megabyte_prompt_arrives_whole(name, model, tmp_path):
    prompt = "Begin. " + "żółć → 🙂 text\r\n" * 42_000 + "End."
    assert len(prompt.encode()) > 1_000_000
    await turn(load(name), tmp_path, prompt)
    assert prompt in model.requests[0].text


async def test_codex_takes_a_prompt_up_to_its_limit_and_names_it(model, tmp_path):
    await turn(load("codex"), tmp_path, "é" * 2**20)
    error = await failure(load("codex"), tmp_path, "é" * (2**20 + 1))
    assert error.kind == "prompt_too_large"
    assert "1,048,576" in error.cause
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    ("name", "status", "words", "kind"),
    [
        ("claude", 404, "model: nope", "unknown_model"),
        ("codex", 400, "The requested model 'nope' does not exist.", "unknown_model"),
        ("gemini", 404, "models/nope is not found for API version v1beta.", "unknown_model"),
        ("claude", 400, "prompt is too long: 300000 tokens > 200000 maximum", "prompt_too_large"),
        ("codex", 400, "Your input exceeds the context window of this model.", "prompt_too_large"),
        ("gemini", 400, "The input token count exceeds the maximum (1048576).", "prompt_too_large"),
        ("gemini", 400, "API key not valid. Please pass a valid API key.", "not_logged_in"),
    ],
)
async def test_an_api_error_is_classified(name, status, words, kind, model, tmp_path):
    model.script = Script(status=status, error={"message": words})
    error = await failure(load(name), tmp_path, model="nope")
    assert error.kind == kind, error
    assert "{" not in error.cause


@each_agent
async def test_a_passing_server_error_is_ridden_out(name, model, tmp_path):
    model.script = lambda request: Script(status=500 if len(model.requests) == 1 else 200)
    assert text_of(await turn(load(name), tmp_path)) == Script.text


@each_agent
async def test_a_spent_quota_says_when_it_resets(name, model, tmp_path):
    reset = int(time.time()) + 3 * 86400
    quota = {
        "claude": {},
        "codex": {"type": "usage_limit_reached", "code": None, "resets_at": reset},
        "gemini": {
            "message": "You have exhausted your capacity. Your quota will reset after 72h0m0s."
        },
    }
    limit = {"status": "rejected", "reset": str(reset), "representative-claim": "seven_day"}
    headers = {f"anthropic-ratelimit-unified-{key}": value for key, value in limit.items()}
    model.script = Script(status=429, error=quota[name], headers=headers)
    subscriber = {"CLAUDE_CODE_OAUTH_TOKEN": "dummy"}
    error = await failure(load(name, env=subscriber, withhold_env=["ANTHROPIC_API_KEY"]), tmp_path)
    assert error.kind == "rate_limited"
    assert error.resets_at == pytest.approx(reset, abs=300), error


async def test_killing_parley_ends_the_agents_and_their_commands(model, real_agents, tmp_path):
    over = threading.Event()
    sleep = Script(calls=[("exec_command", {"cmd": "sleep 600", "yield_time_ms": 30000})])
    model.script = lambda request: sleep if request.vendor == "openai" else over.wait(120) and sleep
    program = f"""
import asyncio, pathlib
from tests.support.turns import load, turn
async def main():
    await asyncio.gather(*(turn(load(name), pathlib.Path({str(tmp_path)!r})) for name in {NAMES}))
asyncio.run(main())
"""
    with subprocess.Popen([sys.executable, "-c", program], cwd=TOOLS.parent) as parley:
        try:
            await until(
                lambda: len(model.requests) >= 3 and ["sleep", "600"] in real_agents.alive()
            )
        finally:
            parley.kill()
    await until(lambda: not real_agents.alive())
    over.set()


@pytest.mark.parametrize("name", EVERY_NAME)
async def test_diagnosis_finds_the_pinned_version_ready(name, model):
    status = await load(name).diagnose()
    assert (status.state, status.read_only, status.remedy) == ("ready", True, None)
    assert name == "opencode" or status.billing.startswith("metered")
    assert status.version == pinned(name)
    assert model.requests == []


@pytest.mark.parametrize(
    ("name", "listed"),
    [
        ("codex", "gpt-5.5"),
        ("gemini", "gemini-2.5-pro"),
        ("copilot", "gpt-5.4"),
        ("opencode", "mock/m2"),
        ("kimi", "m2"),
    ],
)
async def test_models_are_listed_without_spending(name, listed, model):
    models = await load(name).models()
    assert listed in models
    assert "codex-auto-review" not in models  # hidden in its catalogue
    assert model.requests == []


@pytest.mark.parametrize("name", ["copilot", "qwen", "kimi", "aider"])
async def test_never_set_up_it_fails_at_once(name, real_agents, model, home, tmp_path):
    (home / SETTINGS[name]).unlink(missing_ok=True)
    logins = [
        v for v in real_agents.env if v.endswith(("_KEY", "_URL", "_MODEL", "_NAME", "_OFFLINE"))
    ]
    agent = load(name, withhold_env=logins)
    assert agent.status().state == "not_logged_in"
    error = await failure(agent, tmp_path)
    assert error.kind == "not_logged_in", error
    assert model.requests == []


@pytest.mark.parametrize(
    ("name", "key", "settings"),
    [
        ("claude", "ANTHROPIC_API_KEY", {}),
        ("codex", "MOCK_API_KEY", {}),
        ("gemini", "GEMINI_API_KEY", {}),
        ("gemini", "GEMINI_API_KEY", {"security": {"auth": {"selectedType": "oauth-personal"}}}),
    ],
)
async def test_without_a_login_nothing_waits(name, key, settings, model, real_agents, tmp_path):
    real_agents.configure(name, **settings)
    agent = load(name, withhold_env=[key])
    assert (await failure(agent, tmp_path)).kind == "not_logged_in"
    assert (await agent.diagnose()).state == "not_logged_in"
    assert model.requests == []


async def test_codex_is_asked_about_its_own_login(real_agents, home):
    real_agents.configure("codex", model_provider="openai")
    assert (await load("codex").diagnose()).state == "not_logged_in"
    (home / ".codex/auth.json").write_text('{"OPENAI_API_KEY": "dummy"}')
    assert (await load("codex").diagnose()).state == "ready"


async def test_gemini_finds_a_key_in_the_users_own_env_file(home, tmp_path):
    (home / ".gemini/.env").write_text("GEMINI_API_KEY=dummy\n")
    agent = load("gemini", withhold_env=["GEMINI_API_KEY"])
    assert text_of(await turn(agent, tmp_path)) == Script.text
