"""A private SQLite index of the agents' sessions. Deleting it loses nothing."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from parley.core.errors import ParleyError, reason
from parley.core.files import private_folder, read_toml
from parley.core.paths import config_file, data_folder
from parley.core.storage import private_database

# Raise it when the tables change, or what a store makes of a record. The index is then rebuilt.
VERSION = 2
LOCK_TIMEOUT_SECONDS = 2

# `folder` is empty when it is not known, `revision` null until the head has been read, and `id`
# null for what is not listed. A row of `words` is a turn: its rowid starts with its session's.
_TABLES = f"""
begin immediate;
create table if not exists sessions (
    number integer primary key autoincrement,
    shelf text not null, key blob not null, folder blob not null,
    updated_ns integer, revision integer, id text, cwd text, title text, branch text, size integer,
    problem text, messages integer, searched integer, searched_mark text not null default '',
    unique (shelf, key)
);
create index if not exists sessions_by_folder on sessions (shelf, folder, key);
create virtual table if not exists words using fts5 (
    text, tokenize = 'unicode61 remove_diacritics 2', columnsize = 0
);
pragma user_version = {VERSION};
commit
"""
TURN_BITS = 24
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)

T = TypeVar("T")


def index_file() -> Path:
    return data_folder() / "sessions.db"


class _NewerError(Exception):
    """The index is a newer Parley's, which may be using it."""


def with_index(work: Callable[[sqlite3.Connection], T], skipped: list[str]) -> T:
    """Run `work` on the index: on a new one if it is damaged, and in memory if it is unusable.

    Working in memory is as slow as a first listing, so the cause is added to `skipped`, unless the
    index is only busy.
    """
    on_disk = read_toml(config_file()).get("history") is not False  # it holds prompts and replies
    tries = 2 if on_disk else 0  # the second comes after a damaged index has been deleted
    for _ in range(tries):
        try:
            with closing(_open_index(index_file())) as index:
                return work(index)
        except (OSError, sqlite3.DatabaseError, _NewerError) as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
            if not isinstance(error, sqlite3.DatabaseError) or code not in _DAMAGE:
                if code != sqlite3.SQLITE_BUSY:
                    skipped.append(f"the index {index_file()}: {reason(error)}")
                break
            with suppress(OSError):
                for suffix in ("", "-wal", "-shm"):
                    Path(f"{index_file()}{suffix}").unlink(missing_ok=True)
    try:
        with closing(sqlite3.connect(":memory:", isolation_level=None)) as index:
            index.executescript(_TABLES)
            return work(index)
    except sqlite3.Error as cause:
        remedy = "Install Parley with a Python whose SQLite has FTS5."
        raise ParleyError(f"Sessions cannot be indexed: {cause}.", remedy) from cause


@contextmanager
def writing(index: sqlite3.Connection) -> Iterator[None]:
    """Hold a write transaction during the block."""
    with index:
        index.execute("begin immediate")
        yield


def turn_rows(number: int) -> tuple[int, int]:
    """Return the first and last rowid that a session's turns can have."""
    return number << TURN_BITS, ((number + 1) << TURN_BITS) - 1


def delete_words(index: sqlite3.Connection, number: int) -> None:
    """Delete a session's turns from the full-text table."""
    index.execute("delete from words where rowid between ? and ?", turn_rows(number))


def _open_index(file: Path) -> sqlite3.Connection:
    private_folder(file.parent)
    index = sqlite3.connect(
        private_database(file), timeout=LOCK_TIMEOUT_SECONDS, isolation_level=None
    )
    try:
        (version,) = index.execute("pragma user_version").fetchone()
        if version == 0:
            index.executescript(f"pragma journal_mode = wal; {_TABLES}")
        elif version > VERSION:
            raise _NewerError("a newer Parley wrote it. Upgrade, or delete it")
        elif version < VERSION:
            raise sqlite3.DatabaseError("it is out of date")
        index.execute("pragma synchronous = off")  # if power fails, it is rebuilt
    except BaseException:
        index.close()
        raise
    return index
