"""Opens the project for a pull request, with the settings and instructions of its base commit."""

import secrets
import shutil
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from parley.core.errors import UsageError
from parley.engine.files import copies
from parley.engine.files.git import Git
from parley.engine.project import Project
from parley.engine.results import PullRequest
from parley.engine.settings.config import PROJECT_FILE

# Of instruction files, what they import, and analysers' settings.
_RULE_SUFFIXES = (".md", ".mdx", ".txt", ".rst", ".toml")


async def under_base_rules(
    open_project: Callable[..., Project], git: Git, pull: PullRequest
) -> Project:
    """Open the project under the base's rules, since the checkout's may be a stranger's.

    `open_project` must take the argument `base_rules`.
    """
    if not (await git.commit(pull.base) and await git.commit(pull.head)):
        raise UsageError(
            f"The commits of pull request {pull.number} are no longer in {git.root}.",
            "Review it again.",
        )
    project = open_project(base_rules=await _export_rules(git, pull.base))
    project.is_untrusted = await _is_clean_checkout_of(git, pull.head)
    return project


async def _export_rules(git: Git, commit: str) -> Path:
    """Copy a commit's settings and instruction files to a folder that lasts until Parley exits."""
    root = git.root
    tree = await git.tree(commit)
    wanted = {path: entry for path, entry in tree.items() if _may_hold_rules(path)}
    async with copies.partial_revision_copy(root, wanted) as export:
        assert export
        folder = export.rename(copies.process_folder() / f"rules-{secrets.token_hex(5)}")
    # A file that git does not track is the user's own, since no pull request can bring one.
    is_users = PROJECT_FILE not in tree and (root / PROJECT_FILE).is_file()
    if is_users and PROJECT_FILE not in await git.index():
        shutil.copyfile(root / PROJECT_FILE, folder / PROJECT_FILE)
    return folder


async def _is_clean_checkout_of(git: Git, head: str) -> bool:
    """Return whether the pull request is checked out with no files of the user's, as in CI."""
    own = await git.commit("HEAD")
    if not own or await git.line("merge-base", own, head) != head:
        return False
    others = await git.fields("ls-files", "-z", "--others", "--directory")
    return not (others or (await git.status()).changed)


def _may_hold_rules(path: str) -> bool:
    """Return whether a file could be a settings file or an instruction file."""
    name = PurePosixPath(path)
    is_hidden = any(step.startswith(".") for step in name.parts)
    return is_hidden or len(name.parts) == 1 or name.suffix in _RULE_SUFFIXES
