"""Takes snapshots of a checkout's uncommitted work, without writing to the checkout or to git.

A stash or a git tree would write to the user's `.git`, and needs more than one git command.
"""

import os
import stat
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from parley.core.errors import UsageError
from parley.core.files import private_folder, replace_file
from parley.core.paths import data_folder
from parley.engine.files import git_options

MAX_FILES = 20_000
MAX_COPIED_FILE_BYTES = 10_000_000  # no review takes a larger one
MAX_COPIED_BYTES = 500_000_000
MISSING = ""

_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1}  # by the kind of line, in git's status
_HEAD = "# branch.oid "


class Snapshot(NamedTuple):
    """A commit, and the files that differ from it."""

    head: str | None  # None before the first commit
    files: dict[str, str]  # by path, a stamp that changes with the file, or MISSING


def take_snapshot(root: Path) -> Snapshot:
    """Record the checkout's HEAD, and a stamp for each file that differs from it."""
    head = None
    paths = []
    for line in _git_status(root):
        if line.startswith(_HEAD) and line != f"{_HEAD}(initial)":
            head = line.removeprefix(_HEAD)
        elif line[0] in _FIELDS_BEFORE_PATH:
            paths.append(line.split(" ", _FIELDS_BEFORE_PATH[line[0]])[-1])
    own = data_folder().resolve()
    if own.is_relative_to(root):
        paths = [path for path in paths if not (root / path).is_relative_to(own)]
    if len(paths) > MAX_FILES:
        raise _over_limit_error(f"{MAX_FILES:,} files")
    files = (path for path in paths if not path.endswith("/"))  # that is another repository
    return Snapshot(head, {path: stamp_of(root, path) for path in files})


def stamp_of(root: Path, path: str) -> str:
    """Return a text that changes whenever the file does, and begins with its size."""
    try:
        facts = os.lstat(f"{root}/{path}")
    except OSError:
        return MISSING
    if not (stat.S_ISREG(facts.st_mode) or stat.S_ISLNK(facts.st_mode)):
        return MISSING
    return f"{facts.st_size}-{facts.st_ino}-{facts.st_mtime_ns}-{facts.st_ctime_ns}"


class SnapshotCopies:
    """Private copies of a snapshot's files, each named by its stamp."""

    def __init__(self, root: Path, folder: Path) -> None:
        self._root = root
        self._folder = folder

    def keep_only(self, snapshot: Snapshot) -> None:
        """Copy the snapshot's files that have no copy yet, and delete all other copies."""
        held = {file.name for file in private_folder(self._folder).iterdir()}
        for stamp in held.difference(snapshot.files.values()):
            (self._folder / stamp).unlink(missing_ok=True)
        new = {
            path: stamp
            for path, stamp in snapshot.files.items()
            if stamp != MISSING
            and stamp not in held
            and _size_from_stamp(stamp) <= MAX_COPIED_FILE_BYTES
        }
        if not new:
            return
        if sum(map(_size_from_stamp, new.values())) > MAX_COPIED_BYTES:
            raise _over_limit_error(f"{MAX_COPIED_BYTES // 10**6} MB")

        from parley.core.secrets import is_credential_file

        for path, stamp in new.items():
            if not is_credential_file(path) and (content := self._on_disk(path)) is not None:
                replace_file(self._folder / stamp, content, durable=False)

    def read(self, stamp: str) -> bytes | None:
        """Return a copy's content, or None if the file was missing or was not copied."""
        file = self._folder / stamp
        return file.read_bytes() if file.is_file() else None

    def changed(self, before: Snapshot, after: Snapshot) -> list[str]:
        """Return the files that differ between two snapshots, apart from new commits' changes."""
        added = after.files.keys() - before.files.keys()
        return sorted([*added, *self._changed_among(before.files.items(), after)])

    def _changed_among(self, files: Iterable[tuple[str, str]], after: Snapshot) -> Iterable[str]:
        for path, stamp in files:
            if stamp == (after.files.get(path) or stamp_of(self._root, path)):
                continue
            copy = self.read(stamp)
            if copy is None or copy != self._on_disk(path):
                yield path

    def _on_disk(self, path: str) -> bytes | None:
        file = self._root / path
        try:
            if file.is_symlink():
                return os.fsencode(file.readlink())
            return file.read_bytes() if file.is_file() else None
        except OSError:
            return None


def _git_status(root: Path) -> list[str]:
    argv = git_options.git_argv(root)
    env = git_options.git_environment(without=git_options.HOOK_VARIABLES)

    def run(*words: str) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(
            [*argv, *words], cwd=root, env=env, input=b"", capture_output=True, check=False
        )

    done = run(
        *git_options.filters_off(run(*git_options.LIST_FILTERS).stdout),
        *("status", "--porcelain=v2", "--branch", "--no-ahead-behind", "-z", "-uall"),
        *("--no-renames", "--ignore-submodules=all"),
    )
    if done.returncode:
        raise git_options.git_failure("status", done.stderr)
    return git_options.split_fields(done.stdout)


def _size_from_stamp(stamp: str) -> int:
    return int(stamp.partition("-")[0])


def _over_limit_error(limit: str) -> UsageError:
    return UsageError(
        f"The uncommitted work is over the limit of {limit}.", "Have git ignore what is generated."
    )
