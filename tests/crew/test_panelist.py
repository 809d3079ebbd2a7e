import json
from contextlib import closing

import pytest

from parley.adapters.base import AgentError, Spec
from parley.adapters.fake import FakeAgent
from parley.core.errors import UsageError
from parley.crew import personas
from parley.crew.panelist import PersonaAgent
from parley.crew.personas import Persona
from parley.engine.agents.roster import Panelist
from parley.engine.agents.targets import Target
from parley.engine.operations import plan
from parley.engine.project import Project
from parley.engine.requests import AskRequest, CompareRequest, FuseRequest
from parley.engine.storage.database import Database
from tests.support.command import configure
from tests.support.engine import carry_out, review


def test_a_review_names_its_sources_by_persona_and_loads_no_daemon(parley, agents, monkeypatch):
    agents.add("ann", json.dumps({"path": "ledger.py", "line": 1, "message": "It leaks."}))
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    done = parley("review", "ledger.py", "--panel", "crew:security,crew:perf", "--format", "json")
    [finding] = json.loads(done.stdout)["findings"]
    assert sorted(finding["sources"]) == ["crew:perf", "crew:security"]
    for name, prompt in zip(("perf", "security"), sorted(agents.prompts("ann")), strict=True):
        assert prompt.startswith(personas.prompt_section(personas.load(name)))
    assert "parley.crew.personas" in done.stderr
    assert "sqlalchemy" not in done.stderr
    assert "dbos" not in done.stderr


async def test_a_fuse_gives_each_persona_its_agent_and_its_skills(project, agents, home):
    agents.add("ann")
    agents.add("bob")
    configure('default_agent = "bob"')
    (skill := home / "parley" / "skills" / "sql" / "SKILL.md").parent.mkdir(parents=True)
    skill.write_text("Explain first.")
    personas.save(Persona(name="zoe", target="ann", deny=["sql"]))
    result = await carry_out(FuseRequest(prompt="Why?", panel="crew:zoe,crew:perf"), project)
    assert (result.status, result.panel) == ("complete", ["crew:zoe", "crew:perf"])
    assert "Explain first." in agents.prompts("bob")[0]
    assert "Explain first." not in agents.prompts("ann")[0]


async def test_a_persona_can_be_the_default_agent(project, agents):
    agents.add("ann", "Here.")
    configure('default_agent = "crew:perf"')
    result = await carry_out(AskRequest(prompt="Who?"), project)
    assert (result.panel, result.answer) == (["crew:perf"], "Here.")


async def test_allowed_agents_binds_the_agent_behind_it(project, agents):
    agents.add("ann", '{"findings": []}')
    personas.save(Persona(name="zoe", target="ann"))
    (project / ".parley.toml").write_text('allowed_agents = ["crew:zoe"]')
    with pytest.raises(UsageError, match="ann is not in this project's allowed_agents"):
        await review(project, "ledger.py", panel="crew:zoe")

    (project / ".parley.toml").write_text('allowed_agents = ["ann"]')
    (project / "vault").mkdir()
    (project / "vault" / ".parley.toml").write_text('allowed_agents = ["claude"]')
    (project / "vault" / "core.py").write_text("crown = 'jewels'\n")
    result = await review(project, ".", panel="crew:zoe")
    assert "does not allow ann" in str(result.skipped)
    assert ["jewels" in prompt for prompt in agents.prompts("ann")] == [False]


async def test_even_a_builder_cannot_edit(repo, project, agents):
    agents.add("ann")
    with pytest.raises(UsageError, match="crew:builder cannot be given edit"):
        await carry_out(CompareRequest(prompt="Go.", panel="crew:builder", write=True), project)


@pytest.mark.parametrize(("written", "effort"), [("crew:zoe", "low"), ("crew:zoe@high", "high")])
def test_it_has_its_agents_model_effort_and_status(project, written, effort):
    personas.save(Persona(name="zoe", target="claude:opus@low", access="full"))
    with closing(Database()) as database:
        roster = Project(project, database).roster
        panelist, plain = roster.panelist(written), roster.panelist(f"claude:opus@{effort}")
        assert panelist.agent.invocation(panelist.spec(project)) == plain.agent.invocation(
            plain.spec(project)
        )
        assert panelist.agent.status() == plain.agent.status()


async def test_an_agent_that_could_write_works_in_a_copy(project):
    actor = FakeAgent("ann", "Yes.")
    unproven = actor.status().model_copy(update={"read_only": False})
    actor.status = lambda: unproven
    panelist = PersonaAgent(Persona(name="zoe"), Panelist("ann", actor, Target("ann")))
    with closing(Database()) as database:
        run = await plan(AskRequest(prompt="?", agent="ann"), project, database, agents=[panelist])
        result = await run.execute()
    assert (result.answer, "throwaway copy" in result.notes[0]) == ("Yes.", True)


async def test_only_the_first_prompt_has_the_character(project):
    actor = FakeAgent("ann", "Yes.")
    panelist = PersonaAgent(
        Persona(name="zoe", soul="Calm."), Panelist("ann", actor, Target("ann"))
    )
    async with panelist.open(Spec(project)) as conversation:
        for prompt in ("One?", "Two?"):
            await anext(conversation.send(prompt))
    assert ["Calm." in prompt for prompt in actor.prompts] == [True, False]
    with pytest.raises(AgentError, match="only read"):
        await panelist.open(Spec(project, access="edit")).__aenter__()
