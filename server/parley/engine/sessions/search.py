"""Full-text search. A session's words are indexed when it is first searched, and as it grows."""

import re
import sqlite3
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import count

from parley.adapters.sessions.base import SessionTurn, StoreError
from parley.core.errors import reason
from parley.core.secrets import mask, secret_values
from parley.core.text import UNSPACED, headline, well_formed
from parley.engine.sessions.index import TURN_BITS, delete_words, turn_rows, writing
from parley.engine.sessions.listing import SavedSession, SessionListing

MATCHES_SHOWN = 200
MATCH_WIDTH = 120
MAX_QUERY_WORDS = 32
_LONGEST_CALL = 300

_UNSPACED = re.compile(UNSPACED)  # each such letter is indexed as a word
_SEPARATOR = "\u200b"


def search(index: sqlite3.Connection, listing: SessionListing, query: str) -> SessionListing:
    """Return the sessions that hold every word of `query`, as a whole word or the start of one."""
    _update_index(index, listing)
    numbered = {session.row.number: session for session in listing.sessions}
    terms = [term for pair in re.findall(r'"([^"]*)"|(\S+)', well_formed(query)) for term in pair]
    terms = [term for term in terms if re.search(r"[^\W_]", term)][:MAX_QUERY_WORDS]
    if not terms:
        return SessionListing([], listing.skipped)
    together = _sessions_with(index, " ".join(terms))
    apart = [_sessions_with(index, term) for term in terms] if len(terms) > 1 else [together]
    holders = set(numbered).intersection(*apart)
    hits = sorted(filter(holders.__contains__, numbered), key=lambda number: number not in together)
    for number in hits[:MATCHES_SHOWN]:
        turn = together.get(number, apart[0][number])
        for (text,) in index.execute("select text from words where rowid = ?", (turn,)):
            numbered[number].info.match = _matching_passage(text, terms)
    return SessionListing([numbered[number] for number in hits], listing.skipped)


def _sessions_with(index: sqlite3.Connection, phrase: str) -> dict[int, int]:
    """Return the rowid of the last turn that holds `phrase`, by session."""
    quoted = '"{}"*'.format(re.sub('["\0]', " ", _separate_unspaced(phrase)))
    rows = index.execute("select rowid from words where words match ?", (quoted,))
    return {turn >> TURN_BITS: turn for (turn,) in rows}


def _update_index(index: sqlite3.Connection, listing: SessionListing) -> None:
    secrets = secret_values()
    for session in listing.sessions:
        if not session.row.searched:
            try:
                with writing(index):
                    _index_session(index, session, secrets)
            except (OSError, StoreError) as error:
                listing.skipped.append(f"{session.found.key}: {reason(error)}")


def _index_session(
    index: sqlite3.Connection, session: SavedSession, secrets: Sequence[str]
) -> None:
    number = session.row.number
    mark = index.execute(
        "select searched_mark from sessions where number = ?", (number,)
    ).fetchone()
    if not mark:  # another process has found it gone
        return
    added = session.location.store.turns_since(session.found.key, mark[0])
    if added.from_start:
        delete_words(index, number)
    title, end = turn_rows(number)
    index.execute(
        "replace into words (rowid, text) values (?, ?)",
        (title, _separate_unspaced(session.info.title)),
    )
    last = "select rowid from words where rowid between ? and ? order by rowid desc limit 1"
    rowids = count(index.execute(last, (title, end)).fetchone()[0] + 1)
    rows = zip(rowids, _searchable(added.turns, secrets), strict=False)
    index.executemany("insert into words (rowid, text) values (?, ?)", rows)
    index.execute(
        "update sessions set searched = 1, searched_mark = ? where number = ?",
        (added.mark, number),
    )


def _searchable(turns: Iterator[SessionTurn], secrets: Sequence[str]) -> Iterator[str]:
    """Yield the texts to index. Tool output is left out: it is large, and matches most queries."""
    for turn in turns:
        if turn.role not in ("output", "gap", "stop"):
            text = mask(turn.text, secrets).text
            yield _separate_unspaced(text[:_LONGEST_CALL] if turn.role == "call" else text)


def _separate_unspaced(text: str) -> str:
    if text.isascii():
        return text
    return _UNSPACED.sub(rf"{_SEPARATOR}\g<0>{_SEPARATOR}", unicodedata.normalize("NFC", text))


def _matching_passage(text: str, terms: Sequence[str]) -> str:
    text = text.replace(_SEPARATOR, "")
    places = (re.search(re.escape(t), text, re.IGNORECASE) for t in (" ".join(terms), *terms))
    start = max(0, next((place.start() for place in places if place), 0) - MATCH_WIDTH // 4)
    return headline(f"…{text[start:]}" if start else text, MATCH_WIDTH)
