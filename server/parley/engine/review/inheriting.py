"""Findings go where their code goes: to a new branch, and back with a merge."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import get_args

from parley.core.errors import UsageError
from parley.core.files import read_text
from parley.engine.changes import TRUNKS
from parley.engine.database import Database
from parley.engine.git import Git
from parley.engine.history import History
from parley.engine.review import lines_of_work
from parley.engine.review.ledger import Entry, Ledger
from parley.engine.review.lines_of_work import BRANCH, COMMIT, UNNAMED, Checkout
from parley.engine.review.locating import Located, locate
from parley.engine.review.states import Mark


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
    ours = {(entry.file, entry.id): entry for entry in by_work.pop(work, ())}
    if not by_work:
        return True
    is_done = True
    ancestry = await _Ancestry.of(checkout.root, work, left)
    is_new = not ours and work not in map(lines_of_work.of_branch, TRUNKS)
    # What a review that is under way has stored may yet be regrouped.
    running = History(database).running({e.run for entries in by_work.values() for e in entries})
    taken: dict[tuple[str, str], Entry] = {}
    for other, entries in by_work.items():
        news = [entry for entry in entries if _is_news(entry, taken, ours)]
        if not news:
            continue
        if other != UNNAMED and await ancestry.contains(other, entries):
            is_done = is_done and not any(entry.run in running for entry in news)
            news = [entry for entry in news if entry.run not in running]
            wanted = _merged(ledger, news, ours, takes_all=is_new)
        elif other == UNNAMED or ancestry.was_deleted(other):
            wanted = _found_here(ledger, news, is_exact=other != UNNAMED)
        else:
            continue
        taken |= {(e.file, e.id): replace(e, work=work, head=ancestry.head) for e in wanted}
    if taken:
        with database.transaction() as connection:
            now = ledger.entries(own_files, get_args(Mark))  # git was slower than some writer
            current = {(entry.file, entry.id): entry for entry in now}
            ledger.store(connection, [e for e in taken.values() if _is_news(e, current)])
    return is_done


class _Ancestry:
    """Which lines of work the checked-out one has grown from."""

    def __init__(self, git: Git, work: str, left: str | None) -> None:
        self._git = git
        self._work = work
        self._left = left
        self._tips: dict[str, str] = {}
        self.head: str | None = None

    @classmethod
    async def of(cls, root: Path, work: str, left: str | None) -> "_Ancestry":
        self = cls(git := Git(root), work, left)
        self.head = await git.commit("HEAD")
        form = "--format=%(objectname) %(refname:lstrip=2)"
        listed = await git.run("for-each-ref", form, "refs/heads", "refs/remotes")
        for commit, name in (line.split(" ", 1) for line in os.fsdecode(listed).split("\n")[:-1]):
            self._tips.setdefault(lines_of_work.of_branch(name), commit)
        return self

    def was_deleted(self, other: str) -> bool:
        return other.startswith(BRANCH) and other not in self._tips

    async def contains(self, other: str, entries: Sequence[Entry]) -> bool:
        """An old commit or a pull request counts only once it is checked out."""
        reviewed = max(entries, key=lambda entry: entry.updated).head
        is_detached_step = other == self._left and self._work.startswith(COMMIT)
        if not (other.startswith(BRANCH) or is_detached_step):
            return reviewed == self.head and not other.startswith(lines_of_work.SCRATCH)
        tip = self._tips.get(other, reviewed)
        if not (tip and self.head):  # before the first commit
            return other == self._left
        with suppress(UsageError):  # git may have collected that commit
            return await self._git.line("merge-base", tip, self.head) == tip
        return False


def _is_news(entry: Entry, *known: dict[tuple[str, str], Entry]) -> bool:
    """Whether it is later than the copies that are `known`. A dismissal needs no copying."""
    copies = filter(None, (entries.get((entry.file, entry.id)) for entries in known))
    return entry.mark != "dismissed" and all(
        copy.mark != "dismissed" and copy.updated < entry.updated for copy in copies
    )


def _merged(
    ledger: Ledger, entries: list[Entry], ours: dict[tuple[str, str], Entry], *, takes_all: bool
) -> Iterator[Entry]:
    """A new branch takes every finding. An older one takes those on its code, and the verdicts."""
    for each in _located(ledger, entries):
        is_verdict = each.entry.mark != "open" and (each.entry.file, each.entry.id) in ours
        if takes_all or is_verdict or each.state == "open":
            yield each.entry


def _found_here(ledger: Ledger, entries: list[Entry], *, is_exact: bool) -> Iterator[Entry]:
    """Where git cannot tell, as after a squashed merge, the code does."""
    for each in _located(ledger, entries):
        if each.state == "open" and (each.code == "untouched" or not is_exact):
            yield each.entry


def _located(ledger: Ledger, entries: list[Entry]) -> Iterator[Located]:
    def read(file: str) -> str:
        with suppress(UsageError):
            return read_text(Path(file))
        return ""

    return locate(ledger, entries, read)
