import pytest
from pygls.exceptions import JsonRpcException

from tests.support.editor import editor_on
from tests.support.hub import Hub, Person

pytestmark = pytest.mark.slow


async def test_a_bare_client_joins_writes_and_reads(project, tmp_path, monkeypatch):
    with Hub(tmp_path) as hub:
        monkeypatch.setenv("PARLEY_HUB", hub.url)
        alice = Person("alice")
        key = (await alice.Share(context="The recap.", approval=False)).key
        async with editor_on(project) as editor:
            assert (await editor.command("hub.join", key=key))["status"] == "member"
            assert (await editor.command("hub.inbox"))["messages"][0]["text"] == "The recap."
            assert (await editor.command("hub.rooms"))["rooms"][0]["unread"] == 0
            await editor.command("hub.send", text="On it.")
        assert await alice.reads() == ["On it."]


async def test_an_untrusted_workspace_reaches_no_hub(project):
    async with editor_on(project, trusted=False) as editor:
        with pytest.raises(JsonRpcException, match="no hub was contacted"):
            await editor.command("hub.rooms")
