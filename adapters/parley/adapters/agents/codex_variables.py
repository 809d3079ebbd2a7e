"""Restoring the user's full environment for a Codex command that the user has approved.

Codex gives approved and sandboxed commands the same reduced environment. That environment names a
shell start-up file in Parley's folder, which only a command outside the sandbox can read. The file
holds no values: it copies them from Codex's process.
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
    """Return the start-up files for bash and zsh, by path."""
    command = shlex.join([sys.executable, "-P", "-c", _PRINT_EXPORTS])
    restore = f'unset BASH_ENV ZDOTDIR\neval "$({command} "$PPID")"\n'
    return {folder / name: f"{restore}{line}\n" for name, line in _USERS_OWN.items()}


def start_up_variables(folder: Path) -> dict[str, str]:
    """Return the variables that make bash and zsh read those files."""
    return {"BASH_ENV": str(folder / "bash_env"), "ZDOTDIR": str(folder)}
