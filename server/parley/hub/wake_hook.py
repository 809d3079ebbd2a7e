"""A stop hook: when an agent ends its turn, what peers wrote becomes its next one."""

import json

from parley.engine.sessions.fit_to_budget import shortened
from parley.hub.client.client import HubClient
from parley.hub.client.identities import own_ids
from parley.hub.operations import messages
from parley.hub.results import Inbox

LONGEST_MESSAGE = 8000
MOST_MESSAGES = 20


async def wake(
    client: HubClient, room: str | None, *, continuing: bool, most_turns: int, wait: float
) -> str | None:
    """What to go on with. `continuing` says that the last turn also came from a hook."""
    local, me = client.local, client.me.id
    turns = int(local.fact("woken") or 0) if continuing else 0
    local.note("woken", turns)
    if turns >= most_turns:
        return None
    chosen = local.room(room) if room else None
    # A stranger's direct message spends nothing, until this identity has written back.
    own = json.dumps(own_ids())
    where = (
        "not read and kind != 'notice' and room = coalesce(?, room) and ("
        " room in (select room from messages where sender = ?)"
        " or sender in (select value from json_each(?))"
        " or room in (select id from rooms where json_extract(body, '$.grant.kind') != 'direct'))"
    )
    found = await client.until(
        lambda: messages.select_messages(local, where, chosen and chosen.id, me, own), chosen, wait
    )
    if not (found := found[:MOST_MESSAGES]):
        return None
    cut = any(len(message.text) > LONGEST_MESSAGE for message in found)
    for message in found:
        message.text = shortened(message.text, LONGEST_MESSAGE)
    messages.mark_read(local, found)
    local.note("woken", turns + 1)
    rest = f"`parley hub recv --all --as {local.profile}` has the whole of it."
    return f"{Inbox(messages=found)}\n\n{rest}" if cut else str(Inbox(messages=found))
