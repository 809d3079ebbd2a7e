"""A crew that is left alone stops spending."""

from tests.support.command import wait_until
from tests.support.crew import gate, say, set_config, tool


def test_two_sessions_that_chatter_run_out_of_turns(daemon, cast):
    set_config(crew={"budget": {"turns": 3}})
    cast.on("lead", "Chat", tool("delegate", expert="perf", task="ping", wait=False))
    cast.on("lead", "", tool("send_message", to="perf", text="ping", why="habit"))
    cast.on("perf", "", tool("send_message", to="lead", text="pong", why="habit"))
    daemon.task("Chat")
    assert "budget of 3 turns" in daemon.asked().text
    wait_until(lambda: not daemon.Status().states.keys() & {"Running", "Idle"})
    assert daemon.Status().today.turns <= 6


def test_children_are_limited_in_number_and_depth(daemon, cast):
    set_config(crew={"budget": {"children": 1}})
    cast.on("lead", "Multiply", *[tool("spawn", task="Multiply")] * 2)
    daemon.reaches(daemon.task("Multiply"), "Dormant")
    assert len(daemon.ListSessions().sessions) == 4
    refusals = {note["text"].partition(".")[0] for note in cast.notes("tool", failed=True)}
    assert refusals == {
        "Your budget is 1 session",
        "You are too deep in the tree to start a session",
    }


def test_one_cap_covers_every_session(daemon, cast):
    set_config(crew={"daily": {"turns": 2}})
    started = [daemon.task(f"Task {number}") for number in range(5)]
    wait_until(lambda: sum("cap of 2 turns" in s.note for s in daemon.ListSessions().sessions) == 3)
    wait_until(lambda: daemon.Status().states == {"Dormant": 2, "Idle": 3})
    assert len(cast.notes("began")) == 2

    set_config(crew={"daily": {"turns": 3}})
    held = next(s for s in started if daemon.Show(session=s).session.state == "Idle")
    daemon.Send(session=held, text="Now")
    daemon.reaches(held, "Dormant")


def test_a_turn_that_fails_or_overruns_waits_for_a_human_and_has_no_effect(daemon, cast):
    cast.on("lead", "Mended", say("Thanks."))
    cast.on("lead", "Crash", tool("spawn", task="Never"), ("crash", "out of cheese"))
    cast.on("lead", "Hang", gate("never"))
    crashed = daemon.reaches(daemon.task("Crash"), "AwaitingHuman")
    assert "out of cheese" in crashed.asks[0].text
    assert len(daemon.ListSessions().sessions) == 1
    daemon.Send(session=crashed.session.id, text="Mended")
    assert daemon.reaches(crashed.session.id, "Dormant").asks == []

    set_config(crew={"turn_timeout": "300ms"})
    hung = daemon.reaches(daemon.task("Hang"), "AwaitingHuman")
    assert ("over 0.3 s" in hung.asks[0].text, hung.used.seconds >= 0.3) == (True, True)


def test_a_turn_sends_at_most_twenty_things(daemon, cast):
    set_config(crew={"daily": {"turns": 1}})
    note = tool("send_message", to="perf", text="More.", why="habit")
    cast.on("lead", "Go", tool("delegate", expert="perf", task="Wait", wait=False), *[note] * 20)
    daemon.task("Go")
    (refusal,) = wait_until(lambda: cast.notes("tool", failed=True))
    assert "may send 20 things" in refusal["text"]
