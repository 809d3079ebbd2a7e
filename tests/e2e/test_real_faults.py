"""The real CLIs on an API that stumbles: what passes is ridden out, and what lasts is named."""

import json
import threading
import time

import pytest

from parley.adapters.read_access.failed_reads import ReadCheck
from parley.core.errors import ParleyError
from parley.engine.events import WaitChanged
from parley.engine.requests import AskRequest
from tests.support.command import wait_until
from tests.support.crew import Daemon
from tests.support.engine import carry_out, review
from tests.support.mock_model import Script, anthropic
from tests.support.neovim import WITH_PLUGIN, neovim
from tests.support.real_clis import EVERY_NAME, read_call
from tests.support.subscriptions import ChatGpt, subscribe
from tests.support.turns import failure, load, text_of, turn

pytestmark = [pytest.mark.sealed, pytest.mark.usefixtures("real_agents")]

CLEAN = '{"findings": [], "summary": "I found no fault."}'
TOMORROW = int(time.time()) + 86400
NO_CREDIT = {
    "type": "insufficient_quota",
    "code": "insufficient_quota",
    "message": "You exceeded your current quota, please check your plan and billing details.",
}


def unified(**fields):
    """The headers in which Anthropic tells a subscriber of their quota."""
    names = (f"anthropic-ratelimit-unified-{name.strip('_').replace('_', '-')}" for name in fields)
    return dict(zip(names, map(str, fields.values()), strict=True))


@pytest.fixture
def subscriber(real_agents, model, monkeypatch):
    subscribe("claude", real_agents, model, monkeypatch)


@pytest.mark.parametrize(("name", "breaks_at"), [("claude", 1), ("claude", 2), ("gemini", 1)])
async def test_half_an_answer_is_taken_back_when_a_stream_breaks(name, breaks_at, model, tmp_path):
    (file := tmp_path / "a.py").write_text("x = 1\n")
    look = {"calls": [read_call(name, file)], "aside": "Looking."}
    half, whole = Script("Half an answer", broken=True), Script("Whole.", **look)
    model.script = lambda request: half if len(model.requests) == breaks_at else whole
    assert text_of(await turn(load(name), tmp_path)) == "Looking.\n\nWhole."


async def test_claude_takes_back_half_an_answer_when_the_api_is_overloaded(model, tmp_path):
    def script(request):
        error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
        events = [*list(anthropic(request, "Half an answer", None))[:-3], error]
        frames = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
        return Script(raw=frames) if len(model.requests) == 1 else Script("Whole.")

    model.script = script
    assert text_of(await turn(load("claude"), tmp_path)) == "Whole."


@pytest.mark.parametrize("name", EVERY_NAME)
async def test_a_passing_rate_limit_is_waited_out_visibly(name, model, project):
    refusals = {"claude": 3, "aider": 3}.get(name, 1)
    model.script = lambda request: Script(status=429 if len(model.requests) <= refusals else 200)
    events = []
    result = await carry_out(AskRequest(prompt="Why?", agent=name), project, events.append)
    assert (result.status, result.answer) == ("complete", Script.text), result.attempts[0].error
    assert [e.reason for e in events if isinstance(e, WaitChanged)] == ["rate limited", None]


async def test_a_wait_that_gemini_finds_too_long_may_still_pass(model, project):
    model.script = Script(status=429, error={"message": "Quota exceeded. Please retry in 45s."})
    error = await failure(load("gemini"), project)
    assert (error.is_temporary, len(model.requests)) == (True, 1)
    model.script = Script(status=429, error={"message": "Quota exceeded. Please retry in 4500s."})
    assert not (await failure(load("gemini"), project)).is_temporary
    none = "Quota exceeded for metric: requests, limit: 0, model: pro. Please retry in 45s."
    model.script = Script(status=429, error={"message": none})
    assert not (await failure(load("gemini"), project)).is_temporary


@pytest.mark.parametrize(
    ("name", "script"),
    [
        ("claude", Script(status=400, error={"message": "Your credit balance is too low."})),
        ("codex", Script(status=429, error=NO_CREDIT)),
        ("copilot", Script(status=429, error=NO_CREDIT)),
    ],
)
async def test_an_empty_account_is_not_told_to_wait(name, script, model, project):
    model.script = script
    [attempt] = (await carry_out(AskRequest(prompt="Why?", agent=name), project)).attempts
    assert (attempt.failure, len(model.requests)) == ("out_of_credit", 1), attempt.error
    assert "Add credit" in attempt.error


@pytest.mark.usefixtures("subscriber")
async def test_a_limit_on_opus_leaves_claude_its_other_models(model, project, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_MODEL", "opus")
    headers = unified(status="rejected", reset=TOMORROW, representative_claim="seven_day_opus")
    spent = Script(status=429, headers=headers)
    model.script = lambda request: spent if "opus" in request.model else Script()
    for _ in range(2):  # it finds out, and then remembers
        result = await carry_out(AskRequest(prompt="Why?"), project)
        assert (result.status, result.panel) == ("complete", ["claude:sonnet"])
        assert "claude:sonnet replaces" in result.notes[0]
    assert ["opus" in request.model for request in model.requests] == [True, False, False]


@pytest.mark.usefixtures("subscriber")
async def test_a_spent_subscription_is_not_replaced_by_a_metered_agent(model, project):
    headers = unified(status="rejected", reset=TOMORROW, representative_claim="five_hour")
    model.script = Script(status=429, headers=headers)
    result = await carry_out(AskRequest(prompt="Why?"), project)
    assert [attempt.failure for attempt in result.attempts] == ["rate_limited"]
    with pytest.raises(ParleyError, match="codex is metered"):
        await carry_out(AskRequest(prompt="Why?"), project)
    assert len(model.requests) == 1


async def test_a_limit_on_one_of_codexs_models_names_it(model, tmp_path):
    spent = {"type": "usage_limit_reached", "code": None, "resets_at": TOMORROW}
    headers = {"x-codex-active-limit": "codex_spark", "x-codex-spark-limit-name": "Spark-2.5"}
    headers |= {"x-codex-spark-primary-used-percent": "100"}
    model.script = Script(status=429, error=spent, headers=headers)
    error = await failure(load("codex"), tmp_path)
    assert (error.model, error.is_temporary) == ("spark-2.5", False)


@pytest.mark.usefixtures("subscriber")
def test_doctor_shows_the_share_of_claudes_quota(model, parley):
    shares = {"_5h_utilization": 0.42, "_5h_reset": TOMORROW}
    shares |= {"_7d_utilization": 0.1, "_7d_reset": TOMORROW}
    model.script = Script(headers=unified(status="allowed", reset=TOMORROW, **shares))
    parley("ask", "-h", "claude", "Why?")
    assert "42% of 5-hour quota used, 10% of weekly quota used" in parley("doctor").stdout


@pytest.mark.parametrize("name", ["goose"])
@pytest.mark.parametrize(
    ("script", "kind"),
    [
        (Script(status=429), "rate_limited"),
        (Script(status=400, error={"message": "maximum context length"}), "prompt_too_large"),
        (Script(""), "crashed"),
    ],
)
async def test_gooses_errors_are_no_answer(name, script, kind, model, tmp_path):
    model.script = script
    assert (await failure(load(name), tmp_path)).kind == kind


@pytest.mark.parametrize("name", [name for name in EVERY_NAME if name != "aider"])
async def test_asking_for_what_it_cannot_have_does_not_fail_a_reviewer(name, model, project, home):
    (project / "src").mkdir()
    for file in (project / ".env", project / "src/a.py", home / "notes.txt"):
        file.write_text("A=1\n")
    wanted = ("gone.py", ".env", "src", home / "notes.txt")
    if name == "qwen":  # each refusal ends its turn, and it has to be told to go on
        wanted = wanted[:2]
    model.script = Script(CLEAN, calls=[read_call(name, project / path) for path in wanted])
    result = await review(project, "ledger.py", panel=name)
    assert result.status == "complete", result.attempts[0].error
    assert "A=1" not in model.requests[-1].text


@pytest.mark.parametrize("name", ["claude", "gemini", "copilot", "opencode", "qwen", "kimi"])
async def test_a_reviewer_whose_every_read_failed_has_not_reviewed(
    name, model, project, monkeypatch
):
    # As if Parley saw a file that the agent does not.
    monkeypatch.setattr(ReadCheck, "is_bad_request", lambda self, read: False)
    missing, present = (read_call(name, project / file) for file in ("gone.py", "ledger.py"))
    model.script = Script(CLEAN, calls=[missing])
    blind = await review(project, "ledger.py", panel=name)
    assert (blind.status, blind.attempts[0].failure) == ("failed", "could_not_read")
    model.script = Script(CLEAN, calls=[missing, present])
    assert (await review(project, "ledger.py", panel=name)).status == "complete"


@pytest.mark.also_old
async def test_codex_passes_when_its_sandbox_rightly_stops_its_only_command(model, project):
    (project / ".env").write_text("A=1\n")
    model.script = Script(CLEAN, calls=[read_call("codex", ".env")])
    result = await review(project, "ledger.py", panel="codex")
    assert result.status == "complete", result.attempts[0].error


@pytest.mark.parametrize("name", ["codex", "gemini"])
async def test_a_rate_limit_in_mid_turn_is_waited_out(name, model, project, monkeypatch):
    monkeypatch.setattr("parley.engine.execution.rate_limits._Backoff.next", lambda self, error: 0)
    work = Script(CLEAN, calls=[read_call(name, project / "ledger.py")], aside="Looking.")
    too_long_for_gemini = {"message": "Quota exceeded. Please retry in 31s."}
    busy = Script(status=429, error=too_long_for_gemini if name == "gemini" else {})
    model.script = lambda request: busy if len(model.requests) == 2 else work
    result = await review(project, "ledger.py", panel=name)
    assert result.status == "complete", result.attempts[0].error
    assert "A rate limit interrupted" in model.requests[-1].text


@pytest.mark.also_old
@pytest.mark.parametrize(
    "complaint",
    ["loopback: Failed RTM_NEWADDR: Operation not permitted", "Creating new namespace failed"],
)
def test_a_broken_sandbox_fails_the_gate(complaint, model, parley, project, home, real_agents):
    real_agents.configure("codex", sandbox_mode="danger-full-access")  # Parley overrides it
    gate = ("review", "ledger.py", "--panel", "codex", "--fail-on", "error", "--fresh")
    model.script = Script(CLEAN, calls=[("exec_command", {"cmd": "grep absent ledger.py"})])
    parley(*gate)

    (bwrap := home / "bin/bwrap").write_text(
        '#!/bin/sh\n[ "$1" = --help ] && echo --argv0 --perms --as-pid-1 --ro-bind-fd && exit\n'
        f"echo 'bwrap: {complaint}' >&2; exit 1\n"
    )
    bwrap.chmod(0o755)
    done = parley(*gate, status=1)
    assert "Every read that codex tried failed" in done.stderr
    assert "No findings" not in done.stdout


def test_doctor_asks_codex_for_the_share_of_its_quota(real_agents, model, parley, monkeypatch):
    class Usage(ChatGpt):
        def do_GET(self):  # noqa: N802
            window = {"used_percent": 61, "limit_window_seconds": 604_800, "reset_at": TOMORROW}
            window["reset_after_seconds"] = 86400
            limit = {"allowed": True, "limit_reached": False, "primary_window": window}
            usage = {"plan_type": "plus", "rate_limit": limit}
            self.reply(Script(), "application/json", json.dumps(usage))

    subscribe("codex", real_agents, model, monkeypatch)
    model.RequestHandlerClass = Usage
    assert "61% of weekly quota used" in parley("doctor").stdout
    assert model.requests == []


@pytest.mark.also_old
@pytest.mark.parametrize("reason", ["SAFETY", "MAX_TOKENS", "the stream broke off"])
async def test_a_reply_that_gemini_cut_off_is_a_failure(reason, model, project):
    cut = Script("No problems so", stop=reason) if reason.isupper() else Script("No", broken=True)
    look = Script(calls=[read_call("gemini", project / "ledger.py")])
    model.script = lambda request: look if len(model.requests) == 1 else cut
    assert f"stopped early ({reason})" in (await failure(load("gemini"), project)).cause


async def test_a_prompt_that_a_server_cut_behind_an_agent_is_a_failure(model, project, monkeypatch):
    prompt = "total = sum(amount for amount in amounts)\n" * 2400
    monkeypatch.setattr("tests.support.mock_model.INPUT_TOKENS", 4096)
    assert (await failure(load("codex"), project, prompt)).kind == "prompt_too_large"
    monkeypatch.setattr("tests.support.mock_model.INPUT_TOKENS", 24_576)
    assert text_of(await turn(load("codex"), project, prompt)) == Script.text


@pytest.mark.usefixtures("subscriber")
def test_a_crew_remembers_a_spent_quota(model, home, project, parley):
    headers = unified(status="rejected", reset=TOMORROW, representative_claim="five_hour")
    model.script = Script(status=429, headers=headers)
    with Daemon(home, project) as daemon:
        session = daemon.task("Release the ledger")
        wait_until(lambda: "rate limited" in daemon.Show(session=session).session.note)
    assert "claude was left out: it is out of quota" in parley("ask", "Why?", status=1).stderr


@pytest.mark.usefixtures("subscriber")
def test_neovim_shows_a_wait_and_the_share_of_a_quota(model, home, project):
    seen = threading.Event()
    shares = unified(status="allowed", reset=TOMORROW, _5h_utilization=0.42, _5h_reset=TOMORROW)
    model.script = lambda request: Script(headers=shares) if seen.is_set() else Script(status=429)
    (project / ".parley.toml").touch()
    with neovim(home, project, WITH_PLUGIN) as editor:
        editor.edit("ledger.py")
        editor.command("Parley ask Why?")
        editor.window_with("Waiting to try again (rate limited)")
        seen.set()
        editor.window_with(Script.text)
        wait_until(lambda: not editor.value("require('parley').status()"))
        editor.command("Parley panel")
        assert "[x] claude (42% of 5-hour quota used)" in editor.menu()
