"""Temporary copies of a project for agents to work in, so that the checkout is not changed."""

import atexit
import os
import secrets
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cache
from itertools import islice
from pathlib import Path

import anyio
from filelock import FileLock, Timeout

from parley.core.errors import ParleyError
from parley.core.files import private_folder
from parley.core.paths import data_folder, has_no_linked_parent, inside
from parley.engine.files import copy_cache
from parley.engine.files.copy_cache import CopySource, temporary_root
from parley.engine.files.copy_sync import Copy, remove_folder, too_large
from parley.engine.files.git import Git, Tree
from parley.engine.files.tree import unignored
from parley.engine.project import Project
from parley.engine.storage.database import Database

MAX_COPIED_FILES = 200_000


@asynccontextmanager
async def temporary_folder(
    folder: Path | None = None, is_needed: Callable[[], bool] = lambda: False
) -> AsyncIterator[Path]:
    """Make an empty private folder, and delete it when the block ends.

    After a crash, or if it `is_needed` still, it stays for `abandoned_folders` to find.
    """
    folder = folder or temporary_root() / secrets.token_hex(5)
    folder = private_folder(folder.parent).resolve() / folder.name
    try:
        with FileLock(folder.with_suffix(".lock")):
            yield private_folder(folder)
    finally:
        with anyio.CancelScope(shield=True):
            if not is_needed():
                await anyio.to_thread.run_sync(_remove_copy, folder)


@asynccontextmanager
async def cached_copy(
    project: Project, kind: CopySource, folder: Path, is_needed: Callable[[], bool] = lambda: False
) -> AsyncIterator[Copy]:
    """Move a cached copy to `folder`, in a temporary folder, for the caller to update.

    Afterwards it goes back to the cache, unless history is off or it `is_needed` where it is.
    """
    copy = await anyio.to_thread.run_sync(_take_from_cache, project, kind, folder)
    try:
        yield copy
    finally:
        if project.settings.history and not is_needed():
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(_return_to_cache, project.root, copy)


@asynccontextmanager
async def temporary_copy(project: Project, kind: CopySource) -> AsyncIterator[Copy]:
    """A cached copy in a temporary folder of its own."""
    async with temporary_folder() as folder, cached_copy(project, kind, folder) as copy:
        yield copy


@asynccontextmanager
async def revision_copy(project: Project, revision: Tree | None) -> AsyncIterator[Path | None]:
    """A temporary folder with the files of `revision`, or None if there is no revision."""
    if revision is None:
        yield None
        return
    async with temporary_copy(project, "git") as copy:
        await copy.match_revision(Git(project.root), revision)
        yield copy.folder


@asynccontextmanager
async def partial_revision_copy(root: Path, files: Tree | None) -> AsyncIterator[Path | None]:
    """A temporary folder with a few files of a revision. The cache is not used."""
    if files is None:
        yield None
        return
    async with temporary_folder() as folder:
        await Copy(folder, "git").match_revision(Git(root), files)
        yield folder


@asynccontextmanager
async def disk_copy(
    project: Project, root: Path, names: Sequence[str], linked: Sequence[Path]
) -> AsyncIterator[Path]:
    """A copy of these files as they are on disk, with a link in place of each `linked` folder."""
    async with temporary_copy(project, "disk") as copy:
        folder = copy.folder
        await anyio.to_thread.run_sync(copy.match_disk, root, names, {})
        for target in linked:
            link = folder / target.relative_to(root)
            if has_no_linked_parent(folder, str(target.relative_to(root))):
                with suppress(OSError):  # Windows lets few users make them
                    link.parent.mkdir(parents=True, exist_ok=True)
                    link.symlink_to(target)
        yield folder


async def files_to_copy(root: Path) -> list[str]:
    """The files of a project that are not ignored, with those of the repositories within it."""
    if (root / ".git").exists():
        names = list(dict.fromkeys(await Git(root).files()))
        if len(names) <= MAX_COPIED_FILES:  # too many are refused below, without checking each
            for name in await anyio.to_thread.run_sync(_checkouts_among, root, names):
                names += [
                    f"{name.rstrip('/')}/{inner}" for inner in await files_to_copy(root / name)
                ]
    else:
        found = islice(unignored(root), MAX_COPIED_FILES + 1)
        names = await anyio.to_thread.run_sync(lambda: list(found))
    if len(names) > MAX_COPIED_FILES:
        raise too_large(root, f"{MAX_COPIED_FILES:,} files")
    own = data_folder().resolve()
    if own.is_relative_to(root):
        return [name for name in names if not (root / name).is_relative_to(own)]
    return names


def original_path(path: str) -> str:
    """Turn a path inside any copy into a path from the project's root. Others are unchanged."""
    file = inside(temporary_root(), path) if Path(path).is_absolute() else None
    return "/".join(file.relative_to(temporary_root().resolve()).parts[1:]) if file else path


def abandoned_folders(home: Path) -> Iterator[Path]:
    """Yield each temporary folder in `home` whose process has died, and then delete it."""
    for folder in home.glob("*/"):
        with suppress(Timeout, OSError):
            with FileLock(folder.with_suffix(".lock"), timeout=0):
                yield folder
            _remove_copy(folder)


def documents_folder(database: Database) -> Path:
    """The folder for files that the user will open. With history off, it is temporary."""
    return database.folder if database.keeps_history else process_folder()


def process_folder() -> Path:
    """A folder that is deleted when this process ends."""
    return _process_folder(temporary_root())


@cache
def _process_folder(parent: Path) -> Path:
    folder = private_folder(parent) / secrets.token_hex(5)
    lock = FileLock(folder.with_suffix(".lock"))
    lock.acquire()
    atexit.register(_remove_copy, folder)
    atexit.register(lock.release)
    return private_folder(folder)


def remove_abandoned() -> None:
    """Delete the temporary folders whose processes have died."""
    for _ in abandoned_folders(temporary_root()):
        pass


def _take_from_cache(project: Project, kind: CopySource, folder: Path) -> Copy:
    if not project.settings.history:
        copy_cache.clear(project.root)
        remove_abandoned()
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):
            folder.rmdir()  # Windows moves nothing onto a folder
        return Copy(folder, kind, copy_cache.take(project.root, kind, folder))
    except OSError as cause:
        raise ParleyError(f"Cannot write {folder}: {cause.strerror}.") from cause


def _return_to_cache(root: Path, copy: Copy) -> None:
    if len(copy.records) >= copy_cache.MIN_FILES:
        with suppress(ParleyError, OSError):  # the next run makes its own
            size = copy.prune_unusable()
            copy_cache.put(root, copy.kind, copy.folder, copy.records, size)
        remove_abandoned()


def _checkouts_among(root: Path, names: Sequence[str]) -> list[str]:
    marked = (name for name in names if os.access(f"{root}/{name}/.git", os.F_OK))
    return [name for name in marked if not (root / name).is_symlink()]


def _remove_copy(folder: Path) -> None:
    remove_folder(folder)
    with suppress(OSError):
        folder.with_suffix(".lock").unlink()
