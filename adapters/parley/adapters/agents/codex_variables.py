"""Giving a command that the user has approved the variables that Codex's others do not get.

Codex has one environment for both. So it names a shell's start-up file in Parley's own folder,
which only a command outside the sandbox can see. That file holds no value: it copies them from
Codex's process.
"""

import shlex
import sys
from pathlib import Path

_PRINT_EXPORTS = """\
import os, psutil, re, shlex, sys
for name, value in psutil.Process(int(sys.argv[1])).environ().items():
    if name not in os.environ and re.fullmatch(r"(?!PARLEY_TOOLS_)[A-Za-z_]\\w*", name, re.ASCII):
        sys.stdout.buffer.write(os.fsencode(f"export {name}={shlex.quote(value)};"))
"""
_USERS_OWN = {
    "bash_env": '[ -f "${BASH_ENV-}" ] && . "$BASH_ENV"',
    ".zshenv": '[ -f "${ZDOTDIR:-$HOME}/.zshenv" ] && . "${ZDOTDIR:-$HOME}/.zshenv"',
}


def start_up_files(folder: Path) -> dict[Path, str]:
    command = shlex.join([sys.executable, "-P", "-c", _PRINT_EXPORTS])
    restore = f'unset BASH_ENV ZDOTDIR\neval "$({command} "$PPID")"\n'
    return {folder / name: f"{restore}{line}\n" for name, line in _USERS_OWN.items()}


def start_up_variables(folder: Path) -> dict[str, str]:
    """What makes bash and zsh read those files."""
    return {"BASH_ENV": str(folder / "bash_env"), "ZDOTDIR": str(folder)}
