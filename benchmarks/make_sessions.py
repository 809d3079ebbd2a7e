#!/usr/bin/env python3
"""Write a heavy user's Claude Code and Codex session stores, for tests and benchmarks.

Usage: make_sessions.py HOME PROJECT [--scale F] [--seed N]

    HOME/.claude/projects/<slug>/<uuid>.jsonl
    HOME/.codex/sessions/YYYY/MM/DD/rollout-<time>-<uuid>.jsonl

At scale 1 there are 5,000 sessions and about 1 GB, with long-tailed sizes. 600 of
them belong to PROJECT, half to each agent, and one of those is 50 MB. The scale
multiplies the counts and the size of that one session (never below 1 MB).

A reader has to cope with: tool calls and results; non-ASCII text, written as raw
UTF-8; injected context and bookkeeping records ahead of the first real prompt; a
last line cut short in about 1 file in 200, and in at least one PROJECT file per
agent; and neighbours whose paths start with PROJECT's (PROJECT-old, PROJECT/docs).

The records imitate the real formats for readers; they are not meant to be resumed
by the agents themselves.

The same arguments give the same bytes and modification times. HOME must not hold
either store yet, and PROJECT need not exist. The last line printed is a JSON
manifest: totals, PROJECT's counts per agent, and its newest, largest and
truncated sessions.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import random
import re
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

Record = dict[str, Any]

AGENTS = ("claude", "codex")
SESSIONS = 5_000
PROJECT_SESSIONS = 600
MEAN_BYTES = 185_000
SIZE_SIGMA = 1.5
LARGEST_BYTES = 50_000_000
TRUNCATED_EVERY = 200
SLUG_LIMIT = 200
DAY = 86_400
LAST_START = datetime(2026, 9, 1, tzinfo=UTC).timestamp()

VERBS = ("Fix", "Refactor", "Explain", "Add tests for", "Speed up", "Review", "Document")
TOPICS = ("billing", "auth", "search", "export", "scheduler", "cache", "webhooks", "upload")
PARTS = ("retry loop", "migration", "parser", "rate limiter", "error handling", "client")
NON_ASCII = (
    "Die Größenprüfung schlägt fehl.",
    "Le résumé est déjà généré.",
    "ログイン画面が表示されません。",
    "请检查缓存失效的逻辑。",
    "Проверь обработку ошибок.",
    "تحقق من ترميز النص",
    "Ship it 🚀 → then tidy up…",
)
SENTENCES = (
    "The {topic} {part} drops the last item when a page is exactly full.",
    "I moved the {part} into `src/{topic}/core.py` and kept the public names.",
    "Two {topic} tests depend on the clock, so they fail around midnight.",
    "The {part} takes its lock after the read, which explains the duplicates.",
    "All {n} tests pass now, and the {topic} benchmark is unchanged.",
    "We decided to keep the old {part} behind a flag until the next release.",
)
OUTPUT_LINES = (
    "def load_{topic}_{n}(path: Path, *, strict: bool = False) -> dict[str, int]:",
    '    raise ValueError(f"bad {topic} row {{row!r}}\\n")',
    "\treturn rows[{n}:]  # {part}",
    "tests/test_{topic}.py::test_case_{n} \x1b[32mPASSED\x1b[0m",
    'src/{topic}/core.py:{n}:    log.info("{part} done in %d ms", elapsed)',
    '{{"type": "user", "id": {n}, "cwd": "/srv/{topic}"}}',
)


@dataclass
class Session:
    """One transcript file to write."""

    agent: str
    cwd: str
    id: str
    start: float
    target_bytes: int
    truncated: bool = False

    def path(self, home: Path) -> Path:
        if self.agent == "claude":
            return home / ".claude/projects" / claude_slug(self.cwd) / f"{self.id}.jsonl"
        name = f"{utc(self.start):%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S}-{self.id}.jsonl"
        return home / ".codex/sessions" / name


@dataclass(frozen=True)
class Written:
    """A session as it ended up on disk."""

    session: Session
    path: Path
    size: int
    mtime: int

    def describe(self) -> Record:
        return {
            "agent": self.session.agent,
            "id": self.session.id,
            "bytes": self.size,
            "path": str(self.path),
        }


def utc(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def claude_slug(cwd: str) -> str:
    """Name Claude Code's folder for `cwd`; valid up to SLUG_LIMIT characters.

    The replacement works on UTF-16 units, so an emoji becomes two dashes.
    """
    return re.sub(r"[^A-Za-z0-9]", lambda m: "--" if ord(m[0]) > 0xFFFF else "-", cwd)


def uuid4(rng: random.Random) -> str:
    return str(uuid.UUID(int=rng.getrandbits(128), version=4))


def uuid7(rng: random.Random, seconds: float) -> str:
    """Make a time-ordered id, the kind Codex uses."""
    head = int(seconds * 1000) << 80 | 7 << 76 | rng.getrandbits(12) << 64
    return str(uuid.UUID(int=head | 2 << 62 | rng.getrandbits(62)))


class Text:
    """Random prompts, replies and tool output."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.sentences = [self._fill(SENTENCES) for _ in range(2_000)]
        self.log = "\n".join(self._fill(OUTPUT_LINES) for _ in range(20_000))

    def _fill(self, templates: tuple[str, ...]) -> str:
        rng = self.rng
        if rng.random() < 0.03:
            return rng.choice(NON_ASCII)
        return rng.choice(templates).format(
            topic=rng.choice(TOPICS), part=rng.choice(PARTS), n=rng.randrange(1, 900)
        )

    def title(self) -> str:
        return "{} the {} {}".format(*map(self.rng.choice, (VERBS, TOPICS, PARTS)))

    def prompt(self) -> str:
        lead = f"{self.rng.choice(NON_ASCII)} " if self.rng.random() < 0.2 else ""
        return f"{lead}{self.title()} (#{self.rng.randrange(1, 9_999)}). {self.prose(2)}"

    def prose(self, most: int) -> str:
        return " ".join(self.rng.choices(self.sentences, k=self.rng.randint(1, most)))

    def command(self) -> str:
        template = self.rng.choice(("pytest tests/test_{}.py", "rg -n {} src", "git diff src/{}"))
        return template.format(self.rng.choice(TOPICS))

    def output(self, most: int) -> str:
        size = min(int(self.rng.lognormvariate(7.6, 1.2)), most, 100_000)
        start = self.rng.randrange(len(self.log) - size)
        return self.log[start : start + size]


class Transcript:
    """Produces the records of one session; subclasses give each agent's shapes."""

    def __init__(self, session: Session, text: Text) -> None:
        self.session = session
        self.text = text
        self.rng = text.rng
        self.now = session.start

    def tick(self) -> str:
        self.now += self.rng.uniform(0.2, 12)
        return utc(self.now).isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def token(self, prefix: str) -> str:
        return f"{prefix}_{self.rng.getrandbits(96):024x}"

    def opening(self) -> Iterator[Record]:
        raise NotImplementedError

    def prompt(self) -> Iterator[Record]:
        raise NotImplementedError

    def tool_use(self, output: str) -> Iterator[Record]:
        raise NotImplementedError

    def reply(self) -> Iterator[Record]:
        raise NotImplementedError

    def render(self) -> bytes:
        """Add whole turns until the session reaches its target size."""
        target = self.session.target_bytes
        data = bytearray(encode(self.opening()))
        while True:
            data += encode(self.prompt())
            for _ in range(self.rng.randint(0, 12)):
                if len(data) >= target:
                    break
                data += encode(self.tool_use(self.text.output(target - len(data))))
            data += encode(self.reply())
            if len(data) >= target:
                break
        if self.session.truncated:
            last_line = data.rindex(b"\n", 0, -1) + 1
            del data[self.rng.randrange(last_line + 1, len(data) - 1) :]
        return bytes(data)


def encode(records: Iterator[Record]) -> bytes:
    lines = (json.dumps(r, ensure_ascii=False, separators=(",", ":")) + "\n" for r in records)
    return "".join(lines).encode()


class ClaudeTranscript(Transcript):
    parent: str | None = None

    def entry(self, role: str, message: Record, **extra: Any) -> Record:
        parent, self.parent = self.parent, uuid4(self.rng)
        return {
            "parentUuid": parent,
            "isSidechain": False,
            "userType": "external",
            "cwd": self.session.cwd,
            "sessionId": self.session.id,
            "version": "2.1.200",
            "gitBranch": "main",
            "type": role,
            "message": {"role": role, **message},
            "uuid": self.parent,
            "timestamp": self.tick(),
            **extra,
        }

    def assistant(self, block: Record, stop_reason: str | None) -> Record:
        message = {
            "id": self.token("msg"),
            "type": "message",
            "model": "claude-sonnet-4-6",
            "content": [block],
            "stop_reason": stop_reason,
            "usage": {
                "input_tokens": self.rng.randrange(90_000),
                "output_tokens": self.rng.randrange(2_000),
            },
        }
        return self.entry("assistant", message, requestId=self.token("req"))

    def opening(self) -> Iterator[Record]:
        if self.rng.random() < 0.15:
            yield {"type": "summary", "summary": self.text.title(), "leafUuid": uuid4(self.rng)}
        message_id = uuid4(self.rng)
        snapshot = {"messageId": message_id, "trackedFileBackups": {}, "timestamp": self.tick()}
        yield {"type": "file-history-snapshot", "messageId": message_id, "snapshot": snapshot}
        if self.rng.random() < 0.25:
            caveat = "<local-command-caveat>Local command output follows.</local-command-caveat>"
            yield self.entry("user", {"content": caveat}, isMeta=True)
            yield self.entry("user", {"content": "<command-name>/clear</command-name>"})

    def prompt(self) -> Iterator[Record]:
        prompt = self.text.prompt()
        as_blocks = self.rng.random() < 0.2
        content = [{"type": "text", "text": prompt}] if as_blocks else prompt
        yield self.entry("user", {"content": content})

    def tool_use(self, output: str) -> Iterator[Record]:
        if self.rng.random() < 0.3:
            thinking = {"thinking": self.text.prose(6), "signature": self.token("sig")}
            yield self.assistant({"type": "thinking", **thinking}, None)
        call = self.token("toolu")
        use = {"id": call, "name": "Bash", "input": {"command": self.text.command()}}
        yield self.assistant({"type": "tool_use", **use}, "tool_use")
        result = {"tool_use_id": call, "type": "tool_result", "content": output}
        detail = {"stdout": output, "stderr": "", "interrupted": False}
        yield self.entry("user", {"content": [result]}, toolUseResult=detail)

    def reply(self) -> Iterator[Record]:
        yield self.assistant({"type": "text", "text": self.text.prose(10)}, "end_turn")


class CodexTranscript(Transcript):
    def entry(self, kind: str, /, **payload: Any) -> Record:
        return {"timestamp": self.tick(), "type": kind, "payload": payload}

    def message(self, role: str, text: str) -> Record:
        block = {"type": "output_text" if role == "assistant" else "input_text", "text": text}
        return self.entry("response_item", type="message", role=role, content=[block])

    def opening(self) -> Iterator[Record]:
        cwd = self.session.cwd
        yield self.entry(
            "session_meta",
            id=self.session.id,
            timestamp=self.tick(),
            cwd=cwd,
            originator="codex_cli_rs",
            cli_version="0.130.0",
            source="cli",
            model_provider="openai",
            base_instructions={"text": "You are a coding agent working in a terminal. " * 250},
            git={"commit_hash": f"{self.rng.getrandbits(160):040x}", "branch": "main"},
        )
        yield self.message("developer", "<permissions>workspace-write</permissions>")
        if self.rng.random() < 0.5:
            rules = "<INSTRUCTIONS>\nRun the tests before committing.\n</INSTRUCTIONS>"
            yield self.message("user", f"# AGENTS.md instructions for {cwd}\n\n{rules}")
        yield self.message("user", f"<environment_context><cwd>{cwd}</cwd></environment_context>")

    def prompt(self) -> Iterator[Record]:
        prompt = self.text.prompt()
        yield self.entry(
            "turn_context",
            cwd=self.session.cwd,
            approval_policy="on-request",
            sandbox_policy={"type": "workspace-write"},
            model="gpt-5.4",
            summary="auto",
        )
        yield self.message("user", prompt)
        yield self.entry("event_msg", type="user_message", message=prompt, images=[])

    def tool_use(self, output: str) -> Iterator[Record]:
        if self.rng.random() < 0.3:
            summary = [{"type": "summary_text", "text": self.text.prose(3)}]
            blob = self.rng.randbytes(500).hex()
            yield self.entry(
                "response_item", type="reasoning", summary=summary, encrypted_content=blob
            )
        call = self.token("call")
        yield self.entry(
            "response_item",
            type="function_call",
            name="exec_command",
            arguments=json.dumps({"cmd": self.text.command()}),
            call_id=call,
        )
        yield self.entry("response_item", type="function_call_output", call_id=call, output=output)

    def reply(self) -> Iterator[Record]:
        reply = self.text.prose(10)
        yield self.entry("event_msg", type="agent_message", message=reply)
        yield self.message("assistant", reply)


def plan(rng: random.Random, project: str, scale: float) -> list[Session]:
    """Choose every session's agent, folder, start and size; PROJECT's come first."""
    mine = 2 * max(2, round(PROJECT_SESSIONS * scale / 2))
    total = max(mine, round(SESSIONS * scale))
    others = [f"{project}-old", f"{project}/docs"]
    others += [f"/home/dev/code/{topic}-{n}" for n in range(5) for topic in TOPICS]
    others = [cwd for cwd in others if claude_slug(cwd) != claude_slug(project)]
    largest = max(1_000_000, round(LARGEST_BYTES * scale))
    mu = math.log(MEAN_BYTES) - SIZE_SIGMA**2 / 2

    sessions = []
    for index in range(total):
        agent = AGENTS[index % 2]
        start = LAST_START - rng.uniform(0, 365 * DAY)
        sessions.append(
            Session(
                agent=agent,
                cwd=project if index < mine else rng.choice(others),
                id=uuid4(rng) if agent == "claude" else uuid7(rng, start),
                start=start,
                target_bytes=min(int(rng.lognormvariate(mu, SIZE_SIGMA)), largest // 2),
                truncated=index in (2, 3) or rng.randrange(TRUNCATED_EVERY) == 0,
            )
        )
    sessions[0].target_bytes = largest
    return sessions


def write(session: Session, home: Path, text: Text, used_mtimes: set[int]) -> Written:
    """Write one session, with a modification time no other session has."""
    kind = ClaudeTranscript if session.agent == "claude" else CodexTranscript
    transcript = kind(session, text)
    path = session.path(home)
    path.parent.mkdir(parents=True, exist_ok=True)
    size = path.write_bytes(transcript.render())
    mtime = math.ceil(transcript.now)
    while mtime in used_mtimes:
        mtime += 1
    used_mtimes.add(mtime)
    os.utime(path, (mtime, mtime))
    return Written(session, path, size, mtime)


def manifest(files: list[Written], project: str) -> Record:
    mine = [file for file in files if file.session.cwd == project]
    return {
        "sessions": len(files),
        "bytes": sum(file.size for file in files),
        "project": project,
        "counts": {agent: sum(file.session.agent == agent for file in mine) for agent in AGENTS},
        "newest": max(mine, key=lambda file: file.mtime).describe(),
        "largest": max(mine, key=lambda file: file.size).describe(),
        "truncated": [file.session.id for file in mine if file.session.truncated],
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("home", type=Path, metavar="HOME", help="a scratch home directory")
    parser.add_argument("project", type=Path, metavar="PROJECT", help="the project directory")
    parser.add_argument("--scale", type=float, default=1.0, metavar="F", help="default: 1")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
    args = parser.parse_args()

    home = args.home.resolve()
    project = str(args.project.resolve())
    if not 0 < args.scale < math.inf:
        parser.error("--scale must be a positive number")
    if len(claude_slug(f"{project}/docs")) > SLUG_LIMIT:
        parser.error("PROJECT is too long: Claude Code would hash its folder name")
    for store in (home / ".claude/projects", home / ".codex/sessions"):
        if store.exists():
            parser.error(f"{store} already exists; use a fresh HOME")

    rng = random.Random(args.seed)
    sessions = plan(rng, project, args.scale)
    text = Text(rng)
    used_mtimes: set[int] = set()
    files = [write(session, home, text, used_mtimes) for session in sessions]
    print(json.dumps(manifest(files, project)))


if __name__ == "__main__":
    main()
