"""`parley shims`: small scripts that start an agent with its permissions bypassed."""

import json
import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from parley.cli.exit_status import FAILED
from parley.cli.options import DataFormatOption
from parley.cli.project import load_project
from parley.cli.stderr import say
from parley.core.errors import ParleyError, UsageError
from parley.core.files import replace_file
from parley.core.paths import own_command

MARKER = "Written by `parley shims`, version 1."
SUFFIX = ".cmd" if sys.platform == "win32" else ""


def shims(
    action: Annotated[Literal["list", "ls", "install"], Argument(metavar="ACTION")] = "list",
    folder: Annotated[
        Path, Option("--dir", envvar="PAR_SHIM_DIR", help="The folder to install them in.")
    ] = Path("~/.local/bin"),
    par: Annotated[bool, Option("--par", help="Also add `par` as a name for Parley.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Write nothing.")] = False,
    output: DataFormatOption = "text",
) -> None:
    """List or install shortcuts that start an agent with its permission prompts off."""
    scripts: dict[str, list[str]] = {"par": []} if par else {}
    for agent in load_project().roster.agents.values():
        if agent.shim:
            # :default keeps out a default model, which would clash with the agent's own --model.
            mode = "--print" if agent.shim_is_headless else "--interactive"
            scripts[agent.shim] = ["-h", f"{agent.name}:default", "--yolo", mode, "--"]
    if action == "install" and output == "json":
        raise UsageError("Only the list has a JSON form.", "Run `parley shims --format json`.")
    if action == "install":
        _install_shims(scripts, folder.expanduser().absolute(), dry_run=dry_run)
    elif output == "json":
        print(json.dumps({name: ["parley", *args] for name, args in scripts.items()}, indent=2))
    else:
        for name, args in scripts.items():
            print(f"{name:10} {shlex.join(['parley', *args])}")


def _install_shims(scripts: dict[str, list[str]], folder: Path, *, dry_run: bool) -> None:
    from parley.adapters.discovery import path_folders

    has_skipped = False
    for name, args in scripts.items():
        file = folder / (name + SUFFIX)
        try:
            if os.path.lexists(file) and not _is_ours(file):
                say(f"Kept {file}, which Parley did not write.")
                has_skipped = True
                continue
            if not dry_run:
                folder.mkdir(parents=True, exist_ok=True)
                replace_file(file, _shim_script(args), 0o755)
        except OSError as cause:
            problem = f"Cannot write {file}: {cause.strerror}."
            raise ParleyError(problem, "Choose another folder with --dir.") from cause
        print(f"{'Would write' if dry_run else 'Wrote'} {file}")
    if folder not in path_folders():
        say(f"Add {folder} to your PATH.")
    if has_skipped:
        say("To get Parley's in its place, remove a file and run this again.")
        raise Exit(FAILED)


def _is_ours(file: Path) -> bool:
    if file.is_symlink() or not file.is_file():
        return False
    with file.open("rb") as script:
        return MARKER.encode() in script.read(200)


def _shim_script(args: Sequence[str]) -> bytes:
    program, *args = [*own_command(), *args]
    if sys.platform == "win32":  # cmd reads a script in the console's code page
        line = f'@"{program.replace("%", "%%")}" {" ".join(args)} %*'
        return f"@rem {MARKER}\r\n{line}\r\n".encode("oem", "replace")
    return os.fsencode(f'#!/bin/sh\n# {MARKER}\nexec {shlex.join([program, *args])} "$@"\n')
