"""A room's membership: approving, removing, revoking keys, leaving and closing."""

from parley.core.errors import UsageError
from parley.core.text import count
from parley.hub import crypto, default_hub, requests, wire
from parley.hub.client.client import HubClient
from parley.hub.client.identity_store import Room
from parley.hub.join_key import JoinKey, invite_id_of
from parley.hub.local_process import running_hub
from parley.hub.results import Knock, Knocks, RoomInfo, RoomList, Said, peer_label


async def owned_room(client: HubClient, name: str | None) -> Room:
    """Refresh the named room and return it. Raise unless this identity owns it."""
    if client.store.room(name).owner != client.me.id:
        raise wire.RefusedError("owner")
    return await client.member_room(name)


def stored_join_requests(client: HubClient, room: Room | None = None) -> list[Knock]:
    """Return the waiting requests as they were last fetched, without asking the hub."""
    store = client.store
    names = store.peer_names()
    return [
        Knock(id=agent, name=names[agent], room=one.name, owner=store.identity_name)
        for one in ([room] if room else store.rooms())
        for agent in store.members(one.id, "pending", "approved")
    ]


async def join_requests(client: HubClient, request: requests.ListJoinRequests) -> Knocks:
    """Fetch the requests to join this identity's rooms, waiting for one if asked to."""
    room = client.store.room(request.room) if request.room else None
    found = await client.wait_until(lambda: stored_join_requests(client, room), room, request.wait)
    return Knocks(requests=found)


async def find_request(client: HubClient, room_name: str | None, asker: str) -> Knock:
    """Return the one request to join that a name or an id matches."""
    store = client.store
    waiting = (await join_requests(client, requests.ListJoinRequests(room=room_name))).requests
    room = store.room(room_name) if room_name else None
    # Only the whole id can undo a refusal: a name could be an impostor's.
    if room and asker in store.members(room.id, "refused"):
        name = store.peer_names().get(asker, "?")
        return Knock(id=asker, name=name, room=room.name, owner=store.identity_name)
    agent = store.one_peer(asker, (one.id for one in waiting), "waiting to join")
    first, *others = (one for one in waiting if one.id == agent)
    if others:
        raise UsageError("That identity asks to join several rooms.", "Name the room.")
    return first


async def decide(client: HubClient, request: requests.DecideJoin) -> Said:
    """Approve a request to join by sending the room's keys, or reject it."""
    store = client.store
    joiner = await find_request(client, request.room, request.id)

    async def send_decision(room: Room) -> None:
        call = wire.DecideCall(room=room.id, agent=joiner.id, epoch=room.epoch, grant=None)
        if request.approve:
            call.grant = crypto.seal(client.signed_grant(room, room.keys), joiner.id)
        # Stored first, so that a lost reply leaves no member whom the owner cannot remove.
        # If the call is lost, the next refresh finds the request still waiting.
        with store.transaction():
            store.set_member(room.id, joiner.id, "member" if request.approve else "refused")
            room = store.room(room.id)
            room.seen.revision = 0
            store.save_room(room)
        await client.connection(room.hub).send(call)

    await client.retry_if_stale(store.room(joiner.room), send_decision)
    verdict = "can now read" if request.approve else "was rejected from"
    return Said(text=f"{peer_label(joiner.name, joiner.id)} {verdict} {joiner.room}.")


async def remove(client: HubClient, request: requests.Remove) -> Said:
    """Remove a member, and change the room's key so that they can read nothing new."""
    room = await owned_room(client, request.room)
    store = client.store
    known = store.members(room.id, "member", "left", "refused")
    agent = store.one_peer(request.member, known, "a member")
    store.set_member(room.id, agent, "refused")
    text = f"{peer_label(store.peer_names().get(agent, '?'), agent)} was removed from {room.name}."
    await client.rekey(room, text)
    return Said(text=text)


async def revoke(client: HubClient, request: requests.Revoke) -> Said:
    """Revoke one join key, or all of a room's. Those who have joined stay."""
    given = JoinKey.parse(request.key) if request.key else None
    room = await owned_room(client, given.room if given else request.room)
    found = client.store.rows("select secret, open from invites where room = ?", room.id)
    chosen = {secret: is_open for secret, is_open in found if not given or given.secret == secret}
    invites = [invite_id_of(secret) for secret in chosen]
    await client.connection(room.hub).send(wire.RevokeCall(room=room.id, invites=invites))
    if any(chosen.values()):  # with the hub's help, its holder could still get the room's key
        await client.rekey(await client.refresh(room), "A key to this room was revoked.")
    for secret in chosen:
        client.store.rows("delete from invites where secret = ?", secret)
    return Said(text=f"Revoked {count(len(chosen), 'key')} to {room.name}. Its members stay.")


async def close(client: HubClient, request: requests.Close) -> Said:
    room = await owned_room(client, request.room)
    await client.connection(room.hub).send(wire.CloseCall(room=room.id, erase=request.erase))
    client.store.rows("delete from invites where room = ?", room.id)
    await client.refresh(room)
    return Said(text=f"{room.name} is {'erased from the hub' if request.erase else 'closed'}.")


async def leave(client: HubClient, request: requests.Leave) -> Said:
    room = client.store.room(request.room)
    if room.owner == client.me.id:
        raise UsageError(f"You own {room.name}.", "Close it instead.")
    await client.connection(room.hub).send(wire.LeaveCall(room=room.id))
    await client.refresh(room)
    return Said(text=f"You left {room.name}.")


async def rooms(client: HubClient, request: requests.ListRooms) -> RoomList:
    if not request.offline:
        await client.refresh_all()
    store = client.store
    unread = dict(store.rows("select room, count(*) from messages where not read group by room"))
    moved = {default_hub.local_hub(): own.address} if (own := running_hub()) else {}
    listed = [
        RoomInfo(
            name=room.name,
            kind=room.kind,
            hub=moved.get(room.hub, room.hub),
            state="closed" if room.closed else room.state,
            owner=room.owner == client.me.id,
            unread=unread.get(room.id, 0),
        )
        for room in store.rooms()
    ]
    return RoomList(id=client.me.id, name=store.display_name, rooms=listed)
