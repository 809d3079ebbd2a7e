"""Names lines of work, and finds the one that a checkout is on.

A line of work is what a finding belongs to: a branch, a commit, a diff or a pull request. Its name
is in words, such as "branch main". The name is empty outside git, and for findings that an earlier
release stored.
"""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from parley.core.errors import ParleyError
from parley.core.text import well_formed
from parley.engine.project import repository

UNNAMED = ""
BRANCH = "branch "
COMMIT = "commit "
DIFF = "diff "
SCRATCH = "scratch "  # not even counted among the user's other lines of work

_HEADS = "refs/heads/"


def of_branch(name: str) -> str:
    return BRANCH + well_formed(name)


def of_earlier_branch(line_of_work: str) -> str:
    """Return the line of work of a branch whose name has been given to a new one."""
    return f"{line_of_work} (earlier)"  # no real branch has a space in its name


def of_ref(ref: str) -> str | None:
    """Return the line of work of a local or remote branch, given the full name of its ref."""
    is_branch = ref.startswith((_HEADS, "refs/remotes/"))
    return of_branch(ref.split("/", 2)[2]) if is_branch else None


def of_commit(commit: str) -> str:
    return COMMIT + commit[:12]


def of_diff(digest: str) -> str:
    return DIFF + digest[:12]


def of_pull_request(number: int) -> str:
    return f"pull request {number}"


def of_scratch(run: str) -> str:
    """Return the hidden line of work on which a fix reviews its own changes."""
    return SCRATCH + run


@dataclass(frozen=True)
class Checkout:
    """A git working tree.

    It reads git's files directly, as an editor asks several times a second.
    """

    root: Path
    git_folder: Path
    shared_folder: Path  # the git folder that all of the repository's worktrees use

    @classmethod
    def holding(cls, folder: Path) -> "Checkout | None":
        """Return the checkout that contains `folder`, if there is one."""
        if not (root := repository(folder)):
            return None
        own = root / ".git"
        if pointer := _first_line(own).removeprefix("gitdir: "):
            own = (root / pointer).resolve()
        return cls(root, own, (own / _first_line(own / "commondir")).resolve())

    @property
    def home(self) -> Path:
        """The main checkout's folder. The findings of all its worktrees are stored under it."""
        if self.shared_folder == self.git_folder.resolve():
            return self.root
        is_bare = self.shared_folder.name != ".git"
        return self.shared_folder if is_bare else self.shared_folder.parent

    def line_of_work(self) -> str:
        """Return the line of work of its branch, even during a rebase, or else of its commit."""
        head = _first_line(self.git_folder / "HEAD").removeprefix("ref: ")
        if head == f"{_HEADS}.invalid":  # the refs are in a binary table
            head = _ask_git_for_head(self.root, self.stamp())
        for folder in ("rebase-merge", "rebase-apply"):
            rebased = _first_line(self.git_folder / folder / "head-name")
            head = rebased if rebased.startswith(_HEADS) else head
        return of_ref(head) or (of_commit(head) if head else UNNAMED)

    def stamp(self) -> str:
        """Return a text that changes whenever HEAD, a branch or the stash moves."""
        own = (self.git_folder / name for name in ("HEAD", "logs/HEAD", "reftable/tables.list"))
        shared = (self.shared_folder / name for name in ("packed-refs", "refs/stash", _HEADS))
        return str([stamp_of(path) for path in (*own, *shared)])


def stamp_of(file: str | Path) -> tuple[int, int, int] | None:
    """Return a value that changes whenever the file does, or None if it is missing."""
    with suppress(OSError):
        status = Path(file).stat()
        return status.st_mtime_ns, status.st_size, status.st_ino
    return None


def _first_line(file: Path) -> str:
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as opened:
                return os.fsdecode(opened.readline(4096)).rstrip("\r\n").replace("\0", "")
    return ""


@lru_cache(maxsize=16)
def _ask_git_for_head(root: Path, stamp: str) -> str:
    from parley.engine.files.git import Git

    with suppress(ParleyError):
        return Git(root).head_blocking()
    return ""
