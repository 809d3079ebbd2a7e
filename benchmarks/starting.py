"""How long Parley takes to start, beside what any Python program or pygls server takes."""

import sys
import time
from functools import partial

from benchmarks.bench import Bench, in_turns, milliseconds, row
from benchmarks.clients import PARLEY, Lsp, Mcp

BARE = "from pygls.lsp.server import LanguageServer; LanguageServer('bare', '1').start_io()"


def main(bench: Bench) -> None:
    def command(*argv: str) -> float:
        return milliseconds(partial(bench.run, *argv))

    def server(kind: type[Lsp | Mcp], *argv: str) -> float:
        began = time.perf_counter()
        with kind(bench.project, *argv):
            return (time.perf_counter() - began) * 1000

    contenders = {
        "Python alone": partial(command, sys.executable, "-c", ""),
        "parley --help": partial(command, PARLEY, "--help"),
        "initialize, a bare pygls server": partial(server, Lsp, sys.executable, "-c", BARE),
        "initialize, parley lsp": partial(server, Lsp),
        "initialize, parley mcp": partial(server, Mcp),
    }
    row("Start-up", "ms")
    times = in_turns(contenders, bench.rounds * 3)
    for title, ms in times.items():
        row(title, f"{ms:.0f}")
    ratio = times["initialize, parley lsp"] / times["initialize, a bare pygls server"]
    row("parley lsp over a bare server", f"{ratio:.2f}x")
