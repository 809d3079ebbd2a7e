"""Starts the daemon, and shuts it down."""

import asyncio
import logging
import os
import secrets
import socket
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, nullcontext, suppress
from functools import partial

import anyio
import uvicorn
from filelock import Timeout

from parley.core.errors import ParleyError, UsageError
from parley.core.files import private_folder, replace_file
from parley.core.process import background
from parley.core.signals import on_ending_signal
from parley.core.storage import storage_error
from parley.crew.channels.supervisor import create_supervisors
from parley.crew.context import Crew, retry
from parley.crew.daemon import scheduler
from parley.crew.daemon.dispatch import Dispatcher
from parley.crew.daemon.web import build_app
from parley.crew.daemon_files import DaemonAddress, address_file, crew_folder, daemon_lock
from parley.crew.state.rows import new_id

EXIT_SECONDS = 2
LOCK_SECONDS = 1  # a client takes the lock for an instant, to see whether it is held


def serve(port: int, on_ready: Callable[[DaemonAddress], None]) -> None:
    """Run the daemon until it gets a signal or a request to shut down."""
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.WARNING)
    with _only_daemon(), _listen(port) as listener:
        asyncio.run(_serve(listener, on_ready))
    # While its database is down, DBOS's threads try again for ever, and Python waits for them.
    last_resort = threading.Timer(EXIT_SECONDS, os._exit, [0])
    last_resort.daemon = True
    last_resort.start()


@contextmanager
def _only_daemon() -> Iterator[None]:
    """Hold the daemon's lock for the block, or refuse if another daemon has it."""
    try:
        private_folder(crew_folder())
        lock = daemon_lock(LOCK_SECONDS).acquire()
    except Timeout as cause:
        raise UsageError("The crew is already running.", "Try `parley crew console`.") from cause
    except OSError as cause:
        raise storage_error(crew_folder(), cause) from cause
    with lock:
        address_file().unlink(missing_ok=True)  # a killed daemon's
        try:
            yield
        finally:
            with suppress(OSError):  # on Windows, while a client reads it
                address_file().unlink()


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as cause:
        reason = str(cause.strerror).partition(" (while")[0]
        raise UsageError(
            f"Cannot listen on port {port}: {reason}.", "Choose another with --port."
        ) from cause
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


async def _serve(listener: socket.socket, on_ready: Callable[[DaemonAddress], None]) -> None:
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    address = DaemonAddress(url=url, token=secrets.token_urlsafe(32))
    with closing(Crew(url)) as crew, on_ending_signal(crew.closing.set):
        channels = [supervisor.run for supervisor in create_supervisors(crew)]
        async with (
            _web_server(crew, listener, address.token),
            _as_worker(crew) as worker,
            Dispatcher(crew, worker).running(),
            background() as tasks,
        ):
            for job in (*_background_jobs(crew, worker), *channels):
                tasks.start_soon(retry, job, crew.closing)
            try:
                replace_file(address_file(), address.model_dump_json())
                on_ready(address)
                await crew.closing.wait()
            finally:
                crew.closing.set()  # a job in a thread cannot be cancelled


def _background_jobs(crew: Crew, worker: str) -> Iterator[Callable[[], Awaitable[None]]]:
    yield partial(scheduler.run_missions, crew)
    if crew.store.is_shared:
        from parley.crew.daemon import cluster

        yield partial(cluster.send_heartbeats, crew, worker)
        yield partial(cluster.take_over, crew)
        yield partial(cluster.listen, crew)


@asynccontextmanager
async def _as_worker(crew: Crew) -> AsyncIterator[str]:
    """Register as a worker, and yield its name. DBOS resumes that name's turns as it starts."""
    if not crew.store.is_shared:
        yield "local"
        return
    from parley.crew.daemon import cluster

    worker = new_id()
    cluster.record_heartbeat(crew.store, worker, crew.settings().takeover)
    yield worker
    with suppress(ParleyError):
        await crew.store.write(cluster.remove_worker, worker)


class _Server(uvicorn.Server):
    """A uvicorn server that leaves signals to the daemon, and stops when `is_done` is set."""

    def capture_signals(self) -> nullcontext[None]:  # type: ignore[override]
        return nullcontext()

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.is_done = anyio.Event()

    async def main_loop(self) -> None:
        """Wait without polling. uvicorn's own loop wakes ten times a second."""
        await self.is_done.wait()


@asynccontextmanager
async def _web_server(crew: Crew, listener: socket.socket, token: str) -> AsyncIterator[None]:
    app = build_app(crew, token)
    server = _Server(uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=2))
    serving = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.is_done.set()
        await serving
