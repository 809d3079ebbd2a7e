"""The one SQLite file that every Parley process of a user shares.

With history off, temporary tables hide the stored ones, so that every query stays the same.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from parley.core.errors import too_new
from parley.core.files import private_folder
from parley.core.paths import data_folder
from parley.core.storage import REMEDY_DAMAGED, StorageError, private_database, storage_errors

# Step N takes the file from version N to N + 1. A released step never changes.
STEPS = (
    """
    create table runs (
        id text primary key, folder text not null, started real not null,
        summary text not null, request text not null, result text not null,
        cancel_requested integer not null default 0
    );
    create index runs_by_folder on runs (folder, started);
    create table events (
        run text not null references runs on delete cascade, body text not null
    );
    create index events_by_run on events (run);
    create table steering (run text not null references runs on delete cascade, text text not null);
    create table quota (agent text primary key, resets_at real not null);
    create table choices (folder text primary key, body text not null);
    create table snapshots (digest text primary key, text text not null);
    create table findings (
        file text not null, id text not null, run text not null, state text not null,
        snapshot text not null, body text not null, primary key (file, id)
    );
    create table coverage (
        file text not null, setup text not null, snapshot text not null, body text not null,
        run text not null references runs on delete cascade, primary key (file, setup)
    );
    create table complete_reviews (
        fingerprint text primary key, run text not null references runs on delete cascade
    )
    """,
    # Runs and findings also have more fields, which version 1 would take for damage.
    """
    alter table quota rename to quota_of_agents;
    create table quota (
        agent text not null, model text not null, resets_at real not null,
        is_on_default integer not null, is_credit integer not null, primary key (agent, model)
    );
    insert into quota select agent, '', resets_at, 1, 0 from quota_of_agents;
    drop table quota_of_agents;
    create table quota_shares (
        agent text not null, name text not null, percent real not null, resets_at real not null,
        primary key (agent, name)
    );
    alter table findings rename to findings_of_files;
    create table findings (
        file text not null, work text not null, id text not null, run text not null,
        state text not null, snapshot text not null, weight text, cause text, head text,
        updated real not null, body text not null, primary key (file, work, id)
    );
    create index findings_with_a_cause on findings (file) where cause is not null;
    insert into findings
        select file, '', id, run, state, snapshot, null, null, null, 0, body from findings_of_files;
    drop table findings_of_files;
    create table hovers (
        run text primary key references runs on delete cascade, file text not null,
        snapshot text not null, body text not null
    );
    create table checkouts (
        root text primary key, identity text not null, work text not null, stamp text not null
    )
    """,
)
_NOT_HISTORY = ("quota", "quota_shares", "choices")  # tables


class Database:
    """The connection to parley.db. It opens, and migrates the file, on first use."""

    steps: tuple[str, ...] = STEPS
    when_damaged = REMEDY_DAMAGED

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or data_folder()
        self.file = self.folder / "parley.db"
        self.worktrees = self.folder / "worktrees"
        self.keeps_history = True
        self._is_shadowed = False

    def rows(self, query: str, *values: object) -> list[Any]:
        """Run one statement, and return its rows."""
        with self.explained():
            return self._connected().execute(query, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self.explained(), self._connected() as connection:
            connection.execute("begin immediate")
            yield connection

    def revision(self) -> int:
        """A number that changes when another process writes."""
        return int(self.rows("pragma data_version")[0][0])

    def close(self) -> None:
        if connection := self.__dict__.pop("_connection", None):
            connection.close()
            self._is_shadowed = False

    def explained(self) -> AbstractContextManager[None]:
        """Turn SQLite's and the system's errors in the block into a `StorageError`."""
        return storage_errors(self.file, when_damaged=self.when_damaged)

    def _connected(self) -> sqlite3.Connection:
        """The connection. With history off, tables in memory hide those of the same names."""
        connection = self._connection
        if self._is_shadowed == self.keeps_history:
            connection.execute("pragma temp_store = memory")
            tables = connection.execute("select name, sql from sqlite_master where type = 'table'")
            for name, sql in reversed(tables.fetchall()):
                if name not in _NOT_HISTORY:
                    shadow = sql.replace("CREATE TABLE", "create temp table")
                    connection.execute(f"drop table temp.{name}" if self._is_shadowed else shadow)
            self._is_shadowed = not self._is_shadowed
        return connection

    @cached_property
    def _connection(self) -> sqlite3.Connection:
        from filelock import FileLock

        # SQLite's own lock does not make a second process wait while the first turns on WAL.
        with FileLock(private_folder(self.folder) / "parley.db.lock", timeout=10, mode=0o600):
            connection = sqlite3.connect(
                private_database(self.file), timeout=10, isolation_level=None
            )
            try:
                self._migrate(connection)
            except BaseException:
                connection.close()
                raise
        return connection

    def _migrate(self, connection: sqlite3.Connection) -> None:
        (version,) = connection.execute("pragma user_version").fetchone()
        if version > len(self.steps):
            raise too_new(self.file, StorageError)
        connection.executescript(
            "pragma journal_mode = wal; pragma synchronous = normal; pragma foreign_keys = on"
        )
        for number, step in enumerate(self.steps[version:], version + 1):
            connection.executescript(f"begin; {step}; pragma user_version = {number}; commit")
