"""Chooses the hub for new rooms: the one that the user named, or their local one."""

import secrets

from filelock import FileLock
from pydantic import Field

from parley.core.files import replace_file
from parley.core.storage import storage_errors
from parley.hub import address


class _LocalPort(address.HubFile):
    port: int = Field(ge=1, le=65535)


def local_hub() -> str:
    """Return the address under which rooms on the user's local hub are stored.

    It is chosen once for each data folder, so that two accounts on a machine do not share it.
    """
    file = address.folder() / "address"
    if not (saved := _LocalPort.read(file)):
        from parley.hub.client.local_port import settle_port

        with storage_errors(file), FileLock(f"{file}.lock", mode=0o600):
            if not (saved := _LocalPort.read(file)):
                is_new = not address.has_local_database()
                port = secrets.choice(address.LOCAL_PORTS) if is_new else settle_port()
                replace_file(file, (saved := _LocalPort(port=port)).model_dump_json())
    return f"ws://127.0.0.1:{saved.port}"


def configured_hub() -> str:
    return address.named_hub() or local_hub()


def would_start_new_hub() -> bool:
    """Whether using the configured hub would start this machine's own for the first time."""
    return configured_hub() == local_hub() and not address.has_local_database()
