"""Reviewing again: what is reused, what is sent, and what becomes of each finding."""

import asyncio
import json
from contextlib import closing, suppress

import pytest

from parley.core.errors import UsageError
from parley.engine.project import Project
from parley.engine.retry import retry
from parley.engine.review.project_findings import ProjectFindings
from parley.engine.storage.database import Database
from parley.engine.storage.history import History
from tests.support.editor import until
from tests.support.engine import carry_out, review
from tests.support.notebooks import notebook
from tests.support.repository import Repository
from tests.support.samples import CLEAN, DIVISION, LEAK, LEAK_REWORDED, LEDGER, findings

FAR_AWAY = "FAR_AWAY = 1\n" + "".join(f"step_{n} = {n}\n" for n in range(60))
GUARDED = LEDGER.replace("/ len(amounts)", "/ max(len(amounts), 1)")


@pytest.fixture
def project_findings(project):
    with closing(Database()) as database:
        yield ProjectFindings(Project(project, database))


def labels(result):
    everything = (*result.findings, *result.fixed, *result.dismissed)
    return sorted(f"{finding.message.split()[0]} {finding.status}" for finding in everything)


async def test_a_complete_review_is_reused_and_says_so(project, agents):
    agents.add("ann", findings(LEAK, {"message": "Somewhere."}))
    first = await review(project, "ledger.py")
    second = await review(project, "ledger.py")

    assert (second.reused, second.status, second.attempts) == (first.run, "complete", [])
    assert (second.findings, second.reviewed) == (first.findings, first.reviewed)
    assert "reused" in second.notes[-1]
    assert (await review(project, "ledger.py")).findings == first.findings
    assert agents.started("ann") == 1


@pytest.mark.parametrize(
    "difference",
    [
        {"fresh": True},
        {"focus": "leaks"},
        {"panel": "ann,bob"},
        {"buffers": {"other.py": "unsaved"}},
        {"file": "other.py"},
        {"file": "AGENTS.md"},
    ],
)
async def test_any_difference_asks_again(project, agents, difference):
    agents.add("ann", CLEAN)
    agents.add("bob", CLEAN)
    await review(project, "ledger.py", panel="ann")
    fields = {"panel": "ann"} | difference
    if name := fields.pop("file", None):
        (project / name).write_text("new\n")
    assert (await review(project, "ledger.py", **fields)).reused is None
    assert LEDGER in agents.prompts("ann")[1]


async def test_a_notebook_that_was_only_run_is_not_sent_again(project, repo, agents):
    agents.add("ann", findings({"path": "a.ipynb", "quote": "1 / 0", "message": "Divides by 0."}))
    repo.write({"a.ipynb": notebook("rate = 1 / 0\n"), "b.py": "b = 1\n"})
    await review(project)
    repo.write({"a.ipynb": notebook("rate = 1 / 0\n", output="Run"), "b.py": "b = 2\n"})
    assert labels(await review(project)) == ["Divides still_open"]
    repo.write({"a.ipynb": notebook("rate = 1 / 0\nmore()\n"), "b.py": "b = 3\n"})
    await review(project)
    assert ["# File a.ipynb" in prompt for prompt in agents.prompts("ann")] == [True, False, True]


async def test_a_review_that_fell_short_is_not_reused(project, agents):
    agents.add("ann", CLEAN)
    agents.add("bob", fault="crash")
    await review(project, "ledger.py")
    agents.add("bob", findings(LEAK))
    assert labels(await review(project, "ledger.py")) == ["The new"]


async def test_after_a_fix_only_the_change_is_sent_and_each_finding_is_labelled(project, agents):
    (project / "ledger.py").write_text(FAR_AWAY + LEDGER)
    (project / "other.py").write_text("UNTOUCHED = 1\n")
    untouched = {"path": "other.py", "quote": "UNTOUCHED = 1", "message": "Unused constant."}
    agents.add("ann", findings(LEAK, DIVISION, untouched))
    first = await review(project, "ledger.py", "other.py")

    (project / "ledger.py").write_text(FAR_AWAY + GUARDED)
    agents.add(
        "ann", findings({"quote": "max(len(amounts), 1)", "message": "Hides a missing list."})
    )
    second = await review(project, "ledger.py", "other.py")

    assert labels(second) == ["Division fixed", "Hides new", "The still_open", "Unused still_open"]
    assert (second.status, [file.path for file in second.reviewed]) == (
        "complete",
        ["ledger.py", "other.py"],
    )
    assert {f.id for f in first.findings} < {f.id for f in (*second.findings, *second.fixed)}
    prompt = agents.prompts("ann")[1]
    assert "+    return sum(amounts) / max(len(amounts), 1)" in prompt
    assert f"(open): {LEAK['message']}" in prompt
    assert f"(to be checked): {DIVISION['message']}" in prompt
    assert "FAR_AWAY" not in prompt
    assert "UNTOUCHED" not in prompt


async def test_a_change_that_did_not_fix_it_leaves_it_open(project, agents):
    agents.add("ann", findings(LEAK))
    (first,) = (await review(project, "ledger.py")).findings
    (project / "ledger.py").write_text(LEDGER.replace("open(path)", "open(path, 'rb')"))
    agents.add("ann", findings(LEAK | {"quote": "file = open(path, 'rb')"}))
    (second,) = (await review(project, "ledger.py")).findings
    assert (second.id, second.status) == (first.id, "still_open")


async def test_a_fix_made_elsewhere_closes_it_once_all_who_raised_it_agree(project, agents):
    agents.add("ann", findings(LEAK))
    agents.add("bob", findings(LEAK_REWORDED))
    (leak,) = (await review(project, "ledger.py")).findings
    resolved = json.dumps({"resolved": leak.id})

    (project / "ledger.py").write_text(LEDGER + "# once\n")
    agents.add("ann", resolved)
    agents.add("bob", CLEAN)
    assert [f.sources for f in (await review(project, "ledger.py")).findings] == [["bob"]]
    (project / "ledger.py").write_text(LEDGER + "# twice\n")
    agents.add("bob", resolved)
    assert [f.id for f in (await review(project, "ledger.py")).fixed] == [leak.id]


async def test_undoing_a_fix_brings_the_finding_back(project, agents, project_findings):
    agents.add("ann", findings(DIVISION))
    await review(project, "ledger.py")
    (project / "ledger.py").write_bytes(GUARDED.encode())
    agents.add("ann", CLEAN)
    await review(project, "ledger.py", focus="anything")
    assert project_findings.findings() == []

    (project / "ledger.py").write_bytes(LEDGER.encode())
    assert [finding.status for finding in project_findings.findings()] == ["still_open"]
    (project / "other.py").write_text("pass\n")
    result = await review(project, "ledger.py", "other.py")
    assert [f.start_line for f in result.findings] == [10]


async def test_a_wider_selection_is_sent_whole(project, agents):
    agents.add("ann", CLEAN)
    await review(project, ("ledger.py", 4, 6))
    (project / "ledger.py").write_bytes(GUARDED.encode())
    await review(project, "ledger.py")
    assert GUARDED in agents.prompts("ann")[1]


async def test_fresh_starts_over_and_keeps_what_others_said(project, agents, project_findings):
    agents.add("ann", findings(LEAK, DIVISION))
    agents.add("bob", findings(LEAK_REWORDED))
    await review(project, "ledger.py")
    agents.add("ann", CLEAN)
    assert labels(await review(project, "ledger.py", panel="ann", fresh=True)) == []
    assert "Earlier reviews" not in agents.prompts("ann")[1]
    assert [finding.sources for finding in project_findings.findings()] == [["bob"]]


async def test_a_dismissal_holds_by_content_until_it_is_undone(project, agents, project_findings):
    agents.add("ann", findings(LEAK))
    (leak,) = (await review(project, "ledger.py")).findings
    project_findings.dismiss(leak.id, "The process is short-lived.")
    assert labels(await review(project, "ledger.py")) == ["The dismissed"]

    (project / "ledger.py").write_text("# moved\n" + LEDGER)
    agents.add("bob", findings(LEAK_REWORDED, DIVISION))
    assert labels(await review(project, "ledger.py", panel="bob", fresh=True)) == [
        "Division new",
        "The dismissed",
    ]
    assert "dismissed by the author: The process is short-lived." in agents.prompts("bob")[0]

    project_findings.restore(leak.id)
    assert [finding.start_line for finding in project_findings.findings()] == [11, 6]


async def test_an_analyser_that_no_longer_reports_it_closes_it(project):
    (project / "bug.py").write_text("print(missing)\n")
    await review(project, "bug.py", panel="ruff")
    (project / "bug.py").write_text("missing = 1\nprint(missing)\n")
    assert labels(await review(project, "bug.py", panel="ruff")) == ["Undefined fixed"]


async def test_the_projects_guidance_reaches_the_files_that_it_names(project, agents):
    (project / ".parley.toml").write_text(
        '[review]\nfocus = "MONEY"\ninstructions = { "*.py" = "CENTS", "web/" = "ESCAPE" }'
    )
    agents.add("ann", CLEAN)
    await review(project, "ledger.py")
    assert [word in agents.prompts("ann")[0] for word in ("MONEY", "CENTS", "ESCAPE")] == [
        True,
        True,
        False,
    ]


async def test_changed_code_is_not_called_fixed_until_who_raised_it_has_looked(
    project, agents, project_findings
):
    agents.add("ann", findings(DIVISION))
    agents.add("bob", CLEAN)
    await review(project, "ledger.py", panel="ann")
    (project / "ledger.py").write_bytes(GUARDED.encode())
    agents.add("ann", [findings(LEAK), ""], fault="crash")
    for scope, panel in ((("ledger.py",), "ann,bob"), (("ledger.py", 1, 2), "bob")):
        assert (await review(project, scope, panel=panel)).fixed == []

    (project / "ledger.py").write_bytes(LEDGER.encode())
    assert DIVISION["message"] in [finding.message for finding in project_findings.findings()]


async def test_an_unplaced_finding_lapses_unless_it_is_repeated(project, agents):
    agents.add("ann", findings({"message": "Somewhere."}))
    await review(project, "ledger.py")
    assert labels(await review(project, "ledger.py", focus="one")) == ["Somewhere. still_open"]
    agents.add("ann", CLEAN)
    assert (await review(project, "ledger.py", focus="two")).findings == []


async def test_an_unplaced_finding_that_lapses_is_not_called_fixed(
    project, agents, project_findings
):
    agents.add("ann", findings({"path": "ledger.py", "quote": "nowhere()", "message": "Odd."}))
    await review(project, "ledger.py")
    agents.add("ann", CLEAN)
    assert labels(await review(project, "ledger.py", focus="again")) == []
    assert project_findings.findings() == []


CALLER = {"path": "caller.py", "quote": "mean([])", "message": "Passes nothing."}


async def test_a_finding_outside_the_scope_survives_an_unrelated_edit(project, agents):
    (project / "caller.py").write_text("mean([])\n")
    (project / "notes.txt").write_text("one\n")
    agents.add("ann", findings(CALLER))
    await review(project, "ledger.py", "notes.txt")
    (project / "notes.txt").write_text("two\n")
    assert labels(await review(project, "ledger.py", "notes.txt")) == ["Passes still_open"]
    assert LEDGER in agents.prompts("ann")[1]


async def test_a_reused_finding_outside_a_revisions_change_is_on_that_revision(project, agents):
    repository = Repository(project)
    repository.commit({"caller.py": "mean([])\n"})
    repository.stage({"ledger.py": GUARDED})
    repository.write({"caller.py": None})
    agents.add("ann", findings(CALLER))
    first, second = [await review(project, scope="staged") for _ in range(2)]
    assert (second.reused, labels(second)) == (first.run, ["Passes new"])
    assert second.findings == first.findings


async def test_a_staged_fix_is_labelled_fixed(project, agents):
    repository = Repository(project)
    repository.stage({})
    agents.add("ann", findings(DIVISION))
    await review(project, scope="staged")
    repository.stage({"ledger.py": GUARDED})
    agents.add("ann", CLEAN)
    assert labels(await review(project, scope="staged")) == ["Division fixed"]


async def test_a_fix_that_is_only_staged_leaves_the_finding_on_the_users_file(
    repo, project, agents, project_findings
):
    agents.add("ann", findings(DIVISION))
    await review(project, "ledger.py")
    repo.stage({"ledger.py": GUARDED})
    repo.write({"ledger.py": LEDGER})
    agents.add("ann", CLEAN)
    assert labels(await review(project, scope="staged")) == []
    assert [finding.message for finding in project_findings.findings()] == [DIVISION["message"]]


async def test_a_reused_review_repeats_what_a_reviewer_remarked(project, agents):
    agents.add("ann", f"Only the logic was checked. {CLEAN}")
    for _ in range(3):
        (words,) = (await review(project, "ledger.py")).closing_words
        assert words.text == "Only the logic was checked."


async def test_an_applied_fix_is_checked_like_any_other(project, agents, project_findings):
    (project / "ledger.py").write_text(FAR_AWAY + LEDGER)
    agents.add("ann", findings(DIVISION | {"replacement": "return fmean(amounts)"}))
    project_findings.apply((await review(project, "ledger.py")).findings[0].id)
    agents.add("ann", CLEAN)
    assert labels(await review(project, "ledger.py")) == ["Division fixed"]
    assert "FAR_AWAY" not in agents.prompts("ann")[1]


async def test_a_fix_that_only_adds_code_is_not_offered_twice(project, agents, project_findings):
    (project / "a.py").write_text("use(x)\n")
    guard = {"quote": "use(x)", "message": "Unchecked.", "replacement": "check(x)\nuse(x)"}
    agents.add("ann", findings(guard))
    (finding,) = (await review(project, "a.py")).findings
    (project / "a.py").write_text("check(x)\nuse(x)\n")
    assert project_findings.findings() == []

    (project / "a.py").write_text("use(x)\n")
    project_findings.apply(finding.id)
    assert project_findings.findings() == []


async def test_a_fresh_review_that_fails_keeps_the_findings_and_their_votes(
    project, agents, project_findings
):
    unplaced = {"path": "ledger.py", "quote": "nowhere()", "message": "Odd."}
    agents.add("ann", findings(LEAK, DIVISION, unplaced))
    agents.add("bob", findings(LEAK_REWORDED, DIVISION))
    before = {f.id: f.sources for f in (await review(project, "ledger.py")).findings}
    (project / "ledger.py").write_text(LEDGER.replace("sum(amounts)", "sum(values)"))
    agents.add("ann", [findings(LEAK), ""], fault="crash")
    agents.add("bob", fault="crash")
    await review(project, "ledger.py", fresh=True)
    assert {finding.id: finding.sources for finding in project_findings.findings()} == before


async def test_a_finding_marked_as_fixed_stays_so_when_its_review_is_reused(
    project, agents, project_findings
):
    agents.add("ann", findings(LEAK))
    (leak,) = (await review(project, "ledger.py")).findings
    project_findings.mark_fixed(leak.id)
    assert ((await review(project, "ledger.py")).findings, project_findings.findings()) == ([], [])
    project_findings.restore(leak.id)
    assert [finding.id for finding in project_findings.findings()] == [leak.id]


@pytest.mark.parametrize("replacement", ['open("a",\n     "rb")', "open('a\\b')", ""])
@pytest.mark.parametrize("quote", ['open("a")', 'f = open(\\"a\\")\\n",\n    "f.read()'])
async def test_a_replacement_never_breaks_a_notebook(
    project, agents, project_findings, quote, replacement
):
    (file := project / "n.ipynb").write_text(notebook('f = open("a")\nf.read()\n'))
    (project / "user.py").write_text("import n\n")
    claim = {"path": "n.ipynb", "quote": quote, "message": "Leaks.", "replacement": replacement}
    agents.add("ann", findings(claim))
    for scope in ("user.py", "n.ipynb"):
        for finding in (await review(project, scope)).findings:
            with suppress(UsageError):
                project_findings.apply(finding.id)
        assert json.loads(file.read_text())["cells"]


async def test_a_finding_that_two_reviews_raise_at_once_is_new(project, agents, project_findings):
    agents.add("ann", findings(DIVISION))
    agents.add("bob", findings(DIVISION), gate=True)
    slower = asyncio.create_task(review(project, "ledger.py", panel="bob"))
    await until(lambda: agents.prompts("bob"))
    await review(project, "ledger.py", panel="ann")
    agents.release("bob")
    assert labels(await slower) == ["Division new"]
    assert [(finding.votes, finding.status) for finding in project_findings.findings()] == [
        (2, "new")
    ]


async def test_the_best_few_are_the_first_of_the_whole_list(project, agents, project_findings):
    names = [f"{letter}.py" for letter in "abcdef"]
    claims = [{"path": name, "quote": "run(x)", "message": f"Odd {name}."} for name in names]
    for name in names:
        (project / name).write_text("run(x)\n")
    agents.add("ann", findings(*claims))
    agents.add("bob", findings(claims[0], claims[4]))
    await review(project, *names)
    (project / "a.py").write_text("run(y)\n")
    whole = project_findings.findings()
    assert [finding.path[0] for finding in whole] == [*"ebcdfa"]
    for limit in range(1, 8):
        assert project_findings.top_findings(limit) == (whole[:limit], {"open": 5, "changed": 1})


@pytest.mark.parametrize("is_saved", [True, False])
async def test_with_no_editor_a_retry_reads_unsaved_text_until_its_file_is_saved(
    project, agents, is_saved
):
    agents.add("ann", fault="crash")
    failed = await review(project, "ledger.py", buffers={"ledger.py": "draft = 1\n"})
    if is_saved:
        (project / "ledger.py").write_text("final = 1\n")
    agents.add("ann", CLEAN)
    with closing(Database()) as database:
        request, folder = retry(History(database), failed.run)
    await carry_out(request, folder)
    assert ("final = 1" if is_saved else "draft = 1") in agents.prompts("ann")[1]
