"""The steps that every operation is made of: syncing, posting, creating a room and rekeying it."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, closing, suppress
from typing import TypeVar

from parley.core.errors import ParleyError, UsageError
from parley.core.secrets import mask, secret_values
from parley.core.text import count, well_formed
from parley.hub import address, crypto, default_hub, wire
from parley.hub.client.connection import HubConnection, LocalHubConnection
from parley.hub.client.identities import identity_in_folder
from parley.hub.client.identity_store import IdentityStore, Room
from parley.hub.client.updates import store_updates
from parley.hub.join_key import invite_id_of, wrapping_key
from parley.hub.signed_documents import KeyGrant, MessageBody, RoomKind

POLL_SECONDS = 20  # short, because another process may join a room during a wait
MAX_ATTEMPTS = 5
HOW_TO_ALLOW = "The user can allow this with `parley mcp connect --tools default,hub`."

T = TypeVar("T")

_MEMBERSHIP_TEXTS = {
    "pending": "The owner of {} has not let you in yet.",
    "rejected": "The owner of {} rejected your request.",
    "removed": "You were removed from {}.",
    "left": "You are no longer in {}. Join it again with a key that is still good.",
    "gone": "The hub no longer has {}.",
}


class HubClient:
    """Acts as one identity, on every hub where that identity has rooms."""

    def __init__(self, store: IdentityStore) -> None:
        self.store = store
        self.me = store.identity
        self.notes: list[str] = []  # for the user, beside the result
        self._connections: dict[str, HubConnection] = {}
        self._rekeying = False

    def connection(self, hub: str | None = None) -> HubConnection:
        """Return the connection to a hub, by default the configured one."""
        hub = hub or default_hub.configured_hub()
        if not address.may_contact(hub):
            raise UsageError(f"That room is on another machine, at {hub}.", HOW_TO_ALLOW)
        if hub not in self._connections:
            secret = address.join_secret()
            if secret and hub != default_hub.configured_hub():
                secret = None  # another hub could try to guess it from the proof
            kind = LocalHubConnection if hub == default_hub.local_hub() else HubConnection
            self._connections[hub] = kind(hub, self.me, secret)
        return self._connections[hub]

    def close(self) -> None:
        for connection in self._connections.values():
            connection.close()

    async def refresh(self, room: Room, wait: float = 0) -> Room:
        """Fetch what is new in a room, waiting up to `wait` seconds for it, and return the room."""
        await self.sync(room.hub, room.id, wait)
        await self._rekey_if_left(self.store.room(room.id))
        return self.store.room(room.id)

    async def member_room(self, name: str | None) -> Room:
        """Refresh the named room and return it. Raise unless this identity is a member."""
        return require_member(await self.refresh(self.store.room(name)))

    async def refresh_all(self, wait: float = 0) -> None:
        """Fetch what is new on every hub. With `wait`, return as soon as one of them answers.

        A hub that fails is reported in `notes`. This raises only if they all fail.
        """
        hubs = self._hubs_to_refresh()
        if not hubs:
            await asyncio.sleep(min(wait, 1))
            return
        tasks = [asyncio.create_task(self.sync(hub, None, wait)) for hub in hubs]
        failures = []
        try:
            for finished in asyncio.as_completed(tasks):
                try:
                    await finished
                except ParleyError as error:
                    failures.append(error)
                else:
                    if wait:
                        break
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        if len(failures) == len(hubs):
            raise failures[0]
        for failure in failures:
            self._note_once(str(failure))
        for room in self.store.rooms():
            await self._rekey_if_left(room)

    def _hubs_to_refresh(self) -> set[str]:
        """Return this identity's hubs that may be contacted, and note if any may not."""
        known = self.store.room_hubs() | self.store.directory_hubs()
        hubs = set(filter(address.may_contact, known))
        if hubs != known:
            self._note_once(f"Nothing was fetched from other machines. {HOW_TO_ALLOW}")
        return hubs

    async def wait_until(self, found: Callable[[], T], room: Room | None, seconds: float) -> T:
        """Refresh a room, or all rooms, until `found` returns something or the time is over."""
        deadline = time.monotonic() + seconds
        wait = 0.0
        while True:
            await (self.refresh(room, wait) if room else self.refresh_all(wait))
            wait = min(deadline - time.monotonic(), POLL_SECONDS)
            if (result := found()) or wait <= 0:
                return result

    async def sync(self, hub: str, only: str | None = None, wait: float = 0) -> None:
        """Fetch and store every page of updates from a hub, for all of its rooms or for one."""
        while True:
            rooms = self.store.rooms()
            seen = {r.id: r.seen for r in rooms if r.hub == hub and only in (None, r.id)}
            call = wire.SyncCall(rooms=seen, direct=only is None, wait=wait)
            updates = await self.connection(hub).call(call, wire.SyncReply)
            store_updates(self.store, hub, updates)
            after = {
                r.id: r.seen
                for r in self.store.rooms()
                if r.id in seen or r.id in updates.standings
            }
            if updates.messages and after == seen:  # a room whose key was refused never advances
                await asyncio.sleep(min(wait, 1))
                return
            if not updates.more:
                return
            wait = 0

    async def retry_if_stale(self, room: Room, work: Callable[[Room], Awaitable[T]]) -> T:
        """Do `work`, refreshing the room and trying again if its keys or members had changed."""
        for _ in range(MAX_ATTEMPTS):
            try:
                return await work(require_member(room))
            except wire.RefusedError as refused:
                if refused.code not in ("stale", "outsider"):
                    raise
            room = await self.refresh(room)
        raise wire.RefusedError("stale")

    def masked(self, text: str) -> str:
        """Return the text with its secrets masked, and note how many there were."""
        text, secrets = mask(well_formed(text), secret_values())
        if secrets:
            self.notes.append(f"Masked {count(secrets, 'secret')}.")
        return text

    async def post(
        self, room: Room, content: MessageBody, finishes: wire.JobLease | None = None
    ) -> tuple[str, int]:
        """Mask, sign, encrypt and send a message. Return its id and position once it is stored."""
        check_size(content.text)
        message_id = crypto.random_token()
        is_job = content.kind == "job"
        content.name = self.store.display_name
        content.at = int(time.time())
        content.text = self.masked(content.text)

        async def send(room: Room) -> wire.PostReply:
            body = self.me.encrypt_message(content, room.keys[-1], room.id, room.epoch, message_id)
            check_size(body)
            call = wire.PostCall(
                room=room.id,
                id=message_id,
                epoch=room.epoch,
                body=body,
                job=is_job,
                finishes=finishes,
            )
            return await self.connection(room.hub).call(call, wire.PostReply)

        return message_id, (await self.retry_if_stale(room, send)).seq

    async def create(
        self, name: str, kind: RoomKind, peer: str | None = None, hub: str | None = None
    ) -> Room:
        """Create a room that this identity owns. With `peer`, it is for direct messages."""
        salt = crypto.random_token()
        connection = self.connection(hub)
        names = {self.me.id: self.store.display_name}
        grant = KeyGrant(salt=salt, kind=kind, keys=[crypto.new_key()], names=names)
        room = Room(
            id=wire.room_id(self.me.id, salt), name=name, hub=connection.hub, owner=self.me.id
        )
        room.state = "member"
        room.grant = grant
        signed = self.me.sign(grant, room.id)
        call = wire.CreateCall(salt=salt, grant=crypto.seal(signed, self.me.id), peer=peer)
        call.peer_grant = crypto.seal(signed, peer) if peer else None
        await connection.send(call)
        if peer:
            self.store.set_member(room.id, peer, "member")
        return self.store.add_room(room)

    async def rekey(self, room: Room, notice: str, *, keep_open_keys: bool = False) -> None:
        """Give the room a new encryption key, which only its current members get.

        Join keys that need no approval stop working, unless `keep_open_keys` is set. `notice` is
        posted under the new key.
        """
        store = self.store

        async def send_keys(room: Room) -> list[bytes]:
            keys = [*room.keys, crypto.new_key()]
            if len(keys) > wire.MAX_EPOCHS:
                problem = f"{room.name} has had its limit of {wire.MAX_EPOCHS} keys."
                raise ParleyError(problem, "Close it, and start another.")
            signed = self.signed_grant(room, keys)
            members = [self.me.id, *store.members(room.id, "member")]
            grants = {agent: crypto.seal(signed, agent) for agent in members}
            call = wire.RekeyCall(room=room.id, revision=room.seen.revision, grants=grants)
            if keep_open_keys:
                for secret in store.no_approval_secrets(room.id):
                    wrapped = crypto.encrypt(wrapping_key(secret), signed, room.id)
                    call.invites[invite_id_of(secret)] = wrapped
            await self.connection(room.hub).send(call)
            return keys

        self._rekeying = True
        try:
            keys = await self.retry_if_stale(room, send_keys)
        finally:
            self._rekeying = False
        with store.transaction():  # at once, since a hub could withhold the owner's own grant
            room = store.room(room.id)
            if room.grant and len(room.keys) < len(keys):
                room.grant.keys = keys
                store.save_room(room)
            if not keep_open_keys and store.no_approval_secrets(room.id):
                store.rows("delete from invites where room = ? and open", room.id)
                self.notes.append("The room's keys that need no approval no longer work.")
        # Members who have read this refuse the old key. A room that is closed or full takes none.
        with suppress(wire.RefusedError):
            await self.post(room, MessageBody(kind="notice", text=notice))

    async def _rekey_if_left(self, room: Room) -> None:
        """Change the room's key if a member who left still has it. Only the owner can."""
        if self._rekeying or not (room.is_active and 0 <= room.epoch <= room.exposed):
            return
        notice = f"A member left {room.name}, which now has a new key."
        try:
            await self.rekey(room, notice, keep_open_keys=True)
        except ParleyError as error:  # the next refresh tries again
            notice = f"A member left {room.name}, and still has its key. {error}"
        self._note_once(notice)

    def _note_once(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def signed_grant(self, room: Room, keys: Sequence[bytes]) -> bytes:
        """Return the signed grant of these keys, with the names of the room's members."""
        assert room.grant
        peers = self.store.peer_names()
        members = [self.me.id, *self.store.members(room.id, "member")]
        names = {agent: peers[agent] for agent in members if agent in peers}
        grant = room.grant.model_copy(update={"keys": list(keys), "names": names})
        return self.me.sign(grant, room.id)


def check_size(message: str | bytes) -> None:
    if len(message) > wire.MESSAGE_BYTES:
        raise wire.RefusedError("message_size", wire.MESSAGE_BYTES)


def require_member(room: Room) -> Room:
    """Return the room, or raise an error that says why this identity is not a member."""
    if room.state != "member":
        raise ParleyError(describe_membership(room))
    return room


def describe_membership(room: Room) -> str:
    return _MEMBERSHIP_TEXTS.get(room.state, "You are in {}.").format(room.name)


@asynccontextmanager
async def open_client(identity_name: str | None = None) -> AsyncIterator[HubClient]:
    """Open a client for the named identity, or for the one that acts in the current folder."""
    with (
        closing(IdentityStore(identity_name or identity_in_folder())) as store,
        closing(HubClient(store)) as client,
    ):
        yield client
