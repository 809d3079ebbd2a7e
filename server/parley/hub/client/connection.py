"""A connection to one hub, made anew when it is lost."""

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
from parley.hub.local_process import start_on_demand
from parley.hub.wire import Frame, RefusedError

RECONNECT_SECONDS = 15  # for a hub that was there to come back
REPLY_SECONDS = 60

F = TypeVar("F", bound=Frame)


class UnreachableError(ParleyError):
    """What was last sent may or may not have arrived."""


@cache
def _reader(reply: Any) -> TypeAdapter[Any]:
    return TypeAdapter(wire.RefusalReply | reply)


def _tls() -> ssl.SSLContext:
    """It trusts what endpoints do. On macOS, Python's own default may trust nobody."""
    import httpx

    try:
        return httpx.create_ssl_context()
    except OSError as cause:
        raise UsageError("SSL_CERT_FILE names no file of certificates.", "Correct it.") from cause


class HubConnection:
    def __init__(self, hub: str, identity: crypto.Identity, secret: str | None = None) -> None:
        self.hub = hub
        self.ticket: str | None = None
        self.bundle_bytes = 0
        self._identity = identity
        self._secret = secret
        self._connection: ClientConnection | None = None
        self._worth_waiting = False
        self._turn = asyncio.Lock()

    async def tell(self, call: Frame) -> None:
        await self.call(call, wire.EmptyReply)

    async def call(self, call: Frame, reply: type[F]) -> F:
        """Any call can safely be made twice, so one whose reply is lost is made again."""
        deadline = None
        async with self._turn:
            while True:
                try:
                    async with asyncio.timeout(REPLY_SECONDS + getattr(call, "wait", 0)):
                        if not self._connection:
                            await self._open(
                                creating=isinstance(call, wire.CreateCall | wire.PublishCall)
                            )
                        return await self._exchange(call, reply)
                except (OSError, WebSocketException) as cause:
                    self.close()
                    deadline = deadline or time.monotonic() + RECONNECT_SECONDS
                    if not self._worth_waiting or time.monotonic() > deadline:
                        reason = headline(str(cause), 200) or "it does not answer"
                        raise UnreachableError(
                            f"Cannot reach the hub at {self.hub}: {reason}.",
                            "Check the address, and that `parley hub start` is running there.",
                        ) from cause
                    await asyncio.sleep(0.2)
                except RefusedError:
                    raise
                except BaseException:
                    self.close()  # or the next call would be given this one's reply
                    raise

    def close(self) -> None:
        if self._connection:
            self._connection.transport.abort()
        self._connection = None

    async def _open(self, *, creating: bool) -> None:
        host, me = address.host_of(self.hub), self._identity
        try:
            self._connection = await connect(
                self.hub,
                compression=None,
                max_size=wire.FRAME_BYTES,
                proxy=None if address.is_loopback(host) else True,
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
        except ConnectionRefusedError:
            if (
                self.hub == address.LOCAL_HUB
                and not self._worth_waiting
                and (creating or address.has_local_database())
            ):
                await asyncio.to_thread(start_on_demand, self._secret)
                self._worth_waiting = True
            raise
        try:
            challenge = await self._exchange(None, wire.Challenge)
            if challenge.version != wire.VERSION:
                raise RefusedError("version")
            nonce, self.bundle_bytes = challenge.nonce, challenge.bundle_bytes
            proof = self._secret and crypto.derive(self._secret, "join", nonce, host, me.id)
            hello = wire.Hello(
                version=wire.VERSION,
                id=me.id,
                host=host,
                signature=me.prove(nonce, host),
                secret_proof=proof or None,
                ticket=self.ticket,
            )
            await self._exchange(hello, wire.EmptyReply)
        except RefusedError:
            self.close()
            raise
        self._worth_waiting = True

    async def _exchange(self, call: Frame | None, reply: type[F]) -> F:
        assert self._connection
        if call:
            await self._connection.send(call.model_dump_json())
        try:
            frame: F = _reader(reply).validate_json(await self._connection.recv(decode=False))
        except ValidationError as cause:
            raise ParleyError(f"{self.hub} does not answer as a Parley hub does.") from cause
        if isinstance(frame, wire.RefusalReply):
            raise RefusedError(frame.refused, frame.limit)
        return frame
