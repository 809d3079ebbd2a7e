"""Ends a program with all that it started, on Windows, through a job object."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import win32api
import win32con
import win32job

assert sys.platform == "win32"

OPTIONS: dict[str, Any] = {
    "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP
    | subprocess.CREATE_NO_WINDOW
    | win32con.CREATE_SUSPENDED  # or it could start another before it is in its job
}


class ProcessGroups:
    """The running jobs. Breaking away from one is forbidden, since Git Bash does so if it may."""

    def __init__(self) -> None:
        self._jobs: dict[int, int] = {}

    def prepare(self) -> None:
        """Do nothing. Windows ends the jobs when Parley dies, so there is no reaper to start."""

    def add(self, leader: int) -> None:
        import psutil

        process = psutil.Process(leader)
        try:
            self._jobs[leader] = _job_around(leader)
        except win32api.error as cause:
            process.kill()
            raise OSError(None, cause.strerror, None, cause.winerror) from cause
        process.resume()

    def end(self, leader: int) -> None:
        if job := self._jobs.pop(leader, None):
            win32job.TerminateJobObject(job, 1)  # closing it would end them with status 0

    ask_to_end = end  # no signal reaches a program that has a console of its own


@contextmanager
def killed_with_parley() -> Iterator[None]:
    """End what is started in the block if Parley is killed before the block is over."""
    job = _job_around(os.getpid(), win32job.JOB_OBJECT_LIMIT_BREAKAWAY_OK)
    try:
        yield
    finally:
        _set_limits(job, 0)


def _job_around(leader: int, limits: int = 0) -> int:
    job: int = win32job.CreateJobObject(None, "")  # type: ignore[func-returns-value, assignment]
    _set_limits(job, limits | win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)
    rights = win32con.PROCESS_SET_QUOTA | win32con.PROCESS_TERMINATE
    win32job.AssignProcessToJobObject(job, win32api.OpenProcess(rights, False, leader))
    return job


def _set_limits(job: int, limits: int) -> None:
    kind = win32job.JobObjectExtendedLimitInformation
    information = win32job.QueryInformationJobObject(job, kind)
    information["BasicLimitInformation"]["LimitFlags"] = limits
    win32job.SetInformationJobObject(job, kind, information)
