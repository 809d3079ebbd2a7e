"""Words for the user, apart from the results."""

import sys

from parley.core.text import printable


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)
