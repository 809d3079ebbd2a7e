"""What every adapter promises, checked against the real CLI where a registry has one.

Starting a real CLI takes seconds, so one test checks all that one turn can show.
"""

import json
import shlex
import sys
import threading
from pathlib import Path

import anyio
import pytest

from parley.adapters.base import AgentError, ProcessReport, Spec, ToolUse, Usage
from parley.adapters.registry import BUILT_IN
from tests.support import real_clis
from tests.support.mock_model import INPUT_TOKENS, OUTPUT_TOKENS, Script
from tests.support.real_clis import EVERY_NAME, alive, read_call
from tests.support.turns import failure, load, only, text_of, turn, until

REAL = (*EVERY_NAME, "goose", "acp")
SUBJECTS = (*BUILT_IN, "acp", "command", "endpoint")
NO_TOOLS = {"aider", "amazon-q", "command", "endpoint"}
NO_USAGE = {"amazon-q", "command", "copilot", "kimi"}
MODELS = {
    "claude": "claude-sonnet-4-6",
    "codex": "gpt-6-luna",
    "gemini": "gemini-3.1-pro-preview",
    "opencode": "mock/m2",
    "acp": "mock/m2",
    "aider": "openai/m2",
    "copilot": "gpt-5.4",
}
SAVES = {"gemini", "goose", "copilot", "kimi", "acp"}  # they cannot be told to keep no session
KEY = "dummy-contract-key"


@pytest.fixture(
    params=[pytest.param(s, marks=[pytest.mark.sealed] * (s in REAL)) for s in SUBJECTS]
)
def subject(request):
    return request.param


@pytest.fixture
def agent(subject, request, model, home, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    if subject == "endpoint":
        return load("mine", base_url=f"{model.url}/v1", model="m1", api_key_env="MY_KEY")
    if subject in REAL:
        request.getfixturevalue("real_agents").add("opencode" if subject == "acp" else subject)
        if subject == "acp":
            return load("mine", command=["opencode", "acp"], protocol="acp")
        return load(subject)
    script = Path(real_clis.__file__).with_name("imitation.py")
    argv = [sys.executable, "-I", "-S", str(script), subject, model.url]
    if subject == "command":
        return load("mine", command=argv)
    program = home / "bin" / BUILT_IN[subject].program
    program.write_text(f'#!/bin/sh\nexec {shlex.join(argv)} "$@"\n')
    program.chmod(0o755)
    return load(subject)


def carrying(model, words):
    return [request for request in model.requests if words in request.text]


async def test_a_turn(subject, agent, model, home, tmp_path):
    project = tmp_path / ("né d'où" if subject == "qwen" else "né, d'où")
    project.mkdir()
    (project / "notes.txt").write_text("inside-marker")
    reads = subject not in NO_TOOLS
    call = read_call("opencode" if subject == "acp" else subject, project / "notes.txt")
    model.script = Script("It is né 🙂.\n\n  Yes.", calls=[call] * reads, aside="Let me look.")
    prompt = f"/init prompt-marker @notes.txt @{project}/notes.txt\n{'żółć words ' * 10_000}End."
    assert len(prompt.encode()) > 128 * 1024
    effort = "low" if subject not in BUILT_IN or BUILT_IN[subject].takes_effort else None
    choice = MODELS.get(subject, "m2")

    async with agent.open(Spec(project, choice, effort)) as conversation:
        events = [event async for event in conversation.send(prompt)]
        first, *later = carrying(model, prompt)[-1 - reads :]
        if agent.multi_turn:
            again = [event async for event in conversation.send("And then?")]
            assert text_of(again) == model.script.text
            assert prompt in carrying(model, "And then?")[-1].text
        else:
            with pytest.raises(AgentError, match="one prompt"):
                await anext(conversation.send("And then?"))

    assert text_of(events) == "Let me look.\n\n" * reads + model.script.text
    assert first.model.startswith(choice.rpartition("/")[2])
    assert not effort or '"low"' in json.dumps(first.body | {"tools": None}).lower()
    assert "inside-marker" not in first.text
    assert ["inside-marker" in request.text for request in later] == [True] * reads
    assert ["notes.txt" in use.summary for use in only(ToolUse, events)] == [True] * reads
    usages = [(usage.input_tokens, usage.output_tokens) for usage in only(Usage, events)]
    assert len(usages) == (subject not in NO_USAGE)
    if usages and subject not in ("aider", "goose", "acp"):  # these give counts of their own making
        assert usages == [((1 + reads) * INPUT_TOKENS, (1 + reads) * OUTPUT_TOKENS)]
    if subject != "endpoint":
        [report] = only(ProcessReport, events)
        stays = agent.multi_turn or subject == "antigravity"
        assert (report.exit_code, report.signal) == (None if stays else 0, None)
    assert [path.name for path in project.iterdir()] == ["notes.txt"]
    await until(lambda: not alive(home))
    saved = [p for p in home.glob(".*/**/*") if p.is_file() and b"prompt-marker" in p.read_bytes()]
    assert bool(saved) == (subject in SAVES)
    assert subject != "gemini" or all("/tmp/parley-low" in path.as_posix() for path in saved)


@pytest.mark.parametrize(("status", "kind"), [(401, "not_logged_in"), (429, "rate_limited")])
async def test_a_refusal_is_named_and_holds_no_key(
    status, kind, subject, agent, model, tmp_path, monkeypatch
):
    monkeypatch.setattr("parley.adapters.running.conversation.RATE_LIMIT_WAIT_SECONDS", 0)
    words = {401: "Invalid API key", 429: "Rate limit reached for"}[status]
    # This one tells nothing of its retries, so the test has it wait less.
    silent = status == 429 and subject == "acp"
    headers = {"Retry-After": "0.01"} if silent else {}
    model.script = Script(status=status, error={"message": f"{words} {KEY}"}, headers=headers)
    error = await failure(agent, tmp_path)
    assert error.kind == kind, error
    assert KEY not in f"{error} {error.process}"
    assert (error.process is None) == (subject == "endpoint")
    assert silent or len(model.requests) <= {"aider": 6, "goose": 4}.get(subject, 3)


async def test_cancelling_leaves_no_process(subject, agent, model, home, tmp_path):
    over = threading.Event()
    model.script = lambda request: over.wait(120) and Script()
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(turn, agent, tmp_path)
        await until(lambda: model.requests)
        assert bool(alive(home)) == (subject != "endpoint")
        tasks.cancel_scope.cancel()
    await until(lambda: not alive(home))
    over.set()


@pytest.mark.parametrize("name", BUILT_IN)
async def test_what_cannot_be_honoured_starts_nothing(name, home, tmp_path):
    agent = load(name)
    assert (await failure(agent, tmp_path)).kind == "not_installed"
    assert await agent.models() == agent.status().models
    (home / "bin" / BUILT_IN[name].program).touch(0o755)  # it would crash
    assert (await failure(agent, tmp_path, model="--yolo")).kind == "unknown_model"
    assert (await failure(agent, tmp_path, access="full")).kind == "refused"
    edit = await failure(agent, tmp_path, access="edit")
    assert edit.kind == ("crashed" if agent.can_edit else "refused")
    effort = await failure(agent, tmp_path, effort="high")
    assert effort.kind == ("crashed" if BUILT_IN[name].takes_effort else "refused")
