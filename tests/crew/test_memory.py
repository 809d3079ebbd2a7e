import logging
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from pathlib import Path

import pytest

from parley.core.errors import UsageError
from parley.core.extras import installed
from parley.crew import memory
from parley.crew.memory import embeddings
from parley.crew.store import CrewStore
from parley.crew.tables import memories
from tests.support.command import wait_until
from tests.support.hub import postgres

MODELS = Path(__file__).parents[2] / ".tools" / "models"
HUB_VARIABLES = {k: v for k, v in os.environ.items() if k.startswith("HF_HUB_") or "PROXY" in k}
FACTS = {
    "release": "Releases go out from the main branch every Tuesday.",
    "billing": "The payment service talks to PostgreSQL through pgbouncer.",
    "login": "Login tokens expire after 15 minutes.",
    "retry": "The retry bug in ledger.py came from a float comparison.",
    "café": "Le café ferme à midi.",
    "東京": "本番サーバーは東京にあります",
}

needs_the_extra = pytest.mark.skipif(not installed("memory"), reason="needs the memory extra")


@pytest.fixture
def store(tmp_path, request, monkeypatch):
    """Filled without the model."""
    monkeypatch.setenv("PARLEY_EMBEDDINGS", "off")
    server = postgres() if getattr(request, "param", "") == "postgres" else None
    with server or nullcontext(tmp_path / "crew.db") as place, closing(CrewStore(place)) as store:
        for fact in FACTS.values():
            memory.remember(store, "lead", "/app", fact)
        yield store


def check(store, query, *want):
    found = memory.recall(store, "lead", "/app", query)
    assert [each.text for each in found] == [FACTS[key] for key in want]


@pytest.mark.parametrize(
    ("query", "want"),
    [
        ("When do we release?", ["release"]),
        ("an expired token, and the branch", ["login", "release"]),
        ("Please look at the float retries in ledger.py, then write up what went wrong", ["retry"]),
        ("Rename the main window's title, translate each menu and tidy the icons", []),
        ("What is it that you are to do?", []),
        ('"PGBOUNCER* NEAR( \0\ud800', ["billing"]),
        ("cafe", ["café"]),
        ("東京", ["東京"]),
        ("", []),
    ],
)
def test_recall_by_words(store, query, want):
    check(store, query, *want)


def test_memories_stay_with_their_persona_and_project(store, monkeypatch):
    monkeypatch.setattr(embeddings, "embed", lambda _: pytest.fail("there is nothing to compare"))
    assert memory.recall(store, "perf", "/app", "releases") == []
    assert memory.recall(store, "lead", "/app/other", "releases") == []


def test_the_same_text_is_one_memory_until_it_is_forgotten(store):
    texts = ["Releases are signed.", " Releases  are\r\nsigned."] * 2
    with ThreadPoolExecutor() as threads:
        made = list(threads.map(lambda text: memory.remember(store, "perf", "/app", text), texts))
    assert made == memory.list_memories(store, "perf") * 4
    assert memory.list_memories(store, None)[0] == made[0]
    memory.forget(store, made[0].id)
    assert len(memory.list_memories(store, None)) == len(FACTS)
    with pytest.raises(UsageError, match="no memory"):
        memory.forget(store, made[0].id)


def test_secrets_are_masked(store, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "plainwords")
    memory.remember(store, "perf", "/app", f"Use ghp_{'a1' * 18} or plainwords.")
    assert [each.text for each in memory.list_memories(store, "perf")] == [
        "Use [secret] or [secret]."
    ]


@pytest.mark.parametrize(("text", "cause"), [(" \n", "nothing"), ("x" * 2001, "2,000")])
def test_what_cannot_be_a_memory(store, text, cause):
    with pytest.raises(UsageError, match=cause):
        memory.remember(store, "lead", "/app", text)


@needs_the_extra
def test_a_model_that_does_not_arrive_stalls_nobody_and_is_logged_once(store, monkeypatch, caplog):
    give_up, tries = threading.Event(), []

    def download(folder):
        tries.append(folder)
        give_up.wait()
        raise OSError("no route")

    monkeypatch.delenv("PARLEY_EMBEDDINGS")
    monkeypatch.setattr(embeddings, "_load_model", download)
    monkeypatch.setattr(embeddings, "LOAD_WAIT_SECONDS", 0)
    monkeypatch.setattr(embeddings, "RETRY_SECONDS", 10**6)
    check(store, "release", "release")
    give_up.set()
    wait_until(lambda: caplog.records)
    check(store, "release", "release")
    assert [(r.levelno, "no route" in r.message) for r in caplog.records] == [
        (logging.WARNING, True)
    ]
    assert len(tries) == 1


@needs_the_extra
@pytest.mark.parametrize("store", ["sqlite", "postgres"], indirect=True)
def test_recall_by_meaning_reaches_what_was_saved_without_the_model(store, home, monkeypatch):
    check(store, "When do we ship?")
    MODELS.mkdir(parents=True, exist_ok=True)
    (home / "parley").mkdir(exist_ok=True)
    (home / "parley" / "models").symlink_to(MODELS, target_is_directory=True)
    for name, value in HUB_VARIABLES.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("PARLEY_EMBEDDINGS")
    wait_until(lambda: embeddings.embed(["ready"]), seconds=150)

    check(store, "When do we ship?", "release")
    check(store, "Why are people signed out so quickly?", "login")
    check(store, "Which database holds the invoices?", "billing")
    check(store, "Add a dark mode toggle to the settings page")
    tabs = memory.remember(store, "perf", "/app", "The user prefers tabs over spaces.")
    with store.reading() as db:
        assert {row.model for row in db.execute(memories.select())} == {embeddings.MODEL}
    assert memory.recall(store, "perf", "/app", "indentation and whitespace") == [tabs]
