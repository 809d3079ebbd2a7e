"""The queue of messages that a channel is to send. Each function runs inside a transaction."""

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
    """One channel's queue of posts. A post is a message, masked and cut to the channel's limit."""

    channel: str
    limit: int
    secrets: Sequence[str] = field(repr=False)

    def add(self, db: Connection, thread: str, text: str, **columns: object) -> None:
        """Queue `text` for a thread, as one or more posts."""
        for part in split(self._sanitize(text), self.limit):
            db.execute(posts.insert(), {"thread": thread, "text": part} | columns)

    def has_notices(self, db: Connection) -> bool:
        return (
            db.scalar(select(notices.c.id).where(self._in_this_channel(notices.c.thread)))
            is not None
        )

    def queue_notices(self, db: Connection) -> None:
        """Turn the notices that sessions have left for this channel into posts."""
        own = self._in_this_channel(notices.c.thread)
        for notice in db.execute(notices.select().where(own).order_by(notices.c.id)).all():
            session = rows.get(db, notice.session)
            who = f"{rows.label(session)} ({session.title})"
            offer = False
            if not (ask := db.execute(asks.select().filter_by(id=notice.ask)).first()):
                text = f"{who}:\n\n{notice.text}"
            elif ask.kind == "approval":
                text, offer = self._approval_text(who, ask, session.folder)
            else:
                text = f"{who} asks:\n\n{ask.text}\n\nReply, or write /answer {ask.id} TEXT."
            self.add(db, notice.thread, text, session=session.id, ask=notice.ask, offer=offer)
        db.execute(notices.delete().where(own))

    def waiting_threads(self, db: Connection) -> Sequence[str]:
        """Return the threads that have unsent posts."""
        threads = select(posts.c.thread).filter_by(receipt=None).distinct()
        return db.scalars(threads.where(self._in_this_channel(posts.c.thread))).all()

    def _approval_text(self, who: str, ask: rows.AskRow, folder: str) -> tuple[str, bool]:
        """Return an approval's text, and whether it is exact enough to be approved in the chat."""
        heading = f"{who} asks for approval, in {folder}:"
        action = fenced(ask.detail)
        whole = f"{heading}\n\n{ask.text}\n\n{action}\n\n/approve {ask.id}\n/deny {ask.id}"
        shown = self._sanitize(whole)
        is_visible = reveal_hidden(ask.detail) == ask.detail
        if is_visible and action in shown and len(split(shown, self.limit)) == 1:
            return whole, True
        elsewhere = (
            f"It cannot be shown here exactly. Use {CONSOLE_COMMAND}, or write /deny {ask.id}."
        )
        return f"{heading}\n\n{ask.text}\n\n{elsewhere}", False

    def _sanitize(self, text: str) -> str:
        return printable(mask(well_formed(text), self.secrets).text)

    def _in_this_channel(self, thread: ColumnElement[str]) -> ColumnElement[bool]:
        return func.substr(thread, 1, len(self.channel) + 1) == f"{self.channel}:"


def split(text: str, limit: int) -> list[str]:
    """Split text into parts of at most `limit` UTF-16 code units, at line ends if possible."""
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


def next_post(db: Connection, thread: str) -> rows.PostRow | None:
    """Return a thread's oldest unsent post, with the `status` of its ask if it has one."""
    unsent = select(posts, asks.c.status).outerjoin(asks, asks.c.id == posts.c.ask)
    unsent = unsent.where(posts.c.thread == thread, posts.c.receipt.is_(None))
    return db.execute(unsent.order_by(posts.c.id).limit(1)).first()


def finish_post(db: Connection, post: rows.PostRow, receipt: str | None) -> None:
    """Take a post off the queue. Keep its receipt if a reply to it must reach a session."""
    if receipt and post.session:
        db.execute(posts.update().filter_by(id=post.id).values(receipt=receipt, text=""))
    else:
        db.execute(posts.delete().filter_by(id=post.id))
