"""Creates, messages, stops and deletes sessions, and sets their state between turns."""

import time

from sqlalchemy import ColumnElement, Connection, select, true

from parley.adapters.base import Access
from parley.core.errors import UsageError
from parley.core.text import headline
from parley.crew.results import State
from parley.crew.state import rows
from parley.crew.state.rows import SessionRow
from parley.crew.tables import asks, awaited_replies, entries, received_messages, sessions

INACTIVE_STATES: tuple[State, ...] = ("Dormant", "Done")

_CUT_OFF = (
    "A turn was cut off. Files that it changed stay changed. Whatever it sent, asked or delegated "
    "with crew tools did not happen."
)


def create(
    db: Connection,
    *,
    persona: str,
    title: str,
    folder: str,
    access: Access,
    target: str | None = None,
    thread: str | None = None,
    parent: SessionRow | None = None,
    session: str | None = None,
) -> str:
    """Create a Dormant session, and return its id. A message will wake it."""
    session = session or rows.new_id()
    now = time.time()
    values = {
        "id": session,
        "root": parent.root if parent else session,
        "parent": parent.id if parent else None,
        "state": "Dormant",
        "persona": persona,
        "access": access,
        "target": target,
        "title": headline(rows.masked(title)),
        "folder": folder,
        "thread": thread,
        "created": now,
        "updated": now,
        "renewed": now,
    }
    db.execute(sessions.insert(), values)
    return session


def tell_from_human(db: Connection, session: str, text: str, *, sender: str, why: str) -> None:
    """Send the user's message.

    It closes the open questions, and lets denied actions be asked for again.
    """
    questions = (asks.c.kind != "approval") & (asks.c.status == "open")
    settled = (asks.c.session == session) & (questions | (asks.c.status == "denied"))
    db.execute(asks.update().where(settled).values(status="closed"))
    tell_with_new_budget(db, session, text, sender=sender, why=why)


def tell_with_new_budget(db: Connection, session: str, text: str, *, sender: str, why: str) -> None:
    """Send a message that renews the session's budget, as only a user's or mission's does."""
    rows.update(db, session, renewed=time.time(), stalls=0, stopped=False)
    tell(db, session, text, sender=sender, why=why)


def tell(
    db: Connection, session: str, text: str, *, sender: str, why: str, awaited: bool = False
) -> int:
    """Add a message to a session's log and update its state. Return the entry's number."""
    number = rows.log(db, session, "message", text, sender=sender, why=why, awaited=awaited)
    update_state(db, session)
    return number


def update_state(db: Connection, session: str, *, pause: float = 0) -> None:
    """Set a session's state from its messages, asks and todos, unless a turn is running.

    A session that only has open todos is woken after `pause` seconds.
    """
    row = rows.get(db, session)
    if row.lease:
        return
    state = _next_state(db, row)
    if state == "Idle":
        schedule_wake(db, row, 0 if _has_messages_to_read(db, row) else pause)
        return
    rows.update(db, session, state=state, wake_at=None, note="")
    if row.stopped:
        # Mark its messages as read, so that it does not act on them when it starts again.
        rows.update(db, session, note="Stopped.", read=row.logged)
        deliver_reply(db, row, "It was stopped before it finished.", true())
    elif state == "Done":
        awaits_result = select(awaited_replies.c.session).filter_by(peer=session, entry=None)
        deliver_reply(db, row, row.result, awaited_replies.c.session.in_(awaits_result))


def schedule_wake(db: Connection, row: SessionRow, seconds: float, note: str = "") -> None:
    """Make a session Idle, with its next turn due in `seconds`."""
    wake_at = time.time() + seconds
    rows.update(db, row.id, state="Idle", wake_at=wake_at, wake=row.wake + 1, note=note)


def _next_state(db: Connection, row: SessionRow) -> State:
    """Return the state that a session should have between turns. The first rule that fits wins."""
    asked = set(db.scalars(select(asks.c.kind).filter_by(session=row.id, status="open")))
    blocks = db.scalars(select(awaited_replies.c.blocks).filter_by(session=row.id)).all()
    rules: list[tuple[object, State]] = [
        (row.stopped, "Done"),
        ("halt" in asked, "AwaitingHuman"),
        (_has_messages_to_read(db, row), "Idle"),
        ("approval" in asked, "AwaitingApproval"),
        (asked, "AwaitingHuman"),
        (any(blocks), "AwaitingPeer"),
        # Once a turn brings no progress, the todos that are left depend on a child.
        (blocks and row.stalls, "AwaitingPeer"),
        (any(not todo["done"] for todo in row.todos), "Idle"),
        (blocks, "AwaitingPeer"),
        (row.parent or row.todos, "Done"),
    ]
    return next((state for fits, state in rules if fits), "Dormant")


def _has_messages_to_read(db: Connection, row: SessionRow) -> bool:
    """Whether unread messages should wake the session now.

    Awaited replies are read together, once none that blocks is missing. Any other message wakes
    the session whatever it waits for, so two sessions that consult each other both answer.
    """
    are_awaited = db.scalars(select(entries.c.awaited).where(rows.unread(row))).all()
    if not are_awaited:
        return False
    blocks = awaited_replies.select().filter_by(session=row.id, blocks=True)
    return not all(are_awaited) or db.execute(blocks).first() is None


def deliver_reply(db: Connection, peer: SessionRow, text: str, due: ColumnElement[bool]) -> None:
    """Send `text` to the sessions that await a reply from `peer` and match `due`."""
    removal = awaited_replies.delete().where((awaited_replies.c.peer == peer.id) & due)
    waiting = db.execute(
        removal.returning(awaited_replies.c.session, awaited_replies.c.entry)
    ).all()
    for recipient in sorted({each.session for each in waiting}):  # once, however often it asked
        words = rows.masked(text) or "It said nothing."
        why = "result" if (recipient, None) in waiting else "answer"
        tell(db, recipient, words, sender=rows.label(peer), why=why, awaited=True)


def abort_turn(db: Connection, session: str) -> None:
    """End the running turn without applying its effects. Its worker sees that the lease is gone."""
    rows.log(db, session, "event", _CUT_OFF)
    db.execute(asks.update().filter_by(session=session, status="started").values(status="cut"))
    rows.update(db, session, lease=None, draft="")


def stop(db: Connection, session: str) -> None:
    """Stop a session and all those below it, and close their open asks."""
    if (row := rows.get(db, session)).state not in INACTIVE_STATES:
        if row.lease:
            abort_turn(db, session)
        rows.log(db, session, "event", "Stopped.", sender="user")
        rows.update(db, session, stopped=True)
        mine = asks.update().where(asks.c.session == session)
        db.execute(mine.where(asks.c.status.in_(("open", "approved"))).values(status="closed"))
        db.execute(awaited_replies.delete().where(awaited_replies.c.session == session))
        update_state(db, session)
    for child in db.scalars(select(sessions.c.id).filter_by(parent=session)).all():
        stop(db, child)


def has_pending_work(db: Connection, session: str) -> bool:
    """Whether it, or any session below it, has something pending."""
    below = select(sessions.c.id, sessions.c.state).filter_by(id=session).cte(recursive=True)
    children = select(sessions.c.id, sessions.c.state).where(sessions.c.parent == below.c.id)
    tree = below.union_all(children)
    active = select(tree.c.id).where(tree.c.state.not_in(INACTIVE_STATES))
    return db.scalar(active.limit(1)) is not None


def delete(db: Connection, row: SessionRow) -> None:
    """Delete a root session and its whole tree. Refuse if any of it has pending work."""
    if row.parent:
        raise UsageError(f"{rows.label(row)} is part of a tree.", f"Delete {row.root}.")
    if has_pending_work(db, row.id):
        raise UsageError(f"{rows.label(row)} has work pending.", "Stop it first.")
    # The ids of messages from a channel are kept, as the channel may deliver one again.
    tree = select(sessions.c.id).filter_by(root=row.id)
    db.execute(received_messages.delete().where(received_messages.c.thread.in_(tree)))
    db.execute(sessions.delete().where(sessions.c.root == row.id))
