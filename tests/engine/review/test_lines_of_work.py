"""Findings belong to a line of work, and dismissals to the whole repository."""

import json
import shutil
from contextlib import asynccontextmanager, closing

import pytest

from parley.engine.project import Project
from parley.engine.review.findings import lines_of_work
from parley.engine.review.project_findings import ProjectFindings
from parley.engine.storage.database import Database
from tests.support.engine import review
from tests.support.repository import Repository
from tests.support.samples import CLEAN, DIVISION, LEAK, LEDGER, findings

GUARDED = LEDGER.replace("/ len(amounts)", "/ max(len(amounts), 1)")
CALLER = {"path": "caller.py", "quote": "average([])", "message": "Passes nothing."}


@asynccontextmanager
async def board_of(folder):
    with closing(Database()) as database:
        yield await ProjectFindings.of(Project(folder, database))


async def listed(folder, *states):
    async with board_of(folder) as project_findings:
        found = project_findings.findings(*states)
    return [f.message.split()[0] + "?" * (f.status == "changed") for f in found]


async def elsewhere(folder):
    async with board_of(folder) as project_findings:
        return {other.name: other.count for other in project_findings.other_lines_of_work()}


async def dismiss(folder, finding):
    async with board_of(folder) as project_findings:
        project_findings.dismiss(finding.id, None)


@pytest.fixture
def ann(agents):
    return lambda *claims: agents.add("ann", findings(*claims) if claims else CLEAN)


async def test_an_old_commit_and_a_teammates_branch_are_counted_apart(repo, project, ann, parley):
    old = repo.git("rev-parse", "HEAD").strip()
    repo.commit({"notes.txt": "Later.\n"})
    repo.git("checkout", "-b", "theirs")
    repo.commit({"ledger.py": GUARDED, "caller.py": "average([])\n"})
    ann(CALLER, LEAK | {"path": "ledger.py", "message": "Theirs leaks."})
    theirs = await review(project, base="main")
    repo.git("checkout", "main")
    ann(LEAK)
    await review(project, commit=old)
    ann(DIVISION)
    await review(project, "ledger.py")

    assert await listed(project) == ["Division"]
    assert await elsewhere(project) == {"branch theirs": 2, f"commit {old[:12]}": 1}
    printed = parley("findings").stdout
    assert "1 open finding on branch main." in printed
    assert f"2 more on branch theirs: parley findings --run {theirs.run}" in printed
    chosen = parley.json("findings", "--run", theirs.run)["findings"]
    assert [(f["id"], f["status"]) for f in chosen] == [(f.id, "new") for f in theirs.findings]
    task = parley("findings", "fix").stdout
    assert [word in task for word in ("Division", "leaks", "Passes")] == [True, False, False]
    parley("findings", "dismiss", theirs.findings[0].id)
    assert (await elsewhere(project))["branch theirs"] == 1


@pytest.mark.parametrize("name", ["theirs", "origin/theirs"])
async def test_a_branch_that_was_reviewed_from_afar_has_its_findings(repo, project, ann, name):
    repo.git("checkout", "-b", "work")
    tip = repo.commit({"caller.py": "average([])\n"})
    repo.git("checkout", "main")
    repo.git("update-ref", f"refs/{'remotes' if '/' in name else 'heads'}/{name}", tip)
    ann(CALLER)
    assert (await review(project, commit=f"main..{name}")).line_of_work == f"branch {name}"
    assert await listed(project) == []
    repo.git("checkout", "-B", "theirs", tip)
    assert (await listed(project), await elsewhere(project)) == (["Passes"], {})


async def test_findings_go_to_a_new_branch_and_their_fixes_come_back(repo, project, ann):
    ann(LEAK, DIVISION)
    await review(project, "ledger.py")
    repo.write({"ledger.py": GUARDED})
    repo.git("checkout", "-b", "topic")
    assert await listed(project) == ["The", "Division?"]
    repo.commit({"caller.py": "average([])\n"})
    ann(CALLER)
    assert len((await review(project, "ledger.py", "caller.py")).fixed) == 1

    repo.git("checkout", "main")
    assert await listed(project) == ["Division", "The"]
    repo.git("merge", "topic")
    repo.git("branch", "-d", "topic")
    assert (sorted(await listed(project)), await elsewhere(project)) == (["Passes", "The"], {})


async def test_findings_on_uncommitted_work_leave_with_it(repo, project, ann):
    repo.write({"caller.py": "average([])\n"})
    ann(CALLER)
    result = await review(project)
    for branch in ("-b topic", "main", "topic"):
        repo.git("checkout", *branch.split())
        assert await listed(project) == ["Passes"]
    async with board_of(project) as project_findings:
        assert project_findings.for_run(result).findings() == result.findings
    repo.commit({})
    repo.git("checkout", "main")
    assert (await listed(project), await elsewhere(project)) == ([], {"branch topic": 1})


@pytest.mark.parametrize(
    "commands",
    [
        ["branch -m better"],
        ["checkout --detach", "commit --allow-empty -m More"],
        ["rebase --exec false main"],
        ["checkout main", "merge --squash topic", "commit -m Squashed", "branch -D topic"],
    ],
)
async def test_findings_stay_with_their_work(repo, project, ann, commands):
    repo.git("checkout", "-b", "topic")
    repo.commit({"caller.py": "average([])\n"})
    ann(CALLER)
    await review(project, base="main")
    for command in commands:
        repo.git(*command.split(), check="false" not in command)
    assert await listed(project) == ["Passes"]


@pytest.mark.parametrize(
    "commands",
    [
        ["checkout -b other main"],
        ["stash -u", "checkout -b other main", "stash pop"],
        ["add .", "commit -m Call", "checkout main", "cherry-pick topic"],
        ["add .", "commit -m Call", "checkout main", "merge --squash topic", "commit -m All"],
    ],
)
async def test_findings_follow_their_code_to_an_unrelated_branch(repo, project, ann, commands):
    repo.git("checkout", "-b", "topic")
    repo.commit({"notes.txt": "Later.\n"})
    repo.write({"caller.py": "average([])\n"})
    ann(CALLER, LEAK | {"path": "ledger.py"})
    await review(project, "caller.py", "ledger.py")
    for command in commands:
        repo.git(*command.split())
        found = await listed(project)
    assert (found, await elsewhere(project)) == (["Passes"], {"branch topic": 1})


@pytest.mark.parametrize("is_committed", [True, False])
@pytest.mark.parametrize(
    "commands",
    [
        ["checkout main", "merge topic", "branch -d topic"],
        ["rebase main", "branch -m better", "branch -m best"],
    ],
)
async def test_a_changed_finding_stays_with_its_branch(repo, project, ann, commands, is_committed):
    repo.git("checkout", "-b", "topic")
    repo.commit({"notes.txt": "Later.\n"})
    (repo.commit if is_committed else repo.write)({"caller.py": "total = average([])\n"})
    ann(CALLER)
    await review(project, "caller.py")
    repo.commit({"caller.py": "total = average(list())\n"})
    repo.git("checkout", "main")
    repo.commit({"more.txt": "More.\n"})
    repo.git("checkout", "topic")
    for command in commands:
        repo.git(*command.split())
    assert (await listed(project), await elsewhere(project)) == (["Passes?"], {})


@pytest.mark.parametrize(
    "commands",
    [["branch -D topic", "checkout -b topic"], ["checkout -B topic"]],
)
async def test_a_branch_name_that_is_used_again_starts_afresh(repo, project, ann, commands):
    repo.git("checkout", "-b", "topic")
    old = repo.commit({"ledger.py": GUARDED + "average([])\n"})
    ann(CALLER | {"path": "ledger.py"}, LEAK)
    await review(project, "ledger.py")
    for command in ["checkout main", *commands]:
        repo.git(*command.split())
    assert (await listed(project), await elsewhere(project)) == ([], {"branch topic (earlier)": 2})
    repo.git("reset", "--hard", old)
    assert sorted(await listed(project)) == ["Passes", "The"]


@pytest.mark.parametrize(
    "commands",
    [
        ["commit -a --amend -m Again"],
        ["commit -am More", "branch copy", "checkout -B topic"],
        [
            "commit -a --amend -m Again",
            "update-ref refs/remotes/origin/topic HEAD",
            "checkout main",
            "branch -D topic",
            "checkout -b topic origin/topic",
        ],
    ],
)
async def test_a_branch_that_is_rewritten_keeps_a_changed_finding(repo, project, ann, commands):
    repo.git("checkout", "-b", "topic")
    repo.commit({"caller.py": "average([])\n"})
    ann(CALLER)
    await review(project, base="main")
    repo.write({"caller.py": "average(list())\n"})
    for command in commands:
        repo.git(*command.split())
    assert await listed(project) == ["Passes?"]


async def test_findings_on_stashed_work_do_not_come_with_a_merge(repo, project, ann):
    repo.git("checkout", "-b", "topic")
    repo.commit({"notes.txt": "Later.\n"})
    repo.write({"caller.py": "average([])\n"})
    ann(CALLER)
    await review(project)
    for command in ("stash -u", "checkout main", "merge topic"):
        repo.git(*command.split())
    assert await listed(project) == []


async def test_findings_on_stashed_work_wait_for_it(repo, project, ann):
    repo.git("checkout", "-b", "topic")
    repo.commit({"caller.py": "pass\n"})
    ann(LEAK)
    await review(project, "ledger.py")
    repo.git("checkout", "main")
    repo.write({"caller.py": "average([])\n"})
    ann(CALLER)
    await review(project)
    for command in ("stash -u", "checkout topic"):
        repo.git(*command.split())
    assert await listed(project) == ["The"]
    for command in ("checkout main", "stash pop"):
        repo.git(*command.split())
    assert await listed(project) == ["Passes"]


async def test_a_branch_that_starts_from_a_detached_head_has_its_findings(repo, project, ann):
    repo.git("checkout", "--detach")
    repo.commit({"caller.py": "average([])\n"})
    ann(CALLER)
    await review(project, "caller.py")
    repo.commit({"notes.txt": "Later.\n"})
    repo.git("checkout", "-b", "topic")
    assert await listed(project) == ["Passes"]


async def test_an_old_commit_that_was_checked_out_keeps_its_findings(repo, project, ann):
    repo.commit({"notes.txt": "Later.\n"})
    repo.git("checkout", "HEAD~")
    ann(LEAK)
    await review(project, "ledger.py")
    assert await listed(project) == ["The"]
    repo.git("checkout", "main")
    assert await listed(project) == []


async def test_findings_from_before_git_init_and_the_first_commit_are_kept(project, ann):
    ann(LEAK)
    await review(project, "ledger.py")
    repo = Repository(project)
    assert await listed(project) == ["The"]
    repo.git("checkout", "-b", "topic")
    repo.commit({})
    assert await listed(project) == ["The"]


async def test_a_pull_request_converges_without_being_checked_out(repo, project, ann):
    repo.git("checkout", "--detach")
    base = repo.commit({"ledger.py": None})
    first, second = repo.commit({"ledger.py": LEDGER}), repo.commit({"ledger.py": GUARDED})
    repo.git("checkout", "main")
    work = lines_of_work.of_pull_request(7)
    ann(LEAK, DIVISION)
    await review(project, commit=f"{base}..{first}", line_of_work=work)
    ann(LEAK)
    result = await review(project, commit=f"{base}..{second}", line_of_work=work)
    assert [f.status for f in (*result.findings, *result.fixed)] == ["still_open", "fixed"]
    assert (await listed(project), await elsewhere(project)) == ([], {work: 1})


async def test_a_diff_of_other_files_joins_the_branch_once_it_is_committed(repo, project, ann):
    repo.write({"ledger.py": GUARDED})
    diff = repo.git("diff")
    repo.git("restore", ".")
    ann({"quote": "max(len(amounts), 1)", "message": "Hides an empty list."})
    await review(project, diff=diff)
    assert (await listed(project), [*(await elsewhere(project)).values()]) == ([], [1])
    repo.commit({"ledger.py": GUARDED})
    assert await listed(project) == ["Hides"]


async def test_a_scratch_review_stays_off_every_list(repo, project, ann):
    ann(LEAK)
    result = await review(project, "ledger.py", line_of_work=lines_of_work.of_scratch("1"))
    repo.git("checkout", "-b", "topic")
    assert (await listed(project), await elsewhere(project)) == ([], {})
    async with board_of(project) as project_findings:
        assert project_findings.for_run(result).findings() == result.findings


async def test_a_dismissal_holds_in_every_worktree(repo, project, ann, tmp_path):
    ann(LEAK, DIVISION)
    division, leak = (await review(project, "ledger.py")).findings
    await dismiss(project, leak)
    repo.git("worktree", "add", "-b", "topic", other := tmp_path.resolve() / "other")
    result = await review(other, "ledger.py", fresh=True)
    assert ([f.id for f in result.dismissed], await listed(other)) == ([leak.id], ["Division"])
    await dismiss(other, division)
    repo.git("worktree", "remove", other)
    assert (await listed(project), len(await listed(project, "dismissed"))) == ([], 2)


async def test_a_dismissal_holds_where_another_worktree_has_renamed(repo, project, ann, tmp_path):
    ann(LEAK)
    await dismiss(project, *(await review(project, "ledger.py")).findings)
    repo.git("worktree", "add", "-b", "topic", other := tmp_path.resolve() / "other")
    repo.git("-C", other, "mv", "ledger.py", "book.py")
    repo.git("-C", other, "commit", "-m", "Rename")
    for folder in (other, project, other):
        assert await listed(folder, "dismissed") == ["The"]


@pytest.mark.parametrize("is_in_git", [True, False])
async def test_a_renamed_folder_keeps_findings_and_dismissals(project, ann, is_in_git):
    if is_in_git:
        Repository(project).commit({})
    ann(LEAK, DIVISION)
    await dismiss(project, (await review(project, "ledger.py")).findings[1])
    copy = shutil.copytree(project, project.with_name("copy"))
    moved = project.rename(project.with_name("renamed"))
    assert await listed(copy) == []
    assert (await listed(moved), await listed(moved, "dismissed")) == (["Division"], ["The"])
    assert len((await review(moved, "ledger.py", fresh=True)).dismissed) == 1


@pytest.mark.parametrize("scope", ["uncommitted", "staged"])
@pytest.mark.parametrize("broken", [CALLER, LEAK | {"path": "ledger.py"}])
async def test_a_finding_off_the_changed_lines_converges(repo, project, agents, scope, broken):
    repo.commit({"caller.py": "average([])\n"})
    repo.stage({"ledger.py": GUARDED})
    agents.add("ann", findings(broken))
    (raised,) = (await review(project, scope=scope)).findings

    repo.stage({"ledger.py": f"{GUARDED}# Once.\n", "other.py": "pass\n"})
    agents.add("ann", CLEAN)
    (held,) = (await review(project, scope=scope)).findings
    assert (held.id, held.status) == (raised.id, "still_open")
    assert f"(open): {broken['message']}" in agents.prompts("ann")[1]

    repo.stage({"ledger.py": f"{GUARDED}# Twice.\n"})
    agents.add("ann", json.dumps({"resolved": raised.id}))
    result = await review(project, scope=scope)
    assert (result.findings, [f.id for f in result.fixed]) == ([], [raised.id])
    assert await listed(project) == []
