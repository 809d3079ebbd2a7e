"""The crew's database connection, its transactions and its upgrades."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

import anyio
import sqlalchemy as sql
from sqlalchemy import Connection

from parley.core.errors import UsageError, too_new
from parley.core.files import private_folder
from parley.core.storage import REMEDY_MOVE_HOME, StorageError, private_database, storage_error
from parley.crew import tables

P = ParamSpec("P")
R = TypeVar("R")

NOTIFY_CHANNEL = "parley_crew"  # what PostgreSQL notifies other workers on
_WRITERS_LOCK = 0x63726577
_CONNECTION = {
    "connect_timeout": 10,
    "options": "-c idle_in_transaction_session_timeout=10s",  # a frozen worker frees the lock
    # By the system's defaults, a server that has vanished is waited for, for hours.
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 30_000,
}


def _add_edit_tables(db: Connection) -> None:
    tables.seen_files.create(db)
    tables.edits.create(db)


# Upgrades by the version that they start from. All run in one transaction, so a crash is safe.
_UPGRADES = {1: _add_edit_tables}


class CrewStore:
    """The crew's database, on SQLite or PostgreSQL. Only one write transaction runs at a time."""

    def __init__(self, location: Path | str) -> None:
        """Open and upgrade the database. `location` is a SQLite file or a PostgreSQL URL."""
        self.is_shared = isinstance(location, str)
        self.on_change: Callable[[], None] = lambda: None  # called in the writer's thread
        self._writer = threading.Lock()  # SQLite's own lock makes a waiter sleep and poll
        self._name = (
            str(location) if isinstance(location, Path) else "the crew's PostgreSQL database"
        )
        with self.translate_errors():
            self.engine = (
                _postgres(location) if isinstance(location, str) else _sqlite_engine(location)
            )
        with self.writing() as db:
            self._migrate(db)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Open a transaction that sees one consistent state of the database."""
        with self.translate_errors(), self.engine.connect() as db:
            if self.is_shared:
                db.execution_options(isolation_level="REPEATABLE READ")
            else:
                db.exec_driver_sql("begin")
            yield db

    @contextmanager
    def writing(self, *, quietly: bool = False) -> Iterator[Connection]:
        """Open a write transaction. Unless `quietly`, announce the change after it commits."""
        with self._writer, self.translate_errors(), self.engine.begin() as db:
            if self.is_shared:
                db.execute(sql.select(sql.func.pg_advisory_xact_lock(_WRITERS_LOCK)))
            else:
                db.exec_driver_sql("begin immediate")
            yield db
            if self.is_shared and not quietly:
                db.exec_driver_sql(f"notify {NOTIFY_CHANNEL}")
        if not quietly:
            self.on_change()

    async def read(
        self, query: Callable[Concatenate[Connection, P], R], *args: P.args, **named: P.kwargs
    ) -> R:
        """Run `query` in a read transaction, in a worker thread."""

        def run() -> R:
            with self.reading() as db:
                return query(db, *args, **named)

        return await anyio.to_thread.run_sync(run)

    async def write(
        self, change: Callable[Concatenate[Connection, P], R], *args: P.args, **named: P.kwargs
    ) -> R:
        """Run `change` in a write transaction, in a worker thread."""

        def run() -> R:
            with self.writing() as db:
                return change(db, *args, **named)

        return await anyio.to_thread.run_sync(run)

    def close(self) -> None:
        self.engine.dispose()

    def _migrate(self, db: Connection) -> None:
        if not sql.inspect(db).has_table(tables.version.name):
            tables.metadata.create_all(db)
            db.execute(tables.version.insert().values(number=tables.VERSION))
        found = db.execute(tables.version.select()).scalar_one()
        if found > tables.VERSION:
            raise too_new("The crew's database" if self.is_shared else self._name, StorageError)
        for number in range(found, tables.VERSION):
            _UPGRADES[number](db)
            db.execute(tables.version.update().values(number=number + 1))

    @contextmanager
    def translate_errors(self, driver: type[Exception] = sql.exc.DBAPIError) -> Iterator[None]:
        """Raise a `StorageError` for any database or disk error in the block."""
        try:
            yield
        except (sql.exc.DBAPIError, driver, OSError) as error:
            remedy = (
                "Check that it is running, and its URL." if self.is_shared else REMEDY_MOVE_HOME
            )
            raise storage_error(self._name, getattr(error, "orig", error), remedy) from error


def _sqlite_engine(file: Path) -> sql.Engine:
    private_folder(file.parent)
    url = sql.URL.create("sqlite", database=str(private_database(file)))
    engine = sql.create_engine(url, connect_args={"isolation_level": None, "timeout": 30})

    @sql.event.listens_for(engine, "connect")
    def prepare(connection: sqlite3.Connection, _: object) -> None:
        # An approval is marked as used before its command runs, and a power cut must not undo that.
        connection.executescript(
            "pragma journal_mode = wal; pragma synchronous = full; pragma foreign_keys = on"
        )

    return engine


def _postgres(text: str) -> sql.Engine:
    """Make an engine from a URL. A bad URL is never quoted, as it may hold the password."""
    with suppress(sql.exc.ArgumentError, ValueError):
        url = sql.make_url(text)
        is_misread = "@" in f"{url.host}{url.database}"
        if url.drivername in ("postgresql", "postgres") and not is_misread:
            url = url.set(drivername="postgresql+psycopg")
            return sql.create_engine(url, pool_pre_ping=True, connect_args=_CONNECTION)
    raise UsageError(
        "The crew's database is not a PostgreSQL URL.",
        "Write postgresql://USER:PASSWORD@HOST/NAME, with %40 for an @ in the password.",
    )
