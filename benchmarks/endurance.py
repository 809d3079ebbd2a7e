"""The language server after a thousand runs, on scripted programs in the agents' places."""

import pytest

from benchmarks.bench import Bench, row
from benchmarks.clients import Lsp
from tests.support.impostors import Impostors
from tests.support.scripted import Agents

RUNS = 1000
STEP = 250


def main(bench: Bench) -> None:
    Impostors(bench.home, pytest.MonkeyPatch())
    file = bench.source(200)
    Agents(bench.home).add("reviewer", bench.findings(file, 5))
    row("After", "MB", "descriptors", "children")
    with Lsp(bench.project) as lsp:
        uri = lsp.open(file)
        for number in range(1, RUNS + 1):
            if number % 10 == 0:
                result = lsp.command("fuse", uri=uri)
            elif number % 10 == 5:
                result = lsp.command("review", uri=uri, panel=["reviewer"], fresh=True)
            else:
                result = lsp.command("ask", uri=uri)
            assert result["status"] == "complete", result
            if number % STEP == 0:
                lsp.settle()
                server = lsp.process
                megabytes = server.memory_info().rss / 10**6
                children = server.children(True)
                row(f"{number} runs", f"{megabytes:.1f}", str(server.num_fds()), str(len(children)))
