"""Answering a queue's jobs with a local agent that has no tools."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass, replace
from functools import partial

from parley.adapters.base import Spec, Waiting
from parley.core.errors import ParleyError, UsageError
from parley.core.process import background
from parley.core.times import DAY
from parley.engine.agents.quotas import Quotas
from parley.engine.agents.roster import Panelist
from parley.engine.execution.rate_limits import resend_when_rate_limited
from parley.engine.execution.reply import Reply
from parley.engine.project import Project, empty_folder
from parley.engine.read_access.policy import empty_policy
from parley.engine.reporting.phrases import waiting
from parley.engine.results import Attempt
from parley.engine.sessions.fit_to_budget import shortened
from parley.engine.storage.database import Database
from parley.hub import requests, wire
from parley.hub.client.client import HubClient, open_client, require_member
from parley.hub.client.connection import UnreachableError
from parley.hub.client.identity_store import Room
from parley.hub.operations.sharing import invite
from parley.hub.results import Shared, peer_label
from parley.hub.signed_documents import MessageBody

MAX_ATTEMPTS = 3
MAX_ANSWER_CHARACTERS = 200_000
JOB_SECONDS = 600
LEASE_SECONDS = 30


@dataclass
class Worker:
    """Takes jobs from a queue one at a time, and posts an agent's answer to each."""

    client: HubClient
    panelist: Panelist
    spec: Spec  # in an empty folder, with no tools
    report: Callable[[str], None]
    daily_cap: int
    quotas: Quotas

    def __post_init__(self) -> None:
        if not self.panelist.agent.toolless:
            raise UsageError(
                f"{self.panelist.agent.title} cannot run without tools, so it cannot be offered.",
                "Choose another agent, or an endpoint.",
            )

    async def open_queue(self, queue: str) -> tuple[Room, Shared | None]:
        """Return the queue, and a key to it if it had to be created."""
        made = None
        if not self.client.store.find_room(queue):
            made = await invite(self.client, requests.Invite(room=queue, queue=True))
            made.notes += self.client.notes
        room = await self.client.member_room(queue)
        if room.kind != "queue":  # a channel may be open to any holder of a key
            raise UsageError(f"{room.name} is not a queue.", "Choose another name.")
        return room, made

    async def serve(self, room: Room) -> None:
        """Answer jobs until the queue is closed or this identity loses access to it."""
        connection = self.client.connection(room.hub)
        while True:
            try:
                call = wire.ClaimJobCall(room=room.id, seconds=LEASE_SECONDS)
                lease = (await connection.call(call, wire.ClaimJobReply)).lease
                # The hub does not announce an expired lease, so ask again now and then.
                wait = 0 if lease else LEASE_SECONDS / 3
                room = require_member(await self.client.refresh(room, wait))
                if lease:
                    await self._run_job(room, lease)
            except (UnreachableError, wire.RefusedError) as error:
                if getattr(error, "code", None) in ("closed", "outsider", "secret", "version"):
                    raise
                self.report(str(error))
                await asyncio.sleep(1)

    async def _run_job(self, room: Room, lease: wire.JobLease) -> None:
        """Answer the leased job, and post the result."""
        store = self.client.store
        found = store.rows(
            "select id, sender, letter from messages where room = ? and seq = ? and kind = 'job'"
            " and id not in (select json_extract(letter, '$.answers') from messages"
            " where room = ? and kind = 'result' and json_extract(letter, '$.answers') not null)",
            *(room.id, lease.seq, room.id),
        )
        result = MessageBody(kind="result", text="That is not a job that is waiting.", failed=True)
        if found:  # only what a member signed is run, and only once
            result.answers, sender, body = found[0]
            job = MessageBody.model_validate_json(body)
            self.report(f"Job #{lease.seq} from {peer_label(job.name, sender)}.")
            if not (answered := await self._answer_while_leased(room, lease, job.text)):
                self.report(f"Job #{lease.seq} was withdrawn, or went to another worker.")
                return
            result.text, result.failed = answered
        await self.client.post(room, result, finishes=lease)

    async def _answer_while_leased(
        self, room: Room, lease: wire.JobLease, prompt: str
    ) -> tuple[str, bool] | None:
        """Renew the lease while the agent answers. Return None if the lease is lost."""
        async with background() as tasks:

            async def renew() -> None:
                call = wire.ClaimJobCall(room=room.id, seconds=LEASE_SECONDS, renew=lease)
                with suppress(ParleyError):
                    while True:
                        await asyncio.sleep(LEASE_SECONDS / 3)
                        await self.client.connection(room.hub).call(call, wire.ClaimJobReply)
                tasks.cancel_scope.cancel()

            tasks.start_soon(renew)
            return await self._answer(room, lease, prompt)
        return None  # type: ignore[unreachable, unused-ignore]

    async def _answer(self, room: Room, lease: wire.JobLease, prompt: str) -> tuple[str, bool]:
        """Run the agent. Return the text to post, and whether it reports a failure."""
        if lease.attempt > MAX_ATTEMPTS:
            return f"{MAX_ATTEMPTS} workers took the job and none finished it.", True
        if not self.client.store.rows(
            "insert into jobs_run select ?, ? where ? >"
            " (select count(*) from jobs_run where room = ? and at > ?) returning 1",
            *(room.id, time.time(), self.daily_cap, room.id, time.time() - DAY),
        ):
            return f"The worker has reached its cap of {self.daily_cap} jobs a day.", True
        agent = self.panelist.agent
        reply = Reply(Attempt(target=self.panelist.label, agent=agent.name), self.quotas)
        opener = partial(agent.open, self.spec)
        try:
            async with (
                asyncio.timeout(JOB_SECONDS),
                resend_when_rate_limited(opener, multi_turn=agent.multi_turn) as conversation,
            ):
                async for step in reply.read(conversation, prompt):
                    if isinstance(step, Waiting):
                        self.report(f"The agent is {waiting(step.reason)}.")
        except (ParleyError, TimeoutError) as error:
            self.report(str(error) or "The job timed out.")  # not posted: it may name local paths
            return f"The worker's agent failed: {getattr(error, 'kind', 'timed_out')}.", True
        return shortened(reply.attempt.text, MAX_ANSWER_CHARACTERS), False


@asynccontextmanager
async def open_worker(
    target: str, daily_cap: int, report: Callable[[str], None], identity: str | None = None
) -> AsyncIterator[Worker]:
    """Make a worker whose agent runs in an empty folder, with no tools."""
    with closing(Database()) as database:
        folder = empty_folder(database)
        project = Project(folder, database)
        panelist = project.roster.panelist(target)
        spec = replace(panelist.spec(folder), tools=False, policy=empty_policy(project, folder))
        async with open_client(identity) as client:
            yield Worker(client, panelist, spec, report, daily_cap, Quotas(database))
