"""Reading the files of a project or a home folder, named from its root with forward slashes."""

# A pack has thousands of files, and pathlib would take most of the time.
# ruff: noqa: PTH112, PTH113, PTH114, PTH116, PTH117, PTH123

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from posixpath import join, normpath
from typing import TYPE_CHECKING

from parley.convert.secret_free import is_secret_free_text
from parley.core.errors import UsageError
from parley.core.files import decode
from parley.core.secrets import is_credential_file
from parley.core.text import well_formed, with_lf

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

MAX_FILE_BYTES = 50_000_000

_SKIPPED_NAMES = {".git", ".DS_Store", "Thumbs.db", "__pycache__", "node_modules", ".venv"}
_NAMES_OFTEN_LINKED = {"AGENTS.md", "CLAUDE.md", "GEMINI.md", "QWEN.md", "copilot-instructions.md"}


class FileTree:
    """A read-only view of the files under `root`."""

    def __init__(
        self,
        root: Path,
        buffers: Mapping[str, str] | None = None,
        outside_folders: Sequence[str] = (),
    ) -> None:
        """`buffers` stand in for files, and `outside_folders` count as inside the root."""
        self.root = root
        self.buffers = buffers or {}
        self._prefix = root.as_posix().rstrip("/") + "/"
        self._outside_folders = tuple(f"{outside}/" for outside in outside_folders)
        self._real_paths: dict[str, str | None] = {top: top for top in ("", *outside_folders)}
        self.exposed: set[str] = set()  # git ignores these, but not the files written from them
        self.is_restricted: Callable[[str, str], bool] = lambda path, used_by: False
        self._ignores: dict[str, GitIgnoreSpec | None] = {}
        # The version of each file that was looked at. Only an editor, which keeps a tree, needs it.
        self._file_versions: dict[str, tuple[int, int] | None] | None = (
            None if buffers is None else {}
        )

    def absolute(self, path: str) -> str:
        file = path if os.path.isabs(path) else self._prefix + path
        if self._file_versions is not None and file not in self._file_versions:
            self._file_versions[file] = _file_version(file)
        return file

    def has_changed(self) -> bool:
        """Whether anything that was looked at has since been made, changed or removed."""
        return any(
            _file_version(file) != version
            for file, version in dict(self._file_versions or {}).items()
        )

    def real_path(self, path: str) -> str | None:
        """Where `path` is once links are followed, or None if that is outside."""
        if path not in self._real_paths:
            if "\0" in path:
                return None
            folder, _, name = path.rpartition("/")
            above = None if os.path.isabs(path) and not folder else self.real_path(folder)
            if above is None or name in ("", ".", "..") or os.path.islink(self.absolute(path)):
                self._real_paths[path] = self._resolve(path)
            elif name in _NAMES_OFTEN_LINKED and (target := self._link_as_text(path)):
                self._real_paths[path] = self._resolve(target)
            else:
                self._real_paths[path] = join(above, name)
        return self._real_paths[path]

    def exists(self, path: str) -> bool:
        return path in self.buffers or os.path.lexists(self.absolute(path))

    def is_file(self, path: str) -> bool:
        return path in self.buffers or os.path.isfile(self.absolute(path))

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(self.absolute(path))

    def is_executable(self, path: str) -> bool:
        return os.name == "posix" and bool(os.stat(self.absolute(path)).st_mode & 0o100)

    def read_bytes(self, path: str) -> bytes:
        if (real := self.real_path(path)) is None:
            raise UsageError(f"{path} is a link to somewhere outside {self.root}.")
        if not os.path.isfile(self.absolute(path)):
            raise UsageError(f"{path} is not a file, or is a link to nothing.")
        try:
            with open(self.absolute(real), "rb") as file:
                if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
                    raise UsageError(f"{path} is larger than {MAX_FILE_BYTES // 10**6} MB.")
                return file.read()
        except OSError as cause:
            raise UsageError(f"Cannot read {path}: {cause.strerror}.") from cause

    def read_text(self, path: str) -> str:
        """Read a file as text, with LF line ends and no byte-order mark."""
        text = self.buffers.get(self.real_path(path) or path)
        return with_lf(decode(self.read_bytes(path), path) if text is None else text)

    def children(self, folder: str) -> list[str]:
        return [join(folder, entry.name) for entry in self._entries(folder)]

    def files(self, folder: str, above: tuple[str | None, ...] = ()) -> Iterator[str]:
        """Every file below `folder`. A link that is broken or leads outside or up is listed."""
        if self.is_folder(folder) and not os.access(self.absolute(folder), os.R_OK | os.X_OK):
            raise UsageError(f"Cannot look into {folder}.", "Check its permissions.")
        above = (*above, self.real_path(folder))
        for entry in self._entries(folder):
            path = join(folder, entry.name)
            if well_formed(path) != path:
                raise UsageError(f"The name of {well_formed(path)} is not UTF-8.", "Rename it.")
            real = self.real_path(path) if os.path.isdir(entry) else None
            if not real or any(f"{up}/".startswith(f"{real}/") for up in above):
                yield path
            else:
                yield from self.files(path, above)

    def find_in_subfolders(
        self, names: Collection[str], skip: Collection[str], folder: str = ""
    ) -> Iterator[str]:
        """Find the files and folders that have one of these `names`, below the top level.

        Folders in `skip`, ignored ones, caches and other repositories are not searched.
        """
        entries = self._entries(folder)
        if folder and self.exists(f"{folder}/.git"):
            return
        for entry in entries:
            path = join(folder, entry.name)
            if entry.name in names and folder:
                yield path
            elif entry.name in names or path in skip or not entry.is_dir(follow_symlinks=False):
                continue
            elif not self.is_ignored(f"{path}/") and not self.exists(f"{path}/CACHEDIR.TAG"):
                yield from self.find_in_subfolders(names, skip, path)

    def is_ignored(self, path: str) -> bool:
        """Whether a .gitignore names the path. A user's own excludes would make clones differ."""
        parts = path.split("/")
        for depth in reversed(range(len(path.rstrip("/").split("/")))):
            if rules := self._rules("/".join(parts[:depth])):
                verdict = rules.check_file("/".join(parts[depth:])).include
                if verdict is not None:
                    return verdict
        return False

    def why_private(self, path: str, used_by: str) -> str:
        """Why `path` must not be copied for the file or folder `used_by`. Otherwise ""."""
        real = self.real_path(path)
        if real is None:
            return "it is outside the project"
        if real and is_credential_file(real):
            return "it is named like a file of credentials"
        if re.search(r"\.local\.\w+$", real):
            return "it is personal"
        if self.is_ignored(real) and not self.is_ignored(used_by):
            return "git ignores it"
        if self.is_restricted(real, used_by):
            return "its folder allows only some agents"
        if real in self.exposed and not self._is_plain(real):
            return "git ignores it but not its copies, and it may hold a secret"
        return ""

    def _is_plain(self, path: str) -> bool:
        try:
            return is_secret_free_text(self.read_text(path))
        except UsageError:
            return False

    def path_beside(self, path: str, name: str) -> str:
        """The path that `name` means when written in the file `path`."""
        return normpath(join(path.rpartition("/")[0], name))

    def _link_as_text(self, path: str) -> str | None:
        """The target of a link that git checked out as a text file, as it does on Windows."""
        with suppress(OSError, ValueError):
            if os.path.isfile(file := self.absolute(path)) and os.stat(file).st_size < 256:
                target = self.path_beside(path, Path(file).read_text("utf-8"))
                return target if self.is_file(target) else None
        return None

    def _resolve(self, path: str) -> str | None:
        real = Path(os.path.realpath(self.absolute(path))).as_posix() + "/"
        if real.startswith(self._prefix):
            return real[len(self._prefix) : -1]
        return real[:-1] if real.startswith(self._outside_folders) else None

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(self.absolute(folder)) as entries:
                return sorted(
                    (e for e in entries if e.name not in _SKIPPED_NAMES), key=lambda e: e.name
                )
        except OSError:
            return []

    def _rules(self, folder: str) -> "GitIgnoreSpec | None":
        """The rules of a folder's own .gitignore."""
        if folder not in self._ignores:
            self._ignores[folder] = None
            if self.is_file(file := join(folder, ".gitignore")):
                from pathspec import GitIgnoreSpec

                try:
                    self._ignores[folder] = GitIgnoreSpec.from_lines(
                        self.read_text(file).split("\n")
                    )
                except (UsageError, ValueError):  # git passes over what it cannot read, too
                    return None
        return self._ignores[folder]


def _file_version(file: str) -> tuple[int, int] | None:
    try:
        status = os.stat(file)
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_size
