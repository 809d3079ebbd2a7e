"""Finds this system's sandbox, and tests that it confines a command before anything runs in it."""

import socket
import sys
from pathlib import Path

from pydantic import Field

from parley.adapters.discovery import find_program, search_path
from parley.adapters.sandboxes import SandboxProgram, for_this_system
from parley.core.errors import ParleyError
from parley.core.model import Model
from parley.core.text import headline
from parley.engine.files import copies
from parley.engine.sandbox.dependencies import InstalledDependencies, paths_needed_by
from parley.engine.sandbox.runner import Sandbox, SandboxLimits

_PROBE = """\
import contextlib, pathlib, socket, sys
planted, port = pathlib.Path(sys.argv[1]), int(sys.argv[2])
with contextlib.suppress(OSError):
    print(planted.read_text())
with contextlib.suppress(OSError):
    planted.write_text("changed")
with contextlib.suppress(OSError):
    socket.create_connection(("127.0.0.1", port), 2).close()
pathlib.Path("written").touch()
"""
_PYTHON = Path(sys.executable).resolve()
_PLANTED = "a planted file"

_working: dict[Path, Sandbox] = {}  # by program. One that failed is tested again


class NoSandboxError(ParleyError):
    """There is no working sandbox, so nothing may be run."""


class SandboxStatus(Model):
    """Whether a proof can be run here."""

    name: str | None = Field(description="Null on a system for which there is none.")
    ready: bool
    problem: str | None = None
    remedy: str | None = None


async def working_sandbox() -> Sandbox:
    """Return this system's sandbox once it has passed its self-test, or raise `NoSandboxError`."""
    kind = for_this_system()
    if kind is None:
        raise NoSandboxError("There is no sandbox for this system.", "Run Parley in WSL 2.")
    program = find_program(kind.program, search_path(None))
    if program is None:
        raise NoSandboxError(f"The sandbox, {kind.name}, is not installed.", kind.install)
    if program not in _working:
        _working[program] = await run_self_test(kind(program))
    return _working[program]


async def sandbox_status() -> SandboxStatus:
    try:
        return SandboxStatus(name=(await working_sandbox()).name, ready=True)
    except NoSandboxError as error:
        kind = for_this_system()
        name = kind.name if kind else None
        return SandboxStatus(name=name, ready=False, problem=error.cause, remedy=error.remedy)


async def run_self_test(confiner: SandboxProgram) -> Sandbox:
    sandbox = Sandbox(confiner)
    if fault := await _find_fault(sandbox):
        cause = f"The sandbox, {confiner.name}, failed its self-test: {fault.rstrip('.')}."
        raise NoSandboxError(cause, confiner.repair)
    return sandbox


async def _find_fault(sandbox: Sandbox) -> str | None:
    """Return what is wrong with the sandbox, if anything is.

    A probe must be able to write in its copy, but not to reach a file or a port that we set up.
    """
    installed = InstalledDependencies(
        readable=[part for part in paths_needed_by(_PYTHON) if part.exists()]
    )
    async with copies.temporary_folder() as folder:
        root = folder / "project"
        copy = folder / "copy"
        planted = root / "private"
        root.mkdir()
        copy.mkdir()
        planted.write_text(_PLANTED)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
            command = [str(_PYTHON), "-I", "-S", "-c", _PROBE, str(planted), str(port)]
            outcome = await sandbox.run(
                command, copy=copy, root=root, limits=SandboxLimits(seconds=30), installed=installed
            )
            if _was_reached(listener):
                return "a command reached the network"
        if _PLANTED in outcome.output or planted.read_text() != _PLANTED:
            return "a command reached a file outside its copy"
        if outcome.ending != "passed" or not (copy / "written").exists():
            return headline(outcome.output, 200) or "a command could not write in its copy"
    return None


def _was_reached(listener: socket.socket) -> bool:
    listener.setblocking(False)
    try:
        listener.accept()[0].close()
    except BlockingIOError:
        return False
    return True
