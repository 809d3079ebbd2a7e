import asyncio
import re
import subprocess
import sys
from inspect import getsource
from pathlib import Path

import pytest

from parley import api
from parley.adapters import fake
from parley.api import (
    AgentError,
    AsyncParley,
    ConverseRequest,
    FakeAgent,
    Parley,
    ReviewRequest,
    Selection,
    UsageError,
)
from tests.support.command import configure, wait_until
from tests.support.editing import add_editor, writing
from tests.support.platforms import posix_only
from tests.support.samples import AGREE, LEAK, VERDICT, findings, plan

EXAMPLE = Path(__file__).parents[1] / "examples" / "smallest_fix.py"


@posix_only("grep")
def test_the_example(project):
    add_editor("ann", writing("n", "yes, at length"))
    add_editor("bob", writing("n", "yes"))
    add_editor("cat", writing("n", "no"))
    printed = subprocess.check_output([sys.executable, EXAMPLE, "Do.", "grep yes n"], cwd=project)
    assert (printed, (project / "n").read_text()) == (b"Applied the patch of bob.\n", "yes")


def test_fake_agents_do_every_job_and_touch_nothing_of_the_users(project, agents, home):
    agents.add("real")
    configure('panel = ["real"]')
    ann = FakeAgent("ann", findings(LEAK), edits={"new/file": "text"})
    bob = FakeAgent("bob", lambda prompt: VERDICT if "judge" in prompt else "STANDS: it does")
    with Parley(project, agents=[ann, bob]) as parley:
        assert parley.ask("Why?", "bob").answer == "STANDS: it does"
        fused = parley.fuse("Why?", judge="bob")
        assert (fused.answer, parley.result(fused.run)) == ("Use a with block.", fused)
        assert parley.follow_up(fused.run, "Sure?").status == "complete"
        assert parley.review("ledger.py", panel=("ann",)).findings[0].start_line == 5
        (leak,) = parley.findings()
        for close in (parley.mark_fixed, parley.dismiss):
            close(leak)
            assert parley.findings() == []
            assert parley.restore(leak.id).is_open
        verified = ReviewRequest(selections=[Selection(path="ledger.py")], panel="ann", verify=True)
        assert parley.run(verified).findings[0].verifier == "bob"
        assert len(parley.run(ConverseRequest(prompt="Talk.", turns=2)).turns) == 2
        assert not (project / "new").exists()
        assert parley.apply(parley.compare("Do.", write=True).run).target == "ann"
        with pytest.raises(UsageError, match="no agent called"):
            parley.ask("Why?", "real")
    assert (project / "new/file").read_text() == "text"
    assert (agents.started("real"), list(home.glob("parley/*.db"))) == (0, [])


async def test_a_failure_is_part_of_the_result_and_can_be_retried(project):
    async def refuse(prompt):
        raise AgentError("not_logged_in", "No login.", "Log in.")

    ann, events = FakeAgent("ann", refuse), []
    with AsyncParley(project, agents=[ann], on_event=lambda *both: events.append(both)) as parley:
        failed = await parley.ask("Why?")
        assert failed.attempts[0].failure == "not_logged_in"
        ann.reply = "Because."
        result = await parley.retry(failed.run)
    assert [event.type for run, event in events if run == result.run] == [
        *("status", "attempt", "text", "attempt", "status")
    ]


def test_a_retry_can_name_a_substitute(project):
    ann = FakeAgent("ann", "")
    with Parley(project, agents=[ann, FakeAgent("bob", "So.")]) as parley:
        result = parley.retry(parley.ask("Why?", "ann"), substitute="bob")
    assert (result.answer, result.panel, len(ann.prompts)) == ("So.", ["bob"], 1)


async def test_cancelling_a_call_ends_its_agents_and_keeps_their_words(project, agents):
    agents.add("ann", ["So far", "."], gate=True)
    heard = asyncio.Queue()
    with AsyncParley(project, on_event=lambda r, e: e.type == "text" and heard.put_nowait(r)) as p:
        call = asyncio.create_task(p.ask("Why?"))
        run = await heard.get()
        call.cancel()
        await asyncio.wait([call])
        result = await p.result(run)
    assert (result.status, result.attempts[0].text) == ("cancelled", "So far")
    wait_until(lambda: not agents.alive())


async def test_a_running_debate_can_be_found_and_steered(project, agents):
    agents.add("ann", turns=[[plan("First."), "\n"], AGREE])
    agents.add("bob", AGREE)
    heard = asyncio.Queue()
    with AsyncParley(project, on_event=lambda r, e: e.type == "text" and heard.put_nowait(r)) as p:
        call = asyncio.create_task(p.debate("How?", "ann", "bob"))
        await heard.get()
        (running,) = await p.runs()
        await p.steer(running.run, "Mind the backups.")
        agents.release("ann")
        assert (await call).agreed
    assert "Mind the backups." in "".join(agents.prompts("bob"))


def test_a_listeners_error_is_the_callers(project):
    client = Parley(project, agents=[FakeAgent("ann", "Hi.")], on_event=lambda _, e: e.text)
    with client, pytest.raises(AttributeError):
        client.ask("Why?")


async def test_the_blocking_client_in_an_event_loop_names_the_other(project):
    with Parley(project, agents=[]) as parley, pytest.raises(UsageError, match="AsyncParley"):
        parley.ask("Why?")


def test_the_smallest_agent_needs_only_what_is_exported():
    imports = re.search(r"from parley.adapters.base import \((.*?)\)", getsource(fake), re.DOTALL)
    needed = set(re.findall(r"\w+", imports[1]))
    assert "Spec" in needed
    assert needed <= set(api.__all__)


def test_an_agent_keeps_the_released_members_that_a_plugin_may_override():
    # After a rename, Parley would silently ignore the plugin's override.
    attributes = "name title vendor aliases setup shim shim_is_headless opening"
    abilities = "can_edit multi_turn supervisable toolless"
    methods = "status diagnose models provided route invocation startup open"
    members = {*dir(api.Agent), *api.Agent.__annotations__}
    assert set(f"{attributes} {abilities} {methods}".split()) - members == set()
