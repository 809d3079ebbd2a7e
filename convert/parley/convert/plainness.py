"""What is plainly no secret, which is all that may go from an ignored file into a tracked one."""

import re

from parley.core.secrets import find_secrets
from parley.core.secrets.values import is_random

_TELLS_A_SECRET = re.compile(
    r"(?i)\b(?:pass(?:word|phrase|code)|secret|token|(?:api|access|license).key|pin|credential|login)"
    r"s?\b(?:[^\n.]{0,40}(?:\bis|\bare|[:=]) ?\S|\W{1,3}[a-z]+\d)"
)
# A path, an address or a package. Its words may have digits, as `python3` has.
_LOCATION = re.compile(
    r"(?:[a-z]+://|[A-Za-z]:\\|@)?[\w.~:-]*[/\\][\w.@/\\ -]*|[\w.@=-]*mcp[\w.@=-]*"
)
_SHORT_WORD = re.compile(r"[A-Z]?[a-z]{1,12}|[A-Z]{1,8}|\d{1,5}|[a-z\d]{1,4}|python\d")


def is_plain_text(text: str) -> bool:
    """Whether a page or a script plainly holds no secret."""
    has_noise = any(map(is_random, re.findall(r"[A-Za-z\d]{12,}", text)))
    return not (has_noise or find_secrets(text) or _TELLS_A_SECRET.search(text))


def is_plain_value(value: str) -> bool:
    """Whether a setting is plainly no secret: a path, an address, a package or a few words."""
    if not is_plain_text(value):
        return False
    if _LOCATION.fullmatch(value):
        return True
    words = re.findall(r"[^ .,:=_*-]+", value)
    is_a_phrase = sum(len(word) > 4 for word in words) > 2 and not re.search("^--|[,.]", value)
    is_telling = re.search("(?i)secret|passw", value) and not value.startswith("--")
    return all(map(_SHORT_WORD.fullmatch, words)) and not (is_a_phrase or is_telling)
