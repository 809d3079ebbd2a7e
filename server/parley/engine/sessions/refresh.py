"""Bringing the index up to date with one store, reading only the sessions that have changed."""

import os
import re
import sqlite3
import sys
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from parley.adapters.sessions.base import FoundSession, ScanScope, SessionStore, StoreError
from parley.core.errors import reason
from parley.core.secrets import mask, secret_values
from parley.core.text import headline, well_formed
from parley.engine.sessions.index import delete_words, writing
from parley.engine.sessions.store_locations import StoreLocation

TITLE_WIDTH = 120
UNTITLED = "(no readable prompt)"
ID = r"\w[\w.:-]{0,200}"  # it becomes an argument, so it must not read as a flag
_LATEST_NS = 2**63 - 1  # that SQLite can hold, in the year 2262


class IndexRow(NamedTuple):
    """A session's row in the index. Its folder is bytes, as a path need not be text."""

    folder: bytes
    updated_ns: int | None = None
    revision: int | None = None
    id: str | None = None
    cwd: str = ""
    title: str = ""
    branch: str | None = None
    size: int = 0
    problem: str | None = None
    searched: bool = False  # whether its words are indexed up to this revision
    messages: int | None = None  # counted only when it is asked for
    number: int = 0


_SAVED = IndexRow._fields[:-1]
_COLUMNS = ", ".join(_SAVED)
_AT_PLACE = "sessions where shelf = ? and key = ?"
_SAVE = f"""
insert into sessions (shelf, key, {_COLUMNS}) values (?, ?{", ?" * len(_SAVED)})
on conflict (shelf, key) do update set ({_COLUMNS}) = (excluded.{", excluded.".join(_SAVED)})
"""


def folder_identity(folder: str) -> bytes:
    """Return a key that is the same for every spelling of one folder's path."""
    real = os.path.normcase(os.path.realpath(folder))
    if sys.platform == "darwin":
        import unicodedata

        real = unicodedata.normalize("NFC", real).casefold()
    return os.fsencode(real)


def refresh(
    index: sqlite3.Connection, location: StoreLocation, scope: ScanScope
) -> list[tuple[FoundSession, IndexRow]]:
    """Update the index, and return the store's sessions in `scope` or in an unknown folder."""
    here = None if scope.everywhere else folder_identity(scope.folders[0])
    elsewhere = _keys_elsewhere(index, location, here) if here else set()
    rows = _stored_rows(index, location, here)
    reader = _RowReader(location.store, here)
    present = {
        found.key: found if 0 <= found.updated_ns <= _LATEST_NS else found._replace(updated_ns=0)
        for found in location.store.scan(scope, elsewhere)
    }
    changed = {}
    for key, found in present.items():
        row = rows.get(key)
        if row is None or row.updated_ns != found.updated_ns or row.revision != found.revision:
            changed[key] = reader.read(found)
    gone = rows.keys() - present.keys()
    if changed or gone:
        with writing(index):
            changed_rows = (
                (location.name, os.fsencode(key), *row[:-1]) for key, row in changed.items()
            )
            index.executemany(_SAVE, changed_rows)
            _delete_rows(index, location, gone)
            rows = _stored_rows(index, location, here)
    return [(found, rows[key]) for key, found in present.items() if key in rows]


def _stored_rows(
    index: sqlite3.Connection, location: StoreLocation, here: bytes | None
) -> dict[str, IndexRow]:
    query = f"select key, {_COLUMNS}, number from sessions where shelf = ?"
    values = (location.name, here) if here else (location.name,)
    stored = index.execute(f"{query} and folder in (?, x'')" if here else query, values)
    return {os.fsdecode(row[0]): IndexRow._make(row[1:]) for row in stored}


def _keys_elsewhere(index: sqlite3.Connection, location: StoreLocation, here: bytes) -> set[str]:
    """Return the keys of other folders' sessions, which a scan can skip.

    A folder that has become a link to this one does not count as another.
    """
    groups = index.execute(
        "select folder, cast(group_concat(key, char(10)) as blob) from sessions"
        " where shelf = ? and folder not in (?, x'') group by folder",
        (location.name, here),
    )
    keys = (keys for folder, keys in groups if not _is_same_folder(folder, here))
    return set(os.fsdecode(b"\n".join(keys)).split("\n"))


def _is_same_folder(folder: bytes, here: bytes) -> bool:
    try:
        return os.path.samefile(folder, here)
    except OSError:
        return False


def _delete_rows(index: sqlite3.Connection, location: StoreLocation, keys: Iterable[str]) -> None:
    for key in keys:
        place = (location.name, os.fsencode(key))
        for (number,) in index.execute(f"select number from {_AT_PLACE}", place).fetchall():
            delete_words(index, number)
        index.execute(f"delete from {_AT_PLACE}", place)


class _RowReader:
    """Reads a session's header into an `IndexRow`."""

    def __init__(self, store: SessionStore, here: bytes | None) -> None:
        self._store = store
        self._here = here
        self._identity = lru_cache(None)(folder_identity)
        self._secrets = lru_cache(None)(secret_values)

    def read(self, found: FoundSession) -> IndexRow:
        folder = b""
        if found.problem:
            return IndexRow(folder, problem=found.problem)
        try:
            if named := self._store.folder(found.key):
                folder = self._identity(named)
                if self._here not in (None, folder):
                    return IndexRow(folder)
            header = self._store.header(found.key)
            if header is None:
                return IndexRow(folder, found.updated_ns, found.revision)
            folder = self._identity(header.folder)
            if not re.fullmatch(ID, header.id):
                raise StoreError("its id is not valid")
        except (OSError, StoreError, ValueError) as error:  # the last if its folder is no path
            # The row has no revision, so that it is read again next time.
            return IndexRow(folder, problem=reason(error))
        title = mask(well_formed(header.title[: TITLE_WIDTH * 50]), self._secrets()).text
        title = headline(title, TITLE_WIDTH) or UNTITLED
        cwd = well_formed(header.folder)
        branch = header.branch and headline(well_formed(header.branch))
        return IndexRow(
            folder, found.updated_ns, found.revision, header.id, cwd, title, branch, header.size
        )
