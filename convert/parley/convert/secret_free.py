"""Strict checks that a text holds no secret.

Only what passes them may be copied from a file that git ignores into one that it tracks.
"""

import re

from parley.core.secrets import find_secrets
from parley.core.secrets.values import is_random

_STATES_A_SECRET = re.compile(
    r"(?i)\b(?:pass(?:word|phrase|code)|secret|token|(?:api|access|license).key|pin|credential|login)"
    r"s?\b(?:[^\n.]{0,40}(?:\bis|\bare|[:=]) ?\S|\W{1,3}[a-z]+\d)"
)
# A path, an address or a package. Its words may have digits, as `python3` has.
_LOCATION = re.compile(
    r"(?:[a-z]+://|[A-Za-z]:\\|@)?[\w.~:-]*[/\\][\w.@/\\ -]*|[\w.@=-]*mcp[\w.@=-]*"
)
_SHORT_WORD = re.compile(r"[A-Z]?[a-z]{1,12}|[A-Z]{1,8}|\d{1,5}|[a-z\d]{1,4}|python\d")


def is_secret_free_text(text: str) -> bool:
    """Whether a document or a script clearly holds no secret."""
    has_random_word = any(map(is_random, re.findall(r"[A-Za-z\d]{12,}", text)))
    return not (has_random_word or find_secrets(text) or _STATES_A_SECRET.search(text))


def is_secret_free_value(value: str) -> bool:
    """Whether a setting is clearly no secret: a path, an address, a package or a few words."""
    if not is_secret_free_text(value):
        return False
    if _LOCATION.fullmatch(value):
        return True
    words = re.findall(r"[^ .,:=_*-]+", value)
    is_a_phrase = sum(len(word) > 4 for word in words) > 2 and not re.search("^--|[,.]", value)
    names_a_secret = re.search("(?i)secret|passw", value) and not value.startswith("--")
    return all(map(_SHORT_WORD.fullmatch, words)) and not (is_a_phrase or names_a_secret)
