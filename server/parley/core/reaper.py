"""Ends Parley's children when Parley itself is killed and cannot.

Run as a script, it reads lines that each list the process groups now running. Its input closes
when Parley dies, however that happens. It must start quickly: standard library only.
"""

import contextlib
import os
import signal
import sys

assert sys.platform != "win32"


def end_group(leader: int, *, gently: bool = False) -> None:
    """Stop a process and all that it started."""
    # macOS answers "not permitted" for a group that holds only zombies.
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGTERM if gently else signal.SIGKILL)


if __name__ == "__main__":
    running: list[str] = []
    for line in sys.stdin:
        running = line.split()
    for group in running:
        end_group(int(group))
