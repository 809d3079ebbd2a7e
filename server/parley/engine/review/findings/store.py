"""The database of findings. They outlive their run, and every Parley process sees them.

A finding's position refers to a snapshot, which is the text that its reviewers read. `current`
moves it from there to the file's present text. Each line of work has its own copy of a finding, but
a dismissal applies to all of them.
"""

import hashlib
import json
import os
import sqlite3
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import Field

from parley.core.model import Model
from parley.engine.project import is_uri
from parley.engine.results import Finding
from parley.engine.review.findings.lines_of_work import SCRATCH, UNNAMED, Checkout
from parley.engine.review.findings.states import Decision
from parley.engine.storage.database import Database

_COLUMNS = "work, id, run, state, snapshot, body, weight, cause, head, updated"
# Pairs each wanted file with its rows. ?1 is a JSON list of [stored name, line of work].
_WANTED = "json_each(?1) as wanted cross join findings on file = json_extract(wanted.value, '$[0]')"
_ITS_WORK = "json_extract(wanted.value, '$[1]')"


@dataclass(unsafe_hash=True)
class StoredFinding:
    """One row of the findings table. Parsing its JSON `body` is slow, so that is done on demand."""

    file: str  # as `Project.key` gives it
    line_of_work: str  # its line of work
    id: str
    run: str
    decision: Decision
    snapshot: str
    body: str
    weight: str | None = None  # how well it is supported, as JSON, so that sorting needs no parsing
    cause: str | None = None  # if it lay outside its review's scope, that scope's files, as JSON
    head: str | None = None  # the commit that was checked out for its review
    updated: float = 0

    @cached_property
    def finding(self) -> Finding:
        return Finding.model_validate_json(self.body)

    def was_merged_into(self, finding: Finding) -> bool:
        """Return whether `finding` includes one of this one's opinions. A vote can change an id."""
        said = {(opinion.reviewer, opinion.message) for opinion in finding.opinions}
        own = self.finding.opinions
        return any((opinion.reviewer, opinion.message) in said for opinion in own)

    def with_finding(self, finding: Finding) -> Self:
        """Return a copy of the row that stores `finding`."""
        body = finding.model_dump_json()
        weight = json.dumps(finding.weight)
        return replace(self, id=finding.id, body=body, weight=weight)

    def with_decision(self, decision: Decision, **changes: object) -> Self:
        """Return a copy with a new decision, and with `changes` made to its finding."""
        status = {"open": "still_open", "dismissed": "dismissed"}.get(decision, "fixed")
        finding = self.finding.model_copy(update={"status": status, **changes})
        return replace(self, decision=decision, body=finding.model_dump_json(), updated=time.time())


class FindingCount(NamedTuple):
    """The number of a file's findings that share a snapshot, a decision and a weight."""

    file: str
    snapshot: str
    decision: Decision
    weight: str | None
    number: int


class OtherWork(Model):
    """A line of work that has open findings which the current one lacks."""

    name: str = Field(description='Such as "branch main". Empty if an earlier release stored them.')
    count: int
    run: str = Field(description="The latest review that reported one of them.")


def digest(text: str) -> str:
    """Return the SHA-256 of a text, in hexadecimal."""
    return hashlib.sha256(text.encode()).hexdigest()


def save_snapshot(connection: sqlite3.Connection, text: str) -> str:
    """Store a file's text, and return the digest that names it."""
    name = digest(text)
    connection.execute("insert or ignore into snapshots values (?, ?)", (name, text))
    return name


class FindingStore:
    """Reads and writes the findings of one line of work, by default the checked-out one.

    It looks at a checkout only once, so a review keeps its line when the user switches branch.
    """

    def __init__(self, database: Database, line_of_work: str | None = None) -> None:
        self._database = database
        self._line_of_work = line_of_work
        self._folders: dict[str, tuple[str, str]] = {}
        self._roots: dict[str, Path] = {}
        self._lines: dict[Checkout, str] = {}

    def storage_key(self, file: str) -> tuple[str, str]:
        """Return the name under which a file's findings are stored, and their line of work."""
        if is_uri(file):
            return file, UNNAMED
        folder, name = os.path.split(file)
        stored, line_of_work = self._key_of_folder(folder)
        return os.path.join(stored, name), line_of_work  # noqa: PTH118 (a Path costs ten times as much)

    def line_of_work_of(self, file: str) -> str:
        return self.storage_key(file)[1]

    def is_checked_out(self, folder: Path) -> bool:
        """Return whether this store's line of work is the one that `folder` has checked out."""
        return self.line_of_work_in(folder) == FindingStore(self._database).line_of_work_in(folder)

    def root_of(self, file: str) -> Path | None:
        """Return the root of the checkout that holds a file."""
        self.storage_key(file)
        return self._roots.get(os.path.split(file)[0])

    def line_of_work_in(self, folder: Path) -> str:
        """Return the line of work that this store uses for the files in `folder`."""
        return self._key_of_folder(str(folder))[1]

    def entries(
        self, files: Iterable[str], decisions: Collection[Decision], *, on_any_line: bool = False
    ) -> list[StoredFinding]:
        """Return the files' findings that have one of `decisions`.

        A dismissal on another line of work counts as being on this one.
        """
        files = list(dict.fromkeys(files))
        rows = self._database.rows(
            f"select wanted.key, {_COLUMNS.replace('id,', 'findings.id,')} from {_WANTED}"
            f" where (?3 or work = {_ITS_WORK} or state = 'dismissed')"
            " and state in (select value from json_each(?2))",
            self._storage_keys(files),
            json.dumps(list(decisions)),
            on_any_line,
        )
        entries = [StoredFinding(files[row[0]], *row[1:]) for row in rows]
        if on_any_line or "dismissed" not in decisions:
            return entries
        ours = {file: self.line_of_work_of(file) for file in files}
        entries.sort(
            key=lambda e: (e.decision in ("open", "dismissed"), e.line_of_work == ours[e.file])
        )
        return list({(entry.file, entry.id): entry for entry in entries}.values())

    def count_findings(
        self, files: Sequence[str], decisions: Collection[Decision]
    ) -> Iterator[FindingCount]:
        """Count the findings on this line of work without fetching them."""
        rows = self._database.rows(
            f"select wanted.key, snapshot, state, weight, count(*) from {_WANTED}"
            f" where work = {_ITS_WORK} and state in (select value from json_each(?2))"
            " group by 1, 2, 3, 4",
            self._storage_keys(files),
            json.dumps(list(decisions)),
        )
        return (FindingCount(files[row[0]], *row[1:]) for row in rows)

    def files_under(self, folder: Path, condition: str = "true") -> list[str]:
        """Return the files in `folder` that have findings on any line of work.

        `condition` is SQL.
        """
        files: dict[str, None] = {}
        for stored in {str(folder), self._key_of_folder(str(folder))[0]}:
            prefix = stored.rstrip(os.sep) + os.sep
            rows = self._database.rows(
                f"select distinct file from findings where file between ? and ? and {condition}",
                prefix,
                prefix + "\U0010ffff",
            )
            real = str(folder).rstrip(os.sep) + os.sep
            files |= dict.fromkeys(real + file.removeprefix(prefix) for (file,) in rows)
        return list(files)

    def other_lines_of_work(self, files: Sequence[str]) -> list[OtherWork]:
        """Return the other lines of work with open findings in these files, the latest first."""
        rows = self._database.rows(
            f"select work, count(*), run, max(updated) from {_WANTED}"
            f" where work != {_ITS_WORK} and work not like ?2 and state = 'open' and not exists"
            " (select 1 from findings as ours where ours.file = findings.file"
            f" and ours.work = {_ITS_WORK} and ours.id = findings.id)"
            " group by work order by 4 desc",
            self._storage_keys(files),
            f"{SCRATCH}%",
        )
        return [OtherWork(name=name, count=count, run=run) for name, count, run, _ in rows]

    def all_with_folders(self) -> list[tuple[str, Finding]]:
        """Return every finding, with the folder of the run that last reported it."""
        rows = self._database.rows(
            "select folder, body from findings join runs on runs.id = run"
            " where state != 'withdrawn' order by updated"
        )
        return [(folder, Finding.model_validate_json(body)) for folder, body in rows]

    def snapshot(self, name: str) -> str:
        """Return the text with this digest, or an empty one if it has been deleted."""
        rows = self._database.rows("select text from snapshots where digest = ?", name)
        return str(rows[0][0]) if rows else ""

    def save(self, connection: sqlite3.Connection, entries: Iterable[StoredFinding]) -> None:
        """Add or replace rows, each on its own line of work."""
        connection.executemany(
            f"insert or replace into findings (file, {_COLUMNS}) values (?{', ?' * 10})",
            [
                (
                    self.storage_key(e.file)[0],
                    *(e.line_of_work, e.id, e.run, e.decision, e.snapshot, e.body),
                    *(e.weight, e.cause, e.head, e.updated),
                )
                for e in entries
            ],
        )

    def withdraw(self, connection: sqlite3.Connection, file: str, ids: Iterable[str]) -> None:
        """Mark findings as withdrawn.

        The rows stay, so that they are not inherited again from another line, and old ids still
        work.
        """
        connection.executemany(
            "update findings set state = 'withdrawn', updated = ?"
            " where file = ? and work = ? and id = ? and state != 'dismissed'",
            [(time.time(), *self.storage_key(file), id_) for id_ in ids],
        )

    def delete(self, connection: sqlite3.Connection, entries: Iterable[StoredFinding]) -> None:
        """Delete these rows, unless they have been updated since they were read."""
        connection.executemany(
            "delete from findings where file = ? and work = ? and id = ? and updated = ?",
            [(self.storage_key(e.file)[0], e.line_of_work, e.id, e.updated) for e in entries],
        )

    def rename(self, old: str, new: str) -> None:
        """Move the findings of a renamed file or folder, on this line of work."""
        stored, line_of_work = self.storage_key(old)
        self.move(stored, self.storage_key(new)[0], line_of_work)

    def move(self, old: str, new: str, line_of_work: str | None = None) -> None:
        """Change a stored file name, on one line of work or on all.

        Dismissals at `new` are kept.
        """
        moving = (
            "(file = ?1 or substr(file, 1, length(?3)) = ?3)"
            " and (?4 is null or work = ?4 or state = 'dismissed')"
        )
        moved = "?2 || substr(file, length(?1) + 1)"
        values = old, new, old + os.sep, line_of_work
        with self._database.transaction() as connection:
            connection.execute(
                f"delete from findings where {moving} and state != 'dismissed'"
                f" and ({moved}, id) in (select file, id from findings where state = 'dismissed')",
                values,
            )
            connection.execute(
                f"update or replace findings set file = {moved} where {moving}", values
            )

    def delete_file(self, file: str) -> None:
        """Delete all the findings of a file, dismissals included."""
        with self._database.transaction() as connection:
            connection.execute("delete from findings where file = ?", (file,))

    def drop_unused_snapshots(self) -> None:
        with self._database.transaction() as connection:
            connection.execute(
                "delete from snapshots where digest not in"
                " (select snapshot from findings where state != 'withdrawn'"
                " union select snapshot from coverage union select snapshot from hovers)"
            )

    def _storage_keys(self, files: Iterable[str]) -> str:
        return json.dumps([self.storage_key(file) for file in files])

    def _key_of_folder(self, folder: str) -> tuple[str, str]:
        if folder not in self._folders:
            stored = folder
            line_of_work = UNNAMED
            if checkout := Checkout.holding(Path(folder)):
                if checkout not in self._lines:
                    self._lines[checkout] = checkout.line_of_work()
                stored = str(checkout.home / Path(folder).relative_to(checkout.root))
                line_of_work = self._lines[checkout]
                self._roots[folder] = checkout.root
            if self._line_of_work is not None:
                line_of_work = self._line_of_work
            self._folders[folder] = stored, line_of_work
        return self._folders[folder]


def by_snapshot(entries: Iterable[StoredFinding]) -> Iterator[tuple[str, str, list[StoredFinding]]]:
    """Group findings by their file and snapshot."""
    groups: dict[tuple[str, str], list[StoredFinding]] = defaultdict(list)
    for entry in entries:
        groups[entry.file, entry.snapshot].append(entry)
    return ((file, snapshot, group) for (file, snapshot), group in groups.items())
