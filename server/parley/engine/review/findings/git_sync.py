"""Updates stored findings after a checkout, a merge, a renamed file or a moved project folder."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from parley.core.errors import UsageError
from parley.core.storage import StorageError
from parley.core.text import well_formed
from parley.engine.review.findings.lines_of_work import UNNAMED, Checkout
from parley.engine.review.findings.states import decisions_for
from parley.engine.review.findings.store import FindingStore
from parley.engine.storage.database import Database


async def sync_findings(database: Database, root: Path) -> None:
    """Follow a project's findings to its new folder, its new branch and its renamed files."""
    await follow_checkout(database, root)
    await follow_renames(database, root)


async def follow_checkout(database: Database, root: Path) -> bool:
    """Inherit findings if HEAD or a branch has moved, and return whether one has.

    If nothing has moved, it starts no process.
    """
    checkout = Checkout.holding(root)
    stamp = checkout.stamp() if checkout else "outside git"
    known = database.rows(
        "select stamp, work from checkouts where root = ? and identity = ?",
        str(root),
        _inode(root),
    )
    if known and known[0][0] == stamp:
        return False
    store = FindingStore(database)
    with suppress(StorageError, UsageError, OSError):  # on a full disk, a listing still works
        if not known:
            _follow_folder(database, store, root)
        if not (files := store.files_under(root)):
            return False
        if checkout:
            from parley.engine.review.findings.inheritance import inherit_findings

            _move_to_main_checkout(database, store, files)
            previous = known[0][1] if known else None
            if not await inherit_findings(database, store, checkout, files, previous):
                return True
        with database.transaction() as connection:
            connection.execute(
                "insert or replace into checkouts values (?, ?, ?, ?)",
                (str(root), _inode(root), store.line_of_work_in(root), stamp),
            )
    return True


def note_review(database: Database, root: Path, line_of_work: str) -> None:
    """Record that `root` has findings on a line of work, which others may now inherit."""
    with database.transaction() as connection:
        connection.execute(
            "insert or ignore into checkouts values (?, ?, ?, '')",
            (str(root), _inode(root), line_of_work),
        )
        connection.execute("update checkouts set stamp = '' where work != ?", (line_of_work,))


async def follow_renames(database: Database, root: Path) -> None:
    """Move the findings of each missing file to its new name, if git knows of one."""
    store = FindingStore(database)
    if not (gone := _missing_files(store, root)):
        return
    from parley.engine.files import changes
    from parley.engine.files.git import Git, GitError

    with suppress(GitError):  # outside git, a file that has gone is simply gone
        for old, new in (await changes.renamed(Git(root), gone)).items():
            if well_formed(new) == new:
                store.rename(str(root / old), str(root / new))


def _missing_files(store: FindingStore, root: Path) -> list[str]:
    missing = [file for file in store.files_under(root) if not os.path.lexists(file)]
    entries = store.entries(missing, decisions_for("changed", "dismissed"))
    return sorted({Path(entry.file).relative_to(root).as_posix() for entry in entries})


def _follow_folder(database: Database, store: FindingStore, root: Path) -> None:
    """Move findings from the path that `root` had before it was renamed or moved."""
    for (name,) in database.rows("select root from checkouts where identity = ?", _inode(root)):
        old = Path(name)
        files = (Path(file).relative_to(old) for file in store.files_under(old))
        # A new folder can get a deleted folder's inode, so some file must match too.
        if _inode(old) != _inode(root) and any((root / file).exists() for file in files):
            store.move(name, str(root))
            with database.transaction() as connection:
                connection.execute("delete from checkouts where root = ?", (name,))


def _move_to_main_checkout(database: Database, store: FindingStore, files: Iterable[str]) -> None:
    """Move findings that are stored under a worktree's folder to the main checkout's."""
    for file in files:
        stored = store.storage_key(file)[0]
        if stored != file and database.rows("select 1 from findings where file = ?", file):
            store.move(file, stored, UNNAMED)


def _inode(folder: Path) -> str:
    with suppress(OSError):
        return str(folder.stat().st_ino)
    return ""
