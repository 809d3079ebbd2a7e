"""Checking what a hub sends, and keeping what passes."""

from contextlib import suppress

from parley.hub import crypto
from parley.hub.client.identity_store import IdentityStore, Room
from parley.hub.join_key import wrapping_key
from parley.hub.signed_documents import KeyGrant, MessageBody, SignedJoinRequest
from parley.hub.wire import Envelope, RoomStatus, SyncReply, room_id


def store_updates(local: IdentityStore, hub: str, news: SyncReply) -> None:
    """In one transaction with the cursors, so that nothing is lost or kept twice."""
    with local.transaction():
        for name in dict.fromkeys([*news.standings, *news.messages]):
            standing = news.standings.get(name)
            room = local.get(name) or _direct_room(local, hub, name, standing)
            if not room or (room.hub, room.id) != (hub, name):
                continue
            if standing:
                _update(local, room, standing)
            for envelope in news.messages.get(name, []):
                if room.keys:
                    _receive(local, room, envelope)
            local.save(room)


def _direct_room(
    local: IdentityStore, hub: str, name: str, standing: RoomStatus | None
) -> Room | None:
    if not (standing and standing.owner and standing.grant):
        return None
    return local.add(Room(id=name, name=f"dm-{standing.owner[:8]}", hub=hub, owner=standing.owner))


def _update(local: IdentityStore, room: Room, standing: RoomStatus) -> None:
    if standing.state != "gone" and standing.revision < room.seen.revision:
        return  # another process has taken in something later
    room.seen.revision = standing.revision
    room.state, room.closed = standing.state, standing.closed
    if standing.grant:
        try:
            grant = _grant(local, room, standing.grant)
            if grant.keys[: len(room.keys)] == room.keys:  # never back to an earlier epoch
                room.grant = grant
                local_names = local.peers()
                for agent in grant.names.keys() - local_names.keys():
                    local.save_peer_name(agent, grant.names[agent])
        except crypto.ForgeryError:
            _warn(local, room, "Refused a room key that the owner did not sign.")
    if room.state == "member" and not room.keys:
        room.state = "pending"
    if room.owner == local.identity.id:
        local.rows("delete from members where room = ? and state = 'pending'", room.id)
        query = "update members set state = 'member' where room = ? and state = 'approved'"
        local.rows(query, room.id)
        for agent in standing.departed:
            _see_off(local, room, agent)
        for agent, box in standing.knocks.items():
            with suppress(crypto.ForgeryError):
                _hear(local, room, agent, box)


def _grant(local: IdentityStore, room: Room, box: bytes) -> KeyGrant:
    try:
        signed = local.identity.unseal(box)
    except crypto.ForgeryError:
        if not room.secret:
            raise
        signed = crypto.decrypt(wrapping_key(room.secret), box, room.id)
    grant = crypto.verify(KeyGrant, signed, room.owner, room.id)
    invited = room.secret or room.owner == local.identity.id
    if room_id(room.owner, grant.salt) != room.id or not (invited or grant.kind == "direct"):
        raise crypto.ForgeryError
    return grant


def _hear(local: IdentityStore, room: Room, agent: str, box: bytes) -> None:
    knock = crypto.verify(SignedJoinRequest, local.identity.unseal(box), agent, room.id)
    found = local.rows(
        "select open from invites where secret = ? and room = ?", knock.secret, room.id
    )
    if found and agent not in local.members(room.id, "refused"):
        # An approval may have been lost, or be on its way: it holds once the request is gone.
        waiting = "approved" if agent in local.members(room.id, "member") else "pending"
        local.set_member(room.id, agent, "member" if found[0][0] else waiting, knock.secret)
        local.save_peer_name(agent, knock.name)


def _see_off(local: IdentityStore, room: Room, agent: str) -> None:
    found = local.rows(
        "update members set state = 'left' where room = ? and id = ? and state = 'member'"
        " returning secret",
        *(room.id, agent),
    )
    # One who came by a key that needs no approval could fetch the next room key with it.
    if found and found[0][0] not in local.no_approval_secrets(room.id):
        room.exposed = room.epoch


def _receive(local: IdentityStore, room: Room, envelope: Envelope) -> None:
    if envelope.seq <= room.seen.seq:
        return
    if envelope.seq > room.seen.seq + 1:
        _warn(local, room, f"The hub left out messages {room.seen.seq + 1} to {envelope.seq - 1}.")
    room.seen.seq = envelope.seq
    try:
        if not room.floor <= envelope.epoch <= room.epoch:  # a removed member has the old keys
            raise crypto.ForgeryError
        letter = crypto.decrypt_message(envelope, room.keys[envelope.epoch], room.id)
    except crypto.ForgeryError:
        _warn(local, room, f"Refused message {envelope.seq}: it was forged or altered.")
        return
    room.floor = envelope.epoch
    local.save_peer_name(envelope.sender, letter.name)
    quiet = envelope.sender == local.identity.id or letter.kind in ("memory", "job")
    if letter.kind == "result":  # it is news only to whoever sent the job
        query = "select 1 from messages where room = ? and sender = ? and id = ?"
        quiet = not local.rows(query, room.id, local.identity.id, letter.answers)
    if not _keep(local, room, envelope.sender, envelope.id, letter, read=quiet):
        _warn(local, room, f"Refused message {envelope.seq}: it is a replay.")


def _warn(local: IdentityStore, room: Room, text: str) -> None:
    letter = MessageBody(kind="notice", name="Parley", text=text)
    _keep(local, room, "", crypto.random_token(), letter, read=False)


def _keep(
    local: IdentityStore, room: Room, sender: str, name: str, letter: MessageBody, *, read: bool
) -> bool:
    kept = local.rows(
        "insert or ignore into messages values (null, ?, ?, ?, ?, ?, ?, ?) returning number",
        *(room.id, room.seen.seq, sender, name, letter.kind, letter.model_dump_json(), read),
    )
    if kept and letter.kind == "memory":
        local.rows("insert into memory (rowid, text) values (?, ?)", kept[0][0], letter.text)
    return bool(kept)
