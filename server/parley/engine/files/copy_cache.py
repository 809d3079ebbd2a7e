"""The cache of project copies, which a later run updates instead of copying every file.

A run takes a copy by moving it into a temporary folder, and moves it back when it ends. So no two
runs share a copy, and a crash leaves only a temporary folder.
"""

import hashlib
import json
import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

from parley.core.files import private_folder, replace_file
from parley.core.paths import data_folder

MIN_FILES = 500  # a smaller copy is made again in no time
MAX_COPIES = 12
MAX_BYTES = 5 * 10**9
MAX_DAYS = 7

CopySource = Literal["disk", "git"]  # where its files came from
# By name: the version of the original, and the stamp of the file that was written from it.
Records = dict[str, tuple[str | None, str]]

# A copy is a folder, with its records in NAME.json. Its name has when it was kept, in nanoseconds,
# its size in bytes, its project and its kind.
_NAME = re.compile(r"(?P<time>\d+)-(?P<size>\d+)-(?P<project>\w+)-(?P<kind>\w+)")


def take(root: Path, kind: CopySource, folder: Path) -> Records:
    """Move the project's newest copy to `folder`, if there is one, and return its records."""
    for name in _names():
        if (name["project"], name["kind"]) == (_key(root), kind):
            kept = _cache_folder() / name[0]
            with suppress(OSError, ValueError, TypeError, AttributeError):  # taken, or damaged
                stored = json.loads(kept.with_suffix(".json").read_bytes())
                records = {file: (version, stamp) for file, (version, stamp) in stored.items()}
                if not kept.is_symlink():
                    kept.rename(folder)
                    _discard(name[0])
                    return records
    return {}


def put(root: Path, kind: CopySource, folder: Path, records: Records, size: int) -> None:
    """Move `folder` into the cache, unless it alone is more than the cache may hold."""
    if size <= MAX_BYTES:
        kept = private_folder(_cache_folder()) / f"{time.time_ns()}-{size}-{_key(root)}-{kind}"
        replace_file(kept.with_suffix(".json"), json.dumps(records), durable=False)
        folder.rename(kept)
        trim()


def trim() -> None:
    """Discard the copies that are too old, and the oldest of those that are over the limits."""
    room = MAX_BYTES
    for number, name in enumerate(_names()):
        room -= int(name["size"])
        days = abs(time.time_ns() - int(name["time"])) / (86_400 * 10**9)
        if number >= MAX_COPIES or room < 0 or days > MAX_DAYS:
            _discard(name[0])


def clear(root: Path | None = None) -> None:
    """Discard one project's copies, or all."""
    for name in _names():
        if root is None or name["project"] == _key(root):
            _discard(name[0])


def temporary_root() -> Path:
    """The folder that holds all temporary folders."""
    return data_folder() / "copies"


def _discard(name: str) -> None:
    """Turn a copy into an abandoned temporary folder, which is deleted later."""
    kept = _cache_folder() / name
    with suppress(OSError):  # a run has taken it
        if kept.is_symlink():
            kept.unlink()
        else:
            kept.rename(private_folder(temporary_root()) / name)
    with suppress(OSError):
        kept.with_suffix(".json").unlink()


def _names() -> list[re.Match[str]]:
    """The parsed names of the cached copies, newest first."""
    stems = {path.stem for path in _cache_folder().glob("*")}
    return sorted(filter(None, map(_NAME.fullmatch, stems)), key=lambda name: -int(name["time"]))


def _key(root: Path) -> str:
    return hashlib.sha256(os.fsencode(root)).hexdigest()[:16]


def _cache_folder() -> Path:
    return data_folder() / "kept-copies-v1"
