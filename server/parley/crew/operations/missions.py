"""Operations on missions, and the start of a scheduled run."""

import time
from collections.abc import Awaitable, Callable
from typing import Any

from sqlalchemy import Connection

from parley.core.errors import ParleyError, UsageError
from parley.core.storage import StorageError
from parley.core.text import storable
from parley.crew import requests as r
from parley.crew import results, tables
from parley.crew.context import Crew
from parley.crew.errors import ConflictError, changed_fields
from parley.crew.operations.sessions import prepare_session
from parley.crew.results import Mission
from parley.crew.schedule import local_zone, next_run_time
from parley.crew.state import missions
from parley.crew.turn.launch import open_project


async def list_missions(crew: Crew, _: r.ListMissions) -> results.Missions:
    return results.Missions(missions=await crew.store.read(missions.find_all))


async def save(crew: Crew, request: r.SaveMission) -> Mission:
    request = request.model_copy(
        update={
            "cron": " ".join(request.cron.split()),
            "timezone": request.timezone or local_zone(),
        }
    )
    values = await crew.store.read(_merged_settings, request)
    next_at = next_run_time(values["cron"], values["timezone"], time.time())
    _prepare_run(crew, request.model_copy(update=values))
    folder = str(open_project(values["folder"], crew.database).folder)

    def write(db: Connection) -> Mission:
        if _merged_settings(db, request) != values:
            raise ConflictError(f"{request.name} has just been changed.", "Nothing was saved.")
        if not request.base:
            db.execute(tables.missions.insert().values(name=request.name, **values))
        is_paused = request.base and missions.get(db, request.name).paused
        resolved = {"folder": folder, "next_at": None if is_paused else next_at}
        return missions.update(db, request.name, **values | resolved)

    return await crew.store.write(write)


def _merged_settings(db: Connection, request: r.SaveMission) -> dict[str, Any]:
    """Return the mission's stored settings with the request's changes applied."""
    mine = request.model_dump(exclude={"name", "base"})
    stored = missions.find_all(db, name=request.name)
    if not request.base:
        if stored:
            problem = f"There is already a mission called {request.name!r}."
            raise UsageError(problem, "Choose another name, or replace it.")
        return mine
    if not stored:
        raise ConflictError(f"The mission {request.name} has been removed, so nothing was saved.")
    now = stored[0].model_dump(include=set(mine))
    return now | changed_fields(request.name, base=dict(request.base), mine=mine, now=now)


async def pause(crew: Crew, request: r.PauseMission) -> Mission:
    def change(db: Connection) -> Mission:
        mission = missions.get(db, request.name)
        next_at = mission.next_at or next_run_time(mission.cron, mission.timezone, time.time())
        return missions.update(db, mission.name, next_at=None if request.paused else next_at)

    return await crew.store.write(change)


async def run(crew: Crew, request: r.RunMission) -> Mission:
    create = _prepare_run(crew, await crew.store.read(missions.get, request.name))
    cap = crew.settings().daily
    return await crew.store.write(
        lambda db: missions.run(db, missions.get(db, request.name), create, cap, time.time())
    )


async def remove(crew: Crew, request: r.RemoveMission) -> results.Acknowledged:
    def delete(db: Connection) -> None:
        db.execute(tables.missions.delete().filter_by(name=missions.get(db, request.name).name))

    await crew.store.write(delete)
    return results.Acknowledged()


async def run_due_mission(crew: Crew, mission: Mission, now: float) -> None:
    """Start a scheduled run, or note why it was skipped.

    The same transaction moves the schedule past `now`, so each scheduled time starts one run.
    """
    cap = crew.settings().daily
    next_at = None  # which pauses the mission, if its schedule is no longer valid

    def advance(db: Connection, action: Callable[[Connection], object]) -> None:
        if missions.find_all(db, name=mission.name) == [
            mission
        ]:  # not edited, or run by another worker
            action(db)
            missions.update(db, mission.name, next_at=next_at)

    try:
        next_at = next_run_time(mission.cron, mission.timezone, now)
        create = _prepare_run(crew, mission)
        await crew.store.write(advance, lambda db: missions.run(db, mission, create, cap, now))
    except StorageError:
        raise  # the mission stays due
    except (ParleyError, OSError) as problem:
        note = storable(f"Skipped. {problem}")
        await crew.store.write(advance, lambda db: missions.update(db, mission.name, note=note))


def _prepare_run(crew: Crew, mission: Mission | r.SaveMission) -> Callable[[Connection], str]:
    """Check that the mission can run, and return a function that creates its session."""
    if mission.thread:
        channel, _, conversation = mission.thread.partition(":")
        if channel not in (known := crew.settings().channels):
            raise UsageError(
                f"{mission.thread!r} is not CHANNEL:CONVERSATION for a channel in your config.",
                f"It has {', '.join(known) or 'none'}.",
            )
        if not known[channel].allows_conversation(conversation):
            raise UsageError(
                f"{channel} may not talk in {conversation!r}.",
                f"Write {channel}:ID, with an id from its `allow` or `groups`.",
            )
    start = r.Start(
        persona=mission.persona, task=mission.prompt, folder=mission.folder, title=mission.name
    )
    return prepare_session(crew, start, mission.thread)


OPERATIONS: dict[type, Callable[[Crew, Any], Awaitable[Any]]] = {
    r.ListMissions: list_missions,
    r.SaveMission: save,
    r.PauseMission: pause,
    r.RunMission: run,
    r.RemoveMission: remove,
}
