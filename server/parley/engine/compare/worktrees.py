"""Makes a worktree for each target, and turns the changes in it into a patch.

Each is a repository of its own that borrows the user's objects. Unlike `git worktree add`, that
writes nothing into the user's .git, and shares no branch, hook or setting with it.
"""

import errno
import os
import shutil
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from itertools import filterfalse
from pathlib import Path, PurePath

import anyio

from parley.adapters.discovery import find_program, search_path
from parley.core.errors import ParleyError, UsageError
from parley.core.paths import is_safe_path
from parley.core.secrets import is_credential_file
from parley.core.storage import StorageError
from parley.core.text import well_formed
from parley.engine.agents.roster import Panelist
from parley.engine.compare.patches import (
    FileContents,
    apply_diff,
    make_diff,
    read_content,
    restore,
    start_repository,
)
from parley.engine.files import copies, git
from parley.engine.files.copy_sync import Copy
from parley.engine.files.ignore_rules import IgnoreRules
from parley.engine.files.tree import walk
from parley.engine.project import Project
from parley.engine.read_access.visibility import ProjectView
from parley.engine.results import Patch, Patched
from parley.engine.storage.database import Database
from parley.engine.storage.history import History

MAX_CHANGED_BYTES = 50_000_000


class Worktrees:
    """The worktrees of one run, and their base: the user's files as the run found them."""

    _project: Project
    _base: Copy

    def __init__(self, folder: Path, result: Patched) -> None:
        self._folder = folder
        self._result = result
        self._root = Path(result.folder)
        self.base = folder / "base"
        self._lacked_room = False
        self._withheld: dict[str, list[str]] = {}  # by target
        self._copies: dict[str, Copy] = {}  # by target. After a crash there are none
        self._stack = AsyncExitStack()

    @classmethod
    @asynccontextmanager
    async def of(
        cls, result: Patched, project: Project, buffers: Mapping[str, str]
    ) -> AsyncIterator["Worktrees"]:
        worktrees = cls((project.database.worktrees / result.run).resolve(), result)
        folder = copies.temporary_folder(worktrees._folder, lambda: worktrees._lacked_room)
        async with folder, worktrees._stack:
            await worktrees._take_base(project, buffers)
            yield worktrees

    async def make(self, target: str, view: ProjectView) -> Path:
        """Make a target's worktree, without the files that its agent may not read."""
        tree = self._tree(target)
        copy = await self._reuse(tree)
        try:
            await anyio.to_thread.run_sync(copy.match_copy, self._base, view.files)
            if not view.is_barred:  # or it could read the barred folder from the history
                await self._add_history(tree)
        except OSError as cause:
            raise ParleyError(f"Cannot make the worktree {tree}: {cause}.") from cause
        self._withheld[target] = sorted(self._base.records.keys() - view.files)
        self._copies[target] = copy
        return tree

    @asynccontextmanager
    async def patched(
        self, patch: Patch, *, without: Collection[str] = (), for_a_check: bool = False
    ) -> AsyncIterator[Copy]:
        """Yield a copy of the user's files with `patch` applied, except to the files `without`.

        A copy `for_a_check` also has the project's folder name and git history.
        """
        async with copies.temporary_folder() as folder:
            tree = folder / (self._root.name or "root") if for_a_check else folder
            async with copies.cached_copy(self._project, "disk", tree) as copy:
                try:
                    await anyio.to_thread.run_sync(copy.match_copy, self._base)
                    if patch.diff:
                        await apply_diff(patch.diff, tree)
                    restore(tree, {name: read_content(self.base, name) for name in without})
                    if for_a_check:
                        await self._add_history(tree)
                except OSError as cause:
                    raise ParleyError(f"Cannot make the copy {tree}: {cause}.") from cause
                yield copy

    async def _reuse(self, folder: Path) -> Copy:
        def is_needed() -> bool:
            return self._lacked_room or any(self._folder.glob("*.unsaved"))

        opening = copies.cached_copy(self._project, "disk", folder, is_needed)
        return await self._stack.enter_async_context(opening)

    async def _add_history(self, tree: Path) -> None:
        if (self._root / ".git").exists():
            await _borrow_history(git.Git(self._root), tree)

    async def patch(self, target: str) -> Patch:
        """Return the changes in a target's worktree, without ignored or oversized files."""
        before, after = await anyio.to_thread.run_sync(self._changes, target)
        # The user's own rules hold too, unless the patch changes what git ignores.
        has_new_rules = any(Path(name).name == ".gitignore" for name in after)
        new = [] if has_new_rules else [name for name in after if not before[name]]
        ignored = await git.ignored(self._root, new)
        after = {name: file for name, file in after.items() if name not in ignored}
        too_large = _too_large(self.base, after)
        left_out = {name for names in too_large.values() for name in names}
        after = {name: file for name, file in after.items() if name not in left_out}
        try:
            diff, files = await make_diff({name: before[name] for name in after}, after)
        except ParleyError as error:
            if os.strerror(errno.ENOSPC) not in error.cause:  # git gives no number
                raise
            self._lacked_room = True
            remedy = f"Free some space, then see `parley runs show {self._result.run}`."
            raise StorageError(error.cause, remedy) from error
        return Patch(
            target=target, diff=diff, files=files, left_out=list(map(well_formed, too_large))
        )

    def mark_unsaved(self, target: str) -> None:
        """Note that the worktree may now hold work that `rescue` must save after a crash."""
        self._unsaved_mark(target).write_bytes(os.fsencode("\0".join(self._withheld[target])))

    def mark_saved(self, target: str) -> None:
        self._unsaved_mark(target).unlink(missing_ok=True)

    async def rescue(self) -> None:
        """Add the unsaved work that a crash left in the worktrees to the run's result."""
        result = self._result
        for target in result.panel:
            if self._unsaved_mark(target).exists():
                names = os.fsdecode(self._unsaved_mark(target).read_bytes())
                self._withheld[target] = names.split("\0")
                try:
                    result.add_patch(await self.patch(target))
                except StorageError:
                    raise
                except ParleyError as error:
                    result.notes.append(f"The changes of {target} could not be kept. {error}")

    async def _take_base(self, project: Project, buffers: Mapping[str, str]) -> None:
        self._project = project
        root = self._root
        # A tracked key is a test's fixture, and any checkout has it.
        tracked = await git.Git(root).index() if (root / ".git").exists() else {}
        names = [
            n for n in await copies.files_to_copy(root) if n in tracked or not is_credential_file(n)
        ]
        self._base = await self._reuse(self.base)
        await anyio.to_thread.run_sync(self._base.match_disk, root, names, buffers)

    def _changes(self, target: str) -> tuple[FileContents, FileContents]:
        """Return the old and new content of each file that changed in a target's worktree."""
        tree = self._tree(target)
        before = {}
        after = {}
        try:
            copy = self._copies.get(target)
            known = set(self._base.records if copy else walk(self.base, everything=True))
            new = (name for name in walk(tree) if name not in known)
            names = known.difference(copy.untouched() if copy else ())
            names.update(filterfalse(IgnoreRules(tree).ignores, new))
            for name in sorted(filter(is_safe_path, names.difference(self._withheld[target]))):
                old = read_content(self.base, name)
                enough_to_refuse = max(len(old.data) if old else 0, MAX_CHANGED_BYTES) + 1
                if old != (now := read_content(tree, name, enough_to_refuse)):
                    before[name] = old
                    after[name] = now
        except OSError as cause:
            raise ParleyError(f"Cannot read {cause.filename}: {cause.strerror}.") from cause
        return before, after

    def _tree(self, target: str) -> Path:
        return self._folder / str(self._result.panel.index(target)) / (self._root.name or "root")

    def _unsaved_mark(self, target: str) -> Path:
        return self._folder / f"{self._result.panel.index(target)}.unsaved"


def require_editing(project: Project, panelists: Sequence[Panelist], what: str) -> None:
    """Raise unless each target can be given a worktree. `what` begins the error message."""
    if not find_program("git", search_path(None)):
        raise UsageError(f"{what} needs git.", "Install it.")
    if project.exposed(project.folder) != project.folder:
        raise UsageError(f"{what} needs a project.", "Run it in the project's folder.")
    for panelist in panelists:
        if not panelist.agent.can_edit:
            able = [name for name, agent in project.roster.agents.items() if agent.can_edit]
            raise UsageError(
                f"{panelist.label} cannot be given edit access.",
                f"{what} works with {', '.join(able)}.",
            )


async def recover_unsaved_patches(database: Database) -> None:
    """Save the patches of crashed runs from the worktrees that they left behind."""
    history = History(database)
    with suppress(StorageError):  # they stay until there is room
        for folder in copies.abandoned_folders(database.worktrees):
            with suppress(UsageError):  # the run is not in the history
                result = history.result(folder.name)
                assert isinstance(result, Patched)
                await Worktrees(folder, result).rescue()
                history.save(result.run, [], result)


def _too_large(base: Path, after: FileContents) -> dict[str, list[str]]:
    """Return the largest files or new folders to leave out so that the patch fits.

    Each comes with its files. They are nearly always by-products, such as a build or a download.
    """
    groups = defaultdict(list)
    sizes: dict[str, int] = defaultdict(int)
    for name, file in after.items():
        outward = (
            folder for folder in reversed(PurePath(name).parents) if not (base / folder).exists()
        )
        group = next((f"{folder.as_posix()}/" for folder in outward), name)
        groups[group].append(name)
        sizes[group] += len(file.data) if file else 0
    excess = sum(sizes.values()) - MAX_CHANGED_BYTES
    left_out = {}
    for group in sorted(sizes, key=sizes.__getitem__, reverse=True):
        if excess > 0:
            left_out[group] = groups[group]
            excess -= sizes[group]
    return left_out


async def _borrow_history(own: git.Git, tree: Path) -> None:
    """Make `tree` a repository at the user's HEAD, which reads the user's git objects."""
    store = (own.root / str(await own.line("rev-parse", "--git-common-dir"))).resolve()
    borrower = start_repository(tree, str(await own.line("rev-parse", "--show-object-format")))
    (tree / ".git/objects/info/alternates").write_bytes(os.fsencode(store / "objects") + b"\n")
    with suppress(FileNotFoundError):
        shutil.copyfile(store / "shallow", tree / ".git/shallow")
    if head := await own.commit("HEAD"):
        (tree / ".git/HEAD").write_bytes(f"{head}\n".encode())
        await borrower.run("read-tree", head)
