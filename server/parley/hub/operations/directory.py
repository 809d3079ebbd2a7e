"""Cards, presence, and finding an identity by its name."""

import os
import re
import time
from contextlib import closing, suppress
from pathlib import Path

from parley.core.errors import ParleyError, UsageError
from parley.core.text import well_formed
from parley.engine.project import repository
from parley.hub import address, crypto, default_hub, directory_token, requests, wire
from parley.hub.client import identities
from parley.hub.client.client import HubClient, open_client
from parley.hub.client.connection import UnreachableError
from parley.hub.client.identity_store import DEFAULT_IDENTITY, IdentityStore
from parley.hub.local_process import running_hub
from parley.hub.results import Peer, PeerList, Said
from parley.hub.signed_documents import Card


async def register(client: HubClient, request: requests.RegisterCard) -> PeerList:
    """Publish this identity's card on the configured hub, or withdraw it."""
    store = client.store
    connection = client.connection()
    if request.name:
        store.set_fact("name", request.name)
    card = Card(
        id=client.me.id, name=store.display_name, **request.model_dump(exclude={"name", "withdraw"})
    )
    await connection.send(wire.PublishCall(card=None if request.withdraw else client.me.sign(card)))
    store.set_fact(f"chose at {connection.hub}", 1)
    # An agent whose folder is missing for a while is listed again with this.
    store.set_fact(_saved_card_name(), request.model_dump_json(exclude={"name", "withdraw"}))
    hubs = store.directory_hubs() - {connection.hub}
    store.set_fact("hubs", " ".join(hubs if request.withdraw else hubs | {connection.hub}))
    listed = Peer(id=card.id, name=card.name, status="idle", card=card)
    return PeerList(agents=[] if request.withdraw else [listed])


async def publish_own_card(client: HubClient) -> None:
    """Save an agent's first card, and publish it unless that would start a new local hub."""
    if save_own_card(client.store) and not default_hub.would_start_new_hub():
        await publish_saved_cards()


def save_own_card(store: IdentityStore) -> bool:
    """Make an agent's private card, without contacting a hub. Return whether there is one.

    The card does not name the repository, since the hub and the agent's room-mates can read it.
    """
    store.set_fact("has tools", 1)
    if store.identity_name == DEFAULT_IDENTITY:
        return False
    with closing(IdentityStore(identities.requested_identity())) as first:
        if _has_withdrawn(first):
            return False
    folder = repository(Path.cwd()) or Path.cwd()
    if not store.fact(_saved_card_name()):
        store.set_fact(_saved_card_name(), requests.RegisterCard().model_dump_json())
    store.set_fact("folder", well_formed(str(folder)))
    return True


def own_card(store: IdentityStore) -> requests.RegisterCard | None:
    """Return the card that an agent made for itself, unless it withdrew or its folder is gone."""
    card = store.fact(_saved_card_name())
    if not card or _has_withdrawn(store) or not os.path.isdir(store.fact("folder")):  # noqa: PTH112
        return None
    return requests.RegisterCard.model_validate_json(card)


def _saved_card_name() -> str:
    """Return the name of the fact that holds an agent's card for the configured hub.

    A team's hub can take the local hub's address, and must not get the cards saved for that one.
    """
    name = f"to list at {default_hub.configured_hub()}"
    return f"{name} with a secret" if address.join_secret() else name


def _has_withdrawn(store: IdentityStore) -> bool:
    hub = default_hub.configured_hub()
    return bool(store.fact(f"chose at {hub}")) and hub not in store.directory_hubs()


async def publish_saved_cards() -> None:
    """Publish the cards that the user's agents have saved. Take out those whose folder is gone."""
    hub = default_hub.configured_hub()
    cards = {}
    listed = set()
    gone = set()
    for store in identities.each_identity():
        gone.update(identities.names_without_folder(store))
        if hub in store.directory_hubs():
            listed.add(store.identity_name)
        elif not store.fact(f"chose at {hub}") and (card := own_card(store)):
            cards[store.identity_name] = card
    for identity_name, card in cards.items():
        async with open_client(identity_name) as client:
            await register(client, card)
    for identity_name in listed & gone:
        async with open_client(identity_name) as client:
            await _unlist(client, hub)


async def _unlist(client: HubClient, hub: str) -> None:
    """Take a card out of the directory, as if it had never been published."""
    store = client.store
    await client.connection(hub).send(wire.PublishCall(card=None))
    await client.sync(hub)  # a direct message that is waiting keeps the identity from deletion
    with store.transaction():
        store.set_fact("hubs", " ".join(store.directory_hubs() - {hub}))
        store.set_fact(f"chose at {hub}", "")


async def discover(client: HubClient, request: requests.Discover) -> PeerList:
    """Search the directory. Cards whose signature fails are left out."""
    await publish_saved_cards()
    terms = request.query.split()[:10]
    terms += [f"\ntag:{tag}\n" for tag in request.tags]
    terms += [f"\nskill:{skill}\n" for skill in request.skills]
    call = wire.SearchCall(terms=terms, public=request.public)
    found = await client.connection().call(call, wire.PresenceReply)
    return PeerList(agents=[peer for peer in _verified_peers(client, found) if peer.card])


async def make_token(client: HubClient, request: requests.DirectoryToken) -> Said:
    """Make a token that shows the whole directory in a browser."""
    connection = client.connection()
    secret = address.join_secret()
    if not secret and connection.hub == default_hub.local_hub():
        await connection.call(wire.SearchCall(public=True), wire.PresenceReply)  # this starts it
        secret = own.token if (own := running_hub()) and own.is_private else None
    if not secret:
        raise UsageError(
            "A token is made from the hub's join secret.", f"Set {address.SECRET_VARIABLE}."
        )
    made = directory_token.directory_token(secret, int(time.time() + request.expires))
    page = connection.dialled.replace("ws", "http", 1)
    client.notes.append(f"Whoever has it sees every card, at {page}/?token={made}")
    return Said(text=made)


async def list_members(client: HubClient, request: requests.ListMembers) -> PeerList:
    """List a room's members, and remember the names on their cards."""
    room = await client.member_room(request.room)
    call = wire.MembersCall(room=room.id)
    found = await client.connection(room.hub).call(call, wire.PresenceReply)
    peers = _verified_peers(client, found)
    for peer in peers:
        if peer.card:
            client.store.save_peer_name(peer.id, peer.name)
    return PeerList(agents=peers)


async def set_presence(client: HubClient, request: requests.SetPresence) -> Said:
    """Set this identity's status on the hubs of its rooms, or else on the configured hub."""
    for hub in client.store.room_hubs() or {default_hub.configured_hub()}:
        await client.connection(hub).send(wire.AnnounceCall(status=request.status))
    return Said(text=f"You are {request.status}.")


async def resolve_peer(client: HubClient, name: str) -> tuple[str, str]:
    """Return the id that a name stands for, and a hub where it can be reached.

    Peers that were seen before count too, so a hub cannot swap in a namesake unnoticed.
    """
    store = client.store
    own_hub = default_hub.configured_hub()
    hubs = await _hubs_of_room_mates(client)
    is_id = re.fullmatch("[0-9a-f]{64}", name)
    terms = [] if is_id else [f"\nname:{name[:64]}\n", f"\nid:{name[:64]}"]
    try:
        await publish_saved_cards()
        for term in terms:
            call = wire.SearchCall(terms=[term])
            found = await client.connection().call(call, wire.PresenceReply)
            for peer in _verified_peers(client, found):
                if peer.card:
                    store.save_peer_name(peer.id, peer.name)
                    hubs[peer.id] = own_hub
    except UnreachableError:
        is_elsewhere = any(hubs[one] != own_hub for one in store.matching_peers(name, hubs))
        if not (is_elsewhere or default_hub.would_start_new_hub()):  # a new hub lists nobody
            raise
    others = sorted(store.peer_names().keys() - {client.me.id})
    if not store.matching_peers(name, others):
        for own in identities.each_identity():  # the user's own agent also goes by its short name
            if own.identity_name == name.lower() and own_hub in own.directory_hubs():
                return own.identity.id, own_hub
    agent = name if is_id else store.one_peer(name, others, "in your rooms or the directory")
    return agent, hubs.get(agent, own_hub)


async def _hubs_of_room_mates(client: HubClient) -> dict[str, str]:
    """Return, by id, a hub for each identity that shares a room with this one."""
    hubs: dict[str, str] = {}
    for room in client.store.rooms():
        if room.is_active and room.state == "member":
            with suppress(ParleyError):  # a hub that is down must not hide the others
                members = await list_members(client, requests.ListMembers(room=room.id))
                hubs |= {peer.id: room.hub for peer in members.agents}
    return hubs


def _verified_peers(client: HubClient, found: wire.PresenceReply) -> list[Peer]:
    """Turn a hub's reply into peers, dropping any card whose signature fails."""
    names = client.store.peer_names()
    peers = []
    for one in found.agents:
        try:
            card = crypto.verify_card(one.card, one.id) if one.card else None
        except crypto.ForgeryError:
            card = None
            client.notes.append(f"Refused a forged card for {one.id}.")
        name = card.name if card else names.get(one.id, "?")
        peers.append(
            Peer(id=one.id, name=name, status=one.status if one.online else "offline", card=card)
        )
    return peers
