"""The crew's folder, and the files through which its daemon is found."""

from pathlib import Path
from typing import Literal

from filelock import FileLock

from parley.core.model import Model
from parley.core.paths import data_folder


class DaemonAddress(Model):
    """The URL and token that a daemon writes for its clients. The token is new at each start."""

    version: Literal[1] = 1
    url: str
    token: str

    @property
    def console(self) -> str:
        return f"{self.url}/#token={self.token}"  # a fragment is in no request, and so in no log


def crew_folder() -> Path:
    return data_folder() / "crew"


def address_file() -> Path:
    return crew_folder() / "daemon.json"


def daemon_lock(timeout: float = 0) -> FileLock:
    """Return the lock that a daemon holds for as long as it runs."""
    return FileLock(crew_folder() / "daemon.lock", timeout=timeout, mode=0o600)
