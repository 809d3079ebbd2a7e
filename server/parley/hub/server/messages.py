"""Each room's log, its bundles and its jobs."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from parley.hub import wire
from parley.hub.server.access import (
    ROW_BYTES,
    ConnectedClient,
    count_bytes,
    require_member,
    require_open,
    require_space,
)
from parley.hub.server.sql import SqlConnection, placeholders
from parley.hub.wire import Envelope, PostCall, PostReply, RefusedError, RoomStatus

# The size of a reply. A stalled reader makes the hub hold this much, plus one message.
PAGE_BYTES = 256 << 10
_WHERE_LEASED = "room = ? and seq = ? and worker = ? and attempt = ?"


@dataclass
class _RoomLog:
    """The end of one room's log, as a batch of posts moves it."""

    epoch: int
    closed: int
    seq: int
    bytes: int


class _PostBatch:
    """Checks posts in memory and inserts them together, so that many cost as little as one."""

    def __init__(self, sql: SqlConnection, posts: Sequence[tuple[str, PostCall]]) -> None:
        self._sql = sql
        rooms = list({post.room for _, post in posts})
        senders = list({sender for sender, _ in posts})
        found = sql.rows(
            "select agent, id, (select bytes from hub), epoch, closed, seq, bytes"
            " from rooms join members on room = id"
            f" where id in ({placeholders(rooms)})"
            f" and agent in ({placeholders(senders)}) and state = 'member'",
            *rooms,
            *senders,
        )
        self._members = {(room, agent) for agent, room, *_ in found}
        self._logs = {room: _RoomLog(*rest) for _, room, _, *rest in found}
        self._used = found[0][2] if found else 0
        ids = [post.id for _, post in posts]
        query = f"select room, sender, id, seq from messages where id in ({placeholders(ids)})"
        self._stored = {tuple(row[:3]): row[3] for row in sql.rows(query, *ids)}
        self._rows: list[tuple[object, ...]] = []

    def add(self, sender: str, post: PostCall) -> PostReply:
        if seq := self._stored.get((post.room, sender, post.id)):
            return PostReply(seq=seq)
        if (post.room, sender) not in self._members:
            raise RefusedError("outsider")
        sql = self._sql
        log = self._logs[post.room]
        size = ROW_BYTES + len(post.body)
        if log.closed or post.epoch != log.epoch:
            raise RefusedError("closed" if log.closed else "stale")
        if len(post.body) > sql.limits.message:
            raise RefusedError("message_size", sql.limits.message)
        require_space(sql, self._used + size, log.bytes + size)
        if lease := post.finishes:
            query = f"delete from jobs where {_WHERE_LEASED} returning 1"
            if not sql.row(query, post.room, lease.seq, sender, lease.attempt):
                raise RefusedError("lease")
        log.seq += 1
        if post.job:
            query = "insert into jobs (room, seq, sender) values (?, ?, ?)"
            sql.rows(query, post.room, log.seq, sender)
        self._rows.append((post.room, log.seq, sender, post.id, post.epoch, log.bytes, post.body))
        self._stored[post.room, sender, post.id] = log.seq
        log.bytes += size
        self._used += size
        sql.changed_topics.add(post.room)
        return PostReply(seq=log.seq)

    def save(self) -> None:
        if not self._rows:
            return
        values = ", ".join(["(?, ?, ?, ?, ?, ?, ?)"] * len(self._rows))
        self._sql.rows(f"insert into messages values {values}", *(v for r in self._rows for v in r))
        values = ", ".join(["(?, ?, ?)"] * len(self._logs))
        self._sql.rows(
            f"update rooms set seq = column2, bytes = column3 from (values {values}) as logs"
            " where id = column1",
            *(value for room, log in self._logs.items() for value in (room, log.seq, log.bytes)),
        )
        self._sql.rows("update hub set bytes = ?", self._used)


def append(
    sql: SqlConnection, posts: Sequence[tuple[str, PostCall]]
) -> list[PostReply | RefusedError]:
    """Store posts, each given with its sender. Return a reply or a refusal for each."""
    if not posts:
        return []
    batch = _PostBatch(sql, posts)
    outcomes: list[PostReply | RefusedError] = []
    for sender, post in posts:
        try:
            outcomes.append(batch.add(sender, post))
        except RefusedError as refused:
            outcomes.append(refused)
    batch.save()
    return outcomes


def read_updates(
    sql: SqlConnection, caller: ConnectedClient, call: wire.SyncCall
) -> wire.SyncReply:
    """Return one page of what is new to the caller.

    Only messages that existed at the first query are returned, so none is newer than its room's
    status.
    """
    found = sql.rows(
        "select id, owner, direct, revision, closed, seq, state from rooms"
        " join members on room = id where agent = ?",
        caller.id,
    )
    known = {row[0] for row in found}
    gone = [room for room, seen in call.rooms.items() if seen.revision and room not in known]
    result = wire.SyncReply(standings={room: RoomStatus(state="gone") for room in gone})
    space = PAGE_BYTES
    for room, owner, direct, revision, closed, seq, state in found:
        if room not in call.rooms and not (call.direct and direct and state == "member"):
            continue
        seen = call.rooms.get(room) or wire.RoomCursor()
        changed = seen.revision != revision
        behind = state == "member" and seq > seen.seq
        if space <= 0:
            result.more |= changed or behind
            continue
        if changed:
            status = RoomStatus(state=state, revision=revision, closed=closed, owner=owner)
            space -= _complete_status(sql, caller, room, status)
            result.standings[room] = status
        if behind and (page := _read_page(sql, room, seen.seq, seq, max(space, 1))):
            result.messages[room] = page
            space -= sum(ROW_BYTES + len(envelope.body) for envelope in page)
            result.more |= page[-1].seq < seq
    return result


def _complete_status(
    sql: SqlConnection, caller: ConnectedClient, room: str, status: RoomStatus
) -> int:
    """Add the caller's grant and, for an owner, who came and went. Return their size."""
    query = "select sealed from members where room = ? and agent = ?"
    (status.grant,) = sql.row(query, room, caller.id) or (None,)  # erased meanwhile
    if status.owner == caller.id:
        query = "select agent, knock from members where room = ? and knock is not null and"
        status.knocks = dict(sql.rows(f"{query} state in ('pending', 'member')", room))
        query = "select agent from members where room = ? and departed = 1 and state != 'member'"
        status.departed = [agent for (agent,) in sql.rows(query, room)]
    return ROW_BYTES + len(status.grant or b"") + sum(map(len, status.knocks.values()))


def _read_page(sql: SqlConnection, room: str, after: int, last: int, space: int) -> list[Envelope]:
    """Return the messages after `after` and up to `last` that start within `space` bytes."""
    found = sql.rows(
        "select seq, sender, id, epoch, body from messages where room = ? and seq > ? and seq <= ?"
        " and start < ? + (select start from messages where room = ? and seq = ?) order by seq",
        *(room, after, min(last, after + PAGE_BYTES // ROW_BYTES), space, room, after + 1),
    )
    return [
        Envelope(seq=seq, sender=sender, id=name, epoch=epoch, body=body)
        for seq, sender, name, epoch, body in found
    ]


def put(sql: SqlConnection, caller: ConnectedClient, call: wire.PutPartCall) -> None:
    require_open(require_member(sql, caller, call.room))
    if call.part * wire.PART_BYTES >= sql.limits.bundle:
        raise RefusedError("bundle_size", sql.limits.bundle)
    query = "insert into blobs values (?, ?, ?, ?) on conflict do nothing returning 1"
    if sql.row(query, call.room, call.blob, call.part, call.body):
        count_bytes(sql, call.room, ROW_BYTES + len(call.body))


def get(sql: SqlConnection, caller: ConnectedClient, call: wire.GetPartCall) -> wire.PartReply:
    require_member(sql, caller, call.room)
    query = "select body from blobs where room = ? and id = ? and part = ?"
    if not (found := sql.row(query, call.room, call.blob, call.part)):
        raise RefusedError("missing")
    return wire.PartReply(body=found[0])


def claim(
    sql: SqlConnection, caller: ConnectedClient, call: wire.ClaimJobCall
) -> wire.ClaimJobReply:
    """Lease the oldest free job to the caller, or extend the caller's lease."""
    require_open(require_member(sql, caller, call.room))
    now = time.time()
    if lease := call.renew:
        query = f"update jobs set leased_until = ? where {_WHERE_LEASED} returning 1"
        if not sql.row(query, now + call.seconds, call.room, lease.seq, caller.id, lease.attempt):
            raise RefusedError("lease")
        return wire.ClaimJobReply(lease=lease)
    found = sql.row(
        "update jobs set worker = ?, attempt = attempt + 1, leased_until = ? where room = ? and"
        " seq = (select min(seq) from jobs where room = ? and leased_until < ?)"
        " returning seq, attempt",
        *(caller.id, now + call.seconds, call.room, call.room, now),
    )
    return wire.ClaimJobReply(lease=found and wire.JobLease(seq=found[0], attempt=found[1]))


def withdraw(sql: SqlConnection, caller: ConnectedClient, call: wire.WithdrawJobCall) -> None:
    query = "delete from jobs where room = ? and seq = ? and sender = ?"
    sql.rows(query, call.room, call.seq, caller.id)
