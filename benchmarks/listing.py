"""How long `parley findings` takes with many findings stored, beside its time with none."""

import json
import resource
import time
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks.bench import FUNCTION_LINES, Bench, in_turns, milliseconds, row
from benchmarks.clients import PARLEY
from parley.core.tracking import whole_lines
from parley.engine.results import Finding, Opinion
from parley.engine.review.findings.positions import position_fields
from parley.engine.review.findings.store import FindingStore, StoredFinding, digest, save_snapshot
from parley.engine.storage.database import Database

FILES = 400
FINDINGS_A_FILE = 50


def main(bench: Bench) -> None:
    def measure(title: str) -> None:
        listing = partial(bench.run, PARLEY, "findings")
        listing()  # the first one after a checkout asks git
        began = _processor_seconds()
        wall = in_turns({title: partial(milliseconds, listing)}, rounds := bench.rounds * 3)[title]
        row(title, f"{wall:.0f}", f"{(_processor_seconds() - began) / rounds * 1000:.0f}")

    row("parley findings", "ms", "CPU ms")
    measure("none stored")
    files = [bench.source(FINDINGS_A_FILE * FUNCTION_LINES) for _ in range(FILES)]
    _store(bench, files)
    measure(f"{FILES * FINDINGS_A_FILE:,} on this branch")
    for file in files[: FILES // 10]:
        file.write_text(f"# Edited.\n{file.read_text()}")
    measure("the same, with a tenth of the files edited")
    with closing(Database()) as database:
        database.rows("update findings set work = 'pull request 1' where file != ?", str(files[0]))
    measure("the same, all but one file's on another line")


def _store(bench: Bench, files: list[Path]) -> None:
    with closing(Database()) as database, database.transaction() as connection:
        ledger = FindingStore(database)
        work = ledger.line_of_work_in(bench.project)
        for file in files:
            snapshot = save_snapshot(connection, text := file.read_text())
            claims = map(json.loads, bench.findings(file, FINDINGS_A_FILE).splitlines())
            found = [_finding(claim, text.splitlines(keepends=True)) for claim in claims]
            where = {"file": str(file), "line_of_work": work, "run": "0", "snapshot": snapshot}
            blank = StoredFinding(**where, id="", decision="open", body="", updated=time.time())
            ledger.save(connection, map(blank.with_finding, found))


def _finding(claim: dict[str, str], lines: list[str]) -> Finding:
    line = int(claim["line"]) - 1
    message = claim["message"]
    sources = ["a", "b", "c"][: 1 + line % 3]
    return Finding.model_validate(
        {
            "id": digest(message)[:8],
            "severity": "warning",
            "votes": len(sources),
            "sources": sources,
            "opinions": [Opinion(reviewer=s, severity="warning", message=message) for s in sources],
            **{key: claim[key] for key in ("path", "quote", "message")},
            **position_fields(whole_lines(lines, line, line)),
        }
    )


def _processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
