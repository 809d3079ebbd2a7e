import subprocess
import sys

from tests.support import sessions

# A module that is None in sys.modules is one that is not installed.
WITHOUT_THE_EXTRA = """
import sys
sys.modules.update(nacl=None, websockets=None, psycopg=None)
import parley.lsp.server
from parley.cli.main import main
try:
    main()
finally:
    assert not [name for name in sys.modules if name.startswith("parley.hub")]
"""


def test_the_base_install_loads_none_of_it_and_says_how_to_get_it():
    argv = [sys.executable, "-c", WITHOUT_THE_EXTRA, "hub", "recv"]
    done = subprocess.run(argv, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert "'.[hub]'" in done.stderr


async def test_a_session_is_masked_and_previewed(parley, project, bob):
    token = "ghp_" + "a1B2" * 9
    sessions.claude(project, f"Log in with {token}.", "We chose PKCE.")
    done = parley("share", "--no-approval")
    (context,) = (await bob.Join(key=done.stdout)).messages
    for shown in (done.stderr, context.text):
        assert "We chose PKCE." in shown
        assert token not in shown
