"""What Parley needs from a site that hosts pull requests."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from parley.adapters.forges.http import ForgeApi

MAX_LISTED = 100


class RemoteRepository(NamedTuple):
    """A repository on a site that hosts pull requests."""

    site: str  # such as https://github.com. Empty for a remote that is a folder
    path: str  # such as owner/name


@dataclass(frozen=True)
class ListedPull:
    """An open pull request, as a list shows it."""

    number: int
    title: str
    author: str
    url: str


@dataclass(frozen=True)
class Pull(ListedPull):
    """A pull request, with its commits."""

    description: str
    head: str
    base: str  # a commit of the branch that it is to be merged into
    base_branch: str
    fork: str | None = None  # the merge base, if the site's comments need it


@dataclass(frozen=True)
class PullComment:
    """A comment on a pull request. `is_ours` if the token's account wrote it, by any means."""

    author: str
    body: str
    is_ours: bool


@dataclass
class CommentThread:
    """A comment and its replies. One that is on no file has no path."""

    id: str
    comments: list[PullComment]
    path: str | None = None
    line: int | None = None
    is_resolved: bool = False
    resolver: str | None = None
    handle: str | None = None  # the id for resolving it, if that differs from `id`


class DiffLine(NamedTuple):
    """A line's place in a diff: the number of its hunk, and its line number in the old file."""

    hunk: int
    old: int | None  # None for an added line


@dataclass(frozen=True)
class CommentableDiff:
    """The lines of a file that the site shows in its diff, and so takes comments on.

    They are keyed by their new line numbers.
    """

    old_path: str
    lines: dict[int, DiffLine] = field(default_factory=dict)

    @classmethod
    def parse(cls, old_path: str, hunks: str) -> "CommentableDiff":
        lines = {}
        hunk = old = new = 0
        for line in hunks.split("\n"):
            if header := re.match(r"@@ -(\d+)(?:,\d+)? \+(\d+)", line):
                hunk += 1
                old, new = map(int, header.groups())
            elif hunk and line[:1] in ("+", "-", " "):
                if line[0] != "-":
                    lines[new] = DiffLine(hunk, old if line[0] == " " else None)
                    new += 1
                if line[0] != "+":
                    old += 1
        return cls(old_path, lines)

    def has_lines(self, first: int, last: int) -> bool:
        """Whether one hunk holds all of these lines."""
        start = self.lines.get(first)
        end = self.lines.get(last)
        return bool(start and end and start.hunk == end.hunk)


@dataclass(frozen=True)
class InlineComment:
    """A comment to post on a range of lines in `diff`."""

    path: str
    first: int
    last: int
    body: str
    diff: CommentableDiff


class Forge(ABC):
    """A client for one repository's pull requests. `is_by_parley` recognises Parley's texts."""

    name: ClassVar[str]
    head_ref: ClassVar[str]  # with {} for the number
    page: ClassVar[str]  # from the repository's own, with {} for the number
    git_user: ClassVar[str]  # the name that goes with a token

    def __init__(
        self, api: ForgeApi, repository: RemoteRepository, is_by_parley: Callable[[str], bool]
    ) -> None:
        self.api = api
        self.repository = repository
        self._is_by_parley = is_by_parley

    def url(self, number: int) -> str:
        """Return the address of a pull request. It is empty if the remote is a folder."""
        site, path = self.repository
        return f"{site}/{path}/{self.page.format(number)}" if site else ""

    @abstractmethod
    async def open_pulls(self) -> list[ListedPull]:
        """List up to `MAX_LISTED` open pull requests, the most recently changed first."""

    @abstractmethod
    async def pull(self, number: int) -> Pull:
        """Fetch one pull request."""

    @abstractmethod
    async def threads(self, number: int) -> list[CommentThread]:
        """Fetch the published threads. Those on files, and the others, are each oldest first."""

    @abstractmethod
    async def diffs(self, number: int) -> dict[str, CommentableDiff]:
        """Fetch the diff of each changed file, by its new path."""

    @abstractmethod
    def suggestion(self, lines: int) -> str | None:
        """Return the code block language that suggests new text for so many lines, if any."""

    @abstractmethod
    async def publish(self, pull: Pull, summary: str, comments: Sequence[InlineComment]) -> None:
        """Post one review, whole or not at all, that neither approves nor rejects."""

    @abstractmethod
    async def close(self, pull: Pull, thread: CommentThread, reply: str) -> None:
        """Reply to a thread, and resolve it if the token may."""
