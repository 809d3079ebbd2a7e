"""The facts that a persona remembers about a project. Every function here blocks."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sql

from parley.core.errors import UsageError
from parley.core.secrets import without_secrets
from parley.core.storage import StorageError
from parley.core.text import headline, printable, well_formed
from parley.crew import fulltext
from parley.crew.memory import embeddings
from parley.crew.results import Memory
from parley.crew.store import CrewStore
from parley.crew.tables import memories

MAX_CHARACTERS = 2_000
MIN_SIMILARITY = 0.25
CANDIDATES = 50  # from each way of searching
MAX_BACKFILL = 64  # memories that get their missing vectors in one recall

_RANK_OFFSET = 60  # reciprocal rank fusion's usual constant
_SELECT_MEMORIES = sql.select(*(memories.c[field] for field in Memory.model_fields))
_NEWEST_FIRST = memories.c.created.desc()


def remember(store: CrewStore, persona: str, folder: Path | str, text: str) -> Memory:
    """Store a fact, with its secrets masked. A fact that is already stored is not added again."""
    if len(text) > MAX_CHARACTERS:
        raise UsageError(
            f"That is over the limit of {MAX_CHARACTERS:,} characters for a memory.",
            "Keep it to one fact, or write a page of the wiki.",
        )
    if not (text := without_secrets(_clean(text))):
        raise UsageError("There is nothing to remember.", "Give the text.")
    key = hashlib.sha256("\0".join([persona, str(folder), *text.split()]).encode()).hexdigest()[:16]
    memory = Memory(id=key, persona=persona, folder=str(folder), text=text, created=time.time())
    vectors = embeddings.embed([text])
    embedded = {"vector": vectors[0], "model": embeddings.MODEL} if vectors else {}
    with store.writing() as db:
        if known := db.execute(_SELECT_MEMORIES.where(memories.c.id == key)).first():
            return Memory(**known._mapping)
        db.execute(memories.insert().values(memory.model_dump() | embedded))
    return memory


def recall(
    store: CrewStore, persona: str, folder: Path | str, query: str, limit: int = 5
) -> list[Memory]:
    """Return the persona's memories in this folder that match `query`, best first.

    A ranking by meaning and a ranking by words are combined.
    """
    usable = sql.case((memories.c.model == embeddings.MODEL, memories.c.vector))
    owned = sql.select(memories.c.id, memories.c.text, memories.c.created, usable).where(
        memories.c.persona == persona, memories.c.folder == str(folder)
    )
    with store.reading() as db:
        rows = sorted(db.execute(owned), key=lambda row: -row.created)
    if not (rows and (query := _clean(query[: fulltext.MAX_QUERY_CHARACTERS]))):
        return []
    ids, texts, created, vectors = zip(*rows, strict=True)
    by_meaning = _rank_by_meaning(store, query, ids, texts, vectors)
    scores: defaultdict[int, float] = defaultdict(float)
    for ranking in (by_meaning, fulltext.rank(query, texts, CANDIDATES)):
        for position, n in enumerate(ranking):
            scores[n] += 1 / (_RANK_OFFSET + position)
    return [
        Memory(id=ids[n], persona=persona, folder=str(folder), text=texts[n], created=created[n])
        for n in sorted(scores, key=lambda n: (-scores[n], n))[:limit]
    ]


def forget(store: CrewStore, id: str) -> None:  # noqa: A002
    with store.writing() as db:
        if not db.execute(memories.delete().where(memories.c.id == _clean(id))).rowcount:
            raise UsageError(f"There is no memory {headline(id)!r}.", "List them to see their ids.")


def list_memories(store: CrewStore, persona: str | None = None) -> list[Memory]:
    """List the memories of every folder, newest first."""
    query = _SELECT_MEMORIES
    if persona is not None:
        query = query.where(memories.c.persona == persona)
    with store.reading() as db:
        return [Memory(**row._mapping) for row in db.execute(query.order_by(_NEWEST_FIRST))]


def _rank_by_meaning(
    store: CrewStore,
    query: str,
    ids: Sequence[str],
    texts: Sequence[str],
    stored: Sequence[bytes | None],
) -> list[int]:
    """Rank texts by their similarity to `query`. Missing vectors are computed and stored."""
    vectors = {n: vector for n, vector in enumerate(stored) if vector}
    missing = [n for n in range(len(ids)) if n not in vectors][:MAX_BACKFILL]
    if not (embedded := embeddings.embed([query, *(texts[n] for n in missing)])):
        return []
    vectors.update(zip(missing, embedded[1:], strict=True))
    if missing:
        # On a full disk the recall still works, and they are made again next time.
        with suppress(StorageError), store.writing(quietly=True) as db:
            for n in missing:
                change = memories.update().values(vector=vectors[n], model=embeddings.MODEL)
                db.execute(change.where(memories.c.id == ids[n]))
    positions = list(vectors)
    best = embeddings.nearest(embedded[0], list(vectors.values()), MIN_SIMILARITY, CANDIDATES)
    return [positions[n] for n in best]


def _clean(text: str) -> str:
    """Remove the characters that SQLite or PostgreSQL cannot store."""
    return printable(well_formed(text)).strip()
