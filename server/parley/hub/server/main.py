"""Running a hub: checking its options, listening, and stopping.

`websockets` alone serves it. The few pages are GETs, and the library brings a handshake timeout and
back-pressure.
"""

import asyncio
import logging
import socket
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, nullcontext, suppress
from functools import partial
from urllib.parse import urlsplit

from websockets.asyncio.server import ServerConnection, serve
from websockets.http11 import Request, Response

from parley.core.errors import ParleyError, UsageError
from parley.core.signals import on_ending_signal
from parley.hub import crypto
from parley.hub.address import SECRET_VARIABLE, WILDCARD_HOSTS, host_of, is_loopback
from parley.hub.default_hub import local_hub
from parley.hub.local_process import PROOF_HEADER, RunningHub, holding_database, record_running
from parley.hub.server import pages
from parley.hub.server.directory import HEARTBEAT_SECONDS
from parley.hub.server.relay import HubOptions, Relay
from parley.hub.server.sql import is_postgres
from parley.hub.server.store import HubStore
from parley.hub.wire import FRAME_BYTES

MIN_SECRET_CHARACTERS = 16
IDLE_SECONDS = 3600
HOSTS_WITH_LOOPBACK = ("127.0.0.1", "localhost", "0.0.0.0", "")  # these all serve 127.0.0.1


def run(options: HubOptions, ready: Callable[[str], None]) -> None:
    """Serve until a signal comes or the hub is idle for long. `ready` is given the address."""
    _check_options(options)
    _raise_open_file_limit(options.limits.connections + 256)
    logging.getLogger("websockets.server").addFilter(_is_worth_logging)
    with nullcontext() if is_postgres(options.database) else holding_database(options.database):
        asyncio.run(_serve_until_signal(options, ready))


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Filter out the tracebacks that websockets logs for port scans and trailing junk."""
    if record.msg == "unexpected internal error":
        return not (record.exc_info and record.exc_info[0] is AssertionError)
    return record.msg != "opening handshake failed"


def _check_options(options: HubOptions) -> None:
    """Refuse options that would open the hub to other machines by accident."""
    if options.secret and options.public:
        raise UsageError(f"--public and {SECRET_VARIABLE} do not go together.", "Choose one.")
    if options.secret and len(options.secret) < MIN_SECRET_CHARACTERS:
        raise UsageError(
            f"{SECRET_VARIABLE} is shorter than {MIN_SECRET_CHARACTERS} characters.",
            "Make one with `openssl rand -hex 16`.",
        )
    hosts = [options.host, *([host_of(options.url)] if options.url else [])]
    if not (options.secret or options.public or all(map(is_loopback, hosts))):
        raise UsageError(
            "Other machines could reach this hub, and it has no join secret.",
            f"Set {SECRET_VARIABLE}, or pass --public to let anyone in.",
        )


def _raise_open_file_limit(wanted: int) -> None:
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            most = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, most), hard))


async def _serve_until_signal(options: HubOptions, ready: Callable[[str], None]) -> None:
    stopping = asyncio.Event()
    with on_ending_signal(stopping.set):
        await _serve(options, ready, stopping)


async def _serve(
    options: HubOptions, ready: Callable[[str], None], stopping: asyncio.Event
) -> None:
    is_private = options.on_demand and not options.secret
    running = RunningHub(address="", token=crypto.random_token(), is_private=is_private)
    if is_private:
        options.secret = running.token
    store = HubStore(options.database, options.limits)
    relay = Relay(options, store)

    async def plain_http(_: ServerConnection, request: Request) -> Response | None:
        upgrade = "websocket" in "".join(request.headers.get_all("Upgrade")).lower()
        return None if upgrade else await pages.respond(relay, request)

    def add_proof(_: ServerConnection, __: Request, response: Response) -> None:
        if accept := response.headers.get("Sec-WebSocket-Accept"):
            response.headers[PROOF_HEADER] = running.proof(accept)

    serve_at = partial(
        serve,
        relay.serve,
        process_request=plain_http,
        process_response=add_proof,
        origins=[None],  # a web page must not reach a hub that trusts its own machine
        compression=None,  # ciphertext does not shrink
        open_timeout=options.limits.handshake,
        close_timeout=2,
        max_size=FRAME_BYTES,
        max_queue=1,
        server_header=None,
        backlog=1024,
    )
    async with AsyncExitStack() as stack:
        stack.push_async_callback(store.close)
        await store.open()

        async def listen(host: str, port: int) -> int:
            server = await stack.enter_async_context(serve_at(host, port))
            return int(next(iter(server.sockets)).getsockname()[1])

        ready(await _start_listening(options, running, listen))
        await _beat_until_stopped(relay, stopping)


async def _start_listening(
    options: HubOptions, running: RunningHub, listen: Callable[[str, int], Awaitable[int]]
) -> str:
    """Open the hub's ports, and return the address to give to its users."""
    try:
        port = None if options.on_demand else await listen(options.host, options.port)
    except OSError as cause:
        raise ParleyError(
            f"Cannot listen on {options.host}, port {options.port}: {cause.strerror}.",
            "Choose another --port or --host.",
        ) from cause
    if options.is_local:  # its rooms and keys have the local hub's port, however it is started
        local_port = urlsplit(local_hub()).port or 0
        if port != local_port or options.host not in HOSTS_WITH_LOOPBACK:
            try:
                await listen("127.0.0.1", local_port)
            except OSError:
                local_port = await listen("127.0.0.1", 0)
        running.address = f"ws://127.0.0.1:{local_port}"
        record_running(running)
    if options.on_demand:
        return running.address
    host = f"[{options.host}]" if ":" in options.host else options.host
    host = socket.gethostname().lower() if options.host in WILDCARD_HOSTS else host
    return options.url or f"ws://{host}:{port}"


async def _beat_until_stopped(relay: Relay, stopping: asyncio.Event) -> None:
    """Run the relay's heartbeat until the hub is stopped, or has been idle for long enough."""
    calls = 0
    last_used = time.monotonic()
    while not relay.options.on_demand or time.monotonic() - last_used < IDLE_SECONDS:
        with suppress(TimeoutError):
            await asyncio.wait_for(stopping.wait(), HEARTBEAT_SECONDS)
            return
        await relay.heartbeat()
        if relay.addresses or calls != relay.calls.total():
            calls = relay.calls.total()
            last_used = time.monotonic()
