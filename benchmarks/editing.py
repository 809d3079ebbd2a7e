"""How soon the language server answers in a long file full of findings, during a run."""

import os
import statistics
import time
from functools import partial

import pytest

from benchmarks.bench import Bench, milliseconds, row
from benchmarks.clients import Lsp
from tests.support.impostors import Impostors
from tests.support.scripted import Agents

LINES = 10_000
FINDINGS = 500
REQUESTS = 1000
PAUSE_SECONDS = 0.003
# A reviewer that writes 20 findings a second, about another file.
WRITER = 'while read -r line; do printf "%s\\n" "$line"; sleep 0.05; done < "$0"; exec sleep 600'


def _at(line: int, character: int = 0) -> dict[str, int]:
    return {"line": line, "character": character}


def _show(title: str, times: list[float]) -> None:
    p99 = statistics.quantiles(times, n=100, method="inclusive")[-1]
    row(title, f"{statistics.median(times):.1f}", f"{p99:.1f}")


def _requests(bench: Bench, lsp: Lsp, uri: str) -> None:
    def hover(line: int) -> None:
        lsp.request("textDocument/hover", {"textDocument": {"uri": uri}, "position": _at(line, 6)})

    def actions(line: int) -> None:
        where = {"start": _at(line), "end": _at(line + 10)}
        params = {"textDocument": {"uri": uri}, "range": where, "context": {"diagnostics": []}}
        assert lsp.request("textDocument/codeAction", params)

    times: dict[str, list[float]] = {"hover": [], "code actions": []}
    for _ in range(REQUESTS):
        for samples, action in zip(times.values(), (hover, actions), strict=True):
            samples.append(milliseconds(partial(action, bench.chance.randrange(LINES - 10))))
            time.sleep(PAUSE_SECONDS)
    for title, samples in times.items():
        _show(f"{title}, during a review", samples)


def _edits(bench: Bench, lsp: Lsp, uri: str) -> None:
    def edit(version: int) -> None:
        """A new first line moves every finding. The hover is answered once they have moved."""
        change = {"range": {"start": _at(0), "end": _at(0)}, "text": "\n"}
        document = {"uri": uri, "version": version}
        lsp.notify("textDocument/didChange", {"textDocument": document, "contentChanges": [change]})
        lsp.request("textDocument/hover", {"textDocument": {"uri": uri}, "position": _at(0)})

    moved = []
    published = []
    for version in range(1, 101):
        moved.append(milliseconds(partial(edit, version)))
        published.append(moved[-1] + milliseconds(partial(lsp.diagnostics, uri, FINDINGS)))
    _show("an edit, until the findings have moved", moved)
    _show("an edit, until they are published", published)


def main(bench: Bench) -> None:
    Impostors(
        bench.home, pytest.MonkeyPatch()
    )  # a menu of twelve agents, at the end of a long PATH
    folders = [bench.home / str(number) for number in range(20)]
    os.environ["PARLEY_AGENT_PATH"] = os.pathsep.join(map(str, [*folders, bench.home / "bin"]))
    file = bench.source(LINES)
    other = bench.source(2000)
    Agents(bench.home).add("reviewer", bench.findings(file, FINDINGS))
    (bench.home / "reply").write_text(bench.findings(other, 400))
    with (bench.home / "parley/config.toml").open("a") as config:
        config.write(f"[agents.writer]\ncommand = ['sh', '-c', '{WRITER}', '{bench.home}/reply']\n")
    row(f"{LINES:,} lines and {FINDINGS} findings, ms", "median", "p99")
    with Lsp(bench.project) as lsp:
        uri = lsp.open(file)
        found = lsp.command("review", uri=uri, panel=["reviewer"])["findings"]
        assert len(found) == FINDINGS, len(found)
        run = lsp.command("review", uri=lsp.open(other), panel=["writer"], wait=False)["run"]
        lsp.diagnostics(other.as_uri())
        _requests(bench, lsp, uri)
        lsp.command("cancel", run=run)
        lsp.settle()
        _edits(bench, lsp, uri)
