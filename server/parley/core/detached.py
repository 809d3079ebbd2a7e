"""Starts a Parley process that outlives this one, and the terminal or editor that it runs in."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from parley.core.paths import data_folder
from parley.core.text import headline

# This exits at once, which orphans what it started. Editors kill only their own descendants.
_INTERMEDIARY = "import subprocess, sys; subprocess.Popen(sys.argv[1:], stdout=1, stderr=2)"


def start_detached(
    arguments: Sequence[str], log: Path, variables: Mapping[str, str] | None = None
) -> str | None:
    """Run `parley` in the log's folder, and wait for the line that it prints when it is ready.

    Only its errors go to the log. Returns None, or why it ended without that line.
    """
    argv = [sys.executable, "-P", "-m", "parley.cli", *arguments]
    home = {"PARLEY_HOME": str(data_folder())} if os.environ.get("PARLEY_HOME") else {}
    log.touch(0o600)
    with log.open("ab") as errors:
        intermediary = _start_in_new_session(
            [sys.executable, "-I", "-S", "-c", _INTERMEDIARY, *argv],
            cwd=log.parent,
            env={**os.environ, **home, **(variables or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
        )
    with intermediary:
        if intermediary.stdout and intermediary.stdout.readline():
            return None
    last_line = log.read_text("utf-8", "replace").strip().rpartition("\n")[2]
    return headline(last_line.removeprefix("parley: "), 500) or f"See {log}."


def _start_in_new_session(argv: list[str], **options: Any) -> subprocess.Popen[bytes]:
    if sys.platform == "win32":
        hidden = subprocess.CREATE_NO_WINDOW  # a console of its own, out of our Ctrl+C's reach
        # An SSH session ends all that is in its job. Not every job may be left.
        with suppress(PermissionError):
            flags = hidden | subprocess.CREATE_BREAKAWAY_FROM_JOB
            return subprocess.Popen(argv, creationflags=flags, **options)
        return subprocess.Popen(argv, creationflags=hidden, **options)
    return subprocess.Popen(argv, start_new_session=True, **options)
