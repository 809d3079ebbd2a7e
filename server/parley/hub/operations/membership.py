"""Who is in a room: letting in, shutting out, and ending it."""

from parley.core.errors import UsageError
from parley.core.text import count
from parley.hub import crypto, requests, wire
from parley.hub.client.client import HubClient
from parley.hub.client.identity_store import Room
from parley.hub.join_key import JoinKey, invite_id_of
from parley.hub.results import Knock, Knocks, RoomInfo, RoomList, Said, peer_label


async def owned_room(client: HubClient, name: str | None) -> Room:
    if client.local.room(name).owner != client.me.id:
        raise wire.RefusedError("owner")
    return await client.enter(name)


def stored_join_requests(client: HubClient, room: Room | None = None) -> list[Knock]:
    local, names = client.local, client.local.peers()
    return [
        Knock(id=agent, name=names[agent], room=one.name, owner=local.profile)
        for one in ([room] if room else local.rooms())
        for agent in local.members(one.id, "pending", "approved")
    ]


async def join_requests(client: HubClient, request: requests.Requests) -> Knocks:
    room = client.local.room(request.room) if request.room else None
    return Knocks(
        requests=await client.until(lambda: stored_join_requests(client, room), room, request.wait)
    )


async def find_request(client: HubClient, name: str | None, asker: str) -> Knock:
    knocks = (await join_requests(client, requests.Requests(room=name))).requests
    if name and asker in client.local.members((room := client.local.room(name)).id, "refused"):
        # Only the whole id can undo a refusal: a name could be an impostor's.
        called = client.local.peers().get(asker, "?")
        return Knock(id=asker, name=called, room=room.name, owner=client.local.profile)
    agent = client.local.pick(asker, (knock.id for knock in knocks), "waiting to join")
    first, *others = (knock for knock in knocks if knock.id == agent)
    if others:
        raise UsageError("That identity asks to join several rooms.", "Name the room.")
    return first


async def decide(client: HubClient, request: requests.Decide) -> Said:
    knock = await find_request(client, request.room, request.id)

    async def tell(room: Room) -> None:
        grant = crypto.seal(client.signed_grant(room, room.keys), knock.id)
        call = wire.DecideCall(
            room=room.id, agent=knock.id, epoch=room.epoch, grant=grant if request.approve else None
        )
        # Noted first, so that a lost reply leaves no member whom the owner cannot remove.
        # If the call is lost, the next look at the hub finds the request still waiting.
        with client.local.transaction():
            client.local.set_member(room.id, knock.id, "member" if request.approve else "refused")
            room = client.local.room(room.id)
            room.seen.revision = 0
            client.local.save(room)
        await client.link(room.hub).tell(call)

    await client.attempt(client.local.room(knock.room), tell)
    verdict = "can now read" if request.approve else "was rejected from"
    return Said(text=f"{peer_label(knock.name, knock.id)} {verdict} {knock.room}.")


async def remove(client: HubClient, request: requests.Remove) -> Said:
    room, local = await owned_room(client, request.room), client.local
    known = local.members(room.id, "member", "left", "refused")
    agent = local.pick(request.member, known, "a member")
    local.set_member(room.id, agent, "refused")
    text = f"{peer_label(local.peers().get(agent, '?'), agent)} was removed from {room.name}."
    await client.rekey(room, text)
    return Said(text=text)


async def revoke(client: HubClient, request: requests.Revoke) -> Said:
    given = JoinKey.parse(request.key) if request.key else None
    room = await owned_room(client, given.room if given else request.room)
    found = client.local.rows("select secret, open from invites where room = ?", room.id)
    chosen = {secret: is_open for secret, is_open in found if not given or given.secret == secret}
    invites = [invite_id_of(secret) for secret in chosen]
    await client.link(room.hub).tell(wire.RevokeCall(room=room.id, invites=invites))
    if any(chosen.values()):  # with the hub's help, its holder could still get the room's key
        await client.rekey(await client.refresh(room), "A key to this room was revoked.")
    for secret in chosen:
        client.local.rows("delete from invites where secret = ?", secret)
    return Said(text=f"Revoked {count(len(chosen), 'key')} to {room.name}. Its members stay.")


async def close(client: HubClient, request: requests.Close) -> Said:
    room = await owned_room(client, request.room)
    await client.link(room.hub).tell(wire.CloseCall(room=room.id, erase=request.erase))
    client.local.rows("delete from invites where room = ?", room.id)
    await client.refresh(room)
    return Said(text=f"{room.name} is {'erased from the hub' if request.erase else 'closed'}.")


async def leave(client: HubClient, request: requests.Leave) -> Said:
    room = client.local.room(request.room)
    if room.owner == client.me.id:
        raise UsageError(f"You own {room.name}.", "Close it instead.")
    await client.link(room.hub).tell(wire.LeaveCall(room=room.id))
    await client.refresh(room)
    return Said(text=f"You left {room.name}.")


async def rooms(client: HubClient, request: requests.Rooms) -> RoomList:
    if not request.offline:
        await client.refresh_all()
    local = client.local
    unread = dict(local.rows("select room, count(*) from messages where not read group by room"))
    listed = [
        RoomInfo(
            name=room.name,
            kind=room.kind,
            hub=room.hub,
            state="closed" if room.closed else room.state,
            owner=room.owner == client.me.id,
            unread=unread.get(room.id, 0),
        )
        for room in local.rooms()
    ]
    return RoomList(id=client.me.id, name=local.name, rooms=listed)
