"""Cards and presence."""

import re
import time
from collections.abc import Iterable, Sequence
from typing import Any

from parley.core.times import DAY
from parley.hub import crypto, wire
from parley.hub.server.access import Caller, as_member, charge
from parley.hub.server.sql import Sql

HEARTBEAT_SECONDS = 20
ONLINE_SECONDS = 3 * HEARTBEAT_SECONDS
FORGOTTEN_SECONDS = 30 * DAY
MOST_RESULTS = 200


def seen(sql: Sql, agents: Iterable[str]) -> None:
    sql.many(
        "insert into agents (id, seen) values (?, ?)"
        " on conflict (id) do update set seen = excluded.seen",
        [(agent, time.time()) for agent in agents],
    )


def sweep(sql: Sql) -> None:
    now = time.time()
    sql.rows("delete from agents where card is null and seen < ?", now - FORGOTTEN_SECONDS)
    sql.rows("delete from invites where expires < ?", now)


def announce(sql: Sql, caller: Caller, call: wire.Announce) -> None:
    sql.rows("update agents set status = ? where id = ?", call.status, caller.id)


def publish(sql: Sql, caller: Caller, call: wire.Publish) -> None:
    caller.require_full_access()
    public, words = False, ""
    if call.card:
        try:
            card = crypto.verify_card(call.card, caller.id)
        except crypto.ForgeryError as cause:
            raise wire.RefusedError("identity") from cause
        labels = [*(f"tag:{tag}" for tag in card.tags), *(f"skill:{s}" for s in card.skills)]
        lines = [f"id:{card.id}", f"name:{card.name}", *labels, f" {card.description}"]
        public, words = card.public, "".join(f"\n{line}\n" for line in lines).casefold()
    seen(sql, [caller.id])
    (before,) = sql.row("select coalesce(length(card), 0) from agents where id = ?", caller.id)
    charge(sql, None, 2 * (len(call.card or b"") - before))
    sql.rows(
        "update agents set card = ?, public = ?, words = ? where id = ?",
        *(call.card, int(public), words, caller.id),
    )


def search(sql: Sql, terms: Sequence[str], *, public: bool) -> wire.Presences:
    patterns = [re.sub("[%_!]", r"!\g<0>", term.casefold().replace("\0", "")) for term in terms]
    found = sql.rows(
        "select id, seen, status, card from agents where card is not null and public >= ?"
        + " and words like ? escape '!'" * len(patterns)
        + " order by seen desc limit ?",
        *(int(public), *(f"%{pattern}%" for pattern in patterns), MOST_RESULTS),
    )
    return _presences(found)


def members(sql: Sql, caller: Caller, call: wire.Members) -> wire.Presences:
    as_member(sql, caller, call.room)
    found = sql.rows(
        "select agent, coalesce(seen, 0), coalesce(status, 'idle'), card from members"
        " left join agents on id = agent where room = ? and state = 'member' order by agent",
        call.room,
    )
    return _presences(found)


def _presences(rows: list[Any]) -> wire.Presences:
    since = time.time() - ONLINE_SECONDS
    return wire.Presences(
        agents=[
            wire.Presence(id=agent, online=at > since, status=status, card=card)
            for agent, at, status, card in rows
        ]
    )
