"""Makes and applies patches, byte for byte.

Git runs only in a scratch repository of ours, so no index, hook or filter of the user's is used.

In the user's folder, `git apply` could also stop halfway when a write fails.
"""

import os
import re
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import dropwhile, groupby
from pathlib import Path, PurePath
from typing import NamedTuple

from parley.core.errors import ParleyError
from parley.core.files import is_edited, replace_file
from parley.core.paths import has_no_linked_parent, inside, is_safe_path
from parley.core.signals import signals_deferred
from parley.core.text import well_formed
from parley.engine.files.git import Git, GitError
from parley.engine.results import ChangedFile, Patch

_NO_CONVERSION = "* -text -filter -ident !working-tree-encoding !diff\n"
_FILE_HEADER = re.compile(rb"^(?=diff --git )", re.MULTILINE)


class FileContent(NamedTuple):
    """A file's mode and bytes."""

    mode: int
    data: bytes  # for a link, its target


FileContents = Mapping[str, FileContent | None]  # by name; None where there is no file


def read_content(root: Path, name: str, at_most: int = sys.maxsize) -> FileContent | None:
    """Read a file or a link. Returns None if there is none, or if it lies behind a link."""
    file = root / name
    if not has_no_linked_parent(root, name):
        return None
    if file.is_symlink():
        return FileContent(stat.S_IFLNK, os.fsencode(file.readlink()))
    if not file.is_file():
        return None
    with file.open("rb") as stream:
        status = file.stat()
        return FileContent(status.st_mode, stream.read(min(status.st_size, at_most)))


def paths_in(patch: Patch) -> list[str]:
    """Return the paths that a patch touches, including the old names of renamed files."""
    return [name for file in patch.files for name in (file.path, file.renamed_from) if name]


def start_repository(folder: Path, hashes: str = "sha1") -> Git:
    """Make an empty repository as `git init` would, but without the user's template and hooks."""
    for part in ("objects/info", "refs", "info"):
        (folder / ".git" / part).mkdir(parents=True)
    (folder / ".git/HEAD").write_bytes(b"ref: refs/heads/main\n")
    (folder / ".git/config").write_bytes(
        f"[core]\nrepositoryformatversion = 1\nfilemode = {os.name != 'nt'}\nquotepath = false\n"
        f"[extensions]\nobjectformat = {hashes}\n".encode()
    )
    return Git(folder)


async def make_diff(before: FileContents, after: FileContents) -> tuple[str, list[ChangedFile]]:
    """Return a diff that `git apply` takes, and the files in it."""
    with _scratch_repository() as git:
        trees = [await _write_tree(git, contents) for contents in (before, after)]
        diff = ("diff-tree", "-r", "--find-renames", *trees)
        files = list(_changed_files(await git.fields(*diff, "--numstat", "-z")))
        pieces = _FILE_HEADER.split(await git.run(*diff, "--binary"))
        if not all(map(_is_utf8, pieces)):  # a result is JSON, so these go as binary files do
            (git.root / ".git/info/attributes").write_bytes(b"* -diff\n")
            encoded = _FILE_HEADER.split(await git.run("-c", "core.quotepath", *diff, "--binary"))
            pieces = [a if _is_utf8(a) else b for a, b in zip(pieces, encoded, strict=True)]
    return b"".join(pieces).decode(), files


async def apply_diff(diff: str, root: Path, buffers: Mapping[str, str] | None = None) -> None:
    """Change every file that `diff` names, or none. `buffers` are unsaved texts, by real path.

    Files that already hold their change are left alone, so this finishes what a crash cut short.
    """
    with _scratch_repository() as git:
        names = await _paths_in_diff(git, diff.encode())
        for name in names:
            if not is_safe_path(name):
                raise _unchanged_error(f"{name} is not a file of the project.")
            if is_edited(root / name, buffers or {}):
                raise _unchanged_error(f"{name} has unsaved changes.", "Save it, and apply again.")
        before = {name: read_content(root, name) for name in names}
        _write_files(git.root, before)
        try:
            await _git_apply(git, diff.encode())
        except GitError:
            await _apply_the_rest(git, diff.encode())
        after = {
            name: _with_permissions(read_content(git.root, name), before[name]) for name in names
        }
        for name in names:
            if after[name] != before[name] and not inside(git.root, name):
                raise _unchanged_error(f"{name} would be a link that leads out of the project.")
    if any(read_content(root, name) != before[name] for name in names):
        raise _unchanged_error("A file was saved meanwhile.", "Apply again.")
    with signals_deferred():
        _replace_files(root, before, after)


async def is_unapplied(diff: str, root: Path) -> bool:
    """Return whether `diff` would apply to the files, and its reverse would not."""
    with _scratch_repository() as git:
        data = diff.encode()
        names = await _paths_in_diff(git, data)
        _write_files(git.root, {name: read_content(root, name) for name in names})
        return await _can_apply(git, data) and not await _can_apply(git, data, "--reverse")


async def before_and_after(patch: Patch, file: ChangedFile, root: Path) -> tuple[bytes, bytes]:
    """Return one file before and after `patch`, whether or not that has been applied.

    If the file has changed too much since, both hold only the lines that the patch shows.
    """
    piece = _by_file(patch.diff.encode())[patch.files.index(file)]
    old = file.renamed_from or file.path
    new = file.path

    def held(folder: Path, name: str) -> bytes:
        found = read_content(folder, name)
        return found.data if found else b""

    with _scratch_repository() as git:
        names = filter(is_safe_path, (old, new))
        _write_files(git.root, {name: read_content(root, name) for name in names})
        before = held(git.root, old)
        after = held(git.root, new)
        with suppress(GitError):
            await _git_apply(git, piece)
            return before, held(git.root, new)
        with suppress(GitError):
            await _git_apply(git, piece, "--reverse")
            return held(git.root, old), after
    return _lines_of(piece, b"-"), _lines_of(piece, b"+")


def _lines_of(piece: bytes, sign: bytes) -> bytes:
    """Return one side of a file's hunks, each under its header."""
    lines = dropwhile(lambda line: not line.startswith(b"@@"), piece.split(b"\n"))
    kept = (line for line in lines if line.startswith((b"@@", b" ", sign)))
    return b"".join((line if line.startswith(b"@@") else line[1:]) + b"\n" for line in kept)


async def three_way_merge(base: bytes, one: bytes, other: bytes) -> bytes | None:
    """Return `base` with the changes of both, or None if they conflict or are not text."""
    with _scratch_repository() as git, suppress(GitError):
        for name, data in (("one", one), ("base", base), ("other", other)):
            (git.root / name).write_bytes(data)
        return await git.run("merge-file", "--stdout", "one", "base", "other")
    return None


def restore(root: Path, contents: FileContents) -> None:
    """Overwrite all these files with these contents, or none of them."""
    _replace_files(root, {name: read_content(root, name) for name in contents}, contents)


async def _git_apply(git: Git, diff: bytes, *options: str) -> bytes:
    (git.root / ".git/patch").write_bytes(diff)
    exactly = ("--whitespace=nowarn", "--no-ignore-whitespace")
    return await git.run("apply", *exactly, *options, ".git/patch")


async def _paths_in_diff(git: Git, diff: bytes) -> list[str]:
    """Return the paths in a diff. A renamed file's new name comes just before its old one."""

    async def names(*way: str) -> list[str]:
        rows = (await _git_apply(git, diff, "--numstat", "-z", *way)).split(b"\0")[:-1]
        return [os.fsdecode(row.split(b"\t", 2)[2]) for row in rows]

    pairs = zip(await names(), reversed(await names("--reverse")), strict=True)
    return list(dict.fromkeys(name for pair in pairs for name in pair))


async def _can_apply(git: Git, diff: bytes, *way: str) -> bool:
    with suppress(GitError):
        await _git_apply(git, diff, "--check", *way)
        return True
    return False


def _by_file(diff: bytes) -> list[bytes]:
    """Split a diff into one piece for each file."""
    # A file that changes its type has two pieces under one header.
    by_header = groupby(_FILE_HEADER.split(diff)[1:], lambda piece: piece.partition(b"\n")[0])
    return [b"".join(same) for _, same in by_header]


async def _apply_the_rest(git: Git, diff: bytes) -> None:
    """Apply the changes of the files that do not hold theirs yet, or say why that cannot be."""
    if await _can_apply(git, diff, "--reverse"):
        raise _unchanged_error("The patch is already applied.")
    rest = [
        piece
        for piece in _by_file(diff)
        if await _can_apply(git, piece) or not await _can_apply(git, piece, "--reverse")
    ]
    try:
        await _git_apply(git, b"".join(rest) or diff)
    except GitError as error:
        reason = error.cause.removeprefix("git apply failed: ").replace("error: ", "")
        raise _unchanged_error(
            f"The patch conflicts with the files as they are now ({reason}).",
            "Undo that change, or merge by hand what `parley runs diff` prints.",
        ) from error


@contextmanager
def _scratch_repository() -> Iterator[Git]:
    try:
        with tempfile.TemporaryDirectory(prefix="parley-") as folder:
            git = start_repository(Path(folder).resolve())
            (git.root / ".git/info/attributes").write_bytes(_NO_CONVERSION.encode())
            yield git
    except OSError as cause:
        raise ParleyError(
            f"Cannot use {cause.filename or 'a scratch file'}: {cause.strerror}."
        ) from cause


async def _write_tree(git: Git, contents: FileContents) -> str:
    """Write the files into the scratch repository, and return the id of their tree."""
    for entry in git.root.iterdir():
        if entry.is_symlink() or entry.is_file():
            entry.unlink()
        elif entry.name != ".git":
            shutil.rmtree(entry)
    _write_files(git.root, contents)
    await git.run("read-tree", "--empty")
    names = [name for name, file in contents.items() if file]
    await git.run("update-index", "--add", "-z", "--stdin", stdin=names)
    return str(await git.line("write-tree"))


def _changed_files(numstat: list[str]) -> Iterator[ChangedFile]:
    fields = map(well_formed, numstat)
    for field in fields:
        added, removed, path = field.split("\t", 2)
        old = None if path else next(fields)
        lines = None if added == "-" else (int(added), int(removed))
        yield ChangedFile(path=path or next(fields), renamed_from=old, lines=lines)


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="replace").encode() == data


def _with_permissions(new: FileContent | None, old: FileContent | None) -> FileContent | None:
    """Give new content the old file's permissions. Git keeps only the executable bit."""
    if not (new and old and stat.S_ISREG(new.mode) and stat.S_ISREG(old.mode)):
        return new
    if new.mode & stat.S_IXUSR == old.mode & stat.S_IXUSR:
        return FileContent(old.mode, new.data)
    executable = (old.mode & 0o444) >> 2 if new.mode & stat.S_IXUSR else 0
    return FileContent(old.mode & ~0o111 | executable, new.data)


def _write_files(root: Path, contents: FileContents) -> None:
    for name, file in contents.items():
        if file:
            _write_file(root, name, file)


def _replace_files(root: Path, before: FileContents, after: FileContents) -> None:
    """Change the files from `before` to `after`, and undo all of it if a write fails."""
    written = {PurePath(name) for name, file in after.items() if file}
    folders = {folder for file in written for folder in file.parents}

    def is_in_the_way(name: str) -> bool:
        """Such a file is deleted first. Others wait, or a crash could lose a renamed file."""
        file = PurePath(name)
        return not after[name] and (file in folders or not written.isdisjoint(file.parents))

    with ExitStack() as undo:
        for name in sorted(after, key=is_in_the_way, reverse=True):
            if after[name] == before[name]:
                continue
            try:
                _write_file(root, name, after[name])
            except OSError as cause:
                _remove_empty_folders(root, name)
                raise _unchanged_error(f"Cannot write {name}: {cause.strerror}.") from cause
            undo.callback(_write_file, root, name, before[name])
        undo.pop_all()


def _write_file(root: Path, name: str, new: FileContent | None) -> None:
    file = root / name
    if not has_no_linked_parent(root, name):
        raise _unchanged_error(f"{name} lies behind a link.")
    if new is None:
        file.unlink()
        _remove_empty_folders(root, name)
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    if stat.S_ISLNK(new.mode):
        draft = file.with_name(f".parley-{os.getpid()}.tmp")
        draft.symlink_to(os.fsdecode(new.data))
        try:
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
    else:
        replace_file(file, new.data, stat.S_IMODE(new.mode))


def _remove_empty_folders(root: Path, name: str) -> None:
    with suppress(OSError):
        for folder in PurePath(name).parents[:-1]:
            (root / folder).rmdir()


def _unchanged_error(cause: str, remedy: str = "") -> ParleyError:
    return ParleyError(f"{cause} Nothing was changed.", remedy)
