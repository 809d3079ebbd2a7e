"""The options that keep git from changing or running anything. This module loads quickly."""

import os
from collections.abc import Sequence
from pathlib import Path

from parley.adapters.discovery import find_program, search_path
from parley.core.errors import UsageError
from parley.core.text import headline

_SETTINGS = (
    "core.fsmonitor=false",
    f"core.hooksPath={os.devnull}",
    "core.longpaths=true",  # or Git for Windows stops at 260 characters, and our copies lie deep
)
_VARIABLES = {
    "GIT_OPTIONAL_LOCKS": "0",  # or `status` rewrites the index
    "GIT_ALLOW_PROTOCOL": "none",  # or a partial clone fetches, with a command of its choosing
    "GIT_NO_LAZY_FETCH": "1",
}
# Git sets these for a hook, and they describe the checkout that the hook runs in.
HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE")
LIST_FILTERS = ("config", "-z", "--name-only", "--get-regexp", r"^filter\.")


class GitError(UsageError):
    """Git is missing, or refused."""


def git_argv(root: Path) -> list[str]:
    """The start of every git command. One that opens a file also needs `filters_off`."""
    program = find_program("git", search_path(None))
    if not program:
        raise GitError("git is not installed.", "Install it, or name a file.")
    return [str(program), f"--work-tree={root}", *_config_options(_SETTINGS)]


def git_environment(without: Sequence[str]) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in without} | _VARIABLES


def filters_off(listed: bytes) -> list[str]:
    """The options that switch off the filters that `LIST_FILTERS` has printed."""
    keys = split_fields(listed)
    if any("=" in key for key in keys):  # -c would take the rest of it for a value
        raise GitError('A git filter here has "=" in its name.', "Rename it.")
    return _config_options([f"{key}=" for key in keys])


def split_fields(output: bytes) -> list[str]:
    """Split the output of a command that was given -z."""
    return os.fsdecode(output).split("\0")[:-1]


def git_failure(command: str, stderr: bytes) -> GitError:
    if b"promisor" in stderr:
        return not_fetched()
    return GitError(f"git {command} failed: {headline(stderr.decode(errors='replace'), 400)}")


def not_fetched() -> GitError:
    """Build the error for an object that a partial clone does not have."""
    return GitError(
        "This partial clone lacks files that the review needs, and Parley does not fetch.",
        "Run `git diff` on the same change to fetch them, or clone without --filter.",
    )


def _config_options(settings: Sequence[str]) -> list[str]:
    return [word for setting in settings for word in ("-c", setting)]
