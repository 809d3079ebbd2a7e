"""Telling a person, once, of what needs them."""

import asyncio
from collections.abc import AsyncIterator

from parley.hub.client.client import Client
from parley.hub.client.link import UnreachableError
from parley.hub.operations.membership import pending
from parley.hub.results import Knock

WAIT_SECONDS = 5  # a room that was made meanwhile is not among those being waited on


async def arrivals(client: Client) -> AsyncIterator[Knock | int]:
    """Each new request to join, and the count of unread messages when it stops being zero."""
    told: list[Knock] = []
    before = 0
    while True:
        knocks = pending(client)
        for knock in knocks:
            if knock not in told:
                yield knock
        ((unread,),) = client.local.rows("select count(*) from messages where not read")
        if unread and not before:
            yield unread
        told, before = knocks, unread
        try:
            await client.refresh_all(WAIT_SECONDS)
        except UnreachableError:
            await asyncio.sleep(WAIT_SECONDS)
