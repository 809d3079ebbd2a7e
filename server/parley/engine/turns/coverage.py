"""Tells whether the reviews of turns have read a change, so that it is not paid for twice."""

import time
from collections.abc import Collection, Iterable
from pathlib import Path

from filelock import FileLock

from parley.core.text import with_lf
from parley.engine.review.findings.store import digest
from parley.engine.review.scope.files import ReviewFile
from parley.engine.turns.state import ChangeDigest, CheckoutState

POLL_SECONDS = 0.5


def changes_of(files: Iterable[ReviewFile]) -> list[ChangeDigest]:
    """Return each file's path, with digests of its old and new text."""
    return [(f.path, text_digest(f.before or ""), text_digest(f.text)) for f in files]


def text_digest(text: str) -> str:
    """Return a digest that ignores line ends, which git may store differently."""
    return digest(with_lf(text))


def is_covered(change: ChangeDigest, reviewed: Collection[ChangeDigest]) -> bool:
    """Return whether a chain of reviewed changes leads from this old text to this new one."""
    path, old, new = change
    steps = [step for step in reviewed if step[0] == path]
    reached: set[str] = set()
    while more := {end for _, start, end in steps if start == old or start in reached} - reached:
        reached |= more
    return new in reached


def reviewed_in_turns(root: Path) -> list[ChangeDigest]:
    """Return the changes that were reviewed, after waiting for the turns that are under way.

    The caller's commit may be part of such a turn.
    """
    checkout = CheckoutState(root)
    while any(turn.is_under_way() for turn in checkout.turns()):
        time.sleep(POLL_SECONDS)
    if not checkout.folder.exists():
        return []
    with FileLock(checkout.lock):
        return checkout.log().changes
