"""Messages for the user. They go to standard error, apart from the results."""

import sys

from parley.core.text import printable


def say(text: str) -> None:
    """Print `text` on standard error, with its control characters made harmless."""
    print(printable(text), file=sys.stderr, flush=True)
