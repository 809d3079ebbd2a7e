"""Groups of tools. A group is one module here, and its name in GROUPS."""

from parley.core import extras
from parley.core.errors import UsageError

DEFAULT_GROUPS = ("panels", "review", "sessions", "convert")
GROUPS = (*DEFAULT_GROUPS, "hub", "crew")  # the others are served only when --tools names them
KEY_VARIABLE = "PARLEY_HUB_KEY"  # a server started with it has the hub's tools, and asks to join


def chosen(names: str | None) -> list[str]:
    """The groups that a --tools option asks for."""
    groups: list[str] = []
    for name in (name.strip() for name in (names or "default").split(",")):
        if name not in (*GROUPS, "default"):
            raise UsageError(
                f"There is no group of tools called {name!r}.",
                f"Choose from default, {', '.join(GROUPS)}.",
            )
        groups += DEFAULT_GROUPS if name == "default" else [name]
    for extra in ("hub", "crew"):
        if extra in groups:
            extras.require(extra)
    return list(dict.fromkeys(groups))
