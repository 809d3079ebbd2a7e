"""What copies of a large project cost, once an earlier run has left some to reuse."""

import json
import time
from collections.abc import Callable
from functools import partial

from benchmarks.bench import Bench, cpu_milliseconds, in_turns, row
from benchmarks.clients import PARLEY
from parley.engine.files.tree import CLOCK_STEP_NS

FILES_IN_A_FOLDER = 25
IGNORED = "__pycache__/ *.py[cod] *.so .venv/ build/ dist/ *.egg-info/ .coverage *.log .DS_Store"
REVIEWER = ["sh", "-c", "cat >/dev/null; echo '{\"findings\": []}'"]
EDITOR = ["sh", "-c", "cat >/dev/null; echo 'x = 1' >>part_0/module_0.py; echo Done."]


def staged(bench: Bench, size: int = 20_000) -> None:
    """A review of one line, which agents read from a copy unless it is in the working tree."""
    _fill(bench, size, REVIEWER)

    def review(*scope: str) -> float:
        with (bench.project / "part_0/module_0.py").open("a") as file:
            file.write(f"x = {bench.chance.random()}\n")
        if scope:
            bench.run("git", "add", "part_0")
        if "--commit" in scope:
            _commit(bench)
        return cpu_milliseconds(partial(bench.run, PARLEY, "review", "--panel=ann,bob", *scope))

    contenders: dict[str, Callable[[], float]] = {
        "unstaged": review,
        "staged": partial(review, "--staged"),
        "a commit": partial(review, "--commit", "HEAD"),
    }
    row(f"One line in {size:,} files", "CPU ms", "over unstaged")
    first = contenders["staged"]()
    times = in_turns(contenders, bench.rounds)
    for title, ms in (times | {"staged, the first time": first}).items():
        row(title, f"{ms:.0f}", f"{ms / times['unstaged']:.2f}x")


def worktrees(bench: Bench, size: int = 50_000) -> None:
    """`compare --write` for two, beside plain copies of the project for them."""
    _fill(bench, size, EDITOR)

    def compare() -> None:
        bench.source(50)
        shown = bench.run(PARLEY, "compare", "--write", "--panel=ann,bob", "--format=json", "Edit.")
        assert [len(patch["files"]) for patch in json.loads(shown)["patches"]] == [1, 1]

    def copy_twice() -> None:
        for _ in range(2):
            bench.run("sh", "-c", "mkdir ../copy && cp -R part_* ../copy && rm -R ../copy")

    row(f"compare --write for two, in {size:,} files", "CPU ms", "over cp and rm")
    times = {"cp and rm, twice": cpu_milliseconds(copy_twice)}
    times["the first time"] = cpu_milliseconds(compare)
    times |= in_turns({"after that": partial(cpu_milliseconds, compare)}, bench.rounds)
    for title, ms in times.items():
        row(title, f"{ms:.0f}", f"{ms / times['cp and rm, twice']:.2f}x")


def _fill(bench: Bench, size: int, agent: list[str]) -> None:
    settings = f"command = {json.dumps(agent)}\n"
    (bench.home / "parley/config.toml").write_text(
        f"[agents.ann]\n{settings}[agents.bob]\n{settings}"
    )
    (bench.project / ".gitignore").write_text("\n".join(IGNORED.split()))
    for number in range(size):
        file = bench.project / f"part_{number // FILES_IN_A_FOLDER}" / f"module_{number}.py"
        file.parent.mkdir(exist_ok=True)
        file.write_text(f"def read_{number}(record):\n    return record.get({number})\n")
    time.sleep(CLOCK_STEP_NS / 10**9)  # neither git nor Parley trusts the time of a newer file
    bench.run("git", "-c", "core.bigFileThreshold=1", "add", "--all")  # into one pack, as a clone
    _commit(bench)


def _commit(bench: Bench) -> None:
    settings = ("user.name=B", "user.email=b@example.com", "gc.auto=0")
    bench.run("git", *(word for each in settings for word in ("-c", each)), "commit", "-qm", "More")
