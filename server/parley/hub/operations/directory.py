"""Cards, presence, and finding an identity by its name."""

import re

from parley.hub import crypto, requests, wire
from parley.hub.client.client import Client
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
    hubs = set(local.fact("hubs").split()) - {link.hub}  # where direct messages may be waiting
    local.note("hubs", " ".join(hubs if request.withdraw else hubs | {link.hub}))
    listed = Peer(id=card.id, name=card.name, status="idle", card=card)
    return Agents(agents=[] if request.withdraw else [listed])


async def discover(client: Client, request: requests.Discover) -> Agents:
    terms = request.query.split()[:10]
    terms += [f"\ntag:{tag}\n" for tag in request.tags]
    terms += [f"\nskill:{skill}\n" for skill in request.skills]
    found = await client.link().call(
        wire.Search(terms=terms, public=request.public), wire.Presences
    )
    return Agents(agents=[peer for peer in _checked(client, found) if peer.card])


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
