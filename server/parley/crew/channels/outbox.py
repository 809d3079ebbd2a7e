"""Wording what a channel is to send, and keeping it until it is sent. Parts of transactions."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import ColumnElement, Connection, func, select

from parley.core.secrets import mask
from parley.core.text import fenced, printable, well_formed
from parley.crew.display import reveal_hidden
from parley.crew.state import rows
from parley.crew.tables import asks, notices, posts

MAX_PARTS = 10
CONSOLE_COMMAND = "`parley crew console`"

_TRUNCATED = f"(The rest is in {CONSOLE_COMMAND}.)"


@dataclass(frozen=True)
class Outbox:
    channel: str
    limit: int
    secrets: Sequence[str] = field(repr=False)

    def add(self, db: Connection, thread: str, text: str, **about: object) -> None:
        for part in split(self._shown(text), self.limit):
            db.execute(posts.insert(), {"thread": thread, "text": part} | about)

    def has_notices(self, db: Connection) -> bool:
        return db.scalar(select(notices.c.id).where(self._own(notices.c.thread))) is not None

    def take_notices(self, db: Connection) -> None:
        own = self._own(notices.c.thread)
        for notice in db.execute(notices.select().where(own).order_by(notices.c.id)).all():
            session = rows.get(db, notice.session)
            who, offer = f"{rows.label(session)} ({session.title})", False
            if not (ask := db.execute(asks.select().filter_by(id=notice.ask)).first()):
                text = f"{who}:\n\n{notice.text}"
            elif ask.kind == "approval":
                text, offer = self._approval(who, ask, session.folder)
            else:
                text = f"{who} asks:\n\n{ask.text}\n\nReply, or write /answer {ask.id} TEXT."
            self.add(db, notice.thread, text, session=session.id, ask=notice.ask, offer=offer)
        db.execute(notices.delete().where(own))

    def waiting_threads(self, db: Connection) -> Sequence[str]:
        threads = select(posts.c.thread).filter_by(receipt=None).distinct()
        return db.scalars(threads.where(self._own(posts.c.thread))).all()

    def _approval(self, who: str, ask: rows.SessionRow, folder: str) -> tuple[str, bool]:
        """Its text, and whether that shows the action so exactly that it may be approved here."""
        heading, action = f"{who} asks for approval, in {folder}:", fenced(ask.detail)
        whole = f"{heading}\n\n{ask.text}\n\n{action}\n\n/approve {ask.id}\n/deny {ask.id}"
        shown = self._shown(whole)
        is_visible = reveal_hidden(ask.detail) == ask.detail
        if is_visible and action in shown and len(split(shown, self.limit)) == 1:
            return whole, True
        elsewhere = (
            f"It cannot be shown here exactly. Use {CONSOLE_COMMAND}, or write /deny {ask.id}."
        )
        return f"{heading}\n\n{ask.text}\n\n{elsewhere}", False

    def _shown(self, text: str) -> str:
        return printable(mask(well_formed(text), self.secrets).text)

    def _own(self, thread: ColumnElement[str]) -> ColumnElement[bool]:
        return func.substr(thread, 1, len(self.channel) + 1) == f"{self.channel}:"


def split(text: str, limit: int) -> list[str]:
    """Parts of at most `limit` UTF-16 code units, which end with a line where they can."""
    parts: list[str] = []
    while text.strip():
        if len(parts) == MAX_PARTS:
            return [*parts, _TRUNCATED]
        part = text[:limit].encode("utf-16-le")[: 2 * limit].decode("utf-16-le", "ignore")
        if part != text and (end := part.rfind("\n")) > len(part) // 2:
            part = part[: end + 1]
        text = text[len(part) :]
        if part.strip():
            parts.append(part)
    return parts


def next_post(db: Connection, thread: str) -> rows.SessionRow | None:
    """Its `status` is that of its ask, if it has one."""
    unsent = select(posts, asks.c.status).outerjoin(asks, asks.c.id == posts.c.ask)
    unsent = unsent.where(posts.c.thread == thread, posts.c.receipt.is_(None))
    return db.execute(unsent.order_by(posts.c.id).limit(1)).first()


def finish_post(db: Connection, post: rows.SessionRow, receipt: str | None) -> None:
    """Only what a reply could be routed by is kept."""
    if receipt and post.session:
        db.execute(posts.update().filter_by(id=post.id).values(receipt=receipt, text=""))
    else:
        db.execute(posts.delete().filter_by(id=post.id))
