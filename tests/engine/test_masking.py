"""What reaches an agent from Parley itself, whatever the agent could read."""

from contextlib import closing
from pathlib import Path

import pytest

from parley.core.errors import UsageError
from parley.core.paths import data_folder
from parley.engine.handover import hand_over
from parley.engine.operations import plan
from parley.engine.project import Project
from parley.engine.prompts.masking import masked_prompt
from parley.engine.requests import (
    AskRequest,
    CompareRequest,
    DebateRequest,
    FuseRequest,
    ReviewRequest,
    Selection,
)
from parley.engine.review.project_findings import ProjectFindings
from parley.engine.storage.database import Database
from tests.support.engine import carry_out, review
from tests.support.packs import lay
from tests.support.samples import CLEAN, GITHUB_TOKEN, VERDICT, findings

CODE = f'TOKEN = "{GITHUB_TOKEN}"\n'
ABOUT = {"prompt": f"Is {GITHUB_TOKEN} valid?", "selection": Selection(path="app.py")}
REQUESTS = [
    AskRequest(**ABOUT),
    FuseRequest(**ABOUT),
    CompareRequest(**ABOUT),
    DebateRequest(**ABOUT),
    ReviewRequest(selections=[Selection(path="app.py")], focus=GITHUB_TOKEN),
]
BARRED = {
    "CLAUDE.md": "OPEN, see @vault/rules.md",
    "vault/.parley.toml": 'allowed_agents = ["ann"]',
    "vault/rules.md": "FOR-ANN",
}


def sent(agents, *names):
    return "\n".join(prompt for name in names for prompt in agents.prompts(name))


@pytest.mark.parametrize("request_", REQUESTS, ids=lambda request: type(request).__name__)
async def test_no_prompt_holds_a_secret_and_a_dry_run_shows_the_same(project, agents, request_):
    for name in ("ann", "bob"):  # each has read the file, and repeats it to the judge or the other
        agents.add(name, f"I see {CODE}{CLEAN}", judge=VERDICT)
    lay(project, {"app.py": CODE, "AGENTS.md": "Run DB_PASS=swordfish make."})
    with closing(Database()) as database:
        run = await plan(request_, project, database)
        first = run.calls()[0]
        await run.execute()
    assert first.prompt.strip() in agents.prompts(first.target)[0]
    assert 'TOKEN = "[secret]"' in first.prompt
    assert GITHUB_TOKEN not in sent(agents, "ann", "bob")
    assert "swordfish" not in sent(agents, "ann", "bob")


async def test_marking_only_the_password_does_not_send_it(project, agents):
    agents.add("ann")
    selection = Selection(path="app.py", start_line=1, excerpt="swordfish")
    lay(project, {"app.py": 'password = "swordfish"'})
    await carry_out(AskRequest(prompt="Strong?", selection=selection), project)
    assert "swordfish" not in sent(agents, "ann")


async def test_a_task_that_is_handed_over_is_masked(project, agents):
    agents.add("ann", findings({"path": "app.py", "quote": '"[secret]"', "message": "Weak."}))
    await review(lay(project, {"app.py": 'password = "swordfish"'}), "app.py")
    with closing(Database()) as database:
        here = Project(project, database)
        task = hand_over(here, ProjectFindings(here), [], None, None)
    assert 'password = "[secret]"' in task.prompt
    assert "swordfish" not in Path(task.file).read_text()


async def test_a_removed_line_and_a_commit_message_are_masked(repo, project, agents):
    agents.add("ann", CLEAN)
    repo.commit({"app.py": CODE})
    repo.commit({"app.py": "TOKEN = None\n"}, f"Revoke {GITHUB_TOKEN}")
    await review(project, commit="HEAD")
    assert '-TOKEN = "[secret]"' in sent(agents, "ann")
    assert GITHUB_TOKEN not in sent(agents, "ann")


def test_a_masked_key_keeps_its_lines_and_their_margins():
    lines = [
        "-----BEGIN PRIVATE" + " KEY-----",
        "aB1" * 20,
        "cD2=",
        "-----END PRIVATE" + " KEY-----",
    ]
    prompt = "".join(f"+    {line}\n" for line in lines) + " end\n"
    assert masked_prompt(prompt).startswith("+    [secret]\n" * 4 + " end\n")


@pytest.mark.parametrize("request_", REQUESTS, ids=lambda request: type(request).__name__)
async def test_a_barred_folders_instructions_go_only_to_its_agents(project, agents, request_):
    for name in ("ann", "bob"):
        agents.add(name, CLEAN, judge=VERDICT)
    lay(project, BARRED | {"app.py": CODE})
    await carry_out(request_, project)
    await carry_out(FuseRequest(prompt="Why?", panel=["ann", "ann"], judge="bob"), project)
    assert "FOR-ANN" in sent(agents, "ann")
    assert "OPEN" in sent(agents, "bob")
    assert "FOR-ANN" not in sent(agents, "bob")


@pytest.mark.parametrize(
    "files",
    [
        {"CLAUDE.md": "-> vault/rules.md"},
        {
            "CLAUDE.md": "@docs/a.md",
            "docs/a.md": "@../vault/deep/b.md",
            "vault/deep/b.md": "FOR-ANN",
        },
        {"vault/.parley.toml": "allowed_agents = [unreadable"},
    ],
)
async def test_no_link_chain_or_broken_rule_lets_them_through(project, agents, files):
    agents.add("bob")
    await carry_out(AskRequest(prompt="Why?"), lay(project, BARRED | files))
    assert "Why?" in sent(agents, "bob")
    assert "FOR-ANN" not in sent(agents, "bob")


@pytest.mark.parametrize("start", [".", "src"])
async def test_outside_git_ignored_files_are_not_sent(project, agents, start):
    agents.add("ann", CLEAN)
    files = {
        ".gitignore": "*.local\nout/\nnotes.md\n",
        ".jj/repo/store/data": "PRIVATE",
        "src/AGENTS.md": "See @notes.md",
        "src/notes.md": "PRIVATE",
        "src/app.py": "PUBLIC",
        "src/db.local": "PRIVATE",
        "src/out/.gitignore": "!kept.txt",
        "src/out/kept.txt": "PRIVATE",
    }
    await review(lay(project, files) / start, ".")
    assert "PUBLIC" in sent(agents, "ann")
    assert "PRIVATE" not in sent(agents, "ann")


async def test_parleys_own_folder_is_no_project(agents):
    agents.add("ann")
    hub = lay(data_folder() / "hub", {"inbox.txt": "Hello."})
    with pytest.raises(UsageError, match="Parley's own folder"):
        await carry_out(CompareRequest(prompt="Why?", write=True), hub)
