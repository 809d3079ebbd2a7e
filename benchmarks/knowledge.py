"""What recall and the wiki cost as they grow: python -m benchmarks.knowledge

It needs the crew and memory extras, and downloads the embedding model unless .tools has it.
"""

import asyncio
import os
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.bench import FLAWS, NOUNS
from parley.crew import memory
from parley.crew.memory import embeddings
from parley.crew.store import CrewStore
from parley.crew.tables import memories
from parley.crew.wiki import Wiki

MODELS = Path(__file__).parents[1] / ".tools" / "models"
ROUNDS = 9

chance = random.Random()


def sentence() -> str:
    a, b, c = chance.sample(NOUNS.split(), 3)
    module = f"{c}_{chance.getrandbits(24):x}.py"
    return f"The {a} {b} in {module} {chance.choice(FLAWS)} when a {c} is saved twice."


def report(what: str, action: Callable[[], object]) -> None:
    """The median CPU time, with that of child processes."""

    def now() -> float:
        return time.process_time() + sum(os.times()[2:4])

    def once() -> float:
        began = now()
        action()
        return 1000 * (now() - began)

    print(f"{what}: {statistics.median(once() for _ in range(ROUNDS)):.1f} ms", flush=True)


def recall(home: Path, size: int) -> None:
    texts = [sentence() for _ in range(size)]
    vectors = embeddings.embed(texts[:200])  # a search takes as long whatever they hold
    assert vectors, "the model did not load: run this section once outside scripts/sealed"
    alike = {"persona": "lead", "folder": "/app", "model": embeddings.MODEL}
    rows = [
        {"id": str(n), "text": text, "vector": vectors[n % len(vectors)], "created": n, **alike}
        for n, text in enumerate(texts)
    ]
    store = CrewStore(home / f"{size}.db")
    with store.writing() as db:
        db.execute(memories.insert(), rows)
    for setting, how in (("off", "words"), ("", "words and meaning")):
        os.environ["PARLEY_EMBEDDINGS"] = setting
        report(f"recall by {how}, {size:,}", lambda: memory.recall(store, "lead", "/app", texts[0]))
    report("recall with no memories", lambda: memory.recall(store, "perf", "/app", texts[0]))
    store.close()


def wiki(home: Path, size: int) -> None:
    pages = Wiki(home / f"wiki-{size}")
    pages.folder.mkdir()
    for n in range(size):
        (pages.folder / f"{n}.md").write_text("\n".join(sentence() for _ in range(25)))

    async def edit() -> None:
        page = await pages.read("0")
        await pages.write("0", page.text + sentence(), author="lead", base=page.revision)

    report(f"wiki read and write, {size:,}", lambda: asyncio.run(edit()))
    report(f"wiki search, {size:,}", lambda: asyncio.run(pages.search("ledger overflows")))


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PARLEY_HOME"] = scratch
        home = Path(scratch)
        MODELS.mkdir(parents=True, exist_ok=True)
        (home / "models").symlink_to(MODELS, target_is_directory=True)
        embeddings.LOAD_WAIT_SECONDS = 300
        for size in (1_000, 10_000):
            recall(home, size)
        for size in (100, 1_000):
            wiki(home, size)


if __name__ == "__main__":
    main()
