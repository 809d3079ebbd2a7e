"""What becomes of a message from a sender who is allowed."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, select

from parley.core.errors import UsageError
from parley.core.text import count
from parley.crew.channels.base import Incoming
from parley.crew.channels.outbox import CONSOLE_COMMAND, Outbox
from parley.crew.requests import MAX_MESSAGE_CHARACTERS
from parley.crew.results import Ask
from parley.crew.state import inbox, lifecycle, rows, views
from parley.crew.tables import posts, sessions, thread_sessions

HELP = """\
Write, and the crew answers. Reply to a message to answer whoever sent it.

/new [TASK] stops this conversation's session, and starts afresh
/stop stops all that is at work for this conversation
/answer ID TEXT answers a question
/approve ID, or /deny ID [REASON], settles a request"""

CreateSession = Callable[[Connection, str], str]  # a session for this thread, given its first task


def route(db: Connection, outbox: Outbox, message: Incoming, create: CreateSession) -> None:
    """The message is noted as heard in the transaction that acts on it, so it counts once."""
    thread = f"{outbox.channel}:{message.conversation}"
    if not rows.record_receipt(db, thread, message.id):
        return
    outbox.take_notices(db)  # which come before anything that is said to this
    try:
        with db.begin_nested():
            said = _ThreadHandler(db, thread, f"{outbox.channel}:{message.sender}", create).take(
                message
            )
    except UsageError as refusal:
        said = str(refusal)
    outbox.add(db, thread, said)


@dataclass(frozen=True)
class _ThreadHandler:
    """Each method returns what the sender should be told, if anything."""

    db: Connection
    name: str
    sender: str
    create: CreateSession

    def take(self, message: Incoming) -> str:
        if not (text := message.text.strip()):
            return "Only text can be read."
        if len(text) > MAX_MESSAGE_CHARACTERS:
            return f"That was not read: the limit is {MAX_MESSAGE_CHARACTERS:,} characters."
        if command := re.fullmatch(r"/(\w+)(?:\s+(.*))?", text, re.DOTALL):
            return self._obey(command[1].lower(), command[2] or "")
        sent = posts.select().filter_by(thread=self.name, receipt=message.reply_to)
        if message.reply_to and (post := self.db.execute(sent).first()):
            return self._reply(post, text)
        return self._say(text)

    def _obey(self, command: str, words: str) -> str:
        match command, words.split(maxsplit=1):
            case "new", _:
                return self._start_afresh(words)
            case "stop", []:
                roots = select(sessions.c.id).filter_by(thread=self.name, parent=None)
                return self._stop(self.db.scalars(roots).all()) or "Nothing is at work."
            case "answer", [written, text]:
                return self._answer(self._ask(written), text)
            case "approve", [written]:
                return self._approve(self._ask(written))
            case "deny", [written, *reason]:
                ask = self._ask(written)
                inbox.decide(self.db, ask.id, False, "".join(reason), self.sender)
                return f"Denied {ask.id}."
        return HELP

    def _say(self, text: str) -> str:
        if len(questions := self._questions()) == 1 and self._has_arrived(questions[0]):
            return self._answer(questions[0], text)
        self._tell(self._bound() or self._bind(text), text)
        if left := self._questions():
            return f"That left {count(len(left), 'question')} open. Reply to one to answer it."
        return ""

    def _reply(self, post: rows.SessionRow, text: str) -> str:
        if not (ask := self._open().get(post.ask)):
            self._tell(rows.get(self.db, post.session).root, text)  # only a root's replies come
            return ""
        if ask.kind == "approval":
            return f"A reply decides nothing. Write /approve {ask.id}, or /deny {ask.id}."
        return self._answer(ask, text)

    def _answer(self, ask: Ask, text: str) -> str:
        inbox.answer(self.db, ask.id, text, self.sender)
        return "" if ask.session == self._bound() else f"Answered {ask.persona}#{ask.session}."

    def _approve(self, ask: Ask) -> str:
        if ask.kind == "approval" and not self._has_arrived(ask, offer=True):
            return f"{ask.id} has not been shown here exactly. Approve it in {CONSOLE_COMMAND}."
        inbox.decide(self.db, ask.id, True, None, self.sender)
        return f"Approved {ask.id}."

    def _has_arrived(self, ask: Ask, **about: bool) -> bool:
        """Words that were written before it was sent cannot have been meant for it."""
        sent = posts.select().filter_by(thread=self.name, ask=ask.id, **about)
        return self.db.execute(sent.where(posts.c.receipt.is_not(None))).first() is not None

    def _start_afresh(self, task: str) -> str:
        stopped = self._stop([old] if (old := self._bound()) else [])
        self.db.execute(thread_sessions.delete().filter_by(thread=self.name))
        if task:
            self._tell(self._bind(task), task)
            return stopped
        return f"{stopped} Your next task starts a new session.".lstrip()

    def _stop(self, roots: Sequence[str]) -> str:
        busy = [
            rows.get(self.db, root) for root in roots if lifecycle.has_pending_work(self.db, root)
        ]
        for session in busy:
            lifecycle.stop(self.db, session.id)
        return " ".join(f"Stopped {rows.label(session)}." for session in busy)

    def _tell(self, session: str, text: str) -> None:
        lifecycle.tell_from_human(self.db, session, text, sender=self.sender, why="message")

    def _bound(self) -> str | None:
        return self.db.scalars(
            select(thread_sessions.c.session).filter_by(thread=self.name)
        ).first()

    def _bind(self, task: str) -> str:
        session = self.create(self.db, task)
        self.db.execute(thread_sessions.insert().values(thread=self.name, session=session))
        return session

    def _open(self) -> dict[str, Ask]:
        return {
            ask.id: ask for ask in views.open_asks(self.db, sessions.c.thread == self.name).asks
        }

    def _questions(self) -> list[Ask]:
        return [ask for ask in self._open().values() if ask.kind == "question"]

    def _ask(self, written: str) -> Ask:
        if not (ask := self._open().get(written)):
            raise UsageError("No question or request with that id is open in this conversation.")
        return ask
