"""Begins and ends a turn in the database.

What a turn sends, starts and asks takes effect in the transaction that ends it, which also marks
its messages as read. So a turn that is cut off runs again with nothing lost or doubled.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from sqlalchemy import Connection, select

from parley.core.text import storable
from parley.crew.results import HELD_AT_CAP
from parley.crew.settings import CrewSettings
from parley.crew.state import inbox, lifecycle, limits, rows
from parley.crew.state.rows import SessionRow
from parley.crew.tables import asks, awaited_replies, entries, sessions, spending

Effect = Callable[[Connection], object]  # a change that is applied when a turn finishes

CAP_RECHECK_SECONDS = 60

_HALT_ADVICE = "Answer to let it go on, or stop it."


class SupersededError(Exception):
    """The session was stopped, or another worker has taken its turn."""


@dataclass(frozen=True)
class TurnLease:
    """A worker's right to run one turn. What it writes counts only while the lease is current."""

    session: SessionRow  # as the turn found it
    granted: Sequence[str]  # the ids of the approvals that it may use
    messages: Sequence[rows.EntryRow]  # the messages that it reads
    reads_all: bool  # False if some messages did not fit, and are left for the next turn

    def check(self, db: Connection) -> SessionRow:
        """Return the session's current row. Raise `SupersededError` if the lease is lost."""
        mine = sessions.select().filter_by(id=self.session.id, lease=self.session.lease)
        if not (current := db.execute(mine).first()):
            raise SupersededError
        return current


@dataclass(frozen=True)
class TurnOutcome:
    """What an agent said and asked for in a turn that finished."""

    unlogged: str  # what the agent said after it last used a tool
    answer: str  # the last thing that it said at all
    effects: Sequence[Effect]
    progressed: bool


def begin(db: Connection, session: str, wake: int, settings: CrewSettings) -> TurnLease | None:
    """Take the lease for a wake's turn. Return None if the wake is stale or a limit forbids it."""
    if not (row := _session_for_wake(db, session, wake)):
        return None
    if row.lease:
        lifecycle.abort_turn(db, session)
    unread = db.execute(entries.select().where(rows.unread(row)).order_by(entries.c.number)).all()
    if reason := limits.reason_to_halt(db, row, settings.budget, bool(unread)):
        _halt(db, row, reason)
        return None
    if reached := limits.cap_reached(db, settings.daily):
        note = f"{reached} {HELD_AT_CAP}"
        if row.note != note:
            rows.notify(db, row, note)
        lifecycle.schedule_wake(db, row, CAP_RECHECK_SECONDS, note)
        return None
    lease = rows.new_id()
    db.execute(spending.insert(), {"id": lease, "session": session, "at": time.time()})
    rows.update(db, session, state="Running", lease=lease, turn=row.turn + 1, wake_at=None, note="")
    granted = db.scalars(select(asks.c.id).filter_by(session=session, status="approved")).all()
    totals = accumulate(len(entry.text) for entry in unread)
    fitting = [total for total in totals if total <= settings.context]
    messages = unread[: max(1, len(fitting))]
    return TurnLease(
        rows.get(db, session), granted, messages, reads_all=len(messages) == len(unread)
    )


def reclaim(db: Connection, session: str, wake: int) -> None:
    """Requeue a session that still depends on a wake which no worker will run."""
    if row := _session_for_wake(db, session, wake):
        _requeue(db, row)


def record_usage(db: Connection, lease: TurnLease, seconds: float, cost: float) -> None:
    mine = spending.update().where(spending.c.id == lease.session.lease)
    db.execute(mine.values(seconds=seconds, cost=cost))


def finish(db: Connection, lease: TurnLease, outcome: TurnOutcome, pause: float) -> None:
    """Apply a turn's effects, mark its messages as read, and deliver its reply."""
    row = lease.check(db)
    at_start = lease.session
    reply = storable(outcome.answer)
    if outcome.unlogged:
        rows.log(db, row.id, "reply", outcome.unlogged, sender=rows.label(row))
    for effect in outcome.effects:
        effect(db)
    # An approval that its turn did not use must not fire at some later time.
    expired = asks.c.id.in_(lease.granted) & ((asks.c.status == "started") | lease.reads_all)
    db.execute(asks.update().where(expired).values(status="closed"))
    progressed = outcome.progressed or lease.messages or _todos_done(row) > _todos_done(at_start)
    stalls = 0 if progressed else row.stalls + 1
    read = at_start.logged if lease.reads_all else lease.messages[-1].number
    rows.update(
        db, row.id, lease=None, draft="", read=read, stalls=stalls, result=reply or row.result
    )
    lifecycle.update_state(db, row.id, pause=pause)
    lifecycle.deliver_reply(db, row, reply, awaited_replies.c.entry <= read)
    if reply and not row.parent and _should_notify(db, lease):
        rows.notify(db, row, reply)


def fail(db: Connection, lease: TurnLease, problem: str, *, retry_in: float | None = None) -> None:
    """Abort a failed turn and ask the user what to do. With `retry_in`, retry it first."""
    row = lease.check(db)
    problem = rows.masked(problem)
    lifecycle.abort_turn(db, row.id)
    if retry_in is None or row.stalls + 1 >= limits.MAX_STALLS:
        _halt(db, row, problem)
    else:
        rows.update(db, row.id, stalls=row.stalls + 1)
        lifecycle.schedule_wake(db, row, retry_in, problem)


def release(db: Connection, lease: TurnLease) -> None:
    """Requeue an unfinished turn for the next worker."""
    _requeue(db, lease.check(db))


def _session_for_wake(db: Connection, session: str, wake: int) -> SessionRow | None:
    due = sessions.select().filter_by(id=session, wake=wake)
    return db.execute(due.where(sessions.c.state.in_(("Idle", "Running")))).first()


def _requeue(db: Connection, row: SessionRow) -> None:
    if row.lease:
        lifecycle.abort_turn(db, row.id)
    lifecycle.schedule_wake(db, row, 0)


def _halt(db: Connection, row: SessionRow, reason: str) -> None:
    """Ask the user whether the session should go on, and pause it until they answer."""
    inbox.create_ask(db, row, "halt", f"{reason} {_HALT_ADVICE}")
    lifecycle.update_state(db, row.id)


def _todos_done(row: SessionRow) -> int:
    return sum(todo["done"] for todo in row.todos)


def _should_notify(db: Connection, lease: TurnLease) -> bool:
    """Whether to post a reply in the thread: it answers someone outside the tree, or is final."""
    tree = select(sessions.c.id, sessions.c.persona).filter_by(root=lease.session.id)
    outsiders = {entry.sender for entry in lease.messages} - set(map(rows.label, db.execute(tree)))
    return bool(outsiders) or rows.get(db, lease.session.id).state in lifecycle.INACTIVE_STATES
