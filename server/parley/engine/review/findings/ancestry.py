"""Asks git how the checked-out line of work relates to the others."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, Self

from parley.engine.files.git import SUBMODULE, Git, GitError
from parley.engine.project import MAX_FILE_BYTES
from parley.engine.review.findings.lines_of_work import BRANCH, COMMIT, SCRATCH, of_branch
from parley.engine.review.findings.store import StoredFinding

MAX_NAMED = 50  # with more files than this, git lists a whole tree

_MOVING = "checkout: moving from "
_REFLOG_LINE = re.compile(r"(?m)^(\w+) [^ ]*@\{(\d+)\} (.*)$")
_STARTING = ("branch: Created from ", "branch: Reset to ")


class _ReflogEntry(NamedTuple):
    """An entry of a reflog."""

    commit: str
    time: int
    message: str


class Ancestry:
    """Tells which lines of work the checked-out one descends from.

    `previous` is the line of work that the checkout was on when Parley last saw it.
    """

    def __init__(self, git: Git, line_of_work: str, previous: str | None) -> None:
        self._git = git
        self._line_of_work = line_of_work
        self._branch = line_of_work.removeprefix(BRANCH)
        self._previous = previous
        self._forks: dict[str, str | None] = {}
        self._reflogs: dict[str, list[_ReflogEntry]] = {}
        self.tips: dict[str, str] = {}  # the commit of each branch
        self.head: str | None = None

    @classmethod
    async def of(cls, root: Path, line_of_work: str, previous: str | None) -> Self:
        self = cls(git := Git(root), line_of_work, previous)
        self.head = await git.commit("HEAD")
        form = "--format=%(objectname) %(refname:lstrip=2)"
        listed = await git.run("for-each-ref", form, "refs/heads", "refs/remotes")
        for commit, name in (line.split(" ", 1) for line in os.fsdecode(listed).split("\n")[:-1]):
            self.tips.setdefault(of_branch(name), commit)
        return self

    def was_deleted(self, other: str) -> bool:
        return other.startswith(BRANCH) and other not in self.tips

    async def was_renamed(self, other: str) -> bool:
        """Return whether `other` is a former name of the checked-out branch."""
        if not self.was_deleted(other):
            return False
        renaming = f"Branch: renamed refs/heads/{other.removeprefix(BRANCH)} to "
        return any(entry.message.startswith(renaming) for entry in await self._branch_reflog())

    async def of_earlier_branch(self, entries: Iterable[StoredFinding]) -> list[StoredFinding]:
        """Return those of this branch's findings that an earlier branch of the same name left."""
        commits = set()
        for start in await self._branch_reflog():
            commits.add(start.commit)
            if start.message.startswith(_STARTING):
                break
        else:
            return []
        older = [e for e in entries if int(e.updated) <= start.time and e.head not in commits]
        left = [
            entry for entry in older if entry.head and await self.fork(entry.head) != entry.head
        ]
        return left if left and await self._is_on_another_branch(start.commit) else []

    async def contains(self, other: str, entries: Sequence[StoredFinding]) -> bool:
        """Return whether HEAD includes the commits of the line of work `other`.

        An old commit or a pull request counts only once it is checked out.
        """
        tip = self.tip(entries)
        is_branch = other.startswith(BRANCH)
        if not (is_branch or (other == self._previous and await self._continues_detached_head())):
            return bool(tip) and tip == self.head and not other.startswith(SCRATCH)
        if not (tip and self.head):  # before the first commit
            return other == self._previous
        return await self.fork(tip) == tip

    def tip(self, entries: Sequence[StoredFinding]) -> str | None:
        """Return the commit of these findings' branch, or else the one that was last reviewed."""
        latest = max(entries, key=lambda entry: entry.updated)
        return self.tips.get(latest.line_of_work, latest.head)

    async def merged_tip(self, other: str) -> str | None:
        """Return a merged branch's commit.

        For a deleted branch, that is where HEAD last left it.
        """
        if not self.was_deleted(other):
            return self.tips.get(other)
        leaving = f"{_MOVING}{other.removeprefix(BRANCH)} to "
        for entry, before in pairwise(await self._reflog("HEAD")):
            if entry.message.startswith(leaving):
                return before.commit if await self.fork(before.commit) == before.commit else None
        return None

    async def fork(self, commit: str) -> str | None:
        """Return the last commit that HEAD shares with `commit`."""
        if self.head and commit not in self._forks:
            with suppress(GitError):  # git may have collected that commit
                self._forks[commit] = await self._git.line("merge-base", commit, self.head)
        return self._forks.get(commit)

    async def texts(self, commit: str, entries: Iterable[StoredFinding]) -> dict[str, str]:
        """Return the text of each finding's file in a commit. A file that it lacks is empty."""
        git = self._git
        paths = {entry.file: Path(entry.file).relative_to(git.root).as_posix() for entry in entries}
        texts = dict.fromkeys(paths, "")
        if not paths:
            return texts
        named = [f"./{path}" for path in paths.values()]  # git reads a leading colon as magic
        tree = await git.tree(commit, *(named if len(named) <= MAX_NAMED else ()))
        async with git.blobs() as blobs:
            for file, path in paths.items():
                if (blob := tree.get(path)) and blob.mode != SUBMODULE:
                    data = await blobs.read(blob, MAX_FILE_BYTES)
                    texts[file] = data.decode("utf-8-sig", "replace")
        return texts

    async def _continues_detached_head(self) -> bool:
        """Return whether HEAD is still detached, or was given a branch at its detached commit."""
        if self._line_of_work.startswith(COMMIT):
            return True
        moves = (entry for entry in await self._reflog("HEAD") if entry.message.startswith(_MOVING))
        last = next(moves, None)
        return last is not None and last.message.startswith(f"{_MOVING}{last.commit} ")

    async def _is_on_another_branch(self, commit: str) -> bool:
        """Return whether another branch has this commit. A remote's copy of ours is not another."""
        options = (f"--contains={commit}", "--format=%(refname)", "refs/heads", "refs/remotes")
        refs = os.fsdecode(await self._git.run("for-each-ref", *options)).split("\n")[:-1]
        return any(not ref.endswith(f"/{self._branch}") for ref in refs)

    async def _branch_reflog(self) -> list[_ReflogEntry]:
        is_branch = self._line_of_work in self.tips
        return await self._reflog(f"refs/heads/{self._branch}") if is_branch else []

    async def _reflog(self, ref: str) -> list[_ReflogEntry]:
        """Return a ref's reflog, the latest entry first."""
        if ref not in self._reflogs:
            log = b""
            with suppress(GitError):  # it has no commit yet
                form = ("--no-show-signature", "--date=unix", "--format=%H %gd %gs")
                log = await self._git.run("log", "--walk-reflogs", *form, ref, "--")
            lines = _REFLOG_LINE.findall(os.fsdecode(log))
            self._reflogs[ref] = [_ReflogEntry(c, int(time), message) for c, time, message in lines]
        return self._reflogs[ref]
