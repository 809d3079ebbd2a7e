"""What a user waits for in a review, with scripted agents that take seconds and not minutes."""

import json
import os
import sys
import time
from pathlib import Path

import pexpect

from benchmarks.bench import Bench, in_turns, milliseconds, row
from benchmarks.clients import PARLEY

TURN_SECONDS = 6
BATCHES = 12
# Takes between 60% and 100% of a turn, writes its finding, notes when, and works on.
AGENT = """
import os, random, sys, time
prompt = sys.stdin.read()
name, seconds, after, folder = sys.argv[1], float(sys.argv[2]), float(sys.argv[3]), sys.argv[4]
if prompt:
    time.sleep(seconds * random.uniform(0.6, 1))
    with open(os.path.join(folder, name + ".written"), "w") as file:
        file.write(str(time.time()))
    print('{"line": 2, "message": "SEEN-BY-%s overflows."}' % name if after else "", flush=True)
    time.sleep(after)
    print('{"finished": true}')
"""


def main(bench: Bench) -> None:
    def define(**agents: tuple[float, float]) -> None:
        tables = (
            f"[agents.{name}]\ncommand = "
            + json.dumps(
                [sys.executable, "-IS", "-c", AGENT, name, *map(str, times), str(bench.home)]
            )
            for name, times in agents.items()
        )
        (bench.home / "parley/config.toml").write_text("\n".join(tables))

    row("a review in a terminal", "measured", "floor")
    define(ann=(TURN_SECONDS, 0))
    _batches(bench)
    define(ann=(1, 0.3), bob=(600, 0))
    _straggler(bench)


def _batches(bench: Bench) -> None:
    files = [bench.source(3_000) for _ in range(BATCHES)]

    def review(paths: list[Path]) -> float:
        return milliseconds(lambda: bench.run(PARLEY, "review", "--fresh", *paths))

    plan = json.loads(bench.run(PARLEY, "review", *files, "--dry-run", "--format", "json"))
    assert len(plan["calls"]) == BATCHES, len(plan["calls"])
    times = in_turns({"all": lambda: review(files), "one": lambda: review(files[:1])}, bench.rounds)
    row(
        f"{BATCHES} batches against one, s",
        f"{times['all'] / 1000:.1f}",
        f"{times['one'] / 1000:.1f}",
    )
    row("the same, in the agent's longest turns", f"{times['all'] / 1000 / TURN_SECONDS:.1f}", "1")


def _straggler(bench: Bench) -> None:
    shown = []
    finished = []
    for _ in range(bench.rounds):
        argv = ["review", bench.source(50).name]
        terminal = pexpect.spawn(
            PARLEY, argv, cwd=bench.project, env=os.environ | {"TERM": "xterm-256color"}
        )
        terminal.delaybeforesend = None
        terminal.expect("SEEN-BY-ann")
        shown.append(time.time() - float((bench.home / "ann.written").read_text()))
        terminal.expect("to finish without bob")
        pressed = time.time()
        terminal.send("f")
        terminal.expect(pexpect.EOF)
        finished.append(time.time() - pressed)
        terminal.close()
    row("from written to readable, worst ms", f"{max(shown) * 1000:.0f}", "0")
    row("from the key to the exit, worst ms", f"{max(finished) * 1000:.0f}", "0")
