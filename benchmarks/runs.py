"""Each operation through each interface, with the three real CLIs on a mock model API."""

import json
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench, in_turns, milliseconds, row
from benchmarks.clients import PARLEY, Client, Lsp, Mcp
from tests.support.mock_model import MockModel, Request, Script
from tests.support.real_clis import NAMES, RealAgents
from tests.support.samples import AGREE, VERDICT, plan

SIZES = {"small": 50, "large": 2000}  # lines. More would not fit in the baseline's argv
COLD = {"claude": ("-p",), "codex": ("exec",), "gemini": ("--prompt",)}
# Who is asked together, and then who next.
STAGES = {
    "fuse": [NAMES, ["claude"]],
    "review": [NAMES],
    "compare": [NAMES],
    "ask": [["claude"]],
    "debate": [["claude"], ["codex"], ["claude"]],
}
MARK = "MOCK-REPLY"  # a prompt that holds it is a judge's, or a later turn's


@dataclass
class Contest:
    bench: Bench
    model: MockModel
    lsp: Lsp | None = None
    mcp: Mcp | None = None
    delays: dict[str, float] = field(default_factory=dict)  # by vendor, and "judge"
    traffic: dict[str, str] = field(default_factory=dict)  # of each contender's last run

    def compare(self, operation: str, lines: int, rounds: int, *names: str) -> dict[str, float]:
        contenders = {
            "baseline": self._baseline,
            "command line": self._command_line,
            "LSP": self._editor,
            "MCP": self._agent,
        }
        timed = {
            name: partial(self._timed, name, contender, operation, lines)
            for name, contender in contenders.items()
            if name in names or not names
        }
        return in_turns(timed, rounds)

    def alone(self, name: str) -> float:
        """One agent's cold run, as par makes it."""
        file = self._script("ask", SIZES["small"])
        ms = milliseconds(partial(self.bench.run, name, *COLD[name], _question(file)))
        file.unlink()
        return ms

    def turn(self, operation: str, role: str, *options: str) -> float:
        """How long Parley finds that an agent takes. A judge has started while the panel worked."""
        file = self._script(operation, SIZES["small"])
        shown = self.bench.run(PARLEY, operation, "--format=json", *options, _question(file))
        file.unlink()
        return next(
            1000.0 * a["seconds"] for a in json.loads(shown)["attempts"] if a["role"] == role
        )

    def first_finding(self) -> float:
        assert self.lsp
        uri = self.lsp.open(self._script("review", SIZES["small"]))
        self.lsp.settle()
        began = time.perf_counter()
        run = self.lsp.command("review", uri=uri, wait=False)["run"]
        self.lsp.diagnostics(uri)
        seconds = time.perf_counter() - began
        self.lsp.command("cancel", run=run)
        self.lsp.settle()
        return seconds * 1000

    def _timed(
        self, name: str, contender: Callable[[str, Path], Client | None], operation: str, lines: int
    ) -> float:
        file = self._script(operation, lines)
        began = time.perf_counter()
        server = contender(operation, file)
        seconds = time.perf_counter() - began
        requests = self.model.requests
        assert len(requests) >= sum(map(len, STAGES[operation])), f"{name} missed an agent"
        size = sum(len(json.dumps(request.body)) for request in requests)
        self.traffic[name] = f"{len(requests)}, {size / 1000:.0f} kB"
        if server:
            server.settle()
        file.unlink()
        return seconds * 1000

    def _script(self, operation: str, lines: int) -> Path:
        file = self.bench.source(lines)
        first, later = {
            "review": [self.bench.findings(file, lines // 50)] * 2,
            "debate": (plan(MARK), AGREE),
        }.get(operation, (MARK, VERDICT))

        def script(request: Request) -> Script:
            if "Say which of them are the same problem" in request.text:
                return Script('{"groups": []}')
            is_later = MARK in request.text
            time.sleep(self.delays.get("judge" if is_later else request.vendor, 0))
            return Script(later if is_later else first)

        self.model.script = script
        self.model.requests = []
        return file

    def _baseline(self, operation: str, file: Path) -> None:
        """par's method: start the CLIs cold and wait for them all, stage by stage."""

        def ask(prompt: str, name: str) -> str:
            return self.bench.run(name, *COLD[name], prompt).decode()

        prompt = _question(file)
        if self.bench.par and operation == "fuse":
            path = f"PATH={self.bench.home / 'no-bypass'}{os.pathsep}{os.environ['PATH']}"
            self.bench.run("env", path, self.bench.par, "fuse", "--no-yolo", prompt)
            return
        with ThreadPoolExecutor() as threads:
            for stage in STAGES[operation]:
                prompt += "".join(threads.map(partial(ask, prompt), stage))

    def _command_line(self, operation: str, file: Path) -> None:
        self.bench.run(PARLEY, operation, file.name if operation == "review" else _question(file))

    def _editor(self, operation: str, file: Path) -> Client:
        assert self.lsp
        about = {"uri": file.as_uri()} if operation == "review" else {"prompt": _question(file)}
        result = self.lsp.command(operation, **about)
        assert result["status"] == "complete", result
        return self.lsp

    def _agent(self, operation: str, file: Path) -> Client:
        assert self.mcp
        if operation == "ask":
            self.mcp.call("ask_agent", harness="claude", prompt=_question(file))
        elif operation == "review":
            self.mcp.call("review", paths=[file.name])
        else:
            self.mcp.call(operation, prompt=_question(file))
        return self.mcp


def _question(file: Path) -> str:
    return f"Is this code correct?\n\n{file.read_text()}"


def _show(title: str, times: dict[str, float]) -> None:
    baseline = times.pop("baseline")
    row(title, f"{baseline:.0f}", *(f"{ms:.0f} ({baseline / ms:.1f}x)" for ms in times.values()))


def _instant(contest: Contest) -> None:
    rounds = contest.bench.rounds
    row("Instant model, ms (times faster)", "baseline", "command line", "LSP, warm", "MCP, warm")
    for operation in STAGES:
        for size, lines in SIZES.items():
            is_main = (operation, size) == ("fuse", "small")
            times = contest.compare(operation, lines, rounds * 3 if is_main else rounds)
            _show(f"{operation}, {size}", times)
            if is_main:
                row("  model requests, and their size", *contest.traffic.values())


def _slow(contest: Contest) -> None:
    rounds = contest.bench.rounds
    row("\nSlow models, ms (times faster)", "baseline", "LSP, warm")
    contest.delays = {"anthropic": 2, "openai": 2, "google": 2, "judge": 2}
    _show("fuse, each call 2 s", contest.compare("fuse", SIZES["small"], rounds, "baseline", "LSP"))
    contest.delays |= {"openai": 4, "google": 8}
    times = contest.compare("fuse", SIZES["small"], 1, "baseline")
    times |= in_turns({"LSP": contest.first_finding}, rounds)
    _show("first finding, calls of 2, 4, 8 and 2 s", times)


def _drop_bypass(home: Path) -> None:
    """par always asks for its judge's permissions to be bypassed. This claude keeps them on."""
    (home / "no-bypass").mkdir()
    wrapper = home / "no-bypass/claude"
    wrapper.write_text(f'#!/bin/sh\nexec "{home}/bin/claude" "$1" "$2"\n')
    wrapper.chmod(0o700)


@contextmanager
def _real_agents(bench: Bench) -> Iterator[MockModel]:
    with MockModel() as model:
        agents = RealAgents(bench.home, model.url, os.environ.__setitem__)
        agents.set(GEMINI_CLI_TRUST_WORKSPACE="true")  # or the baseline's Gemini would not start
        _drop_bypass(bench.home)
        yield model


def terminal(bench: Bench) -> None:
    """A fuse from the command line, beside par and beside the least that it could take."""
    with _real_agents(bench) as model:
        contest = Contest(bench, model)

        def fuse(name: str) -> float:
            return contest.compare("fuse", SIZES["small"], 1, name)[name]

        contenders = {name: partial(fuse, name) for name in ("baseline", "command line")}
        contenders["judge"] = partial(contest.turn, "fuse", "judge")
        slowest = max(NAMES, key=lambda name: min(contest.alone(name) for _ in range(2)))
        contenders[slowest] = partial(contest.alone, slowest)
        contenders["ours"] = partial(contest.turn, "ask", "panelist", "-h", slowest)
        fuse("command line")  # fills the file cache
        times = in_turns(contenders, bench.rounds * 2)
    row("Fuse from a terminal, instant model", "ms", "Parley over it")
    for title, ms in {
        "parley fuse": times["command line"],
        "baseline": times["baseline"],
        f"{slowest} cold, and the judge's turn": times[slowest] + times["judge"],
        "  the same, started as Parley starts it": times["ours"] + times["judge"],
    }.items():
        row(title, f"{ms:.0f}", f"{times['command line'] / ms:.2f}x")


def main(bench: Bench) -> None:
    with _real_agents(bench) as model, Lsp(bench.project) as lsp, Mcp(bench.project) as mcp:
        contest = Contest(bench, model, lsp, mcp)
        contest.compare("fuse", SIZES["small"], 1)  # fills the pools and the file cache
        _instant(contest)
        _slow(contest)
