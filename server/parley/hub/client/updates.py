"""Checking the updates that a hub sends, and storing those that pass."""

from contextlib import suppress

from parley.hub import crypto, wire
from parley.hub.client.identity_store import IdentityStore, Room
from parley.hub.join_key import wrapping_key
from parley.hub.signed_documents import KeyGrant, MessageBody, SignedJoinRequest
from parley.hub.wire import Envelope, RoomStatus, SyncReply


def store_updates(store: IdentityStore, hub: str, updates: SyncReply) -> None:
    """Check and store a hub's reply.

    The cursors move in the same transaction, so nothing is lost or stored twice.
    """
    with store.transaction():
        for room_id in dict.fromkeys([*updates.standings, *updates.messages]):
            status = updates.standings.get(room_id)
            room = store.find_room(room_id) or _add_direct_room(store, hub, room_id, status)
            if not room or (room.hub, room.id) != (hub, room_id):
                continue
            if status:
                _apply_status(store, room, status)
            for envelope in updates.messages.get(room_id, []):
                if room.keys:
                    _receive(store, room, envelope)
            store.save_room(room)


def _add_direct_room(
    store: IdentityStore, hub: str, room_id: str, status: RoomStatus | None
) -> Room | None:
    """Store a room for direct messages that someone else has opened with this identity."""
    if not (status and status.owner and status.grant):
        return None
    return store.add_room(
        Room(id=room_id, name=f"dm-{status.owner[:8]}", hub=hub, owner=status.owner)
    )


def _apply_status(store: IdentityStore, room: Room, status: RoomStatus) -> None:
    """Update the room's membership and keys and, for its owner, who came and went."""
    if status.state != "gone" and status.revision < room.seen.revision:
        return  # another process has stored a later one
    room.seen.revision = status.revision
    room.state = status.state
    room.closed = status.closed
    if status.grant:
        try:
            grant = _open_grant(store, room, status.grant)
            if grant.keys[: len(room.keys)] == room.keys:  # never back to an earlier epoch
                room.grant = grant
                known_names = store.peer_names()
                for agent in grant.names.keys() - known_names.keys():
                    store.save_peer_name(agent, grant.names[agent])
        except crypto.ForgeryError:
            _warn(store, room, "Refused a room key that the owner did not sign.")
    if room.state == "member" and not room.keys:
        room.state = "pending"
    if room.owner == store.identity.id:
        store.rows("delete from members where room = ? and state = 'pending'", room.id)
        query = "update members set state = 'member' where room = ? and state = 'approved'"
        store.rows(query, room.id)
        for agent in status.departed:
            _record_departure(store, room, agent)
        for agent, box in status.knocks.items():
            with suppress(crypto.ForgeryError):
                _store_join_request(store, room, agent, box)


def _open_grant(store: IdentityStore, room: Room, box: bytes) -> KeyGrant:
    """Decrypt a grant, and check that the room's owner signed it for this room."""
    try:
        signed = store.identity.unseal(box)
    except crypto.ForgeryError:
        if not room.secret:
            raise
        signed = crypto.decrypt(wrapping_key(room.secret), box, room.id)
    grant = crypto.verify(KeyGrant, signed, room.owner, room.id)
    invited = room.secret or room.owner == store.identity.id
    if wire.room_id(room.owner, grant.salt) != room.id or not (invited or grant.kind == "direct"):
        raise crypto.ForgeryError
    return grant


def _store_join_request(store: IdentityStore, room: Room, agent: str, box: bytes) -> None:
    """Record a request to join, if it was made with one of the room's join keys."""
    request = crypto.verify(SignedJoinRequest, store.identity.unseal(box), agent, room.id)
    found = store.rows(
        "select open from invites where secret = ? and room = ?", request.secret, room.id
    )
    if found and agent not in store.members(room.id, "refused"):
        # An approval may have been lost, or be on its way: it holds once the request is gone.
        waiting = "approved" if agent in store.members(room.id, "member") else "pending"
        store.set_member(room.id, agent, "member" if found[0][0] else waiting, request.secret)
        store.save_peer_name(agent, request.name)


def _record_departure(store: IdentityStore, room: Room, agent: str) -> None:
    """Record that a member left, and whether the room now needs a new key."""
    found = store.rows(
        "update members set state = 'left' where room = ? and id = ? and state = 'member'"
        " returning secret",
        *(room.id, agent),
    )
    # A new key would not help if their join key needs no approval: it can fetch the new one.
    if found and found[0][0] not in store.no_approval_secrets(room.id):
        room.exposed = room.epoch


def _receive(store: IdentityStore, room: Room, envelope: Envelope) -> None:
    """Decrypt, check and store one message. A bad one is replaced by a warning."""
    if envelope.seq <= room.seen.seq:
        return
    if envelope.seq > room.seen.seq + 1:
        _warn(store, room, f"The hub left out messages {room.seen.seq + 1} to {envelope.seq - 1}.")
    room.seen.seq = envelope.seq
    try:
        if not room.floor <= envelope.epoch <= room.epoch:  # a removed member has the old keys
            raise crypto.ForgeryError
        content = crypto.decrypt_message(envelope, room.keys[envelope.epoch], room.id)
    except crypto.ForgeryError:
        _warn(store, room, f"Refused message {envelope.seq}: it was forged or altered.")
        return
    room.floor = envelope.epoch
    store.save_peer_name(envelope.sender, content.name)
    is_read = envelope.sender == store.identity.id or content.kind in ("memory", "job")
    if content.kind == "result":  # it is news only to whoever sent the job
        query = "select 1 from messages where room = ? and sender = ? and id = ?"
        is_read = not store.rows(query, room.id, store.identity.id, content.answers)
    if not _insert_message(store, room, envelope.sender, envelope.id, content, read=is_read):
        _warn(store, room, f"Refused message {envelope.seq}: it is a replay.")


def _warn(store: IdentityStore, room: Room, text: str) -> None:
    """Put a warning of Parley's own among the room's unread messages."""
    content = MessageBody(kind="notice", name="Parley", text=text)
    _insert_message(store, room, "", crypto.random_token(), content, read=False)


def _insert_message(
    store: IdentityStore,
    room: Room,
    sender: str,
    message_id: str,
    content: MessageBody,
    *,
    read: bool,
) -> bool:
    """Store a message. Return False if its sender has used that id before."""
    inserted = store.rows(
        "insert or ignore into messages values (null, ?, ?, ?, ?, ?, ?, ?) returning number",
        *(
            room.id,
            room.seen.seq,
            sender,
            message_id,
            content.kind,
            content.model_dump_json(),
            read,
        ),
    )
    if inserted and content.kind == "memory":
        store.rows("insert into memory (rowid, text) values (?, ?)", inserted[0][0], content.text)
    return bool(inserted)
