"""Finding programs, never in the current folder: that may be a stranger's repository."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

# An editor started from the desktop has few of these on its PATH.
_UNDER_HOME = (
    ".local/bin",
    ".claude/local",
    ".opencode/bin",
    ".kimi-code/bin",
    ".npm-global/bin",
    ".bun/bin",
    ".volta/bin",
    ".cargo/bin",
    ".asdf/shims",
    ".local/share/mise/shims",
    ".local/share/pnpm",
    ".local/share/fnm/aliases/default/bin",
    "Library/pnpm",
    "Library/Application Support/fnm/aliases/default/bin",
    "AppData/Roaming/npm",
    "AppData/Local/pnpm",
    "AppData/Local/Microsoft/WinGet/Links",
    "scoop/shims",
)
_SYSTEM = ("/opt/homebrew/bin", "/usr/local/bin", "/home/linuxbrew/.linuxbrew/bin", "/snap/bin")
_SUFFIXES = (".exe", ".cmd", ".bat", "") if sys.platform == "win32" else ("",)


def search_path(agent_path: Sequence[Path] | None) -> list[Path]:
    """Return the folders to look in: `agent_path` if it is set, else PATH and the usual places."""
    if agent_path is not None:
        return _unique_absolute([folder.expanduser() for folder in agent_path])
    home = Path.home()
    nvm = sorted(home.glob(".nvm/versions/node/*/bin"), key=lambda path: -path.stat().st_mtime)
    usual = _unique_absolute([*(home / name for name in _UNDER_HOME), *nvm, *map(Path, _SYSTEM)])
    return _unique_absolute([*path_folders(), *filter(os.path.isdir, usual)])


def path_folders(env: Mapping[str, str] | None = None) -> list[Path]:
    """Return the folders on PATH, without those that depend on the current folder."""
    return _unique_absolute([Path(entry) for entry in os.get_exec_path(env)])


def find_program(name: str, folders: Sequence[Path]) -> Path | None:
    # Not shutil.which: on Windows it looks in the current folder first.
    for folder in folders:
        for suffix in _SUFFIXES:
            program = f"{folder}{os.sep}{name}{suffix}"  # a menu tries hundreds, and Path is slow
            if os.access(program, os.X_OK) and folder.is_absolute() and Path(program).is_file():
                return Path(program)
    return None


def short_program_name(program: str) -> str:
    """Return the program's bare name if PATH leads to the same file, and else its path."""
    name = Path(program).name
    return name if find_program(name, path_folders()) == Path(program) else program


def find_command(word: str, folders: Sequence[Path]) -> Path | None:
    """Find the program of a user's own command: by full path, or in `folders` or on PATH."""
    path = Path(os.path.expanduser(word))  # noqa: PTH111 (pathlib raises for an unknown ~user)
    if path.is_absolute():
        return find_program(path.name, [path.parent])
    return find_program(word, [*folders, *path_folders()])


def _unique_absolute(folders: Sequence[Path]) -> list[Path]:
    return list(dict.fromkeys(folder for folder in folders if folder.is_absolute()))
