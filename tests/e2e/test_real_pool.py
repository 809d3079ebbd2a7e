"""The real CLIs, started ahead of need."""

import json

import pytest

from parley.adapters.registry import BUILT_IN
from tests.support.command import PARLEY
from tests.support.editor import editor_on, until
from tests.support.mock_model import Script
from tests.support.real_clis import NAMES, read_call, started
from tests.support.samples import VERDICT

pytestmark = pytest.mark.sealed


async def test_waiting_agents_spend_nothing_keep_nothing_and_leave_nothing(
    project, home, model, real_agents, parley
):
    model.script = Script(VERDICT)
    async with editor_on(project, command=PARLEY) as editor:
        for question in ("FIRST QUESTION", "SECOND QUESTION"):
            await editor.command("prepare")
            await until(lambda: len(started(home)) >= 4)
            assert len(model.requests) in (0, 4)
            assert (await editor.command("fuse", prompt=question))["status"] == "complete"
        assert ["FIRST" in request.text for request in model.requests] == [True] * 4 + [False] * 4
        # The two that answered, and the one that now waits.
        await until(lambda: len(list(home.glob(".gemini/tmp/parley-default*/chats/*"))) >= 3)
    await until(lambda: not real_agents.alive())
    assert len(model.requests) == 8
    assert json.loads(parley("resume", "--list", "--all", "--json").stdout) == []
    assert not [*home.glob(".claude/projects/*/*.jsonl"), *home.glob(".codex/sessions/**/*.jsonl")]
    assert all(path.name.startswith("parley") for path in home.glob(".gemini/tmp/*/"))


@pytest.mark.parametrize("name", [name for name, cli in BUILT_IN.items() if cli.fingerprint])
async def test_the_agent_that_waited_is_the_one_that_answers(
    name, project, home, model, real_agents
):
    def script(_):
        answering.append(set(started(home)))
        return Script()

    answering, model.script = [], script
    async with editor_on(project, command=PARLEY) as editor:
        await editor.command("ask", agent=name, prompt="Why?")
        waiting = await until(lambda: started(home).keys() - answering[0])
        assert (await editor.command("ask", agent=name, prompt="Why?"))["status"] == "complete"
    assert waiting & answering[1]
    assert len(model.requests) == 2


@pytest.mark.parametrize("name", NAMES)
def test_a_judge_cannot_read_files(name, project, model, real_agents, parley, agents):
    (project / "notes.txt").write_text("NOT IN THE PROMPT")
    agents.add("a", "Yes.")
    model.script = Script(VERDICT, calls=[read_call(name, project / "notes.txt")])
    assert parley.json("fuse", "Why?", "--panel", "a,a", "--judge", name)["judge"] == name
    assert len(model.requests) == 2
    assert "NOT IN THE PROMPT" not in model.requests[-1].text
