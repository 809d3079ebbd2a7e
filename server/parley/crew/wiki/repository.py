"""The git repository that holds a wiki's history."""

import os
import re
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
from filelock import AsyncFileLock, Timeout

from parley.core.errors import ParleyError
from parley.core.files import private_folder
from parley.core.storage import REMEDY_CHECK_DISK, storage_error
from parley.core.text import headline, well_formed
from parley.crew.results import Revision
from parley.engine.files.git import Git

LOCK_TIMEOUT_SECONDS = 60
MAX_REVISIONS = 200

_SETTINGS = (
    "user.name=Parley",
    "user.email=parley@localhost",
    "commit.gpgSign=false",
    "core.fsync=committed",
    "gc.autoDetach=false",  # git's children are ended with it
)
_UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")
_CONFLICTS = range(128)  # merge-file exits with its number of conflicts, or higher if it fails


class WikiRepository(Git):
    """Runs git in a wiki's folder, with none of the user's git settings."""

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self._argv += [word for setting in _SETTINGS for word in ("-c", setting)]
        self._env = {k: v for k, v in os.environ.items() if not k.startswith("GIT_")} | {
            "GIT_DIR": str(root / ".git"),  # never a repository further up
            "GIT_CONFIG_GLOBAL": "/dev/null",  # git understands this on Windows too
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_LITERAL_PATHSPECS": "1",
        }

    async def record(self, path: str, author: str, summary: str) -> None:
        """Commit one file as it is on disk, if it has been changed, added or deleted."""
        if any((self.root / ".git" / sign).exists() for sign in _UNFINISHED):
            raise ParleyError(f"Git is part-way through a merge in {self.root}.", "Finish it.")
        await self.run("update-index", "--add", "--remove", "--replace", "--", path)
        if await self.run("diff", "--cached", "--name-only", "--", path):
            name = headline(well_formed(re.sub("[<>]", " ", author)))
            signed = f"--author={name if any(map(str.isalnum, name)) else 'unknown'} <>"
            await self.run("commit", "--quiet", signed, f"--message={summary}", "--", path)

    async def revisions(self, path: str, limit: int = MAX_REVISIONS) -> list[Revision]:
        """List the commits that changed a file, newest first."""
        options = ("-z", f"-{limit}", "--format=%H%x00%an%x00%at%x00%s", "--ignore-missing")
        found = await self.run("log", *options, "HEAD", "--", path)
        fields = iter(found.decode(errors="replace").split("\0"))
        return [
            Revision(revision=revision, author=author, created=float(created), summary=summary)
            for revision, author, created, summary in zip(*[fields] * 4, strict=False)
        ]

    async def content(self, path: str, revision: str) -> bytes | None:
        """Return a file's bytes at a revision, or None if either does not exist."""
        if not re.fullmatch("[0-9a-f]{7,64}", revision):
            return None
        blob = await self.line("rev-parse", "--quiet", "--verify", f"{revision}:{path}")
        return await self.run("cat-file", "blob", blob) if blob else None

    async def merge(self, ours: str, base: str, theirs: str) -> str | None:
        """Return `base` with both sets of changes, or None if they conflict."""
        with tempfile.TemporaryDirectory(dir=self.root / ".git") as scratch:
            files = [Path(scratch, name) for name in ("ours", "base", "theirs")]
            for file, text in zip(files, (ours, base, theirs), strict=True):
                file.write_bytes(text.encode())
            command = ("merge-file", "--stdout", *map(str, files))
            # The two merges are equal only if there is no conflict for --ours to settle.
            merged = await self.run(*command, "--ours")
            return merged.decode() if merged == await self.run(*command, ok=_CONFLICTS) else None


@asynccontextmanager
async def locked_repository(folder: Path) -> AsyncIterator[WikiRepository]:
    """Lock the repository in `folder`, creating it if needed. The block cannot be cancelled."""
    try:
        git_folder = private_folder(private_folder(folder) / ".git")
        lock = AsyncFileLock(
            git_folder / "parley-turn", timeout=LOCK_TIMEOUT_SECONDS, run_in_executor=False
        )
        async with lock:
            with anyio.CancelScope(shield=True):
                repository = WikiRepository(folder)
                busy_marker = git_folder / "parley-busy"
                # Remove git's lock files only if a killed Parley process left them.
                if was_killed := busy_marker.exists():
                    for stale in (
                        *git_folder.glob("*.lock"),
                        *git_folder.glob("refs/heads/**/*.lock"),
                    ):
                        stale.unlink(missing_ok=True)
                busy_marker.touch()
                try:
                    if was_killed or not (git_folder / "objects").exists():
                        await repository.run("init", "--quiet", "--template=")
                    yield repository
                except Exception:  # anything else, such as Ctrl+C, may have cut git off
                    busy_marker.unlink()
                    raise
                busy_marker.unlink()
    except Timeout as cause:
        raise ParleyError(f"The wiki in {folder} is busy.", "Try again.") from cause
    except OSError as cause:
        raise storage_error(f"the wiki in {folder}", cause, REMEDY_CHECK_DISK) from cause
