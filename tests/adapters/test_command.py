import sys

import anyio
import pytest

from parley.adapters.base import AgentError, Spec
from parley.adapters.definitions import AgentDefinition
from parley.adapters.registry import load_agents


def load(command, **more):
    return load_agents({"mine": AgentDefinition(command=command, **more)}, [])["mine"]


def python(code, **more):
    return load([sys.executable, "-I", "-S", "-c", code], **more)


async def ask(agent, folder, prompt="Hello?"):
    async with agent.open(Spec(folder)) as conversation:
        return "".join([event.text async for event in conversation.send(prompt)])


async def test_a_large_prompt_and_a_split_reply_arrive_whole(agents, tmp_path):
    agents.add("mine", reply="né 🙂", fault="split")
    prompt = "żółć 🙂\r\n" * 100_000
    assert await ask(load(agents.command("mine")), tmp_path, prompt) == "né 🙂"
    assert agents.prompts("mine") == [prompt]


async def test_the_reply_streams(agents, tmp_path):
    agents.add("mine", reply=["one", "two"], gate=True)
    async with load(agents.command("mine")).open(Spec(tmp_path)) as conversation:
        events = conversation.send("Count.")
        assert (await anext(events)).text == "one"
        agents.release("mine")
        assert [event.text async for event in events] == ["two"]


@pytest.mark.parametrize(
    ("fault", "kind", "words"),
    [
        ("crash", "crashed", "Something broke. (exit status 1)"),
        ("silent", "no_answer", "gave no answer"),
        (401, "not_logged_in", "401"),
        (429, "rate_limited", "429"),
    ],
)
async def test_a_failure_is_named_with_its_remedy(agents, tmp_path, fault, kind, words):
    agents.add("mine", fault=fault)
    with pytest.raises(AgentError) as caught:
        await ask(load(agents.command("mine")), tmp_path)
    assert caught.value.kind == kind
    assert words in caught.value.cause
    assert caught.value.remedy


async def test_cancelling_ends_a_hung_agent_and_its_child(agents, tmp_path):
    agents.add("mine", fault="hang")
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(ask, load(agents.command("mine")), tmp_path)
        while len(agents.alive()) < 2:
            await anyio.sleep(0.01)
        tasks.cancel_scope.cancel()
    while agents.alive():
        await anyio.sleep(0.01)


async def test_a_flood_can_be_walked_away_from(agents, tmp_path):
    agents.add("mine", fault="flood")
    async with load(agents.command("mine")).open(Spec(tmp_path)) as conversation:
        assert (await anext(conversation.send("Go."))).text.startswith("x")
    assert agents.alive() == []
