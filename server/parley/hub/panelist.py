"""The target `hub:QUEUE`, which has a worker on the hub answer the prompt."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

import anyio

from parley.adapters.base import (
    Agent,
    AgentError,
    AgentEvent,
    AgentStatus,
    Conversation,
    Invocation,
    Spec,
    Text,
)
from parley.core.errors import ParleyError, UsageError
from parley.core.text import headline
from parley.hub import wire
from parley.hub.client.client import HubClient, open_client
from parley.hub.client.identities import identity_in_folder
from parley.hub.client.identity_store import IdentityStore
from parley.hub.operations.messages import mark_read, select_messages
from parley.hub.results import Message
from parley.hub.signed_documents import MessageBody


class QueueAgent(Agent):
    """An agent that posts each prompt as a job to a queue, and waits for the result."""

    def __init__(self, queue: str) -> None:
        self.name = self.title = self.vendor = f"hub:{queue}"
        with closing(IdentityStore(identity_in_folder())) as store:
            self._room = store.room(queue)
        if self._room.grant and self._room.kind != "queue":
            raise UsageError(f"{queue} is not a queue.", "`parley hub serve` makes one.")

    def status(self) -> AgentStatus:
        return AgentStatus(
            name=self.name, title=self.title, vendor=self.vendor, state="ready", read_only=True
        )

    def invocation(self, spec: Spec) -> Invocation:
        return Invocation(command=self._room.hub, args=[self._room.name])

    @asynccontextmanager
    async def open(self, spec: Spec) -> AsyncIterator[Conversation]:
        if spec.access != "read":
            raise AgentError("refused", f"{self.name} has no tools, so it cannot edit.", "")
        yield self

    async def send(self, prompt: str) -> AsyncGenerator[AgentEvent]:
        try:
            async with open_client() as client:
                result = await self._run_job(client, prompt)
        except ParleyError as cause:
            raise AgentError("refused", cause.cause, cause.remedy) from cause
        if result.failed or not result.text.strip():
            said = headline(result.text, 200)
            raise AgentError("no_answer", f"{self.name} said {said!r}", "Ask whoever runs it.")
        yield Text(result.text)

    async def _run_job(self, client: HubClient, prompt: str) -> Message:
        """Post the job and wait for its result. The job is withdrawn if the wait is cancelled."""
        room = await client.member_room(self._room.id)
        store = client.store
        job, seq = await client.post(room, MessageBody(kind="job", text=prompt))

        def results() -> list[Message]:
            where = "room = ? and json_extract(letter, '$.answers') = ?"
            return select_messages(store, where, room.id, job)

        try:
            await client.wait_until(
                lambda: results() or not store.room(room.id).is_active, room, float("inf")
            )
        except BaseException:
            # Nobody should spend tokens on an answer that is no longer wanted.
            with anyio.move_on_after(3, shield=True), suppress(ParleyError):
                await client.connection(room.hub).send(wire.WithdrawJobCall(room=room.id, seq=seq))
            raise
        if not (found := results()):
            raise ParleyError(f"{room.name} was closed, or you were removed from it.")
        mark_read(store, found)
        return found[0]
