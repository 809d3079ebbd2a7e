"""Throwaway folders for agents to work in, so that the user's checkout stays as it is."""

import secrets
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path, PurePath

import anyio
from filelock import FileLock, Timeout

from parley.core.errors import ParleyError
from parley.core.files import private_folder
from parley.core.paths import data_folder, inside
from parley.engine.git import LINK, SUBMODULE, Git, Tree
from parley.engine.project import MAX_FILE_BYTES


@asynccontextmanager
async def throwaway() -> AsyncIterator[Path]:
    """An empty private folder. It goes with the block or, after a crash, with the next review."""
    folder = private_folder(_home()).resolve() / secrets.token_hex(5)
    try:
        with FileLock(folder.with_suffix(".lock")):
            yield private_folder(folder)
    finally:
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(_remove, folder)


@asynccontextmanager
async def exported(root: Path, revision: Tree | None) -> AsyncIterator[Path | None]:
    """A folder with the files of `revision`, if there is one. It clears up after crashes too."""
    await anyio.to_thread.run_sync(_sweep)
    if revision is None:
        yield None
        return
    async with throwaway() as folder:
        await _export(Git(root), revision, folder)
        yield folder


def _sweep() -> None:
    """Remove the folders whose owners have died."""
    for folder in _home().glob("*/"):
        with suppress(Timeout, OSError):
            with FileLock(folder.with_suffix(".lock"), timeout=0):
                pass
            _remove(folder)


async def _export(git: Git, tree: Tree, folder: Path) -> None:
    """Write a revision's files, without its submodules, huge files, or links that lead out."""
    links: dict[Path, bytes] = {}
    absent = await git.sparse()  # often most of a huge repository, and never fetched
    async with git.blobs() as blobs:
        for path, entry in tree.items():
            if entry.mode == SUBMODULE or path in absent or not _is_plain(path):
                continue
            data = await blobs.read(entry, MAX_FILE_BYTES + 1)
            if len(data) > MAX_FILE_BYTES:
                continue
            _write(folder / path, None if entry.mode == LINK else data)
            if entry.mode == LINK:
                links[folder / path] = data
    _link(links, folder)


def _is_plain(path: str) -> bool:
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
            link.symlink_to(target.decode())
    for link in [link for link in links if not inside(folder, link)]:
        link.unlink()


def _home() -> Path:
    return data_folder() / "copies"


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        folder.with_suffix(".lock").unlink()
