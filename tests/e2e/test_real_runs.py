"""The whole engine on the real agent CLIs."""

import pytest

from tests.support.command import wait_until
from tests.support.mock_model import Script
from tests.support.real_clis import NAMES, write_call
from tests.support.samples import LEAK, LEDGER, VERDICT, findings

pytestmark = pytest.mark.sealed


@pytest.mark.parametrize("name", NAMES)
def test_a_review_carries_the_instructions_and_attaches_nothing(
    name, parley, project, model, real_agents
):
    (project / "AGENTS.md").write_text("Amounts are in cents.")
    (project / "some").mkdir()
    (project / "some" / "path").write_text("NOT SELECTED")
    (project / "ledger.py").write_text(f"{LEDGER}# see @some/path\n")
    model.script = Script(findings(LEAK))
    result = parley.json("review", "ledger.py:4-11", "--panel", name)

    assert [(f["start_line"], f["sources"]) for f in result["findings"]] == [(5, [name])]
    assert result["attempts"][0]["usage"]["output_tokens"] > 0
    sent = "".join(request.text for request in model.requests)
    assert sent.count("Amounts are in cents.") == 1
    assert "# see @some/path" in sent
    assert "NOT SELECTED" not in sent


@pytest.mark.parametrize("name", ["claude", "codex", "gemini"])
def test_write_mode_gets_a_patch_and_leaves_the_project_alone(
    name, parley, repo, home, model, real_agents
):
    def script(request):
        (worktree,) = home.glob("parley/worktrees/*/0/project")
        return Script(calls=[write_call(name, worktree / "new.txt")])

    model.script, before = script, repo.snapshot()
    result = parley.json("compare", "Add it.", "-t", name, "--write", "--check", "grep x new.txt")

    (patch,) = result["patches"]
    assert [file["path"] for file in patch["files"]] == ["new.txt"]
    assert (patch["check"]["status"], repo.snapshot()) == ("passed", before)


def test_a_fuse_outlives_a_panelist_whose_key_is_refused(parley, model, real_agents):
    def script(request):
        if request.vendor == "anthropic":
            return Script(status=401)
        return Script(VERDICT if "You are the judge" in request.text else "Close it.")

    model.script = script
    result = parley.json("fuse", "Why?")

    assert [(a["target"], a["failure"]) for a in result["attempts"]] == [
        ("claude", "not_logged_in"),
        ("codex", None),
        ("gemini", None),
        ("codex", None),
    ]
    assert (result["status"], result["answer"]) == ("partial", "Use a with block.")
    wait_until(lambda: not real_agents.alive())
