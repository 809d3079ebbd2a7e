"""The calls that change a room, its join keys and its members."""

import time

from parley.hub import wire
from parley.hub.server.access import (
    ROW_BYTES,
    ConnectedClient,
    count_bytes,
    require_open,
    require_owner,
)
from parley.hub.server.sql import SqlConnection
from parley.hub.wire import RefusedError


def admits_guest(sql: SqlConnection, agent: str, ticket: str | None) -> bool:
    """Whether a client without the join secret is in a room, or has a valid join key."""
    return bool(
        sql.row("select 1 from members where agent = ? limit 1", agent)
        or sql.row(
            "select 1 from invites where id = ? and expires > ?",
            wire.digest(ticket or ""),
            time.time(),
        )
    )


def create(sql: SqlConnection, caller: ConnectedClient, call: wire.CreateCall) -> None:
    if not (call.peer and caller.may_write_directly and _share_a_room(sql, caller.id, call.peer)):
        caller.require_full_access()
    room = wire.room_id(caller.id, call.salt)
    if sql.row("select 1 from rooms where id = ?", room):
        return
    sql.rows(
        "insert into rooms (id, owner, direct) values (?, ?, ?)",
        *(room, caller.id, int(call.peer is not None)),
    )
    _require_place(sql, room, caller.id)
    _save_member(sql, room, caller.id, "member", call.grant)
    if call.peer:
        # An identity with no card and no room does not look here, and may have been deleted.
        if not sql.row(
            "select 1 from agents where id = ? and card is not null"
            " union all select 1 from members where agent = ? limit 1",
            *(call.peer, call.peer),
        ):
            raise RefusedError("missing")
        _save_member(sql, room, call.peer, "member", call.peer_grant)
        sql.changed_topics.add(call.peer)


def _share_a_room(sql: SqlConnection, *agents: str) -> bool:
    """Whether two identities are members of one open room, other than for direct messages."""
    query = (
        "select 1 from members join rooms on room = id where agent in (?, ?) and state = 'member'"
        " and closed = 0 and direct = 0 group by room having count(*) = 2"
    )
    return bool(sql.row(query, *agents))


def invite(sql: SqlConnection, caller: ConnectedClient, call: wire.InviteCall) -> None:
    require_open(require_owner(sql, caller, call.room), call.epoch)
    if sql.row("select 1 from rooms where id = ? and direct = 1", call.room):
        caller.require_full_access()  # or a guest could bring others to the hub
    count_bytes(sql, call.room, ROW_BYTES + len(call.grant or b""))
    sql.rows(
        "insert into invites values (?, ?, ?, ?) on conflict do nothing",
        *(call.invite, call.room, time.time() + call.seconds, call.grant),
    )


def revoke(sql: SqlConnection, caller: ConnectedClient, call: wire.RevokeCall) -> None:
    require_owner(sql, caller, call.room)
    pairs = [(call.room, invite) for invite in call.invites]
    sql.many("delete from invites where room = ? and id = ?", pairs)
    sql.many(
        "update members set state = 'left' where room = ? and invite = ? and state = 'pending'",
        pairs,
    )
    _mark_changed(sql, call.room)


def ask(sql: SqlConnection, caller: ConnectedClient, call: wire.JoinCall) -> None:
    """Record a request to join. A key that needs no approval makes the caller a member at once."""
    query = "select 1 from members where room = ? and agent = ? and state != 'left'"
    if sql.row(query, call.room, caller.id):
        return
    invite = wire.digest(call.ticket)
    query = "select sealed from invites where id = ? and room = ? and expires > ?"
    if not (found := sql.row(query, invite, call.room, time.time())):
        raise RefusedError("key")
    _require_place(sql, call.room, caller.id)
    _save_member(sql, call.room, caller.id, "member" if found[0] else "pending", found[0])
    sql.rows(
        "update members set invite = ?, knock = ? where room = ? and agent = ?",
        *(invite, call.knock, call.room, caller.id),
    )
    _mark_changed(sql, call.room)


def decide(sql: SqlConnection, caller: ConnectedClient, call: wire.DecideCall) -> None:
    require_open(require_owner(sql, caller, call.room), call.epoch)
    state = "member" if call.grant else "rejected"
    count_bytes(sql, call.room, len(call.grant or b""))
    if not sql.row(
        "update members set state = ?, sealed = ?, knock = null"
        " where room = ? and agent = ? and state in (?, 'pending', 'rejected', 'removed')"
        " returning 1",
        *(state, call.grant, call.room, call.agent, state),
    ):
        raise RefusedError("missing")
    _mark_changed(sql, call.room)


def rekey(sql: SqlConnection, caller: ConnectedClient, call: wire.RekeyCall) -> None:
    """Start the next epoch, removing each member who gets no grant.

    It is never refused for lack of space, since a full hub must still be able to remove someone.
    """
    if require_owner(sql, caller, call.room).revision != call.revision:
        raise RefusedError("stale")
    query = "select agent from members where room = ? and state = 'member'"
    for (agent,) in sql.rows(query, call.room):
        grant = call.grants.get(agent)
        sql.rows(
            "update members set state = ?, sealed = ?, knock = null where room = ? and agent = ?",
            *("member" if grant else "removed", grant, call.room, agent),
        )
        if not grant:
            sql.rows("delete from jobs where room = ? and sender = ?", call.room, agent)
    query = "select id from invites where room = ? and sealed is not null"
    for (invite,) in sql.rows(query, call.room):
        if grant := call.invites.get(invite):
            query = "update invites set sealed = ? where room = ? and id = ?"
            sql.rows(query, grant, call.room, invite)
        else:
            sql.rows("delete from invites where room = ? and id = ?", call.room, invite)
    sql.rows("update members set departed = 0 where room = ? and departed = 1", call.room)
    sql.rows("update rooms set epoch = epoch + 1 where id = ?", call.room)
    _mark_changed(sql, call.room)


def leave(sql: SqlConnection, caller: ConnectedClient, call: wire.LeaveCall) -> None:
    if sql.row(
        "update members set state = 'left', sealed = null, knock = null,"
        " departed = case state when 'member' then 1 else departed end"
        " where room = ? and agent = ? and state in ('member', 'pending') returning 1",
        *(call.room, caller.id),
    ):
        sql.rows("delete from jobs where room = ? and sender = ?", call.room, caller.id)
        _mark_changed(sql, call.room)


def close(sql: SqlConnection, caller: ConnectedClient, call: wire.CloseCall) -> None:
    if not sql.row("select 1 from rooms where id = ?", call.room):
        return
    require_owner(sql, caller, call.room)
    _mark_changed(sql, call.room)
    if call.erase:
        (size,) = sql.row("delete from rooms where id = ? returning bytes", call.room)
        count_bytes(sql, None, -size)
        return
    sql.rows("update rooms set closed = 1 where id = ?", call.room)
    sql.rows(
        "update members set state = 'rejected' where room = ? and state = 'pending'", call.room
    )
    sql.rows("delete from invites where room = ?", call.room)
    sql.rows("delete from jobs where room = ?", call.room)


def _require_place(sql: SqlConnection, room: str, agent: str) -> None:
    """Refuse the call if the room is full, or the identity is in too many rooms."""
    counting = "select count(*) from members where state in ('member', 'pending') and"
    if sql.row(f"{counting} room = ?", room)[0] >= sql.limits.members:
        raise RefusedError("members", sql.limits.members)
    if sql.row(f"{counting} agent = ?", agent)[0] >= sql.limits.rooms:
        raise RefusedError("rooms", sql.limits.rooms)


def _save_member(
    sql: SqlConnection, room: str, agent: str, state: str, grant: bytes | None
) -> None:
    count_bytes(sql, room, 3 * ROW_BYTES + len(grant or b""))
    sql.rows(
        "insert into members (room, agent, state, sealed) values (?, ?, ?, ?)"
        " on conflict (room, agent) do update set state = excluded.state, sealed = excluded.sealed",
        *(room, agent, state, grant),
    )


def _mark_changed(sql: SqlConnection, room: str) -> None:
    """Raise the room's revision, so that its members fetch their status again."""
    sql.rows("update rooms set revision = revision + 1 where id = ?", room)
    sql.changed_topics.add(room)
