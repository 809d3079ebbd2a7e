"""Reads a changed file's old and new text, and describes renames, deletions and mode changes."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from parley.core.text import split_lines, well_formed
from parley.engine.files.changes import GitFileChange
from parley.engine.files.git import EXECUTABLE, LINK, REGULAR, SUBMODULE, BlobReader
from parley.engine.review.scope.exclusions import ExclusionRules
from parley.engine.review.scope.file_text import (
    BINARY,
    SkippedFileError,
    WorkingFiles,
    check_not_lfs_pointer,
    has_binary_name,
    read_blob_text,
)
from parley.engine.review.scope.notebooks import NotebookCells, is_notebook

if TYPE_CHECKING:
    from parley.engine.review.scope.diff_parser import FilePatch

_DEPENDENTS = "Check whatever still relies on it as it was."
_MODE_CHANGES: dict[tuple[str | None, str | None], str] = {
    (REGULAR, EXECUTABLE): "The change makes this file executable.",
    (EXECUTABLE, REGULAR): "This file is no longer executable.",
}


class ChangeTexts(NamedTuple):
    """A file's text before a change and after it. The text of a link is its target."""

    before: str
    text: str
    is_current: bool = True  # the user's own file holds `text`
    note: str = ""


class GitReader:
    """Reads the files of a change from git. New texts come from the disk, unless `is_stored`."""

    def __init__(
        self,
        root: Path,
        texts: WorkingFiles,
        exclusions: ExclusionRules,
        blobs: BlobReader,
        *,
        is_stored: bool,
    ) -> None:
        self._root = root
        self._texts = texts
        self._exclusions = exclusions
        self._blobs = blobs
        self._is_stored = is_stored

    async def read(self, file: GitFileChange) -> ChangeTexts:
        before = await self._before(file)
        if file.is_deleted:
            return ChangeTexts(before, "")
        try:
            text, is_current = await self._after(file)
        except SkippedFileError as skip:
            if skip.reason == BINARY and before.strip() and not has_binary_name(file.path):
                raise SkippedFileError("was text, and is now binary", failed=True) from skip
            if skip.reason == BINARY:
                return _note_binary(file)
            raise
        if file.staged and split_lines(text) == split_lines(before):
            staged = await read_blob_text(self._blobs, file.staged, file.path)
            if staged != before:
                note = "This is what is staged. The file on disk has undone it."
                return ChangeTexts(before, staged, is_current=False, note=note)
        return ChangeTexts(before, text, is_current)

    async def _before(self, file: GitFileChange) -> str:
        """Return the old text. If it cannot be read it is empty, so the whole file is reviewed."""
        if file.old_text is not None:
            return "" if self._exclusions.is_filtered(file.path) else file.old_text
        if file.old is None or file.old.mode == SUBMODULE:
            return ""
        try:
            return await read_blob_text(
                self._blobs, file.old, file.old_path or file.path, "replace"
            )
        except SkippedFileError:
            return ""

    async def _after(self, file: GitFileChange) -> tuple[str, bool]:
        """Return the new text, and whether the user's file holds it."""
        path = file.path
        # A sparse checkout lacks some of the files that its branch changed.
        is_absent = not self._texts.exists(path)
        if file.new and (self._is_stored or is_absent or self._exclusions.is_filtered(path)):
            text = await read_blob_text(self._blobs, file.new, path)
            return text, self._texts.has_text(path, text)
        if file.mode == LINK and (self._root / path).is_symlink():
            return os.fspath((self._root / path).readlink()), False
        self._exclusions.check_filter(path)
        return self._texts.read_text(path), True


class DiffReader:
    """Reads the files of a change from a diff, with context from the user's own files."""

    def __init__(
        self, texts: WorkingFiles, exclusions: ExclusionRules, patches: dict[str, FilePatch]
    ) -> None:
        self._texts = texts
        self._exclusions = exclusions
        self._patches = patches

    async def read(self, file: GitFileChange) -> ChangeTexts:
        from parley.engine.review.scope.diff_parser import rebuild_notebook_texts, rebuild_texts

        patch = self._patches[file.path]
        path = file.path
        if patch.error:
            raise SkippedFileError(patch.error, failed=True)
        working = ""
        is_binary = has_binary_name(path)
        if self._texts.exists(path) and not self._exclusions.is_filtered(path):
            try:
                working = self._texts.read_text(path)
                is_binary = False
            except SkippedFileError as skip:  # the diff may still show all that changed
                is_binary = skip.reason == BINARY
        if is_binary and (patch.is_binary or not patch.hunks):
            return _note_binary(file)
        if patch.is_binary and not file.is_deleted:
            raise SkippedFileError(
                "the diff lacks its lines; `git diff --text` has them", failed=True
            )
        before, text = rebuild_texts(patch, working)
        check_not_lfs_pointer(path, text)
        if is_notebook(path) and text and not NotebookCells.read(text):
            if text == working or file.old is None:
                raise SkippedFileError("not a valid notebook", failed=True)
            before, text = rebuild_notebook_texts(patch)
        note = f"This is a new copy of {_quoted_name(patch.source or '')}." if patch.is_copy else ""
        return ChangeTexts(before, text, text == working, note)


def check_comparable(file: GitFileChange) -> None:
    """Raise for a change that has no two texts to compare."""
    if file.has_conflict:
        raise SkippedFileError("has a merge conflict", failed=True)
    if file.mode == SUBMODULE:
        # Another project has its own rules on who may see its code.
        reason = "a submodule or another repository, which changed; review it from its own folder"
        raise SkippedFileError(reason, failed=True)


def with_change_note(file: GitFileChange, versions: ChangeTexts) -> ChangeTexts:
    """Add a note on what the lines do not show, such as a rename. A link's text is emptied."""
    before, text, is_current, note = versions
    old_mode = file.old.mode if file.old else None
    notes = [note]
    if file.old_path:
        notes.append(f"The change renames this file from {_quoted_name(file.old_path)}.")
    if old_mode == SUBMODULE:
        notes.append("This was a submodule.")
    if old_mode == LINK:
        notes.append(f"This was a symbolic link{f' to {_quoted_name(before)}' if before else ''}.")
        before = ""
    if file.is_deleted:
        notes.append("The change deletes this file.")
    elif file.mode == LINK:
        notes.append(f"This is now a symbolic link{f' to {_quoted_name(text)}' if text else ''}.")
        text = ""
        is_current = False
    elif before.strip() and not text.strip():
        notes.append("The change empties this file.")
        is_current = is_current and not text
        text = ""
    notes.append(_MODE_CHANGES.get((old_mode, file.mode), ""))
    if _has_broken_shebang(text) and before and not _has_broken_shebang(before):
        notes.append("Its #! line now ends in CR LF.")
    if any(notes) and file.old and (file.old_path or not text):
        notes.append(_DEPENDENTS)
    return ChangeTexts(before, text, is_current, " ".join(filter(None, notes)))


def note_moved_out(file: GitFileChange) -> ChangeTexts:
    """Describe the old name of a file that moved to a path outside the review."""
    note = f"The change renames this file to {_quoted_name(file.path)}, which is not under review."
    return ChangeTexts("", "", note=f"{note} {_DEPENDENTS}")


def note_name_only(reason: str) -> ChangeTexts:
    """Describe a file of which only the name is under review."""
    return ChangeTexts("", "", is_current=False, note=f"This file is {reason}, so it is not shown.")


def _note_binary(file: GitFileChange) -> ChangeTexts:
    """Describe a binary file's rename, deletion or new mode. Raise if only its content changed."""
    modes = file.old.mode if file.old else None, file.mode
    if not (file.is_deleted or file.old_path or modes in _MODE_CHANGES):
        raise SkippedFileError(BINARY)
    return note_name_only(BINARY)


def _quoted_name(name: str) -> str:
    return json.dumps(well_formed(name.removesuffix("\n")[:1000]), ensure_ascii=False)


def _has_broken_shebang(text: str) -> bool:
    return text.startswith("#!") and text.partition("\n")[0].endswith("\r")
