"""The arguments of `parley review` that are not paths: a revision, a piped diff, or a slip."""

import codecs
import json
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from parley.cli.inputs import read_piped_bytes
from parley.cli.project import load_project
from parley.cli.stderr import say
from parley.core.errors import UsageError

_REVISION_SYNTAX = re.compile(r"HEAD$|[\w/.@-]+(?:~\d+|\^\d*|@\{.+\})+$|HEAD[~^]")


def piped_diff(*, is_required: bool) -> str | None:
    """Read a diff from standard input. Return None if there is none, unless it `is_required`."""
    if is_required and (sys.stdin is None or sys.stdin.isatty()):
        raise UsageError("No diff is piped in.", "Try `git diff | parley review -`.")
    data = read_piped_bytes(optional=not is_required)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise UsageError("The piped input is not UTF-8 text.", "Save it as UTF-8.")
    # A diff holds each file's own bytes, and one file in another encoding must not spoil it.
    text = data.decode("utf-8-sig", "replace")
    if not _is_json(text):
        if is_required:
            return text
        return text.lstrip("\r\n") or None
    if is_required:
        raise UsageError(
            "The piped input is JSON, not a diff.", "Check the command that prints it."
        )
    # This happens in an agent's hook, which gets its event as JSON on standard input.
    say("The piped input is JSON, not a diff, so the uncommitted changes are reviewed.")
    return None


def _is_json(text: str) -> bool:
    try:
        value, _ = json.JSONDecoder().raw_decode(text.lstrip())
    except (ValueError, RecursionError):
        return False
    return isinstance(value, dict | list) and "\n@@ " not in text


def revision_among(words: Sequence[str], folder: Path) -> str | None:
    """Return the word that names a commit or a range of commits, and no file."""
    unknown = [
        word for word in words if not os.path.lexists(folder / re.sub(r":[\d-]+$", "", word))
    ]
    if not unknown:
        return None

    import asyncio

    from parley.engine.project import repository

    root = repository(folder.resolve())
    revisions = asyncio.run(_find_revisions(unknown, root)) if root else []
    if len(revisions) > 1:
        first, second, *_ = revisions
        raise UsageError("A review takes one commit or range.", f"Try {first}..{second}.")
    return revisions[0] if revisions else None


def refuse_pull_request_among(words: Sequence[str], folder: Path) -> None:
    """Point to `--pr` if a word names no file, and looks like a pull request's number or URL."""
    for word in words:
        is_like_one = re.fullmatch(r"[#!]?\d+|https?://\S+/(pull|merge_requests)/\d\S*", word)
        if is_like_one and not os.path.lexists(folder / word):
            raise UsageError(
                f"There is no file {word}.", "To review a pull request, put --pr before it."
            )


def refuse_agent_among(words: Sequence[str], folder: Path, panel: str) -> None:
    """Explain `--panel a b`, in which the second agent would be taken for a file."""
    for word in words:
        is_missing = ":" not in word and not os.path.lexists(folder / word)
        if is_missing and word in load_project(folder).roster.agents:
            raise UsageError(
                f"There is no file {word}.",
                f"Join a panel's agents with commas: --panel {panel.rstrip(',')},{word}",
            )


def refuse_question_among(words: Sequence[str], folder: Path) -> None:
    """Point to `--focus` if a word names no file, and is a quoted phrase."""
    for word in words:
        is_phrase = " " in word and not re.search(r"[/\\]|[.:]\w", word)
        if is_phrase and not os.path.lexists(folder / word):
            raise UsageError(
                f"There is no file {word!r}.",
                "To tell reviewers what to look for, put --focus before it."
                " To ask a question, use `parley fuse`.",
            )


async def _find_revisions(words: Sequence[str], root: Path) -> list[str]:
    from parley.engine.files.git import Git

    git = Git(root)
    found = []
    for word in words:
        branches = [f"refs/heads/{word}", f"refs/remotes/{word}"]
        if (
            re.fullmatch(r"[^~^@:\s]+", word)
            and ".." not in word
            and any(await git.holds(branches))
        ):
            raise UsageError(
                f"{word} is a branch, which could mean two things.",
                f"Use --base {word} for what has changed since, or --commit BASE..{word} for what"
                " it has changed. --base alone reviews the branch that you are on.",
            )
        ends = [end for end in re.split(r"\.{2,3}(?!/)", word, maxsplit=1) if end]
        is_known = [await git.commit(end) for end in ends]
        # A mistyped revision is passed on too, to be refused as one.
        if any(is_known) or any(map(_REVISION_SYNTAX.match, ends)):
            found.append(word)
    return found
