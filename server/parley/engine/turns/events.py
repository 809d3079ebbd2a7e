"""Handles the hook calls at a turn's start and end. Only a turn with changes loads the engine."""

import os
import time
from pathlib import Path

from parley.adapters.hosts.stop_hook import IN_BACKGROUND, TurnEvent
from parley.core import nesting
from parley.core.files import read_toml
from parley.core.paths import config_file
from parley.engine.turns import snapshots
from parley.engine.turns.snapshots import Snapshot
from parley.engine.turns.state import (
    OPENING,
    CheckoutState,
    EndedTurn,
    HookReply,
    HookSessionState,
    TurnState,
)


def start_turn(agent: str, event: TurnEvent) -> HookReply:
    """Take the snapshot with which the turn's end is compared."""
    if not (checkout := _checkout(agent, event)):
        return HookReply()
    session = checkout.session(agent, event.session)
    if not session.folder.exists():
        checkout.delete_idle_sessions()
    with session.locked():
        last = session.turn()
        turn = _turn_from_now(checkout.root, event, last)
        if OPENING not in event.prompt:
            turn = turn._replace(rounds=0)
        if last and last.phase == "working":
            turn = _with_unreviewed_work(turn, last, session)
        _save_turn(session, turn._replace(unseen=""))
    return HookReply(turn.unseen)


def end_turn(agent: str, event: TurnEvent) -> HookReply:
    """Review what has changed since the snapshot, and say whether the agent must keep working."""
    if not (checkout := _checkout(agent, event)):
        return HookReply()
    session = checkout.session(agent, event.session)
    with session.locked():
        ended = _ended_turn(agent, event, checkout, session)
    if not ended:
        return HookReply()

    from parley.engine.turns.turn_review import review_turn

    reply = review_turn(checkout, ended)
    if checkout.is_on(agent):
        with session.locked():
            if latest := session.turn():  # in the background, the next turn may have begun
                _save_turn(session, _after_review(latest, reply, agent))
    return reply


def _ended_turn(
    agent: str, event: TurnEvent, checkout: CheckoutState, session: HookSessionState
) -> EndedTurn | None:
    """Replace the snapshot with one of the turn's end. None if there is nothing to review."""
    start = session.turn()
    if not start or not _has_copies(start):
        return None
    # The offset stays, so that another session can tell which files this turn named.
    now = _turn_from_now(checkout.root, event, start)._replace(offset=start.offset)
    changed = session.copies.changed(start.snapshot, now.snapshot)
    is_same = not changed and start.snapshot.head == now.snapshot.head
    if is_same or nesting.is_in_parleys_agent():
        _save_turn(session, now._replace(phase="ended"))
        return None
    stamps = start.snapshot.files
    files = {p: (session.copies.read(stamps[p]) or b"") if p in stamps else None for p in changed}
    others = [t for t in checkout.turns(session) if t.is_under_way() or t.taken > start.taken]
    _save_turn(session, now._replace(phase="reviewing"))
    return EndedTurn(agent, session, start, now.snapshot.head, files, others)


def _checkout(agent: str, event: TurnEvent) -> CheckoutState | None:
    """Return the checkout's state if its turns are reviewed. Parley's own agents' never are."""
    if nesting.VARIABLE in os.environ and nesting.is_in_parleys_agent():
        return None
    return CheckoutState.watched(Path(event.folder).resolve(), agent)


def _turn_from_now(root: Path, event: TurnEvent, last: TurnState | None) -> TurnState:
    transcript = Path(event.transcript)
    return TurnState(
        taken=time.time(),
        snapshot=snapshots.take_snapshot(root),
        phase="working",
        transcript=event.transcript,
        offset=transcript.stat().st_size if transcript.is_file() else 0,
        rounds=last.rounds if last else 0,
        delivered=last.delivered if last else [],
        unseen=last.unseen if last else "",
    )


def _with_unreviewed_work(turn: TurnState, last: TurnState, session: HookSessionState) -> TurnState:
    """Add the last turn's edits to this one, because the user interrupted it before its review."""
    old = last.snapshot
    new = turn.snapshot
    edited = last.named(session.copies.changed(old, new))
    if not edited:
        return turn
    files = {path: stamp for path, stamp in new.files.items() if path not in edited}
    files |= {path: stamp for path, stamp in old.files.items() if path in edited}
    snapshot = Snapshot(new.head, files) if old.head == new.head else old
    return turn._replace(snapshot=snapshot, taken=last.taken, offset=last.offset)


def _after_review(turn: TurnState, reply: HookReply, agent: str) -> TurnState:
    is_working = turn.phase == "working" or bool(reply.reason)
    # Several reviews can end between two prompts, and one that failed must not be lost.
    unseen = " ".join(filter(None, [turn.unseen, reply.message]))
    return turn._replace(
        phase="working" if is_working else "ended",
        rounds=turn.rounds + 1 if reply.reason else turn.rounds,
        delivered=[*turn.delivered, *reply.delivered],
        unseen=unseen if agent in IN_BACKGROUND else "",
    )


def _has_copies(turn: TurnState) -> bool:
    """Return whether the snapshot's copies are kept.

    They outlast a turn, in case the agent goes on without a prompt, unless history is off.
    """
    return turn.phase != "ended" or read_toml(config_file()).get("history") is not False


def _save_turn(session: HookSessionState, turn: TurnState) -> None:
    session.copies.keep_only(turn.snapshot if _has_copies(turn) else Snapshot(None, {}))
    session.save(turn)
