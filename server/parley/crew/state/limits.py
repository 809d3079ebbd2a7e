"""Adds up what sessions have used, and checks it against their budget and the daily cap."""

import time

from sqlalchemy import ColumnElement, Connection, func, select

from parley.core.text import count
from parley.core.times import DAY
from parley.crew.results import Used
from parley.crew.settings import Budget, DailyCap
from parley.crew.state.rows import SessionRow
from parley.crew.tables import sessions, spending

MAX_STALLS = 3


def total_used(db: Connection, *conditions: ColumnElement[bool]) -> Used:
    sums = select(func.count(), func.sum(spending.c.seconds), func.sum(spending.c.cost))
    turns, seconds, cost = db.execute(sums.where(*conditions)).one()
    return Used(turns=turns, seconds=seconds or 0, cost=cost or 0)


def used_today(db: Connection) -> Used:
    """Return what the whole crew has used in the last 24 hours."""
    return total_used(db, spending.c.at > time.time() - DAY)


def used_of_budget(db: Connection, session: SessionRow) -> Used:
    """Return what a session has used since its budget was last renewed."""
    return total_used(db, spending.c.session == session.id, spending.c.at >= session.renewed)


def children_started(db: Connection, session: SessionRow) -> int:
    """Count the sessions that this one has started since its budget was last renewed."""
    recent = (sessions.c.parent == session.id) & (sessions.c.created >= session.renewed)
    return db.execute(select(func.count()).where(recent)).scalar_one()


def cap_reached(db: Connection, cap: DailyCap) -> str | None:
    """Return a sentence that names the daily cap that is reached, or None."""
    today = used_today(db)
    limits = {
        count(cap.turns, "turn"): today.turns >= cap.turns,
        _format_minutes(cap.time): today.seconds >= cap.time,
        f"${cap.cost:g}": today.cost >= cap.cost,
    }
    for limit, is_reached in limits.items():
        if is_reached:
            return f"The crew has reached its cap of {limit} in 24 hours."
    return None


def reason_to_halt(
    db: Connection, session: SessionRow, budget: Budget, has_messages: bool
) -> str | None:
    """Return why a session must ask the user before its next turn, or None."""
    spent = used_of_budget(db, session)
    if spent.turns >= budget.turns:
        return f"It has used its budget of {count(budget.turns, 'turn')}."
    if spent.seconds >= budget.time:
        return f"It has used its budget of {_format_minutes(budget.time)}."
    if session.stalls >= MAX_STALLS and not has_messages:
        return f"It has made no progress in {MAX_STALLS} turns."
    return None


def _format_minutes(seconds: float) -> str:
    return f"{seconds / 60:.3g} min"
