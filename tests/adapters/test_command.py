import json
import os
import sys

import anyio
import pytest

from parley.adapters.base import AgentError, Spec
from parley.adapters.environment import MAX_DEPTH
from parley.adapters.running.conversation import STDERR_CHARACTERS
from tests.support.command import configure
from tests.support.platforms import posix_only
from tests.support.turns import failure, load, text_of, turn, until


def scripted(agents):
    return load("mine", command=agents.command("mine"))


def python(code, **definition):
    return load("mine", command=[sys.executable, "-I", "-S", "-c", code], **definition)


async def test_a_large_prompt_and_a_split_reply_arrive_whole(agents, tmp_path):
    agents.add("mine", reply="né 🙂", fault="split")
    prompt = "żółć 🙂\r\n" * 100_000
    assert text_of(await turn(scripted(agents), tmp_path, prompt)) == "né 🙂"
    assert agents.prompts("mine") == [prompt]


async def test_the_reply_streams(agents, tmp_path):
    agents.add("mine", reply=["one", "two"], gate=True)
    async with scripted(agents).open(Spec(tmp_path)) as conversation:
        events = conversation.send("Count.")
        assert (await anext(events)).text == "one"
        agents.release("mine")
        assert text_of([event async for event in events]) == "two"


@pytest.mark.parametrize(
    ("fault", "kind", "words"),
    [
        ("crash", "crashed", "Something broke. (exit status 1)"),
        ("silent", "no_answer", "without an answer"),
        (401, "not_logged_in", "401"),
        (429, "rate_limited", "429"),
    ],
)
async def test_a_failure_is_named_with_its_remedy(agents, tmp_path, fault, kind, words):
    agents.add("mine", fault=fault)
    error = await failure(scripted(agents), tmp_path)
    assert error.kind == kind
    assert words in error.cause


async def test_cancelling_ends_a_hung_agent_and_its_child(agents, tmp_path):
    agents.add("mine", fault="hang")
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(turn, scripted(agents), tmp_path)
        await until(lambda: len(agents.alive()) == 2)
        tasks.cancel_scope.cancel()
    await until(lambda: not agents.alive())


async def test_a_flood_can_be_walked_away_from(agents, tmp_path):
    agents.add("mine", fault="flood")
    async with scripted(agents).open(Spec(tmp_path)) as conversation:
        assert (await anext(conversation.send("Go."))).text.startswith("x")
    assert agents.alive() == []


async def test_half_a_surrogate_pair_does_not_stop_a_prompt(agents, tmp_path):
    agents.add("mine")
    await turn(scripted(agents), tmp_path, "a\ud83db")
    assert agents.prompts("mine") == ["a\ufffdb"]


async def test_a_second_turn_is_refused(agents, tmp_path):
    agents.add("mine")
    async with scripted(agents).open(Spec(tmp_path)) as conversation:
        assert text_of([event async for event in conversation.send("One")])
        with pytest.raises(AgentError, match="one prompt"):
            await anext(conversation.send("Two"))


async def test_the_environment(home, tmp_path, monkeypatch):
    for name in ("CLAUDECODE", "WITHHELD", "KEPT", "PARLEY_DEPTH"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setenv("PATH", os.pathsep.join([".", "", str(home / "first")]))
    code = "import json, os; print(json.dumps({**os.environ, 'cwd': os.getcwd()}))"
    agent = python(code, env={"PLACE": "~/work"}, withhold_env=["WITHHELD"])
    env = json.loads(text_of(await turn(agent, tmp_path, model="m1", effort="low")))

    assert not {"CLAUDECODE", "WITHHELD"} & set(env)
    assert (env["KEPT"], env["PARLEY_DEPTH"], env["PLACE"]) == ("1", "2", f"{home}/work")
    assert (env["PARLEY_TARGET_MODEL"], env["PARLEY_TARGET_EFFORT"]) == ("m1", "low")
    assert env["cwd"] == env["PWD"] == str(tmp_path)
    first, _, searched = env["PATH"].split(os.pathsep)
    assert (first, searched) == (str(home / "first"), str(home / "bin"))


async def test_agents_cannot_call_parley_for_ever(agents, tmp_path, monkeypatch):
    agents.add("mine")
    monkeypatch.setenv("PARLEY_DEPTH", str(MAX_DEPTH))
    assert (await failure(scripted(agents), tmp_path)).kind == "refused"
    assert agents.started("mine") == 0


async def test_a_secret_is_not_repeated(tmp_path):
    code = "import os, sys; sys.exit('Bad: ' + os.environ['MY_TOKEN'])"
    error = await failure(python(code, env={"MY_TOKEN": "hunter2hunter2"}), tmp_path)
    assert error.cause == "mine failed: Bad: *** (exit status 1)."


@pytest.mark.parametrize(
    ("spec", "kind"),
    [
        ({"access": "full"}, "refused"),
        ({"model": "--yolo"}, "unknown_model"),
        ({"model": "a&b"}, "unknown_model"),
    ],
)
async def test_a_bad_spec_starts_nothing(agents, tmp_path, spec, kind):
    agents.add("mine")
    assert (await failure(scripted(agents), tmp_path, **spec)).kind == kind
    assert agents.started("mine") == 0


async def test_a_missing_program_or_folder_is_named(tmp_path):
    assert (await failure(load("mine", command=["no-such"]), tmp_path)).kind == "not_installed"
    assert "gone" in (await failure(python(""), tmp_path / "gone")).cause


@pytest.mark.parametrize(
    ("ending", "exit_code", "signal"),
    [
        ("print('Done.')", 0, None),
        ("sys.exit(3)", 3, None),
        pytest.param("os.kill(os.getpid(), 9)", None, "SIGKILL", marks=posix_only("signals")),
    ],
)
def test_an_attempt_says_how_its_program_ended(ending, exit_code, signal, parley, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "hunter2hunter2")
    said = "b'x ' * 9000 + os.environ['MY_TOKEN'].encode() + b'\\n'"
    code = f"import os, sys; os.write(2, {said}); {ending}"
    configure(f"agents.mine.command = {json.dumps([sys.executable, '-c', code])}")
    [attempt] = parley.json("ask", "-h", "mine", "Hi", status=int(exit_code != 0))["attempts"]
    assert (attempt["exit_code"], attempt["signal"]) == (exit_code, signal)
    assert attempt["stderr"].endswith("x ***\n")
    assert len(attempt["stderr"]) == STDERR_CHARACTERS
