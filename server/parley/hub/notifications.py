"""Telling a person, once, of what needs them."""

import asyncio
from collections.abc import AsyncIterator

from parley.hub.client.client import HubClient
from parley.hub.client.connection import UnreachableError
from parley.hub.client.identity_store import Room
from parley.hub.operations.membership import stored_join_requests
from parley.hub.results import Knock

WAIT_SECONDS = 5  # a room that was made meanwhile is not among those being waited on


async def watch_notifications(
    client: HubClient, *, only_requests: bool
) -> AsyncIterator[Knock | Room | int]:
    """Yield what is new.

    That is each request to join, each room whose owner has answered this identity's own request,
    and the count of unread messages when it stops being zero.
    """
    local = client.local
    told: list[Knock] = []
    awaited: set[str] = set()  # kept here too, so that each window hears the answer
    before = 0
    while True:
        knocks = stored_join_requests(client)
        for knock in knocks:
            if knock not in told:
                yield knock
        told = knocks
        if not only_requests:
            ((unread,),) = local.rows("select count(*) from messages where not read")
            awaited |= {room.id for room in local.rooms() if local.fact(f"awaits {room.id}")}
            answered = [room for room in map(local.room, awaited) if room.state != "pending"]
            for room in answered:
                awaited.remove(room.id)
                local.note(f"awaits {room.id}", "")
                if room.state != "left":
                    yield room
            if unread and not before and not any(room.state == "member" for room in answered):
                yield unread
            before = unread
        try:
            if only_requests and not local.owned():
                await asyncio.sleep(WAIT_SECONDS)
            else:
                await client.refresh_all(WAIT_SECONDS)
        except UnreachableError:
            await asyncio.sleep(WAIT_SECONDS)
