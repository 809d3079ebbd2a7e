"""The record of what Parley wrote, which is all that it may replace or remove.

One copy is in the project, for teammates. One is in the user's data folder: where the generated
files are git-ignored, a pull brings a newer record but leaves the older files.
"""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from pydantic import Field, TypeAdapter

from parley.convert.tree import Tree
from parley.core.errors import ParleyError, UsageError, too_new
from parley.core.files import private_folder, read_text, replace_file
from parley.core.paths import data_folder

FILE = ".parley-convert.lock"
VERSION = 2  # the first did not list the chosen targets
UNCHOSEN = "*"  # listed with a source's targets if they are all agents only by default

_KEY = r'"([^"\\\x00-\x1f]|\\["\\bfnrt]|\\u[0-9a-f]{4})*"'
_Part = Annotated[str, Field(pattern=rf"^(file|block [a-z]+|[0-9a-z]+ \[{_KEY}(, {_KEY})*\])$")]
_Row = tuple[str, _Part, str, frozenset[str], frozenset[str], bool]


@dataclass(frozen=True)
class Mark:
    source: str
    owners: frozenset[str]  # targets; `target+hooks` for what is converted only on request
    digests: frozenset[str]
    created: bool = False  # the file was not there before, so it goes with its last part

    def __or__(self, other: "Mark") -> "Mark":
        return Mark(
            self.source,
            self.owners | other.owners,
            self.digests | other.digests,
            self.created or other.created,
        )


Marks = dict[str, dict[str, Mark]]  # by path, then by part


@dataclass
class Record:
    local: Path
    shared: Path | None
    marks: Marks = field(default_factory=dict)
    targets: set[tuple[str, str]] = field(default_factory=set)  # each with its source
    chosen: dict[str, set[str]] = field(default_factory=dict)  # by source. Some may own nothing

    @classmethod
    def load(cls, tree: Tree, *, user: bool) -> "Record":
        name = hashlib.sha256(os.fsencode(tree.root)).hexdigest()[:16] + "-user" * user
        record = cls(data_folder() / "convert" / name / FILE, None if user else tree.root / FILE)
        if record.shared and record.shared.is_symlink():
            raise UsageError(f"{FILE} is a link.", "Remove it.")
        files = [file for file in (record.shared, record.local) if file and file.exists()]
        for rank, (text, file) in enumerate({read_text(file): file for file in files}.items()):
            chosen, rows = _parse(text, file)
            if not rank and (user or (record.shared and record.shared.exists())):
                record.chosen = chosen
            for path, part, mark in rows:
                parts = record.marks.setdefault(path, {})
                parts[part] = parts[part] | mark if part in parts else mark
                if not rank:  # this machine's past must not change what a teammate would get
                    record.targets |= {(mark.source, owner) for owner in mark.owners}
        return record

    def audience(self, source: str) -> set[str]:
        """The targets that `source` has been converted for."""
        owners = {owner for origin, owner in self.targets if origin == source and "+" not in owner}
        return owners | self.chosen.get(source, set())

    def save(self, marks: Marks) -> None:
        chosen = {source: sorted(self.chosen[source]) for source in sorted(self.chosen)}
        header = {"version": VERSION, "about": "What `parley convert` wrote.", "to": chosen}
        lines = [json.dumps(header)]
        lines += [
            json.dumps(
                [path, part, mark.source, sorted(mark.owners), sorted(mark.digests), mark.created]
            )
            for path in sorted(marks)
            for part, mark in sorted(marks[path].items())
        ]
        text = "\n".join(lines) + "\n"
        for file, mode in ((self.local, 0o600), (self.shared, 0o644)):
            try:
                if file and (file.read_text("utf-8-sig") != text if file.exists() else lines[1:]):
                    private_folder(file.parent)
                    replace_file(file, text, mode)
            except OSError as cause:
                remedy = "Check free space and permissions, and convert again."
                raise ParleyError(f"Cannot write {file}: {cause.strerror}.", remedy) from cause


def _parse(text: str, file: Path) -> tuple[dict[str, set[str]], list[tuple[str, str, Mark]]]:
    """One JSON value a line, so that git can merge it. After a conflict, both sides count."""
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
        return chosen, [(row[0], row[1], Mark(*row[2:])) for row in rows]
    raise UsageError(f"{file} is damaged.", "Restore it from git, or delete it.")
