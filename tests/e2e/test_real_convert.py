"""The real CLIs load what a conversion wrote: it shows in the request that each sends."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.support.mock_model import Script
from tests.support.packs import PACK, lay, run
from tests.support.real_clis import read_call, shell_call, write_call

pytestmark = pytest.mark.sealed

INSTRUCTIONS = ["Prices are in øre", "Indent with seven spaces"]
SKILL, SUBAGENT = "Drafts a résumé of invoices", "Audits the books"
COMMAND = "Move the schema to v42, matching \\d+ and '''quotes'''."
SERVER = "ping_s77"  # the server names its tool after a variable, so that got through as well

# How each is started, and what it then sends. Some name a skill or a server and no more.
CASES = {
    "claude": (
        ["-p", "/db:migrate v42", "--mcp-config", ".mcp.json"],
        [SKILL, SUBAGENT, COMMAND, SERVER],
    ),
    "codex": (
        ["exec", "$db-migrate v42"],
        ["invoices/SKILL.md", "Move the schema to <arguments>", "mcp__shop"],
    ),
    "gemini": (["--yolo", "-p", "/db:migrate v42"], [SKILL, COMMAND, SERVER]),
    "opencode": (["run", "--command", "db/migrate", "v42"], [SKILL, SUBAGENT, COMMAND, SERVER]),
    "qwen": (["--yolo", "-p", "/db:migrate v42"], [SKILL, SUBAGENT, COMMAND, SERVER]),
    "kimi": (["-p", "Hello."], [SKILL, SUBAGENT, "db-migrate: Migrate: forwards only", SERVER]),
    "copilot": (
        ["--allow-all-tools", "-p", "Hello."],
        [SKILL, SUBAGENT, "<name>db-migrate", SERVER],
    ),
}
HELLO = {name: ["-p", "Hello."] for name in CASES} | {
    "codex": ["exec", "Hello."],
    "opencode": ["run", "Hello."],
}
TRUST = {
    "GEMINI_CLI_TRUST_WORKSPACE": "true",
    "KIMI_CODE_TRUST_WORKSPACE": "1",
    "COPILOT_ALLOW_ALL": "true",
}


@pytest.fixture
def start(real_agents, project):
    real_agents.configure("codex", projects={str(project): {"trust_level": "trusted"}})
    subprocess.run(["git", "init", "-q", project], check=True)

    def start(name, *args, cwd=project):
        real_agents.add(name)
        done = subprocess.run(
            [name, *args],
            cwd=cwd,
            env=os.environ | TRUST | {"SHOP": "s77", "PWD": str(cwd)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    return start


def sent(model):
    return max((request.text for request in model.requests), key=len)


@pytest.mark.parametrize("name", CASES)
def test_the_cli_loads_the_pack(name, start, model, project):
    run(lay(project, PACK))
    if name == "claude":  # there and back again, with the original gone
        shutil.rmtree(project / ".claude")
        run(lay(project, {"CLAUDE.md": None, ".mcp.json": None}), "claude", source="gemini")
    arguments, wanted = CASES[name]

    start(name, *arguments)

    assert [words for words in INSTRUCTIONS + wanted if words not in sent(model)] == []
    # Where nobody chose the targets AGENTS.md is written, which Copilot reads too.
    assert sent(model).count(INSTRUCTIONS[0]) == (2 if name == "copilot" else 1)


def test_converted_for_alone_copilot_gets_everything_once(start, model, project):
    rules = {"a.md": "Be terse. @b.txt", "b.txt": "Be bold.", "c.md": "---\npaths: zoo/*\n---\nC."}
    lay(project / ".claude/rules", rules)
    run(lay(project, PACK), "copilot")
    start("copilot", *CASES["copilot"][0])
    wanted = (*INSTRUCTIONS, SKILL, "Be terse.", "Be bold.", "zoo/*")
    assert {words: sent(model).count(words) for words in wanted} == dict.fromkeys(wanted, 1)


@pytest.mark.parametrize("name", ["copilot", "codex", "gemini", "opencode", "qwen", "kimi"])
def test_asked_for_all_each_gets_the_instructions_once(name, start, model, project):
    files = {path: PACK[path] for path in ("CLAUDE.md", "docs/style.md")}
    files |= {"web/CLAUDE.md": "Use hooks. @more.md", "web/more.md": "Avoid classes."}
    wanted = [*INSTRUCTIONS, "Use hooks.", "Avoid classes."]
    if name in ("copilot", "codex"):
        files["web/AGENTS.md"] = "Mine alone."
        wanted.append("Mine alone.")
    run(lay(project, files), "all")
    start(name, *HELLO[name], cwd=project / "web")
    assert {words: sent(model).count(words) for words in wanted} == dict.fromkeys(wanted, 1)


@pytest.mark.parametrize(
    ("source", "more"),
    [
        ("claude", {"AGENTS.md": "Mine alone."}),
        ("claude", {"web/AGENTS.md": "Mine alone."}),
        ("claude", {"AGENTS.md": "Mine alone.", "CLAUDE.md": "@AGENTS.md\n\nBe terse."}),
        ("gemini", {"AGENTS.md": "Mine alone."}),
    ],
)
def test_beside_the_users_own_file_opencode_and_copilot_get_each_text_once(
    source, more, start, model, project
):
    own = f"{source.upper()}.md"
    files = {own: "Be terse.", f"web/{own}": "Use hooks.", "web/a.py": "x = 1"}
    run(lay(project, files | more), "opencode", "copilot", source=source)
    model.script = Script(calls=[read_call("opencode", project / "web/a.py")])
    for name, folder in (("opencode", "."), ("opencode", "web"), ("copilot", "web")):
        model.requests.clear()
        if name == "copilot":
            model.script = Script()
        start(name, *HELLO[name], cwd=project / folder)
        counts = [sent(model).count(words) for words in ("Be terse.", "Use hooks.", "Mine alone.")]
        # By itself, Copilot reads AGENTS.md again where CLAUDE.md imports it.
        assert counts == [1, 1, 2 if name == "copilot" and own in more else 1], (name, folder)


@pytest.mark.parametrize("name", ["copilot", "gemini"])
@pytest.mark.parametrize(
    "files",
    [
        {".gemini/settings.json": '{"context": {"fileName": "GEMINI.md"}}'},
        {".gemini/settings.json": '{"context": {"fileName": ["AGENTS.md", "GEMINI.md"]}}'},
        {".gitignore": ".gemini/"},
    ],
)
def test_gemini_and_copilot_get_the_instructions_once(name, files, start, model, project):
    lay(project, {"CLAUDE.md": "Be terse.", "web/CLAUDE.md": "Use hooks."} | files)
    run(project, "gemini", "copilot")
    start(name, *HELLO[name], cwd=project / "web")
    assert [sent(model).count(words) for words in ("Be terse.", "Use hooks.")] == [1, 1]


def page(name, head=""):
    return f"---\nname: {name}\ndescription: mark-{name}.\n{head}---\nBody."


def pinging(name):
    return {"command": sys.executable, "args": ["server.py"], "env": {"SHOP_ID": name}}


# Every place that any of them is known or thought to read. Each file's text has its own mark.
IMPORTS = {
    "plain": "@i/plain.md",
    "part": "@i/part.md#top",
    "a b": r"@i/a\ b.md",
    "bold": "**@i/bold.md**",
    "italic": "_@i/italic.md_",
    "link": "[@i/link.md](i/link.md)",
    "quote": ">@i/quote.md",
    "cell": "| a |\n|---|\n|@i/cell.md|",
    "comment": "<!-- @i/comment.md -->",
}
HOMES = (".claude", ".codex", ".gemini", ".qwen", ".opencode", ".agents")
EVERYWHERE = {
    **{
        path: f"mark-{number}.\n"
        for number, path in enumerate([
            "AGENTS.md", "AGENTS.override.md", "GEMINI.md", "QWEN.md", "CLAUDE.local.md",
            ".claude/CLAUDE.md", ".gemini/GEMINI.md", ".qwen/QWEN.md", ".qwen/QWEN.local.md",
            ".claude/rules/a/b.md", ".qwen/rules/a/b.md", *(f"i/{name}.md" for name in IMPORTS),
        ])
    },
    **{f"{home}/skills/s{home[1:]}/SKILL.md": page(f"s{home[1:]}") for home in HOMES},
    **{f"{home}/agents/a{home[1:]}.md": page(f"a{home[1:]}") for home in HOMES},
    "CLAUDE.md": "\n\n".join(["mark-claude.", *IMPORTS.values()]),
    "p/.claude-plugin/plugin.json": '{"name": "p", "agents": ["./more/x.md"], "skills": "./extra"}',
    "p/more/x.md": page("x"),
    "p/extra/y/SKILL.md": page("y"),
    "p/commands/z.md": page("z"),
    "p/.mcp.json": json.dumps({"bare": pinging("bare")}),
    ".claude-plugin/marketplace.json": '{"plugins": [{"name": "p", "source": "./p"}]}',
    "server.py": PACK["server.py"],
}  # fmt: skip


@pytest.mark.parametrize("name", ["claude", "codex", "gemini", "opencode", "qwen"])
def test_what_the_cli_loads_is_converted_or_named(name, start, model, project):
    lay(project, EVERYWHERE)
    start(name, *HELLO[name], *(["--plugin-dir", "p"] if name == "claude" else []))
    marks = {path: re.search(r"mark-\w+\.", text) for path, text in EVERYWHERE.items()}
    loaded = {path: mark[0] for path, mark in marks.items() if mark and mark[0] in sent(model)}
    # Codex may name a skill's file and no more.
    loaded |= {
        p: marks[p][0] for p in marks if "skills/" in p and p.partition("skills/")[2] in sent(model)
    }

    result = run(project, "kimi", source=name, dry_run=True)

    written = "".join(change.diff for change in result.changes)
    named = tuple(item.source for item in result.items)
    assert len(loaded) > 1
    assert [p for p, mark in loaded.items() if not (mark in written or p.startswith(named))] == []
    # Nor does it carry instructions that the source does not load.
    unread = [
        mark[0]
        for p, mark in marks.items()
        if mark and p not in loaded and "---" not in EVERYWHERE[p]
    ]
    assert [mark for mark in unread if f"\n+{mark}" in written] == []
    if name == "claude":
        assert "ping_bare" in sent(model)
        assert '"bare"' in written


def test_with_links_copilot_gets_the_instructions_once(start, model, project):
    run(lay(project, PACK | dict.fromkeys(("AGENTS.md", "GEMINI.md"), "-> CLAUDE.md")))
    start("copilot", *CASES["copilot"][0])
    assert [sent(model).count(words) for words in INSTRUCTIONS] == [1, 1]


def test_codex_enforces_a_converted_permission(start, project):
    settings = '{"permissions": {"allow": ["Bash(git:*)"], "deny": ["Bash(git push:*)"]}}'
    run(lay(project, {".claude/settings.json": settings}), "codex", permissions=True)
    check = ("codex", "execpolicy", "check", "--rules", ".codex/rules/parley.rules", "git")
    assert '"decision":"forbidden"}' in start(*check, "push", "origin")
    assert "forbidden" not in start(*check, "status")


def test_gemini_enforces_a_converted_permission_and_runs_a_hook(start, model, project):
    hook = {"hooks": [{"type": "command", "command": 'touch "$CLAUDE_PROJECT_DIR/hooked"'}]}
    settings = {"permissions": {"deny": ["Write"]}, "hooks": {"SessionStart": [hook]}}
    lay(project, {".claude/settings.json": json.dumps(settings)})
    run(project, "gemini", permissions=True, hooks=True)
    model.script = Script(
        calls=[write_call("gemini", project / "no"), shell_call("gemini", "touch yes")]
    )
    start("gemini", "--yolo", "-p", "Go.")
    assert [name for name in ("hooked", "no", "yes") if (project / name).exists()] == [
        "hooked",
        "yes",
    ]


@pytest.mark.parametrize("name", ["codex", "gemini", "opencode"])
def test_the_cli_loads_the_users_own_pack(name, start, real_agents, model, home, project):
    real_agents.add(name)
    own = {path: text for path, text in PACK.items() if path.startswith(".claude/")}
    lay(home, own | {".claude/CLAUDE.md": INSTRUCTIONS[0]})
    run(project, name, user=True)
    start(name, *CASES[name][0])
    assert sent(model).count(INSTRUCTIONS[0]) == 1
    assert "Move the schema to" in sent(model)
