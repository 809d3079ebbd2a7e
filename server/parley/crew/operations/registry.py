"""Maps each request to the operation that implements it."""

from typing import Any

from parley.crew.context import Crew
from parley.crew.operations import edits, files, missions, rendering, sessions
from parley.crew.requests import READ_ONLY, CrewRequest, R

_NEED_THE_DAEMON = (
    sessions.OPERATIONS | edits.OPERATIONS | missions.OPERATIONS | rendering.OPERATIONS
)

REQUESTS: dict[str, type[CrewRequest[Any]]] = {
    kind.__name__: kind for kind in (*_NEED_THE_DAEMON, *files.OPERATIONS)
}


async def perform(crew: Crew, request: CrewRequest[R]) -> R:
    """Run an operation inside the daemon."""
    kind = type(request)
    result: R
    if kind in _NEED_THE_DAEMON:
        result = await _NEED_THE_DAEMON[kind](crew, request)
    else:
        result = await files.OPERATIONS[kind](request)
        if kind not in READ_ONLY:
            crew.changes.announce()  # as the store does for its own
    return result
