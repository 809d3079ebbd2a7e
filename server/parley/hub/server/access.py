"""Checks of who may do what in a room, and the count of the bytes that are stored."""

from typing import NamedTuple

from parley.hub.server.sql import SqlConnection
from parley.hub.wire import RefusedError

ROW_BYTES = 256  # about what a row and its indexes take, beside its content


class ConnectedClient(NamedTuple):
    """The identity that a connection has proved."""

    id: str
    guest: bool  # came with a room's key, and not with the hub's join secret
    may_write_directly: bool  # to a room-mate, even as a guest

    def require_full_access(self) -> None:
        if self.guest:
            raise RefusedError("guest")


class RoomRow(NamedTuple):
    """The columns of a room that the access checks need."""

    owner: str
    epoch: int
    revision: int
    closed: int


def require_member(sql: SqlConnection, caller: ConnectedClient, room: str) -> RoomRow:
    """Return the room, or refuse the call if the caller is not a member."""
    found = sql.row(
        "select owner, epoch, revision, closed from rooms join members on room = id"
        " where id = ? and agent = ? and state = 'member'",
        room,
        caller.id,
    )
    if not found:
        raise RefusedError("outsider")
    return RoomRow(*found)


def require_owner(sql: SqlConnection, caller: ConnectedClient, room: str) -> RoomRow:
    """Return the room, or refuse the call if the caller is not its owner."""
    found = require_member(sql, caller, room)
    if found.owner != caller.id:
        raise RefusedError("owner")
    return found


def require_open(room: RoomRow, epoch: int | None = None) -> None:
    """Refuse the call if the room is closed, or has moved on from `epoch`."""
    if room.closed:
        raise RefusedError("closed")
    if epoch not in (None, room.epoch):
        raise RefusedError("stale")


def require_space(sql: SqlConnection, in_hub: int, in_room: int = 0) -> None:
    if in_hub > sql.limits.disk:
        raise RefusedError("disk", sql.limits.disk)
    if in_room > sql.limits.room:
        raise RefusedError("room_size", sql.limits.room)


def count_bytes(sql: SqlConnection, room: str | None, size: int) -> None:
    """Add to the bytes that the hub and a room store, and refuse growth past a limit."""
    (in_hub,) = sql.row("update hub set bytes = bytes + ? returning bytes", size)
    in_room = sql.row("update rooms set bytes = bytes + ? where id = ? returning bytes", size, room)
    if size > 0:
        require_space(sql, in_hub, *(in_room or ()))
