"""Planning and applying file changes. Only an absent or unedited part is ever written."""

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
from parley.convert.storing.containers import (
    Container,
    SettingsContainer,
    is_signed,
    open_container,
)
from parley.convert.storing.lock_file import LockEntries, LockEntry, LockFile
from parley.convert.storing.outputs import FileOutput, Output, SettingOutput, digest
from parley.core.errors import UsageError
from parley.core.files import private_folder, replace_file
from parley.core.secrets import mask
from parley.core.text import split_lines

WantedOutputs = dict[str, dict[str, tuple[Output, set[str]]]]  # by path, then part: with its owners
_SUPPORT_FILE = re.compile(r"/skills/[^/]+/(?!SKILL\.md$)")
_APPROVALS = "tools"  # an agent saves them under a server, and they mean nothing without it


@dataclass(frozen=True)
class Conflict:
    """A file, or a part of one, that is left as it is because writing it is not safe."""

    path: str
    reason: str
    part: str = ""


@dataclass(frozen=True)
class PlannedChange:
    """One file's contents before and after. None means that the file is absent."""

    path: str
    real: str
    before: bytes | None
    after: bytes | None
    executable: bool | None  # None for a shared file, which keeps its mode
    adopted: bool  # par generated the file, and Parley takes it over

    @property
    def action(self) -> Literal["create", "update", "adopt", "remove"]:
        if self.before is None:
            return "create"
        if self.after is None:
            return "remove"
        return "adopt" if self.adopted else "update"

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
class WritePlan:
    """The changes that bring the files in line with the wanted outputs, and the conflicts."""

    pack: Pack
    lock: LockFile
    owners: Collection[str]  # the owners of lock entries that this run converts for
    may_remove: Callable[[str], bool]
    changes: list[PlannedChange] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)
    unchanged: int = 0
    _entries: LockEntries = field(default_factory=dict)
    _refused: set[str] = field(default_factory=set)
    _taken: dict[str, str] = field(default_factory=dict)  # the output that has each real path

    def make(self, wanted: WantedOutputs) -> None:
        """Compare the wanted outputs with the files and the lock, and list the changes."""
        self._entries = dict(self.lock.entries)
        gone = [path for path in self._entries if path not in wanted and self.may_remove(path)]
        for path in (*wanted, *gone):
            try:
                self._plan_file(path, wanted.get(path, {}))
            except UsageError as error:
                self.conflicts.append(Conflict(path, str(error)))
                self._refused.add(path)

    def fingerprint(self) -> str:
        """A hash that two plans share only if they change the same files in the same way."""
        total = hashlib.sha256()
        for change in self.changes:
            contents = (change.before, change.after)
            hashes = [data is not None and hashlib.sha256(data).digest() for data in contents]
            total.update(repr((change.path, change.real, change.executable, hashes)).encode())
        return total.hexdigest()[:16]

    def apply(self) -> None:
        """Write the changes and the lock file.

        The lock is first saved with both the old and the new digests, so that the next run can
        finish an interrupted one.
        """
        both = {path: dict(parts) for path, parts in self.lock.entries.items()}
        for path, parts in self._entries.items():
            merged = both.setdefault(path, {})
            for part, entry in parts.items():
                merged[part] = entry | merged[part] if part in merged else entry
        if self.changes:
            self.lock.save(both)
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
                self._entries[change.path] = both[change.path]
        self.changes = done
        self.lock.save(self._entries)

    def _plan_file(self, path: str, wanted: dict[str, tuple[Output, set[str]]]) -> None:
        entries = dict(self.lock.entries.get(path, {}))
        stale = self._release_unwanted(entries, wanted)
        output = next((output for output, _ in wanted.values()), None)
        whole = output if isinstance(output, FileOutput) else None
        if whole and whole.skill_file in self._refused:
            return
        if not (wanted or stale):
            self._entries[path] = entries
            return
        real, before = self._read(path, [*wanted, *stale], only_removing=not wanted)
        contents = open_container(path, before, [*wanted, *stale])
        created = before is None or any(entry.created for entry in entries.values())
        adopted = contents.is_from_par
        edited = False
        for part in stale:
            edited |= self._remove(path, part, contents, entries.pop(part), before)
        for part, (output, owners) in wanted.items():
            entry = LockEntry(
                self.pack.source.name, frozenset(owners), frozenset([output.digest]), created
            )
            if part in entries:
                entry = replace(
                    entry, owners=entry.owners | entries[part].owners.difference(self.owners)
                )
            verdict = self._decide(output, contents, entries.get(part), before)
            if verdict == "write":
                contents.put(output)
                edited = True
            if verdict != "leave_to_user":
                entries[part] = entry
        self._entries[path] = entries
        if edited:
            after = None if created and contents.is_empty() else contents.content()
            executable = whole.executable if whole else None
            self.changes.append(PlannedChange(path, real, before, after, executable, adopted))
        elif wanted and path not in self._refused:
            self.unchanged += 1

    def _release_unwanted(
        self, entries: dict[str, LockEntry], wanted: Collection[str]
    ) -> list[str]:
        """Remove this run's targets as owners of unwanted parts. Return the parts with no owner."""
        stale = []
        for part, entry in entries.items():
            if (
                part not in wanted
                and entry.source == self.pack.source.name
                and self.pack.is_complete
            ):
                if others := entry.owners.difference(self.owners):
                    entries[part] = replace(entry, owners=others)
                else:
                    stale.append(part)
        return stale

    def _read(
        self, path: str, parts: list[str], *, only_removing: bool
    ) -> tuple[str, bytes | None]:
        """Return a file's real path and contents. Raise if it must not be written."""
        tree = self.pack.tree
        real = tree.real_path(path) or path
        # A file can join the source with a block in it, which must then come out.
        if self.pack.is_source(path) and not (only_removing and parts[0].startswith("block")):
            raise UsageError("It is part of the source, or a link to it.")
        if where := self.pack.unsafe_link_destination(path):
            raise UsageError(f"It is behind a link that leads {where}.", "Remove the link.")
        if ".git" in real.lower().split("/"):
            raise UsageError("It is inside git's own folder.")
        if "file" in parts and real != path and Path(tree.absolute(path)).is_symlink():
            raise UsageError("It is a link.", "Remove it to have the file generated.")
        if self._taken.setdefault(real, path) != path:
            raise UsageError(f"A link makes it the same file as {self._taken[real]}.")
        return real, tree.read_bytes(real) if tree.exists(real) else None

    def _remove(
        self, path: str, part: str, contents: Container, entry: LockEntry, before: bytes | None
    ) -> bool:
        """Remove a part unless it was edited, and return whether it was removed."""
        if isinstance(contents, SettingsContainer):
            contents.keep_added_keys(part, entry.digests, lambda key: key == _APPROVALS)
        current = contents.digest(part)
        ours = current in entry.digests and _could_be_ours(path, part, before)
        if ours:
            contents.remove(part)
        elif current:
            reason = "It is no longer generated, but was edited, so it is now yours."
            self.conflicts.append(Conflict(path, reason, part))
        return ours

    def _decide(
        self, output: Output, contents: Container, entry: LockEntry | None, before: bytes | None
    ) -> Literal["write", "up_to_date", "leave_to_user"]:
        """Choose to write a part, keep it as Parley's, or leave it as the user's."""
        if (
            entry
            and isinstance(contents, SettingsContainer)
            and isinstance(output, SettingOutput)
            and output.keeps_additions
        ):
            digests = {*entry.digests, output.digest}
            contents.keep_added_keys(output.part, digests, lambda key: key not in output.value)
        current = contents.digest(output.part)
        if current == output.digest:
            signed = output.part.startswith("block") or (
                output.part == "file" and is_signed(before)
            )
            if not (entry or signed):
                return "leave_to_user"  # the user wrote the same, and it stays theirs
            return "write" if self._differs_as_a_copy(output, before) else "up_to_date"
        ours = (
            entry and current in entry.digests and _could_be_ours(output.path, output.part, before)
        )
        # A power cut can leave a new file empty.
        if current is None or contents.is_from_par or ours or (entry and before == b""):
            return "write"
        if _means_the_same(contents, output):
            return "leave_to_user"
        what = (
            ".".join(output.keys)
            if isinstance(output, SettingOutput)
            else f"the {output.part.split()[0]}"
        )
        cause = f"Someone edited {what}." if entry else f"Parley did not write {what}."
        remedy = "Move what you need into the source, then delete it to have it generated."
        self.conflicts.append(Conflict(output.path, f"{cause} {remedy}", output.part))
        self._refused.add(output.path)
        return "leave_to_user"

    def _differs_as_a_copy(self, output: Output, before: bytes | None) -> bool:
        """Whether a skill's support file differs in line ends or run bit, which digests ignore."""
        if not (isinstance(output, FileOutput) and output.skill_file):
            return False
        runs = self.pack.tree.is_executable(output.path)
        return before != output.data or runs != output.executable

    def _apply(self, change: PlannedChange, umask: int, folders: set[Path]) -> None:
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
            kept = private_folder(self.lock.local.parent / "adopted")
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


def _means_the_same(contents: Container, output: Output) -> bool:
    """Whether the file already has this setting, in another spelling."""
    if not (isinstance(contents, SettingsContainer) and isinstance(output, SettingOutput)):
        return False
    return output.is_same is not None and output.is_same(contents.at(output.keys))


def _could_be_ours(path: str, part: str, data: bytes | None) -> bool:
    """Check the lock's claim to a file: Parley signs every whole file but a support file."""
    return part != "file" or is_signed(data) or _SUPPORT_FILE.search(path) is not None
