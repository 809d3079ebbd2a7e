"""Ends Parley's children when Parley itself is killed and cannot.

Run as a script, it reads lines that each list the process groups now running. Its input closes
when Parley dies, however that happens. It must start quickly: standard library only.
"""

import contextlib
import os
import signal
import sys


def end_group(leader: int, *, gently: bool = False) -> None:
    """Stop a process and all that it started."""
    if sys.platform == "win32":
        import subprocess

        taskkill = os.environ["SYSTEMROOT"] + r"\System32\taskkill.exe"
        subprocess.run(
            [taskkill, "/F", "/T", "/PID", str(leader)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            creationflags=subprocess.CREATE_NO_WINDOW,
            check=False,
        )
    else:
        # macOS answers "not permitted" for a group that holds only zombies.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGTERM if gently else signal.SIGKILL)


if __name__ == "__main__":
    running: list[str] = []
    for line in sys.stdin:
        running = line.split()
    for group in running:
        end_group(int(group))
