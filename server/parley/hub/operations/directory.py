"""Cards, presence, and finding an identity by its name."""

import re
import time

from parley.core.errors import UsageError
from parley.hub import address, crypto, requests, tokens, wire
from parley.hub.client.client import Client
from parley.hub.client.state import DEFAULT_IDENTITY
from parley.hub.documents import Card
from parley.hub.results import Agents, Peer, Said


async def register(client: Client, request: requests.Register) -> Agents:
    local, link = client.local, client.link()
    if request.name:
        local.note("name", request.name)
    card = Card(
        id=client.me.id, name=local.name, **request.model_dump(exclude={"name", "withdraw"})
    )
    await link.tell(wire.Publish(card=None if request.withdraw else client.me.sign(card)))
    local.note(f"chose at {link.hub}", 1)
    hubs = local.listed_at() - {link.hub}
    local.note("hubs", " ".join(hubs if request.withdraw else hubs | {link.hub}))
    listed = Peer(id=card.id, name=card.name, status="idle", card=card)
    return Agents(agents=[] if request.withdraw else [listed])


async def list_itself(client: Client) -> None:
    """An agent's first card at a hub. It is private, and it starts no hub."""
    hub = address.configured()
    if client.local.profile == DEFAULT_IDENTITY or client.local.fact(f"chose at {hub}"):
        return
    if hub != address.LOCAL or address.has_local_database():
        await register(client, requests.Register())


async def discover(client: Client, request: requests.Discover) -> Agents:
    terms = request.query.split()[:10]
    terms += [f"\ntag:{tag}\n" for tag in request.tags]
    terms += [f"\nskill:{skill}\n" for skill in request.skills]
    found = await client.link().call(
        wire.Search(terms=terms, public=request.public), wire.Presences
    )
    return Agents(agents=[peer for peer in _checked(client, found) if peer.card])


async def token(client: Client, request: requests.DirectoryToken) -> Said:
    if not (secret := address.join_secret()):
        raise UsageError(
            "A token is made from the hub's join secret.", f"Set {address.SECRET_VARIABLE}."
        )
    made = tokens.directory_token(secret, int(time.time() + request.expires))
    page = address.configured().replace("ws", "http", 1)
    client.notes.append(f"Whoever has it sees every card, at {page}/?token={made}")
    return Said(text=made)


async def roster(client: Client, request: requests.Roster) -> Agents:
    room = await client.enter(request.room)
    found = await client.link(room.hub).call(wire.Members(room=room.id), wire.Presences)
    peers = _checked(client, found)
    for peer in peers:
        if peer.card:
            client.local.meet(peer.id, peer.name)
    return Agents(agents=peers)


async def announce(client: Client, request: requests.Announce) -> Said:
    for hub in {room.hub for room in client.local.rooms() if room.live} or {client.link().hub}:
        await client.link(hub).tell(wire.Announce(status=request.status))
    return Said(text=f"You are {request.status}.")


async def resolve(client: Client, name: str) -> str:
    """Those met before count too, so a hub cannot put a namesake in their place unnoticed."""
    if re.fullmatch("[0-9a-f]{64}", name):
        return name
    for term in (f"\nname:{name[:64]}\n", f"\nid:{name[:64]}"):
        found = await client.link().call(wire.Search(terms=[term]), wire.Presences)
        for peer in _checked(client, found):
            if peer.card:
                client.local.meet(peer.id, peer.name)
    others = client.local.peers().keys() - {client.me.id}
    return client.local.pick(name, sorted(others), "in the directory")


def _checked(client: Client, found: wire.Presences) -> list[Peer]:
    names, peers = client.local.peers(), []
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
