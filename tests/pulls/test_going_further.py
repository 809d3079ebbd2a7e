"""What agents may open of a pull request, in its review and in the runs that follow."""

import json
import sys
from contextlib import closing

import pytest

from parley.api import Parley, ParleyError, ProveRequest, ReviewRequest
from parley.engine import operations
from parley.engine.files import copies
from parley.engine.read_access.policy import project_view
from parley.engine.storage.database import Database
from tests.support.forges import NUMBER
from tests.support.pull_samples import (
    DIVISION,
    EXPORT,
    REPORT,
    on_github,
    review_afresh,
    says,
)
from tests.support.sandboxes import needs_sandbox

pytestmark = on_github


def add_to_the_base(forge, files):
    forge.base = forge.fork.commit(files)
    forge.fork.git("push", forge.bare.folder, "main")


def denying(*paths):
    return json.dumps({"permissions": {"deny": [f"Read({path})" for path in paths]}})


@pytest.mark.parametrize("is_checked_out", [True, False])
async def test_the_base_decides_what_agents_may_open(forge, clone, impostors, home, is_checked_out):
    closed = ["vault/a.py", "keys/a.py", "mine/a.py"]
    add_to_the_base(
        forge,
        dict.fromkeys(closed, EXPORT)
        | {
            "vault/.parley.toml": "allowed_agents = []\n",
            ".claude/settings.json": denying("./keys/**"),
            ".geminiignore": "keys/\n",
        },
    )
    for name, text in {
        ".claude/settings.json": denying(f"/{clone.folder}/mine/**"),
        ".gemini/policies/own.toml": '[[rule]]\ntoolName = "read_file"\ndecision = "deny"\n'
        'argsPattern = "mine/"\n',
    }.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    opened = ["barred/a.py", "ignored/a.py", "denied/a.py"]
    forge.push(dict.fromkeys(opened, EXPORT))
    forge.push(
        {
            "barred/.parley.toml": "allowed_agents = []\n",
            ".gitignore": "ignored/\n",
            ".claude/settings.json": denying("./denied/**"),
            ".geminiignore": "denied/\n",
            "vault/.parley.toml": None,
        }
    )
    if is_checked_out:
        clone.git("fetch", "origin", forge.ref)
        clone.git("checkout", "FETCH_HEAD")

    with closing(Database()) as database:
        request = ReviewRequest(pr=str(NUMBER), panel="claude,gemini")
        review = await operations.plan(request, clone.folder, database)
        project = review.project
        async with copies.revision_copy(project, review.review_input.revision) as export:
            for name in ("claude", "gemini"):
                policy = project_view(project, project.roster.find(name), export).policy
                assert [path for path in opened + closed if policy.allows(export / path)] == opened


@pytest.fixture
def reviewed(forge, clone, client, agents):
    """The user's checkout has neither the pull request's code nor the base's rules."""
    add_to_the_base(forge, {"AGENTS.md": "BASE RULES\n"})
    clone.write({"AGENTS.md": "OTHER RULES\n"})
    forge.push({"report.py": REPORT})
    agents.add("ann", says(DIVISION))
    return client.review(pr=NUMBER, panel="ann")


def repeat_what_is_seen(agents):
    program = "import sys; print(sys.stdin.read(), 'ON DISK:', open('report.py').read())"
    command = json.dumps([sys.executable, "-c", program])
    agents.config.write_text(f"[agents.ann]\ncommand = {command}\n")


def test_a_follow_up_reads_the_head(client, agents, reviewed):
    repeat_what_is_seen(agents)
    first = client.follow_up(reviewed, "Why?")
    for result in (first, client.follow_up(first, "And?")):
        prompt, _, on_disk = result.answer.rpartition("ON DISK:")
        assert on_disk.strip() == REPORT.strip()
        assert ("BASE RULES" in prompt, "OTHER RULES" in prompt) == (True, False)


def test_so_does_a_question_about_a_finding(agents, parley, reviewed):
    repeat_what_is_seen(agents)
    result = parley.json("findings", "ask", reviewed.findings[0].id, "--panel", "ann,ann")
    prompt, _, on_disk = result["attempts"][0]["text"].rpartition("ON DISK:")
    assert (DIVISION["quote"] in prompt, on_disk.strip()) == (True, REPORT.strip())


def test_a_head_that_git_has_pruned_is_explained(clone, client, reviewed):
    clone.git("gc", "--prune=now")
    with pytest.raises(ParleyError, match=r"no longer in.*Review it again"):
        client.follow_up(reviewed, "Why?")


@needs_sandbox
@pytest.mark.parametrize("is_from_the_host", [False, True])
def test_a_later_proof_has_the_bases_rules(
    forge, clone, client, agents, reviewed, is_from_the_host
):
    if is_from_the_host:
        client.post(reviewed)
        client.close()
        review_afresh(clone)
    test = "from report import average\naverage([])\n"
    proof = {"files": {"test_it.py": test}, "command": ["python3", "test_it.py"]}
    old, new = (f"    return {DIVISION[key]}" for key in ("quote", "replacement"))
    proof["fix"] = f"--- a/report.py\n+++ b/report.py\n@@ -31 +31 @@\n-{old}\n+{new}\n"
    agents.add("ann", json.dumps(proof))
    with Parley(clone.folder) as later:
        result = later.run(ProveRequest(finding=reviewed.findings[0].id))
        prompt = agents.prompts("ann")[-1]
        assert result.finding.is_proved
        assert ("BASE RULES" in prompt, "OTHER RULES" in prompt) == (True, False)
        if not is_from_the_host:
            later.post(reviewed.run)
            assert "ZeroDivisionError" in forge.thread("Proved by a test").text
        repeat_what_is_seen(agents)
        assert later.follow_up(result, "Why?").answer.endswith(REPORT.strip())
