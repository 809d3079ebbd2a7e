"""Routes a chat message to a session, an open question or a command."""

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

CreateSession = Callable[[Connection, str], str]  # takes the first task, returns the session's id


def route(db: Connection, outbox: Outbox, message: Incoming, create: CreateSession) -> None:
    """Act on a message from an allowed sender, and queue the reply.

    Its id is recorded in the same transaction, so a message that is delivered twice counts once.
    """
    thread = f"{outbox.channel}:{message.conversation}"
    if not rows.mark_received(db, thread, message.id):
        return
    outbox.queue_notices(db)  # so that they are sent before the reply to this message
    handler = _ThreadHandler(db, thread, f"{outbox.channel}:{message.sender}", create)
    try:
        with db.begin_nested():
            reply = handler.handle(message)
    except UsageError as refusal:
        reply = str(refusal)
    outbox.add(db, thread, reply)


@dataclass(frozen=True)
class _ThreadHandler:
    """Handles one message in one thread. Its handlers return the reply, or "" for none."""

    db: Connection
    name: str
    sender: str
    create: CreateSession

    def handle(self, message: Incoming) -> str:
        if not (text := message.text.strip()):
            return "Only text can be read."
        if len(text) > MAX_MESSAGE_CHARACTERS:
            return f"That was not read: the limit is {MAX_MESSAGE_CHARACTERS:,} characters."
        if command := re.fullmatch(r"/(\w+)(?:\s+(.*))?", text, re.DOTALL):
            return self._run_command(command[1].lower(), command[2] or "")
        sent = posts.select().filter_by(thread=self.name, receipt=message.reply_to)
        if message.reply_to and (post := self.db.execute(sent).first()):
            return self._handle_reply(post, text)
        return self._handle_text(text)

    def _run_command(self, command: str, words: str) -> str:
        match command, words.split(maxsplit=1):
            case "new", _:
                return self._new_session(words)
            case "stop", []:
                roots = select(sessions.c.id).filter_by(thread=self.name, parent=None)
                return self._stop(self.db.scalars(roots).all()) or "Nothing is at work."
            case "answer", [ask_id, text]:
                return self._answer(self._find_ask(ask_id), text)
            case "approve", [ask_id]:
                return self._approve(self._find_ask(ask_id))
            case "deny", [ask_id, *reason]:
                ask = self._find_ask(ask_id)
                inbox.decide(self.db, ask.id, False, "".join(reason), self.sender)
                return f"Denied {ask.id}."
        return HELP

    def _handle_text(self, text: str) -> str:
        """Take plain text as the answer to the only open question, or else as a message."""
        if len(questions := self._questions()) == 1 and self._was_sent(questions[0]):
            return self._answer(questions[0], text)
        self._tell(self._session() or self._create_session(text), text)
        if left := self._questions():
            return f"That left {count(len(left), 'question')} open. Reply to one to answer it."
        return ""

    def _handle_reply(self, post: rows.PostRow, text: str) -> str:
        """Take a reply as the answer to that post's question, or else as a message."""
        if not (ask := self._open_asks().get(post.ask)):
            self._tell(
                rows.get(self.db, post.session).root, text
            )  # only a root replies in a thread
            return ""
        if ask.kind == "approval":
            return f"A reply decides nothing. Write /approve {ask.id}, or /deny {ask.id}."
        return self._answer(ask, text)

    def _answer(self, ask: Ask, text: str) -> str:
        inbox.answer(self.db, ask.id, text, self.sender)
        return "" if ask.session == self._session() else f"Answered {ask.persona}#{ask.session}."

    def _approve(self, ask: Ask) -> str:
        if ask.kind == "approval" and not self._was_sent(ask, offer=True):
            return f"{ask.id} has not been shown here exactly. Approve it in {CONSOLE_COMMAND}."
        inbox.decide(self.db, ask.id, True, None, self.sender)
        return f"Approved {ask.id}."

    def _was_sent(self, ask: Ask, **columns: bool) -> bool:
        """Whether the ask has reached the chat. Text written before that cannot answer it."""
        sent = posts.select().filter_by(thread=self.name, ask=ask.id, **columns)
        return self.db.execute(sent.where(posts.c.receipt.is_not(None))).first() is not None

    def _new_session(self, task: str) -> str:
        old = self._session()
        stopped = self._stop([old]) if old else ""
        self.db.execute(thread_sessions.delete().filter_by(thread=self.name))
        if task:
            self._tell(self._create_session(task), task)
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

    def _session(self) -> str | None:
        """Return the id of the session that this thread talks to, if it has one."""
        return self.db.scalars(
            select(thread_sessions.c.session).filter_by(thread=self.name)
        ).first()

    def _create_session(self, task: str) -> str:
        session = self.create(self.db, task)
        self.db.execute(thread_sessions.insert().values(thread=self.name, session=session))
        return session

    def _open_asks(self) -> dict[str, Ask]:
        return {
            ask.id: ask for ask in views.open_asks(self.db, sessions.c.thread == self.name).asks
        }

    def _questions(self) -> list[Ask]:
        return [ask for ask in self._open_asks().values() if ask.kind == "question"]

    def _find_ask(self, ask_id: str) -> Ask:
        if not (ask := self._open_asks().get(ask_id)):
            raise UsageError("No question or request with that id is open in this conversation.")
        return ask
