"""A crew from a bare client, which has only messages with buttons, and documents."""

import asyncio
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.uris import to_fs_path

import parley.lsp.crew.commands  # noqa: F401 (fills COMMANDS)
from parley.crew import client, personas
from parley.crew.results import Ask
from parley.lsp.commands.crew import NAMES
from parley.lsp.crew import asks
from parley.lsp.session import COMMANDS
from tests.support.crew import read, run, say, tool, write
from tests.support.editor import editor_on, span, until


@asynccontextmanager
async def user_of(project, **options):
    """An editor whose `prompt(words)` waits for that prompt, which `press` then answers."""
    async with editor_on(project, **options) as editor:
        prompts = []

        @editor.client.feature(types.WINDOW_SHOW_MESSAGE_REQUEST)
        async def asked(params):
            prompts.append((params, answer := asyncio.Future()))
            return types.MessageActionItem(title=await answer)

        async def prompt(words):
            return await until(
                lambda: next((p for p in prompts if words in p[0].message and not p[1].done()), 0)
            )

        async def press(words, button):
            params, answer = await prompt(words)
            assert button in [action.title for action in params.actions]
            answer.set_result(button)

        async def opened(name):
            def files():
                return [Path(to_fs_path(each.uri)) for each in editor.client.shown_documents]

            return await until(lambda: next((f for f in files() if name in f.name), None))

        async def told(words):
            await until(lambda: any(words in each.message for each in editor.client.messages))

        async def write(text):
            file = await opened("draft-")
            editor.client.shown_documents.clear()
            file.write_text(file.read_text() + text)
            await press(f"send “{text}”", "Send")

        vars(editor).update(prompt=prompt, press=press, opened=opened, told=told, write=write)
        editor.prompts = prompts
        yield editor


def test_every_command_is_offered_before_it_is_loaded():
    assert {f"parley.crew.{name}" for name in NAMES} == {c for c in COMMANDS if ".crew." in c}


@pytest.mark.slow
async def test_delegating_starts_a_crew_that_outlasts_the_editor(project, cast):
    cast.on("perf", "Speed it up", tool("ask_human", question="How [fast](command:x)?"))
    cast.on("perf", "Answer: Twice", say("Done ![x](http://127.0.0.1:9/x.png)"))
    try:
        async with user_of(project) as editor:
            uri = editor.open(project / "ledger.py", "not_saved = 1\nother = 2\n")
            assert await editor.choose(uri, span(0, 0, 1, 0), "Delegate this to...") is None
            await editor.press("to whom", "perf (read)")
            await editor.write("Speed it up")
            await editor.told("A crew was started")
            await editor.press("perf asks: How [fast] (command:x)?", "Answer")
            await editor.write("Twice")
            await editor.press("perf has finished", "Show")
            report = (await editor.opened("crew-")).read_text()
            assert "Lines 1-1, selected:\n\n```\nnot_saved = 1\n```" in report
            assert "Done !\\[x]" in report
            (listed,) = (await editor.command("crew.sessions"))["sessions"]
            await editor.command("crew.send", session=listed["id"], text="And later")
            file = await editor.opened("crew-")
            await until(lambda: "```\nAnd later\n```" in file.read_text())
            assert file.read_text().count("not_saved = 1") == 1

            console = await editor.command("crew.console")
            assert editor.client.shown_documents[-1].uri == console["page"]
            assert console["link"] == client.daemon_address().console
        assert client.daemon_address()
    finally:
        await client.stop_daemon()


async def test_an_action_is_shown_whole_before_it_can_be_approved(project, daemon, cast, tmp_path):
    long = f"touch good{' ' * 200}&& touch hidden"
    cast.on("lead", "Elsewhere", tool("ask_human", question="Not for this workspace"))
    cast.on("lead", "Go", run(long), run("touch late"), run("touch bad"))
    cast.on("lead", "Approved", run(long))
    (other := tmp_path / "other").mkdir()
    daemon.reaches(daemon.Start(task="Elsewhere", folder=str(other)).id, "AwaitingHuman")
    async with user_of(project) as editor:
        started = await editor.command("crew.delegate", persona="lead", prompt="Go")
        await editor.prompt(f"in {project.name}, for exactly this: touch bad")
        first, late, bad = (await editor.command("crew.inbox"))["asks"]
        daemon.Decide(ask=late["id"], allow=False)
        await editor.press("touch late", "Approve")
        await editor.told("settled already")
        await editor.command("crew.decide", ask=bad["id"], allow=False)

        offer, _ = await editor.prompt("touch good")
        assert [action.title for action in offer.actions] == ["Review", "Deny"]
        await editor.press("touch good", "Review")
        rows = (await editor.opened("approval-")).read_text("utf-8").splitlines()
        assert "".join(row[2:] for row in rows if row[:2] in ("| ", "↪ ")) == first["detail"]
        await editor.press("the action in approval-", "Approve")
        await until((project / "hidden").exists)
        assert not any("Not for this" in params.message for params, _ in editor.prompts)

        sending = asyncio.create_task(editor.command("crew.send", text="Thanks"))
        offer, _ = await editor.prompt("Which session?")
        await editor.press("Which session?", offer.actions[0].title)
        assert (await sending)["id"] == started["id"]
    assert sorted(file.name for file in project.iterdir()) == ["good", "hidden", "ledger.py"]


async def test_a_turn_is_shown_and_undone_but_not_under_unsaved_text(project, daemon, cast):
    file = project / "ledger.py"
    before = file.read_text()
    cast.on("builder", "Go", read("ledger.py"), write("ledger.py", "new = 1\n"))
    session = daemon.reaches(daemon.task("Go", "builder"), "Dormant").session.id
    async with user_of(project) as editor:
        await editor.command("crew.diff", session=session)
        assert "\n+new = 1\n" in (await editor.opened("_turn_1")).read_text()
        editor.open(file, "typed = 2\n")
        with pytest.raises(JsonRpcException, match="unsaved changes"):
            await editor.command("crew.undo", session=session, turn=1)
    async with user_of(project) as editor:
        undoing = asyncio.create_task(editor.command("crew.undo", session=session))
        await editor.press("Turn 1 changed ledger.py", "Undo")
        assert (await undoing)["files"] == ["ledger.py"]
    assert file.read_text() == before


@pytest.mark.parametrize(
    ("text", "detail", "fits"),
    [
        ("ls", "ls -l", True),
        ("ls\n\nIt may have run.", "ls", False),
        *(("", each, False) for each in ("a\nb", "a  b", "[a](b)", "a\u200bb", "a" * 121, " a")),
        *(("", each, False) for each in ("rm *a*", "ls <!-- ; rm a -->", "echo `rm a`", "a\\;b")),
    ],
)
def test_only_what_a_message_shows_unchanged_is_approved_from_one(text, detail, fits):
    assert asks._fits_a_message(Ask.model_construct(text=text, detail=detail)) == fits


async def test_every_choice_can_be_reached(project, cast):
    for number in range(12):
        personas.save(personas.Persona(name=f"z{number:02}"))
    async with user_of(project) as editor:
        await editor.command("crew.delegate", wait=False)
        await editor.press("to whom", "More…")
        await editor.press("to whom", "z11 (read)")
        assert "Task for z11" in (await editor.opened("draft-")).read_text()


@pytest.mark.parametrize("name", [".env", "build/out.py"])
async def test_a_private_file_is_never_quoted(project, repo, name):
    repo.commit({".gitignore": "build/\n"}, "Ignore")
    async with editor_on(project) as editor:
        where = {"uri": editor.open(project / name, "key = 1\n"), "range": span(0, 0, 0, 7)}
        with pytest.raises(JsonRpcException, match="may hold credentials"):
            await editor.command("crew.delegate", persona="lead", prompt="Go", **where)
    assert client.daemon_address() is None


async def test_an_untrusted_workspace_starts_nothing(project, cast):
    async with editor_on(project, trusted=False) as editor:
        for name in NAMES:
            with pytest.raises(JsonRpcException, match="not trusted"):
                await editor.command(f"crew.{name}")


async def test_without_the_extra_the_command_says_how_to_get_it(project, monkeypatch):
    monkeypatch.setattr("parley.core.extras.find_spec", lambda _: None)
    async with editor_on(project) as editor:
        with pytest.raises(JsonRpcException, match=r"\[crew\]"):
            await editor.command("crew.delegate")
