#!/usr/bin/env python3
"""Time `parley convert` against `rulesync convert`, in turns, on the same pack and targets.

    benchmarks/convert.py --rulesync PATH [--pack FOLDER] [--rounds N] [--seed N]

Without a pack, one is generated from a fresh seed, and then one of ten times its size. Each run
gets a new copy of the pack and an empty home. Times are medians of whole processes.
"""

import argparse
import json
import os
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# Parley's name for each target, and rulesync's. It has no Gemini CLI.
TARGETS = {
    "codex": "codexcli",
    "antigravity": "antigravity-cli",
    "opencode": "opencode",
    "cursor": "cursor",
    "kimi": "kimi-code",
    "qwen": "qwencode",
    "copilot": "copilot",
}
WORDS = "the a test build schema review naïve `code` **bold** request error cache file branch"


def generate(folder: Path, scale: int, seed: int) -> Path:
    """At scale 1: 40 commands, 20 subagents, 10 skills of 6 files, 10 rules and 5 servers."""
    chance = random.Random(seed)

    def prose(lines: int) -> str:
        sentences = (" ".join(chance.choices(WORDS.split(), k=12)) for _ in range(lines))
        return "".join(f"{sentence}.\n\n" for sentence in sentences)

    def page(body: str, **fields: object) -> str:
        head = "".join(f"{key}: {json.dumps(value)}\n" for key, value in fields.items())
        return f"---\n{head}description: {json.dumps(prose(1).strip())}\n---\n{body}"

    server = {"command": "npx", "args": ["-y", "server"], "env": {"TOKEN": "${TOKEN}"}}
    files = {
        "CLAUDE.md": prose(60),
        ".mcp.json": json.dumps({"mcpServers": {f"s{n}": server for n in range(5 * scale)}}),
    }
    for n in range(40 * scale):
        files[f".claude/commands/do-{n}.md"] = page(f"{prose(40)}Run /do-{n // 2} on $ARGUMENTS.")
    for n in range(20 * scale):
        files[f".claude/agents/a{n}.md"] = page(prose(50), name=f"a{n}", tools="Read, Grep")
    for n in range(10 * scale):
        files[f".claude/rules/r{n}.md"] = page(prose(10), paths=[f"src/{n}/**"])
        files[f".claude/skills/k{n}/SKILL.md"] = page(prose(60), name=f"k{n}")
        files |= {f".claude/skills/k{n}/notes/{part}.md": prose(50) for part in range(5)}
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def measure(command: list[str], pack: Path) -> tuple[float, float, int, int]:
    """Wall seconds, CPU seconds, files written and exit status."""

    def cpu() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(pack, Path(scratch, "pack"), symlinks=True)
        before = sum(file.is_file() for file in copy.rglob("*"))
        env = {"PATH": os.environ["PATH"], "HOME": scratch, "PARLEY_HOME": f"{scratch}/parley"}
        start = time.perf_counter()
        used = cpu()
        done = subprocess.run(command, cwd=copy, env=env, capture_output=True, check=False)
        wall, used = time.perf_counter() - start, cpu() - used
        return wall, used, sum(file.is_file() for file in copy.rglob("*")) - before, done.returncode


def compare(title: str, pack: Path, commands: dict[str, list[str]], rounds: int) -> list[float]:
    runs: dict[str, list[tuple[float, float, int, int]]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            runs[name].append(measure(command, pack))
    print(title)
    medians = {}
    for name, samples in runs.items():
        wall, cpu = medians[name] = [statistics.median(s[i] for s in samples) for i in (0, 1)]
        files, status = samples[-1][2:]
        print(f"  {name:9}{wall:7.2f} s wall{cpu:7.2f} s CPU{files:7} files  exit {status}")
    if "rulesync" in medians:
        wall, cpu = (b / a for a, b in zip(medians["parley"], medians["rulesync"], strict=True))
        print(f"  rulesync takes {wall:.1f} times the wall time and {cpu:.1f} times the CPU time")
    return medians["parley"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--rulesync", type=Path)
    parser.add_argument("--pack", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    given = parser.parse_args()
    commands = {"parley": [sys.executable, "-m", "parley.cli", "convert", *TARGETS]}
    if given.rulesync:
        commands["rulesync"] = [
            *(str(given.rulesync.absolute()), "convert", "--from", "claudecode"),
            *("--to", ",".join(TARGETS.values())),
            *("--features", "rules,mcp,subagents,commands,skills"),
        ]
    if given.pack:
        compare(given.pack.name, given.pack, commands, given.rounds)
        return
    with tempfile.TemporaryDirectory() as scratch:
        small, large = (
            compare(
                f"seed {given.seed}, scale {scale}",
                generate(Path(scratch, str(scale)), scale, given.seed),
                commands,
                given.rounds,
            )
            for scale in (1, 10)
        )
    wall, cpu = (b / a for a, b in zip(small, large, strict=True))
    print(
        f"Ten times the size takes Parley {wall:.1f} times the wall time, {cpu:.1f} times the CPU"
    )


if __name__ == "__main__":
    main()
