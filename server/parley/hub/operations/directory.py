"""Cards, presence, and finding an identity by its name."""

import re
import time
from contextlib import closing, suppress
from pathlib import Path

from parley.core.errors import ParleyError, UsageError
from parley.core.text import headline, printable
from parley.engine.project import repository
from parley.hub import address, crypto, directory_token, requests, wire
from parley.hub.client import identities
from parley.hub.client.client import HubClient, open_client
from parley.hub.client.connection import UnreachableError
from parley.hub.client.identity_store import DEFAULT_IDENTITY, IdentityStore
from parley.hub.results import Peer, PeerList, Said
from parley.hub.signed_documents import Card


async def register(client: HubClient, request: requests.Register) -> PeerList:
    local, link = client.local, client.link()
    if request.name:
        local.note("name", request.name)
    card = Card(
        id=client.me.id, name=local.name, **request.model_dump(exclude={"name", "withdraw"})
    )
    await link.tell(wire.PublishCall(card=None if request.withdraw else client.me.sign(card)))
    local.note(f"chose at {link.hub}", 1)
    hubs = local.directory_hubs() - {link.hub}
    local.note("hubs", " ".join(hubs if request.withdraw else hubs | {link.hub}))
    listed = Peer(id=card.id, name=card.name, status="idle", card=card)
    return PeerList(agents=[] if request.withdraw else [listed])


async def list_itself(client: HubClient) -> None:
    """Publish an agent's first card. This waits for later if it would start a new local hub."""
    if save_own_card(client.local) and not address.would_start_new_hub():
        await list_own_agents()


def save_own_card(local: IdentityStore) -> bool:
    """Make an agent's private card, without contacting a hub. Return whether there is one."""
    hub = address.configured_hub()
    local.note("has tools", 1)
    if local.profile == DEFAULT_IDENTITY:
        return False
    with closing(IdentityStore(identities.requested_identity())) as first:
        if _withdrew(first):
            return False
    folder = repository(Path.cwd()) or Path.cwd()
    about = f"Works in {headline(printable(folder.name), 100)}."
    # A repository's name stays on this machine.
    is_here = address.is_on_this_machine(hub) and about.isprintable()
    card = requests.Register(description=about if is_here else "")
    local.note(f"to list at {hub}", card.model_dump_json())
    return True


def own_card(local: IdentityStore) -> requests.Register | None:
    """The card that an agent made for itself as it first started, unless it was withdrawn."""
    card = local.fact(f"to list at {address.configured_hub()}")
    return requests.Register.model_validate_json(card) if card and not _withdrew(local) else None


def _withdrew(local: IdentityStore) -> bool:
    hub = address.configured_hub()
    return bool(local.fact(f"chose at {hub}")) and hub not in local.directory_hubs()


async def list_own_agents() -> None:
    """Publish the cards of the user's agents that started while there was no hub."""
    hub = address.configured_hub()
    cards = {
        local.profile: own_card(local)
        for local in identities.each_identity()
        if not local.fact(f"chose at {hub}")
    }
    for profile, card in cards.items():
        if card:
            async with open_client(profile) as client:
                await register(client, card)


async def discover(client: HubClient, request: requests.Discover) -> PeerList:
    await list_own_agents()
    terms = request.query.split()[:10]
    terms += [f"\ntag:{tag}\n" for tag in request.tags]
    terms += [f"\nskill:{skill}\n" for skill in request.skills]
    found = await client.link().call(
        wire.SearchCall(terms=terms, public=request.public), wire.PresenceReply
    )
    return PeerList(agents=[peer for peer in _checked(client, found) if peer.card])


async def token(client: HubClient, request: requests.DirectoryToken) -> Said:
    if not (secret := address.join_secret()):
        raise UsageError(
            "A token is made from the hub's join secret.", f"Set {address.SECRET_VARIABLE}."
        )
    made = directory_token.directory_token(secret, int(time.time() + request.expires))
    page = address.configured_hub().replace("ws", "http", 1)
    client.notes.append(f"Whoever has it sees every card, at {page}/?token={made}")
    return Said(text=made)


async def roster(client: HubClient, request: requests.Roster) -> PeerList:
    room = await client.enter(request.room)
    found = await client.link(room.hub).call(wire.MembersCall(room=room.id), wire.PresenceReply)
    peers = _checked(client, found)
    for peer in peers:
        if peer.card:
            client.local.save_peer_name(peer.id, peer.name)
    return PeerList(agents=peers)


async def announce(client: HubClient, request: requests.Announce) -> Said:
    for hub in {room.hub for room in client.local.rooms() if room.live} or {client.link().hub}:
        await client.link(hub).tell(wire.AnnounceCall(status=request.status))
    return Said(text=f"You are {request.status}.")


async def resolve(client: HubClient, name: str) -> tuple[str, str]:
    """The id that a name stands for, and a hub where it can be reached.

    Those met before count too, so a hub cannot put a namesake in their place unnoticed.
    """
    local, own_hub = client.local, address.configured_hub()
    hubs = await _room_mates(client)
    is_id = re.fullmatch("[0-9a-f]{64}", name)
    try:
        await list_own_agents()
        for term in () if is_id else (f"\nname:{name[:64]}\n", f"\nid:{name[:64]}"):
            found = await client.link().call(wire.SearchCall(terms=[term]), wire.PresenceReply)
            for peer in _checked(client, found):
                if peer.card:
                    local.save_peer_name(peer.id, peer.name)
                    hubs[peer.id] = own_hub
    except UnreachableError:
        if not any(hubs[one] != own_hub for one in local.matching(name, hubs)):
            raise
    others = sorted(local.peers().keys() - {client.me.id})
    for one in identities.each_identity():  # the user's own agent also goes by its short name
        is_listed = own_hub in one.directory_hubs()
        if one.profile == name.lower() and is_listed and not local.matching(name, others):
            return one.identity.id, own_hub
    agent = name if is_id else local.pick(name, others, "in your rooms or the directory")
    return agent, hubs.get(agent, own_hub)


async def _room_mates(client: HubClient) -> dict[str, str]:
    """The hub of each who shares a room with this identity."""
    hubs: dict[str, str] = {}
    for room in client.local.rooms():
        if room.live and room.state == "member":
            with suppress(ParleyError):  # a hub that is down hides only its own
                members = await roster(client, requests.Roster(room=room.id))
                hubs |= {peer.id: room.hub for peer in members.agents}
    return hubs


def _checked(client: HubClient, found: wire.PresenceReply) -> list[Peer]:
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
