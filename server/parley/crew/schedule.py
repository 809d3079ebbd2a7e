"""Works out a mission's next run from its cron expression and time zone."""

from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError
from tzlocal import get_localzone_name

from parley.core.errors import UsageError

_CRON_ADVICE = "Write minute, hour, day, month and weekday, such as '30 2 * * mon-fri'."
_ZONE_ADVICE = "Give one such as Europe/Paris, or UTC."


def local_zone() -> str:
    try:
        if name := get_localzone_name():
            return name
    except (LookupError, ValueError):
        pass
    raise UsageError("This machine's time zone has no name.", _ZONE_ADVICE)


def next_run_time(cron: str, timezone: str, after: float) -> float:
    """Return the first time after `after` that matches `cron` in that time zone."""
    try:
        zone = ZoneInfo(timezone)
    except (ZoneInfoNotFoundError, ValueError, OSError) as cause:
        raise UsageError(f"There is no time zone called {timezone!r}.", _ZONE_ADVICE) from cause
    # cronsim also takes a field for seconds, and then ignores daylight saving.
    if len(cron.split()) != 5:
        raise UsageError(f"{cron!r} does not have five fields.", _CRON_ADVICE)
    try:
        # In an hour that is repeated, cronsim offers the times of its first pass again.
        for match in CronSim(cron, datetime.fromtimestamp(after, zone)):
            if match.timestamp() > after:
                return match.timestamp()
    except CronSimError as cause:
        raise UsageError(f"Cannot read {cron!r}: {str(cause).lower()}.", _CRON_ADVICE) from cause
    raise UsageError(f"No time ever matches {cron!r}.", _CRON_ADVICE)
