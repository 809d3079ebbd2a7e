"""What the source would load is converted or named, and means the same where it then stands."""

import json
import os
import re
import subprocess

import pytest
import tomlkit

from parley.convert.targets import layouts
from tests.support.packs import LOCK, lay, outcome, run, servers, snapshot, strictly, warnings
from tests.support.platforms import posix_only

SKILL = "---\nname: ship\ndescription: Ships.\n---\nShip it."
SERVER = {"command": "${CLAUDE_PLUGIN_ROOT}/run"}
MANIFEST = "p/.claude-plugin/plugin.json"


def text(root, name):
    return (root / name).read_text("utf-8")


def marketplace(*others, **entry):
    plugins = [{"name": "p", "source": "./p", **entry}, *others]
    return {".claude-plugin/marketplace.json": json.dumps({"plugins": plugins})}


def left_out(result):
    return {item.name for item in result.items if item.status == "dropped"}


@pytest.mark.parametrize(
    "files",
    [
        marketplace() | {"p/.mcp.json": json.dumps({"s": SERVER})},
        marketplace() | {"p/.mcp.json": servers(s=SERVER)},
        marketplace() | {MANIFEST: servers(s=SERVER)},
        marketplace() | {MANIFEST: '{"mcpServers": "./a/b.json"}', "p/a/b.json": servers(s=SERVER)},
        marketplace(mcpServers={"s": SERVER}) | {"p/run": ""},
    ],
)
def test_a_plugins_server_in_each_form(project, files):
    run(lay(project, files), "gemini")
    assert strictly(project / ".gemini/settings.json") == {
        "mcpServers": {"s": {"command": "p/run"}}
    }


def test_the_places_that_a_plugin_names_are_read_and_the_rest_is_named(project):
    manifest = {"commands": ["./x/go.md"], "hooks": {"Stop": []}}
    files = {MANIFEST: json.dumps(manifest), "p/x/go.md": "Go.", "p/y/ship/SKILL.md": SKILL}
    remote = {"name": "far", "source": {"source": "github", "repo": "a/b"}}
    files |= marketplace(remote, skills=["./y/ship"]) | {"p/.lsp.json": "{}"}
    result = run(lay(project, files), "gemini")
    assert {".gemini/commands/go.toml", ".agents/skills/ship/SKILL.md"} <= snapshot(project).keys()
    assert left_out(result) == {"plugin far", "p/.lsp.json", "hooks of the plugin p"}


def test_a_subfolders_skills_stay_in_it_and_go_with_their_source(project):
    skill = "apps/web/.claude/skills/ship/SKILL.md"
    files = {skill: SKILL + " Web.", ".claude/skills/ship/SKILL.md": SKILL}
    files |= {"apps/web/.claude/CLAUDE.md": "Use hooks.", "apps/web/.claude/agents/a.md": "A."}
    result = run(lay(project, files), "codex")
    assert "Web." in text(project, "apps/web/.agents/skills/ship/SKILL.md")
    assert "Use hooks." in text(project, "apps/web/AGENTS.md")
    assert (left_out(result), result.problems) == ({"apps/web/.claude/agents"}, [])
    run(lay(project, {skill: None}))
    assert not (project / "apps/web/.agents").exists()


def test_a_hidden_subfolder_has_instructions_too_but_a_skill_has_none(project):
    files = {".github/workflows/CLAUDE.md": "Pin.", ".claude/skills/ship/SKILL.md": SKILL}
    result = run(lay(project, files | {".claude/skills/ship/CLAUDE.md": "A template."}), "codex")
    assert "Pin." in text(project, ".github/workflows/AGENTS.md")
    assert result.found == run(project).found == {"instructions": 1, "skill": 1}


def test_a_subfolders_rules_apply_there_only(project):
    rules = {
        "a.mdc": "---\nalwaysApply: true\n---\nA.",
        "b.mdc": "---\nglobs: *.ts,src/**\n---\nB.",
    }
    lay(project / "apps/web/.cursor/rules", rules)
    run(project, "claude", source="cursor")
    assert "A." in text(project, "apps/web/CLAUDE.md")
    globs = strictly(project / ".claude/rules/apps-web-b.md")["paths"]
    assert globs == ["apps/web/**/*.ts", "apps/web/src/**"]


@pytest.mark.parametrize(
    "line",
    ["@a.md#part", r"@a\ b.md", "**@a.md**", "See _@a.md_.", "[@a.md](a.md)", "- **@a.md**: style"],
)
def test_an_import_in_each_form(project, line):
    result = run(lay(project, {"CLAUDE.md": line, "a.md": "Terse.", "a b.md": "Terse."}), "codex")
    assert "Terse." in text(project, "AGENTS.md")
    assert result.problems == []


def test_an_import_in_a_comment_is_not_followed(project):
    run(lay(project, {"CLAUDE.md": "Hi.\n<!-- @a.md -->", "a.md": "Terse."}), "codex")
    assert "Terse." not in text(project, "AGENTS.md")


def test_links_still_lead_to_their_files(project):
    files = {"CLAUDE.md": "@docs/a.md", "docs/a.md": "See [b](b.md#top).", "docs/b.md": "B."}
    skill = f"{SKILL} [Own](own.md), [shared](../../shared.md)."
    files |= {"p/skills/ship/SKILL.md": skill, "p/skills/ship/own.md": "", "p/shared.md": ""}
    run(lay(project, files | marketplace()), "codex")
    assert "[b](docs/b.md#top)" in text(project, "AGENTS.md")
    wanted = "[Own](own.md), [shared](../../../p/shared.md)"
    assert wanted in text(project, ".agents/skills/ship/SKILL.md")


def hook(**handler):
    hooks = {"Stop": [{"hooks": [{"type": "command", **handler}]}]}
    return {".claude/settings.json": json.dumps({"hooks": hooks})}


@posix_only("sh")
def test_a_hook_keeps_its_arguments(project):
    words = ["%s|", "${CLAUDE_PROJECT_DIR}/a b.py", "$(touch x); 'y'"]
    run(lay(project, hook(command="printf", args=words)), "gemini", hooks=True)
    (group,) = strictly(project / ".gemini/settings.json")["hooks"]["AfterAgent"]
    env = os.environ | {"GEMINI_PROJECT_DIR": "/p q"}
    printed = subprocess.check_output(
        ["sh", "-c", group["hooks"][0]["command"]], env=env, cwd=project
    )
    assert printed.decode() == f"/p q/a b.py|{words[2]}|"


@pytest.mark.parametrize(
    "extra",
    [
        {"if": "Bash(git *)"},
        {"async": True},
        {"shell": "powershell"},
        {"args": [None]},
        {"command": "echo A=1 >> $CLAUDE_ENV_FILE"},
    ],
)
def test_a_hook_that_would_act_differently_is_not_written(project, extra):
    result = run(lay(project, hook(**{"command": "x"} | extra)), "gemini", hooks=True)
    assert result.changes == []
    assert warnings(result, "gemini", "Stop")


@pytest.mark.parametrize("value", ["${CLAUDE_PLUGIN_DATA}/db", "${user_config.team}"])
def test_a_server_that_only_the_source_can_start_is_not_written(project, value):
    result = run(lay(project, {".mcp.json": servers(s={"command": "x", "args": [value]})}), "qwen")
    assert result.changes == []
    assert "only the source" in warnings(result, "qwen", "s")


@pytest.mark.parametrize("folder", ["", "web/"])
def test_an_override_replaces_the_file_beside_it(project, folder):
    files = {f"{folder}AGENTS.md": "Old.", f"{folder}AGENTS.override.md": "New."}
    result = run(lay(project, files), "claude", source="codex")
    assert "New." in text(project, f"{folder}CLAUDE.md")
    assert "Old." not in text(project, f"{folder}CLAUDE.md")
    assert outcome(result, "claude", f"{folder}AGENTS.md").status == "dropped"
    run(lay(project, {f"{folder}AGENTS.override.md": "\n"}), source="codex")
    assert "Old." in text(project, f"{folder}CLAUDE.md")


def test_null_is_not_text(project):
    files = {
        ".mcp.json": servers(s={"command": "x", "env": {"A": None, "B": 1}}),
        ".claude/rules/a.md": "---\npaths: null\n---\nAlways.",
    }
    result = run(lay(project, files), "gemini")
    assert strictly(project / ".gemini/settings.json")["mcpServers"]["s"]["env"] == {"B": "1"}
    assert "A is null" in warnings(result, "gemini", "s")
    assert "null" not in text(project, "GEMINI.md")


def test_beside_copilot_the_others_get_files_that_it_does_not_read(project):
    run(lay(project, {"CLAUDE.md": "Hi."}), "codex", "gemini", "copilot")
    own = {"AGENTS.override.md", ".gemini/instructions.md", "GEMINI.md"}
    assert snapshot(project).keys() == {"CLAUDE.md", "ledger.py", LOCK, *own}
    assert "Hi." not in text(project, "GEMINI.md")
    assert run(project).changes == run(project, "codex").changes == []

    run(lay(project, {"CLAUDE.md": None}), "claude", source="gemini")
    assert text(project, "CLAUDE.md").count("Hi.") == 1


def test_opencode_is_told_to_read_a_subfolders_file_that_the_roots_would_hide(project):
    files = {".claude/CLAUDE.md": "Hi.", "web/CLAUDE.md": "Web.", "AGENTS.md": "Mine."}
    run(lay(project, files), "opencode", "copilot")
    assert "CLAUDE.md" in strictly(project / "opencode.json")["instructions"]
    assert not (project / "web/AGENTS.md").exists()


def test_an_override_holds_the_users_text_that_it_hides(project):
    result = run(lay(project, {"CLAUDE.md": "Hi.", "AGENTS.md": "Mine."}), "codex", "copilot")
    assert text(project, "AGENTS.md") == "Mine."
    assert "Mine.\n\nHi." in text(project, "AGENTS.override.md")
    assert "convert again" in warnings(result, "codex", "CLAUDE.md")
    assert run(lay(project, {"AGENTS.md": "Edited."}), dry_run=True).changes


def test_an_override_keeps_its_copy_when_the_user_adds_to_it(project):
    run(lay(project, {"CLAUDE.md": "Hi.", "AGENTS.md": "Mine."}), "codex", "copilot")
    added = text(project, "AGENTS.override.md") + "More.\n"
    assert run(lay(project, {"AGENTS.override.md": added})).changes == []


def test_the_users_own_override_goes_on_hiding_the_usual_file(project):
    files = {"CLAUDE.md": "Hi.", "AGENTS.md": "Hidden.", "AGENTS.override.md": "Mine."}
    run(lay(project, files), "codex", "copilot")
    assert run(project).changes == []
    assert "Hidden." not in text(project, "AGENTS.override.md")


def test_an_override_that_is_being_removed_is_not_warned_of(project):
    run(lay(project, {"CLAUDE.md": "Hi."}), "codex", "copilot")
    result = run(lay(project, {LOCK: None}), "codex")
    assert not (project / "AGENTS.override.md").exists()
    assert warnings(result, "codex", "CLAUDE.md") == ""


@pytest.mark.parametrize(
    ("target", "ignored", "usual"),
    [
        ("codex", "AGENTS.override.md", "AGENTS.md"),
        ("cursor", ".cursor", "AGENTS.md"),
        ("gemini", ".gemini/\n.agents/", "GEMINI.md"),
    ],
)
def test_instructions_do_not_move_to_a_file_that_git_ignores(project, target, ignored, usual):
    result = run(lay(project, {"CLAUDE.md": "Hi.", ".gitignore": ignored}), target, "copilot")
    assert "Hi." in text(project, usual)
    assert "read twice" in warnings(result, "copilot", "CLAUDE.md")


@pytest.mark.parametrize(
    ("more", "is_same"),
    [
        ({}, True),
        ({"env": {}, "trust": True}, True),
        ({"args": ["--other"]}, False),
        ({"command": "another"}, False),
    ],
)
def test_a_server_that_the_user_has_set_up_alike_is_no_conflict(project, more, is_same):
    theirs = servers(db={"command": "db"} | more)
    lay(project, {".cursor/mcp.json": servers(db={"command": "db"}), ".mcp.json": theirs})
    result = run(project, "claude", source="cursor")
    assert (not result.conflicts) == is_same
    assert text(project, ".mcp.json") == theirs


URL = "https://example.com/mcp"
HTTP, SSE = {"type": "http", "url": URL}, {"type": "sse", "url": URL}
LOCAL = {"command": "db", "env": {"A": "${A}", "B": "${B}"}}
SECRET = {"command": "db", "env": {"DB_PASSWORD": "hunter2hunter2"}}
BEARER = {"Authorization": "Bearer hunter2hunter2"}


@pytest.mark.parametrize(
    ("target", "ours", "theirs", "is_same"),
    [
        ("gemini", HTTP, {"httpUrl": URL}, True),
        ("gemini", HTTP, {"url": URL, "timeout": 5000, "description": "Mine."}, True),
        ("gemini", HTTP, HTTP | {"oauth": {"clientId": "${ID}"}}, True),
        ("gemini", SSE, {"url": URL}, True),
        ("gemini", SSE, {"httpUrl": URL}, False),
        ("gemini", HTTP, SSE, False),
        ("gemini", HTTP, {"httpUrl": f"{URL}/2"}, False),
        ("gemini", HTTP | {"headers": {"A-B": "c"}}, HTTP | {"headers": {"a-b": "c"}}, True),
        ("gemini", HTTP | {"headers": {"A-B": "c"}}, HTTP, False),
        ("gemini", HTTP | {"excludeTools": ["a", "b"]}, HTTP | {"excludeTools": ["b", "a"]}, True),
        ("gemini", HTTP | {"excludeTools": ["a"]}, HTTP, False),
        ("gemini", LOCAL, {"command": "db", "env": {"B": "$B", "A": "$A"}, "cwd": "."}, True),
        ("gemini", LOCAL, {"command": "db", "env": {"A": "$B", "B": "$A"}}, False),
        ("gemini", LOCAL, {"command": ["db"], "args": 1}, False),
        ("gemini", SECRET, SECRET, True),
        ("qwen", HTTP, {"type": "http", "httpUrl": URL}, True),
        ("qwen", SSE, SSE, True),
        ("qwen", HTTP, HTTP, False),  # it takes every `url` for SSE
        ("claude", HTTP, {"type": "streamable-http", "url": URL}, True),
        ("claude", HTTP, {"url": URL}, False),
        ("codex", LOCAL, {"command": "db", "env_vars": ["B", "A"], "startup_timeout_sec": 9}, True),
        ("codex", LOCAL, LOCAL, False),  # it expands no variables
        ("codex", HTTP | {"headers": BEARER}, {"url": URL, "http_headers": BEARER}, True),
        ("cursor", HTTP, {"type": "streamable-http", "url": URL}, True),
        ("cursor", {"command": "./db"}, {"command": "${workspaceFolder}/db"}, True),
        ("cursor", LOCAL, LOCAL, False),
        ("opencode", SSE, {"type": "remote", "url": URL, "timeout": 5000}, True),
        ("opencode", SECRET, {"command": ["db"], "environment": SECRET["env"]}, True),
        ("antigravity", HTTP, {"url": URL}, True),
        ("antigravity", HTTP, {"serverUrl": f"{URL}/2"}, False),
        ("kimi", HTTP, {"transport": "http", "url": URL}, True),
        ("kimi", SSE, SSE, False),  # it ignores `type`
        ("kimi", SECRET, SECRET, True),
        ("kimi", HTTP | {"headers": BEARER}, {"url": URL}, False),
        ("copilot", {"command": "db"}, {"type": "local", "command": "db", "tools": ["*"]}, True),
        ("copilot", HTTP, {"url": URL}, True),
        ("copilot", HTTP | {"includeTools": ["a"]}, HTTP | {"tools": ["*"]}, False),
    ],
)
def test_a_server_is_compared_by_what_it_means(project, target, ours, theirs, is_same):
    source = "cursor" if target in ("claude", "copilot") else "claude"
    places = layouts(project)
    path = places[target].servers[0]
    syntax = tomlkit if path.endswith(".toml") else json
    written = syntax.dumps({places[target].spec.servers.key: {"db": theirs}})
    lay(project, {places[source].servers[0]: servers(db=ours), path: written})
    assert (not run(project, target, source=source).conflicts) == is_same
    run(
        lay(
            project, {places[source].servers[0]: servers(), "AGENTS.md": "Hi.", "CLAUDE.md": "Hi."}
        ),
        target,
        source=source,
    )
    assert text(project, path) == written


def test_a_generated_server_may_be_spelled_anew(project):
    run(lay(project, {".mcp.json": servers(db=HTTP)}), "gemini")
    result = run(lay(project, {".gemini/settings.json": servers(db={"httpUrl": URL})}))
    assert result.conflicts == result.changes == []
    assert run(lay(project, {".mcp.json": servers(db=SSE)})).conflicts


def test_a_permission_in_opencodes_long_form_is_no_conflict(project):
    files = {
        ".claude/settings.json": '{"permissions": {"deny": ["Bash"]}}',
        "opencode.json": '{"permission": {"bash": {"*": "deny"}}}',
    }
    result = run(lay(project, files), "opencode", permissions=True)
    assert result.conflicts == result.changes == []


def test_a_private_file_is_not_copied_to_avoid_a_repeat(project):
    files = {"CLAUDE.md": "Hi.", "AGENTS.md": "Mine.", ".gitignore": "AGENTS.md"}
    result = run(lay(project, files), "codex", "copilot")
    assert not (project / "AGENTS.override.md").exists()
    assert "read twice" in warnings(result, "copilot", "CLAUDE.md")


def test_instructions_that_the_user_has_copied_are_not_written_again(project):
    lay(project, {"CLAUDE.md": "Hi.", "AGENTS.md": "Hi."})
    assert run(project, "codex", "cursor", "kimi", "copilot").changes == []


@pytest.mark.parametrize(("first", "then"), [([], "all"), (["codex", "gemini"], "copilot")])
def test_the_usual_files_stay_until_copilot_is_asked_for(project, first, then):
    run(lay(project, {"CLAUDE.md": "Hi."}), *first)
    assert run(project, "codex").changes == run(project).changes == []
    assert "Hi." in text(project, "AGENTS.md")

    result = run(project, then)
    assert not (project / "AGENTS.md").exists()
    assert warnings(result, "copilot", "CLAUDE.md") == ""
    assert run(project).changes == []


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("claude", ".mcp.json"),
        ("opencode", "opencode.jsonc"),
        ("cursor", ".cursorrules"),
        ("gemini", ".geminiignore"),
    ],
)
def test_a_subfolders_loose_file_is_named(project, source, name):
    files = dict.fromkeys(("CLAUDE.md", "AGENTS.md", "GEMINI.md", f"web/{name}"), "{}")
    assert f"web/{name}" in left_out(run(lay(project, files), "kimi", source=source))


def test_what_git_ignores_in_a_subfolder_is_named_and_not_copied(project):
    files = {"GEMINI.md": "Hi.", "web/.gemini/skills/ship/SKILL.md": SKILL, "web/GEMINI.md": "Me."}
    result = run(lay(project, files | {"web/.gitignore": "*"}), "claude", source="gemini")
    assert left_out(result) == {"web/.gemini", "web/GEMINI.md"}
    assert [change.path for change in result.changes] == ["CLAUDE.md"]


def test_a_link_in_any_kind_of_item_leads_to_its_file_from_each_copy(project):
    files = {
        "p/commands/db/go.md": "[it](../../../docs/a.md)",
        "p/agents/a.md": "---\nname: a\n---\n[it](../../docs/a.md)",
        "p/skills/ship/SKILL.md": SKILL,
        "p/skills/ship/more.md": "[it](../../notes.md)",
        ".claude/rules/a.md": "---\npaths: src/**\n---\n[it](../../docs/a.md)",
        "CLAUDE.md": "[it](docs/a.md)",
        "docs/a.md": "",
        "p/notes.md": "",
    }
    result = run(lay(project, files | marketplace()), "all")
    links = [
        (project / change.path).parent / link
        for change in result.changes
        for link in re.findall(r"\[it\]\((.*?)\)", text(project, change.path))
    ]
    assert len(links) > 20
    assert [link for link in links if not link.exists()] == []


@posix_only("sh")
@pytest.mark.parametrize(
    "word",
    ["${HOME}/a", "${env:HOME}${/}a", "${UNSET:-${HOME}/a}", "${UNSET:-${NOR:-${userHome}}}/a"],
)
def test_a_variable_in_a_servers_arguments_is_expanded_for_codex(project, word):
    run(lay(project, {".mcp.json": servers(s={"command": "echo", "args": [word]})}), "codex")
    server = strictly(project / ".codex/config.toml")["mcp_servers"]["s"]
    assert "HOME" in server["env_vars"]
    env = {"PATH": os.environ["PATH"], "HOME": "/h"}
    assert subprocess.check_output([server["command"], *server["args"]], env=env) == b"/h/a\n"


def test_an_approval_that_codex_saves_is_kept_for_as_long_as_its_server(project):
    config = project / ".codex/config.toml"
    run(lay(project, {".mcp.json": servers(s={"command": "x", "env": {"A": "b"}})}), "codex")
    config.write_text(config.read_text() + '\n[mcp_servers.s.tools.t]\napproval_mode = "approve"\n')
    result = run(project)
    assert (result.failed, result.changes) == (False, [])

    assert not run(lay(project, {".mcp.json": servers(s={"command": "y"})})).failed
    approved = {"t": {"approval_mode": "approve"}}
    assert strictly(config)["mcp_servers"] == {"s": {"command": "y", "tools": approved}}

    assert not run(lay(project, {".mcp.json": servers(other={"command": "y"})})).failed
    assert list(strictly(config)["mcp_servers"]) == ["other"]


@pytest.mark.parametrize(
    ("description", "line"),
    [
        ("Helps.", "Example: when building a `pdf-editor` skill, add a script."),
        ("Helps.", "Hand over, e.g. to the **video-maker** agent."),
        ("Helps.", "## Examples\n\nRun /deploy-prod, and see [the forms](FORMS.md)."),
        ("How to write good skills.", "The `big-query` skill keeps its schemas apart."),
        ("Helps.", "Ask the **haiku** agent, then the `claude-opus-4-5` subagent."),
        ("Helps.", "Ask the `gpt-5-codex` agent."),
        ("Helps.", "A single `/add-feature` command would do."),
        ("Helps.", "Call `POST /project/v3/items`."),
    ],
)
def test_a_made_up_name_is_no_error(project, description, line):
    guide = f"---\nname: guide\ndescription: {description}\n---\n{line}"
    assert not run(lay(project, {".claude/skills/guide/SKILL.md": guide}), "codex").failed


def test_a_name_that_only_starts_like_a_models_is_still_checked(project):
    assert run(lay(project, {"CLAUDE.md": "Ask the `opus-reviewer` agent."}), "codex").failed


@pytest.mark.parametrize(
    ("source", "event", "setting"),
    [
        ("claude", "Stop", {"disableAllHooks": True}),
        ("qwen", "Stop", {"disableAllHooks": True}),
        ("gemini", "AfterAgent", {"hooksConfig": {"enabled": False}}),
        ("gemini", "AfterAgent", {"hooksConfig": {"disabled": ["x"]}}),
    ],
)
def test_a_hook_that_is_switched_off_is_not_written(project, source, event, setting):
    hooks = {event: [{"hooks": [{"type": "command", "command": "x"}]}]}
    lay(project, {f".{source}/settings.json": json.dumps({"hooks": hooks} | setting)})
    result = run(project, "codex", source=source, hooks=True)
    assert result.changes == []
    assert "switched off" in warnings(result, "codex", "Stop")


@pytest.mark.parametrize("source", ["gemini", "qwen"])
@pytest.mark.parametrize("limit", [{"excluded": ["off"]}, {"allowed": ["on"]}])
def test_a_server_that_a_list_switches_off_stays_off(project, source, limit):
    settings = {"mcpServers": {"on": {"command": "x"}, "off": {"command": "y"}}, "mcp": limit}
    run(lay(project, {f".{source}/settings.json": json.dumps(settings)}), "codex", source=source)
    assert strictly(project / ".codex/config.toml")["mcp_servers"] == {
        "on": {"command": "x"},
        "off": {"command": "y", "enabled": False},
    }


@pytest.mark.parametrize(
    ("source", "instructions", "manifest"),
    [
        ("gemini", "GEMINI.md", "gemini-extension.json"),
        ("qwen", "QWEN.md", "qwen-extension.json"),
        ("codex", "AGENTS.md", ".codex-plugin/plugin.json"),
        ("cursor", "AGENTS.md", ".cursor-plugin/plugin.json"),
    ],
)
def test_another_agents_plugin_is_named(project, source, instructions, manifest):
    files = {instructions: "Hi.", manifest: "{}", "skills/ship/SKILL.md": SKILL}
    assert left_out(run(lay(project, files), "claude", source=source)) == {manifest, "skills"}


def test_a_subfolders_personal_instructions_are_named_and_not_copied(project):
    result = run(lay(project, {"CLAUDE.md": "Hi.", "web/CLAUDE.local.md": "Mine."}), "codex")
    assert left_out(result) == {"web/CLAUDE.local.md"}
    assert [change.path for change in result.changes] == ["AGENTS.md"]


@pytest.mark.parametrize(
    ("link", "wanted"),
    [
        ("[b][1]\n\n[1]: b.md#top", "[1]: docs/b.md#top"),
        ("[b](<b c.md>)", "[b](<docs/b%20c.md>)"),
        ("(See [c](<(shop)/é.md>).)", "(See [c](<docs/(shop)/é.md>).)"),
        ("(See [c]((shop)/é.md).)", "(See [c](docs/(shop)/é.md).)"),
        ("[^1]: b.md has more.", "[^1]: b.md has more."),
    ],
)
def test_a_link_in_each_form(project, link, wanted):
    files = {"CLAUDE.md": "@docs/a.md", "docs/a.md": link, "docs/b.md": "", "docs/b c.md": ""}
    files["docs/(shop)/é.md"] = ""
    run(lay(project, files), "codex")
    assert wanted in text(project, "AGENTS.md")


def test_a_plugin_may_name_a_file_of_the_project_that_it_runs_in(project):
    files = marketplace() | {"p/skills/ship/SKILL.md": f"{SKILL} Read `.claude/skills/local`."}
    result = run(lay(project, files), "codex")
    assert [problem.severity for problem in result.problems] == ["warning"]
