"""The real CLIs on subscription logins, and logins that are refused for a while or for good."""

from functools import partial

import pytest

from tests.support.mock_model import Script
from tests.support.real_clis import NAMES, read_call, write_call
from tests.support.subscriptions import LICENSED, PERSONAL, TOKEN, subscribe
from tests.support.turns import failure, load, text_of, turn

pytestmark = [pytest.mark.sealed, pytest.mark.usefixtures("real_agents")]
each_agent = pytest.mark.parametrize("name", NAMES)


@pytest.fixture
def sign_in(real_agents, model, monkeypatch):
    return partial(subscribe, real_agents=real_agents, model=model, monkeypatch=monkeypatch)


@pytest.fixture
def spare(agents):
    """An agent that costs nothing, and so may take a seat."""
    agents.add("local")


def header(request, name):
    return {key.lower(): value for key, value in request.headers.items()}.get(name)


@each_agent
@pytest.mark.parametrize("access", ["read", "edit"])
async def test_a_subscription_works_with_each_access(name, access, sign_in, model, tmp_path):
    sign_in(name)
    (tmp_path / "notes.txt").write_text("inside-marker")
    calls = [read_call(name, tmp_path / "notes.txt"), write_call(name, tmp_path / "new.txt")]
    model.script = Script(calls=calls)
    agent = load(name)
    assert (agent.status().state, agent.status().billing) == ("ready", "subscription")

    assert text_of(await turn(agent, tmp_path, access=access)) == Script.text

    assert {header(request, "authorization") for request in model.requests} == {f"Bearer {TOKEN}"}
    assert "inside-marker" in model.requests[-1].text
    assert (tmp_path / "new.txt").exists() == (access == "edit")


async def test_a_personal_google_login_is_remembered_until_it_changes(sign_in, model, tmp_path):
    sign_in("gemini")
    model.tier = PERSONAL
    error = await failure(load("gemini"), tmp_path)
    assert error.kind == "not_logged_in"
    assert "no longer supported" in error.cause
    assert "antigravity" in error.remedy
    status = load("gemini").status()
    assert (status.state, status.remedy) == ("not_logged_in", error.remedy)

    sign_in("gemini", user="second")
    assert load("gemini").status().state == "ready"


def test_doctor_finds_a_refused_login_and_the_seat_is_filled(parley, sign_in, spare, model):
    sign_in("gemini")
    model.tier = PERSONAL
    found = parley.json("doctor")
    [gemini] = [agent for agent in found["agents"] if agent["name"] == "gemini"]
    assert gemini["state"] == "not_logged_in"
    assert "antigravity" in gemini["remedy"]
    assert found["panel"] == ["claude", "codex", "local"]
    planned = parley("fuse", "Why?", "--dry-run", "--format", "json").stdout
    assert '"target": "local"' in planned
    assert '"target": "gemini"' not in planned


def test_the_first_run_on_a_refused_login_fills_the_seat_too(parley, sign_in, spare, model):
    sign_in("gemini")
    model.tier = PERSONAL
    attempts = parley.json("fuse", "Why?")["attempts"]
    answered = {a["agent"] for a in attempts if a["status"] == "complete"}
    assert answered == {"claude", "codex", "local"}


async def test_doctor_forgets_a_refusal_that_has_ended(sign_in, model):
    sign_in("gemini")
    model.tier = {"allowedTiers": [{"id": "standard-tier"}]}
    assert "GOOGLE_CLOUD_PROJECT" in (await load("gemini").diagnose()).remedy
    assert load("gemini").status().state == "not_logged_in"
    model.tier = LICENSED
    assert (await load("gemini").diagnose()).state == load("gemini").status().state == "ready"


@pytest.mark.parametrize(("status", "kind"), [(429, "rate_limited"), (500, "crashed")])
async def test_an_outage_at_google_is_no_refused_login(status, kind, sign_in, model, tmp_path):
    sign_in("gemini")
    model.tier = status
    error = await failure(load("gemini"), tmp_path)
    assert error.kind == kind, error
    assert load("gemini").status().state == "ready"


@pytest.mark.parametrize(
    ("name", "key", "status", "words"),
    [
        ("claude", "ANTHROPIC_API_KEY", 401, "invalid x-api-key"),
        ("codex", "MOCK_API_KEY", 401, "Incorrect API key provided."),
        ("gemini", "GEMINI_API_KEY", 400, "API key not valid. Please pass a valid API key."),
    ],
)
async def test_a_dead_key_is_remembered(name, key, status, words, model, tmp_path):
    model.script = Script(status=status, error={"message": words})
    error = await failure(load(name), tmp_path)
    assert load(name).status().state == "not_logged_in", error
    assert load(name, env={key: "another"}).status().state == "ready"
    model.script = Script()
    await turn(load(name), tmp_path)  # it can still be named
    assert load(name).status().state == "ready"


@pytest.mark.parametrize("name", ["claude", "codex"])
async def test_a_bare_401_is_not_remembered(name, sign_in, model, tmp_path):
    sign_in(name)
    model.script = Script(status=401, error={"message": "Try again."})
    error = await failure(load(name), tmp_path)
    assert load(name).status().state == "ready", error


async def test_a_revoked_subscription_is_remembered(sign_in, model, tmp_path):
    sign_in("codex")
    model.script = Script(status=401, error={"message": "Try again."})
    model.renewal = Script(status=401, error={"code": "refresh_token_invalidated"})
    await failure(load("codex"), tmp_path)
    assert (await load("codex").diagnose()).state == "not_logged_in"
    sign_in("codex", user="second")
    assert load("codex").status().state == "ready"


@pytest.mark.parametrize("place", ["shell", "file"])
async def test_gemini_uses_vertex_by_variables_alone(place, real_agents, model, home, tmp_path):
    real_agents.configure("gemini", security={})
    vertex = {
        "GOOGLE_GENAI_USE_VERTEXAI": "true",
        "GOOGLE_API_KEY": "dummy-vertex-key",
        "GOOGLE_VERTEX_BASE_URL": model.url,
    }
    if place == "file":
        lines = [f'export {name}="{value}" # mine\r\n' for name, value in vertex.items()]
        (home / ".gemini/.env").write_text("".join(lines))
    others = ["GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"]
    agent = load("gemini", env=vertex if place == "shell" else {}, withhold_env=others)
    settings = (home / ".gemini/settings.json").read_text()
    assert (agent.status().state, agent.status().billing) == ("ready", "metered (vertex-ai)")
    assert text_of(await turn(agent, tmp_path)) == Script.text
    assert "/publishers/google/" in model.requests[0].path
    assert (home / ".gemini/settings.json").read_text() == settings
