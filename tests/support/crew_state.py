"""A crew's state alone, in memory, with the test in the place of the workers and their agents."""

import sqlalchemy as sql

from parley.adapters.base import ToolAction
from parley.crew import tables
from parley.crew.settings import CrewSettings
from parley.crew.state import inbox, lifecycle, peers, rows, turns, views

ENGINE = sql.create_engine("sqlite://")  # one, as it keeps what it has compiled
tables.metadata.create_all(ENGINE)


class Board:
    def __init__(self, **settings):
        self.db, self.settings = ENGINE.connect(), CrewSettings(**settings)

    def close(self):
        self.db.close()  # which rolls everything back

    def __getitem__(self, session):
        return rows.get(self.db, session)

    def start(self, task="Go", **about):
        usual = {"persona": "lead", "title": task, "folder": "/project", "access": "read"}
        session = lifecycle.create(self.db, **usual | about)
        self.say(session, task)
        return session

    def say(self, session, text):
        lifecycle.tell_from_human(self.db, session, text, sender="user", why="message")

    def begin(self, session):
        return turns.begin(self.db, session, self[session].wake, self.settings)

    def finish(self, lease, reply="", *effects, todos=None):
        """An effect takes the connection and the session. A todo that is True is done."""
        if todos is not None:
            listed = [{"text": "Step", "done": done} for done in todos]
            rows.update(self.db, lease.session.id, todos=listed)
        bound = [lambda db, effect=effect: effect(db, lease.session) for effect in effects]
        turns.finish(
            self.db, lease, turns.TurnOutcome(reply, reply, bound, progressed=False), pause=0
        )

    def turn(self, session, *ending, **changes):
        """Returns the messages that it read."""
        self.finish(lease := self.begin(session), *ending, **changes)
        return [entry.text for entry in lease.messages]

    def permit(self, lease, command):
        action = ToolAction("command", f"Run {command}", command)
        return inbox.check_approval(self.db, lease.check(self.db), action, lease.granted).allowed

    def asks(self):
        return views.open_asks(self.db).asks

    def rows(self, table, **having):
        return self.db.execute(table.select().filter_by(**having)).all()


def delegate(child, task="Help", blocks=True):
    started = peers.ChildSession(child, "perf", None, "read", task, "delegate", blocks)
    return lambda db, session: peers.start(db, session, started)


def consult(peer, question="Why?"):
    return lambda db, session: peers.consult(db, session, peer, question)


def send(peer, text, why="news"):
    return lambda db, session: peers.send(db, session, peer, text, why)


def ask(question):
    return lambda db, session: inbox.create_ask(db, session, "question", question)
