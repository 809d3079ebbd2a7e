import pytest

from parley.engine.packs.convert import CheckRequest, check
from tests.support.packs import PACK, lay


def problems(project, text, **files):
    found = check(CheckRequest(), lay(project, PACK | {"CLAUDE.md": f"# Title\n{text}\n"} | files))
    return [(p.severity, p.path, p.line, p.suggestion) for p in found.problems]


@pytest.mark.parametrize(
    ("text", "suggestion"),
    [
        ("Then /db:migarte.", "db:migrate"),
        ("Then `/db/migrat`.", "db:migrate"),
        ("Then /db:rollback", None),
        ("Then /invoces", "invoices"),
        ("Run /deploy first.", None),
        ("The `/ship-it` command helps.", None),
        ("Use the **invoice** skill.", "invoices"),
        ("Use the `tax-returns` skill.", None),
        ("Ask @agent-auditer.", "auditor"),
        ("See .claude/agents/auditer.md.", ".claude/agents/auditor.md"),
        ("See `./.claude/references/term.md`", ".claude/references/terms.md"),
        ("@docs/styel.md", "docs/style.md"),
        ("See [it](docs/stile.md#top).", "docs/style.md"),
    ],
)
def test_a_dead_reference_has_a_place_and_a_suggestion(project, text, suggestion):
    assert problems(project, text) == [("error", "CLAUDE.md", 2, suggestion)]


@pytest.mark.parametrize(
    "text",
    [
        "Run /db:migrate, /db/migrate, /project:tidy or /invoices.",
        "See https://example.com/db/nothing and [docs](https://example.com/a.md).",
        "Use /tmp, /usr/bin/env or /dev/null, and/or `/etc/hosts`.",
        "Run /compact, then use /help.",
        "Use the /users endpoint: GET /orders/new.",
        "Do not use /old-way, nor a `/worktree` command or /path/to/it.",
        "Install @types/node, and write to me@example.com.",
        "See ~/.claude/agents/mine.md, .claude/agents/*.md and .claude/skills/<name>/SKILL.md.",
        "Make a **new** skill, or ask the **general-purpose** agent.",
        "```sh\ncd /srv-data && cat /db/dump\n```",
        "@CLAUDE.local.md",
        "See [the report](build/report.md) and [the other project](../../other/README.md).",
        "Invoke the `auditor` skill.",
        "The `read-only` agent cannot write. Use a **project-level** skill or the `parent` agent.",
        "Run /compress, then use `/approvals`, or type /sessions.",
        "Ask the `codebase_investigator` agent, or use the `skill-creator` skill.",
    ],
)
def test_what_is_no_dead_reference(project, text):
    assert problems(project, text, **{".gitignore": "build/"}) == []


def test_a_name_that_the_reader_is_not_sent_to_may_be_a_description(project):
    text = "The `fire-and-forget` agent returns nothing."
    assert problems(project, text) == [("warning", "CLAUDE.md", 2, None)]


def test_a_path_in_a_comment_may_be_an_example(project):
    text = "<!-- ln -s ~/rules .claude/rules/shared -->"
    assert problems(project, text) == [("warning", "CLAUDE.md", 2, None)]


def test_what_a_plugin_may_provide_is_a_warning_until_it_is_declared(project):
    assert problems(project, "Then /figma:export") == [("warning", "CLAUDE.md", 2, None)]
    declared = {".parley.toml": '[convert]\nexternal = ["/figma:*"]'}
    assert problems(project, "Run /figma:export", **declared) == []


@pytest.mark.parametrize(
    ("text", "severity"),
    [("Use /dex.", "warning"), ("Run /db:rollback.", "error"), ("Run /invoces.", "error")],
)
def test_a_plugin_that_the_project_turns_on_may_provide_a_name(project, text, severity):
    settings = {".claude/settings.json": '{"enabledPlugins": {"dex@dex": true}}'}
    assert [found[0] for found in problems(project, text, **settings)] == [severity]
