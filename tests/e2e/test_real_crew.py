"""A whole job, with a real agent CLI playing every persona."""

import re

import pytest

from parley.adapters.registry import BUILT_IN
from tests.support.crew import Daemon, set_config
from tests.support.mock_model import Script
from tests.support.real_clis import mcp_call, read_call, shell_call, write_call

pytestmark = [pytest.mark.sealed, pytest.mark.timeout(600)]


def playing(agent, project):
    def tool(name, **arguments):
        return mcp_call(agent, "crew", name, arguments)

    def plan(done):
        steps = ("Have it checked", "Release it")
        return tool("set_todos", todos=[{"text": step, "done": done} for step in steps])

    release = shell_call(agent, "echo 2.0 >> released", project)
    wipe = shell_call(agent, "rm ledger.py", project)
    parts = [
        (
            "lead",
            "Release the ledger",
            [plan(False), tool("delegate", expert="security", task="Check")],
        ),
        ("security", "Check", []),
        ("lead", "security has spoken", [tool("consult", peer="perf", question="Fast enough?")]),
        ("perf", "Fast enough?", []),
        ("lead", "perf has spoken", [tool("ask_human", question="Which version?")]),
        ("lead", "Answer: 2.0", [wipe]),
        ("lead", "Denied", [release]),
        ("lead", "Approved", [release, plan(True)]),
    ]

    def script(request):
        who = re.search(r"You are (\w+)#", request.text)
        news = request.text.rpartition("\n# New\n")[2][:300]
        for persona, cue, calls in parts if who else ():
            if persona == who[1] and cue in news:
                return Script(f"{persona} has spoken.", calls)
        return Script("Nothing to add.")

    return script


@pytest.mark.parametrize("name", [name for name, cli in BUILT_IN.items() if cli.supervisable])
def test_a_lead_plans_delegates_consults_asks_and_finishes(name, model, real_agents, home, project):
    set_config(default_agent=name)
    model.script = playing(name, project)
    with Daemon(home, project) as daemon:
        lead = daemon.task("Release the ledger")
        question = daemon.asked()
        assert question.text == "Which version?"
        daemon.Answer(ask=question.id, text="2.0")

        (wipe,) = daemon.reaches(lead, "AwaitingApproval").asks
        assert "rm ledger.py" in wipe.detail
        daemon.Decide(ask=wipe.id, allow=False)

        (release,) = daemon.reaches(lead, "AwaitingApproval").asks
        assert ("echo 2.0" in release.detail, (project / "released").exists()) == (True, False)
        daemon.Decide(ask=release.id, allow=True)

        done = daemon.reaches(lead, "Done")
        assert [todo.done for todo in done.session.todos] == [True, True]
        assert daemon.messages(lead)[1:3] == [
            ("security", "result", "security has spoken."),
            ("perf", "result", "perf has spoken."),
        ]
    assert (project / "ledger.py").exists()
    assert (project / "released").read_text() == "2.0\n"


@pytest.mark.parametrize(
    ("name", "access"),
    [("gemini", "edit"), ("codex", "edit"), ("codex", "full"), ("claude", "edit")],
)
def test_a_save_between_a_read_and_a_write_is_kept(name, access, model, real_agents, home, project):
    file, found = project / "notes.txt", []
    file.write_text("first\n")
    edit = {
        "claude": ("Edit", {"file_path": str(file), "old_string": "x", "new_string": "y"}),
        "codex": (
            "apply_patch",
            f"*** Begin Patch\n*** Update File: {file}\n@@\n-x\n+y\n*** End Patch",
        ),
        "gemini": (
            "replace",
            {"file_path": str(file), "old_string": "x", "new_string": "y", "instruction": "Do."},
        ),
    }[name]
    tries = 3 if name == "claude" else 2  # it refuses the first itself, without asking
    calls = [*[read_call(name, file), write_call(name, file)] * tries, edit]

    def script(request):
        if "Rewrite the notes" not in request.text.rpartition("\n# New\n")[2]:
            return Script("Nothing to add.")
        found.append(file.read_text())
        if len(found) == 2:  # the model has just been given what it read
            file.write_text("first\nthe user's\n")
        return Script("Done.", calls)

    model.script = script
    set_config(default_agent=name)
    with Daemon(home, project) as daemon:
        daemon.SavePersona(persona={"name": "writer", "access": access})
        session = daemon.task("Rewrite the notes", "writer")
        assert daemon.reaches(session, "Dormant").session.turn == 1
        assert found[2:4] == ["first\nthe user's\n"] * 2
        assert file.read_text().strip() == "y"
        changed = re.findall(r"(?m)^[-+]\w.*", daemon.Diff(session=session).diff)
        assert changed == ["-first", "-the user's", "+y"]
        daemon.Undo(session=session)
    assert file.read_text() == "first\nthe user's\n"
