"""Giving the terminal to an agent."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from parley.core.errors import ParleyError


def hand_terminal_to(argv: Sequence[str], env: Mapping[str, str | None], cwd: Path) -> int:
    """Become the program where the system allows it, so that signals and status are its own."""
    changed = {**os.environ, **env, "PWD": str(cwd.absolute())}
    environment = {name: value for name, value in changed.items() if value is not None}
    sys.stdout.flush()
    try:
        if sys.platform == "win32":
            signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl+C is the agent's
            return subprocess.call(argv, cwd=cwd, env=environment)
        os.chdir(cwd)
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would too
        os.execve(argv[0], list(argv), environment)
    except OSError as cause:
        raise ParleyError(f"Cannot start {argv[0]}: {cause.strerror}.") from cause
