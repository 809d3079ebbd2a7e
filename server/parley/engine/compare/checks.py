"""Runs the user's check, a shell command such as a test suite, on a patched copy of the project."""

import os
import sys
import time
from collections.abc import Collection
from pathlib import Path
from typing import Literal

import anyio

from parley.adapters.failures import unstyled
from parley.core.process import ShellLine, spawn
from parley.core.secrets import without_secrets
from parley.core.text import fenced
from parley.engine.compare.patch_text import check_status
from parley.engine.compare.worktrees import Worktrees
from parley.engine.files.git_options import HOOK_VARIABLES
from parley.engine.results import Check, Patch, RunResult
from parley.engine.run import Run

KEPT_BYTES = 20_000
CHECK_SECONDS = 600  # unless the user has set a timeout


async def check_patch(
    run: Run[RunResult],
    worktrees: Worktrees,
    line: str,
    patch: Patch,
    without: Collection[str] = (),
) -> Check:
    """Run the check on a fresh copy, so that what it builds never ends up in a patch."""
    project = run.project
    seconds = CHECK_SECONDS if run.timeout is None else run.timeout or None
    async with worktrees.patched(patch, without=without, for_a_check=True) as copy:
        folder = copy.folder / project.folder.relative_to(project.root)
        folder.mkdir(parents=True, exist_ok=True)
        return await run_check(line, folder, project.root, seconds)


def failure_report(check: Check) -> str:
    """Describe a failed check to the agent that made the patch."""
    output = fenced(check.output or "(none)")
    return f"The check {check_status(check)}. The end of its output:\n\n{output}"


async def run_check(line: str, folder: Path, project: Path, seconds: float | None) -> Check:
    """Run a shell command in `folder`, and keep the end of its output."""
    env = {name: value for name, value in os.environ.items() if name not in HOOK_VARIABLES}
    env |= {"PWD": str(folder), "PARLEY_PROJECT": str(project)}
    command = ShellLine(line if sys.platform == "win32" else f"exec 2>&1\n{line}")
    began = time.monotonic()
    output = b""
    exit_code = None
    status: Literal["passed", "failed", "timed_out"] = "failed"
    try:
        async with spawn(command, cwd=folder, env=env) as child:
            child.close_stdin()
            with anyio.move_on_after(seconds):
                async for data in child.stdout:
                    output = (output + data)[-KEPT_BYTES:]
                exit_code = await child.wait()
            output += child.stderr
        if exit_code is None:
            status = "timed_out"
        elif exit_code == 0:
            status = "passed"
    except (OSError, ValueError) as cause:
        output = str(cause).encode(errors="replace")
    return Check(
        status=status,
        exit_code=exit_code,
        output=without_secrets(unstyled(output.decode(errors="replace"))),
        seconds=round(time.monotonic() - began, 3),
    )
