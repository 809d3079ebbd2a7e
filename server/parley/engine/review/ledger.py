"""Stored findings. They outlive their run, and every Parley process sees them.

A finding's place refers to a snapshot, the text that its reviewers read. Whoever shows it follows
it from there to the text of the moment. Each line of work has its own copy of a finding, and a
dismissal holds on all of them.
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
from typing import NamedTuple

from pydantic import Field

from parley.core.model import Model
from parley.engine.database import Database
from parley.engine.project import is_uri
from parley.engine.results import Finding
from parley.engine.review.lines_of_work import SCRATCH, UNNAMED, Checkout
from parley.engine.review.states import Mark

_COLUMNS = "work, id, run, state, snapshot, body, weight, cause, head, updated"
# Pairs each wanted file with its rows. ?1 is a JSON list of [stored name, line of work].
_WANTED = "json_each(?1) as wanted cross join findings on file = json_extract(wanted.value, '$[0]')"
_ITS_WORK = "json_extract(wanted.value, '$[1]')"


@dataclass(unsafe_hash=True)
class Entry:
    """A stored finding. Parsing it is most of the work of a listing, so that waits for its use."""

    file: str  # as `Project.key` gives it
    work: str
    id: str
    run: str
    mark: Mark
    snapshot: str
    body: str
    weight: str | None = None  # how well it is supported, as JSON, so that sorting needs no parsing
    cause: str | None = None  # if it lay outside its review's scope, the files read, as JSON
    head: str | None = None  # the commit that was checked out for its review
    updated: float = 0

    @cached_property
    def finding(self) -> Finding:
        return Finding.model_validate_json(self.body)

    def became(self, finding: Finding) -> bool:
        """Whether `finding` has taken in its words. A later vote can reword one, and so its id."""
        said = {(opinion.reviewer, opinion.message) for opinion in finding.opinions}
        own = self.finding.opinions
        return any((opinion.reviewer, opinion.message) in said for opinion in own)

    def holding(self, finding: Finding) -> "Entry":
        body, weight = finding.model_dump_json(), json.dumps(finding.weight)
        return replace(self, id=finding.id, body=body, weight=weight)

    def marked(self, mark: Mark, **changes: object) -> "Entry":
        """A copy with another mark, and with `changes` to its finding."""
        status = {"open": "still_open", "dismissed": "dismissed"}.get(mark, "fixed")
        finding = self.finding.model_copy(update={"status": status, **changes})
        return replace(self, mark=mark, body=finding.model_dump_json(), updated=time.time())


class Alike(NamedTuple):
    """Some findings of one file that are stored alike."""

    file: str
    snapshot: str
    mark: Mark
    weight: str | None
    number: int


class OtherWork(Model):
    """A line of work that has open findings which the current one lacks."""

    name: str = Field(description='Such as "branch main". Empty if an earlier release stored them.')
    count: int
    run: str = Field(description="The latest review that reported one of them.")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def keep_snapshot(connection: sqlite3.Connection, text: str) -> str:
    name = digest(text)
    connection.execute("insert or ignore into snapshots values (?, ?)", (name, text))
    return name


class Ledger:
    """The findings of `work`, or else of the line of work that each file's checkout is on.

    It looks at a checkout only once, so a review keeps its line when the user switches branch.
    """

    def __init__(self, database: Database, work: str | None = None) -> None:
        self._database = database
        self._work = work
        self._folders: dict[str, tuple[str, str]] = {}
        self._roots: dict[str, Path] = {}
        self._lines: dict[Checkout, str] = {}

    def address(self, file: str) -> tuple[str, str]:
        """The name under which a file's findings are stored, and their line of work."""
        if is_uri(file):
            return file, UNNAMED
        folder, name = os.path.split(file)
        stored, work = self._address_of_folder(folder)
        return os.path.join(stored, name), work  # noqa: PTH118 (a Path costs ten times as much)

    def root_of(self, file: str) -> Path | None:
        """The checkout that holds a file."""
        self.address(file)
        return self._roots.get(os.path.split(file)[0])

    def work_in(self, folder: Path) -> str:
        return self._address_of_folder(str(folder))[1]

    def entries(
        self, files: Iterable[str], marks: Collection[Mark], *, of_any_work: bool = False
    ) -> list[Entry]:
        """Those with one of `marks`. A dismissal on another line of work counts as on this one."""
        files = list(dict.fromkeys(files))
        rows = self._database.rows(
            f"select wanted.key, {_COLUMNS.replace('id,', 'findings.id,')} from {_WANTED}"
            f" where (?3 or work = {_ITS_WORK} or state = 'dismissed')"
            " and state in (select value from json_each(?2))",
            self._addresses(files),
            json.dumps(list(marks)),
            of_any_work,
        )
        entries = [Entry(files[row[0]], *row[1:]) for row in rows]
        if of_any_work or "dismissed" not in marks:
            return entries
        ours = {file: self.address(file)[1] for file in files}
        entries.sort(key=lambda e: (e.mark in ("open", "dismissed"), e.work == ours[e.file]))
        return list({(entry.file, entry.id): entry for entry in entries}.values())

    def census(self, files: Sequence[str], marks: Collection[Mark]) -> Iterator[Alike]:
        """Count this line's findings without fetching them."""
        rows = self._database.rows(
            f"select wanted.key, snapshot, state, weight, count(*) from {_WANTED}"
            f" where work = {_ITS_WORK} and state in (select value from json_each(?2))"
            " group by 1, 2, 3, 4",
            self._addresses(files),
            json.dumps(list(marks)),
        )
        return (Alike(files[row[0]], *row[1:]) for row in rows)

    def files_under(self, folder: Path, condition: str = "true") -> list[str]:
        """The files in `folder` that have findings, on any line of work."""
        files: dict[str, None] = {}
        for stored in {str(folder), self._address_of_folder(str(folder))[0]}:
            prefix = stored.rstrip(os.sep) + os.sep
            rows = self._database.rows(
                f"select distinct file from findings where file between ? and ? and {condition}",
                prefix,
                prefix + "\U0010ffff",
            )
            real = str(folder).rstrip(os.sep) + os.sep
            files |= dict.fromkeys(real + file.removeprefix(prefix) for (file,) in rows)
        return list(files)

    def files_with_a_cause(self, folder: Path) -> list[str]:
        return self.files_under(folder, "cause is not null")

    def other_work(self, files: Sequence[str]) -> list[OtherWork]:
        """The latest first."""
        rows = self._database.rows(
            f"select work, count(*), run, max(updated) from {_WANTED}"
            f" where work != {_ITS_WORK} and work not like ?2 and state = 'open' and not exists"
            " (select 1 from findings as ours where ours.file = findings.file"
            f" and ours.work = {_ITS_WORK} and ours.id = findings.id)"
            " group by work order by 4 desc",
            self._addresses(files),
            f"{SCRATCH}%",
        )
        return [OtherWork(name=name, count=count, run=run) for name, count, run, _ in rows]

    def by_folder(self) -> list[tuple[str, Finding]]:
        """Every finding as it now stands, with the folder of the run that last reported it."""
        rows = self._database.rows(
            "select folder, body from findings join runs on runs.id = run"
            " where state != 'withdrawn' order by updated"
        )
        return [(folder, Finding.model_validate_json(body)) for folder, body in rows]

    def snapshot(self, name: str) -> str:
        rows = self._database.rows("select text from snapshots where digest = ?", name)
        return str(rows[0][0]) if rows else ""

    def store(self, connection: sqlite3.Connection, entries: Iterable[Entry]) -> None:
        """Add or replace entries, each on its own line of work."""
        connection.executemany(
            f"insert or replace into findings (file, {_COLUMNS}) values (?{', ?' * 10})",
            [
                (
                    self.address(e.file)[0],
                    *(e.work, e.id, e.run, e.mark, e.snapshot, e.body),
                    *(e.weight, e.cause, e.head, e.updated),
                )
                for e in entries
            ],
        )

    def withdraw(self, connection: sqlite3.Connection, file: str, ids: Iterable[str]) -> None:
        """The rows stay, so that no other line of work gives them back, and old ids still work."""
        connection.executemany(
            "update findings set state = 'withdrawn', updated = ?"
            " where file = ? and work = ? and id = ? and state != 'dismissed'",
            [(time.time(), *self.address(file), id_) for id_ in ids],
        )

    def delete(self, connection: sqlite3.Connection, entries: Iterable[Entry]) -> None:
        connection.executemany(
            "delete from findings where file = ? and work = ? and id = ? and updated = ?",
            [(self.address(e.file)[0], e.work, e.id, e.updated) for e in entries],
        )

    def rename(self, old: str, new: str) -> None:
        """Follow a file, or all that is in a folder, to its new name on this line of work."""
        stored, work = self.address(old)
        self.move(stored, self.address(new)[0], work)

    def move(self, old: str, new: str, work: str | None = None) -> None:
        """Change a stored name, on one line of work or on all. Dismissals at `new` are kept."""
        moving = (
            "(file = ?1 or substr(file, 1, length(?3)) = ?3)"
            " and (?4 is null or work = ?4 or state = 'dismissed')"
        )
        moved = "?2 || substr(file, length(?1) + 1)"
        values = old, new, old + os.sep, work
        with self._database.transaction() as connection:
            connection.execute(
                f"delete from findings where {moving} and state != 'dismissed'"
                f" and ({moved}, id) in (select file, id from findings where state = 'dismissed')",
                values,
            )
            connection.execute(
                f"update or replace findings set file = {moved} where {moving}", values
            )

    def forget(self, file: str) -> None:
        with self._database.transaction() as connection:
            connection.execute("delete from findings where file = ?", (file,))

    def drop_unused_snapshots(self) -> None:
        with self._database.transaction() as connection:
            connection.execute(
                "delete from snapshots where digest not in"
                " (select snapshot from findings where state != 'withdrawn'"
                " union select snapshot from coverage union select snapshot from hovers)"
            )

    def _addresses(self, files: Iterable[str]) -> str:
        return json.dumps([self.address(file) for file in files])

    def _address_of_folder(self, folder: str) -> tuple[str, str]:
        if folder not in self._folders:
            stored, work = folder, UNNAMED
            if checkout := Checkout.holding(Path(folder)):
                if checkout not in self._lines:
                    self._lines[checkout] = checkout.line_of_work()
                stored = str(checkout.home / Path(folder).relative_to(checkout.root))
                work = self._lines[checkout]
                self._roots[folder] = checkout.root
            self._folders[folder] = stored, work if self._work is None else self._work
        return self._folders[folder]


def by_snapshot(entries: Iterable[Entry]) -> Iterator[tuple[str, str, list[Entry]]]:
    """Entries in groups that share a file and a snapshot."""
    groups: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for entry in entries:
        groups[entry.file, entry.snapshot].append(entry)
    return ((file, snapshot, group) for (file, snapshot), group in groups.items())
