"""Full-text ranking. It uses SQLite in memory, so it works whichever database holds the texts."""

import re
import sqlite3
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from unicodedata import normalize

from parley.core.text import UNSPACED

MAX_QUERY_CHARACTERS = 4_000
# A text matches if it shares this fraction of its keywords, or of the query's, with the other.
MIN_SHARED_FRACTION = 1 / 3
MIN_PARTIAL_LENGTH = 3  # fewer letters are inside too many words

_STOP_WORD_TEXT = """
    a about after again all also am an and any are as at be because been before but by can could d
    did do does don for from had has have he her here his how i if in into is it its just let ll m
    may me more must my no not now of on one only or our out please re s she should so some t than
    that the their them then there these they this those to up us ve was we were what when where
    which who why will with would you your
"""
_STOP_WORDS = frozenset(_STOP_WORD_TEXT.split())
# Nearly every request holds one of these, so they count only when they are all that it says.
_COMMON_WORDS = frozenset(("add", "code", "fix", "get", "make", "need", "tell", "use", "want"))
_PAIR = re.compile(f"{UNSPACED}(?=({UNSPACED})?)")


def rank(query: str, texts: Sequence[str], limit: int, *, partial: bool = False) -> list[int]:
    """Return the positions of the texts that match `query`, best first.

    With `partial`, a word is also found inside a longer one. Whole words rank first.
    """
    query = query[:MAX_QUERY_CHARACTERS]
    if not (terms := {word: f'"{word}"' for word in _keywords(query)}):
        return []
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute(
            "create virtual table texts using fts5"
            " (text, content = '', tokenize = 'porter unicode61 remove_diacritics 2')"
        )
        index.executemany(
            "insert into texts (rowid, text) values (?, ?)", enumerate(map(_split_unspaced, texts))
        )
        search = "select rowid from texts where texts match ?"
        matches = {word: {n for (n,) in index.execute(search, (terms[word],))} for word in terms}
        any_term = " OR ".join(terms.values())
        ranked = [n for (n,) in index.execute(f"{search} order by rank", (any_term,))]
    if partial:
        lowered = [normalize("NFC", text).lower() for text in texts]
        for word, positions in matches.items():
            if len(word) >= MIN_PARTIAL_LENGTH:
                positions.update(n for n, text in enumerate(lowered) if word in text)
    shared = Counter(n for positions in matches.values() for n in sorted(positions))
    found: list[int] = []
    for n in dict.fromkeys([*ranked, *(n for n, _ in shared.most_common())]):
        max_keywords = shared[n] / MIN_SHARED_FRACTION
        if len(found) < limit and (
            len(terms) <= max_keywords or len(_keywords(texts[n])) <= max_keywords
        ):
            found.append(n)
    return found


def _keywords(text: str) -> set[str]:
    words = set(re.findall(r"[^\W_]+", _split_unspaced(text).lower())) - _STOP_WORDS
    return words - _COMMON_WORDS or words


def _split_unspaced(text: str) -> str:
    """Split scripts that have no spaces, such as Chinese, into pairs of letters."""
    if text.isascii():
        return text
    return _PAIR.sub(lambda pair: f" {pair[0]}{pair[1] or ''} ", normalize("NFC", text))
