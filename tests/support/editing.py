"""Agents that edit the folder they run in."""

import json
import sys
from pathlib import Path

import tomlkit

from parley.core.paths import config_file

_PRELUDE = "import os, sys, time; from pathlib import Path; prompt = sys.stdin.read()\n"


def add_editor(name, code, **definition):
    """Register an agent that runs Python `code`, which has `os`, `Path`, `time` and `prompt`."""
    file = config_file()
    file.parent.mkdir(exist_ok=True)
    config = tomlkit.parse(file.read_bytes() if file.exists() else "")
    agents = config.setdefault("agents", tomlkit.table(is_super_table=True))
    agents[name] = {"command": [sys.executable, "-I", "-S", "-c", _PRELUDE + code], **definition}
    file.write_bytes(tomlkit.dumps(config).encode())


def writing(name, text, reply="Done."):
    return f"Path({name!r}).write_bytes({text.encode()!r}); print({json.dumps(reply)}, flush=True)"


def files(folder):
    """Each file outside .git with its mode and bytes, and where each link leads."""
    found = (f for f in Path(folder).rglob("*") if ".git" not in f.relative_to(folder).parts)
    return {
        file.relative_to(folder).as_posix(): (
            str(file.readlink()) if file.is_symlink() else (file.stat().st_mode, file.read_bytes())
        )
        for file in found
        if file.is_symlink() or file.is_file()
    }
