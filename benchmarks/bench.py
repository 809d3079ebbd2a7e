"""What the sections share: a scratch home and project, generated code, and a stopwatch."""

import json
import os
import random
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

NOUNS = "account batch cache entry index ledger order queue record token user window"
FLAWS = ("overflows", "is never checked", "leaks memory", "divides by zero", "races with a writer")
FUNCTION_LINES = 5


@dataclass(frozen=True)
class Bench:
    home: Path
    project: Path
    chance: random.Random
    rounds: int
    par: Path | None

    @classmethod
    def at(cls, scratch: Path, seed: int, rounds: int, par: Path | None) -> "Bench":
        """Also replaces the environment: no variable may lead to a real login or store."""
        bench = cls(scratch / "home", scratch / "project", random.Random(seed), rounds, par)
        (bench.home / "bin").mkdir(parents=True)
        (bench.home / "parley").mkdir()
        bench.project.mkdir()
        path = os.environ["PATH"]
        os.environ.clear()
        os.environ.update(PATH=path, HOME=str(bench.home), PARLEY_HOME=str(bench.home / "parley"))
        os.environ["PARLEY_AGENT_PATH"] = str(bench.home / "bin")
        bench.run("git", "init")
        return bench

    def run(self, *argv: str | Path) -> bytes:
        done = subprocess.run(argv, cwd=self.project, input=b"", capture_output=True, check=False)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    def source(self, lines: int) -> Path:
        """A new file, which no review has seen."""
        functions = []
        for _ in range(lines // FUNCTION_LINES):
            a, b, c = self.chance.sample(NOUNS.split(), 3)
            name = f"{c}_{self.chance.getrandbits(32):x}"
            functions.append(
                f"def read_{name}({a}, {b}):\n    {name} = {a}.get({b})\n    return {name}\n\n\n"
            )
        file = self.project / f"module_{self.chance.getrandbits(32):x}.py"
        file.write_text("".join(functions))
        return file

    def findings(self, file: Path, count: int) -> str:
        """A reviewer's reply about `file`."""
        lines = file.read_text().splitlines()
        found = []
        for index in self.chance.sample(range(1, len(lines), FUNCTION_LINES), count):
            quote = lines[index].strip()
            message = f"{quote.split()[0]} {self.chance.choice(FLAWS)}."
            found.append({"path": file.name, "line": index + 1, "quote": quote, "message": message})
        return "".join(f"{json.dumps(finding)}\n" for finding in found)


def milliseconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return (time.perf_counter() - began) * 1000


def cpu_milliseconds(action: Callable[[], object]) -> float:
    """The CPU time of the programs that `action` runs."""
    before = os.times()
    action()
    after = os.times()
    user = after.children_user - before.children_user
    return (user + after.children_system - before.children_system) * 1000


def in_turns(contenders: dict[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """Each one's median. They take turns, so that a busy machine slows them alike."""
    samples = [[measure() for measure in contenders.values()] for _ in range(rounds)]
    return dict(zip(contenders, map(statistics.median, zip(*samples, strict=True)), strict=True))


def row(title: str, *cells: str) -> None:
    print(f"{title:46}{''.join(f'{cell:>17}' for cell in cells)}", flush=True)
