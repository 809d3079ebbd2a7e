"""Lists a project's files without git, and fingerprints them to tell whether any has changed."""

import hashlib
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import filterfalse, islice
from operator import attrgetter
from pathlib import Path, PurePosixPath

import anyio

from parley.core.errors import ParleyError
from parley.core.paths import config_file, data_folder
from parley.engine.files.git import SUBMODULE, Git, is_checkout
from parley.engine.files.ignore_rules import IgnoreRules
from parley.engine.project import Project

MAX_FILES = 20_000
HASHED_BYTES = 1_000_000  # a larger file is known by its size and time
CLOCK_STEP_NS = 2 * 10**9  # within this, a file system may give two changes one time

_TOOLS_FOLDERS = (".git", ".hg", ".svn", ".jj", ".sl", "node_modules", "__pycache__")


async def project_fingerprint(project: Project) -> str | None:
    """A fingerprint of what an agent could read in the project, or None if that is unknown."""
    try:
        if (project.root / ".git").exists():
            return await _checkout_state(project.root)
        return await anyio.to_thread.run_sync(_fingerprint_files, project.root, walk(project.root))
    except (ParleyError, OSError):
        return None


def walk(folder: Path, *, everything: bool = False) -> Iterator[str]:
    """Yield the files under a folder, without those in tools' folders such as `.git`."""
    ours = {str(data_folder().resolve()), str(config_file().parent.resolve())}
    pending = [""]
    while pending:
        prefix = pending.pop()
        entries = []
        with suppress(OSError), os.scandir(folder / prefix) as found:
            entries = sorted(found, key=attrgetter("name"))
        folders = []
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                yield prefix + entry.name
            elif everything or not _is_tool_folder(entry, ours):
                folders.append(f"{prefix}{entry.name}/")
        pending += reversed(folders)


def unignored(root: Path, folder: str = "") -> Iterator[str]:
    """Yield the files in `folder` that no .gitignore rules out, by their paths from `root`."""
    names = (PurePosixPath(folder, name).as_posix() for name in walk(root / folder))
    return filterfalse(IgnoreRules(root).ignores, names)


def _is_tool_folder(folder: os.DirEntry[str], ours: Collection[str]) -> bool:
    if folder.name in _TOOLS_FOLDERS or folder.path in ours:
        return True
    return any(os.path.lexists(f"{folder.path}/{name}") for name in ("pyvenv.cfg", "CACHEDIR.TAG"))


async def _checkout_state(root: Path) -> str | None:
    git = Git(root)
    status = await git.status()
    names = sorted({*status.changed, *status.untracked})
    submodules = [name for name, entry in (await git.index()).items() if entry.mode == SUBMODULE]
    inner = [root / name for name in dict.fromkeys([*names, *submodules])]
    states = [
        await anyio.to_thread.run_sync(_fingerprint_files, root, names),
        await git.commit("HEAD") or "",
        *[await _checkout_state(folder) for folder in inner if is_checkout(folder)],
    ]
    return None if None in states else hashlib.sha256(ascii(states).encode()).hexdigest()


def _fingerprint_files(root: Path, names: Iterable[str]) -> str | None:
    names = list(islice(names, MAX_FILES + 1))
    if len(names) > MAX_FILES:
        return None
    digest = hashlib.sha256()
    for name in names:
        digest.update(ascii((name, file_fingerprint(root / name))).encode())
    return digest.hexdigest()


def file_fingerprint(file: Path) -> object:
    """A value that changes when the file does."""
    if file.is_symlink():
        return str(file.readlink())
    if not file.is_file():
        return None
    facts = file.stat()
    if facts.st_size > HASHED_BYTES:
        return facts.st_size, facts.st_mtime_ns
    return hashlib.sha256(file.read_bytes()).hexdigest()
