"""Applies .gitignore files in a folder where git cannot be used."""

from pathlib import Path, PurePath
from typing import TYPE_CHECKING

from parley.core.errors import UsageError

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_CHECKOUT_MARKERS = (".jj", ".sl", ".git")  # of the tools that follow .gitignore


class IgnoreRules:
    """The .gitignore files that apply in a folder, up to the top of its checkout."""

    def __init__(self, folder: Path) -> None:
        marked = (
            up
            for up in (folder, *folder.parents)
            if up != Path.home() and any((up / name).exists() for name in _CHECKOUT_MARKERS)
        )
        self._top = next(marked, folder)
        self._prefix = folder.relative_to(self._top)
        self._rules: dict[PurePath, GitIgnoreSpec | None] = {}
        self._folders: dict[PurePath, bool] = {PurePath(): False}

    @classmethod
    def of_project(cls, folder: Path) -> "IgnoreRules":
        """The rules for a project's folder. If it is itself ignored, only its own files count."""
        rules = cls(folder)
        if rules._ignores_folder(rules._prefix):
            rules._top = folder
            rules._prefix = Path()
            rules._rules = {}
            rules._folders = {PurePath(): False}
        return rules

    def ignores(self, name: str) -> bool:
        """Whether a file is ignored. `name` is its path from the folder."""
        path = self._prefix / name
        return self._ignores_folder(path.parent) or self._matches(path, "")

    def _ignores_folder(self, path: PurePath) -> bool:
        """Whether a folder is ignored. As in git, nothing inside one can be re-included."""
        if path not in self._folders:
            self._folders[path] = self._ignores_folder(path.parent) or self._matches(path, "/")
        return self._folders[path]

    def _matches(self, path: PurePath, suffix: str) -> bool:
        for folder in path.parents:
            if rules := self._read(folder):
                verdict = rules.check_file(path.relative_to(folder).as_posix() + suffix).include
                if verdict is not None:
                    return verdict
        return False

    def _read(self, folder: PurePath) -> "GitIgnoreSpec | None":
        if folder not in self._rules:
            file = self._top / folder / ".gitignore"
            self._rules[folder] = _parse_ignore_file(file) if file.is_file() else None
        return self._rules[folder]


def _parse_ignore_file(file: Path) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(file.read_text("utf-8-sig", "replace").splitlines())
    except ValueError as cause:
        raise UsageError(f"{file}: {cause}.") from cause
