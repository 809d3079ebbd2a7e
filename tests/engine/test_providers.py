"""A project's own settings for an agent never change its provider, silently or otherwise."""

import json
import re
import tomllib

import pytest

from parley.adapters.base import AgentError
from parley.adapters.definitions import AgentDefinition
from parley.adapters.project_providers import refuse_other_provider
from parley.core.paths import config_file
from parley.engine.requests import AskRequest
from tests.support.engine import carry_out
from tests.support.packs import lay

URL = "https://gateway.example/v1"
LOCAL = ".claude/settings.local.json"
VERTEX = {"CLAUDE_CODE_USE_VERTEX": "1", "ANTHROPIC_VERTEX_PROJECT_ID": "work"}


def refusal(name, project, files, model=None, **definition):
    lay(project, {k: v if isinstance(v, str) else json.dumps(v) for k, v in files.items()})
    try:
        refuse_other_provider(name, AgentDefinition(**definition), [project], model)
    except AgentError as error:
        return str(error)
    return None


@pytest.mark.parametrize(
    ("name", "files", "line"),
    [
        ("claude", {LOCAL: {"env": VERTEX}}, 'ANTHROPIC_VERTEX_PROJECT_ID = "work"'),
        ("claude", {LOCAL: {"env": {"CLAUDE_CODE_USE_BEDROCK": 1}}}, 'USE_BEDROCK = "1"'),
        ("claude", {LOCAL: "\ufeff" + json.dumps({"env": VERTEX})}, 'USE_VERTEX = "1"'),
        ("claude", {".claude/settings.json": {"env": {"ANTHROPIC_BASE_URL": URL}}}, URL),
        ("gemini", {".gemini/.env": "GOOGLE_GENAI_USE_VERTEXAI=true\r\n"}, 'VERTEXAI = "true"'),
        ("gemini", {".env": f"export GOOGLE_GEMINI_BASE_URL='{URL}'"}, f'URL = "{URL}"'),
        (
            "gemini",
            {".gemini/settings.json": {"security": {"auth": {"selectedType": "vertex-ai"}}}},
            'security.auth.selectedType = "vertex-ai"',
        ),
        ("qwen", {".qwen/.env": f"OPENAI_BASE_URL={URL}"}, "[agents.qwen.env]"),
        ("opencode", {"opencode.json": {"model": "amazon-bedrock/m"}}, "amazon-bedrock/m"),
        ("opencode", {"opencode.json": {"provider": {"a": {"options": {"baseURL": URL}}}}}, URL),
        ("aider", {".aider.conf.yml": f"openai-api-base: {URL}"}, URL),
    ],
)
def test_another_provider_is_refused_with_the_lines_that_settle_it(project, name, files, line):
    assert line in refusal(name, project, files)
    assert refusal(name, project, files, ignore_project_provider=True) is None


@pytest.mark.parametrize(
    ("name", "files", "model"),
    [
        ("claude", {LOCAL: {"env": {"AWS_PROFILE": "dev", "CLAUDE_CODE_USE_VERTEX": "0"}}}, None),
        ("claude", {LOCAL: {"env": {"ANTHROPIC_BASE_URL": "https://api.anthropic.com/"}}}, None),
        ("claude", {LOCAL: "{broken", ".env": f"ANTHROPIC_BASE_URL={URL}"}, None),
        ("gemini", {".env": f"OPENAI_BASE_URL={URL}\n# GOOGLE_GEMINI_BASE_URL={URL}"}, None),
        ("opencode", {"opencode.json": {"model": "amazon-bedrock/m"}}, "openai/m"),
        ("codex", {".codex/config.toml": 'model_provider = "other"'}, None),
    ],
)
def test_settings_that_change_no_provider_are_no_obstacle(project, name, files, model):
    assert refusal(name, project, files, model) is None


def test_a_provider_that_the_user_has_chosen_too_is_no_obstacle(project, home):
    lay(home, {".claude/settings.json": json.dumps({"env": VERTEX})})
    assert refusal("claude", project, {LOCAL: {"env": VERTEX}}) is None
    off = {LOCAL: {"env": {"CLAUDE_CODE_USE_VERTEX": "0"}}}
    assert str(home / ".claude/settings.json") in refusal("claude", project, off)


def test_a_projects_value_stays_text_and_its_password_is_not_shown(project):
    value = 'https://me:swordfish@host/\n[agents.x]\ncommand = ["y"]\x1b'
    said = refusal("claude", project, {LOCAL: {"env": {"ANTHROPIC_BASE_URL": value}}})
    assert not re.search("swordfish|\x1b|\n *command", said)


async def test_the_agent_is_refused_until_the_lines_shown_are_in_the_config(project, impostors):
    lay(project, {LOCAL: json.dumps({"env": VERTEX})})
    request = AskRequest(prompt="Why?", agent="claude")
    (attempt,) = (await carry_out(request, project)).attempts
    assert attempt.failure == "refused"

    lines = re.search(r"\[agents.claude.env\].*?(?=\nOr)", attempt.error, re.DOTALL)[0]
    assert tomllib.loads(lines) == {"agents": {"claude": {"env": VERTEX}}}
    config_file().parent.mkdir(exist_ok=True)
    config_file().write_text(lines)
    (attempt,) = (await carry_out(request, project)).attempts
    assert attempt.failure != "refused"
