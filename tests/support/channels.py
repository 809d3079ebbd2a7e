"""A channel plugin, and a crew that runs its channels in the test's own process."""

import asyncio
import itertools
from collections import namedtuple
from contextlib import asynccontextmanager, closing

import anyio
from sqlalchemy import select

from parley.core.model import Model
from parley.core.process import background
from parley.crew import requests, tables
from parley.crew.channels.base import Incoming
from parley.crew.channels.supervisor import create_supervisors
from parley.crew.context import Crew
from parley.crew.operations.registry import perform
from parley.crew.state import inbox, lifecycle, rows

Sent = namedtuple("Sent", "conversation text buttons receipt")


async def until(condition):
    with anyio.fail_after(60):
        while not (value := condition()):
            await anyio.sleep(0.005)
    return value


class Slate:
    """A platform that is only a queue and a list."""

    limit = 500
    current = None

    def __init__(self):
        self.sent, self.broken, self.listeners, self.setups = [], {}, 0, []
        self._inbox, self._numbers = asyncio.Queue(), itertools.count()

    async def say(self, text, sender="ann", conversation=None, reply_to=None, name=None):
        """Whether it was heard."""
        name, heard = name or str(next(self._numbers)), asyncio.Future()
        message = Incoming(name, conversation or sender, sender, text, reply_to)
        self._inbox.put_nowait((message, heard))
        return await heard

    async def listen(self, hear):
        self.listeners += 1
        try:
            while True:
                message, heard = await self._inbox.get()
                heard.set_result(await hear(message))
        finally:
            self.listeners -= 1

    async def send(self, conversation, text, buttons):
        if error := self.broken.get(conversation):
            raise error
        self.sent.append(Sent(conversation, text, buttons, receipt := str(next(self._numbers))))
        return receipt


class Options(Model):
    colour: str = "grey"


@asynccontextmanager
async def connect(setup):
    setup.options(Options)
    Slate.current.setups.append(setup)
    yield Slate.current


class Relay:
    """It has no worker, so the test plays the sessions."""

    def __init__(self, crew):
        self.crew, self.problems = crew, crew.channel_problems

    def __getattr__(self, name):
        return lambda **fields: perform(self.crew, getattr(requests, name)(**fields))

    def rows(self, table, **having):
        with self.crew.store.reading() as db:
            return db.execute(select(table).filter_by(**having)).all()

    async def flushed(self):
        def is_empty():
            with self.crew.store.reading() as db:
                queues = select(tables.notices), select(tables.posts).filter_by(receipt=None)
                return not any(db.execute(queue).all() for queue in queues)

        await until(is_empty)

    def session(self, thread, parent=None):
        about = {"persona": "perf", "title": "Chores", "folder": "/project", "access": "read"}
        with self.crew.store.writing() as db:
            above = parent and rows.get(db, parent)
            return lifecycle.create(db, thread=thread, parent=above, **about)

    def notify(self, session, text):
        with self.crew.store.writing() as db:
            rows.notify(db, rows.get(db, session), text)

    def ask(self, session, text, detail=None):
        """With `detail`, for approval."""
        about = {"action": "command", "detail": detail} if detail else {}
        with self.crew.store.writing() as db:
            inbox.create_ask(
                db, rows.get(db, session), "approval" if about else "question", text, **about
            )
            lifecycle.update_state(db, session)
        return max(self.rows(tables.asks, session=session), key=lambda ask: ask.at).id

    def status(self, ask):
        return self.rows(tables.asks, id=ask)[0].status

    def messages(self, session):
        found = sorted(self.rows(tables.entries, session=session, kind="message"))
        return [(entry.sender, entry.text) for entry in found]

    def bound(self, thread):
        return next((row.session for row in self.rows(tables.thread_sessions, thread=thread)), None)


@asynccontextmanager
async def relaying():
    with closing(Crew("")) as crew:
        async with background() as tasks:
            for supervisor in create_supervisors(crew):
                tasks.start_soon(supervisor.run)
            await until(lambda: "Connecting." not in crew.channel_problems.values())
            yield Relay(crew)
