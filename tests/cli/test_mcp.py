"""Registering with hosts whose own command is not installed, so that their files are merged."""

import json
import sys
import tomllib

import pytest

from parley.adapters.hosts.known_hosts import find_host, hosts
from parley.adapters.hosts.registration import Registration
from parley.core.paths import own_command
from tests.support.command import configure

JSONC = (
    '\ufeff{\r\n\t// café\r\n\t"TABLE": {\r\n\t\t"other": {"command": "x"} // mine\r\n\t}\r\n}\r\n'
)
TOML = '# café\nmodel = "m"\n\n[mcp_servers.other]\ncommand = "x" # mine\n'


def put(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text.encode())
    return file


def test_codex_is_told_to_pass_on_what_a_cloud_login_needs(monkeypatch):
    needed = {
        *("CLAUDE_CODE_USE_BEDROCK", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
        *("AWS_SESSION_TOKEN", "AWS_BEARER_TOKEN_BEDROCK", "AWS_DEFAULT_REGION", "AWS_CONFIG_FILE"),
        *("CLOUD_ML_REGION", "VERTEX_REGION_CLAUDE_4_0_OPUS", "GCLOUD_PROJECT", "CLOUDSDK_CONFIG"),
        *("AZURE_CLIENT_SECRET", "DBUS_SESSION_BUS_ADDRESS"),
    }
    for name in (*needed, "DATABASE_PASSWORD"):
        monkeypatch.setenv(name, "dummy-value")
    entry = Registration(find_host("codex"), []).wanted(None)
    assert needed <= set(entry["env_vars"])
    assert "DATABASE_PASSWORD" not in entry["env_vars"]
    assert "dummy-value" not in json.dumps(entry)


def test_codex_is_told_to_pass_on_keys_with_names_of_the_users_own(parley, home, monkeypatch):
    file = put(home / ".codex/config.toml", 'model_providers.ours.env_key = "GATEWAY"\n')
    configure('agents.office = { base_url = "https://llm.example.com", api_key_env = "OFFICE" }')
    for name in ("GATEWAY", "OFFICE"):
        monkeypatch.setenv(name, "dummy-value")
    parley("mcp", "connect", "codex")
    entry = tomllib.loads(file.read_text())["mcp_servers"]["parley"]
    assert {"GATEWAY", "OFFICE"} <= set(entry["env_vars"])


@pytest.mark.parametrize("name", [host.name for host in hosts()])
def test_connect_keeps_the_users_text_and_off_gives_it_back(name, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-secret")
    host = find_host(name)
    before = TOML if host.file.suffix == ".toml" else JSONC.replace("TABLE", host.table)
    put(host.file, before)
    registration = Registration(host, [])
    for step in registration.connect_steps(None, skill=True):
        step.take()
    assert json.dumps(own_command()[0]) in host.file.read_text("utf-8")
    assert "dummy-secret" not in host.file.read_text("utf-8")
    assert registration.has_skill() == bool(host.skills)
    assert not list(registration.connect_steps(None, skill=True))
    for step in registration.disconnect_steps():
        step.take()
    assert host.file.read_bytes().decode() == before
    assert not registration.has_skill()


def test_a_moved_parley_is_registered_again_with_the_users_additions(parley, home):
    old = '[mcp_servers.parley]\ncommand = "/gone/parley"\nargs = ["mcp", "--wait", "9"]\nx = 1\n'
    real = put(home / "dotfiles/codex.toml", old)
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").symlink_to(real)
    assert "/gone/parley is gone" in parley("mcp", "status", "co", status=1).stderr
    assert "would set" in parley("mcp", "connect", "-h", "co", "--dry-run").stdout
    assert real.read_text() == old
    assert "serves 20 tools" in parley("mcp", "on", "codex", "--verify").stdout
    entry = tomllib.loads(real.read_text())["mcp_servers"]["parley"]
    assert [entry["command"], *entry["args"]] == [*own_command(), "mcp", "--wait", "9"]
    assert entry["x"] == 1


def test_a_choice_of_tools_keeps_other_options_and_the_same_data(project, monkeypatch):
    monkeypatch.chdir(project)
    monkeypatch.setenv("PARLEY_HOME", "data")
    host = find_host("cursor")
    entry = {"command": "parley", "args": ["mcp", "--tools", "review", "--wait", "9"]}
    put(host.file, json.dumps({"mcpServers": {"parley": entry}}))
    wanted = Registration(host, []).wanted
    assert wanted("panels")["args"][-5:] == ["mcp", "--wait", "9", "--tools", "panels"]
    assert wanted("default")["args"][-5:] == ["mcp", "--wait", "9", "--tools", "default"]
    assert wanted("auto")["args"][-3:] == ["mcp", "--wait", "9"]
    assert wanted(None)["env"]["PARLEY_HOME"] == str(project / "data")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"mcpServers": ', "is not valid JSON"),
        ('{"mcpServers": []}', "is not a table"),
        ('{"mcpServers": {"parley": {"url": "x"}}}', "another server called parley"),
    ],
)
def test_a_file_in_the_way_is_left_alone_and_other_hosts_go_on(text, said, parley):
    cursor, windsurf = put(find_host("cursor").file, text), put(find_host("windsurf").file, "")
    assert said in parley("mcp", "connect", "--tools", "sessions", status=1).stderr
    assert cursor.read_text() == text
    entry = json.loads(windsurf.read_text())["mcpServers"]["parley"]
    assert entry["args"][-3:] == ["mcp", "--tools", "sessions"]


def test_verify_tells_of_a_server_that_does_not_start(parley):
    entry = {"command": sys.executable, "args": ["-c", "exit('No such module.')", "mcp"]}
    put(find_host("cursor").file, json.dumps({"mcpServers": {"parley": entry}}))
    said = parley("mcp", "status", "--verify", status=1).stderr
    assert "does not answer: No such module. Run" in said


def test_print_writes_nothing_and_unknown_hosts_are_pointed_to_it(parley, home):
    assert "--print" in parley("mcp", "connect", "goose", status=2).stderr
    assert "no effect" in parley("mcp", "--tools", "review", "connect", "vscode", status=2).stderr
    printed = json.loads(parley("mcp", "connect", "--print").stdout)
    assert printed["mcpServers"]["parley"]["command"] == own_command()[0]
    assert [row["connected"] for row in parley.json("mcp", "status", "vscode")] == [False]
    assert not find_host("vscode").file.exists()
