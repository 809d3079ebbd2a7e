"""Whatever happens in whichever order, no session is stuck, and nothing is lost or doubled.

The walk is seeded and weighted by hand, as in so few steps hypothesis's rules seldom get far.
"""

from collections import Counter
from contextlib import closing
from itertools import count
from random import Random

import pytest

from parley.crew import tables
from parley.crew.state import inbox, lifecycle, turns
from parley.crew.state.lifecycle import INACTIVE_STATES
from parley.crew.state.turns import SupersededError
from tests.support.crew_state import Board, ask, consult, delegate, send

STEPS = 150


class Walk:
    def __init__(self, board, seed):
        self.board, self.db, self.chance, self.numbers = board, board.db, Random(seed), count()
        self.leases = []  # with those that have been superseded, as a worker may not know
        self.read = Counter()
        self.permits = {}  # the approvals that may still be used, by session and command
        self.excused = set()  # the messages of sessions that were stopped
        board.start(session="lead")

    def sessions(self, *states):
        found = self.board.rows(tables.sessions)
        return sorted(row.id for row in found if not states or row.state in states)

    def messages(self):
        return self.board.rows(tables.entries, kind="message")

    def step(self):
        ready, asks = self.sessions("Idle", "Running"), self.board.asks()
        choices = [
            *[(self.begin, ready)] * 6,
            *[(self.finish, self.leases)] * 8,
            *[(self.settle, asks)] * 4,
            *[(action, self.sessions()) for action in (self.speak, self.stop)],
            (self.cut, self.leases),
        ]
        action, subjects = self.chance.choice([each for each in choices if each[1]])
        action(self.chance.choice(subjects))

    def begin(self, session):
        if lease := self.board.begin(session):
            self.leases.append(lease)
            for command in self.chance.choices(("make", "make deploy"), k=self.chance.randrange(3)):
                if self.board.permit(lease, command):
                    assert self.permits.pop((session, command)) in lease.granted

    def finish(self, lease):
        self.leases.remove(lease)
        if not self.is_current(lease):
            with pytest.raises(SupersededError):
                self.board.finish(lease, "Late.")
            return
        effects = [self.effect(lease.session.id) for _ in range(self.chance.randrange(3))]
        todos = self.chance.choice(([], [], [True], [False]))
        self.end(lease, self.chance.choice(("", "Said.")), *effects, todos=todos)

    def effect(self, session):
        others = [each for each in self.sessions() if each != session]
        effects = [ask("Which?")]
        if len(others) < 4:
            effects += [delegate(f"kid{next(self.numbers)}", blocks=b) for b in (True, False)]
        for peer in others:
            effects += [consult(peer, "?" * 1100), send(peer, "!" * 1100)]
        return self.chance.choice(effects)

    def end(self, lease, *ending, **changes):
        self.board.finish(lease, *ending, **changes)
        self.read.update((entry.session, entry.number) for entry in lease.messages)
        if lease.reads_all:
            self.permits = {k: v for k, v in self.permits.items() if v not in lease.granted}

    def is_current(self, lease):
        return self.board[lease.session.id].lease == lease.session.lease

    def cut(self, lease):
        how = self.chance.choice(("fail", "retry", "release", "reclaim"))
        if how == "reclaim":
            turns.reclaim(self.db, lease.session.id, lease.session.wake)
        elif self.is_current(lease) and how == "release":
            turns.release(self.db, lease)
        elif self.is_current(lease):
            turns.fail(self.db, lease, "It failed.", retry_in=0 if how == "retry" else None)

    def speak(self, session):
        self.board.say(session, "Go on")

    def stop(self, session):
        lifecycle.stop(self.db, session)

    def settle(self, asked):
        if asked.kind == "question":
            inbox.answer(self.db, asked.id, "That one")
        else:
            inbox.decide(self.db, asked.id, allow := self.chance.random() < 0.8)
            if allow:
                self.permits[asked.session, asked.detail] = asked.id

    def check(self):
        sessions = {row.id: row for row in self.board.rows(tables.sessions)}
        awaited, asks = (
            self.board.rows(tables.awaited_replies),
            self.board.rows(tables.asks, status="open"),
        )
        for row in sessions.values():
            asked = {each.kind for each in asks if each.session == row.id}
            assert (row.state == "Running") == bool(row.lease)
            assert (row.state == "Idle") == bool(row.wake_at)
            assert row.state not in ("AwaitingHuman", "AwaitingApproval") or asked
            assert row.state != "AwaitingPeer" or row.id in {reply.session for reply in awaited}
            assert row.state not in INACTIVE_STATES or not asked
            assert row.state == "Done" or not row.stopped
        for reply in awaited:  # each can still be delivered
            waiter, peer = sessions[reply.session], sessions[reply.peer]
            assert not {waiter.state, peer.state} & {*INACTIVE_STATES}
            assert reply.entry > peer.read if reply.entry else peer.parent == waiter.id
        halted = {each.session for each in asks if each.kind == "halt"}
        for message in self.messages():
            if (row := sessions[message.session]).stopped:
                self.excused.add((row.id, message.number))
            elif message.number > row.read and not message.awaited:
                assert row.state in ("Idle", "Running") or row.id in halted
        assert max(self.read.values(), default=1) == 1

    def wind_down(self):
        """As agents that finish, and a human who answers, would."""
        for _ in range(STEPS):
            if ready := self.sessions("Idle", "Running"):
                if lease := self.board.begin(ready[0]):
                    self.end(lease, "Finished.", todos=[])
            elif asks := self.board.asks():
                self.settle(asks[0])
            else:
                return


@pytest.mark.parametrize("seed", range(6))
def test_all_comes_to_rest_with_every_message_read_once(seed):
    with closing(Board(context=2000, budget={"turns": 4}, daily={"turns": 10_000})) as board:
        walk = Walk(board, seed)
        for _ in range(STEPS):
            walk.step()
            walk.check()
        walk.wind_down()
        walk.check()
        assert walk.sessions() == walk.sessions(*INACTIVE_STATES)
        assert {(e.session, e.number) for e in walk.messages()} - walk.excused <= walk.read.keys()
