"""The directory of cards, and who is online."""

import re
import time
from collections.abc import Iterable, Sequence
from typing import Any

from parley.core.times import DAY
from parley.hub import crypto, wire
from parley.hub.server.access import ConnectedClient, count_bytes, require_member
from parley.hub.server.sql import SqlConnection

HEARTBEAT_SECONDS = 20
ONLINE_SECONDS = 3 * HEARTBEAT_SECONDS
KEEP_UNLISTED_SECONDS = 30 * DAY
MAX_RESULTS = 200
# A card's words without their labels, and without the id, which takes the first 69 characters.
_CARD_TEXT = (
    "replace(replace(replace(substr(words, 70), '\nname:', '\n'), '\ntag:', '\n'),"
    " '\nskill:', '\n')"
)


def mark_seen(sql: SqlConnection, agents: Iterable[str]) -> None:
    sql.many(
        "insert into agents (id, seen) values (?, ?)"
        " on conflict (id) do update set seen = excluded.seen",
        [(agent, time.time()) for agent in agents],
    )


def delete_expired(sql: SqlConnection) -> None:
    """Delete expired invites, and identities with no card that have not been seen for long."""
    now = time.time()
    sql.rows("delete from agents where card is null and seen < ?", now - KEEP_UNLISTED_SECONDS)
    sql.rows("delete from invites where expires < ?", now)


def announce(sql: SqlConnection, caller: ConnectedClient, call: wire.AnnounceCall) -> None:
    sql.rows("update agents set status = ? where id = ?", call.status, caller.id)


def publish(sql: SqlConnection, caller: ConnectedClient, call: wire.PublishCall) -> None:
    """Check and store the caller's card with the words to find it by, or delete it."""
    caller.require_full_access()
    public = False
    words = ""
    if call.card:
        try:
            card = crypto.verify_card(call.card, caller.id)
        except crypto.ForgeryError as cause:
            raise wire.RefusedError("identity") from cause
        labels = [*(f"tag:{tag}" for tag in card.tags), *(f"skill:{s}" for s in card.skills)]
        lines = [f"id:{card.id}", f"name:{card.name}", *labels, f" {card.description}"]
        public = card.public
        words = "".join(f"\n{line}\n" for line in lines).casefold()
    mark_seen(sql, [caller.id])
    (before,) = sql.row("select coalesce(length(card), 0) from agents where id = ?", caller.id)
    count_bytes(sql, None, 2 * (len(call.card or b"") - before))
    sql.rows(
        "update agents set card = ?, public = ?, words = ? where id = ?",
        *(call.card, int(public), words, caller.id),
    )


def search(sql: SqlConnection, terms: Sequence[str], *, public: bool) -> wire.PresenceReply:
    """Find the cards that match every term.

    A term is matched against a card's text, unless it names a field or is the start of an id.
    """
    query = "select id, seen, status, card from agents where card is not null and public >= ?"
    patterns = []
    for term in terms:
        pattern = re.sub("[%_!]", r"!\g<0>", term.casefold().replace("\0", ""))
        is_labelled = re.match(r"\n?(id|name|tag|skill):|[0-9a-f]{8,}$", pattern)
        query += f" and {'words' if is_labelled else _CARD_TEXT} like ? escape '!'"
        patterns.append(f"%{pattern}%")
    found = sql.rows(f"{query} order by seen desc limit ?", int(public), *patterns, MAX_RESULTS)
    return _presence_reply(found)


def members(
    sql: SqlConnection, caller: ConnectedClient, call: wire.MembersCall
) -> wire.PresenceReply:
    require_member(sql, caller, call.room)
    found = sql.rows(
        "select agent, coalesce(seen, 0), coalesce(status, 'idle'), card from members"
        " left join agents on id = agent where room = ? and state = 'member' order by agent",
        call.room,
    )
    return _presence_reply(found)


def _presence_reply(rows: list[Any]) -> wire.PresenceReply:
    since = time.time() - ONLINE_SECONDS
    return wire.PresenceReply(
        agents=[
            wire.Presence(id=agent, online=at > since, status=status, card=card)
            for agent, at, status, card in rows
        ]
    )
