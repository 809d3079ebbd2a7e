"""The lock file. It lists what Parley wrote, which is all that Parley may replace or remove.

One copy is in the project, for teammates. Another is in the user's data folder, because where git
ignores the generated files, a pull brings a newer lock but leaves the older files.

Markers in the files would not do: binary files and JSON entries cannot carry one, and a marker does
not show an edit.
"""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from pydantic import Field, TypeAdapter

from parley.convert.tree import FileTree
from parley.core.errors import ParleyError, UsageError, too_new
from parley.core.files import private_folder, read_text, replace_file
from parley.core.paths import data_folder

LOCK_FILE_NAME = ".parley-convert.lock"
VERSION = 2  # the first did not list the chosen targets
UNCHOSEN = "*"  # listed with a source's targets if they are all agents only by default

_KEY = r'"([^"\\\x00-\x1f]|\\["\\bfnrt]|\\u[0-9a-f]{4})*"'
_Part = Annotated[str, Field(pattern=rf"^(file|block [a-z]+|[0-9a-z]+ \[{_KEY}(, {_KEY})*\])$")]
_Row = tuple[str, _Part, str, frozenset[str], frozenset[str], bool]


@dataclass(frozen=True)
class LockEntry:
    """The lock's entry for one generated part: its source, its targets and its digests."""

    source: str
    owners: frozenset[str]  # targets; `target+hooks` for what is converted only on request
    digests: frozenset[str]
    created: bool = False  # the file was not there before, so it goes with its last part

    def __or__(self, other: "LockEntry") -> "LockEntry":
        return LockEntry(
            self.source,
            self.owners | other.owners,
            self.digests | other.digests,
            self.created or other.created,
        )


LockEntries = dict[str, dict[str, LockEntry]]  # by path, then by part


@dataclass
class LockFile:
    """The two copies of the lock file, merged."""

    local: Path
    shared: Path | None
    entries: LockEntries = field(default_factory=dict)
    targets: set[tuple[str, str]] = field(default_factory=set)  # (source, owner) of each entry
    chosen: dict[str, set[str]] = field(default_factory=dict)  # all targets, by source

    @classmethod
    def load(cls, tree: FileTree, *, user: bool) -> "LockFile":
        name = hashlib.sha256(os.fsencode(tree.root)).hexdigest()[:16]
        if user:
            name += "-user"
        lock = cls(
            data_folder() / "convert" / name / LOCK_FILE_NAME,
            None if user else tree.root / LOCK_FILE_NAME,
        )
        if lock.shared and lock.shared.is_symlink():
            raise UsageError(f"{LOCK_FILE_NAME} is a link.", "Remove it.")
        files = [file for file in (lock.shared, lock.local) if file and file.exists()]
        for rank, (text, file) in enumerate({read_text(file): file for file in files}.items()):
            chosen, rows = _parse(text, file)
            is_first = rank == 0
            if is_first and (user or (lock.shared and lock.shared.exists())):
                lock.chosen = chosen
            for path, part, entry in rows:
                parts = lock.entries.setdefault(path, {})
                parts[part] = parts[part] | entry if part in parts else entry
                if is_first:  # this machine's past must not change what a teammate would get
                    lock.targets |= {(entry.source, owner) for owner in entry.owners}
        return lock

    def targets_of(self, source: str) -> set[str]:
        """The targets that `source` has been converted for."""
        owners = {owner for origin, owner in self.targets if origin == source and "+" not in owner}
        return owners | self.chosen.get(source, set())

    def save(self, entries: LockEntries) -> None:
        chosen = {source: sorted(self.chosen[source]) for source in sorted(self.chosen)}
        header = {"version": VERSION, "about": "What `parley convert` wrote.", "to": chosen}
        lines = [json.dumps(header)]
        lines += [
            json.dumps(
                [
                    path,
                    part,
                    entry.source,
                    sorted(entry.owners),
                    sorted(entry.digests),
                    entry.created,
                ]
            )
            for path in sorted(entries)
            for part, entry in sorted(entries[path].items())
        ]
        text = "\n".join(lines) + "\n"
        for file, mode in ((self.local, 0o600), (self.shared, 0o644)):
            try:
                if file and _needs_writing(file, text, has_entries=len(lines) > 1):
                    private_folder(file.parent)
                    replace_file(file, text, mode)
            except OSError as cause:
                remedy = "Check free space and permissions, and convert again."
                raise ParleyError(f"Cannot write {file}: {cause.strerror}.", remedy) from cause


def _needs_writing(file: Path, text: str, *, has_entries: bool) -> bool:
    return file.read_text("utf-8-sig") != text if file.exists() else has_entries


def _parse(text: str, file: Path) -> tuple[dict[str, set[str]], list[tuple[str, str, LockEntry]]]:
    """Parse the chosen targets and the entries of a lock file.

    It has one JSON value a line, so that git can merge it. After a merge conflict both sides count.
    """
    lines = [line for line in text.splitlines() if line.startswith(("[", "{"))]
    with suppress(ValueError, TypeError, LookupError, RecursionError):
        values = json.loads(f"[{','.join(lines)}]")
        headers = [value for value in values if isinstance(value, dict)]
        if max(header["version"] for header in headers) > VERSION:
            raise too_new(file)
        chosen: dict[str, set[str]] = {}
        for header in headers:
            given = TypeAdapter(dict[str, set[str]]).validate_python(header.get("to", {}))
            chosen |= {source: to | chosen.get(source, set()) for source, to in given.items()}
        rows = TypeAdapter(list[_Row]).validate_python([v for v in values if v not in headers])
        return chosen, [(row[0], row[1], LockEntry(*row[2:])) for row in rows]
    raise UsageError(f"{file} is damaged.", "Restore it from git, or delete it.")
