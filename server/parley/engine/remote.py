"""Other kinds of target, written `KIND:NAME`, which installed packages provide."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from parley.core.errors import ParleyError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

    from parley.adapters.base import Agent

GROUP = "parley.targets"


@cache
def kinds() -> dict[str, "EntryPoint"]:
    """Each entry point is named for its kind, and is a function from NAME to an `Agent`."""
    from importlib.metadata import entry_points

    return {point.name.lower(): point for point in entry_points(group=GROUP)}


def remote_agent(kind: str, name: str) -> "Agent":
    try:
        make: Callable[[str], Agent] = kinds()[kind].load()
    except ImportError as cause:
        raise ParleyError(
            f"{kind} targets cannot be loaded: {cause}.",
            f"Install all that {kinds()[kind].module} needs.",
        ) from cause
    agent = make(name)
    agent.name = f"{kind}:{name}"
    return agent
