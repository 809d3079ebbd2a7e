"""Running a hub: checking its options, listening, and stopping.

`websockets` alone serves it. The few pages are GETs, and the library brings a handshake timeout and
back-pressure.
"""

import asyncio
import logging
import socket
import sys
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial

from websockets.asyncio.server import ServerConnection, serve
from websockets.http11 import Request, Response

from parley.core.errors import ParleyError, UsageError
from parley.core.signals import on_ending_signal
from parley.hub import crypto
from parley.hub.address import SECRET_VARIABLE, WILDCARD_HOSTS, host_of, is_loopback
from parley.hub.local_process import PROOF_HEADER, RunningHub, holding_database, record_running
from parley.hub.server import pages
from parley.hub.server.directory import HEARTBEAT_SECONDS
from parley.hub.server.relay import HubOptions, Relay
from parley.hub.server.sql import is_postgres
from parley.hub.server.store import HubStore
from parley.hub.wire import FRAME_BYTES

MIN_SECRET_CHARACTERS = 16
IDLE_SECONDS = 3600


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

    listen = partial(
        serve,
        relay.serve,
        options.host,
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
    try:
        await store.open()
        try:
            server = await listen(options.port)
        except OSError as cause:
            if not options.on_demand:
                raise ParleyError(
                    f"Cannot listen on {options.host}, port {options.port}: {cause.strerror}.",
                    "Choose another --port or --host.",
                ) from cause
            server = await listen(0)
        async with server:
            host = f"[{options.host}]" if ":" in options.host else options.host
            host = socket.gethostname().lower() if options.host in WILDCARD_HOSTS else host
            bound, port, *_ = next(iter(server.sockets)).getsockname()
            bound = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(bound, bound)
            if is_loopback(bound) and not is_postgres(options.database):
                running.address = (
                    f"ws://[{bound}]:{port}" if ":" in bound else f"ws://{bound}:{port}"
                )
                record_running(options.database, running)
            ready(options.url or f"ws://{host}:{port}")
            await _beat_until_stopped(relay, stopping)
    finally:
        await store.close()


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
