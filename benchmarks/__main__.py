"""Run the benchmarks, each in a scratch home.

    scripts/sealed python -m benchmarks [SECTION...] [--par PATH] [--rulesync PATH]

It needs the test tools (.ci/install-tools), and Linux.
"""

import argparse
import os
import platform
import random
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import (
    copying,
    crew,
    editing,
    endurance,
    fixing,
    listing,
    runs,
    scaling,
    starting,
    turns,
    waiting,
)
from benchmarks.bench import Bench

OWN = {
    "waiting": waiting.main,
    "fixing": fixing.main,
    "staged": copying.staged,
    "worktrees": copying.worktrees,
    "terminal": runs.terminal,
    "runs": runs.main,
    "editing": editing.main,
    "starting": starting.main,
    "listing": listing.main,
    "endurance": endurance.main,
    "crew": crew.main,
    "scaling": scaling.main,
    "turns": turns.main,
}
COMMANDS = ("sessions", "convert", "hub", "knowledge")  # each also runs alone


def _options(command: str, given: argparse.Namespace) -> list[str]:
    rounds = {"rounds": given.rounds}
    options = {
        "sessions": rounds | {"par": given.par, "scale": 0.2},
        "convert": rounds | {"rulesync": given.rulesync, "seed": given.seed},
    }.get(command, {})
    return [f"--{name}={value}" for name, value in options.items() if value is not None]


def _file(path: str) -> Path:
    return Path(path).resolve()


def main() -> None:
    names = [*OWN, *COMMANDS]
    parser = argparse.ArgumentParser("python -m benchmarks", description="Run the benchmarks.")
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(names)}; default: all")
    parser.add_argument("--par", type=_file, help="a par binary; default: its method, imitated")
    parser.add_argument("--rulesync", type=_file)
    parser.add_argument("--rounds", type=int, default=3, help="default: 3")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    given = parser.parse_args()
    if unknown := set(given.sections) - set(names):
        parser.error(f"there is no section {unknown.pop()!r}")
    sections = given.sections or names
    runs_agents = "runs" in sections or "terminal" in sections
    if runs_agents and [name for _, name in socket.if_nameindex()] != ["lo"]:
        parser.error("the agent CLIs would call home: run this under scripts/sealed")

    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, seed {given.seed}")
    environment = dict(os.environ)
    for name in sections:
        print(f"\n== {name} (load {os.getloadavg()[0]:.1f})", flush=True)
        if name in OWN:
            with tempfile.TemporaryDirectory() as scratch:
                OWN[name](Bench.at(_file(scratch), given.seed, given.rounds, given.par))
            os.environ.update(environment)
        else:
            command = [sys.executable, "-m", f"benchmarks.{name}", *_options(name, given)]
            subprocess.run(command, env=environment, check=True)


main()
