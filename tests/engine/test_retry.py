from contextlib import closing

import pytest

from parley.core.errors import UsageError
from parley.engine.reporting.stats import stats
from parley.engine.requests import (
    AskRequest,
    CompareRequest,
    ConverseRequest,
    FuseRequest,
    ReviewRequest,
    Selection,
)
from parley.engine.retry import retry
from parley.engine.storage.database import Database
from parley.engine.storage.history import History
from tests.support.editing import add_editor, writing
from tests.support.engine import carry_out
from tests.support.samples import CLEAN, LEAK, VERDICT, findings

FILE = Selection(path="ledger.py")
BOTH = ["ann", "bob"]


async def again(result, substitute=None):
    with closing(Database()) as database:
        request, folder = retry(History(database), result.run, substitute)
    return await carry_out(request, folder)


@pytest.mark.parametrize(
    ("request_", "anns_prompts"),
    [
        (AskRequest(prompt="Why?", agent="bob"), 0),
        (CompareRequest(prompt="Why?", panel=["bob", "ann"]), 1),
        (FuseRequest(prompt="Why?", panel=BOTH, judge="bob"), 1),
        (ConverseRequest(prompt="Why?", a="ann", b="bob", turns=2), 1),
        (ReviewRequest(selections=[FILE], panel=BOTH), 1),
        (ReviewRequest(selections=[FILE], panel=BOTH, fresh=True), 1),
    ],
)
async def test_only_what_failed_is_paid_for_again(agents, project, request_, anns_prompts):
    agents.add("ann", findings(LEAK))
    agents.add("bob", fault="crash")
    second = await again(await carry_out(request_, project))
    assert second.status != "complete"

    agents.add("bob", "So:\n" + findings(LEAK), judge=VERDICT)
    third = await again(second)
    assert (third.status, third.failures) == ("complete", [])
    assert len(agents.prompts("ann")) == anns_prompts
    if third.kind == "review":
        assert [finding.sources for finding in third.findings] == [BOTH]
    with closing(Database()) as database:
        paid = sum(s.attempts for s in stats(database)[0] if s.target == "ann")
    assert paid == anns_prompts + len(agents.groupings("ann"))
    with pytest.raises(UsageError, match="Nothing failed"):
        await again(third)


async def test_a_judge_is_asked_again_only_about_a_new_reply_to_the_same_code(agents, project):
    for name in ("ann", "bob", "judge"):
        agents.add(name, judge=VERDICT)
    agents.add("cat", fault="crash")
    request = FuseRequest(prompt="Why?", selection=FILE, panel=[*BOTH, "cat"], judge="judge")
    second = await again(first := await carry_out(request, project))
    assert (second.status, second.answer) == ("partial", first.answer)
    assert len(agents.prompts("judge")) == 1

    agents.add("cat")
    (project / "ledger.py").write_text("changed")
    assert (await again(second)).heard == ["ann", "bob", "cat"]
    assert agents.prompts("cat")[-1] == agents.prompts("ann")[0]


async def test_a_review_of_code_that_has_changed_reuses_nothing(agents, project):
    agents.add("ann", findings(LEAK))
    agents.add("bob", fault="crash")
    first = await carry_out(ReviewRequest(selections=[FILE], panel=BOTH), project)
    (project / "ledger.py").write_text("changed = 1\n")
    await again(first)
    assert "changed = 1" in agents.prompts("ann")[1]


async def test_patches_and_their_checks_are_kept(project):
    add_editor("ann", writing("a", "a"))
    add_editor("bob", "sys.exit(1)")
    request = CompareRequest(prompt="Do.", panel=["bob", "ann"], write=True, check="exit 0")
    first = await carry_out(request, project)
    add_editor("ann", "sys.exit(1)")
    add_editor("bob", writing("b", "b"))
    bobs, anns = (await again(first)).patches
    assert (bobs.files[0].path, bobs.check.status, anns) == ("b", "passed", first.patches[1])


async def test_a_large_review_is_cut_as_before_though_finished_files_drop_out(
    agents, project, home
):
    (project / "ledger.py").unlink()
    for name, size in {"a": 30, "b": 90, "c": 30}.items():
        (project / f"{name}.py").write_text(f"{name * 97} = 1\n" * size * 10)
    agents.add("ann", CLEAN)
    willing = "'b.py' in prompt or (Path.home() / 'willing').exists()"
    add_editor("bob", f"print({CLEAN!r}) if {willing} else sys.exit(1)")
    first = await carry_out(ReviewRequest(selections=[Selection(path=".")], panel=BOTH), project)
    assert (len(first.failures), len(agents.prompts("ann"))) == (2, 3)

    (home / "willing").touch()
    second = await again(first)
    assert second.status == "complete"
    assert [attempt.target for attempt in second.attempts if not attempt.reused] == ["bob", "bob"]


OPEN = "## Answer\nSo far.\n## Disagreements\n- Panelist A says no."


def rounds_of(result):
    return [(a.target, a.round) for a in result.attempts if not a.reused]


async def test_a_fuse_carries_on_from_the_round_that_failed(agents, project):
    agents.add("ann")
    agents.add("bob", turns=["One.", "Two.", None, None, "Three."])
    agents.add("judge", OPEN)
    request = FuseRequest(prompt="Why?", panel=BOTH, judge="judge", rounds=3)
    second = await again(await carry_out(request, project))
    assert (second.status, second.rounds, rounds_of(second)) == ("partial", 2, [("bob", 3)])
    third = await again(second)
    assert (third.status, third.rounds) == ("complete", 3)
    assert rounds_of(third) == [("bob", 3), ("judge", 3)]
    assert agents.prompts("bob")[-1] == agents.prompts("ann")[-1]


async def test_a_late_first_reply_is_folded_into_the_work_of_later_rounds(agents, project):
    agents.add("ann")
    agents.add("bob")
    agents.add("cat", turns=[None, "At last."])
    agents.add("judge", turns=[OPEN, OPEN.replace("So far", "Refined"), OPEN])
    request = FuseRequest(prompt="Why?", panel=[*BOTH, "cat"], judge="judge", rounds=2)
    second = await again(await carry_out(request, project))
    assert (second.status, second.heard) == ("complete", [*BOTH, "cat"])
    assert rounds_of(second) == [("cat", 1), ("judge", 1)]
    assert all(text in agents.prompts("judge")[-1] for text in ("Refined.", "At last."))


@pytest.mark.parametrize("kind", [FuseRequest, CompareRequest, ReviewRequest])
async def test_a_substitute_replaces_the_panelist_that_failed(kind, project, agents):
    agents.add("ann", fault="crash")
    agents.add("bob", CLEAN, judge=VERDICT)
    about = {"selections": [FILE]} if kind is ReviewRequest else {"prompt": "Why?"}
    first = await carry_out(kind(panel=BOTH, **about), project)
    with pytest.raises(UsageError, match="To replace: ann"):
        await again(first, "bob,bob")

    second = await again(first, "bob")  # the reply that was paid for keeps its own label
    assert (second.status, second.panel) == ("complete", ["bob", "bob#2"])
    assert [a.target for a in second.attempts if a.reused] == ["bob#2"]
    assert len(agents.prompts("ann")) == 1


async def test_a_substitute_can_judge_or_speak(project, agents):
    for name in BOTH:
        agents.add(name, judge=None)
    agents.add("cy", judge=VERDICT)
    unjudged = await carry_out(FuseRequest(prompt="Why?", panel=BOTH), project)
    assert (await again(unjudged, "cy")).judge == "cy"

    agents.add("bob", fault="crash")
    broken = await carry_out(ConverseRequest(prompt="Why?", a="ann", b="bob", turns=2), project)
    assert [turn.speaker for turn in (await again(broken, "cy")).turns] == ["ann", "cy"]


def test_a_substitute_is_named_on_the_command_line(parley, project, agents):
    agents.add("ann", fault=429)
    agents.add("bob", "So.")
    parley("ask", "-h", "ann", "--model", "big", "Why?", status=1)
    (project / ".parley.toml").write_text('allowed_agents = ["ann"]')
    assert "allowed_agents" in parley("runs", "retry", "--with", "bob", status=2).stderr
    (project / ".parley.toml").unlink()
    assert parley.json("runs", "retry", "--with", "bob")["panel"] == ["bob"]


@pytest.mark.parametrize(
    ("kind", "state"),
    [
        (FuseRequest, {"kept": {}}),
        (CompareRequest, {"drafts": {}}),
        (ConverseRequest, {"so_far": []}),
    ],
)
def test_a_public_request_takes_no_retry_state(kind, state):
    with pytest.raises(ValueError, match="Extra inputs"):
        kind(prompt="Why?", **state)
