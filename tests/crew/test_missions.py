"""Schedules, and what becomes of each tick."""

import shutil
import time
from contextlib import closing
from datetime import datetime

import anyio
import pytest

from parley.core.errors import UsageError
from parley.core.process import background
from parley.crew import personas
from parley.crew import requests as r
from parley.crew.context import Crew
from parley.crew.daemon import scheduler
from parley.crew.errors import ConflictError
from parley.crew.operations.missions import run_due_mission
from parley.crew.operations.registry import perform
from parley.crew.personas import Persona
from parley.crew.schedule import next_run_time
from parley.crew.settings import crew_settings
from parley.crew.state import missions, rows
from parley.crew.store import CrewStore
from tests.support.crew import gate, say, set_config
from tests.support.hub import postgres

HOUR = 3600


@pytest.mark.parametrize(
    ("cron", "after", "ticks"),
    [
        ("30 2 * * *", "03-27T12:00+01", ["03-28T03:00+02", "03-29T02:30+02"]),
        ("30 2 * * *", "10-30T12:00+02", ["10-31T02:30+02", "11-01T02:30+01"]),
        ("30 2 * * *", "10-31T02:10+01", ["11-01T02:30+01"]),
        ("0,30 2 * * *", "03-28T01:00+01", ["03-28T03:00+02", "03-29T02:00+02"]),
        ("0 * * * *", "10-31T01:30+02", ["10-31T02:00+02", "10-31T02:00+01", "10-31T03:00+01"]),
        ("*/15 * * * *", "06-01T10:14:59.9+02", ["06-01T10:15+02", "06-01T10:30+02"]),
        ("0 9 * * mon-fri", "06-04T09:00:07+02", ["06-07T09:00+02"]),
    ],
)
def test_ticks_in_paris(cron, after, ticks):
    times = [datetime.fromisoformat(f"2027-{text}").timestamp() for text in (after, *ticks)]
    assert [next_run_time(cron, "Europe/Paris", each) for each in times[:-1]] == times[1:]


class Bench:
    """A crew with no worker, so that a session stays as a tick leaves it."""

    def __init__(self, crew, project):
        self.crew, self.project = crew, project

    def do(self, request):
        return perform(self.crew, request)

    def save(self, **fields):
        usual = {"name": "sweep", "cron": "0 * * * *", "timezone": "UTC", "prompt": "Sweep"}
        return self.do(r.SaveMission(**usual | {"folder": str(self.project)} | fields))

    def get(self, name="sweep"):
        return self.crew.store.read(missions.get, name)

    async def tick(self, late=0):
        mission = await self.get()
        await run_due_mission(self.crew, mission, mission.next_at + late)
        return await self.get()

    def finish(self, mission):
        return self.crew.store.write(rows.update, mission.session, state="Dormant", wake_at=None)

    async def messages(self):
        sessions = (await self.do(r.ListSessions())).sessions[::-1]
        logs = [(await self.do(r.Show(session=each.id))).entries for each in sessions]
        return [[f"{e.sender} {e.text}" for e in log if e.kind == "message"] for log in logs]


@pytest.fixture
async def bench(cast, project):
    with closing(Crew("")) as crew:
        yield Bench(crew, project)


SWEEP = "mission:sweep Sweep"


@pytest.mark.parametrize(("reuse", "logs"), [(False, [[SWEEP], [SWEEP]]), (True, [[SWEEP] * 2])])
async def test_late_and_missed_ticks_make_one_run_and_no_drift(bench, reuse, logs):
    due = (await bench.save(reuse=reuse)).next_at
    await bench.finish(first := await bench.tick(late=7))
    second = await bench.tick(late=50.5 * HOUR)
    assert (first.last_at, first.next_at, second.next_at) == (due + 7, due + HOUR, due + 52 * HOUR)
    assert await bench.messages() == logs


async def test_runs_do_not_overlap(bench):
    await bench.save()
    first, second = await bench.tick(), await bench.tick()
    assert second.note.startswith(f"Skipped. Its last run, lead#{first.session}, is not over.")
    assert (second.last_at, second.next_at) == (first.last_at, first.next_at + HOUR)
    with pytest.raises(UsageError, match="is not over"):
        await bench.do(r.RunMission(name="sweep"))
    assert await bench.messages() == [[SWEEP]]


@pytest.mark.parametrize(
    ("mishap", "words"),
    [
        (lambda _: set_config(crew={"daily": {"turns": 0}}), "cap of 0 turns"),
        (lambda _: set_config(crew={"channels": {}}), "for a channel in your config"),
        (lambda at: set_config(crew={"channels": {"chat": {"folder": str(at)}}}), "talk in '7'"),
        (lambda _: personas.remove("janitor"), "no persona called 'janitor'"),
        (shutil.rmtree, "is not a folder"),
    ],
)
async def test_a_tick_that_cannot_run_says_why(bench, project, mishap, words):
    personas.save(Persona(name="janitor"))
    set_config(crew={"channels": {"chat": {"folder": str(project), "allow": [7]}}})
    saved = await bench.save(persona="janitor", thread="chat:7")
    mishap(project)
    skipped = await bench.tick()
    assert words in skipped.note
    assert (skipped.next_at, await bench.messages()) == (saved.next_at + HOUR, [])


async def test_a_schedule_that_can_no_longer_be_read_pauses_its_mission(bench):
    await bench.save()
    await bench.crew.store.write(missions.update, "sweep", timezone="Europe/Atlantis")
    paused = await bench.tick()
    assert (paused.paused, "no time zone" in paused.note) == (True, True)


async def test_a_session_is_not_reused_once_it_is_stopped_deleted_or_unfit(bench):
    await bench.save(reuse=True)
    await bench.do(r.Stop(session=(stopped := (await bench.tick()).session)))
    await bench.finish(second := await bench.tick())
    assert second.note == f"Started a new session, as lead#{stopped} was stopped."
    assert (await bench.do(r.Show(session=stopped))).session.state == "Done"

    await bench.do(r.Delete(session=second.session))
    await bench.finish(await bench.tick())
    await bench.save(reuse=True, persona="perf", base=await bench.get())
    assert (await bench.do(r.Show(session=(await bench.tick()).session))).session.persona == "perf"
    assert await bench.messages() == [[SWEEP]] * 3


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"name": "sweep"}, "already a mission"),
        ({"cron": "daily"}, "five fields"),
        ({"cron": "* * * * * *"}, "five fields"),
        ({"cron": "61 * * * *"}, "bad minute"),
        ({"cron": "0 0 30 2 *"}, "bad day-of-month"),
        ({"cron": "0 0 */31 * 1#2"}, "No time ever"),
        ({"timezone": "Europe"}, "no time zone"),
        ({"timezone": "../Paris"}, "no time zone"),
        ({"persona": "nobody"}, "no persona"),
        ({"folder": "here"}, "not an absolute path"),
        ({"thread": "chat:7"}, "It has none"),
    ],
)
async def test_a_mission_that_could_not_run_is_refused(bench, fields, words):
    saved = await bench.save()
    with pytest.raises(UsageError, match=words):
        await bench.save(**{"name": "other"} | fields)
    assert (await bench.do(r.ListMissions())).missions == [saved]


async def test_pausing_editing_running_and_removing(bench):
    saved = await bench.save()
    await bench.do(r.PauseMission(name="sweep"))
    await run_due_mission(bench.crew, saved, saved.next_at)  # as one that had already seen it would
    edited = await bench.save(prompt="Dust", base=saved)
    assert (edited.paused, edited.next_at) == (True, None)
    assert (await bench.do(r.RunMission(name="sweep"))).paused
    assert (await bench.do(r.PauseMission(name="sweep", paused=False))).next_at >= saved.next_at
    await bench.do(r.RemoveMission(name="sweep"))
    assert await bench.messages() == [["mission:sweep Dust"]]
    with pytest.raises(UsageError, match="no mission called 'sweep'"):
        await bench.do(r.RunMission(name="sweep"))


async def test_an_edit_keeps_changes_made_elsewhere_and_revives_nothing(bench):
    base = await bench.save()
    await bench.save(base=base, cron="5 4 * * *", persona="perf")
    both = await bench.save(base=base, prompt="Dust")
    assert (both.cron, both.persona, both.prompt) == ("5 4 * * *", "perf", "Dust")
    assert both.next_at % (24 * HOUR) == 4 * HOUR + 300
    with pytest.raises(ConflictError, match="The prompt of sweep changed"):
        await bench.save(base=base, prompt="Mop", reuse=True)
    assert await bench.get() == both
    await bench.do(r.RemoveMission(name="sweep"))
    with pytest.raises(ConflictError, match="has been removed"):
        await bench.save(base=both)
    assert (await bench.do(r.ListMissions())).missions == []


async def test_a_persona_is_not_removed_from_under_its_missions(bench):
    for name in ("janitor", "perf"):
        personas.save(Persona(name=name))
    saved = await bench.save(persona="janitor")
    with pytest.raises(UsageError, match="These missions need janitor: sweep"):
        await bench.do(r.RemovePersona(name="janitor"))
    await bench.save(base=saved, persona="perf")
    for name in ("janitor", "perf"):
        await bench.do(r.RemovePersona(name=name))
    assert (personas.origin("janitor"), personas.origin("perf")) == (None, "built in")


async def test_a_clock_that_jumps_is_noticed(bench, monkeypatch):
    """As after a laptop's sleep, in which timers stand still."""
    monkeypatch.setattr(scheduler, "MAX_SLEEP_SECONDS", 0.01)
    due, clock = (await bench.save(cron="0 0 1 1 *")).next_at, iter([time.time()])
    monkeypatch.setattr(scheduler, "time", type("Clock", (), {"time": lambda: next(clock, due)}))
    revision = bench.crew.changes.revision
    async with background() as tasks:
        tasks.start_soon(scheduler.run_missions, bench.crew)
        await bench.crew.changes.wait(revision)
    assert (await bench.get()).last_at == due


async def test_two_workers_take_a_tick_once(cast, project):
    with postgres() as url:
        set_config(crew={"database": url})
        with closing(Crew("")) as one, closing(Crew("")) as other:
            due = await (bench := Bench(one, project)).save()
            async with anyio.create_task_group() as tasks:
                for crew in (one, other):
                    tasks.start_soon(run_due_mission, crew, due, due.next_at)
            assert (await bench.get()).note == "Started a new session."
            assert await bench.messages() == [[SWEEP]]
            assert "is not over" in (await bench.tick()).note


def test_a_tick_missed_in_downtime_runs_once_though_the_daemon_is_killed(daemon, cast, project):
    cast.on("lead", "Sweep", gate("sweeping"), say("Swept."))
    (gone := project.with_name("gone")).mkdir()
    for name, folder in (("broken", gone), ("sweep", project)):
        daemon.SaveMission(
            name=name, cron="0 0 1 1 *", timezone="UTC", prompt="Sweep", folder=str(folder)
        )
    daemon.kill()
    gone.rmdir()
    with closing(CrewStore(crew_settings().database_location)) as store, store.writing() as db:
        missions.update(db, "broken", next_at=1)
        missions.update(db, "sweep", next_at=2)
    daemon.start()
    cast.reaches("sweeping")
    daemon.kill()
    daemon.start()
    cast.open("sweeping")

    broken, sweep = daemon.ListMissions().missions
    assert "is not a folder" in broken.note
    assert sweep.next_at > time.time()
    assert daemon.reaches(sweep.session, "Dormant").session.result == "Swept."
    assert daemon.messages(sweep.session) == [("mission:sweep", "task", "Sweep")]
    assert len(daemon.ListSessions().sessions) == 1
