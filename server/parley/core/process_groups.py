"""Ends a program with all that it started, on Linux and macOS, through its process group."""

import subprocess
import sys
from typing import Any

from parley.core import reaper

assert sys.platform != "win32"

# A new session also has no terminal, so nothing can wait at a prompt.
OPTIONS: dict[str, Any] = {"start_new_session": True}


class ProcessGroups:
    """The running process groups. The reaper process is always told the current list."""

    def __init__(self) -> None:
        self._leaders: set[int] = set()
        self._reaper: subprocess.Popen[bytes] | None = None

    def prepare(self) -> None:
        """Have the reaper running before there is anything for it to end."""
        self._tell_reaper()

    def add(self, leader: int) -> None:
        self._leaders.add(leader)
        self._tell_reaper()

    def ask_to_end(self, leader: int) -> None:
        reaper.end_group(leader, gently=True)

    def end(self, leader: int) -> None:
        if leader in self._leaders:  # only once: the number may since have gone to another process
            reaper.end_group(leader)
            self._leaders.remove(leader)
            self._tell_reaper()

    def _tell_reaper(self) -> None:
        if self._reaper is None or self._reaper.poll() is not None:
            self._reaper = subprocess.Popen(
                [sys.executable, "-I", "-S", reaper.__file__],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                **OPTIONS,
            )
        assert self._reaper.stdin
        self._reaper.stdin.write(" ".join(map(str, self._leaders)).encode() + b"\n")
