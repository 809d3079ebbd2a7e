"""Which of an editor's requests start agents ahead of need."""

import pytest

from tests.support.editor import editor_on, span, until
from tests.support.platforms import posix_only
from tests.support.real_clis import started

SELECTION = span(3, 0, 8, 0)


@pytest.mark.parametrize("sign", ["selection", "command"])
@posix_only("exec, so a shim is a process too")
async def test_agents_start_at_the_first_sign_of_intent(sign, impostors, project, home):
    async with editor_on(project) as editor:
        uri = editor.open(project / "ledger.py")
        await (editor.actions(uri, SELECTION) if sign == "selection" else editor.command("prepare"))
        await until(lambda: len(started(home)) == 4)
        waiting = set(started(home))
        await editor.command("fuse", uri=uri, range=SELECTION)
        assert {call["pid"] for call in impostors.calls} == waiting
    await until(lambda: not started(home))


@posix_only("exec, so a shim is a process too")
async def test_none_starts_merely_because_a_file_is_open(impostors, project, home):
    async with editor_on(project) as editor:
        uri = editor.open(project / "ledger.py")
        await editor.command("agents")
        await editor.hover(uri, 3)
        await editor.actions(uri, span(3, 0, 3, 0))
        # The one that replaces this agent starts after any that those requests would have started.
        await editor.command("ask", agent="claude:last", prompt="Why?")
        await until(lambda: started(home) and impostors.calls[0]["pid"] not in started(home))
        assert ["last" in argv for argv in started(home).values()] == [True]


async def test_an_untrusted_workspace_starts_none(impostors, project, home):
    async with editor_on(project, trusted=False) as editor:
        await editor.actions(editor.open(project / "ledger.py"), SELECTION)
        await editor.command("prepare")
        await editor.command("agents")
        assert not started(home)
