"""Listing folders quickly, and reading files from either end in bounded memory."""

import os
import time
from collections.abc import Iterator
from typing import BinaryIO

MAX_LINE_BYTES = 16_000_000  # above a prompt with several pasted images
_BLOCK_BYTES = 1 << 16
_SETTLED_NS = 3 * 10**9  # some file systems keep times to two seconds

Line = tuple[int, bytes | None]  # where it starts, and None if it is too long

_listings: dict[str, tuple[int, list[str]]] = {}


def children(folder: str) -> list[str]:
    """List the paths in `folder`. The list is cached until the folder changes."""
    try:
        changed = os.stat(folder).st_mtime_ns
        known = _listings.get(folder)
        if known and known[0] == changed:
            return known[1]
        settled = time.time_ns() - changed > _SETTLED_NS
        paths = [f"{folder}{os.sep}{name}" for name in os.listdir(folder)]
    except (FileNotFoundError, NotADirectoryError):
        return []
    if settled:  # or a file could yet be added within the same tick
        _listings[folder] = changed, paths
    return paths


def lines_forward(file: BinaryIO, start: int = 0) -> Iterator[Line]:
    """Yield each line from `start`, with its offset and its line ending."""
    file.seek(start)
    while line := file.readline(MAX_LINE_BYTES + 1):
        if len(line) <= MAX_LINE_BYTES:
            yield start, line
            start += len(line)
            continue
        while line and not line.endswith(b"\n"):
            line = file.readline(_BLOCK_BYTES)
        yield start, None
        start = file.tell()


def lines_backward(file: BinaryIO, end: int | None = None) -> Iterator[Line]:
    """Yield the same lines, last first. The caller may seek in the file between two of them."""
    top = end = file.seek(0, os.SEEK_END) if end is None else end
    while top > 0:
        bottom = max(0, top - _BLOCK_BYTES)
        file.seek(bottom)
        block = file.read(top - bottom)
        while end > 0:
            cut = block.rfind(b"\n", 0, end - 1 - bottom)
            if cut < 0 < bottom:
                break
            start = bottom + cut + 1
            if end - start > MAX_LINE_BYTES:
                yield start, None
            elif end <= top:
                yield start, block[start - bottom : end - bottom]
            else:
                file.seek(start)
                yield start, file.read(end - start)
            end = start
        top = bottom
