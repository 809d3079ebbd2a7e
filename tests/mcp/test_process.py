"""`parley mcp` as a process, spoken to in the oldest version of the protocol."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import pytest

from tests.support.command import PARLEY, wait_until
from tests.support.platforms import needs_posix, posix_only

pytestmark = pytest.mark.slow

CLIENT = {"name": "test", "version": "0"}
HELLO = {"protocolVersion": "2024-11-05", "capabilities": {}, "clientInfo": CLIENT}
STRIPPING = (
    "import os, subprocess, sys; del os.environ['PARLEY_DEPTH']; subprocess.run(sys.argv[1:])"
)


def send(server, method, params, **more):
    print(
        json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}),
        file=server.stdin,
    )
    server.stdin.flush()


@contextmanager
def asking(project, *host, env=None):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([*host, *PARLEY, "mcp"], cwd=project, env=env, **pipes) as server:
        send(server, "initialize", HELLO, id=1)
        assert json.loads(server.stdout.readline())["result"]["serverInfo"]["name"] == "parley"
        send(server, "notifications/initialized", {})
        arguments = {"harness": "a", "prompt": "?"}
        send(server, "tools/call", {"name": "ask_agent", "arguments": arguments}, id=2)
        yield server


@pytest.mark.parametrize("ending", ["cancel", "eof", "signal"])
def test_agents_end_with_their_call(ending, project, agents, parley):
    if ending == "signal":
        needs_posix("signals")
    agents.add("a", fault="hang")
    with asking(project) as server:
        wait_until(lambda: len(agents.alive()) == 2)
        if ending == "cancel":
            send(server, "notifications/cancelled", {"requestId": 2})
            wait_until(lambda: not agents.alive())
        if ending == "signal":
            server.send_signal(signal.SIGTERM)
        else:
            server.stdin.close()
        assert server.wait() == 0
    assert not agents.alive()
    assert parley.json("runs", "show")["status"] == "cancelled"


@posix_only("signals")
def test_a_signal_ends_it_quietly_with_messages_on_their_way(project, agents, parley, capfd):
    agents.add("a", fault="hang")
    with suppress(BrokenPipeError), asking(project) as server:
        wait_until(lambda: len(agents.alive()) == 2)
        server.send_signal(signal.SIGTERM)
        while server.poll() is None:
            send(server, "notifications/cancelled", {"requestId": 3})
    assert (server.wait(), capfd.readouterr().err) == (0, "")
    assert not agents.alive()
    assert parley.json("runs", "show")["status"] == "cancelled"


def test_nesting_stops_though_the_host_strips_the_depth(project, agents):
    agents.add("a")
    env = os.environ | {"PARLEY_DEPTH": "3"}
    with asking(project, sys.executable, "-c", STRIPPING, env=env) as server:
        result = json.loads(server.stdout.readline())["result"]
    assert result["isError"]
    assert "3 levels deep" in result["content"][0]["text"]
    assert not agents.started("a")
