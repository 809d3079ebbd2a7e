"""Where a crew keeps things on this machine, and how its daemon is found."""

from pathlib import Path
from typing import Literal

from filelock import FileLock

from parley.core.model import Model
from parley.core.paths import data_folder


class DaemonAddress(Model):
    """What a daemon leaves for its user's other programs. The token is new at each start."""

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


def daemon_lock(patience: float = 0) -> FileLock:
    return FileLock(crew_folder() / "daemon.lock", timeout=patience, mode=0o600)
