"""Finds a pull request on the host of the user's clone, and fetches its commits."""

import base64
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from parley.adapters.forges.base import Forge, Pull
from parley.adapters.forges.connection import PullAddress, connect, locate, serves_git
from parley.core.errors import UsageError
from parley.engine.files.git import Git, GitError
from parley.engine.project import repository
from parley.engine.pulls.markers import has_marker
from parley.engine.results import PullSummary


class Clone:
    """The user's clone and its host. Fetching adds objects, but changes no ref, file or index."""

    def __init__(self, git: Git, address: PullAddress, forge: Forge) -> None:
        self.git = git
        self.address = address
        self.forge = forge

    async def fetch(self, pull: Pull) -> str:
        """Fetch a pull request's head and base, and return their merge base."""
        refs = {
            pull.head: self.forge.head_ref.format(pull.number),
            pull.base: f"refs/heads/{pull.base_branch}",
        }
        for commit, ref in refs.items():
            if not re.fullmatch("[0-9a-f]{40,64}", commit):
                raise UsageError(f"{self.forge.name} gave a commit that is not one.")
            if await self.git.commit(commit):
                continue
            try:
                await self._fetch([ref])
            except GitError:  # a merged pull request may have lost its base branch
                if not await self.has(commit):
                    raise
            if not await self.has(commit):
                raise GitError(f"{ref} does not hold {commit[:12]}.", "Try again in a moment.")
        fork = await self.git.line("merge-base", pull.base, pull.head)
        if not fork and await self.git.line("rev-parse", "--is-shallow-repository") == "true":
            await self._fetch(list(refs), "--unshallow")
            fork = await self.git.line("merge-base", pull.base, pull.head)
        if not fork:
            raise GitError(f"The pull request has no commit in common with {pull.base_branch}.")
        return fork

    async def has(self, commit: str) -> bool:
        """Return whether a commit is here or can be fetched. A forced push may have lost it."""
        if not await self.git.commit(commit):
            with suppress(GitError):
                await self._fetch([commit])
        return bool(await self.git.commit(commit))

    async def _fetch(self, refs: Sequence[str], *options: str) -> None:
        """Fetch with the user's own credentials or, if that fails, with the token."""
        try:
            await self.git.fetch(self.address.source, refs, options)
        except GitError:
            if not (self.forge.api.access.token and serves_git(self.forge)):
                raise
            site, path = self.forge.repository
            login = f"{self.forge.git_user}:{self.forge.api.access.token}"
            header = f"Authorization: Basic {base64.b64encode(login.encode()).decode()}"
            settings = [
                (f"http.{site}/.extraHeader", ""),  # or one that is stored would be sent too
                (f"http.{site}/.extraHeader", header),
                ("http.followRedirects", "false"),
            ]
            await self.git.fetch(f"{site}/{path}.git", refs, options, settings)


@asynccontextmanager
async def open_clone(folder: Path, reference: str | None) -> AsyncIterator[Clone]:
    """Connect to the host of `reference`, a pull request's number or URL, or else the clone's."""
    git = _git_in(folder)
    address = await _pull_address(git, reference)
    async with connect(address, has_marker) as forge:
        yield Clone(git, address, forge)


async def list_open_pulls(folder: Path) -> list[PullSummary]:
    """Return the repository's open pull requests, the most recently changed first."""
    async with open_clone(folder, None) as clone:
        return [PullSummary(**vars(listed)) for listed in await clone.forge.open_pulls()]


async def belongs_to_a_remote(folder: Path, reference: str) -> bool:
    """Return whether a pull request is in one of the clone's remotes."""
    return (await _pull_address(_git_in(folder), reference)).remote is not None


async def _pull_address(git: Git, reference: str | None) -> PullAddress:
    remotes = {}
    for key, url in (await git.settings(r"^remote\..*\.url$")).items():
        name = key.removeprefix("remote.").removesuffix(".url")
        remotes[name] = [url, await git.line("ls-remote", "--get-url", "--", name) or url]
    return locate(reference, remotes)


def _git_in(folder: Path) -> Git:
    if not (root := repository(folder.resolve())):
        raise UsageError(
            f"{folder.resolve()} is not in a git repository.",
            "Run this in a clone of the pull request's repository.",
        )
    return Git(root)
