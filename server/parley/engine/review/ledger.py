"""Findings outlive their run: they belong to a file, and every Parley process sees them.

A finding's place refers to a snapshot, the text that its reviewers read. Whoever shows it follows
it from there to the text of the moment.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from parley.engine.database import Database
from parley.engine.results import Finding
from parley.engine.tracking import Span

State = Literal["open", "dismissed", "fixed"]


@dataclass(frozen=True)
class Entry:
    file: str  # as `Project.key` gives it
    run: str
    state: State
    reason: str | None  # why it was dismissed
    snapshot: str
    finding: Finding

    @cached_property
    def span(self) -> Span | None:
        return span_of(self.finding)


def span_of(finding: Finding) -> Span | None:
    if not (
        finding.start_line and finding.end_line and finding.start_column and finding.end_column
    ):
        return None
    return Span(
        finding.start_line - 1,
        finding.start_column - 1,
        finding.end_line - 1,
        finding.end_column - 1,
    )


def place_fields(span: Span) -> dict[str, int]:
    names = ("start_line", "start_column", "end_line", "end_column")
    return {name: value + 1 for name, value in zip(names, span, strict=True)}


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


class Ledger:
    def __init__(self, database: Database) -> None:
        self._database = database

    def entries(self, files: Iterable[str], state: State) -> list[Entry]:
        rows = self._database.rows(
            "select file, run, reason, snapshot, body from findings"
            " where file in (select value from json_each(?)) and state = ? order by file, id",
            json.dumps(list(files)),
            state,
        )
        return [
            Entry(file, run, state, reason, snapshot, Finding.model_validate_json(body))
            for file, run, reason, snapshot, body in rows
        ]

    def files_under(self, folder: str) -> list[str]:
        """The files in `folder` that have open findings."""
        prefix = folder.rstrip(os.sep) + os.sep
        rows = self._database.rows(
            "select distinct file from findings where file between ? and ? and state = 'open'",
            prefix,
            prefix + "\U0010ffff",
        )
        return [file for (file,) in rows]

    def snapshot(self, name: str) -> str:
        rows = self._database.rows("select text from snapshots where digest = ?", name)
        return str(rows[0][0]) if rows else ""

    def record(
        self, run: str, file: str, text: str, findings: Sequence[Finding], replacing: Iterable[str]
    ) -> None:
        """Put `findings` in the place of those with the ids in `replacing`. Dismissals stand."""
        states: Mapping[str, State] = {"fixed": "fixed", "dismissed": "dismissed"}
        snapshot = digest(text)
        with self._database.transaction() as connection:
            connection.executemany(
                "delete from findings where file = ? and id = ? and state != 'dismissed'",
                [(file, finding) for finding in replacing],
            )
            if findings:
                connection.execute(
                    "insert or ignore into snapshots values (?, ?)", (snapshot, text)
                )
            connection.executemany(
                "insert into findings values (?, ?, ?, ?, null, ?, ?) on conflict do update"
                " set run = excluded.run, state = excluded.state, snapshot = excluded.snapshot,"
                " body = excluded.body where state != 'dismissed'",
                [
                    (file, f.id, run, states.get(f.status, "open"), snapshot, f.model_dump_json())
                    for f in findings
                ],
            )

    def forget(self, file: str) -> None:
        with self._database.transaction() as connection:
            connection.execute("delete from findings where file = ?", (file,))

    def drop_unused_snapshots(self) -> None:
        with self._database.transaction() as connection:
            connection.execute(
                "delete from snapshots where digest not in"
                " (select snapshot from findings where state != 'fixed')"
            )
