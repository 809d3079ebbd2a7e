"""The crew's wiki: a folder of Markdown files, which are the truth, with their past in git."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import anyio

from parley.core.editing import TextFile
from parley.core.errors import UsageError
from parley.core.files import decode, rewrite
from parley.core.text import headline, well_formed, with_lf
from parley.crew import filenames, fulltext
from parley.crew.errors import ConflictError
from parley.crew.results import Page, PageHit, PageInfo, Revision
from parley.crew.wiki.repository import WikiRepository, locked_repository

MAX_PAGE_BYTES = 200_000
MAX_NAME_BYTES = 120
MAX_HITS = 20
EXTERNAL_AUTHOR = "outside Parley"  # the author of what is found on disk


class WikiConflictError(ConflictError):
    def __init__(self, name: str, what_happened: str) -> None:
        super().__init__(
            f"The page {name} {what_happened}, so your text was not saved.",
            "Read it again, and make your change to what it says now.",
        )


class Wiki:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()

    async def pages(self) -> list[PageInfo]:
        return [info for info, _ in await anyio.to_thread.run_sync(self._scan)]

    async def search(self, query: str) -> list[PageHit]:
        return await anyio.to_thread.run_sync(self._search, query)

    async def read(self, name: str) -> Page:
        path = self._path(name)
        async with locked_repository(self.folder) as repository:
            page = await self._current(repository, path)
        if not page:
            raise _missing(name)
        return page

    async def read_revision(self, name: str, revision: str) -> Page:
        """The page as it was then, even if it has been removed since."""
        path = self._path(name)
        async with locked_repository(self.folder) as repository:
            data = await repository.content(path, revision)
        if data is None:
            raise UsageError(
                f"The page {_page_name(path)} has no text at revision {headline(revision)!r}.",
                "Give at least 7 digits of one in its history.",
            )
        return Page(name=_page_name(path), text=_decode(path, data), revision=revision)

    async def write(self, name: str, text: str, *, author: str, base: str | None) -> Page:
        """`base` is the revision that `text` was made from, or None for a new page."""
        text = _clean(name, text)
        async with locked_repository(self.folder) as repository:
            file = self.folder / (path := self._path(name))
            current = await self._current(repository, path)
            if current and text != current.text and base != current.revision:
                text = _clean(name, await _merged(repository, path, current, text, base))
            elif base and not current:
                raise WikiConflictError(name, "has been removed")
            if current and text == current.text:
                return current
            stored = TextFile(path, self._unchanged(path, current))
            stored.text = text
            rewrite(file, stored.content())
            await repository.record(
                path, author, f"{'Edit' if current else 'Add'} {_page_name(path)}"
            )
            return await self._committed(repository, path)

    async def remove(self, name: str, *, author: str) -> None:
        """Its text stays in the history."""
        path = self._path(name)
        async with locked_repository(self.folder) as repository:
            if not (current := await self._current(repository, path)):
                raise _missing(name)
            self._unchanged(path, current)
            (self.folder / path).unlink()
            await repository.record(path, author, f"Remove {_page_name(path)}")

    async def history(self, name: str) -> list[Revision]:
        """Newest first. A page that was removed has one too."""
        path = self._path(name)
        async with locked_repository(self.folder) as repository:
            await self._keep_outside_edits(repository, path)
            if not (revisions := await repository.revisions(path)):
                raise _missing(name)
        return revisions

    async def _current(self, repository: WikiRepository, path: str) -> Page | None:
        exists = await self._keep_outside_edits(repository, path)
        return await self._committed(repository, path) if exists else None

    async def _keep_outside_edits(self, repository: WikiRepository, path: str) -> bool:
        """Whether the page exists."""
        file = self.folder / path
        if exists := file.is_file():
            _check_size(_page_name(path), file.stat().st_size)
        await repository.record(path, EXTERNAL_AUTHOR, f"Keep {_page_name(path)} as found on disk")
        return exists

    async def _committed(self, repository: WikiRepository, path: str) -> Page:
        for last in await repository.revisions(path, limit=1):
            if (data := await repository.content(path, last.revision)) is not None:
                return Page(name=_page_name(path), text=_decode(path, data), revision=last.revision)
        raise _missing(_page_name(path))

    def _unchanged(self, path: str, current: Page | None) -> bytes | None:
        """The file's bytes, looked at one last time, since an editor does not wait its turn."""
        file = self.folder / path
        data = file.read_bytes() if file.exists() else None
        if (None if data is None else _decode(path, data)) != (current and current.text):
            raise WikiConflictError(_page_name(path), "has just been saved in an editor")
        return data

    def _path(self, name: str) -> str:
        """Where that page is or would be, from the wiki's folder."""
        if not _is_name(stem := name.strip().removesuffix(".md")):
            raise UsageError(
                f"{headline(well_formed(name))!r} cannot be the name of a page.",
                f"Use words, with / between folders, in up to {MAX_NAME_BYTES} bytes.",
            )
        file = self.folder
        for part in f"{stem}.md".split("/"):
            file = filenames.find_child(file, part)
            if file.is_symlink() or not file.resolve().is_relative_to(self.folder):
                raise UsageError(f"{file} is a link, and the wiki follows none.")
        return file.relative_to(self.folder).as_posix()

    def _files(self) -> Iterator[Path]:
        for parent, folders, files in os.walk(self.folder):
            folders[:] = filter(filenames.is_portable, folders)
            yield from (Path(parent, file) for file in files if file.endswith(".md"))

    def _scan(self) -> list[tuple[PageInfo, str]]:
        found = []
        for file in sorted(self._files()):
            name = _page_name(file.relative_to(self.folder).as_posix())
            if _is_name(name) and file.is_file() and not file.is_symlink():
                # A page that cannot be read whole is still listed. `read` says what is wrong.
                with suppress(FileNotFoundError, PermissionError), file.open("rb") as stream:
                    text = stream.read(MAX_PAGE_BYTES).decode("utf-8-sig", errors="replace")
                    heading = re.search(r"^# +(\S.*)", text.partition("```")[0], re.MULTILINE)
                    title = headline(heading[1]) if heading else name
                    found.append(
                        (PageInfo(name=name, title=title, updated=file.stat().st_mtime), text)
                    )
        return found

    def _search(self, query: str) -> list[PageHit]:
        pages = self._scan()
        texts = [f"{info.name}\n{text}" for info, text in pages]
        ranked = fulltext.rank(query, texts, MAX_HITS, partial=True)
        return [
            PageHit(name=info.name, title=info.title, excerpt=_excerpt(query, text))
            for info, text in (pages[position] for position in ranked)
        ]


async def _merged(
    repository: WikiRepository, path: str, current: Page, text: str, base: str | None
) -> str:
    if not base:
        raise WikiConflictError(current.name, "already exists")
    if (original := await repository.content(path, base)) is None:
        raise WikiConflictError(current.name, "has no such revision")
    if (merged := await repository.merge(text, _decode(path, original), current.text)) is None:
        raise WikiConflictError(current.name, "has changed in the same lines since you read it")
    return merged


def _excerpt(query: str, text: str) -> str:
    sentences = re.split(r"\n|(?<=[.!?]) ", text)
    best = fulltext.rank(query, sentences, limit=1, partial=True)
    return headline(sentences[best[0]] if best else text, 200)


def _is_name(name: str) -> bool:
    if ".md/" in name.lower():  # that folder would be in the way of a page
        return False
    return all(map(filenames.is_portable, name.split("/"))) and len(name.encode()) <= MAX_NAME_BYTES


def _page_name(path: str) -> str:
    return path[: -len(".md")]


def _decode(path: str, data: bytes) -> str:
    return decode(data, path).replace("\r\n", "\n")


def _clean(name: str, text: str) -> str:
    _check_size(name, len(text.encode(errors="replace")))
    if "\0" in text:
        raise UsageError("The page holds a NUL character.", "Write it as plain text.")
    return with_lf(well_formed(text)).lstrip("\ufeff")


def _check_size(name: str, size: int) -> None:
    if size > MAX_PAGE_BYTES:
        raise UsageError(
            f"The page {headline(name)} is over the limit of {MAX_PAGE_BYTES // 1000} kB.",
            "Split it into several.",
        )


def _missing(name: str) -> UsageError:
    return UsageError(f"The wiki has no page called {name!r}.", "List or search its pages.")
