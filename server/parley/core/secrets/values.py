"""The `Secret` type, and tests of whether a value could be a real secret."""

import re
from itertools import pairwise
from typing import NamedTuple

KEY = "a private key"
TOKEN = "a key or token"
PASSWORD = "a password"
EXAMINED_CHARACTERS = 200  # of a value. The bound keeps the time linear


class Secret(NamedTuple):
    """Where a secret is in a text. It does not hold the value, so it is safe to show."""

    start: int
    end: int
    kind: str


_PLACEHOLDER = (
    r"(?i)\W*|x{3,}|none|null|nil|true|false|undefined|empty|required|optional|string|redacted"
    r"|(?:(?:my|the|new|old|db|user)[_-]?)?(?:pass(?:word|wd|phrase)?|token|key)|value"
    r"|change[_-]?(?:me|it|this)|example|passed|your[a-z_-]*|x{3,}[x_-]*"
)
_TEMPLATE = r"\A(?:\$[A-Za-z_]+\d?\Z|\$\d\Z|\$[A-Z_\d]+\b(?!\$)|\$env:|[<\[`]|%[sr(]|%\w+%)"
_TEMPLATE += r"|[$#]\{|\$\(|\{\{|\{[\w.\[\]()!:]*\}|\A\{\w*\Z|\.\.\.\Z|\[secret\]"
_PATH = r"(?:~|\.\.?|[A-Za-z]:)?[/\\](?:[\w.-]+[/\\]+)*[a-z_.][a-z\d_.-]*|\w+://[^@?]*"


def is_literal(value: str) -> bool:
    """Whether it is a real value, and not a variable, a path or a word that stands for one."""
    stands_in = re.fullmatch(_PLACEHOLDER, value) or re.search(_TEMPLATE, value)
    return not (stands_in or re.fullmatch(_PATH, value))


def is_random(value: str) -> bool:
    """Whether it has a stretch that reads as noise, which words and numbered names do not."""
    for run in re.findall(r"[A-Za-z\d]{8,}", value):
        pieces = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", run)
        changes = sum(a.isdigit() != b.isdigit() for a, b in pairwise(pieces))
        if changes >= 3 or (len(pieces) >= 6 and len(run) < 3 * len(pieces)):
            return True
    return False


def has_digits_and_letters(value: str) -> bool:
    return bool(re.search(r"\d", value) and re.search("[A-Za-z]", value))
