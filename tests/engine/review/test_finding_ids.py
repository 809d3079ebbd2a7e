"""A finding outlasts a change of its id, and the deletion of a later review."""

import asyncio
from contextlib import closing

import pytest

from parley.engine.project import Project
from parley.engine.review.findings.states import LISTED_STATES
from parley.engine.review.project_findings import ProjectFindings
from parley.engine.storage.database import Database
from parley.engine.storage.deletion import delete
from tests.support.editor import until
from tests.support.engine import review
from tests.support.samples import DIVISION, LEAK, LEAK_REWORDED, findings


@pytest.fixture
def project_findings(project):
    with closing(Database()) as database:
        yield ProjectFindings(Project(project, database))


@pytest.fixture
async def first_seen(project, agents, project_findings):
    """The id of a finding in a running review, and a call that has a second vote reword it."""
    agents.add("ann", findings(LEAK))
    agents.add("bob", findings(LEAK_REWORDED))
    leader = (await review(project, "ledger.py", line_of_work="scratch 1")).findings[0]
    agents.add("ann", findings(LEAK_REWORDED if leader.message == LEAK["message"] else LEAK))
    agents.add("bob", findings(LEAK | {"message": leader.message}), gate=True)
    running = asyncio.create_task(review(project, "ledger.py", fresh=True))
    await until(project_findings.findings)
    (early,) = project_findings.findings()

    async def reword():
        agents.release("bob")
        (late,) = (await running).findings
        assert (late.votes, late.id != early.id) == (2, True)
        return late.id

    return early.id, reword


async def test_an_id_from_a_running_review_still_names_its_finding(project_findings, first_seen):
    early, reword = first_seen
    late = await reword()
    assert (
        project_findings.dismiss(*project_findings.expand_ids([early[:6]], *LISTED_STATES), None).id
        == late
    )
    assert project_findings.findings() == []
    project_findings.restore(early)
    assert [finding.id for finding in project_findings.findings()] == [late]


async def test_a_finding_marked_as_fixed_does_not_return_under_another_id(
    project_findings, first_seen
):
    early, reword = first_seen
    project_findings.mark_fixed(early)
    late = await reword()
    assert project_findings.findings() == []
    project_findings.restore(late)
    assert [finding.votes for finding in project_findings.findings()] == [2]


async def test_deleting_a_review_keeps_what_an_earlier_one_reported(
    project, agents, project_findings
):
    agents.add("ann", findings(LEAK))
    agents.add("bob", findings(DIVISION))
    first = await review(project, "ledger.py", panel=["ann"])
    second = await review(project, "ledger.py", panel=["bob"])
    with closing(Database()) as database:
        delete(database, [second.run])
        assert [finding.id for finding in project_findings.findings()] == [first.findings[0].id]
        delete(database, [first.run])
        assert project_findings.findings() == []
