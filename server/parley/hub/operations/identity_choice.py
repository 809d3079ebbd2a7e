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


async def identity_for(request: r.HubRequest[Any], identity: str | None) -> str:
    """Return the name of the identity that should carry out the request."""
    name = identities.requested_identity(identity)
    if isinstance(request, r.DecideJoin):
        return await _owner_to_decide(request, name)
    room = getattr(request, "room", None)
    if room and isinstance(request, r.Remove | r.Revoke) and (found := _owners(name, room)):
        return found[0]
    if not identities.is_agent(name):
        return await _joining_identity(request, name) if isinstance(request, r.Join) else name
    if isinstance(request, r.Join) and request.key:
        room = JoinKey.parse(request.key).room
    if room and _is_open_to_every_repository(name, room, joining=isinstance(request, r.Join)):
        return name
    is_preview = isinstance(request, r.Share) and request.preview
    enters_room = isinstance(request, r.Join | r.KeyRequest) and not is_preview
    own = identities.identity_in_folder(name, enters_room=enters_room)
    with closing(IdentityStore(own)) as store:
        if not room or store.find_room(room) or isinstance(request, r.Join):
            return own
    left = identities.rooms_without_folder(name)  # this may be that folder, renamed
    return next((holder for holder, one in left if room in (one.id, one.name)), own)


def notes_on_other_rooms(store: IdentityStore, identity: str | None) -> list[str]:
    """Tell an agent about its rooms whose folder was renamed or removed."""
    left = identities.rooms_without_folder(identities.requested_identity(identity))
    names = ", ".join(room.name for holder, room in left if holder != store.identity_name)
    return [f"Name a room to use one from a folder that is gone: {names}."] if names else []


def _is_open_to_every_repository(name: str, room_name: str, *, joining: bool) -> bool:
    """Whether an agent's first identity has this room from before it had a repository."""
    with closing(IdentityStore(name)) as first:
        room = first.find_room(room_name)
        if not room or room.id not in identities.rooms_without_repository(first):
            return False
        return not (joining and room.owner == first.identity.id)


def _owners(name: str, room_name: str | None) -> list[str]:
    """Return the identities that own the room and that `name` may act for, its own first.

    The user may act for all of them, and an agent for its identities in other repositories.
    """
    family = identities.identities_of_agent(name)
    found = []
    for store in identities.each_identity():
        owned = [room for room in store.owned_rooms() if room_name in (None, room.name, room.id)]
        if owned and (name == DEFAULT_IDENTITY or store.identity_name in family):
            found.append(store.identity_name)
    own = identities.identity_in_folder(name)
    return sorted(found, key=lambda identity_name: identity_name != own)


async def all_join_requests(request: r.ListJoinRequests, identity: str | None) -> Knocks:
    """List who asks to join this identity's rooms and, for the user, their agents' rooms."""
    name = identities.requested_identity(identity)
    deadline = time.monotonic() + request.wait

    async def fetch(identity_name: str, wait: float) -> Knocks:
        async with open_client(identity_name) as client:
            found = await membership.join_requests(
                client, r.ListJoinRequests(room=request.room, wait=wait)
            )
            found.notes += client.notes
            return found

    while True:
        owners = _owners(name, request.room) or [identities.identity_in_folder(name)]
        waiting = Knocks(requests=[])
        failures = []
        for identity_name in list(owners):
            try:
                found = await fetch(identity_name, 0)
            except ParleyError as error:
                failures.append(error)
                owners.remove(identity_name)
            else:
                waiting.requests += found.requests
                waiting.notes += found.notes
        if not owners:
            raise failures[0]
        waiting.notes += dict.fromkeys(map(str, failures))
        wait = min(deadline - time.monotonic(), POLL_SECONDS)
        if waiting.requests or wait <= 0:
            return waiting
        tasks = [asyncio.create_task(fetch(identity_name, wait)) for identity_name in owners]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)


async def _owner_to_decide(request: r.DecideJoin, name: str) -> str:
    """Return the identity that owns the room which the joiner has asked for."""
    owners = _owners(name, request.room) or [identities.identity_in_folder(name)]
    if len(owners) == 1:
        return owners[0]
    found = []
    failures = []
    for identity_name in owners:
        try:
            async with open_client(identity_name) as client:
                await membership.find_request(client, request.room, request.id)
            found.append(identity_name)
        except ParleyError as error:
            failures.append(error)
    if not found:
        raise failures[0]
    if len(found) > 1:
        raise UsageError(
            f"{request.id!r} matches requests to {' and '.join(found)}.",
            "Give the whole id and --room, or --as.",
        )
    return found[0]


async def _joining_identity(request: r.Join, identity_name: str) -> str:
    """Return the identity that joins.

    An agent that is started in its user's own room joins as itself and is approved at once. As the
    user, what it wrote would not be new to the user.
    """
    if not (request.key and request.into):
        return identity_name
    key = JoinKey.parse(request.key)
    async with open_client(identity_name) as owner:
        if key.owner != owner.me.id:
            return identity_name
        folder = Path(request.cwd)
        panelist = SessionCatalog(folder).project.roster.panelist(request.into)
        agent = identities.identity_in_folder(panelist.agent.name, folder, enters_room=True)
        async with open_client(agent) as client:
            asked = await sharing.join(client, r.Join(key=request.key, peek=True))
        if asked.status == "pending":
            await membership.decide(owner, r.DecideJoin(id=asked.id, room=key.room, approve=True))
    return agent
