"""Asks: questions for the user, and approvals. An approval allows one exact action, once."""

import time
from collections.abc import Collection
from typing import Literal

from sqlalchemy import Connection, select

from parley.adapters.base import PermissionDecision, ToolAction
from parley.core.errors import UsageError
from parley.core.text import fenced, headline, storable
from parley.crew.state import lifecycle, rows
from parley.crew.state.rows import SessionRow
from parley.crew.tables import asks

MAX_ACTION_CHARACTERS = 100_000
MAX_OPEN_APPROVALS = 10

_WAIT = "This needs the user's approval, which has been asked for. End your turn now to wait."
_CUT_OFF = "This was approved before and cut off, so it may have run, wholly or in part."


def create_ask(
    db: Connection,
    session: SessionRow,
    kind: Literal["question", "halt", "approval"],
    text: str,
    **approval_fields: str,
) -> None:
    """Open a question or approval, log it, and notify the session's thread."""
    ask_id = rows.new_id()
    text = storable(text)
    row = {"id": ask_id, "session": session.id, "at": time.time(), "status": "open"}
    db.execute(asks.insert(), row | {"kind": kind, "text": text} | approval_fields)
    event = f"{text}\n\n{fenced(approval_fields['detail'])}" if approval_fields else text
    sender = rows.CREW if kind == "halt" else rows.label(session)
    why = "asks for approval" if approval_fields else "asks the user"
    rows.log(db, session.id, "event", event, sender=sender, why=why)
    rows.notify(db, session, text, ask_id)


def check_approval(
    db: Connection, session: SessionRow, action: ToolAction, granted: Collection[str]
) -> PermissionDecision:
    """Allow an action that the user approved.

    Otherwise refuse it, and ask for approval. `granted` holds the ids of the approvals that this
    turn was told of as it began.
    """
    if len(action.detail) > MAX_ACTION_CHARACTERS or storable(action.detail) != action.detail:
        return PermissionDecision(
            False, "Nobody could review this. Do it in smaller steps, of plain text."
        )
    same = {"session": session.id, "action": action.kind, "detail": action.detail}
    earlier = dict(db.execute(select(asks.c.status, asks.c.id).filter_by(**same)).all())
    if earlier.get("approved") in granted:
        _set_status(db, earlier["approved"], "started")
        return PermissionDecision(True)
    if "denied" in earlier:
        return PermissionDecision(
            False, "The user denied this. Do not try it again, or in another way."
        )
    waiting = db.scalars(select(asks.c.id).filter_by(session=session.id, status="open")).all()
    if len(waiting) >= MAX_OPEN_APPROVALS:
        return PermissionDecision(
            False, "Too many approvals are open. End your turn now to wait for them."
        )
    if not earlier.keys() & {"open", "approved"}:
        text = f"{action.summary}\n\n{_CUT_OFF}" if "cut" in earlier else action.summary
        db.execute(asks.update().filter_by(**same, status="cut").values(status="closed"))
        create_ask(db, session, "approval", text, action=action.kind, detail=action.detail)
    return PermissionDecision(False, _WAIT)


def answer(db: Connection, prefix: str, text: str, sender: str = "user") -> str:
    """Answer the question whose id starts with `prefix`. Return its session's id."""
    asked = _find_open(db, prefix, approval=False)
    _set_status(db, asked.id, "closed")
    # On one line, so that nothing in an agent's question can pass for the answer.
    message = f"Question: {headline(asked.text, 300)}\n\nAnswer: {text}"
    lifecycle.tell_with_new_budget(db, asked.session, message, sender=sender, why="answer")
    return str(asked.session)


def decide(
    db: Connection, prefix: str, allow: bool, reason: str | None = None, sender: str = "user"
) -> str:
    """Approve or deny the action whose id starts with `prefix`. Return its session's id."""
    asked = _find_open(db, prefix, approval=True)
    _set_status(db, asked.id, "approved" if allow else "denied")
    verdict = "Approved. Do exactly this, once:" if allow else "Denied. Do not do this:"
    message = "\n\n".join(filter(None, (verdict, fenced(asked.detail), reason)))
    lifecycle.tell_with_new_budget(
        db, asked.session, message, sender=sender, why="approval" if allow else "denial"
    )
    return str(asked.session)


def _find_open(db: Connection, prefix: str, *, approval: bool) -> rows.AskRow:
    asked = rows.find_by_prefix(db, asks.c.id, prefix, "request", "inbox")
    if asked.status != "open":
        raise UsageError(f"{asked.id} has already been settled.")
    if approval and asked.kind != "approval":
        raise UsageError(f"{asked.id} is a question.", "Answer it.")
    if not approval and asked.kind == "approval":
        raise UsageError(f"{asked.id} asks for an approval.", "Approve it, or deny it.")
    return asked


def _set_status(db: Connection, ask: str, status: str) -> None:
    db.execute(asks.update().where(asks.c.id == ask).values(status=status))
