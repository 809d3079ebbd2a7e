"""How soon a parked session wakes, and what parked sessions cost.

A real daemon, and a scripted agent that parks each session on a question. A wake is timed from
before the answer is sent: to the transaction that begins the turn, and to the moment at which a new
agent process has read its whole prompt.
"""

import statistics
import time
from contextlib import closing, nullcontext

import psutil
from sqlalchemy import func, select

from benchmarks.bench import Bench, milliseconds, row
from parley.crew.settings import crew_settings
from parley.crew.store import CrewStore
from parley.crew.tables import spending
from tests.support.command import wait_until
from tests.support.crew import Cast, Daemon, set_config, tool
from tests.support.hub import postgres

PARKED = 1000
WAKES = 100
IDLE_SECONDS = 30


def _park(daemon: Daemon) -> None:
    for number in range(PARKED):
        daemon.task(f"Park {number}")
    wait_until(lambda: time.sleep(1) or daemon.Status().states == {"AwaitingHuman": PARKED}, 900)


def _share_of_a_core(daemon: Daemon) -> float:
    process = psutil.Process(daemon.process.pid)
    before = sum(process.cpu_times()[:2])
    time.sleep(IDLE_SECONDS)
    return (sum(process.cpu_times()[:2]) - before) / IDLE_SECONDS


def _wakes(bench: Bench, daemon: Daemon, cast: Cast) -> tuple[list[float], list[float]]:
    sent = {}
    for ask in bench.chance.sample(daemon.Inbox().asks, WAKES):
        sent[ask.session] = time.time()
        daemon.Answer(ask=ask.id, text="Go on.")
        time.sleep(0.2)  # asking how it is going would slow it down
        daemon.reaches(ask.session, "Dormant")
    latest = select(spending.c.session, func.max(spending.c.at)).group_by(spending.c.session)
    with closing(CrewStore(crew_settings().database_location)) as store, store.reading() as db:
        running = dict(db.execute(latest).all())
    prompted = {note["session"]: note["at"] for note in cast.notes("began")}
    return (
        [running[session] - at for session, at in sent.items()],
        [prompted[session] - at for session, at in sent.items()],
    )


def _spread(seconds: list[float]) -> str:
    centiles = statistics.quantiles(seconds, n=100)
    return f"{centiles[49] * 1000:.0f}, {centiles[94] * 1000:.0f} ms"


def main(bench: Bench) -> None:
    columns = []
    for name, database in (("SQLite", nullcontext()), ("PostgreSQL", postgres())):
        cast = Cast(bench.home / name)
        cast.on("lead", "Park", tool("ask_human", question="Shall I?"))
        with database as url:
            set_config(crew={"daily": {"turns": 10 * PARKED}} | ({"database": url} if url else {}))
            with Daemon(bench.home, bench.project) as daemon:
                _park(daemon)
                idle = _share_of_a_core(daemon)
                megabytes = psutil.Process(daemon.process.pid).memory_info().rss / 1e6
                listing = min(milliseconds(daemon.ListSessions) for _ in range(bench.rounds))
                wakes = map(_spread, _wakes(bench, daemon, cast))
        columns.append([name, f"{idle:.2%}", f"{megabytes:.0f} MB", *wakes, f"{listing:.0f} ms"])
    titles = [
        f"with {PARKED:,} parked sessions",
        "share of a core, at rest",
        "resident memory",
        "answer to Running (median, p95)",
        "answer to prompt read (median, p95)",
        "listing the latest 100",
    ]
    for title, *cells in zip(titles, *columns, strict=True):
        row(title, *cells)
