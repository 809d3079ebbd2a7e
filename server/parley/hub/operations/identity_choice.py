"""Choosing which of the user's identities carries out a request."""

import asyncio
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from parley.core.errors import ParleyError, UsageError
from parley.engine.sessions.catalog import SessionCatalog
from parley.hub import requests as r
from parley.hub.client import identities
from parley.hub.client.client import POLL_SECONDS, open_client
from parley.hub.client.identity_store import DEFAULT_IDENTITY, IdentityStore
from parley.hub.join_key import JoinKey
from parley.hub.operations import membership, sharing
from parley.hub.results import Knocks


async def identity_for(request: r.Request[Any], identity: str | None) -> str:
    name = identities.requested_identity(identity)
    if isinstance(request, r.Decide):
        return await _asked(request, name)
    room = getattr(request, "room", None)
    if room and isinstance(request, r.Remove | r.Revoke) and (found := _owners(name, room)):
        return found[0]
    if not identities.is_agent(name):
        return await _joiner(request, name) if isinstance(request, r.Join) else name
    if isinstance(request, r.Join) and request.key:
        room = JoinKey.parse(request.key).room
    if room and _is_open_to_every_repository(name, room, joining=isinstance(request, r.Join)):
        return name
    enters_room = isinstance(request, r.Join | r.NewKey) and not getattr(request, "preview", False)
    return identities.identity_in_folder(name, enters_room=enters_room)


def _is_open_to_every_repository(name: str, room_name: str, *, joining: bool) -> bool:
    """Whether an agent's first identity has this room from before it had a repository."""
    with closing(IdentityStore(name)) as first:
        room = first.get(room_name)
        if not room or room.id not in identities.rooms_without_repository(first):
            return False
        return not (joining and room.owner == first.identity.id)


def _owners(name: str, room_name: str | None) -> list[str]:
    """Those whom `name` answers for that own a room, itself first. A person answers for all."""
    family, found = identities.identities_of_agent(name), []
    for local in identities.each_identity():
        owned = [room for room in local.owned() if room_name in (None, room.name, room.id)]
        if owned and (name == DEFAULT_IDENTITY or local.profile in family):
            found.append(local.profile)
    own = identities.identity_in_folder(name)
    return sorted(found, key=lambda profile: profile != own)


async def all_join_requests(request: r.Requests, identity: str | None) -> Knocks:
    """Who asks to join a room of this identity's or, for a person, of any of their agents'."""
    name = identities.requested_identity(identity)
    deadline = time.monotonic() + request.wait

    async def look(profile: str, wait: float) -> Knocks:
        async with open_client(profile) as client:
            found = await membership.join_requests(client, r.Requests(room=request.room, wait=wait))
            found.notes += client.notes
            return found

    while True:
        owners = _owners(name, request.room) or [identities.identity_in_folder(name)]
        knocks, failures = Knocks(requests=[]), []
        for profile in list(owners):
            try:
                found = await look(profile, 0)
            except ParleyError as error:
                failures.append(error)
                owners.remove(profile)
            else:
                knocks.requests += found.requests
                knocks.notes += found.notes
        if not owners:
            raise failures[0]
        knocks.notes += dict.fromkeys(map(str, failures))
        wait = min(deadline - time.monotonic(), POLL_SECONDS)
        if knocks.requests or wait <= 0:
            return knocks
        tasks = [asyncio.create_task(look(profile, wait)) for profile in owners]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)


async def _asked(request: r.Decide, name: str) -> str:
    """The owner of the room that the request is about."""
    owners = _owners(name, request.room) or [identities.identity_in_folder(name)]
    if not owners[1:]:
        return owners[0]
    found, failures = [], []
    for profile in owners:
        try:
            async with open_client(profile) as client:
                await membership.find_request(client, request.room, request.id)
            found.append(profile)
        except ParleyError as error:
            failures.append(error)
    if not found:
        raise failures[0]
    if found[1:]:
        raise UsageError(
            f"{request.id!r} matches requests to {' and '.join(found)}.",
            "Give the whole id and --room, or --as.",
        )
    return found[0]


async def _joiner(request: r.Join, profile: str) -> str:
    """Who joins. An agent started in its user's own room is let in as itself, to be heard there."""
    if not (request.key and request.into):
        return profile
    key = JoinKey.parse(request.key)
    async with open_client(profile) as owner:
        if key.owner != owner.me.id:
            return profile
        panelist = SessionCatalog(Path(request.cwd)).project.roster.panelist(request.into)
        agent = identities.identity_in_folder(
            panelist.agent.name, Path(request.cwd), enters_room=True
        )
        async with open_client(agent) as client:
            asked = await sharing.join(client, r.Join(key=request.key, peek=True))
        if asked.status == "pending":
            await membership.decide(owner, r.Decide(id=asked.id, room=key.room, approve=True))
    return agent
