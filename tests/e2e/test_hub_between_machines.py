"""Two users, each with a home and a network namespace, joined by one virtual cable."""

import json
import os
import re
import subprocess
from contextlib import ExitStack, contextmanager

import pytest

from tests.support.command import PARLEY, wait_until
from tests.support.hub import SECRET, Hub

pytestmark = [pytest.mark.sealed, pytest.mark.timeout(400)]

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}


class User:
    def __init__(self, name, tmp_path, project, stack):
        self.folder = tmp_path / name / "project"
        subprocess.run(["git", "clone", "-q", project, self.folder], check=True)
        home = self.folder.parent
        self.env = os.environ | {"HOME": str(home), "PARLEY_HOME": str(home / "parley")}
        self.env["LOGNAME"] = name
        # The namespace lasts as long as this process, which ends with its standard input.
        holder = subprocess.Popen(["unshare", "--net", "sh", "-c", "echo; exec cat"], **PIPES)
        stack.enter_context(holder).stdout.readline()
        self.pid = holder.pid
        self.inside = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]

    def run(self, *argv):
        return subprocess.check_output(
            [*self.inside, *argv], cwd=self.folder, env=self.env, text=True
        )

    def __call__(self, *args):
        return json.loads(self.run(*PARLEY, *args, "--format", "json"))

    def commit(self):
        (self.folder / "login.py").write_text("rotate()\n")
        self.run("git", "add", ".")
        self.run(
            "git", "-c", "user.name=A", "-c", "user.email=a@a.invalid", "commit", "-qm", "Log in"
        )

    @contextmanager
    def mcp(self, *options, human=None, **env):
        """A host of the MCP server. `human` is the user's answer to any question."""

        def write(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

        def request(method, **params):
            write(id=1, method=method, params=params)
            while "method" in (message := json.loads(server.stdout.readline())):
                assert "'bob'" in message["params"]["message"]
                write(id=message["id"], result=human)
            return message["result"]

        def call(tool, **arguments):
            result = request("tools/call", name=f"hub_{tool}", arguments=arguments)
            assert not result.get("isError"), result
            return result["content"][0]["text"]

        argv = [*self.inside, *PARLEY, "mcp", *options]
        with subprocess.Popen(argv, cwd=self.folder, env=self.env | env, **PIPES) as server:
            request(
                "initialize",
                protocolVersion="2025-06-18",
                capabilities={"elicitation": {}} if human else {},
                clientInfo={"name": "test", "version": "0"},
            )
            write(method="notifications/initialized")
            yield call


@pytest.fixture
def users(tmp_path, project, repo):
    with ExitStack() as stack:
        alice, bob = (User(name, tmp_path, project, stack) for name in ("alice", "bob"))
        alice.run(*f"ip link add cable type veth peer name cable netns {bob.pid}".split())
        for number, user in enumerate((alice, bob), 1):
            up = "ip link set lo up && ip link set cable up"
            user.run("sh", "-c", f"ip address add 192.0.2.{number}/24 dev cable && {up}")
        hub = Hub(tmp_path, "--host", "192.0.2.1", secret=SECRET, prefix=alice.inside)
        alice.env |= {"PARLEY_HUB": stack.enter_context(hub).url, "PARLEY_HUB_SECRET": SECRET}
        yield alice, bob


def test_by_command_line(users):
    alice, bob = users
    shared = alice("share", "--context", "We chose PKCE.", "--room", "auth")
    assert not [note for note in shared["notes"] if "this machine only" in note]
    asked = bob("join", shared["key"])
    assert (asked["status"], asked["messages"]) == ("pending", [])
    (request,) = alice("hub", "requests", "--room", "auth")
    assert request["id"] == asked["id"]
    alice("hub", "approve", request["id"], "--room", "auth")
    bob("hub", "send", "On it.", "--room", shared["room"])
    assert [m["text"] for m in alice("hub", "recv", "--watch")] == ["On it."]
    alice("hub", "handoff", "--for", "bob", "--next", "Wire the UI.")
    alice.commit()
    alice("hub", "push", "--base", "HEAD~1")
    context, handoff, bundle = bob("hub", "recv", "--room", "auth")
    assert (context["text"], handoff["your_turn"]) == ("We chose PKCE.", True)
    ref = bob("hub", "apply", bundle["id"])["ref"]
    assert bob.run("git", "show", f"{ref}:login.py") == "rotate()\n"
    assert not (bob.folder / "login.py").exists()


def test_by_mcp(users):
    alice, bob = users
    yes = {"action": "accept", "content": {"allow": True}}
    with ExitStack() as stack:
        hers = stack.enter_context(alice.mcp("--tools", "hub", human=yes))
        key = hers("share", context="We chose PKCE.", room="auth").split()[0]
        his = stack.enter_context(bob.mcp(PARLEY_HUB_KEY=key))
        for human in (None, {"action": "accept", "content": {}}):
            with alice.mcp("--tools", "hub", human=human) as unattended:
                wait_until(lambda: "Only the user may decide" in unattended("requests"))
        assert "PKCE" not in his("recv")
        assert "can now read auth" in hers("requests")
        assert re.search("not by the user.*We chose PKCE", his("recv"), re.DOTALL)
        his("send", text="On it.")
        assert "On it." in hers("recv", wait=True)
        hers("send", text="Rotation is done.", next="Wire the UI.", to="bob")
        hers("memory", action="remember", text="Deploys are blue-green.")
        alice.commit()
        hers("code", base="HEAD~1")
        inbox = his("recv")
        assert "HAND-OFF TO YOU" in inbox
        assert "blue-green" in his("memory", action="recall", text="deploy")
        hers("register", skills=["planning"])
        assert "'planning'" in his("peers", room="auth")
        his("code", bundle=(bundle := re.search(r"hub apply (\w+)", inbox)[1]))
    assert bob.run("git", "show", f"refs/parley/{bundle}:login.py") == "rotate()\n"


def test_a_local_hub_starts_on_demand(users):
    _, bob = users
    try:
        shared = bob("share", "--context", "A recap.", "--no-approval")
        assert "teammates cannot use it" in shared["notes"][-1]
        assert bob.run(*PARLEY, "hub", "stop") == "Stopped.\n"
        assert bob("join", shared["key"], "--as", "other")["messages"][0]["text"] == "A recap."
    finally:
        bob.run(*PARLEY, "hub", "stop")
