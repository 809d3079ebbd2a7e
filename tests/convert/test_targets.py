"""What each target gets, and what the report says of it."""

import itertools
import json
import os
import shutil
import subprocess

import pytest

from parley.convert.targets import SOURCES
from parley.core.errors import UsageError
from tests.support.packs import (
    PACK,
    TARGETS,
    lay,
    outcome,
    run,
    servers,
    snapshot,
    strictly,
    warnings,
)
from tests.support.platforms import posix_only

TOKEN = "ghp_" + "a1B2" * 9


def text(root, name):
    return (root / name).read_text("utf-8")


def test_every_item_and_field_is_accounted_for_and_every_output_parses(project):
    result = run(lay(project, PACK))
    names = [
        "CLAUDE.md",
        "api",
        "invoices",
        "db:migrate",
        "tidy",
        "auditor",
        ".claude/references/terms.md",
        "shop",
    ]
    assert sorted((i.target, i.name) for i in result.items) == sorted(
        itertools.product(TARGETS, names)
    )
    assert not result.failed
    assert {item.status for item in result.items} == {"carried", "adapted"}
    assert outcome(result, "gemini", "auditor").fields == {
        "name": "carried",
        "description": "carried",
        "tools": "carried",
        "model": "dropped",
    }
    for change in result.changes:
        assert isinstance(strictly(project / change.path), dict)
    assert {c.path for c in result.changes} == {path for i in result.items for path in i.outputs}


def test_a_skill_keeps_its_files_and_run_bits(project):
    run(lay(project, PACK), "codex")
    skill = project / ".agents/skills/invoices"
    assert (skill / "logo.png").read_bytes() == PACK[".claude/skills/invoices/logo.png"]
    assert os.access(skill / "scripts/total.sh", os.X_OK)


def test_what_a_target_reads_in_place_is_not_copied(project):
    result = run(lay(project, PACK), "copilot")
    for name in ("CLAUDE.md", "api", "invoices", "tidy", "auditor", "shop"):
        assert outcome(result, "copilot", name).outputs == []


def test_copilot_shares_the_rules_that_are_written_for_claude(project):
    lay(project, {".cursor/rules/api.mdc": "---\nglobs: src/**\n---\nValidate."})
    result = run(project, "claude", "copilot", source="cursor")
    assert outcome(result, "copilot", "api").outputs == [".claude/rules/api.md"]


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace('"Migrate: forwards only"', "Migrate: forwards only").replace(
            '"[version]"', "[version]"
        ),
        lambda text: text.replace("---\n", "--- \n"),
    ],
)
def test_files_as_people_save_them_give_the_same_files(tmp_path, resave):
    def converted(name, files):
        result = run(lay(tmp_path / name, files))
        return {c.path: (tmp_path / name / c.path).read_bytes() for c in result.changes}

    saved = {n: resave(t) if n.endswith((".md", ".json")) else t for n, t in PACK.items()}
    assert converted("saved", saved) == converted("clean", PACK)


@pytest.mark.parametrize(
    ("body", "target", "wanted"),
    [
        ("Fix $ARGUMENTS", "gemini", "Fix {{args}}"),
        ("Fix $0 and $1", "opencode", "Fix $1 and $2"),
        ("Fix $ARGUMENTS[1]", "kimi", "Fix $1"),
        ("Fix $0", "qwen", "Fix <argument 1>\n\nThe arguments, in order: {{args}}"),
        ("Fix $ARGUMENTS", "codex", "Fix <arguments>"),
        ("It costs $20, or $5, or \\$1", "gemini", "It costs $20, or $5, or $1"),
        ("awk '{print $1}'", "gemini", "awk '{print $1}'"),
        (
            "See !`git log $ARGUMENTS` and @ledger.py",
            "gemini",
            "See !{git log {{args}}} and @{ledger.py}",
        ),
        ("See !`echo }`", "gemini", "See (run `echo }` and use its output)"),
        (
            "git log @{yesterday} !{x} {{args}}",
            "gemini",
            "git log @\\{yesterday} !\\{x} {\\{args}}",
        ),
        ("Say `hi!` or `bye`", "opencode", "Say `hi! ` or `bye`"),
        ("Quotes \"\"\" ''' \\d \x7f\nend'", "gemini", "Quotes \"\"\" ''' \\d \x7f\nend'"),
    ],
)
def test_a_commands_slots_are_translated_and_its_text_stays_text(project, body, target, wanted):
    result = run(lay(project, {".claude/commands/go.md": body}), target)
    file = project / outcome(result, target, "go").outputs[0]
    assert wanted in strictly(file).get("prompt", file.read_text().split("\n---\n")[-1])


def test_names_that_collide_all_survive(project):
    agent = "---\nname: QA Lead\ndescription: Tests\n---\n"
    files = {
        ".claude/skills/git-review/SKILL.md": "---\nname: Git Review\n---\nSkill.",
        ".claude/commands/git/review.md": "Command.",
        ".claude/commands/README.md": "# About",
        ".claude/agents/qa.md": agent + "First.",
        ".claude/agents/old/qa.md": agent + "Second.",
    }
    result = run(lay(project, files), "codex")
    assert "Skill." in text(project, ".agents/skills/git-review/SKILL.md")
    assert "Command." in text(project, ".codex/skills/git-review-2/SKILL.md")
    assert "Second." in text(project, ".codex/agents/qa-lead-2.toml")
    assert outcome(result, "codex", ".claude/commands/README.md").status == "dropped"


@pytest.mark.parametrize(("target", "limit"), [("codex", 32 * 1024), ("antigravity", 24_000)])
def test_instructions_over_the_limit_continue_in_another_file(project, target, limit):
    paragraphs = [f"Rule {number} für alle." for number in range(3000)]
    files = {"CLAUDE.md": "\n\n".join(paragraphs), "AGENTS.md": "Mine.\n" * 1000}
    result = run(lay(project, files), target)
    main, rest = text(project, "AGENTS.md"), ".agents/instructions/agents-md-continued.md"
    assert len(main.replace("\n", "\r\n").encode()) <= limit
    assert rest in main
    assert set(paragraphs) <= {*main.splitlines(), *text(project, rest).splitlines()}
    assert "size limit" in warnings(result, target, "CLAUDE.md")


def test_rules_stay_scoped_and_nested_instructions_stay_nested(project):
    nested = {"web/CLAUDE.md": "Use hooks.", "build/CLAUDE.md": "Old.", ".gitignore": "build/\n"}
    run(lay(project, PACK | nested))
    assert strictly(project / ".cursor/rules/api.mdc")["globs"] == "src/**/*.ts,src/**/*.tsx"
    assert strictly(project / ".qwen/rules/api.md") == {"paths": ["src/**/*.{ts,tsx}"]}
    assert "`.agents/instructions/rules/api.md`: before working on" in text(project, "AGENTS.md")
    assert "Use hooks." in text(project, "web/AGENTS.md")
    assert not (project / "build/AGENTS.md").exists()


def test_an_imported_agents_file_is_source_and_the_rest_still_arrives(project):
    run(lay(project, {"CLAUDE.md": "@AGENTS.md\n\nExtra.", "AGENTS.md": "Base.\n"}))
    assert text(project, "AGENTS.md") == "Base.\n"
    for name in ("AGENTS.override.md", "GEMINI.md"):
        assert "Base.\n\nExtra." in text(project, name)
    for name in ("QWEN.md", ".kimi-code/AGENTS.md", ".cursor/rules/parley-instructions.mdc"):
        assert "Extra." in text(project, name)
        assert "Base." not in text(project, name)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "field", ["tools: Read, Bash(git diff:*), Edit", "permissionMode: dontAsk"]
)
def test_a_restriction_that_cannot_be_kept_is_a_warning(project, target, field):
    agent = f"---\nname: a\ndescription: d\n{field}\n---\nHi."
    assert field.partition(":")[0] in warnings(
        run(lay(project, {".claude/agents/a.md": agent}), target), target, "a"
    )


def test_a_read_only_subagent_stays_read_only(project):
    run(lay(project, PACK))
    assert strictly(project / ".gemini/agents/auditor.md")["tools"] == ["read_file", "grep_search"]
    assert strictly(project / ".codex/agents/auditor.toml")["sandbox_mode"] == "read-only"
    assert strictly(project / ".cursor/agents/auditor.md")["readonly"] is True
    denied = strictly(project / ".opencode/agents/auditor.md")["permission"]
    assert {"edit", "bash", "shop_*"} <= denied.keys() - {"read", "grep"}


URL, HEADERS = "https://mcp.example/v1", {"Authorization": "Bearer ${T}", "X-Team": "a"}


@pytest.mark.parametrize(
    ("path", "wanted"),
    [
        (".gemini/settings.json", {"type": "http", "url": URL, "headers": HEADERS}),
        (".qwen/settings.json", {"httpUrl": URL, "headers": HEADERS}),
        (".agents/mcp_config.json", {"serverUrl": URL, "headers": HEADERS}),
        (
            ".cursor/mcp.json",
            {"url": URL, "headers": HEADERS | {"Authorization": "Bearer ${env:T}"}},
        ),
        (
            "opencode.json",
            {
                "type": "remote",
                "url": URL,
                "headers": HEADERS | {"Authorization": "Bearer {env:T}"},
            },
        ),
        (
            ".codex/config.toml",
            {"url": URL, "http_headers": {"X-Team": "a"}, "bearer_token_env_var": "T"},
        ),
        (".kimi-code/mcp.json", {"url": URL, "headers": {"X-Team": "a"}, "bearerTokenEnvVar": "T"}),
    ],
)
def test_a_remote_server(project, path, wanted):
    run(lay(project, {".mcp.json": servers(web={"type": "http", "url": URL, "headers": HEADERS})}))
    assert list(strictly(project / path).values()) == [{"web": wanted}]


@posix_only("sh")
def test_the_shell_that_expands_variables_runs_nothing_else(project):
    words = ["%s|", "$(touch x) `y` \"'\\", "${A}-${B:-$(z) b}"]
    run(lay(project, {".mcp.json": servers(s={"command": "printf", "args": words})}), "codex")
    server = strictly(project / ".codex/config.toml")["mcp_servers"]["s"]
    printed = subprocess.check_output(
        [server["command"], *server["args"]], env=os.environ | {"A": "a a"}, text=True
    )
    assert (printed, server["env_vars"]) == (f"{words[1]}|a a-$(z) b|", ["A", "B"])


@pytest.mark.parametrize(
    "files",
    [
        {".mcp.json": servers(s={"command": "x", "env": {"DB_PASSWORD": "hunter2secret"}})},
        {".mcp.json": servers(s={"command": "x", "env": {"K": "${API_KEY:-hunter2secret}"}})},
        {".mcp.json": servers(s={"command": "x", "args": ["--api-key", "hunter2secret"]})},
        {".mcp.json": servers(s={"command": "x", "args": ["postgres://me:hunter2secret@db/a"]})},
        {".mcp.json": servers(s={"url": f"{URL}?token=hunter2secret"})},
        {
            ".mcp.json": servers(
                s={"url": URL, "headers": {"Authorization": "Bearer hunter2secret"}}
            )
        },
        {"CLAUDE.md": f"Log in with {TOKEN}."},
        {"CLAUDE.md": "Hi.\n@.env\n", ".env": "A=hunter2secret"},
        {"CLAUDE.md": "Hi.\n@notes.md\n", "notes.md": "hunter2secret", ".gitignore": "notes.md"},
        {".claude/commands/a.md": f"{TOKEN} is the key."},
        {".claude/skills/a/SKILL.md": "Hi.", ".claude/skills/a/run.py": f"KEY = '{TOKEN}'"},
        {".claude/skills/a/SKILL.md": "Hi.", ".claude/skills/a/.env": "A=hunter2secret"},
        {".claude/skills/a/SKILL.md": "Hi.", ".claude/skills/a/b": "-> ../../../../outside"},
    ],
)
def test_a_secret_is_not_copied_and_that_is_said(project, files):
    (project.parent / "outside").write_text("hunter2secret")
    result = run(lay(project, files))
    written = "".join(text(project, change.path) for change in result.changes)
    assert result.changes
    assert "hunter2secret" not in written + result.model_dump_json()
    assert TOKEN not in written
    assert any(
        note.warning for item in result.items if item.target == "gemini" for note in item.notes
    )


HOOK = {
    "matcher": "Edit|Write",
    "hooks": [{"type": "command", "command": "$CLAUDE_PROJECT_DIR/f", "timeout": 5}],
}
PERMISSIONS = {
    "allow": ["Bash(npm test:*)", "Bash(ls)", "Read"],
    "deny": ["Read(./.env)", "Bash(rm:*)", "WebFetch"],
}
SETTINGS = {
    ".claude/settings.json": json.dumps(
        {"hooks": {"PostToolUse": [HOOK]}, "permissions": PERMISSIONS}
    )
}


def test_hooks_and_permissions_are_converted_only_on_request_and_then_stay(project):
    result = run(lay(project, SETTINGS))
    assert result.changes == []
    assert "does not restrict" in warnings(result, "gemini", "deny Read(./.env)")

    result = run(project, hooks=True, permissions=True)
    handler = {"type": "command", "command": "${GEMINI_PROJECT_DIR}/f", "timeout": 5000}
    assert strictly(project / ".gemini/settings.json") == {
        "hooks": {"AfterTool": [{"matcher": "replace|write_file", "hooks": [handler]}]},
        "tools": {"exclude": ["web_fetch"]},
    }
    assert "held back" in warnings(result, "gemini", "allow Read")
    bash = strictly(project / "opencode.json")["permission"]["bash"]
    assert list(bash.items())[-1] == ("rm *", "deny")
    assert not (project / ".cursor/hooks.json").exists()  # it would run the hook twice
    assert run(project).changes == []


@pytest.mark.parametrize("source", [name for name in SOURCES if name != "claude"])
def test_there_and_back_again(project, source):
    run(lay(project, PACK | SETTINGS), source, permissions=True)
    with pytest.raises(UsageError, match="--from claude"):
        run(project, "claude", source=source)
    shutil.copytree(project / ".claude/skills", project / f".{source}/skills", dirs_exist_ok=True)
    shutil.rmtree(project / ".claude")
    lay(project, {"CLAUDE.md": None, ".mcp.json": None})
    before = snapshot(project)

    result = run(project, source=source, permissions=True)

    assert "Prices are in øre" in text(project, "CLAUDE.md")
    assert "You audit" in text(project, ".claude/agents/auditor.md")
    assert os.access(project / ".claude/skills/invoices/scripts/total.sh", os.X_OK)
    assert "${SHOP}" in text(project, ".mcp.json")
    denied = strictly(project / ".claude/settings.json")["permissions"]["deny"]
    assert ("WebFetch" if source == "gemini" else "Bash(rm *)") in denied
    if source in ("gemini", "opencode", "qwen"):
        assert "Move the schema to $ARGUMENTS," in text(project, ".claude/commands/db/migrate.md")
    own = {name: data for name, data in before.items() if name.startswith(f".{source}/")}
    assert own.items() <= snapshot(project).items()
    assert result.conflicts == run(project, source=source, permissions=True).changes == []


def test_cursors_rules_as_the_source(project):
    rules = {
        ".cursor/rules/base.mdc": "---\ndescription:\nglobs:\nalwaysApply: true\n---\nBe kind.",
        ".cursor/rules/ts.mdc": "---\nglobs: *.ts,src/**/*.tsx\nalwaysApply: false\n---\nNo any.",
        ".cursor/rules/db.mdc": "---\ndescription: When migrating\n---\nBack up.",
    }
    run(lay(project, rules), source="cursor")
    assert strictly(project / ".claude/rules/ts.md") == {"paths": ["*.ts", "src/**/*.tsx"]}
    for name in ("CLAUDE.md", "AGENTS.md"):
        assert text(project, name).count("Be kind.") == 1
        assert "rules/db.md`: When migrating" in text(project, name)
    assert run(project, source="cursor").changes == []


def test_a_file_that_joins_the_source_loses_its_block(project):
    run(lay(project, {"CLAUDE.md": "Extra.", "AGENTS.md": "Base.\n"}))
    assert run(lay(project, {"CLAUDE.md": "@AGENTS.md\n\nExtra."})).conflicts == []
    assert text(project, "AGENTS.md").strip() == "Base."


def test_a_dialogue_in_a_description_stays_in_it(project):
    agent = '---\nname: a\ndescription: Example:\nuser: "it fails"\nmodel: inherit\n---\nHi.'
    run(lay(project, {".claude/agents/a.md": agent}), "gemini")
    assert strictly(project / ".gemini/agents/a.md")["description"] == 'Example: user: "it fails"'


def test_one_wrong_server_does_not_cost_the_others(project):
    result = run(lay(project, {".mcp.json": servers(bad="npx", good={"command": "x"})}), "gemini")
    assert "mcpServers.bad in .mcp.json" in result.problems[0].message
    assert list(strictly(project / ".gemini/settings.json")["mcpServers"]) == ["good"]


@pytest.mark.parametrize("timeout", ["NaN", "Infinity", '"5"', "-1"])
def test_a_timeout_that_is_no_duration_is_a_problem(project, timeout):
    settings = f'{{"hooks": {{"Stop": [{{"command": "x", "timeout": {timeout}}}]}}}}'
    result = run(lay(project, {".claude/settings.json": settings}), hooks=True)
    assert "timeout of hooks.Stop" in result.problems[0].message


def test_half_a_character_in_json_is_a_problem(project):
    result = run(lay(project, {".mcp.json": servers(a={"command": "\ud800"})}))
    assert ".mcp.json is not valid JSON" in result.problems[0].message


def test_a_plugins_folders_are_a_pack(project):
    marketplace = '{"plugins": [{"source": "./"}, {"source": "./plugins/x"}]}'
    files = {
        ".claude-plugin/marketplace.json": marketplace,
        "skills/a/SKILL.md": "A.",
        "plugins/x/commands/b.md": "B.",
    }
    assert run(lay(project, files), "gemini").found == {"skill": 1, "command": 1}


def test_the_users_own_pack(home, project, tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    state = json.dumps({"userID": "u", "mcpServers": {"s": {"command": "x"}}})
    lay(home, {".claude/CLAUDE.md": "Be brief.", ".claude.json": state} | SETTINGS)
    result = run(project, user=True, hooks=True, permissions=True)
    for file in (
        tmp_path / "codex/AGENTS.md",
        home / ".config/opencode/AGENTS.md",
        home / ".gemini/GEMINI.md",
    ):
        assert "Be brief." in file.read_text()
    assert strictly(home / ".copilot/mcp-config.json")["mcpServers"]["s"]["command"] == "x"
    assert strictly(home / ".kimi-code/config.toml")["permission"]["rules"][0]["decision"] == "deny"
    assert result.conflicts == run(project, user=True, hooks=True, permissions=True).changes == []
    assert list(snapshot(project)) == ["ledger.py"]


def test_a_pack_of_the_users_goes_where_each_agents_variable_points(project, home, monkeypatch):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(home / "google"))
    monkeypatch.setenv("QWEN_HOME", str(project.parent / "qwen"))
    skill = "---\nname: ship\ndescription: Ships.\n---\nShip it."
    lay(home, {".claude/CLAUDE.md": "Be brief.", ".claude/skills/ship/SKILL.md": skill})
    run(project, "gemini", "qwen", user=True)
    assert "Be brief." in (home / "google/.gemini/GEMINI.md").read_text()
    assert "Ship it." in (home / "google/.gemini/skills/ship/SKILL.md").read_text()
    assert "Be brief." in (project.parent / "qwen/QWEN.md").read_text()
    assert not (home / ".gemini").exists()
    assert not (home / ".qwen").exists()
