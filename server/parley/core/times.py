"""Lengths of time, in seconds, and moments as people read them."""

import time

DAY = 86400
UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": DAY}


def when(moment: float | None) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment)) if moment else ""
