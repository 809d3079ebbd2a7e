"""The two ends of a turn.

What a turn sends, starts and asks takes effect in the transaction that ends it, which also marks
its messages as read. So a turn that is cut off is taken again with nothing lost or doubled.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, select

from parley.core.text import storable
from parley.crew.settings import CrewSettings
from parley.crew.state import asking, lifecycle, limits, rows
from parley.crew.state.rows import Session
from parley.crew.tables import asks, entries, sessions, spending

Effect = Callable[[Connection], object]

CAP_RECHECK_SECONDS = 60

_CUT_OFF = (
    "A turn was cut off. Files that it changed stay changed. Whatever it sent, asked or delegated "
    "with crew tools did not happen."
)
_GO_ON = "Answer to let it go on, or stop it."
_HELD = "It will go on when the cap allows."


class SupersededError(Exception):
    """The session was stopped, or another worker has taken its turn."""


@dataclass(frozen=True)
class Lease:
    session: Session  # as the turn found it
    granted: Sequence[str]  # approvals
    has_news: bool

    def check(self, db: Connection) -> Session:
        """The session as it is now."""
        mine = sessions.select().filter_by(id=self.session.id, lease=self.session.lease)
        if not (current := db.execute(mine).first()):
            raise SupersededError
        return current


@dataclass(frozen=True)
class Ending:
    unlogged: str  # what the agent said after it last used a tool
    answer: str  # the last thing that it said at all
    effects: Sequence[Effect]
    progressed: bool


def begin(db: Connection, session: str, wake: int, settings: CrewSettings) -> Lease | None:
    """Take the turn that this wake is for, unless it is over or a limit forbids it."""
    due = sessions.select().filter_by(id=session, wake=wake)
    if not (row := db.execute(due.where(sessions.c.state.in_(("Idle", "Running")))).first()):
        return None
    if row.lease:
        _cut_off(db, session)
    if reason := limits.reason_to_halt(db, row, settings.budget):
        _halt(db, row, reason)
        return None
    if reached := limits.cap_reached(db, settings.daily):
        if row.note != (note := f"{reached} {_HELD}"):
            rows.notify(db, row, note)
        lifecycle.idle(db, row, CAP_RECHECK_SECONDS, note)
        return None
    lease = rows.new_id()
    db.execute(spending.insert(), {"id": lease, "session": session, "at": time.time()})
    rows.update(db, session, state="Running", lease=lease, turn=row.turn + 1, wake_at=None, note="")
    granted = db.scalars(select(asks.c.id).filter_by(session=session, status="approved")).all()
    unread = entries.select().filter_by(session=session, kind="message")
    has_news = db.execute(unread.where(entries.c.number > row.read).limit(1)).first() is not None
    return Lease(rows.get(db, session), granted, has_news)


def bill(db: Connection, lease: Lease, seconds: float, cost: float) -> None:
    mine = spending.update().where(spending.c.id == lease.session.lease)
    db.execute(mine.values(seconds=seconds, cost=cost))


def finish(db: Connection, lease: Lease, ending: Ending, pause: float) -> None:
    row, found, reply = lease.check(db), lease.session, storable(ending.answer)
    if ending.unlogged:
        rows.log(db, row.id, "reply", ending.unlogged, sender=rows.label(row))
    for effect in ending.effects:
        effect(db)
    # An approval that its turn did not use must not fire at some later time.
    db.execute(asks.update().where(asks.c.id.in_(lease.granted)).values(status="closed"))
    progressed = ending.progressed or lease.has_news or _done(row) > _done(found)
    stalls = 0 if progressed else row.stalls + 1
    outcome = {"read": found.logged, "stalls": stalls, "result": reply or row.result}
    rows.update(db, row.id, lease=None, draft="", **outcome)
    lifecycle.pay(db, row, reply, through=found.logged)
    lifecycle.park(db, row.id, pause=pause)
    if reply and not row.parent and _is_worth_telling(db, rows.get(db, row.id)):
        rows.notify(db, row, reply)


def fail(db: Connection, lease: Lease, problem: str, *, retry_in: float | None = None) -> None:
    """A failure waits for a human, unless time alone will mend it."""
    row = lease.check(db)
    _cut_off(db, row.id)
    if retry_in is None or row.stalls + 1 >= limits.MAX_STALLS:
        _halt(db, row, problem)
    else:
        rows.update(db, row.id, stalls=row.stalls + 1)
        lifecycle.idle(db, row, retry_in, storable(problem))


def release(db: Connection, lease: Lease) -> None:
    """Give an unfinished turn back, for whichever worker comes next."""
    row = lease.check(db)
    _cut_off(db, row.id)
    lifecycle.idle(db, row, 0)


def _cut_off(db: Connection, session: str) -> None:
    rows.log(db, session, "event", _CUT_OFF)
    db.execute(asks.update().filter_by(session=session, status="started").values(status="cut"))
    rows.update(db, session, lease=None, draft="")


def _halt(db: Connection, row: Session, reason: str) -> None:
    asking.ask(db, row, "halt", f"{reason} {_GO_ON}")
    lifecycle.park(db, row.id)


def _done(row: Session) -> int:
    return sum(todo["done"] for todo in row.todos)


def _is_worth_telling(db: Connection, row: Session) -> bool:
    """A thread hears the answer to what its human said, and the end; not each step between."""
    return row.state in lifecycle.AT_REST or limits.used_of_budget(db, row).turns == 1
