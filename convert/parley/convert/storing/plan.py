"""Plan, then apply. A part is changed only if it is absent, or is as Parley left it."""

import difflib
import hashlib
import os
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from parley.convert.pack import Pack
from parley.convert.storing.containers import Container, Settings, container, is_signed
from parley.convert.storing.outputs import Entry, File, Output, digest
from parley.convert.storing.record import Mark, Marks, Record
from parley.core.errors import UsageError
from parley.core.files import private_folder, replace_file
from parley.core.secrets import mask
from parley.core.text import split_lines

Wanted = dict[str, dict[str, tuple[Output, set[str]]]]  # by path, then part: with its owners
_SUPPORT_FILE = re.compile(r"/skills/[^/]+/(?!SKILL\.md$)")
_APPROVALS = "tools"  # an agent saves them under a server, and they mean nothing without it


@dataclass(frozen=True)
class Conflict:
    path: str
    reason: str
    part: str = ""


@dataclass(frozen=True)
class Change:
    path: str
    real: str
    before: bytes | None
    after: bytes | None
    executable: bool | None  # None for a shared file, which keeps its mode
    adopted: bool

    @property
    def action(self) -> Literal["create", "update", "adopt", "remove"]:
        if self.before is None:
            return "create"
        return "remove" if self.after is None else "adopt" if self.adopted else "update"

    def diff(self) -> str:
        names = (
            "/dev/null" if self.before is None else f"a/{self.path}",
            "/dev/null" if self.after is None else f"b/{self.path}",
        )
        try:
            old, new = (split_lines((data or b"").decode()) for data in (self.before, self.after))
        except UnicodeDecodeError:
            return f"Binary files {names[0]} and {names[1]} differ\n"
        lines = difflib.unified_diff(old, new, *names)
        text = "".join(line if line.endswith("\n") else f"{line}\n" for line in lines)
        # The user's own settings show as context, and a diff ends up in CI logs.
        return mask(text).text if self.before and self.executable is None else text


@dataclass
class Plan:
    pack: Pack
    record: Record
    owners: Collection[str]  # those that this run speaks for
    may_remove: Callable[[str], bool]
    changes: list[Change] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)
    unchanged: int = 0
    _marks: Marks = field(default_factory=dict)
    _refused: set[str] = field(default_factory=set)
    _taken: dict[str, str] = field(default_factory=dict)

    def make(self, wanted: Wanted) -> None:
        self._marks = dict(self.record.marks)
        gone = [path for path in self._marks if path not in wanted and self.may_remove(path)]
        for path in (*wanted, *gone):
            try:
                self._plan_file(path, wanted.get(path, {}))
            except UsageError as error:
                self.conflicts.append(Conflict(path, str(error)))
                self._refused.add(path)

    def fingerprint(self) -> str:
        """The same for two plans only if they change the same files in the same way."""
        total = hashlib.sha256()
        for change in self.changes:
            contents = (change.before, change.after)
            hashes = [data is not None and hashlib.sha256(data).digest() for data in contents]
            total.update(repr((change.path, change.real, change.executable, hashes)).encode())
        return total.hexdigest()[:16]

    def apply(self) -> None:
        """The record first lists old and new alike, so that another run can finish this one."""
        old = self.record.marks
        both = old | {
            path: old.get(path, {})
            | {
                part: mark | old[path][part] if part in old.get(path, ()) else mark
                for part, mark in parts.items()
            }
            for path, parts in self._marks.items()
        }
        if self.changes:
            self.record.save(both)
        umask = os.umask(0o077)
        os.umask(umask)
        folders: set[Path] = set()
        done = []
        for change in self.changes:
            try:
                self._apply(change, umask, folders)
                done.append(change)
            except (OSError, UsageError) as error:
                reason = f"Cannot write it: {error.strerror}." if isinstance(error, OSError) else ""
                self.conflicts.append(Conflict(change.path, reason or str(error)))
                self._marks[change.path] = both[change.path]
        self.changes = done
        self.record.save(self._marks)

    def _plan_file(self, path: str, wanted: dict[str, tuple[Output, set[str]]]) -> None:
        marks = dict(self.record.marks.get(path, {}))
        stale = self._release(marks, wanted)
        output = next((output for output, _ in wanted.values()), None)
        whole = output if isinstance(output, File) else None
        if whole and whole.belongs_to in self._refused:
            return
        if not (wanted or stale):
            self._marks[path] = marks
            return
        real, before = self._read(path, [*wanted, *stale], only_removing=not wanted)
        holder = container(path, before, [*wanted, *stale])
        created = before is None or any(mark.created for mark in marks.values())
        adopted = holder.from_par
        edited = False
        for part in stale:
            edited |= self._remove(path, part, holder, marks.pop(part), before)
        for part, (output, owners) in wanted.items():
            mark = Mark(
                self.pack.source.name, frozenset(owners), frozenset([output.digest]), created
            )
            if part in marks:
                mark = replace(
                    mark, owners=mark.owners | marks[part].owners.difference(self.owners)
                )
            verdict = self._judge(output, holder, marks.get(part), before)
            if verdict == "write":
                holder.put(output)
                edited = True
            if verdict != "leave":
                marks[part] = mark
        after = None if created and holder.is_empty() else holder.content() if edited else before
        self._marks[path] = marks
        if edited:
            executable = whole.executable if whole else None
            self.changes.append(Change(path, real, before, after, executable, adopted))
        elif wanted and path not in self._refused:
            self.unchanged += 1

    def _release(self, marks: dict[str, Mark], wanted: Collection[str]) -> list[str]:
        """Take this run's targets off the parts that they no longer want. List the orphans."""
        stale = []
        for part, mark in marks.items():
            if part not in wanted and mark.source == self.pack.source.name and self.pack.whole:
                if others := mark.owners.difference(self.owners):
                    marks[part] = replace(mark, owners=others)
                else:
                    stale.append(part)
        return stale

    def _read(
        self, path: str, parts: list[str], *, only_removing: bool
    ) -> tuple[str, bytes | None]:
        tree = self.pack.tree
        real = tree.real(path) or path
        # A file can join the source with a block in it, which must then come out.
        if self.pack.holds(path) and not (only_removing and parts[0].startswith("block")):
            raise UsageError("It is part of the source, or a link to it.")
        if where := self.pack.bad_link(path):
            raise UsageError(f"It is behind a link that leads {where}.", "Remove the link.")
        if ".git" in real.lower().split("/"):
            raise UsageError("It is inside git's own folder.")
        if "file" in parts and real != path and Path(tree.absolute(path)).is_symlink():
            raise UsageError("It is a link.", "Remove it to have the file generated.")
        if self._taken.setdefault(real, path) != path:
            raise UsageError(f"A link makes it the same file as {self._taken[real]}.")
        return real, tree.data(real) if tree.exists(real) else None

    def _remove(
        self, path: str, part: str, holder: Container, mark: Mark, before: bytes | None
    ) -> bool:
        if isinstance(holder, Settings):
            holder.set_aside(part, mark.digests, lambda key: key == _APPROVALS)
        current = holder.digest(part)
        if ours := current in mark.digests and _could_be_ours(path, part, before):
            holder.remove(part)
        elif current:
            reason = "It is no longer generated, but was edited, so it is now yours."
            self.conflicts.append(Conflict(path, reason, part))
        return ours

    def _judge(
        self, output: Output, holder: Container, mark: Mark | None, before: bytes | None
    ) -> Literal["write", "keep", "leave"]:
        if (
            mark
            and isinstance(holder, Settings)
            and isinstance(output, Entry)
            and output.keeps_additions
        ):
            digests = {*mark.digests, output.digest}
            holder.set_aside(output.part, digests, lambda key: key not in output.value)
        current = holder.digest(output.part)
        if current == output.digest:
            signed = output.part.startswith("block") or (
                output.part == "file" and is_signed(before)
            )
            if not (mark or signed):
                return "leave"  # the user wrote the same, and it stays theirs
            return "write" if self._differs_as_a_copy(output, before) else "keep"
        ours = mark and current in mark.digests and _could_be_ours(output.path, output.part, before)
        # A power cut can leave a new file empty.
        if current is None or holder.from_par or ours or (mark and before == b""):
            return "write"
        what = (
            ".".join(output.keys) if isinstance(output, Entry) else f"the {output.part.split()[0]}"
        )
        cause = f"Someone edited {what}." if mark else f"Parley did not write {what}."
        remedy = "Move what you need into the source, then delete it to have it generated."
        self.conflicts.append(Conflict(output.path, f"{cause} {remedy}", output.part))
        self._refused.add(output.path)
        return "leave"

    def _differs_as_a_copy(self, output: Output, before: bytes | None) -> bool:
        """A script's line ends and its run bit matter."""
        if not (isinstance(output, File) and output.belongs_to):
            return False
        runs = self.pack.tree.is_executable(output.path)
        return before != output.data or runs != output.executable

    def _apply(self, change: Change, umask: int, folders: set[Path]) -> None:
        file = Path(self.pack.tree.absolute(change.real))
        if (file.read_bytes() if file.exists() else None) != change.before:
            raise UsageError("It changed while Parley was working.", "Convert again.")
        if change.after is None:
            file.unlink()
            with suppress(OSError):  # the first folder that is not empty
                for folder in Path(change.real).parents[:-1]:
                    (self.pack.tree.root / folder).rmdir()
            return
        if change.adopted and change.before:
            kept = private_folder(self.record.local.parent / "adopted")
            replace_file(kept / f"{digest(change.before)}-{file.name}", change.before)
        if file.parent not in folders:
            folders.add(file.parent)
            try:
                file.parent.mkdir(parents=True)
            except FileExistsError:
                for draft in file.parent.glob(".parley-*.tmp"):  # of a run that was killed
                    draft.unlink()
        shared = change.executable is None
        mode = (0o777 if change.executable else 0o666) & ~umask
        if shared and change.before is not None:
            mode = file.stat().st_mode & 0o777
        replace_file(file, change.after, mode, durable=shared)


def _could_be_ours(path: str, part: str, data: bytes | None) -> bool:
    """The record's word is not enough: Parley signs each whole file that is not a plain copy."""
    return part != "file" or is_signed(data) or _SUPPORT_FILE.search(path) is not None
