"""Sharing something in a room, making a join key, and joining with one."""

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
from parley.hub import address, crypto, default_hub, requests, wire
from parley.hub.client.client import HubClient, check_size, describe_membership
from parley.hub.client.identities import each_identity
from parley.hub.client.identity_store import DEFAULT_IDENTITY, IdentityStore, Room
from parley.hub.join_key import JoinKey, invite_id_of, ticket_of, wrapping_key
from parley.hub.operations import messages
from parley.hub.operations.membership import owned_room
from parley.hub.results import Inbox, Joined, Shared
from parley.hub.signed_documents import MessageBody, RoomKind, SignedJoinRequest

SHARED_CHARACTERS = 200_000  # they fit in one message, in any script


async def share(client: HubClient, request: requests.Share) -> Shared:
    """Post a recap, a run or a session to a room and return a key to it, or only preview it."""
    parts, title = await asyncio.to_thread(_gather, request, client.notes)
    text = well_formed("\n\n".join(parts))
    check_size(text.encode())  # before a room is made for it
    text = client.masked(text)
    name = request.room or _new_name(client, request.cwd, title)
    if request.preview:
        return Shared(key=None, room=name, text=text)
    room = await _open_or_create(client, name, "channel")
    await client.post(room, MessageBody(kind="context", text=text))
    return Shared(key=await _new_key(client, room, request), room=room.name, text=text)


def _gather(request: requests.Share, notes: list[str]) -> tuple[list[str], str]:
    """Return the texts to share, and the title of the session if one is among them."""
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
    """Return an unused room name, from the title's first words or the repository's name."""
    folder = Path(cwd).resolve()
    project_name = (repository(folder) or folder).name
    words = re.findall(r"\w+", without_secrets(title)) or re.findall(r"\w+", project_name)
    stem = "-".join(words[:4]).lower()[:30].rstrip("-")
    stem = re.sub(r"[^\w-]", "", stem) or "room"  # lower() can add a combining mark
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if not client.store.find_room(name))


async def invite(client: HubClient, request: requests.Invite) -> Shared:
    """Return a key to a room, creating the room if it is new."""
    name = request.room or _new_name(client, request.cwd)
    room = await _open_or_create(client, name, "queue" if request.queue else "channel")
    return Shared(key=await _new_key(client, room, request), room=room.name)


async def _open_or_create(client: HubClient, name: str, kind: RoomKind) -> Room:
    """Return this identity's own room of that name, creating it if there is none."""
    if not client.store.find_room(name):
        return await client.create(name, kind)
    room = await owned_room(client, name)
    if room.kind not in (kind, "queue"):
        raise UsageError(f"{name} is a {room.kind} room.", "Choose another name.")
    client.notes.append(f"{name} exists already: whoever is let in can read all of it.")
    return room


async def _new_key(client: HubClient, room: Room, request: requests.KeyRequest) -> str:
    """Make a join key to the room, tell the hub about it, and return its text."""
    assert room.grant
    if room.kind == "queue" and not request.approval:
        raise UsageError("A queue takes approved senders only.")
    hub = client.connection(room.hub).dialled
    key = JoinKey(crypto.random_token(), room.owner, room.grant.salt, room.name, hub)
    query = "insert into invites values (?, ?, ?)"
    client.store.rows(query, key.secret, room.id, not request.approval)

    async def send_invite(room: Room) -> None:
        call = wire.InviteCall(
            room=room.id, invite=invite_id_of(key.secret), seconds=request.expires, epoch=room.epoch
        )
        if not request.approval:
            grant = client.signed_grant(room, room.keys)
            call.grant = crypto.encrypt(wrapping_key(key.secret), grant, room.id)
        await client.connection(room.hub).send(call)

    await client.retry_if_stale(room, send_invite)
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


def _hub_of(key: JoinKey) -> str:
    """Return the address under which to store a key's room."""
    for store in each_identity() if address.is_on_this_machine(key.hub) else ():
        if store.identity.id == key.owner and (room := store.find_room(key.room)):
            return room.hub  # the key has only the port that the local hub had at the time
    if key.hub == default_hub.local_hub() != address.named_hub():
        return key.hub.replace("127.0.0.1", "localhost")  # someone else's hub has the same port
    return key.hub


async def _ask_to_join(client: HubClient, key: JoinKey) -> Room:
    """Send the request to join, and store the room as pending."""
    store = client.store
    room = store.find_room(key.room)
    hub = _hub_of(key)
    if room and not all(map(address.is_on_this_machine, (room.hub, hub))):
        hub = room.hub  # anyone can change a key's address, so only a local port may move
    connection = client.connection(hub)
    connection.ticket = ticket_of(key.secret)
    signed = client.me.sign(SignedJoinRequest(name=store.display_name, secret=key.secret), key.room)
    await connection.send(
        wire.JoinCall(room=key.room, ticket=connection.ticket, knock=crypto.seal(signed, key.owner))
    )
    with store.transaction():
        room = store.find_room(key.room)
        if not room:
            room = Room(id=key.room, name=key.name, hub=hub, owner=key.owner)
            store.add_room(room)
        if room.hub not in (hub, default_hub.local_hub()):
            for direct in store.rooms():
                if direct.kind == "direct" and direct.hub == room.hub:
                    store.save_room(direct.model_copy(update={"hub": hub}))
        room.hub = hub
        if room.state != "member":
            room.secret = key.secret
        store.save_room(room)
    if key.owner == client.me.id:
        client.notes.append(_own_room_note(store, room))
    return room


def _own_room_note(store: IdentityStore, room: Room) -> str:
    """Explain what it means that an identity has joined a room which it owns."""
    if store.identity_name != DEFAULT_IDENTITY and store.fact("has tools"):
        return (
            f"{room.name} is your own: an agent's sessions in one repository share an identity. "
            "hub_recv gives each session what the others write while it is running."
        )
    return (
        f"{room.name} is your own, and what you write there is not new to you. "
        "To join it as someone else, use `parley join` with --into AGENT or --as NAME."
    )


async def join(client: HubClient, request: requests.Join) -> Joined:
    """Ask to join a room.

    A member gets its messages and, with `into`, a command to start an agent.
    """
    store = client.store
    key = None if request.key is None else JoinKey.parse(request.key)
    if request.into:
        refuse_own_folder(Path(request.cwd))
        # Fail on an unknown agent now, before the owner is asked.
        SessionCatalog(Path(request.cwd)).project.roster.panelist(request.into)
    if request.name:
        store.set_fact("name", request.name)
    asked = await _ask_to_join(client, key) if key else store.room(request.room)
    await client.wait_until(lambda: store.room(asked.id).state != "pending", asked, request.wait)
    room = store.room(asked.id)
    store.set_fact(f"awaits {room.id}", "yes" if room.state == "pending" else "")
    if not (room.state == "member" or room.is_active):
        raise ParleyError(describe_membership(room))
    client.notes.append(f"{describe_membership(room)} Your id is {client.me.id}.")
    history = messages.select_messages(store, "room = ? and kind not in ('job', 'result')", room.id)
    joined = Joined(id=client.me.id, room=room.name, status=room.state, messages=history)
    if request.into and room.state == "member":
        where = f"--room {room.name} --as {store.identity_name}"
        opening = (
            f"I joined the room {room.name} on a Parley hub. `parley hub recv {where}` "
            f"shows what is new there, and `parley hub send {where} TEXT` replies."
        )
        text = f"{opening}\n\n{Inbox(messages=history)}"
        joined.start = await start_with(SessionCatalog(Path(request.cwd)), text, request.into)
    if joined.start or not request.peek:
        messages.mark_read(store, history)
    return joined
