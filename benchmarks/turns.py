"""What an agent's hook adds to a turn that changes nothing: its two calls, together."""

import json
import subprocess
import sys
import time
from functools import partial

from benchmarks.bench import Bench, cpu_milliseconds, in_turns, milliseconds, row
from benchmarks.clients import PARLEY

SIZES = (1_000, 10_000, 100_000)
FILES_IN_A_FOLDER = 25
UNCOMMITTED = 20


def main(bench: Bench) -> None:
    event = json.dumps({"session_id": "one", "cwd": str(bench.project)}).encode()

    def turn() -> None:
        for moment in ("start", "end"):
            argv = [PARLEY, "hook", "turn", "v1", moment, "claude"]
            assert subprocess.check_output(argv, input=event).strip() == b"{}"

    def twice(*argv: str) -> None:
        bench.run(*argv)
        bench.run(*argv)

    actions = {
        "the hook": turn,
        "Python, twice": partial(twice, sys.executable, "-c", ""),
        "git status, twice": partial(twice, "git", "status", "--porcelain", "-uall"),
    }
    bench.run(PARLEY, "hook", "install", "--agent", "claude")
    row("A turn with no change, ms (CPU ms)", *actions)
    for size in SIZES:
        _grow(bench, size)
        turn()
        wall, cpu = (
            in_turns({k: partial(measure, v) for k, v in actions.items()}, bench.rounds * 3)
            for measure in (milliseconds, cpu_milliseconds)
        )
        row(f"{size:,} files", *(f"{wall[name]:.0f} ({cpu[name]:.0f})" for name in actions))


def _grow(bench: Bench, size: int) -> None:
    for number in range(size):
        file = bench.project / f"part_{number // FILES_IN_A_FOLDER}" / f"module_{number}.py"
        file.parent.mkdir(exist_ok=True)
        file.touch()
    time.sleep(1)  # git reads every file that is as new as its index
    bench.run("git", "add", "--all")
    bench.run("git", "-c", "user.name=B", "-c", "user.email=b@example.com", "commit", "-qm", "More")
    for _ in range(UNCOMMITTED):
        bench.source(200)
