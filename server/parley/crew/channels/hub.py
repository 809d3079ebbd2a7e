"""The channel for hub rooms and direct messages. It has a hub identity of its own."""

import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import NoReturn

from parley.core.errors import UsageError
from parley.core.model import Model
from parley.crew.channels.base import Hear, Incoming, Setup
from parley.hub import requests, wire
from parley.hub.client.client import POLL_SECONDS, HubClient, open_client
from parley.hub.operations import messages
from parley.hub.results import Message


@asynccontextmanager
async def connect(setup: Setup) -> AsyncIterator["HubChannel"]:
    setup.options(Model)  # refuses any option, as this channel has none
    async with open_client(f"crew-{setup.name}") as client:
        hub = HubChannel(client)
        await hub.catch_up(0)
        yield hub


class HubChannel:
    """A `Channel` on the hub. A conversation is a room, or the sender of a direct message."""

    limit = wire.MESSAGE_BYTES // 8  # which leaves room for UTF-8, JSON and a signature

    def __init__(self, client: HubClient) -> None:
        self._client = client
        self._store = client.store

    async def listen(self, hear: Hear) -> NoReturn:
        while True:
            for message in self._unread():
                if message.kind == "text" or message.your_turn:
                    is_direct = self._store.room(message.room).kind == "direct"
                    where = message.sender if is_direct else message.room
                    name = f"{message.sender}:{message.id}"  # each sender chooses its own ids
                    await hear(Incoming(name, where, message.sender, message.text))
                messages.mark_read(self._store, [message])
            await self.catch_up(POLL_SECONDS)

    async def send(self, conversation: str, text: str, buttons: Mapping[str, str]) -> str:
        where = "to" if re.fullmatch("[0-9a-f]{64}", conversation) else "room"
        request = requests.SendMessage.model_validate({"text": text, where: conversation})
        async with open_client(self._store.identity_name) as client:  # the other one is polling
            return (await messages.send(client, request)).id

    async def catch_up(self, wait: float) -> None:
        """Fetch new messages, and wait up to `wait` seconds if there are none."""
        store = self._store
        if not (store.directory_hubs() or any(room.is_active for room in store.rooms())):
            raise UsageError(
                "It is in no room.", f"Run `parley join KEY --as {store.identity_name}`."
            )
        await self._client.refresh_all(0 if self._unread() else wait)
        # A new member is given all that a room ever held, and none of that was said to the crew.
        for room in store.rooms():
            known = f"crew:{room.id}"
            if room.keys and room.kind != "direct" and not store.fact(known):
                messages.mark_read(store, messages.select_messages(store, "room = ?", room.id))
                store.set_fact(known, "read")

    def _unread(self) -> list[Message]:
        return messages.select_messages(self._store, "not read")
