"""Other kinds of target, written `KIND:NAME`, which installed packages provide."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from parley.core.errors import ParleyError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

    from parley.adapters.base import Agent
    from parley.engine.roster import Seat

GROUP = "parley.targets"


class Guise(NamedTuple):
    """A part that another target plays. The project's rules are applied to that one."""

    target: str | None  # None is the default agent
    played_by: Callable[["Seat"], "Agent"]


@cache
def kinds() -> dict[str, "EntryPoint"]:
    """Each entry point is named for its kind, and is a function from NAME to what it names."""
    from importlib.metadata import entry_points

    return {point.name.lower(): point for point in entry_points(group=GROUP)}


def remote_agent(kind: str, name: str) -> "Agent | Guise":
    try:
        make: Callable[[str], Agent | Guise] = kinds()[kind].load()
    except ImportError as cause:
        raise ParleyError(
            f"{kind} targets cannot be loaded: {cause}.",
            f"Install all that {kinds()[kind].module} needs.",
        ) from cause
    agent = make(name)
    if not isinstance(agent, Guise):
        agent.name = f"{kind}:{name}"
    return agent
