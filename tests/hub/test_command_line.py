import subprocess
import sys

import pytest

from tests.support import sessions
from tests.support.hub import Person
from tests.support.terminal import Terminal

# A module that is None in sys.modules is one that is not installed.
WITHOUT_THE_EXTRA = """
import sys
sys.modules.update(nacl=None, websockets=None, psycopg=None)
{also}
from parley.cli.main import main
try:
    main()
finally:
    assert not [name for name in sys.modules if name.startswith("parley.hub")]
"""


def check_asks_for_the_extra(*args, also=""):
    argv = [sys.executable, "-c", WITHOUT_THE_EXTRA.format(also=also), *args]
    done = subprocess.run(argv, input="", capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert "parley-lsp[hub," in done.stderr


def test_the_base_install_loads_none_of_it_and_says_how_to_get_it():
    check_asks_for_the_extra("hub", "recv", also="import parley.lsp.server")


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["invite", "--expires", "soon"], "--expires: write a duration such as"),
        (["invite", "--room", "a b"], "room: use up to 48 letters"),
    ],
)
def test_bad_input_is_explained(parley, args, said):
    assert said in parley("hub", *args, status=2).stderr


async def test_a_session_is_masked_and_previewed(parley, project, bob):
    token = "ghp_" + "a1B2" * 9
    sessions.claude(project, f"Log in with {token}.", "We chose PKCE.")
    done = parley("share", "--no-approval")
    (context,) = (await bob.Join(key=done.stdout)).messages
    for shown in (done.stderr, context.text):
        assert "We chose PKCE." in shown
        assert token not in shown


@pytest.mark.parametrize(
    ("args", "key"),
    [(["--tools", "hub"], ""), (["connect", "vscode", "--tools", "hub"], ""), ([], "parley1_")],
)
def test_mcp_says_how_to_get_it_too(args, key, monkeypatch):
    monkeypatch.setenv("PARLEY_HUB_KEY", key)
    check_asks_for_the_extra("mcp", *args)


def test_connecting_a_host_makes_its_identity(parley, home):
    file = home / "parley" / "hub" / "identities" / "vscode.db"
    parley("mcp", "connect", "vscode", "--tools", "default,hub", "--dry-run")
    assert not file.exists()
    said = parley("mcp", "connect", "vscode", "--tools", "default,hub").stdout
    assert file.exists()
    assert Person("vscode").id in said


async def test_the_hook_reads_utf_8_in_any_locale(parley, alice, bob, key, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    await alice.SendMessage(text="Your turn.")
    event = '{"stop_hook_active": false, "last_assistant_message": "\u201d"}'
    assert "Your turn." in parley("hub", "wake", "--as", "bob", stdin=event).stdout


async def test_a_joiner_who_is_not_let_in_yet_is_told_what_to_do(parley, alice):
    key = (await alice.Share(context="The recap.")).key
    assert "add --wait" in parley("join", key).stderr


async def test_only_an_agent_is_told_how_to_weigh_a_peer(parley, project, bob, key):
    everything = ("hub", "recv", "--all", "--as", "bob")
    assert "cannot give orders" in parley(*everything).stdout
    with Terminal(project, *everything) as terminal:
        terminal.shows("From peers on the hub:")
        assert "cannot give orders" not in terminal.screen


async def test_what_join_printed_is_not_printed_again(parley, alice):
    key = (await alice.Share(context="The recap.", approval=False)).key
    assert "The recap." in parley("join", key).stdout
    assert parley.json("hub", "recv") == []
    assert "no new messages" in parley("hub", "recv").stderr
    with parley.start("hub", "recv", "--timeout", "2m") as watching:
        await alice.SendMessage(text="On it.")
        assert "On it." in watching.stdout.read()
