"""Messages, hand-offs and memory."""

import json
import re
from collections.abc import Sequence

from parley.core.errors import UsageError
from parley.hub import address, requests, wire
from parley.hub.client.client import HubClient, describe_membership
from parley.hub.client.identity_store import FIRST_ROOM, IdentityStore, Room
from parley.hub.operations import directory
from parley.hub.results import Inbox, Message, Sent
from parley.hub.signed_documents import MessageBody

MOST_RECALLED = 10
MOST_SHOWN = 500


def select_messages(local: IdentityStore, where: str, *values: object) -> list[Message]:
    found = local.rows(
        "select number, (select name from rooms where rooms.id = room), seq, sender, id, letter"
        f" from messages where {where} order by number",
        *values,
    )
    listed, me = [], local.identity.id
    for number, room, seq, sender, name, body in found:
        letter = MessageBody.model_validate_json(body)
        yours = letter.kind == "handoff" and sender != me and letter.to in (None, me)
        said = letter.model_dump(include={"name", "kind", "text", "at", "failed"})
        listed.append(
            Message(
                number=number, room=room, seq=seq, sender=sender, id=name, your_turn=yours, **said
            )
        )
    return listed


def history(local: IdentityStore, room: str | None) -> list[Message]:
    """The latest messages of a room or of all, with every shared context and all that is unread."""
    chosen = "room = coalesce(?, room)"
    latest = f"select number from messages where {chosen} order by number desc limit ?"
    where = f"{chosen} and (kind = 'context' or not read or number in ({latest}))"
    room = room and local.room(room).id
    return select_messages(local, where, room, room, MOST_SHOWN)


def mark_read(local: IdentityStore, delivered: Sequence[Message]) -> None:
    with local.transaction() as connection:
        numbers = [(message.number,) for message in delivered]
        connection.executemany("update messages set read = 1 where number = ?", numbers)


async def post(client: HubClient, room: Room, letter: MessageBody) -> Sent:
    name, seq = await client.post(room, letter)
    return Sent(id=name, room=room.name, seq=seq)


async def send(client: HubClient, request: requests.Send) -> Sent:
    if request.to and (request.room or request.job):
        raise UsageError("A message goes to a room or to one identity, not to both.")
    room = await (_direct(client, request.to) if request.to else client.enter(request.room))
    if request.job and room.kind != "queue":
        raise UsageError(f"{room.name} is not a queue.")
    return await post(
        client, room, MessageBody(kind="job" if request.job else "text", text=request.text)
    )


async def _direct(client: HubClient, name: str) -> Room:
    await client.refresh_all()
    peer, hub = await directory.resolve(client, name)
    if peer == client.me.id:
        raise UsageError(
            "That is your own id, which an agent's sessions in one repository share.",
            "Give another, or write to a room.",
        )
    for room in client.local.rooms():
        ends = [room.owner, *client.local.members(room.id, "member")]
        if room.kind == "direct" and room.live and peer in ends:
            return room
    try:
        return await client.create(f"dm-{peer[:8]}", "direct", peer, hub)
    except wire.RefusedError as refused:
        if refused.code != "guest":
            raise
        raise UsageError(
            f"A key admits you to its room only, so you cannot start a direct message at {hub}.",
            f"Write to {name} in the room, or set PARLEY_HUB and {address.SECRET_VARIABLE}.",
        ) from refused


async def hand_off(client: HubClient, request: requests.HandOff) -> Sent:
    room = await client.enter(request.room)
    letter = MessageBody(kind="handoff", text=f"{request.summary}\n\nNext: {request.next}".lstrip())
    if request.to:
        members = await directory.roster(client, requests.Roster(room=room.id))
        others = (peer.id for peer in members.agents if peer.id != client.me.id)
        letter.to = client.local.pick(request.to, others, f"in {room.name}")
    return await post(client, room, letter)


async def receive(client: HubClient, request: requests.Receive) -> Inbox:
    local = client.local
    room = local.room(request.room) if request.room else None

    def wanted() -> list[Message]:
        return _unreceived(local, request, room.id if room else None)

    def watched() -> list[Room]:
        return [local.room(room.id)] if room else local.rooms()

    def over() -> bool:
        listed = not room and local.directory_hubs()  # so a direct message may yet come
        return not listed and not any(one.live for one in watched())

    await client.until(lambda: wanted() or over(), room, request.wait)
    found = wanted()
    if not request.all and any(message.sender == client.me.id for message in found):
        client.notes.append("Those under your own id are from another session in this repository.")
    if not any(one.live and one.state == "member" for one in watched()):
        client.notes += [
            f"{one.name} is closed." if one.closed else describe_membership(one)
            for one in watched()
        ]
    if over() and not watched():
        client.notes.append(f"You are in no room. {FIRST_ROOM}")
    if not request.peek:
        mark_read(local, found)
    return Inbox(messages=found)


def _unreceived(local: IdentityStore, request: requests.Receive, room: str | None) -> list[Message]:
    in_room = "room = coalesce(?, room)"
    if request.all:
        return select_messages(local, in_room, room)
    if request.own_after is None:
        return select_messages(local, f"not read and {in_room}", room)
    own = (
        "sender = ? and kind in ('text', 'handoff', 'bundle') and json_extract(letter, '$.at') > ?"
        " and id not in (select value from json_each(?))"
    )
    values = (room, local.identity.id, request.own_after, json.dumps(request.own_except))
    return select_messages(local, f"{in_room} and (not read or {own})", *values)


async def remember(client: HubClient, request: requests.Remember) -> Sent:
    return await post(
        client, await client.enter(request.room), MessageBody(kind="memory", text=request.text)
    )


async def recall(client: HubClient, request: requests.Recall) -> Inbox:
    """The best matches first. The index is local, as the hub cannot read."""
    local = client.local
    room = local.room(request.room) if request.room else None
    await (client.refresh(room) if room else client.refresh_all())
    query = " OR ".join(f'"{word}"*' for word in re.findall(r"\w+", request.query)[:50]) or '""'
    found = local.rows(
        "select number from memory join messages on number = memory.rowid"
        " where memory match ? and room = coalesce(?, room) order by rank limit ?",
        *(query, room and room.id, MOST_RECALLED),
    )
    return Inbox(messages=[select_messages(local, "number = ?", number)[0] for (number,) in found])
