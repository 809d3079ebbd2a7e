"""Asking git about a checkout, without changing it or letting it run anything."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from parley.adapters.discovery import find_program, search_path
from parley.core import process
from parley.core.errors import UsageError
from parley.core.text import headline
from parley.engine.project import repository

_SETTINGS = ("core.fsmonitor=false", f"core.hooksPath={os.devnull}")
_VARIABLES = {
    "GIT_OPTIONAL_LOCKS": "0",  # or `status` rewrites the index
    "GIT_ALLOW_PROTOCOL": "none",  # or a partial clone fetches, with a command of its choosing
}
# Git sets these for a hook, and they describe the checkout that the hook runs in.
_OF_A_HOOK = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE")


class GitError(UsageError):
    """Git is missing, or refused."""


class Status(NamedTuple):
    changed: set[str]  # in the index or on disk
    untracked: list[str]  # a repository within this one ends in a slash


class Git:
    def __init__(self, root: Path) -> None:
        if not (root / ".git").exists():
            raise GitError(
                f"{root} is not in a git repository, so it has no changes.",
                "Name a file or a folder.",
            )
        program = find_program("git", search_path(None))
        if not program:
            raise GitError("git is not installed.", "Install it, or name a file.")
        self.root = root
        self._argv = [str(program), f"--work-tree={root}", *_options(_SETTINGS)]
        foreign = () if _is_running_in(root) else _OF_A_HOOK
        self.env = {k: v for k, v in os.environ.items() if k not in foreign} | _VARIABLES
        self._filters_off: list[str] | None = None

    async def command(self, *words: str) -> list[str]:
        """The argv for a git command, with every filter program switched off."""
        if self._filters_off is None:
            query = ("config", "-z", "--name-only", "--get-regexp", r"^filter\.")
            found = await process.run([*self._argv, *query], cwd=self.root, env=self.env)
            keys = _fields(found.stdout)
            if any("=" in key for key in keys):  # -c would take the rest of it for a value
                raise GitError('A git filter here has "=" in its name.', "Rename it.")
            self._filters_off = _options([f"{key}=" for key in keys])
        return [*self._argv, *self._filters_off, *words]

    async def run(self, *words: str, stdin: Sequence[str] = (), ok: Sequence[int] = (0,)) -> bytes:
        """What the command prints. The items of `stdin` are each ended by a NUL."""
        finished = await process.run(
            await self.command(*words),
            cwd=self.root,
            env=self.env,
            stdin=os.fsencode("".join(f"{item}\0" for item in stdin)),
            limit=8 * process.OUTPUT_LIMIT,
        )
        if finished.returncode not in ok:
            complaint = headline(finished.stderr.decode(errors="replace"), 400)
            raise GitError(f"git {words[0]} failed: {complaint}")
        return finished.stdout

    async def fields(
        self, *words: str, stdin: Sequence[str] = (), ok: Sequence[int] = (0,)
    ) -> list[str]:
        """The output of a command that was given -z."""
        return _fields(await self.run(*words, stdin=stdin, ok=ok))

    async def line(self, *words: str) -> str | None:
        """The answer of a command that exits with 1 when there is none."""
        return os.fsdecode(await self.run(*words, ok=(0, 1))).strip() or None

    async def commit(self, revision: str) -> str | None:
        """The id of the commit that `revision` names."""
        if revision.startswith(("-", "^")) or "\0" in revision:
            return None
        return await self.line("rev-parse", "--quiet", "--verify", f"{revision}^{{commit}}")

    async def status(self) -> Status:
        # Looking inside a submodule would run git there, with that checkout's filters.
        entries = await self.fields(
            "status", "--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules=dirty"
        )
        return Status(
            {entry[3:] for entry in entries if not entry.startswith("?")},
            [entry[3:] for entry in entries if entry.startswith("?")],
        )


async def ignored(root: Path, paths: Sequence[str]) -> set[str]:
    """Those of `paths` that git ignores."""
    try:
        git = Git(root)
    except GitError:
        return set()
    if not paths:
        return set()
    return set(await git.fields("check-ignore", "-z", "--stdin", stdin=paths, ok=(0, 1, 128)))


def _options(settings: Sequence[str]) -> list[str]:
    return [word for setting in settings for word in ("-c", setting)]


def _fields(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def _is_running_in(root: Path) -> bool:
    try:
        return repository(Path.cwd()) == root
    except OSError:  # the folder was removed
        return False
