"""The CPU time of each job that takes input of the user's size, and of ten times as much."""

import asyncio
import gc
import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.bench import FUNCTION_LINES, Bench, row
from benchmarks.convert import TARGETS, generate
from parley.core.editing import SettingsFile
from parley.core.markdown import safe_markdown
from parley.core.secrets import mask
from parley.engine.packs.convert import ConvertRequest, convert
from parley.engine.project import Project
from parley.engine.requests import ReviewRequest
from parley.engine.review.claim import Claim
from parley.engine.review.findings.positions import move_findings
from parley.engine.review.merge.file_findings import FileFindings
from parley.engine.review.merge.matcher import ClaimMatcher
from parley.engine.review.merge.votes import VoteCounter
from parley.engine.review.parsing.claim_stream import ClaimStream
from parley.engine.review.prompting.batches import split_into_batches
from parley.engine.review.scope import diff_parser
from parley.engine.review.scope.files import ReviewFile, changed_spans
from parley.engine.review.scope.loader import load_scope
from parley.engine.sessions.catalog import SessionCatalog
from parley.engine.storage.database import Database

LINES_A_FINDING = 4 * FUNCTION_LINES

Job = Callable[[], object]  # what it returns is true if the work was done


def _reviewed(bench: Bench, findings: int) -> tuple[str, str]:
    """A file that grows with its findings, and a reviewer's reply about it."""
    file = bench.source(findings * LINES_A_FINDING)
    text = file.read_text()
    reply = bench.findings(file, findings)
    file.unlink()
    return text, reply


def _claims(reply: str) -> list[Claim]:
    stream = ClaimStream("ann")
    pieces = (reply[at : at + 50] for at in range(0, len(reply), 50))
    return [claim for piece in pieces for claim in stream.feed(piece)] + stream.close()


def _findings(text: str, claims: list[Claim]) -> Job:
    """Placing the claims is done now. The job groups them and counts their votes."""
    sheet = FileFindings("a.py", text)
    named = [replace(claim, id=str(number)) for number, claim in enumerate(claims)]
    placed = {claim.id: sheet.placer.place(claim) for claim in named}
    voting = VoteCounter({"a.py": sheet}, ["a.py"], {})
    return lambda: [voting.finding(group) for group in ClaimMatcher(placed, []).groups()]


def _edited(text: str, claims: list[Claim]) -> str:
    """With the line of each claim changed."""
    lines = text.splitlines(keepends=True)
    for at in (claim.start_line - 1 for claim in claims if claim.start_line):
        lines[at] = lines[at].replace(".get(", ".pop(")
    return "".join(lines)


def reading(bench: Bench, size: int) -> Job:
    _, reply = _reviewed(bench, size)
    return lambda: len(_claims(reply)) == size


def placing(bench: Bench, size: int, call: str = ".get(", *, has_lines: bool = True) -> Job:
    text, reply = _reviewed(bench, size)
    claims = _claims(reply.replace(".get(", call))
    if not has_lines:
        claims = [replace(claim, start_line=None, end_line=None) for claim in claims]
    return lambda: all(
        placed.span for placed in map(FileFindings("a.py", text).placer.place, claims)
    )


def merging(bench: Bench, size: int) -> Job:
    text, reply = _reviewed(bench, size // 2)
    claims = _claims(reply)
    findings = _findings(text, [*claims, *(replace(claim, reviewer="bob") for claim in claims)])
    return lambda: all(finding.votes == 2 for finding in findings())


def following(bench: Bench, size: int) -> Job:
    text, reply = _reviewed(bench, size)
    claims = _claims(reply)
    findings = _findings(text, claims)()
    new = _edited(text, claims[::2])
    return lambda: (
        sum(code == "same" for _, code in move_findings(findings, text, new)) == size // 2
    )


def diff(bench: Bench, size: int) -> Job:
    old, reply = _reviewed(bench, size)
    new = _edited(old, _claims(reply))
    pairs = enumerate(zip(old.splitlines(), new.splitlines(), strict=True), 1)
    hunks = (f"@@ -{line} +{line} @@\n-{a}\n+{b}\n" for line, (a, b) in pairs if a != b)
    patch = "".join(["--- a.py\n+++ a.py\n", *hunks])

    def job() -> bool:
        before, text = diff_parser.rebuild_texts(diff_parser.parse_diff(patch)[0], new)
        subject = ReviewFile("a.py", text, changed_spans(before, text), before)
        return bool(split_into_batches([subject])) and len(subject.spans) == size

    return job


def change(bench: Bench, size: int) -> Job:
    bench = replace(bench, project=Path(tempfile.mkdtemp(dir=bench.home)))
    files = [bench.source(200) for _ in range(size)]
    bench.run("git", "init")
    bench.run("git", "add", ".")
    bench.run("git", "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-m", "Start")
    for file in files:
        file.write_text(file.read_text().replace(".get(", ".pop(", 3))

    def job() -> bool:
        with closing(Database()) as database:
            material = asyncio.run(load_scope(Project(bench.project, database), ReviewRequest()))
        return bool(split_into_batches(material.files)) and len(material.files) == size

    return job


def permissions(bench: Bench, size: int) -> Job:
    def rules() -> list[str]:
        return [f"Bash(make {bench.chance.getrandbits(32):x})" for _ in range(size)]

    text = "// Mine.\n" + json.dumps({"allow": rules()}, indent=4)
    added = rules()

    def job() -> bytes:
        file = SettingsFile("settings.json", text.encode())
        for rule in added:
            file.delete(["allow"], 0)
            file.append(["allow"], rule)
        return file.content()

    return job


def servers(bench: Bench, size: int) -> Job:
    names = [f"s{bench.chance.getrandbits(48):x}" for _ in range(size * 3 // 2)]
    text = "".join(f'# Mine.\n[servers.{name}]\ncommand = "a"\n\n' for name in names[:size])

    def job() -> bytes:
        file = SettingsFile("config.toml", text.encode())
        for name in names[-size:]:
            file.assign(["servers", name], {"command": "npx", "args": ["-y", name]})
        return file.content()

    return job


def pack(bench: Bench, size: int) -> Job:
    folder = generate(
        Path(tempfile.mkdtemp(dir=bench.home)), size // 80, bench.chance.getrandbits(32)
    )
    return lambda: convert(ConvertRequest(to=[*TARGETS]), folder, diffs=False).changes


def sessions(bench: Bench, size: int) -> Job:
    home = Path(tempfile.mkdtemp(dir=bench.home))
    os.environ["CLAUDE_CONFIG_DIR"] = os.environ["PARLEY_HOME"] = str(home)
    (store := home / "projects" / "app").mkdir(parents=True)
    for number, finding in enumerate(_reviewed(bench, size)[1].splitlines()):
        message = {"role": "user", "content": finding * 5}
        record = {"type": "user", "uuid": "1", "cwd": str(bench.project), "message": message}
        (store / f"{number:08}-0000-4000-8000-{0:012}.jsonl").write_text(json.dumps(record) + "\n")
    catalog = SessionCatalog(bench.project)
    return lambda: len(catalog.list(query="line quote", everywhere=True).sessions) == size


def passage(bench: Bench, size: int, treat: Callable[[str], object]) -> Job:
    text, reply = _reviewed(bench, size)
    return partial(treat, f"{reply}\n```\n{text}```\n")


JOBS: dict[str, tuple[Callable[[Bench, int], Job], int]] = {
    "read a reply: findings": (reading, 200),
    "place exact quotes: findings": (placing, 200),
    "place misquotes: findings": (partial(placing, call=".gte("), 200),
    "place misquotes with no line: findings": (
        partial(placing, call=".gte(", has_lines=False),
        200,
    ),
    "merge: findings": (merging, 200),
    "follow through an edit: findings": (following, 200),
    "read a diff: hunks": (diff, 200),
    "gather a change: files": (change, 50),
    "edit JSON settings: permissions": (permissions, 100),
    "edit TOML settings: servers": (servers, 20),
    "convert a pack: items": (pack, 80),
    "index and search: sessions": (sessions, 200),
    "mask secrets: findings and their code": (partial(passage, treat=mask), 100),
    "make Markdown inert: findings and their code": (partial(passage, treat=safe_markdown), 10),
}


def cpu_milliseconds(job: Job) -> float:
    """With that of child processes."""
    gc.collect()
    began = time.process_time() + sum(os.times()[2:4])
    assert job()
    return (time.process_time() + sum(os.times()[2:4]) - began) * 1000


def main(bench: Bench) -> None:
    row("job: what grows", "usual size", "CPU, ms", "at 10 times", "growth")
    for title, (prepare, size) in JOBS.items():
        prepare(bench, size)()  # for the imports. Each round has new input, which no cache holds
        usual, tenfold = (
            statistics.median(cpu_milliseconds(prepare(bench, n)) for _ in range(bench.rounds))
            for n in (size, size * 10)
        )
        row(title, f"{size:,}", f"{usual:,.1f}", f"{tenfold:,.1f}", f"{tenfold / usual:.1f}")
