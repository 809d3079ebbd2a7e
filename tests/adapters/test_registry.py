import json
import sys

import pytest

from parley.adapters.base import AgentError, Spec
from parley.adapters.definitions import AgentDefinition
from parley.adapters.registry import BUILT_IN, load_agents
from parley.core.errors import UsageError
from scripts import agent_table
from tests.support.turns import load


def test_built_in_agents_come_first(tmp_path):
    definitions = {
        "mine": AgentDefinition(command=["my-agent"]),
        "work": AgentDefinition(extends="claude"),
        "codex": AgentDefinition(command=["other", "-q"]),
    }
    agents = load_agents(definitions, [])
    assert list(agents) == [*BUILT_IN, "mine", "work"]
    names = ("claude", "codex", "gemini", "mine", "work")
    assert [(name, agents[name].title, agents[name].vendor) for name in names] == [
        ("claude", "Claude", "anthropic"),
        ("codex", "Codex", "codex"),
        ("gemini", "Gemini", "google"),
        ("mine", "mine", "mine"),
        ("work", "Claude (work)", "anthropic"),
    ]
    assert (agents["claude"].aliases, agents["work"].aliases) == (("cl",), ())
    assert agents["codex"].invocation(Spec(tmp_path)).args == ["-q"]
    assert {agent.status().state for agent in agents.values()} == {"not_installed"}


@pytest.mark.parametrize(
    ("name", "definition", "words"),
    [
        ("mine", {}, "has no command"),
        ("mine", {"extends": "clod"}, "claude, codex, gemini"),
        ("mine", {"command": ["./agent"]}, "full path"),
        ("claude", {"temperature": 1}, "only an API takes"),
        ("a:b", {"command": ["agent"]}, "target"),
    ],
)
def test_a_bad_definition_is_explained(name, definition, words):
    with pytest.raises(UsageError, match=words):
        load(name, **definition)


@pytest.mark.parametrize("name", ["claude", "codex", "gemini"])
def test_an_invocation_writes_nothing_and_shows_no_secret(name, home, tmp_path):
    agent = load(name, env={"MY_KEY": "hunter2"})
    invocation = agent.invocation(Spec(tmp_path, model="default", effort="high"))
    assert "--model" not in invocation.args
    assert "hunter2" not in invocation.model_dump_json()
    assert [path.name for path in home.iterdir()] == ["bin"]


def test_qwen_is_not_started_on_a_folder_that_it_could_not_read(tmp_path):
    with pytest.raises(AgentError, match="comma"):
        load("qwen").invocation(Spec(tmp_path / "Acme, Inc"))


def test_the_table_in_the_docs_is_current():
    assert agent_table.PAGE.read_text("utf-8") == agent_table.page(), agent_table.__doc__


CLAUDE_LOGIN = {".claude/.credentials.json": {"claudeAiOauth": {}}}
WORK_LOGIN = {"work/.credentials.json": {"claudeAiOauth": {}}}
GOOGLE = {".gemini/settings.json": {"security": {"auth": {"selectedType": "oauth-personal"}}}}
KEY = {"GEMINI_API_KEY": "k"}
GOOGLE_LOGIN = {".gemini/oauth_creds.json": {}, **GOOGLE}
PROVIDER = {".codex/config.toml": 'model_provider = "p"\nmodel_providers.p.env_key = "P_KEY"'}
OUT = "not_logged_in"


@pytest.mark.parametrize(
    ("name", "files", "env", "want"),
    [
        ("claude", {}, {}, "ready" if sys.platform == "darwin" else OUT),
        ("claude", CLAUDE_LOGIN, {}, "subscription"),
        ("claude", CLAUDE_LOGIN, {"ANTHROPIC_API_KEY": "k"}, "metered (ANTHROPIC_API_KEY)"),
        ("claude", WORK_LOGIN, {"CLAUDE_CONFIG_DIR": "~/work"}, "subscription"),
        ("claude", {".claude/settings.json": {"apiKeyHelper": "x"}}, {}, "metered (apiKeyHelper)"),
        ("claude", {".claude/settings.json": "[", **CLAUDE_LOGIN}, {}, "subscription"),
        ("codex", {}, {}, OUT),
        ("codex", {".codex/auth.json": {"tokens": {"id_token": "t"}}}, {}, "subscription"),
        ("codex", {}, {"CODEX_API_KEY": "k"}, "metered (CODEX_API_KEY)"),
        ("codex", {".codex/config.toml": 'cli_auth_credentials_store = "keyring"'}, {}, "ready"),
        ("codex", PROVIDER, {}, OUT),
        ("codex", PROVIDER, {"P_KEY": "k"}, "metered (P_KEY)"),
        ("gemini", {}, {}, OUT),
        ("opencode", {}, {}, OUT),
        ("opencode", {}, {"OPENAI_API_KEY": "k"}, "metered (OPENAI_API_KEY)"),
        ("gemini", {}, {"GEMINI_API_KEY": "k"}, "metered (GEMINI_API_KEY)"),
        ("gemini", GOOGLE, {}, OUT),
        ("gemini", GOOGLE_LOGIN, {"GEMINI_API_KEY": "k"}, "subscription"),
        ("gemini", {".gemini/settings.json": f"// mine\n{json.dumps(*GOOGLE.values())}"}, KEY, OUT),
        ("gemini", {".gemini/.env": "GEMINI_API_KEY=k"}, {}, "metered (GEMINI_API_KEY)"),
        ("gemini", {".env": "\ufeffGEMINI_API_KEY='k'\r\n"}, {}, "metered (GEMINI_API_KEY)"),
        ("gemini", {".env": "EDITOR=vi"}, {}, OUT),
        ("gemini", {}, {"GOOGLE_GENAI_USE_VERTEXAI": "true", **KEY}, "metered (vertex-ai)"),
        ("gemini", GOOGLE_LOGIN, {"GOOGLE_GENAI_USE_VERTEXAI": "true"}, "subscription"),
        ("gemini", {}, {"CLOUD_SHELL": "true"}, "metered (compute-default-credentials)"),
    ],
)
def test_login_and_billing_are_told_from_files(name, files, env, want, home):
    (home / "bin" / name).touch(0o755)
    for path, content in files.items():
        (home / path).parent.mkdir(exist_ok=True)
        (home / path).write_text(
            content if isinstance(content, str) else json.dumps(content), "utf-8"
        )
    status = load(name, env=env).status()
    assert (status.billing or status.state if status.state == "ready" else status.state) == want
    assert bool(status.remedy) == (want == OUT)


@pytest.mark.parametrize(
    ("name", "file", "content"),
    [
        ("claude", ".claude/settings.json", b'{"permissions": {"deny": ["Read(.env)"]}'),
        ("claude", ".claude/settings.json", b"// mine\n{}"),
        ("claude", ".claude/settings.json", "{}".encode("utf-16")),
        ("claude", ".claude/settings.json", b"[]"),
        ("claude", ".claude/settings.json", b'{"permissions": {"deny": "Read(.env)"}}'),
        ("claude", ".claude/settings.json", b'{"permissions": ["Read(.env)"]}'),
        ("claude", ".claude/settings.json", b'{"model": null}'),
        ("codex", ".codex/config.toml", b"[mcp_servers.mine"),
        ("copilot", ".copilot/mcp-config.json", b'{"mcpServers": {"mine": {}}'),
    ],
)
def test_no_run_starts_without_the_users_rules(name, file, content, home, tmp_path):
    (home / file).parent.mkdir()
    (home / file).write_bytes(content)
    agent = load(name)
    for access in ("read", "edit") if agent.can_edit else ("read",):
        with pytest.raises(AgentError) as caught:
            agent.invocation(Spec(tmp_path, access=access))
        assert str(home / file) in caught.value.cause


@pytest.mark.parametrize(
    ("name", "file", "text", "want"),
    [
        ("claude", ".claude/settings.json", "\r\n", "--safe-mode"),
        ("codex", ".codex/config.toml", "[mcp_servers]\nmine = {\n a = 1,\n}", '"mine"={"enabled"'),
        (
            "copilot",
            ".copilot/mcp-config.json",
            '// a\n{"mcpServers": {"mine": {},}}',
            "server=mine",
        ),
    ],
)
def test_settings_are_read_as_their_agent_reads_them(name, file, text, want, home, tmp_path):
    (home / file).parent.mkdir()
    (home / file).write_text(text, "utf-8-sig")
    assert want in " ".join(load(name).invocation(Spec(tmp_path)).args)
