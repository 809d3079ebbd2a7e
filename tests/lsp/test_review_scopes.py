import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcRequestCancelled

from parley.engine.review.prompting.batches import BATCH_CHARACTERS
from tests.support.editor import editor_on, span, until
from tests.support.samples import CLEAN, LEAK, LEDGER, findings


async def test_scopes(repo, project, agents):
    agents.add("ann", CLEAN)
    repo.commit({"src/a.py": "a\n"})
    repo.stage({"staged.py": "b\n"})
    async with editor_on(project) as editor:
        uri = editor.open(project / "ledger.py", LEDGER + "unsaved = 1\n")
        at = {"uri": uri, "range": span(4, 0, 5, 0)}
        for arguments, want in [
            ({}, {"ledger.py": [[11, 11]], "staged.py": [[1, 1]]}),
            (at, {"ledger.py": [[5, 5]]}),
            (at | {"scope": "file"}, {"ledger.py": [[1, 11]]}),
            (at | {"scope": "staged"}, {"staged.py": [[1, 1]]}),
            ({"commit": "HEAD"}, {"src/a.py": [[1, 1]]}),
            ({"uri": (project / "src").as_uri()}, {"src/a.py": [[1, 1]]}),
        ]:
            result = await editor.command("review", **arguments)
            assert {file["path"]: file["lines"] for file in result["reviewed"]} == want


async def test_a_staged_finding_lands_on_the_users_text(repo, project, agents):
    agents.add("ann", findings(LEAK))
    repo.stage({"ledger.py": LEDGER.replace("json.load", "json.loads")})
    repo.write({"ledger.py": "# One.\n# Two.\n" + LEDGER})
    async with editor_on(project.parent) as editor:  # a workspace that holds the repository
        uri = editor.open(project / "ledger.py")
        await editor.command("review", uri=uri, scope="staged")
        await editor.shows(uri, (6, 1))


async def test_a_large_review_is_asked_about_unless_the_caller_waits(project, agents):
    for name in ("ann", "bob", "cy"):
        agents.add(name, CLEAN)
    for number in range(4):
        (project / f"{number}.txt").write_text("x" * (BATCH_CHARACTERS * 2 // 3))
    warning, answers, asked = "This review takes 12 agent runs.", ["Cancel", "Start"], []
    async with editor_on(project) as editor:

        @editor.client.feature(types.WINDOW_SHOW_MESSAGE_REQUEST)
        def answer(params):
            asked.append(params.message)
            return types.MessageActionItem(title=answers.pop(0))

        with pytest.raises(JsonRpcRequestCancelled):
            await editor.command("review", uri=project.as_uri(), wait=False)
        assert agents.started("ann") == 0

        await editor.command("review", uri=project.as_uri(), wait=False)
        await until(lambda: agents.started("bob") == 4)

        await editor.command("review", uri=project.as_uri(), fresh=True)
        await until(lambda: any(told.message == warning for told in editor.client.messages))
        assert asked == [warning] * 2
