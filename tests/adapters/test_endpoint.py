import json
import subprocess
import sys
import time
from email.utils import formatdate

import pytest
from pydantic import ValidationError

from parley.adapters.base import Route, Spec, Usage
from parley.adapters.definitions import AgentDefinition
from parley.core.errors import UsageError
from parley.core.model import explain
from tests.support.command import configure
from tests.support.mock_model import MockModel, Script
from tests.support.turns import failure, load, text_of, turn

KEY = "plainwords"


@pytest.fixture
def model():
    with MockModel() as mock:
        yield mock


@pytest.fixture
def api(model, monkeypatch):
    monkeypatch.setenv("ODD_NAME", f"{KEY}\r\n")  # as read from a file
    return load("api", base_url=f"{model.url}/v1/", model="m1", api_key_env="ODD_NAME")


def stream(*chunks):
    return "".join(f"data: {json.dumps(chunk, ensure_ascii=False)}\r\n\r\n" for chunk in chunks)


def piece(text, ending=None):
    return {"choices": [{"delta": {"content": text}, "finish_reason": ending}]}


async def test_the_key_goes_in_a_header_and_is_never_shown(api, model, tmp_path):
    assert [event.text for event in (await turn(api, tmp_path))[:2]] == ["Hello", " from"]
    assert model.requests[0].headers["Authorization"] == f"Bearer {KEY}"
    assert not {"temperature", "reasoning_effort"} & model.requests[0].body.keys()
    model.script = Script(status=401, error={"message": f"Not {KEY}"})
    error = await failure(api, tmp_path)
    assert "ODD_NAME" in error.remedy
    assert KEY not in f"{error} {api.status()} {api.invocation(Spec(tmp_path))}"


@pytest.mark.parametrize("key", ["", "ké\ny"])
async def test_without_a_usable_key_nothing_is_sent(key, api, model, tmp_path, monkeypatch):
    monkeypatch.setenv("ODD_NAME", key)
    assert (await failure(api, tmp_path)).kind == "not_logged_in"
    assert model.requests == []


async def test_a_redirect_is_not_followed(api, model, tmp_path):
    with MockModel() as elsewhere:
        model.script = Script(status=307, headers={"Location": f"{elsewhere.url}/chat/completions"})
        assert elsewhere.url in (await failure(api, tmp_path)).cause
        assert elsewhere.requests == []


async def test_a_local_api_is_not_reached_through_a_proxy(api, tmp_path, monkeypatch):
    with MockModel() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        await turn(api, tmp_path)
        assert proxy.requests == []


async def test_a_short_wait_is_honoured(api, model, tmp_path):
    times = []

    def script(request):
        times.append(time.monotonic())
        return Script(status=429 if len(times) == 1 else 200, headers={"Retry-After": "2"})

    model.script = script
    assert text_of(await turn(api, tmp_path)) == Script.text
    assert times[1] - times[0] >= 2


@pytest.mark.parametrize("as_date", [False, True])
async def test_a_long_wait_is_reported_at_once(as_date, api, model, tmp_path):
    reset = time.time() + 7200
    wait = formatdate(reset, usegmt=True) if as_date else "7200"
    model.script = Script(status=429, headers={"Retry-After": wait})
    error = await failure(api, tmp_path)
    assert (error.kind, len(model.requests)) == ("rate_limited", 1)
    assert error.resets_at == pytest.approx(reset, abs=120)


@pytest.mark.parametrize(
    ("script", "kind"),
    [
        (Script(status=404), "unknown_model"),
        (Script(status=400, error={"message": "Over the context length."}), "prompt_too_large"),
        (Script(raw=stream(piece("Half"))), "crashed"),
        (Script(raw=stream(piece("Half", "length"))), "crashed"),
        (Script(raw=stream(piece("Half"), {"error": {"code": 429}})), "rate_limited"),
        (Script(raw="<html>Sign in</html>"), "no_answer"),
    ],
)
async def test_a_failure_is_named(script, kind, api, model, tmp_path):
    model.script = script
    assert (await failure(api, tmp_path)).kind == kind


async def test_a_stream_as_servers_send_it(api, model, tmp_path):
    usage = {"prompt_tokens": 5, "prompt_tokens_details": {"cached_tokens": 2}, "cost": 0.5}
    chunks = stream(piece(None), piece("a\u2028b", "stop"), {"choices": [], "usage": usage})
    model.script = Script(raw=f": PROCESSING\n\n{chunks}".rstrip())
    events = await turn(api, tmp_path)
    assert text_of(events) == "a\u2028b"
    assert events[-1] == Usage(input_tokens=5, cached_tokens=2, cost_usd=0.5)


@pytest.mark.parametrize(
    "script",
    [
        Script(raw=f"{stream(piece('Whole'))}data: [DONE]\r\n\r\n"),
        Script(
            raw=json.dumps({"choices": [{"message": {"content": "Whole"}}]}),
            headers={"Content-Type": "application/json"},
        ),
    ],
    ids=["no reason for stopping", "not streamed"],
)
async def test_a_plainer_server_is_understood(script, api, model, tmp_path):
    model.script = script
    assert text_of(await turn(api, tmp_path)) == "Whole"


async def test_a_server_that_is_down_is_named(tmp_path):
    with MockModel() as stopped:
        agent = load("api", base_url=stopped.url, model="m1")
    assert stopped.url in (await failure(agent, tmp_path)).remedy
    assert ((await agent.diagnose()).state, await agent.models()) == ("broken", ["m1"])


async def test_what_an_api_cannot_do_is_refused(api, model, tmp_path):
    assert (await failure(api, tmp_path, access="edit")).kind == "refused"
    assert "api:MODEL" in (await failure(load("api", base_url=model.url), tmp_path)).remedy
    with pytest.raises(UsageError, match="parley ask"):
        api.route(Route("Hello?"))


@pytest.mark.parametrize(
    ("definition", "words"),
    [
        ({"base_url": "localhost:11434"}, "such as http"),
        ({"base_url": "https://me:hunter2@localhost/v1"}, "no password"),
        ({"base_url": "http://localhost:99999"}, "out of range"),
        ({"api_key_env": "sk-hunter2"}, "never the key"),
        ({"extends": "openrouter", "base_url": "http://localhost"}, "only one of"),
    ],
)
def test_a_bad_definition_is_explained(definition, words):
    with pytest.raises(ValidationError) as caught:
        AgentDefinition(**definition)
    assert words in explain(caught.value)
    assert "hunter2" not in explain(caught.value)


def test_one_model_at_two_temperatures(parley, model):
    configure(f"""
        [agents]
        ollama = {{ base_url = "{model.url}/v1", temperature = 0 }}
        hot = {{ extends = "ollama", temperature = 1.5 }}
    """)
    result = parley.json("fuse", "Why?", "--panel", "ollama:qwen3:8b,hot:qwen3:8b")
    assert result["status"] == "complete"
    sent = sorted((request.body["temperature"], request.model) for request in model.requests[:2])
    assert sent == [(0, "qwen3:8b"), (1.5, "qwen3:8b")]


def test_a_preset_is_used_only_when_the_user_names_it(parley, project, monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", KEY)
    assert "openrouter" not in parley("doctor", "--format", "json").stdout
    assert "openrouter.ai" in parley("ask", "-h", "openrouter:a/b", "Hi", "--dry-run").stdout

    (project / ".parley.toml").write_text('panel = "claude, OpenRouter:a/b"')
    refused = parley("fuse", "Why?", "--dry-run", status=2)
    assert "[agents.openrouter]" in refused.stderr
    configure("[agents.openrouter]")
    assert "openrouter.ai" in parley("fuse", "Why?", "--dry-run").stdout


def test_an_api_with_no_default_model_stays_off_the_default_panel(parley, model):
    configure(f'agents.a.base_url = "{model.url}"\nagents.b = {{ extends = "a", model = "m1" }}')
    assert parley.json("fuse", "Why?")["panel"] == ["b", "b#2"]


def test_the_http_client_is_imported_on_first_use():
    code = "import sys, parley.adapters.registry as r; r.load_presets()['ollama'].status()"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'httpx' not in sys.modules"], check=True)


@pytest.mark.parametrize(
    ("script", "kind"),
    [
        (Script(status=429, error={"code": "insufficient_quota"}), "out_of_credit"),
        (
            Script(status=429, error={"message": "Over the free models' daily limit."}),
            "rate_limited",
        ),
    ],
)
async def test_what_waiting_would_not_mend_fails_at_once(script, kind, api, model, tmp_path):
    model.script = script
    assert ((await failure(api, tmp_path)).kind, len(model.requests)) == (kind, 1)


async def test_a_rate_limit_that_does_not_pass_is_given_up_on(api, model, tmp_path, monkeypatch):
    monkeypatch.setattr("parley.adapters.running.conversation.RATE_LIMIT_WAIT_SECONDS", 0.5)
    model.script = Script(status=429)
    assert ((await failure(api, tmp_path)).kind, len(model.requests)) == ("rate_limited", 2)


@pytest.mark.parametrize(
    ("read", "is_cut"), [(4096, True), (2050, True), (24_000, False), (9, False)]
)
async def test_a_prompt_that_the_server_cut_is_a_failure(read, is_cut, api, model, tmp_path):
    prompt = "total = sum(amount for amount in amounts)\n" * 2400
    usage = {"choices": [], "usage": {"prompt_tokens": read}}
    model.script = Script(raw=stream(piece("No findings.", "stop"), usage))
    if is_cut:
        error = await failure(api, tmp_path, prompt)
        assert (error.kind, f"only {read:,} tokens" in error.cause) == ("prompt_too_large", True)
    else:
        assert text_of(await turn(api, tmp_path, prompt)) == "No findings."


def test_a_wait_is_shown_in_a_log(parley, model):
    configure(f'agents.api = {{ base_url = "{model.url}", model = "m1" }}')
    model.script = lambda request: Script(status=429 if len(model.requests) == 1 else 200)
    assert "api: waiting to try again (rate limited)" in parley("ask", "Why?").stderr
