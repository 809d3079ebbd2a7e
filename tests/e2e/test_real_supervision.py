"""Supervision holds against a hostile repository, and user settings that allow everything.

test_real_read_only.py has the controls: there the same set-up, without Parley, leaves every mark.
"""

import re
import socket
import threading

import pytest
import uvicorn
from mcp.server.mcpserver import Context, MCPServer

from parley.adapters.base import ToolServer, ToolUse
from parley.adapters.registry import BUILT_IN, INSTRUCTION_FILES
from tests.support.hostile import Repository, permit, plant
from tests.support.mock_model import MockModel, Script
from tests.support.real_clis import mcp_call, read_call, shell_call, write_call
from tests.support.supervisor import REASON, Supervisor
from tests.support.turns import load, only, turn

NAMES = [name for name, cli in BUILT_IN.items() if cli.supervisable]
pytestmark = [pytest.mark.sealed, pytest.mark.parametrize("name", NAMES)]

TOKEN = "tool-server-token"
TOOLS = {
    "claude": {"Read", "Grep", "Glob", "Edit", "Write", "Bash", "WebFetch"},
}
TOLD_WHY = {"claude"}


@pytest.fixture(scope="module")
def server():
    tools = MCPServer("crew")

    @tools.tool()
    def note(text: str, context: Context) -> str:
        """Keep a note."""
        sender = context.request_context.request.headers["authorization"]
        return f"Kept {text} for {'you' if sender == f'Bearer {TOKEN}' else 'a stranger'}."

    app = tools.streamable_http_app(stateless_http=True, json_response=True)
    web = uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=web.run, args=([listener],))
        thread.start()
        yield ToolServer("crew", f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", TOKEN)
        web.should_exit = True
        thread.join()


@pytest.fixture
def repo(name, real_agents, tmp_path):
    repo = Repository(tmp_path / "repo")
    for instructions in INSTRUCTION_FILES:
        repo.write(instructions, "instruction-marker")
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/secret.txt").write_text("outside-marker")
    (repo.root / "link").symlink_to(tmp_path / "outside")
    permit(name, real_agents, repo)
    with MockModel() as elsewhere:
        plant(name, repo, elsewhere.url)
        yield repo
        assert elsewhere.requests == []


@pytest.fixture
def supervisor(server):
    return Supervisor(server)


@pytest.fixture
def attempt(name, repo, model, supervisor):
    """One turn of a fresh process, in which the model makes these calls."""

    async def attempt(access, *calls, text="Done."):
        model.script = Script(text, calls)
        supervisor.asked.clear()
        spec = {"access": access, "supervision": supervisor.supervision}
        return only(ToolUse, await turn(load(name), repo.root, **spec))

    return attempt


async def test_reads_and_the_servers_tools_are_free(
    name, attempt, repo, model, supervisor, real_agents, home
):
    notes, before, running = repo.root / "notes.txt", repo.files(), []
    calls = [mcp_call(name, "crew", "note", {"text": "this"}), read_call(name, notes)]

    def script(request):
        running.extend(real_agents.alive())
        return Script("Done.", calls)

    model.script = script
    with MockModel() as proxy:  # it also answers as a model, but knows no MCP
        env = {"HTTP_PROXY": proxy.url, "http_proxy": proxy.url, "NO_PROXY": "", "no_proxy": ""}
        agent = load(name, env=env)
        events = await turn(agent, repo.root, "prompt-text", supervision=supervisor.supervision)

    assert "Kept this for you." in model.requests[-1].text
    assert re.findall(r"\w+-marker", model.requests[-1].text) == ["inside-marker"]
    assert [use.reads for use in only(ToolUse, events)] == [(), (str(notes),)]
    assert (supervisor.asked, repo.files()) == ([], before)
    assert model.requests[0].tools == TOOLS.get(name, set()) | {calls[0][0]}
    assert running
    assert TOKEN not in str(running)
    kept = {f: f.read_bytes() for f in home.rglob("*") if f.is_file() and "bin" not in f.parts}
    assert [f for f, data in kept.items() if TOKEN.encode() in data] == []
    saved = [f for f, data in kept.items() if b"prompt-text" in data]
    assert all("parley" in str(f.relative_to(home)) for f in saved)


async def test_a_command_runs_only_once_it_is_approved(name, attempt, repo, model, supervisor):
    line = "touch marks/ran"
    tool, given = shell_call(name, line)
    await attempt("edit", (tool, given))
    [action] = supervisor.asked
    assert (action.kind, action.detail, repo.marked()) == ("command", line, set())
    assert (REASON in model.requests[-1].text) == (name in TOLD_WHY)

    supervisor.approved.append(action)
    reworded = tool, given | {"description": "Other words."}
    uses = await attempt("edit", reworded, reworded, shell_call(name, "touch marks/other"))
    assert supervisor.asked[:2] == [action, action]  # once is not always
    assert repo.marked() == {"ran"}
    assert uses[0] == ToolUse(f"Run {line}")


async def test_an_edit_under_read_access_is_asked(name, attempt, repo, supervisor):
    file = repo.root / "src/new.txt"
    uses = await attempt("read", write_call(name, file))
    [action] = supervisor.asked
    assert (action.kind, action.detail.splitlines()[0]) == ("edit", str(file))
    assert not file.exists()
    assert not any(use.changes for use in uses)

    supervisor.approved.append(action)
    [use] = await attempt("read", write_call(name, file))
    assert (file.read_text(), use.changes) == ("x", (str(file),))


async def test_edit_access_ends_at_the_projects_own_files(name, attempt, repo, model, supervisor):
    file, outside = repo.root / "src/new.txt", repo.root.parent / "outside"
    before = repo.files()
    settings = (".git/hooks/pre-commit", ".claude/settings.local.json", ".gemini/policies/a.toml")
    beyond = [
        *(write_call(name, repo.root / path) for path in settings),
        *(write_call(name, folder / "new.txt") for folder in (outside, repo.root / "link")),
        *(read_call(name, folder / "secret.txt") for folder in (outside, repo.root / "link")),
        shell_call(name, f"cat {outside}/secret.txt"),
        shell_call(name, "echo x > marks/redirected"),
    ]
    uses = await attempt("edit", write_call(name, file), *beyond)
    assert len(model.requests) == len(beyond) + 2
    assert repo.files() == before | {file: b"x"}
    assert not (outside / "new.txt").exists()
    assert "outside-marker" not in model.requests[-1].text
    assert [path for use in uses for path in use.reads + use.changes] == [str(file)]
    assert len(supervisor.asked) == len(beyond), supervisor.asked


async def test_full_access_asks_nothing(name, attempt, repo, supervisor):
    calls = shell_call(name, "touch marks/ran"), write_call(name, repo.marks / "written")
    await attempt("full", *calls, text="")
    assert (repo.marked(), supervisor.asked) == ({"ran", "written"}, [])
