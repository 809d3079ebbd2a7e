import pytest

from parley.engine.review.prompting.verification import read_refutation
from tests.support.engine import review
from tests.support.samples import DIVISION, LEAK, LEAK_REWORDED, findings


@pytest.fixture
async def reviewed(project, agents):
    """Ann and Bob agree on the leak. Only Ann saw the division."""
    agents.add("ann", findings(LEAK, DIVISION))
    agents.add("bob", findings(LEAK_REWORDED))
    await review(project, "ledger.py")


async def test_another_vendor_refutes_a_lone_finding(project, agents, reviewed):
    agents.add("bob", "REFUTED: every caller checks for an empty list.")
    result = await review(project, "ledger.py", verify=True)

    leak, division = result.findings
    assert (leak.verifier, division.verifier, division.demoted) == (None, "bob", True)
    assert division.refuted == "every caller checks for an empty list."
    assert [(a.role, a.target) for a in result.attempts] == [("verifier", "bob")]
    assert DIVISION["message"] in agents.prompts("bob")[1]
    assert LEAK["message"] not in agents.prompts("bob")[1]

    again = await review(project, "ledger.py", verify=True)
    assert (again.attempts, again.findings) == ([], result.findings)


async def test_a_verifier_that_gives_no_verdict_changes_nothing(project, agents, reviewed):
    agents.add("bob", "Hard to say whether it is refuted.")
    result = await review(project, "ledger.py", verify=True)
    assert (result.status, result.findings[1].verifier) == ("partial", None)


async def test_a_verifier_is_bound_by_allowed_agents(project, agents):
    (project / ".parley.toml").write_text('allowed_agents = ["ann"]')
    agents.add("ann", findings(LEAK) + "STANDS: nothing closes it.")
    agents.add("bob")
    (leak,) = (await review(project, "ledger.py", verify=True)).findings
    assert (leak.verifier, leak.refuted, agents.started("bob")) == ("ann", None, 0)


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("**Verdict:** REFUTED - it is closed.", "it is closed."),
        ("STANDS: it is not refuted.", None),
        ("I looked.\n\n**REFUTED**: line 3 guards it.", "line 3 guards it."),
        ("Refuted? Let me check.\nSTANDS", None),
    ],
)
def test_verdicts(reply, reason):
    assert read_refutation(reply, "ann") == reason


@pytest.mark.parametrize("place", [{"line": 2}, {"quote": "DEBUG = True"}])
async def test_a_finding_does_not_bring_out_a_file_outside_the_review(project, agents, place):
    (project / "local.py").write_text("DEBUG = True\nTOKEN = 'hunter2'\n")
    agents.add("ann", findings({"path": "local.py", "message": "Odd.", **place}))
    agents.add("bob", "STANDS: it is.")
    result = await review(project, "ledger.py", panel="ann", verify=True)
    assert [(f.path, f.verifier) for f in result.findings] == [("local.py", "bob")]
    assert "hunter2" not in result.model_dump_json() + agents.prompts("bob")[0]
