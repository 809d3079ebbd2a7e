"""Where Parley keeps things, and which paths belong to a project."""

import os
import sys
from pathlib import Path, PurePath

import platformdirs


def config_file() -> Path:
    return (
        _parley_home() or platformdirs.user_config_path("parley", appauthor=False)
    ) / "config.toml"


def data_folder() -> Path:
    return _parley_home() or platformdirs.user_data_path("parley", appauthor=False)


def is_parleys_own(path: Path) -> bool:
    """Whether a path is in Parley's data or config folder, which is never a project."""
    real = Path(os.path.realpath(path))
    folders = (data_folder().resolve(), config_file().parent.resolve())
    # A PARLEY_HOME that is the user's whole home does not make every project Parley's.
    return any(
        real.is_relative_to(own) and not Path.home().resolve().is_relative_to(own)
        for own in folders
    )


def _parley_home() -> Path | None:
    home = os.environ.get("PARLEY_HOME")
    return Path(home).expanduser().absolute() if home else None


def own_command() -> list[str]:
    """The command by which another program starts this Parley, whatever its PATH."""
    script = Path(sys.executable).with_name("parley.exe" if sys.platform == "win32" else "parley")
    # Without -P, Python would import from the current folder, which may be a stranger's.
    return [str(script)] if script.is_file() else [sys.executable, "-P", "-m", "parley.cli"]


def inside(root: Path, path: str | Path) -> Path | None:
    """The real location of `path`, or None if it or a link on the way leads out of `root`."""
    try:
        real = (root / path).resolve()
    except (OSError, RuntimeError, ValueError):  # a loop of links, or a NUL in the name
        return None
    is_loop = os.path.islink(real)  # noqa: PTH114 (from Python 3.13 a loop resolves to a link)
    return real if real.is_relative_to(root.resolve()) and not is_loop else None


def has_no_linked_parent(root: Path, name: str) -> bool:
    """Whether the path from `root` to the file passes through no link."""
    return not any((root / up).is_symlink() for up in PurePath(name).parents[:-1])


def is_safe_path(path: str) -> bool:
    """Whether a path is safe to write: relative, and with no `..` or `.git` in it."""
    steps = {step.lower().rstrip(". ") for step in PurePath(path).parts}
    return not (PurePath(path).anchor or steps & {"", ".git", "git~1"})
