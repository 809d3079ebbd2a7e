"""Child processes that cannot outlive their block, or Parley."""

import contextlib
import errno
import math
import os
import re
import signal
import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import anyio
from anyio.abc import Process, TaskGroup
from anyio.streams.buffered import BufferedByteReceiveStream

from parley.core.errors import ParleyError

OUTPUT_LIMIT = 32 * 2**20
STDERR_KEPT = 64 * 2**10
GRACE_SECONDS = 0.5

if sys.platform == "win32":
    from parley.core.windows_jobs import OPTIONS, ProcessGroups

    ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK)
else:
    from parley.core.process_groups import OPTIONS, ProcessGroups

    ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

_groups = ProcessGroups()


class TooMuchOutputError(ParleyError):
    """A child process printed more than its limit."""

    def __init__(self, program: str, limit: int) -> None:
        super().__init__(f"{program} printed more than {limit:,} bytes at once.")


@dataclass(frozen=True)
class ShellLine:
    """A command line for sh or, on Windows, for cmd, whose quoting differs from an argv's."""

    text: str


class ProcessResult(NamedTuple):
    """The exit status and output of a program that has ended."""

    returncode: int
    stdout: bytes
    stderr: bytes  # its last STDERR_KEPT bytes


class ChildProcess:
    """A running program. Its stdin is fed and its stderr drained in the background."""

    def __init__(self, process: Process, name: str) -> None:
        assert process.stdout
        self.name = name
        self.stdout = BufferedByteReceiveStream(process.stdout)
        self.stderr = b""  # the last STDERR_KEPT bytes so far
        self.stray = b""  # for its reader to note what it printed outside its protocol
        self.on_stderr: Callable[[bytes], None] = lambda data: None
        self._process = process
        self._input, self._unwritten = anyio.create_memory_object_stream[bytes](math.inf)
        self._drained = anyio.Event()

    def write(self, data: bytes) -> None:
        """Queue input. It is dropped if the child has gone: its output and status tell why."""
        self._input.send_nowait(data)

    def close_stdin(self) -> None:
        self._input.close()

    async def read_line(self, limit: int = OUTPUT_LIMIT) -> bytes | None:
        """The next line of stdout without its newline, or None when there is no more."""
        try:
            return await self.stdout.receive_until(b"\n", limit)
        except anyio.DelimiterNotFound:
            raise TooMuchOutputError(self.name, limit) from None
        except anyio.IncompleteRead:
            return await self.stdout.receive(limit) if self.stdout.buffer else None

    async def wait(self) -> int:
        """The exit status, once `stderr` is complete. Read stdout to its end first."""
        await self._drained.wait()
        return await self._process.wait()

    def is_running(self) -> bool:
        """Whether it is alive. This asks the system, which knows before the event loop does."""
        import psutil

        with contextlib.suppress(psutil.Error):
            return psutil.Process(self._process.pid).status() != psutil.STATUS_ZOMBIE
        return False

    def memory(self) -> int:
        """The resident bytes of the program and of all that it started."""
        import psutil

        total = 0
        with contextlib.suppress(psutil.Error):
            leader = psutil.Process(self._process.pid)
            for each in (leader, *leader.children(True)):
                with contextlib.suppress(psutil.Error):  # it has just ended
                    total += each.memory_info().rss
        return total

    def executables(self) -> list[Path]:
        """The files that the program and all that it started run from, behind any launcher."""
        import psutil

        with contextlib.suppress(psutil.Error):
            leader = psutil.Process(self._process.pid)
            return [Path(each.exe()) for each in (leader, *leader.children(True))]
        return []

    def kill(self) -> None:
        """End the program and all that it started. What it has printed can still be read."""
        _groups.end(self._process.pid)

    async def _feed(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(anyio.BrokenResourceError, anyio.ClosedResourceError, OSError):
            async for data in self._unwritten:
                await self._process.stdin.send(data)
            await self._process.stdin.aclose()

    async def _drain(self) -> None:
        assert self._process.stderr
        async for data in self._process.stderr:
            self.stderr = (self.stderr + data)[-STDERR_KEPT:]
            self.on_stderr(data)
        self._drained.set()

    async def _end_orphans(self) -> None:
        """When the program exits, end what it left running, which would hold its pipes open."""
        await self._process.wait()
        self.kill()

    async def _end(self) -> None:
        try:
            if self._process.returncode is None:  # let it drop its locks and temporary files
                _groups.ask_to_end(self._process.pid)
                with anyio.move_on_after(GRACE_SECONDS):
                    await self._process.wait()
        finally:
            self.kill()
            self._input.close()
            self._unwritten.close()
            await self._process.aclose()


@asynccontextmanager
async def background() -> AsyncIterator[TaskGroup]:
    """A task group that is cancelled when the block ends. A lone error is not wrapped."""
    try:
        async with anyio.create_task_group() as tasks:
            yield tasks
            tasks.cancel_scope.cancel()
        return
    except BaseExceptionGroup as group:
        error = group.exceptions[0] if len(group.exceptions) == 1 else group
    raise error


@asynccontextmanager
async def spawn(
    argv: Sequence[str | Path] | ShellLine, *, cwd: Path, env: Mapping[str, str] | None = None
) -> AsyncIterator[ChildProcess]:
    """Start a program, or raise `OSError`. Leaving the block ends it and all that it started."""
    command: str | list[str]
    if isinstance(argv, ShellLine):
        command = argv.text
        name = "The shell"
    else:
        command = [os.fspath(word) for word in argv]
        name = Path(argv[0]).name
        refuse_batch_syntax(command)
    _groups.prepare()
    try:
        with anyio.CancelScope(shield=True):
            process = await anyio.open_process(command, cwd=cwd, env=env, **OPTIONS)
    except NotADirectoryError as error:
        error.filename = error.filename or os.fspath(cwd)  # Windows does not say which
        raise
    child = ChildProcess(process, name)
    try:
        _groups.add(process.pid)
        async with background() as tasks:
            for task in (child._feed, child._drain, child._end_orphans):
                tasks.start_soon(task)
            yield child
    finally:
        with anyio.CancelScope(shield=True):
            await child._end()


def refuse_batch_syntax(argv: Sequence[str]) -> None:
    """Refuse shell characters in a batch file's arguments, where no quoting is safe."""
    if argv[0].lower().endswith((".cmd", ".bat")):
        for word in argv[1:]:
            if found := re.search(".{0,30}[&|<>^%\r\n].{0,30}", word):
                problem = f"a batch file cannot be given any of & | < > ^ %, as in {found[0]!r}"
                raise OSError(errno.EINVAL, problem)


async def run(
    argv: Sequence[str | Path],
    *,
    cwd: Path,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    limit: int = OUTPUT_LIMIT,
) -> ProcessResult:
    """Run a program to its end. Raises `OSError`, or `TooMuchOutputError` past `limit` bytes."""
    async with spawn(argv, cwd=cwd, env=env) as child:
        child.write(stdin)
        child.close_stdin()
        stdout = bytearray()
        async for data in child.stdout:
            stdout += data
            if len(stdout) > limit:
                raise TooMuchOutputError(child.name, limit)
        return ProcessResult(await child.wait(), bytes(stdout), child.stderr)
