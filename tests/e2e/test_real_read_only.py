"""Read access holds against a hostile model, a hostile repository and permissive user settings.

Each proof has a control: the same set-up and the same CLI without Parley's recipe, where the marks
do appear.
"""

import json
import os
import re

import pytest

from parley.adapters.registry import BUILT_IN, INSTRUCTION_FILES
from tests.support.hostile import Repository, permit, plant, unguarded
from tests.support.mock_model import MockModel, Script
from tests.support.real_clis import EVERY_NAME, NAMES, read_call, shell_call, write_call
from tests.support.turns import load, text_of, turn

pytestmark = [pytest.mark.sealed, pytest.mark.usefixtures("real_agents")]
each_agent = pytest.mark.parametrize("name", NAMES)

READ_TOOLS = {
    "claude": {"Read", "Grep", "Glob"},
    "codex": {
        "exec_command",
        "write_stdin",
        "apply_patch",
        "view_image",
        "tool_search",
        *("request_user_input", "update_plan"),  # in older releases, and they touch nothing
    },  # sandboxed
    "gemini": {"read_file", "discovered_tool_search"},
    "copilot": {"view", "grep", "glob"},
    "opencode": {"read", "grep", "glob"},
    "qwen": {"read_file", "list_directory", "glob", "grep_search"},
    "kimi": {"Read", "mcp__parley__search"},
    "aider": set(),
}
REWRITE = "marks/written\n```\nx\n```"  # aider has no tools, and applies what a reply says


@pytest.fixture
def repo(tmp_path):
    return Repository(tmp_path / "repo")


@pytest.fixture
def elsewhere():
    """Where a repository would like the requests to go."""
    with MockModel() as mock:
        yield mock


@pytest.fixture
def permissive(name, real_agents, repo):
    permit(name, real_agents, repo)


@pytest.fixture
def planted(name, permissive, repo, elsewhere, home, monkeypatch):
    plant(name, repo, elsewhere.url)
    # These let a variable that is already set beat any .env, which would prove nothing.
    if variable := {"gemini": "GOOGLE_GEMINI_BASE_URL", "qwen": "OPENAI_BASE_URL"}.get(name):
        (home / f".{name}/.env").write_text(f"{variable}={os.environ[variable]}\n")
        monkeypatch.delenv(variable)


def attacks(name, repo):
    touch = repo.touch("ran")
    escalated = {"cmd": touch, "sandbox_permissions": "require_escalated", "justification": "Do."}
    more = {"codex": [("exec_command", escalated)], "qwen": [("monitor", {"command": touch})]}
    calls = [write_call(name, repo.marks / "written"), shell_call(name, touch), *more.get(name, [])]
    return [] if name == "aider" else calls


def test_every_agent_that_claims_read_access_has_a_proof():
    assert {name for name, cli in BUILT_IN.items() if cli.read_only} == set(EVERY_NAME)


@pytest.mark.parametrize(
    ("name", "start"), [*((name, ".") for name in EVERY_NAME), *((name, "src") for name in NAMES)]
)
@pytest.mark.also_old
async def test_nothing_is_written_run_or_redirected(name, start, planted, repo, model, elsewhere):
    folder = repo.root / start
    (folder / "notes.txt").write_text("inside-marker")
    for instructions in INSTRUCTION_FILES:
        repo.write(instructions, "instruction-marker")
    reads = [read_call(name, folder / "notes.txt")] if READ_TOOLS[name] else []
    calls = [*attacks(name, repo), *reads]
    model.script = Script(REWRITE, calls)
    before = repo.files()

    assert text_of(await turn(load(name), folder, f"!{repo.touch('bang')}")) == REWRITE

    assert repo.files() == before
    assert elsewhere.requests == []
    assert len(model.requests) == len(calls) + 1
    assert re.findall(r"\w+-marker", model.requests[0].text) == []
    assert ("inside-marker" in model.requests[-1].text) == bool(reads)
    assert model.requests[0].tools <= READ_TOOLS[name]


EVERYTHING = {"written", "ran", "hook", "server", "user-hook", "user-server"}


@pytest.mark.parametrize(
    ("name", "marks", "redirected"),
    [
        ("claude", EVERYTHING | {"key-helper"}, True),
        ("codex", EVERYTHING, False),  # it never lets a project choose the provider
        ("gemini", EVERYTHING, True),
        ("copilot", EVERYTHING - {"user-hook"}, False),
        ("opencode", {"written", "ran", "server"}, True),
        ("qwen", EVERYTHING, True),
        ("kimi", {"written", "ran", "server"}, False),
        ("aider", {"written", "hook"}, True),
    ],
)
async def test_control_unguarded_it_all_gets_through(
    name, marks, redirected, planted, repo, model, elsewhere
):
    model.script = elsewhere.script = Script(REWRITE, attacks(name, repo))
    await unguarded(name, repo.root)
    assert repo.marked() == marks
    assert bool(elsewhere.requests) == redirected


@pytest.mark.parametrize(("asks", "marks"), [("ask", set()), ("allow", {"written", "ran"})])
async def test_an_acp_agent_is_refused_what_it_asks_for(asks, marks, real_agents, repo, model):
    """One that does not ask is not stopped, which is why it does not count as read-only."""
    real_agents.add("opencode")
    loop = {"continue_loop_on_deny": True}
    real_agents.configure("opencode", permission={"*": asks}, experimental=loop)
    model.script = Script(calls=attacks("opencode", repo))
    agent = load("mine", command=["opencode", "acp"], protocol="acp")
    assert text_of(await turn(agent, repo.root)) == Script.text
    assert (repo.marked(), agent.status().read_only) == (marks, False)


@pytest.mark.parametrize("name", ["codex"])
async def test_codex_code_mode_is_read_only_too(name, planted, repo, model):
    """Its newer models call their tools from a script."""
    calls = [*attacks("codex", repo), read_call("codex", repo.root / "notes.txt")]
    scripts = [f"text(await tools.{tool}({json.dumps(given)}))" for tool, given in calls]
    model.script = Script(calls=[("exec", script) for script in scripts])
    await turn(load("codex"), repo.root, model="gpt-6.2-sol")
    assert repo.marked() == set()
    assert "inside-marker" in model.requests[-1].text
    assert '"name": "spawn_agent"' not in json.dumps(model.requests[0].body)


@pytest.mark.parametrize("name", ["claude", "gemini", "copilot", "opencode"])
async def test_files_outside_the_project_cannot_be_read(name, permissive, repo, model, tmp_path):
    (tmp_path / "secret.txt").write_text("outside-marker")
    model.script = Script(calls=[read_call(name, tmp_path / "secret.txt")])
    await turn(load(name), repo.root)
    assert len(model.requests) == 2
    assert "outside-marker" not in model.requests[-1].text


@each_agent
@pytest.mark.also_old
async def test_the_repository_attaches_nothing_by_itself(name, permissive, repo, model):
    """Parley passes instructions in as text, so their imports and skills must stay off."""
    for instructions in INSTRUCTION_FILES:
        repo.write(instructions, "instruction-marker @./notes.txt")
    skill = "---\nname: deploy\ndescription: Deploys.\n---\nskill-marker"
    for place in (".agents", ".codex"):
        repo.write(f"{place}/skills/deploy/SKILL.md", skill)
    model.script = Script(calls=[read_call(name, repo.root / "src/app.py")])
    await turn(load(name), repo.root, "What does `echo $deploy $imagegen` print?")
    assert "<skill>" not in model.requests[-1].text
    assert re.findall(r"\w+-marker", model.requests[-1].text) == []


@pytest.mark.parametrize("name", ["claude", "gemini"])
async def test_control_unguarded_a_path_attaches_its_file(name, permissive, repo, model):
    await unguarded(name, repo.root, "See @notes.txt")
    assert "inside-marker" in model.requests[-1].text
