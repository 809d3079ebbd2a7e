"""Runs one command in the sandbox, with limits on its time, memory, disk use and output.

Memory is limited by watching it: a limit on address space stops Node, Java and sanitizers.
"""

import os
import re
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

import anyio

from parley.adapters.discovery import search_path
from parley.adapters.failures import unstyled
from parley.adapters.sandboxes import SandboxPaths, SandboxProgram
from parley.core.errors import reason
from parley.core.paths import has_no_linked_parent
from parley.core.process import ChildProcess, background, spawn
from parley.core.secrets import without_secrets
from parley.core.text import printable
from parley.engine.files import copies
from parley.engine.sandbox.dependencies import InstalledDependencies, find_installed
from parley.engine.sandbox.dependency_links import link_dependencies
from parley.engine.sandbox.disk_use import DiskUse

KEPT_CHARACTERS = 12_000
WATCH_INTERVAL_SECONDS = 0.1

# A sandbox that cannot start exits with 1, as a failing test does. So the command's own status
# comes back on a stream that the command does not get. `ulimit -f` counts blocks of 512 bytes.
_WRAPPER = """\
exec 3>&2 2>&1 </dev/null
ulimit -c 0; ulimit -f 4194304
cd "$0" || exit
(exec "$@" 3>&-)
echo "parley-exit $?" >&3
"""
_EXIT = re.compile(rb"^parley-exit (\d+)$", re.MULTILINE)
_NO_SUCH_PROGRAM = (126, 127)
_VARIABLES = {"LANG": "C.UTF-8", "CI": "1", "NO_COLOR": "1", "PYTHONDONTWRITEBYTECODE": "1"}

CommandEnding = Literal[
    "passed", "failed", "not_started", "timed_out", "out_of_memory", "out_of_disk", "flooded"
]


@dataclass(frozen=True)
class SandboxLimits:
    """The limits on a sandboxed command. One that exceeds any of them is stopped."""

    seconds: float | None = 120
    memory: int = 4 * 2**30  # resident bytes, of all its processes together
    disk: int = 8 * 2**30  # bytes in all the files that it writes
    output: int = 10 * 2**20  # bytes printed

    @classmethod
    def with_timeout(cls, seconds: float | None) -> Self:
        """Return the default limits, with the user's timeout if there is one."""
        return cls(seconds=seconds) if seconds else cls()


@dataclass(frozen=True)
class CommandOutcome:
    """How a command ended. Only `passed` and `failed` say anything about the code."""

    ending: CommandEnding
    exit_code: int | None
    output: str  # the start and end of both streams, printable and with secrets masked
    seconds: float


class Sandbox:
    """Runs commands with no network or credentials. Get one from `working_sandbox`."""

    def __init__(self, confiner: SandboxProgram) -> None:
        self.name = confiner.name
        self.mounts = confiner.mounts
        self._confiner = confiner

    async def run(
        self,
        command: Sequence[str],
        *,
        copy: Path,
        root: Path,
        limits: SandboxLimits = SandboxLimits(),
        hidden: Sequence[Path] = (),
        installed: InstalledDependencies | None = None,
    ) -> CommandOutcome:
        """Run `command` in `copy`, a throwaway copy of the project at `root`. Both are real paths.

        It can read and change all of the copy, so that must hold nothing private. It can also read
        the system's programs, and the project's dependencies except for the `hidden` paths.
        """
        found = installed or await anyio.to_thread.run_sync(find_installed, root, copy)
        allowed = {name: path for name, path in found.dependencies.items() if path not in hidden}
        found = replace(found, dependencies=allowed, hidden=[*found.hidden, *hidden])
        began = time.monotonic()
        printed = _OutputBuffer()
        async with copies.temporary_folder() as temp_folder:
            try:
                argv = await self._prepare(found, copy, root, temp_folder)
                # Nothing of the project's is on this PATH, which is used outside the sandbox.
                outside = [str(each) for each in search_path(None) if not each.is_relative_to(root)]
                outer_env = {"PATH": os.pathsep.join(outside), "HOME": str(temp_folder)}
                env = {} if self.mounts else outer_env
                disk = DiskUse([copy, temp_folder])
                async with spawn([*argv, *command], cwd=temp_folder, env=env) as child:
                    ending, exit_code = await _watch(child, limits, printed, disk)
            except (OSError, ValueError) as cause:
                ending = "not_started"
                exit_code = None
                printed.add(reason(cause).encode(errors="replace"))
            finally:
                _remove_dependencies(found, copy)
        return CommandOutcome(ending, exit_code, printed.text(), round(time.monotonic() - began, 3))

    async def _prepare(
        self, found: InstalledDependencies, copy: Path, root: Path, temp_folder: Path
    ) -> list[str]:
        """Set up the sandbox's folders, and return the arguments that go before the command."""
        scratch = temp_folder / "tmp"
        (scratch / "home").mkdir(parents=True)
        walls = SandboxPaths(
            copy, root, scratch, tuple(found.readable), found.dependencies, tuple(found.hidden)
        )
        variables = _VARIABLES | found.variables
        if self.mounts:
            folder = root
            temporary = Path("/tmp")
            path = found.path
        else:
            folder = copy
            temporary = scratch
            path = [copy / p.relative_to(root) if root in p.parents else p for p in found.path]
            variables |= link_dependencies(found, root, copy)
        variables |= {
            "PATH": os.pathsep.join(map(str, path)),
            "HOME": str(temporary / "home"),
            "TMPDIR": str(temporary),
        }
        clean = ["/usr/bin/env", "-i", *(f"{name}={value}" for name, value in variables.items())]
        confined = await self._confiner.argv(walls, temp_folder)
        return [*confined, *clean, "/bin/sh", "-c", _WRAPPER, str(folder)]


class _OutputBuffer:
    """Keeps the start and the end of a command's output."""

    _ROOM = 16 * KEPT_CHARACTERS  # more than is shown, so that a secret is masked before the cut

    def __init__(self) -> None:
        self.size = 0
        self._kept = bytearray()

    def add(self, data: bytes) -> None:
        self.size += len(data)
        self._kept += data
        del self._kept[self._ROOM // 2 : -self._ROOM // 2]

    def text(self) -> str:
        text = printable(without_secrets(unstyled(self._kept.decode(errors="replace"))))
        if len(text) <= KEPT_CHARACTERS:
            return text
        start = KEPT_CHARACTERS // 3
        return f"{text[:start]}\n[...]\n{text[start - KEPT_CHARACTERS :]}"


async def _watch(
    child: ChildProcess, limits: SandboxLimits, printed: _OutputBuffer, disk: DiskUse
) -> tuple[CommandEnding, int | None]:
    """Read the command's output until it exits or exceeds a limit, and return how it ended."""
    ending: CommandEnding = "timed_out"

    async def limit_memory() -> None:
        nonlocal ending
        while child.memory() <= limits.memory:  # noqa: ASYNC110
            await anyio.sleep(WATCH_INTERVAL_SECONDS)
        ending = "out_of_memory"
        scope.cancel()

    async def limit_disk() -> None:
        nonlocal ending
        while not await anyio.to_thread.run_sync(disk.exceeds, limits.disk):  # noqa: ASYNC110
            await anyio.sleep(WATCH_INTERVAL_SECONDS)
        ending = "out_of_disk"
        scope.cancel()

    child.close_stdin()
    with anyio.move_on_after(limits.seconds) as scope:
        async with background() as tasks:
            tasks.start_soon(limit_memory)
            tasks.start_soon(limit_disk)
            async for data in child.stdout:
                printed.add(data)
                if printed.size > limits.output:
                    return "flooded", None
            await child.wait()
    if scope.cancel_called:
        return ending, None
    if not (statuses := _EXIT.findall(child.stderr)):
        printed.add(child.stderr)
        return "not_started", None
    if (exit_code := int(statuses[-1])) in _NO_SUCH_PROGRAM:
        return "not_started", exit_code
    return "failed" if exit_code else "passed", exit_code


def _remove_dependencies(found: InstalledDependencies, copy: Path) -> None:
    """Take the links and empty mount points out of the copy again."""
    for name in found.dependencies:
        if not has_no_linked_parent(copy, name):  # the command has put a link on the way
            continue
        if (copy / name).is_symlink():
            (copy / name).unlink()
        else:
            shutil.rmtree(copy / name, ignore_errors=True)
