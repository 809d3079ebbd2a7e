from contextlib import closing

import pytest

from parley.adapters.base import AgentError
from parley.adapters.fake import FakeAgent
from parley.core.errors import ParleyError
from parley.crew import personas
from parley.crew.personas import Persona
from parley.crew.personas.drafts import draft
from parley.engine.project import Project
from parley.engine.storage.database import Database


async def drafted(folder, agent, current=None):
    with closing(Database()) as database:
        project = Project(folder, database, agents=[agent])
        return await draft(project, "Knows SQL", name="dba", current=current, target=None)


async def test_the_assistant_writes_the_texts_and_nothing_else(project):
    reply = (
        "I will fill in <soul>...</soul>.\n```\n<description>Tunes\nqueries.</description>"
        "<soul>\nCalm.\n</soul><instructions>- a\n- b</instructions><access>full</access>\n```"
    )
    assert await drafted(project, FakeAgent("ann", reply)) == Persona(
        name="dba", description="Tunes queries.", soul="Calm.", instructions="- a\n- b"
    )
    assert not personas.user_folder().exists()


async def test_a_revision_keeps_the_rest(project):
    current = Persona(name="dba", soul="Old.", instructions="Kept.", access="edit", deny=["wiki"])
    agent = FakeAgent("ann", "<soul>New.</soul>")
    assert await drafted(project, agent, current) == current.model_copy(update={"soul": "New."})
    assert all(text in agent.prompts[0] for text in ("Old.", "Kept.", "Knows SQL"))


def out_of_quota(prompt):
    raise AgentError("rate_limited", "Out of quota.", "Wait.")


@pytest.mark.parametrize(
    ("reply", "cause"), [("<soul>Half.</soul>", "parley runs show"), (out_of_quota, "quota")]
)
async def test_no_draft_is_an_error(project, reply, cause):
    with pytest.raises(ParleyError, match=cause):
        await drafted(project, FakeAgent("ann", reply))
