"""Creates Parley's own databases, and explains why one cannot be used."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from parley.core.errors import ParleyError, reason

REMEDY_CHECK_DISK = "Check free space and permissions."
REMEDY_MOVE_HOME = "Check free space and permissions, or set PARLEY_HOME to another folder."
REMEDY_DAMAGED = "Move the file away, and Parley will start a new one."


class StorageError(ParleyError):
    """Parley's own data cannot be read or written."""


def storage_error(
    what: str | Path,
    cause: Exception,
    remedy: str = REMEDY_MOVE_HOME,
    when_damaged: str = REMEDY_DAMAGED,
) -> StorageError:
    """Build the error for a file or database that cannot be used."""
    is_damaged = type(cause) is sqlite3.DatabaseError  # its other failures are subclasses
    problem = f"Cannot use {what}: {reason(cause)}."
    return StorageError(problem, when_damaged if is_damaged else remedy)


@contextmanager
def storage_errors(
    what: str | Path, remedy: str = REMEDY_MOVE_HOME, when_damaged: str = REMEDY_DAMAGED
) -> Iterator[None]:
    """Turn SQLite's and the system's errors in the block into a `StorageError`."""
    try:
        yield
    except (sqlite3.Error, OSError) as cause:
        raise storage_error(what, cause, remedy, when_damaged) from cause


def private_database(file: Path) -> Path:
    """Create a database file that only the user can read, if it is missing.

    An existing one is not opened, since closing it would drop SQLite's locks on it.
    """
    if not file.exists():
        file.touch(mode=0o600)
    return file
