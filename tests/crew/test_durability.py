"""Killing the daemon loses nothing, and repeats nothing that had finished."""

import os
import signal
import sys
from collections import Counter
from contextlib import ExitStack, closing, contextmanager

import psutil
import psycopg
import pytest

from parley.core.errors import ParleyError
from parley.crew import tables
from parley.crew.daemon import cluster
from parley.crew.store import CrewStore
from tests.support.command import wait_until
from tests.support.crew import Daemon, gate, run, say, set_config, todos, tool
from tests.support.hub import postgres

pytestmark = pytest.mark.slow


def restart(daemon):
    daemon.kill()
    daemon.start()


def test_a_job_finishes_though_the_daemon_is_killed_in_every_state(daemon, cast, project):
    plan = todos("Check", "Ship"), tool("delegate", expert="security", task="Check it")
    cast.on("lead", "Hello", say("Ready."))
    cast.on("lead", "Release", *plan, gate("planning"), say("Delegated."))
    cast.on("security", "Check it", gate("checking"), say("It is safe."))
    cast.on("lead", "It is safe", tool("ask_human", question="Which version?"))
    cast.on("lead", "Answer: 2.0", run("echo shipped >> log"))
    cast.on("lead", "Approved", run("echo shipped >> log"), todos("Check.", "Ship"))
    cast.on("lead", "Nothing", todos("Check.", "Ship."), say("Released."))
    lead, killed_in = daemon.task("Hello"), []

    def kill_in(state):
        daemon.reaches(lead, state)
        killed_in.append(state)
        restart(daemon)

    kill_in("Dormant")
    daemon.Send(session=lead, text="Release")
    agent = cast.reaches("planning")
    kill_in("Running")
    wait_until(lambda: not psutil.pid_exists(agent["pid"]))
    cast.open("planning")
    cast.reaches("checking")
    kill_in("AwaitingPeer")
    cast.open("checking")
    kill_in("AwaitingHuman")
    daemon.Answer(ask=daemon.asked().id, text="2.0")
    kill_in("AwaitingApproval")
    set_config(crew={"pause": 2})
    daemon.Decide(ask=daemon.asked().id, allow=True)
    wait_until(lambda: (s := daemon.Show(session=lead).session).todos[0].done and s.state == "Idle")
    killed_in.append("Idle")
    restart(daemon)
    kill_in("Done")

    assert len(set(killed_in)) == 7
    assert daemon.Show(session=lead).session.result == "Released."
    assert (project / "log").read_text().split() == ["shipped"]
    assert list(Counter(note["news"] for note in cast.notes("ended")).values()) == [1] * 7
    _, expert = daemon.ListSessions().sessions
    assert daemon.messages(expert.id) == [("lead", "delegate", "Check it")]
    whys = [why for _, why, _ in daemon.messages(lead)]
    assert whys == ["task", "message", "result", "answer", "approval"]


@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_an_approved_command_that_was_cut_off_is_asked_about_again(daemon, cast, project, ending):
    cast.on("lead", "Approved", run("echo paid >> log"), gate("paid"))
    cast.on("lead", "Pay", run("echo paid >> log"))
    session = daemon.task("Pay")
    daemon.Decide(ask=daemon.reaches(session, "AwaitingApproval").asks[0].id, allow=True)
    agent = cast.reaches("paid")
    getattr(daemon.process, ending)()
    daemon.process.wait()
    wait_until(lambda: not psutil.pid_exists(agent["pid"]))
    cast.open("paid")

    (again,) = daemon.start().reaches(session, "AwaitingApproval").asks
    assert "may have run" in again.text
    assert (project / "log").read_text().split() == ["paid"]


def check_a_turn_outlasts(outage, daemon, cast):
    delegate = tool("delegate", expert="perf", task="Measure")
    cast.on("lead", "Go\n", delegate, gate("going"), ("read", "ledger.py"), say("Sent."))
    cast.on("perf", "Measure", say("Fast."))
    lead = daemon.task("Go")
    cast.reaches("going")
    with outage:
        cast.open("going")
        wait_until(lambda: cast.notes("ended"))
        with pytest.raises(ParleyError, match="Cannot use"):
            daemon.Send(session=lead, text="Refused")
    log = daemon.reaches(lead, "Dormant").entries
    assert daemon.messages(lead) == [("user", "task", "Go"), ("perf", "result", "Fast.")]
    assert [entry.kind for entry in log[:4]] == ["message", "tool", "reply", "event"]
    assert [note["persona"] for note in cast.notes("began")] == ["lead", "perf", "lead"]


@contextmanager
def full_disk(daemon):
    process = psutil.Process(daemon.process.pid)
    usual = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (4096, usual[1]))  # room for its log, and no page
    yield
    process.rlimit(psutil.RLIMIT_FSIZE, usual)


@pytest.mark.skipif(sys.platform != "linux", reason="It sets another process's limits")
def test_a_turn_outlasts_a_full_disk(daemon, cast):
    check_a_turn_outlasts(full_disk(daemon), daemon, cast)


@pytest.fixture(scope="module")
def server():
    with postgres() as url, psycopg.connect(url, autocommit=True) as admin:
        yield url, admin


@pytest.fixture
def url(server):
    """That of an empty PostgreSQL database."""
    url, admin = server
    admin.execute("create database crew")
    yield url.replace("/postgres?", "/crew?")
    admin.execute("drop database crew (force)")


@contextmanager
def unreachable(server):
    _, admin = server
    admin.execute("alter database crew allow_connections false")
    admin.execute("select pg_terminate_backend(pid) from pg_stat_activity where datname = 'crew'")
    yield
    admin.execute("alter database crew allow_connections true")


@pytest.fixture
def workers(home, project, cast, url):
    """Starts a daemon with a home of its own, on one PostgreSQL database."""
    with ExitStack() as stack:
        set_config(crew={"takeover": 2})

        def start(name):
            (folder := home / name).mkdir()
            (folder / "config.toml").write_bytes((home / "parley" / "config.toml").read_bytes())
            variables = {"PARLEY_HOME": str(folder), "PARLEY_CREW_DATABASE": url}
            return stack.enter_context(Daemon(folder, project, **variables))

        yield start


def test_a_turn_outlasts_a_restart_of_the_database(workers, cast, server):
    set_config(crew={"takeover": 60})
    check_a_turn_outlasts(unreachable(server), workers("only"), cast)


def test_a_worker_that_loses_the_database_ends_its_agent_and_can_be_closed(workers, cast, server):
    cast.on("lead", "Stay", gate("never"))
    (worker := workers("only")).task("Stay")
    agent = cast.reaches("never")
    with unreachable(server):
        wait_until(lambda: not psutil.pid_exists(agent["pid"]))
        worker.process.terminate()
        assert worker.process.wait(60) == 0


def test_a_worker_that_was_cut_off_itself_declares_no_other_dead(url):
    both = {"one", "other"}
    with closing(CrewStore(url)) as store:

        def fall_silent(**who):
            with store.writing() as db:
                db.execute(tables.workers.update().filter_by(**who).values(seen=0))

        def living_after_a_beat(name):
            cluster.record_heartbeat(store, name, 600)
            with store.reading() as db:
                return cluster.live_workers(db)

        assert (living_after_a_beat("one"), living_after_a_beat("other")) == ({"one"}, both)
        fall_silent()
        assert living_after_a_beat("one") == both
        fall_silent(id="other")
        assert living_after_a_beat("one") == {"one"}


def test_a_worker_that_was_declared_dead_is_listed_again_before_it_takes_a_turn(workers, cast, url):
    set_config(crew={"takeover": 3600})  # so that no regular heartbeat lists it
    cast.on("lead", "Stay", gate("never"))
    worker = workers("only")
    worker.reaches(worker.task("Hello"), "Dormant")
    with closing(CrewStore(url)) as store:
        with store.writing() as db:
            db.execute(tables.workers.delete())
        worker.task("Stay")
        cast.reaches("never")
        with store.reading() as db:
            assert len(cluster.live_workers(db)) == 1


def test_a_second_worker_takes_over_from_a_killed_one(workers, cast):
    cast.on("lead", "Go\n", tool("delegate", expert="perf", task="Measure"), gate("going"))
    cast.on("perf", "Measure", say("Fast."))
    first = workers("first")
    lead = first.task("Go")
    assert "PARLEY_CREW_DATABASE" not in psutil.Process(cast.reaches("going")["pid"]).environ()
    second = workers("second")
    first.kill()
    wait_until(lambda: len(cast.notes("waiting")) == 2)
    cast.open("going")

    second.reaches(lead, "Dormant")
    assert second.messages(lead) == [("user", "task", "Go"), ("perf", "result", "Fast.")]
    assert [note["persona"] for note in cast.notes("ended")] == ["lead", "perf", "lead"]


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot freeze a process by signal")
def test_workers_share_turns_and_one_that_was_frozen_adds_nothing(workers, cast):
    cast.on("lead", "Go\n", tool("delegate", expert="perf", task="Measure"), gate("going"))
    first = workers("first")
    lead = first.task("Go")
    stale = cast.reaches("going")
    second = workers("second")
    first.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: len(cast.notes("waiting")) == 2)
    cast.open("going")
    second.reaches(lead, "Dormant")
    first.process.send_signal(signal.SIGCONT)
    wait_until(lambda: not psutil.pid_exists(stale["pid"]))
    assert len(first.ListSessions().sessions) == 2

    many = [(first, second)[number % 2].task(f"Job {number}") for number in range(12)]
    assert [first.reaches(session, "Dormant").session.turn for session in many] == [1] * 12
