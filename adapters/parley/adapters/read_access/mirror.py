"""Making a project's relative paths work for an agent that must start somewhere else."""

import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from parley.core.files import private_folder, replace_file

MAX_FILE_BYTES = 20 * 2**20
STALE_SECONDS = 60  # an agent reads a copy as soon as it is made

_SOURCE = ".parley-source"  # a link to the project itself


@dataclass(frozen=True)
class Mirror:
    """A folder of Parley's with links to, or copies of, the wanted entries of `source`.

    A folder is a link. A file is copied each time that the agent is allowed to read it, because
    Gemini CLI refuses a path that ends in a link, and Windows may allow no links at all.
    """

    folder: Path
    source: Path
    is_wanted: Callable[[str], bool]  # a rule, not a list: a new file must not cost a warm start
    _copies: dict[Path, int] = field(default_factory=dict, compare=False)  # when each was made

    def make(self) -> None:
        """Link the project's top-level folders, and clean up after earlier runs."""
        targets = {_SOURCE: self.source}
        with suppress(OSError):
            targets |= {
                entry.name: entry for entry in self.source.iterdir() if self._has(entry.name)
            }
        for name, target in targets.items():
            entry = self.folder / name
            with suppress(OSError):
                if entry.is_symlink() != target.is_dir():  # it is a folder now, or one no more
                    entry.unlink(missing_ok=True)
                if target.is_dir():
                    entry.symlink_to(target, target_is_directory=True)
        self._remove_stale_copies()
        self._remove_orphans()

    def original(self, path: str) -> Path | None:
        """Return the project's file that `path` mirrors. None if `path` leaves through a link."""
        with suppress(OSError, ValueError, RuntimeError):
            relative = Path(path).resolve().relative_to(self.folder.resolve())
            if relative.parts and self._has(relative.parts[0]):
                return self.source / relative
        return None

    def refresh(self, path: str) -> None:
        """Copy the original of `path` again, or delete the copy if that cannot be done."""
        if original := self.original(path):
            copy = self.folder / original.relative_to(self.source)
            with suppress(OSError):
                if original.is_file() and original.stat().st_size <= MAX_FILE_BYTES:
                    private_folder(copy.parent)
                    replace_file(copy, original.read_bytes(), durable=False)
                    self._copies[copy] = copy.stat().st_mtime_ns
                    return
            with suppress(OSError):
                copy.unlink()

    def remove_copies(self) -> None:
        """Delete the copies that `refresh` made, unless another conversation has replaced them."""
        for copy, made in self._copies.items():
            with suppress(OSError):
                if copy.lstat().st_mtime_ns == made:
                    copy.unlink()

    def _remove_stale_copies(self) -> None:
        """Delete the copies that a crash has left."""
        for entry in self.folder.iterdir():
            with suppress(OSError):
                is_copy = self._has(entry.name) and entry.is_file()
                if is_copy and entry.lstat().st_mtime < time.time() - STALE_SECONDS:
                    entry.unlink()

    def _has(self, name: str) -> bool:
        return name != _SOURCE and self.is_wanted(name)

    def _remove_orphans(self) -> None:
        """Remove the mirrors beside this one whose worktree or copy has gone."""
        for other in self.folder.parent.iterdir():
            if os.path.lexists(other / _SOURCE) and not os.path.exists(other / _SOURCE):  # noqa: PTH110
                shutil.rmtree(other, ignore_errors=True)
