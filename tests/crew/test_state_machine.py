"""Whatever happens in whichever order, no session is stuck, and nothing is lost or doubled."""

from collections import Counter
from itertools import count

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from parley.crew import tables
from parley.crew.state import asking, lifecycle, turns
from parley.crew.state.turns import SupersededError
from tests.support.crew_state import Board, ask, consult, delegate, send

ONE = st.integers(0, 11)  # of whatever there is to choose from
COMMANDS = ("make", "make deploy")
KINDS = st.sampled_from(["wait", "go", "consult", "send", "ask"])
EFFECTS = st.lists(st.tuples(KINDS, ONE), max_size=3)


def pick(items, one):
    return items[one % len(items)]


class Crew(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.board = Board(context=2000, budget={"turns": 5}, daily={"turns": 10_000})
        self.db, self.numbers = self.board.db, count()
        self.leases = []  # with those that have been superseded, as a worker may not know
        self.read, self.excused, self.permits = Counter(), set(), Counter()
        self.board.turn(self.board.start(session="lead"), "", delegate("one"), delegate("other"))
        self.read["lead", 1] = 1

    def sessions(self, *states):
        found = self.board.rows(tables.sessions)
        return sorted(row.id for row in found if not states or row.state in states)

    def messages(self):
        return {(e.session, e.number) for e in self.board.rows(tables.entries, kind="message")}

    def end(self, lease, *ending, **changes):
        self.board.finish(lease, *ending, **changes)
        self.read.update((entry.session, entry.number) for entry in lease.news)

    def is_current(self, lease):
        return self.board[lease.session.id].lease == lease.session.lease

    @precondition(lambda self: self.sessions("Idle", "Running"))
    @rule(one=ONE, commands=st.lists(st.sampled_from(COMMANDS), max_size=2))
    def begin_or_take_over(self, one, commands):
        if lease := self.board.begin(pick(self.sessions("Idle", "Running"), one)):
            self.leases.append(lease)
            for command in commands:
                self.permits[lease.session.id, command] -= self.board.permit(lease, command)

    @precondition(lambda self: self.leases)
    @rule(one=ONE, reply=st.booleans(), plans=EFFECTS, todos=st.lists(st.booleans(), max_size=2))
    def finish(self, one, reply, plans, todos):
        lease = self.leases.pop(one % len(self.leases))
        if not self.is_current(lease):
            with pytest.raises(SupersededError):
                self.board.finish(lease, "Late.")
            return
        others = [each for each in self.sessions() if each != lease.session.id]
        effects = [self.effect(kind, pick(others, whom)) for kind, whom in plans]
        self.end(lease, "Said." * reply, *effects, todos=todos)

    @precondition(lambda self: self.sessions("Idle"))
    @rule(one=ONE, plans=EFFECTS, todos=st.lists(st.booleans(), max_size=2))
    def take_a_whole_turn(self, one, plans, todos):
        if lease := self.board.begin(pick(self.sessions("Idle"), one)):
            self.leases.insert(0, lease)
            self.finish(0, True, plans, todos)

    def effect(self, kind, peer):
        return {
            "wait": delegate(f"kid{next(self.numbers)}"),
            "go": delegate(f"kid{next(self.numbers)}", blocks=False),
            "consult": consult(peer, "?" * 1100),
            "send": send(peer, "!" * 1100),
            "ask": ask("Which?"),
        }[kind]

    @precondition(lambda self: self.leases)
    @rule(one=ONE, how=st.sampled_from(["fail", "retry", "release", "reclaim"]))
    def cut(self, one, how):
        lease = pick(self.leases, one)
        if how == "reclaim":
            turns.reclaim(self.db, lease.session.id, lease.session.wake)
        elif self.is_current(lease) and how == "release":
            turns.release(self.db, lease)
        elif self.is_current(lease):
            turns.fail(self.db, lease, "It failed.", retry_in=0 if how == "retry" else None)

    @rule(one=ONE, stops=st.booleans())
    def speak_or_stop(self, one, stops):
        session = pick(self.sessions(), one)
        lifecycle.stop(self.db, session) if stops else self.board.say(session, "Go on")

    @precondition(lambda self: self.board.asks())
    @rule(one=ONE, allow=st.booleans())
    def settle(self, one, allow):
        asked = pick(self.board.asks(), one)
        if asked.kind == "question":
            asking.answer(self.db, asked.id, "That one")
        else:
            asking.decide(self.db, asked.id, allow)
            self.permits[asked.session, asked.detail] += allow

    @invariant()
    def every_wait_has_an_end(self):
        sessions = {row.id: row for row in self.board.rows(tables.sessions)}
        debts, asking = self.board.rows(tables.debts), {ask.session for ask in self.board.asks()}
        for row in sessions.values():
            assert (row.state == "Running") == bool(row.lease)
            assert (row.state == "Idle") == bool(row.wake_at)
            assert row.state not in ("AwaitingHuman", "AwaitingApproval") or row.id in asking
            assert row.state != "AwaitingPeer" or row.id in {debt.session for debt in debts}
            assert row.state not in lifecycle.AT_REST or row.id not in asking
            assert row.state == "Done" or not row.stopped
        for debt in debts:
            creditor, peer = sessions[debt.session], sessions[debt.peer]
            assert not {creditor.state, peer.state} & {*lifecycle.AT_REST}
            assert debt.entry > peer.read if debt.entry else peer.parent == creditor.id
        self.excused |= {each for each in self.messages() if sessions[each[0]].stopped}

    @invariant()
    def nothing_happens_twice(self):
        assert set(self.read.values()) == {1}
        assert min(self.permits.values(), default=0) >= 0

    def teardown(self):
        """With agents that finish and a human who answers, all comes to rest and has been read."""
        try:
            for _ in range(500):
                if ready := self.sessions("Idle", "Running"):
                    if lease := self.board.begin(ready[0]):
                        self.end(lease, "Finished.", todos=[])
                elif self.board.asks():
                    self.settle(0, allow=False)
                else:
                    break
            self.every_wait_has_an_end()
            self.nothing_happens_twice()
            assert self.sessions() == self.sessions(*lifecycle.AT_REST)
            assert self.messages() - self.excused <= self.read.keys()
        finally:
            self.board.close()


TestCrew = Crew.TestCase
TestCrew.settings = settings(max_examples=10, stateful_step_count=40)
