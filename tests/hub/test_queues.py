"""Workers run in this process, on an endpoint that is the mock model API."""

import asyncio
from contextlib import asynccontextmanager, closing

import pytest

from parley.core.errors import UsageError
from parley.engine.agents.quotas import Quotas
from parley.engine.requests import AskRequest
from parley.engine.storage.database import Database
from parley.hub import wire
from parley.hub.client.client import open_client
from parley.hub.signed_documents import MessageBody
from parley.hub.worker import open_worker
from tests.support.command import configure
from tests.support.engine import carry_out, review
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
async def serving(target="local:m", cap=9, queue="review"):
    async with open_worker(target, cap, print, "alice") as worker:
        room, _ = await worker.open_queue(queue)
        task = asyncio.create_task(worker.serve(room))
        yield
        task.cancel()
        await asyncio.wait([task])


def ask(project):
    return carry_out(AskRequest(agent="hub:review", prompt="Is it right?"), project)


async def test_a_remote_panelist_answers_up_to_its_cap(model, project):
    async with serving(cap=1):
        first, second = await ask(project), await ask(project)
    assert first.answer == "Remote answer."
    assert "cap of 1 jobs a day" in second.attempts[0].error
    assert len(model.requests) == 1


async def test_a_result_goes_to_the_inbox_of_whoever_sent_the_job(model, project, bob):
    async with serving():
        await bob.SendMessage(room="review", text="Look at this.", job=True)
        assert await bob.reads(wait=120) == ["Remote answer."]
        await ask(project)
    assert await Person("me").reads() == await bob.reads() == []


async def test_a_dead_workers_job_goes_to_another(model, project, bob):
    asking = asyncio.create_task(ask(project))
    async with open_client("bob") as dead:
        room, lease = await dead.member_room("review"), None
        while not lease:
            await dead.refresh(room, 1)
            claim = wire.ClaimJobCall(room=room.id, seconds=1e-6)
            lease = (await dead.connection().call(claim, wire.ClaimJobReply)).lease
        async with serving():
            assert (await asking).answer == "Remote answer."
        with pytest.raises(wire.RefusedError, match="no longer yours"):
            await dead.post(room, MessageBody(kind="result", text="Late."), finishes=lease)


async def test_a_job_that_nobody_waits_for_is_withdrawn(model, project):
    async with open_client("bob") as client:
        room = await client.member_room("review")
        asking = asyncio.create_task(ask(project))
        await client.wait_until(lambda: client.store.room("review").seen.seq, room, 120)
        await Person("me").ListRooms()
        asking.cancel()
        await asyncio.wait([asking])
        claim = wire.ClaimJobCall(room=room.id, seconds=9)
        assert (await client.connection().call(claim, wire.ClaimJobReply)).lease is None


@pytest.mark.parametrize("target", ["codex", "opencode"])
async def test_an_agent_that_keeps_tools_cannot_be_offered(model, target):
    with pytest.raises(UsageError, match="cannot run without tools"):
        async with serving(target):
            pass


async def test_a_queue_has_no_open_keys(model, alice):
    with pytest.raises(UsageError, match="approved senders"):
        await alice.Invite(room="review", approval=False)


async def test_only_a_queue_is_served(model, alice):
    await alice.Invite(room="open", approval=False)
    with pytest.raises(UsageError, match="not a queue"):
        async with serving(queue="open"):
            pass


async def test_a_panelist_has_the_identity_of_the_mcp_host(model, project, bob, monkeypatch):
    monkeypatch.setenv("PARLEY_MCP_HOST", "codex")
    with pytest.raises(UsageError, match="As codex, you have no room called 'review'"):
        await ask(project)
    monkeypatch.setenv("PARLEY_MCP_HOST", "bob")
    async with serving():
        assert (await ask(project)).answer == "Remote answer."
    assert (await bob.Receive(all=True)).messages[0].sender == bob.id


async def test_the_jobs_of_one_who_left_are_not_run(model, hub, alice, bob):
    await bob.SendMessage(room="review", text="Look at this.", job=True)
    await bob.Leave()
    async with hub.connection(alice.identity) as connection:
        claim = wire.ClaimJobCall(room=alice.room("review").id, seconds=9)
        assert (await connection.call(claim, wire.ClaimJobReply)).lease is None


async def test_a_nested_project_file_allows_or_bars_a_queue(model, project):
    for folder, allowed in (("open", "hub:review"), ("closed", "claude")):
        (project / folder).mkdir()
        (project / folder / ".parley.toml").write_text(f"allowed_agents = ['{allowed}']")
        (project / folder / "a.py").write_text(f"{folder}_marker = 1\n")
    model.script = Script('{"findings": []}')
    async with serving():
        result = await review(project, "open/a.py", "closed/a.py", panel="hub:review")
    (skipped,) = result.skipped
    assert skipped.reason == "closed/.parley.toml does not allow hub:review"
    assert "open_marker" in model.requests[0].text
    assert "closed_marker" not in model.requests[0].text


async def test_a_job_is_given_up_after_three_workers_have_died(model, project):
    asking = asyncio.create_task(ask(project))
    async with open_client("bob") as dying:
        room, deaths = await dying.member_room("review"), 0
        while deaths < 3:
            await dying.refresh(room, 0.05)
            claim = wire.ClaimJobCall(room=room.id, seconds=1e-6)
            deaths += bool((await dying.connection().call(claim, wire.ClaimJobReply)).lease)
    async with serving():
        assert "3 workers took the job" in (await asking).attempts[0].error
    assert model.requests == []


async def test_a_worker_remembers_a_spent_quota(model, project):
    model.script = Script(status=429, headers={"Retry-After": "7200"})
    async with serving():
        assert "rate_limited" in (await ask(project)).attempts[0].error
    with closing(Database()) as database:
        assert Quotas(database).limits("local")


async def test_a_workers_agent_gets_no_channels_token(model, project, impostors, monkeypatch):
    monkeypatch.setenv("BOT", "dummy")
    configure('crew.channels.phone = { kind = "telegram", token_env = "BOT" }')
    async with serving("claude"):
        await ask(project)
    assert {"BOT", "ANTHROPIC_API_KEY"} & impostors.calls[-1]["env"].keys() == {"ANTHROPIC_API_KEY"}
