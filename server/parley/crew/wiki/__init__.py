"""The crew's wiki: a folder of Markdown files, with their history in git."""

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
    """A page was not saved, because someone else changed it first."""

    def __init__(self, name: str, what_happened: str) -> None:
        super().__init__(
            f"The page {name} {what_happened}, so your text was not saved.",
            "Read it again, and make your change to what it says now.",
        )


class Wiki:
    """The pages in one folder. The files are the source of truth, and may be edited directly."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()

    async def pages(self) -> list[PageInfo]:
        return [info for info, _ in await anyio.to_thread.run_sync(self._scan)]

    async def search(self, query: str) -> list[PageHit]:
        return await anyio.to_thread.run_sync(self._search, query)

    async def read(self, name: str) -> Page:
        path = self._path(name)
        async with locked_repository(self.folder) as repository:
            page = await self._current_page(repository, path)
        if not page:
            raise _missing_page_error(name)
        return page

    async def read_revision(self, name: str, revision: str) -> Page:
        """Return a page as it was at `revision`, even if it has been removed since."""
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
        """Save a page, merged with any changes made since the revision `base`.

        For a new page, `base` is None.
        """
        text = _clean_page(name, text)
        async with locked_repository(self.folder) as repository:
            path = self._path(name)
            current = await self._current_page(repository, path)
            if current and text != current.text and base != current.revision:
                text = _clean_page(name, await _merge(repository, path, current, text, base))
            elif base and not current:
                raise WikiConflictError(name, "has been removed")
            if current and text == current.text:
                return current
            stored = TextFile(path, self._check_unchanged(path, current))
            stored.text = text
            rewrite(self.folder / path, stored.content())
            await repository.record(
                path, author, f"{'Edit' if current else 'Add'} {_page_name(path)}"
            )
            return await self._committed_page(repository, path)

    async def remove(self, name: str, *, author: str) -> None:
        """Remove a page. Its text stays in the history."""
        path = self._path(name)
        async with locked_repository(self.folder) as repository:
            if not (current := await self._current_page(repository, path)):
                raise _missing_page_error(name)
            self._check_unchanged(path, current)
            (self.folder / path).unlink()
            await repository.record(path, author, f"Remove {_page_name(path)}")

    async def history(self, name: str) -> list[Revision]:
        """List a page's revisions, newest first. A removed page still has them."""
        path = self._path(name)
        async with locked_repository(self.folder) as repository:
            await self._commit_outside_edits(repository, path)
            if not (revisions := await repository.revisions(path)):
                raise _missing_page_error(name)
        return revisions

    async def _current_page(self, repository: WikiRepository, path: str) -> Page | None:
        exists = await self._commit_outside_edits(repository, path)
        return await self._committed_page(repository, path) if exists else None

    async def _commit_outside_edits(self, repository: WikiRepository, path: str) -> bool:
        """Commit any change made to the file outside Parley. Return whether the page exists."""
        file = self.folder / path
        if exists := file.is_file():
            _check_size(_page_name(path), file.stat().st_size)
        await repository.record(path, EXTERNAL_AUTHOR, f"Keep {_page_name(path)} as found on disk")
        return exists

    async def _committed_page(self, repository: WikiRepository, path: str) -> Page:
        for last in await repository.revisions(path, limit=1):
            if (data := await repository.content(path, last.revision)) is not None:
                return Page(name=_page_name(path), text=_decode(path, data), revision=last.revision)
        raise _missing_page_error(_page_name(path))

    def _check_unchanged(self, path: str, current: Page | None) -> bytes | None:
        """Return the file's bytes. Raise if an editor, which takes no lock, has just saved it."""
        file = self.folder / path
        data = file.read_bytes() if file.exists() else None
        text = None if data is None else _decode(path, data)
        expected = current.text if current else None
        if text != expected:
            raise WikiConflictError(_page_name(path), "has just been saved in an editor")
        return data

    def _path(self, name: str) -> str:
        """Return the path that a page has or would have, relative to the wiki's folder."""
        if not _is_valid_name(stem := name.strip().removesuffix(".md")):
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
        """Read every page, and return each one's details and text."""
        found = []
        for file in sorted(self._files()):
            name = _page_name(file.relative_to(self.folder).as_posix())
            if _is_valid_name(name) and file.is_file() and not file.is_symlink():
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


async def _merge(
    repository: WikiRepository, path: str, current: Page, text: str, base: str | None
) -> str:
    """Merge `text`, which was made from `base`, with the current page. Raise on a conflict."""
    if not base:
        raise WikiConflictError(current.name, "already exists")
    if (original := await repository.content(path, base)) is None:
        raise WikiConflictError(current.name, "has no such revision")
    if (merged := await repository.merge(text, _decode(path, original), current.text)) is None:
        raise WikiConflictError(current.name, "has changed in the same lines since you read it")
    return merged


def _excerpt(query: str, text: str) -> str:
    """Return the sentence of `text` that best matches `query`."""
    sentences = re.split(r"\n|(?<=[.!?]) ", text)
    best = fulltext.rank(query, sentences, limit=1, partial=True)
    return headline(sentences[best[0]] if best else text, 200)


def _is_valid_name(name: str) -> bool:
    if ".md/" in name.lower():  # that folder would be in the way of a page
        return False
    return all(map(filenames.is_portable, name.split("/"))) and len(name.encode()) <= MAX_NAME_BYTES


def _page_name(path: str) -> str:
    return path[: -len(".md")]


def _decode(path: str, data: bytes) -> str:
    return decode(data, path).replace("\r\n", "\n")


def _clean_page(name: str, text: str) -> str:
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


def _missing_page_error(name: str) -> UsageError:
    return UsageError(f"The wiki has no page called {name!r}.", "List or search its pages.")
