"""Handing the terminal over to an agent."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from parley.cli.stderr import say
from parley.core.errors import ParleyError

SHORT_SESSION_SECONDS = 10


def hand_terminal_to(
    argv: Sequence[str],
    env: Mapping[str, str | None],
    cwd: Path,
    stdin: str | None = None,
    files: Sequence[Path] = (),
) -> int:
    """Replace this process with the program, so that signals and the exit status are its own.

    Windows cannot do that, so there the program is a child and its status is returned. Elsewhere
    `files` are deleted when the program ends. The program reads `stdin`, if it is given.
    """
    changed = {**os.environ, **env, "PWD": str(cwd.absolute())}
    environment = {name: value for name, value in changed.items() if value is not None}
    sys.stdout.flush()
    try:
        if stdin is not None:
            _replace_stdin(stdin)
        if sys.platform == "win32":
            return _run_as_child(argv, cwd, environment)
        if files:
            _delete_at_exit(files)
        os.chdir(cwd)
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would too
        os.execve(argv[0], list(argv), environment)
    except OSError as cause:
        raise ParleyError(f"Cannot start {argv[0]}: {cause.strerror}.") from cause


def run_and_keep_open(argv: Sequence[str]) -> None:
    """Run an agent, and then wait for Enter if it failed or ended at once.

    This is `parley keep-open`, for an editor that closes a terminal when its program ends. The
    user would otherwise miss a last message such as "please log in".
    """
    began = time.monotonic()
    try:
        status = _run_as_child(argv)
    except OSError as cause:
        say(f"Cannot start {argv[0]}: {cause.strerror}.")
        status = 1
    if status != 0 or time.monotonic() - began < SHORT_SESSION_SECONDS:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with suppress(EOFError, KeyboardInterrupt):
            input("\nThe agent has ended. Press Enter to close this terminal.")


def _run_as_child(
    argv: Sequence[str], cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> int:
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl+C is for the agent
    if sys.platform == "win32":
        from parley.core.process import refuse_batch_syntax
        from parley.core.windows_jobs import killed_with_parley

        refuse_batch_syntax(argv)
        with killed_with_parley():
            return subprocess.call(argv, cwd=cwd, env=env)
    else:
        return subprocess.call(argv, cwd=cwd, env=env)


def _replace_stdin(text: str) -> None:
    """Make `text` the standard input. It uses a file, as a pipe would need a live writer."""
    with tempfile.TemporaryFile() as file:
        file.write(text.encode(errors="replace"))
        file.flush()
        os.lseek(file.fileno(), 0, os.SEEK_SET)
        os.dup2(file.fileno(), 0)


def _delete_at_exit(files: Sequence[Path]) -> None:
    """Start a shell that deletes `files` once the program has ended.

    The shell waits on a pipe. The program inherits the other end, which closes however it ends.
    """
    read_end, write_end = os.pipe()
    subprocess.Popen(
        ["/bin/sh", "-c", 'read -r line; /bin/rm -f -- "$@"', "sh", *files],
        stdin=read_end,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    os.set_inheritable(write_end, True)
