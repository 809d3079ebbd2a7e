"""`parley keep-open`, in which VS Code starts an agent on every system."""

import json
import os
import sys

import pexpect
import pytest

from tests.support.command import PARLEY
from tests.support.platforms import posix_only

pytestmark = [pytest.mark.slow, posix_only("pseudo-terminals")]

ENDED = "Press Enter to close"
# The same, but any session counts as a long one.
AFTER_A_WHILE = [
    sys.executable,
    "-c",
    "from parley.cli import handover, main; handover.SHORT_SESSION_SECONDS = 0; main.main()",
]


def terminal(*argv, parley=PARLEY):
    program, *arguments = map(os.fspath, [*parley, "keep-open", "--", *argv])
    return pexpect.spawn(program, arguments, encoding="utf-8", timeout=60)


def test_arguments_stay_text_and_the_last_words_stay_until_enter():
    words = ["--help", "", "a b", "$(id) `id` & %PATH% ^ | * ~", 'say "hi"\\', "two\nlines", "é"]
    agent = "import json, sys; print(json.dumps(sys.argv[1:]))"
    with terminal(sys.executable, "-c", agent, *words) as screen:
        screen.expect(ENDED)
        assert json.loads(screen.before.splitlines()[0]) == words
        assert screen.isalive()
        screen.sendline()
        screen.expect(pexpect.EOF)
    assert screen.exitstatus == 0


@pytest.mark.parametrize(("status", "stays_open"), [(0, False), (3, True)])
def test_after_a_long_session_only_a_failure_keeps_it_open(status, stays_open):
    with terminal(sys.executable, "-c", f"exit({status})", parley=AFTER_A_WHILE) as screen:
        assert screen.expect([pexpect.EOF, ENDED]) == stays_open


def test_ctrl_c_is_for_the_agent():
    agent = "import time\ntry: print('ready'); time.sleep(60)\nexcept BaseException: print('heard')"
    with terminal(sys.executable, "-c", agent) as screen:
        screen.expect("ready")
        screen.sendintr()
        screen.expect("heard")
        screen.expect(ENDED)


def test_an_agent_that_cannot_start_is_explained(tmp_path):
    with terminal(tmp_path / "gone") as screen:
        screen.expect("Cannot start .*gone: No such file")
        screen.expect(ENDED)
