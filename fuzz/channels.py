"""Fuzz what a chat can say to a crew, and what it is sent: python fuzz/channels.py"""

import asyncio
import os
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import Connection, select
from telegram import Bot, User

from parley.core.text import printable
from parley.crew import tables
from parley.crew.channels import outbox, router
from parley.crew.channels.base import Incoming
from parley.crew.channels.telegram import TelegramChannel
from parley.crew.state import inbox, lifecycle, rows
from parley.crew.store import CrewStore

PIECES = (
    *("/approve ID", "/deny ID", "/answer ID", "/new", "/stop", "/", "ID", "@crew_bot", "```"),
    *(" ", "\n", "\r", "\0", "\x1b", "\ud800", "\U0001f600", "\u2028", "\xa0", "a" * 90),
)
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=5).map("".join)
anything = st.recursive(
    st.none() | st.integers() | texts,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=3,
)
LIMIT = 300


def size(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


@settings(max_examples=2000, deadline=None, database=None)
@given(st.text(st.sampled_from("a \n\U0001f600"), max_size=40), st.integers(2, 30))
def parts_fit_and_lose_only_white_space(text: str, limit: int) -> None:
    parts = outbox.split(text, limit)
    assert all(part.strip() and size(part) <= limit for part in parts[: outbox.MAX_PARTS])
    if len(parts) <= outbox.MAX_PARTS:
        assert "".join("".join(parts).split()) == "".join(text.split())


def create(thread: str, db: Connection, task: str) -> str:
    return lifecycle.create(db, persona="a", title=task, folder="/a", access="read", thread=thread)


@settings(max_examples=1000, deadline=None, database=None)
@given(texts, st.lists(st.tuples(st.sampled_from("ab"), texts, st.booleans()), max_size=4))
def only_its_own_thread_approves_what_it_was_shown(
    store: CrewStore, detail: str, messages: list[tuple[str, str, bool]]
) -> None:
    box, detail = outbox.Outbox("chat", LIMIT, []), detail.replace("\0", "").replace("\ud800", "")
    with store.engine.connect() as db:  # never committed
        db.exec_driver_sql("begin")
        session = rows.get(db, create("chat:a", db, detail))
        inbox.create_ask(db, session, "approval", "Run it", action="command", detail=detail)
        ask = db.scalars(select(tables.asks.c.id)).one()
        box.queue_notices(db)
        shown = db.scalars(select(tables.posts.c.text)).all()
        db.execute(tables.posts.update().values(receipt="1"))
        said = [(who, text.replace("ID", ask), is_reply) for who, text, is_reply in messages]
        for number, (who, text, is_reply) in enumerate(said):
            message = Incoming(str(number), who, who, text, "1" if is_reply else None)
            router.route(db, box, message, partial(create, f"chat:{who}"))
        if db.scalar(select(tables.asks.c.status)) == "approved":
            assert ("a", ["/approve", ask]) in [(who, text.split()) for who, text, _ in said]
            assert [detail in text for text in shown] == [True]
        for post in db.execute(tables.posts.select()):
            assert printable(post.text) == post.text
            assert size(post.text) <= LIMIT


CONTENT = ("dice", "photo", "gift", "story", "entities", "forward_origin", "reply_to_message")


@settings(max_examples=1000, deadline=None, database=None)
@given(texts, st.dictionaries(st.sampled_from(CONTENT), anything, max_size=2))
def no_update_stops_the_bot(telegram: TelegramChannel, text: str, content: dict[str, Any]) -> None:
    async def hear(message: Incoming) -> bool:
        assert (message.conversation, message.sender) == ("7", "7")
        return False

    sender = {"from": {"id": 7, "is_bot": False, "first_name": text}}
    message = {"message_id": 1, "date": 1, "chat": {"id": 7, "type": "private"}, "text": text}
    if update := telegram._parse({"update_id": 1, "message": message | sender | content}):
        asyncio.run(telegram._handle(update, hear))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, closing(CrewStore(Path(home, "crew.db"))) as crew:
        os.environ["PARLEY_HOME"] = home
        parts_fit_and_lose_only_white_space()
        only_its_own_thread_approves_what_it_was_shown(crew)
        bot = Bot("1:a")  # it is never connected
        bot._bot_user = User(1, "Crew", is_bot=True, username="crew_bot")
        no_update_stops_the_bot(TelegramChannel(bot))
