"""Sessions on the real CLIs. Their formats are undocumented, so each is guarded here."""

import json
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from parley.adapters.base import Route
from parley.engine.sessions.catalog import SessionCatalog
from tests.support import sessions
from tests.support.command import wait_until
from tests.support.mock_model import Script
from tests.support.real_clis import read_call
from tests.support.sessions import latest, titles
from tests.support.terminal import Terminal

pytestmark = pytest.mark.sealed

PROMPT, REPLY = "Größe of the 缓存 limiter?", "Use a leaky bucket."


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "my café.v2"
    folder.mkdir()
    (folder / "notes.txt").write_text("Forty-two.")
    subprocess.run(["git", "init", "--quiet", "--initial-branch", "topic", folder], check=True)
    return folder.resolve()


def say(project, name, prompt, **options):
    """One turn, as the user would run it without a terminal."""
    agent = SessionCatalog(project).project.roster.find(name)
    call = agent.route(Route(prompt=prompt, folder=project, **options))
    with call.staged():
        done = subprocess.run(
            [call.command, *call.args],
            input=call.stdin or "",
            cwd=project,
            env=call.environment,
            capture_output=True,
            text=True,
            check=False,
        )
    assert (done.returncode, call.ignored) == (0, []), done.stdout + done.stderr


def heard(model, prompt):
    return wait_until(lambda: next((r.text for r in model.requests if prompt in r.text), None))


def go_on(project, model, resumption):
    """What the model is sent when the session that a resume command names gets another turn."""
    name = resumption["agent"]
    wanted = SessionCatalog(project).locations[name].store.resume_id(resumption["id"])
    assert wanted == "latest" or wanted in resumption["line"]
    model.script = Script("Going on.")
    say(project, name, "And then?", resume_id=wanted)
    return heard(model, "And then?")


@pytest.mark.parametrize("name", sessions.WRITERS)
def test_a_real_session_is_listed_found_and_resumed(name, parley, project, model, real_agents):
    calls = [] if name == "aider" else [read_call(name, project / "notes.txt")]
    model.script = Script(REPLY, calls)
    say(project, name, PROMPT)
    model.script = Script("A panel's answer.")
    parley("ask", "Not the user's own conversation.", "-h", name)

    listing = parley("resume", "--list", "--json", "--all")
    (listed,) = json.loads(listing.stdout)
    assert (listed["harness"], listed["title"], listed["cwd"]) == (name, PROMPT, str(project))
    assert listing.stderr == ""
    turns = list(latest(project).forward())
    tools = ["call", "output"] * len(calls)
    assert [turn.role for turn in turns] == ["user", *tools, "assistant"]
    assert ("Forty-two." in turns[-2].text) == bool(calls)

    sent = go_on(project, model, parley.json("resume", "--search", "leaky bucket", "--latest"))
    assert PROMPT in sent
    assert REPLY in sent
    said = [turn.text for turn in latest(project).forward() if turn.role in ("user", "assistant")]
    assert said[-2:] == ["And then?", "Going on."]
    assert titles(project, query="going") == ["And then?" if name == "aider" else PROMPT]


@pytest.mark.parametrize("name", ["claude", "codex", "gemini", "opencode", "qwen", "copilot"])
def test_the_error_that_stopped_a_real_session_is_read(name, project, model, real_agents):
    model.script = Script(status=400)
    with suppress(AssertionError):  # most then exit with an error
        say(project, name, PROMPT)
    why = "request failed" if name == "gemini" else "Bad request."  # Gemini saves no error
    assert why in latest(project).stop_reason()
    assert next(latest(project).forward()).text == PROMPT


def test_qwens_real_summary_is_read(project, model, real_agents, monkeypatch):
    real_agents.add("qwen")
    monkeypatch.setattr("tests.support.mock_model.INPUT_TOKENS", 50_000)  # or it sees no gain
    model.script = Script("word " * 3000)
    say(project, "qwen", PROMPT)
    model.script = Script("<state_snapshot>So far.</state_snapshot>")
    say(project, "qwen", "/compress", resume_id="latest")
    last = next(latest(project).backward())
    assert (last.role, last.text) == ("summary", model.script.text)


@pytest.mark.parametrize("name", ["gemini", "opencode", "qwen", "copilot"])
def test_a_carried_history_reaches_the_model(name, parley, project, model, real_agents):
    history = ["/fix @notes.txt", "First reply.", PROMPT, REPLY]
    sessions.claude(project, *history)
    sent = go_on(project, model, parley.json("resume", "--latest", "--into", name))
    places = [sent.index(text) for text in [*history, "And then?"]]
    assert places == sorted(places)
    assert "Forty-two." not in sent
    assert len(titles(project, name)) == 1


def test_from_claude_into_codex_and_back_on_a_terminal(project, home, model, real_agents):
    trusted = {str(project): {"hasTrustDialogAccepted": True}}
    approved = {"approved": [real_agents.env["ANTHROPIC_API_KEY"][-20:]]}
    state = {"hasCompletedOnboarding": True, "customApiKeyResponses": approved, "projects": trusted}
    (home / ".claude.json").write_text(json.dumps(state))
    real_agents.configure(
        "codex",
        projects={str(project): {"trust_level": "trusted"}},
        model="mock",  # or it first offers a newer one
        disable_paste_burst=True,  # or a quick Enter is part of a paste
        features={"daemon_auto_start": False},  # which would outlive the test
    )
    model.script = Script(REPLY)
    say(project, "claude", PROMPT)
    source = Path(latest(project).found.key)
    before, history = source.read_bytes(), [PROMPT, REPLY]

    for origin, target, vendor in (("claude", "codex", "openai"), ("codex", "claude", "anthropic")):
        prompt, model.script = f"Over to {target}.", Script(f"Here is {target}.")
        with Terminal(project, "resume", "-h", origin, "--latest", "--into", target) as terminal:
            terminal.shows(history[-1])
            terminal.child.send(prompt)
            terminal.shows(prompt)
            terminal.child.send("\r")
            terminal.shows(model.script.text)
            wait_until(lambda: titles(project, target, model.script.text))  # noqa: B023
        history += [prompt]
        asked = [r.text for r in model.requests if r.vendor == vendor and prompt in r.text]
        assert any(all(text in sent for text in history) for sent in asked)
        history += [model.script.text]
    assert source.read_bytes() == before


def test_claude_and_parley_agree_on_a_long_folders_name(parley, project, model, real_agents):
    deep = project / ("long " * 30 + "é") / ("🚀" * 40)
    deep.mkdir(parents=True)
    say(deep, "claude", PROMPT)
    parley("resume", "--cwd", deep, "--latest", "--into", "claude", "--print")
    one, other = (Path(session.found.key) for session in SessionCatalog(deep).list().sessions)
    assert one.parent == other.parent


def test_codexs_forks_names_and_reverts_are_what_it_would_resume(project, home, model, real_agents):
    for number, resume_id in (("One", None), ("Two", "latest")):
        model.script = Script(f"{number}.")
        say(project, "codex", f"{number}?", resume_id=resume_id)
    thread = latest(project).info.id
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": project}
    with subprocess.Popen([home / "bin/codex", "app-server"], **pipes) as server:

        def call(method, **params):
            print(
                json.dumps({"id": method, "method": method, "params": params}),
                file=server.stdin,
                flush=True,
            )
            return next(
                r["result"] for r in map(json.loads, server.stdout) if r.get("id") == method
            )

        client = {"name": "test", "version": "1"}
        call("initialize", clientInfo=client, capabilities={"experimentalApi": True})
        fork = call("thread/fork", threadId=thread)["thread"]["id"]
        call("thread/name/set", threadId=fork, name="The fork")
        last = call("thread/resume", threadId=thread)["thread"]["turns"][-1]["id"]
        call("thread/revert", threadId=thread, beforeTurnId=last)

    found = [
        (s.info.id, s.info.title, [t.text for t in s.forward()])
        for s in SessionCatalog(project).list().sessions
    ]
    assert sorted(found) == [
        (thread, "One?", ["One?", "One."]),
        (fork, "The fork", ["One?", "One.", "Two?", "Two."]),
    ]
    for session, _, texts in found:
        model.requests.clear()
        say(project, "codex", "And then?", resume_id=session)
        sent = heard(model, "And then?")
        assert [text for text in ("One?", "One.", "Two?", "Two.") if text in sent] == texts
