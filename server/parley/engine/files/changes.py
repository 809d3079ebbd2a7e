"""Asks git which files differ between two states of a checkout."""

import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress, islice
from pathlib import Path
from typing import NamedTuple

from parley.engine.files.git import LINK, SUBMODULE, Git, GitError, Tree, TreeEntry, is_checkout

MAX_MESSAGES = 50
REFLOG_DEPTH = 50  # how many moves of HEAD back a file's old name is looked for
MAX_RENAME_SEARCHES = 5

_USUAL_BASES = ("origin/HEAD", "origin/main", "main", "origin/master", "master")
_OTHER_TRUNKS = ("trunk", "develop", "development", "dev", "default", "mainline")
TRUNKS = ("main", "master", *_OTHER_TRUNKS)
_RAW = ("-r", "-z", "--raw", "--no-abbrev", "--find-renames", "--ignore-submodules=dirty")
_DEEPEN = "If this is a shallow clone, run `git fetch --unshallow`."


@dataclass(frozen=True)
class GitFileChange:
    """One file of a change. A submodule, or a repository within this one, counts as a file."""

    path: str
    old: TreeEntry | None = None
    new: TreeEntry | None = None  # None when git has not stored what is on disk
    old_path: str | None = None  # if it was renamed
    is_deleted: bool = False
    has_conflict: bool = False
    mode: str | None = None  # the new one, where it is known
    staged: TreeEntry | None = None  # for a file on disk, what the index has if that is not in HEAD
    old_text: str | None = None  # in place of `old`, when git never stored it


class Tip(NamedTuple):
    """The commit that a change ends at."""

    name: str  # as the user wrote it
    commit: str


@dataclass(frozen=True)
class ChangeSet:
    """The files that differ between two states, with the commit messages between them."""

    title: str
    files: list[GitFileChange]
    messages: str = ""
    revision: Tree | None = None  # the new state, unless that is the working tree
    tip: Tip | None = None
    base: str | None = None  # the id of the old state: a commit, or the empty tree


async def uncommitted(git: Git, unsaved: Collection[str]) -> ChangeSet:
    """The changes since HEAD, including untracked files and `unsaved` buffers."""
    head = await _head_or_empty_tree(git)
    return ChangeSet("uncommitted changes", await _on_disk(git, head, unsaved), base=head)


async def staged(git: Git) -> ChangeSet:
    """The changes that the next commit would have."""
    options = ("--cached", "--ita-invisible-in-index")
    head = await _head_or_empty_tree(git)
    files = await _diff(git, "diff-index", *options, head)
    return ChangeSet("staged changes", files, revision=await git.index(), base=head)


async def branch(git: Git, base: str | None, unsaved: Collection[str]) -> ChangeSet:
    """The changes since HEAD branched from `base`, committed or not."""
    base = await _default_base(git) if base is None else base
    fork = await _merge_base(git, base, "HEAD")
    messages = await _commit_messages(git, "--no-merges", f"{fork}..HEAD")
    return ChangeSet(
        f"changes since {base}", await _on_disk(git, fork, unsaved), messages, base=fork
    )


async def bases(git: Git) -> list[str]:
    """List the other branches: the default base if there is one, then the newest first."""
    options = ("--sort=-committerdate", "--format=%(refname)")
    listed = await git.run("for-each-ref", *options, "refs/heads", "refs/remotes")
    current = await git.line("symbolic-ref", "--quiet", "HEAD")
    names = [ref.split("/", 2)[2] for ref in os.fsdecode(listed).splitlines() if ref != current]
    with suppress(GitError):
        names.insert(0, await _default_base(git))
    return list(dict.fromkeys(names))


async def since(git: Git, commit: str | None, texts: Mapping[str, str | None]) -> ChangeSet:
    """Compare files on disk with their old `texts` or, where that is None, with `commit`."""
    old = await _resolve_commit(git, commit) if commit else await _empty_tree(git)
    differing = {file.path: file for file in await _on_disk(git, old, ())}
    files = []
    for path, text in sorted(texts.items()):
        file = differing.get(path)
        if file and (text is None or file.has_conflict):
            files.append(replace(file, staged=None))
        elif text is not None:
            files.append(_edited_file(git.root, path, text))
    return ChangeSet("an agent's turn", files)


async def commits(git: Git, revisions: str) -> ChangeSet:
    """The changes of one commit or, for A..B, those on B since it branched from A."""
    if ends := re.fullmatch(r"(.*?)\.{2,3}(.*)", revisions):
        first, last = (end or "HEAD" for end in ends.groups())
        old = await _merge_base(git, first, last)
        new = await _resolve_commit(git, last)
        title = "commits"
        messages = await _commit_messages(git, "--no-merges", f"{old}..{new}")
    else:
        last = revisions
        new = await _resolve_commit(git, revisions)
        old = await _parent_or_empty_tree(git, new)
        title = "commit"
        messages = await _commit_messages(git, "--no-walk", new)
    files = await _diff(git, "diff-tree", old, new)
    return ChangeSet(
        f"{title} {revisions}", files, messages, await git.tree(new), Tip(last, new), old
    )


async def between(git: Git, old: str, new: str) -> list[GitFileChange]:
    """The files that differ between two commits, which need not be related."""
    return await _diff(git, "diff-tree", old, new)


async def renamed(git: Git, gone: Collection[str]) -> dict[str, str]:
    """Find the new names of the files that are `gone`, by comparing with recent checkouts.

    The reflog is used since, unlike the history, it shows that a checkout has undone a rename.
    Other worktrees are compared too, as they may have a rename that this one never had.
    """
    reflog = await git.run("rev-list", "--walk-reflogs", f"-{REFLOG_DEPTH}", "HEAD", "--")
    worktrees = os.fsdecode(await git.run("worktree", "list", "--porcelain"))
    others = re.findall(r"^HEAD (\w+)$", worktrees, re.MULTILINE)
    visited = dict.fromkeys([await _head_or_empty_tree(git), *reflog.decode().split(), *others])
    pairs = [(commit, path) for commit in visited for path in gone if "\n" not in path]
    held = await git.holds([f"{commit}:{path}" for commit, path in pairs])
    last_seen: dict[str, str] = {}
    for commit, path in compress(pairs, held):
        last_seen.setdefault(path, commit)
    return {
        file.old_path: file.path
        for commit in islice(dict.fromkeys(last_seen.values()), MAX_RENAME_SEARCHES)
        for file in await _diff(git, "diff-index", "--cached", commit)
        if file.old_path and last_seen.get(file.old_path) == commit
    }


async def _on_disk(git: Git, old: str, unsaved: Collection[str]) -> list[GitFileChange]:
    """The files on disk that differ from the commit `old`."""
    status = await git.status()
    indexed = {file.path: file for file in await _diff(git, "diff-index", "--cached", old)}
    # By itself, diff-index would also name every file that was merely touched.
    differing = status.changed | indexed.keys()
    files = {f.path: f for f in await _diff(git, "diff-index", old) if f.path in differing}
    for path in status.changed & indexed.keys():  # the next commit has these, whatever the disk has
        if (file := indexed[path]).new and file.mode not in (LINK, SUBMODULE):
            files[path] = replace(files.get(path, file), staged=file.new)
    others = {*status.untracked, *unsaved} - await git.ignored(list(unsaved))
    tree = await git.tree(old) if others else {}
    for name in others:
        path = name.removesuffix("/")
        known = files.get(path) or GitFileChange(path, tree.get(path))
        mode = LINK if (git.root / path).is_symlink() else known.mode
        if name == path:
            files[path] = replace(known, is_deleted=False, mode=mode)
        elif not _is_worktree(git.root / path):
            files[path] = GitFileChange(path, mode=SUBMODULE)
    for path in await _edited_submodules(git):
        files.setdefault(path, GitFileChange(path, mode=SUBMODULE))
    return sorted(files.values(), key=lambda file: file.path)


def _edited_file(root: Path, path: str, old_text: str) -> GitFileChange:
    is_deleted = not os.path.lexists(root / path)
    mode = LINK if (root / path).is_symlink() else None
    return GitFileChange(path, is_deleted=is_deleted, mode=mode, old_text=old_text)


def _is_worktree(folder: Path) -> bool:
    """Whether `git worktree` made this folder, in which case it is a separate checkout."""
    marker = folder / ".git"
    return (
        marker.is_file() and Path(marker.read_text("utf-8", "replace")).parent.name == "worktrees"
    )


async def _edited_submodules(git: Git) -> list[str]:
    """The submodules with uncommitted changes. Git runs in each, so its filters are off too."""
    paths = [
        path
        for path, entry in (await git.index()).items()
        if entry.mode == SUBMODULE and is_checkout(git.root / path)
    ]
    ignoring = await _submodule_ignores(git) if paths else {}
    edited = []
    for path in paths:
        if ignoring.get(path) in ("dirty", "all"):
            continue
        try:
            inner = Git(git.root / path)
            status = await inner.status()
            has_untracked = status.untracked and ignoring.get(path) != "untracked"
            if status.changed or has_untracked or await _edited_submodules(inner):
                edited.append(path)
        except GitError:  # an unknown state must not look like no change
            edited.append(path)
    return edited


async def _submodule_ignores(git: Git) -> dict[str, str | None]:
    """The `ignore` setting of each submodule, by its path."""
    pattern = r"^submodule\."
    settings = await git.settings(pattern, "--file", ".gitmodules") | await git.settings(pattern)
    return {
        path: settings.get(f"{name.removesuffix('.path')}.ignore")
        for name, path in settings.items()
        if name.endswith(".path")
    }


async def _diff(git: Git, command: str, *arguments: str) -> list[GitFileChange]:
    """Run a git diff command, and parse its raw output."""
    fields = iter(await git.fields(command, *_RAW, *arguments, "--"))
    files = []
    for header in fields:
        old_mode, new_mode, old_id, new_id, letter = header.removeprefix(":").split()
        old_path = next(fields) if letter.startswith("R") else None
        old = _tree_entry(old_mode, old_id)
        new = _tree_entry(new_mode, new_id)
        mode = new_mode if new_mode.strip("0") else None
        is_deleted = letter == "D"
        has_conflict = letter == "U"
        files.append(
            GitFileChange(next(fields), old, new, old_path, is_deleted, has_conflict, mode)
        )
    return files


def _tree_entry(mode: str, object_id: str) -> TreeEntry | None:
    return TreeEntry(mode, object_id) if object_id.strip("0") else None


async def _resolve_commit(git: Git, revision: str) -> str:
    if commit := await git.commit(revision):
        return commit
    raise GitError(f"There is no commit {revision!r} here.", "Check the name, or fetch it.")


async def _head_or_empty_tree(git: Git) -> str:
    return await git.commit("HEAD") or await _empty_tree(git)


async def _empty_tree(git: Git) -> str:
    """The id of the empty tree, which depends on the repository's hash function."""
    return (await git.run("hash-object", "-t", "tree", "--stdin")).decode().strip()


async def _parent_or_empty_tree(git: Git, commit: str) -> str:
    if parent := await git.commit(f"{commit}^"):
        return parent
    if b"\nparent " in (await git.run("cat-file", "commit", commit)).partition(b"\n\n")[0]:
        raise GitError(f"The parent of {commit[:12]} is not in this clone.", _DEEPEN)
    return await _empty_tree(git)


async def _merge_base(git: Git, base: str, tip: str) -> str:
    if fork := await git.line(
        "merge-base", await _resolve_commit(git, base), await _resolve_commit(git, tip)
    ):
        return fork
    raise GitError(f"{base} and {tip} have no commit in common.", _DEEPEN)


async def _default_base(git: Git) -> str:
    """Guess the main branch: from a remote's HEAD, by name, or as the only other branch."""
    listed = await git.run("for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes")
    refs = os.fsdecode(listed).splitlines()
    names = [ref.split("/", 2)[2] for ref in refs]
    trunks = [*(await git.settings(r"^init\.defaultbranch$")).values(), *_OTHER_TRUNKS]
    candidates = [
        *_USUAL_BASES,
        *(name for name in names if name.endswith("/HEAD")),
        *(name for trunk in trunks for name in (f"origin/{trunk}", trunk)),
    ]
    if name := next((name for name in candidates if name in names), None):
        return name
    current = await git.line("symbolic-ref", "--quiet", "HEAD")
    others = [ref for ref in refs if ref.startswith("refs/heads/") and ref != current]
    if len(others) == 1:
        return others[0].removeprefix("refs/heads/")
    raise GitError("There is no telling which branch this one left.", "Name the base.")


async def _commit_messages(git: Git, *revisions: str) -> str:
    options = ("--reverse", "--encoding=UTF-8", "--format=%x00%B%x00")
    output = await git.run("rev-list", f"-{MAX_MESSAGES}", *options, *revisions, "--")
    return "\n\n".join(text.strip() for text in output.decode(errors="replace").split("\0")[1::2])
