"""Making a key, and using one."""

import asyncio
import re
from contextlib import closing
from itertools import count
from pathlib import Path

from parley.core.errors import ParleyError, UsageError
from parley.core.secrets import without_secrets
from parley.core.text import well_formed
from parley.engine.project import refuse_own_folder, repository
from parley.engine.reporting import report
from parley.engine.sessions.catalog import SessionCatalog
from parley.engine.sessions.fit_to_budget import fit, shortened
from parley.engine.sessions.resume import start_with
from parley.engine.storage.database import Database
from parley.engine.storage.history import History
from parley.hub import address, crypto, requests, wire
from parley.hub.client.client import HubClient, check_size, describe_membership
from parley.hub.client.identity_store import DEFAULT_IDENTITY, Room
from parley.hub.join_key import JoinKey, invite_id_of, ticket_of, wrapping_key
from parley.hub.operations import messages
from parley.hub.operations.membership import owned_room
from parley.hub.results import Inbox, Joined, Shared
from parley.hub.signed_documents import MessageBody, RoomKind, SignedJoinRequest

SHARED_CHARACTERS = 200_000  # they fit in one message, in any script


async def share(client: HubClient, request: requests.Share) -> Shared:
    parts, title = await asyncio.to_thread(_gather, request, client.notes)
    text = well_formed("\n\n".join(parts))
    check_size(text.encode())  # before a room is made for it
    text = client.masked(text)
    name = request.room or _new_name(client, request.cwd, title)
    if request.preview:
        return Shared(key=None, room=name, text=text)
    room = await room_for(client, name, "channel")
    await client.post(room, MessageBody(kind="context", text=text))
    return Shared(key=await new_key(client, room, request), room=room.name, text=text)


def _gather(request: requests.Share, notes: list[str]) -> tuple[list[str], str]:
    """The texts to share, and the title of the session among them."""
    title = ""
    parts = [request.context] if request.context else []
    if request.run:
        with closing(Database()) as database:
            written = report.report(History(database).result(request.run))
        parts.append(shortened(written, SHARED_CHARACTERS))
    if request.session or not parts:
        agent, _, name = (request.session or "").partition(":")
        session = SessionCatalog(Path(request.cwd)).find(agent or None, name)
        fitted = fit(session, SHARED_CHARACTERS)
        notes.append(
            f'The session is {session.info.harness}:{session.info.id}, "{session.info.title}"'
            f"{'' if fitted.whole else ', shortened'}. Secrets masked: {fitted.secrets}."
        )
        parts.append(fitted.text)
        title = session.info.title
    return parts, title


def _new_name(client: HubClient, cwd: str, title: str = "") -> str:
    """A name that is free, made of the title's first words or else the repository's name."""
    folder = Path(cwd).resolve()
    words = re.findall(r"\w+", without_secrets(title)) or re.findall(
        r"\w+", (repository(folder) or folder).name
    )
    stem = "-".join(words[:4]).lower()[:30].rstrip("-")
    stem = re.sub(r"[^\w-]", "", stem) or "room"  # a lower case can hold a combining mark
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if not client.local.get(name))


async def invite(client: HubClient, request: requests.Invite) -> Shared:
    name = request.room or _new_name(client, request.cwd)
    room = await room_for(client, name, "queue" if request.queue else "channel")
    return Shared(key=await new_key(client, room, request), room=room.name)


async def room_for(client: HubClient, name: str, kind: RoomKind) -> Room:
    if not client.local.get(name):
        return await client.create(name, kind)
    room = await owned_room(client, name)
    if room.kind not in (kind, "queue"):
        raise UsageError(f"{name} is a {room.kind} room.", "Choose another name.")
    client.notes.append(f"{name} exists already: whoever is let in can read all of it.")
    return room


async def new_key(client: HubClient, room: Room, request: requests.NewKey) -> str:
    assert room.grant
    if room.kind == "queue" and not request.approval:
        raise UsageError("A queue takes approved senders only.")
    key = JoinKey(crypto.random_token(), room.owner, room.grant.salt, room.name, room.hub)
    query = "insert into invites values (?, ?, ?)"
    client.local.rows(query, key.secret, room.id, not request.approval)

    async def offer(room: Room) -> None:
        call = wire.InviteCall(
            room=room.id, invite=invite_id_of(key.secret), seconds=request.expires, epoch=room.epoch
        )
        if not request.approval:
            grant = client.signed_grant(room, room.keys)
            call.grant = crypto.encrypt(wrapping_key(key.secret), grant, room.id)
        await client.link(room.hub).tell(call)

    await client.attempt(room, offer)
    client.notes.append(
        f"Others ask to join {room.name} with `parley join KEY`. See `parley hub requests`."
        if request.approval
        else f"Anyone who has this key can read {room.name}."
    )
    if address.is_on_this_machine(room.hub):
        client.notes.append(
            "This key works on this machine only, so teammates cannot use it. For one that they "
            "can, run `parley hub start --host ADDRESS` and set PARLEY_HUB to that hub."
        )
    return str(key)


async def _ask(client: HubClient, key: JoinKey) -> Room:
    local = client.local
    room = local.get(key.room)
    link = client.link(room.hub if room else key.hub)
    link.ticket = ticket_of(key.secret)
    signed = client.me.sign(SignedJoinRequest(name=local.name, secret=key.secret), key.room)
    await link.tell(
        wire.JoinCall(room=key.room, ticket=link.ticket, knock=crypto.seal(signed, key.owner))
    )
    with local.transaction():
        room = local.get(key.room)
        room = room or local.add(Room(id=key.room, name=key.name, hub=key.hub, owner=key.owner))
        if room.state != "member":
            room.secret = key.secret
            local.save(room)
    if key.owner == client.me.id and local.profile != DEFAULT_IDENTITY and local.fact("has tools"):
        client.notes.append(
            f"{room.name} is your own: an agent's sessions in one repository share an identity. "
            "hub_recv gives each session what the others write while it is running."
        )
    elif key.owner == client.me.id:
        client.notes.append(
            f"{room.name} is your own, and what you write there is not new to you. "
            "To join it as someone else, use `parley join` with --into AGENT or --as NAME."
        )
    return room


async def join(client: HubClient, request: requests.Join) -> Joined:
    local = client.local
    key = None if request.key is None else JoinKey.parse(request.key)
    if request.into:
        refuse_own_folder(Path(request.cwd))
        SessionCatalog(Path(request.cwd)).project.roster.panelist(
            request.into
        )  # before anyone is asked
    if request.name:
        local.note("name", request.name)
    asked = await _ask(client, key) if key else local.room(request.room)
    await client.until(lambda: local.room(asked.id).state != "pending", asked, request.wait)
    room = local.room(asked.id)
    local.note(f"awaits {room.id}", "yes" if room.state == "pending" else "")
    if not (room.state == "member" or room.live):
        raise ParleyError(describe_membership(room))
    client.notes.append(f"{describe_membership(room)} Your id is {client.me.id}.")
    history = messages.select_messages(local, "room = ? and kind not in ('job', 'result')", room.id)
    joined = Joined(id=client.me.id, room=room.name, status=room.state, messages=history)
    if request.into and room.state == "member":
        where = f"--room {room.name} --as {local.profile}"
        opening = (
            f"I joined the room {room.name} on a Parley hub. `parley hub recv {where}` "
            f"shows what is new there, and `parley hub send {where} TEXT` replies."
        )
        text = f"{opening}\n\n{Inbox(messages=history)}"
        joined.start = await start_with(SessionCatalog(Path(request.cwd)), text, request.into)
    if joined.start or not request.peek:
        messages.mark_read(local, history)
    return joined
