"""The groups of tools that `--tools` chooses among. Each group is one module here."""

from parley.core import extras
from parley.core.errors import UsageError

DEFAULT_GROUPS = ("panels", "review", "sessions", "convert")
GROUPS = (*DEFAULT_GROUPS, "hub", "crew")
CHOICES = ", ".join(["auto", "default", *GROUPS])
LOCAL_ROOMS = "rooms"  # the part of "hub" that "auto" adds, for use on this machine only
KEY_VARIABLE = "PARLEY_HUB_KEY"  # a server started with it has the hub's tools, and asks to join


def chosen_groups(names: str | None) -> list[str]:
    """Return the groups that a --tools option asks for. No option means "auto"."""
    groups: list[str] = []
    for name in (name.strip() for name in (names or "auto").split(",")):
        if name in GROUPS:
            groups.append(name)
        elif name in ("auto", "default"):
            groups += DEFAULT_GROUPS
        else:
            raise UsageError(
                f"There is no group of tools called {name!r}.", f"Choose from {CHOICES}."
            )
        if name in ("hub", "crew"):
            extras.require(name)
        elif name == "auto" and extras.installed("hub"):
            groups.append(LOCAL_ROOMS)
    return list(dict.fromkeys(groups))
