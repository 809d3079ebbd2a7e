"""Copies findings between lines of work, so that they follow their code to a branch and back."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from parley.core.errors import UsageError
from parley.core.files import read_text
from parley.engine.files.changes import TRUNKS
from parley.engine.files.git import GitError
from parley.engine.review.findings import lines_of_work
from parley.engine.review.findings.ancestry import Ancestry
from parley.engine.review.findings.current import locate_findings
from parley.engine.review.findings.lines_of_work import BRANCH, DIFF, UNNAMED, Checkout
from parley.engine.review.findings.states import ALL_DECISIONS
from parley.engine.review.findings.store import FindingStore, StoredFinding
from parley.engine.storage.database import Database
from parley.engine.storage.history import History

_Entries = dict[tuple[str, str], StoredFinding]  # by file and id


async def inherit_findings(
    database: Database,
    store: FindingStore,
    checkout: Checkout,
    files: Sequence[str],
    previous: str | None,
) -> bool:
    """Copy findings to the checked-out line of work from the lines whose code it contains.

    `previous` is the line of work that the checkout was on when it was last seen. Returns False if
    this must be done again, because one of those lines is still under review.
    """
    line_of_work = store.line_of_work_in(checkout.root)
    own_files = [file for file in files if store.root_of(file) == checkout.root]
    ancestry = None
    with suppress(GitError):  # it is missing, or does not trust this folder
        ancestry = await Ancestry.of(checkout.root, line_of_work, previous)
        await _set_aside_earlier_branch(database, store, ancestry, own_files)
    by_work: dict[str, list[StoredFinding]] = defaultdict(list)
    for entry in store.entries(own_files, ALL_DECISIONS, on_any_line=True):
        by_work[entry.line_of_work].append(entry)
    ours = _by_key(by_work.pop(line_of_work, ()))
    is_new = not ours and line_of_work not in map(lines_of_work.of_branch, TRUNKS)
    # What a review that is under way has stored may yet be regrouped.
    running = History(database).running({e.run for entries in by_work.values() for e in entries})
    is_done = True
    offered: list[StoredFinding] = []
    moving: list[StoredFinding] = []
    for other, entries in by_work.items():
        ended = [entry for entry in entries if entry.run not in running]
        newer = [entry for entry in ended if _is_newer(entry, ours)]
        if not (newer or other == previous or len(ended) < len(entries)):
            continue
        was_renamed = ancestry and await ancestry.was_renamed(other)
        if other == UNNAMED:
            offered += _open_here(store, newer, is_exact=False)
        elif ancestry and (was_renamed or await ancestry.contains(other, entries)):
            is_done = is_done and len(ended) == len(entries)
            takes_all = is_new or was_renamed
            offered += newer if takes_all else await _on_merged_code(store, ancestry, newer, ours)
            if other == previous:
                moving = await _on_uncommitted_code(store, ancestry, ended)
        else:
            offered += await _on_copied_code(store, ancestry, other, newer, ours)
    if offered or moving:
        with database.transaction() as connection:
            ours = _by_key(store.entries(own_files, ALL_DECISIONS))  # others may have written
            latest = _by_key(sorted([*offered, *moving], key=lambda entry: entry.updated))
            taken = (entry for entry in latest.values() if _is_newer(entry, ours))
            head = ancestry.head if ancestry else None
            copies = [replace(entry, line_of_work=line_of_work, head=head) for entry in taken]
            store.save(connection, copies)
            store.delete(connection, moving)
    return is_done


async def _set_aside_earlier_branch(
    database: Database, store: FindingStore, ancestry: Ancestry, files: Sequence[str]
) -> None:
    """Give the findings of an earlier branch of the same name a line of work of their own."""
    entries = store.entries(files, [each for each in ALL_DECISIONS if each != "dismissed"])
    if left := await ancestry.of_earlier_branch(entries):
        earlier = lines_of_work.of_earlier_branch(left[0].line_of_work)
        with database.transaction() as connection:
            store.save(connection, [replace(entry, line_of_work=earlier) for entry in left])
            store.delete(connection, left)


def _by_key(entries: Iterable[StoredFinding]) -> _Entries:
    return {(entry.file, entry.id): entry for entry in entries}


def _is_newer(entry: StoredFinding, ours: _Entries) -> bool:
    """Return whether a finding is newer than this line's copy. A dismissal needs no copying."""
    copy = ours.get((entry.file, entry.id))
    is_later = not copy or (copy.decision != "dismissed" and copy.updated < entry.updated)
    return is_later and entry.decision != "dismissed"


async def _on_uncommitted_code(
    store: FindingStore, ancestry: Ancestry, entries: list[StoredFinding]
) -> list[StoredFinding]:
    """Return the open findings on uncommitted work that was carried over from their branch."""
    entries = [entry for entry in entries if entry.decision == "open"]
    if not (entries and ancestry.head and (tip := ancestry.tips.get(entries[0].line_of_work))):
        return []
    there = await ancestry.texts(tip, entries)
    entries = [entry for entry in entries if _differ(there[entry.file], _read_or_empty(entry.file))]
    entries = _not_open_in(store, entries, there)
    here = await ancestry.texts(ancestry.head, entries)
    return [
        each.entry
        for each in locate_findings(store, entries, _read_or_empty)
        if each.state == "open" or _differ(here[each.entry.file], _read_or_empty(each.entry.file))
    ]


async def _on_merged_code(
    store: FindingStore, ancestry: Ancestry, entries: list[StoredFinding], ours: _Entries
) -> list[StoredFinding]:
    """Return the findings on code that a merge brought, and decisions on findings that we have."""
    taken = []
    changed = defaultdict(list)
    for each in locate_findings(store, entries, _read_or_empty):
        entry = each.entry
        if each.state == "open" or (entry.decision != "open" and (entry.file, entry.id) in ours):
            taken.append(entry)
        elif each.state == "changed" and entry.head:
            changed[entry.head].append(entry)
    # Work that was never committed is not in the merge, and its files have had no commit since.
    for reviewed, group in changed.items():
        with suppress(GitError):  # git may have collected that commit
            then = await ancestry.texts(reviewed, group)
            tip = await ancestry.merged_tip(group[0].line_of_work)
            now = await ancestry.texts(tip or reviewed, group)
            uncommitted = set(_not_open_in(store, group, then))
            taken += [e for e in group if e not in uncommitted or then[e.file] != now[e.file]]
    return taken


async def _on_copied_code(
    store: FindingStore,
    ancestry: Ancestry | None,
    other: str,
    entries: list[StoredFinding],
    ours: _Entries,
) -> list[StoredFinding]:
    """Return the findings whose code came without a merge, as by a stash, cherry-pick or squash.

    Findings on code that both branches have had since they diverged are not copied.
    """
    taken: list[StoredFinding] = []
    if other.startswith(DIFF) or (ancestry and ancestry.was_deleted(other)):
        taken += _open_here(store, entries, is_exact=True)
    if not (ancestry and other.startswith(BRANCH)):
        return taken
    lacking = [entry for entry in entries if (entry.file, entry.id) not in ours]
    found = list(_open_here(store, lacking, is_exact=False))
    if found and (tip := ancestry.tip(entries)) and (fork := await ancestry.fork(tip)):
        with suppress(GitError):  # a partial clone may lack those files
            taken += _not_open_in(store, found, await ancestry.texts(fork, found))
    return taken


def _not_open_in(
    store: FindingStore, entries: list[StoredFinding], texts: dict[str, str]
) -> list[StoredFinding]:
    """Return the findings whose code is not in these texts, which are by file."""
    return [
        each.entry for each in locate_findings(store, entries, texts.get) if each.state != "open"
    ]


def _differ(one: str, other: str) -> bool:
    """Compare two texts, ignoring line ends, which git may store differently."""
    return one.splitlines() != other.splitlines()


def _open_here(
    store: FindingStore, entries: list[StoredFinding], *, is_exact: bool
) -> Iterator[StoredFinding]:
    """Yield the findings whose code is in the checkout.

    If `is_exact`, the whole file must match.
    """
    for each in locate_findings(store, entries, _read_or_empty):
        if each.state == "open" and (each.code == "untouched" or not is_exact):
            yield each.entry


def _read_or_empty(file: str) -> str:
    with suppress(UsageError):
        return read_text(Path(file))
    return ""
