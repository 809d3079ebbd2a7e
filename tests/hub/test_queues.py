"""Workers run in this process, on an endpoint that is the mock model API."""

import asyncio
from contextlib import asynccontextmanager, closing

import pytest

from parley.core.errors import UsageError
from parley.engine.database import Database
from parley.engine.project import Project
from parley.engine.requests import AskRequest
from parley.hub import wire
from parley.hub.client.client import open_client
from parley.hub.documents import Letter
from parley.hub.worker import Worker
from tests.support.command import configure
from tests.support.engine import carry_out
from tests.support.hub import Person
from tests.support.mock_model import MockModel, Script


@pytest.fixture
async def model(alice, bob):
    """alice owns the queue, review. bob and the default identity are in it."""
    await alice.admit((await alice.Invite(room="review", queue=True)).key, bob, Person("me"))
    with MockModel() as mock:
        mock.script = Script("Remote answer.")
        configure(f'[agents.local]\nbase_url = "{mock.url}/v1"')
        yield mock


@asynccontextmanager
async def serving(project, target="local:m", cap=9):
    with closing(Database()) as database:
        seat = Project(project, database).roster.seat(target)
    async with open_client("alice") as client:
        worker = Worker(client, seat, project, cap, 3, print)
        task = asyncio.create_task(worker.serve(await client.enter("review")))
        yield
        task.cancel()
        await asyncio.wait([task])


def ask(project):
    return carry_out(AskRequest(agent="hub:review", prompt="Is it right?"), project)


async def test_a_remote_panelist_answers_up_to_its_cap(model, project):
    async with serving(project, cap=1):
        first, second = await ask(project), await ask(project)
    assert first.answer == "Remote answer."
    assert "cap of 1 jobs a day" in second.attempts[0].error
    assert len(model.requests) == 1


async def test_a_result_goes_to_the_inbox_of_whoever_sent_the_job(model, project, bob):
    async with serving(project):
        await bob.Send(room="review", text="Look at this.", job=True)
        assert await bob.reads(wait=120) == ["Remote answer."]
        await ask(project)
    assert await Person("me").reads() == await bob.reads() == []


async def test_a_dead_workers_job_goes_to_another(model, project, bob):
    asking = asyncio.create_task(ask(project))
    async with open_client("bob") as dead:
        room, lease = await dead.enter("review"), None
        while not lease:
            await dead.refresh(room, 1)
            lease = (
                await dead.link().call(wire.Claim(room=room.id, seconds=1), wire.Claimed)
            ).lease
        async with serving(project):
            assert (await asking).answer == "Remote answer."
        with pytest.raises(wire.RefusedError, match="no longer yours"):
            await dead.post(room, Letter(kind="result", text="Late."), finishes=lease)


async def test_a_job_that_nobody_waits_for_is_withdrawn(model, project):
    async with open_client("bob") as client:
        room = await client.enter("review")
        asking = asyncio.create_task(ask(project))
        await client.until(lambda: client.local.room("review").seen.seq, room, 120)
        await Person("me").Rooms()
        asking.cancel()
        await asyncio.wait([asking])
        claim = wire.Claim(room=room.id, seconds=9)
        assert (await client.link().call(claim, wire.Claimed)).lease is None


@pytest.mark.parametrize("target", ["codex", "opencode"])
async def test_an_agent_that_keeps_tools_cannot_be_offered(model, project, target):
    with pytest.raises(UsageError, match="cannot run without tools"):
        async with serving(project, target):
            pass


async def test_a_queue_has_no_open_keys(model, alice):
    with pytest.raises(UsageError, match="approved senders"):
        await alice.Invite(room="review", approval=False)


async def test_only_a_queue_is_served(model, project, alice):
    await alice.Invite(room="open", approval=False)
    with closing(Database()) as database:
        seat = Project(project, database).roster.seat("local:m")
    async with open_client("alice") as client:
        work = Worker(client, seat, project, 9, 3, print).serve(await client.enter("open"))
        with pytest.raises(UsageError, match="not a queue"):
            await asyncio.wait_for(work, 30)
