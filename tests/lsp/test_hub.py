from importlib import import_module

import pytest
from pygls.exceptions import JsonRpcException

from parley.lsp.commands.hub import NAMES
from parley.lsp.session import COMMANDS
from tests.support.editing import add_editor
from tests.support.editor import editor_on, until
from tests.support.hub import Hub, Person
from tests.support.packs import lay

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


async def test_a_joiner_hears_the_answer_after_a_restart(project, tmp_path, monkeypatch):
    with Hub(tmp_path) as hub:
        monkeypatch.setenv("PARLEY_HUB", hub.url)
        alice, me = Person("alice"), Person("me")
        for room in ("yes", "no"):
            await me.Join(key=(await alice.Share(context="The recap.", room=room)).key)
            await alice.DecideJoin(id=me.id, room=room, approve=room == "yes")
        async with editor_on(project) as editor:
            asked = []
            editor.client.feature("window/showMessageRequest")(lambda p: asked.append(p.message))
            await until(lambda: "You were let into yes." in asked)
            await until(lambda: any("no rejected" in m.message for m in editor.client.messages))
            assert (await editor.command("hub.join", room="yes"))["status"] == "member"


async def test_an_untrusted_workspace_reaches_no_hub(project):
    async with editor_on(project, trusted=False) as editor:
        with pytest.raises(JsonRpcException, match="no hub was contacted"):
            await editor.command("hub.rooms")


@pytest.mark.parametrize("is_the_root", [False, True])
async def test_the_inbox_is_never_taken_for_the_project(project, home, is_the_root):
    add_editor("ann", "import os; open('seen.txt', 'w').write(' '.join(os.listdir()))")
    hub = lay(home / "parley/hub", {"inbox.txt": "Hello.", "identity.db": "KEYS"})
    # Some editors start a server for each file's folder.
    async with editor_on(*[hub] * is_the_root, project) as editor:
        uri = editor.open(hub / "inbox.txt")
        result = await editor.command("compare", uri=uri, prompt="Go.", panel=["ann"], write=True)
        assert result["folder"] == str(project)
        await editor.command("apply", run=result["run"])
    assert (project / "seen.txt").read_text().count("ledger.py") == 1
    assert "identity.db" not in (project / "seen.txt").read_text()


def test_every_hub_command_is_offered_before_it_is_loaded():
    import_module("parley.lsp.commands.rooms")
    assert {f"parley.hub.{name}" for name in NAMES} == {c for c in COMMANDS if ".hub." in c}
