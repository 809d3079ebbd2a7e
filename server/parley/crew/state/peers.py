"""Tasks, questions and messages between the sessions of one tree."""

from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection

from parley.adapters.base import Access
from parley.crew.state import lifecycle, rows
from parley.crew.state.rows import SessionRow
from parley.crew.tables import awaited_replies, sessions


@dataclass(frozen=True)
class ChildSession:
    """A session that a turn has asked to start. With `blocks`, the parent waits for its result."""

    id: str
    persona: str
    target: str | None
    access: Access
    task: str
    why: Literal["spawn", "delegate", "consult"]
    blocks: bool


def start(db: Connection, parent: SessionRow, child: ChildSession) -> None:
    """Create a child session, give it its task, and record that the parent awaits its result."""
    lifecycle.create(
        db,
        session=child.id,
        persona=child.persona,
        title=child.task,
        folder=parent.folder,
        access=child.access,
        target=child.target,
        thread=parent.thread,
        parent=parent,
    )
    _forward(db, parent, rows.get(db, child.id), child.task, child.why)
    db.execute(
        awaited_replies.insert(), {"session": parent.id, "peer": child.id, "blocks": child.blocks}
    )


def send(db: Connection, sender: SessionRow, peer: str, text: str, why: str) -> None:
    _forward(db, sender, rows.get(db, peer), text, why)


def consult(db: Connection, asker: SessionRow, peer: str, question: str) -> None:
    """Send a peer a question, and record that the asker awaits its reply."""
    asked = rows.get(db, peer)
    entry: int | None = _forward(db, asker, asked, question, "consult")
    if asked.parent == asker.id and asked.state == "Done" and not asked.stopped:
        entry = None  # more work for a child, which may take it more than a turn
        rows.update(db, peer, result="")
    db.execute(
        awaited_replies.insert(),
        {"session": asker.id, "peer": peer, "entry": entry, "blocks": True},
    )
    if asked.stopped:
        lifecycle.update_state(db, peer)  # which replies that it was stopped


def report_to_user(db: Connection, sender: SessionRow, text: str, why: str) -> None:
    rows.log(db, sender.id, "reply", text, sender=rows.label(sender), why=f"to the user: {why}")
    rows.notify(db, sender, text)


def find_peer(db: Connection, session: SessionRow, name: str) -> SessionRow | None:
    """Find another session of the same tree by its id, or the latest one of that persona."""
    persona, _, id_or_persona = name.rpartition("#")
    others = sessions.select().filter_by(root=session.root).where(sessions.c.id != session.id)
    matches = (sessions.c.id == id_or_persona) | (
        (sessions.c.persona == id_or_persona) & (not persona)
    )
    return db.execute(others.where(matches).order_by(sessions.c.created.desc())).first()


def depth(db: Connection, session: SessionRow) -> int:
    return 1 + depth(db, rows.get(db, session.parent)) if session.parent else 0


def _forward(db: Connection, sender: SessionRow, peer: SessionRow, text: str, why: str) -> int:
    """Log a message in the sender's session, and deliver it. Return its number in the peer's."""
    name = rows.label(sender)
    rows.log(db, sender.id, "event", text, sender=name, why=f"to {rows.label(peer)}: {why}")
    return lifecycle.tell(db, peer.id, text, sender=name, why=why)
