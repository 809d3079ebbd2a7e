"""The user's own check of a patch: a line for their shell, run in the worktree."""

import os
import sys
import time
from pathlib import Path

import anyio

from parley.adapters.failures import unstyled
from parley.core.process import ShellLine, spawn
from parley.core.secrets import without_secrets
from parley.engine.git_options import OF_A_HOOK
from parley.engine.results import Check

KEPT_BYTES = 20_000


async def run_check(line: str, folder: Path, project: Path, seconds: float | None) -> Check:
    env = {name: value for name, value in os.environ.items() if name not in OF_A_HOOK}
    env |= {"PWD": str(folder), "PARLEY_PROJECT": str(project)}
    command = ShellLine(line if sys.platform == "win32" else f"exec 2>&1\n{line}")
    began, output, exit_code = time.monotonic(), b"", None
    try:
        async with spawn(command, cwd=folder, env=env) as child:
            child.close_stdin()
            with anyio.move_on_after(seconds):
                async for data in child.stdout:
                    output = (output + data)[-KEPT_BYTES:]
                exit_code = await child.wait()
            output += child.stderr
        status = "timed_out" if exit_code is None else "failed" if exit_code else "passed"
    except (OSError, ValueError) as cause:
        status, output = "failed", str(cause).encode(errors="replace")
    return Check(
        status=status,
        exit_code=exit_code,
        output=without_secrets(unstyled(output.decode(errors="replace"))),
        seconds=round(time.monotonic() - began, 3),
    )
