"""The real command in a process of its own, forked from one that has already imported Parley."""

import atexit
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import get_context

from parley.cli.main import main
from tests.support.command import Command
from tests.support.platforms import WINDOWS, needs_posix

# Python reads these as it starts, and the last is read back from a process's first environment.
_READ_AT_START = ("PYTHON", "LC_", "TZ", "PARLEY_DEPTH")
if not WINDOWS:
    import resource

    _FORKS = get_context("forkserver")
    _FORKS.set_forkserver_preload(["pytest", __name__, "tests.support.preloaded"])


class ForkedCommand(Command):
    def __init__(self, folder, *, disk_is_full=False):
        super().__init__(folder)
        if disk_is_full:
            needs_posix("limit on the size of files")
        self._disk_is_full = disk_is_full

    def _run(self, args, stdin):
        if WINDOWS or any(name.startswith(_READ_AT_START) for name in os.environ):
            return super()._run(args, stdin)
        (given, feed), (out, printed), (err, said) = (_FORKS.Pipe(duplex=False) for _ in range(3))
        with feed, out, err, ThreadPoolExecutor() as threads:
            with given, printed, said:
                setting = self.folder, dict(os.environ), (given, printed, said), self._disk_is_full
                child = _FORKS.Process(target=_become_parley, args=(args, *setting))
                child.start()
            outputs = [threads.submit(_drain, pipe) for pipe in (out, err)]
            with feed, suppress(BrokenPipeError):
                os.write(feed.fileno(), stdin)
            child.join()
            return subprocess.CompletedProcess(args, child.exitcode, *(o.result() for o in outputs))


def _drain(pipe):
    return b"".join(iter(lambda: os.read(pipe.fileno(), 1 << 16), b""))


def _become_parley(args, folder, env, pipes, disk_is_full):
    for number, pipe in enumerate(pipes):
        os.dup2(pipe.fileno(), number)
        pipe.close()
    sys.stdin, sys.stdout, sys.stderr = os.fdopen(0), os.fdopen(1, "w"), os.fdopen(2, "w", 1)
    sys.argv = ["parley", *args]
    os.environ.clear()
    os.environ.update(env)
    os.chdir(folder)
    if disk_is_full:
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
    atexit._clear()
    try:
        main()
    finally:
        atexit._run_exitfuncs()  # a forked process skips them
