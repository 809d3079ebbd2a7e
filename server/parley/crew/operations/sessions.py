"""Operations on sessions, asks and memories, and on the daemon itself."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import anyio
from sqlalchemy import Connection

from parley.core.errors import UsageError
from parley.core.process import background
from parley.crew import memory, personas, results, tables
from parley.crew import requests as r
from parley.crew.context import Crew
from parley.crew.state import inbox, lifecycle, limits, rows, views
from parley.crew.turn.launch import choose_target, lowest_access, open_project

WATCH_SECONDS = 25


def prepare_session(
    crew: Crew, request: r.Start, thread: str | None = None
) -> Callable[[Connection], str]:
    """Check that such a session could run, and return a function that creates it.

    The new session has no message yet.
    """
    persona = personas.load(request.persona)
    project = open_project(request.folder, crew.database)
    choose_target(project, request.target or persona.target)
    access = request.access or persona.access
    if lowest_access(access, persona.access) != access:
        raise UsageError(
            f"{persona.name} has {persona.access} access, and cannot be given {access}.",
            "Change the persona, or choose another.",
        )
    return partial(
        lifecycle.create,
        persona=persona.name,
        title=request.title or request.task,
        folder=str(project.folder),
        access=access,
        target=request.target,
        thread=thread,
        session=request.id,
    )


async def start(crew: Crew, request: r.Start) -> results.CrewSession:
    create = prepare_session(crew, request)

    def write(db: Connection) -> results.CrewSession:
        if request.id and db.scalar(tables.sessions.select().filter_by(id=request.id)):
            return views.session(db, request.id)
        session = create(db)
        lifecycle.tell(db, session, request.task, sender=request.sender, why="task")
        return views.session(db, session)

    return await crew.store.write(write)


async def list_sessions(crew: Crew, request: r.ListSessions) -> results.CrewSessions:
    return await crew.store.read(views.list_sessions, request)


async def show(crew: Crew, request: r.Show) -> results.Transcript:
    return await crew.store.read(views.transcript, request.session, request.after)


async def send(crew: Crew, request: r.Send) -> results.CrewSession:
    def write(db: Connection) -> results.CrewSession:
        row = rows.find(db, request.session)
        is_human = request.sender == "user"
        if request.id and not rows.mark_received(db, row.id, request.id):
            return views.session(db, row.id)
        if row.stopped and not is_human:
            raise UsageError(f"{rows.label(row)} was stopped.", "Only the user can start it again.")
        tell = lifecycle.tell_from_human if is_human else lifecycle.tell
        tell(db, row.id, request.text, sender=request.sender, why="message")
        return views.session(db, row.id)

    return await crew.store.write(write)


async def stop(crew: Crew, request: r.Stop) -> results.CrewSession:
    def write(db: Connection) -> results.CrewSession:
        session = rows.find(db, request.session).id
        lifecycle.stop(db, session)
        return views.session(db, session)

    return await crew.store.write(write)


async def delete(crew: Crew, request: r.Delete) -> results.Acknowledged:
    await crew.store.write(lambda db: lifecycle.delete(db, rows.find(db, request.session)))
    return results.Acknowledged()


async def list_asks(crew: Crew, _: r.Inbox) -> results.Asks:
    return await crew.store.read(views.open_asks)


async def answer(crew: Crew, request: r.Answer) -> results.CrewSession:
    return await crew.store.write(
        lambda db: views.session(db, inbox.answer(db, request.ask, request.text))
    )


async def decide(crew: Crew, request: r.Decide) -> results.CrewSession:
    return await crew.store.write(
        lambda db: views.session(db, inbox.decide(db, request.ask, request.allow, request.reason))
    )


async def list_memories(crew: Crew, request: r.ListMemories) -> results.Memories:
    found = await anyio.to_thread.run_sync(memory.list_memories, crew.store, request.persona)
    return results.Memories(memories=found)


async def forget(crew: Crew, request: r.Forget) -> results.Acknowledged:
    await anyio.to_thread.run_sync(memory.forget, crew.store, request.memory)
    return results.Acknowledged()


async def status(crew: Crew, _: r.Status) -> results.CrewStatus:
    settings = crew.settings()
    return await crew.store.read(
        lambda db: results.CrewStatus(
            database="PostgreSQL" if crew.store.is_shared else "SQLite",
            states=views.count_by_state(db),
            asks=len(views.open_asks(db).asks),
            today=limits.used_today(db),
            daily=settings.daily,
            budget=settings.budget,
            channels=crew.channel_problems,
        )
    )


async def watch(crew: Crew, request: r.Watch) -> results.Changed:
    async def wake_on_closing() -> None:
        await crew.closing.wait()
        crew.changes.announce()

    async with background() as tasks:
        tasks.start_soon(wake_on_closing)
        await crew.changes.wait(request.after, WATCH_SECONDS)
    return results.Changed(revision=crew.changes.revision)


async def shutdown(crew: Crew, _: r.Shutdown) -> results.Acknowledged:
    crew.closing.set()
    return results.Acknowledged()


OPERATIONS: dict[type, Callable[[Crew, Any], Awaitable[Any]]] = {
    r.Start: start,
    r.ListSessions: list_sessions,
    r.Show: show,
    r.Send: send,
    r.Stop: stop,
    r.Delete: delete,
    r.Inbox: list_asks,
    r.Answer: answer,
    r.Decide: decide,
    r.ListMemories: list_memories,
    r.Forget: forget,
    r.Status: status,
    r.Watch: watch,
    r.Shutdown: shutdown,
}
