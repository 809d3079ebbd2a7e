"""The two ends of a turn.

What a turn sends, starts and asks takes effect in the transaction that ends it, which also marks
its messages as read. So a turn that is cut off is taken again with nothing lost or doubled.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from sqlalchemy import Connection, select

from parley.core.text import storable
from parley.crew.results import HELD_AT_CAP
from parley.crew.settings import CrewSettings
from parley.crew.state import asking, lifecycle, limits, rows
from parley.crew.state.rows import Session
from parley.crew.tables import asks, debts, entries, sessions, spending

Effect = Callable[[Connection], object]

CAP_RECHECK_SECONDS = 60

_GO_ON = "Answer to let it go on, or stop it."


class SupersededError(Exception):
    """The session was stopped, or another worker has taken its turn."""


@dataclass(frozen=True)
class Lease:
    session: Session  # as the turn found it
    granted: Sequence[str]  # approvals
    news: Sequence[Session]  # the messages that it reads
    reads_all: bool  # or the rest did not fit, and are for the next turn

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
    if not (row := _woken(db, session, wake)):
        return None
    if row.lease:
        lifecycle.cut_off(db, session)
    unread = db.execute(entries.select().where(rows.unread(row)).order_by(entries.c.number)).all()
    if reason := limits.reason_to_halt(db, row, settings.budget, bool(unread)):
        _halt(db, row, reason)
        return None
    if reached := limits.cap_reached(db, settings.daily):
        if row.note != (note := f"{reached} {HELD_AT_CAP}"):
            rows.notify(db, row, note)
        lifecycle.idle(db, row, CAP_RECHECK_SECONDS, note)
        return None
    lease = rows.new_id()
    db.execute(spending.insert(), {"id": lease, "session": session, "at": time.time()})
    rows.update(db, session, state="Running", lease=lease, turn=row.turn + 1, wake_at=None, note="")
    granted = db.scalars(select(asks.c.id).filter_by(session=session, status="approved")).all()
    sizes = accumulate(len(entry.text) for entry in unread)
    news = unread[: max(1, sum(size <= settings.context for size in sizes))]
    return Lease(rows.get(db, session), granted, news, reads_all=len(news) == len(unread))


def reclaim(db: Connection, session: str, wake: int) -> None:
    """Wake a session anew, if it still depends on a wake that no worker will carry out."""
    if row := _woken(db, session, wake):
        _give_back(db, row)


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
    spent = asks.c.id.in_(lease.granted) & ((asks.c.status == "started") | lease.reads_all)
    db.execute(asks.update().where(spent).values(status="closed"))
    progressed = ending.progressed or lease.news or _done(row) > _done(found)
    stalls = 0 if progressed else row.stalls + 1
    read = found.logged if lease.reads_all else lease.news[-1].number
    outcome = {"read": read, "stalls": stalls, "result": reply or row.result}
    rows.update(db, row.id, lease=None, draft="", **outcome)
    lifecycle.park(db, row.id, pause=pause)
    lifecycle.pay(db, row, reply, debts.c.entry <= read)
    if reply and not row.parent and _is_worth_telling(db, lease):
        rows.notify(db, row, reply)


def fail(db: Connection, lease: Lease, problem: str, *, retry_in: float | None = None) -> None:
    """A failure waits for a human, unless time alone will mend it."""
    row, problem = lease.check(db), rows.masked(problem)
    lifecycle.cut_off(db, row.id)
    if retry_in is None or row.stalls + 1 >= limits.MAX_STALLS:
        _halt(db, row, problem)
    else:
        rows.update(db, row.id, stalls=row.stalls + 1)
        lifecycle.idle(db, row, retry_in, problem)


def release(db: Connection, lease: Lease) -> None:
    """Give an unfinished turn back, for whichever worker comes next."""
    _give_back(db, lease.check(db))


def _woken(db: Connection, session: str, wake: int) -> Session | None:
    due = sessions.select().filter_by(id=session, wake=wake)
    return db.execute(due.where(sessions.c.state.in_(("Idle", "Running")))).first()


def _give_back(db: Connection, row: Session) -> None:
    if row.lease:
        lifecycle.cut_off(db, row.id)
    lifecycle.idle(db, row, 0)


def _halt(db: Connection, row: Session, reason: str) -> None:
    asking.ask(db, row, "halt", f"{reason} {_GO_ON}")
    lifecycle.park(db, row.id)


def _done(row: Session) -> int:
    return sum(todo["done"] for todo in row.todos)


def _is_worth_telling(db: Connection, lease: Lease) -> bool:
    """A thread hears the answer to what its human said, and the end; not each step between."""
    tree = select(sessions.c.id, sessions.c.persona).filter_by(root=lease.session.id)
    outsiders = {entry.sender for entry in lease.news} - set(map(rows.label, db.execute(tree)))
    return bool(outsiders) or rows.get(db, lease.session.id).state in lifecycle.AT_REST
