"""Findings go where their code goes: to a new branch, and back with a merge."""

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
from parley.engine.git import GitError
from parley.engine.history import History
from parley.engine.review import lines_of_work
from parley.engine.review.ancestry import Ancestry
from parley.engine.review.ledger import Entry, Ledger
from parley.engine.review.lines_of_work import BRANCH, DIFF, UNNAMED, Checkout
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
        ancestry = await Ancestry.of(checkout.root, work, left)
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
        was_renamed = ancestry and await ancestry.was_renamed(other)
        if other == UNNAMED:
            offered += _found_here(ledger, news, is_exact=False)
        elif ancestry and (was_renamed or await ancestry.contains(other, entries)):
            is_done = is_done and len(ended) == len(entries)
            takes_all = is_new or was_renamed
            offered += news if takes_all else await _merged(ledger, ancestry, news, ours)
            if other == left:
                moving = await _uncommitted(ledger, ancestry, ended)
        else:
            offered += await _picked(ledger, ancestry, other, news, ours)
    if offered or moving:
        with database.transaction() as connection:
            ours = _by_key(ledger.entries(own_files, get_args(Mark)))  # others may have written
            latest = _by_key(sorted([*offered, *moving], key=lambda entry: entry.updated))
            taken = (entry for entry in latest.values() if _is_news(entry, ours))
            head = ancestry.head if ancestry else None
            ledger.store(connection, [replace(entry, work=work, head=head) for entry in taken])
            ledger.delete(connection, moving)
    return is_done


def _by_key(entries: Iterable[Entry]) -> _Entries:
    return {(entry.file, entry.id): entry for entry in entries}


def _is_news(entry: Entry, ours: _Entries) -> bool:
    """Whether it is later than this line's copy. A dismissal needs no copying."""
    copy = ours.get((entry.file, entry.id))
    is_later = not copy or (copy.mark != "dismissed" and copy.updated < entry.updated)
    return is_later and entry.mark != "dismissed"


async def _uncommitted(ledger: Ledger, ancestry: Ancestry, entries: list[Entry]) -> list[Entry]:
    """The open findings on work that was never committed on their branch, and has come along."""
    entries = [entry for entry in entries if entry.mark == "open"]
    if not (entries and ancestry.head and (tip := ancestry.tips.get(entries[0].work))):
        return []
    there = await ancestry.texts(tip, entries)
    entries = [entry for entry in entries if _differ(there[entry.file], _read(entry.file))]
    entries = _not_open_in(ledger, entries, there)
    here = await ancestry.texts(ancestry.head, entries)
    return [
        each.entry
        for each in locate(ledger, entries, _read)
        if each.state == "open" or _differ(here[each.entry.file], _read(each.entry.file))
    ]


async def _merged(
    ledger: Ledger, ancestry: Ancestry, entries: list[Entry], ours: _Entries
) -> list[Entry]:
    """The findings on the code that a merge has brought, and the verdicts on those we have."""
    taken, changed = [], defaultdict(list)
    for each in locate(ledger, entries, _read):
        entry = each.entry
        if each.state == "open" or (entry.mark != "open" and (entry.file, entry.id) in ours):
            taken.append(entry)
        elif each.state == "changed" and entry.head:
            changed[entry.head].append(entry)
    # Work that was never committed is not in the merge, and its files have had no commit since.
    for reviewed, group in changed.items():
        with suppress(GitError):  # git may have collected that commit
            then = await ancestry.texts(reviewed, group)
            now = await ancestry.texts(await ancestry.merged_tip(group[0].work) or reviewed, group)
            uncommitted = set(_not_open_in(ledger, group, then))
            taken += [e for e in group if e not in uncommitted or then[e.file] != now[e.file]]
    return taken


async def _picked(
    ledger: Ledger, ancestry: Ancestry | None, other: str, entries: list[Entry], ours: _Entries
) -> list[Entry]:
    """The findings whose code came without a merge, as by a stash, a cherry-pick or a squash.

    Those on code that both branches have had since they parted stay where they are.
    """
    taken: list[Entry] = []
    if other.startswith(DIFF) or (ancestry and ancestry.was_deleted(other)):
        taken += _found_here(ledger, entries, is_exact=True)
    if not (ancestry and other.startswith(BRANCH)):
        return taken
    lacking = [entry for entry in entries if (entry.file, entry.id) not in ours]
    found = list(_found_here(ledger, lacking, is_exact=False))
    if found and (tip := ancestry.tip(entries)) and (fork := await ancestry.fork(tip)):
        with suppress(GitError):  # a partial clone may lack those files
            taken += _not_open_in(ledger, found, await ancestry.texts(fork, found))
    return taken


def _not_open_in(ledger: Ledger, entries: list[Entry], texts: dict[str, str]) -> list[Entry]:
    return [each.entry for each in locate(ledger, entries, texts.get) if each.state != "open"]


def _differ(one: str, other: str) -> bool:
    """Git may store other line endings than a file has."""
    return one.splitlines() != other.splitlines()


def _found_here(ledger: Ledger, entries: list[Entry], *, is_exact: bool) -> Iterator[Entry]:
    """Where git cannot tell, as after a squashed merge, the code does."""
    for each in locate(ledger, entries, _read):
        if each.state == "open" and (each.code == "untouched" or not is_exact):
            yield each.entry


def _read(file: str) -> str:
    with suppress(UsageError):
        return read_text(Path(file))
    return ""
