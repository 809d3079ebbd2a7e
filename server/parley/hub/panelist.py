"""The target `hub:NAME`: whichever worker takes the job from that queue."""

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
from parley.hub.operations import messages
from parley.hub.results import Message
from parley.hub.signed_documents import MessageBody


class Panelist(Agent):
    def __init__(self, queue: str) -> None:
        self.name = self.title = self.vendor = f"hub:{queue}"
        with closing(IdentityStore(identity_in_folder())) as local:
            self._room = local.room(queue)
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
                result = await self._ask(client, prompt)
        except ParleyError as cause:
            raise AgentError("refused", cause.cause, cause.remedy) from cause
        if result.failed or not result.text.strip():
            said = headline(result.text, 200)
            raise AgentError("no_answer", f"{self.name} said {said!r}", "Ask whoever runs it.")
        yield Text(result.text)

    async def _ask(self, client: HubClient, prompt: str) -> Message:
        room, local = await client.enter(self._room.id), client.local
        job, seq = await client.post(room, MessageBody(kind="job", text=prompt))
        answer = ("room = ? and json_extract(letter, '$.answers') = ?", room.id, job)
        try:
            await client.until(
                lambda: messages.select_messages(local, *answer) or not local.room(room.id).live,
                room,
                float("inf"),
            )
        except BaseException:
            # Nobody should spend tokens on an answer that is no longer wanted.
            with anyio.move_on_after(3, shield=True), suppress(ParleyError):
                await client.link(room.hub).tell(wire.WithdrawJobCall(room=room.id, seq=seq))
            raise
        if not (found := messages.select_messages(local, *answer)):
            raise ParleyError(f"{room.name} was closed, or you were removed from it.")
        messages.mark_read(local, found)
        return found[0]
