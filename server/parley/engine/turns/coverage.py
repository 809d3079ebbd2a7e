"""Whether the reviews of turns have already read a change, so that nobody pays for it twice."""

import time
from collections.abc import Collection, Iterable
from pathlib import Path

from filelock import FileLock

from parley.core.text import with_lf
from parley.engine.review.ledger import digest
from parley.engine.review.subjects import Subject
from parley.engine.turns.state import Change, CheckoutState

POLL_SECONDS = 0.5


def changes_of(subjects: Iterable[Subject]) -> list[Change]:
    return [(s.path, text_digest(s.before or ""), text_digest(s.text)) for s in subjects]


def text_digest(text: str) -> str:
    """Git may store a file with other line ends than it has on disk."""
    return digest(with_lf(text))


def is_covered(change: Change, reviewed: Collection[Change]) -> bool:
    """Whether one or more reviewed changes lead from its old text to its new one."""
    path, old, new = change
    steps = [step for step in reviewed if step[0] == path]
    reached: set[str] = set()
    while more := {end for _, start, end in steps if start == old or start in reached} - reached:
        reached |= more
    return new in reached


def reviewed_in_turns(root: Path) -> list[Change]:
    """Wait for the turns that are under way, since a commit may be part of one."""
    checkout = CheckoutState(root)
    while any(turn.is_under_way() for turn in checkout.turns()):
        time.sleep(POLL_SECONDS)
    if not checkout.folder.exists():
        return []
    with FileLock(checkout.lock):
        return checkout.log().changes
