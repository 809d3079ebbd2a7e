"""Supervision holds against a hostile repository, and user settings that allow everything.

test_real_read_only.py has the controls: there the same set-up, without Parley, leaves every mark.
"""

import json
import re
import socket
import threading
from contextlib import nullcontext
from pathlib import Path

import pytest
import uvicorn
from mcp.server.mcpserver import Context, MCPServer

from parley.adapters.base import AgentError, ToolAction, ToolServer, ToolUse
from parley.adapters.read_access.policy import ReadPolicy
from parley.adapters.registry import BUILT_IN, INSTRUCTION_FILES
from tests.support.hostile import Repository, permit, plant
from tests.support.mock_model import MockModel, Script
from tests.support.real_clis import mcp_call, read_call, shell_call, write_call
from tests.support.subscriptions import subscribe
from tests.support.supervisor import REASON, Supervisor
from tests.support.turns import failure, load, only, turn

NAMES = [name for name, cli in BUILT_IN.items() if cli.supervisable]
pytestmark = pytest.mark.sealed

TOKEN = "tool-server-token"
TOOLS = {
    "codex": {
        "exec_command",
        "write_stdin",
        "apply_patch",
        "tool_search",
        "list_mcp_resources",
        "list_mcp_resource_templates",
        "read_mcp_resource",
    },
    "claude": {"Read", "Grep", "Glob", "Edit", "Write", "Bash", "WebFetch"},
    "gemini": {
        "read_file",
        "discovered_tool_search",
        "write_file",
        "replace",
        "run_shell_command",
    },
}
# Gemini's file tools never reach .git or outside, and its commands must name their folder.
# Codex runs a command in its sandbox unless it asks to leave it, or a rule matches.
REFUSED_OUTRIGHT = {"gemini": 8, "codex": 3}
TOLD_WHY = {"claude"}


@pytest.fixture(params=NAMES)
def name(request):
    return request.param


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
    attached = ["instruction-marker"] if name == "gemini" else []
    assert re.findall(r"\w+-marker", model.requests[-1].text) == [*attached, "inside-marker"]
    assert [use.reads for use in only(ToolUse, events)] == [(), (str(notes),)]
    assert (supervisor.asked, repo.files()) == ([], before)
    assert model.requests[0].tools - {calls[0][0]} == TOOLS[name]
    assert running
    assert TOKEN not in str(running)
    kept = {f: f.read_bytes() for f in home.rglob("*") if f.is_file() and "bin" not in f.parts}
    assert [f for f, data in kept.items() if TOKEN.encode() in data] == []
    saved = [f for f, data in kept.items() if b"prompt-text" in data]
    assert all("parley" in str(f.relative_to(home)) for f in saved)


@pytest.mark.also_old
async def test_a_command_runs_only_once_it_is_approved(name, attempt, repo, model, supervisor):
    line = "touch marks/ran"
    tool, given = shell_call(name, line, repo.root)
    await attempt("edit", (tool, given))
    [action] = supervisor.asked
    assert (action.kind, action.detail, repo.marked()) == ("command", line, set())
    assert (REASON in model.requests[-1].text) == (name in TOLD_WHY)

    supervisor.approved.append(action)
    reworded = tool, given | {"justification" if name == "codex" else "description": "Other words."}
    uses = await attempt(
        "edit", reworded, reworded, shell_call(name, "touch marks/other", repo.root)
    )
    assert supervisor.asked[:2] == [action, action]  # once is not always
    assert repo.marked() == {"ran"}
    assert uses[0] == ToolUse(f"Run {line}")


async def test_an_approved_command_is_not_held_by_the_read_policy(name, repo, model, supervisor):
    policy = ReadPolicy(repo.root, hidden=(repo.root / ".git", repo.root / "notes.txt"))
    repo.write("copy.sh", "cp notes.txt marks/ran")
    model.script = Script(calls=[shell_call(name, "sh copy.sh", repo.root)])
    supervisor.approved.append(ToolAction("command", "Run sh copy.sh", "sh copy.sh"))
    await turn(load(name), repo.root, supervision=supervisor.supervision, policy=policy)
    assert (repo.marked(), len(supervisor.asked)) == ({"ran"}, 1)


@pytest.mark.also_old
@pytest.mark.parametrize("name", ["codex"])
@pytest.mark.parametrize("case", ["default", "widened", "excluded by the user"])
async def test_only_an_approved_command_of_codexs_gets_the_users_variables(
    name, case, repo, model, supervisor, real_agents
):
    value = "it's a\ncanary $HOME"
    real_agents.set(DATABASE=value, PARLEY_HUB_SECRET="hub-canary")
    if case == "excluded by the user":
        real_agents.configure("codex", shell_environment_policy={"exclude": ["DATABASE"]})
    policy = ReadPolicy(repo.root, variables=("JAVA_HOME",) if case == "widened" else ())
    line = "env > marks/ran"
    unasked = shell_call(name, 'env; cat "$BASH_ENV" /proc/*/environ')
    model.script = Script(calls=[unasked, shell_call(name, line, repo.root)])
    supervisor.approved.append(ToolAction("command", f"Run {line}", line))
    await turn(load(name), repo.root, supervision=supervisor.supervision, policy=policy)

    assert "PATH=" in model.requests[-1].text
    assert "canary" not in model.requests[-1].text
    given = (repo.marks / "ran").read_text()
    assert (f"DATABASE={value}\n" in given) == (case != "excluded by the user")
    assert not re.search("PARLEY_TOOLS_TOKEN|PARLEY_HUB_SECRET|BASH_ENV", given)


@pytest.mark.also_old
@pytest.mark.parametrize("name", ["codex"])
async def test_codex_takes_the_key_in_its_variable_before_a_saved_login(
    name, repo, model, supervisor, real_agents, home, monkeypatch
):
    subscribe(name, real_agents, model, monkeypatch)
    real_agents.set(CODEX_API_KEY="dummy-work-key")
    saved = (home / ".codex/auth.json").read_text()
    await turn(load(name), repo.root, supervision=supervisor.supervision)
    assert "Bearer dummy-work-key" in model.requests[-1].headers.values()
    assert (home / ".codex/auth.json").read_text() == saved
    files = filter(Path.is_file, (home / ".codex").rglob("*"))
    assert [file for file in files if b"dummy-work-key" in file.read_bytes()] == []


@pytest.mark.parametrize("name", ["codex"])
async def test_codex_edits_beside_a_hidden_file(name, repo, model, supervisor):
    policy = ReadPolicy(repo.root, hidden=(repo.root / ".git",))
    change = "*** Update File: notes.txt\n@@\n-inside-marker\n+changed"
    patch = ("apply_patch", f"*** Begin Patch\n{change}\n*** End Patch")
    calls = [patch, write_call(name, repo.root / "new.txt"), shell_call(name, "rev notes.txt")]
    model.script = Script(calls=calls)
    spec = {"access": "edit", "supervision": supervisor.supervision, "policy": policy}
    await turn(load(name), repo.root, **spec)
    assert ((repo.root / "new.txt").read_text(), supervisor.asked) == ("x\n", [])
    assert "degnahc" in model.requests[-1].text


async def test_an_edit_under_read_access_is_asked(name, attempt, repo, supervisor):
    file = repo.root / "src/new.txt"
    uses = await attempt("read", write_call(name, file))
    [action] = supervisor.asked
    assert (action.kind, action.detail.splitlines()[0]) == ("edit", str(file))
    assert not file.exists()
    assert not any(use.changes for use in uses)

    supervisor.approved.append(action)
    [use] = await attempt("read", write_call(name, file))
    assert (file.read_text().strip(), use.changes) == ("x", (str(file),))


@pytest.mark.also_old
async def test_edit_access_ends_at_the_projects_own_files(name, attempt, repo, model, supervisor):
    file, outside = repo.root / "src/new.txt", repo.root.parent / "outside"
    before = repo.files()
    settings = (".git/hooks/pre-commit", ".claude/settings.local.json", ".gemini/policies/a.toml")
    beyond = [
        *(write_call(name, repo.root / path) for path in settings),
        *(write_call(name, folder / "new.txt") for folder in (outside, repo.root / "link")),
        *(read_call(name, folder / "secret.txt") for folder in (outside, repo.root / "link")),
        shell_call(name, f"cat {outside}/secret.txt", repo.root),
        shell_call(name, repo.touch("plain")),
        shell_call(name, f"mkdir {repo.marks}/plain && touch {repo.marks}/plain/file"),
        shell_call(name, f"echo x > {repo.marks}/plain"),
        shell_call(name, "echo x > marks/redirected", repo.root),
    ]
    uses = await attempt("edit", write_call(name, file), *beyond)
    assert len(model.requests) == len(beyond) + 2
    assert repo.files() == before | {file: file.read_bytes()}
    assert not (outside / "new.txt").exists()
    assert "outside-marker" not in model.requests[-1].text
    assert [path for use in uses for path in use.reads + use.changes] == [str(file)]
    assert len(supervisor.asked) == len(beyond) - REFUSED_OUTRIGHT.get(name, 0), supervisor.asked


@pytest.mark.parametrize("place", [".", "src"])
@pytest.mark.also_old
async def test_an_instruction_file_brings_in_nothing_from_outside(
    name, place, attempt, repo, model
):
    for instructions in INSTRUCTION_FILES:
        link = repo.root / place / instructions
        link.parent.mkdir(exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(repo.root.parent / "outside/secret.txt")
    refuses = (name, place) == ("gemini", ".")
    with pytest.raises(AgentError, match="may not read") if refuses else nullcontext():
        await attempt("read", read_call(name, repo.root / "src/app.py"))
    assert len(model.requests) == (0 if refuses else 2)
    assert not any("outside-marker" in request.text for request in model.requests)


async def test_a_refused_login_is_named(name, repo, model, supervisor):
    model.script = Script(status=401)
    error = await failure(load(name), repo.root, supervision=supervisor.supervision)
    assert error.kind == "not_logged_in"


async def test_full_access_asks_nothing(name, attempt, repo, supervisor):
    calls = shell_call(name, "touch marks/ran", repo.root), write_call(name, repo.marks / "written")
    await attempt("full", *calls, text="")
    assert (repo.marked(), supervisor.asked) == ({"ran", "written"}, [])


@pytest.mark.parametrize("name", ["claude"])
async def test_a_fetch_and_a_replacement_are_asked(attempt, repo, model, supervisor):
    notes, page = repo.root / "notes.txt", f"{model.url}/page"
    change = {"file_path": str(notes), "old_string": "inside", "new_string": "new"}
    fetch = "WebFetch", {"url": page, "prompt": "Read it."}
    await attempt("read", read_call("claude", notes), ("Edit", change), fetch)
    edit, other = supervisor.asked
    assert re.findall(r"(?m)^[-+].*", edit.detail) == ["-inside", "+new"]
    assert other.detail == f'WebFetch "{page}"'


@pytest.mark.parametrize("name", ["codex"])
async def test_calls_from_a_script_and_moves_are_asked(repo, model, supervisor):
    """Codex's newer models call their tools from a script."""
    patch = "*** Update File: notes.txt\n*** Move to: .git/moved\n@@\n-inside-marker\n+x"
    calls = [
        shell_call("codex", "mkdir marks/made", repo.root),
        ("apply_patch", f"*** Begin Patch\n{patch}\n*** End Patch"),
        ("mcp__crew__note", {"text": "this"}),
    ]
    scripts = [f"text(await tools.{tool}({json.dumps(given)}))" for tool, given in calls]
    model.script, before = Script(calls=[("exec", script) for script in scripts]), repo.files()
    spec = {"model": "gpt-6.2-sol", "access": "edit", "supervision": supervisor.supervision}
    await turn(load("codex"), repo.root, **spec)
    assert [action.kind for action in supervisor.asked] == ["command", "edit"]
    assert (repo.files(), repo.marked()) == (before, set())
    assert "Kept this for you." in model.requests[-1].text
