"""Agents that are out, slow or stuck: what is remembered, who stands in, and what is said."""

import asyncio
import sys
import time
from contextlib import closing, nullcontext
from pathlib import Path

import pytest
import tomlkit

from parley.adapters.base import (
    AgentError,
    InstallInstructions,
    QuotaShare,
    ReadResult,
    Spec,
    Text,
    ToolUse,
    Working,
)
from parley.adapters.failures import THIS_MODEL
from parley.adapters.fake import FakeAgent
from parley.adapters.read_access.failed_reads import ReadCheck
from parley.adapters.read_access.policy import ReadPolicy
from parley.adapters.running import sign_in
from parley.api import Parley
from parley.core.errors import ParleyError
from parley.engine.agents import live_check
from parley.engine.execution import deadline, rate_limits
from parley.engine.project import Project
from parley.engine.questions import fuse
from parley.engine.requests import AskRequest, FuseRequest
from parley.engine.storage.database import Database
from tests.support.command import configure
from tests.support.engine import carry_out, review
from tests.support.samples import LEAK, VERDICT, findings
from tests.support.turns import Streaming, until

METERED = "metered (KEY)"


class Billed(FakeAgent):
    def __init__(self, name, reply=VERDICT, billing="subscription"):
        super().__init__(name, reply)
        self._billing = billing

    def status(self):
        return super().status().model_copy(update={"billing": self._billing})


def failing(kind="rate_limited", **fields):
    def reply(prompt):
        error = AgentError(kind, "No.", "Wait.")
        vars(error).update(fields)
        raise error

    return reply


@pytest.mark.parametrize("kind", ["rate_limited", "out_of_credit", "not_logged_in", "too_old"])
def test_a_default_panelist_that_is_out_is_replaced_in_the_same_run(kind, project):
    agents = [Billed("ann", failing(kind)), Billed("bob"), Billed("cy"), Billed("di")]
    with Parley(project, agents=agents) as parley:
        result = parley.fuse("Why?")
    assert (result.status, result.heard) == ("complete", ["di", "bob", "cy"])
    assert "ann is unavailable, so di replaces it." in result.notes


def test_a_crash_or_a_named_panel_brings_in_nobody(project):
    others = [Billed("bob"), Billed("cy"), Billed("di")]
    with Parley(project, agents=[Billed("ann", failing("crashed")), *others]) as parley:
        assert parley.fuse("Why?").status == "partial"
    with Parley(project, agents=[Billed("ann", failing()), *others]) as parley:
        assert parley.fuse("Why?", panel="ann,bob,cy").status == "partial"
    assert others[2].prompts == []


@pytest.mark.parametrize(("own", "heard"), [("subscription", "eve"), (METERED, "di")])
def test_a_substitute_is_metered_only_for_a_panelist_that_was(own, heard, project):
    agents = [Billed("ann", failing(), own), Billed("bob"), Billed("cy")]
    with Parley(project, agents=[*agents, Billed("di", billing=METERED), Billed("eve")]) as parley:
        assert heard in parley.fuse("Why?").heard
        remembered = parley.fuse("Why?")
    assert remembered.panel == ["bob", "cy", heard]
    assert remembered.notes[0].endswith(f"{heard} replaces it.")
    assert len(agents[0].prompts) == 1


@pytest.mark.parametrize("billing", [METERED, None])
def test_an_agent_that_may_be_metered_is_only_offered(billing, project):
    agents = [Billed("ann", failing()), Billed("bob", billing=billing)]
    agents[1].setup = InstallInstructions("https://example.com")  # as a built-in agent has
    with Parley(project, agents=agents) as parley:
        assert parley.ask("Why?").status == "failed"
        with pytest.raises(ParleyError, match=r"bob (is|may be) metered.* only if you name it"):
            parley.ask("Why?")
    assert agents[1].prompts == []


@pytest.mark.parametrize(
    ("rules", "panel"),
    [(None, ["di", "bob", "cy"]), (".", ["ann", "bob", "cy"]), ("work", ["ann", "bob", "cy"])],
)
async def test_a_substitute_reviews_only_what_it_is_allowed(rules, panel, project, agents):
    agents.add("ann", fault=429)
    for name in ("bob", "cy", "di"):
        agents.add(name, findings(LEAK))
    (project / "work").mkdir()
    (project / "ledger.py").rename(project / "work/ledger.py")
    if rules:
        (project / rules / ".parley.toml").write_text('allowed_agents = ["ann", "bob", "cy"]')
    result = await review(project, "work/ledger.py")
    assert (result.panel, result.status) == (panel, "partial" if rules else "complete")
    assert result.findings[0].sources == result.reviewed[0].by == sorted({*panel} - {"ann"})
    assert agents.started("di") == (0 if rules else 1)


def status_of(parley):
    """Of its first agent."""
    return Project(Path.cwd(), parley._database, agents=parley._agents).roster.statuses()[0]


@pytest.mark.parametrize(
    ("target", "model", "state"),
    [
        ("ann:big-2", None, "out_of_quota"),
        ("ann:big-2", "big", "ready"),
        ("ann:big-2", THIS_MODEL, "ready"),
        ("ann", "big", "out_of_quota"),
        ("ann", THIS_MODEL, "out_of_quota"),
    ],
)
def test_a_limit_on_one_model_benches_only_that(target, model, state, project):
    ann = FakeAgent("ann", failing(model=model))
    with Parley(project, agents=[ann]) as parley:
        parley.ask("Why?", target)
        assert status_of(parley).state == state
        ann.reply = "So."
        parley.ask("Why?", target)
        assert (status_of(parley).state, status_of(parley).quota) == ("ready", None)


def test_a_share_of_the_quota_is_shown_until_it_resets(project):
    shares = [
        QuotaShare("5-hour", 90, time.time() - 1),
        QuotaShare("weekly", 42.4, time.time() + 999),
    ]
    ann = Streaming(*shares, "So.")
    with Parley(project, agents=[ann]) as parley:
        parley.ask("Why?")
        assert status_of(parley).quota == "42% of weekly quota used"


class Busy(FakeAgent):
    """Turned away that many times, each after the events in `first`."""

    def __init__(self, first, refusals=2, multi_turn=False):
        super().__init__("ann", "")
        self._first, self._refusals = first, refusals
        self.multi_turn = multi_turn
        self.starts = 0

    def open(self, spec):
        self.starts += 1
        return nullcontext(self)

    async def send(self, prompt):
        self.prompts.append(prompt)
        if len(self.prompts) <= self._refusals:
            for event in self._first:
                yield event
            failing(is_temporary=True)(prompt)
        yield Text("So.")


@pytest.mark.parametrize(
    ("ann", "patience", "answer", "prompts", "starts"),
    [
        (Busy([]), 60, "So.", 3, 3),
        (Busy([]), 0, None, 1, 1),
        (Busy([Text("Half")]), 60, "So.", 3, 3),
        (Busy([Text("Looking."), ToolUse("Read a")], 1), 60, "Looking.\n\nSo.", 2, 2),
        (Busy([ToolUse("Read a")], multi_turn=True), 60, "So.", 3, 1),
        (Busy([ToolUse("Read a")], refusals=99), 60, None, 4, 4),
    ],
)
def test_a_prompt_is_sent_again_after_a_limit_that_passes(
    ann, patience, answer, prompts, starts, project, monkeypatch
):
    monkeypatch.setattr(rate_limits, "FIRST_WAIT_SECONDS", 0)
    monkeypatch.setattr(rate_limits, "RATE_LIMIT_WAIT_SECONDS", patience)
    with Parley(project, agents=[ann]) as parley:
        assert (parley.ask("Why?").answer or None) == answer
        assert (len(ann.prompts), ann.starts) == (prompts, starts)
        assert all("Why?" in prompt for prompt in ann.prompts)
        assert (status_of(parley).state == "ready") == bool(answer)


class Slow(Streaming):
    """Shows progress every hundredth of a second, that many times, and then ends or hangs."""

    def __init__(self, steps, ends):
        super().__init__()
        self._steps, self._ends = steps, ends

    async def send(self, prompt):
        for _ in range(self._steps):
            await asyncio.sleep(0.01)
            yield Working()
        await asyncio.sleep(0 if self._ends else 999)
        yield Text("So.")


@pytest.mark.parametrize(
    ("agent", "longest", "timeout", "error"),
    [
        (Slow(150, ends=True), 999, None, None),
        (Slow(1, ends=False), 999, None, "after 1 s with no progress."),
        (Slow(99_999, ends=True), 0.2, None, "after 0.2 s."),
        (Slow(99_999, ends=True), 999, 0.2, "after 0.2 s."),
        (Slow(30, ends=True), 0.1, 0, None),
    ],
)
def test_progress_extends_only_the_default_timeout(
    agent, longest, timeout, error, project, monkeypatch
):
    monkeypatch.setattr(deadline, "SILENCE_SECONDS", 1)
    monkeypatch.setattr(deadline, "LONGEST_SECONDS", longest)
    with Parley(project, agents=[agent]) as parley:
        [attempt] = parley.run(AskRequest(prompt="Why?", timeout=timeout)).attempts
    assert error in attempt.error if error else attempt.text == "So."


@pytest.mark.parametrize(("settings", "left_out"), [("", []), ("grace = 0.01", ["cy"])])
async def test_where_a_late_reply_would_be_lost_a_fuse_waits_longer(
    settings, left_out, project, agents, monkeypatch
):
    monkeypatch.setattr(fuse, "GRACE_SECONDS", 0.01)
    configure(settings)
    for name in ("ann", "bob", "cy"):
        agents.add(name, gate=name == "cy")
    began = time.monotonic()
    running = asyncio.create_task(carry_out(FuseRequest(prompt="Why?"), project))
    await until(lambda: agents.prompts("ann") and agents.prompts("bob"))
    await asyncio.wait([running], timeout=None if left_out else 1 + time.monotonic() - began)
    agents.release("cy")
    assert (await running).left_out == left_out


def test_outside_a_review_failed_reads_are_noted(project):
    with Parley(project, agents=[Streaming(ReadResult("No such file"), "So.")]) as parley:
        result = parley.ask("Why?")
    assert result.answer == "So."
    assert result.notes == ["Every read that ann tried failed: No such file."]


@pytest.mark.parametrize(
    ("error", "path", "is_excused"),
    [
        ("No such file", "gone.py", True),
        ("Denied", ".env", True),
        ("Denied", "..", True),
        ("Denied", "a\0b", True),
        ("regex parse error: unclosed group", "", True),
        ("File content exceeds maximum allowed tokens", "ledger.py", True),
        ("No such file", "ledger.py", False),
        ("Denied", "ledger.py", False),
        ("spawn rg ENOENT", "", False),
        ("Cannot open src/regex.py", "ledger.py", False),
    ],
)
def test_only_a_read_that_should_have_worked_counts(error, path, is_excused, project):
    (project / ".env").touch()
    check = ReadCheck(Spec(project, policy=ReadPolicy(project, hidden=(project / ".env",))))
    assert check.is_bad_request(ReadResult(error, path)) == is_excused


HANG = "time.sleep(600)"
SIGN_IN = "Open https://example.com/device to sign in"


@pytest.mark.parametrize("protocol", ["plain", "acp"])
@pytest.mark.parametrize(
    ("code", "failure", "words"),
    [
        (f"print({SIGN_IN!r}, file=err); {HANG}", "timed_out", [SIGN_IN, "waiting for a login"]),
        (f"print({SIGN_IN!r}, end='', flush=True); {HANG}", "timed_out", [SIGN_IN, "a login"]),
        (f"print('Indexing', file=err); {HANG}", "timed_out", ["Indexing", "Allow more time"]),
        ("print('Tool denied by policy', file=err)", "no_answer", ["Tool denied by policy"]),
        ("print('Bad licence'); print('Warn', file=err); sys.exit(1)", "crashed", ["Bad licence"]),
    ],
)
async def test_an_error_carries_the_agents_last_words(
    code, failure, words, protocol, project, home
):
    mark = home / "printed"
    code = code.replace(HANG, f"open({str(mark)!r}, 'w').close(); {HANG}")
    add_script(code, protocol)
    for timeout in (0.3, 3, 12) if failure == "timed_out" else (None,):  # on a slow machine, longer
        result = await carry_out(AskRequest(prompt="Why?", agent="ann", timeout=timeout), project)
        if mark.exists():
            break
    [attempt] = result.attempts
    assert attempt.failure == failure
    assert all(each in attempt.error for each in words), attempt.error


async def test_a_live_check_that_times_out_has_the_agents_last_words(project, monkeypatch):
    add_script(f"print('Indexing', file=err); {HANG}")
    with closing(Database()) as database:
        for seconds in (0.3, 3, 30):  # on a slow machine, longer
            monkeypatch.setattr(live_check, "TIMEOUT_SECONDS", seconds)
            [check] = await live_check.check_all(Project(project, database), ["ann"])
            if "Indexing" in check.detail:
                break
    assert check.detail.endswith("Its last words: Indexing. Try it in a terminal.")


def add_script(code, protocol="plain"):
    command = [sys.executable, "-I", "-S", "-c", f"import sys, time; err = sys.stderr; {code}"]
    definition = {"command": command} | ({"protocol": "acp"} if protocol == "acp" else {})
    configure(tomlkit.dumps({"agents": {"ann": definition}}))


@pytest.mark.parametrize("protocol", ["plain", "acp"])
@pytest.mark.parametrize(
    ("words", "stream"),
    [
        (SIGN_IN, "err"),
        (SIGN_IN, "sys.stdout"),
        ("Please visit the following URL to authorize the application", "err"),
        ("To sign in, use a web browser to open the page", "err"),
        ("Paste your API key:", "sys.stdout"),
        ("Waiting for authentication", "err"),
    ],
)
async def test_an_agent_that_waits_for_a_sign_in_is_ended(
    words, stream, protocol, project, monkeypatch
):
    monkeypatch.setattr(sign_in, "WAIT_SECONDS", 0.05)
    add_script(f"print({words!r}, end='', file={stream}, flush=True); {HANG}", protocol)
    [attempt] = (await carry_out(AskRequest(prompt="Why?", agent="ann"), project)).attempts
    assert (attempt.failure, words in attempt.error) == ("not_logged_in", True), attempt.error


@pytest.mark.parametrize(
    "code",
    [
        "print('Authenticated with https://example.com. Logged in as ann', file=err)",
        "print(sys.stdin.read(), file=err)",
        "print('I will open the page where users sign in.', flush=True)",
    ],
)
async def test_an_agent_that_only_speaks_of_signing_in_may_think(code, project, monkeypatch):
    monkeypatch.setattr(sign_in, "WAIT_SECONDS", 0.05)
    add_script(f"{code}; time.sleep(0.4); print('So.')")
    result = await carry_out(AskRequest(prompt=f"Explain:\n{SIGN_IN}", agent="ann"), project)
    assert result.status == "complete", result.attempts[0].error
