import asyncio

import pytest

from parley.api import FakeAgent, Parley
from parley.core.errors import ParleyError, UsageError
from parley.engine.requests import FuseRequest
from parley.engine.storage.saved_requests import SavedFuseRequest
from tests.support.command import configure
from tests.support.editor import until
from tests.support.engine import carry_out
from tests.support.samples import VERDICT


async def fuse(project, **fields):
    return await carry_out(FuseRequest(**{"prompt": "Why?"} | fields), project)


def outcomes(result):
    return [f"{a.role} {a.target} {a.failure or a.status}" for a in result.attempts]


async def test_the_judge_is_blind_and_the_names_go_back_on(project, agents):
    agents.add("ann", "I am Ann. Close it.")
    agents.add("bob", "Name the encoding.")
    agents.add("cy", judge=VERDICT)
    orders = set()
    while len(orders) < 2:
        result = await fuse(project, panel="ann,bob", judge="cy")
        prompt = agents.prompts("cy")[-1]
        ann_is_first = prompt.index("Close it.") < prompt.index("Name the encoding.")
        orders.add(ann_is_first)

        assert not {"ann", "bob"} & set(prompt.lower().replace(".", " ").split())
        names = "ann and bob" if ann_is_first else "bob and ann"
        assert result.disagreements == [f"{names} differ on the encoding."]
    assert (result.status, result.judge, result.answer) == ("complete", "cy", "Use a with block.")
    assert agents.prompts("ann")[0] == "Why?"


async def test_the_judge_starts_while_the_panel_works(project, agents):
    agents.add("ann", gate=True)
    agents.add("cy")
    running = asyncio.create_task(fuse(project, panel=["ann", "ann"], judge="cy"))
    await until(lambda: agents.started("cy") and len(agents.prompts("ann")) == 2)
    assert agents.prompts("cy") == []
    agents.release("ann")
    assert (await running).panel == ["ann", "ann#2"]


@pytest.mark.parametrize(
    ("fault", "failure"),
    [
        ("crash", "crashed"),
        ("silent", "no_answer"),
        ("flood", "flooded"),
        (401, "not_logged_in"),
        (429, "rate_limited"),
    ],
)
async def test_a_failing_panelist_is_named_and_the_others_are_fused(
    project, agents, fault, failure
):
    agents.add("bad", fault=fault)
    agents.add("ann", judge=VERDICT)
    agents.add("bob", "Né à Zürich 😀", fault="split")
    result = await fuse(project)

    assert outcomes(result) == [
        f"panelist bad {failure}",
        "panelist ann complete",
        "panelist bob complete",
        "judge ann complete",
    ]
    assert result.attempts[0].error.startswith("bad ")
    assert result.attempts[2].text == "Né à Zürich 😀"
    assert (result.status, result.answer) == ("partial", "Use a with block.")
    await until(lambda: not agents.alive())


def test_a_panelist_that_times_out_is_named_and_the_others_are_fused(project):
    async def never(prompt):
        await asyncio.Event().wait()

    agents = [FakeAgent("ann", VERDICT), FakeAgent("bob", "So."), FakeAgent("bad", never)]
    with Parley(project, agents=agents) as parley:
        result = parley.run(FuseRequest(prompt="Why?", panel="ann,bob,bad", timeout=0.5))
    assert [(a.target, a.failure) for a in result.failures] == [("bad", "timed_out")]
    assert (result.status, result.answer) == ("partial", "Use a with block.")


async def test_a_panelist_that_is_not_installed_is_skipped_and_does_not_judge(project, agents):
    agents.add("ann")
    agents.add("bob")
    result = await fuse(project, panel="claude,ann,bob")
    assert (result.status, result.judge) == ("partial", "ann")
    assert "npm install" in result.attempts[0].error


async def test_another_panelist_judges_when_the_judge_fails(project, agents):
    agents.add("ann", judge=None)
    agents.add("bob", judge="In plain prose.")
    result = await fuse(project)
    assert outcomes(result)[2:] == ["judge ann crashed", "judge bob complete"]
    assert (result.judge, result.answer) == ("bob", "In plain prose.")


async def test_with_no_judge_the_replies_are_shown_as_they_are(project, agents):
    agents.add("ann", "One.", judge=None)
    agents.add("bob", "Two.", judge=None)
    result = await fuse(project)
    assert (result.status, result.judge) == ("partial", None)
    assert result.answer == "### ann\n\nOne.\n\n### bob\n\nTwo."


async def test_one_reply_is_not_passed_off_as_a_fusion(project, agents):
    agents.add("ann", "One.")
    agents.add("bob", fault="crash")
    result = await fuse(project)
    assert (result.status, result.answer, len(agents.prompts("ann"))) == ("partial", "One.", 1)
    assert "not a fusion" in result.notes[0]


async def test_a_single_agent_answers_twice_and_says_so(project, agents):
    agents.add("ann")
    result = await fuse(project)
    assert (result.status, result.panel) == ("complete", ["ann", "ann#2"])
    assert "twice" in result.notes[0]


async def test_an_agent_out_of_quota_is_left_out_until_it_answers_again(project, agents):
    for name in ("ann", "bob"):
        agents.add(name)
    agents.add("cy", fault=429)
    await fuse(project)
    without = await fuse(project)
    assert without.panel == ["ann", "bob"]
    assert "cy was left out: it is out of quota" in without.notes[0]

    agents.add("cy")
    await fuse(project, panel="cy")
    assert (await fuse(project)).panel == ["ann", "bob", "cy"]


async def test_with_no_agent_it_says_what_to_install(project):
    with pytest.raises(ParleyError, match="npm install"):
        await fuse(project)


@pytest.mark.parametrize("panelist", [{"panel": "ann,bob"}, {"judge": "bob"}])
async def test_allowed_agents_binds_every_panelist(project, agents, panelist):
    agents.add("ann")
    agents.add("bob")
    (project / ".parley.toml").write_text('allowed_agents = ["ann"]')
    with pytest.raises(UsageError, match="allowed_agents"):
        await fuse(project, **panelist)
    assert (await fuse(project)).panel == ["ann", "ann#2"]
    assert agents.started("bob") == 0


async def test_further_rounds_take_up_what_is_open_and_stop_when_nothing_is(project, agents):
    agents.add("ann")
    agents.add("bob")
    agents.add("cy", turns=[VERDICT, "## Answer\nRevised.\n## Disagreements\nNone"])
    result = await fuse(project, panel="ann,bob", judge="cy", rounds=4)

    assert (result.status, result.rounds, result.answer) == ("complete", 2, "Revised.")
    _, deeper = agents.prompts("ann")
    assert "Use a with block." in deeper
    assert (
        "- someone and someone differ on the encoding.\n- Nobody handled a missing file." in deeper
    )
    assert "The handle leaks." not in deeper


async def test_a_failed_round_leaves_the_answer_of_the_one_before(project, agents):
    agents.add("ann", turns=["One.", None])
    agents.add("bob")
    agents.add("cy", VERDICT)
    result = await fuse(project, panel="ann,bob", judge="cy", rounds=2)
    assert (result.status, result.rounds, result.answer) == ("partial", 1, "Use a with block.")


async def test_a_straggler_is_left_out_and_named(project, agents):
    configure('grace = "10ms"')
    agents.add("slow", ["So far", "."], gate=True)
    agents.add("ann", judge=VERDICT)
    agents.add("bob")
    result = await fuse(project)

    assert (result.status, result.heard, result.left_out) == ("partial", ["ann", "bob"], ["slow"])
    assert result.notes[0].startswith("slow was left out")
    assert (result.answer, result.attempts[0].status) == ("Use a with block.", "cancelled")
    await until(lambda: not agents.alive())


async def test_kept_replies_are_judged_and_not_asked_for_again(project, agents):
    agents.add("ann", "New.")
    agents.add("bob")
    agents.add("cy", VERDICT)
    request = SavedFuseRequest(prompt="Why?", panel="ann,bob", judge="cy", kept={"bob": "Old."})
    result = await carry_out(request, project)
    assert (result.status, result.heard, agents.started("bob")) == ("complete", ["ann", "bob"], 0)
    assert "Old." in agents.prompts("cy")[0]
