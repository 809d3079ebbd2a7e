"""From what the user pointed at to the texts under review."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, islice
from pathlib import Path, PurePosixPath

from anyio.lowlevel import checkpoint

from parley.core.errors import UsageError
from parley.core.text import count, split_lines, well_formed
from parley.engine import changes
from parley.engine.changes import ChangedFile, Changes
from parley.engine.excerpts import Lines, selected_lines
from parley.engine.git import Blobs, Git, ignored
from parley.engine.project import Project, is_uri, repository
from parley.engine.requests import ChangeScope, ReviewRequest, Selection
from parley.engine.results import Skipped
from parley.engine.review.screening import Screen
from parley.engine.review.subjects import Material, Subject, changed_spans, joined, too_much
from parley.engine.review.texts import LeftOutError, Texts, replaced_text, stored_text
from parley.engine.tree import MAX_FILES, unignored

MAX_TOTAL_CHARACTERS = 100_000_000
MAX_MESSAGE_CHARACTERS = 8_000
MAX_MOVES_LISTED = 50


async def gather(project: Project, request: ReviewRequest) -> Material:
    gathering = _Gathering(project, request)
    match scope := _scope(request):
        case None:
            await gathering.files()
        case "diff":
            await gathering.patch(request.diff or "")
        case _:
            await gathering.change(scope)
    return gathering.material


def _scope(request: ReviewRequest) -> ChangeScope | None:
    """The kind of change that is meant, or None for files as they stand."""
    implied: dict[ChangeScope | None, str | None] = {
        "branch": request.base,
        "commit": request.commit,
        "diff": request.diff,
    }
    scopes = {request.scope, *(s for s, value in implied.items() if value is not None)} - {None}
    if len(scopes) > 1:
        names = " and ".join(sorted(map(str, scopes)))
        raise UsageError(f"A review has one scope, and this has {names}.", "Choose one.")
    return next(iter(scopes), None if request.selections else "uncommitted")


class _Gathering:
    def __init__(self, project: Project, request: ReviewRequest) -> None:
        self._project, self._request, self._root = project, request, project.root
        self._named: dict[str, list[Selection]] = defaultdict(list)
        for selection in request.selections:
            _check_project(project, selection.path)
            self._named[project.name(selection.path).removeprefix("./")].append(selection)
        self._screen = Screen(project, request, self._named)
        self._texts = Texts(project, request.buffers)
        self._size = 0
        self.material = Material(intent=request.intent or "")

    async def files(self) -> None:
        folders = [name for name in self._named if (self._root / name).is_dir()]
        for name, selections in self._named.items():
            if name not in folders:
                self._add_named(name, selections[0].path)
        paths = await self._files_in_folders() if folders else []
        for path in paths:
            with self._accounting_for(path):
                self._screen.check_name(path)
                self._add(path, self._texts.working(path))
            await checkpoint()
        if folders and not paths and not self.material.subjects:
            raise UsageError(f"{folders[0]} holds no file, or only files that git ignores.")
        self.material.title = self._title()

    async def change(self, scope: ChangeScope) -> None:
        git = Git(self._root)
        found = await self._changes(git, scope)
        by_path = {file.path: file for file in found.files}
        paths = self._wanted(by_path, found.revision or ())
        await self._screen.read_attributes(git, paths)
        async with git.blobs() as blobs:
            await self._screen.read_rules(blobs, found.revision or {})
            for path in paths:
                with self._accounting_for(path):
                    await self._add_changed(by_path[path], blobs, found.revision is not None)
                await checkpoint()
        self.material.title = self._within(found.title)
        self.material.revision = found.revision
        purpose = self._request.intent or found.messages[:MAX_MESSAGE_CHARACTERS]
        moves = _moves([by_path[path] for path in paths])
        self.material.intent = "\n\n".join(filter(None, [purpose, moves]))

    async def patch(self, diff: str) -> None:
        from parley.engine.review import patches

        files = {self._locate(path): file for path, file in patches.read_patch(diff).items()}
        paths = self._wanted(files)
        ours = [path for path in paths if self._texts.is_ours(path) and path not in self._named]
        private = await ignored(self._root, ours)
        if git := self._git():
            await self._screen.read_attributes(git, ours)
        for path in paths:
            with self._accounting_for(path):
                patches.check_kind(files[path])
                if not self._texts.is_ours(path):
                    raise LeftOutError("not a file of this project", failed=True)
                self._screen.check_name(path)
                self._screen.check_privacy(self._locate(patches.old_path(files[path])))
                if path in private:
                    raise LeftOutError("ignored by git")
                working = self._texts.working(path) if self._texts.exists(path) else ""
                before, text = patches.versions(files[path], working)
                self._add(path, text, before, is_current=text == working)
            await checkpoint()
        self.material.title = self._within("a diff")

    def _git(self) -> Git | None:
        return Git(self._root) if repository(self._root) else None

    async def _changes(self, git: Git, scope: ChangeScope) -> Changes:
        match scope:
            case "staged":
                return await changes.staged(git)
            case "branch":
                return await changes.branch(git, self._request.base, self._texts.unsaved())
            case "commit":
                commit = self._request.commit
                return await changes.commits(git, "HEAD" if commit is None else commit)
            case _:
                return await changes.uncommitted(git, self._texts.unsaved())

    async def _files_in_folders(self) -> list[str]:
        if git := self._git():
            found = [path for path in await git.files() if self._texts.exists(path)]
        else:
            found = [
                path
                for folder in self._named
                for path in islice(unignored(self._root, folder), MAX_FILES + 1)
            ]
        paths = self._wanted({path for path in found if path not in self._named})
        if git:
            await self._screen.read_attributes(git, paths)
        return paths

    def _wanted(self, paths: Collection[str], others: Collection[str] = ()) -> list[str]:
        """Those of `paths` that the user's own paths take in, which may also name `others`."""
        unknown = {name for name in self._named if not self._texts.exists(name)}
        for path in (*paths, *others) if unknown else ():
            unknown -= _with_folders(path)
        if unknown:
            raise UsageError(f"There is no file {min(unknown)}.", "Check its name and folder.")
        wanted = [p for p in paths if not self._named or self._named.keys() & _with_folders(p)]
        if len(wanted) > MAX_FILES:
            raise too_much(count(MAX_FILES, "file"))
        return sorted(wanted)

    def _locate(self, path: str) -> str:
        """Git names files from the root of the project, and other programs from where they ran."""
        nearby = (self._project.folder.relative_to(self._root) / path).as_posix()
        is_nearby = not self._texts.exists(path) and self._texts.exists(nearby)
        return nearby if is_nearby else PurePosixPath(path).as_posix()

    def _add_named(self, name: str, key: str) -> None:
        text = self._project.read(key, self._request.buffers)
        if "\0" in text:
            raise UsageError(f"{name} is not a text file.", "If it should be, save it as UTF-8.")
        with self._accounting_for(name):
            self._screen.check_privacy(name)
            self._add(name, text)

    async def _add_changed(self, file: ChangedFile, blobs: Blobs, is_stored: bool) -> None:
        if file.is_deleted:
            raise LeftOutError("deleted")
        if file.has_conflict:
            raise LeftOutError("has a merge conflict", failed=True)
        self._screen.check_name(file.path)
        self._screen.check_privacy(file.old_path or file.path)
        # A sparse checkout lacks some of the files that its branch changed.
        if file.new and (is_stored or not self._texts.exists(file.path)):
            text = await stored_text(blobs, file.new)
            is_current = self._texts.holds(file.path, text)
        else:
            text, is_current = self._texts.working(file.path), True
        before = await replaced_text(blobs, file.old)
        self._add(file.path, text, before, is_current=is_current)

    def _add(
        self, path: str, text: str, before: str | None = None, *, is_current: bool = True
    ) -> None:
        total = len(split_lines(text))
        selections = self._named.get(path, ())
        chosen = joined([selected_lines(each, path, total) for each in selections] or [(1, total)])
        self._screen.check_text(path, text)
        spans = chosen if before is None else _overlap(changed_spans(before, text), chosen)
        if not spans:
            raise LeftOutError("no line changed")
        self._size += len(text)
        if self._size > MAX_TOTAL_CHARACTERS:
            raise too_much(f"{MAX_TOTAL_CHARACTERS // 10**6} MB of text")
        name = self._project.name(selections[0].path) if selections else _shown(path)
        self.material.subjects.append(Subject(name, text, spans, before, is_current))

    @contextmanager
    def _accounting_for(self, path: str) -> Iterator[None]:
        try:
            yield
        except LeftOutError as left:
            skipped = Skipped(path=well_formed(path), reason=left.reason, failed=left.failed)
            self.material.skipped.append(skipped)

    def _title(self) -> str:
        if len(self._named) > 1:
            return count(len(self.material.subjects), "file")
        ((name, selections),) = self._named.items()
        if not (selections[0].start_line and self.material.subjects):
            return self._root.name if name == "." else name
        spans = self.material.subjects[0].spans
        return f"{name}:{','.join(f'{first}-{last}' for first, last in spans)}"

    def _within(self, title: str) -> str:
        names = [name for name in self._named if name != "."]
        return f"{title} in {', '.join(names)}" if names else title


def _check_project(project: Project, path: str) -> None:
    """Each project has rules of its own on who may see its code."""
    if is_uri(path):
        return
    is_inside = Path(path).is_relative_to(project.root)
    if not is_inside or repository(Path(path)) not in (None, repository(project.root)):
        raise UsageError(
            f"{path} is not in the same project as {project.root}.", "Review one project at a time."
        )


def _with_folders(path: str) -> set[str]:
    return {".", *accumulate(path.split("/"), lambda folder, name: f"{folder}/{name}")}


def _shown(path: str) -> str:
    return f"./{path}" if is_uri(path) else path


def _overlap(spans: Sequence[Lines], others: Sequence[Lines]) -> tuple[Lines, ...]:
    shared = ((max(a, c), min(b, d)) for a, b in spans for c, d in others)
    return tuple((first, last) for first, last in shared if first <= last)


def _moves(files: Sequence[ChangedFile]) -> str:
    """What no hunk shows, though it can break the files that remain."""
    moves = [
        f"Renamed: {file.old_path} to {file.path}" if file.old_path else f"Deleted: {file.path}"
        for file in files
        if file.old_path or file.is_deleted
    ]
    if surplus := moves[MAX_MOVES_LISTED:]:
        moves[MAX_MOVES_LISTED:] = [f"And {len(surplus):,} more."]
    return well_formed("\n".join(moves))
