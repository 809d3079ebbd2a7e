"""The hub's address, its join secret, and the folder of this machine's hub data."""

import ipaddress
import os
import re
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from pydantic import ConfigDict, ValidationError

from parley.core.errors import UsageError, too_new
from parley.core.files import private_folder
from parley.core.model import Model
from parley.core.paths import data_folder
from parley.core.storage import storage_errors

PORT = 7477
LOCAL_PORTS = range(20_000, 25_000)  # below those that systems give to outgoing connections
WILDCARD_HOSTS = ("0.0.0.0", "::", "")
SECRET_VARIABLE = "PARLEY_HUB_SECRET"

# Set while an agent calls a hub tool that the user has not asked for.
this_machine_only = ContextVar("this_machine_only", default=False)


class HubFile(Model):
    """A small JSON file beside the local hub's database."""

    model_config = ConfigDict(extra="ignore")  # so that a later version can be told from damage

    version: int = 1

    @classmethod
    def read(cls, file: Path) -> Self | None:
        """Return the file's content, or None if it is missing or damaged."""
        with storage_errors(file), suppress(FileNotFoundError, ValidationError):
            content = file.read_bytes()
            if HubFile.model_validate_json(content).version > 1:
                raise too_new(file)
            return cls.model_validate_json(content)
        return None


def folder() -> Path:
    """Return the private folder that holds identities and the local hub's database."""
    with storage_errors(path := data_folder() / "hub"):
        return private_folder(path)


def local_database() -> str:
    return str(folder() / "hub.db")


def has_local_database() -> bool:
    return Path(local_database()).exists()


def named_hub() -> str | None:
    """Return the address in PARLEY_HUB or the user's config, if there is one."""
    if address := os.environ.get("PARLEY_HUB"):
        return checked_address(address)
    from parley.engine.settings.config import user_settings

    named = user_settings().hub
    return checked_address(named) if named else None


def join_secret() -> str | None:
    return os.environ.get(SECRET_VARIABLE, "").strip() or None


def checked_address(address: str) -> str:
    """Return a ws:// or wss:// address without spaces around it, or raise if it is not one."""
    address = address.strip().rstrip("/")
    try:
        parts = urlsplit(address)
        # A name that IDNA cannot encode, such as a..b, cannot be looked up.
        valid = parts.hostname and parts.hostname.encode("idna") and parts.port != 0
    except ValueError:
        valid = False
    if not (valid and address.isprintable() and re.fullmatch("wss?://[^ @?#]{1,500}", address)):
        raise UsageError("That is not a hub's address.", "Write ws://HOST:PORT or wss://HOST.")
    if parts.hostname in WILDCARD_HOSTS:  # in a key, it would send each joiner to their own machine
        raise UsageError(
            f"{parts.hostname} names no machine.", "Give the name or address of the hub's machine."
        )
    return address


def host_of(address: str) -> str:
    return urlsplit(address).hostname or ""


def is_on_this_machine(address: str) -> bool:
    return is_loopback(host_of(address))


def may_contact(address: str) -> bool:
    return is_on_this_machine(address) or not this_machine_only.get()


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
