"""A store in which each session is a file of JSON lines that only grows."""

import json
import os
import re
import stat
import time
import zlib
from abc import abstractmethod
from array import array
from collections.abc import Container, Iterable, Iterator, Mapping
from itertools import islice, takewhile
from typing import Any, BinaryIO, ClassVar

from parley.adapters.sessions.base import (
    FoundSession,
    NewTurns,
    ScanScope,
    SessionHeader,
    SessionStore,
    SessionTurn,
    StoreError,
)
from parley.adapters.sessions.files import Line, children, lines_backward, lines_forward
from parley.adapters.sessions.turns import (
    GAP,
    is_parleys_prompt,
    with_verified_answers,
    with_verified_answers_backward,
    without_repeated_stops,
)

Record = dict[str, Any]
PlacedRecord = tuple[int, Record | None]  # where its line starts, and None if it cannot be read
Facts = Mapping[str, object]  # any of id, folder, branch, title, topic (a model's title) and hidden

SLUG_LIMIT = 200
_TAIL_BYTES = 32_000
_OPENING_BYTES = 64_000
_MARKED_BYTES = 256


class JsonlStore(SessionStore):
    """The base class of the stores that keep each session in one file of JSON lines."""

    # The facts that late records can change, each with bytes that such a record's line holds.
    late_facts: ClassVar[Mapping[str, bytes]] = {}

    @abstractmethod
    def files(self, scope: ScanScope) -> Iterable[str]:
        """Return the paths of the session files that may be in `scope`."""

    @abstractmethod
    def facts(self, record: Record) -> Facts:
        """Return what one record says about its session, such as the folder or the title."""

    @abstractmethod
    def turns(self, record: Record) -> Iterable[SessionTurn]:
        """Return the turns in one record. A record of an unknown kind has none."""

    def facts_from_path(self, path: str) -> Facts:
        """Return the facts that the file's path gives, for when the records lack them."""
        return {"id": os.path.basename(path).removesuffix(".jsonl")}

    def open(self, key: str) -> BinaryIO:
        """Open the session's records as JSON lines, however they are stored."""
        return open(key, "rb")

    def current_records(self, file: BinaryIO) -> Iterator[PlacedRecord]:
        """Yield the records that the user has not undone, last first."""
        return records(lines_backward(file))

    def scan(self, scope: ScanScope, ignored: Container[str]) -> Iterator[FoundSession]:
        for path in [path for path in self.files(scope) if path not in ignored]:
            try:
                status = os.stat(path)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError as error:
                yield FoundSession(path, 0, 0, error.strerror)
                continue
            if stat.S_ISREG(status.st_mode):
                yield FoundSession(path, status.st_mtime_ns, status.st_size)

    def header(self, key: str) -> SessionHeader | None:
        facts: dict[str, object] = {}
        title = None
        readable = False
        spoken = False
        with self.open(key) as file:
            for _, record in records(lines_forward(file)):
                readable |= record is not None
                facts = _non_empty(self.facts(record)) | facts if record else facts
                turns = self._turns(record)
                spoken |= any(turn.role != "stop" for turn in turns)
                title = title or next((turn.text for turn in turns if turn.role == "user"), None)
                if facts.get("hidden") or (title and ("folder" in facts or self.folder(key))):
                    break
            size = file.seek(0, os.SEEK_END)
            if not readable:
                raise StoreError("it has no readable record" if size else "it is empty")
            if facts.get("hidden") or not spoken or is_parleys_prompt(title or ""):
                return None
            facts = _non_empty(self.facts_from_path(key)) | facts | self._latest_facts(file, size)
        if "folder" not in facts:
            raise StoreError("it names no folder")
        name = facts.get("title") or facts.get("topic") or title or ""
        branch = facts.get("branch")
        return SessionHeader(
            str(facts["id"]), str(facts["folder"]), str(name), str(branch or "") or None, size
        )

    def forward(self, key: str) -> Iterator[SessionTurn]:
        return with_verified_answers(without_repeated_stops(self._forward(key), keep=-1))

    def backward(self, key: str) -> Iterator[SessionTurn]:
        return with_verified_answers_backward(without_repeated_stops(self._backward(key), keep=0))

    def _forward(self, key: str) -> Iterator[SessionTurn]:
        with self.open(key) as file:
            starts = array("q", (start for start, _ in self.current_records(file)))
            for start in reversed(starts):
                for _, line in islice(lines_forward(file, start), 1):
                    yield from self._turns(parsed(line))

    def _backward(self, key: str) -> Iterator[SessionTurn]:
        with self.open(key) as file:
            for _, record in self.current_records(file):
                yield from reversed(self._turns(record))

    def turns_since(self, key: str, mark: str = "") -> NewTurns:
        with self.open(key) as file:
            start = int(mark.partition(":")[0] or 0)
            start = start if mark == _position_mark(file, start) else 0
            end, last = next(lines_backward(file), (0, None))
            if last and last.endswith(b"\n"):  # or it is read again, once it is whole
                end += len(last)
            return NewTurns(
                self._turns_from(key, start), _position_mark(file, end), from_start=start == 0
            )

    def _turns_from(self, key: str, start: int) -> Iterator[SessionTurn]:
        with self.open(key) as file:
            for _, record in records(lines_forward(file, start)):
                yield from self._turns(record)

    def _turns(self, record: Record | None) -> list[SessionTurn]:
        return [GAP] if record is None else list(self.turns(record))

    def _latest_facts(self, file: BinaryIO, size: int) -> dict[str, object]:
        """Return the latest values of the facts that can change during a session."""
        revised: dict[str, object] = {}
        if not self.late_facts:
            return revised
        tail = takewhile(
            lambda line: line[0] + len(line[1] or b"") >= size - _TAIL_BYTES,
            lines_backward(file, size),
        )
        self._add_facts(revised, tail)
        if size > _TAIL_BYTES and not revised.keys() & {"title", "topic"}:
            # A session is mostly named after its first reply.
            opening = list(takewhile(lambda line: line[0] < _OPENING_BYTES, lines_forward(file)))
            self._add_facts(revised, reversed(opening))
        return revised

    def _add_facts(self, revised: dict[str, object], latest_first: Iterable[Line]) -> None:
        for _, line in latest_first:
            for name, sign in self.late_facts.items():
                if name not in revised and line and sign in line:
                    facts = _non_empty(self.facts(parsed(line) or {}))
                    if name in facts:
                        revised[name] = facts[name]


def begins_turn(turns: Iterable[SessionTurn]) -> bool:
    """Whether these turns include a prompt, as opposed to an answer to a tool."""
    return any(turn.role == "user" and not turn.is_answer for turn in turns)


def records(lines: Iterable[Line]) -> Iterator[PlacedRecord]:
    """Parse lines as records, with None for a damaged one.

    A line still being written is skipped.
    """
    for start, line in lines:
        record = parsed(line)
        if record is not None or line is None or (line.endswith(b"\n") and not line.isspace()):
            yield start, record


def parsed(data: bytes | None) -> Record | None:
    """Parse a JSON object, or return None."""
    try:
        record = json.loads(data or b"")
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def current_branch(store: JsonlStore, file: BinaryIO) -> Iterator[PlacedRecord]:
    """Yield the records on the current branch of a log that is a tree, last first.

    A prompt's parent shows where the user went back to. Only prompts are followed, because parallel
    tool calls also make branches, and all of those count.
    """
    placed = records(lines_backward(file))
    parent = None
    intact = True
    while item := next(placed, None):
        start, record = item
        if record and "uuid" in record and not record.get("isSidechain"):
            if intact and parent not in (None, record["uuid"]):
                if end := _end_of(file, parent, start):
                    placed = records(lines_backward(file, end))
                    parent = None
                    continue
                intact = False  # each parent that is lost costs a pass through the file
            parent = record.get("parentUuid") if begins_turn(store.turns(record)) else None
        yield item


def _end_of(file: BinaryIO, uuid: object, before: int) -> int | None:
    wanted = json.dumps(uuid).encode()
    for start, line in lines_backward(file, before):
        if line and wanted in line and (parsed(line) or {}).get("uuid") == uuid:
            return start + len(line)
    return None


def slug(folder: str) -> str:
    """Turn a folder's path into a name as the agents' JavaScript does, by UTF-16 units."""
    return re.sub(r"[^A-Za-z0-9]", lambda match: "--" if ord(match[0]) > 0xFFFF else "-", folder)


def project_folders(projects: str, scope: ScanScope) -> list[str]:
    """Return the folders in `projects` that are named after the scope's folders.

    A long name ends in a hash, so only its start is compared.
    """
    if scope.everywhere:
        return children(projects)
    names = {slug(folder)[:SLUG_LIMIT].lower() for folder in scope.folders}
    start = len(projects) + 1
    return [path for path in children(projects) if path[start:][:SLUG_LIMIT].lower() in names]


def jsonl_files(folders: Iterable[str], *other_endings: str) -> list[str]:
    """Return the files in `folders` that end in .jsonl or one of `other_endings`."""
    return [path for path in children_of(folders) if path.endswith((".jsonl", *other_endings))]


def children_of(folders: Iterable[str]) -> list[str]:
    """List the paths in all of `folders`.

    A folder that cannot be listed, as `sudo` leaves some, counts as one unreadable session.
    """
    paths = []
    for folder in folders:
        try:
            paths += children(folder)
        except OSError:
            paths.append(folder if folder.endswith("*.jsonl") else f"{folder}{os.sep}*.jsonl")
    return paths


def new_id() -> str:
    import uuid

    return str(uuid.uuid4())


def timestamp(later_ms: int = 0) -> str:
    """Return the time `later_ms` from now in ISO format, in UTC."""
    seconds, milliseconds = divmod(time.time_ns() // 10**6 + later_ms, 1000)
    return time.strftime(f"%Y-%m-%dT%H:%M:%S.{milliseconds:03}Z", time.gmtime(seconds))


def json_lines(items: Iterable[Record]) -> str:
    return "".join(f"{json.dumps(i, ensure_ascii=False, separators=(',', ':'))}\n" for i in items)


def _non_empty(facts: Facts) -> dict[str, object]:
    return {name: fact for name, fact in facts.items() if fact and isinstance(fact, str | bool)}


def _position_mark(file: BinaryIO, end: int) -> str:
    """Return an offset with a checksum of the bytes before it, to detect a rewritten file."""
    start = file.seek(max(0, end - _MARKED_BYTES))
    return f"{end}:{zlib.crc32(file.read(end - start))}"
