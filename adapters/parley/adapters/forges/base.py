"""What Parley needs from a site that hosts pull requests."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from parley.adapters.forges.http import ForgeApi

MAX_LISTED = 100


class RemoteRepository(NamedTuple):
    site: str  # such as https://github.com. Empty for a remote that is a folder
    path: str  # such as owner/name


@dataclass(frozen=True)
class ListedPull:
    """An open pull request."""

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
    fork: str | None = None  # where the two parted, if the host's comments need that


@dataclass(frozen=True)
class PullComment:
    """`is_ours` if the token's own account wrote it, through Parley or not."""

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
    handle: str | None = None  # for resolving it, where that takes another id


class DiffLine(NamedTuple):
    hunk: int
    old: int | None  # None for an added line


@dataclass(frozen=True)
class CommentableDiff:
    """The lines of a file that the host shows, and so takes comments on, by their new numbers."""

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
                old += line[0] != "+"
                new += line[0] != "-"
        return cls(old_path, lines)

    def takes(self, first: int, last: int) -> bool:
        """Whether one hunk holds all of these lines."""
        start, end = self.lines.get(first), self.lines.get(last)
        return bool(start and end and start.hunk == end.hunk)


@dataclass(frozen=True)
class InlineComment:
    """A comment to post on some lines, which `diff` takes."""

    path: str
    first: int
    last: int
    body: str
    diff: CommentableDiff


class Forge(ABC):
    """One repository on its host. `is_parleys` tells a text that Parley wrote."""

    name: ClassVar[str]
    head_ref: ClassVar[str]  # with {} for the number
    page: ClassVar[str]  # from the repository's own, with {} for the number
    git_user: ClassVar[str]  # the name that goes with a token

    def __init__(
        self, api: ForgeApi, repository: RemoteRepository, is_by_parley: Callable[[str], bool]
    ) -> None:
        self.api = api
        self.repository = repository
        self._is_parleys = is_by_parley

    def url(self, number: int) -> str:
        """The address of a pull request. Empty if the remote is a folder."""
        site, path = self.repository
        return site and f"{site}/{path}/{self.page.format(number)}"

    @abstractmethod
    async def open_pulls(self) -> list[ListedPull]:
        """Up to `MAX_LISTED`, the latest to change first."""

    @abstractmethod
    async def pull(self, number: int) -> Pull: ...

    @abstractmethod
    async def threads(self, number: int) -> list[CommentThread]:
        """What has been published, oldest first among those on files and among the others."""

    @abstractmethod
    async def diffs(self, number: int) -> dict[str, CommentableDiff]:
        """By the files' new paths."""

    @abstractmethod
    def suggestion(self, lines: int) -> str | None:
        """The language of a code block that replaces an inline comment's lines, if one can."""

    @abstractmethod
    async def publish(self, pull: Pull, summary: str, comments: Sequence[InlineComment]) -> None:
        """Post one review, whole or not at all, that neither approves nor rejects."""

    @abstractmethod
    async def close(self, pull: Pull, thread: CommentThread, reply: str) -> None:
        """Reply to a thread, and resolve it if the token may."""
