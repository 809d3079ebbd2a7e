"""`parley hub wake`: a stop hook that gives an agent its unread messages as its next turn."""

import json

from parley.engine.sessions.fit_to_budget import shortened
from parley.hub.client.client import HubClient
from parley.hub.client.identities import own_ids
from parley.hub.operations import messages
from parley.hub.results import Inbox

MAX_MESSAGE_CHARACTERS = 8000
MAX_MESSAGES = 20


async def wake(
    client: HubClient, room: str | None, *, continuing: bool, max_turns: int, wait: float
) -> str | None:
    """Return the unread messages as a prompt and mark them read, or return None to stop.

    `continuing` says that the last turn also came from a hook.
    """
    store = client.store
    me = client.me.id
    turns = int(store.fact("woken") or 0) if continuing else 0
    store.set_fact("woken", turns)
    if turns >= max_turns:
        return None
    chosen = store.room(room) if room else None
    # A stranger's direct message starts no turn, unless this identity has written back before.
    own = json.dumps(own_ids())
    where = (
        "not read and kind != 'notice' and room = coalesce(?, room) and ("
        " room in (select room from messages where sender = ?)"
        " or sender in (select value from json_each(?))"
        " or room in (select id from rooms where json_extract(body, '$.grant.kind') != 'direct'))"
    )
    found = await client.wait_until(
        lambda: messages.select_messages(store, where, chosen and chosen.id, me, own), chosen, wait
    )
    if not found:
        return None
    found = found[:MAX_MESSAGES]
    is_shortened = any(len(message.text) > MAX_MESSAGE_CHARACTERS for message in found)
    for message in found:
        message.text = shortened(message.text, MAX_MESSAGE_CHARACTERS)
    messages.mark_read(store, found)
    store.set_fact("woken", turns + 1)
    rest = f"`parley hub recv --all --as {store.identity_name}` has the whole of it."
    return f"{Inbox(messages=found)}\n\n{rest}" if is_shortened else str(Inbox(messages=found))
