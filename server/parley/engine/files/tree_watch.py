"""Reports the files that changed while agents that should only read were at work."""

from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import anyio

from parley.core.errors import ParleyError
from parley.core.text import count, headline, well_formed
from parley.engine.files.git import Git
from parley.engine.files.tree import MAX_FILES, file_fingerprint, unignored
from parley.engine.project import Project

MAX_NAMED = 20


class _Snapshot(NamedTuple):
    """The files' fingerprints. In git, a file that is not listed is as it is in `commit`."""

    commit: str | None
    files: dict[str, object]


@asynccontextmanager
async def report_file_changes(project: Project, note: Callable[[str], None]) -> AsyncIterator[None]:
    """Add a note that names the files that change during the block, except the editor's saves."""
    before = None
    with suppress(ParleyError, OSError):
        before = await _take_snapshot(project.root)
    yield
    with suppress(ParleyError, OSError):
        if before and (names := await _changed_since(project, before)):
            shown = [headline(well_formed(name)) for name in names[:MAX_NAMED]]
            more = f" and {len(names) - MAX_NAMED:,} more" if len(names) > MAX_NAMED else ""
            note(
                f"{count(len(names), 'file')} changed during this review: {', '.join(shown)}{more}."
                " If that was not you, a reviewer has written there."
            )


async def _take_snapshot(root: Path) -> _Snapshot | None:
    if (root / ".git").exists():
        git = Git(root)
        status = await git.status()
        commit = await git.commit("HEAD")
        names: Iterable[str] = [*status.changed, *status.untracked]
    else:
        commit = None
        names = unignored(root)
    files = await anyio.to_thread.run_sync(_fingerprints, root, islice(names, MAX_FILES + 1))
    return _Snapshot(commit, files) if len(files) <= MAX_FILES else None


async def _changed_since(project: Project, before: _Snapshot) -> list[str]:
    root = project.root
    if not (after := await _take_snapshot(root)):
        return []
    others = before.files.keys() - after.files.keys()
    if before.commit and after.commit and before.commit != after.commit:
        words = ("diff-tree", "-r", "-z", "--name-only", before.commit, after.commit)
        others.update(await Git(root).fields(*words))
    now = after.files | await anyio.to_thread.run_sync(_fingerprints, root, others)
    expected = before.files | project.saved_in_editor
    return sorted(name for name in now if name not in expected or now[name] != expected[name])


def _fingerprints(root: Path, names: Iterable[str]) -> dict[str, object]:
    return {name: file_fingerprint(root / name) for name in names}
