"""A pack and its record come with a repository, so neither is trusted."""

import json

import pytest

from parley.convert.storing.outputs import digest
from parley.convert.targets import SOURCES
from parley.core.errors import UsageError
from tests.support.packs import LOCK, PACK, lay, outcome, run, servers, snapshot, strictly, warnings

SECRET = "hX7qL2mZ9vB4nR8tK3wY6cD1fG5jP0sA"
SKILL = ".claude/skills/a/SKILL.md"


def record(*rows):
    return "\n".join(map(json.dumps, [{"version": 1}, *rows]))


def written(root, result):
    return b"".join((root / change.path).read_bytes() for change in result.changes).decode()


@pytest.mark.parametrize(
    "links",
    [
        {"GEMINI.md": "-> .env"},
        {"GEMINI.md": "-> build/start.sh"},
        {".gemini/commands/tidy.toml": "-> ../../new.toml"},
        {".agents/skills/invoices": "-> ../../build"},
        {".agents/skills/invoices": "-> ../../.claude"},
    ],
)
def test_a_link_cannot_steer_a_write_to_what_is_private_or_the_sources(project, links):
    private = {".env": "A=1\n", ".gitignore": "build/\n", "build/start.sh": "true\n"}
    before = snapshot(lay(project, PACK | private | links))
    assert run(project, "gemini").conflicts
    after = snapshot(project)
    assert before.items() <= after.items()
    assert all(
        name.startswith((".gemini/", ".agents/", "GEMINI", LOCK)) for name in after.keys() - before
    )


@pytest.mark.parametrize(("link", "file"), [("AGENTS.md", "CLAUDE.md"), ("CLAUDE.md", "AGENTS.md")])
def test_a_link_that_git_checked_out_as_text_is_still_a_link(tmp_path, link, file):
    linked = lay(tmp_path / "unix", {file: "Be kind.\n", link: f"-> {file}"})
    plain = lay(tmp_path / "windows", {file: "Be kind.\n", link: file})
    assert run(linked).changes == run(plain).changes
    assert snapshot(plain) == snapshot(linked) | {link: file.encode()}


@pytest.mark.parametrize(
    ("path", "files"),
    [
        (".agents/skills/x/y", {".agents/skills/x/y": "-> ../../../mine.txt", "mine.txt": "Mine."}),
        (".gemini/commands/mine.toml", {".gemini/commands/mine.toml": "Mine."}),
        (".gemini/commands/tidy.toml", {".gemini/commands/tidy.toml": "Mine."}),
        ("web/AGENTS.md", {"web/AGENTS.md": "Mine."}),
        (".gemini/commands/\0/", {}),
    ],
)
def test_a_record_cannot_claim_a_file_of_the_users(project, path, files):
    row = [path, "file", "claude", ["gemini"], [digest(b"Mine.")], True]
    before = snapshot(lay(project, PACK | files))
    assert run(lay(project, {LOCK: record(row)}), "gemini").conflicts
    assert before.items() <= snapshot(project).items()


@pytest.mark.parametrize(
    "row",
    [
        [".gemini/settings.json", "key oops", "claude", ["gemini"], ["0"], False],
        [".gemini/settings.json", "key []", "claude", ["gemini"], ["0"], False],
        [".gemini/settings.json", "key [[1]]", "claude", ["gemini"], ["0"], False],
        [".gemini/commands/a", "file", ["claude"], ["gemini"], ["0"], False],
        [".gemini/commands/a", "file", "claude", ["codex", 1], ["0"], False],
    ],
)
def test_a_record_that_parley_would_not_write_is_damaged(project, row):
    with pytest.raises(UsageError, match="damaged"):
        run(lay(project, PACK | {LOCK: record(row)}))


def test_a_record_that_mistakes_a_files_kind_is_a_conflict(project):
    row = [".gemini/settings.json", "file", "claude", ["gemini"], [digest(b"{}")], True]
    result = run(lay(project, PACK | {row[0]: "{}", LOCK: record(row)}), "gemini")
    assert [conflict.path for conflict in result.conflicts] == [row[0]]


@pytest.mark.parametrize(
    "files",
    [
        {".claude/commands/a.md": "-> ../../.env", ".env": SECRET},
        {".claude/references/a.md": "-> ../../.git/config", ".git/config": SECRET},
        {"web/CLAUDE.md": "-> ../notes.txt", "notes.txt": SECRET, ".gitignore": "notes.txt"},
        {".claude/rules/me.local.md": SECRET},
        {".claude/commands/me.md": SECRET, ".gitignore": "me.md"},
        {SKILL: SECRET, ".gitignore": ".claude/skills/a/"},
        {SKILL: "Hi.", ".claude/skills/a/b": "-> ../../settings.local.json"}
        | {".claude/settings.local.json": SECRET},
        {".mcp.json": servers(s={"command": "x", "env": {"MYSQL_PASS": SECRET}})},
        {".mcp.json": servers(s={"command": "x", "env": {"AZURE_PAT": SECRET}})},
        {".mcp.json": servers(s={"command": "x", "args": ["--pwd", SECRET]})},
        {".mcp.json": servers(s={"url": f"https://mcp.example/s/{SECRET}/mcp"})},
        {"CLAUDE.md": f"Use postgres://app:{SECRET}@db/shop."},
        {"CLAUDE.md": f"export SHOP_API_KEY={SECRET}"},
        {"CLAUDE.md": f"curl -H 'Authorization: Bearer {SECRET}'"},
        {"CLAUDE.md": f"Log in with hf_{SECRET}."},
        {"CLAUDE.md": f"Post to https://hooks.slack.com/services/T01/B02/{SECRET}"},
    ],
)
def test_what_is_private_is_not_copied_and_that_is_said(project, files):
    result = run(lay(project, {"CLAUDE.md": "Hi."} | files), "gemini")
    assert SECRET not in written(project, result)
    assert any(note.warning for item in result.items for note in item.notes)
    assert not result.failed


def test_examples_are_not_taken_for_secrets(project):
    body = (
        "postgres://user:password123@db API_KEY=your_api_key_goes_here_123 Bearer abc123\n"
        "CACHE_KEY = compute_the_cache_key_v2(user)\n"
    )
    env = {"BYPASS": "cache", "PWD": "work", "PATTERN": "a"}
    url = "https://mcp.example/servers/some-long-server-name-of-2024-v2-beta/mcp"
    listed = servers(a={"command": "x", "env": env}, b={"url": url})
    result = run(lay(project, {"CLAUDE.md": body, ".mcp.json": listed}), "gemini")
    assert [note for item in result.items for note in item.notes] == []


def test_a_pack_that_git_ignores_as_a_whole_is_converted(project):
    result = run(lay(project, PACK | {".gitignore": ".claude/\nCLAUDE.md\n.mcp.json"}), "gemini")
    assert {item.status for item in result.items} == {"carried", "adapted"}


def test_an_installed_skill_is_converted_though_git_ignores_where_it_is(project):
    files = {"vendor/a/SKILL.md": "Hi.", "vendor/a/b": "", ".claude/skills/a": "-> ../../vendor/a"}
    result = run(lay(project, files | {".gitignore": "vendor/"}), "gemini")
    assert outcome(result, "gemini", "a").outputs == [
        ".agents/skills/a/SKILL.md",
        ".agents/skills/a/b",
    ]


def test_a_command_does_not_depend_on_files_that_a_clone_lacks(project, tmp_path):
    (outside := tmp_path / "outside").write_text("")
    body = f"See @.env, @out.log and @{outside.as_posix()}"
    files = {".claude/commands/a.md": body, ".env": "", "out.log": "", ".gitignore": "*.log"}
    assert "@{" not in written(project, run(lay(project, files), "gemini"))


def test_a_link_to_a_folder_above_is_not_followed(project):
    run(lay(project, {SKILL: "Hi.", ".claude/skills/a/all": "-> ../../.."}), "gemini")
    result = run(project, "gemini")
    assert result.changes == []
    assert "all: " in warnings(result, "gemini", "a")


def test_pars_file_is_kept_each_time_it_is_adopted(project, home):
    texts = [f"<!-- AUTO-GENERATED by par convert -->\nNote {n}.\n" for n in (1, 2)]
    for text in texts:
        run(lay(project, PACK | {"AGENTS.md": text}), "codex")
    assert sorted(file.read_text() for file in home.rglob("adopted/*")) == texts


def test_a_server_that_is_switched_off_is_not_on_in_silence(project):
    off = {".claude/settings.json": '{"disabledMcpjsonServers": ["s"]}'}
    result = run(lay(project, off | {".mcp.json": servers(s={"command": "x"})}), "copilot")
    assert "disabled" in warnings(result, "copilot", "s")


def test_a_server_with_no_tools_enabled_does_not_get_them_all(project):
    config = {".codex/config.toml": '[mcp_servers.s]\ncommand = "x"\nenabled_tools = []'}
    assert run(lay(project, config), "gemini", source="codex").changes == []


@pytest.mark.parametrize(
    ("path", "text", "name"),
    [
        (".cursor/mcp.json", servers(s={"command": "x", "disabledTools": ["a"]}), "s"),
        (".cursorignore", "private/", ".cursorignore"),
        (".geminiignore", "private/", ".geminiignore"),
        (".gemini/settings.json", '{"mcp": {"excluded": ["s"]}}', "mcp"),
        (".gemini/settings.json", '{"tools": {"core": ["glob"]}}', "tools.core"),
        (".qwen/settings.json", '{"excludeTools": ["edit"]}', "excludeTools"),
        ("opencode.json", '{"tools": {"bash": false}}', "tools"),
        ("opencode.json", '{"permission": {"doom_loop": "deny"}}', "permission.doom_loop"),
        (".opencode/agents/a.md", "---\ntools:\n  shop_*: false\n---\nHi.", "a"),
        (".opencode/agents/a.md", "---\npermission:\n  external_directory: deny\n---\nHi.", "a"),
    ],
)
def test_no_restriction_is_widened_in_silence(project, path, text, name):
    source = next(source for source in SOURCES if source in path)
    lay(project, {"AGENTS.md": "Hi.", "GEMINI.md": "Hi.", path: text})
    assert warnings(run(project, "claude", source=source), "claude", name)


def test_text_stays_text_in_claude_code(project):
    files = {"AGENTS.md": "Never read @.env", ".codex/skills/a/SKILL.md": "Type !`make clean`"}
    text = written(project, run(lay(project, files), "claude", source="codex"))
    assert "`@.env`" in text
    assert "\nType ! `make clean`" in text


def test_two_servers_with_one_name_are_not_both_called_carried(project):
    files = {".mcp.json": servers(**{"a.b": {"command": "x"}, "a_b": {"command": "y"}})}
    assert "same name" in warnings(run(lay(project, files), "codex"), "codex", "a_b")


def test_a_plugins_own_names_resolve_and_all_of_it_is_reported(project):
    files = {
        ".claude-plugin/marketplace.json": '{"plugins": [{"name": "shop", "source": "./p"}]}',
        "p/.claude-plugin/plugin.json": servers(s={"command": "${CLAUDE_PLUGIN_ROOT}/s"}),
        "p/commands/go.md": "Run /shop:go, then run /shop:goo. ${CLAUDE_PLUGIN_ROOT}/x.sh",
        "p/hooks/hooks.json": "{}",
    }
    result = run(lay(project, files), "gemini")
    assert [problem.suggestion for problem in result.problems] == ["shop:go"]
    assert {item.name for item in result.items} == {"go", "s", "p/hooks/hooks.json"}
    assert all(path in written(project, result) for path in ('"p/s"', " p/x.sh"))


@pytest.mark.parametrize("source", ["\\u0000", "p/\\u0000/q", "\\ud800"])
def test_a_plugin_in_a_folder_that_cannot_exist_costs_only_itself(project, source):
    listing = f'{{"plugins": [{{"name": "a", "source": "{source}"}}]}}'
    files = {".claude-plugin/marketplace.json": listing, "commands/go.md": "Go."}
    assert run(lay(project, files), "gemini").found["command"] == 1


def test_personal_settings_alone_are_no_pack(project):
    with pytest.raises(UsageError, match="--from codex"):
        run(lay(project, {".claude/settings.local.json": "{}", "AGENTS.md": "Hi."}))


def test_gemini_gets_its_instructions_in_the_file_that_it_is_set_to_read(project):
    settings = {".gemini/settings.json": '{"context": {"fileName": ["AGENTS.md"]}}'}
    result = run(lay(project, {"CLAUDE.md": "Hi."} | settings), "gemini")
    assert [change.path for change in result.changes] == ["AGENTS.md"]


def test_a_file_of_rules_with_a_nul_is_a_problem_on_its_first_line(project):
    result = run(lay(project, {".codex/rules/a.rules": "\0"}), source="codex")
    assert [(problem.path, problem.line) for problem in result.problems] == [
        (".codex/rules/a.rules", 1)
    ]


def test_a_shell_insertion_holds_no_other(project):
    inner = "!{" * 2_000 + "}" * 2_000
    lay(project, {".gemini/commands/a.toml": f'prompt = "!{{echo {inner}}}"'})
    run(project, "claude", source="gemini")
    assert f"!`echo {inner}`" in (project / ".claude/commands/a.md").read_text()


@pytest.mark.parametrize("field", ["timeout", "includeTools"])
def test_a_server_with_a_value_of_the_wrong_kind_is_not_passed_on(project, field):
    given = servers(bad={"command": "x", field: "15"}, good={"command": "x"})
    (problem,) = run(lay(project, {".mcp.json": given}), "gemini").problems
    assert problem.message.startswith(f"bad.{field} in .mcp.json is not a")
    assert list(strictly(project / ".gemini/settings.json")["mcpServers"]) == ["good"]
