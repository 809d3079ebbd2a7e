"""Starting a session, speaking to it, and the one rule that gives it its state between turns."""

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
    """A Dormant session, which a message will wake."""
    session, now = session or rows.new_id(), time.time()
    place = {"root": parent.root if parent else session, "parent": parent.id if parent else None}
    who = {"persona": persona, "access": access, "target": target}
    about = {"title": headline(rows.masked(title)), "folder": folder, "thread": thread}
    times = {"created": now, "updated": now, "renewed": now}
    db.execute(sessions.insert(), {"id": session, "state": "Dormant"} | place | who | about | times)
    return session


def tell_from_human(db: Connection, session: str, text: str, *, sender: str, why: str) -> None:
    """A human's words answer the session's open questions, and let it ask again what was denied."""
    questions = (asks.c.kind != "approval") & (asks.c.status == "open")
    settled = (asks.c.session == session) & (questions | (asks.c.status == "denied"))
    db.execute(asks.update().where(settled).values(status="closed"))
    tell_with_new_budget(db, session, text, sender=sender, why=why)


def tell_with_new_budget(db: Connection, session: str, text: str, *, sender: str, why: str) -> None:
    """A message with a new budget, as only a human's or a mission's is."""
    rows.update(db, session, renewed=time.time(), stalls=0, stopped=False)
    tell(db, session, text, sender=sender, why=why)


def tell(
    db: Connection, session: str, text: str, *, sender: str, why: str, awaited: bool = False
) -> int:
    number = rows.log(db, session, "message", text, sender=sender, why=why, awaited=awaited)
    update_state(db, session)
    return number


def update_state(db: Connection, session: str, *, pause: float = 0) -> None:
    """Give a session the state that its affairs call for, unless a turn is in progress."""
    row = rows.get(db, session)
    if row.lease:
        return
    state, has_news = _next_state(db, row)
    if state == "Idle":
        schedule_wake(db, row, 0 if has_news else pause)
        return
    rows.update(db, session, state=state, wake_at=None, note="")
    if row.stopped:
        # What it had not read becomes history, and is no order to follow when it starts again.
        rows.update(db, session, note="Stopped.", read=row.logged)
        deliver_reply(db, row, "It was stopped before it finished.", true())
    elif state == "Done":
        awaits_result = select(awaited_replies.c.session).filter_by(peer=session, entry=None)
        deliver_reply(db, row, row.result, awaited_replies.c.session.in_(awaits_result))


def schedule_wake(db: Connection, row: SessionRow, seconds: float, note: str = "") -> None:
    wake_at = time.time() + seconds
    rows.update(db, row.id, state="Idle", wake_at=wake_at, wake=row.wake + 1, note=note)


def _next_state(db: Connection, row: SessionRow) -> tuple[State, bool]:
    if row.stopped:
        return "Done", False
    asked = set(db.scalars(select(asks.c.kind).filter_by(session=row.id, status="open")))
    if "halt" in asked:
        return "AwaitingHuman", False
    owed = set(db.scalars(select(awaited_replies.c.blocks).filter_by(session=row.id)))
    unread = set(db.scalars(select(entries.c.awaited).where(rows.unread(row))))
    # Results are read together, once all are in. Any other message wakes it whatever it waits
    # for, and so two sessions that consult each other both answer.
    if False in unread or (unread and True not in owed):
        return "Idle", True
    waits: list[tuple[object, State]] = [
        ("approval" in asked, "AwaitingApproval"),
        (asked, "AwaitingHuman"),
        # Once a turn brings no progress, the todos that are left depend on a child.
        (True in owed or (owed and row.stalls), "AwaitingPeer"),
        (any(not todo["done"] for todo in row.todos), "Idle"),
        (owed, "AwaitingPeer"),
        (row.parent or row.todos, "Done"),
    ]
    return next((state for holds, state in waits if holds), "Dormant"), False


def deliver_reply(db: Connection, peer: SessionRow, text: str, due: ColumnElement[bool]) -> None:
    """Settle those of `peer`'s debts that are `due`."""
    paid = awaited_replies.delete().where((awaited_replies.c.peer == peer.id) & due)
    owed = db.execute(paid.returning(awaited_replies.c.session, awaited_replies.c.entry)).all()
    for creditor in sorted({debt.session for debt in owed}):  # once, however often it asked
        words = rows.masked(text) or "It said nothing."
        why = "result" if (creditor, None) in owed else "answer"
        tell(db, creditor, words, sender=rows.label(peer), why=why, awaited=True)


def abort_turn(db: Connection, session: str) -> None:
    """End the turn in progress, with no effect. Its worker sees the lease gone."""
    rows.log(db, session, "event", _CUT_OFF)
    db.execute(asks.update().filter_by(session=session, status="started").values(status="cut"))
    rows.update(db, session, lease=None, draft="")


def stop(db: Connection, session: str) -> None:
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
    return (
        db.scalar(select(tree.c.id).where(tree.c.state.not_in(INACTIVE_STATES)).limit(1))
        is not None
    )


def delete(db: Connection, row: SessionRow) -> None:
    if row.parent:
        raise UsageError(f"{rows.label(row)} is part of a tree.", f"Delete {row.root}.")
    if has_pending_work(db, row.id):
        raise UsageError(f"{rows.label(row)} has work pending.", "Stop it first.")
    # A channel's ids stay: they are its conversation's, and it may deliver a message again.
    tree = select(sessions.c.id).filter_by(root=row.id)
    db.execute(received_messages.delete().where(received_messages.c.thread.in_(tree)))
    db.execute(sessions.delete().where(sessions.c.root == row.id))
