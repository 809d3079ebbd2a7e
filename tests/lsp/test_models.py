import pytest

from tests.support.editor import editor_on


@pytest.mark.parametrize(("trusted", "listed"), [(True, ["a/b", "c/d"]), (False, [])])
async def test_an_agent_is_asked_for_its_models_once_trusted(project, impostors, trusted, listed):
    impostors.list_models("a/b", "c/d")
    async with editor_on(project, trusted=trusted) as editor:
        assert await editor.command("models", agent="oc") == listed
