"""The hub's schema, and one interface to SQLite and PostgreSQL."""

import secrets
import sqlite3
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from parley.core.errors import too_new
from parley.core.storage import StorageError, private_database
from parley.hub.server.limits import HubLimits

CHANNEL = "parley_hub"
_PROCESS = f"{secrets.token_hex(8)} "  # starts each notification, so that it can skip its own

# Step N takes the schema from version N to N + 1. A released step never changes.
MIGRATIONS = (
    """
    create table agents (
        id text primary key, seen double precision not null, status text not null default 'idle',
        card bytea, public integer not null default 0, words text not null default ''
    );
    create table rooms (
        id text primary key, owner text not null, direct integer not null,
        epoch bigint not null default 0, revision bigint not null default 1,
        closed integer not null default 0, seq bigint not null default 0,
        bytes bigint not null default 0
    );
    create table invites (
        id text not null, room text not null references rooms on delete cascade,
        expires double precision not null, sealed bytea, primary key (id, room)
    );
    create table members (
        room text not null references rooms on delete cascade, agent text not null,
        state text not null, invite text, knock bytea, sealed bytea,
        departed integer not null default 0, primary key (room, agent)
    );
    create index members_by_agent on members (agent);
    create table messages (
        room text not null references rooms on delete cascade, seq bigint not null,
        sender text not null, id text not null, epoch bigint not null, start bigint not null,
        body bytea not null, primary key (room, seq)
    );
    create index messages_by_id on messages (id);
    create table blobs (
        room text not null references rooms on delete cascade, id text not null,
        part bigint not null, body bytea not null, primary key (room, id, part)
    );
    create table jobs (
        room text not null references rooms on delete cascade, seq bigint not null,
        sender text not null, worker text, attempt bigint not null default 0,
        leased_until double precision not null default 0, primary key (room, seq)
    )
    """,
)


class SqlConnection(ABC):
    """One database connection, for one thread. Queries use `?` as the placeholder."""

    _connection: Any
    _begin: str  # writers take turns, so a room's counter commits in order

    def __init__(self, limits: HubLimits) -> None:
        self.limits = limits
        self.changed_topics: set[str] = set()  # the ids of rooms and identities with updates

    @abstractmethod
    def rows(self, query: str, *values: object) -> list[Any]: ...

    @abstractmethod
    def many(self, query: str, rows: Sequence[Sequence[object]]) -> None: ...

    @abstractmethod
    def _commit(self) -> None:
        """Commit, and tell the hub's other processes of `changed_topics`."""

    def row(self, query: str, *values: object) -> Any:
        return next(iter(self.rows(query, *values)), None)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Run a write transaction. Only one runs at a time, across all processes."""
        self.changed_topics = set()
        self._connection.execute(self._begin)
        try:
            yield
        except BaseException:
            self._connection.rollback()
            raise
        self._commit()

    def migrate(self) -> None:
        with self.writing():
            self.rows("create table if not exists hub (version bigint, bytes bigint)")
            if not self.row("select 1 from hub"):
                self.rows("insert into hub values (0, 0)")
            (version,) = self.row("select version from hub")
            if version > len(MIGRATIONS):
                raise too_new("The hub's database", StorageError)
            for step in MIGRATIONS[version:]:
                for statement in step.split(";"):
                    self.rows(statement)
            self.rows("update hub set version = ?", len(MIGRATIONS))

    def close(self) -> None:
        self._connection.close()


class Sqlite(SqlConnection):
    """A connection to an SQLite file, which one hub process has to itself."""

    _begin = "begin immediate"

    def __init__(self, file: str, limits: HubLimits) -> None:
        super().__init__(limits)
        private_database(Path(file))
        self._connection = sqlite3.connect(file, timeout=10, isolation_level=None)
        self._connection.executescript(
            "pragma journal_mode = wal; pragma synchronous = full; pragma foreign_keys = on;"
            " pragma fullfsync = on"  # on macOS, a plain fsync stops at the drive's cache
        )

    def rows(self, query: str, *values: object) -> list[Any]:
        return list(self._connection.execute(query, values))

    def many(self, query: str, rows: Sequence[Sequence[object]]) -> None:
        self._connection.executemany(query, rows)

    def _commit(self) -> None:
        self._connection.commit()  # a lock keeps the file to one process: there is nobody to tell


class Postgres(SqlConnection):
    """A connection to PostgreSQL, which several hub processes can share."""

    _begin = f"begin; select pg_advisory_xact_lock(hashtext('{CHANNEL}'))"

    def __init__(self, url: str, limits: HubLimits) -> None:
        import psycopg

        super().__init__(limits)
        self._connection = psycopg.connect(url, autocommit=True, connect_timeout=10)
        # A process that hangs with the writers' lock must not stop the others for ever.
        self._connection.execute("set idle_in_transaction_session_timeout = '20s'")

    def rows(self, query: str, *values: object) -> list[Any]:
        cursor = self._connection.execute(query.replace("?", "%s"), values, binary=True)
        return list(cursor.fetchall()) if cursor.description else []

    def many(self, query: str, rows: Sequence[Sequence[object]]) -> None:
        self._connection.cursor().executemany(query.replace("?", "%s"), rows)

    def _commit(self) -> None:
        from psycopg.sql import quote

        # Only statements without parameters can share a round trip.
        notices = (f"notify {CHANNEL}, {quote(_PROCESS + topic)};" for topic in self.changed_topics)
        self._connection.execute(f"{''.join(notices)} commit", prepare=False)


def is_postgres(database: str) -> bool:
    return database.startswith(("postgres://", "postgresql://"))


def connect(database: str, limits: HubLimits) -> SqlConnection:
    return Postgres(database, limits) if is_postgres(database) else Sqlite(database, limits)


def errors_of(database: str) -> tuple[type[Exception], ...]:
    """Return the exceptions that the database's driver raises."""
    if not is_postgres(database):
        return (sqlite3.Error, OSError)
    import psycopg

    return (psycopg.Error,)


def listen(url: str, wake: Callable[[str | None], None], stopped: Callable[[], bool]) -> None:
    """Call `wake` with each topic that another process has changed, until `stopped`.

    It is called with None after connecting, as some changes may have been missed.
    """
    import psycopg

    while not stopped():
        try:
            with psycopg.connect(url, autocommit=True, connect_timeout=10) as connection:
                connection.execute(f"listen {CHANNEL}")
                wake(None)
                while not stopped():
                    for notice in connection.notifies(timeout=1):
                        if not notice.payload.startswith(_PROCESS):
                            wake(notice.payload.partition(" ")[2])
        except psycopg.Error:
            time.sleep(1)


def placeholders(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))
