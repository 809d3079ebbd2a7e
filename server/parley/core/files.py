"""Reading users' files, and writing without ever leaving half a file."""

import os
import stat
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from parley.core.errors import ParleyError, UsageError, remedy_for, too_new


def decode(data: bytes, name: str | Path) -> str:
    """Decode UTF-8, dropping a byte-order mark and keeping the line ends."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as cause:
        raise UsageError(f"{name} is not UTF-8 text.", "Save it as UTF-8.") from cause


def read_text(path: Path) -> str:
    try:
        return decode(path.read_bytes(), path)
    except OSError as cause:
        raise UsageError(f"Cannot read {path}: {cause.strerror}.") from cause


def read_toml(file: Path) -> dict[str, Any]:
    """Parse a TOML file. A missing one is empty."""
    if not file.exists():
        return {}

    import tomllib

    try:
        return tomllib.loads(read_text(file))
    except (ValueError, RecursionError) as cause:
        raise UsageError(f"{file} is not valid TOML: {cause}.") from cause


def read_versioned_toml(file: Path, newest: int) -> dict[str, Any]:
    """Parse a TOML file, refusing one whose `version` is above `newest`."""
    values = read_toml(file)
    if isinstance(version := values.get("version"), int) and version > newest:
        raise too_new(file)
    return values


def is_unchanged_since(path: Path, moment: float) -> bool:
    """Whether a file exists, and was last changed before this Unix time."""
    with suppress(OSError):
        facts = path.lstat()
        return max(facts.st_mtime, facts.st_ctime) < moment
    return False


def is_edited(file: Path, buffers: Mapping[str, str]) -> bool:
    """Whether a file's buffer differs from the disk by more than its line ends."""
    if str(file) in buffers:
        with suppress(UsageError):
            return read_text(file).replace("\r", "") != buffers[str(file)].replace("\r", "")
    return False


def private_folder(path: Path) -> Path:
    """Make a folder that only the user can read, if it is missing, and return it."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def replace_file(
    path: Path, content: str | bytes, mode: int = 0o600, *, durable: bool = True
) -> None:
    """Put `content` at `path` in one step: a reader sees the old file or the new one.

    What can be made again need not be `durable`, which waits for the disk.
    """
    handle, draft = tempfile.mkstemp(dir=path.parent, prefix=".parley-", suffix=".tmp")
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            if durable:
                file.flush()
                os.fsync(handle)
        Path(draft).chmod(mode)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


def rewrite(path: Path, content: str | bytes, mode: int = 0o600) -> None:
    """Replace a file of the user's. A link to it stays a link, and only a new one gets `mode`."""
    file = path.resolve()
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        replace_file(file, content, stat.S_IMODE(file.stat().st_mode) if file.exists() else mode)
    except OSError as cause:
        raise ParleyError(f"Cannot write {file}: {cause.strerror}.", remedy_for(cause)) from cause
