"""A WebSocket connection to one hub, which is opened again when it is lost."""

import asyncio
import ssl
import time
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import WebSocketException

from parley.core.errors import ParleyError, UsageError
from parley.core.text import headline
from parley.hub import address, crypto, wire
from parley.hub.local_process import PROOF_HEADER, running_hub, start_on_demand
from parley.hub.wire import Frame, RefusedError

RECONNECT_SECONDS = 15  # how long to keep trying a hub that has answered before
REPLY_SECONDS = 60

F = TypeVar("F", bound=Frame)


class UnreachableError(ParleyError):
    """The hub cannot be reached. The last call may or may not have arrived."""


@cache
def _reply_parser(reply: Any) -> TypeAdapter[Any]:
    return TypeAdapter(wire.RefusalReply | reply)


def _tls() -> ssl.SSLContext:
    """Return the TLS context that httpx uses. On macOS, Python's default may trust nobody."""
    import httpx

    try:
        return httpx.create_ssl_context()
    except OSError as cause:
        raise UsageError("SSL_CERT_FILE names no file of certificates.", "Correct it.") from cause


class HubConnection:
    """Sends one identity's calls to one hub, one at a time. It connects on the first call."""

    def __init__(self, hub: str, identity: crypto.Identity, secret: str | None = None) -> None:
        self.hub = hub
        self.dialled = hub  # the local hub may be listening elsewhere
        self.ticket: str | None = None
        self.bundle_bytes = 0
        self._identity = identity
        self._secret = secret
        self._socket: ClientConnection | None = None
        self._should_reconnect = False
        self._lock = asyncio.Lock()

    async def send(self, call: Frame) -> None:
        """Make a call that returns nothing."""
        await self.call(call, wire.EmptyReply)

    async def call(self, call: Frame, reply: type[F]) -> F:
        """Make a call and return its reply.

        A call whose reply is lost is sent again, which is safe for every call.
        """
        deadline = None
        creating = isinstance(call, wire.CreateCall | wire.PublishCall)
        async with self._lock:
            while True:
                try:
                    async with asyncio.timeout(REPLY_SECONDS + getattr(call, "wait", 0)):
                        if not self._socket:
                            await self._open(creating=creating)
                        return await self._exchange(call, reply)
                except (OSError, WebSocketException) as cause:
                    self.close()
                    deadline = deadline or time.monotonic() + RECONNECT_SECONDS
                    if not self._should_reconnect or time.monotonic() > deadline:
                        reason = headline(str(cause), 200) or "it does not answer"
                        raise UnreachableError(
                            f"Cannot reach the hub at {self.hub}: {reason}.", self._remedy()
                        ) from cause
                    await asyncio.sleep(0.2)
                except RefusedError:
                    raise
                except BaseException:
                    self.close()  # or the next call would be given this one's reply
                    raise

    def close(self) -> None:
        if self._socket:
            self._socket.transport.abort()
        self._socket = None

    def _remedy(self) -> str:
        return "Check the address, and that `parley hub start` is running there."

    async def _dial(self, hub: str) -> ClientConnection:
        self.dialled = hub
        try:
            self._socket = await connect(
                hub,
                compression=None,
                max_size=wire.FRAME_BYTES,
                proxy=None if address.is_on_this_machine(hub) else True,
                ssl=_tls() if self.hub.startswith("wss:") else None,
            )
        except ssl.SSLCertVerificationError as cause:
            reason = cause.verify_message.rstrip(".")
            raise UnreachableError(
                f"The certificate of {self.hub} is not trusted: {reason}.",
                "If your own authority signed it, name that one's certificate in SSL_CERT_FILE.",
            ) from cause
        except ImportError as cause:  # websockets has SOCKS as an extra
            raise UnreachableError(
                f"Cannot reach the hub at {self.hub} through a SOCKS proxy.",
                "Set an HTTP proxy, or name the hub in NO_PROXY.",
            ) from cause
        return self._socket

    async def _connect(self, *, creating: bool) -> str | None:
        """Open the socket, and return the join secret to use on it."""
        await self._dial(self.hub)
        return self._secret

    async def _open(self, *, creating: bool) -> None:
        """Connect and prove the identity."""
        secret = await self._connect(creating=creating)
        host = address.host_of(self.dialled)
        me = self._identity
        try:
            challenge = await self._exchange(None, wire.Challenge)
            if challenge.version != wire.VERSION:
                raise RefusedError("version")
            nonce = challenge.nonce
            self.bundle_bytes = challenge.bundle_bytes
            proof = secret and crypto.derive(secret, "join", nonce, host, me.id)
            hello = wire.Hello(
                version=wire.VERSION,
                id=me.id,
                host=host,
                signature=me.sign_challenge(nonce, host),
                secret_proof=proof or None,
                ticket=self.ticket,
            )
            await self._exchange(hello, wire.EmptyReply)
        except RefusedError:
            self.close()
            raise
        self._should_reconnect = True

    async def _exchange(self, call: Frame | None, reply: type[F]) -> F:
        assert self._socket
        if call:
            await self._socket.send(call.model_dump_json())
        try:
            frame: F = _reply_parser(reply).validate_json(await self._socket.recv(decode=False))
        except ValidationError as cause:
            raise ParleyError(f"{self.hub} does not answer as a Parley hub does.") from cause
        if isinstance(frame, wire.RefusalReply):
            raise RefusedError(frame.refused, frame.limit)
        return frame


class LocalHubConnection(HubConnection):
    """A connection to the user's local hub, which it starts if that is needed.

    Any account can listen on a port, so it sends nothing until the hub has proved to be the user's.
    """

    def _remedy(self) -> str:
        if address.has_local_database():
            return "Run `parley hub stop`, which keeps your rooms, and try again."
        return "It starts when you share or register. To use another hub, set PARLEY_HUB."

    async def _connect(self, *, creating: bool) -> str | None:
        own = running_hub()
        try:
            if self.hub == address.named_hub() and not (own and own.address == self.hub):
                return await super()._connect(creating=creating)  # the user chose whatever is there
            if own:
                response = (await self._dial(own.address)).response
                assert response
                proof = own.proof(response.headers["Sec-WebSocket-Accept"])
                if response.headers.get_all(PROOF_HEADER) == [proof]:
                    return own.token if own.is_private else self._secret
            raise ConnectionRefusedError("your local hub does not answer")
        except (OSError, WebSocketException):
            self.close()
            if not self._should_reconnect and (creating or address.has_local_database()):
                await asyncio.to_thread(start_on_demand, self._secret)
                self._should_reconnect = True
            raise
