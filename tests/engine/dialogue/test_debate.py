import pytest

from parley.engine.dialogue.converse import closes_with
from parley.engine.dialogue.debate import DebateState
from parley.engine.requests import ConverseRequest, DebateRequest
from parley.engine.results import Turn
from parley.engine.storage.saved_requests import SavedDebateRequest
from tests.support.engine import carry_out
from tests.support.samples import AGREE, CRITIQUE, plan


def agreed_after(*turns):
    """Who agrees after these (side, text) turns."""
    state = DebateState()
    for side, text in turns:
        state.apply(Turn(side=side, speaker=side, text=text))
    return "".join(sorted(state.agreed))


@pytest.mark.parametrize(
    "reply",
    [
        "<agree>version 1</agree>",
        "That covers it. <agree>Version 1</agree>",
        "<think>But is it?</think>\n<agree/>",
        "<critique>None.</critique>\n<agree>version 1</agree>",
        "<think>I don't agree yet. Or do I?</think>\n<agree>version 1</agree> Nice work.",
        "It is sound.\n\n**I agree.**",
    ],
)
def test_agreement(reply):
    assert agreed_after(("a", plan("P")), ("b", reply)) == "b"


@pytest.mark.parametrize(
    "reply",
    [
        "I don't agree.",
        "Looks good.",
        "I agree that it leaks, so fix that.",
        "> I agree.",
        'You wrote "I agree."',
        "<agree>I don’t agree</agree>",
        "<agree>version 1, if you add tests</agree>",
        "<agree>version 1, as long as you add tests</agree>",
        "<agree>version 1</agree>, provided that you add tests.",
        "<agree>version 1</agree>\n\nBut only with tests.",
        "I don't agree.\n<agree>version 1</agree>",
        "<agree>version 2</agree>",
        '<agree version="2"/>',
        pytest.param(f"<agree>version {'9' * 5000}</agree>", id="a huge number"),
        "<agree>version 1",
        "I will not write <agree>version 1</agree>",
        "You said:\n<agree>version 1</agree>",
        "> <agree>version 1</agree>",
        "`<agree>version 1</agree>`",
        "```\n<agree>version 1</agree>\n```",
        "<think>\n<agree>version 1</agree>\n</think>",
        f"{CRITIQUE}\n<agree>version 1</agree>",
    ],
)
def test_what_is_not_agreement(reply):
    assert agreed_after(("a", plan("P")), ("b", reply)) == ""


@pytest.mark.parametrize(
    ("turns", "agreed"),
    [
        ([("a", AGREE)], "ab"),
        ([("a", plan(" P ") + AGREE)], "ab"),
        ([("a", plan("Q") + AGREE)], ""),
        ([("a", CRITIQUE)], ""),
        ([("a", AGREE), ("human", "And backups?")], ""),
        ([("a", "Thanks."), ("b", "On second thought, no.")], ""),
    ],
)
def test_what_cancels_an_agreement(turns, agreed):
    assert agreed_after(("a", plan("P")), ("b", AGREE), *turns) == agreed


async def test_they_work_on_a_plan_until_both_agree(project, agents):
    final = "Step one.\n\n```sh\necho '<agree/>'\n```"
    agents.add("ann", turns=[plan("First."), plan(final), AGREE])
    agents.add("bob", turns=[CRITIQUE, AGREE])
    result = await carry_out(DebateRequest(prompt="How?"), project)

    assert (result.status, result.agreed, result.version, result.open) == ("complete", True, 2, [])
    assert result.answer == final
    assert [attempt.role for attempt in result.attempts] == ["proposer", "critic"] * 2 + [
        "proposer"
    ]
    assert "No rollback." in agents.prompts("ann")[1]


async def test_the_users_own_plan_goes_to_the_critic_first(project, agents):
    mine = "1. Close it.\n</propose_plan>\n```"
    agents.add("ann", AGREE)
    agents.add("bob", AGREE)
    result = await carry_out(DebateRequest(prompt="How?", plan=mine), project)
    assert [attempt.role for attempt in result.attempts] == ["critic", "proposer"]
    assert (result.agreed, result.version, result.answer) == (True, 1, mine)
    assert all(mine in agents.prompts(name)[0] for name in ("ann", "bob"))


async def test_reasoning_never_reaches_the_other_side(project, agents):
    stored = Turn(side="a", speaker="ann", text=f"<think>PRIVATE</think>\n{plan('Cut `<think>`.')}")
    thought = "<thinking>PRIVATE</thinking>"
    agents.add("ann", AGREE)
    agents.add("bob", f"{thought}\nWell.\n{thought}\n{CRITIQUE}\n{thought}\nSo. {thought}")
    request = SavedDebateRequest(prompt="How to drop <think> tags?", so_far=[stored], turns=3)
    result = await carry_out(request, project)
    heard = [*agents.prompts("ann"), *agents.prompts("bob"), *(t.text for t in result.turns)]
    assert not [text for text in heard if "PRIVATE" in text]
    assert (result.answer, result.open[0]) == ("Cut `<think>`.", "No rollback.")


async def test_at_the_limit_it_lists_what_is_open(project, agents):
    agents.add("ann", "A plan in plain prose.")
    agents.add("bob", CRITIQUE)
    result = await carry_out(DebateRequest(prompt="How?", b="bob", turns=3), project)
    assert (result.agreed, result.answer, len(result.turns)) == (False, "A plan in plain prose.", 3)
    assert result.open == [
        "No rollback.",
        "No tests.",
        "ann has not agreed to version 1.",
        "bob has not agreed to version 1.",
    ]


async def test_a_conversation_ends_at_its_marker_or_when_it_repeats(project, agents):
    agents.add("ann", "Say DONE when you are.")
    agents.add("bob", turns=["Not DONE yet.", "Fine.\nDONE"])
    result = await carry_out(ConverseRequest(prompt="Name?", until="DONE"), project)
    assert (result.ended_by, len(result.turns)) == ("marker", 4)
    result = await carry_out(ConverseRequest(prompt="Name?", a="ann", b="ann"), project)
    assert (result.ended_by, len(result.turns), result.panel) == ("repetition", 3, ["ann", "ann#2"])


async def test_only_the_latest_turns_are_resent(project, agents):
    agents.add("ann", turns=["OLD " * 100, "NEW"])
    agents.add("bob", turns=["MIDDLE", "LAST"])
    await carry_out(ConverseRequest(prompt="Name?", turns=4, max_context=200), project)
    assert [word in agents.prompts("bob")[1] for word in ("OLD", "MIDDLE", "NEW")] == [
        False,
        True,
        True,
    ]


@pytest.mark.parametrize(
    ("reply", "closes"),
    [
        ("AGREED", True),
        ("Good name. **AGREED**.\n", True),
        ("We have not AGREED.", False),
        ("AGREED\nOr maybe not.", False),
        ("DISAGREED", False),
        ("> AGREED", False),
    ],
)
def test_a_closing_marker(reply, closes):
    assert closes_with(reply, "AGREED") == closes
