"""Measures how much a command has written to disk."""

import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

CLOCK_SLACK_SECONDS = 2  # a file's times are coarser than the clock


class DiskUse:
    """Tracks the files that are written in `folders` from now on. The folders are on one disk."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self._began = time.time() - CLOCK_SLACK_SECONDS
        self._most_free = 0
        self._free_space_lost()

    def exceeds(self, limit: int) -> bool:
        """Return whether more than `limit` bytes were written. This blocks.

        Free space is checked first because that is quick, but other programs use it too.
        """
        return self._free_space_lost() > limit and sum(self._sizes()) > limit

    def _free_space_lost(self) -> int:
        free = shutil.disk_usage(self._folders[0]).free
        self._most_free = max(self._most_free, free)
        return self._most_free - free

    def _sizes(self) -> Iterator[int]:
        for folder in self._folders:
            for parent, _, names in os.walk(folder):
                for name in names:
                    with suppress(OSError):  # it has just been deleted
                        facts = Path(parent, name).lstat()
                        yield facts.st_size if facts.st_ctime >= self._began else 0
