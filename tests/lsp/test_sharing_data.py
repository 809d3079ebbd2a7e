"""Two editors and a terminal, each a process of its own, use one data folder at once."""

import json

import pytest

from tests.support.command import PARLEY
from tests.support.editor import editor_on, until
from tests.support.samples import DIVISION, LEAK, LEAK_REWORDED, findings

pytestmark = pytest.mark.slow


async def test_runs_findings_dismissals_and_cancelling_are_shared(project, agents, parley):
    agents.add("ann", findings(LEAK), gate=True)
    agents.add("bob", findings(LEAK_REWORDED), gate=True)
    agents.add("cy", findings(LEAK, DIVISION), gate=True)
    async with (
        editor_on(project, command=PARLEY) as one,
        editor_on(project, command=PARLEY) as two,
    ):
        uri = one.open(project / "ledger.py")  # the other has only its folder open

        async def both_show(*wanted):
            await one.shows(uri, *wanted)
            return await two.shows(uri, *wanted)

        # Three reviews of one file run together, and end together. No vote is lost.
        first = await one.command("review", uri=uri, panel=["ann"], wait=False)
        second = await two.command("review", uri=uri, panel=["bob"], wait=False)
        with parley.start("review", "ledger.py", "--panel", "cy", "--format", "json") as terminal:
            await until(lambda: all(map(agents.prompts, ("ann", "bob", "cy"))))
            for runs in (await one.command("runs"), await two.command("runs"), parley.json("runs")):
                assert [run["status"] for run in runs] == ["running"] * 3
            for name in ("ann", "bob", "cy"):
                agents.release(name)
            ended = [
                await two.command("result", run=first["run"], wait=True),
                await one.command("result", run=second["run"], wait=True),
                json.loads(terminal.communicate()[0]),
            ]
        assert [(result["status"], result["notes"]) for result in ended] == [("complete", [])] * 3
        leak, division = (shown.data["id"] for shown in await both_show((4, 3), (9, 1)))

        await one.command("dismiss", finding=leak)
        await both_show((9, 1))
        parley("findings", "dismiss", division)
        await both_show()
        await two.command("restore", finding=leak)
        await both_show((4, 3))
        assert [f["id"] for f in parley.json("findings", "--dismissed")["findings"]] == [division]

        # Each cancels the next one's run.
        agents.add("slow", fault="hang")
        asking = {"agent": "slow", "prompt": "Why?", "wait": False}
        ones, twos = [(await editor.command("ask", **asking))["run"] for editor in (one, two)]
        with parley.start("ask", "Why?", "-h", "slow") as terminal:
            await until(lambda: len(agents.prompts("slow")) == 3)
            await two.command("cancel", run=(await two.command("runs"))[0]["run"])
            terminal.communicate()
        assert terminal.returncode == 130
        assert (await one.command("cancel", run=twos))["status"] == "cancelled"
        parley("runs", "cancel", ones)
        assert (await one.command("result", run=ones, wait=True))["status"] == "cancelled"
        await until(lambda: not agents.alive())
