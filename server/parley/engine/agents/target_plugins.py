"""Finds the kinds of target, written `KIND:NAME`, that installed packages provide."""

from functools import cache
from typing import TYPE_CHECKING, Any

from parley.core.errors import ParleyError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


GROUP = "parley.targets"


@cache
def kinds() -> dict[str, "EntryPoint"]:
    """The entry points by kind. Each is a function from NAME to an agent or a persona's target."""
    from importlib.metadata import entry_points

    return {point.name.lower(): point for point in entry_points(group=GROUP)}


def load(kind: str) -> Any:
    """Import the function that makes the targets of one kind."""
    try:
        return kinds()[kind].load()
    except ImportError as cause:
        raise ParleyError(
            f"{kind} targets cannot be loaded: {cause}.",
            f"Install all that {kinds()[kind].module} needs.",
        ) from cause
