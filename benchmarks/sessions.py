"""Time listing, searching and quoting sessions on a heavy user's store, beside par if given.

    python -m benchmarks.sessions [--par PATH] [--scale F] [--rounds N]

It writes about 1 GB to a temporary folder, and removes it. The contenders take turns within each
round, so that a busy machine slows them alike. Linux and macOS only.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.clients import PARLEY, Lsp

QUERY = "rate limiter"


class Server(Lsp):
    def sessions(self, **arguments: object) -> list[object]:
        return list(self.command("sessions.list", **arguments))


def command(*argv: str) -> Callable[[], bytes]:
    return lambda: subprocess.run(argv, capture_output=True, check=True).stdout


def measure(contenders: dict[str, Callable[[], object]], rounds: int, server: Server) -> None:
    def cpu_seconds() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return children.ru_utime + children.ru_stime + server.cpu_seconds() + time.process_time()

    walls: dict[str, list[float]] = {name: [] for name in contenders}
    cpu = dict.fromkeys(contenders, 0.0)
    for _ in range(rounds):
        for name, action in contenders.items():
            spent = cpu_seconds()
            began = time.perf_counter()
            action()
            walls[name].append((time.perf_counter() - began) * 1000)
            cpu[name] += (cpu_seconds() - spent) * 1000 / rounds
    for name, times in walls.items():
        print(f"{name:44} {statistics.median(times):8.1f} {min(times):8.1f} {cpu[name]:8.1f}")


def peak_megabytes(action: Callable[[], object]) -> float:
    tracemalloc.start()
    action()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 10**6


def compare(manifest: dict[str, Any], par: Path | None, rounds: int) -> None:
    from parley.engine.sessions.brief import hand_off_brief
    from parley.engine.sessions.catalog import SessionCatalog
    from parley.engine.sessions.export import SessionExport
    from parley.engine.sessions.fit_to_budget import fit
    from parley.engine.sessions.index import index_file

    project = Path(manifest["project"])
    largest = manifest["largest"]
    os.chdir(project)
    listing = command(PARLEY, "resume", "--list")
    expected = sum(manifest["counts"].values())
    assert len(listing().splitlines()) == expected  # and Python's bytecode is now cached
    server = Server(project)
    assert len(server.sessions()) == expected

    def first_listing() -> None:
        index_file().unlink()
        listing()

    def context() -> str:
        return fit(SessionCatalog(project).find(largest["agent"], largest["id"]), 12_000).text

    print(f"{'milliseconds':44} {'median':>8} {'best':>8} {'mean CPU':>8}")
    rival = {"par resume --list": command(str(par), "resume", "--list")} if par else {}
    measure({"parley resume --list, with no index": first_listing}, 3, server)
    measure({"first search of the folder": lambda: server.sessions(query=QUERY)}, 1, server)
    contenders = {
        "parley resume --list": listing,
        "parley resume --list --json": command(PARLEY, "resume", "--list", "--json"),
        "list, from a running server": server.sessions,
        "search, from a running server": lambda: server.sessions(query=QUERY),
        "parley resume --list --search": command(PARLEY, "resume", "--list", "--search", QUERY),
        f"find and quote the {largest['bytes'] / 10**6:.0f} MB session": context,
    }
    measure(rival | contenders, rounds, server)
    for name, times in (("first search of every folder", 1), ("search of every folder", rounds)):
        measure({name: lambda: server.sessions(query=QUERY, all=True)}, times, server)
    server.close()

    print(f"\nThe index takes {index_file().stat().st_size / 10**6:.0f} MB.")
    session = SessionCatalog(project).find(largest["agent"], largest["id"])
    for name, action in {
        "quote": lambda: fit(session, 12_000),
        "export": lambda: sum(map(len, SessionExport(session).json())),
        "brief": lambda: hand_off_brief(session),
    }.items():
        print(f"To {name} the largest session takes {peak_megabytes(action):.1f} MB of memory.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--par", type=lambda path: Path(path).resolve(), help="a par binary")
    parser.add_argument("--scale", default="1", help="the size of the store; default: 1")
    parser.add_argument("--rounds", type=int, default=20, help="default: 20")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch, "home")
        project = Path(scratch, "project")
        project.mkdir()
        maker = str(Path(__file__).with_name("make_sessions.py"))
        made = command(sys.executable, maker, str(home), str(project), "--scale", args.scale)()
        os.environ.clear()  # no variable may lead to a real store
        os.environ.update(HOME=str(home), PARLEY_HOME=str(home / "parley"), PARLEY_AGENT_PATH="")
        os.environ["PYTHONPYCACHEPREFIX"] = str(home / "bytecode")
        time.sleep(3)  # a server trusts its listing of a folder only once that has settled
        compare(json.loads(made), args.par, args.rounds)


if __name__ == "__main__":
    main()
