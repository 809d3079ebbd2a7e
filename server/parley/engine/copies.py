"""Throwaway folders for agents to work in, so that the user's checkout stays as it is."""

import atexit
import os
import secrets
import shutil
import stat
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cache
from itertools import islice
from pathlib import Path, PurePath

import anyio
from filelock import FileLock, Timeout

from parley.core.errors import ParleyError, UsageError
from parley.core.files import private_folder, read_text
from parley.core.paths import data_folder, inside
from parley.engine.database import Database
from parley.engine.git import LINK, SUBMODULE, Git, Tree
from parley.engine.project import MAX_FILE_BYTES
from parley.engine.tree import unignored

MAX_COPIED_FILES = 200_000
MAX_COPIED_BYTES = 5 * 10**9


@asynccontextmanager
async def throwaway(
    folder: Path | None = None, is_needed: Callable[[], bool] = lambda: False
) -> AsyncIterator[Path]:
    """An empty private folder. It goes with the block.

    After a crash, or if it `is_needed` still, it is `abandoned` instead.
    """
    folder = folder or _home() / secrets.token_hex(5)
    folder = private_folder(folder.parent).resolve() / folder.name
    try:
        with FileLock(folder.with_suffix(".lock")):
            yield private_folder(folder)
    finally:
        with anyio.CancelScope(shield=True):
            if not is_needed():
                await anyio.to_thread.run_sync(_remove, folder)


@asynccontextmanager
async def exported(root: Path, revision: Tree | None) -> AsyncIterator[Path | None]:
    """A folder with the files of `revision`, if there is one."""
    if revision is None:
        yield None
        return
    async with throwaway() as folder:
        await _export(Git(root), revision, folder)
        yield folder


@asynccontextmanager
async def duplicate(
    root: Path, names: Sequence[str], linked: Sequence[Path]
) -> AsyncIterator[Path]:
    """A copy of these files as they are on disk, with a link in place of each `linked` folder."""
    async with throwaway() as folder:
        await anyio.to_thread.run_sync(copy_files, root, names, folder, {})
        for target in linked:
            link = folder / target.relative_to(root)
            if is_direct(folder, str(target.relative_to(root))):
                with suppress(OSError):  # Windows lets few users make them
                    link.parent.mkdir(parents=True, exist_ok=True)
                    link.symlink_to(target)
        yield folder


async def listed(root: Path) -> list[str]:
    """The files of a project that are not ignored, with those of the repositories within it."""
    if (root / ".git").exists():
        names = list(dict.fromkeys(await Git(root).files()))
        if len(names) <= MAX_COPIED_FILES:  # or the refusal would wait for a look at each
            for name in await anyio.to_thread.run_sync(_checkouts_among, root, names):
                names += [f"{name.rstrip('/')}/{inner}" for inner in await listed(root / name)]
    else:
        found = islice(unignored(root), MAX_COPIED_FILES + 1)
        names = await anyio.to_thread.run_sync(lambda: list(found))
    if len(names) > MAX_COPIED_FILES:
        raise _too_large(root, f"{MAX_COPIED_FILES:,} files")
    own = data_folder().resolve()
    if own.is_relative_to(root):
        return [name for name in names if not (root / name).is_relative_to(own)]
    return names


def copy_files(root: Path, names: Sequence[str], folder: Path, buffers: Mapping[str, str]) -> None:
    """Copy all but links that lead out. `buffers`, by real path, replace what is on disk."""
    is_reached = cache(lambda parent: is_direct(root, f"{parent}/_"))
    safe = (name for name in names if is_plain(name) and is_reached(name.rpartition("/")[0] or "."))
    facts = {name: fact for name in safe if (fact := _facts(f"{root}/{name}"))}
    if sum(fact.st_size for fact in facts.values()) > MAX_COPIED_BYTES:
        raise _too_large(root, f"{MAX_COPIED_BYTES // 10**9} GB")
    folder.mkdir(exist_ok=True)
    for parent in {name.rpartition("/")[0] for name in facts}:
        _write(folder / parent / "_", None)
    links = {}
    for name, fact in facts.items():
        if stat.S_ISLNK(fact.st_mode):
            links[folder / name] = os.fsencode((root / name).readlink())
            continue
        try:
            shutil.copy(f"{root}/{name}", f"{folder}/{name}")
        except OSError as cause:
            raise ParleyError(f"Cannot copy {root / name}: {cause.strerror}.") from cause
        if buffers and is_edited(root / name, buffers):
            _write(folder / name, buffers[str(root / name)].encode())
    _link(links, folder)


def _facts(path: str) -> os.stat_result | None:
    """Those of a file or a link. None for anything else."""
    with suppress(OSError):
        facts = os.lstat(path)
        if stat.S_ISREG(facts.st_mode) or stat.S_ISLNK(facts.st_mode):
            return facts
    return None


def is_edited(file: Path, buffers: Mapping[str, str]) -> bool:
    """Whether its buffer differs by more than an editor's own decoding and line ends."""
    if str(file) in buffers:
        with suppress(UsageError):
            return read_text(file).replace("\r", "") != buffers[str(file)].replace("\r", "")
    return False


def is_direct(root: Path, name: str) -> bool:
    """Whether the way from `root` to the file passes through no link."""
    return not any((root / up).is_symlink() for up in PurePath(name).parents[:-1])


def original(path: str) -> str:
    """A path into any copy as the project's own, from its root. Any other stays as it is."""
    file = inside(_home(), path) if Path(path).is_absolute() else None
    return "/".join(file.relative_to(_home().resolve()).parts[1:]) if file else path


def abandoned(home: Path) -> Iterator[Path]:
    """The throwaway folders in `home` whose owners have died. Each is removed after its turn."""
    for folder in home.glob("*/"):
        with suppress(Timeout, OSError):
            with FileLock(folder.with_suffix(".lock"), timeout=0):
                yield folder
            _remove(folder)


def documents(database: Database) -> Path:
    """Where files for the user to open go. With history off, they end with this process."""
    return database.folder if database.keeps_history else until_exit()


@cache
def until_exit() -> Path:
    folder = private_folder(_home()) / secrets.token_hex(5)
    (lock := FileLock(folder.with_suffix(".lock"))).acquire()
    atexit.register(_remove, folder)
    atexit.register(lock.release)
    return private_folder(folder)


def sweep() -> None:
    for _ in abandoned(_home()):
        pass


def _checkouts_among(root: Path, names: Sequence[str]) -> list[str]:
    return [n for n in names if os.path.lexists(root / n / ".git") and not (root / n).is_symlink()]


def _too_large(root: Path, limit: str) -> UsageError:
    return UsageError(
        f"{root} is too large to copy: the limit is {limit}.",
        "Run in a project's own folder, and have git ignore what is generated.",
    )


async def _export(git: Git, tree: Tree, folder: Path) -> None:
    """Write a revision's files, without its submodules, huge files, or links that lead out."""
    links: dict[Path, bytes] = {}
    absent = await git.sparse()  # often most of a huge repository, and never fetched
    async with git.blobs() as blobs:
        for path, entry in tree.items():
            if entry.mode == SUBMODULE or path in absent or not is_plain(path):
                continue
            data = await blobs.read(entry, MAX_FILE_BYTES + 1)
            if len(data) > MAX_FILE_BYTES:
                continue
            _write(folder / path, None if entry.mode == LINK else data)
            if entry.mode == LINK:
                links[folder / path] = data
    _link(links, folder)


def is_plain(path: str) -> bool:
    """Git refuses to check out other paths, but a stranger's commit can hold them."""
    steps = {step.lower().rstrip(". ") for step in PurePath(path).parts}
    return not (PurePath(path).anchor or steps & {"", ".git", "git~1"})


def _write(file: Path, data: bytes | None) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        if data is not None:
            file.write_bytes(data)
    except OSError as cause:
        raise ParleyError(f"Cannot write {file}: {cause.strerror}.") from cause


def _link(links: dict[Path, bytes], folder: Path) -> None:
    """Links are made last, so that nothing is written through one."""
    for link, target in links.items():
        with suppress(OSError, ValueError):  # Windows lets few users make them
            link.symlink_to(os.fsdecode(target))
    for link in [link for link in links if not inside(folder, link)]:
        link.unlink()


def _home() -> Path:
    return data_folder() / "copies"


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():  # Go, and git on Windows, make what they write read-only
        for parent, folders, files in os.walk(folder):
            for path in (Path(parent, name) for name in folders + files * (os.name == "nt")):
                with suppress(OSError):
                    if not path.is_symlink():
                        path.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        folder.with_suffix(".lock").unlink()
