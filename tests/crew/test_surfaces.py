"""What the console, the command line and the editors rely on."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

from parley.core.errors import UsageError
from parley.crew import client, display, personas, requests, tables
from parley.crew.errors import ConflictError
from tests.support.channels import relaying
from tests.support.command import wait_until


def test_a_file_that_is_written_wakes_watchers_and_a_conflict_has_its_own_status(daemon):
    for write in (
        lambda: daemon.WritePage(name="plan", text="One"),
        lambda: daemon.SavePersona(persona={"name": "zoe"}),
    ):
        before = daemon.Watch().revision
        daemon.ListPages()
        assert daemon.Watch().revision == before
        write()
        assert daemon.Watch().revision > before
        with pytest.raises(ConflictError):
            daemon.WritePage(name="plan", text="Two")
    with pytest.raises(ConflictError):
        daemon.SavePersona(persona={"name": "zoe"})


def test_a_watcher_does_not_hold_up_a_daemon_that_stops(daemon):
    seen = [None]

    def watch():
        with suppress(httpx.TransportError):
            while True:
                seen.append(daemon.Watch(after=seen[-1]).revision)

    with ThreadPoolExecutor() as pool:
        watching = pool.submit(watch)
        wait_until(lambda: seen[1:])
        daemon.Shutdown()
        watching.result()
    assert (daemon.process.wait(), daemon.log.read_text()) == (0, "")


async def test_a_listing_keeps_those_that_fit_and_those_above_them(cast):
    async with relaying() as relay:
        root = relay.session(None)
        child, _ = relay.session(None, parent=root), relay.session(None, parent=root)
        with relay.crew.store.writing() as db:
            db.execute(tables.sessions.update().filter_by(id=child).values(title="ÉTÉ 50%"))
        relay.ask(newer := relay.session(None), "Which?")

        async def listed(**wanted):
            found = await relay.ListSessions(**wanted)
            assert "result" not in found.model_dump_json()
            return [each.id for each in found.sessions], found.more

        assert await listed(words="50% été", limit=1) == ([root, child], False)
        assert await listed(words="chores", limit=1) == ([newer], True)
        assert await listed(words=f"perf#{root[:8]}") == ([root], False)
        assert await listed(state="AwaitingHuman") == ([newer], False)
        assert await listed(state="AwaitingHuman", words="été") == ([], False)


@pytest.mark.parametrize("code", [0x1B, 0xA0, 0x34F, 0x2800, 0x3164, 0xFE0F, 0x27E8, 0xE0100])
def test_an_action_hides_no_character(code):
    assert display.reveal_hidden(f"é\t東{chr(code)}\n") == f"é\t東⟨U+{code:04X}⟩\n"


@pytest.mark.parametrize("field", ["allow", "deny"])
@pytest.mark.parametrize("glob", ["wiki memory", "wiki;memory", "wiki_write", "sql-*"])
async def test_a_name_that_matches_no_skill_is_refused_or_reported(home, field, glob):
    typed = personas.Persona(name="zoe", **{field: ["Todos", glob]})
    with pytest.raises(UsageError, match="No skill matches"):
        await client.perform(requests.SavePersona(persona=typed))
    assert personas.origin("zoe") is None

    personas.save(typed)  # as if by hand
    (problem,) = (await client.perform(requests.ListPersonas())).problems
    assert repr(glob) in problem
    edited = typed.model_copy(update={"soul": "Calm"})
    assert await client.perform(requests.SavePersona(persona=edited, base=typed)) == edited


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"name": "my audit"}, "name: use up to 64 letters"),
        ({"cron": ""}, "cron: it must not be empty"),
        ({"prompt": " "}, "prompt: it must not be empty"),
        ({"folder": "a\0"}, "folder: it must not hold a NUL"),
        ({"thread": "a" * 1001}, "thread: it is over the limit of 1,000 characters"),
    ],
)
async def test_bad_input_is_explained_in_words(fields, words):
    usual = {"name": "a", "cron": "* * * * *", "prompt": "Look", "folder": "/a"}
    with pytest.raises(UsageError, match=words):
        await client.perform(requests.SaveMission(**usual | fields))
