"""aider: one Markdown file in the project, to which every session there is appended."""

import os
import re
import time
from collections.abc import Container, Iterable, Iterator, Mapping
from functools import partial
from itertools import groupby, pairwise, takewhile
from pathlib import Path

from parley.adapters.discovery import find_program, search_path
from parley.adapters.sessions.base import (
    FoundSession,
    Role,
    ScanScope,
    SessionHeader,
    SessionStore,
    SessionTurn,
    StoreError,
)
from parley.adapters.sessions.files import Line, lines_backward, lines_forward
from parley.adapters.sessions.turns import GAP, text_turns

_START = re.compile(rb"(?:\xef\xbb\xbf)?# aider chat started at (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)")
_MARKS: dict[Role, bytes] = {"user": b"####", "output": b">"}
_EDITED = re.compile(r"^Applied edit to (.+)", re.MULTILINE)
_AIDER_COMMAND = re.compile(r"/(?!ask |code |architect )[\w-]+(\s|$)")


class AiderStore(SessionStore):
    """Reads aider's sessions. A key is a session's offset in the file, and the project's folder."""

    in_projects = True
    writable = False

    def __init__(self, env: Mapping[str, str]) -> None:
        self.home = env.get("AIDER_CHAT_HISTORY_FILE") or ".aider.chat.history.md"

    def scan(self, scope: ScanScope, ignored: Container[str]) -> Iterator[FoundSession]:
        for folder in dict.fromkeys(map(os.path.realpath, scope.folders)):
            path = os.path.join(folder, self.home)
            # A repository could ship a link to another project's conversations.
            if not os.path.isfile(path) or os.path.islink(path):
                continue
            if _is_tracked(path):
                yield FoundSession(path, 0, 0, "git tracks it, so it may be someone else's")
                continue
            with open(path, "rb") as file:
                starts = [
                    (at, m[1])
                    for at, line in lines_forward(file)
                    if (m := _match_session_start(line))
                ]
                status = os.fstat(file.fileno())
            if status.st_size and not starts:
                yield FoundSession(path, 0, 0, f"no session starts in {self.home}")
            for (start, began), (end, following) in pairwise([*starts, (status.st_size, b"")]):
                updated = _parse_time_ns(began) if following else status.st_mtime_ns
                if (key := f"{start}:{folder}") not in ignored:
                    yield FoundSession(key, updated, end - start)

    def header(self, key: str) -> SessionHeader | None:
        title = next((turn.text for turn in self.forward(key) if turn.role == "user"), None)
        path, start = self._file_and_offset(key)
        with open(path, "rb") as file:
            began = _match_session_start(next(lines_forward(file, start), (0, None))[1])
        if not began:
            raise StoreError("it has just been rewritten")
        if not title:
            return None
        name = re.sub(r"\D", "-", began[1].decode())
        return SessionHeader(name, key.partition(":")[2], title, None, self._end(key) - start)

    def forward(self, key: str) -> Iterator[SessionTurn]:
        for role, lines in self._blocks_by_speaker(key, self._lines(key)):
            yield from _parse_turns(role, lines)

    def backward(self, key: str) -> Iterator[SessionTurn]:
        path, start = self._file_and_offset(key)
        with open(path, "rb") as file:
            own = takewhile(lambda line: line[0] > start, lines_backward(file, self._end(key)))
            for role, lines in self._blocks_by_speaker(key, own):
                yield from reversed(list(_parse_turns(role, lines[::-1])))

    def resume_id(self, session: str) -> str:
        return "latest"  # it can only restore the whole file

    def args_to_show(self, file: Path) -> tuple[str, ...]:
        return "--read", str(file)

    def _blocks_by_speaker(
        self, key: str, lines: Iterable[Line]
    ) -> Iterator[tuple[Role, list[bytes]]]:
        # Two spaces at the end tell aider's marks from a model's, unless an editor trimmed them.
        first = next((line for _, line in self._lines(key) if _role_of_line(line) in _MARKS), None)
        speaker = partial(
            _role_of_line, ending=b"  " if _role_of_line(first, b"  ") in _MARKS else b""
        )
        for role, passage in groupby((line for _, line in lines), speaker):
            yield role, [line or b"" for line in passage]

    def _file_and_offset(self, key: str) -> tuple[str, int]:
        start, _, folder = key.partition(":")
        return os.path.join(folder, self.home), int(start)

    def _lines(self, key: str) -> Iterator[Line]:
        path, start = self._file_and_offset(key)
        with open(path, "rb") as file:
            lines = lines_forward(file, start)
            next(lines, None)
            yield from takewhile(lambda line: not _match_session_start(line[1]), lines)

    def _end(self, key: str) -> int:
        ends = (start + len(line or b"") for start, line in self._lines(key))
        return max(ends, default=self._file_and_offset(key)[1])


def _is_tracked(path: str) -> bool:
    """Whether git tracks the file. No program that the repository configures is run."""
    import subprocess

    if not (git := find_program("git", search_path(None))):
        return False
    folder, name = os.path.split(path)
    env = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
    listed = subprocess.run(
        [git, "-c", "core.fsmonitor=false", "ls-files", "--", f":(icase,literal){name}"],
        cwd=folder,
        env=env | {"GIT_ALLOW_PROTOCOL": "none"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    return bool(listed.stdout)


def _match_session_start(line: bytes | None) -> re.Match[bytes] | None:
    return _START.match(line) if line else None


def _parse_time_ns(local_time: bytes) -> int:
    year, month, day, hour, minute, second = map(int, re.findall(rb"\d+", local_time))
    try:
        return int(time.mktime((year, month, day, hour, minute, second, 0, 0, -1))) * 10**9
    except (OverflowError, ValueError):
        return 0


def _role_of_line(line: bytes | None, ending: bytes = b"") -> Role:
    if line is None:
        return "gap"
    if line.rstrip(b"\r\n").endswith(ending):
        for role, mark in _MARKS.items():
            if line.startswith(mark + b" "):
                return role
    return "assistant"


def _parse_turns(role: Role, lines: list[bytes]) -> Iterator[SessionTurn]:
    skip = len(_MARKS[role]) + 1 if role in _MARKS else 0
    text = b"\n".join(line[skip:].rstrip() for line in lines).decode(errors="replace")
    if role == "gap":
        yield GAP
    elif role == "output":  # the rest is its banner, questions and token counts
        yield from (SessionTurn("call", f"edit {path}", (path,)) for path in _EDITED.findall(text))
    else:
        yield from text_turns(
            "call" if role == "user" and _AIDER_COMMAND.match(text) else role, text
        )
