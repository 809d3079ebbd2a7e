"""One problem is one finding, and each vote is independent."""

import json
from contextlib import closing

import pytest

from parley.engine.project import Project
from parley.engine.reporting.phrases import support
from parley.engine.retry import retry
from parley.engine.review.project_findings import ProjectFindings
from parley.engine.storage.database import Database
from parley.engine.storage.history import History
from tests.support.command import configure, wait_until
from tests.support.engine import carry_out, review
from tests.support.samples import CLEAN, DIVISION, LEAK, LEAK_REWORDED, findings

UNIQUE = """\
def unique(items):
    seen = set()
    for item in items:
        if item not in seen:
            seen.add(item)
            yield item
"""
# No two of these share a word, so only a model can join them.
WORDINGS = {
    "ann": "Nothing ever fills the set.",
    "bob": "Duplicates get through.",
    "cat": "Each repeated value is yielded again.",
}
CALLER = {"path": "report.py", "quote": "average([])", "message": "Passes nothing, and crashes."}
UNLOCKED = LEAK | {"message": "The file handle is never locked."}


@pytest.fixture
def project_findings(project):
    with closing(Database()) as database:
        yield ProjectFindings(Project(project, database))


@pytest.fixture
def broken(repo, agents):
    """The line that fills `seen` is deleted, and three reviewers each say so their own way."""

    def script(quote="if item not in seen:", **options):
        for name, message in WORDINGS.items():
            said = {"quote": quote, "severity": "error", "message": message}
            agents.add(name, findings(said), same=[[*WORDINGS.values()]], **options)

    repo.commit({"unique.py": UNIQUE})
    repo.write({"unique.py": UNIQUE.replace("            seen.add(item)\n", "")})
    script()
    return script


def votes(result):
    return sorted("+".join(finding.sources) for finding in result.findings)


def groupings(agents, *names):
    return [name for name in names for _ in agents.groupings(name)]


async def again(result):
    with closing(Database()) as database:
        request, folder = retry(History(database), result.run)
    return await carry_out(request, folder)


def test_three_wordings_of_one_error_fail_a_gate_of_two_votes(parley, broken, agents):
    done = parley("review", "--min-votes", "2", "--fail-on", "error", status=3)
    assert "3 votes: ann, bob, cat" in done.stdout
    assert groupings(agents, *WORDINGS) == ["ann"]
    assert agents.groupings("ann")[0]["effort"] == "low"


async def test_the_call_may_only_group(project, broken):
    broken(groups='{"groups": [[1, 2, 3]], "message": "Reworded."}\n' + findings(DIVISION))
    result = await review(project)
    (finding,) = result.findings
    assert {opinion.message for opinion in finding.opinions} == set(WORDINGS.values())
    assert finding.message in WORDINGS.values()
    assert (result.status, result.grouping) == ("complete", "settled")
    assert [a.target for a in result.attempts if a.role == "grouper"] == ["ann"]


@pytest.mark.parametrize(
    "reply",
    [
        None,
        "They are all one.",
        '{"groups": [[1, 4]]}',
        '{"groups": [[1, 2], [2, 3]]}',
        '{"groups": [1, 2]}',
    ],
)
async def test_when_the_call_fails_the_offline_groups_stand(project, agents, reply):
    agents.add("ann", findings(LEAK, DIVISION), groups=reply)
    agents.add("bob", findings(LEAK_REWORDED))
    result = await review(project, "ledger.py")
    assert (votes(result), result.status) == (["ann", "ann+bob"], "complete")
    assert (result.grouping, "Grouping failed" in result.notes[-1]) == ("failed", True)


def test_a_vote_gate_that_hid_an_error_falls_short_until_it_is_grouped(parley, broken, agents):
    broken(groups=None)
    gate = ("review", "--min-votes", "3", "--fail-on", "error")
    for _ in ("asked", "reused"):
        done = parley(*gate, status=1)
        assert "Grouping failed" in done.stderr
        assert "No findings" not in done.stdout + done.stderr

    broken()
    parley("runs", "retry", done.stderr.split("parley runs retry ")[1].split("`")[0])
    assert "3 votes" in parley(*gate, status=3).stdout
    assert [len(agents.prompts(name)) for name in WORDINGS] == [1, 1, 1]


async def test_the_call_parts_what_the_words_joined_also_in_a_retry(project, agents):
    agents.add("ann", findings(LEAK), groups=None)
    agents.add("bob", findings(UNLOCKED))
    first = await review(project, "ledger.py")
    assert votes(first) == ["ann+bob"]
    agents.add("ann", findings(LEAK))
    assert votes(await again(first)) == ["ann", "bob"]


@pytest.mark.parametrize("stubborn", [False, True])
async def test_groups_survive_a_further_review(project, agents, broken, project_findings, stubborn):
    (first,) = (await review(project)).findings
    broken(groups='{"groups": []}', stubborn=stubborn)
    with (project / "unique.py").open("a") as file:
        file.write("other = 1\n")
    for fields in ({}, {"focus": "again"}):
        (later,) = (await review(project, **fields)).findings
        assert (later.id, later.votes, later.status) == (first.id, 3, "still_open")
    assert [finding.votes for finding in project_findings.findings()] == [3]
    assert len(agents.groupings("ann")) == 1


async def test_one_problem_in_two_files_is_one_finding(project, agents, project_findings):
    (project / "report.py").write_text("print(average([]))\n")
    same = [[DIVISION["message"], CALLER["message"]]]
    agents.add("ann", findings(DIVISION), same=same)
    agents.add("bob", findings(CALLER))
    (finding,) = (await review(project, "ledger.py")).findings
    assert (finding.path, finding.start_line, finding.message) == (
        "ledger.py",
        10,
        DIVISION["message"],
    )
    assert [(o.reviewer, o.path, o.line) for o in finding.opinions] == [
        ("ann", None, 10),
        ("bob", "report.py", 1),
    ]
    assert project_findings.findings() == [finding]


async def test_a_dismissal_hides_nothing_in_another_file(project, agents, project_findings):
    (project / "report.py").write_text("print(average([]))\n")
    agents.add("ann", findings(DIVISION))
    project_findings.dismiss((await review(project, "ledger.py")).findings[0].id, None)
    agents.add("ann", findings(CALLER), groups='{"groups": [[1, 2, 3]]}')
    agents.add("bob", findings(CALLER))
    assert votes(await review(project, "ledger.py")) == ["ann+bob"]


async def test_a_dismissal_off_the_change_that_hid_a_claim_is_in_the_result(
    project, agents, broken, project_findings
):
    said = {"quote": "seen = set()", "message": "The set is never filled."}
    agents.add("ann", findings(said))
    project_findings.dismiss((await review(project, "unique.py", panel="ann")).findings[0].id, None)
    agents.add("bob", findings(said))
    result = await review(project, panel="bob")
    assert (result.findings, len(result.dismissed)) == ([], 1)


async def test_a_wrong_join_with_a_dismissed_note_drops_no_error(
    project, agents, broken, project_findings
):
    note = {"quote": "def unique(items):", "severity": "info", "message": "A vague name."}
    agents.add("ann", findings(note))
    project_findings.dismiss((await review(project, panel="ann")).findings[0].id, None)
    broken(groups='{"groups": [[1, 2, 3, 4]]}')
    assert votes(await review(project)) == ["ann+bob+cat"]


@pytest.mark.parametrize(
    ("judge", "grouper"), [("bob", "bob"), ("bob@high", "bob"), ("dan", "ann")]
)
async def test_the_judge_groups_only_if_it_is_seated(project, agents, broken, judge, grouper):
    agents.add("dan")
    configure(f'judge = "{judge}"')
    await review(project, panel="ann,bob,cat")
    assert groupings(agents, *WORDINGS, "dan") == [grouper]


async def test_another_panelist_groups_when_the_first_has_failed(project, agents, broken):
    agents.add("ann", fault=401)
    assert votes(await review(project)) == ["bob+cat"]
    assert groupings(agents, *WORDINGS) == ["bob"]


async def test_with_findings_from_one_agent_no_call_is_made(project, agents):
    agents.add("ann", findings(LEAK, DIVISION))
    agents.add("bob", CLEAN)
    assert (await review(project, "ledger.py")).grouping == "offline"
    assert groupings(agents, "ann", "bob") == []


async def test_a_barred_grouper_is_not_told_of_a_folder(project, agents):
    (project / "inner").mkdir()
    (project / "inner/.parley.toml").write_text('allowed_agents = ["bob"]')
    (project / "inner/a.py").write_text("x = 1\n")
    agents.add("ann", findings(LEAK))
    agents.add("bob", findings(LEAK, {"path": "inner/a.py", "quote": "x = 1", "message": "BARRED"}))
    assert votes(await review(project, "ledger.py")) == ["ann+bob", "bob"]
    assert "BARRED" not in agents.groupings("ann")[0]["prompt"]


def test_the_call_is_in_the_dry_run_and_starts_while_the_panel_works(parley, agents, broken):
    calls = parley.json("review", "--dry-run")["calls"]
    assert [(call["target"], call["role"]) for call in calls][3:] == [("ann", "grouper")]
    agents.add("bob", CLEAN, gate=True)
    with parley.start("review") as process:
        wait_until(lambda: agents.started("ann") == 2)
        assert agents.groupings("ann") == []
        agents.release("bob")
        process.communicate()
    assert (agents.started("ann"), len(agents.groupings("ann"))) == (2, 1)


def test_a_setting_turns_the_call_off(parley, agents, broken):
    parley.folder.joinpath(".parley.toml").write_text('[review]\nfocus = "sets"')
    configure("review.grouping = false")
    assert len(parley.json("review", "--dry-run")["calls"]) == 3
    assert parley.json("review")["grouping"] == "offline"
    assert [agents.started(name) for name in WORDINGS] == [1, 1, 1]


@pytest.mark.parametrize("form", ["text", "markdown", "github"])
def test_hidden_findings_are_never_called_none(parley, agents, form):
    agents.add("ann", findings(LEAK))
    agents.add("bob", CLEAN)
    done = parley("review", "ledger.py", "--min-votes", "2", "--format", form)
    assert "1 hidden finding" in done.stdout
    assert "No findings" not in done.stdout + done.stderr


async def test_vendors_rank_before_votes(project, agents):
    agents.add("ann", findings(DIVISION))
    agents.add("bob", findings(LEAK))
    agents.add("cat", findings(LEAK))
    result = await review(project, "ledger.py", panel="ann,ann@high,ann,bob,cat")
    assert [support(finding) for finding in result.findings] == [
        "2 votes: bob, cat",
        "3 votes: ann, ann#2, ann@high; 1 vendor",
    ]


@pytest.mark.parametrize("quote", ["yield item", "seen = set()"], ids=["on the change", "off it"])
async def test_asking_one_and_then_the_panel_gives_every_vote(project, agents, broken, quote):
    broken(quote)
    (first,) = (await review(project, panel="ann")).findings
    (finding,) = (await review(project)).findings
    assert (finding.id, finding.sources, finding.demoted) == (first.id, [*WORDINGS], False)
    assert WORDINGS["ann"] not in agents.prompts("bob")[0] + agents.prompts("cat")[0]


async def test_the_votes_of_separate_reviews_are_grouped_too(project, broken, project_findings):
    for name in WORDINGS:
        await review(project, panel=name)
    assert [finding.sources for finding in project_findings.findings()] == [[*WORDINGS]]


def test_the_votes_of_reviews_that_ran_at_once_reach_a_gate(parley, broken, agents):
    broken(gate=True)
    running = {name: parley.start("review", "--panel", name) for name in ("ann", "bob")}
    wait_until(lambda: all(map(agents.prompts, running)))
    for name, process in running.items():
        agents.release(name)
        process.communicate()
    parley("review", "--panel", "ann,bob", "--min-votes", "2", "--fail-on", "error", status=3)


async def test_a_retry_adds_its_vote_and_keeps_the_error(project, agents, broken):
    agents.add("bob", fault="crash")
    first = await review(project, panel="ann,bob")
    broken()
    (finding,) = (await again(first)).findings
    assert (finding.votes, finding.severity, finding.demoted) == (2, "error", False)
    assert WORDINGS["ann"] not in agents.prompts("bob")[-1]


async def test_a_seat_is_shown_its_own_words_only(project, agents, broken):
    broken("yield item")
    await review(project)
    await review(project, focus="again")
    for name, message in WORDINGS.items():
        assert [said for said in WORDINGS.values() if said in agents.prompts(name)[1]] == [message]


async def test_a_lone_finding_is_demoted_by_a_later_panel_and_stays_so(project, agents):
    agents.add("ann", findings(DIVISION), stubborn=True)
    agents.add("bob", CLEAN)
    assert not (await review(project, "ledger.py", panel="ann")).findings[0].demoted
    assert (await review(project, "ledger.py")).findings[0].demoted
    agents.add("bob", fault="crash")
    assert (await review(project, "ledger.py", focus="again")).findings[0].demoted


@pytest.mark.parametrize(
    ("quote", "bob_agrees", "status"),
    [("file = open(path)", True, 0), ("file = open(path)", False, 3), ("added = 1", True, 3)],
)
def test_an_older_defect_spares_a_gate_only_off_the_change_and_if_all_agree(
    parley, repo, agents, quote, bob_agrees, status
):
    repo.write({"ledger.py": (repo.folder / "ledger.py").read_text() + "added = 1\n"})
    said = {"quote": quote, "message": "It is wrong.", "severity": "error"}
    agents.add("ann", findings(said | {"preexisting": True}))
    agents.add("bob", findings(said | {"preexisting": bob_agrees}))
    done = parley("review", "--fail-on", "error", status=status)
    assert ("older than the change" in done.stdout) == bob_agrees


def test_nothing_is_older_than_a_review_of_files(parley, agents):
    agents.add("ann", findings(DIVISION | {"preexisting": True}))
    done = parley("review", "ledger.py:1-2", "--fail-on", "error", "--format", "json", status=3)
    assert not json.loads(done.stdout)["findings"][0]["preexisting"]


RELATIVE = {
    "quote": "file = open(path)",
    "message": "When path is a relative string and the service has changed its working folder, load"
    " opens a different ledger file, so the caller silently reads stale amounts and reports a wrong"
    " total for the month to every customer.",
}
EMPTY = {
    "quote": "return json.load(file)",
    "message": "When the ledger file at path is empty, as after a crash of the service, load raises"
    " a decode error that no caller catches, so the report of the month stops and no customer gets"
    " a total until someone deletes it.",
}


async def test_one_reviewers_findings_in_like_words_stay_apart(project, agents):
    agents.add("ann", findings(RELATIVE, EMPTY))
    assert [f.start_line for f in (await review(project, "ledger.py")).findings] == [5, 6]


@pytest.mark.parametrize("dismissed", [False, True])
async def test_a_new_finding_is_not_taken_for_its_neighbour(
    project, agents, project_findings, dismissed
):
    agents.add("ann", findings(RELATIVE))
    (first,) = (await review(project, "ledger.py")).findings
    if dismissed:
        project_findings.dismiss(first.id, None)
    agents.add("ann", findings(EMPTY))
    result = await review(project, "ledger.py", focus="again")
    assert sorted(f.start_line for f in (*result.findings, *result.dismissed)) == [5, 6]
