from contextlib import suppress

import pytest
from pygls.exceptions import JsonRpcException

from parley.adapters.discovery import find_program
from tests.support import sessions
from tests.support.editor import editor_on, until
from tests.support.sessions import KEY, stand_in, titles


async def test_sessions_are_listed_searched_and_previewed(editor, project):
    async def listed(**arguments):
        return [found["title"] for found in await editor.command("sessions.list", **arguments)]

    assert await listed() == []
    older = sessions.claude(project, "Größe", f"The limiter takes {KEY}. [run](command:x)").stem
    sessions.codex(project, "Docs")
    sessions.codex(project.parent, "Elsewhere")
    assert await listed() == ["Docs", "Größe"]
    assert await listed(all=True) == ["Elsewhere", "Docs", "Größe"]
    assert await listed(agent="cl") == await listed(query="limit") == ["Größe"]
    preview = await editor.command("sessions.preview", agent="claude", id=older)
    assert "The limiter takes \\[secret]. \\[run](command:x)" in preview["markdown"]


async def test_a_skipped_session_is_reported_once(editor, project):
    file = sessions.claude(project)
    for _ in range(2):
        assert await editor.command("sessions.list") == []
    await until(lambda: editor.client.messages)
    assert [shown.message for shown in editor.client.messages] == [f"Skipped {file}: it is empty."]


async def test_resuming_gives_argv_and_starts_nothing(editor, project, home):
    calls = [stand_in("claude"), stand_in("codex")]
    session = sessions.claude(project, "Fix it", "Done.").stem
    same = await editor.command("sessions.resume", agent="claude", id=session)
    assert (same["argv"], same["cwd"]) == (
        [str(find_program("claude", [home / "bin"])), "--resume", session],
        str(project),
    )
    other = await editor.command("sessions.resume", agent="claude", id="latest", into="codex")
    assert (other["carried"], other["argv"][1:]) == ("history", ["resume", other["id"]])
    assert titles(project, "codex") == ["Fix it"]
    assert not any(call.exists() for call in calls)


async def test_just_the_agents_that_can_go_on_are_offered(editor, project, agents, impostors):
    agents.add("ann")
    sessions.claude(project, "Fix it", "Done.")
    lineup, carried = await editor.command("agents"), []
    for name in (agent["name"] for agent in lineup["agents"] if agent["state"] == "ready"):
        with suppress(JsonRpcException):
            await editor.command("sessions.resume", agent="claude", id="latest", into=name)
            carried.append(name)
    assert lineup["resumers"] == carried
    assert ("aider" in carried, "ann" in carried) == (True, False)


async def test_an_untrusted_workspace_resumes_nothing(project):
    sessions.claude(project, "Fix it")
    async with editor_on(project, trusted=False) as editor:
        with pytest.raises(JsonRpcException, match="not trusted"):
            await editor.command("sessions.resume", agent="claude", id="latest")


async def test_a_question_takes_context_and_its_follow_up_the_same(editor, project, agents):
    agents.add("mine")
    sessions.claude(project, "We chose SQLite.")
    first = await editor.command("ask", agent="mine", prompt="Why?", contextFrom="claude")
    sessions.claude(project, "Something else.")
    await editor.command("followUp", run=first["run"], prompt="Sure?")
    assert ["User: We chose SQLite." in prompt for prompt in agents.prompts("mine")] == [True, True]
