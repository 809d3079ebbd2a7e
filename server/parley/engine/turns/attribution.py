"""Works out which changes in a checkout were made by the agent's turn, and not by others."""

from contextlib import suppress
from itertools import takewhile
from pathlib import PurePosixPath

from parley.core.errors import UsageError
from parley.core.files import is_unchanged_since, read_text
from parley.engine.files.git import Git
from parley.engine.requests import Baseline
from parley.engine.turns.coverage import text_digest
from parley.engine.turns.state import CheckoutState, EndedTurn

MAX_MOVES = 500  # of HEAD, in one turn

# How the reflog names the moves of HEAD that bring in, or go to, the work of others.
_OTHERS_WORK = ("checkout", "pull", "merge", "rebase", "commit (merge)")


async def baseline_of(checkout: CheckoutState, turn: EndedTurn) -> Baseline:
    """Return the files that the turn changed, and the text to compare each with."""
    root = checkout.root
    git = Git(root)
    start = turn.start.snapshot
    commit, committed = await _own_commits(git, start.head, turn.head)
    files = dict.fromkeys(committed - start.files.keys()) | turn.files
    unwanted = await git.ignored(list(files))
    # A file that is no longer ignored looks new, though nobody has touched it.
    if any(PurePosixPath(path).name == ".gitignore" for path in files):
        unwanted |= {path for path in files if is_unchanged_since(root / path, turn.start.taken)}
    if turn.others:
        unwanted |= _left_to_others(checkout, turn, files.keys() - turn.start.named(files))
    texts = {
        path: None if content is None else content.decode("utf-8-sig", "replace")
        for path, content in files.items()
        if path not in unwanted
    }
    return Baseline(commit=commit, files=texts)


def _left_to_others(checkout: CheckoutState, turn: EndedTurn, paths: set[str]) -> set[str]:
    """Return the `paths` that another session has had reviewed, or mentioned and will review."""
    reviewed = {(path, new) for path, _, new in checkout.log().changes}
    theirs = set[str]()
    for path in paths & {path for path, _ in reviewed}:
        file = checkout.root / path
        with suppress(UsageError):
            if (path, text_digest(read_text(file) if file.is_file() else "")) in reviewed:
                theirs.add(path)
    for other in turn.others:
        for path in other.named(paths):
            if other.phase == "working" or is_unchanged_since(checkout.root / path, other.taken):
                theirs.add(path)
    return theirs


async def _own_commits(git: Git, old: str | None, new: str | None) -> tuple[str | None, set[str]]:
    """Return the commit that the turn built on, and the files that its own commits changed."""
    if old == new or new is None:
        return new, set()
    options = ("--walk-reflogs", f"-{MAX_MOVES}", "--no-show-signature", "--format=%H %gs")
    reflog = (await git.run("log", *options, "HEAD", "--")).decode(errors="replace")
    entries = [line.partition(" ")[::2] for line in reflog.split("\n")[:-1]]
    moves = list(takewhile(lambda entry: entry[0] != old, entries))
    if not moves or (old and moves == entries):  # the reflog is off, so it all counts
        moves = [(new, "commit")]
    base = previous = old
    paths = set[str]()
    for commit, action in reversed(moves):
        if action.startswith(_OTHERS_WORK):
            if not paths:
                base = commit
        elif not action.startswith("reset"):
            paths.update(await _files_between(git, previous, commit))
        previous = commit
    return base, paths


async def _files_between(git: Git, old: str | None, new: str) -> list[str]:
    if old is None:
        return list(await git.tree(new))
    return await git.fields("diff-tree", "-r", "-z", "--name-only", old, new, "--")
