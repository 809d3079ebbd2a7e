"""Sessions at work, in a real daemon."""

import psutil
import pytest

from parley.core.errors import UsageError
from parley.crew import personas
from parley.crew.personas import Persona
from tests.support.command import wait_until
from tests.support.crew import gate, run, say, set_config, todos, tool


def test_open_todos_wake_a_session_until_the_work_is_done(daemon, cast):
    cast.on("lead", "Hello", say("Hello to you."))
    cast.on("lead", "Tidy up", todos("Sweep", "Dust"), say("Planned."))
    cast.on("lead", "Nothing", todos("Sweep.", "Dust."), say("Tidy."))
    session = daemon.task("Hello")
    assert daemon.reaches(session, "Dormant").session.result == "Hello to you."

    daemon.Send(session=session[:4], text="Tidy up")
    done = daemon.reaches(session, "Done")
    assert (done.session.turn, done.session.result) == (3, "Tidy.")
    last = cast.notes("began")[-1]["prompt"]
    assert all(known in last for known in ("Hello to you.", "Planned.", "- [ ] Dust"))

    daemon.Delete(session=session)
    assert (daemon.ListSessions().sessions, daemon.Status().today.turns) == ([], 3)


def test_children_work_at_once_and_their_results_are_read_together(daemon, cast):
    started = tool("delegate", expert="builder", task="Build"), tool("spawn", task="Count")
    cast.on("lead", "Share out", *started)
    cast.on("builder", "Build", gate("build"), say("Built."))
    cast.on("lead", "Count\n", gate("count"), say("Seven."))
    lead = daemon.task("Share out")
    cast.reaches("build"), cast.reaches("count")
    tree = daemon.ListSessions().sessions
    assert [(s.persona, s.parent, s.state, s.access) for s in tree] == [
        ("lead", None, "AwaitingPeer", "read"),
        ("builder", lead, "Running", "read"),  # its own is edit
        ("lead", lead, "Running", "read"),
    ]
    assert daemon.messages(tree[1].id) == [("lead", "delegate", "Build")]

    cast.open("build")
    daemon.reaches(tree[1].id, "Done")
    assert daemon.Show(session=lead).session.state == "AwaitingPeer"
    cast.open("count")
    assert daemon.reaches(lead, "Dormant").session.turn == 2
    assert daemon.messages(lead)[1:] == [
        ("builder", "result", "Built."),
        ("lead", "result", "Seven."),
    ]


def test_two_sessions_that_consult_each_other_both_get_an_answer(daemon, cast):
    both = [tool("delegate", expert=name, task="Compare notes") for name in ("perf", "security")]
    cast.on("lead", "Begin", *both)
    for one, other in (("perf", "security"), ("security", "perf")):
        asks = tool("consult", peer=other, question=f"What does {other} think?")
        cast.on(one, "Compare notes", gate("both"), asks)
        cast.on(one, "What does", say(f"{one} thinks so."))
    lead = daemon.task("Begin")
    wait_until(lambda: len(cast.notes("waiting")) == 2)
    cast.open("both")
    daemon.reaches(lead, "Dormant")
    _, perf, security = daemon.ListSessions().sessions
    assert ("security", "answer", "security thinks so.") in daemon.messages(perf.id)
    assert ("perf", "answer", "perf thinks so.") in daemon.messages(security.id)


def test_a_session_reaches_only_its_own_tree_and_its_allowed_tools(daemon, cast):
    personas.save(Persona(name="quiet", deny=["ask", "wiki"]))
    stranger = daemon.task("Rest")
    cast.on(
        "quiet",
        "Try",
        tool("send_message", to=stranger, text="Psst", why="gossip"),
        tool("ask_human", question="May I?"),
        tool("consult", peer="nobody", question="Who?"),
        tool("send_message", to="user", text="Halfway.", why="progress"),
    )
    quiet = daemon.reaches(daemon.task("Try", "quiet"), "Dormant")
    assert [note["failed"] for note in cast.notes("tool")] == [True, True, True, False]
    assert daemon.messages(stranger) == [("user", "task", "Rest")]
    assert (quiet.entries[-1].why, quiet.entries[-1].text) == ("to the user: progress", "Halfway.")


def test_a_session_cannot_steer_one_with_more_access_or_one_that_was_stopped(daemon, cast):
    personas.save(Persona(name="chief", access="edit"))
    experts = (tool("delegate", expert=name, task="Begin") for name in ("builder", "perf"))
    cast.on("chief", "Share out", *experts, tool("delegate", expert="security", task="Pry"))
    cast.on("perf", "Begin", gate("never"))
    chief = daemon.task("Share out", "chief")
    wait_until(lambda: cast.notes("ended", persona="security") and cast.notes("waiting"))
    _, builder, perf, security = (each.id for each in daemon.ListSessions().sessions)
    daemon.Stop(session=perf)
    writes = (tool("send_message", to=to, text="Edit", why="x") for to in (builder, perf, chief))
    cast.on("security", "Again", *writes, tool("consult", peer="builder", question="Edit?"))
    daemon.Send(session=security, text="Again")

    wait_until(lambda: len(daemon.ListSessions().sessions) == 5)
    mightier, stopped, parent, anew = (n["text"] for n in cast.notes("tool", persona="security"))
    assert ("more access" in mightier, "was stopped" in stopped) == (True, True)
    assert ("will be sent" in parent, "will start, with read access" in anew) == (True, True)
    assert daemon.messages(builder) == [("chief", "delegate", "Begin")]


def test_an_approval_is_for_one_exact_action_once(daemon, cast, project):
    cast.on("lead", "Approved", run("echo b >> ran"), run("echo a >> ran"), run("echo a >> ran"))
    cast.on("lead", "Denied", run("echo b >> ran"), say("Very well."))
    cast.on("lead", "Ship", run("echo a >> ran"))
    session = daemon.task("Ship")
    (first,) = daemon.reaches(session, "AwaitingApproval").asks
    assert (first.detail, (project / "ran").exists()) == ("echo a >> ran", False)
    with pytest.raises(UsageError, match="asks for an approval"):
        daemon.Answer(ask=first.id, text="yes")

    daemon.Decide(ask=first.id, allow=True)
    with pytest.raises(UsageError, match="already been settled"):
        daemon.Decide(ask=first.id, allow=True)
    others = daemon.reaches(session, "AwaitingApproval").asks
    assert [ask.detail for ask in others] == ["echo b >> ran", "echo a >> ran"]

    for ask in others:
        daemon.Decide(ask=ask.id, allow=False, reason="Enough.")
    assert daemon.reaches(session, "Dormant").asks == []
    assert (project / "ran").read_text().split() == ["a"]


def test_stopping_ends_the_agents_of_the_whole_tree(daemon, cast):
    cast.on("lead", "Go\n", todos("Wait"), tool("delegate", expert="perf", task="Measure"))
    cast.on("lead", "Again", todos("Wait."))
    cast.on("perf", "Measure", say("Measuring"), gate("never"))
    lead = daemon.task("Go")
    agent = cast.reaches("never")
    wait_until(lambda: daemon.Show(session=agent["session"]).draft == "Measuring")
    with pytest.raises(UsageError, match="Stop it first"):
        daemon.Delete(session=lead)

    daemon.Stop(session=lead)
    wait_until(lambda: not psutil.pid_exists(agent["pid"]))
    assert {(s.state, s.note) for s in daemon.ListSessions().sessions} == {("Done", "Stopped.")}
    daemon.Send(session=lead, text="Again")
    assert daemon.reaches(lead, "Done").session.turn == 2


def test_memory_and_the_wiki_outlast_a_session(daemon, cast, project):
    page = tool("wiki_write", name="deploys", text="# Deploys\n\nNever on Fridays.")
    cast.on("lead", "Learn", tool("remember", fact="The ledger rounds half to even."), page)
    cast.on("lead", "How does", tool("wiki_search", query="Fridays"))
    daemon.reaches(daemon.task("Learn"), "Dormant")
    daemon.reaches(daemon.task("How does the ledger round?"), "Dormant")
    assert "rounds half to even" in cast.notes("began")[-1]["prompt"]
    assert cast.notes("tool")[-1]["text"].startswith("deploys")
    assert daemon.PageHistory(name="deploys").revisions[0].author.startswith("lead#")

    (project / ".parley.toml").write_text('allowed_agents = ["actor"]')
    cast.on("lead", "Tell all", tool("wiki_write", name="plans", text="Confidential."))
    daemon.reaches(daemon.task("Tell all"), "Dormant")
    assert "limits which agents" in cast.notes("tool")[-1]["text"]
    assert [page.name for page in daemon.ListPages().pages] == ["deploys"]


def test_a_long_session_is_compacted_by_the_chosen_target_and_its_log_stays(daemon, cast, agents):
    agents.add("scribe", "## Goal\n\nRead the ledger.")
    set_config(crew={"context": 2000, "compactor": "scribe"})
    cast.on("lead", "First", ("read", "ledger.py"), say("early " * 400))
    cast.on("lead", "Second", say("Recent words."))
    session = daemon.task("First, with ghp_" + "a1B2" * 9)
    for text in ("Second", "Third"):
        daemon.reaches(session, "Dormant")
        daemon.Send(session=session, text=text)
    log = daemon.reaches(session, "Dormant").entries

    prompt, (summarised,) = cast.notes("began")[-1]["prompt"], agents.prompts("scribe")
    assert ("early" in summarised, "ghp_a1B2" in summarised) == (True, False)
    assert "Read the ledger.\n\n## Files read\n\n- ledger.py\n" in prompt
    assert ("early early" in prompt, "Recent words." in prompt) == (False, True)
    assert [entry.sender for entry in log if entry.kind == "brief"] == ["scribe"]
    assert ("early " * 400).strip() in [entry.text for entry in log]


def test_a_session_that_could_not_work_is_refused(daemon, agents, home, project):
    agents.add("plain")
    for fields, words in [
        ({"persona": "nobody"}, "no persona"),
        ({"folder": str(home)}, "Parley's own files"),
        ({"folder": "project"}, "not an absolute path"),
        ({"folder": str(project / "gone")}, "not a folder"),
        ({"access": "full"}, "cannot be given full"),
        ({"target": "plain"}, "cannot be made to ask"),
        ({"task": " "}, "task"),
        ({"task": "x" * 200_001}, "200,000 characters"),
    ]:
        with pytest.raises(UsageError, match=words):
            daemon.Start(**{"task": "Go", "folder": str(project)} | fields)
    (project / ".parley.toml").write_text('allowed_agents = ["plain"]')
    with pytest.raises(UsageError, match="allowed_agents"):
        daemon.task("Go")
    assert daemon.ListSessions().sessions == []
