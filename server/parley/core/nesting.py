"""Detects whether this process is a descendant of an agent that Parley started."""

import os
from contextlib import suppress
from functools import cache

VARIABLE = "PARLEY_DEPTH"
PLAIN_RUN = "PARLEY_PLAIN_RUN"  # set in a session that Parley only starts for the user


def depth() -> str | None:
    """How many Parley processes are above this one, or None if there are none.

    Some agents give their children a bare environment, so the ancestors' are checked too.
    """
    return os.environ.get(VARIABLE) or _inherited()


def is_in_parleys_agent() -> bool:
    """Whether an agent of a run started this. The user's own session does not count."""
    level = depth()
    return level is not None and not (level == "1" and PLAIN_RUN in os.environ)


@cache
def _inherited() -> str | None:
    """The depth in the environment of the nearest ancestor process that has one."""
    import psutil

    for ancestor in psutil.Process().parents():
        with suppress(psutil.Error, OSError):  # macOS has both ways to refuse
            if found := ancestor.environ().get(VARIABLE):
                return found
    return None
