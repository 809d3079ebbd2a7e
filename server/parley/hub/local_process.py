"""Starting, finding and stopping the one hub process that may use an SQLite file."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import Field

from parley.core.detached import start_detached
from parley.core.errors import ParleyError
from parley.core.files import replace_file
from parley.core.storage import REMEDY_CHECK_DISK, storage_errors
from parley.hub import address, crypto

PROOF_HEADER = "Parley-Proof"


class RunningHub(address.HubFile):
    """Where the local hub listens, and a token that only the user's account can read."""

    address: str
    token: str = Field(repr=False)
    is_private: bool  # the token is also its join secret

    def proof(self, accept: str) -> str:
        """Return what shows a client that this is the user's hub, and not another's on its port.

        `accept` is the handshake's Sec-WebSocket-Accept, a hash of the client's random key.
        """
        return crypto.derive(self.token, "local hub", accept).hex()


def running_hub() -> RunningHub | None:
    """Return what the local hub recorded when it started. It may have been killed since."""
    return RunningHub.read(_record(address.local_database()))


def record_running(hub: RunningHub) -> None:
    with storage_errors(database := address.local_database(), REMEDY_CHECK_DISK):
        replace_file(_record(database), hub.model_dump_json(), durable=False)


def _record(database: str) -> Path:
    return Path(f"{database}.running")


def _database_lock(database: str) -> FileLock:
    return FileLock(f"{database}.lock", mode=0o600)


def _is_running(database: str) -> bool:
    with (
        storage_errors(database, REMEDY_CHECK_DISK),
        suppress(Timeout),
        _database_lock(database).acquire(blocking=False),
    ):
        return False
    return True  # type: ignore[unreachable, unused-ignore]


@contextmanager
def holding_database(database: str) -> Iterator[None]:
    """Lock the database for this process, and record its pid for `stop`."""
    lock = _database_lock(database)
    try:
        with storage_errors(database, REMEDY_CHECK_DISK):
            try:
                lock.acquire(blocking=False)
            except Timeout as cause:
                raise ParleyError(
                    f"A hub is already using {database}.",
                    "End it with `parley hub stop`. For several processes, use PostgreSQL.",
                ) from cause
            replace_file(Path(f"{database}.pid"), str(os.getpid()))
        try:
            yield
        finally:
            with suppress(OSError):
                _record(database).unlink()
    finally:
        lock.release()


def stop(database: str) -> bool:
    """Stop the hub that uses the database, and wait for it. Return False if none was running."""
    if not _is_running(database):
        return False
    with storage_errors(database, REMEDY_CHECK_DISK):
        os.kill(int(Path(f"{database}.pid").read_text("ascii")), signal.SIGTERM)
    try:
        with _database_lock(database).acquire(timeout=30):
            return True
    except Timeout as cause:
        raise ParleyError("The hub was told to stop, and is still running.") from cause


def start_on_demand(secret: str | None) -> None:
    """Start this machine's hub in the background. It outlives this process, until it is idle."""
    database = address.local_database()
    log = address.folder() / "hub.log"
    arguments = ["hub", "start", "--database", database, "--on-demand"]
    with storage_errors(log):
        failure = start_detached(arguments, log, {address.SECRET_VARIABLE: secret or ""})
    if failure and not _is_running(database):  # or else another client's was quicker
        raise ParleyError("This machine's hub did not start.", failure)
