"""Reading Codex's rollout files. One may be compressed, and may continue from part of another."""

import io
import os
import re
import sys
from collections.abc import Callable, Iterable
from typing import BinaryIO

from parley.adapters.sessions.base import StoreError
from parley.adapters.sessions.jsonl import parsed

COMPRESSED = ".jsonl.zst"
MAX_BYTES = 1_000_000_000  # of a session that has to be put together in memory

# rollout-TIME-THREAD.jsonl, or THREAD_FILE once the user has gone back in the thread.
_IDS = re.compile(r"([\w-]{36})(?:_([\w-]{36}))?\.jsonl(?:\.zst)?$")
_ID_LENGTH = 36
_LOST = b"the earlier file is gone\n"  # no record, so it shows as a gap


def thread_of(path: str) -> str:
    """Return the thread id in a rollout's file name."""
    # Every listing asks this of every file, and a search would take most of its time.
    last_id = path.rfind(".jsonl") - _ID_LENGTH
    is_second = path[last_id - 1 : last_id] == "_"
    ids = _IDS.match(path, last_id - 1 - _ID_LENGTH if is_second else last_id)
    return ids[1] if ids else path


def latest_by_thread(paths: Iterable[str]) -> dict[str, str]:
    """Return each thread's latest file.

    Names sort by time. While a file is being compressed, both forms exist.
    """
    in_order = sorted(paths, key=lambda path: (path.removesuffix(".zst"), path.endswith("l")))
    return {thread_of(path): path for path in in_order}


def read(path: str, size: int) -> bytes:
    """Read up to `size` bytes from the start of a rollout, decompressing it if necessary."""
    if not path.endswith(COMPRESSED):
        with open(path, "rb") as file:
            return file.read(min(size, os.fstat(file.fileno()).st_size))
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    try:
        with zstd.open(path) as unpacked:
            return unpacked.read(size)
    except (zstd.ZstdError, EOFError) as cause:
        raise StoreError("it cannot be decompressed") from cause


def open_whole(path: str, others: Callable[[], Iterable[str]]) -> BinaryIO:
    """Open a rollout with the history that it inherits inserted after its first record."""
    if not path.endswith(COMPRESSED):
        file = open(path, "rb")  # noqa: SIM115 (the caller closes it)
        if b'"history_base"' not in file.readline(1 << 20):
            return file
        file.close()
    first, _, rest = read(path, MAX_BYTES).partition(b"\n")
    pieces = [rest]
    opening = first
    seen = {path}
    while base := _base(opening):
        earlier = next((other for other in others() if _file_id(other) == base[0]), None)
        if earlier is None or earlier in seen:
            pieces.append(_LOST)
            break
        seen.add(earlier)
        opening, _, rest = read(earlier, min(base[1], MAX_BYTES)).partition(b"\n")
        pieces.append(rest)
    if sum(map(len, pieces)) + len(first) + 1 >= MAX_BYTES:
        raise StoreError(f"it holds over {MAX_BYTES // 10**6:,} MB")
    return io.BytesIO(b"".join([first, b"\n", *reversed(pieces)]))


def _base(first_line: bytes) -> tuple[str, int] | None:
    """Return the id of the file that this one continues, and how many of its bytes count."""
    match parsed(first_line):
        case {"payload": {"history_base": {"thread_id": str(name), "end_byte_offset": int(end)}}}:
            return name, max(end, 0)
    return None


def _file_id(path: str) -> str | None:
    ids = _IDS.search(path)
    return (ids[2] or ids[1]) if ids else None
