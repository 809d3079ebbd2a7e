"""Review, prove and fix with instant agents: Parley's own time, and the characters sent."""

import json
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from benchmarks.bench import Bench, milliseconds, row
from benchmarks.clients import PARLEY, Lsp, Mcp

SIZES = {"small": (1, 50), "large": (5_000, 2_000)}  # files, and lines of the changed one
RIGHT = "def mean(values):\n    return sum(values) / len(values)\n"
WRONG = RIGHT.replace("len(values)", "(len(values) + 1)")
AGENT = """
import json, pathlib, sys
prompt, code = sys.stdin.read(), pathlib.Path("calc.py")
test = {"files": {"test_mean.py": "import calc\\nassert calc.mean([2]) == 2\\n"},
        "command": ["python3", "test_mean.py"]}
finding = {"path": "calc.py", "quote": "(len(values) + 1)", "severity": "error",
           "message": "The divisor is one too large, so every mean comes out too small."}
if "Say which of them are the same problem" in prompt:
    kind, reply = "grouping", {"groups": [[1, 2]]}
elif "write the smallest test" in prompt:
    kind, reply = "proof", test
elif "Fix them by editing" in prompt:
    code.write_text(code.read_text().replace("(len(values) + 1)", "len(values)"))
    kind, reply = "fix", "Fixed."
else:
    is_new = "+    return sum(values) / (len" in prompt and "(open)" not in prompt
    kind, reply = "review", finding if is_new else {"finished": True}
if prompt:
    with open(sys.argv[1], "a") as log:
        log.write(f"{kind} {len(prompt)}\\n")
    print(json.dumps(reply))
"""


def main(bench: Bench) -> None:
    log = bench.home / "prompts"
    command = json.dumps([sys.executable, "-IS", "-c", AGENT, str(log)])
    agents = (f"[agents.{name}]\ncommand = {command}\n" for name in ("ann", "bob"))
    (bench.home / "parley/config.toml").write_text("".join(agents))

    def measure(action: Callable[[], object]) -> tuple[str, str]:
        log.write_text("")
        taken = milliseconds(action)
        sent: Counter[str] = Counter()
        for kind, size in map(str.split, log.read_text().splitlines()):
            sent[kind] += int(size)
        return f"{taken:.0f}", ", ".join(f"{kind} {size:,}" for kind, size in sent.items())

    for size, (files, lines) in SIZES.items():
        row(
            f"{size}: {files:,} files, two agents, ms", "command line", "LSP", "MCP", "  characters"
        )
        columns = []
        for steps in (_command_line, _editor, _agent):
            project = _changed_project(bench, f"{size}{steps.__name__}", files, lines)
            columns.append(steps(project, measure))
        for title, (_, sent) in columns[0].items():
            row(f"  {title}", *(column.get(title, ("",))[0] for column in columns), f"  {sent}")


Measure = Callable[[Callable[[], object]], tuple[str, str]]
Column = dict[str, tuple[str, str]]


def _changed_project(bench: Bench, name: str, files: int, lines: int) -> Bench:
    """A repository in which a function has been broken, below that many new lines."""
    (folder := bench.home.parent / name).mkdir()
    bench = replace(bench, project=folder)
    for _ in range(files):
        bench.source(20)
    (folder / "calc.py").write_text(RIGHT)
    bench.run("git", "init")
    bench.run("git", "add", ".")
    bench.run("git", "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-m", "Start")
    added = bench.source(lines)
    (folder / "calc.py").write_text(added.read_text() + WRONG)
    added.unlink()
    return bench


def _edit(bench: Bench) -> None:
    file = bench.project / "calc.py"
    file.write_text(file.read_text().replace(".get(", ".pop(", 1))


def _command_line(bench: Bench, measure: Measure) -> Column:
    def parley(*words: str) -> Any:
        return json.loads(bench.run(PARLEY, *words, "--format", "json"))

    column = {"first review": measure(lambda: parley("review"))}
    _edit(bench)
    column["review after one edit"] = measure(lambda: parley("review"))
    column["list findings"] = measure(lambda: parley("findings"))
    (finding,) = parley("findings")["findings"]
    column["prove"] = measure(lambda: parley("findings", "prove", finding["id"]))
    assert parley("findings")["findings"][0]["proof"]["status"] == "proved"
    column["fix, one round"] = measure(lambda: parley("review", "--fix"))
    assert b"+    return sum(values) / len(values)" in bench.run(PARLEY, "runs", "diff")
    return column


def _editor(bench: Bench, measure: Measure) -> Column:
    with Lsp(bench.project) as lsp:
        column = {"first review": measure(lambda: lsp.command("review"))}
        _edit(bench)
        column["review after one edit"] = measure(lambda: lsp.command("review"))
        column["list findings"] = measure(lambda: lsp.command("overview"))
        (finding,) = lsp.command("review")["findings"]
        uri = lsp.open(bench.project / "calc.py")
        column["prove"] = measure(lambda: lsp.command("prove", uri=uri, finding=finding["id"]))
        column["fix, one round"] = measure(lambda: lsp.command("fix"))
    return column


def _agent(bench: Bench, measure: Measure) -> Column:
    with Mcp(bench.project) as mcp:
        column = {"first review": measure(lambda: mcp.call("review"))}
        _edit(bench)
        column["review after one edit"] = measure(lambda: mcp.call("review"))
        column["list findings"] = measure(lambda: mcp.call("list_findings"))
    return column
