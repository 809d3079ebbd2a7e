"""Sorts what is in a project into its own files, private files, links and dependencies.

A survey is cached, and reused until the entries of a folder or the ignore rules change.
"""

# A project can have 100,000 files, and pathlib would take most of the time.
# ruff: noqa: PTH116

import os
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate, filterfalse, islice
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from parley.adapters.cli_description import file_stamps
from parley.core.errors import UsageError
from parley.core.secrets import is_credential_file
from parley.engine.files.git import Git, GitError
from parley.engine.files.ignore_rules import IgnoreRules
from parley.engine.files.tree import CLOCK_STEP_NS, walk
from parley.engine.read_access.dependencies import packages_in
from parley.engine.settings.config import PROJECT_FILE

MAX_FILES_OUTSIDE_GIT = 200_000
MAX_CACHED = 8

_cache: dict[Path, "Survey"] = {}
_lock = threading.Lock()


class _Listing(NamedTuple):
    changed: int | None  # None if it is too recent to rely on
    entries: frozenset[tuple[str, object]]


class Survey:
    """What is in a folder. Names are from `root`, with forward slashes."""

    def __init__(
        self,
        root: Path,
        earlier: "Survey | None" = None,
        *,
        copy_of: Path | None = None,
        is_all_tracked: bool = False,
    ) -> None:
        """Survey `root`. With `is_all_tracked`, as in a copy of a commit, nothing is ignored."""
        self.root = root
        self._copy_of = copy_of
        self.files: list[str] = []  # neither ignored nor credentials. Some are links
        self.project_files: list[str] = []
        self.private: list[Path] = []  # ignored, or credentials. A folder stands for all in it
        self.links: list[Path] = []
        self.dependencies: list[Path] = []
        self.packages: list[Path] = []  # the folders at the top of `dependencies`
        self._listed: set[str] = set()
        self._parents: set[str] = set()
        self._listings: dict[str, _Listing] = {}
        self._stamps: dict[Path, object] = {}
        # By checkout: the files that decide what git ignores. Asking again takes two processes.
        self._sources: dict[str, list[Path]] = {}
        if earlier and earlier.has_same_rules():
            self._sources |= earlier._sources
        if is_all_tracked:
            self._add_listed("", list(walk(root, everything=True)))
        else:
            self._list("")
        self._visit("")

    def has_same_rules(self) -> bool:
        return all(file_stamps(file) == stamp for file, stamp in self._stamps.items())

    def is_current(self) -> bool:
        """Whether no ignore rule has changed, and no entry was added, removed or renamed."""
        if not self.has_same_rules():
            return False
        for folder, before in list(self._listings.items()):
            if before.changed is None or _modified_ns(folder) != before.changed:
                self._entries(folder)  # saving a file changes its folder's time, and no name
                if self._listings[folder].entries != before.entries:
                    return False
        return True

    def _list(self, prefix: str) -> None:
        """Note the files that are not ignored, in the project or in a checkout within it."""
        folder = self.root / prefix
        try:
            git = Git(folder)
            self._sources[prefix] = self._sources.get(prefix) or git.ignore_sources()
            self._stamps |= {file: file_stamps(file) for file in self._sources[prefix]}
            names = git.files_blocking()
        except GitError:
            self._stamps |= {
                up / ".gitignore": file_stamps(up / ".gitignore") for up in folder.parents
            }
            names = list(islice(self._unignored(folder), MAX_FILES_OUTSIDE_GIT + 1))
            if len(names) > MAX_FILES_OUTSIDE_GIT:
                raise UsageError(
                    f"{folder} is not in git, and has more than {MAX_FILES_OUTSIDE_GIT:,} files.",
                    "Run in a project's own folder.",
                ) from None
        self._add_listed(prefix, names)

    def _add_listed(self, prefix: str, names: list[str]) -> None:
        self._listed.update(prefix + name.rstrip("/") for name in names)
        for parent in {(prefix + name.rstrip("/")).rpartition("/")[0] for name in names}:
            self._parents.update(accumulate(parent.split("/"), "{}/{}".format))

    def _unignored(self, folder: Path) -> Iterator[str]:
        """List unignored files outside git. Git is far quicker, so it is used for a copy."""
        if self._copy_of:
            with suppress(GitError):
                names = set(Git(self._copy_of).reading(folder).unignored_blocking())
                return (name for name in walk(folder) if _is_in(name, names))
        return filterfalse(IgnoreRules.of_project(folder).ignores, walk(folder))

    def _visit(self, prefix: str) -> None:
        for entry in self._entries(f"{self.root}/{prefix}"):
            name = prefix + entry.name
            if entry.name in (".gitignore", PROJECT_FILE):
                self._stamps[Path(entry)] = file_stamps(Path(entry))
            if entry.name == PROJECT_FILE:
                self.project_files.append(name)
            if entry.is_dir(follow_symlinks=False):
                self._classify_folder(name)
                continue
            is_own = _is_in(name, self._listed) and not is_credential_file(entry.name)
            if is_own:
                self.files.append(name)
            if entry.is_symlink():
                self.links.append(Path(entry))
                self._add_dependencies(Path(entry), is_ignored=not is_own)
            elif not is_own:
                self.private.append(Path(entry))

    def _classify_folder(self, name: str) -> None:
        is_own = _is_in(name, self._parents)
        if is_credential_file(f"{name}/_"):
            self.private.append(self.root / name)
        elif is_own and name.rpartition("/")[2] != "node_modules":
            self._visit(f"{name}/")
        elif name in self._listed and (self.root / name / ".git").exists():
            self._list(f"{name}/")
            self._visit(f"{name}/")
        elif _is_empty(self.root / name):  # git lists no empty folder, and an agent may fill it
            self._visit(f"{name}/")
        else:
            self._add_dependencies(self.root / name, is_ignored=True)
            self.private.append(self.root / name)

    def _add_dependencies(self, folder: Path, *, is_ignored: bool) -> None:
        for packages in packages_in(folder, is_ignored=is_ignored):
            if packages not in self.dependencies:
                self.dependencies.append(packages)
                self._scan_packages(str(packages), depth=2)

    def _scan_packages(self, folder: str, depth: int) -> None:
        """Find links and credentials at the top of each package. Going deeper would be slow."""
        for entry in self._entries(folder, is_watched=depth == 2):
            is_folder = entry.is_dir(follow_symlinks=False)
            if entry.is_symlink():
                self.links.append(Path(entry))
            elif is_credential_file(f"{entry.name}/_" if is_folder else entry.name):
                self.private.append(Path(entry))
            elif is_folder and depth > 1:
                self.packages.append(Path(entry))
                self._scan_packages(entry.path, depth if entry.name.startswith("@") else depth - 1)

    def _entries(self, folder: str, *, is_watched: bool = True) -> list[os.DirEntry[str]]:
        changed = _modified_ns(folder)
        entries = []
        with suppress(OSError), os.scandir(folder) as found:
            entries = sorted(found, key=lambda entry: entry.name)
        if is_watched:
            is_settled = changed < time.time_ns() - CLOCK_STEP_NS
            kinds = frozenset((entry.name, _link_target_or_is_folder(entry)) for entry in entries)
            self._listings[folder] = _Listing(changed if is_settled else None, kinds)
        return entries


def survey(root: Path, *, copy_of: Path | None = None, is_all_tracked: bool = False) -> Survey:
    """Return an up-to-date survey. This blocks, so call it in a thread."""
    with _lock:
        found = _cache.pop(root, None)
        for gone in [folder for folder in _cache if not folder.exists()]:
            del _cache[gone]
        if not (found and found.is_current()):
            found = Survey(root, found, copy_of=copy_of, is_all_tracked=is_all_tracked)
        _cache[root] = found
        if len(_cache) > MAX_CACHED:
            del _cache[next(iter(_cache))]
        return _cache[root]


def _is_in(name: str, names: set[str]) -> bool:
    """Whether `names` has the name. On macOS git composes Unicode, and the disk may not."""
    return name in names or normalize("NFC", name) in names


def _modified_ns(folder: str) -> int:
    try:
        return os.stat(folder).st_mtime_ns
    except OSError:
        return 0


def _link_target_or_is_folder(entry: os.DirEntry[str]) -> object:
    return os.path.realpath(entry) if entry.is_symlink() else entry.is_dir()


def _is_empty(folder: Path) -> bool:
    with suppress(OSError), os.scandir(folder) as entries:
        return next(entries, None) is None
    return False
