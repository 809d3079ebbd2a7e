"""Finds the port for a local hub that has a database, but no saved address."""

import secrets
import sqlite3
from contextlib import closing, suppress
from urllib.parse import urlsplit

from parley.hub import address
from parley.hub.client.identities import each_identity


def settle_port() -> int:
    """Return the port under which the user's identities know the local database's contents.

    In 0.1.0 all accounts used the standard port. A user with rooms on another account's hub there
    leaves the port to that hub, and their own rooms move to a new one.
    """
    standard = f"ws://127.0.0.1:{address.PORT}"
    if (held := _held_ids()) is None:
        return address.PORT
    hubs: list[str] = []
    is_shared = False
    for store in each_identity():
        rooms = store.rooms()
        hubs += [room.hub for room in rooms if room.id in held]
        if store.identity.id in held and len(listed := store.directory_hubs()) == 1:
            hubs += listed
        is_shared |= any(r.hub == standard and r.is_active and r.id not in held for r in rooms)
    ports = (urlsplit(hub).port for hub in hubs if address.host_of(hub) == "127.0.0.1")
    port = next((port for port in ports if port and port in address.LOCAL_PORTS), address.PORT)
    if is_shared and address.named_hub() != standard:
        port = secrets.choice(address.LOCAL_PORTS) if port == address.PORT else port
        _move(held, standard, f"ws://127.0.0.1:{port}")
    return port


def _held_ids() -> set[str] | None:
    """Return the ids of the database's rooms and listed identities, or None if it is damaged."""
    query = "select id from rooms union select id from agents where card is not null"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address.local_database())) as database:
        return {one for (one,) in database.execute(query)}
    return None


def _move(held: set[str], old: str, new: str) -> None:
    for store in each_identity():
        with store.transaction():
            for room in store.rooms():
                if room.hub == old and room.id in held:
                    store.save_room(room.model_copy(update={"hub": new}))
            hubs = store.directory_hubs()
            if old not in hubs and store.fact(f"chose at {old}"):
                store.set_fact(f"chose at {new}", 1)  # it withdrew, and stays unlisted
            if old in hubs and store.identity.id in held:
                store.set_fact("hubs", " ".join(hubs - {old} | {new}))
