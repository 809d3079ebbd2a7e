"""Whether this process is below an agent that Parley started."""

import os
from contextlib import suppress
from functools import cache

VARIABLE = "PARLEY_DEPTH"


def depth() -> str | None:
    """Some agents give their children a bare environment, so the ancestors' are looked at too."""
    return os.environ.get(VARIABLE) or _inherited()


@cache
def _inherited() -> str | None:
    import psutil

    for ancestor in psutil.Process().parents():
        with suppress(psutil.Error, OSError):  # macOS has both ways to refuse
            if found := ancestor.environ().get(VARIABLE):
                return found
    return None
