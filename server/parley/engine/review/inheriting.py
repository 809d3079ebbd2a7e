"""Findings go where their code goes: to a new branch, and back with a merge."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import get_args

from parley.core.errors import UsageError
from parley.core.files import read_text
from parley.engine.changes import TRUNKS
from parley.engine.database import Database
from parley.engine.git import SUBMODULE, Git, GitError
from parley.engine.history import History
from parley.engine.project import MAX_FILE_BYTES
from parley.engine.review import lines_of_work
from parley.engine.review.ledger import Entry, Ledger
from parley.engine.review.lines_of_work import BRANCH, COMMIT, DIFF, SCRATCH, UNNAMED, Checkout
from parley.engine.review.locating import locate
from parley.engine.review.states import Mark

_Entries = dict[tuple[str, str], Entry]  # by file and id


async def inherit(
    database: Database, ledger: Ledger, checkout: Checkout, files: Sequence[str], left: str | None
) -> bool:
    """Copy findings to the checkout's line of work from the lines that it contains.

    `left` is the line of work that the checkout was on when it was last seen. Returns whether
    it is done, which it is not while one of those lines is under review.
    """
    work = ledger.work_in(checkout.root)
    own_files = [file for file in files if ledger.root_of(file) == checkout.root]
    by_work: dict[str, list[Entry]] = defaultdict(list)
    for entry in ledger.entries(own_files, get_args(Mark), of_any_work=True):
        by_work[entry.work].append(entry)
    ours = _by_key(by_work.pop(work, ()))
    if not by_work:
        return True
    ancestry = None
    with suppress(GitError):  # it is missing, or does not trust this folder
        ancestry = await _Ancestry.of(checkout.root, work, left)
    is_new = not ours and work not in map(lines_of_work.of_branch, TRUNKS)
    # What a review that is under way has stored may yet be regrouped.
    running = History(database).running({e.run for entries in by_work.values() for e in entries})
    is_done = True
    offered: list[Entry] = []
    moving: list[Entry] = []
    for other, entries in by_work.items():
        ended = [entry for entry in entries if entry.run not in running]
        news = [entry for entry in ended if _is_news(entry, ours)]
        if not (news or other == left or len(ended) < len(entries)):
            continue
        if other == UNNAMED:
            offered += _found_here(ledger, news, is_exact=False)
        elif ancestry and await ancestry.contains(other, entries):
            is_done = is_done and len(ended) == len(entries)
            offered += _merged(ledger, news, ours, takes_all=is_new)
            if other == left:
                moving = await _uncommitted(ledger, ancestry, ended)
        elif other.startswith(DIFF) or (ancestry and ancestry.was_deleted(other)):
            offered += _found_here(ledger, news, is_exact=True)
    if offered or moving:
        with database.transaction() as connection:
            ours = _by_key(ledger.entries(own_files, get_args(Mark)))  # others may have written
            latest = _by_key(sorted([*offered, *moving], key=lambda entry: entry.updated))
            taken = (entry for entry in latest.values() if _is_news(entry, ours))
            head = ancestry.head if ancestry else None
            ledger.store(connection, [replace(entry, work=work, head=head) for entry in taken])
            ledger.delete(connection, moving)
    return is_done


class _Ancestry:
    """Which lines of work the checked-out one has grown from."""

    def __init__(self, git: Git, work: str, left: str | None) -> None:
        self.git = git
        self._work = work
        self._left = left
        self.tips: dict[str, str] = {}  # the commit of each branch
        self.head: str | None = None

    @classmethod
    async def of(cls, root: Path, work: str, left: str | None) -> "_Ancestry":
        self = cls(git := Git(root), work, left)
        self.head = await git.commit("HEAD")
        form = "--format=%(objectname) %(refname:lstrip=2)"
        listed = await git.run("for-each-ref", form, "refs/heads", "refs/remotes")
        for commit, name in (line.split(" ", 1) for line in os.fsdecode(listed).split("\n")[:-1]):
            self.tips.setdefault(lines_of_work.of_branch(name), commit)
        return self

    def was_deleted(self, other: str) -> bool:
        return other.startswith(BRANCH) and other not in self.tips

    async def contains(self, other: str, entries: Sequence[Entry]) -> bool:
        """An old commit or a pull request counts only once it is checked out."""
        reviewed = max(entries, key=lambda entry: entry.updated).head
        is_detached_step = other == self._left and self._work.startswith(COMMIT)
        if not (other.startswith(BRANCH) or is_detached_step):
            return bool(reviewed) and reviewed == self.head and not other.startswith(SCRATCH)
        tip = self.tips.get(other, reviewed)
        if not (tip and self.head):  # before the first commit
            return other == self._left
        with suppress(GitError):  # git may have collected that commit
            return await self.git.line("merge-base", tip, self.head) == tip
        return False


def _by_key(entries: Iterable[Entry]) -> _Entries:
    return {(entry.file, entry.id): entry for entry in entries}


def _is_news(entry: Entry, ours: _Entries) -> bool:
    """Whether it is later than this line's copy. A dismissal needs no copying."""
    copy = ours.get((entry.file, entry.id))
    is_later = not copy or (copy.mark != "dismissed" and copy.updated < entry.updated)
    return is_later and entry.mark != "dismissed"


async def _uncommitted(ledger: Ledger, ancestry: _Ancestry, entries: list[Entry]) -> list[Entry]:
    """The open findings on work that was never committed on their branch, and has come along."""
    entries = [entry for entry in entries if entry.mark == "open"]
    if not (entries and (tip := ancestry.tips.get(entries[0].work))):
        return []
    git, texts = ancestry.git, {}
    tree = await git.tree(tip)
    async with git.blobs() as blobs:
        for file in {entry.file for entry in entries}:
            blob = tree.get(Path(file).relative_to(git.root).as_posix())
            data = (
                await blobs.read(blob, MAX_FILE_BYTES) if blob and blob.mode != SUBMODULE else b""
            )
            text = data.decode("utf-8-sig", "replace")
            if text.splitlines() != _read(file).splitlines():
                texts[file] = text
    committed = locate(ledger, entries, texts.get)
    return [each.entry for each in committed if each.state != "open"]


def _merged(
    ledger: Ledger, entries: list[Entry], ours: _Entries, *, takes_all: bool
) -> Iterator[Entry]:
    """A new branch takes every finding. An older one takes those on its code, and the verdicts."""
    for each in locate(ledger, entries, _read):
        is_verdict = each.entry.mark != "open" and (each.entry.file, each.entry.id) in ours
        if takes_all or is_verdict or each.state == "open":
            yield each.entry


def _found_here(ledger: Ledger, entries: list[Entry], *, is_exact: bool) -> Iterator[Entry]:
    """Where git cannot tell, as after a squashed merge, the code does."""
    for each in locate(ledger, entries, _read):
        if each.state == "open" and (each.code == "untouched" or not is_exact):
            yield each.entry


def _read(file: str) -> str:
    with suppress(UsageError):
        return read_text(Path(file))
    return ""
