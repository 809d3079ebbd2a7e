"""What has been spent, and whether another turn may start."""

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
    return total_used(db, spending.c.at > time.time() - DAY)


def used_of_budget(db: Connection, session: SessionRow) -> Used:
    return total_used(db, spending.c.session == session.id, spending.c.at >= session.renewed)


def children_started(db: Connection, session: SessionRow) -> int:
    recent = (sessions.c.parent == session.id) & (sessions.c.created >= session.renewed)
    return db.execute(select(func.count()).where(recent)).scalar_one()


def cap_reached(db: Connection, cap: DailyCap) -> str | None:
    today = used_today(db)
    limits = {
        count(cap.turns, "turn"): today.turns >= cap.turns,
        _minutes(cap.time): today.seconds >= cap.time,
        f"${cap.cost:g}": today.cost >= cap.cost,
    }
    reached = next((words for words, holds in limits.items() if holds), None)
    return reached and f"The crew has reached its cap of {reached} in 24 hours."


def reason_to_halt(
    db: Connection, session: SessionRow, budget: Budget, has_news: bool
) -> str | None:
    spent = used_of_budget(db, session)
    if spent.turns >= budget.turns:
        return f"It has used its budget of {count(budget.turns, 'turn')}."
    if spent.seconds >= budget.time:
        return f"It has used its budget of {_minutes(budget.time)}."
    if session.stalls >= MAX_STALLS and not has_news:
        return f"It has made no progress in {MAX_STALLS} turns."
    return None


def _minutes(seconds: float) -> str:
    return f"{seconds / 60:.3g} min"
