"""Loads the files of a review's scope: named paths, a change in git, or a piped diff."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import accumulate
from pathlib import Path, PurePosixPath

from anyio.lowlevel import checkpoint

from parley.core.errors import UsageError
from parley.core.text import count, split_lines, well_formed
from parley.engine.files import changes
from parley.engine.files.changes import ChangeSet, GitFileChange
from parley.engine.files.git import SUBMODULE, Git, ignored
from parley.engine.files.tree import MAX_FILES, unignored
from parley.engine.project import Project, is_uri, repository
from parley.engine.prompts.selection import Lines, selected_lines
from parley.engine.requests import ChangeScope, ReviewRequest, Selection
from parley.engine.results import Skipped
from parley.engine.review.scope.change_readers import (
    ChangeTexts,
    DiffReader,
    GitReader,
    check_comparable,
    note_moved_out,
    note_name_only,
    with_change_note,
)
from parley.engine.review.scope.exclusions import ATTRIBUTES_FILE, GENERATED, IN_LFS, ExclusionRules
from parley.engine.review.scope.file_text import (
    SkippedFileError,
    WorkingFiles,
    check_size,
    looks_binary,
)
from parley.engine.review.scope.files import (
    ReviewFile,
    ReviewInput,
    changed_spans,
    merge_ranges,
    over_limit_error,
)
from parley.engine.review.scope.notebooks import is_notebook

MAX_TOTAL_CHARACTERS = 100_000_000
MAX_MESSAGE_CHARACTERS = 8_000
MAX_MOVES_LISTED = 50

_Read = Callable[[GitFileChange], Awaitable[ChangeTexts]]


async def load_scope(project: Project, request: ReviewRequest) -> ReviewInput:
    """Read the files that a request asks to have reviewed, and list those that are skipped."""
    loader = _ScopeLoader(project, request)
    match scope := _change_scope(request):
        case None:
            await loader.load_files()
        case "diff":
            await loader.load_diff(request.diff or "")
        case _:
            await loader.load_change(scope)
    return loader.review_input


def _change_scope(request: ReviewRequest) -> ChangeScope | None:
    """Return the kind of change that is requested, or None for a review of whole files."""
    implied: dict[ChangeScope | None, object] = {
        "branch": request.base,
        "commit": request.commit,
        "diff": request.diff,
        "uncommitted": request.since,
    }
    scopes = {request.scope, *(s for s, value in implied.items() if value is not None)} - {None}
    if len(scopes) > 1:
        names = " and ".join(sorted(map(str, scopes)))
        raise UsageError(f"A review has one scope, and this has {names}.", "Choose one.")
    return next(iter(scopes), None if request.selections else "uncommitted")


class _ScopeLoader:
    """Fills in `review_input` from one of the three kinds of scope."""

    def __init__(self, project: Project, request: ReviewRequest) -> None:
        self._project = project
        self._request = request
        self._root = project.root
        self._named: dict[str, list[Selection]] = defaultdict(list)
        for selection in request.selections:
            _check_project(project, selection.path)
            self._named[project.name(selection.path).removeprefix("./")].append(selection)
        self._exclusions = ExclusionRules(project, request, self._named)
        self._texts = WorkingFiles(project, request.buffers)
        self._size = 0
        self.review_input = ReviewInput(intent=request.intent or "")

    async def load_files(self) -> None:
        """Load the named files, and the files in the named folders."""
        folders = [name for name in self._named if (self._root / name).is_dir()]
        for name, selections in self._named.items():
            if name not in folders:
                self._add_named(name, selections[0].path)
        paths = await self._files_in_folders() if folders else []
        for path in paths:
            with self._recording_skips(path):
                self._exclusions.check_name(path)
                self._exclusions.check_filter(path)
                self._add(path, self._texts.read_text(path))
            await checkpoint()
        if folders and not paths and not self.review_input.files:
            raise UsageError(f"{folders[0]} holds no file, or only files that git ignores.")
        self.review_input.title = self._title()

    async def load_change(self, scope: ChangeScope) -> None:
        """Load the files that changed in git."""
        git = Git(self._root)
        found = await self._changes(git, scope)
        files = self._wanted_files(found.files, found.revision or ())
        await self._exclusions.read_attributes(git, _old_and_new_paths(files))
        async with git.blobs() as blobs:
            await self._exclusions.read_rules(blobs, found.revision or {})
            is_stored = found.revision is not None
            reader = GitReader(
                self._root, self._texts, self._exclusions, blobs, is_stored=is_stored
            )
            await self._add_changes(files, found.files, reader.read)
        self.review_input.title = self._title_with_paths(found.title)
        self.review_input.revision = found.revision
        self.review_input.tip = found.tip
        self.review_input.base = found.base
        purpose = self._request.intent or found.messages[:MAX_MESSAGE_CHARACTERS]
        moves = _list_renames_and_deletions(files)
        self.review_input.intent = "\n\n".join(filter(None, [purpose, moves]))

    async def load_diff(self, diff: str) -> None:
        """Load the files of a unified diff."""
        from parley.engine.review.scope.diff_parser import parse_diff

        patches = {self._path_from_root(patch.file.path): patch for patch in parse_diff(diff)}
        everything = [
            replace(
                p.file,
                path=path,
                old_path=p.file.old_path and self._path_from_root(p.file.old_path),
            )
            for path, p in patches.items()
        ]
        files = self._wanted_files(everything)
        ours = [path for path in _old_and_new_paths(files) if self._texts.is_in_project(path)]
        private = await ignored(self._root, [path for path in ours if path not in self._named])
        if git := self._git():
            await self._exclusions.read_attributes(git, ours)
        reader = DiffReader(self._texts, self._exclusions, patches)

        async def read(file: GitFileChange) -> ChangeTexts:
            if not self._texts.is_in_project(file.path):
                raise SkippedFileError("not a file of this project", failed=True)
            if file.path in private and file.is_deleted:
                return ChangeTexts("", "")  # the deletion is reported, without the private text
            if file.path in private:
                raise SkippedFileError("ignored by git", failed=True)
            source = self._path_from_root(patches[file.path].source or file.path)
            self._exclusions.check_privacy(source)
            return await reader.read(file)

        await self._add_changes(files, everything, read)
        self.review_input.title = self._title_with_paths("a diff")

    def _git(self) -> Git | None:
        return Git(self._root) if repository(self._root) else None

    async def _changes(self, git: Git, scope: ChangeScope) -> ChangeSet:
        match scope:
            case "staged":
                return await changes.staged(git)
            case "branch":
                return await changes.branch(git, self._request.base, self._texts.unsaved())
            case "commit":
                commit = self._request.commit
                return await changes.commits(git, "HEAD" if commit is None else commit)
            case _ if since := self._request.since:
                return await changes.since(git, since.commit, since.files)
            case _:
                return await changes.uncommitted(git, self._texts.unsaved())

    async def _files_in_folders(self) -> list[str]:
        if git := self._git():
            found = (path for path in await git.files() if self._texts.exists(path))
        else:
            found = (path for folder in self._named for path in unignored(self._root, folder))
        paths = self._sorted_within_limit(
            p for p in found if p not in self._named and self._is_wanted(p)
        )
        if git:
            await self._exclusions.read_attributes(git, paths)
        return paths

    def _wanted_files(
        self, files: Sequence[GitFileChange], others: Collection[str] = ()
    ) -> list[GitFileChange]:
        """Return the changed files that lie within the paths that the user named.

        Raises if a named path is not on disk, and matches none of `files` or `others`.
        """
        unknown = {name for name in self._named if not self._texts.exists(name)}
        for path in (*_old_and_new_paths(files), *others) if unknown else ():
            unknown -= _path_and_parents(path)
        if unknown:
            raise UsageError(f"There is no file {min(unknown)}.", "Check its name and folder.")
        self._exclusions.changed = {file.path for file in files}
        wanted = {
            file.path: file
            for file in files
            if any(map(self._is_wanted, _old_and_new_paths([file])))
        }
        return [wanted[path] for path in self._sorted_within_limit(wanted)]

    def _is_wanted(self, path: str) -> bool:
        return not self._named or bool(self._named.keys() & _path_and_parents(path))

    def _sorted_within_limit(self, paths: Iterable[str]) -> list[str]:
        """Sort `paths`, and raise if they are too many. Excluded names are not counted."""
        found: set[str] = set()
        counted = 0
        for path in paths:
            if path not in found and not self._exclusions.rule_for(path):
                counted += 1
            found.add(path)
            if counted > MAX_FILES:
                raise over_limit_error(count(MAX_FILES, "file"))
        return sorted(found)

    def _path_from_root(self, path: str) -> str:
        """Convert a path in a diff to a path from the project's root.

        Git names files from the root, and other programs from the folder where they ran.
        """
        nearby = (self._project.folder.relative_to(self._root) / path).as_posix()
        is_nearby = not self._texts.exists(path) and self._texts.exists(nearby)
        return nearby if is_nearby else PurePosixPath(path).as_posix()

    def _add_named(self, name: str, key: str) -> None:
        with self._recording_skips(name):
            try:
                text = self._project.read(key, self._request.buffers)
                if looks_binary(text.encode(errors="replace")):
                    remedy = "If it should be, save it as UTF-8."
                    raise UsageError(f"{name} is not a text file.", remedy)
            except UsageError:
                if len(self._named) == 1 or not self._texts.exists(name):
                    raise
                text = self._texts.read_text(name)  # this raises, with the reason for skipping it
            self._exclusions.check_privacy(name)
            self._add(name, text)

    async def _add_changes(
        self, files: Sequence[GitFileChange], everything: Sequence[GitFileChange], read: _Read
    ) -> None:
        """Add or skip each of `files`, which are the wanted part of `everything` that changed."""
        for file in everything:
            if PurePosixPath(file.path).name == ATTRIBUTES_FILE:
                with suppress(SkippedFileError):
                    before, text, *_ = await read(file)
                    before = "" if file.old_path else before
                    self._exclusions.distrust_attributes(file.path, before, text)
        for file in files:
            with self._recording_skips(file.path):
                try:
                    await self._add_change(file, read)
                except SkippedFileError as skip:
                    if not self._must_mention(file, skip.reason):
                        raise
                    for path in _old_and_new_paths([file]):
                        self._exclusions.check_mention(path)
                    name_only = with_change_note(file, note_name_only(skip.reason))
                    self._add_changed(file.path, name_only)
            await checkpoint()

    async def _add_change(self, file: GitFileChange, read: _Read) -> None:
        try:
            self._exclusions.check_name(file.path)
        except SkippedFileError:
            self._add_old_name(file)
            raise
        self._exclusions.check_privacy(file.old_path or file.path)
        if file.mode == SUBMODULE and (reason := self._exclusions.rule_for(f"{file.path}/")):
            raise SkippedFileError(reason)
        check_comparable(file)
        versions = with_change_note(file, await read(file))
        if file.old_path and self._exclusions.rule_for(file.old_path):
            versions = versions._replace(before="")  # no review has seen any of it
        self._add_changed(file.path, versions)

    def _must_mention(self, file: GitFileChange, reason: str) -> bool:
        """Return whether reviewers should hear that a skipped file was deleted or renamed.

        Its content is not reviewed, but other files may still refer to its old name.
        """
        is_listed = any(last.path == file.old_path for last in self.review_input.files[-1:])
        is_gone = file.is_deleted or (file.old_path is not None and not is_listed)
        return is_gone and reason in (GENERATED, IN_LFS) and self._texts.is_in_project(file.path)

    def _add_old_name(self, file: GitFileChange) -> None:
        """Add the old name of a file that moved to an excluded path, as if it were deleted."""
        path = file.old_path
        if path and path not in self._exclusions.changed and self._texts.is_in_project(path):
            with suppress(SkippedFileError):
                self._exclusions.check_name(path)
                self._add_changed(path, note_moved_out(file))

    def _add_changed(self, path: str, versions: ChangeTexts) -> None:
        before, text, is_current, note = versions
        try:
            self._project.key(path)
        except (OSError, RuntimeError) as cause:
            raise SkippedFileError("a loop of symbolic links", failed=True) from cause
        self._add(path, text, before, is_current=is_current, note=note)

    def _add(
        self,
        path: str,
        text: str,
        before: str | None = None,
        *,
        is_current: bool = True,
        note: str = "",
    ) -> None:
        """Add one file to the review, or raise `SkippedFileError`."""
        total = len(split_lines(text or before or ""))
        selections = self._named.get(path, ())
        selected = [selected_lines(each, path, total) for each in selections]
        chosen = merge_ranges(selected or [(1, total)])
        if not (text.strip() or note):
            raise SkippedFileError("empty")
        self._exclusions.check_header(path, text, before)
        name = self._project.name(selections[0].path) if selections else _display_name(path)
        whole = ReviewFile(name, text, chosen, before, is_current, note)
        # A diff may show only some lines of a notebook's cells.
        if is_notebook(path) and not whole.cells and self._request.diff is None:
            raise SkippedFileError("not a valid notebook", failed=True)
        file = replace(whole, spans=_spans_to_review(whole))
        self._size += len(text or before or "")
        if self._size > MAX_TOTAL_CHARACTERS:
            raise over_limit_error(f"{MAX_TOTAL_CHARACTERS // 10**6} MB of text")
        self.review_input.files.append(file)

    @contextmanager
    def _recording_skips(self, path: str) -> Iterator[None]:
        """List `path` as skipped if the block raises `SkippedFileError`."""
        try:
            yield
        except SkippedFileError as skip:
            skipped = Skipped(path=well_formed(path), reason=skip.reason, failed=skip.failed)
            self.review_input.skipped.append(skipped)

    def _title(self) -> str:
        if len(self._named) > 1:
            return count(len(self.review_input.files), "file")
        ((name, selections),) = self._named.items()
        if not (selections[0].start_line and self.review_input.files):
            return self._root.name if name == "." else name
        spans = self.review_input.files[0].spans
        return f"{name}:{','.join(f'{first}-{last}' for first, last in spans)}"

    def _title_with_paths(self, title: str) -> str:
        names = [name for name in self._named if name != "."]
        return f"{title} in {', '.join(names)}" if names else title


def _check_project(project: Project, path: str) -> None:
    """Raise if a path is in another project, which has its own rules on who may see its code."""
    if is_uri(path):
        return
    is_inside = Path(path).is_relative_to(project.root)
    if not is_inside or repository(Path(path)) not in (None, repository(project.root)):
        raise UsageError(
            f"{path} is not in the same project as {project.root}.", "Review one project at a time."
        )


def _path_and_parents(path: str) -> set[str]:
    return {".", *accumulate(path.split("/"), lambda folder, name: f"{folder}/{name}")}


def _display_name(path: str) -> str:
    return f"./{path}" if is_uri(path) else path


def _old_and_new_paths(files: Iterable[GitFileChange]) -> list[str]:
    return [path for file in files for path in (file.path, file.old_path) if path]


def _spans_to_review(file: ReviewFile) -> tuple[Lines, ...]:
    """Return the selected lines that changed. In a notebook, only cell sources count."""
    readable = file.readable
    if file.cells:
        check_size(len(readable.text), len(readable.lines))
    if readable.before is None:
        spans = readable.spans
    elif readable.lines:
        spans = _intersect(changed_spans(readable.before, readable.text), readable.spans)
    else:
        spans = ((1, len(split_lines(readable.before))),) if readable.before else ()
    if not (spans or file.note):
        kind = "cell" if is_notebook(file.path) else "line"
        raise SkippedFileError(
            f"no {kind} is selected" if file.before is None else f"no {kind} changed"
        )
    return file.in_file(spans or ((1, 1),))


def _intersect(spans: Sequence[Lines], others: Sequence[Lines]) -> tuple[Lines, ...]:
    shared = ((max(a, c), min(b, d)) for a, b in spans for c, d in others)
    return tuple((first, last) for first, last in shared if first <= last)


def _list_renames_and_deletions(files: Sequence[GitFileChange]) -> str:
    """List the renamed and deleted files. No hunk shows them, yet they can break other files."""
    moves = [
        f"Renamed: {file.old_path} to {file.path}" if file.old_path else f"Deleted: {file.path}"
        for file in files
        if file.old_path or file.is_deleted
    ]
    if surplus := moves[MAX_MOVES_LISTED:]:
        moves[MAX_MOVES_LISTED:] = [f"And {len(surplus):,} more."]
    return well_formed("\n".join(moves))
