"""Watching a hub for the events that an editor tells its user about."""

import asyncio
from collections.abc import AsyncIterator

from parley.hub.client.client import HubClient
from parley.hub.client.connection import UnreachableError
from parley.hub.client.identity_store import Room
from parley.hub.operations.membership import stored_join_requests
from parley.hub.results import Knock

WAIT_SECONDS = 5  # short, because a wait does not cover rooms that are made during it


async def watch_notifications(
    client: HubClient, *, only_requests: bool
) -> AsyncIterator[Knock | Room | int]:
    """Yield each event once.

    An event is a request to join, a room whose owner has answered this identity's own request, or
    the number of unread messages when it stops being zero.
    """
    store = client.store
    announced: list[Knock] = []
    awaited: set[str] = set()  # kept here too, so that each window hears the answer
    unread_before = 0
    while True:
        waiting = stored_join_requests(client)
        for join_request in waiting:
            if join_request not in announced:
                yield join_request
        announced = waiting
        if not only_requests:
            ((unread,),) = store.rows("select count(*) from messages where not read")
            awaited |= {room.id for room in store.rooms() if store.fact(f"awaits {room.id}")}
            answered = [room for room in map(store.room, awaited) if room.state != "pending"]
            for room in answered:
                awaited.remove(room.id)
                store.set_fact(f"awaits {room.id}", "")
                if room.state != "left":
                    yield room
            was_let_in = any(room.state == "member" for room in answered)
            if unread and not unread_before and not was_let_in:
                yield unread
            unread_before = unread
        try:
            if only_requests and not store.owned_rooms():
                await asyncio.sleep(WAIT_SECONDS)
            else:
                await client.refresh_all(WAIT_SECONDS)
        except UnreachableError:
            await asyncio.sleep(WAIT_SECONDS)
