"""Nothing goes from a file that git ignores into one that it does not, unless it is no secret."""

import json

import pytest

from tests.support.packs import lay, run, servers, snapshot, warnings

CONNECTION = "Server=db;User Id=sa;Password=swordfish;"


def copies(project, **options):
    result = run(project, **options)
    files = snapshot(project)
    return result, b"".join(files[change.path] for change in result.changes).decode()


@pytest.mark.parametrize("ignored", [True, False])
@pytest.mark.parametrize(
    "server",
    [
        {"env": {"CONNECTION": CONNECTION}},
        {"args": [CONNECTION]},
        {"args": ["--connection", CONNECTION]},
        {"command": "mysql", "args": ["-u", "root", "-pswordfish"]},
        {"command": "curl", "args": ["-u", "me:swordfish"]},
    ],
)
def test_a_password_in_a_server_is_not_copied(repo, project, server, ignored):
    listed = servers(db={"command": "x"} | server)
    lay(project, {".mcp.json": listed, ".gitignore": ".mcp.json" * ignored})
    result, text = copies(project)
    assert "swordfish" not in text
    assert "was not copied" in warnings(result, "gemini", "db")


@pytest.mark.parametrize("rules", [".gitignore", ".git/info/exclude"])
@pytest.mark.parametrize(
    "value", ["hunter2", "Tr0ub4dor&3", "correct-horse-battery", "8f14e45fceea167a", "90210447"]
)
def test_an_unknown_value_from_an_ignored_file_becomes_a_variable(repo, project, rules, value):
    local = {"command": "x", "args": ["-k", value], "env": {"LICENCE": value}}
    remote = {"url": f"https://mcp.example/mcp?k={value}", "headers": {"X-Id": value}}
    lay(project, {".mcp.json": servers(a=local, b=remote), rules: ".mcp.json"})
    _, text = copies(project)
    assert value not in text
    assert "${LICENCE}" in text


@pytest.mark.parametrize("ignored", [True, False])
def test_what_is_plainly_no_secret_is_copied(repo, project, ignored):
    env = {"KEYCLOAK_REALM": "main", "AWS_REGION": "us-east-1", "PORT": "5432", "DIR": "./data"}
    env |= {"URL": "http://localhost:8080/api", "MAX_TOKENS": "4096", "LOG_LEVEL": "DEBUG"}
    args = ["-y", "@upstash/context7-mcp@1.2.0", "--read-only", "--transport=stdio", "server.py"]
    server = {"command": "python3", "args": args, "env": env}
    lay(project, {".mcp.json": servers(a=server), ".gitignore": ".mcp.json" * ignored})
    run(project, "gemini")
    assert json.loads((project / ".gemini/settings.json").read_text())["mcpServers"]["a"] == server


def test_a_copy_that_git_ignores_too_may_hold_any_other_value(repo, project):
    listed = servers(a={"command": "x", "env": {"TENANT": "acme2024"}})
    lay(project, {".mcp.json": listed, ".gitignore": ".mcp.json\n.gemini/"})
    run(project, "gemini")
    assert "acme2024" in (project / ".gemini/settings.json").read_text()


HOOK = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "notify hunter2"}]}]}}


@pytest.mark.parametrize(
    "files",
    [
        {"CLAUDE.md": "The staging password is hunter2."},
        {"CLAUDE.md": "@.claude/notes.md", ".claude/notes.md": "Run DB_PASS=hunter2 make."},
        {".claude/commands/deploy.md": "Log in with `mysql -phunter2`."},
        {".claude/skills/a/SKILL.md": "Hi.", ".claude/skills/a/run.sh": "curl -u me:hunter2 host"},
        {".claude/settings.json": json.dumps(HOOK)},
    ],
)
def test_an_ignored_page_that_may_hold_a_secret_is_not_copied(repo, project, files):
    lay(project, {"CLAUDE.md": "Hi.", ".claude/commands/ok.md": "Tidy up."} | files)
    repo.write({".gitignore": ".claude/\nCLAUDE.md"})
    result, text = copies(project, hooks=True)
    assert "hunter2" not in text
    assert "Tidy up." in text
    assert any(note.warning for item in result.items for note in item.notes)


def test_an_import_from_a_barred_folder_is_not_written_out(project):
    files = {
        "CLAUDE.md": "OPEN\n@vault/rules.md\n",
        "vault/.parley.toml": 'allowed_agents = ["claude"]',
        "vault/rules.md": "FOR-CLAUDE",
    }
    _, text = copies(lay(project, files))
    assert "OPEN" in text
    assert "FOR-CLAUDE" not in text
