"""Runs git to read a checkout, without changing it or letting it run any other program."""

import os
import subprocess
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from copy import copy
from pathlib import Path
from typing import NamedTuple

from parley.core import process
from parley.core.secrets import without_secrets
from parley.engine.files.git_options import HOOK_VARIABLES as HOOK_VARIABLES
from parley.engine.files.git_options import (
    LIST_FILTERS,
    filters_off,
    git_argv,
    git_environment,
    git_failure,
    not_fetched,
    split_fields,
)
from parley.engine.files.git_options import GitError as GitError
from parley.engine.files.ignore_rules import IgnoreRules
from parley.engine.project import repository

# The modes that git gives a file.
REGULAR = "100644"
EXECUTABLE = "100755"
LINK = "120000"
SUBMODULE = "160000"

_LIST_FILES = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
_SOURCES = ("index", "info/exclude", "config")
_FETCHING = {"GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file", "GIT_TERMINAL_PROMPT": "0"}
_ONLY_OBJECTS = (
    *("--quiet", "--refmap=", "--no-tags", "--no-prune", "--no-write-fetch-head"),
    *("--no-filter", "--no-recurse-submodules", "--no-auto-maintenance"),
)


class TreeEntry(NamedTuple):
    """A file as git stores it: its mode, and the id of its blob."""

    mode: str
    id: str


Tree = dict[str, TreeEntry]  # by path


class BlobReader:
    """Reads the contents of stored files from one `git cat-file` process."""

    def __init__(self, child: process.ChildProcess) -> None:
        self._child = child

    async def read(self, entry: TreeEntry, limit: int) -> bytes:
        """Return the file's first `limit` bytes."""
        self._child.write(f"{entry.id}\n".encode())
        header = await self._child.read_line()
        if header is None:
            await self._child.wait()
            raise git_failure("cat-file", self._child.stderr)
        if header.endswith(b"missing"):
            raise not_fetched()
        size = int(header.split()[-1])
        data = await self._child.stdout.receive_exactly(min(size, limit))
        surplus = size - len(data) + len(b"\n")
        while surplus:
            surplus -= len(await self._child.stdout.receive(surplus))
        return data


class GitStatus(NamedTuple):
    """The paths that `git status` lists."""

    changed: set[str]  # in the index or on disk
    untracked: list[str]  # a repository within this one ends in a slash


class Git:
    """Runs git in one checkout, with hooks, filters and implicit fetching switched off."""

    def __init__(self, root: Path) -> None:
        if not (root / ".git").exists():
            raise GitError(
                f"{root} is not in a git repository, so it has no changes.",
                "Name a file or a folder.",
            )
        self.root = root
        self._argv = git_argv(root)
        self._env = git_environment(without=() if _is_running_in(root) else HOOK_VARIABLES)
        self._filters_off: list[str] | None = None

    def reading(self, folder: Path) -> "Git":
        """This repository with `folder` as its working tree, and with an empty index."""
        if folder == self.root:
            return self
        other = copy(self)
        other.root = folder
        other._argv = [*self._argv, f"--git-dir={self.root / '.git'}", f"--work-tree={folder}"]
        other._env = self._env | {"GIT_INDEX_FILE": str(folder / ".git" / "index")}
        return other

    async def fetch(
        self,
        source: str,
        refs: Sequence[str],
        options: Sequence[str] = (),
        settings: Sequence[tuple[str, str]] = (),
    ) -> None:
        """Fetch objects without writing any ref. `settings` may hold a token, so avoid argv."""
        env = self._env | _FETCHING
        known = int(env.get("GIT_CONFIG_COUNT") or 0)
        for number, (key, value) in enumerate(settings, known):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        env["GIT_CONFIG_COUNT"] = str(known + len(settings))
        argv = await self._command("fetch", *_ONLY_OBJECTS, *options, "--", source, *refs)
        finished = await process.run(argv, cwd=self.root, env=env)
        if finished.returncode:
            message = without_secrets(finished.stderr.decode(errors="replace"))
            raise git_failure("fetch", message.encode())

    async def _command(self, *words: str) -> list[str]:
        """The argv for a git command, with every filter program switched off."""
        if self._filters_off is None:
            found = await process.run([*self._argv, *LIST_FILTERS], cwd=self.root, env=self._env)
            self._filters_off = filters_off(found.stdout)
        return [*self._argv, *self._filters_off, *words]

    async def run(
        self, *words: str, stdin: Sequence[str] = (), end: str = "\0", ok: Sequence[int] = (0,)
    ) -> bytes:
        """Run a command, and return its output. Each item of `stdin` is followed by `end`."""
        finished = await process.run(
            await self._command(*words),
            cwd=self.root,
            env=self._env,
            stdin=os.fsencode("".join(item + end for item in stdin)),
            limit=8 * process.OUTPUT_LIMIT,
        )
        if finished.returncode not in ok:
            raise git_failure(words[0], finished.stderr)
        return finished.stdout

    async def fields(
        self, *words: str, stdin: Sequence[str] = (), ok: Sequence[int] = (0,)
    ) -> list[str]:
        """Run a command that is given -z, and return the fields of its output."""
        return split_fields(await self.run(*words, stdin=stdin, ok=ok))

    async def line(self, *words: str) -> str | None:
        """Run a command that prints one line, or exits with 1 when there is no answer."""
        return os.fsdecode(await self.run(*words, ok=(0, 1))).strip() or None

    async def commit(self, revision: str) -> str | None:
        """The id of the commit that `revision` names."""
        if revision.startswith(("-", "^")) or "\0" in revision:
            return None
        return await self.line("rev-parse", "--quiet", "--verify", f"{revision}^{{commit}}")

    def head_blocking(self) -> str:
        """The full name of the branch that is checked out, or else the commit."""
        for words in (("symbolic-ref", "--quiet", "HEAD"), ("rev-parse", "--verify", "HEAD")):
            with suppress(GitError):
                return os.fsdecode(self._run_blocking(*words)).strip()
        return ""

    async def settings(self, pattern: str, *options: str) -> dict[str, str]:
        """The settings whose names match a regular expression."""
        found = await self.fields("config", "-z", *options, "--get-regexp", pattern, ok=(0, 1))
        return {name: value for name, _, value in (field.partition("\n") for field in found)}

    async def holds(self, names: Sequence[str]) -> list[bool]:
        """Whether each object exists. A name, such as COMMIT:PATH, must not span lines."""
        answers = await self.run("cat-file", "--batch-check=%(objecttype)", stdin=names, end="\n")
        return [not line.endswith(b" missing") for line in answers.split(b"\n")[:-1]]

    async def tree(self, revision: str, *paths: str) -> Tree:
        """The files of a revision, or just those under `paths`."""
        return {
            path: TreeEntry(facts[0], facts[2])
            for facts, path in await self._listing("ls-tree", "-r", "-z", revision, "--", *paths)
        }

    async def index(self) -> Tree:
        """The files that are staged or tracked."""
        return {
            path: TreeEntry(facts[0], facts[1])
            for facts, path in await self._listing("ls-files", "--stage", "-z")
        }

    async def _listing(self, *words: str) -> list[tuple[list[str], str]]:
        rows = (field.partition("\t") for field in await self.fields(*words))
        return [(facts.split(), path) for facts, _, path in rows]

    async def files(self) -> list[str]:
        """The tracked files, and the others that are not ignored."""
        return await self.fields(*_LIST_FILES)

    def files_blocking(self) -> list[str]:
        """The same as `files`, for a caller that is not async."""
        return split_fields(self._run_blocking(*_LIST_FILES))

    def unignored_blocking(self) -> list[str]:
        """The files that no .gitignore rules out, in a folder that was given to `reading`."""
        words = ("ls-files", "-z", "--others", "--exclude-per-directory=.gitignore")
        return split_fields(self._run_blocking(*words))

    def ignore_sources(self) -> list[Path]:
        """The files, besides each .gitignore, that decide what is ignored. It blocks."""
        own = self._run_blocking("rev-parse", *(w for n in _SOURCES for w in ("--git-path", n)))
        chosen = self._run_blocking("config", "--path", "--default", "", "core.excludesFile")
        usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git")
        named = [self.root / line for line in os.fsdecode(own + chosen).splitlines() if line]
        return [*named, usual / "ignore", usual / "config", Path.home() / ".gitconfig"]

    def _run_blocking(self, *words: str) -> bytes:
        """Run a command that opens no file of the checkout. Filters are not switched off."""
        argv = [*self._argv, *words]
        done = subprocess.run(
            argv, cwd=self.root, env=self._env, input=b"", capture_output=True, check=False
        )
        if done.returncode:
            raise git_failure(words[0], done.stderr)
        return done.stdout

    async def sparse(self) -> set[str]:
        """The files that a sparse checkout leaves out."""
        listed = await self.fields("ls-files", "-z", "-t")
        skipped = (entry[2:] for entry in listed if entry.startswith("S"))
        return {path for path in skipped if not (self.root / path).exists()}

    async def ignored(self, paths: Sequence[str]) -> set[str]:
        """Those of `paths` that git ignores."""
        if not paths:
            return set()
        plain = [f"./{path}" for path in paths]  # a leading colon would make it a pattern
        found = await self.fields("check-ignore", "-z", "--stdin", stdin=plain, ok=(0, 1))
        return {path.removeprefix("./") for path in found}

    async def attributes(self, paths: Sequence[str], *names: str) -> dict[tuple[str, str], str]:
        """The values that .gitattributes gives, by path and name."""
        found = await self.fields("check-attr", "-z", "--stdin", *names, stdin=paths)
        return {
            (path, name): value
            for path, name, value in zip(found[::3], found[1::3], found[2::3], strict=True)
            if value != "unspecified"
        }

    @asynccontextmanager
    async def blobs(self) -> AsyncIterator[BlobReader]:
        argv = await self._command("cat-file", "--batch")
        async with process.spawn(argv, cwd=self.root, env=self._env) as child:
            yield BlobReader(child)

    async def status(self) -> GitStatus:
        # Looking inside a submodule would run git there, with that checkout's filters.
        entries = await self.fields(
            "status", "--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules=dirty"
        )
        return GitStatus(
            {entry[3:] for entry in entries if not entry.startswith("?")},
            [entry[3:] for entry in entries if entry.startswith("?")],
        )


async def ignored(root: Path, paths: Sequence[str]) -> set[str]:
    """Those of `paths` that git ignores. Outside git, the .gitignore files are read instead."""
    try:
        return await Git(root).ignored(paths)
    except GitError:
        return set(filter(IgnoreRules(root).ignores, paths))


def is_checkout(folder: Path) -> bool:
    """Whether a folder is the root of a checkout, and not a link to one."""
    return not folder.is_symlink() and (folder / ".git").exists()


def _is_running_in(root: Path) -> bool:
    try:
        return repository(Path.cwd()) == root
    except OSError:  # the folder was removed
        return False
