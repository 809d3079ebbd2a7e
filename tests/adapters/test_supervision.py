"""What an agent of the user's, on the Agent Client Protocol, may do and must ask."""

import json
import sys

import pytest

from parley.adapters.base import ToolAction, ToolUse
from tests.support.supervisor import NOWHERE, Supervisor
from tests.support.turns import failure, load, only, text_of, turn

# Its prompt is a tool call to ask for, under a used id. It reports it done, whatever the answer.
AGENT = """
import json, os, sys
def say(**message): print(json.dumps(message), flush=True)
def hear(): return json.loads(sys.stdin.readline())
def update(**update): say(method="session/update", params={"update": update})
say(id=hear()["id"], result={})
say(id=(session := hear())["id"], result={"sessionId": "s"})
prompt = hear()
call = json.loads(prompt["params"]["prompt"][0]["text"].splitlines()[-1])
update(sessionUpdate="tool_call", toolCallId="c", kind="execute", rawInput={"cwd": "stale"})
update(sessionUpdate="tool_call", **{"toolCallId": "c", "title": "Words", "status": "pending", **call})
options = [{"kind": kind, "optionId": kind} for kind in ("allow_always", "allow_once", "reject_once")]
say(id=0, method="session/request_permission", params={"toolCall": {"toolCallId": "c"}, "options": options})
choice = hear()["result"]["outcome"]["optionId"]
update(toolCallId="c", status="completed")
if choice != "reject_once":
    facts = {"choice": choice, "no_proxy": os.environ["no_proxy"], **session["params"]}
    update(sessionUpdate="agent_message_chunk", content={"text": json.dumps(facts)})
say(id=prompt["id"], result={"stopReason": "end_turn"})
"""  # noqa: E501


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "project"
    (folder / "settings").mkdir(parents=True)
    (folder / ".claude").symlink_to(folder / "settings")
    (folder / "out").symlink_to(tmp_path)
    return folder


async def ask(folder, call, access="read", supervisor=None):
    supervisor = supervisor or Supervisor()
    agent = load("mine", command=[sys.executable, "-ISc", AGENT], protocol="acp")
    prompt = json.dumps(call).replace("FOLDER", folder.as_posix())
    events = await turn(agent, folder, prompt, access=access, supervision=supervisor.supervision)
    return events, supervisor.asked


def run(command, **more):
    return {"kind": "execute", "rawInput": {"command": command, **more}}


def write(path, old=None, new="x\n"):
    change = {"type": "diff", "path": f"FOLDER/{path}", "oldText": old, "newText": new}
    return {"kind": "edit", "content": [change]}


def told(command):
    """As Kimi Code asks: the arguments are only in the text."""
    return {"kind": "execute", "content": [{"type": "content", "content": {"text": command}}]}


def read(path):
    return {"kind": "read", "locations": [{"path": f"FOLDER/{path}"}]}


@pytest.mark.parametrize(
    ("access", "call", "asks"),
    [
        ("read", read("a.py"), None),
        ("read", read("out/a.py"), "other"),
        ("read", write("a.py"), "edit"),
        ("read", {"title": "mcp__crew__todo"}, None),
        ("read", {"title": "mcp__crews__todo"}, "other"),
        ("read", run("make") | {"title": "mcp__crew__todo"}, "command"),
        ("edit", write("src/a.py"), None),
        ("edit", write("../a.py"), "edit"),
        ("edit", write("out/a.py"), "edit"),
        ("edit", write("src/.git/config"), "edit"),
        ("edit", write(".mcp.json"), "edit"),
        ("edit", write("OpenCode.json"), "edit"),
        ("edit", write("settings/settings.json"), "edit"),
        ("edit", run("make"), "command"),
        ("edit", {"kind": "fetch", "rawInput": {"url": "https://example.com"}}, "other"),
        ("full", run("make"), None),
    ],
)
async def test_what_is_beyond_its_access_is_asked(access, call, asks, folder):
    events, asked = await ask(folder, call, access)
    assert [action.kind for action in asked] == ([asks] if asks else [])
    assert bool(text_of(events)) == (not asks)
    [use] = only(ToolUse, events)
    assert len(use.reads) == (not asks and call.get("kind") == "read")
    assert len(use.changes) == (not asks and call.get("kind") == "edit")


async def test_an_approved_command_is_allowed_once(folder, monkeypatch):
    monkeypatch.setenv("no_proxy", "example.com")
    supervisor = Supervisor()
    supervisor.approved = [ToolAction("command", "Run make deploy", "make deploy")]
    events, _ = await ask(folder, run("make deploy", description="Ship."), supervisor=supervisor)
    header = {"name": "Authorization", "value": f"Bearer {NOWHERE.token}"}
    assert json.loads(text_of(events)) == {
        "choice": "allow_once",
        "no_proxy": "example.com,127.0.0.1",
        "cwd": str(folder),
        "mcpServers": [{"type": "http", "name": "crew", "url": NOWHERE.url, "headers": [header]}],
    }
    assert only(ToolUse, events) == [ToolUse("Run make deploy")]


async def test_calls_with_different_effects_are_different_actions(folder):
    calls = [
        *(run("make"), run("make", cwd="src"), run("make", env={"A": "1"})),
        *(write("a"), write("b"), write("a", new="x"), write("a", new="x\r\n"), write("a", "y")),
        *(told("make"), told("make deploy")),
        *({"title": "one", "rawInput": {"a": 1}}, {"title": "two", "rawInput": {"a": 1}}),
    ]
    details = {(await ask(folder, call))[1][0].detail for call in calls}
    assert len(details) == len(calls)


async def test_an_edit_is_shown_as_its_changed_lines(folder):
    old = "".join(f"{number}\n" for number in range(1, 10))
    _, [action] = await ask(folder, write("a", old + "old\n", old + "new\n"))
    assert action.detail == f"{folder / 'a'}\n 1\n 2\n 3\n@@ line 7\n 7\n 8\n 9\n-old\n+new\n"


async def test_an_agent_that_cannot_ask_is_not_started(agents, folder):
    agents.add("mine")
    agent = load("mine", command=agents.command("mine"))
    assert (await failure(agent, folder, supervision=Supervisor().supervision)).kind == "refused"
    assert agents.started("mine") == 0
