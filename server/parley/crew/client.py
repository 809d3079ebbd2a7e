"""Carrying out an operation from another process: through the daemon, unless files are enough."""

import httpx
from filelock import Timeout
from pydantic import ValidationError

from parley.core.errors import ParleyError, UsageError
from parley.crew.home import Address, address_file, daemon_lock
from parley.crew.operations import files
from parley.crew.requests import R, Request

PATIENCE_SECONDS = 60


class DaemonDownError(ParleyError):
    def __init__(self) -> None:
        super().__init__("The crew is not running.", "Start it with `parley crew up`.")


def address() -> Address | None:
    """The running daemon's. A dead one's port may be a stranger's now, so its lock must be held."""
    try:
        found = Address.model_validate_json(address_file().read_bytes())
    except (OSError, ValidationError):
        return None
    try:
        with daemon_lock():
            return None
    except Timeout:
        return found


async def perform(request: Request[R]) -> R:
    if operation := files.OPERATIONS.get(type(request)):
        result: R = await operation(request)
        return result
    if not (daemon := address()):
        raise DaemonDownError
    try:
        # No certificates are loaded, nor a proxy asked, for plain HTTP on loopback.
        async with httpx.AsyncClient(verify=False, trust_env=False) as http:
            response = await http.post(
                f"{daemon.url}/api/{type(request).__name__}",
                content=request.model_dump_json(),
                headers={"Authorization": f"Bearer {daemon.token}"},
                timeout=PATIENCE_SECONDS,
            )
    except httpx.TimeoutException as cause:
        raise ParleyError("The crew does not answer.", "Stop it, and start it again.") from cause
    except httpx.TransportError as cause:
        raise DaemonDownError from cause
    if response.is_error:
        kind = UsageError if response.is_client_error else ParleyError
        raise kind(**response.json())
    return request.returns().model_validate_json(response.content)
