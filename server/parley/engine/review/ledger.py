"""Findings outlive their run: they belong to a file, and every Parley process sees them.

A finding's place refers to a snapshot, the text that its reviewers read. Whoever shows it follows
it from there to the text of the moment.
"""

import hashlib
import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from parley.engine.database import Database
from parley.engine.results import Finding, Status
from parley.engine.review.following import span_of
from parley.engine.tracking import Span

State = Literal["open", "dismissed", "fixed"]
Row = tuple[str, str, str, str]


@dataclass(frozen=True)
class Entry:
    file: str  # as `Project.key` gives it
    run: str
    snapshot: str
    finding: Finding

    @classmethod
    def read(cls, row: Row) -> "Entry":
        file, run, snapshot, body = row
        return cls(file, run, snapshot, Finding.model_validate_json(body))

    @cached_property
    def span(self) -> Span | None:
        return span_of(self.finding)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def keep_snapshot(connection: sqlite3.Connection, text: str) -> str:
    name = digest(text)
    connection.execute("insert or ignore into snapshots values (?, ?)", (name, text))
    return name


def drop(connection: sqlite3.Connection, file: str, ids: Iterable[str]) -> None:
    """Dismissals stand."""
    connection.executemany(
        "delete from findings where file = ? and id = ? and state != 'dismissed'",
        [(file, id_) for id_ in ids],
    )


def keep(
    connection: sqlite3.Connection, run: str, file: str, text: str, findings: Sequence[Finding]
) -> None:
    """Store findings that are placed on `text`. Dismissals stand."""
    snapshot = keep_snapshot(connection, text) if findings else None
    connection.executemany(
        "insert into findings values (?, ?, ?, ?, ?, ?) on conflict do update"
        " set run = excluded.run, state = excluded.state, snapshot = excluded.snapshot,"
        " body = excluded.body where state != 'dismissed'",
        [
            (file, f.id, run, _state(f), snapshot, f.model_dump_json())
            for f in findings
            if f.status != "dismissed"
        ],
    )


def _state(finding: Finding) -> str:
    return "open" if finding.is_open else finding.status


class Ledger:
    def __init__(self, database: Database) -> None:
        self._database = database

    def entries(self, files: Iterable[str], state: State) -> list[Entry]:
        return [*map(Entry.read, self.rows(files, state))]

    def rows(self, files: Iterable[str], state: State, *, not_of: str = "") -> list[Row]:
        """Entries not yet parsed, which is most of the work. `not_of` is a run to leave out."""
        return self._database.rows(
            "select file, run, snapshot, body from findings"
            " where file in (select value from json_each(?)) and state = ? and run != ?"
            " order by file, id",
            json.dumps(list(files)),
            state,
            not_of,
        )

    def files_under(self, folder: str, state: State = "open") -> list[str]:
        """The files in `folder` that have such findings."""
        prefix = folder.rstrip(os.sep) + os.sep
        rows = self._database.rows(
            "select distinct file from findings where file between ? and ? and state = ?",
            prefix,
            prefix + "\U0010ffff",
            state,
        )
        return [file for (file,) in rows]

    def by_folder(self) -> list[tuple[str, Finding]]:
        """Every finding as it now stands, with the folder of the run that last reported it."""
        rows = self._database.rows("select folder, body from findings join runs on runs.id = run")
        return [(folder, Finding.model_validate_json(body)) for folder, body in rows]

    def snapshot(self, name: str) -> str:
        rows = self._database.rows("select text from snapshots where digest = ?", name)
        return str(rows[0][0]) if rows else ""

    def by_snapshot(self, entries: Iterable[Entry]) -> Iterator[tuple[str, list[Finding]]]:
        """Each text that was reviewed, with the findings that are placed on it."""
        groups: dict[str, list[Finding]] = defaultdict(list)
        for entry in entries:
            groups[entry.snapshot].append(entry.finding)
        return ((self.snapshot(name), findings) for name, findings in groups.items())

    def restate(self, entry: Entry, status: Status, dismissal: str | None = None) -> Finding:
        finding = entry.finding.model_copy(update={"status": status, "dismissal": dismissal})
        with self._database.transaction() as connection:
            connection.execute(
                "update findings set state = ?, body = ? where file = ? and id = ?",
                (_state(finding), finding.model_dump_json(), entry.file, finding.id),
            )
        return finding

    def rename(self, old: str, new: str) -> None:
        """Follow a file, or all that is in a folder, to its new name. Dismissals there stand."""
        moving = "(file = ?1 or substr(file, 1, length(?3)) = ?3)"
        moved = "?2 || substr(file, length(?1) + 1)"
        names = old, new, old + os.sep
        with self._database.transaction() as connection:
            connection.execute(
                f"delete from findings where {moving} and state != 'dismissed'"
                f" and ({moved}, id) in (select file, id from findings where state = 'dismissed')",
                names,
            )
            connection.execute(
                f"update or replace findings set file = {moved} where {moving}", names
            )

    def forget(self, file: str) -> None:
        with self._database.transaction() as connection:
            connection.execute("delete from findings where file = ?", (file,))

    def drop_unused_snapshots(self) -> None:
        with self._database.transaction() as connection:
            connection.execute(
                "delete from snapshots where digest not in"
                " (select snapshot from findings where state != 'fixed'"
                " union select snapshot from coverage)"
            )
