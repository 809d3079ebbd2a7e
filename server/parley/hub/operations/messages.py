"""Sending and reading messages, hand-offs and a room's memory."""

import json
import re
from collections.abc import Sequence

from parley.core.errors import UsageError
from parley.hub import address, requests, wire
from parley.hub.client.client import HubClient, describe_membership
from parley.hub.client.identity_store import NO_ROOM_ADVICE, IdentityStore, Room
from parley.hub.operations import directory
from parley.hub.results import Inbox, Message, Sent
from parley.hub.signed_documents import MessageBody

MAX_RECALLED = 10
MAX_HISTORY = 500


def select_messages(store: IdentityStore, where: str, *values: object) -> list[Message]:
    """Return the stored messages that an SQL condition matches, oldest first."""
    found = store.rows(
        "select number, (select name from rooms where rooms.id = room), seq, sender, id, letter"
        f" from messages where {where} order by number",
        *values,
    )
    listed = []
    me = store.identity.id
    for number, room, seq, sender, message_id, body in found:
        content = MessageBody.model_validate_json(body)
        fields = content.model_dump(include={"name", "kind", "text", "at", "failed"})
        message = Message(number=number, room=room, seq=seq, sender=sender, id=message_id, **fields)
        message.your_turn = content.kind == "handoff" and sender != me and content.to in (None, me)
        listed.append(message)
    return listed


def history(store: IdentityStore, room: str | None) -> list[Message]:
    """Return the latest messages of one room or all, plus every shared context and unread one."""
    chosen = "room = coalesce(?, room)"
    latest = f"select number from messages where {chosen} order by number desc limit ?"
    where = f"{chosen} and (kind = 'context' or not read or number in ({latest}))"
    room = room and store.room(room).id
    return select_messages(store, where, room, room, MAX_HISTORY)


def mark_read(store: IdentityStore, delivered: Sequence[Message]) -> None:
    with store.transaction() as connection:
        numbers = [(message.number,) for message in delivered]
        connection.executemany("update messages set read = 1 where number = ?", numbers)


async def post(client: HubClient, room: Room, content: MessageBody) -> Sent:
    message_id, seq = await client.post(room, content)
    return Sent(id=message_id, room=room.name, seq=seq)


async def send(client: HubClient, request: requests.SendMessage) -> Sent:
    if request.to and (request.room or request.job):
        raise UsageError("A message goes to a room or to one identity, not to both.")
    if request.to:
        room = await _direct_room(client, request.to)
    else:
        room = await client.member_room(request.room)
    if request.job and room.kind != "queue":
        raise UsageError(f"{room.name} is not a queue.")
    content = MessageBody(kind="job" if request.job else "text", text=request.text)
    return await post(client, room, content)


async def _direct_room(client: HubClient, name: str) -> Room:
    """Return the room for direct messages with a peer, creating it if there is none."""
    await client.refresh_all()
    peer, hub = await directory.resolve_peer(client, name)
    if peer == client.me.id:
        raise UsageError(
            "That is your own id, which an agent's sessions in one repository share.",
            "Give another, or write to a room.",
        )
    for room in client.store.rooms():
        ends = [room.owner, *client.store.members(room.id, "member")]
        if room.kind == "direct" and room.is_active and peer in ends:
            return room
    try:
        return await client.create(f"dm-{peer[:8]}", "direct", peer, hub)
    except wire.RefusedError as refused:
        if refused.code == "missing":
            raise UsageError(f"{name!r} is not in the hub's directory or its rooms.") from refused
        if refused.code != "guest":
            raise
        raise UsageError(
            f"A key admits you to its room only, so you cannot start a direct message at {hub}.",
            f"Write to {name} in the room, or set PARLEY_HUB and {address.SECRET_VARIABLE}.",
        ) from refused


async def hand_off(client: HubClient, request: requests.HandOff) -> Sent:
    room = await client.member_room(request.room)
    text = f"{request.summary}\n\nNext: {request.next}".lstrip()
    content = MessageBody(kind="handoff", text=text)
    if request.to:
        members = await directory.list_members(client, requests.ListMembers(room=room.id))
        others = (peer.id for peer in members.agents if peer.id != client.me.id)
        content.to = client.store.one_peer(request.to, others, f"in {room.name}")
    return await post(client, room, content)


async def receive(client: HubClient, request: requests.Receive) -> Inbox:
    """Return the unread messages, waiting for some if asked to and if any can still arrive."""
    store = client.store
    room = store.room(request.room) if request.room else None

    def wanted() -> list[Message]:
        return _unreceived(store, request, room.id if room else None)

    def watched() -> list[Room]:
        return [store.room(room.id)] if room else store.rooms()

    def is_nothing_expected() -> bool:
        listed = not room and store.directory_hubs()  # so a direct message may yet come
        return not listed and not any(one.is_active for one in watched())

    await client.wait_until(lambda: wanted() or is_nothing_expected(), room, request.wait)
    found = wanted()
    if not request.all and any(message.sender == client.me.id for message in found):
        client.notes.append("Those under your own id are from another session in this repository.")
    if not any(one.is_active and one.state == "member" for one in watched()):
        client.notes += [
            f"{one.name} is closed." if one.closed else describe_membership(one)
            for one in watched()
        ]
    if is_nothing_expected() and not watched():
        client.notes.append(f"You are in no room. {NO_ROOM_ADVICE}")
    if not request.peek:
        mark_read(store, found)
    return Inbox(messages=found)


def _unreceived(store: IdentityStore, request: requests.Receive, room: str | None) -> list[Message]:
    """Return the stored messages that the request asks for."""
    in_room = "room = coalesce(?, room)"
    if request.all:
        return select_messages(store, in_room, room)
    if request.own_after is None:
        return select_messages(store, f"not read and {in_room}", room)
    own = (
        "sender = ? and kind in ('text', 'handoff', 'bundle') and json_extract(letter, '$.at') > ?"
        " and id not in (select value from json_each(?))"
    )
    values = (room, store.identity.id, request.own_after, json.dumps(request.own_except))
    return select_messages(store, f"{in_room} and (not read or {own})", *values)


async def remember(client: HubClient, request: requests.Remember) -> Sent:
    room = await client.member_room(request.room)
    return await post(client, room, MessageBody(kind="memory", text=request.text))


async def recall(client: HubClient, request: requests.Recall) -> Inbox:
    """Search the rooms' memory, best matches first. The index is local, as the hub cannot read."""
    store = client.store
    room = store.room(request.room) if request.room else None
    await (client.refresh(room) if room else client.refresh_all())
    query = " OR ".join(f'"{word}"*' for word in re.findall(r"\w+", request.query)[:50]) or '""'
    found = store.rows(
        "select number from memory join messages on number = memory.rowid"
        " where memory match ? and room = coalesce(?, room) order by rank limit ?",
        *(query, room and room.id, MAX_RECALLED),
    )
    return Inbox(messages=[select_messages(store, "number = ?", number)[0] for (number,) in found])
