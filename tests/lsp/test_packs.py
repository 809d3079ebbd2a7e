"""A pack's files in the editor, and `parley.convert`."""

import subprocess
import sys
from pathlib import Path

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.uris import to_fs_path

from parley.adapters.packs import pack_of
from parley.convert.targets import SOURCES, layouts
from tests.support.editor import editor_on, span, until
from tests.support.packs import PACK, lay, snapshot


@pytest.fixture
def pack(project):
    return lay(project, PACK)


def at(kind, uri, line, character):
    return kind(
        text_document=types.TextDocumentIdentifier(uri=uri),
        position=types.Position(line=line, character=character),
    )


async def messages(editor, uri, count):
    await until(lambda: len(editor.diagnostics(uri)) == count)
    return [diagnostic.message for diagnostic in editor.diagnostics(uri)]


async def test_a_dead_reference_shows_as_it_is_typed_and_goes_when_mended(pack, editor):
    uri = editor.open(pack / "CLAUDE.md", "😀 Run /db:migrat first.\r\n")
    assert await messages(editor, uri, 1) == [
        "There is no command /db:migrat. Did you mean /db:migrate?"
    ]
    assert editor.diagnostics(uri)[0].range == span(0, 8, 0, 17)
    editor.edit(uri, span(0, 17, 0, 17), "e")
    await messages(editor, uri, 0)


async def test_an_unsaved_rename_shows_in_the_file_that_mentions_it(pack, editor):
    mention = editor.open(pack / "CLAUDE.md", "Ask @agent-book-keeper.\n")
    await messages(editor, mention, 1)
    agent = editor.open(pack / ".claude/agents/auditor.md", "---\nname: book-keeper\n---\nHi.\n")
    await messages(editor, mention, 0)
    editor.close(agent)
    await messages(editor, mention, 1)


async def test_a_reference_follows_what_other_programs_do_to_its_file(pack, editor):
    uri = editor.open(pack / "CLAUDE.md", "@docs/new/terms.md\nRun /release first.\n")
    await messages(editor, uri, 2)
    lay(pack, {"docs/new/terms.md": "Terms.", ".claude/commands/release.md": "Release."})
    await messages(editor, uri, 0)
    lay(pack, {"docs/new/terms.md": None})
    await messages(editor, uri, 1)


async def test_broken_json_is_placed_on_its_line(pack, editor):
    uri = editor.open(pack / ".mcp.json", '{\n"mcpServers": {\n"a" 1}}')
    assert "not valid JSON" in (await messages(editor, uri, 1))[0]
    assert editor.diagnostics(uri)[0].range.start.line == 2


async def test_hover_and_definition_lead_to_what_is_mentioned(pack, editor):
    uri = editor.open(pack / "CLAUDE.md", "See /db:migrate now.\n@docs/style.md\n")
    assert "Migrate: forwards only" in await editor.hover(uri, 0)
    for line, file in enumerate([".claude/commands/db/migrate.md", "docs/style.md"]):
        where = at(types.DefinitionParams, uri, line, 8)
        assert (await editor.client.text_document_definition_async(where)).uri == (
            pack / file
        ).as_uri()
    nowhere = at(types.DefinitionParams, uri, 0, 18)
    assert await editor.client.text_document_definition_async(nowhere) is None


@pytest.mark.parametrize(
    ("typed", "start", "labels"),
    [
        ("Run /db:", 5, ["db:migrate", "invoices", "tidy"]),
        ("Ask @agent-", 11, ["auditor"]),
        ("Use the **in", 10, ["auditor", "invoices"]),
        ("See .claude/ref", 4, [".claude/references/terms.md"]),
        ("See https://example.com/", 0, []),
    ],
)
async def test_completion(pack, editor, typed, start, labels):
    uri = editor.open(pack / "CLAUDE.md", typed)
    where = at(types.CompletionParams, uri, 0, len(typed))
    items = await editor.client.text_document_completion_async(where)
    assert sorted(item.label for item in items) == labels
    assert all(item.text_edit.range == span(0, start, 0, len(typed)) for item in items)


async def test_findings_and_pack_problems_do_not_erase_each_other(pack, agents, editor):
    agents.add("critic", '{"quote": "Be vague.", "message": "Say what you mean."}')
    uri = editor.open(pack / "CLAUDE.md", "Be vague.\nRun /db:migrat first.\n")
    await messages(editor, uri, 1)
    await editor.command("review", uri=uri, panel=["critic"])
    await messages(editor, uri, 2)
    editor.edit(uri, span(1, 14, 1, 14), "e")
    assert "Say what you mean" in (await messages(editor, uri, 1))[0]


@pytest.mark.parametrize("answer", ["Write", "Cancel", None])
async def test_convert_shows_the_plan_and_writes_only_when_told_to(pack, editor, answer):
    before, seen = snapshot(pack), []

    @editor.client.feature(types.WINDOW_SHOW_MESSAGE_REQUEST)
    def ask(params):
        plan = Path(to_fs_path(editor.client.shown_documents[-1].uri)).read_text()
        seen.append(("create GEMINI.md" in plan, snapshot(pack) == before))
        return answer and types.MessageActionItem(title=answer)

    result = await editor.command("convert", to=["gemini"])
    assert seen == [(True, True)]
    assert result["written"] == (pack / "GEMINI.md").exists() == (answer == "Write")


@pytest.mark.parametrize("arguments", [{}, {"dryRun": True}, {"dryRun": False}])
async def test_a_client_that_cannot_ask_writes_only_if_the_caller_says_so(pack, editor, arguments):
    before, told = snapshot(pack), arguments == {"dryRun": False}
    result = await editor.command("convert", to=["gemini"], **arguments)
    assert (result["written"], snapshot(pack) != before) == (told, told)
    if not arguments:
        await until(lambda: any("dryRun: false" in m.message for m in editor.client.messages))


async def test_write_does_what_was_shown_or_shows_the_new_plan(pack, editor):
    await editor.command("convert", to=["gemini"], dryRun=False)
    lay(pack, {"CLAUDE.md": "New."})
    tidy, plans = pack / ".gemini/commands/tidy.toml", {}

    @editor.client.feature(types.WINDOW_SHOW_MESSAGE_REQUEST)
    def ask(params):
        uri = editor.client.shown_documents[-1].uri
        plans[uri] = ("remove .gemini" in Path(to_fs_path(uri)).read_text(), tidy.exists())
        (pack / ".claude/commands/tidy.md").unlink(missing_ok=True)
        return types.MessageActionItem(title="Write")

    assert (await editor.command("convert"))["written"]
    assert list(plans.values()) == [(False, True), (True, True)]
    assert not tidy.exists()


async def test_an_unsaved_source_is_named(pack, editor):
    editor.open(pack / "CLAUDE.md", PACK["CLAUDE.md"].replace("\n", "\r\n"))
    editor.open(pack / "docs/style.md", "Indent with tabs.")
    editor.open(pack / "server.py", "# not a source")
    await editor.command("convert", to=["gemini"], dryRun=False)
    await editor.command("convert")
    words = "Unsaved changes to docs/style.md are left out."
    await until(lambda: any(words in m.message for m in editor.client.messages))


async def test_an_untrusted_workspace_gets_a_plan_and_no_files(pack):
    before = snapshot(pack)
    async with editor_on(pack, trusted=False) as editor:
        plan = await editor.command("convert", to="codex", dryRun=True)
        assert "+Indent with seven spaces." in plan["changes"][0]["diff"]
        for arguments in ({}, {"dryRun": False}):
            with pytest.raises(JsonRpcException, match="not trusted, so nothing was written"):
                await editor.command("convert", **arguments)
    assert snapshot(pack) == before


@pytest.mark.parametrize("source", SOURCES)
def test_the_server_knows_each_sources_files(project, source):
    layout = layouts(project)[source]
    folders = [*layout.commands, *layout.subagents[:1], *layout.rules]
    for path in [*(f"{folder}/a/b.md" for folder in folders), layout.servers[0]]:
        assert pack_of(project / path, project) == (project, source)
    assert pack_of(project / "README.md", project) is None


def test_starting_loads_none_of_the_convert_package():
    program = (
        "import sys, parley.lsp.server, parley.cli.convert\n"
        "assert not {'parley.convert', 'yaml'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
