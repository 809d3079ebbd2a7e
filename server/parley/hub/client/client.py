"""The few things that every operation is made of: catching up, posting, and starting a room."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, closing, suppress
from typing import TypeVar

from parley.core.errors import ParleyError
from parley.core.secrets import mask, secret_values
from parley.core.text import count, well_formed
from parley.hub import address, crypto, wire
from parley.hub.client.connection import HubConnection
from parley.hub.client.identities import identity_in_folder
from parley.hub.client.identity_store import IdentityStore, Room
from parley.hub.client.updates import store_updates
from parley.hub.join_key import invite_id_of, wrapping_key
from parley.hub.signed_documents import KeyGrant, MessageBody, RoomKind

POLL_SECONDS = 20  # another process may have joined a room meanwhile
ATTEMPTS = 5

T = TypeVar("T")

_STATES = {
    "pending": "The owner of {} has not let you in yet.",
    "rejected": "The owner of {} rejected your request.",
    "removed": "You were removed from {}.",
    "left": "You are no longer in {}. Join it again with a key that is still good.",
    "gone": "The hub no longer has {}.",
}


class HubClient:
    def __init__(self, local: IdentityStore) -> None:
        self.local = local
        self.me = local.identity
        self.notes: list[str] = []  # for the user, beside the result
        self._links: dict[str, HubConnection] = {}
        self._rekeying = False

    def link(self, hub: str | None = None) -> HubConnection:
        hub = hub or address.configured_hub()
        if hub not in self._links:
            secret = address.join_secret()
            own = secret and hub == address.configured_hub()  # any other could try to guess it
            self._links[hub] = HubConnection(hub, self.me, secret if own else None)
        return self._links[hub]

    def close(self) -> None:
        for link in self._links.values():
            link.close()

    async def refresh(self, room: Room, wait: float = 0) -> Room:
        await self._sync(room.hub, room.id, wait)
        await self._rekey_if_left(self.local.room(room.id))
        return self.local.room(room.id)

    async def enter(self, name: str | None) -> Room:
        """The room, up to date, if this identity is a member."""
        return require_member(await self.refresh(self.local.room(name)))

    async def refresh_all(self, wait: float = 0) -> None:
        """With `wait`, until any hub has news. One that is down does not hide the others."""
        hubs = {room.hub for room in self.local.rooms() if room.live} | self.local.directory_hubs()
        if not hubs:
            await asyncio.sleep(min(wait, 1))
            return
        tasks = [asyncio.create_task(self._sync(hub, None, wait)) for hub in hubs]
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
            self._note(str(failure))
        for room in self.local.rooms():
            await self._rekey_if_left(room)

    async def until(self, found: Callable[[], T], room: Room | None, seconds: float) -> T:
        """Catch up, and then wait until `found` gives something or the time is over."""
        deadline, wait = time.monotonic() + seconds, 0.0
        while True:
            await (self.refresh(room, wait) if room else self.refresh_all(wait))
            wait = min(deadline - time.monotonic(), POLL_SECONDS)
            if (result := found()) or wait <= 0:
                return result

    async def _sync(self, hub: str, only: str | None, wait: float) -> None:
        while True:
            rooms = self.local.rooms()
            seen = {r.id: r.seen for r in rooms if r.hub == hub and only in (None, r.id)}
            call = wire.SyncCall(rooms=seen, direct=only is None, wait=wait)
            news = await self.link(hub).call(call, wire.SyncReply)
            store_updates(self.local, hub, news)
            after = {
                r.id: r.seen for r in self.local.rooms() if r.id in seen or r.id in news.standings
            }
            if news.messages and after == seen:  # a room whose key was refused never advances
                await asyncio.sleep(min(wait, 1))
                return
            if not news.more:
                return
            wait = 0

    async def attempt(self, room: Room, work: Callable[[Room], Awaitable[T]]) -> T:
        """Do `work` again if the room's keys or members changed under it."""
        for _ in range(ATTEMPTS):
            try:
                return await work(require_member(room))
            except wire.RefusedError as refused:
                if refused.code not in ("stale", "outsider"):
                    raise
            room = await self.refresh(room)
        raise wire.RefusedError("stale")

    def masked(self, text: str) -> str:
        text, secrets = mask(well_formed(text), secret_values())
        if secrets:
            self.notes.append(f"Masked {count(secrets, 'secret')}.")
        return text

    async def post(
        self, room: Room, letter: MessageBody, finishes: wire.JobLease | None = None
    ) -> tuple[str, int]:
        """Returns the message's id and its place, once the hub has it on disk."""
        check_size(letter.text)
        name, job = crypto.random_token(), letter.kind == "job"
        letter.name, letter.at = self.local.name, int(time.time())
        letter.text = self.masked(letter.text)

        async def send(room: Room) -> wire.PostReply:
            body = self.me.write(letter, room.keys[-1], room.id, room.epoch, name)
            check_size(body)
            call = wire.PostCall(
                room=room.id, id=name, epoch=room.epoch, body=body, job=job, finishes=finishes
            )
            return await self.link(room.hub).call(call, wire.PostReply)

        return name, (await self.attempt(room, send)).seq

    async def create(
        self, name: str, kind: RoomKind, peer: str | None = None, hub: str | None = None
    ) -> Room:
        salt, link = crypto.random_token(), self.link(hub)
        names = {self.me.id: self.local.name}
        grant = KeyGrant(salt=salt, kind=kind, keys=[crypto.new_key()], names=names)
        room = Room(id=wire.room_id(self.me.id, salt), name=name, hub=link.hub, owner=self.me.id)
        room.state, room.grant = "member", grant
        signed = self.me.sign(grant, room.id)
        call = wire.CreateCall(salt=salt, grant=crypto.seal(signed, self.me.id), peer=peer)
        call.peer_grant = crypto.seal(signed, peer) if peer else None
        await link.tell(call)
        if peer:
            self.local.set_member(room.id, peer, "member")
        return self.local.add(room)

    async def rekey(self, room: Room, notice: str, *, keep_open_keys: bool = False) -> None:
        """Start an epoch whose key goes only to those whom the owner let in."""
        local = self.local

        async def turn(room: Room) -> list[bytes]:
            if len(keys := [*room.keys, crypto.new_key()]) > wire.MAX_EPOCHS:
                problem = f"{room.name} has had its limit of {wire.MAX_EPOCHS} keys."
                raise ParleyError(problem, "Close it, and start another.")
            signed = self.signed_grant(room, keys)
            members = [self.me.id, *local.members(room.id, "member")]
            grants = {agent: crypto.seal(signed, agent) for agent in members}
            call = wire.RekeyCall(room=room.id, revision=room.seen.revision, grants=grants)
            for secret in local.no_approval_secrets(room.id) if keep_open_keys else ():
                wrapped = crypto.encrypt(wrapping_key(secret), signed, room.id)
                call.invites[invite_id_of(secret)] = wrapped
            await self.link(room.hub).tell(call)
            return keys

        self._rekeying = True
        try:
            keys = await self.attempt(room, turn)
        finally:
            self._rekeying = False
        with local.transaction():  # now, as a hub could keep the owner's own grant back
            room = local.room(room.id)
            if room.grant and len(room.keys) < len(keys):
                room.grant.keys = keys
                local.save(room)
            if not keep_open_keys and local.no_approval_secrets(room.id):
                local.rows("delete from invites where room = ? and open", room.id)
                self.notes.append("The room's keys that need no approval no longer work.")
        # Members who have read this refuse the old key. A room that is closed or full takes none.
        with suppress(wire.RefusedError):
            await self.post(room, MessageBody(kind="notice", text=notice))

    async def _rekey_if_left(self, room: Room) -> None:
        """Only an owner can change a room's key, so it is done when the owner hears of it."""
        if self._rekeying or not (room.live and 0 <= room.epoch <= room.exposed):
            return
        notice = f"A member left {room.name}, which now has a new key."
        try:
            await self.rekey(room, notice, keep_open_keys=True)
        except ParleyError as error:  # the next look tries again
            notice = f"A member left {room.name}, and still has its key. {error}"
        self._note(notice)

    def _note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def signed_grant(self, room: Room, keys: Sequence[bytes]) -> bytes:
        assert room.grant
        peers, members = self.local.peers(), [self.me.id, *self.local.members(room.id, "member")]
        names = {agent: peers[agent] for agent in members if agent in peers}
        grant = room.grant.model_copy(update={"keys": list(keys), "names": names})
        return self.me.sign(grant, room.id)


def check_size(message: str | bytes) -> None:
    if len(message) > wire.MESSAGE_BYTES:
        raise wire.RefusedError("message_size", wire.MESSAGE_BYTES)


def require_member(room: Room) -> Room:
    if room.state != "member":
        raise ParleyError(describe_membership(room))
    return room


def describe_membership(room: Room) -> str:
    return _STATES.get(room.state, "You are in {}.").format(room.name)


@asynccontextmanager
async def open_client(profile: str | None = None) -> AsyncIterator[HubClient]:
    with (
        closing(IdentityStore(profile or identity_in_folder())) as local,
        closing(HubClient(local)) as client,
    ):
        yield client
