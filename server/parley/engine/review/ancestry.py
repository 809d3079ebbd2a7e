"""What git knows of how the checked-out line of work relates to the others."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, Self

from parley.engine.git import SUBMODULE, Git, GitError
from parley.engine.project import MAX_FILE_BYTES
from parley.engine.review.ledger import Entry
from parley.engine.review.lines_of_work import BRANCH, COMMIT, SCRATCH, of_branch

MOST_NAMED = 50  # with more files than this, git lists a whole tree

_MOVING = "checkout: moving from "


class _Step(NamedTuple):
    """An entry of a reflog."""

    commit: str
    words: str


class Ancestry:
    """Which lines of work the checked-out one has grown from."""

    def __init__(self, git: Git, work: str, left: str | None) -> None:
        self._git = git
        self._work = work
        self._left = left
        self._forks: dict[str, str | None] = {}
        self._reflogs: dict[str, list[_Step]] = {}
        self.tips: dict[str, str] = {}  # the commit of each branch
        self.head: str | None = None

    @classmethod
    async def of(cls, root: Path, work: str, left: str | None) -> Self:
        self = cls(git := Git(root), work, left)
        self.head = await git.commit("HEAD")
        form = "--format=%(objectname) %(refname:lstrip=2)"
        listed = await git.run("for-each-ref", form, "refs/heads", "refs/remotes")
        for commit, name in (line.split(" ", 1) for line in os.fsdecode(listed).split("\n")[:-1]):
            self.tips.setdefault(of_branch(name), commit)
        return self

    def was_deleted(self, other: str) -> bool:
        return other.startswith(BRANCH) and other not in self.tips

    async def was_renamed(self, other: str) -> bool:
        """Whether it is a name that the checked-out branch used to have."""
        if not (self.was_deleted(other) and self._work in self.tips):
            return False
        steps = await self._reflog(f"refs/heads/{self._work.removeprefix(BRANCH)}")
        renaming = f"Branch: renamed refs/heads/{other.removeprefix(BRANCH)} to "
        return any(step.words.startswith(renaming) for step in steps)

    async def contains(self, other: str, entries: Sequence[Entry]) -> bool:
        """An old commit or a pull request counts only once it is checked out."""
        tip = self.tip(entries)
        if not (other.startswith(BRANCH) or (other == self._left and await self._goes_on())):
            return bool(tip) and tip == self.head and not other.startswith(SCRATCH)
        if not (tip and self.head):  # before the first commit
            return other == self._left
        return await self.fork(tip) == tip

    def tip(self, entries: Sequence[Entry]) -> str | None:
        """The commit of the entries' branch, or else the one that was last reviewed."""
        latest = max(entries, key=lambda entry: entry.updated)
        return self.tips.get(latest.work, latest.head)

    async def merged_tip(self, other: str) -> str | None:
        """The commit of a merged branch. For a deleted one, it is where HEAD last left it."""
        if not self.was_deleted(other):
            return self.tips.get(other)
        leaving = f"{_MOVING}{other.removeprefix(BRANCH)} to "
        for step, before in pairwise(await self._reflog("HEAD")):
            if step.words.startswith(leaving):
                return before.commit if await self.fork(before.commit) == before.commit else None
        return None

    async def fork(self, commit: str) -> str | None:
        """The last commit that HEAD shares with `commit`."""
        if self.head and commit not in self._forks:
            with suppress(GitError):  # git may have collected that commit
                self._forks[commit] = await self._git.line("merge-base", commit, self.head)
        return self._forks.get(commit)

    async def texts(self, commit: str, entries: Iterable[Entry]) -> dict[str, str]:
        """The entries' files as they are in a commit. One that it lacks is empty."""
        git = self._git
        paths = {entry.file: Path(entry.file).relative_to(git.root).as_posix() for entry in entries}
        texts = dict.fromkeys(paths, "")
        if not paths:
            return texts
        named = [f"./{path}" for path in paths.values()]  # git reads a leading colon as magic
        tree = await git.tree(commit, *(named if len(named) <= MOST_NAMED else ()))
        async with git.blobs() as blobs:
            for file, path in paths.items():
                if (blob := tree.get(path)) and blob.mode != SUBMODULE:
                    data = await blobs.read(blob, MAX_FILE_BYTES)
                    texts[file] = data.decode("utf-8-sig", "replace")
        return texts

    async def _goes_on(self) -> bool:
        """Whether a detached HEAD has taken a step, or has been given a branch where it stood."""
        if self._work.startswith(COMMIT):
            return True
        moves = (step for step in await self._reflog("HEAD") if step.words.startswith(_MOVING))
        last = next(moves, None)
        return last is not None and last.words.startswith(f"{_MOVING}{last.commit} ")

    async def _reflog(self, ref: str) -> list[_Step]:
        """The latest step comes first."""
        if ref not in self._reflogs:
            log = b""
            with suppress(GitError):  # it has no commit yet
                form = ("--no-show-signature", "--format=%H %gs")
                log = await self._git.run("log", "--walk-reflogs", *form, ref, "--")
            lines = (line.partition(" ") for line in os.fsdecode(log).split("\n")[:-1])
            self._reflogs[ref] = [_Step(commit, words) for commit, _, words in lines]
        return self._reflogs[ref]
