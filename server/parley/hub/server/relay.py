"""A client's connection: the handshake, then one call after another."""

import asyncio
import hmac
import os
import socket
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter, ValidationError
from websockets.asyncio.server import ServerConnection
from websockets.exceptions import ConnectionClosed

from parley.core.paths import data_folder
from parley.hub import crypto, wire
from parley.hub.address import host_of, is_loopback
from parley.hub.server import directory, messages, rooms
from parley.hub.server.access import ConnectedClient
from parley.hub.server.limits import HubLimits, RateLimiter
from parley.hub.server.sql import SqlConnection
from parley.hub.server.store import HubStore
from parley.hub.wire import Frame, RefusedError

READ_COST = 0.25  # of a write

Handler = Callable[[SqlConnection, ConnectedClient, Any], Frame | None]
_READS: dict[str, Handler] = {"members": directory.members, "get": messages.get}
_WRITES: dict[str, Handler] = {
    "create": rooms.create,
    "invite": rooms.invite,
    "revoke": rooms.revoke,
    "ask": rooms.ask,
    "decide": rooms.decide,
    "rekey": rooms.rekey,
    "leave": rooms.leave,
    "close": rooms.close,
    "put": messages.put,
    "claim": messages.claim,
    "withdraw": messages.withdraw,
    "announce": directory.announce,
    "publish": directory.publish,
}
_CALL: TypeAdapter[wire.AnyCall] = TypeAdapter(wire.AnyCall)


@dataclass
class HubOptions:
    """The options of `parley hub start`."""

    host: str
    port: int
    database: str
    url: str | None = None  # how others reach it, if not by `host`
    secret: str | None = field(default=None, repr=False)
    public: bool = False
    name: str = "Parley hub"
    limits: HubLimits = field(default_factory=HubLimits)
    on_demand: bool = False  # Parley started it: it is private, and stops when idle

    @property
    def is_local(self) -> bool:
        """Whether it has the local hub's database. Asking makes no data folder."""
        return os.path.realpath(self.database) == os.path.realpath(data_folder() / "hub" / "hub.db")


class Relay:
    """Serves every client's connection, and counts them for the limits and the metrics."""

    def __init__(self, options: HubOptions, store: HubStore) -> None:
        self.options = options
        self.store = store
        self.addresses: Counter[str] = Counter()
        self.online: Counter[str] = Counter()
        self.calls: Counter[str] = Counter()
        self.refusals: Counter[str] = Counter()
        self._rate_limiters: dict[str, RateLimiter] = {}

    async def serve(self, connection: ServerConnection) -> None:
        address = connection.remote_address[0]
        self.addresses[address] += 1
        try:
            with suppress(ConnectionClosed):
                try:
                    await self._answer_calls(connection, await self._handshake(connection, address))
                except RefusedError as refused:
                    await self._reply(connection, self._count_refusal(refused))
        finally:
            _count_down(self.addresses, address)

    async def heartbeat(self) -> None:
        """Record who is online, and drop what has expired."""
        online = list(self.online)
        self._rate_limiters = {
            a: left for a, left in self._rate_limiters.items() if a in self.online
        }
        with suppress(RefusedError):
            await self.store.write(lambda sql: directory.mark_seen(sql, online))
            await self.store.write(directory.delete_expired)

    async def _handshake(self, connection: ServerConnection, address: str) -> ConnectedClient:
        """Check the connection limits and the client's proof of identity."""
        limits = self.options.limits
        nonce = crypto.random_token()
        if self.addresses.total() > limits.connections:
            raise RefusedError("busy", limits.connections)
        # Behind a proxy on this machine, everyone has its address.
        if self.addresses[address] > limits.connections_per_address and not is_loopback(address):
            raise RefusedError("busy", limits.connections_per_address)
        challenge = wire.Challenge(version=wire.VERSION, nonce=nonce, bundle_bytes=limits.bundle)
        try:
            async with asyncio.timeout(limits.handshake):
                await self._reply(connection, challenge)
                hello = wire.Hello.model_validate_json(await connection.recv(decode=False))
            crypto.check_proof(hello.id, hello.signature, nonce, hello.host)
        except TimeoutError as cause:
            raise RefusedError("slow", limits.handshake) from cause
        except ValidationError as cause:
            raise RefusedError("malformed") from cause
        except crypto.ForgeryError as cause:
            raise RefusedError("identity") from cause
        if hello.version != wire.VERSION:
            raise RefusedError("version")
        if not self._is_own_host(hello.host, connection.local_address[0]):
            raise RefusedError("address")
        return await self._admit(hello, nonce)

    def _is_own_host(self, host: str, local_address: str) -> bool:
        """Whether the host that the client dialled is one of this hub's names."""
        machine = socket.gethostname().lower()
        names = [local_address, self.options.host, machine, f"{machine}.local"]
        names.append(host_of(self.options.url or ""))
        return bool(host) and (host in names or (is_loopback(host) and is_loopback(local_address)))

    async def _admit(self, hello: wire.Hello, nonce: str) -> ConnectedClient:
        """Admit a client that has the join secret. Without it, admit it as a guest or refuse it."""
        guest = False
        if secret := self.options.secret:
            expected = crypto.derive(secret, "join", nonce, hello.host, hello.id)
            guest = not hmac.compare_digest(expected, hello.secret_proof or b"")
        if guest and not await self.store.read(
            lambda s: rooms.admits_guest(s, hello.id, hello.ticket)
        ):
            raise RefusedError("secret")
        with suppress(RefusedError):  # with its disk full, a hub can still be read
            await self.store.write(lambda sql: directory.mark_seen(sql, [hello.id]))
        return ConnectedClient(hello.id, guest, may_write_directly=self.options.on_demand)

    async def _answer_calls(self, connection: ServerConnection, caller: ConnectedClient) -> None:
        """Answer one call after another until the connection closes."""
        rate_limiter = self._rate_limiters.setdefault(
            caller.id, RateLimiter(self.options.limits.rate)
        )
        self.online[caller.id] += 1
        try:
            await self._reply(connection, wire.EmptyReply())
            # A call is read only once the last reply is sent, so a slow reader delays only itself.
            while True:
                frame = await connection.recv(decode=False)
                try:
                    call = _CALL.validate_json(frame)
                    rate_limiter.spend(1 if call.op == "post" or call.op in _WRITES else READ_COST)
                    reply = await self._answer(connection, caller, call) or wire.EmptyReply()
                    self.calls[call.op] += 1
                except ValidationError as cause:
                    raise RefusedError("malformed") from cause
                except RefusedError as refused:
                    reply = self._count_refusal(refused)
                await self._reply(connection, reply)
        finally:
            _count_down(self.online, caller.id)

    async def _answer(
        self, connection: ServerConnection, caller: ConnectedClient, call: wire.AnyCall
    ) -> Any:
        if isinstance(call, wire.PostCall):
            return await self.store.write((caller.id, call))
        if isinstance(call, wire.SyncCall):
            return await self._sync(connection, caller, call)
        if isinstance(call, wire.SearchCall):
            # Guests see only public cards, and so does everyone on a hub that anyone may join.
            public = call.public or caller.guest or self.options.public
            return await self.store.read(lambda s: directory.search(s, call.terms, public=public))
        if read := _READS.get(call.op):
            return await self.store.read(lambda sql: read(sql, caller, call))
        return await self.store.write(lambda sql: _WRITES[call.op](sql, caller, call))

    async def _sync(
        self, connection: ServerConnection, caller: ConnectedClient, call: wire.SyncCall
    ) -> Frame:
        """Return the caller's updates, waiting until there are some or its time is over."""
        loop = asyncio.get_running_loop()
        changed = asyncio.Event()
        deadline = loop.time() + call.wait
        alarm = loop.call_at(deadline, changed.set)
        closed = asyncio.create_task(connection.wait_closed())
        closed.add_done_callback(lambda _: changed.set())
        try:
            with self.store.watching({caller.id, *call.rooms}, changed):
                while True:
                    updates = await self.store.read(
                        lambda sql: messages.read_updates(sql, caller, call)
                    )
                    is_over = closed.done() or loop.time() >= alarm.when() - 0.05
                    if updates.standings or updates.messages or is_over:
                        return updates
                    await changed.wait()
                    changed.clear()
        finally:
            alarm.cancel()
            closed.cancel()

    def _count_refusal(self, refused: RefusedError) -> wire.RefusalReply:
        self.refusals[refused.code] += 1
        return refused.refusal

    @staticmethod
    async def _reply(connection: ServerConnection, frame: Frame) -> None:
        await connection.send(frame.model_dump_json())


def _count_down(counts: Counter[str], name: str) -> None:
    counts[name] -= 1
    if not counts[name]:
        del counts[name]
