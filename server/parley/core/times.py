"""Units of time in seconds, and the formatting of timestamps."""

import time

DAY = 86400
UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": DAY}


def when(moment: float | None) -> str:
    """Format a Unix time in local time, or return nothing for None."""
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment)) if moment else ""
