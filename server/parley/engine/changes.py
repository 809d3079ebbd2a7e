"""What differs between two states of a checkout."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import compress, islice

from parley.engine.git import Entry, Git, GitError, Tree

MAX_MESSAGES = 50
REFLOG_DEPTH = 50  # how many moves of HEAD back a file's old name is looked for
MAX_RENAME_SEARCHES = 5

_USUAL_BASES = ("origin/HEAD", "origin/main", "main", "origin/master", "master")
_RAW = ("-r", "-z", "--raw", "--no-abbrev", "--find-renames", "--ignore-submodules=dirty")
_DEEPEN = "If this is a shallow clone, run `git fetch --unshallow`."


@dataclass(frozen=True)
class ChangedFile:
    path: str
    old: Entry | None = None
    new: Entry | None = None  # None when git has not stored what is on disk
    old_path: str | None = None  # if it was renamed
    is_deleted: bool = False
    has_conflict: bool = False


@dataclass(frozen=True)
class Changes:
    title: str
    files: list[ChangedFile]
    messages: str = ""
    revision: Tree | None = None  # the new state, unless that is the working tree


async def uncommitted(git: Git, unsaved: Collection[str]) -> Changes:
    return Changes("uncommitted changes", await _on_disk(git, await _head(git), unsaved))


async def staged(git: Git) -> Changes:
    options = ("--cached", "--ita-invisible-in-index")
    files = await _raw(git, "diff-index", *options, await _head(git))
    return Changes("staged changes", files, revision=await git.index())


async def branch(git: Git, base: str | None, unsaved: Collection[str]) -> Changes:
    """All that has happened since HEAD left `base`, committed or not."""
    base = await _default_base(git) if base is None else base
    fork = await _fork(git, base, "HEAD")
    messages = await _messages(git, "--no-merges", f"{fork}..HEAD")
    return Changes(f"changes since {base}", await _on_disk(git, fork, unsaved), messages)


async def commits(git: Git, revisions: str) -> Changes:
    """One commit against its first parent, or what B has done since it left A, for A..B."""
    if ends := re.fullmatch(r"(.*?)\.{2,3}(.*)", revisions):
        first, last = (end or "HEAD" for end in ends.groups())
        old, new = await _fork(git, first, last), await _resolve(git, last)
        title, messages = "commits", await _messages(git, "--no-merges", f"{old}..{new}")
    else:
        new = await _resolve(git, revisions)
        old = await _parent(git, new)
        title, messages = "commit", await _messages(git, "--no-walk", new)
    files = await _raw(git, "diff-tree", old, new)
    return Changes(f"{title} {revisions}", files, messages, await git.tree(new))


async def renamed(git: Git, gone: Collection[str]) -> dict[str, str]:
    """The names that the index now has for files that were checked out lately.

    The reflog knows what the history does not: that a checkout has undone a rename.
    """
    reflog = await git.run("rev-list", "--walk-reflogs", f"-{REFLOG_DEPTH}", "HEAD", "--")
    visited = dict.fromkeys([await _head(git), *reflog.decode().split()])
    pairs = [(commit, path) for commit in visited for path in gone if "\n" not in path]
    held = await git.holds([f"{commit}:{path}" for commit, path in pairs])
    last_seen: dict[str, str] = {}
    for commit, path in compress(pairs, held):
        last_seen.setdefault(path, commit)
    return {
        file.old_path: file.path
        for commit in islice(dict.fromkeys(last_seen.values()), MAX_RENAME_SEARCHES)
        for file in await _raw(git, "diff-index", "--cached", commit)
        if file.old_path and last_seen.get(file.old_path) == commit
    }


async def _on_disk(git: Git, old: str, unsaved: Collection[str]) -> list[ChangedFile]:
    status = await git.status()
    # Alone, diff-index would also name every file that was merely touched.
    differing = status.changed | {
        file.path for file in await _raw(git, "diff-index", "--cached", old)
    }
    files = {f.path: f for f in await _raw(git, "diff-index", old) if f.path in differing}
    others = {*status.untracked, *unsaved} - await git.ignored(list(unsaved))
    tree = await git.tree(old) if others else {}
    for path in others:
        known = files.get(path) or ChangedFile(path, tree.get(path))
        files[path] = replace(known, is_deleted=False)
    return sorted(files.values(), key=lambda file: file.path)


async def _raw(git: Git, command: str, *arguments: str) -> list[ChangedFile]:
    fields = iter(await git.fields(command, *_RAW, *arguments, "--"))
    files = []
    for header in fields:
        old_mode, new_mode, old_id, new_id, letter = header.removeprefix(":").split()
        old_path = next(fields) if letter.startswith("R") else None
        old, new = _entry(old_mode, old_id), _entry(new_mode, new_id)
        files.append(ChangedFile(next(fields), old, new, old_path, letter == "D", letter == "U"))
    return files


def _entry(mode: str, object_id: str) -> Entry | None:
    return Entry(mode, object_id) if object_id.strip("0") else None


async def _resolve(git: Git, revision: str) -> str:
    if commit := await git.commit(revision):
        return commit
    raise GitError(f"There is no commit {revision!r} here.", "Check the name, or fetch it.")


async def _head(git: Git) -> str:
    return await git.commit("HEAD") or await _nothing(git)


async def _nothing(git: Git) -> str:
    """The empty tree, whose id depends on the repository's kind of hash."""
    return (await git.run("hash-object", "-t", "tree", "--stdin")).decode().strip()


async def _parent(git: Git, commit: str) -> str:
    if parent := await git.commit(f"{commit}^"):
        return parent
    if b"\nparent " in (await git.run("cat-file", "commit", commit)).partition(b"\n\n")[0]:
        raise GitError(f"The parent of {commit[:12]} is not in this clone.", _DEEPEN)
    return await _nothing(git)


async def _fork(git: Git, base: str, tip: str) -> str:
    if fork := await git.line("merge-base", await _resolve(git, base), await _resolve(git, tip)):
        return fork
    raise GitError(f"{base} and {tip} have no commit in common.", _DEEPEN)


async def _default_base(git: Git) -> str:
    for name in _USUAL_BASES:
        if await git.commit(name):
            return name
    raise GitError("There is no main or master branch to compare with.", "Name the base.")


async def _messages(git: Git, *revisions: str) -> str:
    options = ("--reverse", "--encoding=UTF-8", "--format=%x00%B%x00")
    output = await git.run("rev-list", f"-{MAX_MESSAGES}", *options, *revisions, "--")
    return "\n\n".join(text.strip() for text in output.decode(errors="replace").split("\0")[1::2])
