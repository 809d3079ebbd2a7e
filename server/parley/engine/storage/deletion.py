"""Deletes runs, with the reports, findings and code that were stored for them."""

import json
import os
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from parley.core.errors import UsageError
from parley.engine.files import copies, copy_cache
from parley.engine.project import repository
from parley.engine.review.findings.lines_of_work import BRANCH, SCRATCH
from parley.engine.review.findings.store import FindingStore
from parley.engine.storage.database import Database
from parley.engine.storage.history import History


def delete(database: Database, runs: Sequence[str]) -> None:
    """Delete these runs, and the findings that only they reported. Dismissals are kept."""
    for run in runs:
        if History(database).is_live(run):
            raise UsageError(f"Run {run} is still running.", "Cancel it first.")
    _reassign_findings(database, runs)
    _erase_runs(database, runs)


def prune(database: Database, age: float | None) -> list[str]:
    """Delete the runs older than `age` seconds that have no open finding, and return their ids.

    With no `age`, every run that has ended goes, and every dismissal.
    """
    history = History(database)
    cutoff = time.time() - (age or 0)
    findings = database.rows("select distinct run, file, work from findings where state = 'open'")
    needed = {run for run, *where in findings if age is not None and _may_exist(*where)}
    old = (run for (run,) in database.rows("select id from runs where started < ?", cutoff))
    runs = [run for run in old if run not in needed and not history.is_live(run)]
    with database.transaction() as connection:
        if age is None:
            connection.execute("delete from findings where state = 'dismissed'")
            connection.execute("delete from checkouts")
        covered = (file for (file,) in database.rows("select distinct file from coverage"))
        gone = [(file,) for file in covered if not os.path.lexists(file)]
        connection.executemany("delete from coverage where file = ?", gone)
    with database.explained():
        _remove_files(file for file in _documents(database, "*") if file.stat().st_mtime < cutoff)
    _erase_runs(database, runs)
    database.rows("vacuum")
    database.rows("pragma wal_checkpoint(truncate)")
    return runs


def _reassign_findings(database: Database, runs: Sequence[str]) -> None:
    """Move the findings of these runs to the latest other run that reported each.

    This is needed since a review takes over every finding of the files that it reads.
    """
    ids = json.dumps(list(runs))
    with database.transaction() as connection:
        reported = database.rows(
            "select runs.id, json_extract(finding.value, '$.id'),"
            " json_extract(result, '$.line_of_work')"
            " from runs, json_each(result, '$.findings') as finding"
            " where runs.id not in (select value from json_each(?1))"
            " and folder in (select folder from runs where id in (select value from json_each(?1)))"
            " order by started",
            ids,
        )
        latest = {id_: run for run, id_, work in reported if not (work or "").startswith(SCRATCH)}
        held = database.rows(
            "select rowid, id from findings where run in (select value from json_each(?))", ids
        )
        connection.executemany(
            "update findings set run = ? where rowid = ?",
            [(latest[id_], row) for row, id_ in held if id_ in latest],
        )


def _may_exist(file: str, work: str) -> bool:
    """Whether a finding's file may still exist, in the checkout or on its branch."""
    if work.startswith(SCRATCH):
        return False  # the finding is in a patch that was never applied
    return os.path.lexists(file) or (work.startswith(BRANCH) and bool(repository(Path(file))))


def _erase_runs(database: Database, runs: Sequence[str]) -> None:
    among = "in (select value from json_each(?))"
    ids = [json.dumps(list(runs))]
    database.rows("pragma secure_delete = on")  # or the text stays in the file's free pages
    with database.transaction() as connection:
        connection.execute(f"delete from runs where id {among}", ids)
        connection.execute(f"delete from findings where state != 'dismissed' and run {among}", ids)
    FindingStore(database).drop_unused_snapshots()
    database.rows("pragma wal_checkpoint(truncate)")
    copy_cache.clear()
    copies.remove_abandoned()
    with database.explained():
        _remove_files(file for run in runs for file in _documents(database, f"*-{run}.md"))


def _documents(database: Database, pattern: str) -> list[Path]:
    """The reports, tasks and prompts on disk whose names match a glob."""
    kinds = ("reports", "tasks", "prompts")
    return [file for kind in kinds for file in (database.folder / kind).glob(pattern)]


def _remove_files(files: Iterable[Path]) -> None:
    for file in files:
        file.unlink(missing_ok=True)
