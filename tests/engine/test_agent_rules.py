"""Parley attaches no file that a reviewer's own rules deny, unless the user names it."""

import json

import pytest

from tests.support.engine import review

CLAUDE = ".claude/settings.json"


def denying(*rules):
    return json.dumps({"permissions": {"deny": rules}})


def sent(impostors):
    return "".join(call["prompt"] or "" for call in impostors.calls)


@pytest.mark.parametrize(
    ("agent", "rules"),
    [
        ("claude", {CLAUDE: denying("Read(./vault/**)")}),
        ("claude", {CLAUDE: denying("Read", "Read(plan.py)")}),
        ("gemini", {".geminiignore": "vault/"}),
        ("gemini", {".geminiignore": "*\n!app.py"}),
        ("qwen", {".qwenignore": "plan.py"}),
        ("opencode", {"opencode.json": '{"permission": {"read": {"vault/*": "deny"}}}'}),
    ],
)
@pytest.mark.parametrize("paths", [(), (".",)])
def test_a_denied_file_is_left_out(agent, rules, paths, repo, impostors, parley):
    repo.commit(rules)
    repo.write({"vault/plan.py": "denied = 1\n", "app.py": "shared = 1\n"})
    plan = parley("review", *paths, "--panel", agent, "--dry-run").stdout
    assert ("shared = 1" in plan, "denied = 1" in plan) == (True, False)


async def test_a_denied_file_is_sent_when_it_is_named(repo, project, impostors):
    repo.commit({CLAUDE: denying("Read(plan.py)"), "plan.py": "denied = 1\n"})
    await review(project, "plan.py", panel="claude")
    assert "denied = 1" in sent(impostors)


@pytest.mark.parametrize("is_new", [False, True])
async def test_a_change_that_denies_its_own_file_falls_short(is_new, repo, project, impostors):
    (repo.write if is_new else repo.commit)({CLAUDE: denying("Read(plan.py)")})
    repo.write({"plan.py": "denied = 1\n"})
    result = await review(project, panel="claude")
    (skipped,) = (file for file in result.skipped if file.path == "plan.py")
    assert skipped.failed == is_new
    assert "the rules of claude deny" in skipped.reason


async def test_an_import_goes_only_to_the_agents_that_may_read_it(repo, project, impostors):
    repo.commit({CLAUDE: denying("Read(plan.md)"), "AGENTS.md": "@plan.md", "plan.md": "Denied."})
    await review(project, "ledger.py", panel="claude")
    assert "@plan.md" in sent(impostors)
    assert "Denied." not in sent(impostors)
    await review(project, "ledger.py", panel="codex")
    assert "Denied." in sent(impostors)
