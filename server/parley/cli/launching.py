"""Giving the terminal to an agent."""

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
    """Become the program where the system allows it, so that signals and status are its own.

    It reads `stdin`, if given. If this does not return, `files` are deleted when the program ends.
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
        from parley.core.jobs import killed_with_parley
        from parley.core.process import refuse_batch_syntax

        refuse_batch_syntax(argv)
        with killed_with_parley():
            return subprocess.call(argv, cwd=cwd, env=env)
    else:
        return subprocess.call(argv, cwd=cwd, env=env)


def _replace_stdin(text: str) -> None:
    """With a file that has no name: a pipe would need a writer that stays behind."""
    with tempfile.TemporaryFile() as file:
        file.write(text.encode(errors="replace"))
        file.flush()
        os.lseek(file.fileno(), 0, os.SEEK_SET)
        os.dup2(file.fileno(), 0)


def _delete_at_exit(files: Sequence[Path]) -> None:
    """The program inherits one end of a pipe, which closes however the program ends."""
    watched, held = os.pipe()
    subprocess.Popen(
        ["/bin/sh", "-c", 'read -r line; /bin/rm -f -- "$@"', "sh", *files],
        stdin=watched,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    os.set_inheritable(held, True)
